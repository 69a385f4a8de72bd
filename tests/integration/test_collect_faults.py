"""collect_traces when things go wrong. No fault may cost another host's files or leave a part of a file behind."""

import os
import signal

from tests.evidence import collected, noise, skipped
from tests.lab import PASSWORD, wait_for


def has_staging(host):
    return bool(host.sh("ls -d /tmp/ansible* /dev/shm/ansible* /home/*/.ansible/tmp/*", check=False))


def test_all_hosts_dead(make_lab):
    lab = make_lab(2)
    lab.write_inventory(node01="ansible_host=127.0.0.1 ansible_port=1")
    lab.hosts[1].cut()
    play = lab.play("collect_traces", paths="/scratch")
    assert play.status != 0
    assert "no host answered" in play.output
    assert play.statuses == {"node01": "unreachable", "node02": "unreachable"}


def test_hosts_and_mounts_that_hang(make_lab, fast_path):
    lab = make_lab(5)
    _, frozen, hung_login, hung_mount, with_password = lab.hosts
    for host in lab.hosts:
        host.write("/scratch/a.log", host.name)
        host.write("/scratch/z/z.log", host.name)
    frozen.freeze()
    for host in (hung_login, with_password):
        host.write("/home/seashell/.cshrc", "sleep 600\n")
    hung_mount.hang_mount("/scratch/m")
    lab.write_inventory(node03="ansible_user=seashell", node05=f"ansible_user=seashell ansible_password={PASSWORD}")

    play = lab.play("collect_traces", paths="/scratch", timeout=6, strict=True, fast_path=fast_path)

    assert list(play.statuses.values()) == ["ok", "timeout", "timeout", "partial", "timeout"]
    assert set(collected(play)) == {f"node_{rank}/{name}" for rank in (0, 3) for name in ("a.log", "z/z.log")}
    assert "hangs" in skipped(play)["node04", "/scratch/m"]
    assert play.status != 0
    assert "triage_strict: not ok on node[02-05]" in play.output


def test_a_host_cut_in_mid_transfer_tidies_up_and_is_completed_later(make_lab):
    lab = make_lab(2)
    victim = lab.hosts[0]
    for host in lab.hosts:
        host.write("/scratch/job.log", "x")
        host.write("/scratch/big.nsys-rep", noise(20 << 20))
    victim.slow("8mbit")
    process = lab.start("collect_traces", paths="/scratch", timeout=6, run_id="cut")
    wait_for(lambda: victim.sent_bytes() > 7 << 20)
    victim.cut()

    play = lab.finish(process)

    assert set(collected(play)) == {"node_0/job.log", "node_1/job.log", "node_1/big.nsys-rep"}
    assert play.statuses["node01"] in ("timeout", "unreachable")
    assert "not fetched" in skipped(play)["node01", "/scratch/big.nsys-rep"]
    assert "Fetched " in play.output
    wait_for(lambda: not has_staging(victim))
    victim.mend()
    victim.slow("1gbit")
    assert collected(lab.play("collect_traces", paths="/scratch", run_id="cut"))["node_0/big.nsys-rep"] == noise(
        20 << 20
    )


def test_ctrl_c_and_files_that_change_under_the_transfer(make_lab):
    lab = make_lab(1)
    (host,) = lab.hosts
    host.write("/scratch/job.log", "x")
    growing = host.write("/scratch/a.nsys-rep", noise(12 << 20))
    vanishing = host.write("/scratch/b.nsys-rep", "x")
    host.slow("24mbit")
    process = lab.start("collect_traces", paths="/scratch", run_id="resumed")
    wait_for(lambda: host.sent_bytes() > 3 << 20)
    os.killpg(process.pid, signal.SIGINT)
    play = lab.finish(process)
    assert "Run id resumed" in play.output
    assert [path.name for path in play.bundle.glob("combined_traces/*/*")] == ["job.log"]
    wait_for(lambda: not has_staging(host))

    before = host.sent_bytes()
    process = lab.start("collect_traces", paths="/scratch", run_id="resumed")
    wait_for(lambda: host.sent_bytes() > before + (1 << 20))
    with growing.open("ab") as file:
        file.write(b"more")
    vanishing.unlink()
    play = lab.finish(process)

    assert "1 already in the bundle" in play.output
    assert collected(play) == {"node_0/job.log": b"x", "node_0/a.nsys-rep": noise(12 << 20)}
    assert [row["note"] for row in play.manifest["files"]] == ["still growing when it was read", ""]
    assert skipped(play)["node01", "/scratch/b.nsys-rep"] == "not fetched: it vanished"
    assert play.statuses == {"node01": "partial"}


