"""Lower a function to a graph, doing the driving core's share of the work on the way.

Blocks are visited in an order that keeps loops together. Each edge that can be taken carries the words of the values
that are live on it, and a phi is made only where those differ. So a branch on a constant leaves no trace, and a loop's
body can be lowered once for a `.rept`, or once for each trip, by the same code.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.divergence import Divergence
from costmodel.analysis.interpreter import decided_successors
from costmodel.analysis.liveness import analyze_liveness
from costmodel.analysis.ranges import Range
from costmodel.errors import InputError
from costmodel.ir import values as ir
from costmodel.ir.graphs import postorder
from costmodel.ir.locations import error_at
from costmodel.ir.types import I1, I32, IntType, Type
from costmodel.sfpu.compiler.accepted import is_ignored, is_wide, leaves, refusal
from costmodel.sfpu.compiler.algebra import MAX, is_const
from costmodel.sfpu.compiler.convention import Convention
from costmodel.sfpu.compiler.counters import Known
from costmodel.sfpu.compiler.graph import Block, Edge, Graph, Loop, Words
from costmodel.sfpu.compiler.instructions import Translator, number_of
from costmodel.sfpu.compiler.ranges import FULL
from costmodel.sfpu.compiler.rows import RowLoop
from costmodel.sfpu.compiler.scalars import Scalars
from costmodel.sfpu.compiler.trips import UNROLL_LIMIT, Run, plan_trips
from costmodel.sfpu.compiler.wide import compare
from costmodel.sfpu.program import COUNTED

INSTRUCTION_LIMIT = 50_000
"""IR instructions that are lowered, with loops written out and vectors taken apart."""

Values = dict[ir.Value, Words]


class _Arrival(NamedTuple):
    """Lanes that have left `edge.source`. The edge's target is not made until all that lead to it are known."""

    edge: Edge
    values: Values


class Unrolling(NamedTuple):
    """What is asked of the loops."""

    max_trips: int | None
    peeled: int
    writes_out_wide: bool


def lower(graph: Graph, convention: Convention, divergence: Divergence, loops: Unrolling, rows: RowLoop | None) -> None:
    """Fill an empty graph."""
    _Lowering(graph, convention, divergence, loops).run(rows)
    for node in graph.prune():
        if node in graph.refusals:
            raise graph.refusals[node]
    graph.narrow()


