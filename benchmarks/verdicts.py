"""How often `analyze` is right on whole logs, which stay outside the project.

PYTHONPATH=collections python -m benchmarks.verdicts LABELS.tsv FOLDER

LABELS.tsv has the columns repository, path and cause. A log lies at FOLDER/OWNER+NAME/PATH.
"""

import argparse
import csv
import tempfile
from collections import Counter
from pathlib import Path

from ansible_collections.gpuops.triage.plugins.plugin_utils.errors import InputError

from tests.evidence import analyze_here


def verdict_on(log: Path) -> dict:
    with tempfile.TemporaryDirectory() as output:
        try:
            return analyze_here(log, Path(output))[0]["verdict"]
        except InputError as refusal:
            return {"cause": "refused", "suspects": [], "reasons": [str(refusal)]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quiet", action="store_true", help="print only the counts, so that the logs stay unseen")
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    with arguments.labels.open(encoding="utf-8-sig") as labels:
        for row in csv.DictReader(labels, delimiter="\t"):
            verdict = verdict_on(arguments.folder / row["repository"].replace("/", "+") / row["path"])
            kind, is_right = "sound" if row["cause"] == "none" else "failed", verdict["cause"] == row["cause"]
            counts[kind] += 1
            counts[f"{kind} right"] += is_right
            counts["missed"] += kind == "failed" and verdict["cause"] == "none"
            accuses = verdict["cause"] == "node" or bool(verdict["suspects"])
            counts["accused"] += accuses and row["cause"] not in ("node", "network")
            if not is_right and not arguments.quiet:
                print(f"{row['repository']} {row['path']}: {row['cause']}, judged {verdict['cause']}")
                print(*(f"    {reason}" for reason in verdict["reasons"][:1]))
    print(f"sound logs with an alarm  {counts['sound'] - counts['sound right']} of {counts['sound']}")
    print(f"failed logs, right cause  {counts['failed right']} of {counts['failed']} ({counts['missed']} called sound)")
    print(f"nodes wrongly accused     {counts['accused']}")


if __name__ == "__main__":
    main()
