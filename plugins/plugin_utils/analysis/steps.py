"""The findings of run_job and bisect, from the steps that they left in the bundle."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..bundle.records import Step
from ..model.findings import Bisection, BisectResult, Findings
from ..model.verdict import Verdict


def with_steps(findings: Findings, steps: Sequence[Step]) -> Findings:
    by_name = {step.name: step for step in steps}
    if job := by_name.get("job"):
        launched = [Verdict.from_json(attempt["verdict"]) for attempt in job.section["attempts"]]
        return replace(findings, launched=launched, not_started=job.section["note"])
    if bisect := by_name.get("bisect"):
        return replace(findings, bisection=bisection_in(bisect))
    return findings


def bisection_in(step: Step) -> Bisection:
    section, proof = step.section, step.proof or {}
    return Bisection(
        BisectResult(section["outcome"]),
        tuple(section["suspects"]),
        tuple((one, other) for one, other in section["links"]),
        {label: list(nodes) for label, nodes in section["switches"].items()},
        tuple(proof.get("lines", ())),
        proof.get("signature"),
        proof.get("advice", ""),
    )
