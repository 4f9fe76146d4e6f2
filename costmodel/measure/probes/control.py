"""Recipes for control flow, calls, addresses and atomic operations."""

from __future__ import annotations

from collections.abc import Callable

from costmodel.ir.types import I1, VOID, StructType
from costmodel.ir.values import Value
from costmodel.measure.probes.expressions import Expression
from costmodel.measure.probes.recipe import Context, Recipe
from costmodel.measure.probes.writer import FunctionText, constant, element_bytes
from costmodel.tables.operations import ANY, Operation
from costmodel.tti.lookup import Types


def _side_effect(function: FunctionText) -> None:
    pointer = function.argument(function.context.output, "out")
    function.emit(VOID, f"store volatile {pointer.typed}, {pointer.typed}")


def _branch(context: Context, operation: Operation, types: Types) -> Recipe:
    expression = Expression(context)
    probe = expression.probe
    condition = expression.value(operation.operands[0] if operation.operands else ANY, types or (I1,))
    probe.emit(VOID, f"br {condition.typed}, label %then, label %join")
    probe.label("then")
    for function in (probe, expression.baseline):
        for _ in range(6):  # Too many to predicate.
            _side_effect(function)
    probe.emit(VOID, "br label %join")
    probe.label("join")
    for function in (probe, expression.baseline):
        _side_effect(function)
    return expression.recipe()


def _calls(context: Context, count: int, arguments: list[Value]) -> Recipe:
    function = FunctionText(context)
    callee = "".join(["callee", *(f".{each.type.bits}{each.type.text[0]}" for each in arguments)])
    function.declarations.append(f"declare void @{callee}({', '.join(str(each.type) for each in arguments)})")
    for _ in range(count):
        function.call(VOID, callee, arguments)
    return Recipe.of(function.text())


def _call(context: Context, operation: Operation, types: Types) -> Recipe:
    return _calls(context, 3, []) - _calls(context, 2, [])


def _argument(context: Context, operation: Operation, types: Types) -> Recipe:
    return _calls(context, 1, [constant("const.zero", types[0], 0)]) - _calls(context, 1, [])


def _address(context: Context, operation: Operation, types: Types) -> Recipe:
    """The address beside a plain pointer, both loaded from or both kept."""
    texts = []
    for is_probe in (True, False):
        function = FunctionText(context)
        pointer, index = function.argument(context.pointer, "p"), function.argument(context.word, "index")
        size = element_bytes(types[0]) if types else 4
        if is_probe and operation.name.endswith(".offset"):
            pointer = function.offset(pointer, 32)
        elif is_probe:
            pointer = function.emit(
                pointer.type, f"getelementptr inbounds [{size} x i8], {pointer.typed}, {index.typed}"
            )
        function.keep(function.load(types[0], pointer) if types else pointer)
        texts.append(function.text())
    return Recipe.of(*texts)


def _atomic(context: Context, operation: Operation, types: Types) -> Recipe:
    function = FunctionText(context)
    if operation.name == "fence":
        function.emit(VOID, "fence seq_cst")
        return Recipe.of(function.text())
    pointer, value = function.argument(context.output, "p"), function.argument(types[0], "a")
    if operation.name == "atomicrmw":
        function.keep(function.emit(value.type, f"atomicrmw add {pointer.typed}, {value.typed} seq_cst"))
    else:
        operands = f"{pointer.typed}, {value.typed}, {function.argument(value.type, 'b').typed}"
        function.keep(function.emit(StructType((value.type, I1)), f"cmpxchg {operands} seq_cst seq_cst"))
    return Recipe.of(function.text())


CONTROL_RECIPES: dict[str, Callable[[Context, Operation, Types], Recipe]] = {
    "br": _branch,
    "call": _call,
    "argument": _argument,
    **dict.fromkeys(("address.offset", "address.indexed", "getelementptr", "getelementptr.offset"), _address),
    **dict.fromkeys(("atomicrmw", "cmpxchg", "fence"), _atomic),
}
