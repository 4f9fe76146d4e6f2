"""The C function round a loop: the user's own, if it does little else, or one that has only the loop."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from costmodel.analysis.aliasing import may_write
from costmodel.ir.graphs import closure, walk
from costmodel.ir.types import VOID, IntType, PointerType
from costmodel.ir.values import Argument, Block, Instruction, Value
from costmodel.vectorize.loop.abilities import Abilities
from costmodel.vectorize.loop.c.loops import LoopWriter
from costmodel.vectorize.loop.c.scalars import INT, SIGNED
from costmodel.vectorize.loop.c.syntax import SUM, Code, CType, Expression, UnwritableError, infix
from costmodel.vectorize.loop.c.vector_loop import VectorLoop
from costmodel.vectorize.loop.find.lifting import is_hint
from costmodel.vectorize.loop.plans import Width
from costmodel.vectorize.loop.recurrences import Affine
from costmodel.vectorize.loop.site import LoopSite, When

_MOST_OTHER_BLOCKS = 10


class CFunction(NamedTuple):
    name: str
    text: str
    is_whole: bool
    """Whether it has the name and the parameters of the user's function, and so can replace it."""


def write_function(
    site: LoopSite, width: Width, interleave: int, abilities: Abilities, short: Width | None = None
) -> CFunction:
    """With a loop of `short` vectors after the main one, if that is given. Raises `UnwritableError`."""
    if any(isinstance(each, Affine) for each in site.recurrences):
        interleave = 1  # Its copies would start and merge in different ways.
    loops = [(width, interleave), *([(short, 1)] if short else [])]
    _refuse_unwritable(site)
    if _is_all(site):
        try:
            return _Writer(site, loops, abilities).whole()
        except UnwritableError:
            if site.results is None:
                raise
    return _Writer(site, loops, abilities).loop_only()


def _refuse_unwritable(site: LoopSite) -> None:
    if site.memory.stores or site.memory.kept or site.memory.last:
        raise UnwritableError("a loop that stores")
    if site.memory.paged:
        raise UnwritableError("a load past the end of an array; if all of it can be read, pass --whole-arrays")
    if site.assumed:
        raise UnwritableError("a stride that is known only at run time; give the unit stride a loop of its own")
    if not site.is_plain or site.is_closed or any(each.columns for each in site.reductions):
        raise UnwritableError("a loop that depends on run-time checks, or that is unrolled in this way")
    factors = (factor for each in site.recurrences if isinstance(each, Affine) for row in each.matrix for factor in row)
    if any(each.number is None for each in factors):
        raise UnwritableError("the powers of a number that is known only at run time")


def _is_all(site: LoopSite) -> bool:
    function = site.function
    others = [block for block in function.blocks if block not in site.cycle]
    work = (each for block in others for each in block.instructions if not is_hint(each))
    is_pure = not any(may_write(each) or (each.opcode == "call" and not each.intrinsic) for each in work)
    is_named = re.fullmatch(r"[A-Za-z_]\w*", function.name, re.ASCII)
    return bool(is_named) and is_pure and len(site.cycle.nest.cycles) == 1 and len(others) <= _MOST_OTHER_BLOCKS


