"""Where a function's arguments arrive and its results are left.

Arguments take L0, L1, ... in order, an element of a vector each. Those that have been given a value belong to the
driving core and take none. Results take L0, L1, ... too. Words beyond L7 are in Dst, from its first vector on:
the arguments, then the results. If there are pointer arguments, their arrays come before those.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from costmodel.errors import InputError, excerpt
from costmodel.ir.constants import signed
from costmodel.ir.locations import error_at
from costmodel.ir.meaning import as_word
from costmodel.ir.types import FLOAT, I1, I64, IntType
from costmodel.ir.values import Argument, Function, plain_name
from costmodel.sfpu.compiler.accepted import leaves, type_problem
from costmodel.sfpu.compiler.memory import ARRAY_VECTORS, DST_VECTORS, address_of, arrays, is_pointer
from costmodel.sfpu.program import GENERAL_REGISTERS

REGISTERS = len(GENERAL_REGISTERS)


@dataclass(frozen=True)
class Rows:
    """A kernel's loop over the rows of Dst. Each trip loads `operands`, and stores the function's result."""

    operands: tuple[int, ...]
    """Positions among the arguments. Operand n is at address `TILE_ROWS * n`, and the result follows the last."""
    scalars: tuple[int, ...]
    """Of the arguments whose value the driving core has only at run time."""
    float_format: int
    rounds_quickly: bool = False
    """To bf16, by SFPSTOCHRND, which takes ties away from zero and makes an infinity of a NaN."""
    trips: int = 8


@dataclass(frozen=True)
class Convention:
    function: Function
    constants: dict[Argument, int]
    positions: dict[Argument, int]
    """Of each other argument's first word."""
    argument_words: int
    result_words: int

    def argument_vector(self, position: int) -> int:
        return ARRAY_VECTORS * bool(arrays(self.function)) + position - REGISTERS

    def result_vector(self, position: int) -> int:
        return self.argument_vector(max(self.argument_words - REGISTERS, 0) + position)

    @property
    def dst_vectors(self) -> int:
        """How many the arguments and results take."""
        return self.result_vector(max(self.result_words, REGISTERS))

    def places(self) -> dict[str, list[str]]:
        """For each argument by name, and for `result`, where its words are: `L0`, `Dst[3]`, or a given value."""
        places: dict[str, list[str]] = {}
        for argument in self.function.arguments:
            start = self.positions.get(argument, 0)
            words = range(start, start + len(leaves(argument.type))) if argument in self.positions else ()
            places[argument.name] = [f"L{n}" if n < REGISTERS else f"Dst[{self.argument_vector(n)}]" for n in words]
        places |= {argument.name: [f"Dst[{n}]" for n in vectors] for argument, vectors in arrays(self.function).items()}
        results = range(self.result_words)
        places["result"] = [f"L{n}" if n < REGISTERS else f"Dst[{self.result_vector(n)}]" for n in results]
        return {name: words for name, words in places.items() if words}


def given_words(function: Function, given: Mapping[str, str | int | float]) -> dict[Argument, int]:
    """`given` has values by an argument's name, or by its position from 0."""
    words: dict[Argument, int] = {}
    for name, value in given.items():
        argument = argument_named(function, name)
        if argument in words:
            raise error_at(function, f"--arg gives {argument.name} twice")
        words[argument] = _word(argument, str(value), function)
    return words


def convention_for(function: Function, given: Mapping[str, str | int | float]) -> Convention:
    constants = {argument: address_of(argument) for argument in arrays(function)} | given_words(function, given)
    positions, words = {}, 0
    for argument in function.arguments:
        if argument.users and argument.type != I64 and (problem := type_problem(argument.type)):
            raise error_at(function, f"cannot compile the argument {argument.name} of @{function.name}: {problem}")
        if argument not in constants and not is_pointer(argument):
            positions[argument] = words
            words += len(leaves(argument.type))
    problem = "a pointer means nothing outside it" if "ptr" in function.return_type.text else None
    if function.return_type != I64 and (problem := problem or type_problem(function.return_type)):
        raise error_at(function, f"cannot compile the result of @{function.name}: {problem}")
    convention = Convention(function, constants, positions, words, len(leaves(function.return_type)))
    if convention.dst_vectors > DST_VECTORS:
        cause = f"its arguments and results need {convention.dst_vectors} vectors of Dst, which has {DST_VECTORS}"
        raise error_at(function, f"cannot compile @{function.name}: {cause}")
    return convention


def argument_named(function: Function, name: str) -> Argument:
    by_name = {str(argument.index): argument for argument in function.arguments}
    by_name |= {plain_name(argument.name): argument for argument in function.arguments}
    if found := by_name.get(name.strip().removeprefix("%")):
        return found
    names = ", ".join(argument.name for argument in function.arguments) or "none"
    raise error_at(function, f"@{function.name} has no argument {excerpt(name)}; it has {names}")


def _word(argument: Argument, text: str, function: Function) -> int:
    ty, text = argument.type, {"true": "1", "false": "0"}.get(text.strip().lower(), text.strip())
    try:
        if ty == FLOAT:
            return as_word(float(re.sub(r"(?<=[\d.])f$", "", text)))
        if isinstance(ty, IntType) and ty.bits <= 32:
            number = int(text, 16 if "x" in text.lower() else 10)
            if -(1 << ty.bits - 1) <= number < 1 << ty.bits:
                return number & 1 if ty == I1 else signed(number, ty.bits)
    except ValueError:
        pass
    raise InputError(f"--arg cannot give {excerpt(text)} to {argument.typed} of @{function.name}", function.module.path)
