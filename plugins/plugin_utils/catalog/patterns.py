"""Checks on a site's regular expressions, which run on every host against whatever the logs hold."""

from __future__ import annotations

import re
import time
import warnings
from collections.abc import Iterator
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from ...module_utils import deadline
from ...module_utils.logscan.matcher import AFTER, BEFORE
from ..errors import InputError
from . import backtracking

MAX_PATTERN_LENGTH = 2000
# A pattern that cannot take more than QUICK_STEPS on any line is accepted, and one that might take more than MAX_STEPS
# is refused. The count errs on the high side, so those in between are timed.
QUICK_STEPS, MAX_STEPS = 2e8, 1e11
MAX_SECONDS_A_LINE = 0.25
_MAX_REPEATS_PROBED = 24
_GIVE_UP = 5.0
_END: tuple[str, Any] = ("END", None)


def refuse_slow(pattern: str, what: str) -> None:
    """Raise InputError unless the pattern is valid on every host and quick on the worst lines that it can meet."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise InputError(f"{what} is longer than {MAX_PATTERN_LENGTH} characters")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expression, tree = re.compile(pattern, re.IGNORECASE), _parser.parse(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(f"{what} is not a regular expression: {error}") from None
    nodes = list(_walk(tree))
    if any(kind in ("POSSESSIVE_REPEAT", "ATOMIC_GROUP") for kind, _ in nodes):
        raise InputError(f"{what} has an atomic group or a possessive repeat, which Python 3.8 on a host lacks")
    repeats = [argument for kind, argument in nodes if kind.endswith("_REPEAT") and argument[1] > 1]
    steps = backtracking.worst_steps(tree, BEFORE + AFTER)
    if steps > MAX_STEPS or (steps > QUICK_STEPS and not _quick(expression, tree, repeats)):
        raise InputError(f"{what} backtracks badly; do not nest repeats, and bound each gap, as in .{{0,80}}")


def required_phrases(pattern: str) -> tuple[str, ...]:
    """Phrases of which every match of the pattern holds at least one."""
    return _phrases(_parser.parse(pattern))


def _phrases(sequence: Any) -> tuple[str, ...]:
    choices: list[tuple[str, ...]] = []
    run = ""
    for kind, argument in (*sequence, _END):
        if str(kind) == "LITERAL":
            run += chr(argument)
            continue
        choices.append((run,))
        if str(kind) == "SUBPATTERN":
            choices.append(_phrases(argument[-1]))
        elif str(kind) == "BRANCH":
            # The parser moves what all branches begin with out in front of them.
            branches = [_phrases([*(("LITERAL", ord(letter)) for letter in run), *branch]) for branch in argument[1]]
            choices.append(tuple(phrase for branch in branches for phrase in branch) if all(branches) else ())
        run = ""
    usable = [choice for choice in choices if choice and all(len(phrase.strip()) >= 3 for phrase in choice)]
    return max(usable, key=lambda choice: min(map(len, choice)), default=())


def _walk(sequence: Any) -> Iterator[tuple[str, Any]]:
    for kind, argument in sequence:
        yield str(kind), argument
        for child in argument[1] if str(kind) == "BRANCH" else argument if isinstance(argument, tuple) else ():
            if isinstance(child, _parser.SubPattern):
                yield from _walk(child)


def _sample(sequence: Any, stop: Any = None) -> tuple[str, bool]:
    """Some text that the sequence matches, up to the repeat `stop`, and whether that was reached."""
    text = ""
    for kind, argument in sequence:
        name, reached = str(kind), argument is stop and stop is not None
        if reached:
            return text, True
        if name == "LITERAL":
            text += chr(argument)
        elif name in ("ANY", "NOT_LITERAL"):
            text += "a"
        elif name == "IN":
            text += _member(argument)
        elif name in ("SUBPATTERN", "BRANCH", "MAX_REPEAT", "MIN_REPEAT"):
            samples = [_sample(branch, stop) for branch in (argument[1] if name == "BRANCH" else [argument[-1]])]
            piece, reached = max(samples, key=lambda sample: sample[1])
            text += piece * (min(argument[0], BEFORE) if name.endswith("_REPEAT") and not reached else 1)
        if reached:
            return text, True
        text = text[: BEFORE + AFTER]
    return text, False


def _member(members: list[tuple[Any, Any]]) -> str:
    kind, argument = members[0]
    if str(kind) in ("LITERAL", "RANGE"):
        return chr(argument if str(kind) == "LITERAL" else argument[0])
    return {"CATEGORY_DIGIT": "1", "CATEGORY_SPACE": " ", "CATEGORY_NOT_WORD": " "}.get(str(argument), "a")


def _hard_lines(tree: Any, repeats: list[Any]) -> Iterator[str]:
    """Lines that reach each repeat, feed it for as long as they can, and then fail to match."""
    for repeat in repeats[:_MAX_REPEATS_PROBED]:
        lead = _sample(tree, repeat)[0]
        inner = [_sample(argument[-1])[0] for kind, argument in _walk(repeat[-1]) if kind.endswith("_REPEAT")]
        for food in {_sample(repeat[-1])[0], *inner, lead, " ", "1", "a"} - {""}:
            yield (lead + food * (BEFORE + AFTER))[: BEFORE + AFTER] + "\0\n!"


def _quick(expression: re.Pattern[str], tree: Any, repeats: list[Any]) -> bool:
    def timings() -> Iterator[float]:
        for line in _hard_lines(tree, repeats):
            started = time.process_time()
            expression.search(line)
            yield time.process_time() - started

    try:
        return all(seconds < MAX_SECONDS_A_LINE for seconds in deadline.in_child(timings, _GIVE_UP))
    except deadline.Stalled:
        return False
