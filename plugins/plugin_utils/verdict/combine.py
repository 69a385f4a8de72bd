"""One verdict from the fault judgement, the Flight Recorder and the profiler."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass

from ..bundle.records import HostRecord, log_key
from ..faults.blame import avoid_leftovers, most, names
from ..faults.judge import Judgement
from ..faults.order import UNREACHABLE
from ..profile.model import Profile
from ..recorder import model as recorder
from ..verdict_model import Verdict

# Ending a healthy job also catches some rank between two calls, but nobody has waited this long for it.
_LONG_WAIT = 60
_UNEXPLAINED = ("unknown", "none")
_ABSENT = ("No such file or directory", "nothing matches")
NOT_FOUND = "logs-not-found"


@dataclass
class Hang:
    epoch: recorder.Epoch
    dumped: float  # when the newest dump was written


def combine(judgement: Judgement, hang: Hang | None, profile: Profile | None, hosts: Sequence[HostRecord]) -> Verdict:
    verdict = copy.deepcopy(judgement.verdict)
    if hang and _shows_a_hang(verdict, hang):
        _weigh_recorder(verdict, judgement, hang.epoch, hosts)
        avoid_leftovers(verdict, judgement.leftovers)
    elif hang and verdict.cause in _UNEXPLAINED:
        verdict.reasons.append(_cite(hang.epoch))
    if profile and profile.stragglers:
        verdict.reasons.append(f"Profiler: {profile.summary}")
        if verdict.cause == "none":
            ranks = ", ".join(map(str, profile.stragglers[:8]))
            verdict.headline += f", but the job is slowed by rank{'s' * (len(profile.stragglers) > 1)} {ranks}"
    return verdict


def doubt_if_not_found(verdict: Verdict, hosts: Sequence[HostRecord]) -> None:
    """Clean kernel logs say little of a job whose own logs are not where the user said."""
    absent = [[skip["source"] for skip in host.skipped if skip["reason"] in _ABSENT] for host in hosts]
    if absent and all(absent) and not any(key.startswith(log_key("")) for host in hosts for key in host.scans):
        verdict.cause, verdict.action = "unknown", "investigate"
        verdict.headline = "Cause unknown: no fault was found, but neither were the job's logs"
        verdict.reasons.insert(0, f"Nothing matches {absent[0][0]}.")
        verdict.advice = "Check triage_paths and triage_logs, and run again."
        verdict.signature = NOT_FOUND


def _shows_a_hang(verdict: Verdict, hang: Hang) -> bool:
    if hang.epoch.outcome in (recorder.HEALTHY, recorder.INCONCLUSIVE):
        return False
    if verdict.cause == "scheduler" and hang.epoch.outcome != recorder.MISMATCH:
        return hang.epoch.wait_began is not None and hang.dumped - hang.epoch.wait_began > _LONG_WAIT
    return True


def _weigh_recorder(verdict: Verdict, judgement: Judgement, epoch: recorder.Epoch, hosts: Sequence[HostRecord]) -> None:
    culprits = epoch.culprit_hosts
    accused = verdict.suspects if verdict.cause in ("node", "network") and verdict.suspects else verdict.origin
    agrees = bool(set(culprits) & set(accused))
    # A host that merely does not answer explains nothing once the ranks are known to wait for another.
    bystander = verdict.signature == UNREACHABLE and bool(culprits) and not agrees
    unexplained = bystander or verdict.cause in (*_UNEXPLAINED, "scheduler")
    dead = [host.name for host in hosts if host.name in culprits and host.is_dead]
    if epoch.outcome == recorder.MISMATCH and (bystander or verdict.cause != "node"):
        advice = "Make every rank call the same collectives, in the same order, with the same shapes and types."
        _overrule(verdict, epoch, "application", "fix", "Application error", advice)
    elif not unexplained:
        verdict.origin = verdict.origin or culprits
        if agrees:
            verdict.reasons[:0] = [_cite(epoch), *_ties(judgement, epoch)]
        else:
            verdict.reasons.append(_cite(epoch))
    elif epoch.outcome == recorder.CYCLE:
        advice = "Make the ranks issue their calls in one order."
        _overrule(verdict, epoch, "application", "fix", "Application error", advice)
    elif epoch.outcome == recorder.STUCK:
        advice = "Every rank did its part, so test the paths between the nodes."
        _overrule(verdict, epoch, "network", "investigate", "Network fault", advice)
    elif dead and not most(sum(bool(host.lost) for host in hosts), len(hosts), True):
        advice = "The ranks wait for a host that no longer answers; run elsewhere, and read its console or BMC log."
        _overrule(verdict, epoch, "node", "retry_elsewhere", "Bad node", advice)
        verdict.suspects = dead
    else:
        advice = "Find out what that rank was doing: read the end of its log, or `py-spy dump` it if it still runs."
        _overrule(verdict, epoch, "unknown", "investigate", "Cause unknown", verdict.advice if agrees else advice)
    if culprits and accused and not agrees:
        verdict.reasons.append(
            f"The sources disagree: the Flight Recorder points at {names(culprits)}, the logs at {names(accused)}."
        )


def _overrule(verdict: Verdict, epoch: recorder.Epoch, cause: str, action: str, label: str, advice: str) -> None:
    verdict.cause, verdict.action, verdict.advice = cause, action, advice
    verdict.headline = f"{label}: {epoch.summary.rstrip('.')}"
    verdict.origin, verdict.suspects = epoch.culprit_hosts or verdict.origin, []
    verdict.signature = f"recorder-{epoch.outcome.replace('_', '-')}"
    verdict.reasons.insert(0, _cite(epoch))


def _cite(epoch: recorder.Epoch) -> str:
    return f"Flight Recorder: {epoch.summary.rstrip('.')}{f', called from {epoch.code}' if epoch.code else ''}."


def _ties(judgement: Judgement, epoch: recorder.Epoch) -> list[str]:
    """What joins the recorder's culprit to the first fault: the place, and the time."""
    first = judgement.first
    if not first or first.host not in epoch.culprit_hosts or first.signature == UNREACHABLE:
        return []
    alone = len(epoch.culprit_hosts) == 1
    ranks = [rank for rank in epoch.culprit_ranks if alone or judgement.rank_hosts.get(rank) == first.host]
    who = f"Rank{'s' * (len(ranks) > 1)} {', '.join(map(str, ranks[:8]))}" if ranks else "That rank"
    when = ""
    if first.time is not None and epoch.wait_began is not None:
        lead = epoch.wait_began - first.time
        when = f" {abs(lead):,.0f} s {'before' if lead >= 0 else 'after'} the others began to wait"
    return [f"{who} ran on {first.host}, which showed a fault{when}: {first.title or first.signature}."]
