"""Works out the scope, from what was gathered."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..model.hosts import Host, HostNames
from ..model.logs import Log, MarkKind, Side
from ..model.scope import Attempt, Claim, Passage, Scope, Window
from ..model.signature import LogKind
from ..slurm.model import SlurmJob
from . import attempts, other_jobs
from .clocks import Clocks
from .files import is_named_for, is_output_of_all_nodes
from .host_folders import may_be_no_host
from .job_names import attempt_in_path, has_job_id
from .named_paths import hosts_in_paths
from .placing import place_lines
from .task_files import hosts_of_task_files
from .writers import Writers

# A file server may date a job's last lines this long after its end.
_LAST_WRITES = 30


@dataclass
class Gathered:
    """What the scope is worked out from."""

    logs: list[Log] = field(default_factory=list)
    hosts: list[Host] = field(default_factory=list)
    window: Window = field(default_factory=Window)
    slurm_job: SlurmJob | None = None
    job_id: str | None = None
    live: bool = False  # False for loose files, whose hosts are only the names of folders
    launched_on: list[str] = field(default_factory=list)  # by our own launcher, which makes this one attempt
    named_logs: list[str] = field(default_factory=list)  # the paths and globs of triage_logs
    other_paths: list[str] = field(default_factory=list)  # of dumps and traces


def work_out_scope(gathered: Gathered) -> Scope:
    job = gathered.slurm_job
    names = HostNames.of(gathered.hosts)
    hosts = {host.name: host for host in gathered.hosts if names.find(host.name) == host.name}
    for log in gathered.logs:
        if log.host and not names.find(log.host):
            hosts[log.host] = Host(log.host)
            names.add_alias(log.host, log.host)
    scope = Scope(gathered.window, hosts, names, job_id=job.id if job else gathered.job_id, live=gathered.live)
    logs = _on_their_hosts(gathered.logs, scope, job)
    if not gathered.live:
        with_kernel_log = {log.host for log in logs for hit in log.hits if hit.signature.log is LogKind.KERNEL}
        scope.doubtful_names = {
            host.name for host in gathered.hosts if may_be_no_host(host.name, hosts)
        } - with_kernel_log

    clocks = Clocks(hosts, logs, gathered.window)
    if job:
        scope.other_jobs = other_jobs.beside_slurm_job(job, logs, names)
        scope.other_jobs |= other_jobs.reused_by_a_later_job(job, logs, clocks)
    elif not gathered.launched_on:
        scope.other_jobs = other_jobs.all_but_the_newest(logs, gathered.other_paths, gathered.job_id, clocks)
    logs = _telling([log for log in logs if log.source not in scope.other_jobs])
    scope.attempts = _attempts(gathered, scope, logs, clocks)

    writers = None
    for attempt in scope.attempts:
        started_again = attempt.slurm_attempt is not None or any(map(_shows_a_start, attempt.passages))
        writers = Writers(scope, attempt, None if started_again else writers)
        for passage in attempt.passages:
            passage.claim = _claim(passage.log, gathered, clocks)
            place_lines(passage, attempt, writers, scope, gathered.launched_on, clocks)
    _drop_runs_before_the_window(scope)
    return scope


def _on_their_hosts(logs: list[Log], scope: Scope, job: SlurmJob | None) -> list[Log]:
    """A log's host is where it lay, but for one that all nodes write to, or that is named after its host or task."""
    named = hosts_in_paths((log.source for log in logs if log.host is None), scope.hosts)
    if job and len(job.attempts) == 1:
        by_task = hosts_of_task_files(logs, len(job.nodes))
        named = {source: scope.names.find(node) or node for source, node in by_task.items()} | named
    placed = []
    for log in logs:
        host = None if is_output_of_all_nodes(job, log.source) else scope.names.find(log.host) or named.get(log.source)
        placed.append(log if host == log.host else replace(log, host=host))
    return placed


def _telling(logs: list[Log]) -> list[Log]:
    """A log with no hit or clue shows only how far the job got, and a host's newest of each kind speaks for all."""
    quiet: dict[tuple[object, ...], Log] = {}
    others = []
    for log in logs:
        if log.hits or log.clues or not log.is_file or log.read != "read":
            others.append(log)
            continue
        kind = log.host, bool(log.lines), attempt_in_path(log.source), *{mark.kind for mark in log.marks}
        if kind not in quiet or (quiet[kind].modified or 0) < (log.modified or 0):
            quiet[kind] = log
    return others + list(quiet.values())


def _attempts(gathered: Gathered, scope: Scope, logs: list[Log], clocks: Clocks) -> list[Attempt]:
    known = gathered.slurm_job.attempts if gathered.slurm_job else []
    if len(known) > 1:
        return attempts.from_slurm(known, logs, scope.names, clocks)
    found = attempts.from_logs(logs, clocks, by_file_names=not gathered.launched_on)
    for attempt in found:
        attempt.hosts = list(scope.hosts)
    newest = found[-1]
    if known:
        newest.start, newest.end, newest.slurm_attempt = known[0].start, known[0].end, 0
        if any(map(scope.names.find, known[0].nodes)) or not scope.hosts:
            newest.hosts = [scope.names.find(node) or node for node in known[0].nodes]
    return found


def _shows_a_start(passage: Passage) -> bool:
    is_a_new_file = passage.after_line == 0 and passage.log.is_file and bool(passage.log.hits or passage.log.clues)
    return is_a_new_file or bool(passage.log.marks_between(MarkKind.START, passage.after_line, passage.before_line))


def _claim(log: Log, gathered: Gathered, clocks: Clocks) -> Claim:
    job, until, written = gathered.slurm_job, gathered.window.until, clocks.modified(log)
    if not job or gathered.launched_on or not log.is_file:
        return Claim.OWN
    is_after_the_end = bool(job.end and written and written > job.end + _LAST_WRITES) and not job.running
    if job.state == "COMPLETED" and is_after_the_end and not has_job_id(log.source, job.ids):
        return Claim.WRITTEN_LATER  # the next job may have taken the name
    if is_named_for(job, log.source) or (log.source in gathered.named_logs and not is_after_the_end):
        return Claim.OWN
    return Claim.WRITTEN_LATER if until is not None and written is not None and written > until else Claim.IN_ITS_FOLDER


def _drop_runs_before_the_window(scope: Scope) -> None:
    """Their lines go to the newest attempt, to which they are faults from before the job."""
    *earlier, newest = scope.attempts
    for attempt in (attempt for attempt in earlier if attempt.slurm_attempt is None):
        sides = {hit.side for passage in attempt.passages for hit in passage.hits if hit.first.time}
        if sides == {Side.BEFORE}:
            for passage in attempt.passages:
                passage.hits, passage.marks = [replace(hit, side=Side.BEFORE) for hit in passage.hits], []
            newest.passages[:0] = attempt.passages
            scope.attempts.remove(attempt)
    for number, attempt in enumerate(scope.attempts, 1):
        attempt.number = number
