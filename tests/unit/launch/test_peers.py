"""The supervisors' tree, on real loopback sockets. The tests make the beats, so that nothing depends on the clock."""

import json
import socket

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.supervisor.model import FAILED, Spec, alarm
from ansible_collections.gpuops.triage.plugins.module_utils.supervisor.peers import Peers, neighbour_ranks
from hypothesis import given
from hypothesis import strategies as st

SILENCE = 8


@pytest.fixture
def join():
    made = []

    def join(rank, size, ports, token="secret"):
        """`ports` gets this member's port, so parents must join before their children."""
        neighbours = [
            {"rank": other, "member": f"n{other}", "address": "127.0.0.1", "port": ports.get(other), "ssh_port": None}
            for other in neighbour_ranks(rank, size)
        ]
        spec = Spec("job", f"n{rank}", "", [], {}, 0, 0, 0, SILENCE, 0, token, rank, ports.get(rank, 0), neighbours)
        made.append(Peers(spec))
        if made[-1].socket:
            ports[rank] = made[-1].socket.getsockname()[1]
        return made[-1]

    yield join
    for peers in made:
        if peers.socket:
            peers.socket.close()


@pytest.fixture
def tree(join):
    ports = {}
    members = [join(rank, 100, ports) for rank in range(100)]
    settle(members)
    return members


def settle(members, beats=0):
    for beat in range(beats + 1):
        for peers in members if beat else ():
            peers.beat()
        for _ in range(12 if beat == beats else 1):
            for peers in members:
                peers.receive()
                peers.tell()


@given(st.integers(1, 600))
def test_the_members_form_one_tree_of_few_neighbours(size):
    links = {(rank, other) for rank in range(size) for other in neighbour_ranks(rank, size)}

    assert links == {(other, rank) for rank, other in links}
    assert sorted(rank for rank, other in links if other < rank) == list(range(1, size))
    assert max(len(neighbour_ranks(rank, size)) for rank in range(size)) <= 9


def test_a_failure_reaches_everyone_without_waiting_for_a_beat(tree):
    assert all(peers.linked for peers in tree)
    tree[99].alarm = alarm(FAILED, "n99", "exit status 1", 1)

    settle(tree)

    assert {peers.alarm["member"] for peers in tree} == {"n99"}
    assert all(peers.everyone_knows for peers in tree)


@pytest.mark.parametrize("dead", [0, 3, 99])
def test_a_death_is_noticed_in_four_beats_and_reaches_everyone_when_the_silence_is_over(tree, dead):
    living = tree[:dead] + tree[dead + 1 :]

    settle(living, beats=4)
    assert {name for peers in living for name in peers.silent} == {f"n{dead}"}
    assert not any(peers.alarm for peers in living)

    settle(living, beats=SILENCE - 4)
    assert {(peers.alarm["kind"], peers.alarm["member"]) for peers in living} == {("lost", f"n{dead}")}


def test_a_short_silence_is_forgiven(tree):
    settle(tree[1:], beats=SILENCE - 2)
    settle(tree, beats=SILENCE)

    assert not any(peers.alarm or peers.silent for peers in tree)


def test_the_death_of_a_member_that_has_passed_fails_nothing(tree):
    tree[3].passed = True
    settle(tree)
    living = tree[:3] + tree[4:]

    settle(living, beats=2 * SILENCE)

    assert not any(peers.alarm or peers.linked for peers in living)


def test_it_has_passed_only_when_every_member_has(tree):
    for peers in tree[:-1]:
        peers.passed = True
    settle(tree)
    assert not any(peers.all_passed for peers in tree)

    tree[-1].passed = True
    settle(tree)
    assert all(peers.all_passed for peers in tree)


def test_a_late_member_is_not_missed_and_learns_of_an_earlier_failure(join):
    ports = {}
    early = [join(rank, 3, ports) for rank in range(2)]
    settle(early, beats=10 * SILENCE)
    assert not any(peers.alarm or peers.linked for peers in early)
    early[1].alarm = alarm(FAILED, "n1", "exit status 1", 1)
    settle(early)
    assert not early[0].everyone_knows

    late = join(2, 3, ports)
    settle([*early, late])

    assert late.alarm["member"] == "n1"


def test_what_lacks_the_token_is_ignored(join):
    ports = {}
    first, other_run = join(0, 2, ports), join(1, 2, ports, token="another")
    other_run.alarm = alarm(FAILED, "n1", "exit status 1", 1)
    with socket.socket(type=socket.SOCK_DGRAM) as stray:
        for datagram in (b"", b"\xff" * 200, json.dumps({"rank": 1, "serial": 9, "alarm": other_run.alarm}).encode()):
            stray.sendto(datagram, ("127.0.0.1", ports[0]))

    settle([first, other_run], beats=2)

    assert first.alarm is None and not first.linked


def test_a_port_that_is_taken_only_leaves_the_members_unlinked(join):
    ports = {}
    join(0, 2, ports, token="another")
    members = [join(rank, 2, ports) for rank in range(2)]

    settle(members, beats=2 * SILENCE)

    assert not any(peers.alarm or peers.linked for peers in members)


def test_the_job_is_quiet_only_while_every_member_is(tree):
    for peers in tree[:99]:
        peers.quiet = True
    settle(tree)
    assert not any(peers.all_quiet for peers in tree)

    tree[99].quiet = True
    settle(tree)
    assert all(peers.all_quiet for peers in tree)


def test_what_the_controller_tells_any_member_reaches_all_and_is_never_taken_back(tree):
    tree[99].take_notice({"look": 7})
    tree[40].take_notice({"look": 5, "hold": 1})

    settle(tree)

    assert all(peers.notices == {"look": 7, "hold": 1} for peers in tree)
