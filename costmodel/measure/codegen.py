"""Generate real code for a target: a user's module, or many small functions in batches."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from costmodel.errors import InputError
from costmodel.ir.values import Function, Module
from costmodel.llvm import api, child
from costmodel.measure.counting import Compiled, split_functions
from costmodel.tables.target import Target

_BATCH = 100
_DEFINE = re.compile(r'(?m)^(define [^@\n]*)@(?:[-\w.$]+|"[^"]*")')
_DECLARATION = re.compile(r"(?m)^(?:declare |@).*\n?")


@dataclass(frozen=True)
class Failure:
    """The back end refused a function, or died on it."""

    reason: str


def compile_module(module: Module, target: Target, functions: Sequence[Function] | None = None) -> list[Compiled]:
    """As `llc -O3` compiles it. A function that gets no code (`available_externally`) is left out."""
    try:
        assembly = api.assembly(module.text, target.llvm.machine)
    except child.LlvmError as error:
        raise InputError(f"cannot compile for {target.name}: {error}", module.path) from None
    emitted = split_functions(assembly, target.llvm.not_work)
    unnamed = iter(sorted((name for name in emitted if "__unnamed_" in name), key=lambda name: (len(name), name)))
    wanted = set(module.functions if functions is None else functions)
    results = []
    for function in module.functions:
        name = function.name
        symbols = [next(unnamed, "")] if function.symbol[1:].isdigit() else [name, f".L{name}", name.lstrip("\x01")]
        if function in wanted and (found := next((emitted[each] for each in symbols if each in emitted), None)):
            results.append(replace(found, name=name))
    return results


def compile_each(
    texts: Sequence[str], target: Target, progress: Callable[[int], object] | None = None
) -> list[Compiled | Failure]:
    """Compile many functions on all cores. One that kills the back end fails alone.

    Each text defines one function, under any name, with attributes written inline and no metadata. It may have
    `declare` lines and globals, which must agree between texts; intrinsics need none. `progress` is told how many
    more distinct texts are done.
    """
    distinct = list(dict.fromkeys(texts))
    size = max(1, min(_BATCH, -(-len(distinct) // child.core_count())))
    batches = [distinct[start : start + size] for start in range(0, len(distinct), size)]
    results: dict[str, Compiled | Failure] = {}
    pool = ThreadPoolExecutor(child.core_count())
    try:
        for batch, compiled in zip(batches, pool.map(lambda each: _compile_batch(each, target), batches), strict=True):
            results.update(zip(batch, compiled, strict=True))
            if progress:
                progress(len(batch))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return [results[text] for text in texts]


def _compile_batch(texts: Sequence[str], target: Target) -> list[Compiled | Failure]:
    declarations = dict.fromkeys(line.strip() for text in texts for line in _DECLARATION.findall(text))
    bodies = [_DEFINE.sub(rf"\1@f{number}", _DECLARATION.sub("", text), 1) for number, text in enumerate(texts)]
    try:
        assembly = api.assembly("\n".join([*declarations, *bodies]), target.llvm.machine)
    except child.LlvmError as error:
        if len(texts) == 1:
            return [Failure(str(error))]
        half = len(texts) // 2
        return _compile_batch(texts[:half], target) + _compile_batch(texts[half:], target)
    emitted = split_functions(assembly, target.llvm.not_work)
    return [emitted.get(f"f{number}") or Failure("no code was emitted") for number in range(len(texts))]
