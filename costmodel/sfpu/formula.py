"""C's constant arithmetic, and formulas over the trip indices of enclosing repeats."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from costmodel.ir.meaning import quotient

LARGEST = 1 << 64

# Binary operators by how tightly they bind.
PRECEDENCE = {
    symbol: level
    for level, symbols in enumerate(["||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"], start=1)
    for symbol in symbols.split()
}


_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "||": lambda left, right: bool(left or right),
    "&&": lambda left, right: bool(left and right),
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda left, right: left / right if isinstance(left + right, float) else quotient(left, right),
    "%": lambda left, right: left - _BINARY["/"](left, right) * right,
}


def calculate(symbol: str, left: float, right: float) -> float:
    """Apply a binary operator as C does. Raises `ValueError`, with the cause, where C leaves it undefined."""
    if symbol in ("/", "%") and right == 0:
        raise ValueError("division by zero")
    if symbol in ("<<", ">>") and not 0 <= right < 64:
        raise ValueError(f"a shift by {right}; the count must be from 0 to 63")
    try:
        result = _BINARY[symbol](left, right)
    except TypeError:
        raise ValueError(f"'{symbol}' needs integers") from None
    if isinstance(result, float):
        return result
    if abs(result) >= LARGEST:
        raise ValueError("the value does not fit in 64 bits")
    return int(result)


@dataclass(frozen=True)
class Index:
    """The trip number, from 0, of the enclosing repeat whose `index` has this name."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Arithmetic:
    """A binary operator applied to at least one formula."""

    symbol: str
    left: "int | Formula"
    right: "int | Formula"

    @cached_property
    def size(self) -> int:
        return 1 + sum(side.size for side in (self.left, self.right) if isinstance(side, Arithmetic))

    def __str__(self) -> str:
        left, right = (f"({side})" if isinstance(side, Arithmetic) else side for side in (self.left, self.right))
        return f"{left} {self.symbol} {right}"


Formula = Index | Arithmetic


def evaluate(value: int | Formula, indices: Mapping[str, int]) -> int:
    """The value on the trips given by `indices`."""
    if isinstance(value, int):
        return value
    if isinstance(value, Index):
        return indices[value.name]
    return int(calculate(value.symbol, evaluate(value.left, indices), evaluate(value.right, indices)))


def indices_in(value: int | Formula) -> set[str]:
    """Names of the trip indices that `value` depends on."""
    if isinstance(value, Arithmetic):
        return indices_in(value.left) | indices_in(value.right)
    return {value.name} if isinstance(value, Index) else set()
