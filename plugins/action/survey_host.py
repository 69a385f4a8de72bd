from __future__ import annotations

import functools
from typing import Any

from ..plugin_utils.bundle.records import HostRecord
from ..plugin_utils.collect.from_hosts.look_plan import keep_survey
from ..plugin_utils.collect.from_hosts.looking import finding_request
from ..plugin_utils.collect.from_hosts.places import describe, places_for
from ..plugin_utils.collect.from_hosts.receiver import FrameReceiver
from ..plugin_utils.collect.from_hosts.survey import Survey
from ..plugin_utils.collect.from_hosts.trees import Trees
from ..plugin_utils.collect.from_hosts.visit import call_module
from ..plugin_utils.run.state import Run
from ..plugin_utils.settings.collection import Collection, Filters, Looking, Places
from ..plugin_utils.transport.base import HostAction


class ActionModule(HostAction):
    _VALID_ARGS = frozenset({"request_dumps", "look"})

    def visit(self, run: Run, host: HostRecord) -> dict[str, Any]:
        places, filters = places_for(self.host_settings(Places), run.focus, host.name), run.settings(Filters)
        host.searched = describe(places)
        dump = bool(self._task.args.get("request_dumps")) and run.settings(Collection).dump_live and not run.check
        look = bool(self._task.args.get("look")) and run.settings(Looking).sample_time > 0 and not run.check
        trees = Trees(run)
        known = trees.known()
        request = {
            "known": list(known),
            "places": places,
            "include": filters.include,
            "exclude": filters.exclude,
            "request_dumps": dump,
            "job_id": run.focus.job_id,
            "live": finding_request(run, host.name, run.focus.job_id) if look else None,
        }
        survey = Survey(host, places, known, functools.partial(keep_survey, run, host.name))
        call_module(self, run, "survey_host", request, FrameReceiver(survey.on_note))
        trees.save(host.name, survey.files, survey.whole, survey.same)
        return {"files": len(survey.files)}
