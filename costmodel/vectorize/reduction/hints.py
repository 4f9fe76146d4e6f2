"""A loop's `!llvm.loop` metadata, which says where it is in the source and how it may be vectorized and unrolled."""

from __future__ import annotations

from costmodel.analysis.cycles import Cycle
from costmodel.ir.editing import Editor
from costmodel.ir.metadata import Metadata, attached, node_of

PLANNED = "costmodel.loop.planned"
"""The property that a rewrite gives to its loops, and to what is left of the source's."""
VECTORIZED = '!{!"llvm.loop.isvectorized", i32 1}'
ALIGNED = '!{!"llvm.loop.align", i32 32}'
"""For a scalar search, which is a few bytes long, and takes up to twice as long if it lies across two cache lines."""
NOT_UNROLLED = '!{!"llvm.loop.unroll.disable"}'


def loop_nodes(cycle: Cycle) -> dict[str, Metadata]:
    """Each node that it lists, by name."""
    listed = (name for latch in cycle.latches for name in attached(latch.terminator, "llvm.loop").operands[1:])
    return {name: node_of(cycle.header.function.module, name) for name in listed}


def loop_properties(cycle: Cycle) -> dict[str, str]:
    """`llvm.loop.vectorize.width` may map to `i32 4`."""
    return {node.tag: ", ".join(node.operands[1:]) for node in loop_nodes(cycle).values() if node.tag}


def planned_node(editor: Editor, like: Cycle, *properties: str) -> str:
    """For a loop of ours that does the work of `like`, and has its place in the source."""
    kept = [name for name, node in loop_nodes(like).items() if node.kind == "DILocation" or "mustprogress" in node.tag]
    return editor.loop_node(*kept, *properties, f'!{{!"{PLANNED}"}}')


def mark_loop(editor: Editor, cycle: Cycle, node: str) -> None:
    edit = editor.function(cycle.header.function)
    for latch in cycle.latches:
        edit.attach(edit.own(latch.terminator), "llvm.loop", node)
