"""One generated reduction on one target, at one width or many: our decision, real code, and LLVM's view."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from costmodel.errors import InputError, excerpt
from costmodel.ir.reader import parse_module
from costmodel.measure.opt import CLEANUP, SLP, Opt, find_opt, total_cost
from costmodel.measure.single import single_operation
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.workflows.compare.kernels import MOST_LANES, Kernel
from costmodel.workflows.inputs import Unit
from costmodel.workflows.reductions import Review, Settings, SiteReview, review_reductions


@dataclass(frozen=True)
class LlvmView:
    """What an installed `opt` says. A cost is None where LLVM calls it invalid."""

    choice: str
    """The form that its SLP, followed by InstCombine, leaves."""
    asked: int | None
    """The cost of the reduction intrinsic, which is what SLP asks for."""
    emitted: int | None
    """The cost of the instructions that stand for that reduction afterwards."""
    emitted_form: str


@dataclass(frozen=True)
class Width:
    kernel: Kernel
    site: SiteReview
    """Each form's price and, if it was verified, its counts and assembly."""
    llvm: LlvmView | None


class Run(NamedTuple):
    """Neighbouring widths with the same best form."""

    form: str
    first: int
    last: int


@dataclass(frozen=True)
class Comparison:
    review: Review
    widths: list[Width]
    """By rising number of lanes."""
    opt: str = ""
    """The tool that gave LLVM's view, if one did."""

    def runs(self, best: Callable[[Width], str] = lambda width: width.site.decision.choice) -> list[Run]:
        """Where the best form changes: by our prices, unless `best` judges otherwise."""
        groups = ((form, [width.kernel.type.lanes for width in group]) for form, group in groupby(self.widths, best))
        return [Run(form, lanes[0], lanes[-1]) for form, lanes in groups]

    def really_best(self, width: Width) -> str:
        """The form that measured best, of those that may be chosen; a tie goes to ours. Empty if unmeasured."""
        decision, forms = width.site.decision, width.site.forms
        real = {
            name: cost
            for name in (decision.choice, *decision.eligible)
            if (measured := forms[name].measured) and (cost := measured.of(self.review.kind)) is not None
        }
        return min(real, key=real.__getitem__, default="")


def parse_lanes(text: str) -> list[int]:
    """`8`, `4,8,16` or `2..64`, which is every width from 2 to 64."""
    lanes: set[int] = set()
    for part in text.split(","):
        if not (found := re.fullmatch(r"\s*(\d{1,9})\s*(?:\.\.\s*(\d{1,9})\s*)?", part)):
            raise InputError(f"{excerpt(text)} is not a list of widths; write it like 8, 4,8,16 or 2..64")
        first, last = int(found[1]), int(found[2] or found[1])
        if not 2 <= first <= last <= MOST_LANES:
            raise InputError(f"cannot compare {excerpt(part)} lanes; give widths from 2 to {MOST_LANES}, lowest first")
        lanes.update(range(first, last + 1))
    return sorted(lanes)


def kernel_module(kernels: Sequence[Kernel], target: Target) -> str:
    llvm = target.spec.llvm
    head = [f'target triple = "{llvm.triple}"\n'] if llvm else []
    return "\n".join([*head, *(kernel.text(llvm.address_space if llvm else None) for kernel in kernels)])


def form_of(function: str) -> str:
    """The form of a kernel that LLVM has worked on. It is text that passes between LLVM's tools, and is not parsed."""
    if re.search(r"bitcast <\d+ x i1>", function):
        return "packed"
    return "reduce" if re.search(r"<\d+ x ", function) else "scalar"


def compare_forms(
    kernels: Sequence[Kernel],
    target: Target,
    kind: CostKind = CostKind.THROUGHPUT,
    *,
    verify: bool = False,
    cleanup: bool = True,
    warn: Callable[[str], None] = lambda _: None,
) -> Comparison:
    """Prices come from the tables; only `verify` generates code. LLVM's view is added when `opt` is found."""
    module = parse_module(kernel_module(kernels, target), "<generated>")
    review = review_reductions(
        Unit(target, module, module.functions), Settings(kind, cleanup, verify=verify, warn=warn)
    )
    roots = {(site.decision.site.root.block.function.name, site.decision.site.root.name): site for site in review.sites}
    found = [(kernel, site) for kernel in kernels if (site := roots.get((kernel.name, "%result")))]
    if missing := [kernel for kernel in kernels if (kernel.name, "%result") not in roots]:
        reason = review.refusals[0].reason if review.refusals else "it has no other form"
        warn(f"{missing[0]} is left out on {target.name}: {reason}")
    opt = find_opt(target, warn)
    views = _llvm_views(opt, [kernel for kernel, _ in found], target, kind) if opt else [None] * len(found)
    widths = [Width(kernel, site, view) for (kernel, site), view in zip(found, views, strict=True)]
    return Comparison(review, widths, str(opt.tool) if opt else "")


def _llvm_views(opt: Opt, kernels: Sequence[Kernel], target: Target, kind: CostKind) -> list[LlvmView | None]:
    chosen = opt.transform([kernel.text(target.llvm.address_space) for kernel in kernels], SLP)
    asked = [single_operation(target, f"reduce.{kernel.step}", (kernel.reduced_type,)) for kernel in kernels]
    # SLP writes the count itself; InstCombine rewrites the other reductions of i1.
    emitted = [
        _packed_count(kernel.type.lanes) if kernel.kind == "count" else cleaned or intrinsic
        for kernel, intrinsic, cleaned in zip(kernels, asked, opt.transform(asked, CLEANUP), strict=True)
    ]
    costs = [total_cost(each) if each else None for each in opt.costs([*asked, *emitted], kind)]
    return [
        LlvmView(form_of(choice), costs[number], costs[len(kernels) + number], form_of(emitted[number]))
        if choice
        else None
        for number, choice in enumerate(chosen)
    ]


def _packed_count(lanes: int) -> str:
    return f"""define i{lanes} @f(<{lanes} x i1> %mask) {{
  %bits = bitcast <{lanes} x i1> %mask to i{lanes}
  %count = call i{lanes} @llvm.ctpop.i{lanes}(i{lanes} %bits)
  ret i{lanes} %count
}}"""
