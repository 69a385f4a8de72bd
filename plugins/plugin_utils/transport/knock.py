"""Asking a jump host or proxy for a host's SSH greeting, to see how far the way is open.

A failed ssh cannot tell: with ControlPersist it discards what its proxy says.
"""

from __future__ import annotations

import enum
import os
import re
import selectors
import subprocess
import time
from dataclasses import dataclass
from typing import Any

from .loss import DROPPED_HANDSHAKE, NO_ANSWER, NO_WAY, REFUSED_LOGIN, last_lines
from .patience import abandon
from .route import Route

_GREETING = re.compile(rb"(^|\n)SSH-\d")
_THROUGH_MASTER = re.compile(r"mux_client_request_|auto-mux: Trying existing master(?![^\n]*\n[^\n]*Control socket)")
_NOT_OPENED = re.compile(r"^channel \d+: open failed: (.*)", re.MULTILINE)
_MOST_OUTPUT = 1 << 18


class KnockAnswer(enum.Enum):
    HOST_GREETS = enum.auto()
    HOST_DEAD = enum.auto()  # the jump host let us in, and could not get an answer from the host
    CROWDED = enum.auto()  # the jump host dropped the handshake
    REFUSES = enum.auto()  # the jump host refused the login
    DOWN = enum.auto()  # the jump host does not answer
    NOT_FORWARDED = enum.auto()  # the jump host would not or could not try this host
    UNCLEAR = enum.auto()


@dataclass(frozen=True)
class Knock:
    found: KnockAnswer
    words: str = ""
    was_silent: bool = False

    @property
    def is_a_masters_refusal(self) -> bool:
        """A shared connection to the jump host says the same of a dead host and of one that it may not try."""
        return "Session open refused by peer" in self.words


def knock(route: Route, wait: float, own_login: bool = False) -> Knock:
    """With `own_login`, a shared connection to the jump host is not used."""
    argv = route.proxy
    if route.proxy_is_ssh:
        sharing = "ControlPath=none" if own_login else "ControlMaster=no"
        own = ("BatchMode=yes", sharing, f"ConnectTimeout={max(1, round(wait))}")
        argv = [argv[0], "-v", *(f"-o{option}" for option in own), *argv[1:]]
    # What ssh -v says once it is logged in to the last jump host.
    logged_in = re.compile(rf"channel_connect_stdio_fwd:? {re.escape(route.address)}:{route.port}\b|Sending command: ")
    pipe = subprocess.PIPE
    try:
        process: Any = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    except OSError as error:
        return Knock(KnockAnswer.UNCLEAR, str(error))
    try:
        greeted, said, silent = _listen(process, logged_in, wait, 2 * wait if route.proxy_is_ssh else wait)
    finally:
        abandon(process)
        for end in (process.stdin, process.stdout, process.stderr):
            end.close()
    if greeted:
        return Knock(KnockAnswer.HOST_GREETS)
    if route.proxy_is_ssh and (mark := logged_in.search(said)):
        return _past_the_jump_host(said[mark.end() :].partition("\n")[2], silent, wait)
    return _short_of_it(said, silent, route.proxy_is_ssh and not _THROUGH_MASTER.search(said))


def _listen(process: Any, logged_in: re.Pattern[str], wait: float, login_wait: float) -> tuple[bool, str, bool]:
    """Whether the greeting came, what the proxy said, and whether the time ran out."""
    heard = {process.stdout: b"", process.stderr: b""}
    give_up, is_in, said = time.monotonic() + login_wait, False, ""
    with selectors.PollSelector() as selector:
        for source in heard:
            selector.register(source, selectors.EVENT_READ)
        while selector.get_map() and sum(map(len, heard.values())) < _MOST_OUTPUT:
            ended = process.poll() is not None
            ready = selector.select(0.1)
            if not ready and (ended or time.monotonic() > give_up):
                return False, said, not ended
            for key, _ in ready:
                heard[key.fileobj] += (data := os.read(key.fd, 1 << 16))
                if not data:
                    selector.unregister(key.fileobj)
            if _GREETING.search(heard[process.stdout]):
                return True, said, False
            said = heard[process.stderr].decode(errors="replace")
            if not is_in and (logged_in.search(said) or "mux_client_request_" in said):
                give_up, is_in = time.monotonic() + wait, True
    return False, said, False


def _past_the_jump_host(said: str, silent: bool, wait: float) -> Knock:
    not_opened = _NOT_OPENED.search(said)
    words = last_lines(not_opened[1] if not_opened else said, 1)
    if silent:
        return Knock(KnockAnswer.HOST_DEAD, f"no answer for {wait:g} s", True)
    if "prohibited" in words or NO_WAY.search(words):
        return Knock(KnockAnswer.NOT_FORWARDED, words)
    if not_opened and NO_ANSWER.search(words):
        return Knock(KnockAnswer.HOST_DEAD, words)
    return Knock(KnockAnswer.UNCLEAR, words or "the connection was closed")


def _short_of_it(said: str, silent: bool, is_own_login: bool) -> Knock:
    words = last_lines(said, 1) or ("no answer" if silent else "the connection was closed")
    ending = last_lines(said, 3)
    if is_own_login and (not_opened := _NOT_OPENED.search(said)):
        # One jump host of several could not reach the next.
        return Knock(KnockAnswer.DOWN, last_lines(not_opened[1]))
    if is_own_login and (silent or NO_ANSWER.search(ending) or NO_WAY.search(ending)):
        return Knock(KnockAnswer.DOWN, words, silent)
    if REFUSED_LOGIN.search(ending) and "_exchange_identification" not in words:
        return Knock(KnockAnswer.REFUSES, words)
    if DROPPED_HANDSHAKE.search(ending):
        return Knock(KnockAnswer.CROWDED, words)
    return Knock(KnockAnswer.UNCLEAR, words, silent)
