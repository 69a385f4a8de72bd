import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.supervisor.model import State, alarm
from ansible_collections.gpuops.triage.plugins.plugin_utils.errors import InputError
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch import local, outcome
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch.model import Launch, Options
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch.round import Round

LAUNCH = Launch("job", "train", ["a", "b", "c"], 60)


@pytest.fixture
def current(tmp_path):
    return Round.create(tmp_path, [LAUNCH], Options())


def heard(kind, member, time=1, by=None):
    return State("boot", 1, 9, alarm=alarm(kind, member, "detail", 1, by) | {"time": time})


def test_the_earliest_of_failures_that_crossed_is_the_first(current):
    states = {"a": heard("failed", "a", 5), "b": heard("failed", "b", 4), "c": heard("failed", "a", 5)}

    assert outcome.of_members(current, LAUNCH, states, {}, None).first_failed == "b"


def test_a_dead_member_outweighs_the_failures_that_it_caused(current):
    ended = outcome.of_members(current, LAUNCH, dict.fromkeys("ab", heard("failed", "a")), {"c": "no route"}, None)

    assert (ended.status, ended.lost, ended.not_ended) == ("node_lost", ["c"], {"c": "no route"})


def test_a_pass_that_the_peers_saw_stands_when_a_member_cannot_be_asked(current):
    states = dict.fromkeys("ab", State("boot", 1, 9, 0, all_passed=True))

    assert outcome.of_members(current, LAUNCH, states, {"c": "no route"}, None).status == "pass"


def test_when_members_lose_touch_the_larger_side_is_believed_and_a_tie_names_nobody(current):
    states = {"a": heard("lost", "b", 1, by="a"), "b": heard("lost", "a", 2, by="b")}
    assert outcome.of_members(current, LAUNCH, states, {}, None).lost == []

    states["c"] = heard("lost", "a", 3, by="c")
    assert outcome.of_members(current, LAUNCH, states, {}, None).lost == ["a"]


def test_slurms_out_of_memory_is_the_commands_failure(current):
    state = heard("failed", "b")
    state.slurm = {"job": "41", "state": "OUT_OF_MEMORY"}

    ended = outcome.of_local(current, LAUNCH, state)

    assert (ended.status, ended.first_failed, ended.slurm_state) == ("fail", "b", "OUT_OF_MEMORY")


def test_sruns_output_is_split_by_task_whatever_order_slurm_gave_the_nodes(current):
    current.local_folder(LAUNCH).mkdir()
    (current.local_folder(LAUNCH) / "output.log").write_bytes(b" 0: 10: x\nsrun: y\n10: \xff\r1: z\n 0: \n10: cut")

    local.split_log(current, LAUNCH, {"0": "b", "10": "a"})

    assert current.member_log(LAUNCH, "a").read_bytes() == b"\xff\r1: z\ncut"
    assert current.member_log(LAUNCH, "b").read_bytes() == b"10: x\n\n"


def test_a_folder_keeps_to_its_round(current):
    assert Round.create(current.folder, [LAUNCH], Options()).job_id(LAUNCH) == current.job_id(LAUNCH)
    assert Round.create(current.folder / "other", [LAUNCH], Options()).job_id(LAUNCH) != current.job_id(LAUNCH)
    with pytest.raises(InputError, match="new triage_run_id"):
        Round.create(current.folder, [Launch("job", "other", ["a", "b", "c"], 60)], Options())


def test_a_node_is_never_in_two_launches(tmp_path):
    with pytest.raises(ValueError, match="member c is in a round twice"):
        Round.create(tmp_path, [LAUNCH, Launch("other", "train", ["c"], 60)], Options())
