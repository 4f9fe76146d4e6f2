"""The pipeline: one list of passes from a function to a listing."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from costmodel.analysis.divergence import analyze_divergence
from costmodel.errors import InputError
from costmodel.ir.locations import error_at
from costmodel.ir.values import Function, Value
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.compiler.accepted import check_function
from costmodel.sfpu.compiler.algebra import immediate
from costmodel.sfpu.compiler.allocate import OutOfRegisters, allocate
from costmodel.sfpu.compiler.carry import carry_negations, carry_products
from costmodel.sfpu.compiler.code import END, REPEAT, Code
from costmodel.sfpu.compiler.constants import settle_constants
from costmodel.sfpu.compiler.convention import REGISTERS, Convention, Rows, convention_for
from costmodel.sfpu.compiler.emit import emit
from costmodel.sfpu.compiler.functions import Functions
from costmodel.sfpu.compiler.graph import Graph
from costmodel.sfpu.compiler.idioms import SIGNED_ORDER, UNSIGNED_ORDER, select_idioms
from costmodel.sfpu.compiler.lower import Unrolling, lower
from costmodel.sfpu.compiler.memory import DST_VECTORS, Unsupported
from costmodel.sfpu.compiler.pairs import sort_pairs
from costmodel.sfpu.compiler.place import place
from costmodel.sfpu.compiler.printing import format_code, format_graph
from costmodel.sfpu.compiler.rows import RowLoop
from costmodel.sfpu.compiler.schedule import schedule
from costmodel.sfpu.compiler.search import search
from costmodel.sfpu.compiler.structure import structure
from costmodel.sfpu.compiler.tidy import tidy
from costmodel.sfpu.count import count
from costmodel.sfpu.flag_stack import stack_use
from costmodel.sfpu.isa import BLACKHOLE
from costmodel.sfpu.isa.dst import BF16
from costmodel.sfpu.nops import fix_nops
from costmodel.sfpu.program import STACK_ENTRIES, Instruction, Program, Repeat
from costmodel.tables.divergence import DivergenceSection
from costmodel.tables.target import Target

_TRIPS_TO_PEEL = {UNSIGNED_ORDER: 3, SIGNED_ORDER: 1}
"""A loop sorts a pair faster once both their top bits are known to be clear. If it halves one on each trip, that takes
three; the gap between signed numbers is natural after one."""


@dataclass(frozen=True)
class Options:
    arguments: Mapping[str, str | int | float] = field(default_factory=dict)
    """Values that the driving core has, by an argument's name or position."""
    max_trips: int | None = None
    """For each loop that no counter ends."""
    may_spill: bool = True
    effort: int = 200
    """How many other orders of its loops' instructions are tried, at most, for a small function."""
    print_after: Collection[str] = ()
    rows: Rows | None = None
    """For a whole kernel."""
    is_guest: bool = False
    """The code runs among SFPI's, so the constant registers are as that has them."""
    as_sfpi: bool = False
    """Optimize no more than SFPI's compiler does: it hoists nothing, reorders nothing, and keeps every `v_if`."""
    ulps: float | None = None
    """The error that an approximated function may have, in the format of the results."""
    quick_rounding: bool = False
    hoists_work: bool = True
    peeled: int = 0
    """Trips that are written out ahead of each loop that `max_trips` ends."""
    writes_out_wide: bool = False
    """Loops whose decisions rest on numbers of over 32 bits are written out, so that those are constants."""


@dataclass(frozen=True)
class Compilation:
    program: Program
    convention: Convention
    spilled: tuple[str, ...]
    """The values that are kept in Dst for want of registers."""
    spill_vectors: int
    dumps: dict[str, str]
    """By pass, for those in `Options.print_after`."""


@dataclass
class _Job:
    """What the passes work on: first the graph, and from `emit` on the code."""

    chip: Chip
    convention: Convention
    options: Options
    graph: Graph = field(default_factory=Graph)
    flipped: Collection[Value] = ()
    code: Code | None = None

    @property
    def is_blackhole(self) -> bool:
        return self.chip.architecture == BLACKHOLE


def _lower(job: _Job) -> None:
    """An argument is of use to the driving core only if it has its value, whether or not it is `inreg`."""
    target, convention, options = job.chip.target, job.convention, job.options
    target = replace(target, spec=replace(target.spec, divergence=DivergenceSection(source_opcodes=("load", "call"))))
    rows = RowLoop(options.rows, job.chip.architecture) if options.rows else None
    divergence = analyze_divergence(convention.function, target, convention.constants)
    loops = Unrolling(options.max_trips, options.peeled, options.writes_out_wide)
    lower(job.graph, convention, divergence, loops, rows)


def _carry(job: _Job) -> None:
    carry_negations(job.graph)
    carry_products(job.graph)


def _idioms(job: _Job) -> None:
    """Half of a bf16's last place goes to its rounding. Fast-math allows a bf16 one ULP."""
    ulps, is_bf16 = job.options.ulps or 0, job.options.rows and job.options.rows.float_format == BF16
    any_, fast = (max(n - 0.5, 0) * 2**-8 if is_bf16 else n * 2**-24 for n in (ulps, ulps or 1))
    functions = Functions(job.graph, job.is_blackhole, (any_, fast))
    select_idioms(job.graph, functions, keeps_minus_zero=not job.options.is_guest)


