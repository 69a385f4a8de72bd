from __future__ import annotations

from pathlib import Path
from typing import Any

from ..plugin_utils.collect.from_files.source import take_source
from ..plugin_utils.run.state import Run
from ..plugin_utils.settings.common import Source
from ..plugin_utils.transport.base import ControllerAction


class ActionModule(ControllerAction):
    def perform(self, run: Run) -> dict[str, Any]:
        take_source(run, Path(str(run.settings(Source).source)))
        return {}
