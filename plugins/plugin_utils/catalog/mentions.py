"""Tells a sentence that speaks of a fault from a line that reports one.

The scanner drops the forms that are certainly no report. What is found here may still be one, so it counts for less,
and accuses nobody.
"""

from __future__ import annotations

import re

from ..model.signature import LogKind, Signature
from ..model.verdict import Cause

_EXCEPTION = re.compile(r"(?:\w+\.)*\w*(?:[a-z]Error|Exception): ")
# Where a structured log's own message begins.
_MESSAGE_FIELD = re.compile(r"\b(?:log|msg|message|text|line|event|reason)['\"]?[:=] ?['\"]", re.IGNORECASE)
_FAILURE_WORD = re.compile(
    r"error|fail(?![_-]?(?:on|if))|fatal|exception|critical|abort|crash|panic|raise|detect|terminat|unhealthy|because"
    r"|due to|encountered|asserted|\bhit\b|\bwhat\(\)|\b[EF]\d{3,4} |nccl|nvrm",
    re.IGNORECASE,
)
_SETTING = re.compile(
    r"(?<![\w.])[a-z_-]{2,40}[_-](?:on|if|when|list|errors|faults|strings|keywords|messages)['\"]? ?[:=] ?[^:=]*$"
    r"|\w = [\[{(]['\"]| --[a-z-]{2,40}[ =]['\"][^'\"]*$"
    r"|\b(?i:errors|faults|failures)(?: (?!detected|found)[a-z]+){1,5}: $"
)
# What a person or a model wrote, and what happened at another time or not at all.
_RETOLD = re.compile(
    r"(?<![a-z])(?:prompt|completion|question|answer|notes?|notice|tip|hint|comment)s?['\"]?[:=]"
    r"|\b(?:previous|last|earlier|prior) (?:attempt|run|job|launch|restart|exit)\b"
    r"|(?<![\w/.-])(?:injected|injecting|example)[ :]",
    re.IGNORECASE,
)
_LEADS_TO_A_NOUN = re.compile(
    r"(?i:\b(?:after|before|about|for|of|from|on|with|like|against|any|had|fix|says?|means?)| an?| the):? ['\"`(]?$"
    r"|['\"`]$|^(?:\d+: )?(?: *[-*] $|(?!MESSAGE|MSG)[A-Z][A-Z_]{3,40}=)"
)
_REST_OF_A_KEY = re.compile(r"\w+['\"]: ")
_WORD = re.compile(r"(?<![\w.\[/-])[A-Za-z][a-z]{2,}:? ")
_NAMES_A_GPU = re.compile(r"\bGPU[ #]?(?:node-)?\d{1,2}\b")
_NAMES_A_DEVICE = re.compile(
    r"\b(?:gpu|cuda|device|rank|card|link|port)[ :#=]{0,2}\d|[0-9a-f]{2}:[0-9a-f]{2}\.\d|nvml|smi\b|dcgm|health|\bwarn",
    re.IGNORECASE,
)
_FROM_THE_KERNEL = re.compile(r"NVRM|kernel|amdgpu|nvidia|\[ *\d+\.\d+\]|[0-9a-f]{4}:[0-9a-f]{2}:", re.IGNORECASE)
_RELAYED = re.compile(
    r"\[rank(?P<writer>\d+)\]:.{0,120}?(?<!\[)\b(?:rank|worker) (?P<subject>\d+)\b(?!\])"
    r".{0,60}(?:failed|raised|reported)",
    re.IGNORECASE,
)


def is_in_passing(signature: Signature, text: str) -> bool:
    if signature.cause in (Cause.UNKNOWN, Cause.NONE, Cause.SCHEDULER):
        return False
    lead_in, rest = _around_the_fault(signature, text)
    # Of the kernel's messages, people quote only those about GPUs.
    if signature.log is LogKind.KERNEL and ("GPU" not in text or _FROM_THE_KERNEL.search(text)):
        return False
    if _SETTING.search(lead_in):
        return True
    failure = _FAILURE_WORD.search(lead_in)
    if _RETOLD.search(lead_in, 0, failure.start() if failure else len(lead_in)):
        return True
    if failure or _NAMES_A_GPU.search(lead_in):
        return False
    is_a_key = bool(_REST_OF_A_KEY.match(text, len(lead_in)))
    if _LEADS_TO_A_NOUN.search(lead_in) and not is_a_key:
        return True
    # To accuse a node, it is not enough that no form of mention fits: the line has to look like a report.
    is_a_report = _FAILURE_WORD.search(rest) or _NAMES_A_DEVICE.search(text) or _EXCEPTION.search(text)
    return signature.cause is Cause.NODE and bool(_WORD.search(lead_in)) and not is_a_report


def is_hearsay(signature: Signature, text: str) -> bool:
    """Whether one rank passes on a fault of another's node."""
    told = _RELAYED.search(text) if signature.cause is Cause.NODE else None
    return bool(told and told["writer"] != told["subject"])


def _around_the_fault(signature: Signature, text: str) -> tuple[str, str]:
    """What stands before and after the signature's phrase, or the name of an exception if that comes first."""
    lower = text.lower()
    spans = [(at, at + len(phrase)) for phrase in signature.phrases if (at := lower.find(phrase.lower())) >= 0]
    start, end = min([*spans, *(found.span() for found in _EXCEPTION.finditer(text))], default=(0, 0))
    return _MESSAGE_FIELD.sub(" ", text[:start]), text[end:]
