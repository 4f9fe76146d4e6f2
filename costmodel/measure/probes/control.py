"""Recipes for branches, switches, addresses and atomic operations."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from costmodel.ir.ops import OVERFLOWS, SWITCH_SIZES
from costmodel.ir.types import I1, I32, VOID, StructType
from costmodel.ir.values import Value
from costmodel.measure.probes.calls import CALL_RECIPES
from costmodel.measure.probes.expressions import Expression
from costmodel.measure.probes.recipe import Context, Recipe
from costmodel.measure.probes.writer import FunctionText, element_bytes
from costmodel.tables.operations import ANY, Operation, parse_operation
from costmodel.tti.lookup import Types

_SCALES = {"bytes": 1, "wide": 32, "scaled": 24}
_SPARSE_CASES = (3, 47, 98, 170, 333, 512, 700, 1001)


def _mark(function: FunctionText, number: int) -> None:
    """A side effect without code, which keeps its block from being merged, predicated or removed."""
    function.emit(VOID, f'call void asm sideeffect "", "i"(i32 {number})')


def _branch_on(function: FunctionText, condition: Value) -> None:
    function.emit(VOID, f"br {condition.typed}, label %then, label %join")
    function.label("then")
    _mark(function, 1)
    function.emit(VOID, "br label %join")
    function.label("join")
    _mark(function, 2)


def _branch(context: Context, operation: Operation, types: Types) -> Recipe:
    expression = Expression(context)
    _branch_on(expression.probe, expression.value(operation.operands[0] if operation.operands else ANY, types or (I1,)))
    return expression.recipe()


def _second_condition(context: Context, operation: Operation, types: Types) -> Recipe:
    both, one = map(parse_operation, ("br(and(icmp.slt,icmp.slt))", "br(icmp.slt)"))
    return _branch(context, both, (I32,)) - _branch(context, one, (I32,))


def _checked(context: Context, operation: Operation, types: Types) -> Recipe:
    function = FunctionText(context)
    operands = [function.argument(types[0], name) for name in "ab"]
    pair = function.apply(operation.name.removeprefix("br."), operands, types[0])
    result = function.emit(types[0], f"extractvalue {pair.typed}, 0")
    _branch_on(function, function.emit(I1, f"extractvalue {pair.typed}, 1"))
    function.keep(result)
    return Recipe.of(function.text())


_GRAPHS = {
    "br.else": (["b c", "d", "d", ""], ["b c", "c", ""]),
    "br.shared": (["b c", "c d", "d", ""], ["b d", "c d", "d", ""]),
    "br.exit": (["b", "c d", "b e", "f", "f", ""], ["b", "c d", "d", "b e", ""]),
}
"""A flow graph and a plainer one with as many branches: the successors of the blocks a, b, c and so on."""


def _graph(context: Context, successors: Sequence[str]) -> str:
    function = FunctionText(context)
    for number, (label, listed) in enumerate(zip("abcdef", successors, strict=False)):
        function.label(label)
        _mark(function, number)
        labels = ", ".join(f"label %{each}" for each in listed.split())
        if " " in listed:
            loaded = function.emit(I32, f"load volatile i32, {function.argument(context.pointer, 'p').typed}")
            labels = f"{function.emit(I1, f'icmp eq {loaded.typed}, {number}').typed}, {labels}"
        if listed:
            function.emit(VOID, f"br {labels}")
    return function.text()


def _structuring(context: Context, operation: Operation, types: Types) -> Recipe:
    """The loop has two exits, which share its row."""
    return Recipe.of(*(_graph(context, each) for each in _GRAPHS[operation.name])) * (
        0.5 if operation.name == "br.exit" else 1
    )


def _mask_phi(context: Context, operation: Operation, types: Types) -> Recipe:
    texts = []
    for is_probe in (True, False):
        function = FunctionText(context)
        function.label("entry")
        early, branching = (function.emit(I1, f"icmp eq {function.argument(I32, name).typed}, 1") for name in "ab")
        function.emit(VOID, f"br {branching.typed}, label %then, label %join")
        function.label("then")
        _mark(function, 1)
        late = function.emit(I1, f"icmp eq {function.argument(I32, 'c').typed}, 1")
        function.emit(VOID, "br label %join")
        function.label("join")
        joined = function.emit(I1, f"phi i1 [{early.name}, %entry], [{late.name}, %then]") if is_probe else early
        texts.append(function.text(joined))
    return Recipe.of(*texts)


def _jump(context: Context, operation: Operation, types: Types) -> Recipe:
    function = FunctionText(context)
    function.emit(VOID, "br label %again")
    function.label("again")
    _mark(function, 1)
    function.emit(VOID, "br label %again")
    function.label("never")
    return Recipe.of(function.text())


def _switch(context: Context, operation: Operation, types: Types) -> Recipe:
    kind = operation.name.removeprefix("switch").removeprefix(".") or "dense8"
    cases: Sequence[int] = _SPARSE_CASES
    destinations = len(cases)
    if kind.startswith("dense"):
        destinations = int(kind.removeprefix("dense"))
        cases = range(1, destinations + 1)
    elif kind.startswith("bits"):
        destinations, cases = int(kind.removeprefix("bits")), (9, 12, 14, 20, 25, 29)
    function = FunctionText(context)
    listed = " ".join(f"i32 {case}, label %to{index % destinations}" for index, case in enumerate(cases))
    function.emit(VOID, f"switch {function.argument(I32, 'x').typed}, label %other [{listed}]")
    for index in range(destinations):
        function.label(f"to{index}")
        _mark(function, index)
        function.emit(VOID, "ret void")
    function.label("other")
    _mark(function, destinations)
    return Recipe.of(function.text()) * (1 / len(cases) if kind == "sparse" else 1)


def _address(context: Context, operation: Operation, types: Types) -> Recipe:
    """The address beside a plain pointer, both loaded from or both kept."""
    texts = []
    how = operation.name.partition(".")[2]
    for is_probe in (True, False):
        function = FunctionText(context)
        pointer, index = function.argument(context.pointer, "p"), function.argument(context.word, "index")
        size = _SCALES.get(how, element_bytes(types[0]) if types else 4)
        if is_probe and how != "offset":
            step = f"getelementptr inbounds [{size} x i8], {pointer.typed}, {index.typed}"
            pointer = function.emit(pointer.type, step)
        if is_probe and how in ("offset", "displaced"):
            pointer = function.offset(pointer, 32)
        function.keep(function.load(types[0], pointer) if types else pointer)
        texts.append(function.text())
    return Recipe.of(*texts)


def _global(context: Context, operation: Operation, types: Types) -> Recipe:
    """A global's address in a register, or what it adds to a load."""
    name, space = operation.name, context.output
    symbol, linkage = {"global.external": ("@far", ""), "threadlocal": ("@own", "dso_local thread_local")}.get(
        name, ("@near", "dso_local")
    )
    texts = []
    for is_probe in (True, False):
        function = FunctionText(context)
        pointer = function.argument(space, "p")
        if is_probe:
            defined = f"{linkage} addrspace({space.address_space}) global [64 x i32]"
            function.declarations.append(
                f"{symbol} = {defined} zeroinitializer" if linkage else f"{symbol} = external {defined}"
            )
            pointer = Value(space, symbol)
        if name.startswith("global"):
            texts.append(function.text(pointer if is_probe else None))
            continue
        if name.endswith(".indexed"):
            index = function.argument(context.word, "index")
            pointer = function.emit(space, f"getelementptr inbounds i32, {pointer.typed}, {index.typed}")
        function.keep(function.load(I32, pointer))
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
    "br.and": _second_condition,
    **dict.fromkeys(_GRAPHS, _structuring),
    "phi.mask": _mask_phi,
    "jump": _jump,
    **dict.fromkeys((f"br.{name}" for name in OVERFLOWS), _checked),
    **dict.fromkeys("switch switch.sparse switch.bits1 switch.bits2 switch.bits3".split(), _switch),
    **dict.fromkeys((f"switch.dense{size}" for size in SWITCH_SIZES), _switch),
    **dict.fromkeys("address.offset address.indexed address.bytes address.displaced".split(), _address),
    **dict.fromkeys(("getelementptr", *(f"getelementptr.{how}" for how in ("offset", *_SCALES))), _address),
    **dict.fromkeys("global global.external threadlocal address.global address.global.indexed".split(), _global),
    **dict.fromkeys(("atomicrmw", "cmpxchg", "fence"), _atomic),
    **CALL_RECIPES,
}
