"""Generated reductions: the form that we choose and the one that LLVM does, against the real cost of each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from costmodel.ir.parser import parse_normalised
from costmodel.ir.types import Type, VectorType
from costmodel.llvm import child
from costmodel.measure.opt import FORCED, SLP, Opt, in_halves, joined, standalone_functions
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.tti.info import TargetTransformInfo
from costmodel.vectorize.slp.decide import decide_function
from costmodel.workflows.audit.operations import Who
from costmodel.workflows.compare.kernels import FLOAT_KINDS, INTEGER_KINDS, Kernel, make_kernel
from costmodel.workflows.compare.run import form_of, kernel_module
from costmodel.workflows.verify import measure_forms

_DUST = 1e-9


def is_right(real: float, best: float) -> bool:
    """Within 10%, or one instruction or cycle, of the best."""
    return real <= max(best * 1.1, best + 1) + _DUST


@dataclass(frozen=True)
class Candidate:
    """One form of a kernel."""

    form: str
    text: str
    price: float | None = None
    """Ours; None for a form that LLVM built."""
    real: float | None = None
    """In the audited cost kind; None until it is measured, or if it does not compile."""
    instructions: int | None = None
    assembly: str = ""


class WrongDecision(NamedTuple):
    kernel: Kernel
    chosen: Candidate
    better: Candidate

    @property
    def loss(self) -> float:
        return (self.chosen.real or 0) - (self.better.real or 0)


@dataclass(frozen=True)
class KernelAudit:
    kernel: Kernel
    options: dict[Who, list[Candidate]]
    """For each model, its choice and then the forms that it passed over. Each is judged only among its own."""

    def wrong(self, who: Who) -> WrongDecision | None:
        chosen, *others = self.options[who]
        better = min((each for each in others if each.real is not None), key=lambda each: each.real or 0, default=None)
        if better is None or chosen.real is None or is_right(chosen.real, better.real or 0):
            return None
        return WrongDecision(self.kernel, chosen, better)


def swept_kernels(
    kinds: Iterable[str], elements: Sequence[Type], widths: Sequence[int], operands: Sequence[str]
) -> list[Kernel]:
    """Each kind on the elements that it takes."""
    return [
        make_kernel(kind, VectorType(element, lanes), operands=shape)
        for kind in kinds
        for element in elements
        if kind not in (FLOAT_KINDS if element.text[0] == "i" else INTEGER_KINDS)
        for lanes in widths
        for shape in operands
    ]


def decide_kernels(
    tti: TargetTransformInfo, kernels: Sequence[Kernel], kind: CostKind, opt: Opt | None
) -> Iterator[KernelAudit]:
    """Both models' options, not yet measured."""
    target = tti.target
    scalars = [kernel.text(target.llvm.address_space) for kernel in kernels]
    chosen = opt.transform(scalars, SLP) if opt else _optimized(scalars, target)
    forced = opt.transform(scalars, SLP, FORCED) if opt else [None] * len(scalars)
    for kernel, scalar, *vectorized in zip(kernels, scalars, chosen, forced, strict=True):
        function = parse_normalised(kernel_module([kernel], target)).functions[0]
        ours = [Candidate("scalar", scalar)]
        for decision in decide_function(tti, function, kind)[-1:]:
            forms = dict.fromkeys([decision.chosen, *decision.eligible.values()])
            ours = [
                Candidate(each.form, scalar if each is decision.written else each.text, each.cost) for each in forms
            ]
        options: dict[Who, list[Candidate]] = {"ours": ours}
        if vectorized[0]:
            texts = [text if text and form_of(text) != "scalar" else scalar for text in vectorized]
            options["llvm"] = [Candidate(form_of(text), text) for text in dict.fromkeys([*texts, scalar])]
        yield KernelAudit(kernel, options)


def _optimized(functions: Sequence[str], target: Target) -> list[str | None]:
    """After the `-O3` of the LLVM that we carry, for when there is no `opt`."""

    def attempt(batch: Sequence[str]) -> list[str] | None:
        try:
            found = standalone_functions(
                child.run("pipeline_jobs:optimized", joined(batch), target.llvm.machine, True, True, False)
            )
        except child.LlvmError:
            return None
        return [found[f"f{number}"] for number in range(len(batch))]

    return in_halves(functions, attempt)


def measure_kernels(target: Target, audits: Sequence[KernelAudit], kind: CostKind) -> list[KernelAudit]:
    """A model that had no choice is not wrong, so its one form is not compiled for it."""
    contested = (options for audit in audits for options in audit.options.values() if len(options) > 1)
    measured = measure_forms(target, [each.text for options in contested for each in options], lambda _: None)

    def with_counts(candidate: Candidate) -> Candidate:
        if (real := measured.get(candidate.text)) is None:
            return candidate
        return replace(candidate, real=real.of(kind), instructions=real.instructions, assembly=real.assembly)

    return [
        KernelAudit(audit.kernel, {who: list(map(with_counts, options)) for who, options in audit.options.items()})
        for audit in audits
    ]
