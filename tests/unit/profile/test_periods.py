"""Traces that an earlier run left behind."""

import json

import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.profile.analysis import analyze_traces
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.profile.model import Thresholds, TraceFile

from tests.unit.profile.support import analyze, by_rank, lockstep

NOW, HOUR = 1.8e15, 3600e6


def run_at(start, delays=(0, 0, 0, 0), steps=4):
    return lockstep([delays] * steps, start=start)


@pytest.mark.parametrize("old", [[3], [0, 1]])
def test_a_rank_with_only_an_earlier_runs_trace_is_missing_and_not_accused(tmp_path, old):
    # Today every rank waits for one that left no trace, and earlier none did.
    today, earlier = lockstep([[0, 0, 0, 0, 90]] * 4, start=NOW), run_at(NOW - HOUR, [90] * 4)
    profile = analyze(tmp_path, by_rank([(earlier if rank in old else today)[rank] for rank in range(4)]))
    assert (profile.missing_ranks, profile.stragglers) == (old, [])
    assert [each.name for each in profile.skipped] == [f"{rank}.json" for rank in old]
    assert "from an earlier run: it ended 0:59:59 before" in profile.skipped[0].reason


def test_a_rank_that_died_at_an_earlier_step_of_the_same_run_counts(tmp_path):
    later = [events[-6:] for events in run_at(NOW + HOUR, steps=8)]
    profile = analyze(tmp_path, by_rank([*later[:3], run_at(NOW)[3]]))
    assert (profile.missing_ranks, profile.skipped) == ([], [])


def test_one_host_that_is_ahead_is_not_compared_and_outdates_nobody(tmp_path):
    profile = analyze(tmp_path, by_rank([*run_at(NOW)[:3], run_at(NOW + HOUR)[3]]))
    assert (profile.missing_ranks, profile.summary) == ([], "No straggler among the 3 ranks that could be compared.")


@pytest.mark.parametrize("starts", [[NOW, NOW, NOW - 60e6, NOW], [NOW + n * HOUR for n in range(4)], [0, 0, HOUR, 0]])
def test_clocks_that_differ_hide_no_straggler(tmp_path, starts):
    ranks = [run_at(start, [0, 0, 40, 0])[rank] for rank, start in enumerate(starts)]
    assert analyze(tmp_path, by_rank(ranks)).stragglers == [2]


@pytest.mark.parametrize("ahead", [HOUR, -HOUR])
def test_a_measured_clock_error_hides_no_straggler(tmp_path, ahead):
    ranks = [run_at(NOW + ahead * (rank == 2), [0, 0, 40, 0])[rank] for rank in range(4)]
    files = []
    for rank, (name, content) in enumerate(by_rank(ranks).items()):
        (tmp_path / name).write_text(json.dumps(content))
        files.append(TraceFile(tmp_path / name, name, f"gpu{rank}", ahead / 1e6 * (rank == 2)))
    assert analyze_traces(files, {}, Thresholds()).stragglers == [2]
