"""Which lines of source wait for a request."""

import os

from ansible_collections.gpuops.triage.plugins.module_utils.live.look import Frame
from ansible_collections.gpuops.triage.plugins.module_utils.live.source_line import waits_for_a_request


def test_only_a_call_of_wait_on_that_line_counts(tmp_path):
    (script := tmp_path / "train.py").write_text(
        "request.wait()\nwith lock:  # request.wait()\n[r.wait() for r in all]\n"
    )
    found = [waits_for_a_request("/proc/self", Frame(str(script), line, "step")) for line in (1, 2, 3, 4)]
    assert found == [True, False, True, False]


def test_a_source_that_is_gone_or_no_file_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "fifo.py")
    assert not any(
        waits_for_a_request("/proc/self", Frame(str(tmp_path / name), 1, "f")) for name in ("fifo.py", "gone.py")
    )
