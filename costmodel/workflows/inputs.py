"""From a user's file to the functions that each target is to work on, optimized first if that is asked for."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from threading import Thread

from costmodel import files
from costmodel.analysis.variables import find_variables
from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.ir.demangling import spellings
from costmodel.ir.graphs import closure
from costmodel.ir.parser import parse_normalised
from costmodel.ir.reader import parse_source, read_bodies
from costmodel.ir.values import Function, Module
from costmodel.llvm.api import llvm_version
from costmodel.llvm.child import LlvmError
from costmodel.llvm.clang import Stage, language
from costmodel.llvm.passes import PASSES, Pipeline, optimize
from costmodel.llvm.tools import MAJOR_VERSION
from costmodel.tables.selection import TargetRequest
from costmodel.tables.target import Target
from costmodel.tti.idioms import patterns_of
from costmodel.tti.info import info_of
from costmodel.workflows.sources import read_module, source_modules, source_targets

AS_WRITTEN = Pipeline()
_SHARED_BYTES = 2**19
"""The bodies of a larger module will probably be shared among processes."""


@dataclass(frozen=True)
class Unit:
    target: Target
    module: Module
    functions: list[Function]
    original: Unit | None = None
    """The same before it was optimized, if it was."""
    clang_flags: Sequence[str] | None = None
    """The user's, if the module was compiled from source."""
    is_target_given: bool = True
    """False if clang's flags chose it."""

    def compiled_again(self, stage: Stage, *flags: str) -> Module:
        """Its source file, as far as another stage."""
        own = self.clang_flags or ()
        target = self.target if self.is_target_given else None
        return source_modules(self.module.path, [target], [*own, *flags], lambda _: None, stage)[0]


class NoSuchFunctionError(InputError):
    """Among many files, it is enough that one has the function."""


def select_functions(module: Module, name: str | None) -> list[Function]:
    """A C++ or Rust name may be mangled or not. Without its parameters, it stands for every overload."""
    if name is None:
        return _without_kernel_copies(module)
    defined = {function.name: function for function in module.functions}
    if found := defined.get(name) or defined.get(name.removeprefix("@")):
        return [found]
    known = {function: spellings(function.name) for function in module.functions}
    wanted = name.replace(" ", "")
    if matches := [function for function, own in known.items() if any(each.replace(" ", "") == wanted for each in own)]:
        return matches
    hint = did_you_mean(name, (each for own in known.values() for each in own))
    raise NoSuchFunctionError(f"no function {excerpt(name)} is defined here{hint}", module.path)


def _without_kernel_copies(module: Module) -> list[Function]:
    """clang gives each OpenCL kernel a twin for other kernels to call. It counts only where one still does."""
    twins = {each.name: each for each in module.functions if each.name.startswith("__clang_ocl_kern_imp_")}
    if not twins:
        return list(module.functions)

    def called(caller: Function) -> list[Function]:
        callees = (each.details.callee for read in read_bodies([caller]) for each in read.instructions())
        return [twins[name] for name in callees if name in twins]

    kept = closure((each for each in module.functions if each.name not in twins), called)
    return [each for each in module.functions if each in kept]


def only_function(
    path: files.PathLike,
    name: str | None,
    target: Target,
    clang_flags: Sequence[str] = (),
    pipeline: Pipeline = AS_WRITTEN,
) -> Function:
    """The one that is named, or the only one that is left after `pipeline`. Source is compiled for `target`."""
    module = optimize_module(read_module(path, target, clang_flags), pipeline, target)
    functions = select_functions(module, name)
    if len(functions) != 1:
        listed = ", ".join(function.name for function in functions[:8]) + ", ..." * (len(functions) > 8)
        cause = f"{len(functions)} functions ({listed}); choose one with --function" if functions else "no function"
        raise InputError(f"the file defines {cause}", module.path)
    return functions[0]


