"""What hosts say reaches the terminal, the records and the reports without secrets and without control characters."""

import json
import re
import shlex

from tests.lab.cluster import PASSWORD

from .test_run_job import QUICK, files_with

SECRET = "Zq7Zq7Zq7Zq7"
CONTROLS = "\x1b]0;x\x07\x9b2J\u202e"
LINE = f"ValueError: {CONTROLS} ACME_KEY={SECRET} https://b.example/o?Signature={SECRET}"
SHOW_ALL = {"ANSIBLE_SHOW_CUSTOM_STATS": "1", "ANSIBLE_VERBOSITY": "2"}


def assert_safe(play):
    evidence = ("combined_traces", "launches", "trial-")
    leaks = [str(path.relative_to(play.bundle)) for path in files_with(SECRET, play.bundle)]
    assert not [path for path in leaks if not path.startswith(evidence)]
    assert SECRET not in play.output and "ACME_KEY=***" in play.output
    for text in (play.output, (play.bundle / "summary.txt").read_text()):
        assert not re.findall(".*[\x07\x1b\x9b\u202e].*", text)


def test_logs_file_names_commands_and_errors_from_hosts(make_lab):
    lab = make_lab(4)
    said = f"echo {shlex.quote(LINE)}"
    lab.hosts[0].write(f"/scratch/job{CONTROLS}.log", f"{LINE}\n")
    lab.hosts[0].write("/scratch/rank.sh", "sleep 600; :")
    lab.hosts[0].spawn(f"TRIAGE_JOB_ID=mine exec sh /scratch/rank.sh --hf-key {SECRET} {shlex.quote(CONTROLS)}")
    lab.hosts[0].write("/usr/local/sbin/nvidia-smi", f"#!/bin/sh\n{said}; {said} >&2; exit 1", 0o755)
    for host in lab.hosts[1:3]:
        host.write("/scratch/broken", f"#!/bin/sh\n{said} >&2; exit 1", 0o755)
    lab.hosts[3].write("/scratch/chatty", f'#!/bin/sh\n{said}; /usr/bin/python3 "$@"; {said}', 0o755)
    # With a password, each step runs as an ordinary module.
    ordinary = f"ansible_user=careful ansible_become=true ansible_become_password={PASSWORD}"
    broken, chatty = (f"ansible_python_interpreter=/scratch/{name}" for name in ("broken", "chatty"))
    lab.write_inventory(node02=broken, node03=f"{broken} {ordinary}", node04=f"{chatty} {ordinary}")

    play = lab.play("postmortem", env=SHOW_ALL, paths="/scratch", job_id="mine", cleanup=True, kernel_log=False)

    assert_safe(play)
    assert len(play.report["cleanup"]["node01"]["killed"]) == 2
    assert [path.read_text() for path in play.bundle.glob("combined_traces/node_0/job*.log")] == [f"{LINE}\n"]

    # As version 1.1.0 wrote them.
    for record in (play.bundle / "records").rglob("*.json"):
        unmasked = record.read_text().replace("KEY=***", json.dumps(f"KEY={SECRET} {CONTROLS}")[1:-1])
        record.write_text(unmasked.replace('"clues"', '"ties"'))
    assert_safe(lab.play("analyze", inventory=False, env=SHOW_ALL, source=str(play.bundle)))


def test_what_a_job_and_a_trial_print(make_lab):
    lab = make_lab(2)
    (lab.shared / "said").write_text(f"{LINE}\nACME_KEY={SECRET * 400} {CONTROLS}")
    command = f"WANDB_KEY={SECRET}; cat /shared/said; exit 1"
    given = {"env": SHOW_ALL, "launch_env": f"A={SECRET}"}

    assert_safe(lab.play("run_job", job_command=command, job_nodes=1, **given, **QUICK))
    assert_safe(lab.play("bisect", bisect_command=command, launch_dir="/scratch", **given))
