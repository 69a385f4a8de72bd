"""Python tracebacks: where one ends, whose code raised it, and whether the program went past it."""

from __future__ import annotations

from typing import Any

from ..quoting import quote
from .matcher import compiled
from .page import Page

_OPENING = "Traceback (most recent call last)"
_LONGEST = 400
# How many lines of source and message may lie between the last frame and the line that was hit.
_MESSAGE_LINES = 5
_EXCEPTION = r"(?!SystemExit)(?:\w{1,40}\.){0,8}((?<=\.)\w{1,60}|[A-Z][a-z]{1,30}[A-Z]\w{1,60})(?:: |$)"
_FRAME = r'File "([^"]{1,240})", line (\d{1,7}), in (\S{1,80})'
_WRITER = r"^ *\d{1,6}: |^[\w.-]{1,60}\d: |\[(?:rank|default|\d+,)\d{1,6}\]|pid=\d+"
_LIBRARY = r"(?:site|dist)-packages/|/lib(?:64)?/python\d|^<|/bin/[\w-]+$|\.pyx$"
_ENTRY_POINTS = ("<module>", "_run_module_as_main")
_IMPORTED_MODULE = r"(?:site|dist)-packages/(?!.*(?:main|train|launch|run|cli)[^/]*$)"
_CHAINED = r"During handling of the above exception|was the direct cause of the following"
_RAY_WORKER = r"ray::.{0,200}\(pid=(?P<pid>\d{1,9}), ip=(?P<host>[\d.]{7,15})"
# Python prints these and carries on, mostly while it exits.
_IGNORED = r"exception ignored|--- logging error|error in (?:atexit|sys\.excepthook)"
_TIDYING = ("_run_finalizers", "_exitfunc", "_exit_function", "__del__", "_shutdown")
_GOES_ON = r"\b(?:retrying|will retry|trying again|skipping|ignoring|falling back|continuing|recovered)\b"
_MAKES_DO = r"\b(?:using|will use) .{1,60} instead|\bfall ?back to\b|\bwill (?:be disabled|not be enabled)"
_HANDLED = (
    r"(?<!CCL )(?<!UCX  )\b(?:WARN|WARNING|INFO|DEBUG)\b|(?:^|[\[ :])W\d{3,4} |\[W |Warning: |\.py:\d+: \w+Error: "
    rf"|(?i:{_GOES_ON}|\b(?:skipped|ignored|halving|backing off|reducing (?:the )?batch|trying (?:a |with )?smaller)\b"
    r"|\b(?:attempt|retry) (\d+) ?(?:/|of) ?(?!\1\b)\d"
    r"|(?<!watchdog )\bcaught (?!signal|sig[a-z]|\w+ in (?:dataloader|replica|pin memory))|exception in thread)"
)


def closing_line(page: Page, opening: int) -> tuple[int, str] | None:
    """Where the traceback that opens on this line ends, and the exception that is named there."""
    column = None
    for index in range(opening + 1, min(len(page.lines), opening + _LONGEST)):
        text = page.text(index)
        if '  File "' in text:
            column = text.index('  File "')
        elif column is None:
            return None
        elif text[column : column + 1].strip():
            named = compiled(_EXCEPTION, 0).match(text, column)
            return (index, named[1]) if named else None
    return None


def is_library(path: str) -> bool:
    """Whether a frame's file is not the user's own code."""
    return bool(compiled(_LIBRARY, 0).search(path))


def sounds_handled(text: str) -> bool:
    """Whether a line is worded as a warning or a retry, by a program that means to go on."""
    return bool(compiled(_HANDLED, 0).search(text))


def read_traceback(page: Page, index: int) -> dict[str, Any]:
    """The fields of a hit that come from the traceback which its line closes; none if it closes none."""
    writer = _writer(page.text(index))
    above = (line for line in page.above(index, _LONGEST) if _writer(line) == writer)
    frames: list[tuple[str, ...]] = []
    fields: dict[str, Any] = {}
    for distance, line in enumerate(above):
        frame = compiled(_FRAME, 0).search(line)
        worker = compiled(_RAY_WORKER, 0).search(line)
        if frame:
            frames.append(frame.groups())
        elif worker:
            fields.update(host=worker["host"], pid=int(worker["pid"]))
            break
        elif _OPENING in line:
            introduction = next(above, "")
            if not compiled(_CHAINED, 0).search(introduction):
                fields.update(_how_it_was_printed(line, introduction, frames, page.text(index)))
                break
        elif not frames and (distance >= _MESSAGE_LINES or compiled(r"[a-z](?:Error|Exception): ", 0).search(line)):
            return {}
    if frames and not fields.get("uncaught") and _says_it_goes_on(page, index + 1, writer):
        fields["handled"] = True
    own = next((frame for frame in frames if not is_library(frame[0])), None)
    if own:
        fields["user_code"] = quote(f"{own[0].rpartition('/')[2]}:{own[1]} in {own[2]}")
    return {**fields, "traceback": True} if frames else fields


def _says_it_goes_on(page: Page, index: int, writer: list[str]) -> bool:
    line = page.text(index) if index < len(page.lines) else ""
    return _writer(line) == writer and "Error" not in line and bool(compiled(f"{_GOES_ON}|{_MAKES_DO}").search(line))


def _how_it_was_printed(
    opening: str, introduction: str, frames: list[tuple[str, ...]], closing: str
) -> dict[str, bool]:
    """`frames` has the outermost last. The interpreter prints an uncaught exception from the program's entry point."""
    outermost = frames[-1][2] if frames else ""
    if outermost in _TIDYING or compiled(_IGNORED).search(introduction + opening):
        return {"survived": True}
    lead_in = opening.partition(_OPENING)[0]
    if sounds_handled(lead_in) or compiled(r"[a-z]{2} [a-z]{2,}.{0,80}: ?$", 0).search(lead_in):
        return {"handled": True}
    # A traceback starts where its exception was caught, and a library's own module is no program's entry point.
    if outermost in _ENTRY_POINTS and not compiled(_IMPORTED_MODULE, 0).search(frames[-1][0]):
        return {"uncaught": True}
    announced = compiled(r"(?i)error|exception|fail", 0).search(introduction) and sounds_handled(introduction)
    named = compiled(r"[A-Z]\w+(?:Error|Exception)", 0).search(introduction)
    is_about_another = named and named[0] not in closing
    return {"handled": True} if announced and not is_about_another else {}


def _writer(line: str) -> list[str]:
    """What tells the lines of one process from those of others that print at the same time."""
    return compiled(_WRITER, 0).findall(line[:60])
