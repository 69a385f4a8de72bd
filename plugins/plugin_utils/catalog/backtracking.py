"""How many steps a regular expression can take on the worst text, worked out from its structure alone.

A repeat multiplies the work after it by the places at which it can stop, unless the next character settles where that
is. Work is a list of coefficients, of length**k / k!, since k open-ended repeats have to share one text.
"""

from __future__ import annotations

import functools
import math
import re
from itertools import zip_longest
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

# Every other character behaves as one of the last four does: a letter, a digit, a space or a sign.
_ALPHABET = "".join(map(chr, range(128))) + "\u00e9\u0663\u00a0\u2588"
_ANYTHING = frozenset(_ALPHABET)
_ONE_CHARACTER = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_MAX_NODES, _ENDLESS = 100_000, 1e15
_MAX_OPENING = 16


class _Rest(NamedTuple):
    """What is left to match, from some point of a pattern to its end."""

    work: tuple[float, ...] = (0,)
    first: frozenset[str] = frozenset()  # at any other character it fails at once
    opening: str = ""  # the plain text that it begins with
    scanning: frozenset[str] = frozenset()  # the characters of the open-ended repeat that it begins with


class _TooMuch(Exception):
    pass


def worst_steps(tree: Any, length: int) -> float:
    """A ceiling, to within a small factor, for searching any text of this length for a parsed pattern."""
    walk = _Walk(length)
    try:
        whole = walk.sequence(tree, _Rest())
    except (_TooMuch, RecursionError):
        return math.inf
    anchored = len(tree) and str(tree[0][1]) == "AT_BEGINNING"
    # A search tries every start, as if the pattern began with .*
    return walk.steps(whole if anchored else walk.run(_ANYTHING, 0, length, whole))


class _Walk:
    """Goes through a pattern from its end to its start."""

    def __init__(self, length: int) -> None:
        self._length, self._nodes = length, 0

    def steps(self, rest: _Rest) -> float:
        return sum(each * math.comb(self._length + power, power) for power, each in enumerate(rest.work))

    def check(self, rest: _Rest) -> _Rest:
        self._nodes += 1
        if self.steps(rest) > _ENDLESS or self._nodes > _MAX_NODES:
            raise _TooMuch
        return rest

    def sequence(self, nodes: Any, rest: _Rest) -> _Rest:
        for kind, argument in reversed(nodes):
            rest = self.check(self._node(kind, argument, rest))
        return rest

    def run(self, characters: frozenset[str], least: int, most: int, rest: _Rest) -> _Rest:
        """A repeat of one character."""
        most, work = min(most, self._length), _after(characters, rest) if least else rest.work
        if characters & rest.first and most - least >= self._length // 2:
            work = (0, *(each / _period(rest.opening) for each in work))
        elif characters & rest.first:
            work = tuple(each * (max(most - least, 0) // _period(rest.opening) + 1) for each in work)
        first = characters if least else characters | rest.first
        if most < self._length:
            return _Rest(_add(work, (most,)), first)
        return _Rest(_add(work, (0, 1)), first, scanning=characters)

    def _node(self, kind: Any, argument: Any, rest: _Rest) -> _Rest:
        name = str(kind)
        if name in _ONE_CHARACTER:
            opening = (chr(argument).lower() + rest.opening)[:_MAX_OPENING] if name == "LITERAL" else ""
            characters = _characters(kind, argument)
            return _Rest(_add(_after(characters, rest), (1,)), characters, opening)
        if name == "SUBPATTERN":
            return self.sequence(argument[-1], rest)
        if name == "BRANCH":
            return _either([self.sequence(branch, rest) for branch in argument[1]])
        if name == "GROUPREF_EXISTS":
            return _either([self.sequence(branch or [], rest) for branch in argument[1:]])
        if name.endswith("_REPEAT"):
            least, most, body = argument
            return self._repeat(least, most, body, rest)
        if name.startswith("ASSERT"):
            return _Rest(_add(rest.work, self.sequence(argument[1], _Rest()).work), _ANYTHING)
        if name == "GROUPREF":
            return _Rest(_add(rest.work, (self._length,)), _ANYTHING)
        return rest._replace(work=_add(rest.work, (1,)))

    def _repeat(self, least: int, most: int, body: Any, rest: _Rest) -> _Rest:
        if len(body) == 1 and str(body[0][0]) in _ONE_CHARACTER:
            return self.run(_characters(*body[0]), least, most, rest)
        fitting = self._length // max(body.getwidth()[0], 1)
        later = rest
        for _ in range(min(most - least, fitting)):
            later = self.check(_either([self.sequence(body, later), rest]))
        for _ in range(least):
            later = self.check(self.sequence(body, later))
        return later


def _after(characters: frozenset[str], rest: _Rest) -> tuple[float, ...]:
    """Scans that start after a character at which they would stop never overlap, so they read the text only once."""
    return _add(rest.work, (_MAX_OPENING, -1)) if rest.scanning and not characters & rest.scanning else rest.work


def _either(choices: list[_Rest]) -> _Rest:
    """Choices that begin differently exclude each other, so only the dearest of those counts."""
    by_start: dict[str, list[_Rest]] = {}
    for choice in choices:
        for character in choice.first or {""}:
            by_start.setdefault(character, []).append(choice)
    rivals = {tuple(group) for group in by_start.values()}
    totals = [_add(*(each.work for each in _going_on_with(one, group))) for group in rivals for one in group]
    work = tuple(map(max, zip_longest(*totals, fillvalue=0)))
    return _Rest(_add(work, (len(choices),)), frozenset(by_start) - {""})


def _going_on_with(one: _Rest, rivals: tuple[_Rest, ...]) -> list[_Rest]:
    return [each for each in rivals if one.opening.startswith(each.opening)]


def _add(*works: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(map(sum, zip_longest(*works, fillvalue=0)))


def _period(text: str) -> int:
    """How close together two occurrences of the text can be."""
    return next((shift for shift in range(1, len(text) + 1) if text.startswith(text[shift:])), 1)


def _characters(kind: Any, argument: Any) -> frozenset[str]:
    return _matched_by(kind, tuple(argument) if isinstance(argument, list) else argument)


@functools.cache
def _matched_by(kind: Any, argument: Any) -> frozenset[str]:
    node = _parser.SubPattern(_parser.State(), [(kind, list(argument) if isinstance(argument, tuple) else argument)])
    flags = (re.UNICODE | re.DOTALL, re.UNICODE | re.IGNORECASE, re.ASCII)  # a group may set its own
    found = frozenset(each for flag in flags for each in _compiler.compile(node, int(flag)).findall(_ALPHABET))
    names_others = any(int(number) > 127 for number in re.findall(r"\d+", str(argument)))
    return found.union(_ALPHABET[128:]) if names_others else found
