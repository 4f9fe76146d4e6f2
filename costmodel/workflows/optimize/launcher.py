"""`cc`: run the user's command as it is, and then replace its object file if we can make a faster one.

So the diagnostics, the dependency file and the exit status are always the compiler's own, and whatever goes wrong on
our side leaves its object in place.
"""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from costmodel.errors import InputError
from costmodel.llvm.clang import Stage
from costmodel.llvm.driver import Job, UnsuitableError, job_of
from costmodel.llvm.tools import running, stop_tools

LOG_VARIABLE = "COSTMODEL_CC_LOG"
"""Names a file to append to; `1` or `-` is standard error."""


def launch(command: Sequence[str]) -> int:
    """The compiler's exit status. A command that is not ours to improve replaces this process."""
    try:
        job = job_of(command)
    except (UnsuitableError, InputError, OSError) as reason:
        _log(f"{' '.join(command)}: passed on, since {getattr(reason, 'message', reason)}")
        return _become(command)
    pool = ThreadPoolExecutor(1)
    try:
        with running(command, close_fds=False) as compiler:
            loops = pool.submit(job.ir, Stage.LOOPS)
            with suppress(Exception):  # While both run. A failure shows again below.
                import costmodel.workflows.optimize.screening  # noqa: F401
            status = compiler.wait()
        if status:
            return status if status > 0 else 128 - status
        try:
            _improve(job, loops, lambda line: _log(f"{job.source}: {line}"))
        except Exception as error:
            _log(f"{job.source}: kept clang's object, since {getattr(error, 'message', None) or repr(error)}")
        return 0
    finally:
        stop_tools()
        pool.shutdown(wait=False)


def _become(command: Sequence[str]) -> int:
    sys.stdout.flush()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the compiler would inherit that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], list(command))
    except OSError as error:
        print(f"costmodel: error: cannot run {command[0]!r}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126


def _improve(job: Job, loops: Future[str], log: Callable[[str], None]) -> None:
    from costmodel.ir.parser import parse_normalised
    from costmodel.workflows.optimize.screening import may_gain

    base = parse_normalised(loops.result(), job.source)
    if not (functions := list(filter(may_gain, base.functions))):
        return log("no reductions")
    from costmodel.llvm.child import start_early

    start_early()
    from costmodel.ir.demangling import demangled
    from costmodel.tables.selection import TargetRequest
    from costmodel.workflows.optimize.run import Rival, optimize_functions

    rival = Rival(
        lambda: parse_normalised(job.ir(Stage.COMPLETE), job.source),
        lambda text: parse_normalised(job.optimized(text), job.source),
    )
    result = optimize_functions(base, TargetRequest(warn=log).assign(base, functions), rival, warn=log)
    kept = [each for each in result.functions if not each.reason]
    if kept:
        job.write_output(result.text)
    for each in result.functions:
        done = f"{each.before:.1f} to {each.after:.1f} cycles" if not each.reason else f"clang's, since {each.reason}"
        log(f"{demangled(each.name)}: {done}")
    return log(f"improved {len(kept)} of {len(result.functions)} functions with reductions")


def _log(line: str) -> None:
    """One write a line, so that the lines of parallel compilations stay whole."""
    if not (place := os.environ.get(LOG_VARIABLE)) or place == "0":
        return
    data = f"costmodel cc: {line}\n".encode(errors="backslashreplace")
    with suppress(OSError), open(2 if place in ("1", "-") else place, "ab", 0, closefd=place not in ("1", "-")) as file:
        file.write(data)
