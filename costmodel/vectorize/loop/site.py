"""A loop that can be planned, in terms of its graph, and the reason why another cannot."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from costmodel.analysis.cycles import Cycle
from costmodel.analysis.evolution import Stride
from costmodel.ir.graphs import walk
from costmodel.ir.locations import SourceLocation, source_location
from costmodel.ir.types import FloatType
from costmodel.ir.values import Block, Function, Instruction, Value
from costmodel.vectorize.loop.graph import FALSE, Graph, is_true
from costmodel.vectorize.loop.narrowing import Narrower
from costmodel.vectorize.loop.recurrences import Argmin, BitCount, Recurrence, Reduction
from costmodel.vectorize.reduction.hints import loop_nodes


class Cause(StrEnum):
    """Why a loop is left alone."""

    NO_REDUCTION = "no reduction"
    OUTER = "outer loop"
    VECTORIZED = "already vectorized"
    PLANNED = "already planned"
    MARKED = "marked by the user"
    CALL = "call"
    OPERATION = "operation"
    CONTROL = "control flow"
    UNBOUNDED = "unknown trip count"
    RECURRENCE = "recurrence"
    READS_AHEAD = "reads ahead"
    ALIASING = "aliasing"
    TARGET = "target"
    FAILURE = "internal failure"


class RefusalError(Exception):
    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause, self.reason = cause, reason


class InfeasibleError(Exception):
    """This plan cannot be built for this loop."""


class Store(NamedTuple):
    address: Value
    value: Value
    guard: Value
    align: int
    position: int = 0
    """Among the trip's loads and stores."""


class Root(NamedTuple):
    """A result of the loop, as a report names it."""

    instruction: Instruction
    kind: str


class Member(NamedTuple):
    """A strided load as one field of an interleave group, whose records are loaded whole."""

    address: Value
    offset: int
    """From `address` to the start of the record."""
    field: int


class When(Enum):
    """When a plan tests a guard. They come in this order."""

    FIRST = auto()
    """Before the count is computed, each before the next."""
    GATE = auto()
    """Once the count is not zero. It is an exit of the source, so nothing later is loaded until it holds."""
    CHECK = auto()
    """Together, after the gates. It may use `graph.span`."""
    SETTLED = auto()
    """It is a test of the variables, which holds for good once it does. Scalar trips run until then."""


class Guard(NamedTuple):
    """A test that vector code depends on. Where one fails, the source's loop runs."""

    test: Value
    when: When = When.CHECK


@dataclass(eq=False)
class Trips:
    """Vector code runs the first `count` trips, or fewer. The source's loop runs the rest, if there are any."""

    count: Value
    others: int = 0
    """The source's trips that `count` leaves out: peeled ones, and those kept for its own loop."""
    rolled: int = 1
    """Of an unrolled loop, how many trips of the vector code's counters make one of the source."""
    coarse: frozenset[Value] = frozenset()
    """The counters that still step by the source's trips."""
    tests: dict[Value, bool] = field(default_factory=dict)
    """The source's compares that the count comes from, each with the result that lets the loop go on."""
    is_countable: bool = True
    """By LLVM, which does not vectorize `i + 4 <= n` on an unsigned `i`, since that may never end."""
    is_endless: bool = False
    """Whether only its data ends it, as in `strlen`. `count` is then more than any array holds."""
    repeats_last: bool = False
    """Whether `count` has the last trip of a search, which the source's loop then runs again, to leave by its exit."""
    most: int | None = None
    """The largest `count`."""
    is_window: bool = False
    """Whether that is the length of a table of weights, most of which a run is likely to use."""


@dataclass(eq=False)
class Accesses:
    stores: list[Store] = field(default_factory=list)
    kept: list[Store] = field(default_factory=list)
    """The stores of variables that live in memory. They are made once, after the vector code."""
    last: list[Store] = field(default_factory=list)
    """Stores to one address that only the last trip needs to make, in the terms of `LoopSite.results`."""
    strides: dict[Value, Stride | None] = field(default_factory=dict)
    """Of each address that changes; None if it has no even stride."""
    groups: dict[Value, Member] = field(default_factory=dict)
    """By load."""
    paged: dict[Value, int] = field(default_factory=dict)
    """The addresses from which a vector may read past the array's end, though not past the page's, with their sizes."""
    short_rows: dict[Value, int] = field(default_factory=dict)
    """The same for a window's only vector, if it is masked."""
    page: int = 0
    """In bytes. Aligned blocks of this size are readable as a whole, or not at all."""
    trailing: set[Value] = field(default_factory=set)
    """Those that read again what earlier trips have, and so need no page of their own."""
    needs_probe: bool = False
    """Whether a trip may leave before it has read all of those, so that their pages may be unreadable."""
    is_aligned: bool = False
    """Whether there is one such address, and it is a multiple of its size."""
    ignores_count: bool = False
    """Whether a search reads all its arrays by pages, so that its first vector may go past its last trip too."""
    is_repeatable: bool = True
    """Whether a trip's stores may be made twice."""
    has_guarded_loads: bool = False

    def over_reads(self, address: Value) -> bool:
        return address in self.paged or address in self.trailing


