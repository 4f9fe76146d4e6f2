"""Source files as input: which targets to compile them for, and the module for each."""

from __future__ import annotations

import platform
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from costmodel import files
from costmodel.errors import InputError
from costmodel.ir import reader
from costmodel.ir.reader import parse_module
from costmodel.ir.values import Module
from costmodel.llvm import child, clang
from costmodel.llvm.machine import Machine
from costmodel.tables.selection import TargetRequest
from costmodel.tables.target import Target

_ONE_LANE = Machine("riscv32-unknown-elf", "generic-rv32", "+m,+f", "ilp32f")
"""For a target without an LLVM back end: an ordinary 32-bit machine."""

_OPENCL_TARGET = "gfx1201"


def read_module(
    path: files.PathLike, target: Target | None = None, flags: Sequence[str] = (), *, loops: bool = False
) -> Module:
    """IR as it stands, or a source file that clang compiles with `flags`, for `target` or else for this machine.

    With `loops`, none of the source's loops is unrolled.
    """
    if not clang.language(path):
        return reader.read_module(path)
    return source_modules(path, [target], flags, lambda _: None, clang.Stage.LOOPS if loops else clang.Stage.SCALAR)[0]


def source_targets(path: files.PathLike, request: TargetRequest, flags: Sequence[str]) -> list[Target]:
    """Those asked for; none if clang's flags choose; else a GPU for OpenCL and HIP, and the host for C."""
    if request.names or request.triple or request.cpu:
        if clang.names_triple(flags):
            raise InputError("the target is given both before and after --; leave one out")
        targets = request.targets()
        is_hip = clang.is_for_gpu(path, flags) and clang.language(path) != "cl"
        return [each for each in targets if each.spec.gpu or not is_hip] or targets  # `-t all` means all GPUs.
    if clang.names_target(flags):
        return []
    usual = {"names": _OPENCL_TARGET} if clang.is_for_gpu(path, flags) else {"triple": platform.machine()}
    try:
        targets = replace(request, warn=lambda _: None, **usual).targets()
    except InputError:
        raise InputError("no target; pass -t NAME (`costmodel targets list` names them) or -t all", path) from None
    request.warn(f"no target is given; compiling for {targets[0].name}")
    return targets


def source_modules(
    path: files.PathLike,
    targets: Sequence[Target | None],
    flags: Sequence[str],
    warn: Callable[[str], None],
    stage: clang.Stage = clang.Stage.SCALAR,
) -> list[Module]:
    """One for each target, compiled on all cores. For None, the flags choose the target."""
    warn_once = cache(warn)

    def compiled(target: Target | None) -> Module:
        machine = None if target is None else target.spec.llvm.machine if target.spec.llvm else _ONE_LANE
        try:
            text = clang.compile_source(path, machine, flags, warn_once, stage)
        except InputError as error:
            if target is None or len(targets) == 1:
                raise
            raise InputError(f"{error.message} (for {target.name})", error.path, error.line) from None
        try:
            module = parse_module(text, files.display_name(path))
        except InputError as error:
            raise InputError(f"in the IR that clang made of it: {error.message}", path) from None
        module.source, module.saved = "", b""  # Its lines are not those of the user's file.
        module.paused = text if stage is clang.Stage.PAUSED else ""
        return module

    modules = list(child.on_all_cores(compiled, targets))
    if not any(module.functions for module in modules):
        warn(f"{path} defines no function that other files can call; clang drops unused static and inline ones")
    return modules
