"""Which values may differ between the lanes that run an instruction together.

Divergence starts at the target's sources (`sources`) and spreads in four ways, as in LLVM's UniformityAnalysis:

- *data*: to whatever uses a divergent value;
- *sync*: to a phi where the paths from a divergent branch join (`joins`);
- *temporal*: to a use outside a cycle that lanes leave in different iterations, of a value from inside it;
- *irreducible*: to all of an irreducible cycle that lanes enter apart, since nothing says when they meet.

It errs towards divergent: a value that is called uniform is the same in every active lane.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from heapq import heappop, heappush
from typing import Literal, NamedTuple

from costmodel.analysis.cfg import ControlFlow, control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.joins import JoinFinder, Parting
from costmodel.analysis.mintree import MinTree
from costmodel.analysis.sources import UNIFORM, Sources, wave_lanes
from costmodel.ir.values import Block, Constant, Function, Instruction, Local, Value
from costmodel.tables.target import Target


class Cause(NamedTuple):
    kind: Literal["source", "data", "sync", "temporal", "irreducible"]
    origin: Local | None
    """The divergent operand or branch that it comes from; None for a source."""
    detail: str = ""
    """Why a source is one, or the name of the cycle's header."""


@dataclass(frozen=True)
class Divergence:
    function: Function
    causes: dict[Value, Cause] = field(default_factory=dict)
    """Every divergent argument and instruction, each after its origin."""
    divergent_cycles: set[Cycle] = field(default_factory=set)
    """Those that lanes can leave in different iterations."""

    def is_divergent(self, value: Value) -> bool:
        """A store or a branch is divergent if an operand is. Constants are uniform."""
        return value in self.causes

    @property
    def values(self) -> list[Local]:
        """The divergent values, in the order of the text."""
        everything: list[Local] = [*self.function.arguments, *self.function.instructions()]
        return [value for value in everything if value.name and value in self.causes]

    @property
    def branches(self) -> list[Block]:
        """The blocks after which lanes may go different ways."""
        return [b for b in self.function.blocks if len(b.terminator.blocks) > 1 and b.terminator in self.causes]

    def chain(self, value: Local) -> Iterator[tuple[Local, Cause]]:
        """From a divergent value back to its source; nothing for a uniform one."""
        at: Local | None = value
        while at is not None and at in self.causes:
            yield at, self.causes[at]
            at = self.causes[at].origin


def analyze_divergence(function: Function, target: Target, uniform: Iterable[Value] = ()) -> Divergence:
    """Everything is uniform on a target that has no `divergence` section. The caller vouches for `uniform`."""
    result = Divergence(function)
    if section := target.spec.divergence:
        sources = Sources(function, section, wave_lanes(function, target))
        if not sources.runs_alone:
            _Propagation(result, uniform).run(sources)
    return result


def _chooses(phi: Instruction, incoming: Iterable[Value]) -> bool:
    """Whether the edge matters. An undefined value may be taken to equal any other."""
    names = {v.name for v in incoming if v is not phi and not (isinstance(v, Constant) and v.is_undefined)}
    return len(names) > 1


