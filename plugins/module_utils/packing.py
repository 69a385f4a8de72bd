"""A module's request or result as one string."""

from __future__ import annotations

import base64
import json
import zlib
from typing import Any


def pack_argument(value: Any) -> str:
    """Ansible takes seconds over a structure of 50,000 items, and no time over one string."""
    return base64.b64encode(zlib.compress(json.dumps(value).encode(), 1)).decode()


def unpack_argument(packed: str) -> Any:
    return json.loads(zlib.decompress(base64.b64decode(packed)))
