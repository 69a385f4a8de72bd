"""Every format that PyTorch has written, and files that are not what they should be."""

import contextlib
import copy
import gzip
import json
import os
import pickle

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.evidence.dumps import looks_like_dump
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.recorder import decode
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.recorder.analysis import analyze_dumps
from ansible_collections.gpuops.triage.plugins.plugin_utils.model.findings import WaitKind
from hypothesis import given, settings
from hypothesis import strategies as st

from .simulation import Layout, stalled
from .support import analyze, named, reason_for_skipping, verdict, write

DUMPS = stalled(3).dumps()
PICKLED = pickle.dumps(DUMPS[0], protocol=2)


def as_json(document):
    status = {key: {name: str(n) for name, n in counts.items()} for key, counts in document["pg_status"].items()}
    return json.dumps({**document, "pg_status": status, "comm_lib_version": ""}, sort_keys=True).encode()


def as_version_1(document):
    """One sequence number, and a group's name without its description."""
    dropped = ("collective_seq_id", "p2p_seq_id", "op_id", "is_p2p", "timeout_ms")
    entries = [
        {
            **{key: value for key, value in entry.items() if key not in dropped},
            "seq_id": entry["collective_seq_id"],
            "process_group": entry["process_group"][0],
        }
        for entry in document["entries"]
    ]
    return pickle.dumps({"entries": entries, "version": "1.5", "pg_config": document["pg_config"]}, protocol=2)


def as_bare_list(document):
    entries = pickle.loads(as_version_1(document))["entries"]
    for entry in entries:
        entry["pg_id"] = int(entry.pop("process_group"))
        entry["time_created_us"] = entry.pop("time_created_ns") // 1000
    return pickle.dumps(entries, protocol=2)


FORMATS = {
    "pickle 2": lambda document: pickle.dumps(document, protocol=2),
    "pickle 5": lambda document: pickle.dumps(document, protocol=5),
    "json": as_json,
    "json saved on Windows": lambda d: b"\xef\xbb\xbf" + json.dumps(d, indent=2).replace("\n", "\r\n").encode(),
    "version 1": as_version_1,
    "bare list": as_bare_list,
}


@pytest.mark.parametrize("encode", FORMATS.values(), ids=FORMATS)
def test_every_format_gives_the_same_answer(tmp_path, encode):
    assert looks_like_dump(encode(DUMPS[0])[:4096])
    files = [write(tmp_path, f"rank_{rank}", encode(document)) for rank, document in DUMPS.items()]
    assert [verdict(epoch) for epoch in analyze_dumps(files, {}, ()).epochs] == [("never_arrived", [3])]


def test_gzipped_dumps_are_read(tmp_path):
    files = [write(tmp_path, f"{rank}.json.gz", gzip.compress(as_json(document))) for rank, document in DUMPS.items()]
    assert [verdict(epoch) for epoch in analyze_dumps(files, {}, ()).epochs] == [("never_arrived", [3])]


def test_a_dump_that_opens_with_a_deep_stack_is_recognised():
    frames = [{"name": f"layer{n}", "filename": f"/job/model{n}.py", "line": n} for n in range(200)]
    assert looks_like_dump(pickle.dumps({"entries": [{"frames": frames, "seq_id": 1}]}, protocol=2)[:4096])


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"PK\x03\x04archive/data.pkl" + PICKLED,
        pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2) + PICKLED,
        pickle.dumps({"version": 3, "entries": [{"text": "a", "seq_id": 1}]}),
        pickle.dumps([{"frames": [{"filename": "0001.png"}], "label": 3}]),
        pickle.dumps({"segments": [{"frames": [{"filename": "train.py"}]}]}),
        b'{"schemaVersion": 1, "distributedInfo": {"pg_config": []}, "traceEvents": []}',
        b'{"version": "1.0", "entries": []}',
        b"watchdog: pg_config seq_id profiling_name",
    ],
)
def test_checkpoints_data_sets_and_traces_are_not_taken(content):
    assert not looks_like_dump(content[:4096])


BAD_FILES = {
    "empty": (b"", "empty"),
    "cut pickle": (PICKLED[:-40], "cut off"),
    "cut json": (as_json(DUMPS[0])[:-40], "cut off"),
    "cut gzip": (gzip.compress(PICKLED)[:-40], "cut off"),
    "text": (b"step 1 done\n", "neither"),
    "other pickle": (pickle.dumps({"loss": 1}), "not a Flight Recorder dump"),
    "other entries": (b'{"entries": [{"a": 1}]}', "not a Flight Recorder dump"),
}


@pytest.mark.parametrize(("content", "reason"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_named_and_the_rest_are_analysed(tmp_path, content, reason):
    assert reason in reason_for_skipping(tmp_path, content)


def test_a_dump_that_names_a_global_is_refused_unrun(tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (skipped,) = analyze_dumps([write(tmp_path, "rank_0", {**DUMPS[0], "extra": Marker()})], {}, ()).skipped
    assert "refused" in skipped.reason and "mkdir" in skipped.reason
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_past_the_size_limit_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(decode, "MAX_BYTES", 1 << 20)
    (skipped,) = analyze_dumps([write(tmp_path, "rank_0", pack(bytes(2 << 20)))], {}, ()).skipped
    assert skipped.reason == "refused: it is larger than 1 MB"


def test_a_file_that_has_gone_is_named(tmp_path):
    file = write(tmp_path, "rank_0", PICKLED)
    file.path.unlink()
    assert "cannot be read" in analyze_dumps([file], {}, ()).skipped[0].reason


def test_damaged_bytes_never_stop_the_analysis(tmp_path):
    @settings(max_examples=25)
    @given(st.lists(st.tuples(st.integers(0, len(PICKLED) - 1), st.integers(0, 255)), min_size=12, max_size=12))
    def check(changes):
        damaged = [PICKLED[:place] + bytes([byte]) + PICKLED[place + 1 :] for place, byte in changes]
        files = [write(tmp_path, f"{n}/rank_0", content) for n, content in enumerate(damaged)]
        result = analyze_dumps(files, {}, ())
        assert result.skipped or result.epochs

    check()


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | st.just("nccl:send 0->9"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)
PIPELINE = stalled(1, Layout(dp=2, pp=2, batched=True), index=7).dumps()


@settings(max_examples=250)
@given(st.data())
def test_any_value_in_any_field_is_skipped_or_analysed(data):
    rank = data.draw(st.sampled_from(list(PIPELINE)))
    document = copy.deepcopy(PIPELINE[rank])
    places = [document, *document["entries"][-3:], *document["pg_config"].values(), *document["pg_status"].values()]
    place = data.draw(st.sampled_from(places))
    place[data.draw(st.sampled_from(list(place)))] = data.draw(VALUES)
    with contextlib.suppress(decode.Unreadable):
        epochs = analyze(named({**PIPELINE, rank: document})).epochs
        assert epochs and all(epoch.outcome in list(WaitKind) and "\n" not in epoch.summary for epoch in epochs)
