"""Hangs that are easy to misread."""

import dataclasses
import json

import pytest

from .simulation import START_NS, Layout, Op, Simulation, stalled
from .support import analyze, epoch_of, named, verdict, without

HOSTS = [f"gpu{rank:02}" for rank in range(8)]


def scripted(layout, *programs, **options):
    """A sound step, then a program for each rank."""
    simulation = Simulation(layout, steps=1, **options)
    for program, more in zip(simulation.programs, programs, strict=True):
        program += more
    return simulation.run()


def send(peer, size=8):
    return Op("0", "send", size, transfers=(("send", peer),))


def recv(peer, size=8):
    return Op("0", "recv", size, transfers=(("recv", peer),))


WORLD = Op("0", "all_reduce", 1)


def test_two_ranks_that_both_send_are_a_cycle():
    epoch = epoch_of(scripted(Layout(dp=4), [WORLD], [send(2)], [send(1)], [recv(2)]).dumps())
    assert (*verdict(epoch), epoch.waiting_ranks) == ("cycle", [1, 2], "0-3")


def test_the_rank_that_went_to_another_group_is_the_cycles_culprit():
    epoch = epoch_of(scripted(Layout(tp=2, dp=2), [WORLD], [WORLD], [Op("2", "all_reduce")], [WORLD]).dumps())
    assert verdict(epoch) == ("cycle", [2])


def test_receives_posted_in_advance_do_not_hide_a_stall():
    programs = [recv(1), WORLD], [recv(0), WORLD], []
    assert verdict(epoch_of(scripted(Layout(dp=3), *programs, run_ahead=1).dumps())) == ("never_arrived", [2])


def test_a_send_and_a_receive_of_different_sizes_blame_neither():
    epoch = epoch_of(scripted(Layout(dp=2), [send(1, 8)], [recv(0, 16)]).dumps())
    assert (*verdict(epoch), epoch.candidate_ranks) == ("mismatch", [], [0, 1])
    assert "size mismatch" in epoch.summary


def test_a_send_that_finished_early_is_not_a_stall():
    dumps = scripted(Layout(dp=2), [send(1)], [recv(0)]).dumps()
    dumps[1]["entries"][-1].update(state="scheduled", retired=False)
    assert verdict(epoch_of(dumps)) == ("inconclusive", [])


def test_a_rank_whose_mismatched_call_finished_is_named_though_it_is_ahead():
    dumps = scripted(Layout(dp=4), *[[WORLD]] * 3, [Op("0", "broadcast", 1), WORLD], run_ahead=1).dumps()
    dumps[3]["entries"][-2].update(state="completed", retired=True)
    epoch = epoch_of(dumps)
    assert (*verdict(epoch), epoch.collective.operation) == ("mismatch", [3], "broadcast")


def test_sizes_may_differ_in_all_to_all():
    programs = [[Op("0", "all_to_all", size)] for size in (1, 2, 3)]
    assert verdict(epoch_of(scripted(Layout(dp=4), *programs, []).dumps())) == ("never_arrived", [3])


def test_an_extra_call_on_one_rank_does_not_blame_all_the_others():
    epoch = epoch_of(scripted(Layout(dp=4), [WORLD], [], [], []).dumps())
    assert (*verdict(epoch), epoch.candidate_ranks) == ("inconclusive", [], [0])


def all_arrived(layout, **options):
    simulation = Simulation(layout, **options)
    simulation.broken.add((0, len(layout.step(0))))
    return simulation.run().dumps()


def test_a_gpu_that_never_started_the_call_is_named():
    dumps = all_arrived(Layout(dp=4))
    for rank in (0, 1, 3):
        dumps[rank]["entries"][-1]["state"] = "started"
    assert verdict(epoch_of(dumps)) == ("never_arrived", [2])


def seen_until(*progress):
    """For each rank, how many all_reduce calls it saw finish and how many it made."""
    simulation = Simulation(Layout(dp=len(progress)), steps=0, run_ahead=100)
    simulation.programs = [[WORLD] * made for _, made in progress]
    simulation.done = [finished for finished, _ in progress]
    return simulation


