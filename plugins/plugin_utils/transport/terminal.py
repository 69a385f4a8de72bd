"""What a run prints for the operator."""

from __future__ import annotations

from ansible import constants
from ansible.utils.display import Display

from ..text import printable

# Those of ansible-core, ansible-runner (and so AWX), ansible.posix and community.general that write for people.
_TEXT_CALLBACKS = {
    "default",
    "minimal",
    "oneline",
    "awx_display",
    "debug",
    "skippy",
    "counter_enabled",
    "default_without_diff",
    "dense",
    "diy",
    "selective",
    "tasks_only",
    "timestamp",
    "unixy",
    "yaml",
}


def say(text: str) -> None:
    """Print plain lines, which the default callback would show as JSON."""
    lines = "\n".join(printable(line) for line in text.split("\n"))
    Display().display(lines, stderr=not _standard_output_is_text())


def _standard_output_is_text() -> bool:
    """Any other callback, such as json, may write for a program, which one stray line would stop."""
    callback = str(constants.config.get_config_value("DEFAULT_STDOUT_CALLBACK"))
    return callback.rpartition(".")[2] in _TEXT_CALLBACKS
