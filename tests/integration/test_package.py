"""The collection works when installed elsewhere, and its Molecule scenario passes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.evidence import RUNS, local_play
from tests.lab import ROOT

ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def run(*argv, cwd, **env):
    done = subprocess.run(
        argv, cwd=cwd, env=ENVIRONMENT | env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("ansible-galaxy", "collection", "build", str(ROOT), cwd=folder)
    return next(folder.glob("*.tar.gz"))


def test_installed_elsewhere(tmp_path, package):
    installed = {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "installed")}
    run("ansible-galaxy", "collection", "install", package, cwd=tmp_path, **installed)
    assert not (tmp_path / "installed/ansible_collections/gpuops/triage/collections").exists()
    hosts = [f"gpu{n:02} ansible_connection=local triage_paths={RUNS}/nccl_oom/gpu{n:02}" for n in range(12)]
    (tmp_path / "hosts.ini").write_text("\n".join(hosts))
    arguments = ["-i", "hosts.ini", "-e", f"ansible_python_interpreter={sys.executable}"]

    play = local_play(tmp_path, "gpuops.triage.collect_traces", *arguments, cwd=tmp_path, env=installed, since="0")

    assert play.report["evidence"]["files"] == 7
    assert play.report["verdict"]["origin"] == ["gpu01"]
    assert "add -f 12" in play.output


def test_galaxy_importer_accepts_the_package(tmp_path, package):
    (tmp_path / "importer.cfg").write_text("[galaxy-importer]\nRUN_ANSIBLE_LINT = False\n")
    config = {"GALAXY_IMPORTER_CONFIG": str(tmp_path / "importer.cfg")}
    said = run(sys.executable, "-m", "galaxy_importer.main", str(package), cwd=tmp_path, **config)
    assert "Importer processing completed successfully" in said
    assert "ERROR" not in said


def test_molecule_scenario(lab):
    process = lab.popen(["molecule", "test"])
    process.bundle = lab.output / "molecule"
    play = lab.finish(process)
    assert play.status == 0
    assert play.report["verdict"]["origin"] == ["node03"]


def test_the_modules_run_on_the_oldest_python(tmp_path):
    candidates = [shutil.which("python3.8"), *Path.home().glob(".pyenv/versions/3.8*/bin/python")]
    working = [
        path for path in candidates if path and subprocess.run([path, "-V"], capture_output=True).returncode == 0
    ]
    if not working:
        pytest.skip("no Python 3.8 is installed")
    shutil.copytree(RUNS / "nccl_oom/gpu01", tmp_path / "run", copy_function=shutil.copyfile)
    (tmp_path / "hosts.ini").write_text(f"old ansible_connection=local ansible_python_interpreter={working[0]}")
    play = local_play(
        tmp_path,
        "playbooks/postmortem.yml",
        "-i",
        tmp_path / "hosts.ini",
        paths=tmp_path / "run",
        since="0",
        kernel_log=False,
    )
    assert play.statuses == {"old": "ok"}
    assert play.report["verdict"]["cause"] == "application"
