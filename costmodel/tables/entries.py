"""Hand-written cost entries: the items of a target file's `costs` list."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from costmodel.errors import InputError, excerpt
from costmodel.ir.spelling import parse_type
from costmodel.ir.types import FloatType, IntType, Type, VectorType
from costmodel.tables.formulas import Formula
from costmodel.tables.kinds import CostKind
from costmodel.tables.nodes import Location
from costmodel.tables.operations import parse_operation
from costmodel.tables.records import Scalar, described

_VECTOR = re.compile(r"<\s*(vscale\s*x\s*)?(n|\d{1,9})\s*x\s*([^<>]*?)\s*>|(nx)?v(n|\d{1,9})(\D\w*)")
_DEAREST = 1e15  # Far enough from infinity that no sum gets there.
ELEMENT_CLASSES: dict[str, type] = {"any": Type, "int": IntType, "fp": FloatType}


class TypePattern(Scalar):
    """A type, or many: `n` stands for any number of lanes, and `int`, `fp` or `any` for an element."""

    def __init__(self, text: str) -> None:
        element = text.strip().lower()
        self.vector = self.scalable = False
        self.lanes: int | None = None
        if found := _VECTOR.fullmatch(element):
            scalable, lanes, element = found.groups()[:3] if found[2] else found.groups()[3:]
            self.vector, self.scalable = True, bool(scalable)
            self.lanes = None if lanes == "n" else parse_type(f"<{lanes} x i8>").lanes
        try:
            self.element = element if element in ELEMENT_CLASSES else parse_type(element).text
            if self.vector and element not in ELEMENT_CLASSES:
                parse_type(f"<1 x {self.element}>")
        except InputError as error:
            if "limit" in error.message:
                raise
            raise InputError(f"{excerpt(text)} is not a type; write it like i32, <8 x i1>, v8i1 or <n x i1>") from None

    def __str__(self) -> str:
        if not self.vector:
            return self.element
        return f"<{'vscale x ' if self.scalable else ''}{self.lanes or 'n'} x {self.element}>"

    @property
    def is_exact(self) -> bool:
        return self.element not in ELEMENT_CLASSES and not (self.vector and self.lanes is None)

    def matches(self, ty: Type) -> bool:
        if not self.vector and self.element == "any":
            return True
        if isinstance(ty, VectorType) != self.vector:
            return False
        if isinstance(ty, VectorType) and (ty.scalable != self.scalable or self.lanes not in (None, ty.lanes)):
            return False
        if self.element in ELEMENT_CLASSES:
            return isinstance(ty.scalar, ELEMENT_CLASSES[self.element])
        return ty.scalar.text == self.element


class OperationName(Scalar):
    def __init__(self, text: str) -> None:
        self.text = str(parse_operation(text))

    def __str__(self) -> str:
        return self.text


class Price(Scalar):
    """A number, a formula, or `invalid`, for which `formula` is None."""

    def __init__(self, text: str) -> None:
        self.formula = None if text.strip().lower() == "invalid" else Formula(text)
        if self.formula and not self.formula.variables:
            self({})

    def __str__(self) -> str:
        return str(self.formula or "invalid")

    def __call__(self, variables: Mapping[str, float]) -> float | None:
        if self.formula is None:
            return None
        if 0 <= (value := self.formula(variables)) <= _DEAREST:
            return value
        given = "".join(f" with {name} = {variables[name]:g}" for name in sorted(self.formula.variables))
        if value < 0:
            raise InputError(f"the cost {excerpt(str(self))} is negative{given}; a cost is zero or more")
        raise InputError(
            f"the cost {excerpt(str(self))} is over the limit of {_DEAREST:g}{given}; write `invalid` to forbid it"
        )


@dataclass(frozen=True)
class Entry:
    location: Location
    op: OperationName = described("the operation or idiom, such as reduce.add")
    type: tuple[TypePattern, ...] = described("a type or pattern, or [from, to]; any type if left out", ())
    when: Formula | None = described("a condition such as `lanes > 1`", None)
    uniform: bool | None = described("only for uniform (true) or divergent (false) values", None)
    cost: Price | None = described("the price for every cost kind that is not given by name", None)
    throughput: Price | None = described("reciprocal throughput, in cycles", None)
    latency: Price | None = described("latency, in cycles", None)
    code_size: Price | None = described("machine instructions", None)
    size_latency: Price | None = described("size and latency together", None)
    source: str = described("where the figure comes from", "")

    def __post_init__(self) -> None:
        if not any(self.price(kind) for kind in CostKind):
            raise InputError(f"the entry for {self.op} has no price; add cost, or one of {', '.join(CostKind)}")

    def price(self, kind: CostKind) -> Price | None:
        own: Price | None = getattr(self, kind.replace("-", "_"))
        return own or self.cost

    @property
    def is_exact(self) -> bool:
        return bool(self.type) and all(pattern.is_exact for pattern in self.type)

    def covers(self, types: Sequence[Type], uniform: bool) -> bool:
        """Whether its types and uniformity fit; `when` is the caller's to check. Types it leaves out fit."""
        if self.uniform not in (None, uniform) or len(self.type) > len(types):
            return False
        return all(pattern.matches(ty) for pattern, ty in zip(self.type, types, strict=False))

    def __str__(self) -> str:
        return " ".join([str(self.op), *map(str, self.type)]) + (f" when {self.when}" if self.when else "")
