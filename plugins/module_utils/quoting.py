"""Makes a host's text fit to keep in a record and to show. Quote first and cut afterwards: a cut can hide a name."""

from __future__ import annotations

import re
from typing import Any, Callable

from .redact import redact

_COLOURS = re.compile(r"\x1b\[[0-9;]{0,32}m")
_LINE_END = re.compile(r"\r{1,3}\n")


def quote(text: str) -> str:
    """`text` with secrets masked, colours removed, and control characters other than line feed and tab spelt out."""
    return printable(_LINE_END.sub("\n", mask(text)), keep="\n\t")


def mask(text: str) -> str:
    """`text` without secrets, and without colours, which can stand between a name and its value."""
    return redact(_COLOURS.sub("", text))


def quote_all(value: Any) -> Any:
    """A JSON-able value with each text in it quoted."""
    return _each_text(value, quote)


def printable_all(value: Any) -> Any:
    """A JSON-able value that is safe on a terminal. Paths, which records keep as they are, need this."""
    return _each_text(value, lambda text: printable(text, keep="\n\t"))


def last_line(text: str, limit: int = 300) -> str:
    """The start of the last line that is not blank, quoted."""
    return quote("\n".join(re.split(r"[\r\n]+", text.strip())[-3:])).rpartition("\n")[2].strip()[:limit]


def printable(text: str, keep: str = "") -> str:
    """`text` with control characters and undecodable bytes spelt out, so that they cannot act."""
    without_kept = text
    for letter in keep:
        without_kept = without_kept.replace(letter, "")
    if without_kept.isprintable():
        return text
    return "".join(letter if letter.isprintable() or letter in keep else ascii(letter)[1:-1] for letter in text)


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: _each_text(each, change) for key, each in value.items()}
    return [_each_text(each, change) for each in value] if isinstance(value, (list, tuple)) else value
