"""Putting evidence on hosts, and reading it back from bundles."""

import hashlib
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

from ansible_collections.gpuops.triage.plugins.plugin_utils.collect.from_files.source import take_source
from ansible_collections.gpuops.triage.plugins.plugin_utils.report.publish import publish
from ansible_collections.gpuops.triage.plugins.plugin_utils.run.state import Focus, Run
from ansible_collections.gpuops.triage.plugins.plugin_utils.settings.model import all_variables

from tests.lab import ROOT, Play
from tests.schema import valid_report

RUNS = ROOT / "tests/data/runs"
TRACE = json.dumps({"schemaVersion": 1, "traceEvents": []}).encode()


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def plant_run(lab, name, folder="run"):
    """Give each lab host the files of one recorded node, as if written just now."""
    for host, recorded in zip(lab.hosts, sorted((RUNS / name).iterdir()), strict=False):
        shutil.copytree(recorded, host.scratch / folder, copy_function=shutil.copyfile)


def collected(play):
    """Each file below combined_traces/, with its content. Checks them all against the manifest."""
    root = play.bundle / "combined_traces"
    found = {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if not path.is_dir()}
    listed = {row["path"]: row["sha256"] for row in play.manifest["files"]}
    assert listed == {f"combined_traces/{name}": hashlib.sha256(data).hexdigest() for name, data in found.items()}
    assert not list((play.bundle / "records/staging").glob("*"))
    return found


def skipped(play):
    return {(row["host"], row["source"]): row["reason"] for row in play.manifest["skipped"]}


def local_play(tmp_path, playbook, *arguments, cwd=ROOT, env=None, **variables):
    """Run a playbook that needs no lab. `variables` are given without their triage_ prefix."""
    # The ranks on this machine belong to other tests.
    variables = {"output_dir": str(tmp_path / "out"), "run_id": "run", "sample_time": 0, **variables}
    given = {f"triage_{name}": value for name, value in variables.items() if value is not None}
    done = subprocess.run(
        ["ansible-playbook", playbook, "-e", json.dumps(given, default=str), *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=300,
    )
    print(done.stdout)
    return Play(done.returncode, done.stdout, Path(variables["output_dir"]) / str(variables["run_id"]))


def analyze_here(source, output, **variables):
    """What the playbook `analyze` does, without Ansible's start. Returns the report and the summary."""
    values = {name: declared.default for name, declared in all_variables().items()}
    values |= {f"triage_{name}": value for name, value in variables.items()}
    bundle, work = str(output / "bundle"), str(output / "work/pass")
    run = Run(
        "run", "pass", "analyze", bundle, work, False, 1, [], {}, values, Focus([], job_id=values["triage_job_id"])
    )
    run.bundle.create(0)
    take_source(run, Path(source))
    summary = publish(run).summary
    return valid_report((run.bundle.root / "report.json").read_text()), summary
