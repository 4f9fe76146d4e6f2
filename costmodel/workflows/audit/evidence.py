"""What a patch to LLVM has to argue from: where a price comes from, how it varies, and what another would change."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from string import Template
from typing import NamedTuple

from costmodel.ir.ops import FLOAT_INTRINSICS, INTEGER_INTRINSICS, Family, op
from costmodel.ir.parser import parse_normalised
from costmodel.ir.types import I1, VectorType, int_type, short_name
from costmodel.measure.calibration import measure_rows
from costmodel.measure.codegen import joined
from costmodel.measure.opt import FORCED, SLP, Opt, find_opt, total_cost
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import is_shipped, survey_targets
from costmodel.tables.target import Target
from costmodel.tti.info import info_of
from costmodel.workflows.audit.decisions import (
    Candidate,
    Case,
    WrongDecision,
    is_right,
    measured,
    swept_kernels,
)
from costmodel.workflows.audit.findings import Finding, is_in_code
from costmodel.workflows.audit.formulas import Formula, fitting_formulas
from costmodel.workflows.audit.operations import OperationAudit, Query, audit_operations
from costmodel.workflows.audit.own_code import operations_of
from costmodel.workflows.audit.run import Audit, Sweep
from costmodel.workflows.compare.kernels import OPERANDS, make_kernel
from costmodel.workflows.compare.run import form_of

_WIDTHS = (4, 8, 16, 32)
_OVERSHOOT = 1.1
"""How far a proposal may go beyond the measurement."""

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
    now: Candidate
    flipped: Candidate
    """What `opt` makes of it under `threshold_for(cost)`. Just one of the two is scalar."""

    @property
    def verdict(self) -> str:
        """On flipping it."""
        before, after = self.now.real or 0.0, self.flipped.real or 0.0
        return "better" if not is_right(before, after) else "about the same" if is_right(after, before) else "worse"

    def is_flipped_by(self, changes: Mapping[Query, int]) -> bool:
        return (self.cost < 0) != (self.cost + sum(self.uses[query] * by for query, by in changes.items()) < 0)


def threshold_for(cost: int) -> str:
    """The option of `opt` under which a tree of this cost is just decided otherwise."""
    return f"-slp-threshold={-cost if cost < 0 else -cost - 1}"


class Proposal(NamedTuple):
    """A price that is nearer to the measurements, mends the decision, and spoils none of those examined."""

    cost: int
    formula: Formula | None
    """For all widths, if one fits."""
    row: str
    flips: Sequence[Tree]
    examined: int


@dataclass(frozen=True)
class Evidence:
    finding: Finding
    decision: WrongDecision | None
    """The smallest that it spoils."""
    by_width: Sequence[tuple[Target, list[OperationAudit]]] = ()
    tree: Tree | None = None
    """That decision's, if there is a proposal."""
    proposal: Proposal | None = None
    doubt: str = ""
    """Without a proposal, why the cause is unknown."""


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
    widths = _by_width(audit.target, [each.operation.query for each in findings if each.operation])
    operations = list(widths[0][1].values()) if widths else []
    wrong = [decision.kernel for finding in findings for decision in finding.wrong]
    trees = _trees(audit, opt, [*wrong, *_related_kernels(audit, operations)], {each.query for each in operations})
    found = []
    for finding in findings:
        decision = min(finding.wrong, key=lambda each: (each.kernel.type.lanes, -each.loss), default=None)
        evidence = Evidence(finding, decision, doubt="no one operation's price explains the decision")
        if (operation := finding.operation) and operation.llvm_throughput is not None:
            asked = _at_widths(operation.query)
            rows = [(target, [known[each] for each in asked if each in known]) for target, known in widths]
            evidence = _explained(replace(evidence, by_width=rows), audit.target, operation, trees)
        found.append(evidence)
    return found


