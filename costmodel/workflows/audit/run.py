"""Audit one target: sweep operations and reductions, and rank what is mispriced; or check its table for drift."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from costmodel.errors import InputError, excerpt
from costmodel.ir.parser import parse_normalised
from costmodel.ir.spelling import parse_type
from costmodel.ir.types import DOUBLE, FLOAT, HALF, I8, I16, I32, I64, Type
from costmodel.ir.values import Function
from costmodel.llvm.api import generator_version
from costmodel.llvm.tools import Build, chosen_tool, find_tool
from costmodel.measure.calibration import Progress, measure_rows, probes_of, recipe_for
from costmodel.measure.codegen import Failure
from costmodel.measure.cycles import measure_cycles
from costmodel.measure.opt import find_opt
from costmodel.tables.kinds import CostKind
from costmodel.tables.measured import Row
from costmodel.tables.target import Target
from costmodel.tti.info import TargetTransformInfo
from costmodel.workflows.audit.against import Changes, compare_builds
from costmodel.workflows.audit.decisions import (
    Case,
    KernelAudit,
    decide_kernels,
    llvm_options,
    measure_kernels,
    swept_kernels,
)
from costmodel.workflows.audit.drift import (
    Deviation,
    Drift,
    declared_queries,
    deviation,
    find_drift,
    has_probe,
    stored_keys,
    unreadable_rows,
)
from costmodel.workflows.audit.findings import Finding, rank_findings
from costmodel.workflows.audit.loops import LoopAudit, audit_loops, swept_loops
from costmodel.workflows.audit.operations import OperationAudit, Query, Who, audit_operations, swept_operations
from costmodel.workflows.audit.own_code import operations_of, own_kernels
from costmodel.workflows.audit.scheduling import ModelError, model_errors
from costmodel.workflows.compare.kernels import KINDS, OPERANDS
from costmodel.workflows.compare.run import parse_lanes
from costmodel.workflows.inputs import Unit

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Sweep:
    kinds: Sequence[str] = KINDS
    elements: Sequence[Type] = (I8, I16, I32, I64, FLOAT, DOUBLE)
    widths: Sequence[int] = (4, 8, 16)
    operands: Sequence[str] = ("arrays",)
    loops: str = "some"
    """`none`, `some` or `all` of the kinds and elements are also swept as loops."""

    def elements_of(self, target: Target) -> list[Type]:
        return [each for each in self.elements if each.bits <= (target.spec.types.widest_scalar or each.bits)]


@dataclass(frozen=True)
class Audit:
    target: Target
    kind: CostKind
    """What was audited: code size, if cycles were asked for and cannot be measured."""
    probes: list[str]
    """The distinct functions that were compiled."""
    rows_checked: int
    has_cycles: bool
    drift: list[Drift]
    deviations: list[Deviation]
    unreadable: dict[str, str]
    """The rows that an older LLVM cannot measure, each with the reason."""
    is_sweep: bool = False
    families: list[list[Finding]] = field(default_factory=list)
    """Worst first. Each holds the findings for one operation, by rising width."""
    operations: list[OperationAudit] = field(default_factory=list)
    kernels: list[KernelAudit] = field(default_factory=list)
    opt: str = ""
    """The tool that gave LLVM's prices and decisions. Without one, its decisions are those of llvmlite's `-O3`."""
    loops: list[LoopAudit] = field(default_factory=list)
    """Worst first."""
    path: str = ""
    """Of the user's file, if that was audited."""
    model_errors: list[ModelError] = field(default_factory=list)
    """Of LLVM's scheduling model, if the target was timed."""

    @property
    def other_cpu(self) -> str:
        """The CPU whose model gave the cycles, if it is not the one that LLVM was asked about."""
        llvm = self.target.spec.llvm
        return llvm.cycles_cpu if llvm and self.has_cycles and llvm.cycles_cpu not in ("", llvm.cpu) else ""

    def decisions(self, who: Who) -> tuple[int, int]:
        """How many were wrong, and how many were made."""
        made = [audit for audit in self.kernels if who in audit.options]
        return sum(audit.wrong(who) is not None for audit in made), len(made)

    @property
    def findings(self) -> list[Finding]:
        return [finding for family in self.families for finding in family]

    def ranked(self, *, harmful: bool, top: int | None = None) -> list[Finding]:
        """The findings of the `top` families that cause wrong decisions, or of those that cause none."""
        families = [family for family in self.families if any(each.wrong for each in family) == harmful]
        return [finding for family in families[:top] for finding in family]


