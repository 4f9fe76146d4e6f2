"""Jobs that time code on the host, with no performance counters. They run in a copy of the child process.

A loop runs for some microseconds between two runs of a chain of multiplies, whose cycles are known. That cancels the
processor's speed of the moment. Noise can only make a round longer, so a time is taken from the shortest rounds.
"""

from __future__ import annotations

import ctypes
import mmap
import time
from collections.abc import Callable, Sequence
from importlib.resources import files

import llvmlite.binding as llvm

from costmodel.llvm.core_jobs import retarget, target_machine
from costmodel.llvm.jit_jobs import host, linked
from costmodel.llvm.machine import Machine

_ROUND_NANOSECONDS = 10_000
_ROUNDS, _ATTEMPTS = 15, 6
_LOW, _HIGH = 3, 6
"""A time is that of the round with the first of these ranks. Its spread is how much longer the second took."""

_SETTLED = 0.01

_CLOCK = ("costmodel.nanoseconds", "costmodel.multiplies", "costmodel.steps")
_CHAIN = 4
_Timer = Callable[[int, int], int]
_TIMER = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)


def cycles(text: str, machine: Machine, names: Sequence[str], pattern: bytes, size: int) -> list[tuple[float, float]]:
    """A trip's cycles in each of these loops, and their spread. Their data is `size` bytes of `pattern`."""
    llvm.set_option("", "-x86-experimental-pref-innermost-loop-alignment=6")  # Or else the linker's luck is timed.
    clock = linked((files("costmodel.llvm") / "include" / "clock.ll").read_text(), host(), _CLOCK)
    code = linked(_inlined(text, machine), machine, names)
    memory = mmap.mmap(-1, size)
    memory.write(pattern * (size // len(pattern)))
    data, nanoseconds = ctypes.addressof(ctypes.c_char.from_buffer(memory)), _TIMER(clock[_CLOCK[0]])

    def timer(loop: int, trips: int) -> int:
        return max(1, int(nanoseconds(time.CLOCK_MONOTONIC, loop, data, trips)))

    (step, _), *found = _in_multiplies(timer, clock[_CLOCK[1]], [clock[_CLOCK[2]], *(code[name] for name in names)])
    latency = round(_CHAIN / step)
    return [(multiplies * latency, spread) for multiplies, spread in found]


def _inlined(text: str, machine: Machine) -> str:
    if "alwaysinline" not in text:
        return text
    for name in ("machine-licm", "postra-machine-licm", "machine-cse", "constant-hoisting"):
        llvm.set_option("", f"-disable-{name}")  # Each copy makes its own constants, as the function does.
    module, manager = retarget(text, machine), llvm.create_new_module_pass_manager()
    manager.add_always_inliner_pass()
    manager.run(module, llvm.create_pass_builder(target_machine(machine), llvm.create_pipeline_tuning_options(0)))
    return str(module)


def _trips(timer: _Timer, loop: int) -> int:
    """As many as fill a round."""
    trips = 1
    while (taken := min(timer(loop, trips) for _ in range(2))) < _ROUND_NANOSECONDS / 4:
        trips *= 4
    return max(1, round(trips * _ROUND_NANOSECONDS / taken))


def _in_multiplies(timer: _Timer, chain: int, loops: Sequence[int]) -> list[tuple[float, float]]:
    """The loops take turns, so that a disturbance costs each of them only a round. Unsettled ones get more."""
    links, trips = _trips(timer, chain), [_trips(timer, loop) for loop in loops]
    rounds: list[list[float]] = [[] for _ in loops]
    pending = list(range(len(loops)))
    for _ in range(_ATTEMPTS):
        before = timer(chain, links)
        for at in pending * _ROUNDS:
            taken, after = timer(loops[at], trips[at]), timer(chain, links)
            rounds[at].append(taken / trips[at] / (min(before, after) / links / _CHAIN))
            before = after
        for at in pending:
            rounds[at].sort()
        pending = [at for at in pending if rounds[at][_HIGH] > (1 + _SETTLED) * rounds[at][_LOW]]
    return [(own[_LOW], own[_HIGH] / own[_LOW] - 1) for own in rounds]
