"""Generated reductions: the form that we choose and the one that LLVM does, against the real cost of each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from costmodel.errors import InputError
from costmodel.ir.reader import parse_module
from costmodel.ir.types import Type, VectorType
from costmodel.measure.opt import FORCED, SLP, Opt, in_halves, joined, standalone_functions
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.tti.info import TargetTransformInfo
from costmodel.vectorize.slp.decide import decide_function
from costmodel.workflows.audit.operations import Who
from costmodel.workflows.compare.kernels import FLOAT_KINDS, INTEGER_KINDS, Kernel, make_kernel
from costmodel.workflows.compare.run import form_of
from costmodel.workflows.pipeline import run_o3
from costmodel.workflows.verify import measure_forms

_DUST = 1e-9


def is_right(real: float, best: float) -> bool:
    """Within 10%, or one instruction or cycle, of the best."""
    return real <= max(best * 1.1, best + 1) + _DUST


class Case(Protocol):
    """A reduction, generated or a user's, as a scalar chain in a function of its own."""

    @property
    def kind(self) -> str: ...

    @property
    def type(self) -> VectorType: ...

    def text(self, address_space: int | None = 0) -> str: ...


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
    kernel: Case
    chosen: Candidate
    better: Candidate

    @property
    def loss(self) -> float:
        return (self.chosen.real or 0) - (self.better.real or 0)


@dataclass(frozen=True)
class KernelAudit:
    kernel: Case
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
    tti: TargetTransformInfo, kernels: Sequence[Case], kind: CostKind, opt: Opt | None
) -> Iterator[KernelAudit]:
    """Both models' options, not yet measured. Ours are those of `slp`, on the module as LLVM reads it."""
    llvm = tti.target.spec.llvm
    scalars = [kernel.text(llvm.address_space if llvm else None) for kernel in kernels]
    module = parse_module(
        (f'target triple = "{llvm.triple}"\n' if llvm else "") + joined(scalars) + "\n;", "<generated>"
    )
    theirs = llvm_options(tti.target, kernels, opt) if llvm else [[] for _ in kernels]
    for kernel, scalar, function, others in zip(kernels, scalars, module.functions, theirs, strict=True):
        ours = [Candidate("scalar", scalar)]
        for decision in decide_function(tti, function, kind)[-1:]:
            forms = dict.fromkeys([decision.chosen, *decision.eligible.values()])
            ours = [
                Candidate(each.form, scalar if each is decision.written else each.text, each.cost) for each in forms
            ]
        yield KernelAudit(kernel, {"ours": ours, "llvm": others} if others else {"ours": ours})


def llvm_options(target: Target, kernels: Sequence[Case], opt: Opt | None) -> list[list[Candidate]]:
    """For each kernel, LLVM's choice and then the forms that it passed over; nothing if LLVM fails on it."""
    scalars = [kernel.text(target.llvm.address_space) for kernel in kernels]
    chosen = opt.transform(scalars, SLP) if opt else _optimized(scalars, target)
    forced = opt.transform(scalars, SLP, FORCED) if opt else [None] * len(scalars)
    found = []
    for scalar, *vectorized in zip(scalars, chosen, forced, strict=True):
        texts = [text if text and form_of(text) != "scalar" else scalar for text in vectorized]
        found.append([Candidate(form_of(text), text) for text in dict.fromkeys([*texts, scalar]) if vectorized[0]])
    return found


def _optimized(functions: Sequence[str], target: Target) -> list[str | None]:
    """After the `-O3` of the LLVM that we carry, for when there is no `opt`."""

    def attempt(batch: Sequence[str]) -> list[str] | None:
        try:
            found = standalone_functions(run_o3(parse_module(joined(batch)), target, loops=False).text)
        except InputError:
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
