import gzip
import json
import os
import pickle
import random
import tarfile
from pathlib import Path

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.evidence.kinds import Kinds
from ansible_collections.gpuops.triage.plugins.module_utils.evidence.sample import read_sample

from tests.evidence import RUNS

DUMP = (RUNS / "nccl_stall/gpu00/fr/nccl_trace_rank_0").read_bytes()
WEIGHTS = pickle.dumps({"weights": [0.5]}, 2)
EVENTS = [{"ph": "X", "name": "gemm", "pid": 0, "tid": 7, "ts": 50 * number, "dur": 40} for number in range(200)]
NOISE = random.Random(1).randbytes(20_000)
NCCL = b"gpu01:4410:4502 [0] transport/net_ib.cc:112 NCCL WARN NET/IB : mlx5_3:1 Got async event : port error\n"
TRACEBACK = b'Traceback (most recent call last):\n  File "train.py", line 8, in step\nKeyError: 3\n'
SETTINGS = b"".join(b"  option_%d ........ None\n" % number for number in range(2000))


def as_json(document, **options):
    return json.dumps(document, **options).encode()


EVIDENCE = {
    "pickled dump": ("dump", DUMP),
    "JSON dump": ("dump", as_json(pickle.loads(DUMP), sort_keys=True)),
    "dump after notes": ("dump", as_json({"notes": "x" * 9000, **pickle.loads(DUMP)})),
    "trace": ("trace", as_json({"traceEvents": EVENTS})),
    "bare events": ("trace", as_json(EVENTS, indent=1)),
    "trace with groups": ("trace", as_json({"version": 1, "info": {"pg_config": []}, "traceEvents": EVENTS})),
    "trace after metadata": ("trace", as_json({"config": ["x" * 100] * 3000, "traceEvents": EVENTS}, indent=1)),
    "NCCL": ("log", b"\n" + NCCL),
    "NCCL with times": ("log", b"[2026-03-01 10:00:00] " + NCCL),
    "labelled traceback": ("log", b"".join(b" 3: [rank3]: " + line for line in TRACEBACK.splitlines(True))),
    "settings in JSON first": ("log", as_json({"lr": 0.1}) + b"\nloading\n" + TRACEBACK),
    "progress": ("log", b"starting\n" + b"step 7 | loss 2.9 | 412 ms\n" * 500),
    "logging": ("log", b"\x1b[32m2026-03-01 10:00:00,123\x1b[0m - trainer - INFO - ready\n" * 3),
    "Slurm": ("log", b"hello\nslurmstepd: error: *** JOB 7 ON gpu01 CANCELLED AT 2026-03-01T10:00:00 ***\n"),
    "Ray": ("log", b"(Worker pid=7, ip=10.0.0.4) INFO 03-01 10:00:00 ready\n"),
    "progress bar": ("log", b"hello\n\r  0%|   | 0/47 [00:00<?]\r 34%|#  | 16/47 [01:35<03:07,  6.06s/it]"),
    "shell's error": ("log", b"/var/spool/slurmd/job7/slurm_script: line 9: torchrun: command not found\n"),
    "dmesg": ("log", b"[    0.000000] Linux version 5.15.0\n"),
    "syslog": ("log", b"Oct 16 15:17:48 gpu01 kernel: Linux version 6.2.0\n"),
    "torchrun's error": ("log", as_json({"message": {"message": "KeyError", "extraInfo": {"py_callstack": ""}}})),
}
NOT_EVIDENCE = {
    "script": b"#!/bin/sh\ncat <<END\n" + TRACEBACK + b"END\n",
    "code": b'if "NCCL WARN " in line or "[rank0]:" in line:\n    save({"traceEvents": []})\nexcept KeyError: pass\n',
    "settings": b"retry_on: ['NCCL WARN ', 'srun: error']\nlevel: INFO\nepoch: 3\n",
    "other JSON": as_json({"tool": [{"metadata": {"pid": 908}}] * 9000}, indent=1),
    "samples": (as_json({"text": (TRACEBACK + NCCL).decode()}) + b"\n") * 100,
    "time series": b"2026-03-01 10:00:00,1.5,7\n" * 500,
    "prose": b"It was the best of times.\n" * 500,
    "weights": WEIGHTS,
    "random bytes": NOISE + b"\n" + NCCL,
    "tar": tarfile.TarInfo("job.log").tobuf() + b"\n" + NCCL,
    "key": b"-----BEGIN OPENSSH PRIVATE KEY-----\n" + NCCL,
}


