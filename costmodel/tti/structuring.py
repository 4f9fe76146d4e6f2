"""What a GPU pays for control flow beyond each branch, and for callees whose code it knows.

Lanes that part must meet again in nested order, so the back end rebuilds the flow graph as nested ifs and loops.
Each edge that does not fit is replaced by a mask, which is set on one path and tested on a later one.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from functools import lru_cache

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.registers import RegisterFile
from costmodel.ir.types import I1, I8, I32, VectorType
from costmodel.ir.values import CALLS, Function, Instruction, Value
from costmodel.tti.calls import is_kernel
from costmodel.tti.charges import Charges
from costmodel.tti.cost import Cost

_BYTES = VectorType(I8, 4)
Borne = Iterator[tuple[Instruction, Cost]]


def structuring_costs(function: Function, divergent: Container[Value], charges: Charges) -> Borne:
    flow = control_flow(function)
    branches = {block for block in flow.nest.order if block.terminator in divergent and block.successors[1:]}
    if not branches or not charges.prices.stated("br.shared", ()):
        return
    for block in flow.nest.order:
        last, loop = block.terminator, flow.nest.innermost(block)
        if block in branches and last.opcode == "switch":
            yield last, charges.of("each case is the other side of a branch", "br.else", times=len(last.operands) - 1)
        if block in branches and loop and block in loop.own_exiting and loop.own_exiting[1:]:
            yield last, charges.of("one of several ways out of a loop", "br.exit")
        sources = [each for each in block.predecessors if not (loop and loop.header is block and each in loop)]
        if sources[1:] and (fork := flow.immediate_dominator(block)):  # noqa: SIM102
            if flow.immediate_post_dominator(fork) is not block and not branches.isdisjoint([fork, *sources]):
                yield (
                    last,
                    charges.of("only some of the lanes that parted meet here", "br.shared", times=len(sources) - 1),
                )
        for phi in (each for each in block.phis if each in divergent):
            bearer = last if loop and loop.header is block else phi  # What a header's phi bears is paid only once.
            if phi.type.scalar == I1:
                reason = "masks are merged under the lanes that took each edge"
                yield bearer, charges.of(reason, "phi.mask", times=phi.type.lanes)
            elif phi.type.scalar == I8 and (words := phi.type.lanes // 4):
                for types in ((_BYTES, I32), (I32, _BYTES)):
                    yield bearer, charges.of("bytes pass between blocks in words", "bitcast", *types, times=words)


def callee_costs(function: Function, calls: Sequence[Instruction], registers: RegisterFile, charges: Charges) -> Borne:
    """LLVM counts the registers that a known callee saves as changed by it, so the caller saves them again.

    A callee with as many branches as there are such registers for masks is taken to use them all.
    """
    if is_kernel(function) or not charges.prices.stated("frame.nested", ()):
        return
    saved = sum(each.saved for each in registers.classes if "mask" in each.holds)
    known = [(call, callee) for call in calls if (callee := _defined(call)) and callee is not function]
    if known:
        yield known[0][0], charges.of("a known callee's saved registers are saved again", "frame.nested")
    if large := next((call for call, callee in known if _branches(callee) >= saved), None):
        yield (
            large,
            charges.of("a large callee is taken to use every register for masks", "save.even", I32, times=saved),
        )


def _defined(call: Instruction) -> Function | None:
    module = call.block.function.module
    callee = module.symbols.get(call.details.callee)
    if callee and module.read_body and not callee.blocks and callee.is_definition:
        module.read_body(callee)
    return callee if callee and callee.blocks else None


@lru_cache(maxsize=256)
def _branches(function: Function, depth: int = 2) -> int:
    """With those of its own callees."""
    calls = (each for each in function.instructions() if depth and each.opcode in CALLS and not each.intrinsic)
    callees = {callee for call in calls if (callee := _defined(call)) and callee is not function}
    return sum(len(each.successors) > 1 for each in function.blocks) + sum(
        _branches(each, depth - 1) for each in callees
    )
