"""Recipes for calls, frames, copies between registers, and copies of memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from costmodel.ir.ops import BLOCK_OPERATIONS
from costmodel.ir.types import I32, PTR, VOID, PointerType, short_name
from costmodel.ir.values import Value
from costmodel.measure.probes.recipe import Context, Recipe
from costmodel.measure.probes.writer import FunctionText, constant, element_bytes
from costmodel.tables.operations import Operation
from costmodel.tti.lookup import Types


def _call_out(function: FunctionText, arguments: Sequence[Value] = (), result: Value | None = None) -> Value:
    """Call a declared function, which returns the type of `result`."""
    returned = result.type if result else VOID
    callee = ".".join(["callee", *map(short_name, [returned, *(each.type for each in arguments)])])
    declaration = f"declare {returned} @{callee}({', '.join(str(each.type) for each in arguments)})"
    if declaration not in function.declarations:
        function.declarations.append(declaration)
    return function.call(returned, callee, arguments)


def _calls(context: Context, count: int, arguments: Sequence[Value] = ()) -> Recipe:
    function = FunctionText(context)
    for _ in range(count):
        _call_out(function, arguments)
    return Recipe.of(function.text())


def _call(context: Context, operation: Operation, types: Types) -> Recipe:
    return _calls(context, 3) - _calls(context, 2)


def _tail_call(context: Context, operation: Operation, types: Types) -> Recipe:
    function = FunctionText(context)
    function.declarations.append("declare dso_local void @last()")
    function.emit(VOID, "tail call void @last()")
    return Recipe.of(function.text())


def _indirect_call(context: Context, operation: Operation, types: Types) -> Recipe:
    """Where lanes may differ in their callee, the call is a loop, and the first also pays for `frame.repeat`."""

    def calls(count: int) -> Recipe:
        function = FunctionText(context)
        for _ in range(count):
            function.emit(VOID, f"call void {function.argument(PTR, 'callee').name}()")
        return Recipe.of(function.text())

    return calls(3) - calls(2) if context.target.spec.divergence else calls(1) - _frame(context, operation, types)


def _argument(context: Context, operation: Operation, types: Types) -> Recipe:
    return _calls(context, 1, [constant("const.zero", types[0], 0)]) - _calls(context, 1)


def _frame(context: Context, operation: Operation, types: Types) -> Recipe:
    return _calls(context, 1) - _call(context, operation, types)


def _repeat(context: Context, operation: Operation, types: Types) -> Recipe:
    return _calls(context, 2) - _calls(context, 1) - _call(context, operation, types)


def _nested(context: Context, operation: Operation, types: Types) -> Recipe:
    """A call of a function whose code is known, and which calls another that is not."""
    function = FunctionText(context)
    inner = "call void @outside() call void @outside() ret void"
    function.declarations += [
        "declare void @outside()",
        f"define internal void @inside() noinline nounwind {{ {inner} }}",
    ]
    function.emit(VOID, "call void @inside()")
    return Recipe.of(function.text()) - _calls(context, 1)


def _slot(function: FunctionText, count: str = "i32 64") -> Value:
    space = PointerType(function.context.target.llvm.stack_address_space)
    return function.emit(space, f"alloca i8, {count}, align 8, addrspace({space.address_space})")


def _store_word(function: FunctionText, pointer: Value) -> None:
    function.emit(VOID, f"store volatile {function.argument(I32, 'word').typed}, {pointer.typed}, align 4")


def _around_call(context: Context, types: Types, *, survive: bool, slot: bool = False) -> Recipe:
    """Values that are loaded before a call, and are last needed after it or before it."""
    function = FunctionText(context)
    pointer = function.argument(context.output, "p")
    _store_word(function, _slot(function) if slot else pointer)
    values = [function.load(ty, function.offset(pointer, 24 * (at + 1))) for at, ty in enumerate(types)]
    for is_after in (False, True):
        for value in values if is_after == survive else ():
            function.keep(value)
        if not is_after:
            _call_out(function)
    return Recipe.of(function.text())


def _save(context: Context, operation: Operation, types: Types) -> Recipe:
    """The third callee-saved register, or the fourth: back ends save them in pairs, and align the stack."""

    def saves(count: int) -> Recipe:
        return _around_call(context, types * count, survive=True) - _around_call(context, types * count, survive=False)

    count = 3 if operation.name == "save.odd" else 4
    return saves(count) - saves(count - 1)


def _locals(context: Context, operation: Operation, types: Types) -> Recipe:
    """Averaged over none to three saved registers, whose own adjustment of the stack pointer may serve."""
    recipe = Recipe()
    for count in range(4):
        words = (context.word,) * count
        recipe += _around_call(context, words, survive=True, slot=True) - _around_call(context, words, survive=True)
    return recipe * (1 / 4)


def _leaf_frame(context: Context, operation: Operation, types: Types) -> Recipe:
    probe, baseline = FunctionText(context), FunctionText(context)
    _store_word(probe, _slot(probe))
    _store_word(baseline, baseline.argument(context.output, "p"))
    return Recipe.of(probe.text(), baseline.text())


def _slot_address(context: Context, operation: Operation, types: Types) -> Recipe:
    texts = []
    for is_probe in (True, False):
        function = FunctionText(context)
        slot = _slot(function)
        _store_word(function, slot)
        _call_out(function, [slot] if is_probe else [])
        texts.append(function.text())
    return Recipe.of(*texts)


def _dynamic_slot(context: Context, operation: Operation, types: Types) -> Recipe:
    function = FunctionText(context)
    _call_out(function, [_slot(function, function.argument(context.word, "size").typed)])
    return Recipe.of(function.text()) - _calls(context, 1)


def _variadic(context: Context, operation: Operation, types: Types) -> Recipe:
    """Starting a list includes storing the registers that the unnamed arguments came in."""
    texts = []
    for is_probe in (True, False):
        function = FunctionText(context)
        arguments = [_slot(function)]
        source = function.argument(arguments[0].type, "source")
        if is_probe:
            function.call(VOID, f"llvm.{operation.name}", arguments + [source] * (operation.name == "va_copy"))
        _call_out(function, arguments)
        text = function.text()
        texts.append(
            text.replace(") nounwind", ", ...) nounwind") if is_probe and operation.name == "va_start" else text
        )
    return Recipe.of(*texts)


def _copy(context: Context, operation: Operation, types: Types) -> Recipe:
    function = FunctionText(context)
    function.argument(types[0], "first")
    return Recipe.of(function.text(function.argument(types[0], "second")))


def _copy_result(context: Context, operation: Operation, types: Types) -> Recipe:
    """From where a result arrives to where a first argument goes."""
    function = FunctionText(context)
    _call_out(function, [_call_out(function, result=Value(types[0], ""))])
    return Recipe.of(function.text()) - _calls(context, 2)


def _block(context: Context, operation: Operation, types: Types) -> Recipe:
    """In a function that has a frame anyway. `frame.memcpy` is what it costs beyond that in one that has none."""
    name, alignment = operation.name.removeprefix("frame."), element_bytes(types[0])
    function = FunctionText(context)
    pointers = [function.argument(context.output, each) for each in ("to", "from")]
    to, source = (f"{each.type} align {alignment} {each.name}" for each in pointers)
    size = f"{context.word} {types[0].bits // 8}"
    function.call(VOID, f"llvm.{name}", [to, "i8 0" if name == "memset" else source, size, "i1 false"])
    alone = Recipe.of(function.text())
    _call_out(function)
    framed = Recipe.of(function.text()) - _calls(context, 1)
    return framed if name == operation.name else alone - framed


CALL_RECIPES: dict[str, Callable[[Context, Operation, Types], Recipe]] = {
    "call": _call,
    "call.tail": _tail_call,
    "call.indirect": _indirect_call,
    "argument": _argument,
    "frame": _frame,
    "frame.locals": _locals,
    "frame.repeat": _repeat,
    "frame.nested": _nested,
    "frame.leaf": _leaf_frame,
    "save.odd": _save,
    "save.even": _save,
    "alloca": _dynamic_slot,
    "alloca.address": _slot_address,
    "va_start": _variadic,
    "va_copy": _variadic,
    "copy": _copy,
    "copy.result": _copy_result,
    **dict.fromkeys((prefix + name for prefix in ("", "frame.") for name in BLOCK_OPERATIONS), _block),
}
