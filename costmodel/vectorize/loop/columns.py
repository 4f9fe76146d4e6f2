"""Outer-loop vectorization: run several trips of a nest's outer loop side by side, one in each lane.

That suits the sums of a matrix's columns, and a filter or a correlation at several lags. No lane's operations change
their order, so it holds for strict floats and for any recurrence. The inner loops must take the same path in every
trip. What is the same in all lanes is *uniform*, and the rest *varies*.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations

from costmodel.analysis.aliasing import are_apart
from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.evolution import Counters, Evolution, Evolutions, induction
from costmodel.analysis.spans import Spans, UnknownSpanError, all_disjoint
from costmodel.analysis.trips import trip_formula
from costmodel.ir import constants
from costmodel.ir.addresses import Addresses, accessed
from costmodel.ir.bodies import Copies, FunctionEditor
from costmodel.ir.builder import Builder
from costmodel.ir.editing import Editor
from costmodel.ir.graphs import closure
from costmodel.ir.layout import layout_of
from costmodel.ir.meaning import ELEMENTWISE_INTRINSICS, WITH_IMMEDIATE
from costmodel.ir.types import I1, I64, PTR, VOID, FloatType, IntType, VectorType
from costmodel.ir.values import PURE_OPCODES, Block, Constant, Function, Instruction, Module, Value
from costmodel.vectorize.loop.find.lifting import is_hint
from costmodel.vectorize.loop.find.screening import refuse_marked
from costmodel.vectorize.loop.fusion import find_rows, fuse
from costmodel.vectorize.loop.site import RefusalError
from costmodel.vectorize.loop.writing.flow import Label
from costmodel.vectorize.loop.writing.scalars import writing_in
from costmodel.vectorize.reduction.hints import loop_properties

_KNOWN = PURE_OPCODES | ELEMENTWISE_INTRINSICS | {"phi", "br", "switch", "load", "store"}
_FLOAT_SUMS = ("fadd", "fsub", "fmuladd")
_MOST_INSTRUCTIONS, _MOST_CHECKS, _MOST_REGISTERS, _LEAST_LANES = 200, 12, 4, 2


class _UnsuitableError(Exception):
    pass


def _require(holds: object) -> None:
    if not holds:
        raise _UnsuitableError


class Columns:
    """A nest whose outer loop can be vectorized, with the code before it: its count, and the check of its arrays."""

    def __init__(self, cycle: Cycle) -> None:
        self.cycle, self._layout = cycle, layout_of(cycle.header.function.module)
        self._body = [each for each in cycle.instructions if not is_hint(each)]
        _require(not cycle.results)
        self._varying = set[Value](closure(cycle.header.phis, lambda each: each.users))
        self._check_body()
        self._counters = {phi: self._induction(phi, cycle) for phi in cycle.header.phis}
        _require(all(each and not each.stride.value for each in self._counters.values()))
        self._directions = self._find_directions()
        self.build = build = Builder("columns", like=cycle.header.function, prefix=f"columns{cycle.header.index}")
        self._spans = Spans(cycle.header.function, build, within=cycle)
        _require(trips := trip_formula(cycle))
        assert trips
        self._count = build.binary("add", build.resize(build.binary("sub", self._spans.early(trips), 1), I64), 1)
        self._are_apart = self._check_overlaps()

    def _check_body(self) -> None:
        cycle, end = self.cycle, self.cycle.latches[0].terminator
        _require(len(self._body) <= _MOST_INSTRUCTIONS and all(each.reducible for each in (cycle, *cycle.children)))
        _require(len([each for each in cycle.header.predecessors if each not in cycle]) == len(cycle.latches) == 1)
        for each in self._body:
            _require(each.op in _KNOWN and each.is_simple)
            _require(not each.blocks or each.opcode == "phi" or each is end or each not in self._varying)
            for ty in (value.type for value in (each, *each.arguments)):
                # The vector units of 32-bit processors flush denormals.
                is_float = isinstance(ty, FloatType) and 32 <= ty.bits <= self._layout.pointer_bits() == 64
                _require(is_float or ty in (PTR, VOID) or (isinstance(ty, IntType) and ty.bits <= 64))
            is_address = each.type == PTR or each.opcode in ("load", "store") or each.users == [end]
            _require(is_address or all(value.type != PTR or value not in self._varying for value in each.arguments))

    def _induction(self, phi: Instruction, cycle: Cycle) -> Evolution | None:
        updates = cycle.updates(phi)
        is_simple = len(updates) == 1 and len(phi.operands) == 2
        return induction(phi, updates[0], self._layout, self._is_uniform) if is_simple else None

    def _is_uniform(self, value: Value) -> bool:
        return value not in self._varying

    def _find_directions(self) -> dict[Instruction, int]:
        """For each access that varies, 1 or -1: whether the next lane's element comes after its own, or before."""
        known: dict[Value, Evolution] = {phi: each for phi, each in self._counters.items() if each}
        evolutions = Evolutions(known, self._layout, self._is_uniform)
        for inner, phi in ((each, phi) for each in self.cycle.children for phi in each.header.phis):
            steps = self._induction(phi, inner) if phi in self._varying else None
            if steps and (start := evolutions.of(next(value for value, at in phi.incoming if at not in inner))):
                known[phi] = start._replace(
                    no_signed_wrap=start.no_signed_wrap and steps.no_signed_wrap,
                    no_unsigned_wrap=start.no_unsigned_wrap and steps.no_unsigned_wrap,
                )
                evolutions = Evolutions(known, self._layout, self._is_uniform)
        found, innermost = {}, self.cycle.nest.innermost
        for each in self._body:
            if each.opcode == "store" or (each.opcode == "load" and each in self._varying):
                pointer, ty = each.operands[-1], accessed(each).type
                own, size = evolutions.of(pointer), self._layout.size(ty)
                _require(own and not own.assumed and not own.stride.value and abs(own.stride.factor) == size)
                _require(ty.bits == 8 * size)
                # A store has one address in each trip, so no two lanes' stores meet.
                _require(each.name or (isinstance(pointer, Instruction) and innermost(pointer.block) is self.cycle))
                found[each] = 1 if own and own.stride.factor > 0 else -1
        _require(any(each.opcode == "store" for each in found))
        _require(any(each.opcode == "load" and innermost(each.block) is not self.cycle for each in found))
        return found

    def _check_overlaps(self) -> Value:
        """Whether no lane stores what another one reads or stores."""
        addresses, spans = Addresses(self._layout), dict[tuple[tuple[Value, Value], ...], None]()
        for pair in combinations((each for each in self._body if each.opcode in ("load", "store")), 2):
            pointers, sizes = [e.operands[-1] for e in pair], [self._layout.size(accessed(e).type) for e in pair]
            bases = (addresses.of(each).base for each in pointers)
            is_own = pointers[0] is pointers[1] and sizes[0] == sizes[1]
            if not (all(each.name for each in pair) or is_own or are_apart(self.cycle.header.function.module, *bases)):
                spans[tuple(map(self._spans.of, pointers, sizes, (each.block for each in pair)))] = None
        _require(len(spans) <= _MOST_CHECKS)
        return all_disjoint(self.build, spans)

    def _widths(self, register_bits: int) -> list[int]:
        """Several registers hide the latency of a recurrence. One, and half of one, then take what is left."""
        carried = [phi for inner in self.cycle.children for phi in inner.header.phis if phi in self._varying]
        data = [each.type.bits for each in (*carried, *map(accessed, self._directions)) if each.type.bits]
        lanes = 1 << (register_bits // max(data)).bit_length() >> 1
        several = _MOST_REGISTERS // (2 if sum(each.type != PTR for each in carried) > 2 else 1)
        is_strict = any(each.op in _FLOAT_SUMS and each.flags.isdisjoint(("reassoc", "fast")) for each in self._body)
        widths = [lanes * several, lanes, lanes // 2] if is_strict or not self._reads_rows() else [lanes * several]
        return [each for each in widths if each >= _LEAST_LANES]

    def _reads_rows(self) -> bool:
        """Whether the inner loops walk along their arrays too. A few lanes could then lose to LLVM's vectors there."""
        for access in self._directions:
            inner = self.cycle.nest.innermost(access.block)
            found = Counters(inner).of(access.operands[-1]) if inner and inner is not self.cycle else None
            if found and (found.stride.value or abs(found.stride.factor) > self._layout.size(accessed(access).type)):
                return False
        return True

    def _counter(self, phi: Instruction, done: Value) -> Value:
        """Its value after so many trips."""
        build, evolution = self.build, self._counters[phi]
        assert evolution
        start = self._spans.early(next(value for value, block in phi.incoming if block not in self.cycle))
        moved = build.binary("mul", done, evolution.stride.factor)
        return (
            build.offset(start, moved) if phi.type == PTR else build.binary("add", start, build.resize(moved, phi.type))
        )

    def _write_trips(self, done: Value, shape: VectorType) -> None:
        """One trip in each lane. Each value is written for the first lane and as a vector; what is not used goes."""
        build, cycle, entry = self.build, self.cycle, self.build.block
        blocks = {block: entry if block is cycle.header else build.new_block("body") for block in cycle.blocks}
        firsts: dict[Value, Value] = {phi: self._counter(phi, done) for phi in self._counters}
        vectors: dict[Value, Value] = {}

        def first(value: Value) -> Value:
            with writing_in(build, build.function.blocks[0]):
                return firsts.get(value) or self._spans.early(value)

        def vector(value: Value) -> Value:
            return vectors.get(value) or build.splat(first(value), shape)

        for phi, evolution in self._counters.items():
            if evolution and phi.type != PTR:
                steps = [constants.integer(phi.type, lane * evolution.stride.factor) for lane in range(shape.lanes)]
                vectors[phi] = build.binary("add", vector(phi), constants.vector(steps))
        body = [each for each in self._body if each not in firsts and each is not cycle.latches[0].terminator]
        for each in body:
            build.block, varies = blocks[each.block], each in self._varying and each.type != PTR
            if each.opcode == "phi":
                firsts[each] = build.phi(each.type)
                vectors |= {each: build.phi(shape.with_scalar(each.type))} if varies else {}
            elif each.blocks:
                build.add(each.details, list(map(first, each.operands)), tuple(blocks[to] for to in each.blocks))
            elif direction := self._directions.get(each):
                ty, order = accessed(each).type, range(shape.lanes)[::direction]
                start = build.offset(first(each.operands[-1]), -order[0], ty)
                align = min(each.details.align, self._layout.size(ty))
                if each.opcode == "store":
                    build.store(build.shuffle(vector(each.operands[0]), order), start, align)
                else:
                    firsts[each] = constants.poison(ty)
                    vectors[each] = build.shuffle(build.load(shape.with_scalar(ty), start, align), order)
            elif each.opcode == "load":
                firsts[each] = build.load(each.type, first(each.operands[0]), each.details.align)
            else:
                firsts[each] = build.repeat(each, list(map(first, each.arguments)))
                if varies and PTR not in (value.type for value in each.arguments):
                    is_kept = each.op in WITH_IMMEDIATE
                    operands = [v if is_kept and isinstance(v, Constant) else vector(v) for v in each.arguments]
                    vectors[each] = build.repeat(each, operands)
        for phi in (each for each in body if each.opcode == "phi"):
            for value, source in phi.incoming:
                build.block = blocks[source]
                for made, form in ((firsts[phi], first), (vectors.get(phi), vector)):
                    if isinstance(made, Instruction):
                        build.connect(made, form(value), build.block)
        build.block = blocks[cycle.latches[0]]

    def _write_loops(self, register_bits: int) -> Value:
        """Returns how many trips they run."""
        build, count, finished = self.build, self._count, Label(self.build, "finished")
        done: Value = constants.zero(I64)
        widths = self._widths(register_bits)
        if count.number is None:  # Short nests then skip the check.
            finished.jump_if(build.compare("ult", count, min(widths, default=0)), [done])
        finished.jump_if(self._are_apart, [done], is_true=False)
        for lanes in widths:
            after = Label(build, "after")
            if after.jump_if(build.compare("ult", build.binary("sub", count, done), lanes), [done]):
                before, header = build.block, build.new_block("trips")
                build.jump(header)
                build.block = header
                index = build.phi(I64, (done, before))
                self._write_trips(index, VectorType(I1, lanes))
                build.connect(index, following := build.binary("add", index, lanes), build.block)
                last = following if count.number is None else constants.integer(I64, count.number // lanes * lanes)
                after.jump_unless_again(
                    build.compare("uge", build.binary("sub", count, following), lanes), header, [last]
                )
            [done] = after.land()
        finished.jump([done])
        return finished.land()[0]

    def spare_short_nests(self, edit: FunctionEditor, register_bits: int) -> None:
        """Where too few trips are known before the loop around it, a copy of that runs, with all its registers."""
        around, trips, function = self.cycle.parent, trip_formula(self.cycle), self.cycle.header.function
        if not (around and trips and around.reducible and around.children == [self.cycle]) or trips.number is not None:
            return
        build = Builder("short", like=function)
        try:
            refuse_marked(around)
            count = build.resize(Spans(function, build, within=around).early(trips), I64)
        except (UnknownSpanError, RefusalError):
            return
        if around.results or not all(each.op in _KNOWN or is_hint(each) for each in around.instructions):
            return
        build.ret(build.freeze(build.compare("ult", count, min(self._widths(register_bits), default=0))))
        blocks, test = list(map(edit.own, around.blocks)), build.finish()
        before = edit.split_predecessors(blocks[0], [e for e in blocks[0].predecessors if e not in blocks], "%nest")
        [is_short] = edit.inline(test, {each: edit.named(each.name) for each in test.arguments}, before.terminator)
        copies = edit.clone_loop(blocks, before, [phi.operands[0] for phi in blocks[0].phis])
        edit.branch(before, [copies[blocks[0]], blocks[0]], is_short)

    def rewrite(self, edit: FunctionEditor, register_bits: int) -> None:
        """Put vector loops before the source's, which runs the trips that are left."""
        build, cycle = self.build, self.cycle
        done = self._write_loops(register_bits)
        is_all, starts = build.compare("eq", done, self._count), [self._counter(phi, done) for phi in self._counters]
        for value in (is_all, *starts):
            build.intrinsic("fake.use", VOID, [value], ())
        build.ret()
        made, header, latch = build.finish(), edit.own(cycle.header), edit.own(cycle.latches[0])
        outside = [each for each in header.predecessors if each is not latch]
        before = edit.split_predecessors(header, outside, made.blocks[0].name + ".before")
        copies: Copies = {each: edit.named(each.name) for each in made.arguments}
        edit.clone_blocks(made.blocks, copies, header)
        edit.locate((each for block in made.blocks for each in copies[block].instructions), latch.terminator)
        edit.branch(before, [copies[made.blocks[0]]])
        [after] = (each for each in latch.successors if each is not header)
        end: Block = copies[build.block]
        edit.branch(end, [after, header], copies.get(is_all, is_all))
        for phi in after.phis:
            edit.set_incoming(phi, [*phi.incoming, (phi.operands[phi.blocks.index(latch)], end)])
        for phi, start in zip(map(edit.own, self._counters), starts, strict=True):
            edit.set_incoming(phi, [(copies.get(start, start), end), *phi.incoming[1:]])


def columns_of(cycle: Cycle) -> Columns | None:
    """If it is a loop around innermost ones, and its trips can run side by side."""
    if not cycle.children or any(each.children for each in cycle.children):
        return None
    try:
        for each in (cycle, *cycle.children):
            refuse_marked(each)
            _require("llvm.loop.isvectorized" not in loop_properties(each))
        return Columns(cycle)
    except (_UnsuitableError, RefusalError, UnknownSpanError, RecursionError):
        return None


def _find_columns(function: Function) -> list[Columns]:
    return list(filter(None, map(columns_of, control_flow(function).nest.cycles)))


def nests_across(function: Function) -> list[Cycle]:
    """For each nest that `across_columns` changes, its outer loop, or the first of those that it was unrolled into."""
    return [*(each.cycle for each in _find_columns(function)), *(each.loops[0] for each in find_rows(function))]


def across_columns(module: Module, functions: Iterable[tuple[Function, int]]) -> str:
    """The module with all such nests vectorized, each function's for registers of so many bits. It is not verified."""
    editor = Editor(module)
    for function, register_bits in functions:
        found = _find_columns(function)
        for each in found:
            each.spare_short_nests(editor.function(function), register_bits)
            each.rewrite(editor.function(function), register_bits)
        for row in find_rows(function):
            if row.loops[0].parent not in [each.cycle for each in found]:
                fuse(editor, row)
    return editor.text()
