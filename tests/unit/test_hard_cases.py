"""Whole situations in which single lines mislead."""

import json

import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.errors import InputError

from tests import hard_cases
from tests.evidence import analyze_here


@pytest.mark.parametrize("name", hard_cases.CASES)
def test_hard_case(tmp_path, name):
    hard_cases.write({name: hard_cases.CASES[name]}, tmp_path)
    expected = json.loads((tmp_path / name / "expected.json").read_text())
    source = tmp_path / name / "input" / expected.get("give", "")
    if expected.get("may_refuse"):
        with pytest.raises(InputError, match="no logs, dumps or traces"):
            analyze_here(source, tmp_path)
        return
    report, summary = analyze_here(source, tmp_path)
    verdict = report["verdict"]
    assert report["notes"] == [] and verdict["cause"] in expected["cause"], summary
    assert expected.get("suspects_any") or verdict["suspects"] == expected["suspects"], summary
    assert verdict["action"] != expected.get("action_not")
    summary = summary.replace(str(tmp_path), "")
    assert all(text in summary for text in expected.get("says", ())), summary
    assert not any(text in summary for text in expected.get("never", ())), summary
    if "profile_ranks" in expected:
        assert [rank["rank"] for rank in report["profile"]["ranks"]] == expected["profile_ranks"]
