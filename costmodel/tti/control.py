"""Prices of control flow, calls and the stack."""

from __future__ import annotations

from costmodel.ir.types import PointerType, VectorType
from costmodel.ir.values import Argument, Constant, Function, Instruction
from costmodel.tti.cost import Cost
from costmodel.tti.derivation import Prices
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.nodes import FREE_NODE, Node


def control_node(instruction: Instruction) -> Node:
    """For a terminator, or any other instruction that is no arithmetic, address or call."""
    opcode, block = instruction.opcode, instruction.block
    if opcode == "br" and instruction.operands:
        return Node("br", (), instruction.operands)
    if opcode == "br":
        return FREE_NODE if instruction.blocks[0].index == block.index + 1 else Node("jump")
    if opcode == "alloca":
        is_static = block.index == 0 and all(isinstance(count, Constant) for count in instruction.operands)
        return FREE_NODE if is_static else Node("alloca")
    if opcode in ("landingpad", "catchpad", "cleanuppad", "phi"):
        return FREE_NODE
    if opcode in ("ret", "unreachable", "fence", "switch"):
        return Node(opcode)
    return Node("call" if opcode == "resume" else "jump")


def call_cost(call: Instruction, prices: Prices) -> Cost:
    cost = prices.of("call")
    for argument in call.arguments:
        if argument.type.bits or isinstance(argument.type, PointerType):
            cost += prices.of("argument", argument.type)
    return cost


def stack_arguments(function: Function, tti: TargetTransformInfo) -> dict[Argument, str]:
    """The scalar arguments that arrive on the stack, each with the kind of load that fetches it."""
    classes = list(tti.target.spec.registers.values())
    taken = [0] * len(classes)
    on_stack = {}
    for argument in function.arguments:
        ty = tti.legalizer.without_pointers(argument.type)
        holds = "vector" if isinstance(ty, VectorType) else "int" if ty.text[0] == "i" else "fp"
        index = next((index for index, each in enumerate(classes) if holds in each.holds), None)
        if index is None or (available := classes[index].arguments) is None or "inreg" in argument.attributes:
            continue
        taken[index] += max(1, -(-ty.bits // classes[index].bits))
        if taken[index] > available and holds != "vector" and ty.bits:
            slot = next(each.bits for each in classes if "int" in each.holds)
            on_stack[argument] = "load.adjacent" if ty.bits >= slot else "load"
    return {} if any(keyword.endswith("kernel") for keyword in function.keywords) else on_stack
