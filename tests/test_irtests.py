"""Each file of irtests/ is a case here. One run of lit serves all the cases that were selected."""

import json
import subprocess
import sysconfig
from pathlib import Path

import pytest

from lit_files import prefix_problems

IRTESTS = Path(__file__).parents[1] / "irtests"
NAMES = sorted(
    path.relative_to(IRTESTS).as_posix()
    for path in IRTESTS.rglob("*")
    if path.suffix in (".ll", ".test") and "Inputs" not in path.relative_to(IRTESTS).parts
)


@pytest.fixture(scope="module")
def lit_results(request, tmp_path_factory):
    selected = [item.callspec.params["name"] for item in request.session.items if "lit_results" in item.fixturenames]
    out = tmp_path_factory.mktemp("lit")
    report = out / "results.json"
    lit = Path(sysconfig.get_path("scripts"), "lit")
    run = subprocess.run(
        [lit, f"-Dout={out}", "--output", report, *selected], cwd=IRTESTS, capture_output=True, text=True
    )
    assert report.exists(), run.stdout + run.stderr
    return {test["name"].partition(" :: ")[2]: test for test in json.loads(report.read_text())["tests"]}


@pytest.mark.parametrize("name", NAMES)
def test_passes_under_lit(name, lit_results):
    result = lit_results[name]
    if result["code"] == "UNSUPPORTED":
        pytest.skip(result["output"])
    if result["code"] not in ("PASS", "XFAIL"):
        pytest.fail(f"{result['code']}\n{result['output']}", pytrace=False)


@pytest.mark.parametrize("name", NAMES)
def test_prefixes_and_directives_match(name):
    assert prefix_problems((IRTESTS / name).read_text(encoding="utf-8", errors="replace")) == []
