"""Traces recorded afresh by PyTorch, with ranks on Gloo over loopback."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.profile.analysis import analyze_traces
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.profile.model import Thresholds, TraceFile

from tests.conftest import require

JOB = """
import os, time, torch, torch.distributed as dist, torch.multiprocessing as mp
from torch.profiler import profile, schedule, tensorboard_trace_handler

def record(rank, folder, slow_rank, repeat=1, use_gzip=False, **options):
    model = torch.nn.Linear(64, 64)
    plan = schedule(wait=0, warmup=1, active=5, repeat=repeat)
    with profile(schedule=plan, on_trace_ready=tensorboard_trace_handler(folder, use_gzip=use_gzip), **options) as run:
        for _ in range(6 * repeat):
            time.sleep(0.05 + 0.15 * (rank == slow_rank))
            model(torch.randn(64, 64)).sum().backward()
            dist.all_reduce(model.weight.grad)
            run.step()

def main(rank):
    dist.init_process_group("gloo", init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=3)
    record(rank, "healthy", None, record_shapes=True)
    record(rank, "slow", 1, repeat=2, use_gzip=True, with_stack=True, profile_memory=True)
    dist.destroy_process_group()

mp.start_processes(main, nprocs=3, start_method="fork")
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    require(None if importlib.util.find_spec("torch") else "PyTorch is not installed")
    folder = tmp_path_factory.mktemp("traces")
    env = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", JOB], cwd=folder, env=env, check=True, timeout=240)
    return folder


def analyze(paths):
    return analyze_traces([TraceFile(path, path.name) for path in sorted(paths)], {}, Thresholds())


def test_a_healthy_job_has_no_straggler(recorded):
    profile = analyze((recorded / "healthy").iterdir())
    assert profile.summary == "No straggler among the 3 ranks that could be compared."
    for rank in profile.ranks:
        assert (rank.step_ms.count, rank.kernel_counts["communication"], rank.partial) == (5, 5, False)
        assert rank.step_ms.minimum >= 50
        assert rank.compute_us + rank.non_compute_us + rank.idle_us == pytest.approx(rank.span_us)


def test_the_slow_rank_is_named_over_two_gzipped_cycles(recorded):
    profile = analyze((recorded / "slow").iterdir())
    assert (profile.stragglers, profile.missing_ranks, profile.skipped) == ([1], [], [])
    for rank in profile.ranks:
        assert (len(rank.files), rank.step_ms.count, rank.host) == (2, 10, os.uname().nodename)
        assert rank.peak_memory_bytes >= 64 * 64 * 4


def test_one_rank_cut_off_and_one_missing(recorded, tmp_path):
    first, second, _ = (
        recorded / "healthy" / rank.files[0] for rank in analyze((recorded / "healthy").iterdir()).ranks
    )
    cut = Path(tmp_path, second.name)
    cut.write_bytes(second.read_bytes()[: second.stat().st_size // 2])
    profile = analyze([first, cut])
    assert [(rank.rank, rank.partial) for rank in profile.ranks] == [(0, False), (1, True)]
    assert profile.ranks[1].compute_us > 0
    assert (profile.stragglers, profile.missing_ranks) == ([], [2])
