"""Job records from sacct, under the field names that scontrol uses."""

from __future__ import annotations

import re

from . import client

_SEPARATOR = "\x1f"
# SubmitLine comes last because it may hold line breaks.
_COLUMNS = {
    "JobID": "Id",
    "JobIDRaw": "JobId",
    "State": "JobState",
    "ExitCode": "ExitCode",
    "Submit": "SubmitTime",
    "Start": "StartTime",
    "End": "EndTime",
    "NodeList": "NodeList",
    "User": "UserId",
    "UID": "UID",
    "JobName": "JobName",
    "WorkDir": "WorkDir",
    "FailedNode": "FailedNode",
    "Restarts": "Restarts",
    "StdOut": "StdOut",
    "StdErr": "StdErr",
    "SubmitLine": "SubmitLine",
}
# A requeued job is submitted again as its run ends. After a longer gap, another job has reused the id.
_LONGEST_REQUEUE = 24 * 3600


def read_runs(job_id: str, timeout: float) -> list[list[dict[str, str]]]:
    """For each array task or component, its runs, oldest first."""
    # sacct refuses the whole query for one column that its release lacks.
    offered = client.run(["sacct", "--helpformat"], timeout).lower().split()
    columns = [column for column in _COLUMNS if column.lower() in offered]
    options = ["--allocations", "--duplicates", "--noheader", "--parsable2", f"--delimiter={_SEPARATOR}"]
    options += client.chosen_cluster("--clusters")
    text = client.run(["sacct", *options, f"--jobs={job_id}", f"--format={','.join(columns)}"], timeout)
    return parse_runs(text, columns)


def parse_runs(text: str, columns: list[str]) -> list[list[dict[str, str]]]:
    rows = (line.split(_SEPARATOR) for line in text.split("\n"))
    found = (_record(dict(zip(columns, row, strict=True))) for row in rows if len(row) == len(columns))
    runs: dict[str, list[dict[str, str]]] = {}
    for record in sorted((each for each in found if "JobId" in each and "JobState" in each), key=_submitted):
        before = runs.setdefault(record["JobId"], [])
        if before and _submitted(record) - (client.epoch(before[-1].get("EndTime")) or 0) > _LONGEST_REQUEUE:
            before.clear()
        before.append(record)
    return list(runs.values())


def _record(row: dict[str, str]) -> dict[str, str]:
    fields = client.present({_COLUMNS[column]: value for column, value in row.items()})
    shown = fields.pop("Id", "")
    if array := re.fullmatch(r"(\d+)_\[?([^\]]+)\]?", shown):
        fields["ArrayJobId"], fields["ArrayTaskId"] = array.groups()
    elif part := re.fullmatch(r"(\d+)\+(\d+)", shown):
        fields["HetJobId"], fields["HetJobOffset"] = part.groups()
    state, _, who = fields.get("JobState", "").partition(" ")
    if who:
        fields["JobState"], fields["Reason"] = state, f"{state.lower()} {who.replace('by ', 'by uid ')}"
    return fields


def _submitted(record: dict[str, str]) -> float:
    return client.epoch(record.get("SubmitTime")) or 0
