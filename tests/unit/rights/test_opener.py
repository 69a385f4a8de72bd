"""Nothing is read on a user's behalf that the user could not read."""

import ctypes
import glob
import os
import struct
import subprocess
import time

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils import deadline
from ansible_collections.gpuops.triage.plugins.module_utils.evidence.finder import Place, find
from ansible_collections.gpuops.triage.plugins.module_utils.evidence.kinds import Kinds
from ansible_collections.gpuops.triage.plugins.module_utils.rights.folder import NotTheirsToRead
from ansible_collections.gpuops.triage.plugins.module_utils.rights.opener import Opener, Origin, open_file
from ansible_collections.gpuops.triage.plugins.module_utils.rights.patterns import Expansion
from hypothesis import given
from hypothesis import strategies as st

from .support import OPERATOR, OTHER, OWNER, SECRET, file, folder, link, run_as

READERS = pytest.mark.parametrize("reader", [0, OPERATOR], ids=["root", "an operator"])


def is_read(path, chosen_by=""):
    try:
        open_file(path, Origin(chosen_by)).close()
    except NotTheirsToRead:
        return False
    return True


def search(*places):
    """The files found, and the paths refused."""
    listing = find(list(places), Kinds(), 30)
    refused = {one.source for one in listing.skipped if one.reason.startswith("refused") and one.is_problem}
    return {one.relative for one in listing.files}, refused, str(listing.skipped)


@READERS
def test_a_users_links_reach_only_what_the_user_can(top, reader):
    job, tmp = folder(top / "job", OWNER), folder(top / "tmp", 0, 0o1777)
    private, secret = folder(top / "private", reader, 0o700), file(top / "secret", reader)
    hidden, public = file(private / "open.log", reader, 0o644), file(top / "public", 0, 0o644)
    os.link(secret, job / "hard")
    os.link(secret, tmp / "hard")
    os.link(public, tmp / "hard_public")
    os.link(link(top / "roots_link", hidden, 0), tmp / "hard_link_to_a_link", follow_symlinks=False)
    refused = [
        link(job / "file", secret),
        link(job / "relative", "../secret"),
        link(job / "behind_a_closed_folder", hidden),
        link(job / "folder", private) / "open.log",
        link(job / "chain", "file"),
        link(job / "made_by_a_containers_root", secret, 0),
        link(job / "through_roots_link", top / "roots_link"),
        link(job / "environment", "/proc/self/environ"),
        link(job / "maps", "/proc/self/maps"),
        link(job / "magic", f"/proc/self/root{public}"),
        link(tmp / "file", secret),
        *(job / "hard", tmp / "hard", tmp / "hard_link_to_a_link"),
    ]
    read = [
        link(job / "own", file(folder(top / "home", OWNER) / "a", OWNER, 0o644)),
        link(job / "public", public),
        file(job / "from_a_container", 0, 0o644),
        file(tmp / "the_readers_own", reader),
        *(tmp / "hard_public", top / "roots_link", secret, hidden),
    ]
    assert run_as(reader, lambda: [path for path in refused + read if is_read(path)]) == read
    chosen = [secret, hidden, public]
    for user in (str(OWNER), "no-such-user"):
        assert run_as(reader, lambda user=user: [path for path in chosen if is_read(path, user)]) == [public]


@READERS
def test_groups_and_access_lists_count(top, reader):
    def with_entry(path, mode, bits):
        entries = [(1, 6, 0), (2, bits, OWNER), (4, 0, 0), (16, 4, 0), (32, mode & 7, 0)]
        packed = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
        os.setxattr(file(path, reader, mode), "system.posix_acl_access", packed)
        return path

    granted, denied = with_entry(top / "granted", 0o600, 4), with_entry(top / "denied", 0o644, 0)
    by_group = file(top / "by_group", reader, 0o640)
    os.chown(by_group, reader, 65534)
    asked = [(granted, OWNER), (denied, OWNER), (by_group, "nobody"), (by_group, OWNER)]
    assert run_as(reader, lambda: [is_read(path, str(user)) for path, user in asked]) == [True, False, True, False]


def test_private_folders_are_searched_for_their_own_users(top):
    project = folder(top / "project", OTHER, 0o3777)
    file(project / "members.log", OWNER)
    mine = folder(project / "member", OWNER, 0o700)
    link(mine / "link.log", file(folder(top / "home", OWNER, 0o700) / "own.log", OWNER))
    file(folder(mine / "container", OPERATOR, 0o700) / "c.log", OPERATOR)
    # Its user can rename this, but could not have read it.
    file(folder(mine / "torch_profiler", 0, 0o700) / "private-name.log")
    link(mine / "others.log", file(top / "others", OTHER))
    file(folder(top / "roots", 0, 0o700) / "r.log")
    link(mine / "logs", top / "roots")

    found, refused, said = search(Place(str(project)), Place(str(top / "roots")))

    assert found == {"members.log", "member/link.log", "member/container/c.log", "r.log"}
    assert refused == {f"{mine}/{name}" for name in ("torch_profiler", "others.log", "logs")}
    assert "private-name" not in said
    assert search(Place(str(mine / "torch_profiler")))[0] == {"private-name.log"}


