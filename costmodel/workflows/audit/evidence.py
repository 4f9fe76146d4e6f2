"""What a patch to LLVM has to argue from: where a price comes from, how it varies, and what another would change."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from string import Template
from typing import NamedTuple

from costmodel.ir.ops import FLOAT_INTRINSICS, INTEGER_INTRINSICS, Family, op
from costmodel.ir.parser import parse_normalised
from costmodel.ir.types import I1, VectorType, int_type, short_name
from costmodel.llvm.machine import architecture
from costmodel.measure.calibration import measure_rows
from costmodel.measure.opt import FORCED, Opt, find_opt, joined, total_cost
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import is_shipped, survey_targets
from costmodel.tables.target import Target
from costmodel.tti.info import info_of
from costmodel.workflows.audit.decisions import (
    Candidate,
    Case,
    KernelAudit,
    WrongDecision,
    is_right,
    llvm_options,
    measure_kernels,
    swept_kernels,
)
from costmodel.workflows.audit.findings import Finding
from costmodel.workflows.audit.operations import OperationAudit, Query, audit_operations
from costmodel.workflows.audit.own_code import operations_of
from costmodel.workflows.audit.run import Audit, Sweep
from costmodel.workflows.compare.kernels import OPERANDS, make_kernel

_WIDTHS = (2, 4, 8, 16, 32)
_HOOKS = {
    Family.COMPARE: "getCmpSelInstrCost",
    Family.CAST: "getCastInstrCost",
    Family.SHUFFLE: "getShuffleCost",
    Family.SPLAT: "getShuffleCost",
    Family.LOAD: "getMemoryOpCost",
    Family.STORE: "getMemoryOpCost",
}
_NODES = {"zext": "ZERO_EXTEND", "sext": "SIGN_EXTEND", "trunc": "TRUNCATE", "ashr": "SRA", "lshr": "SRL"}
_NODES |= {"sqrt": "FSQRT", "minnum": "FMINNUM", "maxnum": "FMAXNUM", "icmp": "SETCC", "fcmp": "SETCC"}
"""The SelectionDAG nodes whose names are not the operations' own."""


class Tree(NamedTuple):
    """A reduction that LLVM's SLP prices. It vectorizes one whose `cost` is below zero."""

    kernel: Case
    cost: int
    uses: Counter[Query]
    """How many more times the vector form has each operation than the scalar form."""
    scalar: Candidate
    vector: Candidate

    def flips_at(self, query: Query, price: int) -> int | None:
        """The price of `query` nearest to the present one under which SLP decides otherwise, if there is one."""
        if not (times := self.uses[query]):
            return None
        change = -self.cost if self.cost < 0 else -self.cost - 1
        found = price + int(math.copysign(math.ceil(abs(change / times)), change / times))
        return found if found >= 0 else None


class Flip(NamedTuple):
    tree: Tree
    before: Candidate
    after: Candidate

    @property
    def verdict(self) -> str:
        before, after = self.before.real or 0.0, self.after.real or 0.0
        return "better" if not is_right(before, after) else "about the same" if is_right(after, before) else "worse"


@dataclass(frozen=True)
class Evidence:
    finding: Finding
    decision: WrongDecision | None
    """The smallest that it spoils."""
    tree: Tree | None
    """That decision's; without one, the smallest tree whose cost has the operation in it."""
    hook: str = ""
    by_width: Sequence[tuple[Target, list[OperationAudit]]] = ()
    flipping: int | None = None
    """The price at which `tree` is decided otherwise."""
    proposed: int | None = None
    """What to charge: the flipping price where there is a wrong decision to mend, or else the measured one."""
    row: str = ""
    flips: Sequence[Flip] = ()
    """Every decision that `proposed` changes, of `examined` that have the operation."""
    examined: int = 0


def hook_of(name: str) -> str:
    """The member of TargetTransformInfo that prices an operation."""
    properties = op(name)
    if properties.family is Family.REDUCE:
        is_extreme = "min" in properties.link or "max" in properties.link
        return "getMinMaxReductionCost" if is_extreme else "getArithmeticReductionCost"
    if name in INTEGER_INTRINSICS or name in FLOAT_INTRINSICS:
        return "getIntrinsicInstrCost"
    return _HOOKS.get(properties.family, "getArithmeticInstrCost")