@dataclass(eq=False)
class LoopSite:
    """`find.STEPS` fills it in."""

    cycle: Cycle
    graph: Graph
    trips: Trips
    entering: dict[Instruction, Value]
    """What each phi of the header starts with."""
    nodes: dict[Value, Value] = field(default_factory=dict)
    """Of each of the source's instructions, in terms of the counters and the variables."""
    updates: dict[Value, Value] = field(default_factory=dict)
    """Each variable's value after a trip, whether or not the `SETTLED` guards hold."""
    recurrences: list[Recurrence] = field(default_factory=list)
    stop: Value = FALSE
    """True in a trip that leaves early, or that only the source's loop can run."""
    memory: Accesses = field(default_factory=Accesses)
    guards: list[Guard] = field(default_factory=list)
    assumed: dict[Value, int] = field(default_factory=dict)
    """The strides from outside the loop that guards compare with a constant, each with that."""
    results: dict[Instruction, Value] | None = None
    """What the code after the loop uses, from the last trip's counters and the variables after it.

    None if the source's loop must run that trip.
    """
    may_wrap: list[Instruction] = field(default_factory=list)
    """Additions of the source that lose their flags, since a plan moves terms from one sum to another."""
    roots: list[Root] = field(default_factory=list)
    exits: list[tuple[Block, Block, Value]] = field(default_factory=list)
    """Each edge out of the loop with the test that takes it, in the order of a trip."""
    may_trap: bool = False
    """Whether it divides, so that every lane must be a trip of the source."""
    is_plain: bool = True
    """Whether its graph describes every trip, whatever its guards say."""

    def tests(self, *whens: When) -> list[Value]:
        """Of its guards."""
        return list(dict.fromkeys(test for test, when in self.guards if when in whens and not is_true(test)))

    def start(self, variable: Value) -> Value:
        """What vector code finds in it. After trips that settle, which may assign anything, that is not known."""
        return variable if self.tests(When.SETTLED) else self.graph.starts[variable]

    @cached_property
    def narrower(self) -> Narrower:
        return Narrower(self.graph)

    @property
    def count(self) -> Value:
        return self.trips.count

    @property
    def resumed(self) -> dict[Instruction, Value]:
        """The node of each phi of the header."""
        return {phi: self.nodes[phi] for phi in self.entering}

    @property
    def reductions(self) -> list[Reduction]:
        return [each for each in self.recurrences if isinstance(each, Reduction)]

    @property
    def argmins(self) -> list[Argmin]:
        return [each for each in self.recurrences if isinstance(each, Argmin)]

    @property
    def is_closed(self) -> bool:
        """Whether its results follow from its count, with no loop."""
        return bool(self.recurrences) and all(isinstance(each, BitCount) for each in self.recurrences)

    @property
    def function(self) -> Function:
        return self.cycle.header.function

    @property
    def variables(self) -> list[Value]:
        return list(dict.fromkeys(variable for each in self.recurrences for variable in each.variables))

    @property
    def work(self) -> list[Value]:
        """What is computed for every lane."""
        nodes = [node for each in self.recurrences for node in each.work]
        nodes += (node for each in self.memory.stores for node in (each.value, each.guard, each.address))
        return [self.stop, *filter(None, nodes)]

    @property
    def loads(self) -> list[Value]:
        """Those of its `work` that change from trip to trip."""
        return [each for each in walk(self.work) if each.op == "load" and not self.graph.is_invariant(each)]

    @cached_property
    def element_bits(self) -> list[int]:
        """The widths of the data that it loads and stores; without any, those of its results."""
        data = [*self.loads, *(store.value for store in self.memory.stores)] or self.variables
        return [max(8, self.graph.layout.bits(each.type)) for each in data] or [32]

    @cached_property
    def is_forward(self) -> bool:
        """Whether no array is read backwards, or as records."""
        return not self.memory.groups and not any(each and each.factor < 0 for each in self.memory.strides.values())

    @property
    def has_strict_floats(self) -> bool:
        """Whether it works on floats whose every bit the source fixes."""
        parts = [(each.variable, each.flags) for each in self.reductions]
        parts += [(each.key, each.flags) for each in self.argmins if each.key]
        return any(isinstance(each.type, FloatType) and flags.isdisjoint(("reassoc", "fast")) for each, flags in parts)

    @property
    def constant_trips(self) -> int | None:
        count = self.count.number
        return None if count is None else count // self.trips.rolled + self.trips.others

    @property
    def most_trips(self) -> int | None:
        return None if self.trips.most is None else self.trips.most // self.trips.rolled + self.trips.others

    def count_for(self, trips: int) -> int:
        return max(0, trips - self.trips.others) * self.trips.rolled


def loop_location(cycle: Cycle) -> SourceLocation | None:
    """Where the loop's statement starts, or else the branch that closes it, or else any of its instructions."""
    latch = cycle.latches[0].terminator
    starts = (source_location(latch, name) for name, node in loop_nodes(cycle).items() if node.kind == "DILocation")
    return next(filter(None, chain(starts, map(source_location, [latch, *cycle.header.instructions]))), None)
