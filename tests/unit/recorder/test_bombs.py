"""Small files that ask for any amount of memory, time or stack."""

import gzip
import pickle
import random
import struct

import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.recorder import loading

from .simulation import stalled
from .support import reason_for_skipping

DUMP = stalled(3).dump(0)
GREEDY = "refused: reading it takes far more memory or time"


def with_last_entry(**changes):
    return {**DUMP, "entries": [*DUMP["entries"][:-1], {**DUMP["entries"][-1], **changes}]}


def doubling_list():
    nested = [1]
    for _ in range(60):
        nested = [nested, nested]
    return nested


def many_groups():
    group = {"ranks": str(list(range(4096)))}
    return {**DUMP, "pg_config": dict.fromkeys(map(str, range(5000)), group)}


def padded(content):
    """With enough noise after it to pass for an ordinary degree of compression."""
    return gzip.compress(content + random.Random(1).randbytes(len(content) // 90))


BOMBS = {
    "deep json": (lambda: b"[" * 200_000, "nested too deeply"),
    "deep list": (lambda: b"\x80\x02" + b"]" * 200_000 + b"a" * 199_999 + b".", "not a Flight Recorder dump"),
    "deep key": (lambda: b"\x80\x02})" + b"\x85" * 1_000_000 + b"K\x01s.", GREEDY),
    "doubling key": (lambda: b"\x80\x02}K\x01" + b"2\x86" * 60 + b"K\x01s.", GREEDY),
    "doubling members": (lambda: {**DUMP, "pg_config": {"0": doubling_list()}}, GREEDY),
    "doubling name": (lambda: with_last_entry(profiling_name=doubling_list()), "damaged"),
    "huge memo": (lambda: b"\x80\x02}r\xff\xff\xff\x7f.", GREEDY),
    "declared text": (lambda: b"\x80\x02X\xff\xff\xff\xff", GREEDY),
    "declared bytes": (lambda: b"\x80\x04\x8e" + struct.pack("<Q", 1 << 62), GREEDY),
    "declared bytearray": (lambda: b"\x80\x05\x96" + struct.pack("<Q", 1 << 34), GREEDY),
    "declared frame": (lambda: b"\x80\x04\x95" + struct.pack("<Q", 1 << 40) + b"}.", GREEDY),
    "one shape many times": (lambda: with_last_entry(input_sizes=[[1] * 30_000] * 30_000), GREEDY),
    "one group many times": (many_groups, "more than 10,000 groups or"),
    "unprintable number": (lambda: with_last_entry(collective_seq_id=1 << 100_000), "damaged"),
    "zeros": (lambda: gzip.compress(bytes(17 << 20)), "decompression bomb"),
    "packed sets": (lambda: gzip.compress(b"\x80\x04" + b"\x8f" * (8 << 20)), GREEDY),
    "packed and padded dictionaries": (lambda: padded(b"\x80\x02" + b"}" * (4 << 20)), GREEDY),
}


@pytest.mark.parametrize(("make", "reason"), BOMBS.values(), ids=BOMBS)
def test_a_bomb_is_refused_and_the_rest_are_analysed(tmp_path, monkeypatch, make, reason):
    monkeypatch.setattr(loading, "_BASE_SECONDS", 0.3)
    assert reason in reason_for_skipping(tmp_path, make())


def test_a_large_compressed_dump_with_deep_stacks_is_no_bomb(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "_BASE_MEMORY", 4 << 20)
    pick, entry = random.Random(1), DUMP["entries"][0]
    entries = [
        {**entry, "frames": entry["frames"] * 50, "collective_seq_id": n, "time_created_ns": pick.getrandbits(60)}
        for n in range(20_000)
    ]
    path = tmp_path / "rank_0.gz"
    path.write_bytes(gzip.compress(pickle.dumps({**DUMP, "entries": entries}, protocol=2), 6))
    (dump,) = loading.load([loading.DumpFile(path, path.name, None, 0)])
    assert dump.entries == 20_000
