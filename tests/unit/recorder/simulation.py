"""Runs a training job's calls on paper, until it ends or hangs, and gives the dumps that PyTorch would write.

It shares nothing with the analysis: a call finishes when it is the oldest unfinished one on every rank that it needs.
"""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

START_NS = 1_800_000_000 * 10**9
FRAMES = [
    {"name": "all_reduce", "filename": "/venv/lib/python3.12/site-packages/torch/distributed/c10d.py", "line": 3},
    {"name": "step", "filename": "/job/train.py", "line": 41},
]


@dataclass(frozen=True)
class Op:
    group: str
    name: str
    size: int = 1024
    dtype: str = "Float"
    transfers: tuple = ()  # of ("send" or "recv", global peer); a name of "coalesced" makes them a batch


class Layout:
    """Tensor, data and pipeline parallelism, the first varying fastest."""

    def __init__(self, tp=1, dp=1, pp=1, batched=False):
        self.size, self.batched = tp * dp * pp, batched
        self.groups = {"0": ("default_pg", list(range(self.size)))}
        self.group_of = defaultdict(dict)
        for kind, width, stride in (("tp", tp, 1), ("dp", dp, tp), ("pp", pp, tp * dp)):
            for first in range(self.size):
                if width > 1 and first // stride % width == 0:
                    name, members = str(len(self.groups)), list(range(first, first + width * stride, stride))
                    self.groups[name] = kind, members
                    for rank in members:
                        self.group_of[rank][kind] = name

    def step(self, rank):
        mine = self.group_of[rank]
        work = [Op(mine["tp"], "_all_gather_base", 256), Op(mine["tp"], "all_reduce")] if "tp" in mine else []
        ops = work
        if "pp" in mine:
            stages = self.groups[mine["pp"]][1]
            place = stages.index(rank)
            before, after = stages[max(place - 1, 0) : place], stages[place + 1 : place + 2]

            def transfer(*parts):
                if self.batched:
                    return [Op(mine["pp"], "coalesced", transfers=parts)] if parts else []
                return [Op(mine["pp"], part[0], transfers=(part,)) for part in parts]

            ops = transfer(*[("recv", peer) for peer in before]) + work
            ops += transfer(*[("send", peer) for peer in after]) + transfer(*[("recv", peer) for peer in after])
            ops += work + transfer(*[("send", peer) for peer in before])
            if self.batched:  # Every stage swaps with both neighbours at once.
                ops += transfer(*itertools.product(("send", "recv"), before + after))
        if "dp" in mine:
            ops = [*ops, Op(mine["dp"], "_reduce_scatter_base", 4096), Op(mine["dp"], "all_reduce", 64)]
        return [*ops, Op("0", "all_reduce", 1)]


