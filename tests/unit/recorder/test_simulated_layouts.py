"""Seeded faults in seeded layouts. The right answer is what was planted."""

import os
import random

import pytest

from .simulation import Layout, Simulation
from .support import epoch_of, verdict, without

SEEDS = range(int(os.environ.get("RECORDER_SEEDS", 60)))


class Case:
    def __init__(self, seed):
        self.random = pick = random.Random(seed)
        backend = pick.choice(["nccl", "nccl", "rccl", "gloo"])
        pp = 1 if backend == "gloo" else pick.choice([1, 2, 3, 4])
        self.layout = Layout(pick.choice([1, 2, 4]), pick.choice([2, 3, 4]), pp, batched=pick.random() < 0.5)
        run_ahead = 0 if backend == "gloo" else pick.choice([0, 0, 1, 3, 30])
        self.simulation = Simulation(self.layout, 5, backend, run_ahead)
        self.history = pick.choice(["whole", "wrapped", "whole" if backend == "gloo" else "active"])
        self.rank = pick.randrange(self.layout.size)
        self.label = f"seed {seed} ({backend}, {pp} stages, {run_ahead} ahead, {self.history}, rank {self.rank})"

    def __str__(self):
        return self.label

    def index(self, rank, wanted=lambda op: True):
        """A call of the rank's fourth step."""
        step = self.layout.step(rank)
        return 3 * len(step) + self.random.choice([index for index, op in enumerate(step) if wanted(op)])

    def dumps(self):
        self.simulation.run()
        return {
            rank: self.simulation.dump(
                rank,
                buffer=self.random.randrange(70, 110) if self.history == "wrapped" else 2000,
                only_active=self.history == "active",
            )
            for rank in range(self.layout.size)
        }


@pytest.fixture
def cases():
    return (Case(seed) for seed in SEEDS)


def check(cases, trial):
    failures = [f"{case}: {epoch.summary}" for case in cases for epoch, right in [trial(case)] if not right]
    assert not failures, "\n".join([f"{len(failures)} wrong", *failures[:8]])


def check_blame(cases, trial, named_share):
    """No other rank is ever blamed, and the planted one is named in at least this share of the cases."""
    epochs = [(case, trial(case)) for case in cases]
    wrong = [f"{case}: {epoch.summary}" for case, epoch in epochs if not is_safe(epoch, case.rank)]
    assert not wrong, "\n".join([f"{len(wrong)} wrong", *wrong[:8]])
    assert sum(bool(epoch.culprit_ranks) for _, epoch in epochs) >= named_share * len(epochs)


def is_safe(epoch, culprit):
    return verdict(epoch) in (("never_arrived", [culprit]), ("inconclusive", []))


def test_a_sound_job_is_healthy(cases):
    def trial(case):
        epoch = epoch_of(case.dumps())
        return epoch, verdict(epoch) == ("healthy", [])

    check(cases, trial)


def test_one_stalled_rank_is_named_alone(cases):
    def trial(case):
        case.simulation.stall(case.rank, case.index(case.rank))
        epoch = epoch_of(case.dumps())
        return epoch, verdict(epoch) == ("never_arrived", [case.rank])

    check(cases, trial)


def test_two_stalled_ranks_are_both_named(cases):
    def trial(case):
        culprits = sorted(case.random.sample(range(case.layout.size), 2 if case.layout.size > 3 else 1))
        for rank in culprits:
            case.simulation.stall(rank, 3 * len(case.layout.step(rank)))
        epoch = epoch_of(case.dumps())
        # One that nobody has come to wait for yet cannot be seen.
        simulation = case.simulation
        calls = [simulation.programs[rank][simulation.done[rank] :][:1] for rank in range(case.layout.size)]
        needed = {
            peer
            for (op,) in filter(None, calls)
            for peer in [peer for _, peer in op.transfers] or case.layout.groups[op.group][1]
        }
        return epoch, verdict(epoch) == ("never_arrived", [rank for rank in culprits if rank in needed])

    check(cases, trial)


def test_a_dead_rank_is_named(cases):
    def trial(case):
        case.simulation.stall(case.rank, case.index(case.rank))
        logged = {rank: f"gpu{rank:02}" for rank in range(case.layout.size)}
        epoch = epoch_of(without(case.dumps(), case.rank), rank_hosts=logged)
        return epoch, verdict(epoch) == ("no_dump", [case.rank]) and epoch.culprit_hosts == [logged[case.rank]]

    check(cases, trial)


