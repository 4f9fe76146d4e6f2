"""An SFPU program: instructions in nested, counted repeats. The unit has no branches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from costmodel.sfpu.formula import Formula, evaluate

LANES = 32
ROW_LANES = 8
TILE_ELEMENTS = 1024
TILE_ROWS = 64
DST_ROWS = 1024  # Half as many of WIDE_DATA.
DST_ELEMENTS = 16 * DST_ROWS
WIDE_DATA = "32-bit"
STILL_ADDRESS_MODES = (0, 3, 7)
"""Those that kernels use to leave the row counter alone."""
STACK_ENTRIES = 8
OWN_REPLAY_ENTRIES = 16
"""tt-metal keeps the other half of the replay buffer for the matrix unit."""
GENERAL_REGISTERS = range(8)
ALL_REGISTERS = range(16)

RUN_LIMIT = 1_000_000
"""Instructions that the simulator will run unless it is told otherwise: a minute or two on one vector."""

# The constant registers.
ZERO = 9
ONE = 10
MINUS_ONE = 11
PROGRAMMABLE_REGISTERS = range(11, 15)
TWICE_LANE_ID = 15
FIRST_TEMPLATE = 12
"""An instruction with this VD, or a higher one, is normally stored for SFPLOADMACRO and not run."""
BONUS = 16
"""The register that only instructions scheduled by SFPLOADMACRO can reach."""

COUNTED = "ended by its counter"
"""In the comment on a loop's first line, this says that lanes are meant to be active at its end."""

Role = Literal["", "template", "timed", "backdoor", "settled"]
"""What an instruction's place in its program makes of it. `roles` works these out.

template: it is stored for SFPLOADMACRO, not run.
timed: its slot matters to what SFPCONFIG or SFPLOADMACRO has set going. Such an SFPNOP is never removed.
backdoor: an SFPCONFIG that changes whether templates are stored.
settled: an SFPCONFIG that ends a function, so that the caller's code follows it.
"""


@dataclass(frozen=True, slots=True)
class Instruction:
    """One instruction, by its fields: `Instruction("SFPIADD", vd=0, vc=3, mode=4)`.

    `name` is a key of `isa.OPERATIONS`. A register that the encoding carries in the immediate (SFPSHFT2's
    mode 5, for one) is in `vb` here. `imm` may be negative or masked, and is the address of a load or store.
    `option` is a load's or store's address mode, SFPSTOCHRND's rounding, SFPLUTFP32's Mod1Mirror, SETRWC's
    mask of counters, SETC16's register, or what STALLWAIT holds back. `macro` is SFPLOADMACRO's index.
    `calls` holds the lines of the calls and replays, outermost first, that led to `line`.
    """

    name: str
    vd: int = 0
    va: int = 0
    vb: int = 0
    vc: int = 0
    imm: int | Formula = 0
    mode: int = 0
    option: int = 0
    macro: int = 0
    role: Role = ""
    line: int = field(default=0, compare=False)
    calls: tuple[int, ...] = field(default=(), compare=False)
    comment: str = field(default="", compare=False)

    def unsigned(self, bits: int) -> int:
        """The low bits of an immediate that is a number, not a formula."""
        assert isinstance(self.imm, int)
        return self.imm & ((1 << bits) - 1)

    def signed(self, bits: int) -> int:
        """The same bits, read as two's complement."""
        sign = 1 << (bits - 1)
        return (self.unsigned(bits) ^ sign) - sign


@dataclass(frozen=True, slots=True)
class Repeat:
    """A loop of the driving core, which costs the vector unit nothing but its body.

    Immediates in the body may use `formula.Index(index)`. Where trips differ by more than their immediates,
    the reader writes them all out in `body` and sets `unrolled`: that body runs once.
    """

    trips: int
    body: "tuple[Item, ...]"
    index: str | None = None
    unrolled: bool = False
    line: int = field(default=0, compare=False)
    end_line: int = field(default=0, compare=False)
    calls: tuple[int, ...] = field(default=(), compare=False)
    comment: str = field(default="", compare=False)

    @property
    def passes(self) -> int:
        """How often `body` runs."""
        return 1 if self.unrolled else self.trips


Item = Instruction | Repeat
Path = tuple[int, ...]
"""A node's position in its body, after those of the repeats around it."""


@dataclass(frozen=True)
class Note:
    """Something to say about a line of the listing."""

    line: int
    message: str
    stale: frozenset[int] | None = field(default=None, compare=False, repr=False)
    """Of a hazard whose only harm is a stale value: the registers that the line reads too soon."""


@dataclass(frozen=True)
class Driver:
    """The least that the RISC-V core does to drive a program."""

    pushes: int = 0
    """Instructions that it hands to the coprocessor. A REPLAY is one."""
    other_cycles: int = 0
    """For its own instructions, which only a compiler's assembly shows."""
    code_size: int = 0
    """In instructions, if every call is inlined and no loop unrolled."""


@dataclass(frozen=True)
class Program:
    """A listing as the vector unit sees it, with calls inlined and replays expanded.

    `text` is the listing that it was read from.
    `recording_cycles` is the front end's time for filling the replay buffer, in which nothing issues.
    `estimated` says that our compiler chose the instructions, in place of SFPI's.
    `is_called` says that it is one or more functions, which other code runs before and after.
    `recordings` has the line of each recording for replay, and the highest entry that it fills.
    """

    body: tuple[Item, ...]
    path: str | None = field(default=None, compare=False)
    text: str = field(default="", compare=False, repr=False)
    recording_cycles: int = 0
    warnings: tuple[Note, ...] = field(default=(), compare=False)
    driver: Driver = field(default=Driver(), compare=False)
    estimated: bool = field(default=False, compare=False)
    is_called: bool = field(default=False, compare=False)
    recordings: tuple[tuple[int, int], ...] = field(default=(), compare=False)


def executions(body: tuple[Item, ...], times: int = 1) -> Iterator[tuple[Instruction, int]]:
    """Each instruction that runs at all, in listing order, with how often it runs."""
    for node in body:
        if isinstance(node, Instruction):
            yield node, times
        elif node.passes:
            yield from executions(node.body, times * node.passes)


def in_order(body: tuple[Item, ...], indices: Mapping[str, int] | None = None) -> Iterator[Instruction]:
    """Each instruction as often as it runs, with its immediate worked out."""
    for node in body:
        if isinstance(node, Instruction):
            yield node if isinstance(node.imm, int) else replace(node, imm=evaluate(node.imm, indices or {}))
        elif next(executions((node,)), None):
            for trip in range(node.passes):
                yield from in_order(node.body, {**(indices or {}), node.index or "": trip})


def rewritten(
    body: tuple[Item, ...], change: Callable[[Path, Item], Iterable[Item]], at: Path = ()
) -> tuple[Item, ...]:
    """With what `change` gives in place of each node. A repeat is changed before its body is."""
    return tuple(
        replace(each, body=rewritten(each.body, change, (*at, position))) if isinstance(each, Repeat) else each
        for position, node in enumerate(body)
        for each in change((*at, position), node)
    )


def instruction_count(body: tuple[Item, ...]) -> int:
    """Instructions executed, with repeats multiplied out."""
    return sum(times for _, times in executions(body))
