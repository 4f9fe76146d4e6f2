"""Persistent workers do a launcher's work, and never get in its way."""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers need Linux's abstract sockets")

ASK = (
    "import os, sys; from costmodel.workflows.build import workers; print(workers.run(sys.argv[1], eval, sys.argv[2]))"
)
PID = "__import__('os').getpid()"


def processes_with(cache):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            found += [int(path.parent.name)] * (f"XDG_CACHE_HOME={cache}\0".encode() in path.read_bytes())
    return found


def ends(pid):
    with suppress(OSError):
        for _ in range(3000):
            if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z"):
                return True
            time.sleep(0.02)
        return False
    return True


@pytest.fixture
def cache(tmp_path):
    yield tmp_path / "cache"
    for pid in processes_with(tmp_path / "cache"):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@pytest.fixture
def start(cache):
    def run(expression, tools="tools", cwd=None, pass_fds=(), **env):
        env = os.environ | {"XDG_CACHE_HOME": str(cache), "COSTMODEL_CC_IDLE": "600"} | env
        command, pipe = [sys.executable, "-c", ASK, tools, expression], subprocess.PIPE
        return subprocess.Popen(command, env=env, cwd=cwd, stdout=pipe, stderr=pipe, text=True, pass_fds=pass_fds)

    return run


def answer(process):
    return process.communicate(timeout=60)[0].strip()


def wait_until_idle(pid):
    """That is when a socket of its own listens."""
    for _ in range(3000):
        with suppress(OSError):
            own = {os.readlink(each)[8:-1] for each in Path(f"/proc/{pid}/fd").iterdir()}
            lines = map(str.split, Path("/proc/net/unix").read_text().splitlines())
            if any(each[3] == "00010000" and each[6] in own for each in lines):
                return
        time.sleep(0.02)
    pytest.fail("the worker does not listen")


@pytest.fixture
def worker(start, cache):
    answer(start("0")), answer(start("0"))
    [pid] = processes_with(cache)
    wait_until_idle(pid)
    return pid


def test_a_command_on_its_own_leaves_no_process(start, cache):
    assert (answer(start("6 * 7")), processes_with(cache)) == ("42", [])


def test_a_worker_has_the_folder_and_environment_of_each_launcher(start, worker, tmp_path):
    asked = start(f"{PID}, __import__('os').getcwd(), __import__('os').getenv('WORD')", cwd=tmp_path, WORD="new")
    assert answer(asked) == repr((worker, str(tmp_path), "new"))


@pytest.mark.parametrize("other", [{"tools": "upgraded"}, {"COSTMODEL_CC_IDLE": "0"}])
def test_who_works_alone(start, worker, other):
    assert answer(own := start(PID, **other)) == str(own.pid)


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL])
def test_a_worker_that_does_not_answer_is_passed_over(start, worker, number):
    os.kill(worker, number)
    assert answer(own := start(PID)) == str(own.pid)


def test_a_worker_that_dies_at_work_loses_nothing(start, worker):
    assert answer(start(f"42 if {PID} != {worker} else __import__('os').abort()")) == "42"


def test_an_error_is_raised_in_the_launcher(start, worker):
    assert "ZeroDivisionError" in start("1 / 0").communicate(timeout=60)[1]


def test_a_busy_worker_keeps_nobody_waiting_and_ends_with_its_launcher(start, worker, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with start(f"open({str(tmp_path / 'fifo')!r}).read()") as first, open(tmp_path / "fifo", "w"):
        assert answer(second := start(PID)) == str(second.pid)
        first.kill()
        assert ends(worker)


def test_a_worker_holds_no_pipe_of_the_build_and_ends_when_idle(start, cache):
    reading, writing = os.pipe()
    answer(start("0")), answer(start("0", pass_fds=[writing]))
    os.close(writing)
    assert select.select([reading], [], [], 60)[0]
    [pid] = processes_with(cache)
    os.kill(pid, signal.SIGKILL)
    assert ends(pid)
    answer(start("0", COSTMODEL_CC_IDLE="1")), answer(start("0", COSTMODEL_CC_IDLE="1"))
    assert all(map(ends, processes_with(cache)))


def test_a_workers_object_is_the_launchers_own(cc, cache, kernels, llvm_tool, tmp_path):
    def build(flag, **env):
        done = cc(llvm_tool("clang"), "-O2", flag, "-c", kernels, env={"PYTHONPROFILEIMPORTTIME": "1"} | env)
        assert "improved" in done.log
        return "vectorize" in done.stderr, (tmp_path / "kernels.o").read_bytes()

    for flag in ("-g", "-fPIC"):
        build(flag, COSTMODEL_CC_IDLE="600")
    wait_until_idle(*processes_with(cache))
    has_loaded, theirs = build("-fno-unroll-loops", COSTMODEL_CC_IDLE="600")
    assert (has_loaded, build("-fno-unroll-loops", XDG_CACHE_HOME=str(tmp_path / "other"))) == (False, (True, theirs))
