"""Instructions that only rearrange words or bits: most cost nothing, since a vector is taken apart."""

from __future__ import annotations

from costmodel.ir.values import Instruction
from costmodel.sfpu.compiler.accepted import leaves, members_of
from costmodel.sfpu.compiler.graph import Graph, Words
from costmodel.sfpu.compiler.scalars import Scalars
from costmodel.sfpu.compiler.tables import look_up


def rearranged(graph: Graph, name: str, instruction: Instruction, operands: list[Words]) -> Words | None:
    """None for any other instruction."""
    indices = instruction.details.indices
    if name == "extractelement":
        index = Scalars(graph, instruction.operands[1].type.bits).zero_extended(operands[1][0])
        return (look_up(graph, index, operands[0]),)
    if name == "insertelement":
        index = Scalars(graph, instruction.operands[2].type.bits).zero_extended(operands[2][0])
        return tuple(
            graph.make("select", graph.make("eq", index, lane), operands[1][0], word)
            for lane, word in enumerate(operands[0])
        )
    if name == "shufflevector":
        both = operands[0] + operands[1]
        return tuple(both[index] if index >= 0 else graph.const(0) for index in indices)
    if name in ("extractvalue", "insertvalue"):
        ty, start = instruction.operands[0].type, 0
        for position in indices:
            start += sum(len(leaves(member)) for member in members_of(ty)[:position])
            ty = members_of(ty)[position]
        whole, end = operands[0], start + len(leaves(ty))
        return whole[start:end] if name == "extractvalue" else whole[:start] + operands[1] + whole[end:]
    if name == "bitcast":
        return _recut(graph, operands[0], instruction.operands[0].type.scalar.bits, instruction.type.scalar.bits)
    return None


def _recut(graph: Graph, words: Words, old: int, new: int) -> Words:
    """The same bits, lowest element first, in elements of another width."""
    if old == new:
        return words
    results = []
    for start in range(0, len(words) * old, new):
        result = graph.const(0)
        for index in range(start // old, (start + new - 1) // old + 1):
            piece, distance = Scalars(graph, old).zero_extended(words[index]), index * old - start
            result = graph.make("or", result, graph.make("shl" if distance > 0 else "lshr", piece, abs(distance)))
        results.append(Scalars(graph, new).truncated(result))
    return tuple(results)
