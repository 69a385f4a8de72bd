"""Mutates real inputs and feeds them to our parsers, under caps on memory and time.

python -m tests.fuzz [ROUNDS] [SEED]
"""

import bz2
import contextlib
import functools
import gzip
import json
import lzma
import pickle
import random
import resource
import shutil
import signal
import sys
import tarfile
import tempfile
import traceback
from pathlib import Path

import zstandard
from ansible_collections.gpuops.triage.plugins.module_utils.evidence import wire
from ansible_collections.gpuops.triage.plugins.module_utils.logscan.scanner import Scanner
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.profile.analysis import analyze_traces
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.profile.model import Thresholds, TraceFile
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.recorder.analysis import analyze_dumps
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.recorder.model import DumpFile
from ansible_collections.gpuops.triage.plugins.plugin_utils.catalog import load_catalog
from ansible_collections.gpuops.triage.plugins.plugin_utils.collect.from_files.members import is_archive
from ansible_collections.gpuops.triage.plugins.plugin_utils.collect.from_files.unpack import unpack
from ansible_collections.gpuops.triage.plugins.plugin_utils.collect.from_hosts.receiver import BadFrames, FrameReceiver
from ansible_collections.gpuops.triage.plugins.plugin_utils.errors import InputError
from ansible_collections.gpuops.triage.plugins.plugin_utils.slurm.client import SlurmError

from tests.evidence import RUNS
from tests.unit.faults.support import Scanned, job_faults, judged
from tests.unit.intake.support import header, tar_of, zip_of
from tests.unit.slurm.test_jobs import NEW_JOB, look

MEMORY_CAP = 2 << 30
CPU_SECONDS = 5
TOKENS = [b"\0", b"\n", b"\r", b"\xff", b"[", b"{", b'"', b"-1", b"1e999", b"null", b"\x1b[31m", b"9" * 30, b"[" * 2000]
PREFIXES = [
    b"3: ",
    b"[1,2]<stderr>: ",
    b"gpu01: ",
    b"[rank3]:[E102 03:04:05.678 ProcessGroupNCCL.cpp:1] ",
    b"[default1]:",
    b"gpu01:812:813 [2] NCCL WARN ",
    b"(Worker pid=1, ip=127.0.0.1) ",
    b"[pod/gpu01/main] 2027-01-02T03:04:05.678+01:00 ",
    b"Jan  2 03:04:05 gpu01 kernel: [  812.345678] ",
    b"[Sat Jan  2 03:04:05 2027] ",
    b"srun: error: gpu[01-03]: tasks 0-7: ",
    b"slurmstepd-gpu01: ",
    b"\r 20%|##  | 2/10 [00:01<00:09]\x1b[0m",
]
FAULTS = [b"Killed", b"CUDA out of memory.", b"NVRM: Xid (PCI:0000:3b:00): 79, pid=1", b"Connection reset by peer"]
PACKERS = [bytes, gzip.compress, zstandard.compress, bz2.compress, functools.partial(lzma.compress, preset=0)]
SITE_CATALOG = b"""signatures:
  - {id: leak, title: leak, cause: node, advice: Call., pattern: 'coolant (?:leak|low) \\d+', matches: [coolant low 4]}
  - {id: xid-63, cause: node}
  - {id: cpu-lockup, disabled: true}
"""


def mutate(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 8))):
        at = rng.randrange(len(data) + 1)
        span = slice(at, at + rng.choice((0, 1, 1, 4, 64)))
        elsewhere = rng.randrange(len(data) + 1)
        copied = data[elsewhere : elsewhere + rng.randrange(80)] * rng.choice((1, 1, 300))
        data[span] = rng.choice((b"", rng.randbytes(1), rng.choice(TOKENS), copied))
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.05 else data)


def resealed(tar):
    """With its headers' checksums put right, so that a mutation gets past them."""
    blocks = [tar[start : start + 512] for start in range(0, len(tar), 512)]
    return b"".join(
        block[:148] + b"%06o\0 " % (sum(block[:148] + block[156:]) + 256) + block[156:] if b"ustar" in block else block
        for block in blocks
    )