def test_logins_and_hosts_of_every_kind(make_lab, fast_path):
    lab = make_lab(9)
    big = noise(9 << 20)
    for host in lab.hosts:
        host.write("/scratch/open.nsys-rep", big)
        host.write("/scratch/closed/job.log", "x").parent.chmod(0o700)
    lab.write_inventory(
        node01="ansible_user=plain",
        node02="ansible_user=admin ansible_become=true",
        node03=f"ansible_user=careful ansible_become=true ansible_become_password={PASSWORD}",
        node04="ansible_user=seashell",
        node05="ansible_user=plain ansible_become=true",
        node06="ansible_user=nobody",
        node07="ansible_python_interpreter=/usr/local/sbin/bare",
        node09="ansible_user=admin ansible_become=true",
    )
    # node07 has only Python, and no way to libzstd. node08's disks are full. node09's sudo wants a terminal.
    lab.hosts[6].sh("for f in $(command -v rsync zstd tar gzip); do mount --bind /dev/null $f; done")
    lab.hosts[6].write("/usr/local/sbin/bare", '#!/bin/sh\nexec /usr/bin/python3 -c "$(cat /scratch/bare)"', 0o755)
    lab.hosts[6].write(
        "/scratch/bare",
        "import ctypes, sys\nload = ctypes.CDLL\n"
        "ctypes.CDLL = lambda name, **k: load(name and name.replace('zstd', 'absent'), **k)\nexec(sys.stdin.read())",
    )
    lab.hosts[7].sh("for d in /tmp /home; do mount -t tmpfs -o size=8k full $d; head -c 4k /dev/zero >$d/f; done")
    lab.hosts[8].write("/scratch/sudoers", "Defaults requiretty\nadmin ALL=(ALL) NOPASSWD: ALL\n", 0o440)
    lab.hosts[8].sh("mount --bind /scratch/sudoers /etc/sudoers")

    play = lab.play("collect_traces", paths="/scratch", fast_path=fast_path)

    assert list(play.statuses.values()) == ["partial", "ok", "ok", "partial", "failed", "unreachable", "ok", "ok", "ok"]
    expected = {f"node_{rank}/open.nsys-rep": big for rank in (0, 1, 2, 3, 6, 7, 8)}
    assert collected(play) == expected | {f"node_{rank}/closed/job.log": b"x" for rank in (1, 2, 6, 7, 8)}
    assert skipped(play)["node01", "/scratch/closed"] == "Permission denied"
    assert "sudo" in play.report["hosts"]["node05"]["reason"].lower()
    assert play.report["verdict"]["suspects"] == []
    assert [name for name, host in play.report["hosts"].items() if host["access_denied"]] == ["node05", "node06"]
    assert not any(map(has_staging, lab.hosts))


def test_a_full_disk_on_the_controller(make_lab):
    lab = make_lab(2)
    for number in range(40):
        lab.hosts[0].write(f"/scratch/{number}.nsys-rep", noise(200_000))
    lab.hosts[1].write("/scratch/huge.nsys-rep", noise(9 << 20))
    lab.hosts[1].write("/scratch/job.log", "x")
    lab.head.sh(f"mkdir {lab.output} && mount -t tmpfs -o size=5m small {lab.output}")

    play = lab.play("collect_traces", "--forks", "2", paths="/scratch")

    play.bundle = type(play.bundle)(f"/proc/{lab.head.pid}/root{play.bundle}")
    assert play.status != 0
    assert "the controller's disk is full" in play.output
    assert set(play.statuses.values()) == {"partial"}
    assert len(collected(play)) + len(skipped(play)) == 42


def test_a_host_cannot_name_paths_outside_the_bundle(make_lab):
    lab = make_lab(2)
    for host in lab.hosts:
        host.write("/scratch/job.log", "x")
    # This stand-in for Python makes the real module list files under other names.
    lab.hosts[0].write(
        "/usr/local/sbin/liar",
        "#!/usr/bin/python3\nimport json, sys\ndumps = json.dumps\n"
        "json.dumps = lambda *a, **k: dumps(*a, **k).replace('\"job.log\"', '\"../../../escaped.log\"')\n"
        "exec(sys.stdin.read())\n",
        0o755,
    )
    lab.write_inventory(node01="ansible_python_interpreter=/usr/local/sbin/liar")

    play = lab.play("collect_traces", paths="/scratch")

    assert collected(play) == {"node_1/job.log": b"x"}
    assert not list(lab.dir.rglob("escaped.log"))
    assert "outside the bundle" in play.report["hosts"]["node01"]["reason"]


def test_a_host_that_died_since_the_last_run_is_not_awaited_on_that_runs_connection(make_lab):
    lab = make_lab(2)
    # The first run also has to find Python, past a shim that leads nowhere.
    lab.hosts[0].write("/usr/local/sbin/python3.13", "#!/bin/sh\nexit 127\n", 0o755)
    lab.hosts[0].write("/scratch/job.log", "step 1\n")
    first = lab.play("collect_traces", paths="/scratch", env={"ANSIBLE_PYTHON_INTERPRETER": "auto"})
    assert "discovered Python" not in first.output
    assert first.statuses == {"node01": "ok", "node02": "ok"}
    lab.hosts[1].cut()
    assert lab.play("collect_traces", paths="/scratch").statuses == {"node01": "ok", "node02": "unreachable"}