class _Writer:
    def __init__(self, site: LoopSite, loops: list[tuple[Width, int]], abilities: Abilities) -> None:
        self._site, self._loops, self._abilities, self._code = site, loops, abilities, Code()
        self._parameters: dict[str, Expression] = {}
        self._chosen: dict[Value, Value] = {}
        """What each phi is on the path in hand, and each of the loop's values once it is left."""
        self._loop = LoopWriter(site, self._code, self._leaf)
        self._is_written = False
        self._result: CType | None = None

    def _leaf(self, value: Value) -> Expression | None:
        if value in self._chosen:
            return self._loop.scalars.of(self._chosen[value])
        return (
            self._parameters.get(value.name)
            if isinstance(value, Argument | Instruction) and value not in self._site.graph.starts
            else None
        )

    def _is_signed(self, value: Value) -> bool:
        """As far as its uses in the loop show."""
        extension = {"signext", "zeroext"}.intersection(getattr(value, "attributes", ()))
        if extension and value.type.bits < 32:
            return "signext" in extension
        if any(each.key is value and each.order[0] == "s" for each in self._site.argmins):
            return True
        if any(term.value is value and each.op in SIGNED for each in self._site.reductions for term in each.terms):
            return True
        users = (each for each in walk([*self._site.work, self._site.count]) if value in each.arguments)
        users_outside = getattr(self._site.graph.outside.get(value, value), "users", ())
        return any(each.op in SIGNED or each.predicate[:1] == "s" for each in (*users, *users_outside))

    def _pointee(self, name: str) -> CType | None:
        graph = self._site.graph
        for load in (each for each in walk(self._site.work) if each.op == "load" and each.type.bits):
            base = graph.at_start(load.arguments[0])
            while (
                base := graph.outside.get(base, base) if base.name != name else base
            ).op == "getelementptr" and base.name != name:
                base = base.arguments[0]
            if base.name == name:
                return CType.of(load.type, signed=self._is_signed(load))
        return None

    def _parameter(self, value: Value) -> str:
        ty = CType.of(value.type, signed=isinstance(value.type, IntType) and self._is_signed(value))
        if isinstance(value.type, PointerType):  # One that is not read is likely to be like the one before it.
            before = [each.type.pointee for each in self._parameters.values() if each.type.kind == "p"]
            ty = ty._replace(pointee=self._pointee(value.name) or (before[-1] if before else None))
        self._parameters[value.name] = named = Expression(self._code.name(value.name), ty)
        return ty.declaring(named.text)

    def _finished(self, name: str, parameters: list[str], *, is_whole: bool) -> CFunction:
        head = self._result.declaring(name) if self._result else f"void {name}"
        comment = f"In place of {name}." if is_whole else "In place of the loop, where that runs at least once."
        return CFunction(name, self._code.text(f"{head}({', '.join(parameters) or 'void'})", comment), is_whole)

    def whole(self) -> CFunction:
        function = self._site.function
        if function.return_type == VOID or "sret" in " ".join(" ".join(each.attributes) for each in function.arguments):
            raise UnwritableError("a function without a result")
        self._code.reserve(function.name)
        parameters = list(map(self._parameter, function.arguments))
        self._result = CType.of(
            function.return_type, signed="signext" in function.keywords and function.return_type.bits < 32
        )
        self._follow(function.blocks[0], function.blocks[0])
        return self._finished(function.name, parameters, is_whole=True)

    def loop_only(self) -> CFunction:
        site, graph = self._site, self._site.graph
        if site.results is None:
            raise UnwritableError("a loop that leaves early, in a function that does more")
        name = self._code.name(f"{re.sub('[^A-Za-z0-9_]', '_', site.function.name)[:40]}_loop")
        nodes = [
            *site.work,
            site.count,
            *site.tests(*When),
            *site.updates.values(),
            *site.results.values(),
        ]
        nodes += (value for each in site.argmins for value in each.values.values())
        nodes += [graph.starts[each] for each in (*site.variables, *walk(nodes)) if each in graph.starts]
        nodes += [graph.counters[each].stride.value or each for each in walk(nodes) if each in graph.counters]
        inputs = sorted(
            (each for each in walk(nodes) if each in graph.outside),
            key=lambda each: (not isinstance(each.type, PointerType), each.name),
        )
        parameters = list(map(self._parameter, inputs))
        self._write_loop()
        (_, first), *others = site.results.items() or [(None, site.count)]
        for value, node in others:
            found, out = self._loop.scalars.whole(node), self._code.name(f"{value.name}_out" if value else "out")
            parameters.append(f"{found.type.declaring('*' + out)}")
            self._code.add(f"*{out} = {found.text};")
        found = self._loop.scalars.whole(first)
        self._result = found.type
        self._code.add(f"return {found.text};")
        return self._finished(name, parameters, is_whole=False)

    def _write_loop(self) -> None:
        site, loop, code = self._site, self._loop, self._code
        if self._is_written:
            raise UnwritableError("a loop that several paths lead to")
        self._is_written = True
        phi_names = {variable: phi.name for phi, node in site.resumed.items() for variable in site.graph.carried(node)}
        ordered = [each.variable for each in site.reductions if each.op in SIGNED]
        ordered += (each.best for each in site.argmins if each.best and each.order[0] == "s")
        count = loop.start({each: phi_names.get(each, "best") for each in site.variables}, ordered.__contains__)
        if settled := site.tests(When.SETTLED):
            if site.results is None:
                raise UnwritableError("a search whose first trips are unlike the rest")
            waits = loop.scalars.of(site.graph.negate(site.graph.both(*settled))).within(SUM)
            with code.block(f"for (; {loop.index.text} < {count.text} && {waits}; {loop.index.text}++)"):
                loop.trip()
        with loop.scalars.eagerly():
            for width, interleave in self._loops:
                VectorLoop(loop, width, interleave, self._abilities).write(count)
        index = loop.index
        if site.results is not None:
            with code.block(f"for (; {index.text} < {count.text}; {index.text}++)"):
                loop.trip()
            loop.index = infix(count, "-", Expression(str(site.trips.rolled), INT), index.type)
            return
        if site.trips.rolled > 1 or site.tests(When.FIRST):
            raise UnwritableError("a loop that is unrolled or looks back, and leaves early")
        with code.block(f"for (;; {index.text}++)"):
            for block, target, test in site.exits:
                self._branch(test, block, target, site.nodes)
            loop.trip()

    def _branch(self, test: Value, source: Block, target: Block, known: Mapping[Value, Value]) -> None:
        code, before = self._code, dict(self._chosen)
        self._chosen |= known
        with code.block(f"if ({self._loop.scalars.of(test).text})"):
            self._follow(source, target)
        self._chosen = before

    def _follow(self, source: Block, block: Block) -> None:
        """Write all that happens from the edge between them on."""
        site = self._site
        if block is site.cycle.header:
            entering = {phi: phi.operands[phi.blocks.index(source)] for phi in block.phis}
            self._chosen |= {
                site.entering[phi]: value for phi, value in entering.items() if site.entering[phi].name != value.name
            }
            self._write_loop()
            if site.results is not None:
                self._chosen |= site.results.items()
                [latch] = site.cycle.latches
                self._follow(latch, next(each for each in latch.successors if each not in site.cycle))
            return
        self._chosen |= {phi: phi.operands[phi.blocks.index(source)] for phi in block.phis}
        end = block.terminator
        if end.opcode == "ret" and self._result:
            self._code.add(f"return {self._loop.scalars.converted(end.operands[0], self._result).text};")
        elif end.opcode != "br":
            raise UnwritableError(end.opcode)
        elif len(end.blocks) == 1:
            self._follow(block, end.blocks[0])
        else:
            is_onward = site.cycle.header in closure(end.blocks[:1], lambda each: each.successors)
            test = site.graph.negate(end.operands[0]) if is_onward else end.operands[0]
            self._branch(test, block, end.blocks[is_onward], {})
            self._follow(block, end.blocks[not is_onward])
