"""The later visits to a host: reading its logs and devices, and sending its files."""

from __future__ import annotations

import os
from typing import Any, Mapping

from .entry import serve
from .sender import Wanted, send_files
from .wire import FrameOutput


def main(parameters: Mapping[str, Any]) -> dict[str, str]:
    return serve(_gather, parameters)


def _gather(request: Mapping[str, Any], output: FrameOutput) -> None:
    if request["inspect"] or request["scan"]:
        _scrape(request, output)
    send_files([Wanted(*file) for file in request["fetch"]], output, request["timeout"])


def _scrape(request: Mapping[str, Any], output: FrameOutput) -> None:
    # Imported here because a host compiles each import afresh, and a plain collection needs none of these.
    from ..logscan.scanner import LogFile, Scanner
    from ..sources.devices import read_devices
    from ..sources.kernel import read_kernel

    scanner = Scanner(request["catalog"])
    timeout, since, until, kernel_log = (request[key] for key in ("timeout", "since", "until", "kernel_log"))
    if request["inspect"]:
        if kernel_log is True:
            for source in read_kernel(since, until, timeout):
                scan = scanner.scan_records(source.name, source.records, since, until)
                output.note("kernel", {**scan, "outcome": source.outcome, "reason": source.reason})
        elif kernel_log:
            output.note("kernel", scanner.scan_file(os.path.expanduser(kernel_log), timeout, since, until))
        output.note("devices", read_devices(timeout))
    logs = [LogFile(path, since, until, origin=origin) for _, path, origin in request["scan"]]
    for (number, *_), scan in zip(request["scan"], scanner.scan_files(logs, timeout)):
        output.note("scan", scan, number)
