"""What the steps of `find` work on: one trip as a graph, and the site so far."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from costmodel.analysis.cycles import Cycle
from costmodel.analysis.evolution import Evolutions, Stride, Unwrapped
from costmodel.ir.locations import source_name
from costmodel.ir.values import Value
from costmodel.vectorize.loop.find.exits import Exits
from costmodel.vectorize.loop.find.lifting import Lifter, entry_value
from costmodel.vectorize.loop.graph import FALSE
from costmodel.vectorize.loop.site import Guard, LoopSite, RefusalError, Trips, When

if TYPE_CHECKING:  # A build that only screens its loops loads no tables.
    from costmodel.vectorize.loop.abilities import Abilities


class Draft(Lifter):
    def __init__(
        self, cycle: Cycle, whole_arrays: bool, abilities: Abilities | None, *, has_lead: bool = False
    ) -> None:
        """With `has_lead`, one more trip is peeled, so that a record may begin just after the last load of a trip."""
        super().__init__(cycle)
        self.whole_arrays, self.abilities, self.has_lead = whole_arrays, abilities, has_lead
        entering = {phi: self.graph.input(entry_value(phi, cycle)) for phi in cycle.header.phis}
        self.site = LoopSite(cycle, self.graph, Trips(FALSE), entering, may_trap=self.divides)
        self.origins: dict[Value, Value] = {self.nodes[phi]: phi for phi in entering}
        """For a variable, the phi that it comes from, or the address at which it lives."""
        self.origins |= {cell.variable: cell.store.operands[1] for cell in self.cells.values()}
        self.unwrapped: list[Unwrapped] = []
        """What the strides that are used take for granted."""
        self.falling: list[Value] = []
        """Indices that count down, and are taken never to pass zero."""
        self.guarded: set[Value] = set()
        """Addresses that are known to be readable, but that the source reads on some trips only."""
        self.stored_flags: dict[Value, Value] = {}
        """For the variable of a cell, one that says whether a trip has stored it."""
        self.objection: RefusalError | None = None
        """One that waits, since a recurrence is the better reason to give."""
        self.wants_lead = False
        self.reads_on = False
        """Whether the records of the last trip reach past its last load."""
        self.shifted_bits: list[int] = []
        """The widths of the words that it shifts along. Its graph holds only until one of them is used up."""
        self._evolutions: Evolutions | None = None
        self._counters = 0

    def name(self, variable: Value) -> str:
        origin = self.origins[variable]
        return source_name(origin) if origin in self.site.entering else f"the value at {source_name(origin)}"

    def variable(self, start: Value, like: Value) -> Value:
        """A new one, which has the name of `like`."""
        self.origins[made := self.graph.variable(start)] = self.origins[like]
        return made

    def is_cell(self, variable: Value) -> bool:
        return any(cell.variable is variable for cell in self.cells.values())

    def require(self, test: Value, when: When = When.CHECK) -> None:
        self.site.guards.append(Guard(test, when))

    @property
    def evolutions(self) -> Evolutions:
        if self._evolutions is None or self._counters != len(self.graph.counters):
            self._counters = len(self.graph.counters)
            self._evolutions = Evolutions(self.graph.counters, self.graph.layout, self.graph.is_invariant)
        return self._evolutions

    def stride(self, address: Value) -> Stride | None:
        """For vector code to rely on."""
        found = self.evolutions.of(address)
        self.unwrapped += found.assumed if found else ()
        return found and found.stride

    def sorted_exits(self) -> Exits:
        return Exits(self.graph, self.exits, self.evolutions)

    def replace(self, changes: Mapping[Value, Value]) -> None:
        """Put nodes in place of others, throughout the trip."""

        def changed(node: Value) -> Value:
            return self.graph.substitute(node, changes)

        self._evolutions = None
        self.updates = {each: changed(update) for each, update in self.updates.items() if each not in changes}
        self.nodes = {value: changed(node) for value, node in self.nodes.items()}
        self.loads = [(changed(load), at) for load, at in self.loads if load not in changes or changes[load].op]
        self.exits = [each._replace(guard=changed(each.guard), taken=changed(each.taken)) for each in self.exits]
        self.last_stores = [each._replace(value=changed(each.value)) for each in self.last_stores]
        self.stores = [
            each._replace(address=changed(each.address), value=changed(each.value), guard=changed(each.guard))
            for each in self.stores
        ]
