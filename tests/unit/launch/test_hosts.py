"""When the controller gives a member up."""

import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch import hosts
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch.model import Launch, Options
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch.round import Round

LONG_SILENT = {"silent_since": 100, "updated": 170}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        pytest.param({"silent_since": 150, "updated": 170}, {"updated": 170}, [], id="not silent for long"),
        pytest.param(LONG_SILENT, {"updated": 170}, ["a"], id="its peer runs unlinked"),
        pytest.param(LONG_SILENT, {"done": True, "updated": 900}, [], id="not tried since its peer ended"),
        pytest.param(LONG_SILENT, {"done": True, "updated": 160}, ["a"], id="tried since its peer ended"),
        pytest.param(LONG_SILENT, {"silent_since": 150, "updated": 170}, [], id="its peer may yet vouch"),
        pytest.param(LONG_SILENT, LONG_SILENT, ["a", "b"], id="all silent"),
    ],
)
def test_only_a_member_that_nobody_can_vouch_for_is_given_up(tmp_path, first, second, expected):
    launch = Launch("job", "train", ["a", "b"], 0)
    current = Round.create(tmp_path, [launch], Options(patience=60))
    current.set_note("member", "a", value=first)
    current.set_note("member", "b", value=second)

    assert hosts.overdue(current, launch) == expected
