"""Taking a module's frames apart. They come from a host, so every length is checked."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Callable
from typing import Any

from ....module_utils.evidence import wire

try:
    import zstandard
except ImportError:
    zstandard = None  # type: ignore[assignment]

HAS_ZSTD = zstandard is not None
_DAMAGE = (zlib.error, zstandard.ZstdError) if HAS_ZSTD else (zlib.error,)
MAX_BLOCK = 48 << 20


class BadFrames(Exception):
    """The host sent something that our module does not send."""


class FrameReceiver:
    def __init__(
        self,
        on_note: Callable[[str, Any, int], None],
        on_file_record: Callable[[int, int, memoryview], None] | None = None,
    ) -> None:
        self._on_note, self._on_file_record = on_note, on_file_record
        self._pending = bytearray()
        self._inside = False
        self._zstd = zstandard.ZstdDecompressor() if HAS_ZSTD else None

    def start_over(self) -> None:
        self._pending, self._inside = bytearray(), False

    def feed_inline(self, frames: str) -> None:
        self.feed(base64.b64decode(frames))

    def feed(self, output: bytes) -> bytes:
        """Handle the frames in a piece of the module's output. Returns what is not frames: a banner, the result."""
        self._pending += output
        if not self._inside:
            start = self._pending.find(wire.MAGIC)
            if start < 0:
                return self._take(len(self._pending) - _begun(self._pending, wire.MAGIC))
            del self._pending[: start + len(wire.MAGIC)]
            self._inside = True
        while len(self._pending) >= wire.FRAME.size:
            codec, length = wire.FRAME.unpack_from(self._pending)
            if codec == wire.END:
                self._inside = False
                return self._take(len(self._pending))[wire.FRAME.size :]
            if length > MAX_BLOCK:
                raise BadFrames(f"a block is larger than {MAX_BLOCK >> 20} MB")
            if len(self._pending) < wire.FRAME.size + length:
                break
            frame = memoryview(self._take(wire.FRAME.size + length))
            self._dispatch(memoryview(self._unpack(codec, frame[wire.FRAME.size :])))
        return b""

    def _take(self, length: int) -> bytes:
        with memoryview(self._pending) as pending:
            taken = bytes(pending[:length])
        del self._pending[:length]
        return taken

    def _unpack(self, codec: int, data: memoryview) -> bytes | memoryview:
        try:
            if codec == wire.RAW:
                return data
            if codec == wire.ZLIB:
                unzipper = zlib.decompressobj()
                block = unzipper.decompress(data, MAX_BLOCK)
                if unzipper.eof:
                    return block
            elif codec == wire.ZSTD and self._zstd and 0 <= zstandard.frame_content_size(data) <= MAX_BLOCK:
                return self._zstd.decompress(data)
        except _DAMAGE as error:
            raise BadFrames(f"a block is damaged: {error}") from None
        raise BadFrames("a block is damaged or too large")

    def _dispatch(self, block: memoryview) -> None:
        position = 0
        while position < len(block):
            if position + wire.RECORD.size > len(block):
                raise BadFrames("a record is cut short")
            kind, number, length = wire.RECORD.unpack_from(block, position)
            position += wire.RECORD.size + length
            if position > len(block):
                raise BadFrames("a record is cut short")
            payload = block[position - length : position]
            try:
                if kind == wire.NOTE:
                    topic, value = json.loads(bytes(payload))
                    self._on_note(topic, value, number)
                elif self._on_file_record:
                    self._on_file_record(kind, number, payload)
            except (ValueError, TypeError, LookupError, RecursionError) as error:
                raise BadFrames(f"a record makes no sense: {error!r}") from None


def _begun(data: bytearray, marker: bytes) -> int:
    """How many of the last bytes may be the start of `marker`."""
    return next((length for length in range(len(marker) - 1, 0, -1) if data.endswith(marker[:length])), 0)
