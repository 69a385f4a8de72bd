"""Ansible repeats in a warning whatever a host prints after a module's result, secrets and control characters too."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase


class WithoutJunk(ActionBase):
    """Drops that text unread. If ansible-core renames the method, only its warning comes back."""

    def _parse_returned_data(self, res: dict[str, Any], *arguments: Any, **options: Any) -> Any:
        lines = str(res.get("stdout", "")).split("\n")
        results = [number for number, line in enumerate(lines) if line.startswith("{") and line.rstrip().endswith("}")]
        if results:
            res = res | {"stdout": "\n".join(lines[: results[-1] + 1])}
        return super()._parse_returned_data(res, *arguments, **options)
