"""The ways in which a loop's variables pass from trip to trip that vector code can follow, in terms of its graph."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from costmodel.ir.types import I1, FloatType
from costmodel.ir.values import Value
from costmodel.vectorize.loop.graph import TRUE, Graph
from costmodel.vectorize.reduction.kinds import MASK_KINDS, REDUCTION_OF, is_ordered

Matrix = tuple[tuple[Value, ...], ...]


class Recurrence(ABC):
    """Some variables, and how a trip changes them. `accumulators.options` has the vector forms of each class."""

    @property
    @abstractmethod
    def variables(self) -> Sequence[Value]: ...

    @property
    def work(self) -> Iterable[Value | None]:
        """What is computed for every lane."""
        return ()

    @abstractmethod
    def kind(self, graph: Graph, variable: Value) -> str:
        """What a report calls one of its variables."""


class Term(NamedTuple):
    """What a trip joins to a reduction where `guard` holds."""

    value: Value
    guard: Value = TRUE
    factor: Value | None = None
    """In a sum of integers, an invariant that `value` is multiplied by. In one of floats, a fused multiplier."""


@dataclass(eq=False)
class Reduction(Recurrence):
    """`variable = op(variable, term)` for each term in turn."""

    variable: Value
    op: str
    terms: list[Term]
    flags: frozenset[str] = frozenset()
    cap: int | None = None
    """Of a saturating sum that stops below its type's largest number."""
    columns: list[Value] = field(default_factory=list)
    """In a loop that was unrolled into several accumulators, those that take the trips in turn, `variable` first."""

    @property
    def is_ordered(self) -> bool:
        return is_ordered(self.op, self.flags)

    @property
    def variables(self) -> Sequence[Value]:
        return self.columns or [self.variable]

    @property
    def work(self) -> Iterable[Value | None]:
        return (node for term in self.terms for node in term)

    def kind(self, graph: Graph, variable: Value) -> str:
        def is_bit(value: Value) -> bool:
            return value.type == I1 or value.number == 1 or (value.op == "zext" and value.arguments[0].type == I1)

        if self.op in MASK_KINDS and all(is_bit(term.value) and not term.factor for term in self.terms):
            return MASK_KINDS[self.op]
        return REDUCTION_OF.get(self.op, "saturating").removesuffix("imum")


@dataclass(eq=False)
class Scan(Recurrence):
    """A prefix sum: a reduction whose running value is stored. `after` stands for that value at the end of a trip."""

    reduction: Reduction
    after: Value

    @property
    def variables(self) -> Sequence[Value]:
        return self.reduction.variables

    @property
    def work(self) -> Iterable[Value | None]:
        return self.reduction.work

    def kind(self, graph: Graph, variable: Value) -> str:
        return "scan"


@dataclass(eq=False)
class Argmin(Recurrence):
    """Variables that take their values from one trip: the last in which `guard` holds and `key` beats the best.

    That is an argmin or an argmax, and without a key the last match.
    """

    values: dict[Value, Value]
    guard: Value
    key: Value | None = None
    best: Value | None = None
    """The variable that holds the best key so far."""
    order: str = ""
    """The predicate by which a key beats it."""
    flags: frozenset[str] = frozenset()
    """What that compare promises of its operands."""

    @property
    def variables(self) -> Sequence[Value]:
        return list(self.values)

    @property
    def work(self) -> Iterable[Value | None]:
        return self.guard, self.key

    def kind(self, graph: Graph, variable: Value) -> str:
        if not self.key:
            value = self.values[variable]  # InstCombine writes `s &= c` as `c ? s : 0`.
            return "all" if value.number == 0 else "any" if graph.is_invariant(value) else "last"
        end = "min" if self.order[1] == "l" else "max"
        if variable is not self.best:
            return "arg" + end
        return ("f" if isinstance(variable.type, FloatType) else self.order[0]) + end


class Addend(NamedTuple):
    """A value that a trip adds to an affine recurrence."""

    value: Value
    factors: Matrix
    """For each copy of an unrolled body, or for the only one, the invariant by which each variable takes it."""


@dataclass(eq=False)
class Affine(Recurrence):
    """`state = matrix * state + addends` over wrapping integers, as in a polynomial hash or an Adler sum."""

    state: list[Value]
    matrix: Matrix
    """Of invariants, for a whole trip of the source."""
    addends: list[Addend]

    @property
    def variables(self) -> Sequence[Value]:
        return self.state

    @property
    def work(self) -> Iterable[Value | None]:
        return (each.value for each in self.addends)

    def kind(self, graph: Graph, variable: Value) -> str:
        return "affine"


@dataclass(eq=False)
class BitCount(Recurrence):
    """`variable` gains one for each set bit of `word`, from bit `first` up, a bit a trip. It needs no loop."""

    variable: Value
    word: Value
    first: Value

    @property
    def variables(self) -> Sequence[Value]:
        return [self.variable]

    def kind(self, graph: Graph, variable: Value) -> str:
        return "count"


@dataclass(eq=False)
class Settled(Recurrence):
    """A variable that vector code leaves as it is, such as a flag "seen" once the site's `SETTLED` guards hold."""

    variable: Value

    @property
    def variables(self) -> Sequence[Value]:
        return [self.variable]

    def kind(self, graph: Graph, variable: Value) -> str:
        return "any"
