import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

from costmodel.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(tmp_path_factory.mktemp("cache")), COSTMODEL_CC_IDLE="0"):
        yield


@pytest.fixture(scope="session")
def llvm_tool():
    """`llvm_tool("llc")` is the path of LLVM 22's llc. Without it, the test is skipped."""

    def find(name):
        return shutil.which(f"{name}-22") or pytest.skip(f"needs {name}-22 (Debian's llvm-22 and clang-22)")

    return find


@pytest.fixture(scope="session")
def llvm_bin():
    """`llvm_bin(19)` is the folder of Debian's LLVM 19. Without it, the test is skipped."""

    def find(major):
        return Path(shutil.which(f"llc-{major}") or pytest.skip(f"needs Debian's llvm-{major}")).resolve().parent

    return find


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """`cli("query", "add", "i32", "-t", "x86")` runs the command in this process."""

    def run(*arguments):
        try:
            with mock.patch.dict(os.environ):
                status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("COSTMODEL_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"no test may skip here: {report.longrepr}"
    return report