@pytest.fixture
def kind_of(tmp_path):
    def classify(path, content, kinds=None):
        (tmp_path / "file").write_bytes(content)
        with open(tmp_path / "file", "rb") as file:
            return (kinds or Kinds()).classify(path, lambda: read_sample(file.fileno()))[0]

    return classify


@pytest.mark.parametrize("what", EVIDENCE)
def test_evidence_is_known_under_any_name(kind_of, what):
    kind, content = EVIDENCE[what]
    names = ["nccl.gpu01.4410", "x", "a.txt", "model.json", "train.sh.77", "b.dat", "c.log", "d.pt.trace.json"]
    for name in [*names, "trace_rank_0.json", "nccl_trace_rank_3"]:
        assert kind_of(f"/run/{name}", content) == kind, name
        assert kind_of(f"/run/{name}.gz", gzip.compress(content)) == kind, name


@pytest.mark.parametrize("what", NOT_EVIDENCE)
def test_other_files_are_left(kind_of, what):
    for name in ("x", "shard.00017", "a.txt", "results.json"):
        assert kind_of(f"/run/{name}", NOT_EVIDENCE[what]) is None, name
        assert kind_of(f"/run/{name}.gz", gzip.compress(NOT_EVIDENCE[what])) is None, name


def test_a_log_is_known_by_its_end(kind_of):
    assert (kind_of("/run/x", SETTINGS), kind_of("/run/x", SETTINGS + TRACEBACK)) == (None, "log")


def test_this_projects_own_files_are_no_evidence_whatever_their_names(kind_of):
    root = Path(__file__).parents[3]
    files = [path for suffix in ("py", "yml") for path in root.glob(f"plugins/**/*.{suffix}")]
    assert len(files) > 100
    assert [path for path in files if kind_of("/run/x", path.read_bytes())] == []


@pytest.mark.parametrize("name", ["train.py", "train.py~", "a.yaml", "a.jsonl.gz", "7.jpg", "a.pt", "id_rsa", ".env"])
def test_code_data_and_keys_are_not_even_opened(name):
    assert Kinds().classify(f"/run/{name}", pytest.fail)[0] is None


def test_little_is_read_of_a_large_file(tmp_path):
    for content, most in ((NOT_EVIDENCE["samples"] * 50, 8192), (NOISE * 50, 8192), (b'{"a": "' + NOISE * 50, 70_000)):
        (tmp_path / "file").write_bytes(content)
        with open(tmp_path / "file", "rb") as file:
            assert len(read_sample(file.fileno())) <= most < os.fstat(file.fileno()).st_size


@pytest.mark.parametrize(
    ("path", "content", "kind"),
    [
        ("/run/fr/rank_3", b"", "dump"),
        ("/run/dumps/3", pickle.dumps(print), "dump"),
        ("/run/nccl_trace_rank_0", NOISE, "dump"),
        ("/run/a.pt.trace.json", b"{", "trace"),
        ("/run/job.log", b"", "log"),
        ("/run/job.log", b"anything\n", "log"),
        ("/run/model.out", WEIGHTS, None),
        ("/run/checkpoint/rank_3", WEIGHTS, None),
        ("/run/optimizer_rank0", WEIGHTS, None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_name_counts_where_the_content_tells_nothing(kind_of, path, content, kind):
    assert kind_of(path, content) == kind


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("paste", NOT_EVIDENCE["prose"], "other"),
        ("journal.json", as_json({"MESSAGE": "started"}) + b"\n" + as_json({"MESSAGE": "done"}), "other"),
        ("ticket.md", TRACEBACK, "log"),
        ("results.json", b"[1, 2]", None),
        ("results", NOT_EVIDENCE["other JSON"], None),
        ("samples", NOT_EVIDENCE["samples"], None),
        ("train.py", NOT_EVIDENCE["code"], None),
        ("launch", NOT_EVIDENCE["script"], None),
        ("a.txt", NOISE, None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_given_as_a_log_must_be_readable_as_one(kind_of, name, content, kind):
    assert kind_of(f"/run/{name}", content, Kinds(["*"], only_logs=True)) == kind