class Simulation:
    def __init__(self, layout, steps=4, backend="nccl", run_ahead=0):
        self.layout, self.backend, self.run_ahead = layout, backend, run_ahead
        self.programs = [layout.step(rank) * steps for rank in range(layout.size)]
        self.broken = set()  # of (rank, index): calls that the network never lets finish
        self.done = [0] * layout.size
        self.blind_from = {}  # by rank: the first call that it does not see finish
        self.never_run = {}  # by rank: calls that it enqueued for a GPU that had failed

    def stall(self, rank, index):
        del self.programs[rank][index:]

    def fail_gpu(self, rank, index, unseen, enqueued=0):
        """The GPU still serves `unseen` calls from `index` on, but its process is told of none of them."""
        self.blind_from[rank] = index
        self.never_run[rank] = self.programs[rank][index + unseen :][:enqueued]
        self.stall(rank, index + unseen)

    def change(self, rank, index, **changes):
        self.programs[rank][index] = replace(self.programs[rank][index], **changes)

    def run(self):
        while any([self._advance(rank) for rank in range(self.layout.size)]):  # noqa: C419
            pass
        return self

    def _current(self, rank):
        return self.programs[rank][self.done[rank]] if self.done[rank] < len(self.programs[rank]) else None

    def _advance(self, first):
        together, seen = [first], {first}
        for rank in together:
            op = self._current(rank)
            if op is None or (rank, self.done[rank]) in self.broken:
                return False
            for verb, peer in op.transfers:
                other = self._current(peer)
                if not other or ({"send": "recv", "recv": "send"}[verb], rank) not in other.transfers:
                    return False
                if other.size != op.size or len(other.transfers) % 2 != len(op.transfers) % 2:
                    return False
            peers = [peer for _, peer in op.transfers]
            if not peers and rank == first:
                peers = self.layout.groups[op.group][1]
                if any(self._current(peer) != op for peer in peers):
                    return False
            together += [peer for peer in dict.fromkeys(peers) if peer not in seen]
            seen.update(peers)
        for rank in together:
            self.done[rank] += 1
        return True

    def dump(self, rank, buffer=2000, only_active=False, start_ns=START_NS):
        mine = ["0", *self.layout.group_of[rank].values()]
        entries, counts, status = [], Counter(), {}
        program = self.programs[rank] + self.never_run.get(rank, [])
        for index, op in enumerate(program[: self.done[rank] + 1 + self.run_ahead]):
            description, members = self.layout.groups[op.group]
            counts[op.group, bool(op.transfers)] += 1
            finished = index < min(self.done[rank], self.blind_from.get(rank, len(program)))
            names = [
                f"{verb} {members.index(rank)}{'->' if verb == 'send' else '<-'}{members.index(peer)}"
                for verb, peer in op.transfers
            ]
            if not names or op.name == "coalesced":
                names.append(op.name)
            for name in names:
                counts[op.group] += name != "coalesced"
                has_state = finished and name is names[-1]
                sizes, dtypes = ([], []) if name == "coalesced" else ([[op.size]], [op.dtype])
                entries.append(
                    {
                        "frames": FRAMES,
                        "record_id": len(entries),
                        "pg_id": mine.index(op.group),
                        "process_group": (op.group, description),
                        "collective_seq_id": counts[op.group, False],
                        "p2p_seq_id": counts[op.group, True],
                        "op_id": counts[op.group],
                        "profiling_name": f"{self.backend}:{name}",
                        "time_created_ns": start_ns + index * 10**6,
                        "input_sizes": sizes,
                        "input_dtypes": dtypes,
                        "output_sizes": sizes,
                        "output_dtypes": dtypes,
                        "state": "completed" if has_state and self.backend != "gloo" else "scheduled",
                        "retired": has_state,
                        "timeout_ms": 600_000,
                        "is_p2p": bool(op.transfers),
                    }
                )
            group = status.setdefault(str(mine.index(op.group)), {"last_completed_collective": -1})
            group["last_enqueued_collective"] = counts[op.group, bool(op.transfers)]
            if finished:
                group["last_completed_collective"] = group["last_enqueued_collective"]
        config = {
            name: {"name": name, "desc": self.layout.groups[name][0], "ranks": str(self.layout.groups[name][1])}
            for name in mine
        }
        if self.backend == "gloo":
            config = {"": {"name": "", "desc": "", "ranks": "[]" if len(mine) > 1 else config["0"]["ranks"]}}
        entries = [entry for entry in entries[-buffer:] if not (only_active and entry["state"] == "completed")]
        return {"version": "2.10", "pg_config": config, "pg_status": status, "entries": entries}

    def dumps(self, **options):
        return {rank: self.dump(rank, **options) for rank in range(self.layout.size)}


def stalled(culprit, layout=None, index=None, **options):
    """A finished simulation in which one rank stops, by default as its third step begins."""
    simulation = Simulation(layout or Layout(tp=2, dp=2), **options)
    simulation.stall(culprit, 2 * len(simulation.layout.step(culprit)) if index is None else index)
    return simulation.run()
