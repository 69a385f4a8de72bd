"""From the looks at a job's live ranks to a finding, and to the report's `stacks` section."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....module_utils.live.look import NOT_PERMITTED, ONLY_JOB, Look
from ....module_utils.quoting import quote
from ...bundle.records import RasReplies
from ...model.findings import AttemptFindings, Motion, SetAside, Slowdown, Stall, StallKind
from ...model.hostlist import describe
from ...model.scope import Scope
from ...scope.live_ranks import hosts_of_missing_ranks
from .activity import Activity, Doing, activity_of
from .awaited import alike, find_awaited
from .frames import Stack
from .pace import pace_of
from .ranks import Watched, clock_offset, read_looks, watched_ranks
from .ras import with_ras
from .slow_rank import find_slow_ranks
from .standstill import judge_standstill
from .wording import doing_words, name_numbers, name_ranks, sentence_on

_MOST_GROUPS_TOLD = 3
_ABSENT = (StallKind.EXITED, StallKind.MISSING)


@dataclass
class StacksResult:
    stall: Stall
    slowdown: Slowdown | None
    section: dict[str, Any]


def analyze_looks(
    files: Mapping[str, Sequence[Path]], scope: Scope, found: AttemptFindings, asked: RasReplies | None = None
) -> StacksResult | None:
    """`found` is the newest attempt's. None if no rank of this job was seen."""
    looks = read_looks(files, scope)
    ranks = watched_ranks(looks, scope)
    newest = {host: some[-1] for host, some in looks.items()}
    if not ranks or _is_a_later_job(newest, ranks, scope, found):
        return None
    usual_threads = _usual_threads(ranks)
    activities = [activity_of(rank, usual_threads) for rank in ranks]
    missing = _missing_ranks(ranks)
    awaited = find_awaited(activities, bool(missing))
    written = [each.modified - clock_offset(host, scope) for host, look in newest.items() for each in look.outputs]
    pace = pace_of(scope.attempts[-1].passages, ranks, written)
    before_ending = any(look.before_ending for look in newest.values())
    standstill = judge_standstill(activities, awaited, pace, before_ending)

    is_still = standstill.motion in (Motion.HUNG, Motion.STANDS_STILL)
    culprits = list(awaited.ranks) if is_still else []
    is_everyone = len(culprits) == len(ranks) > 1 and not missing
    numbers = [each.rank.process.rank for each in culprits if each.rank.process.rank is not None]
    hosts, kind = sorted({each.rank.host for each in culprits}), awaited.kind
    if is_still and kind is StallKind.MISSING:
        seen = {rank.process.rank: rank.host for rank in ranks if rank.process.rank is not None}
        hosts = hosts_of_missing_ranks(missing, seen, scope)
        has_exited = _were_all_seen(hosts or scope.attempts[-1].hosts, newest, scope)
        numbers, kind = missing, StallKind.EXITED if has_exited else StallKind.MISSING
    groups = sorted(alike(activities), key=lambda group: group[0] not in culprits[:256])
    sentences = _on_a_standstill(kind, groups, culprits, missing, hosts) if is_still else _on_a_running_job(groups)
    stall = Stall(
        standstill.motion,
        kind,
        standstill.since,
        standstill.seconds,
        standstill.seconds_to_hung,
        quote(sentences[0]),
        tuple(map(quote, [*sentences[1:], *_gaps(newest, ranks, missing if kind not in _ABSENT else [])])),
        ranks=() if is_everyone else tuple(numbers),
        hosts=() if is_everyone and kind is not StallKind.GPU_DRIVER else tuple(hosts),
        code=quote(groups[0][0].code) if culprits else "",
        before_ending=before_ending,
    )
    stall = with_ras(stall, asked, activities, scope)
    if standstill.motion is Motion.MOVES and not missing and not before_ending:
        _set_aside_what_it_outlived(found)
    slowdown = find_slow_ranks(ranks) if standstill.motion is Motion.MOVES else None
    return StacksResult(stall, slowdown, _section(next(iter(newest.values())), stall, groups, culprits, missing))


def _is_a_later_job(looks: Mapping[str, Look], ranks: Sequence[Watched], scope: Scope, found: AttemptFindings) -> bool:
    """The only job on the hosts need not be the one whose logs the user named."""
    if any(look.recognised != ONLY_JOB for look in looks.values() if look.processes):
        return False
    passages = [each for each in scope.attempts[-1].passages if each.log.is_file and each.written]
    outputs = {each.path for look in looks.values() for each in look.outputs}
    if any(each.log.source in outputs for each in passages):
        return False
    has_ended = found.course.finished or any(each.ends_a_process for each in found.failures)
    return has_ended or (bool(found.failures) and max(each.written or 0 for each in passages) < ranks[0].started)


def _usual_threads(ranks: Sequence[Watched]) -> set[Stack]:
    counts = Counter(stack for rank in ranks for stack in set(rank.moments[-1].other_stacks))
    return {stack for stack, count in counts.items() if count > 1 and 2 * count >= len(ranks)}


def _missing_ranks(ranks: Sequence[Watched]) -> list[int]:
    seen = {rank.process.rank for rank in ranks}
    sizes = {rank.process.world_size for rank in ranks}
    if None in seen or len(sizes) > 1:
        return []
    return [number for number in range(min(sizes.pop() or 0, 1 << 20)) if number not in seen]