def test_a_file_of_roots_in_a_users_folder_is_read_when_the_operator_names_it(top):
    logs = folder(top / "slurm", OWNER)
    own, secret = file(logs / "slurmd.log"), file(top / "secret")
    os.link(secret, logs / "hard.log")
    others = [logs / "hard.log", link(logs / "link.log", own), link(top / "by_link", logs) / "slurmd.log"]

    (found,) = find([Place(str(own))], Kinds(), 30).files

    with open_file(own, list(found.origin)) as log:
        assert log.read() == SECRET.encode()
    for place in (*(Place(str(path)) for path in (logs, logs / "*.log", *others)), Place(str(own), chosen_by="nobody")):
        assert not search(place)[0]


def test_a_users_hard_link_is_read_in_their_own_folder_that_a_group_shares(top):
    job = folder(top / "job", OWNER, 0o775)
    os.link(file(top / "own", OWNER), job / "own.log")
    os.link(file(top / "others", OTHER), job / "others.log")
    assert search(Place(str(job)))[:2] == ({"own.log"}, {f"{job}/others.log"})


def test_a_member_reads_their_own_private_files_in_a_projects_folder(top):
    project = folder(top / "project", OTHER, 0o3777)
    file(project / "mine.log", OPERATOR)
    file(folder(project / "run", OPERATOR, 0o700) / "deep.log", OPERATOR)
    secret = file(top / "secret", OPERATOR)
    link(project / "link.log", secret, OTHER)
    os.link(secret, project / "hard.log")

    found, refused, _ = run_as(OPERATOR, lambda: search(Place(str(project))))

    assert found == {"mine.log", "run/deep.log"}
    assert refused == {f"{project}/link.log", f"{project}/hard.log"}


@pytest.mark.parametrize("pattern", ["*/*.log", "**/*.log", "**", "logs/*", "logs/private-name.log", "l*/*.log"])
@pytest.mark.parametrize("mode", [0o700, 0o711])
def test_a_glob_lists_no_private_folder(top, pattern, mode):
    file(folder(top / "private", 0, mode) / "private-name.log")
    link(folder(top / "job", OWNER) / "logs", top / "private")
    found, refused, said = search(Place(f"{top}/job/{pattern}", named_log=True))
    assert refused and not found
    assert "private-name" not in said or "private-name" in pattern


def test_a_users_path_is_not_filled_in_from_our_environment(top, monkeypatch):
    monkeypatch.setenv("PRIVATE", "a-private-value")
    assert "a-private-value" not in search(Place(f"{top}/$PRIVATE*", chosen_by=str(OWNER)))[2]


def test_a_link_swapped_in_at_full_speed_is_never_followed(top):
    private = folder(top / "private", 0, 0o700)
    file(private / "a.log")
    job = folder(top / "job", OWNER)
    file(folder(job / "logs", OWNER) / "a.log", OWNER, text="mine")
    link(job / "other", private), link(job / "logs/other", private / "a.log")

    def swap():
        exchange, here = ctypes.CDLL(None).renameat2, -100
        logs = os.open(job / "logs", os.O_RDONLY)
        yield
        while True:
            exchange(here, bytes(job / "logs"), here, bytes(job / "other"), 2)
            exchange(logs, b"a.log", logs, b"other", 2)
            exchange(here, bytes(job / "logs"), here, bytes(job / "other"), 2)

    swapping, seen = deadline.in_child(swap, 30), set()
    next(swapping)
    enough = time.monotonic() + 0.5
    while time.monotonic() < enough or not {b"mine", "refused"} <= seen:
        assert time.monotonic() < enough + 30
        try:
            with open_file(job / "logs/a.log") as log:
                seen.add(log.read())
        except OSError as error:
            seen.add("refused" if isinstance(error, NotTheirsToRead) else "changed")
    swapping.close()
    assert SECRET.encode() not in seen


def test_where_root_is_squashed_it_reads_as_the_folders_owner(top):
    file(folder(folder(top / "job", OWNER, 0o700) / "logs", OWNER, 0o700) / "a.log", OWNER)

    def squashed():
        header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        libc = ctypes.CDLL(None)
        libc.capget(header, sets)
        sets[0] = sets[1] = sets[1] & ~0b110  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH
        assert libc.capset(header, sets) == 0 and not os.path.exists(top / "job/logs")
        return search(Place(str(top)))[0], os.geteuid()

    assert deadline.call(squashed, 60) == ({"job/logs/a.log"}, 0)


def test_a_containers_files_are_reached_through_its_process(top):
    inside = folder(top / "inside")
    become = f"setpriv --reuid={OWNER} --regid={OWNER} --clear-groups"
    script = f"mount -t tmpfs none {inside}; exec {become} sh -c 'echo x > {inside}/dump; echo; read _'"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", script], **pipes) as process:
        process.stdout.readline()
        root = f"/proc/{process.pid}/root"
        assert [is_read(f"{root}{inside}/dump", str(user)) for user in (OWNER, OTHER)] == [True, False]
        assert not is_read(f"{root}{file(top / 'secret')}")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("tree")
    for name in ("a/x.log", "a/b/y.log", "a/.h/x.log", "a/.x.log", "b/[x].log", "x.log"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / "b/link.log").symlink_to("absent")
    return root


@given(st.lists(st.sampled_from(["a", "b", "*", "**", "?", ".*", "*.log", "x.log", "[ab]", "[[]x].log"]), max_size=4))
def test_globs_match_as_the_standard_librarys_do(tree, parts):
    pattern = "/".join([str(tree), *parts])
    # Before Python 3.13, `file/**` and `absent/**` match themselves.
    expected = {path.rstrip("/") for path in glob.glob(pattern, recursive=True) if os.path.lexists(path)}
    assert Expansion(Opener(), pattern, Origin()).matches == sorted(expected)
