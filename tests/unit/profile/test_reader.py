import codecs
import gzip
import json
import zlib

import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.profile import reader, source
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.profile.activities import EventRole, role_of
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.profile.sieve import sift
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.traces import write_trace
from tests.unit.profile.support import analyze, kernel, span, trace

LAYOUTS = [
    {},
    {"separators": (",", ":")},
    {"indent": 2},
    {"indent": "\t", "sort_keys": True},
    {"separators": (" ,\r\n", " : "), "ensure_ascii": False},
]
TRAPS = ['}, {"ph": "X", "cat": "kernel"', "},{", "{lambda(int)#1}", "]", "[{", "\\", "é€", "ProfilerStep#3", "gloo:x"]
names = st.sampled_from(["aten::mm", *TRAPS])
lookalikes = st.lists(st.sampled_from([kernel(1, 2), span("cuda_runtime", "a", 1, 2), {"ph": "f"}]), max_size=3)
spans = st.builds(
    span,
    st.sampled_from(["cpu_op", "cuda_runtime", "python_function", "kernel", "gpu_memcpy", "user_annotation"]),
    names,
    st.integers(0, 10**6),
    st.integers(0, 100),
    note=st.one_of(names, st.just({"a": {"b": 1}}), st.just(0), st.just(1), lookalikes),
)
reordered = spans.map(lambda event: dict(reversed(event.items())))
flows = st.just({"ph": "f", "id": 1, "ts": 5, "cat": "ac2g", "name": "ac2g"})
event_lists = st.lists(st.one_of(spans, spans, spans, flows, reordered), min_size=8, max_size=30)


def needed(events, keep_operators):
    ignored = {EventRole.OTHER} if keep_operators else {EventRole.OTHER, EventRole.CPU_COMPUTE}
    return [event for event in events if role_of(event[0], event[1]) not in ignored]


def read(data, chunk, keep_operators=True):
    walker = reader.TraceReader((data[at : at + chunk] for at in range(0, len(data), chunk)), keep_operators)
    events = [(event.cat or "", event.name or "", event.ts, event.dur) for batch in walker for event in batch]
    return needed(events, keep_operators), walker


def expected(events, keep_operators=True):
    return needed([(each["cat"], each["name"], each["ts"], each.get("dur")) for each in events], keep_operators)


@settings(max_examples=200)
@given(event_lists, st.sampled_from(LAYOUTS), st.sampled_from([37, 700, 1500, 10**6]), st.booleans(), st.booleans())
def test_any_layout_and_chunking_gives_the_events_that_json_does(events, layout, chunk, keep_operators, array_form):
    document = {"a": {"traceEvents": [kernel(0, 9)]}, "n": 1.5e-7, **trace(events, 3), "z": events, "host_name": "é"}
    found, walker = read(json.dumps(events if array_form else document, **layout).encode(), chunk, keep_operators)
    assert found == expected(events, keep_operators)
    assert walker.damage is None
    assert walker.metadata.get("host_name") == (None if array_form else "é")


@given(event_lists, st.integers(1, 8), st.floats(0, 0.99), st.sampled_from([64, 900, 10**6]), st.sampled_from([0, 99]))
def test_a_cut_trace_gives_exactly_its_complete_events(events, whole, share, chunk, zeros):
    following = ", " + json.dumps(events[-1])
    text = json.dumps(trace(events[:whole]))[:-2] + following[: int(len(following) * share)]
    found, walker = read(text.encode() + bytes(zeros), chunk)
    assert found == expected(events[:whole])
    assert walker.damage == "it is cut off"


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 9), st.binary(max_size=4)), max_size=6))
def test_mangled_bytes_give_a_result_or_a_reason(tmp_path_factory, edits):
    data = bytearray(json.dumps(trace([span("cpu_op", "aten::mm", 0, 1), kernel(1, 2)] * 9)).encode())
    for at, length, replacement in edits:
        data[at : at + length] = replacement
    profile = analyze(tmp_path_factory.getbasetemp(), {"t.json": bytes(data)})
    assert len(profile.ranks) + len(profile.skipped) == 1


def test_the_sieve_drops_most_of_a_kineto_trace(tmp_path):
    write_trace(tmp_path / "t.json", 0, 300_000, seed=1)
    events = (tmp_path / "t.json").read_bytes().partition(b'"traceEvents": [')[2].lstrip()
    array, length = sift(bytearray(events), keep_operators=False)
    assert len(array) < length / 3
    assert array.count(b'"cat": "kernel"') == events.count(b'"cat": "kernel"')


THREE = json.dumps(trace([kernel(0, 1), kernel(10, 2, "odd"), kernel(20, 4)])).encode()


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + THREE.replace(b", ", b",\r\n"),
        gzip.compress(THREE),
        gzip.compress(THREE[:99]) + gzip.compress(THREE[99:]) + bytes(9),
        THREE.replace(b"odd", b"o\xff\td"),
        THREE.replace(b"odd", rb"\ud800"),
        THREE.replace(b'"kernel"', rb'"\u006bernel"'),
        THREE.replace(b'"stream": 7', b'"warps per SM": inf, "b": NaN'),
        THREE.replace(b'"ts": 10', b'"ts": "10"'),
        THREE.replace(b"}]}", b"},]}"),
        THREE.replace(b"[", b'[{"ph": "M", "cat": null, "dur": null}, '),
    ],
    ids=[
        "bom",
        "gzip",
        "members",
        "raw-bytes",
        "surrogate",
        "escape",
        "inf",
        "quoted-number",
        "trailing-comma",
        "nulls",
    ],
)
def test_quirks_lose_nothing(tmp_path, data):
    (rank,) = analyze(tmp_path, {"t.json": data}).ranks
    assert (rank.compute_us, rank.partial) == (7, False)
    assert all(each.name.encode() for each in rank.top_kernels)


