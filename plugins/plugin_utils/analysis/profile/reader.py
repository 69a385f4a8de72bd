"""Walks a file in the Trace Event Format, object or array form, holding about one chunk of it at a time."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from .sieve import sift
from .source import Damaged, UnusableTrace

MAX_VALUE_BYTES = 2 << 20
MAX_METADATA_BYTES = 8 << 20
MAX_METADATA_KEYS = 1000
MAX_BAD_EVENTS = 1000

_MAX_EVENTS_IN_CHUNK = 200_000
_METADATA = ("distributedInfo", "deviceProperties", "host_name", "baseTimeNanoseconds")
_BETWEEN_EVENTS = re.compile(r'\}\s*,\s*(?=\{\s*")')
_LAST_BETWEEN_EVENTS = re.compile(rb'.*(\})\s*,\s*(?=\{\s*")', re.DOTALL)
_SEPARATOR = re.compile(r"[\s,]*")
_TOKEN = re.compile(rb"[^\s,:]")
# Kineto has printed these for the occupancy of a kernel.
_BARE_NON_NUMBER = re.compile(r'(?<=": )-?(?:inf|nan)\b')
# It has also left control characters in names.
_lenient = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


class Event(msgspec.Struct, gc=False):
    cat: str | None = None
    name: str | None = None
    ts: float = float("nan")
    dur: float | None = float("nan")
    pid: msgspec.Raw = msgspec.Raw(b"null")
    args: msgspec.Raw = msgspec.Raw(b"{}")


_decode_events = msgspec.json.Decoder(list[Event], strict=False).decode
_decode_event = msgspec.json.Decoder(Event, strict=False).decode


def _as_event(value: Any) -> Event | None:
    try:
        return _decode_event(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except (RecursionError, msgspec.DecodeError):
        return None


class TraceReader:
    """Iterate for batches of events. Then `metadata` is complete, and `damage` says what was lost, if anything."""

    def __init__(self, chunks: Iterator[bytes], keep_operators: bool) -> None:
        self.metadata: dict[str, Any] = {}
        self.damage: str | None = None
        self.read_to_the_end = False
        self.keep_operators = keep_operators
        self._chunks = chunks
        self._data = bytearray()
        self._bad_events = 0
        self._metadata_bytes = 0
        self._found_events = False

    def __iter__(self) -> Iterator[list[Event]]:
        try:
            yield from self._document()
        except RecursionError:
            self.damage = "it is nested too deeply"
        except Damaged as error:
            self.damage = str(error)
        if not self._found_events:
            raise UnusableTrace(
                f"no trace events: {self.damage}" if self.damage else "not a trace: it has no traceEvents"
            )

    def _document(self) -> Iterator[list[Event]]:
        self._data += next(self._chunks, b"").removeprefix(codecs.BOM_UTF8)
        if not self._data:
            raise UnusableTrace("the file is empty")
        opening = self._take()
        if opening == b"[":
            first = self._peek_value()[0] if self._peek() == b"{" else {}
            if "ph" not in first:
                raise UnusableTrace("not a trace: its array does not hold trace events")
            yield from self._events()
        elif opening == b"{":
            yield from self._members()
        else:
            raise UnusableTrace("not a trace: it is not a JSON object or array")

    def _members(self) -> Iterator[list[Event]]:
        for _ in range(MAX_METADATA_KEYS):
            if self._peek() == b"}":
                # Reaching the end is what checks a gzip file's checksum.
                next(self._chunks, None)
                return
            key = self._take_value()
            if key == "traceEvents" and self._peek() == b"[":
                self._take()
                # Without a GPU, the operators on the CPU are the computation.
                self.keep_operators |= self.metadata.get("deviceProperties") == []
                yield from self._events()
            elif key in _METADATA:
                self.metadata[key] = self._take_value()
            else:
                self._take_value()
        raise Damaged(f"it has more than {MAX_METADATA_KEYS} keys")

    def _events(self) -> Iterator[list[Event]]:
        self._found_events = True
        while True:
            self._peek()
            if quick := self._quick_batch():
                yield quick
            # What is left is usually the start of one event.
            events, self.read_to_the_end = self._careful_batch()
            yield events
            if self.read_to_the_end:
                return
            if self._bad_events > MAX_BAD_EVENTS:
                raise Damaged(f"more than {MAX_BAD_EVENTS} events are malformed")
            self._read_more()

    def _quick_batch(self) -> list[Event]:
        """Guess where the last complete event ends. The text decodes only if the guess is right."""
        if sifted := sift(self._data, self.keep_operators):
            array, length = sifted
        elif between := _LAST_BETWEEN_EVENTS.match(self._data):
            array, length = b"".join([b"[", memoryview(self._data)[: between.end(1)], b"]"]), between.end()
        else:
            return []
        try:
            events = _decode_events(array)
        except (ValueError, RecursionError, msgspec.DecodeError):
            return []
        del self._data[:length]
        return events

    def _careful_batch(self) -> tuple[list[Event], bool]:
        """Decode event by event, stepping over malformed ones. Also says whether the array has ended."""
        text = _BARE_NON_NUMBER.sub("null", self._data.decode(errors="surrogateescape"))
        events: list[Event] = []
        position = 0
        ended = False
        while self._bad_events <= MAX_BAD_EVENTS:
            if len(events) > _MAX_EVENTS_IN_CHUNK:
                raise Damaged("its events are empty")
            position = _SEPARATOR.match(text, position).end()  # type: ignore[union-attr]
            if ended := text.startswith("]", position):
                position += 1
                break
            try:
                value, position = _lenient.raw_decode(text, position)
            except (ValueError, RecursionError) as error:
                following = _BETWEEN_EVENTS.search(text, getattr(error, "pos", position))
                if following is None:
                    break
                self._count_bad_event()
                position = following.end()
                continue
            if event := _as_event(value):
                events.append(event)
            else:
                self._count_bad_event()
        self._data = bytearray(text[position:], "utf-8", "surrogateescape")
        return events, ended

    def _count_bad_event(self) -> None:
        self._bad_events += 1
        self.damage = f"malformed events were left out ({self._bad_events})"

    def _read_more(self) -> None:
        if len(self._data) > MAX_VALUE_BYTES:
            raise Damaged(f"a value is malformed or larger than {MAX_VALUE_BYTES >> 20} MiB")
        chunk = next(self._chunks, None)
        if chunk is None:
            raise Damaged("it is cut off")
        self._data += chunk

    def _peek(self) -> bytes:
        """The next byte that is not a separator."""
        while (token := _TOKEN.search(self._data)) is None:
            self._read_more()
        del self._data[: token.start()]
        return bytes(self._data[:1])

    def _take(self) -> bytes:
        token = self._peek()
        del self._data[:1]
        return token

    def _peek_value(self) -> tuple[Any, int]:
        """The next JSON value and its length in bytes."""
        self._peek()
        window = 1 << 12
        while True:
            text = self._data[:window].decode(errors="surrogateescape")
            try:
                value, end = _lenient.raw_decode(text)
                # A number is whole only once something else follows it.
                if text[end : end + 1] not in ".eE":
                    return value, len(text[:end].encode(errors="surrogateescape"))
            except ValueError:
                pass
            if window >= len(self._data):
                self._read_more()
            window = min(window * 8, len(self._data))

    def _take_value(self) -> Any:
        value, length = self._peek_value()
        del self._data[:length]
        self._metadata_bytes += length
        if self._metadata_bytes > MAX_METADATA_BYTES:
            raise Damaged(f"it has more than {MAX_METADATA_BYTES >> 20} MiB besides its events")
        return value
