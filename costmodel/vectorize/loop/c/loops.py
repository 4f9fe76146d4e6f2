"""A site's variables, counters and loads in C, and one trip of its loop as the source has it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import nullcontext

from costmodel.analysis.trips import plus
from costmodel.ir.addresses import constant_offset
from costmodel.ir.graphs import walk
from costmodel.ir.types import PointerType
from costmodel.ir.values import Argument, Instruction, Value
from costmodel.vectorize.loop.c.scalars import BOOL, INT, ScalarWriter
from costmodel.vectorize.loop.c.syntax import (
    PRIMARY,
    SUM,
    Code,
    CType,
    Expression,
    UnwritableError,
    infix,
)
from costmodel.vectorize.loop.c.vectors import VectorWriter
from costmodel.vectorize.loop.find.memory import stride_bytes
from costmodel.vectorize.loop.graph import is_true
from costmodel.vectorize.loop.recurrences import Argmin, Reduction
from costmodel.vectorize.loop.site import LoopSite, When
from costmodel.vectorize.reduction.kinds import REDUCTION_OF


class LoopWriter:
    def __init__(self, site: LoopSite, code: Code, outside: Callable[[Value], Expression | None]) -> None:
        """`outside` knows the function's own values."""
        self.site, self.code, self._graph, self._outside = site, code, site.graph, outside
        self.scalars = ScalarWriter(code, site.graph.layout, self._leaf)
        self.known: dict[Value, Expression] = {}
        self._index_type = CType.of(site.count.type)
        self.index = Expression("0", self._index_type)
        self.vectors: VectorWriter | None = None
        self.stand_ins: dict[Value, Value] = {}

    def _leaf(self, value: Value) -> Expression | None:
        graph = self._graph
        if found := self.known.get(value) or self._outside(value):
            return found
        if other := graph.outside.get(value) or self.stand_ins.get(value):
            return self.scalars.of(other)
        if value in graph.counters:
            return self._counter(value)
        if isinstance(value, Instruction) and value.opcode == "load" and value.operands[1:]:
            return self._load(value)
        if self.vectors and isinstance(value, Instruction) and (found := self.vectors.reduced(value)):
            self.known[value] = found
        return found

    def _scaled(self, factor: int, offset: int = 0, index: Expression | None = None) -> Expression:
        """`factor * index + offset`, as an index that may be negative."""
        found = index or self.index
        found = found.cast(found.type._replace(kind="i")) if factor < 0 or offset < 0 else found
        found = found if abs(factor) == 1 else infix(Expression(str(abs(factor)), INT), "*", found, found.type)
        if factor < 0:
            return infix(Expression(str(offset), INT), "-", found, found.type)
        return infix(found, "+-"[offset < 0], Expression(str(abs(offset)), INT), found.type) if offset else found

    def _counter(self, counter: Value) -> Expression:
        graph, trip = self._graph, Argument(self.site.count.type, "%trip", 0, ())
        self.known[trip], build, start = self.index, graph.build, graph.starts[counter]
        index = build.binary("udiv", trip, self.site.trips.rolled) if counter in self.site.trips.coarse else trip
        stride = graph.counters[counter].stride
        if isinstance(counter.type, PointerType):
            return self.scalars.of(
                build.offset(start, build.binary("mul", index, stride_bytes(build, stride, trip.type)))
            )
        step = stride_bytes(build, stride, start.type)
        op, step = ("sub", build.binary("mul", step, -1)) if (step.number or 0) < 0 else ("add", step)
        return self.scalars.of(build.binary(op, start, build.binary("mul", build.resize(index, start.type), step)))

    def element(self, load: Instruction, index: Expression, later: int = 0) -> tuple[Expression, Expression] | None:
        """The array and the subscript of what a load reads, `later` bytes after that of trip `index`."""
        graph, address, size = self._graph, load.operands[0], self._graph.layout.size(load.type)
        stride = self.site.memory.strides.get(address)
        base, offset = constant_offset(graph.at_start(address), graph.layout)
        if stride is None or stride.value or not stride.factor or stride.factor % size or offset % size:
            return None
        pointer = self.scalars.of(base)
        element = self.scalars.load(load, pointer).type
        return pointer.cast(CType("p", 0, pointee=element)), self._scaled(
            stride.factor // size, (offset + later) // size, index
        )

    def _load(self, load: Instruction) -> Expression:
        if found := self.element(load, self.index):
            assert found[0].type.pointee
            value = Expression(f"{found[0].within(PRIMARY)}[{found[1].text}]", found[0].type.pointee)
        else:
            value = self.scalars.load(load, self.scalars.of(load.operands[0]))
        if is_true(guard := load.operands[1]) or guard is self._graph.live:
            return value
        return Expression(f"({self.scalars.of(guard).within(SUM)} ? {value.text} : 0)", value.type)

    def start(self, names: Mapping[Value, str], signed: Callable[[Value], bool]) -> Expression:
        """Declares the variables, and returns the count."""
        site, code = self.site, self.code
        if site.tests(When.FIRST)[1:]:  # The starts would take in a second trip, which the source may not make.
            raise UnwritableError("a loop that looks back over more than one trip")
        for variable, name in names.items():
            ty = CType.of(variable.type, signed=signed(variable))
            ty = self.scalars.of(self._graph.starts[variable]).type if ty.kind == "p" else ty
            self.known[variable] = code.declare(name, self.scalars.converted(self._graph.starts[variable], ty))
        count = plus(self._graph.build, site.count, -site.trips.repeats_last)
        if site.tests(When.FIRST):
            count = self._graph.build.select(
                self._graph.both(*site.tests(When.FIRST)), count, self._graph.build.binary("mul", count, 0)
            )
        found = self.scalars.converted(count, self._index_type)
        found = found if found.text.isidentifier() or found.text.isdigit() else code.declare("count", found)
        self.index = code.declare("i", Expression("0", self._index_type))
        if self._index_type.bits == self._graph.layout.pointer_bits():
            code.sizes += [self.index.text, *[found.text] * (self.scalars.of(count).type == self._index_type)]
        return found

    def trip(self) -> None:
        """The statements that update the variables in one trip of the source."""
        site = self.site
        is_simple = all(isinstance(each, Argmin | Reduction) for each in site.recurrences)
        has_assumptions = site.tests(When.SETTLED) or any(each.predicate == "uno" for each in walk([site.stop]))
        if is_simple and not has_assumptions and all(each.op in REDUCTION_OF for each in site.reductions):
            self._joins()
        elif site.trips.rolled > 1 or (site.results is None and site.argmins):
            raise UnwritableError("a recurrence of this kind in a loop that is unrolled or leaves early")
        else:
            values = {self.known[each]: site.updates[each] for each in site.variables}
            with self.scalars.eagerly():  # A select has both its arms computed.
                self.code.assign_all({name: self.scalars.converted(each, name.type) for name, each in values.items()})

    def _joins(self) -> None:
        """As people write them: `if (x < best) ...`, and `sum += x`."""
        graph, code, build = self._graph, self.code, self._graph.build
        taken = []
        for each in self.site.argmins:
            test = each.guard
            if each.key and each.best:
                test = graph.both(test, build.compare(each.order, each.key, each.best))
            found = self.scalars.of(test)
            taken.append(code.declare("wins", found._replace(type=BOOL)) if self.site.argmins[1:] else found)
        for each, test_in_c in zip(self.site.argmins, taken, strict=True):
            with code.block(f"if ({test_in_c.text})"):
                for variable, value in each.values.items():
                    code.assign(self.known[variable], self.scalars.converted(value, self.known[variable].type))
        for reduction in self.site.reductions:
            variable = reduction.variable
            for value, guard, factor in reduction.terms:
                if factor and reduction.op == "fadd":
                    update: Value = build.intrinsic("fmuladd", value.type, [value, factor, variable])
                else:
                    is_negated = factor and factor.number == -1
                    value = build.binary("mul", value, factor) if factor and not is_negated else value
                    update = build.binary("sub" if is_negated else reduction.op, variable, value, reduction.flags)
                with nullcontext() if is_true(guard) else code.block(f"if ({self.scalars.of(guard).text})"):
                    code.assign(self.known[variable], self.scalars.converted(update, self.known[variable].type))
