"""`--host`: run functions, forms and plans on this processor, for the clock's cycles beside their prices."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.workloads import Workload, program_of
from costmodel.ir.reader import parse_module
from costmodel.ir.values import Function
from costmodel.measure.codegen import Failure
from costmodel.measure.host.calls import call_cycles, trip_cycles, workload_of
from costmodel.tables.target import Target
from costmodel.vectorize.loop.decide import LoopDecision
from costmodel.vectorize.reduction.verdict import USUAL_TRIPS
from costmodel.workflows.inputs import Unit
from costmodel.workflows.judge.plans import alone, compiled_plans
from costmodel.workflows.measure import Measured, Results

Warn = Callable[[str], None]


def _timed(
    name: str,
    function: Function,
    target: Target,
    workloads: Sequence[Workload],
    warn: Warn,
    source: Function | None = None,
) -> list[float]:
    """Nothing, if it cannot be run. As in a price, the caller of a loop waits for its result."""
    in_turn = bool(control_flow(function).nest.cycles)
    if isinstance(timed := call_cycles(function, target, workloads, in_turn=in_turn, source=source), Failure):
        warn(f"{name} is not timed: {timed.reason}")
        return []
    return [round(each, 2) for each in timed]


def with_host_cycles(units: Sequence[Unit], results: Results, warn: Warn) -> Results:
    """`results` are those of `measure` for these units."""
    return [
        (name, [_on_host(each, unit, warn) if isinstance(each, Measured) else each for each in found])
        for unit, (name, found) in zip(units, results, strict=True)
    ]


def _on_host(measured: Measured, unit: Unit, warn: Warn) -> Measured:
    function = next(each for each in unit.functions if each.name == measured.code.name)
    if not (call := _timed(function.name, function, unit.target, [workload_of(function, USUAL_TRIPS)], warn)):
        return measured
    inner = control_flow(function).nest.inner_cycles
    timed = {loop.header.name: trip_cycles(function, loop, unit.target) for loop in inner}
    trips = {header: round(each, 2) for header, each in timed.items() if isinstance(each, float)}
    loops = [each._replace(host_cycles=trips.get(each.header)) for each in measured.loops]
    return measured._replace(host_cycles=call[0], loops=loops)


def time_form(name: str, text: str, target: Target, warn: Warn) -> float | None:
    return next(iter(_timed(name, parse_module(text).functions[0], target, [Workload(1)], warn)), None)


def time_plans(decision: LoopDecision, warn: Warn) -> dict[str, dict[int, float]]:
    """Each plan after -O3, at each of the trip counts that the decision weighs."""
    subject, found = alone(decision), {}
    if program := program_of(subject.function):
        counts = sorted({decision.trip_count, *(trips for trips, _ in decision.lengths)})
        workloads = [program.workload(subject.loops, trips) for trips in counts]
        for plan, module in compiled_plans(decision, subject.function.module).items():
            name, function = f"a plan of the loop in {decision.function.name}", module.symbols[subject.function.name]
            cycles = _timed(name, function, decision.target, workloads, warn, subject.function)
            found[plan] = dict(zip(counts, cycles, strict=False))
    return found
