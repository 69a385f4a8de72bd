"""Tells a sentence that speaks of a fault from a line that reports one.

The scanner drops the forms that are certainly no report. What is found here may still be one, so it counts for less,
and accuses nobody.
"""

from __future__ import annotations

import re

from ..model.signature import LogKind, Signature
from ..model.verdict import Cause

_EXCEPTION = re.compile(r"(?:\w+\.)*\w*(?:[a-z]Error|Exception): ")
_REPORTS_A_FAILURE = re.compile(
    r"error|fail(?![_-]?(?:on|if))|fatal|exception|critical|abort|crash|panic|raise|detect|terminat|unhealthy|because"
    r"|due to|encountered|\bhit\b|\bwhat\(\)|\b[EF]\d{3,4} |nccl|nvrm",
    re.IGNORECASE,
)
_LEADS_TO_A_NOUN = re.compile(
    r"\b(?:after|before|about|for|of|from|on|with|like|against|an?|the|any|had|was|fix|says?|means?):? ['\"`(]?$"
    r"|['\"`]$|^(?:\d+: )? *[-*] $",
    re.IGNORECASE,
)
# Where a structured log's own message begins.
_MESSAGE_FIELD = re.compile(r"\b(?:log|msg|message|text|line|event|reason)['\"]?[:=] ?['\"]", re.IGNORECASE)
_SETS_A_VARIABLE = re.compile(r"^(?:\d+: )?(?!MESSAGE|MSG)[A-Z][A-Z_]{3,40}=")
_NAMES_A_SETTING = re.compile(
    r"(?<![\w.])[a-z_-]{2,40}[_-](?:on|if|when|list|errors|faults|strings|keywords|messages)['\"]? ?[:=] ?[^:=]*$"
)
# What a person or a model wrote.
_FREE_TEXT = re.compile(
    r"(?<![a-z])(?:prompt|completion|question|answer|notes?|notice|tip|hint|comment)s?['\"]?[:=]",
    re.IGNORECASE,
)
_RELAYED = re.compile(
    r"\[rank(?P<writer>\d+)\]:.{0,120}?(?<!\[)\b(?:rank|worker) (?P<subject>\d+)\b(?!\])"
    r".{0,60}(?:failed|raised|reported)",
    re.IGNORECASE,
)


def is_in_passing(signature: Signature, text: str) -> bool:
    if signature.log is not LogKind.JOB or signature.cause in (Cause.UNKNOWN, Cause.NONE, Cause.SCHEDULER):
        return False
    lower = text.lower()
    starts = [lower.find(phrase.lower()) for phrase in signature.phrases]
    starts += [found.start() for found in _EXCEPTION.finditer(text)]
    lead_in = text[: min((start for start in starts if start >= 0), default=0)]
    lead_in = _MESSAGE_FIELD.sub(" ", lead_in)
    if _NAMES_A_SETTING.search(lead_in):
        return True
    if failure := _REPORTS_A_FAILURE.search(lead_in):
        return bool(_FREE_TEXT.search(lead_in, 0, failure.start()))
    return any(form.search(lead_in) for form in (_LEADS_TO_A_NOUN, _SETS_A_VARIABLE, _FREE_TEXT))


def is_hearsay(signature: Signature, text: str) -> bool:
    """Whether one rank passes on a fault of another's node."""
    told = _RELAYED.search(text) if signature.cause is Cause.NODE else None
    return bool(told and told["writer"] != told["subject"])
