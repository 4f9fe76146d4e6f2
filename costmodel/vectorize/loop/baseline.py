"""What `clang -O3` makes of a loop. The loop is copied into a function of its own, and LLVM optimizes that."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import NamedTuple

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.typical import ARRAY_BITS
from costmodel.ir import constants
from costmodel.ir.builder import Builder
from costmodel.ir.metadata import Metadata
from costmodel.ir.parser import parse_normalised
from costmodel.ir.printer import FAKE_USE, print_definition, print_target
from costmodel.ir.types import VOID, PointerType, VectorType, is_scalable
from costmodel.ir.values import Argument, Block, Constant, ConstantExpression, Function, Global, Instruction, Value
from costmodel.llvm.child import LlvmError, LlvmLimitError
from costmodel.llvm.machine import architecture
from costmodel.llvm.passes import O3, optimize
from costmodel.tables.target import Target
from costmodel.vectorize.loop.find import find_site
from costmodel.vectorize.loop.find.lifting import entry_value, is_hint
from costmodel.vectorize.loop.site import LoopSite, RefusalError
from costmodel.vectorize.reduction.hints import loop_properties

_BLOCKS_BETWEEN = 3
_LONGEST_STEP, _START = 256, 1 << 29
_EXTENSIONS = ("zext", "sext")
_CPU = ("target-cpu", "target-features", "tune-cpu")
OF_THE_WHOLE = ("memory", "nofree", "nosync", "norecurse", "nounwind", "willreturn", "inlinehint", "noinline")
"""Attributes that tell of all a function's code, or of calls to it. A copy of one loop does without them."""
_HINTS = ("llvm.loop.vectorize.", "llvm.loop.interleave.", "llvm.loop.unroll.")
_LEFT_SCALAR = {"llvm.loop.isvectorized": "i32 1", "llvm.loop.unroll.runtime.disable": ""}


class Copy(NamedTuple):
    """A loop as a function whose first argument is its trip count."""

    function: Function
    latches: list[Instruction]
    properties: Mapping[str, str]
    starts: Mapping[int, int]
    """By their places, values for its arrays, which lie apart, and for the argument at which its counter starts."""
    factor: int = 1
    """How many of its trips make one of the loop that it stands for."""

    def given(self, function: Function, trips: int) -> dict[Value, int]:
        """The arguments with which `function`, a version of the copy, makes so many trips."""
        return {function.arguments[place]: value for place, value in {0: trips * self.factor, **self.starts}.items()}


def _is_offset(value: Value) -> bool:
    """Whether it is another value plus a constant."""
    rest = value.arguments[1:]
    return value.op in ("add", "getelementptr") and all(each.number is not None for each in rest)


def _origin(value: Value) -> Value:
    while _is_offset(value):
        value = value.arguments[0]
    return value


def _counter(site: LoopSite) -> tuple[Instruction, int] | None:
    """A phi of the source that can count the copy's trips, with its step. A second counter would change LLVM's plan."""
    found = []
    for phi, node in site.resumed.items():
        evolution, start = site.graph.counters.get(node), _origin(entry_value(phi, site.cycle))
        is_wide = phi.type == site.count.type or site.graph.layout.bits(phi.type) == site.count.type.bits
        is_free = start.number is not None or not isinstance(start, Constant)
        if evolution and not evolution.stride.value and is_wide and is_free and start.op not in _EXTENSIONS:
            found += [(phi, evolution.stride.factor)] * (0 < abs(evolution.stride.factor) < _LONGEST_STEP)
    return min(found, key=lambda pair: abs(pair[1]), default=None)


