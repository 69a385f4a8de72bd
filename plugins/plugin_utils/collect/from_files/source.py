"""What triage_source is: a bundle, loose evidence, or an archive of either."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ...bundle.layout import Bundle
from ...errors import InputError
from ...run.state import Run
from ...scope.host_folders import is_plainly_a_host
from ...text import first_few, plural
from .bundles import take_bundle
from .loose import take_loose


def take_source(run: Run, source: Path) -> None:
    try:
        if _is_archive(source):
            _take_archive(run, source)
        else:
            _take(run, source.parent if _names_a_bundle(source) else source)
    except BaseException:
        run.bundle.discard()
        raise


def _names_a_bundle(file: Path) -> bool:
    return file.name in ("report.json", "manifest.json") and Bundle(file.parent).exists()


def _is_archive(path: Path) -> bool:
    if not os.path.isfile(path):
        return False
    from .members import is_archive  # only now, for the libraries that it brings

    return is_archive(path)


def _take(run: Run, source: Path, packed_as: str | None = None) -> None:
    if Bundle(source).exists():
        take_bundle(run, Bundle(source), packed_as or str(source))
    else:
        take_loose(run, str(source), packed_as)


def _take_archive(run: Run, archive: Path) -> None:
    from .unpack import unpack

    # Inside the new bundle, its files need no second copy, and go with it if it is begun again.
    folder = run.bundle.root / ".unpacked"
    unpacked = unpack(archive, folder)
    damage = f"{archive.name} was unpacked only in part: {first_few(unpacked.problems, '; ')}"
    if unpacked.problems:
        run.notes.append(damage)
        run.fail_later(damage, "unpacking")
    if unpacked.links:
        run.notes.append(f"{plural(len(unpacked.links), 'link')} not unpacked: {first_few(unpacked.links)}")
    run.save()
    content = _unwrapped(folder)
    try:
        if _is_archive(content):
            raise InputError(f"triage_source: {archive} holds another archive, {content.name}: unpack the outer one")
        _take(run, content, str(archive / content.relative_to(folder)))
    except InputError:
        if unpacked.problems:
            raise InputError(f"triage_source: {damage}") from None
        raise
    shutil.rmtree(folder)


def _unwrapped(path: Path) -> Path:
    """The folder or file that was packed: `tar -cf x.tar scratch/run` wraps it in folders that hold nothing else."""
    while path.is_dir() and not Bundle(path).exists() and len(inside := list(path.iterdir())) == 1:
        if is_plainly_a_host(path.name):
            break
        path = inside[0]
    return path
