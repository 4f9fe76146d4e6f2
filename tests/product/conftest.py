import contextlib
import subprocess
import sys
import time
from pathlib import Path

import pytest


class Processes:
    """Starts real `costmodel` commands, each in a session of its own, and sees what is left of them."""

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "costmodel", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, text=True, start_new_session=True, **pipes | options)

    def family(self, process):
        """The command line of each living process in its session."""
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                state, _, _, session, *_ = (folder / "stat").read_text().rpartition(")")[2].split()
                if int(session) == process.pid and state != "Z":
                    found.append((folder / "cmdline").read_text())
        return found

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.1)


@pytest.fixture
def processes():
    if not Path("/proc/self/stat").exists():
        pytest.skip("needs Linux's /proc")
    return Processes()


@pytest.fixture
def saved(tmp_path):
    """`saved("a.ll", text or bytes)` is the path of a new file."""

    def save(name, contents):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return save
