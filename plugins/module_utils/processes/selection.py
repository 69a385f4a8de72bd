"""Which processes were asked for."""

from __future__ import annotations

import pwd
import re
from dataclasses import dataclass
from typing import Sequence

from .. import deadline

NEWER_ATTEMPT = "a newer attempt of the job"
ANOTHER_JOB = "belongs to another scheduler job"
ANY_ATTEMPT = 1 << 31
_ACCOUNT_TIMEOUT = 10


class UnsafeSelection(ValueError):
    """The selection is unsafe or malformed. Nothing was signalled."""


@dataclass(frozen=True)
class Selection:
    """The selectors combine with AND, and what descends from a selected process is selected too."""

    job_id: str | None = None
    pattern: str | None = None  # a regular expression, searched for in the command line
    user: str | None = None  # the real user's name or number
    gpu: bool = False  # holds a GPU device open
    attempt: int | None = None  # of a requeued Slurm job: the highest restart count to select
    running_again: bool = False  # a later attempt than that has this host, and so owns the job's step daemons
    slurm_ids: Sequence[str] = ()  # the raw ids of an array task or of a heterogeneous job's components
    runs_in: Sequence[str] = ()  # scheduler jobs that a launch runs in, which other work may share
    reaper: int | None = None  # the pid of a subreaper whose children all belong to the job, whatever they carry

    def check(self) -> None:
        if not (self.job_id or self.pattern or self.gpu):
            alone = "a user alone would select their logins too" if self.user else "nothing is selected"
            raise UnsafeSelection(f"{alone}: give a job id, a command pattern, or select the holders of a GPU")
        if not self.pattern:
            return
        if re.search(r"\[:[a-z]+:\]", self.pattern):
            raise UnsafeSelection(f"the pattern {self.pattern!r} has a POSIX class: use Python's \\s, \\d or \\w")
        try:
            pattern = re.compile(self.pattern)
        except re.error as error:
            raise UnsafeSelection(f"the pattern {self.pattern!r} is not a regular expression: {error}") from None
        unrelated = ("/sbin/init splash", "cron -f")
        if not (self.job_id or self.gpu) and (not self.pattern.strip() or all(map(pattern.search, unrelated))):
            raise UnsafeSelection(f"the pattern {self.pattern!r} matches almost any command: name the job's program")

    def uid(self) -> int | None:
        user = self.user
        if not user:
            return None
        if user.isdecimal():
            return int(user)
        try:
            return deadline.call(lambda: pwd.getpwnam(user).pw_uid, _ACCOUNT_TIMEOUT)
        except KeyError:
            raise UnsafeSelection(f"this host has no user {user!r}") from None
        except deadline.Stalled:
            raise UnsafeSelection(f"looking up the user {user!r} hangs: give the numeric id") from None