def test_a_victim_whose_dump_was_not_collected_is_not_blamed_beside_the_culprit(cases):
    def trial(case):
        case.simulation.stall(case.rank, case.index(case.rank))
        victim = case.random.choice([rank for rank in range(case.layout.size) if rank != case.rank])
        logged = {rank: f"gpu{rank:02}" for rank in range(case.layout.size)}
        return epoch_of(without(case.dumps(), victim), rank_hosts=logged, silent=[logged[victim]])

    check_blame(cases, trial, named_share=0.9)


@pytest.mark.parametrize("change", [{"name": "broadcast"}, {"size": 7}, {"dtype": "Half"}])
def test_the_odd_call_is_named(cases, change):
    def trial(case):
        case.simulation.change(case.rank, case.index(case.rank, lambda op: not op.transfers), **change)
        epoch = epoch_of(case.dumps())
        # Of two ranks with no history, either may be the odd one.
        undecidable = case.history == "active" and len(epoch.candidate_ranks) == 2
        named = case.rank in epoch.candidate_ranks if undecidable else epoch.culprit_ranks == [case.rank]
        return epoch, epoch.outcome == "mismatch" and named

    check(cases, trial)


def test_a_call_that_the_network_holds_blames_no_rank(cases):
    def trial(case):
        case.simulation.broken.add((case.rank, case.index(case.rank)))
        epoch = epoch_of(case.dumps())
        return epoch, verdict(epoch) == ("stuck", []) and case.rank in epoch.candidate_ranks

    check(cases, trial)


def test_buffers_that_hold_only_a_few_calls_never_blame_the_wrong_rank(cases):
    def trial(case):
        case.simulation.stall(case.rank, case.index(case.rank))
        case.simulation.run()
        dumps = {rank: case.simulation.dump(rank, case.random.randrange(2, 12)) for rank in range(case.layout.size)}
        return epoch_of(dumps)

    check_blame(cases, trial, named_share=0.9)


def test_no_victim_is_blamed_when_two_dumps_are_lost_beside_the_culprit(cases):
    def trial(case):
        case.simulation.stall(case.rank, case.index(case.rank))
        others = [rank for rank in range(case.layout.size) if rank != case.rank]
        victims = case.random.sample(others, min(2, len(others) - 1))
        logged = {rank: f"gpu{rank:02}" for rank in range(case.layout.size)}
        return epoch_of(without(case.dumps(), *victims), rank_hosts=logged)

    check_blame(cases, trial, named_share=0.9)


def on_gpus(cases):
    return (case for case in cases if case.simulation.backend != "gloo")


def fail_gpu(case, rank):
    """From any call of the third step, for a step or more."""
    step = len(case.layout.step(rank))
    unseen, enqueued = step + case.random.randrange(step), case.random.choice([0, 0, 2, 20])
    case.simulation.fail_gpu(rank, 2 * step + case.random.randrange(step), unseen, enqueued)


def test_a_rank_whose_gpu_failed_is_named_alone(cases):
    def trial(case):
        fail_gpu(case, case.rank)
        epoch = epoch_of(case.dumps())
        return epoch, verdict(epoch) == ("never_arrived", [case.rank]) and "stopped completing" in epoch.summary

    check(on_gpus(cases), trial)


def test_a_gpu_that_failed_just_before_the_hang_blames_no_other_rank(cases):
    def trial(case):
        collective = case.index(case.rank, lambda op: not op.transfers)
        case.simulation.fail_gpu(case.rank, collective, case.random.randrange(1, 4))
        return epoch_of(case.dumps())

    check_blame(on_gpus(cases), trial, named_share=0.9)


def test_of_two_ranks_whose_gpus_failed_no_other_is_named(cases):
    def trial(case):
        culprits = case.random.sample(range(case.layout.size), 2 if case.layout.size > 3 else 1)
        for rank in culprits:
            step = len(case.layout.step(rank))
            case.simulation.fail_gpu(rank, step + case.random.randrange(step), 2 * step)
        epoch = epoch_of(case.dumps())
        return epoch, bool(epoch.culprit_ranks) and set(epoch.culprit_ranks) <= set(culprits)

    check(on_gpus(cases), trial)
