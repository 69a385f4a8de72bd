"""Whether a process belongs to a job: by its Slurm cgroup, its environment or its descent."""

from __future__ import annotations

from . import squeue
from .marks import UNMARKED, Marks
from .selection import Selection
from .table import Process


class JobMembership:
    def __init__(self, selection: Selection) -> None:
        self.id = selection.job_id or ""
        self._slurm_names = {self.id, *selection.slurm_ids}
        self._runs_in = set(selection.runs_in)
        self._submitted: set[str] = set()  # scheduler jobs that started a process with this job's TRIAGE_JOB_ID
        self._owners: dict[str, str] = {}  # the job id of each cgroup named by a SLUID
        self._not_the_task: set[str] = set()
        self._last_attempt = selection.attempt
        self._running_again = selection.running_again
        self._newer_since: int | None = None

    def learn(self, marked: list[tuple[Process, Marks]]) -> None:
        """Take in newly seen processes, oldest first, before any of them is judged."""
        self._learn_names([marks for _, marks in marked])
        for _, marks in marked:
            if marks.triage == self.id:
                self._runs_in.update(marks.runs_in)
                if not marks.adopted and (job := self._scheduler_job(marks)):
                    self._submitted.add(job)
        ours = [(process.start, marks) for process, marks in marked if self._ours(marks)]
        if self._last_attempt is None:
            # Fixed at the first look, so that an attempt which starts while we work is spared too.
            newest = max((marks for _, marks in ours), key=lambda marks: marks.attempt or 0, default=UNMARKED)
            self._last_attempt = self._last_finished_attempt(newest)
        if self._newer_since is None:
            newer = (
                start
                for start, marks in ours
                if (marks.attempt or 0) > self._last_attempt or (marks.step_daemon and self._running_again)
            )
            self._newer_since = next(newer, None)

    def is_another_jobs(self, marks: Marks, parent: Marks | None, parent_is_another_jobs: bool) -> bool:
        """Whether a process that has this job's id, or descends from it, belongs to another scheduler job."""
        if marks.triage != self.id and parent is None and not parent_is_another_jobs:
            return False
        job = self._scheduler_job(marks)
        if job is None:
            return parent_is_another_jobs
        if job in self._slurm_names or job in self._runs_in or (parent and job == self._scheduler_job(parent)):
            return False
        return not marks.adopted or job in self._submitted

    def admit(self, marks: Marks, parent: Marks | None) -> Marks | None:
        """If the process is a member, its marks with what it inherits. `parent` is given if that is a member."""
        slurm = self._slurm_job(marks)
        if marks.triage != self.id and slurm not in self._slurm_names:
            if parent is None:
                return None
            pairs = ((slurm, parent.slurm), (marks.triage, parent.triage))
            if any(own and inherited and own != inherited for own, inherited in pairs):
                return None
        parent = parent or UNMARKED
        attempts = [attempt for attempt in (marks.attempt, parent.attempt) if attempt is not None]
        return Marks(
            slurm=slurm or parent.slurm,
            triage=marks.triage or parent.triage,
            attempt=max(attempts, default=None),
            step_daemon=marks.step_daemon or parent.step_daemon,
            other_scheduler=marks.other_scheduler or parent.other_scheduler,
        )

    def is_newer(self, process: Process, member: Marks) -> bool:
        """Whether a member belongs to an attempt after the one that is being ended."""
        if member.triage == self.id or self._newer_since is None:
            return False
        if member.attempt:
            return member.attempt > (self._last_attempt or 0)
        # Slurm starts an attempt only when the last one's step daemons have gone.
        return member.step_daemon or (member.attempt is None and process.start >= self._newer_since)

    def _learn_names(self, seen: list[Marks]) -> None:
        """Find the job's raw id, where it was named as a SLUID or as an array task."""
        claimants = set()
        for marks in sorted(seen, key=lambda marks: not marks.step_daemon):
            if marks.slurm and marks.slurm.isdecimal():
                if marks.cgroup and not marks.cgroup.isdecimal():
                    self._owners.setdefault(marks.cgroup, marks.slurm)
                if self.id == marks.sluid or (self.id == marks.cgroup and self._owners.get(self.id) == marks.slurm):
                    self._slurm_names.add(marks.slurm)
                if self.id == marks.array_task:
                    claimants.add(marks.slurm)
        # A job that the task submitted inherits the task's variables, and has a higher id.
        for raw_id in sorted(claimants - self._not_the_task, key=int):
            if len(self._slurm_names) > 1:
                return
            queued = squeue.ask(raw_id)
            if queued and queued.array_task not in (None, self.id):
                self._not_the_task.add(raw_id)
            else:
                self._slurm_names.add(raw_id)

    def _slurm_job(self, marks: Marks) -> str | None:
        """A process can change its environment, but not its cgroup."""
        return self._owners.get(marks.cgroup, marks.cgroup) if marks.cgroup else marks.slurm

    def _scheduler_job(self, marks: Marks) -> str | None:
        # Slurm comes first, since some sites have it set PBS's variables too.
        return self._slurm_job(marks) or marks.other_scheduler

    def _ours(self, marks: Marks) -> bool:
        return marks.triage != self.id and self._slurm_job(marks) in self._slurm_names

    def _last_finished_attempt(self, newest: Marks) -> int:
        if not newest.attempt:
            return 0
        queued = squeue.ask(self._slurm_job(newest) or "")
        if queued is None:
            # The newest attempt may be the one that is running now.
            return newest.attempt - 1
        return newest.attempt if queued.finished else max(queued.restarts - 1, 0)
