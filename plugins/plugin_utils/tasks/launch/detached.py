"""Starts the supervisors of a round on the controller, given their list on standard input.

A fresh interpreter forks them, so that they do not each keep a copy of Ansible's memory.
"""

from __future__ import annotations

import json
import sys
from functools import partial

from ....module_utils.supervisor import control
from ....module_utils.supervisor.model import Spec
from .model import MemberAddress


def main() -> None:
    for request in json.load(sys.stdin):
        spec = Spec(**request["spec"])
        if "places" in request:
            from .srun import Srun  # its imports would slow every round of the `controller` launcher

            places = {name: MemberAddress(**place) for name, place in request["places"].items()}
            control.start(spec, partial(Srun, places=places, queue_timeout=request["queue_timeout"]), queued=True)
        else:
            control.start(spec)
