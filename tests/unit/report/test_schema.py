import json

import jsonschema
import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.bundle.layout import FORMAT
from ansible_collections.gpuops.triage.plugins.plugin_utils.model.findings import WaitKind
from ansible_collections.gpuops.triage.plugins.plugin_utils.report.build import STATUSES
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.bisect.search import BisectResult, Status
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.cleanup.summary import _WHY_IT_SURVIVED

from tests.schema import SCHEMA, VALIDATOR, valid_report

from .samples import BAD, sample

# Each public name, with a value that it must not have.
CONTRACT = {
    "format": 2,
    f"hosts.{BAD}.status": "healthy",
    f"hosts.{BAD}.reason": "",
    "verdict.cause": "gpu",
    "verdict.action": "drain",
    "verdict.origin": BAD,
    "verdict.suspects": [BAD, BAD],
    "verdict.exclude": "",
    "faults.0.host": 3,
    "faults.0.source": None,
    "faults.0.line": "12",
    "faults.0.signature": "",
    "faults.0.cause": "symptom",
    "faults.0.count": 0,
    "faults.0.text": None,
    "flight_recorder.0.epoch": "first",
    "flight_recorder.0.outcome": "hung",
    "flight_recorder.0.culprit_ranks": ["27"],
    "flight_recorder.0.culprit_hosts": [None],
    "profile.ranks.0.rank": -1,
    "profile.ranks.0.host": 0,
    "profile.ranks.0.compute_us": -1,
    "profile.ranks.0.non_compute_us": None,
    "profile.ranks.0.idle_us": "0",
    "profile.ranks.0.overlap_pct": 101,
    "profile.stragglers": [{"rank": 50}],
    "profile.missing_ranks": "0-3",
    f"cleanup.{BAD}.killed": 8,
    f"cleanup.{BAD}.survivors": [77],
    f"cleanup.{BAD}.survivors.0.reason": "zombie",
    "job.status": "running",
    "job.attempts.0.hosts": "gpu[000-006]",
    "job.attempts.0.status": None,
    "job.attempts.0.verdict.cause": "gpu",
    "bisect.outcome": "node",
    "bisect.suspects": BAD,
    "bisect.links": [[BAD]],
    "bisect.rounds": [],
    "bisect.trials": 1.5,
}


@pytest.fixture
def report():
    found = sample().report
    del found["faults"][1:], found["profile"]["ranks"][1:]
    found["cleanup"] = {BAD: found["cleanup"][BAD]}
    return found


def test_the_schema_is_a_schema():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)


def test_every_section_passes_and_may_gain_keys():
    text = json.dumps(sample().report)
    assert valid_report(
        text.replace('"status":', '"newer": 1, "status":').replace('"format":', '"newer": 1, "format":')
    )


def test_a_section_is_needed_only_when_its_step_ran(report):
    for section in ("window", "faults", "older_faults", "flight_recorder", "profile", "cleanup", "job", "bisect"):
        del report[section]
    assert VALIDATOR.is_valid(report)


@pytest.mark.parametrize(("path", "wrong"), CONTRACT.items())
def test_a_public_name_must_be_there_and_right(report, path, wrong):
    assert VALIDATOR.is_valid(report)
    *above, key = path.split(".")
    holder = report
    for step in above:
        holder = holder[int(step) if step.isdecimal() else step]
    holder[key] = wrong
    assert not VALIDATOR.is_valid(report)
    del holder[key]
    with pytest.raises(AssertionError, match=f"'{key}' is a required property"):
        valid_report(json.dumps(report))


def test_the_schema_lists_the_values_that_the_code_has():
    def properties(name):
        return SCHEMA["$defs"][name]["properties"]

    assert SCHEMA["properties"]["format"]["const"] == FORMAT
    assert set(properties("host")["status"]["enum"]) == set(STATUSES)
    assert set(properties("epoch")["outcome"]["enum"]) == set(WaitKind)
    assert set(properties("bisect")["outcome"]["enum"]) == set(BisectResult)
    assert set(properties("bisect")["history"]["items"]["properties"]["status"]["enum"]) == set(Status)
    assert set(properties("cleanup")["survivors"]["items"]["properties"]["reason"]["enum"]) == set(_WHY_IT_SURVIVED)
