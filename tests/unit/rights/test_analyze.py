"""Root analyses what another user put together."""

import json
import os
import subprocess

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.logscan.scanner import Scanner
from ansible_collections.gpuops.triage.plugins.plugin_utils.collect.from_files import loose
from ansible_collections.gpuops.triage.plugins.plugin_utils.errors import InputError

from tests.evidence import RUNS
from tests.unit.intake.support import analyzed, tar_of

from .support import OWNER, SECRET, file, folder, link

TRACE = next((RUNS / "nccl_straggler").rglob("*.trace.json*"))


def private_trace(top):
    trace = file(top / TRACE.name)
    trace.write_bytes(TRACE.read_bytes())
    return trace


def refused_in(bundle):
    assert not [path for path in bundle.rglob("*") if path.is_file() and b"a private file" in path.read_bytes()]
    rows = json.loads((bundle / "manifest.json").read_text())["skipped"]
    return {os.path.basename(row["source"]) for row in rows if "refused: user" in row["reason"]}


def test_links_in_a_folder_are_left_out_even_if_swapped_in_after_listing(top, tmp_path, monkeypatch):
    job, secret, trace = folder(top / "job", OWNER, 0o700), file(top / "secret.log"), private_trace(top)
    for name in ("own.log", "swapped.log", "swapped.trace.json"):
        file(job / name, OWNER, text="step 1\n")
    link(job / "a.log", secret), link(job / "a.trace.json", trace)
    file(folder(job / "combined_traces", 0, 0o700) / "a.log")

    def find_then_swap(*arguments, find=loose.find):
        listing = find(*arguments)
        link(job / "new", secret).replace(job / "swapped.log")
        link(job / "new", trace).replace(job / "swapped.trace.json")
        return listing

    monkeypatch.setattr(loose, "find", find_then_swap)
    report, _ = analyzed(job, tmp_path)

    assert refused_in(tmp_path / "run") == {"a.log", "a.trace.json", "swapped.log", "combined_traces"}
    assert (report["faults"], report["profile"]["ranks"]) == ([], [])
    assert "refused" in report["profile"]["skipped"][0]["reason"]
    assert (tmp_path / "run/combined_traces/shared/own.log").exists()


def test_a_quiet_log_beside_a_refused_one_is_not_healthy(top, tmp_path):
    job = folder(top / "job", OWNER)
    file(job / "own.log", OWNER, text="step 1\n")
    assert analyzed(job, tmp_path / "before")[0]["verdict"]["cause"] == "none"
    link(job / "a.log", file(top / "secret"))
    assert analyzed(job, tmp_path / "after")[0]["verdict"]["cause"] == "unknown"


def test_a_link_to_a_private_archive_is_not_unpacked(top, tmp_path):
    file(top / "private.tar").write_bytes(tar_of([("job.log", SECRET.encode())]))
    with pytest.raises(InputError, match="refused: user"):
        analyzed(link(folder(top / "job", OWNER) / "logs.tar", top / "private.tar"), tmp_path)


def test_roots_own_log_or_archive_in_a_users_folder_is_read_when_named(top, tmp_path):
    home = folder(top / "home", OWNER)
    file(home / "logs.tar").write_bytes(tar_of([("job.log", SECRET.encode())]))
    for source in (file(home / "job.log"), home / "logs.tar"):
        assert analyzed(source, tmp_path / source.name)[0]["faults"]
    assert Scanner([]).scan_file(str(home / "job.log"), 30)["lines"] == 1


def test_a_users_bundle_brings_nothing_private_along(top, tmp_path):
    home = folder(top / "home", OWNER)
    analyzed(file(home / "job.log", OWNER, text="step 1\n"), home)
    bundle = home / "run"
    # Root's own bundle in a user's home, as sudo leaves it.
    assert analyzed(bundle, tmp_path / "roots")[0]["integrity"]["intact"] == 1

    record = bundle / "records/parts/main/gathering.json"
    in_place = [{"path": str(private_trace(top)), "name": TRACE.name, "host": None}]
    record.write_text(json.dumps(json.loads(record.read_text()) | {"in_place": in_place}))
    subprocess.run(["chown", "-R", str(OWNER), bundle], check=True)
    os.link(file(top / "secret"), bundle / "trial-000.log")
    report, _ = analyzed(bundle, tmp_path / "users")
    assert refused_in(tmp_path / "users/run") == {TRACE.name}
    assert (report["integrity"]["intact"], report["integrity"]["damaged"]) == (1, ["trial-000.log"])

    link(folder(bundle / "records/catalog", OWNER) / "1.yml", top / "secret")
    with pytest.raises(InputError, match="refused: user"):
        analyzed(bundle, tmp_path / "catalog")
