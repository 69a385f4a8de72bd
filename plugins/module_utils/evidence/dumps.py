"""Recognises a Flight Recorder dump by its first bytes."""

from __future__ import annotations

import re

from .sample import opens_json

_TOP_KEYS = rb"(?:version|entries|pg_config|pg_status|comm_lib_version|nccl_version|nccl_comm_state|triage)"
_PICKLED_TEXT = rb"(?:X.\x00\x00\x00|\x8c.)"
_MEMO = rb"(?:q.|\x94)?"
# A dump is a dictionary that opens with one of its own keys; before PyTorch 2.3 it was a bare list of entries.
_PICKLE = re.compile(
    rb"\x80[\x02-\x05](?:\x95.{8})?(?:\}" + _MEMO + rb"\(?" + _PICKLED_TEXT + _TOP_KEYS + rb"|\]" + _MEMO + rb"\(?\})",
    re.DOTALL,
)
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"' + _TOP_KEYS + rb'"\s*:')
# Another program may have saved it again, with its keys in any order.
_JSON_CALL = re.compile(rb'"collective_seq_id"\s*:\s*\d')
# A deep stack can push an entry's other keys out of the first 4 KB.
_OPENS_WITH_STACK = re.compile(rb"entries.{1,40}frames.{1,400}filename", re.DOTALL)


def looks_like_dump(head: bytes) -> bool:
    """Whether a file that begins with `head`, 4 KB or more, is a pickled or JSON dump."""
    if opens_json(head) and b"profiling_name" in head and _JSON_CALL.search(head):
        return True
    if not (_PICKLE.match(head) or _JSON.match(head)):
        return False
    return (
        b"pg_config" in head
        or b"pg_status" in head
        or b"collective_seq_id" in head  # JSON sorts its keys, so a call's many tensors come before the others.
        or (b"seq_id" in head and (b"pg_id" in head or b"profiling_name" in head))
        or bool(_OPENS_WITH_STACK.search(head, 0, 600))
    )
