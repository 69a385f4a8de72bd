"""What a run prints for the operator."""

from __future__ import annotations

from ansible.utils.display import Display

from ..text import printable


def say(text: str) -> None:
    """Print plain lines, which the default callback would show as JSON."""
    Display().display("\n".join(printable(line) for line in text.split("\n")))
