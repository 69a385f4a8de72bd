import functools
import time
from dataclasses import replace
from types import SimpleNamespace
from typing import NamedTuple

from ansible_collections.gpuops.triage.plugins.module_utils.logscan.scanner import Scanner
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.analyze import analyze_gathered
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.attempt import OtherSources
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.scheduler import slurm_faults
from ansible_collections.gpuops.triage.plugins.plugin_utils.catalog import load_catalog
from ansible_collections.gpuops.triage.plugins.plugin_utils.decision.decide import decide
from ansible_collections.gpuops.triage.plugins.plugin_utils.decision.listing import listed_faults, older_faults
from ansible_collections.gpuops.triage.plugins.plugin_utils.model.hosts import Host
from ansible_collections.gpuops.triage.plugins.plugin_utils.model.scope import Basis, Window
from ansible_collections.gpuops.triage.plugins.plugin_utils.scope.scans import read_scan
from ansible_collections.gpuops.triage.plugins.plugin_utils.scope.work_out import Gathered

CATALOG = load_catalog()
NOON = 1_772_452_800  # 2026-03-02 12:00 UTC

ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
ILLEGAL = "RuntimeError: CUDA error: an illegal memory access was encountered"
TIMEOUT = "[E ProcessGroupNCCL.cpp:632] [Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9)"
CLOSED = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [127.0.0.1]:4501"
KILLED = "api.py:874] failed (exitcode: -9) local_rank: 0 (pid: 91) of binary: python"
DEAD = {"status": "unreachable", "is_dead": True}
HEALTHY = "step 1 loss 2.5\nstep 2 loss 2.4"


class Scanned(NamedTuple):
    scan: dict
    host: str | None = None
    modified: float | None = None


def xid(code, text="details", gpu="3b"):
    return f"NVRM: Xid (PCI:0000:{gpu}:00): {code}, pid=4410, name=python, {text}"


def stamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(NOON + seconds))


def at(seconds, line):
    return f"{stamp(seconds)} {line}"


@functools.cache
def scanner():
    return Scanner(CATALOG.for_hosts())


def found(text):
    return [hit["signature"] for hit in scanner().scan_text("log", text)["hits"]]


def log(host, *lines, name="job.log"):
    return Scanned(scanner().scan_text(name, "\n".join(lines)), host)


def kernel(host, *records, since=None):
    timed = [(NOON + seconds, line) for seconds, line in records]
    return Scanned(scanner().scan_records("kernel", timed, since), host)


def cluster(count=4, **changed):
    """For example cluster(gpu02=DEAD), with the fields of Host that differ."""
    hosts = [Host(f"gpu{n:02}", node_rank=n, addresses=(f"10.1.0.{n}",)) for n in range(count)]
    return {host.name: replace(host, **changed.get(host.name, {})) for host in hosts}


def analysed(
    *scans, hosts=None, since=None, window=None, extra=(), slurm_job=None, launch=None, catalog=CATALOG, **more
):
    logs = [read_scan(one.scan, catalog, one.host, one.modified) for one in scans]
    hosts = list((cluster() if hosts is None else hosts).values())
    window = window or Window(since, None, Basis.NONE if since is None else Basis.GIVEN)
    gathered = Gathered(
        logs, hosts, window, slurm_job, live=bool(hosts), launched_on=list(launch.members) if launch else []
    )
    gathered.named_logs = more.pop("named_logs", [])
    return analyze_gathered(gathered, OtherSources(list(extra), slurm_job, launch, **more), catalog)


def judged(*scans, wait=None, **more):
    """The verdict as report.json has it, with what stands beside it there."""
    analysis = analysed(*scans, **more)
    analysis.findings.attempts[-1].wait = wait
    verdict = decide(analysis.scope, analysis.findings)
    return SimpleNamespace(
        verdict=SimpleNamespace(**verdict.as_json()),
        attempts=[each.outcome for each in verdict.attempts],
        faults=listed_faults(analysis.findings, verdict),
        older_faults=older_faults(verdict),
        first=next(iter(verdict.deciding), None),
        rank_hosts=analysis.scope.attempts[-1].rank_hosts,
        gpus=analysis.scope.gpus,
    )


def job_faults(job):
    return [fault for attempt in job.attempts[-1:] for fault in slurm_faults(job, attempt)]


def outcome(*scans, **more):
    verdict = judged(*scans, **more).verdict
    return verdict.cause, verdict.origin, verdict.suspects


def time_limit(seconds):
    return f"slurmstepd: error: *** JOB 9 ON gpu00 CANCELLED AT {stamp(seconds)} DUE TO TIME LIMIT ***"


def retry_exceeded(peer):
    return f"NCCL WARN NET/IB : Got completion from peer {peer}<4501> with error 12, opcode 0, len 0, vendor err 129"
