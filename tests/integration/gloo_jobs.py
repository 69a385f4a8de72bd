"""Runs training_job.py on loopback and analyses what it leaves."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from ansible_collections.gpuops.triage.plugins.module_utils.evidence.dumps import looks_like_dump
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.recorder.analysis import analyze_dumps
from ansible_collections.gpuops.triage.plugins.plugin_utils.analysis.recorder.model import DumpFile

HELPER = Path(__file__).parents[2] / "roles/run_job/files/triage_recorder.py"
SCRIPT = Path(__file__).with_name("training_job.py")


def wait_until(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up, "the job did not get there in time"
        time.sleep(0.05)


class GlooJob:
    def __init__(self, folder, size, scenario, *culprits):
        self.folder, self.size = folder, size
        (folder / "fr").mkdir()
        environment = {
            **os.environ,
            "PYTHONPATH": str(HELPER.parent),
            "PYTHONDONTWRITEBYTECODE": "1",
            "GLOO_SOCKET_IFNAME": "lo",
            "OMP_NUM_THREADS": "1",
            "TORCH_FR_BUFFER_SIZE": "2000",
            "TORCH_FR_DUMP_TEMP_FILE": str(folder / "fr/rank_"),
            "TORCH_NCCL_DEBUG_INFO_PIPE_FILE": str(folder / "pipe_"),
        }
        command = [sys.executable, SCRIPT, folder, str(size), scenario, *map(str, culprits)]
        self.process = subprocess.Popen(command, env=environment, start_new_session=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def hung(self, ranks=None):
        """The ranks' pids, once each has reached the failing step and none of them is running any more."""
        files = [self.folder / f"ready-{rank}" for rank in ranks or range(self.size)]
        wait_until(lambda: all(file.exists() for file in files))
        pids = [int(file.read_text()) for file in files]
        looks = []

        def asleep():
            threads = [thread for pid in pids for thread in Path(f"/proc/{pid}/task").glob("*/stat")]
            looks.append(all(thread.read_text().rpartition(") ")[2][0] == "S" for thread in threads))
            return looks[-6:] == [True] * 6

        wait_until(asleep)
        return pids

    def signal_when_hung(self, number, ranks=None):
        for pid in self.hung(ranks):
            os.kill(pid, number)

    def statuses(self):
        self.process.wait(120)
        return json.loads((self.folder / "statuses.json").read_text())

    def dumps(self):
        return sorted(path for path in (self.folder / "fr").rglob("*") if path.is_file())

    def epochs(self):
        assert all(looks_like_dump(path.read_bytes()[:4096]) for path in self.dumps())
        files = [
            DumpFile(path, str(path.relative_to(self.folder)), None, path.stat().st_mtime) for path in self.dumps()
        ]
        result = analyze_dumps(files, {}, ())
        assert not result.skipped
        return result.epochs
