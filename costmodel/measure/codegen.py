"""Generate real code for a target: a user's module, or many small functions in batches."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count

from costmodel.errors import InputError, excerpt
from costmodel.ir.locations import error_at
from costmodel.ir.parser import parse_normalised
from costmodel.ir.values import Function, Module
from costmodel.llvm import api, child
from costmodel.llvm.machine import architecture, in_system_of
from costmodel.measure.counting import Compiled, split_functions
from costmodel.tables.target import Target

_BATCH = 100
_DEFINE = re.compile(r'(?m)^(define [^@\n]*)@(?:[-\w.$]+|"[^"]*")')
_DECLARATION = re.compile(r"(?m)^(?:declare |@).*\n?")


@dataclass(frozen=True)
class Failure:
    """The back end refused a function, or died on it."""

    reason: str


def compile_module(
    module: Module, target: Target, functions: Sequence[Function] | None = None, *, own_cpus: bool = False
) -> list[Compiled]:
    """As `llc -O3` compiles it. A function that gets no code (`available_externally`) is left out.

    With `own_cpus`, a function that names its CPU is compiled for that, and not for the target's.
    """
    if target.spec.sfpu:
        from costmodel.measure.sfpu import compile_for_sfpu

        return [compile_for_sfpu(each, target) for each in (module.functions if functions is None else functions)]
    text = module.text
    abi = re.search(r'!"target-abi", !"(\w+)"', text)
    machine = in_system_of(target.llvm.machine, module.triple, abi[1] if abi else "")
    symbols = _symbols(module)
    wanted = set(module.functions if functions is None else functions)
    emitted: dict[str, Compiled] = {}

    def compile_part(part: range | None) -> None:
        """If the back end refuses, halve the module: either a wanted function is to blame, or the rest can be had."""
        try:
            assembly = api.assembly(text, machine, own_cpus=own_cpus, only=part)
            emitted.update(split_functions(assembly, target.llvm.not_work, starts))
        except child.LlvmError as error:
            cause = f"for {target.name}: {': '.join(line.strip() for line in str(error).splitlines()[:2])}"
            if module.triple and architecture(module.triple) != architecture(machine.triple):
                cause += f"; the IR is for {architecture(module.triple)}, so start from its source"
            part = range(len(module.functions)) if part is None else part
            # Only the back end's own failures ("LLVM stopped", "llc stopped", a crash) can be traced to a function.
            if isinstance(error, child.LlvmLimitError) or not str(error).startswith(("LLVM ", "llc ")) or not part:
                raise InputError(f"cannot compile {cause}", module.path) from None
            if len(part) == 1:
                culprit = module.functions[part[0]]
                raise error_at(culprit, f"cannot compile {excerpt(culprit.name)} {cause}") from None
            for half in (part[: len(part) // 2], part[len(part) // 2 :]):
                if any(module.functions[position] in wanted for position in half):
                    compile_part(half)

    starts = {symbol for spellings in symbols.values() for symbol in spellings}
    compile_part(None)
    return [
        replace(found, name=function.name)
        for function in module.functions
        if function in wanted
        and (found := next((emitted[each] for each in symbols[function] if each in emitted), None))
    ]


def compile_or_refuse(function: Function, target: Target) -> Compiled | Failure:
    """One function for the SFPU, whose compiler refuses much that is ordinary elsewhere."""
    try:
        return compile_module(function.module, target, [function])[0]
    except InputError as error:
        return Failure(error.message)


def _symbols(module: Module) -> dict[Function, list[str]]:
    """How the assembly may spell each function, the likeliest first. Mach-O adds an underscore."""
    unnamed = count(1)
    prefixes = ("_", "l_", "L_", "") if "-m:o" in module.data_layout or "apple" in module.triple else ("", ".L")
    names = {
        function: f"__unnamed_{next(unnamed)}" if function.symbol[1:].isdigit() else function.name
        for function in module.functions
    }
    return {
        function: [name[1:]] if name[0] == "\x01" else [prefix + name for prefix in prefixes]
        for function, name in names.items()
    }


def compile_each(
    texts: Sequence[str], target: Target, progress: Callable[[int], object] | None = None, *, seconds: int | None = None
) -> list[Compiled | Failure]:
    """Compile many functions on all cores. One that kills the back end fails alone.

    Each text defines one function, under any name, with attributes written inline and no metadata. It may have
    `declare` lines and globals, which must agree between texts; intrinsics need none. `progress` is told how many
    more distinct texts are done. `seconds` replaces the usual time limit, for a batch and for one function.
    """
    distinct = list(dict.fromkeys(texts))
    size = max(1, min(_BATCH, -(-len(distinct) // child.core_count())))
    batches = [distinct[start : start + size] for start in range(0, len(distinct), size)]
    results: dict[str, Compiled | Failure] = {}
    pool = ThreadPoolExecutor(child.core_count())
    try:
        answers = pool.map(lambda each: _compile_batch(each, target, seconds), batches)
        for batch, compiled in zip(batches, answers, strict=True):
            results.update(zip(batch, compiled, strict=True))
            if progress:
                progress(len(batch))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return [results[text] for text in texts]


def _compile_batch(texts: Sequence[str], target: Target, seconds: int | None) -> list[Compiled | Failure]:
    declarations = dict.fromkeys(line.strip() for text in texts for line in _DECLARATION.findall(text))
    bodies = [_DEFINE.sub(rf"\1@f{number}", _DECLARATION.sub("", text), 1) for number, text in enumerate(texts)]
    try:
        if target.spec.sfpu:
            module = parse_normalised(api.normalise("\n".join([*declarations, *bodies])))
            return [compile_or_refuse(function, target) for function in module.functions]
        assembly = api.assembly("\n".join([*declarations, *bodies]), target.llvm.machine, seconds=seconds)
    except child.LlvmError as error:
        if len(texts) == 1:
            return [Failure(str(error))]
        # Halving would wait for the same hang again at every level.
        size = 1 if isinstance(error, child.LlvmLimitError) else -(-len(texts) // 2)
        parts = (texts[start : start + size] for start in range(0, len(texts), size))
        return [result for part in parts for result in _compile_batch(part, target, seconds)]
    emitted = split_functions(assembly, target.llvm.not_work)
    return [emitted.get(f"f{number}") or Failure("no code was emitted") for number in range(len(texts))]
