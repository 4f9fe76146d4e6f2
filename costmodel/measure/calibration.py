"""Measure a target's rows: compile every probe, and combine the counts as each row's recipe says."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from costmodel import files, limits
from costmodel.llvm.api import generator_version
from costmodel.measure.backends import backend_for
from costmodel.measure.backends.llvm import LlvmBackend
from costmodel.measure.codegen import Failure, compile_each
from costmodel.measure.counting import Compiled, one_trip, with_trips
from costmodel.measure.cycles import Cycles, cycles_model, measure_cycles
from costmodel.measure.probes.recipe import LOOP_LABEL, TRIPS, Context, Recipe
from costmodel.tables.measured import TIMED, UNSURE, UNTIMED, MeasuredRows, Row, format_rows, parse_key
from costmodel.tables.operations import parse_operation
from costmodel.tables.target import Target
from costmodel.tti.signatures import checked_types

_LONGEST_OPERATION = 40
"""In cycles, on a GPU. A baseline that is slower than its probe by more than this waits for memory."""

Progress = Callable[[int, int], object]
"""Told how many probes are done, and how many there are."""


@dataclass(frozen=True)
class Calibration:
    path: str
    rows: int
    failures: dict[str, str]
    """The rows that could not be measured, each with the reason."""
    measured: int = 0
    """How many of `rows` were measured just now."""
    origins: Mapping[str, int] = field(default_factory=dict)
    """In a table that was timed, how many rows have each."""


def catalogue(target: Target) -> list[str]:
    """The keys of the target's rows."""
    return backend_for(target).catalogue()


def recipe_for(target: Target, key: str) -> Recipe:
    """How the row `key`, such as `reduce.add(load) v8i32`, is measured."""
    text, types, uniform, loop = parse_key(key)
    operation, context = parse_operation(text), Context(target, uniform, loop)
    types = checked_types(operation, types)
    return backend_for(target).recipe(context, operation, types)


def compile_probes(
    texts: Sequence[str], target: Target, progress: Callable[[int], object] | None = None
) -> list[Compiled | Failure]:
    """Of a probe that is a loop, only a trip is work."""
    codes = compile_each(texts, target, progress, seconds=limits.PROBE_SECONDS)
    return [_work(text, code) if isinstance(code, Compiled) else code for text, code in zip(texts, codes, strict=True)]


def _work(probe: str, code: Compiled) -> Compiled | Failure:
    if probe.startswith(TRIPS):
        return with_trips(code, int(probe.removeprefix(TRIPS).partition("\n")[0]))
    return (one_trip(code) or Failure("its loop is gone")) if _is_loop(probe) else code


def _is_loop(probe: str) -> bool:
    return f"\n{LOOP_LABEL}:" in probe


def _rounded(value: float) -> float:
    return round(value, 3) + 0.0


def _row(
    recipe: Recipe, code: Mapping[str, Compiled | Failure], cycles: Mapping[str, Cycles | Failure]
) -> Row | Failure:
    size = 0.0
    for coefficient, text in recipe.terms:
        if isinstance(compiled := code[text], Failure):
            return compiled
        size += coefficient * compiled.instructions
    size = _rounded(max(0.0, size))
    timed = {
        text: found for _, text in recipe.terms + recipe.latency_terms if isinstance(found := cycles.get(text), Cycles)
    }
    if any(text not in timed for _, text in recipe.terms + recipe.latency_terms):
        return Row(size)
    pressure: dict[str, float] = {}
    for coefficient, text in recipe.terms:
        for resource, busy in timed[text].pressure.items():
            pressure[resource] = pressure.get(resource, 0.0) + coefficient * busy
    # Stepping a pointer may add no instruction to a loop, and still make a load dearer.
    is_work = size or any(map(_is_loop, timed))
    busy_resources = tuple(
        sorted((name, _rounded(busy)) for name, busy in pressure.items() if is_work and _rounded(busy) > 0)
    )
    latency = sum(coefficient * timed[text].latency for coefficient, text in recipe.latency_terms) if size else 0.0
    # A difference of critical paths misses work that lies beside them, but no instruction is done in no time.
    latency = _rounded(latency if latency > 0 else min(size, 1.0))
    carried = _rounded(timed[recipe.carried].carried) if recipe.carried in timed else None
    throughput = max((busy for _, busy in busy_resources), default=0.0)
    row = Row(size, throughput, max(latency, carried or 0.0), busy_resources, carried)
    return Failure(f"the scheduling model gives it {row.absurdity}") if row.absurdity else row


def probes_of(recipes: Iterable[Recipe], *, cycles: bool) -> list[str]:
    needed = (recipe.terms + (recipe.latency_terms if cycles else ()) for recipe in recipes)
    return list(dict.fromkeys(text for terms in needed for _, text in terms))


class CompiledRecipes(NamedTuple):
    recipes: dict[str, Recipe]
    code: dict[str, Compiled | Failure]
    """Of each probe."""


def compile_recipes(
    target: Target, keys: Iterable[str], *, cycles: bool, progress: Progress | None = None
) -> CompiledRecipes:
    recipes = {key: recipe_for(target, key) for key in keys}
    texts = probes_of(recipes.values(), cycles=cycles)
    done = 0

    def advance(more: int) -> None:
        nonlocal done
        done += more
        if progress:
            progress(done, len(texts))

    return CompiledRecipes(recipes, dict(zip(texts, compile_probes(texts, target, advance), strict=True)))