def table_row(target: Target, operation: OperationAudit, cost: int) -> str:
    """In the syntax of the hook's cost table; empty if it keeps none, or keys masks by the type that they become."""
    (name, types), row, upstream = operation.query, operation.row, target.spec.upstream
    template = upstream.tables.get(hook_of(name), "") if upstream else ""
    if (
        not template
        or op(name).ordered
        or name == "bitcast"
        or (op(name).family is Family.REDUCE and types[0].scalar == I1)
    ):
        return ""
    plain = (op(name).link or name).partition(".")[0]
    size, latency = math.ceil(row.code_size), math.ceil(row.latency or row.code_size)
    return Template(template).safe_substitute(
        node=_NODES.get(plain, plain.upper()),
        name=plain,
        type=short_name(types[-1]),
        source=short_name(types[0]),
        element=short_name(types[-1].scalar),
        cost=cost,
        latency=latency,
        size=size,
    )


def gather_evidence(audit: Audit, findings: Sequence[Finding], opt: Opt) -> list[Evidence]:
    operations = [each.operation for each in findings if each.operation]
    widths = _by_width(audit.target, [each.query for each in operations])
    wrong = [decision.kernel for finding in findings for decision in finding.wrong]
    trees = _trees(audit, opt, [*wrong, *_related_kernels(audit, operations)], {each.query for each in operations})
    found = []
    for finding in findings:
        decision = min(finding.wrong, key=lambda each: (each.kernel.type.lanes, -each.loss), default=None)
        evidence = Evidence(finding, decision, trees.get(decision.kernel) if decision else None)
        if (operation := finding.operation) and operation.llvm_throughput is not None:
            evidence = _with_prices(evidence, audit.target, operation, list(trees.values()))
            query = operation.query
            rows = [(target, [known[each] for each in _at_widths(query) if each in known]) for target, known in widths]
            evidence = replace(evidence, hook=hook_of(query.name), by_width=rows)
        found.append(evidence)
    return found


def _with_prices(evidence: Evidence, target: Target, operation: OperationAudit, trees: Sequence[Tree]) -> Evidence:
    query, price = operation.query, operation.llvm_throughput or 0
    using = [tree for tree in trees if query in tree.uses]
    tree = (
        evidence.tree
        if evidence.decision
        else min(using, key=lambda each: (not each.uses[query], len(each.scalar.text)), default=None)
    )
    flipping = tree.flips_at(query, price) if tree else None
    # LLVM's unit lies between a cycle and an instruction, so the nearer of the two is the least that must change.
    measured = round(price - operation.error("llvm", deciding=True))
    proposed = flipping if evidence.decision and flipping is not None else measured
    flips = [
        Flip(each, *((each.vector, each.scalar) if each.cost < 0 else (each.scalar, each.vector)))
        for each in using
        if (each.cost < 0) != (each.cost + each.uses[query] * (proposed - price) < 0)
    ]
    row = table_row(target, operation, proposed)
    return replace(evidence, tree=tree, flipping=flipping, proposed=proposed, row=row, flips=flips, examined=len(using))


def _at_widths(query: Query) -> list[Query]:
    if not isinstance(first := query.types[0], VectorType):
        return [query]
    return [
        Query(
            query.name,
            tuple(ty.with_lanes(lanes) if isinstance(ty, VectorType) else int_type(lanes) for ty in query.types),
        )
        for lanes in sorted({*_WIDTHS, first.lanes})
    ]


def _by_width(target: Target, queries: Iterable[Query]) -> list[tuple[Target, dict[Query, OperationAudit]]]:
    """On the target, and on each shipped one of its architecture."""
    asked = list(dict.fromkeys(each for query in queries for each in _at_widths(query)))
    siblings = [
        each
        for each in survey_targets()[0]
        if each.spec.llvm and architecture(each.llvm.triple) == architecture(target.llvm.triple)
        if is_shipped(each.path) and not each.llvm.vector_width and each.llvm.machine != target.llvm.machine
    ]
    found = []
    for each in [target, *siblings] if asked else ():
        stored = {query.key: rows[query.key] for query in asked for rows in each.measured[:1] if query.key in rows}
        stored = {} if each is target else stored
        has_cycles = "cycles" in each.measured[0].stamp if each.measured else False
        rows = {**stored, **measure_rows(each, [q.key for q in asked if q.key not in stored], cycles=has_cycles)}
        audits = audit_operations(info_of(each), asked, rows, CostKind.THROUGHPUT, find_opt(each))
        found.append((each, {audit.query: audit for audit in audits}))
    return found


