"""Why a host could not be used, and whose failure that was."""

from __future__ import annotations

import enum
import re

from ...module_utils.quoting import quote

REFUSED_LOGIN = re.compile(
    r"Permission denied|Access denied|Authentication fail|Failed to authenticate|Too many authentication"
    r"|Host key verification failed|host key mismatch|IDENTIFICATION HAS CHANGED|pam_slurm|pam_nologin|no active jobs"
    r"|account has expired|incorrect (username/)?password|Bad configuration option|Bad owner or permissions"
    r"|Unable to negotiate",
    re.IGNORECASE,
)
# What sshd's MaxStartups looks like, and a proxy that ends early.
DROPPED_HANDSHAKE = re.compile(
    r"(kex|ssh)_exchange_identification|Connection (closed|reset) by \S+ port \d+|MaxStartups|SSH protocol banner"
)
NO_ANSWER = re.compile(
    r"Connection refused|timed out|No route to host|Host is (down|unreachable)|Unable to connect to port", re.IGNORECASE
)
NO_WAY = re.compile(
    r"Could not resolve|Name or service not known|name resolution|nodename nor servname|Network is unreachable"
)
_CHATTER = re.compile(
    r"debug\d: |OpenSSH_\d|Warning: Permanently added |Authenticated to |Transferred: |Bytes per second"
    r"|Killed by signal|stdio forwarding failed|ControlSocket .* already exists"
)
_ANSIBLES_WORDS = re.compile(r"Failed to connect to the host via \w+:|Data could not be sent to remote .*? over ssh:")


class Blame(enum.Enum):
    HOST = enum.auto()  # shown to be dead or stuck
    ACCESS = enum.auto()  # it refused the login, or answered and could not run the module
    ROUTE = enum.auto()  # not shown to be the host's own


class HostLost(Exception):
    """The host cannot be used any more in this run. `status` is unreachable, timeout or failed."""

    def __init__(self, status: str, reason: str, blame: Blame = Blame.ACCESS) -> None:
        super().__init__(reason)
        self.status, self.blame = status, blame


def last_lines(text: str, count: int = 2) -> str:
    lines = (line.strip() for line in _ANSIBLES_WORDS.sub("", quote(text.strip())).splitlines())
    return "; ".join([line for line in lines if line and not _CHATTER.match(line)][-count:])[-400:]
