"""The py-spy that goes to hosts which have live ranks and lack it."""

from __future__ import annotations

import base64
import contextlib
import importlib.metadata
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

from ...bundle import files

# For wheels of other architectures. The execution environment has them in the second.
_WHEEL_FOLDERS = ("~/.local/share/gpuops.triage", "/usr/share/gpuops.triage")
_ELF_MACHINES = {"x86_64": 62, "aarch64": 183, "ppc64le": 21}


def packed_py_spy(machine: str, cache: Path) -> str | None:
    """Compressed, once for all workers. None if the controller has none for that architecture."""
    if machine not in _ELF_MACHINES:
        return None
    kept = files.make_folder(cache) / machine
    with files.locked(cache / "lock"):
        if not kept.exists():
            program = next((program for program in _programs() if _runs_on(program, machine)), None)
            files.write_text(kept, base64.b64encode(_compressed(program)).decode() if program else "")
    return kept.read_text("ascii") or None


def how_to_get(machine: str) -> str:
    if machine not in _ELF_MACHINES:
        return "there is no py-spy for the host's architecture: install it on the host"
    command = f"pip download py-spy --no-deps --platform manylinux2014_{machine} -d {_WHEEL_FOLDERS[0]}"
    return f"the controller has no py-spy for {machine}: run `{command}`"


def _programs() -> Iterator[bytes]:
    installed = []
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        installed = [str(file.locate()) for file in importlib.metadata.files("py-spy") or () if file.name == "py-spy"]
    for path in filter(None, [*installed, shutil.which("py-spy")]):
        with contextlib.suppress(OSError):
            yield Path(path).read_bytes()
    for folder in _WHEEL_FOLDERS:
        for wheel in sorted(Path(folder).expanduser().glob("py_spy-*.whl"), reverse=True):
            with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(wheel) as archive:
                yield from (archive.read(name) for name in archive.namelist() if name.endswith("/scripts/py-spy"))


def _runs_on(program: bytes, machine: str) -> bool:
    return program.startswith(b"\x7fELF") and int.from_bytes(program[18:20], "little") == _ELF_MACHINES[machine]


def _compressed(program: bytes) -> bytes:
    try:
        from isal.isal_zlib import compress
    except ImportError:
        from zlib import compress
    return compress(program, 2)
