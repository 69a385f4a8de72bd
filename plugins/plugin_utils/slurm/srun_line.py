"""The output files that an srun command line names. Slurm keeps the line without its quotes."""

from __future__ import annotations

import posixpath

# Every other option takes a value, which may be the next word. So do most of those that plugins add.
_SHORT_SWITCHES = "EHIKOQVXZhklsuv"
_LONG_SWITCHES = {
    *("async", "bcast", "compress", "consolidate-segments", "contiguous", "disable-status", "exact", "exclusive"),
    *("external-launcher", "hold", "immediate", "interactive", "kill-on-bad-exit", "label", "multi-prog", "nice"),
    *("oom-kill-step", "overcommit", "overlap", "oversubscribe", "preserve-env", "propagate", "pty", "quiet"),
    *("quit-on-interrupt", "reboot", "resv-ports", "send-libs", "spread-job", "spread-segments", "stepmgr"),
    *("unbuffered", "use-min-nodes", "verbose", "wait-for-children", "whole", "x11"),
    *("container-entrypoint", "container-mount-home", "container-readonly", "container-remap-root"),
    "container-writable",
}
# Their value, if any, is the rest of the word.
_OPTIONAL_VALUE = "IKk"
_WANTED = {"output": "o", "error": "e", "chdir": "D"}


def is_srun(line: str) -> bool:
    return posixpath.basename(line.partition(" ")[0]) == "srun"


def options(line: str) -> dict[str, str]:
    """Values by the option's letter. They end where the program begins, which may have an -o of its own."""
    found = {}
    words = line.split()[1:]
    while words and (words[0].startswith("-") or words[0] == ":") and words[0] != "--":
        word = words.pop(0)
        letter, value = _long(word[2:]) if word.startswith("--") else _short(word[1:])
        if value is None and words and not words[0].startswith("-"):
            value = words.pop(0)
        if value and letter in _WANTED.values():
            found[letter] = value
    return found


def _long(word: str) -> tuple[str, str | None]:
    """The value is None if the next word holds it. A name may be cut short, as in --out."""
    name, equals, value = word.partition("=")
    letter = next((short for long, short in _WANTED.items() if len(name) > 1 and long.startswith(name)), "")
    return letter, value if equals or name in _LONG_SWITCHES or name.startswith("no-") else None


def _short(letters: str) -> tuple[str, str | None]:
    for position, letter in enumerate(letters):
        if letter in _OPTIONAL_VALUE:
            break
        if letter not in _SHORT_SWITCHES:
            return letter, letters[position + 1 :] or None
    return "", ""
