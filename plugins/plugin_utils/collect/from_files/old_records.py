"""Masks the records of a bundle as they are taken in. Up to version 1.1.0 they were written with their secrets."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils.quoting import quote, quote_all
from ...bundle.records import Gathering, HostRecord, Step

_SLURMS_WORDS = ("name", "reason", "outages", "notes")


def quoted_host(host: HostRecord) -> HostRecord:
    reason, problems, devices = quote(host.lost_reason), quote_all(host.problems), quote_all(host.devices)
    return replace(host, lost_reason=reason, problems=problems, devices=devices)


def quoted_gathering(gathering: Gathering) -> Gathering:
    job = gathering.slurm_job
    job = job and job | {key: quote_all(job[key]) for key in _SLURMS_WORDS if key in job}
    return replace(gathering, slurm_job=job)


def quoted_step(step: Step) -> Step:
    return Step(**quote_all(vars(step)))
