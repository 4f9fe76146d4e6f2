"""Opaque registers, such as matrix accumulators: what copying one costs, and the uses that deserve a warning."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.liveness import analyze_liveness
from costmodel.ir.globals import value_type
from costmodel.ir.graphs import closure
from costmodel.ir.locations import source_location, written_line
from costmodel.ir.types import Type, members
from costmodel.ir.values import Function, Instruction, Module, Value, plain_name
from costmodel.tti.charges import Charges
from costmodel.tti.cost import Cost

Names = Mapping[Type, str]
"""Each opaque type, with what the target file calls it."""


class Remark(NamedTuple):
    """Something in the IR that is legal, and probably slower than its author meant."""

    file: str
    line: int | None
    function: str
    """Empty for a global."""
    message: str
    source: str = ""
    """`FILE:LINE:COLUMN` in the source language, where there is debug info."""

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.message}" + (f" ({self.source})" if self.source else "")


def _mentions(ty: Type, names: Names) -> Type | None:
    """The opaque type in a type, even inside an array or a named structure."""
    return next((each for each in closure([ty], members) if each in names), None)


def global_remarks(module: Module, names: Names) -> Iterator[Remark]:
    for symbol, variable in module.globals.items() if names else ():
        if ty := _mentions(value_type(module, variable), names):
            lines = enumerate(module.source.split("\n"), 1)
            line = next((number for number, text in lines if re.match(rf"\s*{re.escape(symbol)}\s*=", text)), None)
            message = f"the global {plain_name(symbol)} holds the {names[ty]} type {ty}; keep such values in locals"
            yield Remark(module.path, line, "", message)


def signature_remarks(function: Function, names: Names) -> Iterator[Remark]:
    module = function.module
    roles = [(f"the parameter {each.name}", each.type) for each in function.arguments]
    for role, declared in [*roles, ("the return value", function.return_type)]:
        if ty := _mentions(declared, names):
            message = f"{role} of {function.name} has the {names[ty]} type {ty}; pass a pointer instead"
            yield Remark(module.path, written_line(module, function.line), function.name, message)


def copies(function: Function, names: Names, charges: Charges) -> Iterator[tuple[Instruction, Cost]]:
    """An update or a store uses up the register that it reads, so a value that is needed afterwards is copied."""
    liveness = analyze_liveness(function)
    for block in function.blocks:
        live: set[Value] = {value for value in liveness.live_out(block) if value.type in names}
        for instruction in reversed(block.instructions):
            live.discard(instruction)
            for value in instruction.operands:
                if value.type not in names or instruction.opcode == "phi" or instruction.intrinsic == "fake.use":
                    continue
                if value in live and (value.type == instruction.type or not _is_plain_load(value, names)):
                    name = "copy" if value.type == instruction.type else "copy.out"
                    cost = charges.of(f"the {names[value.type]} is needed afterwards, and is copied", name, value.type)
                    if cost.value != 0:
                        yield instruction, cost
                live.add(value)


def _is_plain_load(value: Value, names: Names) -> bool:
    """A value that is only loaded and stored never enters its special register."""
    if not isinstance(value, Instruction) or value.opcode != "load":
        return False
    return all(user.opcode == "store" for user in value.users)


def loop_remarks(function: Function, names: Names, charges: Charges, copied: set[Instruction]) -> Iterator[Remark]:
    """For each instruction in a loop that copies an opaque register, or moves one between memory and its unit."""
    module, nest = function.module, control_flow(function).nest
    for instruction in function.instructions():
        ty = next((each.type for each in (instruction, *instruction.operands) if each.type in names), None)
        if ty is None or not nest.innermost(instruction.block):
            continue
        takes_apart = instruction.opcode == "call" and instruction.type not in names
        puts_together = instruction.opcode == "call" and instruction.operands[0].type not in names
        moves = instruction.opcode in ("load", "store") or takes_apart or (puts_together and _is_assembly(instruction))
        # A type that can be stored without a copy lives in ordinary registers, and moving it is no waste.
        if instruction in copied or (moves and charges.prices.of("copy.out", ty).value):
            how = instruction.intrinsic or instruction.opcode
            message = (
                f"the {names[ty]} is copied inside a loop of {function.name}, by {how}; keep it in a local instead"
            )
            line, source = written_line(module, instruction.line), source_location(instruction)
            yield Remark(module.path, line, function.name, message, str(source or ""))


def _is_assembly(call: Instruction) -> bool:
    """Whether its arguments are exactly the bits of its result."""
    return sum(each.type.bits for each in call.arguments) == call.type.bits