class Targets:
    """Each takes a seeded generator, and may raise only the error that its callers expect."""

    def __init__(self, folder):
        self._file = folder / "input"
        self._catalog = load_catalog()
        self._scanner = Scanner(self._catalog.for_hosts())
        self._dumps = [path.read_bytes() for path in sorted(RUNS.glob("*/gpu02/fr/*"))]
        self._dumps += [json.dumps(pickle.loads(dump)).encode() for dump in self._dumps]
        self._logs = [path.read_bytes() for path in sorted(RUNS.glob("*/gpu03/*.log"))]
        trace = json.loads(next(RUNS.glob("nccl_straggler/gpu00/torch_profiler/*/*")).read_bytes())
        self._trace = json.dumps(trace | {"traceEvents": trace["traceEvents"][::20]}).encode()
        files = [("gpu01/job.log", self._logs[0][:900]), ("../" + "long" * 30, b"x"), ("/gpu01", b"y")]
        links = [header("up", type=tarfile.SYMTYPE, linkname=".."), header("b", type=tarfile.LNKTYPE, linkname="gpu01")]
        forms = tarfile.PAX_FORMAT, tarfile.GNU_FORMAT
        self._tars = [tar_of([*links, *files, ("up/out", b"z")], form)[:7168] for form in forms]
        self._zip = zip_of(files)

    def _written(self, data):
        self._file.write_bytes(data)
        return self._file

    def dump(self, rng):
        path = self._written(mutate(rng, rng.choice(self._dumps)))
        result = analyze_dumps([DumpFile(path, "fr/rank_2", "a", 0)], {}, [])
        assert result.epochs or result.skipped

    def trace(self, rng):
        data = mutate(rng, gzip.compress(self._trace, 1, mtime=0) if rng.random() < 0.2 else self._trace)
        profile = analyze_traces([TraceFile(self._written(data), "rank0.json")], {}, Thresholds())
        assert profile.ranks or profile.skipped

    def _judge(self, log):
        scan = self._scanner.scan_text("log", log.decode(errors="replace"))
        assert judged(Scanned(scan), hosts={}).verdict.headline

    def log(self, rng):
        self._judge(mutate(rng, rng.choice(self._logs)))

    def prefix(self, rng):
        """A prefix is read only on a line with a fault."""
        starts = [mutate(rng, b"".join(rng.choices(PREFIXES, k=rng.randint(1, 3)))) for _ in range(6)]
        self._judge(b"".join(start + rng.choice(FAULTS) + b"\n" for start in starts))

    def archive(self, rng):
        tar, pack = rng.choice(self._tars), rng.choice(PACKERS)
        data = rng.choice((mutate(rng, self._zip), mutate(rng, pack(tar)), pack(resealed(mutate(rng, tar)))))
        if is_archive(path := self._written(data)):
            result = unpack(path, path.parent / "unpacked")
            assert not any("MemoryError" in problem for problem in result.problems)
            assert not any(made.is_symlink() for made in path.parent.rglob("*"))
            shutil.rmtree(path.parent / "unpacked")
            assert list(path.parent.iterdir()) == [path]

    def frames(self, rng):
        block = wire.Block(zstd=rng.random() < 0.5)
        block.add_json(wire.NOTE, 0, ["files", [["/run", "job.log", "log", 1, 2, "id", 0]] * rng.choice((1, 999))])
        with contextlib.suppress(BadFrames):
            FrameReceiver(lambda *_: None).feed(wire.MAGIC + mutate(rng, block.take_frame()))

    def slurm(self, rng):
        with contextlib.suppress(SlurmError):
            job_faults(look(mutate(rng, NEW_JOB.encode()).decode(errors="replace")))

    def catalog(self, rng):
        with contextlib.suppress(InputError):
            load_catalog([str(self._written(mutate(rng, SITE_CATALOG)))]).for_hosts()


class TooSlow(BaseException):
    pass


def _too_slow(*_):
    raise TooSlow(f"more than {CPU_SECONDS} s of CPU")


def main(rounds=2000, seed=0):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    signal.signal(signal.SIGPROF, _too_slow)
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        targets = Targets(Path(folder))
        for name in (name for name in vars(Targets) if not name.startswith("_")):
            for number in range(seed, seed + rounds):
                signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
                try:
                    getattr(targets, name)(random.Random(number))
                except (Exception, TooSlow):
                    failures += 1
                    print(f"{name}, seed {number}: {traceback.format_exc(limit=-2)[-600:]}")
        signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{failures} failures in {rounds} inputs for each parser")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