def _explained(evidence: Evidence, target: Target, operation: OperationAudit, trees: Sequence[Tree]) -> Evidence:
    """With a proposal, if the claim stands every test; or else with the test that it fails."""
    query = operation.query
    if not (spoiled := [tree for tree in trees if tree.uses[query] and tree.verdict == "better"]):
        return replace(evidence, doubt="no decision that SLP takes by this price gets better when it is flipped")
    holders = {tree.kernel: (tree.now.form == "scalar") == (tree.uses[query] < 0) for tree in spoiled}
    spoiled = [
        each for each in spoiled if is_in_code(target, query, each.now if holders[each.kernel] else each.flipped)
    ]
    if not spoiled:
        return replace(evidence, doubt="the instructions that this operation takes alone are not in the code")
    reported = {each.kernel for each in evidence.finding.wrong}
    spoiled.sort(key=lambda tree: (tree.kernel not in reported, len(tree.kernel.text())))
    for formula, changes in _repricings(operation, evidence.by_width[0][1]):
        using = [tree for tree in trees if any(tree.uses[each] for each in changes)]
        flips = [tree for tree in using if tree.is_flipped_by(changes)]
        mended = next((tree for tree in spoiled if tree.is_flipped_by(changes)), None)
        if mended and all(tree.verdict != "worse" for tree in flips):
            cost = (operation.llvm_throughput or 0) + changes[query]
            proposal = Proposal(cost, formula, table_row(target, operation, cost), flips, len(using))
            decision = WrongDecision(mended.kernel, mended.now, mended.flipped)
            return replace(evidence, decision=decision, tree=mended, proposal=proposal, doubt="")
    return replace(evidence, doubt="no price that is nearer to the measurement mends a decision and spoils none")


def _repricings(
    operation: OperationAudit, widths: Sequence[OperationAudit]
) -> Iterator[tuple[Formula | None, dict[Query, int]]]:
    """What to add to prices, the best proposal first. Each moves this operation's towards its measurement.

    LLVM's unit lies between a cycle and an instruction, so the nearer of the two counts is tried first.
    """
    price, error, row = operation.llvm_throughput or 0, operation.error("llvm", deciding=True), operation.row
    low, high = sorted((row.code_size, row.throughput or row.code_size))
    counts = (price, low / _OVERSHOOT, high * _OVERSHOOT)
    allowed = [each for each in range(round(min(counts)), round(max(counts)) + 1) if (price - each) * error > 0]
    prices = {each.query: each.llvm_throughput for each in widths if each.llvm_throughput is not None}
    for formula in fitting_formulas({each.query.types[0].lanes: each.row for each in widths}):
        if formula(operation.query.types[0].lanes) in allowed:
            yield formula, {query: formula(query.types[0].lanes) - old for query, old in prices.items()}
    for cost in sorted(allowed, key=lambda each: abs(each - (price - error))):
        yield None, {operation.query: cost - price}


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
        if each.is_for(target.llvm.triple)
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
        shape = first if isinstance(first, VectorType) else VectorType(first, _WIDTHS[0])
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


def _trees(audit: Audit, opt: Opt, kernels: Sequence[Case], wanted: set[Query]) -> list[Tree]:
    """For the kernels whose cost has one of the `wanted` operations, and which a threshold really flips."""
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
    by_cost: dict[int, list[tuple[Case, str, Counter[Query]]]] = {}
    for number, kernel in enumerate(kernels):
        if (cost := costs.get(f"f{number}")) is not None:
            is_as_printed = abs(printed[len(kernels) + number] - printed[number] - cost) <= 1
            uses = _uses(vectors[number], is_as_printed)
            uses.subtract(_uses(scalars[number], is_as_printed))
            if any(uses[query] for query in wanted):
                by_cost.setdefault(cost, []).append((kernel, scalars[number], uses))
    trees, today = [], dict(zip(scalars, opt.transform(scalars, SLP), strict=True))
    for cost, group in by_cost.items():
        flipped = opt.transform([scalar for _, scalar, _ in group], SLP, threshold_for(cost))
        for (kernel, scalar, uses), other in zip(group, flipped, strict=True):
            now, then = (Candidate(form_of(text or ""), text or "") for text in (today[scalar], other))
            if now.text and then.text and (now.form == "scalar") == (cost >= 0) != (then.form == "scalar"):
                trees.append(Tree(kernel, cost, uses, now, then))
    counted = measured(target, (each for tree in trees for each in (tree.now, tree.flipped)), audit.kind)
    trees = [tree._replace(now=counted(tree.now), flipped=counted(tree.flipped)) for tree in trees]
    return [tree for tree in trees if tree.now.real is not None and tree.flipped.real is not None]


def _uses(text: str, is_as_printed: bool) -> Counter[Query]:
    """SLP writes a count of masks as a bitcast and `ctpop`. Their own prices count only where its cost is theirs."""
    uses = Counter(operations_of(parse_normalised(text).functions))
    for query in [each for each in uses if each.name == "bitcast" and not is_as_printed]:
        uses[query] = 0
    return uses
