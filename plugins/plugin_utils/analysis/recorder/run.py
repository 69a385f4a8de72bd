"""The dumps of one run, attempt or quorum."""

from __future__ import annotations

from dataclasses import dataclass, field

from .dump import Dump
from .identity import RankDump


@dataclass
class DumpSet:
    quorum: int | None
    attempt: int | None
    ranks: dict[int, RankDump] = field(default_factory=dict)
    disputed: set[int] = field(default_factory=set)  # ranks that two hosts had at the same time
    replaced: set[int] = field(default_factory=set)  # ranks whose file another run may have written over
    clock_errors: dict[int, float] = field(default_factory=dict)  # how far ahead some ranks' clocks were taken to be
    doubtful: bool = False  # those ranks' dumps could instead be of another run that stopped at the same point

    @property
    def dumps(self) -> list[Dump]:
        return [one.dump for one in self.ranks.values()]

    @property
    def start(self) -> float:
        return min((dump.first_created for dump in self.dumps if dump.entries), default=self.end)

    @property
    def end(self) -> float:
        times = [dump.last_created for dump in self.dumps if dump.entries]
        return max(times or (one.written for one in self.ranks.values()))

    def add(self, new: RankDump) -> None:
        old = self.ranks.setdefault(new.rank, new)
        hosts = {old.file.host, new.file.host}
        if len(hosts - {None}) > 1 and old.dump.first_created != new.dump.first_created:
            self.disputed.add(new.rank)
        # A rank's own host says more than a shared folder.
        if (new.recency, bool(new.file.host)) > (old.recency, bool(old.file.host)):
            self.ranks[new.rank] = new
