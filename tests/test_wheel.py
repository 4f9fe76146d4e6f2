"""A wheel built from this checkout holds everything, and works away from it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target"]
    subprocess.run([*install, folder / "site", *folder.glob("*.whl")], check=True)
    return folder / "site"


def costmodel(site, *arguments):
    """The wheel's own script. PYTHONPATH comes before the editable install, which supplies only the dependencies."""
    environment = os.environ | {"PYTHONPATH": str(site)}
    command = [site / "bin/costmodel", *arguments]
    return subprocess.run(command, cwd=site.parent, env=environment, capture_output=True, text=True)


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in paths}


def test_every_file_of_the_package_and_every_table_is_inside(site):
    expected = contents(ROOT / "costmodel") | {f"targets/{name}" for name in contents(ROOT / "targets")}
    assert {"py.typed", "targets/measured/gfx1201.json"} <= expected == contents(site / "costmodel")


def test_it_prices_from_its_own_tables_and_compiles(site):
    listed = json.loads(costmodel(site, "targets", "list", "--format", "json").stdout)
    assert {Path(target["path"]).parent for target in listed} == {site / "costmodel/targets"}
    query = costmodel(site, "query", "reduce.add", "v8i1", "-t", "gfx1201", "--format", "json")
    assert json.loads(query.stdout)["cost"] == 32
    (site.parent / "add.ll").write_text("define i32 @f(i32 %a, i32 %b) {\n  %c = add i32 %a, %b\n  ret i32 %c\n}\n")
    measured = costmodel(site, "measure", "add.ll", "-t", "aarch64", "--format", "json")
    assert json.loads(measured.stdout)["functions"][0]["instructions"] == 1


def test_calibration_leaves_the_installed_tables_alone(site):
    rows = site / "costmodel/targets/measured/aarch64.json"
    before = rows.read_bytes()
    refused = costmodel(site, "targets", "calibrate", "aarch64", "--only", "add i32", "--no-cycles")
    assert refused.returncode == 2
    assert "installed tables are never changed" in refused.stderr
    assert rows.read_bytes() == before
