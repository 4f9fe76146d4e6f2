"""Generate real code for a target: a user's module, or many small functions in batches."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

from costmodel.errors import InputError
from costmodel.ir.values import Function, Module
from costmodel.llvm import child
from costmodel.measure.backends import backend_for
from costmodel.measure.backends.protocol import Failure as Failure
from costmodel.measure.counting import Compiled
from costmodel.tables.target import Target

_BATCH = 100
_DEFINE = re.compile(r'(?m)^(define [^@\n]*)@(?:[-\w.$]+|"[^"]*")')
_DECLARATION = re.compile(r"(?m)^(?:declare |@|define internal .*\}$).*\n?")


def renamed(function: str, name: str) -> str:
    return _DEFINE.sub(rf"\1@{name}", function, 1)


def joined(functions: Sequence[str] | Mapping[str, str]) -> str:
    """One module of texts that each stand alone. Without names, the functions are `@f0`, `@f1` and so on."""
    named = functions if isinstance(functions, Mapping) else {f"f{at}": text for at, text in enumerate(functions)}
    declarations = dict.fromkeys(line.strip() for text in named.values() for line in _DECLARATION.findall(text))
    bodies = (renamed(_DECLARATION.sub("", text), name).strip() for name, text in named.items())
    return "\n\n".join(filter(None, ["\n".join(declarations), *bodies])) + "\n"


def compile_module(
    module: Module,
    target: Target,
    functions: Sequence[Function] | None = None,
    *,
    own_cpus: bool = False,
    blocks: bool = False,
) -> list[Compiled]:
    """As `llc -O3` compiles it. A function that gets no code (`available_externally`) is left out.

    With `own_cpus`, a function that names its CPU is compiled for that, and not for the target's. With `blocks`,
    each result lists its machine blocks and loops.
    """
    wanted = module.functions if functions is None else functions
    return backend_for(target).compile_module(module, wanted, own_cpus=own_cpus, blocks=blocks)


def compile_or_refuse(function: Function, target: Target) -> Compiled | Failure:
    """One function, for a back end that refuses much that is ordinary elsewhere."""
    try:
        return compile_module(function.module, target, [function])[0]
    except InputError as error:
        return Failure(error.message)


def compile_readable(
    module: Module, target: Target, functions: Sequence[Function], *, own_cpus: bool = False
) -> dict[Function, Compiled | Failure]:
    """With blocks, for an LLVM that may be too old for some of the functions. Each of those fails alone."""
    try:
        codes = compile_module(module, target, functions, own_cpus=own_cpus, blocks=True)
    except InputError as error:
        if error.line is None:  # It was not traced to a function.
            raise
        if len(functions) == 1:
            return {functions[0]: Failure(error.message)}
        halves = functions[: len(functions) // 2], functions[len(functions) // 2 :]
        first, second = (compile_readable(module, target, half, own_cpus=own_cpus) for half in halves)
        return first | second
    by_name = {function.name: function for function in functions}
    return {by_name[code.name]: code for code in codes}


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
    answers = child.on_all_cores(lambda each: _compile_batch(each, target, seconds), batches)
    for batch, compiled in zip(batches, answers, strict=True):
        results.update(zip(batch, compiled, strict=True))
        if progress:
            progress(len(batch))
    return [results[text] for text in texts]


def _compile_batch(
    texts: Sequence[str], target: Target, seconds: int | None, risky: bool = False
) -> list[Compiled | Failure]:
    try:
        return backend_for(target).compile_batch(joined(texts), len(texts), seconds, risky)
    except child.LlvmError as error:
        if len(texts) == 1:
            return [Failure(str(error))]
        # Halving would wait for the same hang again at every level.
        size = 1 if isinstance(error, child.LlvmLimitError) else -(-len(texts) // 2)
        parts = (texts[start : start + size] for start in range(0, len(texts), size))
        return [result for part in parts for result in _compile_batch(part, target, seconds, risky=True)]
