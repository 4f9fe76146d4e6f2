"""Build a function out of the same objects that the parser makes, so that it can be priced without being printed.

    build = Builder("twice", I32)
    x = build.argument(I32, "%x")
    build.ret(build.binary("add", x, x))
    function = build.finish()

A value from another function is never an operand: `argument` makes its stand-in, under the same name, so the printed
blocks can be spliced in beside it. The builder folds as `ir.expressions` does, reuses an equal instruction of
the same block, and drops what nothing uses. Its instructions have an empty `text`; `ir.printer` spells them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from costmodel.ir.expressions import NO_FLAGS, Expressions, Flags
from costmodel.ir.graphs import closure
from costmodel.ir.types import PTR, VOID, Type
from costmodel.ir.values import (
    LINKING,
    TERMINATORS,
    Argument,
    Block,
    Constant,
    Details,
    Function,
    Global,
    Instruction,
    Local,
    Module,
    Value,
)

HIDING = 'asm "" , "=r,0"'  # Spaced as the reader has it, so that it is known again after LLVM's passes.
"""Inline assembly that copies its operand."""
_EFFECTS = ("store", "scatter", "fake.use", "assume")
"""The last words of the operations that matter although nothing uses their result."""


class Builder(Expressions):
    def __init__(self, name: str, result: Type = VOID, *, like: Function | None = None, prefix: str = "v") -> None:
        """`like` lends its module's layout and types, and its attributes. New names start with `prefix`."""
        module = Module("<generated>", [""])  # The line of its `define`.
        if like:
            module = replace(like.module, lines=[""], source="", saved=b"", functions=[], symbols={})
        self.function = Function(f"@{name}", module, result, [], (), dict(like.attributes) if like else {}, 0)
        module.functions.append(self.function)
        module.symbols[name] = self.function
        super().__init__(prefix)
        self.block = self.new_block("entry")

    def argument(self, ty: Type, name: str, attributes: tuple[str, ...] = ()) -> Argument:
        self.function.arguments.append(Argument(ty, name, len(self.function.arguments), attributes))
        return self.function.arguments[-1]

    def new_block(self, label: str) -> Block:
        """A block at the end of the function. Assign it to `block` to write there."""
        name = f"{self._prefix}.{label}"
        if any(block.name == name for block in self.function.blocks):
            name += f".{len(self.function.blocks)}"
        self.function.blocks.append(Block(name, self.function, len(self.function.blocks)))
        return self.function.blocks[-1]

    def add(self, details: Details, operands: Sequence[Value], blocks: tuple[Block, ...] = ()) -> Instruction:
        """Any instruction. In a block that is already closed, it stands before the terminator."""
        made = super().add(details, operands, blocks)
        listed = self.block.instructions
        if listed and listed[-1].opcode in TERMINATORS:
            listed.insert(-1, made)
        else:
            listed.append(made)
        return made

    def hidden(self, value: Value) -> Instruction:
        """A copy of which no pass knows anything, such as what object it points into, or how large that is."""
        details = Details("call", value.type, argument_count=1, argument_attributes=((),))
        details.attributes = ("nounwind", "willreturn", "memory(none)")
        return self.pure(details, (value, Constant(PTR, HIDING)))

    def call(self, callee: Function, arguments: Sequence[Value]) -> Instruction:
        """A tail call, by the callee's convention and with the attributes of its arguments and its result."""
        details = Details("call", callee.return_type, frozenset({"tail"}), callee=callee.name)
        details.attributes = tuple(each for each in callee.keywords if each not in LINKING)
        details.argument_count = len(arguments)
        details.argument_attributes = tuple(each.attributes for each in callee.arguments)
        return self.add(details, (*arguments, Global(PTR, callee.symbol)))

    def load(self, ty: Type, pointer: Value, align: int, flags: Flags = NO_FLAGS) -> Instruction:
        return self.add(Details("load", ty, flags, align=align), (pointer,))

    def store(self, value: Value, pointer: Value, align: int) -> Instruction:
        return self.add(Details("store", align=align), (value, pointer))

    def phi(self, ty: Type, *incoming: tuple[Value, Block]) -> Instruction:
        """A phi at the top of the block. `connect` gives it the edges that are not known yet."""
        made = self.add(Details("phi", ty), [value for value, _ in incoming], tuple(block for _, block in incoming))
        listed = self.block.instructions
        listed.remove(made)
        listed.insert(next((at for at, each in enumerate(listed) if each.opcode != "phi"), len(listed)), made)
        return made

    @staticmethod
    def connect(phi: Instruction, value: Value, block: Block) -> None:
        phi.operands.append(value)
        phi.blocks += (block,)

    def jump(self, target: Block) -> Instruction:
        return self.add(Details("br"), (), (target,))

    def branch(self, condition: Value, taken: Block, otherwise: Block) -> Instruction:
        return self.add(Details("br"), (condition,), (taken, otherwise))

    def ret(self, value: Value | None = None) -> Instruction:
        return self.add(Details("ret"), (value,) if value else ())

    def finish(self) -> Function:
        """The function, without unused instructions, and with its users, indices and edges filled in."""
        function, self._known = self.function, {}
        needed = closure(filter(_has_effect, function.instructions()))
        for position, block in enumerate(function.blocks):
            block.index = position
            block.instructions = [each for each in block.instructions if each in needed]
            for index, instruction in enumerate(block.instructions):
                instruction.index = index
                for operand in instruction.operands:
                    if isinstance(operand, Local):
                        operand.users.append(instruction)
            block.successors = list(dict.fromkeys(block.terminator.blocks))
            for successor in block.successors:
                successor.predecessors.append(block)
        return function


def _has_effect(instruction: Instruction) -> bool:
    if instruction.opcode == "call":
        return not instruction.intrinsic or instruction.intrinsic.endswith(_EFFECTS)
    return instruction.opcode in TERMINATORS or instruction.opcode == "store" or not instruction.is_simple