def parse_sweep(kinds: str | None, types: str | None, lanes: str | None, operands: str | None, loops: str) -> Sweep:
    """From comma lists; None is the default."""

    def listed(text: str, known: Iterable[str], what: str) -> list[str]:
        names = list(known) if text == "all" else [name.strip().lower() for name in text.split(",")]
        for name in (name for name in names if name not in known):
            raise InputError(f"unknown {what} {excerpt(name)}; use some of {', '.join(known)}")
        return list(dict.fromkeys(names))

    usual = Sweep()
    elements = usual.elements if types is None else [parse_type(name) for name in types.split(",")]
    if odd := [ty for ty in elements if ty not in (*usual.elements, HALF)]:
        raise InputError(f"cannot sweep {odd[0]}; name elements such as i8 or float (masks are always swept)")
    return Sweep(
        usual.kinds if kinds is None else listed(kinds, KINDS, "kind of reduction"),
        list(dict.fromkeys(elements)),
        usual.widths if lanes is None else parse_lanes(lanes),
        usual.operands if operands is None else listed(operands, OPERANDS, "operands"),
        loops,
    )


def auditable(targets: Sequence[Target], warn: Warn) -> list[Target]:
    """Those with a back end to measure. It is an error if there is none."""
    others = ", ".join(target.name for target in targets if not target.has_back_end)
    if not (found := [target for target in targets if target.has_back_end]):
        raise InputError(f"cannot audit {others}: there is no back end to measure")
    if others:
        warn(f"left out, for want of a back end: {others}")
    return found


def audit_target(
    target: Target,
    kind: CostKind = CostKind.THROUGHPUT,
    sweep: Sweep | None = None,
    *,
    warn: Warn = lambda _: None,
    progress: Progress = lambda done, total: None,
) -> Audit:
    """`progress` is told how many kernels have been decided, and how many there are."""
    sweep = sweep or Sweep()
    elements = sweep.elements_of(target)
    kernels = swept_kernels(sweep.kinds, elements, sweep.widths, sweep.operands)
    has_loops = sweep.loops != "none" and target.spec.llvm
    loops = swept_loops(target, sweep.kinds, elements, every=sweep.loops == "all") if has_loops else {}
    queries = swept_operations(elements, sweep.widths)
    if target.spec.llvm is None:  # Its compiler has no probe for what its table has no row for.
        queries = [each for each in queries if any(each.key in rows for rows in target.measured)]
    audit = _audit(target, kind, kernels, queries, loops, warn, progress, declared_queries)
    if (errors := model_errors(target) if target.timed else []) is None:
        warn(f"no llvm-mca with a model of {target.name} was found, so LLVM's scheduling model is not audited")
    return replace(audit, model_errors=errors or [])


def audit_unit(
    unit: Unit,
    kind: CostKind,
    *,
    loops: bool,
    warn: Warn = lambda _: None,
    progress: Progress = lambda done, total: None,
) -> Audit:
    """A user's own code, as it was before vectorization: its reductions, its loops, and their operations."""
    target, kernels = unit.target, own_kernels(unit, kind)
    forms = (
        [each.text for options in llvm_options(target, kernels, find_opt(target)) for each in options]
        if target.spec.llvm
        else []
    )
    functions = [*unit.functions, *(parse_normalised(text).functions[0] for text in forms)]
    queries = [each for each in dict.fromkeys(operations_of(functions)) if has_probe(target, each)]
    subjects = {function: function.name for function in unit.functions if loops}
    audit = _audit(target, kind, kernels, queries, subjects, warn, progress, lambda *_: [])
    return replace(audit, path=unit.module.path)


def audit_builds(
    subject: Target | Unit,
    kind: CostKind,
    builds: tuple[Build, Build],
    sweep: Sweep,
    *,
    warn: Warn = lambda _: None,
    progress: Progress = lambda done, total: None,
) -> Changes:
    """What the second build does otherwise than the first: with a target's sweep, or with a user's own code."""
    target = subject.target if isinstance(subject, Unit) else subject
    kind = kind if _can_time(target, "so code size is compared", warn) else CostKind.CODE_SIZE
    if isinstance(subject, Unit):
        own = {function: function.name for function in subject.functions}
        return replace(compare_builds(target, kind, builds, own, None, progress), path=subject.module.path)
    elements = sweep.elements_of(target)
    kernels = swept_kernels(sweep.kinds, elements, sweep.widths, sweep.operands)
    functions = swept_loops(target, () if sweep.loops == "none" else sweep.kinds, elements, every=True, beside=kernels)
    return compare_builds(target, kind, builds, functions, swept_operations(elements, sweep.widths), progress)


