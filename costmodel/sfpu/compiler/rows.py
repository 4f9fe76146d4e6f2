"""The loop over the rows of Dst that makes a whole kernel of one lane's function."""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.ir.graphs import postorder
from costmodel.ir.types import FLOAT, Type
from costmodel.ir.values import Function, Value
from costmodel.sfpu.compiler.algebra import immediate, is_const, on_chip
from costmodel.sfpu.compiler.convention import Rows
from costmodel.sfpu.compiler.graph import Block, Edge, Graph, Loop
from costmodel.sfpu.compiler.scalars import Scalars
from costmodel.sfpu.isa.dst import BF16, NEXT_ROW_MODE, RAW, STILL_MODE
from costmodel.sfpu.isa.encoding import encode
from costmodel.sfpu.program import COUNTED, TILE_ROWS
from costmodel.sfpu.words import BLACKHOLE

_TO_BF16 = 1
_KEEP_LOW_BITS = ("select", "xor", "or", "and", "copysign", "sort", "low", "high")


def _link(source: Block, target: Block) -> None:
    source.edges.append(Edge(source, target))
    target.incoming.append(source.edges[-1])


def _is_bfloat(result: Value) -> bool:
    """Whether it only chooses among operands and short constants, and masks them or changes their signs."""

    def sources(node: Value) -> Sequence[Value]:
        chosen = {"select": node.arguments[1:], "and": node.arguments[:1]}.get(node.op, node.arguments)
        return chosen if node.op in _KEEP_LOW_BITS else ()

    nodes = postorder([result], sources)
    return all(not immediate(n) & 0xFFFF if is_const(n) else n.op in (*_KEEP_LOW_BITS, "load") for n in nodes)


class RowLoop:
    """The store's address mode moves on to the next row, so that takes no instruction."""

    def __init__(self, rows: Rows, architecture: str) -> None:
        self.rows, self.architecture = rows, architecture

    def _word(self, name: str, ty: Type, mode: int, tile: int) -> int:
        form = self.rows.float_format if ty == FLOAT else RAW
        return encode(name, [0, form, mode, TILE_ROWS * tile], self.architecture)

    def open(self, graph: Graph, entry: Block, function: Function) -> tuple[Block, dict[Value, tuple[Value, ...]]]:
        """The loop's header, and the arguments' values in it."""
        header = graph.new_block("row", Loop(self.rows.trips, None, f"rows, {COUNTED}"))
        header.is_header = True
        _link(entry, header)
        values: dict[Value, tuple[Value, ...]] = {}
        for position in (*self.rows.operands, *self.rows.scalars):
            argument = function.arguments[position]
            graph.origin = argument.name
            if position in self.rows.scalars:
                word = graph.unique("scalar", imm=position)
            else:
                tile, still = self.rows.operands.index(position), STILL_MODE[self.architecture]
                header.effects.append(
                    word := graph.unique("load", imm=self._word("SFPLOAD", argument.type, still, tile))
                )
            values[argument] = (Scalars(graph, argument.type.bits).truncated(word),)
        return header, values

    def close(self, graph: Graph, header: Block, last: Block, result: Value, ty: Type) -> None:
        if ty == FLOAT and self.rows.float_format == BF16 and not _is_bfloat(result):  # A store cuts towards zero.
            if self.rows.rounds_quickly:
                result = on_chip(graph.make, "SFPSTOCHRND", _TO_BF16, result)
            else:  # Blackhole's arithmetic gives only one NaN, which survives the rounding.
                is_safe = self.architecture == BLACKHOLE and result.op in ("fadd", "fmul", "fmuladd", "fma")
                result = Scalars(graph, 32, ["nnan"] * is_safe).to_bfloat(result)
        word = self._word("SFPSTORE", ty, NEXT_ROW_MODE[self.architecture], len(self.rows.operands))
        last.effects.append(graph.unique("store", result, imm=word))
        last.is_latch = True
        _link(last, header)
        _link(last, graph.new_block("done", None))