def copy_loop(site: LoopSite, target: Target, is_uniform: Callable[[Value], bool], count_is_uniform: bool) -> Copy:
    cycle, function, index_type = site.cycle, site.function, site.count.type
    build, flow = Builder("loop", like=function, prefix="copy"), control_flow(function)
    llvm, triple = target.llvm, function.module.triple
    if (
        architecture(triple or llvm.triple) != architecture(llvm.triple)
        or function.attributes.get("target-cpu", llvm.cpu) != llvm.cpu
    ):
        build.function.attributes = {key: value for key, value in function.attributes.items() if key not in _CPU}
    build.function.attributes = {k: v for k, v in build.function.attributes.items() if k not in OF_THE_WHOLE}
    if site.trips.is_endless:  # clang has had its chance to call `strlen`.
        build.function.attributes["no-builtins"] = "true"
    count: Value = build.argument(index_type, "%count", ("inreg",) * count_is_uniform)
    if site.constant_trips is not None:
        count = constants.integer(index_type, site.constant_trips)
    entry = build.block
    blocks = {block: build.new_block("body") for block in cycle.blocks}
    values: dict[object, Value] = {}

    def copied(value: Value) -> Value:
        if isinstance(value, Constant) and not isinstance(value, Global | ConstantExpression):
            return value
        key = value if isinstance(value, Instruction) else value.name
        if key not in values and isinstance(value, Instruction) and (_is_offset(value) or value.opcode in _EXTENSIONS):
            current, build.block = build.block, entry
            values[key] = build.repeat(value, list(map(copied, value.operands)))
            build.block = current
        elif key not in values:
            kept = [each for each in getattr(value, "attributes", ()) if each.startswith(("noalias", "deref", "align"))]
            values[key] = build.argument(value.type, f"%in{len(values)}", (*kept, *["inreg"] * is_uniform(value)))
        return values[key]

    def exit_from(block: Block) -> Block:
        current, made = build.block, build.new_block("exit")
        build.block = made
        given = [values[each] for each in results if flow.dominates(each.block, block)]
        given += [constants.integer(index_type, made.index)] * (len(cycle.own_exiting) > 1)
        for value in given:
            build.intrinsic("fake.use", VOID, [value], ())
        build.ret()
        build.block = current
        return made

    results = cycle.results
    counter, step = _counter(site) or (None, 1)
    start = copied(entry_value(counter, cycle)) if counter else constants.zero(index_type)
    reach = build.binary("mul", build.binary("sub", count, 1), step)
    last = build.offset(start, reach) if isinstance(start.type, PointerType) else build.binary("add", start, reach)
    build.jump(blocks[cycle.header])
    build.block = blocks[cycle.header]
    index = None if counter else build.phi(index_type, (start, entry))
    for block, own in blocks.items():
        build.block = own
        for each in block.instructions:
            if each.opcode == "phi":
                values[each] = build.phi(each.type)
            elif each in site.trips.tests:
                stays = site.trips.tests[each]  # The last test decides. Those before it are bounds checks and the like.
                is_last = each is [*site.trips.tests][-1]
                values[each] = (
                    build.compare("ne" if stays else "eq", index or values[counter], last)
                    if is_last
                    else constants.integer(each.type, stays)
                )
            elif not is_hint(each):
                if index and each is cycle.header.terminator:
                    following = build.binary("add", index, 1, frozenset(["nuw", "nsw"]))
                operands = [*map(copied, each.arguments), *each.operands[len(each.arguments) :]]
                targets = tuple(blocks.get(target) or exit_from(block) for target in each.blocks)
                details = replace(each.details, argument_attributes=((),) * each.details.argument_count)
                values[each] = build.add(details, operands, targets)
    for block in blocks:
        for phi in block.phis:
            made = values[phi]
            assert isinstance(made, Instruction)
            if block is cycle.header:
                build.connect(made, copied(entry_value(phi, cycle)), entry)
            for value, source in zip(phi.operands, phi.blocks, strict=True):
                if source in blocks:
                    build.connect(made, copied(value), blocks[source])
    for latch in cycle.latches:
        for _ in range(latch.terminator.blocks.count(cycle.header)):
            if index:
                build.connect(index, following, blocks[latch])
    properties = {
        name: value for name, value in loop_properties(cycle).items() if name.startswith(_HINTS) and "!" not in value
    }
    properties |= {} if site.trips.is_countable else _LEFT_SCALAR
    arrays = (each.index for each in build.function.arguments if isinstance(each.type, PointerType))
    starts = {place: 1 + place << ARRAY_BITS for place in arrays}
    starts |= {origin.index: _START} if isinstance(origin := _origin(start), Argument) else {}
    starts |= {at.index: number for each, number in site.assumed.items() if isinstance(at := copied(each), Argument)}
    return Copy(build.finish(), [blocks[latch].terminator for latch in cycle.latches], properties, starts)