@pytest.mark.parametrize("bad", [b'"odd" oops', b"[1]", b"[" * 5000 + b"]" * 5000, b"9" * 5000], ids=range(4))
def test_a_malformed_event_costs_only_itself(tmp_path, bad):
    (rank,) = analyze(tmp_path, {"t.json": THREE.replace(b'"odd"', bad)}).ranks
    assert (rank.compute_us, rank.notes) == (5, ["t.json: malformed events were left out (1)"])


@pytest.mark.parametrize("library", [zlib, source.inflater], ids=["zlib", "preferred"])
def test_gzip_in_many_chunks_whole_cut_and_corrupt(tmp_path, monkeypatch, library):
    monkeypatch.setattr(source, "inflater", library)
    monkeypatch.setattr(source, "CHUNK_BYTES", 4096)
    packed = gzip.compress(json.dumps(trace([kernel(at * 2, 1) for at in range(2000)])).encode())
    cut = packed[: len(packed) // 2]
    survivors = zlib.decompressobj(31).decompress(cut).count(b"}}")
    for data, count, partial in [(packed, 2000, False), (cut, survivors, True)]:
        (rank,) = analyze(tmp_path, {"t.json.gz": data}).ranks
        assert (rank.compute_us, rank.partial) == (count, partial)
    (rank,) = analyze(tmp_path, {"t.json.gz": packed[:-8] + bytes(8)}).ranks
    assert rank.notes == ["t.json.gz: its gzip data is corrupt"]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"\x80\x02}q", "not a JSON object or array"),
        (b'{"entries": []}', "no traceEvents"),
        (b"[1, 2]", "does not hold trace events"),
        (b'{"traceEvents": []}', "no kernel or operator"),
        (b'{"schemaVersion": 1, "devi', "cut off"),
        (b'{"a": ' + b"[" * 100_000, "nested too deeply"),
        (b"\x1f\x8b" + b"junk" * 9, "corrupt"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_and_the_rest_analysed(tmp_path, data, reason):
    profile = analyze(tmp_path, {"bad.json": data, "good.json": THREE})
    assert [rank.files for rank in profile.ranks] == [["good.json"]]
    assert [each.name for each in profile.skipped] == ["bad.json"]
    assert reason in profile.skipped[0].reason


@pytest.mark.parametrize(
    ("opening", "filler"),
    [
        (b"", b" "),
        (b'{"entries": [', b'{"a": 1},'),
        (b'{"text": "', b"a"),
        (b"{", b'"a": 1,'),
        (b"[", b'{"a": 1},'),
        (b'{"traceEvents": [', b" "),
        (b'{"traceEvents": [', b"1,"),
        (b'{"traceEvents": [', b"{},"),
        (b'{"traceEvents": [', b'{"ph": "X", "cat": "v8", "name": "gc", "ts": 1, "dur": 1},'),
    ],
)
def test_an_endless_file_that_is_no_trace_is_refused_early(tmp_path, monkeypatch, opening, filler):
    def endless(_):
        yield opening + filler
        for _ in range(10):
            yield filler * (2**20 // len(filler))
        raise AssertionError("read too far")

    monkeypatch.setattr(f"{source.__package__}.recording.read_chunks", endless)
    assert len(analyze(tmp_path, {"t.json": b""}).skipped) == 1


@pytest.mark.parametrize(
    ("rest", "note"),
    [
        (
            (b'{"args":' + b"[" * 100_000 + b"]" * 100_000 + b"},") * 3 + b'{"a":1}]}',
            "malformed events were left out (3)",
        ),
        (b'{"a":' * (1 << 20), "a value is malformed or larger than 2 MiB"),
        (b"} " * (3 << 20), "a value is malformed or larger than 2 MiB"),
        (b'{"a" x}, ' * 2000, "more than 1000 events are malformed"),
    ],
    ids=["deep-arrays", "deep-objects", "closing-braces", "malformed"],
)
def test_a_bomb_among_the_events_spares_those_before_it(tmp_path, rest, note):
    (rank,) = analyze(tmp_path, {"t.json.gz": gzip.compress(THREE[:-2] + b"," + rest, 1)}).ranks
    assert (rank.compute_us, rank.notes) == (7, [f"t.json.gz: {note}"])


def test_a_decompression_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "FREE_EXPANSION_BYTES", 1 << 20)
    events = json.dumps(span("kernel", "k" * 5000, 0, 1)).encode() + b","
    (skipped,) = analyze(tmp_path, {"t.json.gz": gzip.compress(b"[" + events * 2000)}).skipped
    assert "decompression bomb" in skipped.reason
