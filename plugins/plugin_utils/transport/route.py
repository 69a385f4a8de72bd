"""How a connection gets to its host, as `ssh -G` tells it, and the few ssh options that we add to the user's."""

from __future__ import annotations

import contextlib
import getopt
import os
import re
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import internals

_SSH_OPTIONS = "1246ab:c:e:fgi:kl:m:no:p:qstvxAB:CD:E:F:GI:J:KL:MNO:P:Q:R:S:TVw:W:XYy"
_ARGUMENT_OPTIONS = ("ssh_args", "ssh_common_args", "ssh_extra_args")
_NEEDS_SHELL = re.compile(r"[|&;<>$`]")
_KEEP_ALIVE_OFF = re.compile(r"^\s*ServerAliveInterval[\s=]+0\s*$", re.IGNORECASE | re.MULTILINE)
_CONFIG_READ = re.compile(r"^debug1: Reading configuration data (.*?)\r?$", re.MULTILINE)


@dataclass
class Route:
    """The defaults are for a connection that we know nothing about."""

    address: str = ""
    port: int = 0
    proxy: list[str] = field(default_factory=list)  # a command whose output is that of the host's SSH server
    proxy_name: str = ""  # for messages
    proxy_key: str = ""  # the same for all hosts behind one login to a jump host, or behind one other command
    proxy_template: str = ""  # the user's ProxyCommand, with %h for the host
    proxy_is_ssh: bool = False
    shares_connections: bool = False
    is_quiet: bool = False  # ssh would not say why it failed
    has_keep_alive: bool = True  # set by the user, perhaps to none


def find_route(connection: Any, timeout: float) -> Route:
    if internals.option(connection, "ssh_executable"):
        return _ask_ssh(connection, timeout)
    if connection.transport != "paramiko":
        return Route()
    route = Route(str(connection.get_option("remote_addr")), int(connection.get_option("port") or 22))
    if command := internals.option(connection, "proxy_command"):
        _set_proxy_command(route, command, {"r": str(connection.get_option("remote_user"))})
    return route


def tune_ssh(connection: Any, route: Route, timeout: float) -> None:
    words = {name: shlex.split(internals.option(connection, name) or "") for name in _ARGUMENT_OPTIONS}
    # Our data is compressed already, and ssh's -C would be the slowest stage.
    words["ssh_args"] = [word for word in words["ssh_args"] if word != "-C"]
    if route.is_quiet:
        # Of two -o options the first holds, but -q overrides both.
        words = {name: _without_quiet_flag(given) for name, given in words.items()}
        words["ssh_args"][:0] = ["-o", "LogLevel=INFO"]
    if not route.has_keep_alive:
        # Otherwise a shared connection outlives its host, and later visits wait on it.
        words["ssh_args"] += ["-o", f"ServerAliveInterval={max(1, round(timeout / 3))}"]
    for name, given in words.items():
        if given or internals.option(connection, name):
            connection.set_option(name, shlex.join(given))


def has_master(argv: list[str]) -> bool:
    options = [word.partition("=") for word in argv]
    return any(name == "ControlPath" and os.path.exists(path.strip('"')) for name, _, path in options)


def _without_quiet_flag(words: list[str]) -> list[str]:
    return [re.sub(r"^(-[46AaCKkTtXxY]*)q", r"\1", word) for word in words if word != "-q"]


def _ask_ssh(connection: Any, timeout: float) -> Route:
    program, host = str(connection.get_option("ssh_executable")), str(connection.get_option("host"))
    first, *rest = (shlex.split(internals.option(connection, name) or "") for name in _ARGUMENT_OPTIONS)
    own = {"Port": internals.option(connection, "port"), "User": internals.option(connection, "remote_user")}
    words = [*first, *(f"-o{name}={value}" for name, value in own.items() if value), *rest[0], *rest[1]]
    try:
        # -v names the files that were read, at the price of hiding their LogLevel.
        argv = [program, "-G", "-v", *_without_quiet_flag(words), host]
        told = subprocess.run(argv, input="", capture_output=True, errors="replace", timeout=timeout)
    except (OSError, subprocess.TimeoutExpired):
        return Route()
    config = {name: value for name, _, value in (line.partition(" ") for line in told.stdout.splitlines())}
    if "hostname" not in config or not config.get("port", "").isdigit():
        return Route()
    route = Route(config["hostname"], int(config["port"]))
    given, written = " ".join(words), "\n".join(map(_text_of, _CONFIG_READ.findall(told.stderr)))
    route.shares_connections = config.get("controlpersist", "no") != "no"
    route.is_quiet = words != _without_quiet_flag(words) or bool(
        re.search(r"LogLevel[\s=]+\W?(QUIET|SILENT|FATAL|ERROR)", f"{given}\n{written}", re.IGNORECASE)
    )
    route.has_keep_alive = (
        config.get("serveraliveinterval") != "0"
        or "serveraliveinterval" in given.lower()
        or bool(_KEEP_ALIVE_OFF.search(written))
    )
    if config.get("proxyjump", "none") != "none":
        *earlier, last = config["proxyjump"].split(",")
        options = [option for option in _parse_ssh([*words, host])[0] if option[0] == "-F"]
        options += [("-J", ",".join(earlier))] if earlier else []
        options.append(("-W", f"[{route.address}]:{route.port}"))
        _set_jump(route, program, options, [f"ssh://{last.removeprefix('ssh://')}"])
        route.proxy_name = "the jump host " + ",".join(map(_host_of, [*earlier, last]))
    elif config.get("proxycommand", "none") != "none":
        tokens = {"r": config.get("user", ""), "n": host, "k": config.get("hostkeyalias", host)}
        _set_proxy_command(route, config["proxycommand"], tokens)
    return route


def _set_proxy_command(route: Route, template: str, tokens: dict[str, str]) -> None:
    tokens = {"h": route.address, "p": str(route.port), "%": "%", **tokens}
    command = re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), template)
    # Ansible may have filled the host in already.
    route.proxy_template = re.sub(rf"(?<![\w.-]){re.escape(route.address)}(?![\w.-])", "%h", template)
    with contextlib.suppress(ValueError):
        program, *words = shlex.split(command)
        options, operands = _parse_ssh(words)
        if os.path.basename(program) == "ssh" and operands and not _NEEDS_SHELL.search(command):
            _set_jump(route, os.path.expanduser(program), options, operands)
            return
    route.proxy, route.proxy_key = ["/bin/sh", "-c", command], route.proxy_template
    # Its arguments may hold a key.
    route.proxy_name = f"the proxy command {os.path.basename(command.split()[0])}"


def _set_jump(route: Route, program: str, options: list[tuple[str, str]], operands: list[str]) -> None:
    options = [(flag, os.path.expanduser(value)) for flag, value in options if flag not in ("-q", "-v")]
    route.proxy = [program, *(word for option in options for word in option if word), *operands]
    route.proxy_key = repr([[option for option in options if option[0] != "-W"], operands[0]])
    route.proxy_name, route.proxy_is_ssh = f"the jump host {_host_of(operands[0])}", True


def _parse_ssh(words: list[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """The options, and the destination with its command. Options may also follow the destination."""
    try:
        before, operands = getopt.getopt(words, _SSH_OPTIONS)
        after, command = getopt.getopt(operands[1:], _SSH_OPTIONS)
    except getopt.GetoptError:
        return [], []
    return before + after, operands[:1] + command


def _host_of(destination: str) -> str:
    return destination.removeprefix("ssh://").rpartition("@")[2]


def _text_of(path: str) -> str:
    try:
        return Path(path).read_text("utf-8", "replace")
    except OSError:
        return ""
