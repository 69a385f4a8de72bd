"""What the collection needs of ansible-core beyond its public interface."""

from __future__ import annotations

from ansible._internal._datatag._tags import Origin


def file_that_set(value: object) -> str | None:
    """The file in which a variable's value was written, if Ansible knows it."""
    origin = Origin.get_tag(value)
    return str(origin.path) if origin and origin.path else None


def play_id_and_strategy(task: object) -> tuple[str, str] | None:
    """No variable tells a play's strategy. None if this ansible-core keeps it elsewhere."""
    try:
        play = task.get_play()  # type: ignore[attr-defined]
        return str(play._uuid), str(play.strategy)
    except AttributeError:
        return None
