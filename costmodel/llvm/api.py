"""What we ask of LLVM. Every function here raises `LlvmError` when LLVM refuses, dies or takes too long."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from costmodel.llvm.child import LlvmError, run
from costmodel.llvm.machine import Machine


@cache
def llvm_version() -> str:
    return str(run("core_jobs:version"))


def normalise(source: str | bytes) -> str:
    """Parse and verify text or bitcode, and return the module as LLVM prints it."""
    return str(run("core_jobs:normalise", source))


def assembly(text: str, machine: Machine, *, seconds: int | None = None) -> str:
    """What `llc -O3` makes of a module for `machine`, whatever target the module was written for."""
    return str(run("core_jobs:assembly", text, machine, seconds=seconds))


def check_machine(machine: Machine) -> None:
    """Raise unless LLVM knows the triple, the CPU and every feature."""
    said = run("core_jobs:complaints", machine)
    if unknown := re.search(r"'.*' is not a recognized \w+ for this target", said):
        raise LlvmError(unknown[0])


def execute(text: str, calls: Sequence[tuple[str, bytes]]) -> list[bytes]:
    """JIT-compile a module for the host and make each call `(function, data)`.

    Each function is `void (ptr)`. It gets a 64-byte aligned copy of its data, and what it leaves there is
    returned.
    """
    return list(run("jit_jobs:execute", text, list(calls)))
