"""Tells the training processes from the launchers, wrappers and workers that carry the same variables."""

from __future__ import annotations

import re
from collections import Counter
from typing import Sequence

from .programs import RANK_VARIABLES, Program


def find_ranks(programs: Sequence[Program], plain_too: bool) -> list[Program]:
    """With `plain_too`, a Python process counts even if nothing marks it as one of several."""
    ranks = [program for program in programs if program.communicates and not _serves_a_rank(program)]
    allowed, taken = set(programs), {relative for rank in ranks for relative in (*rank.ancestors(), *rank.family())}
    # These have no process group: they have not got so far, or use another library.
    for head in programs:
        if head.numbers and head not in taken and not (head.parent and head.parent.numbers == head.numbers):
            family = [program for program in head.family() if program in allowed]
            if all(program.numbers in (head.numbers, {}) for program in family):
                chosen = _doing_the_work(family)
                ranks += chosen
                taken.update(family if chosen else ())
    if plain_too:
        taken.update(above for rank in ranks for above in rank.ancestors())
        left = [program for program in programs if program not in taken]
        pythons = [program for program in left if _may_be_a_rank(program) and program.is_python]
        # A launcher that has started nothing yet waits for its peers, and may do so for ever.
        ranks += _outermost([program for program in pythons if not (program.is_launcher and program.children)])
    return ranks


def is_plain(rank: Program) -> bool:
    """Whether only its job's id made it count."""
    return not rank.communicates and (not rank.numbers or rank.is_launcher or _runs_beside_a_launch(rank))


def starter_of(rank: Program) -> Program | None:
    """The process that started the rank, above any wrappers that serve this rank alone."""
    for above in rank.ancestors():
        is_wrapper = len(above.children) == 1 or (rank.numbers and above.numbers == rank.numbers)
        if above.is_python or not is_wrapper or above.parent is None:
            return above
    return None


def number_ranks(ranks: Sequence[Program]) -> list[tuple[int | None, int | None]]:
    """The rank and the world's size of each of one launch's ranks on this host. None is better than a guess."""
    if any(rank.is_ray_worker or is_plain(rank) for rank in ranks):
        # Ray's workers have the variables of whatever started Ray.
        return [(None, None)] * len(ranks)
    by_local_rank = _by_local_rank(ranks)
    for variable, size in RANK_VARIABLES.items():
        numbers = [rank.numbers.get(variable) for rank in ranks]
        counts = Counter(number for number in numbers if number is not None)
        # Ranks that share one number have inherited it from a launcher.
        if len(counts) > 1 or sum(counts.values()) == 1:
            own = [number if number is not None and counts[number] == 1 else None for number in numbers]
            return [(number, rank.number(size)) for number, rank in zip(own, ranks)]
        if by_local_rank:
            return by_local_rank
    return _by_order_of_spawning(ranks) or [(None, None)] * len(ranks)


def _by_order_of_spawning(ranks: Sequence[Program]) -> list[tuple[int | None, int | None]]:
    """torch.multiprocessing.spawn counts its children from 0. Where the first serves the store, it is rank 0.

    The parent keeps two descriptors for each child, so a gap in those shows that one has exited.
    """
    found = [re.search(r"pipe_handle=(\d+)", " ".join(rank.arguments)) for rank in ranks]
    handles = [int(handle[1]) for handle in found if handle]
    if len(handles) < len(ranks) or len({rank.parent for rank in ranks}) > 1:
        return []
    by_age = sorted(zip(ranks, handles), key=lambda each: (each[0].process.start, each[0].process.pid))
    first, lowest = by_age[0]
    if not first.serves_store or [handle for _, handle in by_age] != list(range(lowest, lowest + 2 * len(ranks), 2)):
        return []
    return [((handle - lowest) // 2, None) for handle in handles]


def _by_local_rank(ranks: Sequence[Program]) -> list[tuple[int | None, int | None]]:
    """Lightning's first process is local rank 0. It starts the others with LOCAL_RANK, NODE_RANK and WORLD_SIZE."""
    first = next((rank for rank in ranks if any(child in ranks for child in rank.children)), None)
    others = [rank for rank in ranks if rank is not first]
    local = [0 if rank is first else rank.number("LOCAL_RANK") for rank in ranks]
    if first is None or None in local or len(set(local)) < len(local):
        return []
    node, size = others[0].number("NODE_RANK"), others[0].number("WORLD_SIZE")
    if node is None or not size or (node and (size % len(ranks) or set(local) != set(range(len(ranks))))):
        return []
    return [(node * len(ranks) + (number or 0), size) for number in local]


def _serves_a_rank(program: Program) -> bool:
    """A rank's checkpoint writer may have a process group of its own."""
    above = next((above for above in program.ancestors() if above.communicates), None)
    if above is None or above.numbers != program.numbers:
        return False
    return bool(program.numbers) or "--multiprocessing-fork" in above.arguments


def _runs_beside_a_launch(program: Program) -> bool:
    """Such as a monitor that a task's script has started before the training."""
    head = program
    while head.parent and head.parent.numbers == program.numbers:
        head = head.parent
    return any(other.communicates or other.numbers not in (program.numbers, {}) for other in head.family())


def _doing_the_work(family: list[Program]) -> list[Program]:
    """Of the processes that share one set of rank variables."""
    if family[0].is_helper or family[0].is_ours:
        return []
    possible = [program for program in family if _may_be_a_rank(program) and not program.is_launcher]
    if not any(program.is_python for program in possible) and any(program.is_launcher for program in family):
        return []
    best = _outermost([program for program in possible if program.is_python])
    best = best or [program for program in possible if program.uses_gpu] or possible[:1]
    return sorted(best, key=lambda program: (program.uses_gpu, program.process.threads))[-1:]


def _may_be_a_rank(program: Program) -> bool:
    return not program.is_helper and not program.is_ours


def _outermost(programs: list[Program]) -> list[Program]:
    among = set(programs)
    return [program for program in programs if among.isdisjoint(program.ancestors())]
