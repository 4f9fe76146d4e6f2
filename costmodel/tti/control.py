"""Prices of control flow: jumps, conditions of several compares, switches, and the copies that phis need.

A switch becomes bit tests, a table or a tree of compares by the rules of LLVM's `SwitchLoweringUtils.cpp`.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from costmodel.analysis.allocation import Allocation
from costmodel.ir.ops import OVERFLOWS, SWITCH_SIZES
from costmodel.ir.types import I32, VectorType
from costmodel.ir.values import Block, Constant, Function, Instruction, Value
from costmodel.tti.charges import Charges, is_slot
from costmodel.tti.cost import FREE, Cost
from costmodel.tti.derivation import Prices
from costmodel.tti.nodes import FREE_NODE, NODE_OF, DagNode, made_by

# When a switch becomes a table or a bit test, from LLVM 22's TargetLoweringBase.cpp and TargetLowering.h.
_LEAST_DENSITY = 0.1
_COMPARES_FOR_BIT_TEST = {1: 3, 2: 5, 3: 6}
_FEWEST_FOR_TABLE = 4
_DEEPEST_CONDITION = 16
_PLAIN = {opcode: DagNode(opcode) for opcode in ("ret", "unreachable", "fence", "phi")}


def control_node(instruction: Instruction) -> DagNode:
    """For a terminator, or any other instruction that is no arithmetic, address or call."""
    opcode = instruction.opcode
    if opcode == "br" and instruction.operands:
        return _checked_branch(instruction) or DagNode("br", (), instruction.operands)
    if opcode == "alloca":
        return FREE_NODE if is_slot(instruction) else DagNode("alloca")
    if opcode in ("br", "landingpad", "catchpad", "cleanuppad"):
        return FREE_NODE
    return _PLAIN.get(opcode) or DagNode("call" if opcode == "resume" else "jump")


def _checked_branch(branch: Instruction) -> DagNode | None:
    """A branch on an overflow bit reads the flags of the arithmetic itself."""
    bit = made_by(branch.operands[0], "extractvalue")
    call = bit.operands[0] if bit else None
    if isinstance(call, Instruction) and call.intrinsic in OVERFLOWS and call.block is branch.block:
        return DagNode(f"br.{call.intrinsic}", (call.operands[0].type,), (), (call,))
    return None


def tests_mask(branch: Instruction) -> bool:
    """Whether it branches on any or all lanes of a mask, and nothing else needs that answer."""
    test = made_by(branch.operands[0], "icmp") if branch.opcode == "br" and branch.operands else None
    return test is not None and NODE_OF["icmp"](test).name in ("packed.any", "packed.all")


@lru_cache(maxsize=256)
def flags_saving(prices: Prices) -> Cost:
    """Less than nothing: a branch reads the flags of a test, whose row also puts the answer into a register."""
    apart = prices.of("icmp.ne(_,const.zero)", I32) + prices.of("br")
    return (prices.of("br(icmp.ne(_,const.zero))", I32) + -1 * apart).because("the branch reads the flags of its test")


def split_condition(branch: Instruction) -> dict[Instruction, DagNode]:
    """A branch on `a and b` becomes a branch on each. Every `and` and `or` stands for one, and `branch` for the last.

    Empty if the condition is a single one.
    """
    nodes: dict[Instruction, DagNode] = {}
    if isinstance(first := branch.operands[0], Instruction) and first.opcode == "icmp":
        return nodes

    def last_term(value: Value, depth: int) -> Value:
        if not isinstance(value, Instruction) or value.opcode not in ("and", "or", "select"):
            return value
        if len(value.users) > 1 or value.block is not branch.block or depth > _DEEPEST_CONDITION:
            return value
        node = NODE_OF[value.opcode](value)
        if node.name not in ("and", "or"):
            return value
        one, other = (last_term(operand, depth + 1) for operand in node.operands)
        nodes[value] = DagNode("br", (), (one,))
        return other

    last = last_term(branch.operands[0], 0)
    return nodes | {branch: DagNode("br", (), (last,))} if nodes else {}


def is_sunk(compare: Instruction) -> bool:
    """Whether a compare is repeated at each user, as CodeGenPrepare has it, and its result never kept."""
    users = compare.users
    if (len(users) == 1 and users[0].block is compare.block) or isinstance(compare.type, VectorType):
        return False
    return any(user.opcode == "br" or user.block is not compare.block for user in users) and all(
        user.opcode in ("br", "select", "and", "or") for user in users
    )


def _is_return(block: Block) -> bool:
    return block.terminator.opcode in ("ret", "unreachable") and (
        len(block.instructions) == 1 or block.instructions[-2].opcode == "phi"
    )


def jumps(function: Function, *, has_frame: bool, ended: set[Block]) -> Iterator[Instruction]:
    """The branches that need a jump, because only one block can fall through into another.

    Conditional branches choose first. A bare return is copied to the blocks that would jump to it. The `ended`
    blocks leave by a tail call.
    """
    taken = {function.blocks[0]}
    branches = [last for block in function.blocks if (last := block.terminator).opcode == "br"]
    for branch in sorted(branches, key=lambda each: not each.operands):
        source = branch.block
        if not branch.operands and len(source.instructions) == 1 and source.index:
            continue  # Its predecessors go straight to its successor.
        if source in ended or (not has_frame and any(map(_is_return, branch.blocks))):
            continue
        free = [block for block in branch.blocks if block not in taken and block is not source]
        if free:
            taken.add(min(free, key=lambda block: len(block.predecessors)))
        else:
            yield branch


def phi_copies(phi: Instruction, allocation: Allocation, charges: Charges) -> Cost:
    """An incoming value shares the phi's register, unless it is a constant or both are needed at once.

    A value that comes in on several edges is copied once, since the back end merges like ends of blocks.
    """
    cost, module = FREE, phi.block.function.module
    live = allocation.live_in[phi.block.index]
    seen = set()
    for value in phi.operands:
        key = value.name if isinstance(value, Constant) else value
        if value is phi or key in seen:
            continue
        seen.add(key)
        if made := charges.making("an incoming constant", value, module):
            cost = charges.plus(cost, made)
        elif value in live or (isinstance(value, Instruction) and value.opcode == "phi" and value.block is phi.block):
            cost = charges.plus(cost, charges.of("an incoming value that lives on is copied", "copy", phi.type))
    return cost


def switch_cost(switch: Instruction, charges: Charges, word_bits: int) -> Cost:
    """As bit tests, a jump table or a tree of compares, by the rules of LLVM's SwitchLoweringUtils.cpp."""
    numbers = (case.value if isinstance(case, Constant) else None for case in switch.operands[1:])
    cases = sorted(zip((int(number or 0) for number in numbers), (to.index for to in switch.blocks[1:]), strict=True))
    if (edited := charges.prices.of("switch")).hand_written:
        return edited
    if not cases:
        return charges.of("a switch without cases", "jump")
    ranges = 1 + sum(after != (value + 1, to) for (value, to), after in pairwise(cases))
    span, destinations = cases[-1][0] - cases[0][0] + 1, len({to for _, to in cases})
    if span <= word_bits and ranges >= _COMPARES_FOR_BIT_TEST.get(destinations, ranges + 1):
        return charges.of(f"bit tests for {destinations} destination(s)", f"switch.bits{destinations}")
    if ranges < _FEWEST_FOR_TABLE:
        return charges.of("a compare for each range", "br(icmp.eq(_,const))", switch.operands[0].type, times=ranges)
    if len(cases) < _LEAST_DENSITY * span:
        return charges.of("sparse cases", "switch.sparse", times=ranges)
    at = min(bisect_left(SWITCH_SIZES, ranges), len(SWITCH_SIZES) - 1)
    fewer, more = SWITCH_SIZES[max(0, at - 1)], SWITCH_SIZES[at]
    below, above = (charges.prices.of(f"switch.dense{size}").value or 0 for size in (fewer, more))
    # Compares grow with the cases, and a table does not.
    times = ranges / more if above > below else 1
    return charges.of(f"{ranges} dense cases", f"switch.dense{more}", times=times)