def _is_negative(
    recipe: Recipe, code: Mapping[str, Compiled | Failure], cycles: Mapping[str, Cycles | Failure]
) -> bool:
    """On a GPU that comes of masks that spill in a baseline, and not of work that folds away."""
    size = sum(n * each.instructions for n, text in recipe.terms if isinstance(each := code[text], Compiled))
    latency = sum(n * own.latency for n, text in recipe.latency_terms if isinstance(own := cycles.get(text), Cycles))
    return size < 0 or latency < -_LONGEST_OPERATION


def measure_rows(
    target: Target, keys: Iterable[str], *, cycles: bool, progress: Progress | None = None
) -> dict[str, Row | Failure]:
    """Fresh rows from the installed back end. A probe that fails loses only the rows that need it."""
    return _rows(target, compile_recipes(target, keys, cycles=cycles, progress=progress), cycles)


def _rows(target: Target, compiled: CompiledRecipes, cycles: bool) -> dict[str, Row | Failure]:
    recipes, code = compiled
    good = {text: found for text, found in code.items() if isinstance(found, Compiled)}

    def by(timings: Sequence[Cycles | Failure] | None) -> dict[str, Row | Failure]:
        of_probe = {} if timings is None else dict(zip(good, timings, strict=True))
        rows = {key: _row(recipe, code, of_probe) for key, recipe in recipes.items()}
        for key, recipe in recipes.items() if target.spec.gpu else ():
            if isinstance(rows[key], Row) and not key.startswith("frame") and _is_negative(recipe, code, of_probe):
                rows[key] = Failure("its baseline takes more than its probe does, so it is priced by its parts")
        return rows

    rows = by(measure_cycles(target, list(good.values())) if cycles else None)
    if not (cycles and target.timed and (timed := (backend := LlvmBackend(target)).timed_model)):
        return rows
    modelled, form = by(backend.model_cycles(list(good.values()))), cache(timed.form)
    for key, row in rows.items():
        if isinstance(row, Row):
            forms = {form(line) for _, text in recipes[key].terms for line in good[text].work}
            lacking = forms - timed.processor.instructions.keys()
            origin = UNSURE if lacking & timed.processor.unsure else UNTIMED if lacking else TIMED
            rows[key] = _with_origin(row, origin, _by_model(target, key, modelled[key]))
    return rows


def _by_model(target: Target, key: str, row: Row | Failure) -> Row | None:
    """Without llvm-mca, the table that this one extends has the figures of a scheduling model, or of a clock."""
    if isinstance(row, Row) and row.throughput is not None:
        return row
    inherited = (rows[key] for rows in target.measured if key in rows)
    usable = (
        each._replace(throughput=each.model[0], latency=each.model[1], pressure=()) if each.model else each
        for each in inherited
        if each.origin != TIMED or each.model
    )
    return next(usable, None)


def _with_origin(row: Row, origin: str, model: Row | None) -> Row:
    if row.throughput is None and not model:
        return row
    if origin != TIMED:
        return (model or row)._replace(code_size=row.code_size, origin=origin, model=())
    known = model and model.throughput is not None and (model.throughput, model.latency or 0.0)
    return row._replace(origin=TIMED, model=known or ())


def missing_rows(target: Target, rows: MeasuredRows) -> list[str]:
    """What a new calibration would add to a table from an earlier release."""
    return [key for key in catalogue(target) if key not in rows and key not in rows.unmeasured]


def calibrate(
    target: Target,
    out_path: files.PathLike,
    *,
    cycles: bool = True,
    only: Callable[[str], bool] | None = None,
    progress: Progress | None = None,
    compiled: CompiledRecipes | None = None,
) -> Calibration:
    """Measure the catalogue, or the keys that `only` accepts, and write the rows to `out_path`.

    `compiled` spares compiling their probes again. A table that was timed keeps its instructions' times.
    """
    keys = [key for key in catalogue(target) if only is None or only(key)]
    own, replaced = target.layers[0].measured_path, set(keys)
    kept = MeasuredRows(own) if only and own and os.path.isfile(own) else None
    rows = {key: kept[key] for key in kept if key not in replaced} if kept else {}
    stamp: dict[str, object] = {"llvm": generator_version(), **target.settings}
    if cycles or any(row.throughput is not None for row in rows.values()):
        stamp["cycles"] = cycles_model(target)
        if core := backend_for(target).core() if cycles else kept and kept.core:
            stamp["core"] = core._asdict()
        if target.timed:
            stamp["timed"] = target.timed.written()
    measured = _rows(target, compiled or compile_recipes(target, keys, cycles=cycles, progress=progress), cycles)
    rows |= {key: row for key, row in measured.items() if isinstance(row, Row)}
    failures = {key: row.reason for key, row in measured.items() if isinstance(row, Failure)}
    if unmeasured := sorted({*(kept.unmeasured - replaced if kept else ()), *failures}):
        stamp["unmeasured"] = unmeasured
    if only and (kept is None or kept.stamp.get("partial")) and {*catalogue(target)} - {*rows, *unmeasured}:
        stamp["partial"] = True  # By choice, so no one is told what it lacks.
    origins = Counter(row.origin for row in rows.values() if row.origin)
    files.write_text(out_path, format_rows(stamp, rows))
    return Calibration(os.fspath(out_path), len(rows), failures, len(measured) - len(failures), origins)
