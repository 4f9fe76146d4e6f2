"""Loops: the width and interleave count that LLVM chooses, against the best that a pragma could ask for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from costmodel.analysis.cfg import control_flow
from costmodel.ir.extraction import extracted
from costmodel.ir.parser import parse_normalised
from costmodel.ir.reader import parse_module
from costmodel.ir.types import FLOAT, I8, I32, Type
from costmodel.ir.values import Function, Module
from costmodel.llvm.child import on_all_cores
from costmodel.measure.opt import Opt
from costmodel.tables.target import Target
from costmodel.workflows.audit.decisions import is_right, swept_kernels
from costmodel.workflows.compare.kernels import Kernel
from costmodel.workflows.judge.versions import calls_at

LENGTH = 1000
"""The elements of the call that is timed, with its set-up and its tail."""

PIPELINE = "default<O3>"
_WIDTHS, _INTERLEAVES = (4, 8, 16, 32), (1, 2, 4)
_SCALABLE = "vscale x "
_USUAL_KINDS = ("count", "any", "add", "smax", "fadd", "dot", "absdiff")
_USUAL_ELEMENTS = (I8, I32, FLOAT)


class Pragma(NamedTuple):
    width: str
    """As LLVM's remark has it: `8`, `vscale x 4`; 1 for a loop that stays scalar."""
    interleave: int

    @property
    def lanes(self) -> str:
        return self.width.removeprefix(_SCALABLE)

    def __str__(self) -> str:
        scalable = ", scalable" * (self.lanes != self.width)
        return f"vectorize_width({self.lanes}{scalable}) interleave_count({self.interleave})"

    @property
    def flags(self) -> list[str]:
        """What asks `opt` for it. Unlike the pragma, they do not also allow floating-point sums to be reordered."""
        forced = [f"-force-vector-width={self.lanes}", f"-force-vector-interleave={self.interleave}"]
        scalable = "off" if self.lanes == self.width else "on"
        return [*forced, f"-scalable-vectorization={scalable}", "-hints-allow-reordering=false"]


@dataclass(frozen=True, eq=False)
class LoopAudit:
    subject: str
    function: str
    module: Module
    """It holds the function, as it was before vectorization."""
    chosen: Pragma
    cycles: float
    """Of a call with LLVM's choice."""
    pragmas: Mapping[Pragma, float]
    """The same with each that LLVM obeyed."""

    @property
    def best(self) -> Pragma | None:
        return min(self.pragmas, key=self.pragmas.__getitem__, default=None)

    @property
    def speedup(self) -> float:
        return self.cycles / min([self.cycles, *self.pragmas.values()])

    @property
    def is_wrong(self) -> bool:
        return not is_right(self.cycles, self.cycles / self.speedup)


def swept_loops(
    target: Target, kinds: Iterable[str], elements: Sequence[Type], *, every: bool, beside: Sequence[Kernel] = ()
) -> dict[Function, str]:
    """Each with what a report calls it, in one module with the straight-line kernels `beside`.

    Unless `every`, just a few of the kinds and elements are taken.
    """
    if not every:
        kinds = [each for each in kinds if each in _USUAL_KINDS]
        elements = [each for each in elements if each in _USUAL_ELEMENTS] or elements[:1]
    loops, space = swept_kernels(kinds, elements, [2], ["arrays"]), target.llvm.address_space
    texts = {f"{each.kind} of {each.type.scalar}": each.loop_text(space) for each in loops}
    texts |= {str(each): each.text(space) for each in beside}
    module = parse_module("\n".join([f'target triple = "{target.llvm.triple}"', *texts.values()]), "<generated>")
    return dict(zip(module.functions, texts, strict=True))


def pragmas_made(remarks: Iterable[Mapping[str, str]]) -> dict[str, list[Pragma]]:
    """What the loop vectorizer says that it did, by function."""
    made: dict[str, list[Pragma]] = {}
    for remark in (each for each in remarks if "InterleaveCount" in each):
        pragma = Pragma(remark.get("VectorizationFactor", "1"), int(remark["InterleaveCount"]))
        made.setdefault(remark["Function"], []).append(pragma)
    return made


def audit_loops(
    target: Target, opt: Opt, subjects: Mapping[Function, str], progress: Callable[[int, int], object]
) -> list[LoopAudit]:
    """Worst first. The functions are of one module; a pragma goes on all of a function's loops."""
    if not (looping := [function for function in subjects if control_flow(function).nest.cycles]):
        return []
    module, names = looping[0].module, [function.name for function in looping]
    text = extracted(module, names)
    widths = [*map(str, _WIDTHS), *(f"{_SCALABLE}{each // 2}" for each in _WIDTHS if target.spec.types.scalable_bits)]
    asked = [None, *(Pragma(width, count) for width, count in product(widths, _INTERLEAVES))]

    def attempt(pragma: Pragma | None) -> dict[str, tuple[Pragma, float]]:
        optimized, remarks = opt.remarks(text, PIPELINE, "loop-vectorize", *(pragma.flags if pragma else ()))
        firsts = {name: own[0] for name, own in pragmas_made(remarks).items()}
        made = {name: Pragma("1", 1) for name in names} | firsts
        wanted = [name for name in names if pragma in (None, made[name])]
        timed = calls_at(parse_normalised(optimized), wanted, target, LENGTH) if optimized else {}
        return {name: (made[name], call.cycles.busy) for name, call in timed.items() if not call.guessed}

    results = []
    for result in on_all_cores(attempt, asked):
        results.append(result)
        progress(len(results), len(asked))
    audits = [
        LoopAudit(subjects[function], function.name, module, *results[0][function.name], pragmas)
        for function in looping
        if function.name in results[0]
        if (pragmas := dict(each[function.name] for each in results[1:] if function.name in each))
    ]
    return sorted(audits, key=lambda each: -each.speedup)
