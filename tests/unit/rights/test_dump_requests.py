"""A rank of root's whose pipe and dump lie where other users can write."""

import os
from types import SimpleNamespace

from ansible_collections.gpuops.triage.plugins.module_utils.processes.dumps import ask_ranks
from ansible_collections.gpuops.triage.plugins.module_utils.processes.pipes import Rank

from .support import file, folder, link


def test_a_planted_link_gets_no_pipe_written_and_no_file_copied(top):
    tmp = folder(top / "tmp", 0, 0o1777)
    for pipe in (top / "private.pipe", tmp / "1.pipe"):
        os.mkfifo(pipe, 0o600)
    link(tmp / "0.pipe", top / "private.pipe"), link(tmp / "dump_1", file(top / "secret"))
    process = SimpleNamespace(pid=os.getpid(), state="S")
    ranks = [Rank(process, n, "", f"{tmp}/{n}.pipe", [f"{tmp}/dump_{n}"], None, (0, 0, [])) for n in (0, 1)]

    with (
        open(os.open(top / "private.pipe", os.O_RDWR | os.O_NONBLOCK), "rb") as private,
        open(tmp / "1.pipe", "rb+", 0),
    ):
        asked = ask_ranks(ranks, 1)
        assert private.read() is None

    assert [(one["outcome"], "refused" in one["detail"]) for one in asked["ranks"]] == [("failed", True)] * 2
    assert not list(tmp.glob("*~"))
