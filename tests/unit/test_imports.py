"""The packages under plugins/ import one way. Imports inside functions and for type checking count too."""

import ast
import graphlib
from collections import defaultdict
from importlib.util import resolve_name

import pytest

from tests.lab import ROOT


def package_of(module):
    """plugins.plugin_utils.report.html.page is in plugin_utils.report, and a lone module is its own package.

    Each task, and each way to collect, counts as a package.
    """
    parts = module.split(".")[1:]
    return ".".join(parts[: 3 if parts[1:2] in (["tasks"], ["collect"]) else 2])


@pytest.fixture(scope="module")
def imports():
    """For each package, the others that it imports, each with one place where it does."""
    found = defaultdict(dict)
    for path in ROOT.glob("plugins/**/*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts
        own = package_of(".".join(parts))
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                module = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                for other in {package_of(f"{module}.{alias.name}") for alias in node.names} - {own}:
                    found[own][other] = f"{path.relative_to(ROOT)}:{node.lineno}"
    return dict(found)


@pytest.mark.parametrize("side", ["plugin_utils", "module_utils"])
def test_no_packages_import_one_another(imports, side):
    assert "plugin_utils.bundle" in imports["plugin_utils.report"]
    try:
        graphlib.TopologicalSorter({own: others for own, others in imports.items() if own.startswith(side)}).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        pytest.fail("\n".join(f"{imports[b][a]} imports {a}" for a, b in zip(cycle, cycle[1:], strict=False)))


def test_host_code_imports_only_host_code_and_nothing_imports_an_entry_point(imports):
    for own, others in imports.items():
        allowed = ("module_utils.",) if own.startswith("module") else ("module_utils.", "plugin_utils.")
        assert {place for other, place in others.items() if not other.startswith(allowed)} == set()


def test_the_decision_reads_only_the_model_and_analyses_do_not_call_it(imports):
    assert set(imports["plugin_utils.decision"]) <= {"plugin_utils.model", "plugin_utils.text"}
    assert "plugin_utils.decision" not in imports["plugin_utils.analysis"] | imports["plugin_utils.scope"]