class _Lowering:
    def __init__(self, graph: Graph, convention: Convention, divergence: Divergence, loops: Unrolling) -> None:
        self.graph, self.convention, self.divergence = graph, convention, divergence
        self.max_trips, self.peeled, self.writes_out_wide = loops
        self.function = convention.function
        self.nest = control_flow(self.function).nest
        self.liveness = analyze_liveness(self.function)
        self.values: Values = {}
        self.translator = Translator(self.graph, lambda value: self.values[value])
        self.arrivals: dict[ir.Block | None, list[_Arrival]] = {}
        """By the block that they go to; None is the way out of the function."""
        self.loop: Loop | None = None
        self.decided: Known = {}
        self.shunned = {block for block in self.function.blocks if block.terminator.opcode == "unreachable"}
        self.latch_values: dict[ir.Block, Values] = {}
        self.lowered = 0
        self.result = ir.Value(self.function.return_type, "the result")

    def run(self, rows: RowLoop | None) -> None:
        graph = self.graph
        entry, given = graph.new_block("entry", None), dict[ir.Value, Words]()
        if rows:
            entry, given = rows.open(graph, entry, self.function)
            self.loop = entry.loop
        arguments: Values = {each: given.get(each) or self._argument(each) for each in self.function.arguments}
        self._depart(entry, self.function.blocks[0], arguments)
        self._walk(self.nest.order, None)
        last = self._join(self.arrivals.pop(None), "return")
        graph.origin, words, types = "the result", self.values[self.result], leaves(self.result.type)
        for position, (word, ty) in enumerate(zip(words, types, strict=True)):
            extended = Scalars(graph, ty.bits).extended(word, "signext" in self.function.keywords and ty != I1)
            if rows:
                rows.close(graph, entry, last, extended, ty)
            else:
                last.effects.append(graph.unique("result", extended, imm=position))

    def _argument(self, argument: ir.Argument) -> Words:
        graph = self.graph
        graph.origin = argument.name
        if argument in self.convention.constants:
            return (graph.const(self.convention.constants[argument]),)
        words = []
        for position, ty in enumerate(leaves(argument.type), self.convention.positions.get(argument, 0)):
            word = graph.leaf("argument", _promised_range(argument, ty), position)
            words.append(Scalars(graph, ty.bits or 32).truncated(word))
        return tuple(words)

    def _depart(self, source: Block, target: ir.Block | None, values: Values) -> None:
        source.edges.append(edge := Edge(source, source))
        self.arrivals.setdefault(target, []).append(_Arrival(edge, values))

    def _carried(self, source: ir.Block, target: ir.Block) -> Values:
        values: Values = {value: self.values[value] for value in self.liveness.live_in(target) if value in self.values}
        for phi in target.phis:
            values[phi] = self.translator.words(phi.operands[phi.blocks.index(source)], phi)
        return values

    def _join(self, arrivals: Sequence[_Arrival], name: str, varying: Sequence[ir.Value] = ()) -> Block:
        """Go on in a block that these lanes come to, with a phi for each word that differs or is `varying`."""
        source = arrivals[0].edge.source
        if len(arrivals) == len(source.edges) == 1 and source.loop is self.loop:
            source.edges.clear()
            self.values = dict(arrivals[0].values)
            return source
        block = self.graph.new_block(name, self.loop)
        for arrival in arrivals:
            arrival.edge.target = block
            block.incoming.append(arrival.edge)
        self.values = {}
        made: dict[Words, ir.Value] = {}
        for value in arrivals[0].values:
            self.graph.origin = value.name
            words = []
            for choices in zip(*(arrival.values[value] for arrival in arrivals), strict=True):
                if value in varying or (len(set(choices)) > 1 and choices not in made):
                    made[choices] = self.graph.phi(block)
                    block.phis.append(made[choices])
                    for edge, word in zip(block.incoming, choices, strict=True):
                        edge.values.append(word)
                words.append(made[choices] if value in varying or len(set(choices)) > 1 else choices[0])
            self.values[value] = tuple(words)
        return block

    def _walk(self, blocks: Sequence[ir.Block], around: Cycle | None) -> None:
        for block in blocks:
            cycle = self.nest.innermost(block)
            if cycle is not around and cycle and not cycle.reducible:
                raise error_at(block.terminator, f"cannot compile the loop at {block.name}: it has several entries")
            if block not in self.arrivals:
                continue
            if cycle is around:
                self._block(block)
            elif cycle and cycle.parent is around and cycle.header is block:
                self._loop(cycle)

    def _block(self, block: ir.Block) -> None:
        here = self._join(self.arrivals.pop(block), block.name)
        for instruction in block.instructions[:-1]:
            if instruction in self.decided:
                self.values[instruction] = self.translator.constant(self.decided[instruction], instruction.type)
            elif instruction.opcode != "phi" and not is_ignored(instruction):
                self.values[instruction] = words = self.translator.translate(instruction)
                self.lowered += 1 if is_wide(instruction.type) else len(words)
                if instruction.intrinsic == "fake.use":
                    here.effects += [self.graph.unique("keep", word) for word in words]
                here.effects += [each for each in self.translator.memory.effects if not is_const(each)]
                self.graph.homes |= {each: here for each in self.translator.memory.effects if is_const(each)}
                self.translator.memory.effects.clear()
        self.lowered += 1
        if self.lowered > INSTRUCTION_LIMIT:
            cause = (
                f"with its loops written out and its vectors taken apart, it is over {INSTRUCTION_LIMIT:,} operations"
            )
            raise error_at(self.function, f"cannot compile @{self.function.name}: {cause}")
        self._terminate(here, block.terminator)

    def _give_up(self) -> Values:
        return {self.result: self.translator.constant(0, self.result.type)}

    def _terminate(self, here: Block, terminator: ir.Instruction) -> None:
        operand = terminator.operands[0] if terminator.operands else None
        if terminator.opcode not in ("ret", "br", "switch", "unreachable"):
            raise refusal(terminator, "the SFPU has no such control flow")
        words = self.translator.words(operand, terminator) if operand else ()
        if not terminator.blocks:
            self._depart(here, None, {self.result: words} if terminator.opcode == "ret" else self._give_up())
            return
        number = number_of(words, operand.type) if operand else None
        self.latch_values[terminator.block] = self.values
        possible = list(dict.fromkeys(decided_successors(terminator, number)))
        otherwise, *cases = [target for target in possible if target not in self.shunned] or possible[:1]
        self.graph.origin = operand.name if operand else ""
        for target in cases:
            here.condition = self._leads_to(terminator, words, target)
            self._depart(here, target, self._carried(terminator.block, target))
            if target is not cases[-1]:
                here.edges.append(edge := Edge(here, self.graph.new_block(terminator.block.name, self.loop)))
                here = edge.target
                here.incoming.append(edge)
        self._depart(here, otherwise, self._carried(terminator.block, otherwise))

    def _leads_to(self, terminator: ir.Instruction, words: Words, target: ir.Block) -> ir.Value:
        if terminator.opcode == "br":
            return self.graph.make("not", *words)
        cases = (self.translator.words(case, terminator) for case, to in terminator.incoming[1:] if to is target)
        tests = [compare(self.graph, "eq", words, case, terminator.operands[0].type.bits) for case in cases]
        return reduce(lambda a, b: self.graph.make("either", a, b), tests)

    def _loop(self, cycle: Cycle) -> None:
        header = cycle.header
        self._depart(self._join(self.arrivals.pop(header), header.name), header, self.values)
        known = {value: n for value, words in self.values.items() if (n := number_of(words, value.type)) is not None}
        runs = plan_trips(cycle, known, self.divergence, self.max_trips, self.peeled)
        is_uniform = cycle not in self.divergence.divergent_cycles and bool(cycle.exits)
        if is_uniform and (runs is None or plan_trips(cycle, known, self.divergence, None) is None):
            runs = list(self._trip_by_trip(cycle, runs))
        if runs is None:
            raise self._unbounded(cycle)
        for run in self._written_out(cycle, runs) if self.writes_out_wide else runs:
            if header in self.arrivals:
                self._run(cycle, run)
        if self.arrivals.get(header) and runs and not runs[-1].is_cut:
            self._run(cycle, Run(1, ({},), is_cut=True))
        for arrival in self.arrivals.pop(header, ()):
            self.arrivals.setdefault(None, []).append(_Arrival(arrival.edge, self._give_up()))

    def _written_out(self, cycle: Cycle, runs: list[Run]) -> Iterator[Run]:
        """The runs, with each wide one as single rounds."""
        start = self.lowered
        for run in runs:
            while run.is_wide and run.times > 1 and cycle.header in self.arrivals:
                if self.lowered - start > UNROLL_LIMIT:
                    raise error_at(cycle.header.terminator, "the loop is too long to write out")
                yield replace(run, times=1, leaves_at_latch=False)
                run = replace(run, times=run.times - 1, first={})
            yield run

    def _trip_by_trip(self, cycle: Cycle, bounded: list[Run] | None) -> Iterator[Run]:
        """A loop whose exits are uniform, but that no counter ends, is followed for as long as they are decided."""
        start = self.lowered
        while cycle.header in self.arrivals and not any(self.arrivals.get(target) for target in cycle.exits):
            if self.lowered - start > UNROLL_LIMIT:
                break
            self._trip(cycle, {})
        if cycle.header in self.arrivals:
            if bounded is None:
                raise self._unbounded(cycle)
            yield from (Run(run.times, ({},) * len(run.phases), is_cut=run.is_cut) for run in bounded)

    def _unbounded(self, cycle: Cycle) -> InputError:
        if not cycle.exits:
            cause = "never ends"
        elif cycle in self.divergence.divergent_cycles:
            cause = "has only divergent exits, and the SFPU cannot branch on its lanes"
        else:
            cause = "has no trip count that can be worked out"
        exiting = next((b for b in cycle.blocks if any(to not in cycle for to in b.successors)), cycle.header)
        advice = "give --max-trips N, the most trips that any lane needs"
        return error_at(exiting.terminator, f"the loop at {cycle.header.name} {cause}; {advice}")

    def _trip(self, cycle: Cycle, decided: Known) -> None:
        outer, self.decided = self.decided, {**self.decided, **decided}
        self._walk(cycle.blocks, cycle)
        self.decided = outer

    def _as_words(self, known: Mapping[ir.Value, int]) -> Values:
        return {value: self.translator.constant(number, value.type) for value, number in known.items()}

    def _run(self, cycle: Cycle, run: Run) -> None:
        header, shunned = cycle.header, self.shunned
        for arrival in self.arrivals[header]:
            arrival.values.update(self._as_words(run.first))
        if run.is_cut:
            self.shunned = shunned | _trapped(cycle)
        if run.times > 1:
            self._repeat(cycle, run)
        else:
            for phase in run.phases:
                self._trip(cycle, phase)
        self.shunned = shunned
        if run.leaves_at_latch and header in self.arrivals:
            latch = cycle.latches[0]
            way_out = next(target for target in latch.successors if target not in cycle)
            # A counter's last value is known, but where other lanes bring theirs it is already in place.
            known = {} if way_out in self.arrivals else self._as_words(run.last)
            self.values = self.latch_values[latch] | known
            for arrival in self.arrivals.pop(header):
                self.arrivals.setdefault(way_out, []).append(_Arrival(arrival.edge, self._carried(latch, way_out)))

    def _repeat(self, cycle: Cycle, run: Run) -> None:
        header, carried = cycle.header, cycle.header.phis
        self.graph.has_wide_loop |= run.is_wide
        self._depart(self._join(self.arrivals.pop(header), header.name), header, self.values)
        name = header.name + f", {COUNTED}" * run.is_counted
        loop = self.loop = Loop(run.times, self.loop, name, ends_empty=run.leaves_at_latch and not run.is_counted)
        first = self._join(self.arrivals.pop(header), header.name, carried)
        self._depart(first, header, self.values)
        for phase in run.phases:
            self._trip(cycle, phase)
        inside: set[Block] = set()
        if header in self.arrivals:
            latch = self._join(self.arrivals.pop(header), "latch")
            first.is_header = latch.is_latch = True
            latch.edges.append(Edge(latch, first, [word for phi in carried for word in self.values[phi]]))
            first.incoming.append(latch.edges[0])
            self._depart(latch, header, self.values)
            inside = set(postorder([latch], lambda each: [] if each is first else [e.source for e in each.incoming]))
        self.loop = loop.parent
        # What can only lead out of the loop is no part of it.
        for block in self.graph.blocks[first.index :]:
            if block not in inside and block.loop is loop:
                block.loop = loop.parent
            elif block not in inside and block.loop and block.loop.parent is loop:
                block.loop.parent = loop.parent
        if inside:
            self._depart(self._join(self.arrivals.pop(header), header.name), header, self.values)


def _trapped(cycle: Cycle) -> set[ir.Block]:
    """The loop's header, and the blocks from which there is no way out but through it."""
    free = postorder(
        cycle.exits, lambda block: [each for each in block.predecessors if each in cycle and each is not cycle.header]
    )
    return set(cycle.blocks).difference(free)


def _promised_range(argument: ir.Argument, ty: Type) -> Range:
    """From `zeroext` and `signext`, and from `llvm.assume(argument >= 0)` at the function's start."""
    if isinstance(ty, IntType) and ty.bits < 32 and {"signext", "zeroext"}.intersection(argument.attributes):
        return Range.full(ty.bits).read(ty.bits, signed="signext" in argument.attributes)
    for test in argument.users if argument.type == I32 else ():
        if test.opcode == "icmp" and any(use.intrinsic == "assume" and not use.block.index for use in test.users):
            limit = test.operands[1].number
            if limit is not None and test.predicate == "sgt" and limit < MAX:
                return Range(limit + 1, MAX)
            if limit is not None and test.predicate == "ult" and limit > 0:
                return Range(0, limit - 1)
    return FULL
