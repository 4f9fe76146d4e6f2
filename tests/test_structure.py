"""What import-linter's layers leave open: circles inside a package, and reports that compute."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "costmodel").rglob("*.py")
}
COMPUTING = ("costmodel.analysis", "costmodel.tti", "costmodel.measure", "costmodel.vectorize")


def imports(path):
    """Each module with a name that is taken from it, wherever in the file."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module in MODULES:
            for name in (each.name for each in node.names):
                yield (f"{node.module}.{name}", "") if f"{node.module}.{name}" in MODULES else (node.module, name)


@pytest.fixture(scope="module")
def imported():
    return {module: list(imports(path)) for module, path in MODULES.items()}


def test_no_modules_import_each_other_in_a_circle(imported):
    graph = {module: {source for source, _ in names} - {module} for module, names in imported.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_reports_take_only_types_and_constants_from_the_analyses(imported):
    """But those of `analyze`, each of which lists one analysis that only it needs."""
    functions = [
        f"{module} imports {source}.{name}"
        for module, names in imported.items()
        for source, name in names
        if module.startswith("costmodel.report") and source.startswith(COMPUTING) and name[:1].islower()
        if not (module.startswith("costmodel.report.analysis.") and source.startswith("costmodel.analysis."))
    ]
    assert functions == []


def test_the_commonest_names_each_mean_one_thing():
    defined = Counter(
        name.lstrip("_")
        for path in MODULES.values()
        for name in re.findall(r"(?m)^(?:class )?(_?(?:Site|Plan|Node|Step))(?:[:(]| = )", path.read_text())
    )
    assert defined == dict.fromkeys(("Site", "Plan", "Step"), 1)  # A graph's node is a `Value`.
