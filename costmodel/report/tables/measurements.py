"""Reports of `targets calibrate` and `targets probe`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from costmodel.measure.calibration import Calibration
from costmodel.report.document import (
    Block,
    Code,
    Heading,
    Report,
    Table,
    Text,
    counted,
    json_number,
    number,
    one_or_list,
)
from costmodel.report.tables.files import row_data, short_path
from costmodel.tables.measured import TIMED, UNSURE, UNTIMED, Row
from costmodel.tables.target import Target
from costmodel.workflows.tables.calibrate import RowProbes

_REASONS_SHOWN = 5


def by_reason(failures: Mapping[str, str]) -> Iterator[str]:
    """A line for each of the commonest reasons, with one of the things that failed for it."""
    for reason, count in Counter(failures.values()).most_common(_REASONS_SHOWN):
        example = next(key for key, cause in failures.items() if cause == reason)
        yield f"{example}{f' and {count - 1} more' if count > 1 else ''}: {reason}"


def calibration_report(results: Sequence[tuple[Target, Calibration]]) -> Report:
    lines = []
    for target, result in results:
        failed = f"; {len(result.failures)} could not be measured" if result.failures else ""
        fresh = f", {result.measured:,} of them measured now" if result.measured < result.rows else ""
        lines.append(f"{target.name}: {counted(result.rows, 'row')} in {short_path(result.path)}{fresh}{failed}")
        if processor := target.timed:
            timed, unsure, untimed = (result.origins.get(each, 0) for each in (TIMED, UNSURE, UNTIMED))
            lines.append(
                f"  {timed:,} are sums of {len(processor.instructions):,} instructions timed on {processor.name}"
            )
            lines.append(
                f"  the rest keep the model's figures: {unsure:,} for noise, {untimed:,} for what cannot be timed"
            )
        lines += (f"  {line}" for line in by_reason(result.failures))
    data = [
        {"target": target.name, "path": result.path, "rows": result.rows, "failures": result.failures}
        | ({"processor": target.timed.name, "origins": dict(result.origins)} if target.timed else {})
        for target, result in results
    ]
    return Report(one_or_list(data), [Code("\n".join(lines))])


def _sum(terms: Sequence[tuple[float, float]], result: float) -> str:
    """`0.25 x 12 - 0.25 x 8 = 1`. A row is never below zero, and one without instructions takes no time."""
    parts = [
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):.4g} x '}{number(value)}"
        for weight, value in terms
        if weight
    ]
    total = sum(weight * value for weight, value in terms)
    taken = f", taken as {number(result)}" if abs(total - result) > 0.005 else ""
    return f"{' '.join(parts).removeprefix('+ ') or '0'} = {number(total)}{taken}"


def _figures(row: Row) -> str:
    cycles = f", throughput {number(row.throughput)}, latency {number(row.latency)}" * (row.throughput is not None)
    return f"code-size {number(row.code_size)}{cycles}"


def _arithmetic(result: RowProbes) -> str:
    row, probes = result.measured, result.probes
    lines = [f"code-size  = {_sum([(each.coefficient, each.code.instructions) for each in probes], row.code_size)}"]
    timed = [(each, each.cycles) for each in probes if each.cycles]
    if row.pressure:
        resource, busy = max(row.pressure, key=lambda pair: pair[1])
        terms = [(each.coefficient, cycles.pressure.get(resource, 0)) for each, cycles in timed]
        lines.append(f"throughput = {_sum(terms, busy)}, on the busiest resource, {resource}")
    if row.latency is not None:
        terms = [(each.latency_coefficient, cycles.latency) for each, cycles in timed]
        lines.append(f"latency    = {_sum(terms, row.latency)}, from the critical paths")
    return "\n".join(lines)


def _timed_instructions(result: RowProbes) -> Iterator[Block]:
    if result.timed and result.target.timed:
        yield Heading(f"Its instructions, as timed on {result.target.timed.name}", 2)
        rows = [
            [form, number(each.throughput), number(each.latency), " ".join(f"{unit}:{n:g}" for unit, n in each.uses)]
            for form, each in result.timed.items()
        ]
        yield Table(["instruction", "throughput", "latency", "units, each named for what blocks it"], rows)


def probe_report(results: Sequence[RowProbes]) -> Report:
    blocks: list[Block] = []
    for result in results:
        blocks.append(Heading(f"{result.key} on {result.target.name}"))
        for position, probe in enumerate(result.probes, 1):
            use = "" if probe.coefficient else ", for latency"
            blocks += [Heading(f"Probe {position}{use}: {counted(probe.code.instructions, 'instruction')}", 2)]
            blocks += [Code(probe.text, "llvm"), Code(probe.code.assembly, "asm")]
        blocks += _timed_instructions(result)
        blocks += [Heading("The row", 2), Code(_arithmetic(result))]
        if result.stored:
            row, place = result.stored
            blocks.append(Text(f"{short_path(place.path)}:{place.line} has {_figures(row)}."))
        else:
            blocks.append(
                Text("The table has no such row; `costmodel query --explain` shows where its price comes from.")
            )
    return Report(one_or_list(list(map(_probe_data, results))), blocks)


def _probe_data(result: RowProbes) -> dict[str, object]:
    probes = [
        {
            "ir": probe.text,
            "assembly": probe.code.assembly,
            "instructions": probe.code.instructions,
            "coefficient": json_number(probe.coefficient),
            "latency_coefficient": json_number(probe.latency_coefficient),
            "latency": probe.cycles and probe.cycles.latency,
            "pressure": probe.cycles and probe.cycles.pressure,
        }
        for probe in result.probes
    ]
    rows = {"measured": row_data(result.measured), "stored": result.stored and row_data(result.stored[0])}
    return {"target": result.target.name, "key": result.key, "probes": probes, **rows}
