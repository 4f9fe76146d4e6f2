"""Jobs that run IR on the host. They run in the child process."""

from __future__ import annotations

import ctypes
from typing import Any

import llvmlite.binding as llvm

from costmodel.llvm import core_jobs
from costmodel.llvm.core_jobs import retarget, target_machine
from costmodel.llvm.machine import Machine


def host() -> Machine:
    return Machine(*core_jobs.host(), code_model="jitdefault")


def engine_for(text: str, machine: Machine) -> Any:
    # The engine owns its target machine, so it must not get the cached one.
    engine = llvm.create_mcjit_compiler(retarget(text, machine), target_machine.__wrapped__(machine))
    engine.finalize_object()
    return engine


def execute(text: str, calls: list[tuple[str, bytes]]) -> list[bytes]:
    engine = engine_for(text, host())
    results = []
    for name, data in calls:
        if not (address := engine.get_function_address(name)):
            raise ValueError(f"the module defines no function {name!r}")
        storage = ctypes.create_string_buffer(len(data) + 64)
        aligned = -(-ctypes.addressof(storage) // 64) * 64
        ctypes.memmove(aligned, data, len(data))
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)(aligned)
        results.append(ctypes.string_at(aligned, len(data)))
    return results
