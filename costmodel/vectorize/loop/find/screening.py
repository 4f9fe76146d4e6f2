"""The reasons to leave a loop alone that show without reading its body as a graph."""

from __future__ import annotations

from costmodel.analysis.cycles import Cycle
from costmodel.analysis.evolution import induction
from costmodel.ir.layout import layout_of
from costmodel.ir.types import VectorType
from costmodel.ir.values import Instruction, Value
from costmodel.vectorize.loop.site import Cause, RefusalError
from costmodel.vectorize.reduction.hints import PLANNED, loop_properties

_MOST_INSTRUCTIONS = 600
_MOST_BLOCKS = 48


def screen(cycle: Cycle) -> None:
    """Raises `RefusalError`."""
    function, properties = cycle.header.function, loop_properties(cycle)
    if PLANNED in properties:
        raise RefusalError(Cause.PLANNED, "it is part of a plan that was applied before")
    if cycle.children:
        raise RefusalError(Cause.OUTER, "it has a loop inside, which is planned in its place")
    if not cycle.reducible or any(source not in cycle for block in cycle.blocks[1:] for source in block.predecessors):
        raise RefusalError(Cause.CONTROL, "control can enter it at several places")
    body = cycle.instructions
    if any(isinstance(each.type, VectorType) for each in body):
        raise RefusalError(Cause.VECTORIZED, "it is vectorized already")
    if "llvm.loop.isvectorized" in properties:
        raise RefusalError(Cause.VECTORIZED, "it is the remainder of a loop that is vectorized already")
    if "optnone" in function.attributes or (any(_is_on_stack(each) for each in body) and not any(cycle.header.phis)):
        raise RefusalError(Cause.OPERATION, "its variables are on the stack; add -O2")
    if not may_reduce(cycle, body):
        raise RefusalError(Cause.NO_REDUCTION, "it carries no reduction")
    refuse_marked(cycle)
    if len(body) > _MOST_INSTRUCTIONS or len(cycle.blocks) > _MOST_BLOCKS:
        raise RefusalError(
            Cause.CONTROL, f"it is too large, with {len(body)} instructions in {len(cycle.blocks)} blocks"
        )


def refuse_marked(cycle: Cycle) -> None:
    """Raises `RefusalError` if vector code may not be put in front of it."""
    function, properties = cycle.header.function, loop_properties(cycle)
    if (
        properties.get("llvm.loop.vectorize.enable") == "i1 false"
        or properties.get("llvm.loop.vectorize.width") == "i32 1"
    ):
        raise RefusalError(Cause.MARKED, "a pragma turns its vectorization off")
    for attribute in ("noimplicitfloat", "optsize", "minsize", "strictfp"):
        if attribute in function.attributes:
            raise RefusalError(Cause.MARKED, f"its function is marked {attribute}")
    if any(name.startswith("sanitize_") for name in function.attributes):
        raise RefusalError(Cause.MARKED, "its function is built for a sanitizer, which checks each access")
    if any(block.terminator.opcode in ("indirectbr", "callbr") for block in cycle.header.predecessors):
        raise RefusalError(Cause.CONTROL, "it is entered by a computed jump")


def _is_on_stack(instruction: Instruction) -> bool:
    pointer = instruction.operands[-1] if instruction.opcode == "store" else None
    return isinstance(pointer, Instruction) and pointer.opcode == "alloca"


def may_reduce(cycle: Cycle, body: list[Instruction]) -> bool:
    """Whether it carries more than counters, updates memory in place, or may leave because of what it loads."""
    layout = layout_of(cycle.header.function.module)

    def is_outside(value: Value) -> bool:
        return not cycle.defines(value)

    if not all(induction(phi, each, layout, is_outside) for phi in cycle.header.phis for each in cycle.updates(phi)):
        return True
    loaded = {each.operands[0].name for each in body if each.opcode == "load"}
    if any(each.opcode == "store" and each.operands[1].name in loaded for each in body):
        return True
    from_data: set[Value] = set()
    for each in body:
        if (each.opcode == "load" and not is_outside(each.operands[0])) or not from_data.isdisjoint(each.operands):
            from_data.add(each)
    return any(block.terminator in from_data for block in cycle.own_exiting) or (
        len(cycle.own_exiting) > 1 and bool(from_data)
    )