@pytest.mark.parametrize("only_active", [False, True])
@pytest.mark.parametrize(
    ("progress", "expected"),
    [
        pytest.param([(14, 18), (14, 18), (10, 14), (14, 18)], ("never_arrived", [2]), id="made no more calls"),
        pytest.param([(14, 18), (14, 18), (10, 18), (14, 18)], ("never_arrived", [2]), id="made every call"),
        pytest.param([(14, 18), (14, 18), (13, 14), (14, 18)], ("never_arrived", [2]), id="alone in one call"),
        pytest.param([(14, 18), (11, 18), (10, 14), (14, 18)], ("never_arrived", [1, 2]), id="two GPUs"),
        pytest.param([(14, 18), (14, 14), (10, 14), (14, 18)], ("never_arrived", [1, 2]), id="beside a stall"),
        pytest.param([(14, 18), (13, 18), (13, 18), (14, 18)], ("inconclusive", []), id="a link failed late"),
        pytest.param([(18, 18), (18, 18), (14, 18), (18, 18)], ("inconclusive", []), id="the others aborted"),
    ],
)
def test_calls_that_only_some_ranks_saw_finish(progress, expected, only_active):
    assert verdict(epoch_of(seen_until(*progress).dumps(only_active=only_active))) == expected


def test_a_rank_that_a_dead_one_left_in_a_call_is_not_blamed():
    dumps = without(seen_until((14, 18), (13, 14), (13, 18), (14, 18)).dumps(), 1)
    assert verdict(epoch_of(dumps)) == ("no_dump", [1])


def test_a_running_jobs_earliest_dump_is_no_failed_gpu():
    dumps = seen_until((14, 18), (14, 18), (10, 16), (14, 18)).dumps()
    (epoch,) = analyze(named(dumps, modified=START_NS / 1e9 + 0.2)).epochs
    assert verdict(epoch) == ("inconclusive", [])


def test_a_call_that_the_watchdog_retired_is_still_unfinished():
    dumps = stalled(1).dumps()
    for document in dumps.values():
        document["entries"][-1]["retired"] = True
    assert verdict(epoch_of(dumps)) == ("never_arrived", [1])


def test_calls_that_timed_out_on_gloo_still_lead_to_the_culprit():
    dumps = stalled(1, backend="gloo").dumps()
    for document in dumps.values():
        document["entries"][-1]["retired"] = True
    assert verdict(epoch_of(dumps)) == ("never_arrived", [1])


def test_gloos_last_call_may_be_unretired_in_a_sound_job():
    dumps = Simulation(Layout(dp=4), backend="gloo").run().dumps()
    dumps[2]["entries"][-1]["retired"] = False
    assert verdict(epoch_of(dumps)) == ("healthy", [])


def test_gloos_last_rank_is_missed_without_any_list_of_ranks():
    assert verdict(epoch_of(without(stalled(3, backend="gloo").dumps(), 3))) == ("no_dump", [3])


def test_a_stall_before_the_first_call_is_named():
    for backend in ("nccl", "gloo"):
        assert verdict(epoch_of(stalled(2, index=0, backend=backend).dumps())) == ("never_arrived", [2])


def test_a_rank_that_dumped_long_before_the_hang_is_not_blamed():
    dumps = {**stalled(3).dumps(), 0: stalled(0, index=1).dump(0)}
    assert verdict(epoch_of(dumps)) == ("never_arrived", [3])


def test_dumps_of_a_running_job_blame_nobody():
    simulation = stalled(1, Layout(dp=4), index=60, steps=30)
    (epoch,) = analyze(named(simulation.dumps(), modified=START_NS / 1e9 + 0.0605)).epochs
    assert verdict(epoch) == ("inconclusive", [])
    assert "may be running" in epoch.summary


def test_missing_dumps_never_read_as_healthy():
    epoch = epoch_of(without(Simulation(Layout(dp=4)).run().dumps(), 2))
    assert (epoch.outcome, epoch.missing_ranks) == ("inconclusive", [2])


