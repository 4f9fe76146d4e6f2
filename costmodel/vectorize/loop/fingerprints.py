"""A text that is equal for two loops only if the planner cannot tell them apart, wherever each was inlined.

The planner sees a loop through its site and its copy. Of the code around it, it knows only the ranges of the inputs,
whether there is an outer loop, and the function's attributes. So those are written out, with values numbered in the
order in which they are met. Fields are found by reflection, so that a new one cannot be forgotten.
"""

from __future__ import annotations

from dataclasses import fields, is_dataclass, replace
from enum import Enum

from costmodel.analysis.cycles import Cycle
from costmodel.ir.printer import print_function
from costmodel.ir.types import ArrayType, IntType, StructType, Type
from costmodel.ir.values import Block, Constant, Global, Instruction, Value
from costmodel.vectorize.loop.baseline import OF_THE_WHOLE
from costmodel.vectorize.loop.find.nests import outer_sums
from costmodel.vectorize.loop.graph import Graph
from costmodel.vectorize.loop.pricing import Pricer


def fingerprint(pricer: Pricer) -> str | None:
    """None for a loop whose plans reach into its outer loop, or depend on what the lanes of a GPU share."""
    site, target, module = pricer.site, pricer.abilities.tti.target, pricer.site.function.module
    if outer_sums(site) or target.spec.divergence:
        return None
    copies = [
        (print_function(replace(each.function, attributes={})), each.properties, each.starts, each.factor)
        for each in (pricer.copy, pricer.original)
    ]
    attributes = sorted(each for each in site.function.attributes.items() if each[0] not in OF_THE_WHOLE)
    machine = target.path, target.llvm, target.spec.types.vector_bits, module.triple, module.data_layout
    return repr((machine, attributes, copies, _Describer(site.graph).of(site)))


class _Describer:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._numbers: dict[object, int] = {}

    def of(self, thing: object) -> object:
        if thing is None or isinstance(thing, int | str | Enum):
            return thing
        if isinstance(thing, Type):
            return thing.text, self._members(thing)
        if isinstance(thing, Constant):
            return (thing.type.text, self._number(thing.name)) if isinstance(thing, Global) else thing.typed
        if isinstance(thing, Value | Block):
            return self._numbers[thing] if thing in self._numbers else (self._number(thing), self._first_sight(thing))
        if isinstance(thing, Cycle):
            return thing.parent is None
        if isinstance(thing, Graph):
            return self.of((thing.live, thing.span, thing.starts, thing.counters))
        if isinstance(thing, dict | tuple | list):
            return [self.of(each) for each in (thing.items() if isinstance(thing, dict) else thing)]
        if isinstance(thing, set | frozenset):
            return sorted(repr(self.of(each)) for each in thing)
        assert is_dataclass(thing), thing
        return type(thing).__name__, [self.of(getattr(thing, each.name)) for each in fields(thing)]

    def _number(self, thing: object) -> int:
        return self._numbers.setdefault(thing, len(self._numbers))

    def _members(self, ty: Type) -> object:
        """Two files may give one name to different structs."""
        return self.of(ty.fields if isinstance(ty, StructType) else ty.element if isinstance(ty, ArrayType) else None)

    def _first_sight(self, thing: Value | Block) -> object:
        if isinstance(thing, Block):
            return None
        if isinstance(thing, Instruction) and thing.block is None:  # It is a node of the graph, and not of the source.
            return self.of((thing.details, thing.operands))
        is_input = thing in self._graph.outside and isinstance(thing.type, IntType)
        return thing.type.text, self._graph.range(thing) if is_input else None
