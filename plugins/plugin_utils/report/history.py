"""What earlier bundles in the output folder said of the same hosts."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..bundle.layout import Bundle

_FAILURES = 10
_MOST_REPORTS = 100


def history(bundle: Bundle, report: Mapping[str, Any]) -> dict[str, Any]:
    """For each host that the verdict names, the runs among the last other failures in which it was a suspect."""
    hosts = report["verdict"]["suspects"] or report["verdict"]["origin"]
    own = _failure(report, Path(report.get("integrity", {}).get("source", bundle.root)))
    failures: dict[str, tuple[str, list[str]]] = {}
    for run_id, failure, suspects in _earlier_failures(bundle) if hosts else ():
        if failure != own:
            failures.setdefault(failure, (run_id, suspects))
        if len(failures) == _FAILURES:
            break
    runs = {host: [run_id for run_id, suspects in failures.values() if host in suspects] for host in hosts}
    return {"failures": len(failures), "suspect_in": {host: found for host, found in runs.items() if found}}


def _earlier_failures(bundle: Bundle) -> Iterator[tuple[str, str, list[str]]]:
    """Newest first: the run id, what tells this failure from others, and the suspects."""
    dated: list[tuple[float, Path]] = []
    for path in bundle.root.parent.glob("*/report.json"):
        with contextlib.suppress(OSError):
            dated.append((os.stat(path).st_mtime, path))
    for _, path in sorted(dated, reverse=True)[:_MOST_REPORTS]:
        # Other users' bundles cannot be read, and any folder may hold some other report.json.
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            report = json.loads(path.read_bytes())
            verdict = report["verdict"]
            # A bundle that was analysed again is the same failure, and so is a second look at one Slurm job.
            if path.parent != bundle.root and verdict["cause"] != "none" and "integrity" not in report:
                yield path.parent.name, _failure(report, path.parent), list(verdict["suspects"])


def _failure(report: Mapping[str, Any], folder: Path) -> str:
    job = report.get("slurm_job")
    if not job:
        return folder.name
    # Slurm reuses ids. A requeued job stays the same one.
    return f"{job['id']} {(job.get('attempts') or [job])[0]['start']}"
