"""What the collection needs of ansible-core beyond its public interface."""

from __future__ import annotations

from ansible._internal._datatag._tags import Origin


def file_that_set(value: object) -> str | None:
    """The file in which a variable's value was written, if Ansible knows it."""
    origin = Origin.get_tag(value)
    return str(origin.path) if origin and origin.path else None
