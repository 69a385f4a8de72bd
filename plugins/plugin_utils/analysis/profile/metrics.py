"""Figures for each rank, statistics across ranks, and the thresholds on them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from .model import Kernel, RankProfile, Statistics, ThresholdResult, Thresholds
from .ranks import TracedRank
from .recording import WHOLE_TRACE
from .timeline import Usage

TOP_KERNELS = 5
_COMPARED = (
    "span_us",
    "compute_us",
    "non_compute_us",
    "idle_us",
    "communication_us",
    "exposed_communication_us",
    "memory_us",
    "compute_pct",
    "overlap_pct",
    "peak_memory_bytes",
)


def profile_rank(rank: TracedRank) -> RankProfile:
    """Times add up over the rank's files. The time between two files is not counted."""
    # A GPU trace cut before its first kernel has only CPU times, which do not add to the others.
    device = "gpu" if any(trace.recording.device == "gpu" for trace in rank.traces) else "cpu"
    recordings = [trace.recording for trace in rank.traces if trace.recording.device == device]
    usage = Usage(**{name: sum(getattr(each.usage, name) for each in recordings) for name in vars(Usage())})
    steps = np.concatenate([trace.recording.steps for trace in rank.traces])
    counts: Counter[str] = Counter()
    kernels: dict[str, Kernel] = {}
    for recording in recordings:
        counts.update(recording.kernel_counts)
        for kernel in recording.kernels:
            total = kernels.setdefault(kernel.name, Kernel(kernel.name, 0, 0.0))
            total.count += kernel.count
            total.total_us = _tidy(total.total_us + kernel.total_us)
    notes = [f"{trace.file.name}: {trace.recording.damage}" for trace in rank.traces if trace.recording.damage]
    return RankProfile(
        rank=rank.number,
        rank_source=rank.source,
        host=rank.host,
        device=device,
        files=[trace.file.name for trace in rank.traces],
        partial=bool(notes),
        notes=notes,
        span_us=_tidy(usage.span),
        compute_us=_tidy(usage.compute),
        non_compute_us=_tidy(usage.busy - usage.compute),
        idle_us=_tidy(usage.span - usage.busy),
        communication_us=_tidy(usage.communication),
        exposed_communication_us=_tidy(usage.exposed),
        memory_us=_tidy(usage.memory),
        compute_pct=_tidy(100 * usage.compute / usage.span) if usage.span else 0.0,
        overlap_pct=_tidy(100 - 100 * usage.exposed / usage.communication) if usage.communication else None,
        step_ms=_describe((steps["duration"][steps["number"] != WHOLE_TRACE] / 1000).tolist()),
        peak_memory_bytes=max((each.peak_memory for each in recordings if each.peak_memory is not None), default=None),
        kernel_counts=dict(counts),
        top_kernels=sorted(kernels.values(), key=lambda kernel: -kernel.total_us)[:TOP_KERNELS],
    )


def across_ranks(ranks: list[RankProfile]) -> dict[str, Statistics]:
    """Leaves out partial ranks if any is whole, and then CPU times if any rank has GPU times."""
    ranks = [rank for rank in ranks if not rank.partial] or ranks
    ranks = [rank for rank in ranks if rank.device == "gpu"] or ranks
    columns = {name: [getattr(rank, name) for rank in ranks] for name in _COMPARED}
    columns["step_ms"] = [rank.step_ms.mean for rank in ranks if rank.step_ms]
    described = {name: _describe([each for each in values if each is not None]) for name, values in columns.items()}
    return {name: statistics for name, statistics in described.items() if statistics}


def check_thresholds(statistics: dict[str, Statistics], thresholds: Thresholds) -> list[ThresholdResult]:
    step, compute, overlap = (statistics.get(name) for name in ("step_ms", "compute_pct", "overlap_pct"))
    values = {
        "max_step_ms": step.mean if step else None,
        "min_compute_ratio": round(compute.mean / 100, 5) if compute else None,
        "min_overlap_ratio": round(overlap.mean / 100, 5) if overlap else None,
        "max_step_variation": round(step.deviation / step.mean, 5) if step and step.count > 1 and step.mean else None,
    }
    results = []
    for name, limit in asdict(thresholds).items():
        if limit is None:
            continue
        if (value := values[name]) is None:
            outcome = "unknown"
        else:
            outcome = "pass" if (value <= limit if name.startswith("max") else value >= limit) else "fail"
        results.append(ThresholdResult(name, limit, value, outcome))
    return results


def _describe(values: Sequence[float]) -> Statistics | None:
    if not values:
        return None
    array = np.array(values, float)
    return Statistics(len(values), _tidy(array.mean()), _tidy(array.std()), _tidy(array.min()), _tidy(array.max()))


def _tidy(value: float) -> float:
    """Without the rounding errors of sums, which could make a zero negative."""
    return max(0.0, round(float(value), 3))
