"""Makes a host's text fit to keep in a record and to show. Quote first and cut afterwards: a cut can hide a name."""

from __future__ import annotations

import re
from typing import Any

from .redact import redact

_COLOURS = re.compile(r"\x1b\[[0-9;]{0,32}m")


def quote(text: str) -> str:
    """`text` with secrets masked, colours removed, and control characters other than line feed and tab spelt out."""
    return printable(redact(_COLOURS.sub("", text).replace("\r\n", "\n")), keep="\n\t")


def quote_all(value: Any) -> Any:
    """A JSON-able value with each text in it quoted."""
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, dict):
        return {key: quote_all(each) for key, each in value.items()}
    return [quote_all(each) for each in value] if isinstance(value, (list, tuple)) else value


def last_line(text: str, limit: int = 300) -> str:
    """The start of the last line that is not blank, quoted."""
    return quote("\n".join(text.strip().splitlines()[-3:])).rpartition("\n")[2].strip()[:limit]


def printable(text: str, keep: str = "") -> str:
    """`text` with control characters and undecodable bytes spelt out, so that they cannot act."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() or letter in keep else ascii(letter)[1:-1] for letter in text)
