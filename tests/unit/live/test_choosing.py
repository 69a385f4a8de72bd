"""Joining the hosts' ranks into jobs, choosing one, and getting py-spy to its hosts."""

import zipfile
from base64 import b64decode
from zlib import decompress

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.live.look import BY_FILES, BY_ID, ONLY_JOB, SeenJob
from ansible_collections.gpuops.triage.plugins.plugin_utils.bundle.records import HostRecord
from ansible_collections.gpuops.triage.plugins.plugin_utils.collect.from_hosts import py_spy
from ansible_collections.gpuops.triage.plugins.plugin_utils.collect.from_hosts.live_dumps import dump_notes
from ansible_collections.gpuops.triage.plugins.plugin_utils.model.hosts import HostNames
from ansible_collections.gpuops.triage.plugins.plugin_utils.scope.live_jobs import choose_job, running_jobs

SLURM = "Slurm job 7"


def launch(name, *ranks, scheduled="", **facts):
    meets_at = name if ":" in name else ""
    facts = {"user": "ml", "script": "train.py", "world_size": 2, **facts}
    return SeenJob(name, scheduled, name, meets_at, pids=[1], ranks=list(ranks), **facts)


def jobs(a, b=()):
    return running_jobs({"a": a, "b": b}, HostNames("ab", {"a": ["10.0.0.1"]}))


@pytest.mark.parametrize(
    ("on_a", "on_b", "expected"),
    [
        ([launch("a:1", 0)], [launch("10.0.0.1:1", 1)], {"a:1": "ab"}),
        ([launch("a:1", 0)], [launch("a-ib:1", 1)], {"a:1": "ab"}),
        ([launch("a:1", 0)], [launch("b:1", 1)], {"a:1": "a", "b:1": "b"}),
        ([launch("a:1", 0)], [launch("c:1", 0)], {"a:1": "a", "c:1": "b"}),
        ([launch("x", serves_store=True)], [launch("x")], {"x": "ab"}),
        ([launch("x", serves_store=True)], [launch("x", serves_store=True)], {"x on a": "a", "x on b": "b"}),
        ([launch("step 0", 0, scheduled=SLURM)], [launch("step 1", 1, scheduled=SLURM)], {SLURM: "ab"}),
        (
            [launch("a:1", 0, 1, scheduled=SLURM), launch("", scheduled=SLURM, communicates=False)],
            [launch("step 3", 0, scheduled=SLURM, communicates=False)],
            {SLURM: "a"},
        ),
        (
            [launch("a:1", 0, 1, scheduled=SLURM)],
            [launch("b:1", 0, 1, scheduled=SLURM)],
            {f"{SLURM}, a:1": "a", f"{SLURM}, b:1": "b"},
        ),
        ([launch("a:1", 0)], [launch("a:1", 1, communicates=False, computes=False)], {"a:1": "ab"}),
        ([launch("step 0", 0, scheduled=SLURM, communicates=False, computes=False)], [], {}),
    ],
    ids=[
        *("an address", "another network", "two first nodes", "one rank twice", "no variables", "a sweep"),
        *("a step a node", "monitors", "two in one allocation", "still in its wrapper", "a shell"),
    ],
)
def test_ranks_are_joined_into_jobs(on_a, on_b, expected):
    assert {job.name: "".join(job.hosts) for job in jobs(on_a, on_b)} == expected


def test_a_job_is_chosen_only_if_it_alone_fits():
    def chosen(seen, by_id=False, wanted=None):
        choice = choose_job(jobs(seen), by_id, wanted)
        return (choice.job.name, choice.recognised) if choice.job else len(choice.candidates)

    first, second = launch("a:1", 0), launch("a:12", 0, script="eval.py", uses_named_files=True)
    assert chosen([first]) == ("a:1", ONLY_JOB)
    assert chosen([first], by_id=True) == ("a:1", BY_ID)
    assert chosen([first, second]) == ("a:12", BY_FILES)
    assert chosen([first, launch("a:2", 0)]) == chosen([first, launch("a:2", 0)], by_id=True) == 2
    assert chosen([first, second], wanted="A:1") == chosen([first, second], wanted="train.py") == ("a:1", BY_ID)
    assert chosen([first, second], wanted="a:3") == 2


def test_a_wheel_serves_hosts_of_another_architecture(tmp_path, monkeypatch):
    monkeypatch.setattr(py_spy, "_WHEEL_FOLDERS", (str(tmp_path),))
    assert py_spy.packed_py_spy("ppc64le", tmp_path / "before") is None
    assert f"--platform manylinux2014_ppc64le -d {tmp_path}`" in py_spy.how_to_get("ppc64le")
    program = b"\x7fELF".ljust(18, b"\0") + b"\x15\0"
    with zipfile.ZipFile(tmp_path / "py_spy-0.4.4-py2.py3-none-manylinux2014_ppc64le.whl", "w") as wheel:
        wheel.writestr("py_spy-0.4.4.data/scripts/py-spy", program)
    assert decompress(b64decode(py_spy.packed_py_spy("ppc64le", tmp_path / "after"))) == program
    assert py_spy.packed_py_spy("../lock", tmp_path / "after") is None


def test_dumps_that_did_not_come_are_said():
    def notes(*outcomes):
        asked = {"ranks": [{"outcome": outcome} for outcome in outcomes], "gaps": []}
        return dump_notes([HostRecord("a", facts={"live_dumps": asked})])

    assert notes("dumped") == dump_notes([HostRecord("a")]) == []
    assert "no dump could be requested" in notes()[0]
    assert notes("dumped", "stopped") == ["triage_dump_live: no whole dump from 1 rank on a: the process is stopped."]
