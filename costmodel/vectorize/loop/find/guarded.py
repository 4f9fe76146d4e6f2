"""The address of an access that only some trips make, in a form that has a meaning in the others too.

A plan steps from the first trip's address. In `if (i >= 0) s += a[i]` the index is `zext nneg i`, which steps evenly
wherever it is not poison. If `i` starts at -1, though, it must start from `sext i`.
"""

from __future__ import annotations

from functools import cache

from costmodel.ir.expressions import NO_FLAGS
from costmodel.ir.types import Type
from costmodel.ir.values import Instruction, Value
from costmodel.vectorize.loop.graph import Graph


def without_promises(graph: Graph, address: Value) -> Value:
    """The same where `address` is not poison. No stride that it has rests on a flag, but for a counter's own."""
    build = graph.build

    @cache
    def plain(node: Value, is_relied_on: bool = True) -> Value:
        """With `is_relied_on`, its user steps evenly only while it does not wrap."""
        op, operands, flags = node.op, node.arguments, node.flags
        if not isinstance(node, Instruction) or op == "load" or graph.is_invariant(node):
            return node
        if op in ("sext", "zext"):
            is_signed = op == "sext" or ("nneg" in flags and operands[0].flags != {"nuw"})
            return extended(operands[0], node.type, is_signed)
        if "disjoint" in flags:
            return build.binary("add", plain(operands[0]), plain(operands[1]))
        if op == "getelementptr":
            word = graph.layout.bits(node.type)
            operands = [plain(each, 0 < each.type.bits < word) for each in operands]
        else:
            operands = [plain(each, is_relied_on or op in ("lshr", "ashr")) for each in operands]
        return build.repeat(node, operands, NO_FLAGS if is_relied_on else flags)

    @cache
    def extended(node: Value, ty: Type, is_signed: bool) -> Value:
        op, operands = node.op, node.arguments
        if not graph.is_invariant(node) and node.flags & {"disjoint", "nsw" if is_signed else "nuw"}:
            if op in ("add", "sub", "mul", "or"):
                left, right = (extended(each, ty, is_signed) for each in operands)
                return build.binary("add" if op == "or" else op, left, right)
            if op == "shl" and (by := operands[1].number) is not None:
                return build.binary(op, extended(operands[0], ty, is_signed), by)
        return build.resize(plain(node), ty, signed=is_signed)

    return plain(address, False)
