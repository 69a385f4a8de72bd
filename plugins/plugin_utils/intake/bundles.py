"""An earlier bundle, checked against its manifest and taken into a new one."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ..bundle import files, manifest
from ..bundle.layout import FORMAT, Bundle
from ..bundle.manifest import Entry, Journal
from ..bundle.records import Step, log_key
from ..errors import InputError
from ..gather.survey import is_safe_path
from ..parallel import parallel_map
from ..run.state import Run
from ..settings.evidence import Analysis, Filters
from ..text import first_few, plural
from .old_records import quoted_gathering, quoted_host, quoted_step


def take_bundle(run: Run, source: Bundle, shown_as: str) -> None:
    try:
        _refuse_newer(source)
        listed = {row["path"] for row in manifest.read_manifest(source)["files"]}
        entries = manifest.load_entries(source)
        _copy_records(source, run.bundle)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"triage_source: the bundle {shown_as} cannot be read: {error!r}") from None
    root = source.root.resolve()
    sound = parallel_map(lambda entry: _is_sound(root, entry), entries.values())
    whole = [entry for entry, intact in zip(entries.values(), sound, strict=True) if intact]
    journal = Journal(run.bundle)
    for entry in whole:
        _link_or_copy(source.root / entry.path, run.bundle.root / entry.path)
        journal.add(entry)
    journal.close()
    for trial_log in source.root.glob("trial-*.log"):
        if trial_log.is_file() and not trial_log.is_symlink():
            _link_or_copy(trial_log, run.bundle.root / trial_log.name)
    _apply_new_settings(run, whole)
    damaged = sorted((listed | set(entries)) - {entry.path for entry in whole})
    said = f"{plural(len(damaged), 'file')} missing or unlike the manifest, and left out: {first_few(damaged)}"
    section = {"source": shown_as, "intact": len(whole), "damaged": damaged}
    lines = [f"Checked against its manifest: {said if damaged else plural(len(whole), 'file') + ' intact'}"]
    run.save_step(Step("integrity", section, lines, failure=said if damaged else None))


def _refuse_newer(source: Bundle) -> None:
    written = files.read_json(source.records / "bundle.json")["format"]
    if written > FORMAT:
        raise InputError(f"triage_source: this bundle has format {written}; upgrade gpuops.triage to read it")


def _copy_records(source: Bundle, target: Bundle) -> None:
    for part in source.parts():
        for host in source.hosts(part):
            target.save_host(part, quoted_host(host))
        if gathering := source.gathering(part):
            target.save_gathering(part, quoted_gathering(gathering))
    for step in source.steps():
        if not step.name.isidentifier():
            raise ValueError(f"{step.name!r} is no section of a report")
        target.save_step(quoted_step(step))
    target.keep_catalog_files(source.catalog_files())


def _is_sound(root: Path, entry: Entry) -> bool:
    path = root / entry.path
    inside = entry.path.startswith("combined_traces/") and is_safe_path(entry.path)
    try:
        return inside and path.resolve() == path and path.is_file() and manifest.checksum(path) == entry.sha256
    except OSError:
        return False


def _link_or_copy(source: Path, target: Path) -> None:
    """A bundle's files are replaced, never written to, so two bundles can share them."""
    files.make_folder(target.parent)
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:
        shutil.copy2(source, target, follow_symlinks=False)


def _apply_new_settings(run: Run, entries: list[Entry]) -> None:
    """With other signatures or another window, the logs that the bundle holds are read again."""
    filters, catalog = run.settings(Filters), run.settings(Analysis).catalog
    window = {end: value for end in ("since", "until") if (value := getattr(filters, end)) is not None}
    run.bundle.keep_catalog_files(catalog)
    if not (window or catalog):
        return
    held = {(entry.host, log_key(entry.source)) for entry in entries}
    for part in run.bundle.parts():
        for host in run.bundle.hosts(part):
            host.scans = {
                key: one for key, one in host.scans.items() if (None if one["shared"] else host.name, key) not in held
            }
            run.bundle.save_host(part, host)
        if gathering := run.bundle.gathering(part):
            gathering.loose_scans = {key: one for key, one in gathering.loose_scans.items() if (None, key) not in held}
            if window:
                gathering.since, gathering.until = window.get("since", gathering.since), window.get("until")
                gathering.window_basis = "as given"
            run.bundle.save_gathering(part, gathering)
