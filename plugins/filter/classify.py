DOCUMENTATION = """
name: classify
short_description: Say what kind of failure a piece of log shows
description:
  - Scans text with the fault catalog and judges it as the playbooks judge a log file.
  - Hosts are known only from the names that the lines carry, unless O(host) is given.
positional: _input
options:
  _input:
    description: A job log or kernel log, as one text or as a list of lines.
    type: raw
    required: true
  host:
    description: The host that the text came from.
    type: str
  catalogs:
    description: Site catalog files on the controller, which add, change or disable signatures.
    type: list
    elements: path
"""

EXAMPLES = """
- name: Stop using a node whose test shows a hardware fault
  ansible.builtin.fail:
    msg: "{{ verdict.headline }}"
  when: verdict.cause == 'node'
  vars:
    verdict: "{{ burn_in.stderr | gpuops.triage.classify(host=inventory_hostname) }}"
"""

RETURN = """
_value:
  description:
    - The verdict, with the keys C(outcome), C(cause), C(action), C(headline), C(advice), C(reasons), C(signature),
      C(origin), C(ranks), C(code), C(suspects) and C(exclude), and the findings under C(faults).
    - C(cause) is V(node), V(network), V(application), V(scheduler), V(storage), V(unknown) or V(none).
  type: dict
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from ..module_utils.logscan.scanner import Scanner
from ..plugin_utils.analysis.analyze import analyze_gathered
from ..plugin_utils.analysis.attempt import OtherSources
from ..plugin_utils.catalog import load_catalog
from ..plugin_utils.decision.decide import decide
from ..plugin_utils.decision.listing import listed_faults
from ..plugin_utils.errors import InputError
from ..plugin_utils.model import hostlist
from ..plugin_utils.scope.scans import read_scan
from ..plugin_utils.scope.work_out import Gathered


def classify(text: Any, host: str | None = None, catalogs: str | Sequence[str] = ()) -> dict[str, Any]:
    lines = [text] if isinstance(text, str) else text
    if not isinstance(lines, Sequence) or not all(isinstance(line, str) for line in lines):
        raise InputError("classify takes a text or a list of lines, such as a command's stderr")
    catalog = load_catalog([catalogs] if isinstance(catalogs, str) else catalogs)
    scan = Scanner(catalog.for_hosts()).scan_text("text", "\n".join(lines))
    gathered = Gathered([read_scan(scan, catalog, host)])
    analysis = analyze_gathered(gathered, OtherSources(), catalog)
    verdict = decide(analysis.scope, analysis.findings)
    return {
        **verdict.as_json(),
        "exclude": hostlist.fold(verdict.suspects),
        "faults": [asdict(fault) for fault in listed_faults(analysis.findings, verdict)],
    }


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"classify": classify}
