"""What a back end does with vector code that is no tree, and so no idiom."""

from __future__ import annotations

from collections.abc import Iterator

from costmodel.ir.ops import op
from costmodel.ir.types import I1, Type
from costmodel.ir.values import Block, Constant, Instruction, Value
from costmodel.tti.derivation import Prices
from costmodel.tti.nodes import DagNode, made_by


def merged_sums(block: Block) -> Iterator[tuple[Instruction, DagNode]]:
    """Each `reduce(a) + reduce(b)` as the `a + b` that DAGCombiner makes of it, inner ones first.

    A sum of that kind counts as a reduction in its turn, so only the outermost still reduces its vector.
    """
    merged: dict[Value, Type] = {}
    for add in block.instructions:
        if add.opcode != "add":
            continue
        vectors, types, covers = [], [], []
        for operand in add.operands:
            if (reduction := made_by(operand, "vector.reduce.add")) and reduction.block is block:
                vectors.append(reduction.operands[0])
                types.append(reduction.operands[0].type)
                covers.append(reduction)
            elif operand in merged and made_by(operand, "add"):
                vectors.append(operand)
                types.append(merged[operand])
        if len(types) == 2 and types[0] == types[1] and types[0].scalar != I1:
            merged[add] = types[0]
            yield add, DagNode("add", (types[0],), vectors, tuple(covers))


def is_folded(extension: Instruction, sizes: Prices) -> bool:
    """Whether all its several users are widening instructions, each of which does the extension for nothing."""
    name, types = extension.opcode, (extension.operands[0].type, extension.type)
    if len(set(extension.users)) < 2 or sizes.of(name, *types).hand_written:
        return False
    for user in extension.users:
        if user.block is not extension.block or user.opcode not in ("add", "sub", "mul"):
            return False
        alike = [each for each in user.operands if isinstance(each, Instruction) and each.opcode == name]
        if [each.operands[0].type for each in alike] != [types[0]] * 2:
            return False
        plain, widening = sizes.of(user.opcode, user.type), sizes.measured_idiom(f"{user.opcode}({name},{name})", types)
        if widening is None or plain.hand_written or plain < widening:
            return False
    return True


def needs_inverting(compare: Instruction, node: DagNode, ty: Type, sizes: Prices) -> bool:
    """Whether a target has only the opposite of a vector compare, and a user cannot take that in its place.

    A compare's row is measured under a select, which can. So can an `and`, and logic whose other mask is made alike.
    `ty` has integers as wide as the compared values.
    """

    def extension(name: str) -> float:
        rows = (sizes.measured_idiom(f"sext({each})", (ty, ty)) for each in (name, op(name).swapped) if each)
        extended = next(filter(None, rows), None)
        return (extended.value or 0) - (sizes.of(name, ty).value or 0) if extended else 0

    def takes_opposite(user: Instruction) -> bool:
        if user.opcode == "freeze":
            return all(map(takes_opposite, user.users))
        if user.opcode == "sext":
            return all(each.opcode == "and" for each in user.users)
        if user.opcode == "zext":
            return user.type == ty
        return not any(isinstance(each, Instruction) and each.opcode == "phi" for each in user.operands)

    if compare.opcode != "icmp" or all(map(takes_opposite, compare.users)):
        return False
    is_adjusted = compare.predicate != "ne" and isinstance(compare.operands[1], Constant)
    return not is_adjusted and extension(node.name) > extension("icmp.eq")