def _audit(
    target: Target,
    kind: CostKind,
    kernels: Sequence[Case],
    queries: Sequence[Query],
    loops: Mapping[Function, str],
    warn: Warn,
    progress: Progress,
    find_declared: Callable[[TargetTransformInfo, CostKind], list[Query]],
) -> Audit:
    tti, opt = TargetTransformInfo(target), find_opt(target, warn)
    has_cycles = _can_time(target, "so code size is audited" if kind is not CostKind.CODE_SIZE else "", warn)
    kind = kind if has_cycles else CostKind.CODE_SIZE
    if opt is None and target.spec.llvm:
        warn(f"no opt that knows {target.name} was found, so LLVM's decisions are audited but not its prices or loops")
    declared = find_declared(tti, kind)
    keys = list(dict.fromkeys(query.key for query in (*queries, *declared)))
    pool = ThreadPoolExecutor(1)  # The back end works on the operations while the kernels are priced.
    try:
        measuring, decided = pool.submit(measure_rows, target, keys, cycles=has_cycles), []
        for each in decide_kernels(tti, kernels, kind, opt):
            decided.append(each)
            progress(len(decided), len(kernels))
        judged, rows = measure_kernels(target, decided, kind), measuring.result()
    finally:
        pool.shutdown(wait=False)
    operations = audit_operations(tti, queries, rows, kind, opt)
    forms = {each.text for audit in judged for options in audit.options.values() for each in options if each.assembly}
    checked = _checked(tti, kind, rows, declared, has_cycles)
    return replace(
        checked,
        probes=checked.probes + sorted(forms),
        is_sweep=True,
        families=rank_findings(target, judged, operations),
        operations=operations,
        kernels=judged,
        opt=str(opt.tool) if opt else "",
        loops=audit_loops(target, opt, loops, progress) if opt and kind is CostKind.THROUGHPUT else [],
    )


def check_target(
    target: Target,
    kind: CostKind = CostKind.THROUGHPUT,
    *,
    only: str = "",
    warn: Warn = lambda _: None,
    progress: Progress | None = None,
) -> Audit:
    """Measure every stored row again, or those whose key holds a match of the regular expression `only`."""
    try:
        wanted = re.compile(only).search
    except re.error as error:
        raise InputError(f"{excerpt(only)} is not a regular expression: {error}") from None
    if not target.measured:
        raise InputError(f"{target.name} has no measured rows to check; run `costmodel targets calibrate`")
    if not (stored := [key for key in stored_keys(target) if wanted(key)]):
        raise InputError(f"no measured row of {target.name} matches {excerpt(only)}; a key is like `reduce.add v8i1`")
    stamp, tti = target.measured[0].stamp, TargetTransformInfo(target)
    if stamp.get("llvm") != (version := generator_version()):
        warn(f"the rows of {target.name} were measured with LLVM {stamp.get('llvm')}; this is {version}")
    has_cycles = "cycles" in stamp and _can_time(target, "so only instruction counts are checked", warn)
    kind = kind if has_cycles else CostKind.CODE_SIZE
    declared = [query for query in declared_queries(tti, kind) if wanted(query.key)]
    keys = list(dict.fromkeys([*stored, *(query.key for query in declared)]))
    rows = measure_rows(target, keys, cycles=has_cycles, progress=progress)
    return _checked(tti, kind, rows, declared, has_cycles)


def _checked(
    tti: TargetTransformInfo, kind: CostKind, rows: Mapping[str, Row | Failure], declared: list[Query], has_cycles: bool
) -> Audit:
    """The table against fresh rows."""
    target, unread = tti.target, unreadable_rows(tti.target, rows)
    deviations = [deviation(tti, each, row, kind) for each in declared if isinstance(row := rows[each.key], Row)]
    probes = probes_of((recipe_for(target, key) for key in rows), cycles=has_cycles)
    checked = len((rows.keys() & stored_keys(target)) - unread.keys())
    return Audit(target, kind, probes, checked, has_cycles, find_drift(target, rows), deviations, unread)


def _can_time(target: Target, consequence: str, warn: Warn) -> bool:
    """Another LLVM's scheduling models would show as drift, so only ours will do, or the one that was asked for."""
    try:
        if (
            target.spec.llvm
            and not target.timed
            and (tool := find_tool("llvm-mca"))
            and not (tool.is_ours or tool == chosen_tool("llvm-mca"))
        ):
            raise InputError(f"the only llvm-mca found is {tool}")
        measure_cycles(target, [])
    except InputError as error:
        if consequence:
            warn(f"cycles cannot be measured, {consequence}: {error.message}")
        return False
    return True