def before_unrolling(site: LoopSite, target: Target) -> Copy | None:
    """If LLVM has unrolled a loop, its remainder, which is still the loop that the vectorizer would be given.

    The vectorizer comes before the unroller, so what it makes of the unrolled loop is no fair baseline.
    """
    if site.trips.rolled == 1:
        return None
    near = list(site.cycle.exits)
    for _ in range(_BLOCKS_BETWEEN):
        near += [each for block in near for each in block.successors if each not in near]
    for cycle in (each for each in site.cycle.nest.inner_cycles if each.header in near and each is not site.cycle):
        with suppress(RefusalError):
            rest, is_marked = find_site(cycle), "llvm.loop.unroll.disable" in loop_properties(cycle)
            is_alike = [kind for _, kind in rest.roots] == [kind for _, kind in site.roots]
            if is_marked and is_alike and rest.constant_trips is None and (rest.most_trips or inf) <= site.trips.rolled:
                return copy_loop(rest, target, lambda _: False, False)._replace(properties={}, factor=site.trips.rolled)
    return None


def _text(copy: Copy, number: int, are_apart: bool) -> str:
    name, pairs = f"!{number}", copy.properties.items()
    hints = (str(Metadata((f'!"{hint}"', value) if value else (f'!"{hint}"',))) for hint, value in pairs)
    arguments = [
        Argument(each.type, each.name, each.index, (*each.attributes, "noalias"))
        if are_apart and isinstance(each.type, PointerType)
        else each
        for each in copy.function.arguments
    ]
    function = replace(copy.function, symbol=f"@loop{number}", arguments=arguments)
    definition = print_definition(function, lambda each: [f"!llvm.loop {name}"] * (each in copy.latches))
    return f"{definition}\n{name} = {Metadata((name, *hints), is_distinct=True)}"


def module_text(copies: Sequence[Copy], site: LoopSite, target: Target, *, are_apart: bool = False) -> str:
    """The functions `loop0`, `loop1`, ... `site` is any of their module's. With `are_apart`, no two arrays overlap."""
    module = site.function.module
    texts = [_text(copy, number, are_apart) for number, copy in enumerate(copies)]
    is_native = architecture(module.triple) == architecture(target.llvm.triple)
    types = (f"{name} = {text}" for name, text in module.definitions.items() if name[0] == "%")
    return "\n".join([*(print_target(module) if is_native else ()), *types, FAKE_USE, *texts])


def optimize_copies(copies: Sequence[Copy], site: LoopSite, target: Target) -> list[Function | None]:
    """After -O3, or None where LLVM fails."""
    try:
        optimized = parse_normalised(optimize(module_text(copies, site, target), O3, target.llvm.machine))
    except LlvmError as error:
        if len(copies) == 1 or isinstance(error, LlvmLimitError):
            return [None] * len(copies)
        return [each for copy in copies for each in optimize_copies([copy], site, target)]
    return [optimized.symbols[f"loop{number}"] for number in range(len(copies))]


class Layout(NamedTuple):
    """A plan, as far as it can be read from IR."""

    width: int = 1
    is_scalable: bool = False
    interleave: int = 1
    accumulator: str = "scalar"
    tail: str = "none"
    lane_bits: int = 0


def read_layout(function: Function, main: Block | None, elements: float, vscale: int) -> Layout:
    """`main` is the header of the loop that does most of the work, `elements` at a time."""
    nest = control_flow(function).nest
    cycle = nest.innermost(main) if main else None
    body = [each for block in (cycle.blocks if cycle else function.blocks) for each in block.instructions]
    vectors = [each for each in body if isinstance(each.type, VectorType)]
    if not vectors:
        return Layout(interleave=max(1, round(elements)) if cycle else 1)
    working = [
        each
        for each in vectors
        if each.opcode not in ("phi", "load", "shufflevector") and "partial" not in each.intrinsic
    ]
    shape = Counter((each.type.lanes, is_scalable(each.type)) for each in working or vectors).most_common(1)[0][0]
    calls = " ".join(each.intrinsic for each in body)
    accumulator = (
        "partial" if "partial" in calls else "in-loop" if re.search(r"(vector|vp)\.reduce", calls) and cycle else "wide"
    )
    loops = [each for each in nest.cycles if any(isinstance(one.type, VectorType) for one in each.header.instructions)]
    tail = (
        "length"
        if "vector.length" in calls
        else "masked"
        if "lane.mask" in calls
        else "narrower"
        if loops[1:]
        else "scalar"
    )
    bits = max(
        (each.type.scalar.bits for each in vectors if each.opcode == "phi"),
        default=max(each.type.scalar.bits for each in vectors),
    )
    interleave = max(1, round(elements / shape[0] / (vscale if shape[1] else 1))) if cycle else 1
    return Layout(*shape, interleave, accumulator, tail if cycle else "none", bits)
