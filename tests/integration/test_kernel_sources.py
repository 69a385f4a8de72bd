"""The kernel readers against the real dmesg, journald and journalctl, on a lab host."""

import json
import os
import secrets
import shutil
import time
from collections import Counter

import pytest

from tests.conftest import require
from tests.lab import ROOT, Lab, wait_for, why_unavailable

JOURNALD = "/usr/lib/systemd/systemd-journald"
BOOT_ID = "/proc/sys/kernel/random/boot_id"
READ = """
import json
from module_utils.sources.kernel import read_kernel
sources = ((source, list(source.records)) for source in read_kernel(None, None, 30))
print(json.dumps({source.name: (source.outcome, records) for source, records in sources}))
"""


@pytest.fixture(scope="module")
def host():
    require(why_unavailable() or (None if os.path.exists(JOURNALD) else "this needs systemd's journald"))
    with Lab(1) as lab:
        (host,) = lab.hosts
        shutil.copytree(ROOT / "plugins/module_utils", host.scratch / "module_utils")
        host.write("/scratch/read.py", READ)
        host.write("/scratch/machine-id", "1" * 32 + "\n")
        host.write("/scratch/boot_id", "22222222-2222-4222-8222-222222222222\n")
        host.sh("mount -t tmpfs none /var/log && mkdir /var/log/journal")
        host.sh("[ ! -e /etc/machine-id ] || mount --bind /scratch/machine-id /etc/machine-id")
        cause_new_kernel_lines(host)
        # journald runs twice, the first time under another boot id.
        host.sh(f"mount --bind /scratch/boot_id {BOOT_ID}")
        fill_journal(host)
        host.sh(f"umount {BOOT_ID}")
        fill_journal(host)
        yield host


def cause_new_kernel_lines(host):
    """Other labs can fill the whole ring with lines that repeat. The kernel names each new port of a bridge."""
    host.sh("ip link add bridge0 type bridge")
    for _ in range(5):
        host.sh(f"ip link add v{secrets.token_hex(5)} master bridge0 type veth")


def fill_journal(host):
    host.sh("mount -t tmpfs none /run")
    host.spawn(f"echo $$ >/scratch/pid; SYSTEMD_LOG_TARGET=null exec {JOURNALD}")
    wait_for(lambda: "Journal started" in host.sh("journalctl --directory=/run/log/journal", check=False))
    host.sh("journalctl --sync && journalctl --flush && kill $(cat /scratch/pid)")
    wait_for(lambda: not host.sh("cat /proc/$(cat /scratch/pid)/cmdline", check=False))


def read(host, prefix=""):
    return json.loads(host.sh(f"{prefix} /usr/bin/python3 /scratch/read.py"))


def test_the_journal_and_the_ring_give_each_line_once(host):
    found = read(host)
    assert [outcome for outcome, _ in found.values()] == ["read"] * 3
    journal, ring, previous = (records for _, records in found.values())
    assert journal and previous
    assert all(0 < when <= time.time() for when, _ in journal + ring + previous)
    given = Counter(text for _, text in journal + ring)
    alone = read(host, "PATH=/nonexistent")
    assert (alone["journal"][0], alone["kernel"][0]) == ("absent", "read")
    held = Counter(text for _, text in alone["kernel"][1])
    # The ring is the machine's own and moves on meanwhile, so only lines that it holds once are compared.
    counts = Counter(given[text] for text, count in held.items() if count == 1)
    assert counts[1] > 0.9 * counts.total()


def test_an_ordinary_user_is_denied_the_journal(host):
    found = read(host, "setpriv --reuid=2001 --regid=2001 --clear-groups")
    assert (found["journal"], found["journal-previous-boot"]) == (["denied", []], ["denied", []])