def _search(job: _Job) -> None:
    def finished(flipped: Collection[Value]) -> Code:
        trial = replace(job, flipped=flipped)
        for name in list(PASSES)[list(PASSES).index("emit") :]:
            PASSES[name](trial)
        assert trial.code
        return trial.code

    job.flipped = search(job.graph, job.chip, finished, job.options.effort)


def _emit(job: _Job) -> None:
    job.code = emit(job.graph, structure(job.graph), job.convention, job.is_blackhole, job.flipped)


def _on_code(transform: Callable[[Code, _Job], Code]) -> Callable[[_Job], None]:
    def run(job: _Job) -> None:
        assert job.code
        job.code = transform(job.code, job)

    return run


def _allocate(code: Code, job: _Job) -> Code:
    return allocate(code, may_spill=job.options.may_spill, free_vectors=DST_VECTORS - job.convention.dst_vectors)


PASSES: dict[str, Callable[[_Job], None]] = {
    "lower": _lower,
    "pairs": lambda job: sort_pairs(job.graph),
    "carry": _carry,
    "idioms": _idioms,
    "hoist": lambda job: place(job.graph, hoists_work=job.options.hoists_work, hoists=not job.options.as_sfpi),
    "search": _search,
    "emit": _emit,
    "constants": _on_code(lambda code, job: settle_constants(code, is_guest=job.options.is_guest)),
    "allocate": _on_code(_allocate),
    "tidy": _on_code(lambda code, job: tidy(code, joins_scopes=not job.options.as_sfpi)),
    "schedule": _on_code(lambda code, job: schedule(code, job.chip, reorders=not job.options.as_sfpi)),
}
_BEYOND_SFPI = ("pairs", "carry", "search")


def compile_function(function: Function, target: Target, options: Options | None = None) -> Compilation:
    """One lane's function as a program without hazards. Raises `InputError` for what the SFPU cannot do."""
    options, chip = options or Options(), Chip(target)
    check_function(function)
    job = _Job(chip, convention_for(function, options.arguments), options)
    try:
        rolled = _compile(job)
    except InputError:
        if written_out := _written_out(job):
            return written_out
        raise
    if (written_out := _written_out(job)) is None:
        return rolled
    return min(rolled, written_out, key=lambda each: count(each.program, chip).cycles)


def _written_out(job: _Job) -> Compilation | None:
    """In a `.rept`, lanes keep a wide counter and work on it a word at a time. Written out, much of that folds."""
    if job.graph.has_wide_loop:
        with suppress(InputError):
            return _compile(_Job(job.chip, job.convention, replace(job.options, writes_out_wide=True)))
    return None


def _compile(job: _Job) -> Compilation:
    function, options, chip = job.convention.function, job.options, job.chip
    dumps = {}
    try:
        for name, run in PASSES.items():
            if not (options.as_sfpi and name in _BEYOND_SFPI):
                run(job)
            if name in options.print_after:
                dumps[name] = format_code(job.code) if job.code else format_graph(job.graph)
    except Unsupported as reason:
        raise error_at(function, f"cannot compile @{function.name}: {reason}") from None
    except OutOfRegisters as crowded:
        if options.hoists_work and not options.as_sfpi and any(block.loop for block in job.graph.blocks):
            return _compile(_Job(chip, job.convention, replace(options, hoists_work=False)))
        where = next((each for each in function.instructions() if each.name == crowded.place), function)
        room = "Dst is too small to hold the rest" if options.may_spill else "leave out --no-spill to keep some in Dst"
        names = ", ".join(list(dict.fromkeys(crowded.live))[:40])
        cause = f"{len(crowded.live)} words are live, and there are {REGISTERS} registers: {names}"
        raise error_at(where, f"out of registers at {crowded.place or function.symbol}: {cause}; {room}") from None
    except RecursionError:
        raise error_at(function, f"cannot compile @{function.name}: its branches or loops nest too deeply") from None
    assert job.code
    program = fix_nops(_as_program(job.code), chip)
    if stack_use(program.body).fault:
        cause = f"its loops nest deeper than the flag stack's {STACK_ENTRIES} entries allow"
        raise error_at(function, f"cannot compile @{function.name}: {cause}")
    orders = {immediate(node) for block in job.graph.blocks if block.loop for node in block.nodes if node.op == "sort"}
    may_peel = options.max_trips and not options.peeled and not job.code.spilled
    for trips in (trips for order, trips in _TRIPS_TO_PEEL.items() if may_peel and order in orders):
        with suppress(InputError):
            tried = _compile(_Job(chip, job.convention, replace(options, peeled=trips)))
            if count(tried.program, chip).cycles < count(program, chip).cycles:
                return tried
    return Compilation(program, job.convention, job.code.spilled, job.code.spill_vectors, dumps)


def _as_program(code: Code) -> Program:
    bodies: list[list[Instruction | Repeat]] = [[]]
    for step in code.steps:
        if step.name == REPEAT:
            bodies[-1].append(Repeat(step.imm, (), comment=step.comment))
            bodies.append([])
        elif step.name == END:
            body, opened = bodies.pop(), bodies[-1].pop()
            assert isinstance(opened, Repeat)
            bodies[-1].append(replace(opened, body=tuple(body)))
        else:
            bodies[-1].append(step.instruction())
    return Program(tuple(bodies[0]))