def _were_all_seen(hosts: Sequence[str], looks: Mapping[str, Look], scope: Scope) -> bool:
    """Whether a rank on one of these hosts would have been found."""
    answered = all(host in scope.hosts and scope.hosts[host].answered for host in hosts)
    return answered and not any(looks[host].problem for host in hosts if host in looks)


def _set_aside_what_it_outlived(found: AttemptFindings) -> None:
    for each in found.failures:
        if each.signature.id != "loss-not-finite":
            each.put_aside(SetAside.OUTLIVED)


def _on_a_standstill(
    kind: StallKind, groups: list[list[Activity]], culprits: list[Activity], missing: list[int], hosts: list[str]
) -> list[str]:
    """The first is the finding, and the others are whole sentences."""
    rest = groups[1:] if culprits else groups
    if kind in _ABSENT:
        who, is_one = name_numbers(missing) + (f" ({describe(hosts)})" if hosts else ""), len(missing) == 1
        how = f"{'has' if is_one else 'have'} exited" if kind is StallKind.EXITED else "could not be looked at"
        finding = f"{who} {how}, and the others wait"
    elif culprits:
        finding = sentence_on(groups[0], "is stuck in the GPU driver" if kind is StallKind.GPU_DRIVER else "")
    elif kind is StallKind.ALL_ALIKE:
        finding, rest = f"all {sentence_on(groups[0], with_hosts=False)}, and no rank is elsewhere", []
    else:
        finding = f"the ranks wait in {len(groups)} different places, and none stands out"
    told = []
    for group in sorted(rest, key=lambda group: (group[0] not in culprits[:256], -len(group)))[:_MOST_GROUPS_TOLD]:
        waits_for_culprit = (culprits or kind in _ABSENT) and group[0].doing.may_wait_for_peers
        verb = f"waits for {'it' if len(culprits or missing) == 1 else 'them'}" if waits_for_culprit else ""
        told.append(_as_sentence(sentence_on(group, verb, with_hosts=not verb)))
    return [finding, *told]


def _on_a_running_job(groups: list[list[Activity]]) -> list[str]:
    waiting = [group for group in groups if group[0].doing.may_wait_for_peers and not any(e.moved for e in group)]
    at_work = [each for group in groups if not any(group is other for other in waiting) for each in group]
    if not at_work:
        at_work, waiting = groups[0], groups[1:]
    by_function = defaultdict(list)
    for each in at_work:
        by_function[each.long_task or each.code.partition(" in ")[2]].append(each)
    most = max(by_function.values(), key=len)
    everyone = most if most[0].long_task else at_work
    verb = most[0].long_task or ("computes" if most[0].doing is Doing.COMPUTES else "makes progress")
    finding = sentence_on([most[0], *(each for each in everyone if each is not most[0])], verb, bool(waiting))
    return [finding, *(_as_sentence(sentence_on(group, with_hosts=False)) for group in waiting[::-1][:2])]


def _gaps(looks: Mapping[str, Look], ranks: Sequence[Watched], missing: list[int]) -> list[str]:
    without_stacks = defaultdict(list)
    for rank in (rank for rank in ranks if not rank.stack):
        without_stacks[rank.process.no_stacks or "unreadable"].append(rank)
    gaps = [
        f"No Python stacks of {name_ranks(some)}: {why}."
        + (" --become would add them, and the line of code." if why == NOT_PERMITTED else "")
        for why, some in without_stacks.items()
    ]
    problems = defaultdict(list)
    for host, look in looks.items():
        problems[look.problem].append(host)
    gaps += [f"On {describe(hosts)}: {problem.rstrip('.')}." for problem, hosts in problems.items() if problem][:2]
    return gaps + ([_as_sentence(f"no process was found for {name_numbers(missing)}")] if missing else [])


def _as_sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _section(
    look: Look, stall: Stall, groups: list[list[Activity]], culprits: list[Activity], missing: list[int]
) -> dict[str, Any]:
    awaited = {each.rank for each in culprits}
    return {
        "job": quote(look.job),
        "motion": stall.motion.value,
        "still_since": stall.since if stall.motion in (Motion.HUNG, Motion.STANDS_STILL) else None,
        "summary": stall.summary,
        "missing_ranks": missing,
        "groups": [_group(group, group[0].rank in awaited) for group in groups],
    }


def _group(group: Sequence[Activity], is_awaited: bool) -> dict[str, Any]:
    first = group[0]
    return {
        "ranks": sorted({each.rank.process.rank for each in group if each.rank.process.rank is not None}),
        "hosts": sorted({each.rank.host for each in group}),
        "processes": len(group),
        "awaited": is_awaited,
        "doing": quote(doing_words(first)),
        "code": quote(first.code),
        "frames": _frames(first.rank.stack if first.waits_for else first.stack),
        "worker_frames": _frames(first.stack) if first.waits_for else [],
        "no_stacks": "" if first.rank.stack else first.rank.process.no_stacks,
    }


def _frames(stack: Stack | None) -> list[str]:
    return [quote(f"{frame.file}:{frame.line} in {frame.function}") for frame in stack.frames] if stack else []