def load_units(
    path: files.PathLike,
    request: TargetRequest,
    *,
    function: str | None = None,
    pipeline: Pipeline = AS_WRITTEN,
    clang_flags: Sequence[str] = (),
    stage: Stage = Stage.SCALAR,
    bodies: bool = True,
) -> list[Unit]:
    """IR is one module for all targets. A source file is compiled for each, with `clang_flags`, as far as `stage`.

    Without `bodies`, functions may have no blocks until `read_bodies` is called.
    """
    if not language(path):
        if clang_flags:
            request.warn("the flags after -- are for clang, and do not apply to IR")
        data, name = files.read_bytes(path), files.display_name(path)
        meanwhile = Thread(target=_warm_up, args=(request, data, bodies), daemon=True)  # While the child parses.
        meanwhile.start()
        module = parse_source(data, name, bodies=bodies)
        meanwhile.join()
        units = assign_units(module, request, function)
        if not module.functions:
            request.warn(f"{module.path} defines no function")
    elif targets := source_targets(path, request, clang_flags):
        modules = zip(targets, source_modules(path, targets, clang_flags, request.warn, stage), strict=True)
        units = [
            Unit(variant, module, functions, None, clang_flags)
            for target, module in modules
            for variant, functions in request.by_width(target, select_functions(module, function))
        ]
    else:
        units = assign_units(source_modules(path, [None], clang_flags, request.warn, stage)[0], request, function)
        units = [replace(unit, clang_flags=clang_flags, is_target_given=False) for unit in units]
    for target in dict.fromkeys(
        unit.target for unit in units if stage in (Stage.LOOPS, Stage.PAUSED) and unit.target.spec.llvm
    ):
        if target.measured and not target.measured[0].stamp.get("partial") and not info_of(target).tables.has_loop_rows:
            remedy = f"`costmodel targets check {target.path}` says what a new calibration would add"
            request.warn(f"{target.name} has no rows for loops, so their prices are rough; {remedy}")
    if (version := llvm_version()).partition(".")[0] != str(MAJOR_VERSION):
        advice = "reinstall costmodel to get the llvmlite that it asks for"
        request.warn(f"llvmlite has LLVM {version}, but the tables describe LLVM {MAJOR_VERSION}; {advice}")
    return optimize_units(units, pipeline, request.warn)


def _warm_up(request: TargetRequest, data: bytes, bodies: bool) -> None:
    """Read the table that the module will probably need. It is left to `assign_units` to report a bad one."""
    with suppress(InputError):
        for target in request.likely_targets(data):
            for in_loop in (False, True):
                patterns_of(info_of(target), in_loop)  # It keeps its answers.
    if not bodies and len(data) > _SHARED_BYTES:
        importlib.import_module("costmodel.workflows.pools")


def assign_units(module: Module, request: TargetRequest, function: str | None = None) -> list[Unit]:
    assigned = request.assign(module, select_functions(module, function))
    return [Unit(target, module, functions) for target, functions in assigned]


def other_cpus(units: Sequence[Unit]) -> list[str]:
    """Those that functions name for their target's architecture, and that are not the target's own."""
    named = (
        (function.attributes.get("target-cpu"), unit.target.llvm.cpu)
        for unit in units
        if unit.target.is_for(unit.module.triple)
        for function in unit.functions
    )
    return list(dict.fromkeys(own for own, ours in named if own and own != ours))


def optimize_units(units: list[Unit], pipeline: Pipeline, warn: Callable[[str], None]) -> list[Unit]:
    if not pipeline:
        return units
    results = []
    for unit in units:
        module = optimize_module(unit.module, pipeline, unit.target)
        results.append(Unit(unit.target, module, surviving(unit.functions, module, pipeline, warn), unit))
    return results


def optimize_module(module: Module, pipeline: Pipeline, target: Target | None = None) -> Module:
    """Tuned for `target`, unless the module was written for another architecture: then, as by `opt`, for that."""
    if not pipeline:
        return module
    machine = (
        target.llvm.machine
        if target and target.spec.llvm and target.is_for(module.triple or target.llvm.triple)
        else None
    )
    try:
        return parse_normalised(optimize(_unlocked(module, pipeline), pipeline, machine), module.path)
    except LlvmError as error:
        raise InputError(f"cannot run {pipeline}: {error}", module.path) from None


def _unlocked(module: Module, pipeline: Pipeline) -> str:
    """Without `optnone` and the `noinline` that clang -O0 adds with it; for inlining, without any `noinline`."""
    from costmodel.ir.editing import Editor  # Most commands edit nothing.

    editor = Editor(module)
    for group, attributes in module.attribute_groups.items():
        if "optnone" in attributes or ("noinline" in attributes and "inline" in pipeline.passes):
            editor.drop_attributes(group, ("optnone", "noinline"))
    return editor.text()


def surviving(
    functions: list[Function], optimized: Module, pipeline: Pipeline, warn: Callable[[str], None]
) -> list[Function]:
    """What became of `functions`. Warns of what a user may not expect."""
    names = {function.name for function in functions}
    kept = [function for function in optimized.functions if function.name in names]
    if gone := sorted(names.difference(function.name for function in kept)):
        listed = ", ".join(map(excerpt, gone[:5])) + (f" and {len(gone) - 5} more" if gone[5:] else "")
        warn(f"{pipeline} removed {listed}: local to the module, and unused or inlined")
    first = next((name for name in pipeline.passes if name == "ssa" or PASSES[name].needs_ssa), "ssa")
    if first != "ssa" and any(find_variables(function).variables for function in functions):
        warn(f"{first} does not see through stack variables; put ssa before it, as in --passes ssa,{first}")
    return kept
