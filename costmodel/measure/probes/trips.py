"""Recipes for a counted loop's own work: its counter and branch, and stepping through each array."""

from __future__ import annotations

from costmodel.ir.types import I1, Type, VectorType, is_scalable, short_name
from costmodel.measure.probes.recipe import LOOP_LABEL, Context, Recipe
from costmodel.measure.probes.writer import FunctionText
from costmodel.tables.operations import Operation
from costmodel.tti.lookup import Types


def trip_recipe(context: Context, operation: Operation, types: Types) -> Recipe:
    """The loads are taken off, as they are measured in a loop that reads the same places on every trip."""
    context = context._replace(loop=True)
    if operation.name == "trip.masked":
        return Recipe.of(_summed(context, types[0], masked=True), _summed(context, types[0], masked=False))
    ty = types[0]
    if operation.name == "address.offset":
        few, many = (Recipe.of(_counted(context, ty, n, 1), _in_place(context, ty, n, 1)) for n in (4, 8))
        return ((many - few) * (1 / 4)).timed_by(Recipe())
    # A vector is read four lanes at a time, as in a loop that is interleaved; a scalar comes with its neighbour.
    part, count = (ty.with_lanes(4), ty.lanes // 4) if isinstance(ty, VectorType) else (ty, 2)
    counted = [Recipe.of(_counted(context, part, count, arrays)) for arrays in (1, 2)]
    loads = [Recipe.of(_in_place(context, part, count, arrays)) for arrays in (0, 1, 2)]
    stream = (counted[1] - counted[0]) - (loads[2] - loads[1])
    if operation.name == "trip.stream":
        return stream.timed_by(Recipe())
    return Recipe((counted[0] - (loads[1] - loads[0]) - stream).terms, carried=counted[0].terms[0][1])


def _read(function: FunctionText, part: Type, count: int, arrays: int, index: str) -> None:
    for number in range(arrays):
        array = function.argument(function.context.pointer, f"p{number}")
        first = function.emit(array.type, f"getelementptr inbounds {part.scalar}, {array.typed}, {index}")
        for at in range(count):
            pointer = function.emit(array.type, f"getelementptr inbounds {part}, {first.typed}, i32 {at}")
            function.keep(function.load(part, pointer))


def _in_place(context: Context, part: Type, count: int, arrays: int) -> str:
    function = FunctionText(context)
    _read(function, part, count, arrays, "i32 0")
    return function.text()


def _counted(context: Context, part: Type, count: int, arrays: int) -> str:
    function, word = FunctionText(context._replace(loop=False)), context.word
    function.label("entry")
    step = str(count * part.lanes)
    if is_scalable(part):
        step = function.emit(word, f"mul nuw {function.call(word, f'llvm.vscale.{word}', []).typed}, {step}").name
    end = function.emit(word, f"and {function.argument(word, 'n').typed}, -64")
    function.lines += [f"  br label %{LOOP_LABEL}", f"{LOOP_LABEL}:"]
    function.lines.append(f"  %i = phi {word} [0, %entry], [%next, %{LOOP_LABEL}]")
    _read(function, part, count, arrays, f"{word} %i")
    function.lines += [f"  %next = add nuw {word} %i, {step}", f"  %done = icmp eq {word} %next, {end.name}"]
    function.lines += [f"  br i1 %done, label %exit, label %{LOOP_LABEL}", "exit:"]
    return function.text()


def _summed(context: Context, ty: Type, *, masked: bool) -> str:
    """A sum as the loop vectorizer writes it, with or without its tail folded into every trip."""
    function, word, mask = FunctionText(context._replace(loop=False)), context.word, ty.with_scalar(I1)
    array, count = function.argument(context.pointer, "p"), function.argument(word, "n")
    function.label("entry")
    step = str(ty.lanes)
    if is_scalable(ty):
        step = function.emit(word, f"mul nuw {function.call(word, f'llvm.vscale.{word}', []).typed}, {step}").name
    load = f"call {ty} @llvm.masked.load.{short_name(ty)}.{short_name(array.type)}"
    function.lines += [
        f"  %up = add {count.typed}, {ty.lanes - 1}",
        f"  %end = and {word} %up, -{ty.lanes}",
        f"  %any = icmp sgt {count.typed}, 0",
        f"  br i1 %any, label %{LOOP_LABEL}, label %exit",
        f"{LOOP_LABEL}:",
        f"  %i = phi {word} [0, %entry], [%next, %{LOOP_LABEL}]",
        f"  %sum = phi {ty} [zeroinitializer, %entry], [%{'kept' if masked else 'new'}, %{LOOP_LABEL}]",
        f"  %at = getelementptr inbounds {ty.scalar}, {array.typed}, {word} %i",
        f"  %m = call {mask} @llvm.get.active.lane.mask.{short_name(mask)}.{word}({word} %i, {count.typed})",
        f"  %x = {load}({array.type} align 4 %at, {mask} %m, {ty} poison)"
        if masked
        else f"  %x = load {ty}, {array.type} %at, align 4",
        f"  %new = add {ty} %sum, %x",
        f"  %kept = select {mask} %m, {ty} %new, {ty} %sum",
        f"  %next = add nuw {word} %i, {step}",
        f"  %done = icmp eq {word} %next, %end",
        f"  br i1 %done, label %after, label %{LOOP_LABEL}",
        "after:",
        f"  store {ty} %{'kept' if masked else 'new'}, {array.typed}, align 4",
        "  br label %exit",
        "exit:",
    ]
    return function.text()
