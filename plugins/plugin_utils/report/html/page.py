"""The page, from the report. Everything that a template prints is masked and escaped on its way out."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from ...bundle.manifest import Entry
from ...bundle.records import Step
from . import bisect, chain, faults, files, nodes, profile, stacks, steps, ticket, timeline, verdict
from .pieces import Report, Section, as_typed, shown

_HERE = Path(__file__).parent


def render(report: Report, entries: Sequence[Entry], done: Sequence[Step]) -> str:
    saved = files.Saved(entries, "integrity" in report)
    sections = [
        nodes.section(report, saved),
        steps.job_section(report),
        bisect.section(report),
        timeline.section(report),
        stacks.section(report),
        chain.section(report),
        faults.section(report, saved),
        profile.section(report),
        steps.cleanup_section(report, done),
        ticket.section(report),
        files.section(report, saved),
    ]
    style, script = ((_HERE / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    return _render(
        [section for section in sections if section],
        report=report,
        verdict=verdict.view(report, done),
        style=Markup(style),
        script=Markup(script),
        # Should markup ever slip through, the browser would still run and fetch nothing.
        policy=Markup(f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; base-uri 'none'"),
    )


def _render(sections: list[Section], **values: Any) -> str:
    # Compiling is most of the cost, so a section's template is loaded only if the section is there.
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
        auto_reload=False,
    )
    environment.filters["as_typed"] = as_typed
    return environment.get_template("page.html").render(sections=sections, **values)


@jinja2.pass_eval_context  # which also keeps Jinja from applying it to the templates' own text
def _finalize(_: object, value: object) -> object:
    if value is None:
        return ""
    return shown(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
