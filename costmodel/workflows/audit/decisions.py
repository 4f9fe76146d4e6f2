"""Generated reductions: the form that we choose and the one that LLVM does, against the real cost of each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from costmodel.errors import InputError
from costmodel.ir.reader import parse_module
from costmodel.ir.types import Type, VectorType
from costmodel.llvm.passes import Pipeline
from costmodel.measure.codegen import compile_each, joined
from costmodel.measure.counting import Compiled, MachineBlock, MachineLoop
from costmodel.measure.cycles import Cycles, measure_cycles, trip_cycles
from costmodel.measure.opt import FORCED, SLP, Opt, in_halves, standalone_functions
from costmodel.tables.kinds import CostKind
from costmodel.tables.measured import Row
from costmodel.tables.target import Target
from costmodel.tti.core import core_of
from costmodel.tti.info import TargetTransformInfo
from costmodel.vectorize.slp.decide import decide_function
from costmodel.workflows.audit.census import occurrences
from costmodel.workflows.audit.operations import Who, measured_price
from costmodel.workflows.audit.own_code import OwnKernel
from costmodel.workflows.compare.kernels import FLOAT_KINDS, INTEGER_KINDS, Kernel, make_kernel
from costmodel.workflows.compare.run import form_of
from costmodel.workflows.pipeline import optimized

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

    @property
    def weight(self) -> float:
        """The share of its time that is lost, times how often real programs have it. A user's own code counts once."""
        kernel = self.kernel
        times = occurrences(kernel.kind, kernel.type) if isinstance(kernel, Kernel) else 1.0
        return times * self.loss / (self.chosen.real or 1)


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
    for kernel, scalar, *vectorized in zip(kernels, scalars, chosen, forced, strict=True):
        if isinstance(kernel, OwnKernel) and kernel.in_context and form_of(vectorized[0] or scalar) == form_of(scalar):
            vectorized = [kernel.in_context]
        texts = [text if text and form_of(text) != "scalar" else scalar for text in vectorized]
        found.append(
            [
                Candidate("scalar" if text is scalar else form_of(text), text)
                for text in dict.fromkeys([*texts, scalar])
                if vectorized[0]
            ]
        )
    return found


def _optimized(functions: Sequence[str], target: Target) -> list[str | None]:
    """After the `-O3` of the LLVM that we carry, for when there is no `opt`."""

    def attempt(batch: Sequence[str]) -> list[str] | None:
        try:
            found = standalone_functions(
                optimized(
                    parse_module(joined(batch)), target, pipeline=Pipeline(3, ("slp-vectorizer",), unrolls=False)
                ).text
            )
        except InputError:
            return None
        return [found[f"f{number}"] for number in range(len(batch))]

    return in_halves(functions, attempt)


def real_costs(target: Target, codes: Sequence[Compiled], kind: CostKind) -> list[float | None]:
    """Of code without loops. An in-order CPU is simulated, since its busiest unit says nothing of its stalls."""
    if kind is CostKind.CODE_SIZE:
        return [code.instructions for code in codes]
    timed = measure_cycles(target, codes) if codes else []
    rows = [
        Row(code.instructions, each.throughput, each.latency) if isinstance(each, Cycles) else None
        for code, each in zip(codes, timed, strict=True)
    ]
    costs = [row and measured_price(row, kind) for row in rows]
    if kind is not CostKind.THROUGHPUT or not is_simulated(target):
        return costs
    runs = trip_cycles(target, [MachineLoop((MachineBlock("", "", code.work, (), "", True),), ()) for code in codes])
    return [cost and max(cost, run or 0) for cost, run in zip(costs, runs, strict=True)]


def is_simulated(target: Target) -> bool:
    """A GPU is in order too, but runs another wave while one waits."""
    return bool(target.spec.llvm and core_of(target).in_order and not target.spec.divergence)


def measured(target: Target, candidates: Iterable[Candidate], kind: CostKind) -> Callable[[Candidate], Candidate]:
    """Compiles them all at once. The result gives any of them its figures."""
    texts = list(dict.fromkeys(each.text for each in candidates))
    compiled = zip(texts, compile_each(texts, target), strict=True)
    codes = {text: code for text, code in compiled if isinstance(code, Compiled)}
    real = dict(zip(codes, real_costs(target, list(codes.values()), kind), strict=True))

    def with_counts(candidate: Candidate) -> Candidate:
        if (code := codes.get(candidate.text)) is None:
            return candidate
        return replace(candidate, real=real[candidate.text], instructions=code.instructions, assembly=code.assembly)

    return with_counts


def measure_kernels(target: Target, audits: Sequence[KernelAudit], kind: CostKind) -> list[KernelAudit]:
    """A model that had no choice is not wrong, so its one form is not compiled for it."""
    contested = (options for audit in audits for options in audit.options.values() if len(options) > 1)
    with_counts = measured(target, (each for options in contested for each in options), kind)
    return [
        KernelAudit(audit.kernel, {who: list(map(with_counts, options)) for who, options in audit.options.items()})
        for audit in audits
    ]
