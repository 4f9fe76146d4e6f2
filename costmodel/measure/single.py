"""The least IR that holds one operation: what a cost model is asked about, with nothing to feed it."""

from __future__ import annotations

from costmodel.ir.ops import OPS
from costmodel.ir.types import I1, VOID
from costmodel.measure.probes.recipe import Context
from costmodel.measure.probes.writer import FunctionText, element_bytes
from costmodel.tables.target import Target
from costmodel.tti.lookup import Types


def single_operation(target: Target, name: str, types: Types) -> str:
    """A function that applies it to its arguments. A reduction of i1 stays the intrinsic, which SLP asks about."""
    context = Context(target, uniform=False)
    function, ty = FunctionText(context), types[0]
    if name == "load":
        return function.text(function.load(ty, function.argument(context.pointer, "p")))
    if name == "store":
        value, pointer = function.argument(ty, "a"), function.argument(context.output, "p")
        function.emit(VOID, f"store {value.typed}, {pointer.typed}, align {element_bytes(ty)}")
        return function.text()
    if name == "splat":
        first = function.emit(ty, f"insertelement {ty} poison, {function.argument(ty.scalar, 'a').typed}, i32 0")
        return function.text(function.shuffle([first], [0] * ty.lanes))
    operands = [function.argument(ty, letter) for letter in "abc"[: OPS[name].arity]]
    if name.startswith("reduce.") and ty.scalar == I1:
        return function.text(function.call(I1, f"llvm.vector.{name}.v{ty.lanes}i1", operands))
    return function.text(function.apply(name, operands, types[-1]))