def test_dumps_without_entries_never_read_as_healthy():
    hung = {rank: without(document, "entries") for rank, document in stalled(1).dumps().items()}
    switched_off = {rank: {"pg_config": {}, "pg_status": {}, "entries": []} for rank in range(2)}
    assert epoch_of(hung).outcome == epoch_of(switched_off).outcome == "inconclusive"


def test_a_silent_host_is_named_as_such():
    epoch = epoch_of(without(stalled(5, Layout(dp=8)).dumps(), 5), silent=["gpu05"], order=HOSTS)
    assert (*verdict(epoch), epoch.uncollected_ranks) == ("no_dump", [5], [5])
    assert epoch.summary.endswith("rank 5 (gpu05), whose host could not be collected")


def test_of_two_missing_ranks_both_are_blamed_only_if_their_hosts_answered():
    dumps = without(stalled(5, Layout(dp=8)).dumps(), 2, 5)
    assert verdict(epoch_of(dumps, order=HOSTS)) == ("no_dump", [2, 5])
    epoch = epoch_of(dumps, silent=["gpu02"], order=HOSTS)
    assert (*verdict(epoch), epoch.candidate_ranks) == ("inconclusive", [], [2, 5])


def test_a_stall_and_a_mismatch_at_once_are_both_found():
    simulation = Simulation(Layout(tp=4, dp=2))
    simulation.stall(1, 5)
    simulation.change(6, 5, dtype="Half")
    epoch = epoch_of(simulation.run().dumps())
    assert [(found.outcome, found.culprit_ranks) for found in epoch.findings] == [
        ("mismatch", [6]),
        ("never_arrived", [1]),
    ]
    assert epoch.culprit_ranks == [1, 6]


def test_the_answer_stays_small_for_a_large_job():
    epoch = epoch_of(stalled(27, Layout(tp=2, dp=128, pp=2), index=0, steps=1).dumps(), per_host=8)
    assert (*verdict(epoch), epoch.culprit_hosts) == ("never_arrived", [27], ["gpu03"])
    assert len(json.dumps(dataclasses.asdict(epoch))) < 12_000


def test_two_ranks_missing_from_a_shared_folder_are_blamed_unless_a_host_is_silent():
    dumps = without(stalled(5, Layout(dp=8)).dumps(), 2, 5)
    assert verdict(epoch_of(dumps, per_host=None)) == ("no_dump", [2, 5])
    assert verdict(epoch_of(dumps, per_host=None, silent=["gpu02"], order=HOSTS)) == ("inconclusive", [])


def test_a_stall_and_a_dead_rank_at_once_are_both_found():
    layout = Layout(tp=2, dp=4)
    simulation = Simulation(layout)
    for rank in (2, 5):
        simulation.stall(rank, 2 * len(layout.step(rank)))
    assert epoch_of(without(simulation.run().dumps(), 2)).culprit_ranks == [2, 5]


def test_a_rank_without_a_dump_may_be_waiting_for_one_that_stalled():
    epoch = epoch_of(without(stalled(1).dumps(), 0, 3))
    assert (*verdict(epoch), epoch.candidate_ranks) == ("inconclusive", [], [0, 1])


def test_one_dump_of_many_does_not_blame_its_neighbour():
    layout = Layout(tp=2, dp=4)
    simulation = Simulation(layout)
    simulation.broken.add((4, 2 * len(layout.step(4))))
    epoch = epoch_of({5: simulation.run().dump(5)})
    assert (*verdict(epoch), epoch.candidate_ranks) == ("inconclusive", [], [4])


def test_groups_that_a_dump_lists_without_being_in_them_make_no_cycle():
    dumps = all_arrived(Layout(tp=2, dp=4))
    every_group = {name: group for document in dumps.values() for name, group in document["pg_config"].items()}
    epoch = epoch_of({rank: document | {"pg_config": every_group} for rank, document in dumps.items()})
    assert verdict(epoch) == ("stuck", [])


@pytest.mark.parametrize("change", [{"pg_id": 0}, {"state": None}])
def test_entries_that_say_less_give_the_same_answer(change):
    dumps = stalled(3).dumps()
    for document in dumps.values():
        document.update(pg_status={}, entries=[entry | change for entry in document["entries"]])
    assert verdict(epoch_of(dumps)) == ("never_arrived", [3])
