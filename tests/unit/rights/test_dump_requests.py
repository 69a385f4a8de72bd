"""Asking for a dump lends root's rights to nobody."""

import os
import subprocess
from types import SimpleNamespace

from ansible_collections.gpuops.triage.plugins.module_utils.processes.dumps import ask_ranks
from ansible_collections.gpuops.triage.plugins.module_utils.processes.pipes import LiveRank, find_ranks
from ansible_collections.gpuops.triage.plugins.module_utils.processes.table import ProcessTable

from .support import OWNER, file, folder, link


def test_a_set_uid_program_counts_as_the_user_who_started_it(top):
    environment = {"TORCH_NCCL_DEBUG_INFO_PIPE_FILE": f"{top}/pipe", "RANK": "0", "PATH": os.environ["PATH"]}
    command = ["setpriv", f"--ruid={OWNER}", f"--rgid={OWNER}", "--clear-groups", "cat"]
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        process.stdin.write(b"\n")
        process.stdout.readline()
        table = ProcessTable()
        ranks = table.call(lambda: find_ranks(table, [table.process(process.pid)]))
    assert [rank.credentials for rank in ranks] == [(OWNER, OWNER, [])]


def test_a_planted_link_gets_no_pipe_written_and_no_file_copied(top):
    tmp = folder(top / "tmp", 0, 0o1777)
    for pipe in (top / "private.pipe", tmp / "1.pipe"):
        os.mkfifo(pipe, 0o600)
    link(tmp / "0.pipe", top / "private.pipe"), link(tmp / "dump_1", file(top / "secret"))
    process = SimpleNamespace(pid=os.getpid(), state="S")
    ranks = [LiveRank(process, n, "", f"{tmp}/{n}.pipe", [f"{tmp}/dump_{n}"], None, (0, 0, [])) for n in (0, 1)]

    with (
        open(os.open(top / "private.pipe", os.O_RDWR | os.O_NONBLOCK), "rb") as private,
        open(tmp / "1.pipe", "rb+", 0),
    ):
        asked = ask_ranks(ranks, 1)
        assert private.read() is None

    assert [(one["outcome"], "refused" in one["detail"]) for one in asked["ranks"]] == [("failed", True)] * 2
    assert not list(tmp.glob("*~"))
