import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.evidence.dumps import looks_like_dump
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.recorder.analysis import analyze_dumps
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.recorder.model import DumpFile

ROOT = Path(__file__).parents[3]
RUNS = ROOT / "tests/data/runs"
EXPECTED = json.loads((RUNS / "expected.json").read_text())
HOSTS = ["gpu00", "gpu01", "gpu02", "gpu03"]
OUTCOMES = {
    "gloo_mesh_stall": "never_arrived",
    "gloo_op_mismatch": "mismatch",
    "gloo_straggler": "healthy",
    "nccl_stall": "never_arrived",
    "nccl_mesh_stall": "never_arrived",
    "nccl_pipe_stall": "never_arrived",
    "nccl_size_mismatch": "mismatch",
    "nccl_killed": "no_dump",
    "nccl_oom": "no_dump",
    "nccl_illegal_access": "no_dump",
    "nccl_straggler": "healthy",
}


def files(run, folder="fr"):
    paths = sorted((RUNS / run).glob("*/fr/*"))
    return [DumpFile(path, f"{folder}/{path.name}", path.parts[-3], path.stat().st_mtime) for path in paths]


@pytest.mark.parametrize("run", OUTCOMES)
def test_the_planted_fault_is_found(run):
    assert all(looks_like_dump(file.path.read_bytes()[:4096]) for file in files(run))
    result = analyze_dumps(files(run), {}, (), HOSTS)
    (epoch,) = result.epochs
    assert (epoch.outcome, result.skipped) == (OUTCOMES[run], [])
    assert epoch.culprit_ranks == EXPECTED[run].get("culprit_ranks", [])
    assert epoch.culprit_hosts == EXPECTED[run].get("origin", [])
    assert json.loads(json.dumps(dataclasses.asdict(epoch))) == dataclasses.asdict(epoch)


def test_the_chain_leads_out_from_the_culprit():
    (epoch,) = analyze_dumps(files("nccl_mesh_stall"), {}, ()).epochs
    assert epoch.summary == "rank 3 (gpu03) never arrived at all_reduce #8 in group tp"
    assert epoch.code == "/srv/job/train.py:69 in communicate"
    assert epoch.wait_began == pytest.approx(1798868399.85, abs=0.02)
    assert [(link.ranks, link.collective.group, link.waits_for, link.reason) for link in epoch.chain] == [
        ("2", "tp", "3", "never_arrived"),
        ("1", "dp", "3", "never_arrived"),
        ("0", "dp", "2", "blocked"),
    ]


def test_a_mismatch_shows_the_odd_call_and_its_line():
    (epoch,) = analyze_dumps(files("nccl_size_mismatch"), {}, ()).epochs
    assert (epoch.collective.tensors, epoch.code) == ("Float[4194304]", "/srv/job/train.py:81 in communicate")
    assert epoch.summary.startswith("size mismatch at #8 in group default_pg: rank 1 (gpu01) called")


def test_an_earlier_runs_dump_does_not_stand_in_for_a_dead_rank():
    earlier, later = analyze_dumps([*files("nccl_killed"), files("nccl_stall")[1]], {}, (), HOSTS).epochs
    assert (earlier.outcome, earlier.culprit_ranks) == ("inconclusive", [])
    assert (later.outcome, later.culprit_ranks, later.culprit_hosts) == ("no_dump", [1], ["gpu01"])


def test_runs_at_the_same_time_in_different_folders_stay_apart():
    epochs = analyze_dumps(files("nccl_stall", "a") + files("nccl_straggler", "b"), {}, ()).epochs
    assert [(epoch.epoch, epoch.outcome) for epoch in epochs] == [(0, "never_arrived"), (1, "healthy")]


def test_no_files_give_no_epochs():
    assert analyze_dumps([], {}, ()).epochs == []


def test_the_model_needs_no_library():
    code = "import ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.recorder.model"
    assert subprocess.run([sys.executable, "-S", "-c", code], cwd=ROOT / "collections").returncode == 0
