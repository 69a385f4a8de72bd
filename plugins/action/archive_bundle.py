from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleError

from ..module_utils.quoting import quote
from ..plugin_utils.bundle.archive import Refused, copy_bundle
from ..plugin_utils.remote.base import ControllerAction
from ..plugin_utils.remote.channel import Channel, Silence
from ..plugin_utils.remote.terminal import say
from ..plugin_utils.run.state import Run
from ..plugin_utils.settings.archive import Archive
from ..plugin_utils.settings.common import Hosts
from ..plugin_utils.text import printable


class ActionModule(ControllerAction):
    _requires_connection = True

    def perform(self, run: Run) -> dict[str, Any]:
        archive = run.settings(Archive)
        # The copy belongs to the login user, whatever the play's `become` says.
        self._connection.become = None
        self._channel = Channel(self._connection, run.settings(Hosts).timeout)
        try:
            location = f"{archive.host}:{copy_bundle(run.bundle, self._shell, str(archive.dir))}"
        except (Refused, Silence, AnsibleError, OSError) as error:
            # Not yet a failure of the task, so that the verdict is still published.
            reason = " ".join(quote(str(error)).split())
            return {"failure": printable(f"the bundle was not archived to {archive.host}:{archive.dir}: {reason}")}
        say(f"Archived: {location}")
        return {"changed": True, "location": location}

    def _shell(self, command: str, data: bytes) -> tuple[int, bytes, bytes]:
        with self._channel.watching(None):
            ended: tuple[int, bytes, bytes] = self._connection.exec_command(command, in_data=data, sudoable=False)
        return ended
