"""Give a nest's sums registers, where the source keeps them behind a pointer, as in `*total += a[y][x]`.

The arrays might overlap `*total`, so a plan would have to check that, and reduce its vectors, in every row. Instead the
function checks once. If they are apart, it runs a copy of its body on a local variable, which it stores at the end.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from itertools import combinations, takewhile
from typing import NamedTuple

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.spans import Spans, UnknownSpanError, all_disjoint
from costmodel.ir.addresses import Addresses, accessed, constant_offset
from costmodel.ir.bodies import Copies, FunctionEditor
from costmodel.ir.builder import Builder
from costmodel.ir.constants import integer
from costmodel.ir.editing import Editor
from costmodel.ir.layout import layout_of
from costmodel.ir.meaning import ELEMENTWISE_INTRINSICS
from costmodel.ir.types import I1, I8, I64, PTR, VOID, ArrayType, is_scalable
from costmodel.ir.values import (
    PURE_OPCODES,
    Argument,
    Details,
    Function,
    Instruction,
    Module,
    Value,
)
from costmodel.vectorize.reduction.hints import NOT_UNROLLED, VECTORIZED, mark_loop, planned_node

_MOST_BYTES, _MOST_ARRAYS, _MOST_INSTRUCTIONS = 64, 24, 1600
_MANY_STORES = 8
"""So many to the sums are an inner loop that clang has unrolled."""
_WITHOUT_MEMORY = PURE_OPCODES | ELEMENTWISE_INTRINSICS | {"br", "ret", "phi", "switch", "assume"}


class _Access(NamedTuple):
    instruction: Instruction
    pointer: Value
    size: int


def promoted(module: Module, functions: Iterable[Function]) -> tuple[str, list[str]]:
    """The module, for SROA to finish, and the functions that have such sums. There is no text if none has."""
    editor = Editor(module)
    changed = [function.name for function in functions if _version(editor, function)]
    return editor.text() if changed else "", changed


def _accesses(function: Function) -> list[_Access] | None:
    """None if anything else may touch memory, or see it."""
    layout, found = layout_of(function.module), []
    for each in function.instructions():
        if each.opcode in ("load", "store"):
            ty = accessed(each).type
            if not each.is_simple or is_scalable(ty) or each.operands[-1].type != PTR:
                return None
            found.append(_Access(each, each.operands[-1], layout.size(ty)))
        elif each.intrinsic == "memset" and each.operands[0].type == PTR and each.operands[3].number == 0:
            if (size := each.operands[2].number or 0) <= 0:
                return None
            found.append(_Access(each, each.operands[0], size))
        elif (each.intrinsic or each.opcode) not in _WITHOUT_MEMORY:
            return None
    return found


def _only_addresses(argument: Argument, accesses: list[_Access]) -> bool:
    """Whether its value goes nowhere but into these accesses' addresses, with at most one offset."""
    own = {(each.pointer, each.instruction) for each in accesses if each.instruction.operands.count(each.pointer) == 1}
    offsets = [user for user in argument.users if user.opcode == "getelementptr"]
    uses = [(argument, user) for user in argument.users if user not in offsets]
    return own.issuperset([*uses, *((each, user) for each in offsets for user in each.users)])


def _extent(function: Function, argument: Argument, accesses: list[_Access]) -> int:
    """The bytes of sums that an argument points to, or 0. The entry block must write them all first."""
    layout, nest = layout_of(function.module), control_flow(function).nest
    offsets = {each: constant_offset(each.pointer, layout) for each in accesses}
    own = {each: offset for each, (base, offset) in offsets.items() if base is argument}
    size = max((offset + each.size for each, offset in own.items()), default=0)
    if not 0 < size <= _MOST_BYTES or min(own.values()) < 0 or not _only_addresses(argument, list(own)):
        return 0
    if any(offset % max(each.instruction.details.align, 1) for each, offset in own.items()):
        return 0
    stores = [each for each in own if each.instruction.opcode != "load"]
    first = takewhile(lambda each: each in stores and each.instruction.block is function.blocks[0], own)
    written = {own[each] + byte for each in first for byte in range(each.size)}
    is_nested = any((cycle := nest.innermost(each.instruction.block)) and cycle.parent for each in stores)
    return size if (is_nested or len(stores) >= _MANY_STORES) and len(written) == size else 0


def sums_in_memory(function: Function) -> tuple[dict[Argument, int], list[_Access]]:
    """The bytes of each argument's sums, and the function's other accesses, with neighbours as one."""
    flow, layout = control_flow(function), layout_of(function.module)
    is_small = sum(len(block.instructions) for block in function.blocks) <= _MOST_INSTRUCTIONS
    is_plain = len(flow.nest.order) == len(function.blocks) and all(each.reducible for each in flow.nest.cycles)
    accesses = _accesses(function) if is_small and is_plain else None
    sums = {each: size for each in function.arguments if accesses and (size := _extent(function, each, accesses))}
    rows: dict[Hashable, list[tuple[int, _Access]]] = {}
    addresses = Addresses(layout)
    for each in accesses if accesses and sums else ():
        if (address := addresses.of(each.pointer)).base not in sums:
            rows.setdefault((address.stream, each.instruction.block), []).append((address.offset, each))
    others = []
    for row in rows.values():
        start, first = min(row, key=lambda pair: pair[0])
        others.append(first._replace(size=max(offset + each.size for offset, each in row) - start))
    return (sums, others) if 0 < len(others) <= _MOST_ARRAYS else ({}, [])


def _version(editor: Editor, function: Function) -> bool:
    """Returns whether it has such sums."""
    sums, others = sums_in_memory(function)
    if not sums:
        return False
    build = Builder("check", like=function, prefix="apart")
    spans = Spans(function, build)
    try:
        arrays = dict.fromkeys(spans.of(each.pointer, each.size, each.instruction.block) for each in others)
    except (UnknownSpanError, RecursionError):
        return False
    cells = [spans.of(each, size, function.blocks[0]) for each, size in sums.items()]
    pairs = [*combinations(cells, 2), *((cell, array) for cell in cells for array in arrays)]
    build.ret(all_disjoint(build, pairs))
    _add_copy(editor.function(function), build.finish(), sums)
    for cycle in control_flow(function).nest.cycles:  # These run only on arrays that overlap the sums, so stay small.
        mark_loop(editor, cycle, planned_node(editor, cycle, VECTORIZED, NOT_UNROLLED))
    return True


def _add_copy(edit: FunctionEditor, check: Function, sums: dict[Argument, int]) -> None:
    """A copy of the body with local sums, which runs if `check` holds."""
    body = list(edit.function.blocks)
    start = edit.add_block("%apart.start", body[0], body[0])
    copies: Copies = {}
    for each, size in sums.items():
        local = Details("alloca", PTR, element_type=ArrayType(I8, size), align=64)
        copies[edit.own(each)] = edit.add(local, [], start.terminator, "%apart.sums")
    [are_apart] = edit.inline(check, {each: edit.named(each.name) for each in check.arguments}, start.terminator)
    edit.clone_blocks(body, copies, body[0])
    edit.branch(start, [copies[body[0]], body[0]], are_apart)
    for block in map(copies.__getitem__, body):
        for instruction in block.instructions:
            edit.drop_flags(instruction, ["tail"])  # A tail call may not be given the caller's stack.
        for each, size in sums.items() if block.terminator.opcode == "ret" else ():
            arguments = [edit.own(each), copies[edit.own(each)], integer(I64, size), integer(I1, 0)]
            edit.add(*Builder.call_of("memcpy", VOID, arguments, [PTR, PTR, I64]), block.terminator)