class _Propagation:
    def __init__(self, result: Divergence, uniform: Iterable[Value]) -> None:
        self._function, self._causes, self._left_apart = result.function, result.causes, result.divergent_cycles
        self._always_uniform = set(uniform)
        self._work: deque[Local] = deque()
        self._branches: list[int] = []
        self._joined: set[Block] = set()
        self._exited: set[tuple[Cycle, Block]] = set()
        self._entered_apart: dict[Block, Cycle] = {}
        """For each block of an irreducible cycle that is wholly divergent, the largest such cycle."""
        self._walked: set[Cycle] = set()

    @cached_property
    def _flow(self) -> ControlFlow:
        return control_flow(self._function)

    @cached_property
    def _joins(self) -> JoinFinder:
        return JoinFinder(self._flow, self._is_settled, self._left_apart.__contains__)

    def run(self, sources: Sources) -> None:
        for argument in sources.divergent_arguments():
            self._mark(argument, Cause("source", None, "each lane passes its own argument"))
        for instruction in self._function.instructions():
            if instruction.opcode in sources.opcodes and (reason := sources.of_instruction(instruction)):
                if reason == UNIFORM:
                    self._always_uniform.add(instruction)
                else:
                    self._mark(instruction, Cause("source", None, reason))
        self._follow_data()
        while self._branches:  # Earliest first: its joins often cover those of later ones.
            self._follow_branch(self._flow.nest.order[heappop(self._branches)])
            self._follow_data()

    def _mark(self, value: Local, cause: Cause) -> None:
        if value not in self._causes and value not in self._always_uniform:
            self._causes[value] = cause
            self._work.append(value)

    def _follow_data(self) -> None:
        causes, work, always_uniform = self._causes, self._work, self._always_uniform
        while work:
            value = work.popleft()
            cause = Cause("data", value)
            for user in value.users:
                if user not in causes and user not in always_uniform:
                    causes[user] = cause
                    work.append(user)
            if isinstance(value, Instruction) and value.blocks and value.opcode != "phi":
                block, nest = value.block, self._flow.nest
                if len(block.successors) > 1 and nest.is_reachable(block):
                    heappush(self._branches, nest.position[block.index])

    def _is_settled(self, block: Block) -> bool:
        return all(phi in self._causes or not _chooses(phi, phi.operands) for phi in block.phis)

    def _follow_branch(self, block: Block) -> None:
        if block not in self._entered_apart:
            self._follow(self._joins.after_branch(block), block.terminator)
        while (cycle := self._entered_apart.get(block)) and cycle not in self._walked:
            self._walked.add(cycle)
            self._follow(self._joins.after_cycle(cycle), block.terminator)

    def _follow(self, parting: Parting, branch: Instruction) -> None:
        for join in parting.joins:
            if cycle := self._cycle_entered_apart(branch.block, join):
                cause = Cause("irreducible", branch, cycle.header.name)
                for block in cycle.blocks:
                    self._entered_apart[block] = cycle
                    for instruction in block.instructions[:-1]:
                        self._mark(instruction, cause)
            elif join not in self._joined:
                self._joined.add(join)
                for phi in join.phis:
                    if _chooses(phi, phi.operands):
                        self._mark(phi, Cause("sync", branch))
        for cycle, block in parting.exits:
            self._follow_exit(cycle, block, branch)

    def _follow_exit(self, cycle: Cycle, block: Block, branch: Instruction) -> None:
        """Only the outermost cycle that is left counts: the lanes that stay in an inner one leave it together."""
        if (cycle, block) in self._exited:
            return
        self._exited.add((cycle, block))
        while cycle.parent and block not in cycle.parent:
            cycle = cycle.parent
        if cycle not in self._left_apart:
            self._left_apart.add(cycle)
            cause = Cause("temporal", branch, cycle.header.name)
            for user in self._escapes.take(cycle):
                self._mark(user, cause)
        for phi in block.phis:
            if _chooses(phi, (v for v, source in phi.incoming if source in cycle)):
                self._mark(phi, Cause("sync", branch))

    @cached_property
    def _escapes(self) -> _Escapes:
        return _Escapes(self._flow)

    def _cycle_entered_apart(self, branch: Block, join: Block) -> Cycle | None:
        """The irreducible cycle, if any, in which lanes that meet at `join` may be out of step. It is a new one."""
        flow, known = self._flow, self._entered_apart.get(join)
        if known and (known.parent is None or known.parent.reducible):
            return None

        def strictly_dominates_join(block: Block) -> bool:
            return block is not join and flow.dominates(block, join)

        found, common = None, flow.nest.innermost(join)
        while common and branch not in common:
            found, common = None if common.reducible else common, common.parent
        if common and not (
            common.reducible or strictly_dominates_join(branch) or strictly_dominates_join(common.header)
        ):
            found = common
            while found.parent and not strictly_dominates_join(found.parent.header):
                found = found.parent
        return None if found and known and known.depth <= found.depth else found


class _Escapes:
    """The uses of values outside the innermost cycle that defines them."""

    def __init__(self, flow: ControlFlow) -> None:
        nest = flow.nest
        self._users: list[Instruction] = []
        self._first: list[int] = []  # For each position in the nest's order, where its values' users start.
        for block in nest.order:
            self._first.append(len(self._users))
            if cycle := nest.innermost(block):
                self._users += (u for value in block.instructions for u in value.users if u.block not in cycle)
        self._first.append(len(self._users))
        places = [nest.position[user.block.index] for user in self._users]
        self._before, self._after = MinTree(places), MinTree([-place for place in places])

    def take(self, cycle: Cycle) -> Iterator[Instruction]:
        """The users outside `cycle` of the values inside it, except for those taken before."""
        for tree, bound in ((self._before, cycle.start - 1), (self._after, -cycle.end)):
            for index in tree.at_most(bound, self._first[cycle.start], self._first[cycle.end]):
                tree.remove(index)
                yield self._users[index]