def _related_kernels(audit: Audit, operations: Sequence[OperationAudit]) -> list[Case]:
    """Those of the audit, and every generated one that is as wide as one of the operations and may have it."""
    kernels: list[Case] = [each.kernel for each in audit.kernels]
    for name, types in (each.query for each in operations):
        first, link = types[0], op(name).link.partition(".")[0]
        shape = first if isinstance(first, VectorType) else VectorType(first, _WIDTHS[1])
        if op(name).family is Family.ARITHMETIC:
            term = {"minnum.nnan": "fmin", "maxnum.nnan": "fmax"}.get(name, name)
            kernels.append(replace(make_kernel("mul" if name in ("add", "fadd") else "add", shape), term=term))
        elif name in ("zext", "sext"):
            kernels.append(make_kernel("add", shape, accumulator=types[1].scalar, unsigned=name == "zext"))
        if isinstance(first, VectorType):
            is_mask = first.scalar == I1
            elements = Sweep().elements if is_mask else [each for each in Sweep().elements if each == first.scalar]
            for kernel in swept_kernels(Sweep().kinds, elements, [first.lanes], list(OPERANDS) if link else ["arrays"]):
                joins = {"fmin": "minnum", "fmax": "maxnum"}.get(kernel.step, kernel.step)
                if (kernel.reduced_type.scalar == I1) >= is_mask and (
                    not link or (joins, kernel.reduced_type) == (link, first)
                ):
                    kernels.append(kernel)
    return kernels


def _trees(audit: Audit, opt: Opt, kernels: Sequence[Case], wanted: set[Query]) -> dict[Case, Tree]:
    """For the kernels that are decided wrongly, or whose cost has one of the `wanted` operations."""
    kernels, target = list(dict.fromkeys(kernels)), audit.target
    scalars = [kernel.text(target.llvm.address_space) for kernel in kernels]
    vectors = [
        each or scalar for each, scalar in zip(opt.transform(scalars, "slp-vectorizer", FORCED), scalars, strict=True)
    ]
    costs: dict[str, int] = {}
    for remark in opt.remarks(joined(scalars), "slp-vectorizer", "slp-vectorizer", FORCED)[1]:
        if remark["Name"] == "VectorizedHorizontalReduction":
            costs.setdefault(remark["Function"], int(remark["Cost"]))
    printed = [total_cost(each or []) or 0 for each in opt.costs([*scalars, *vectors], CostKind.THROUGHPUT)]
    wrong = {decision.kernel for finding in audit.findings for decision in finding.wrong}
    chosen = []
    for number, kernel in enumerate(kernels):
        if (cost := costs.get(f"f{number}")) is not None:
            is_as_printed = abs(printed[len(kernels) + number] - printed[number] - cost) <= 1
            uses = _uses(vectors[number], is_as_printed)
            uses.subtract(_uses(scalars[number], is_as_printed))
            if kernel in wrong or any(query in uses for query in wanted):
                chosen.append((kernel, cost, uses))
    options = llvm_options(target, [kernel for kernel, _, _ in chosen], opt)
    audits = [KernelAudit(kernel, {"llvm": each}) for (kernel, _, _), each in zip(chosen, options, strict=True)]
    trees = {}
    for (kernel, cost, uses), judged in zip(chosen, measure_kernels(target, audits, audit.kind), strict=True):
        forms = {each.form == "scalar": each for each in reversed(judged.options["llvm"]) if each.real is not None}
        if len(forms) == 2:
            trees[kernel] = Tree(kernel, cost, uses, forms[True], forms[False])
    return trees


def _uses(text: str, is_as_printed: bool) -> Counter[Query]:
    """SLP writes a count of masks as a bitcast and `ctpop`. Their own prices count only where its cost is theirs."""
    uses = Counter(operations_of(parse_normalised(text).functions))
    for query in [each for each in uses if each.name == "bitcast" and not is_as_printed]:
        uses[query] = 0
    return uses
