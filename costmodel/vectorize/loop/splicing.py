"""The lines of one function with its plans in place.

A plan's blocks stand before its loop, which is deleted unless the plan hands trips over to it. A plan that can do all
the trips meets the loop's exit in a block of its own, whose phis then stand for the loop's results. An outer loop
whose sums are carried as vectors gets such a block too.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from costmodel.analysis.cfg import phis
from costmodel.analysis.cycles import Cycle
from costmodel.ir import constants
from costmodel.ir.locations import attachment
from costmodel.ir.printer import print_instruction, renamed
from costmodel.ir.values import Block, Function, Instruction, Module
from costmodel.vectorize.loop.decide import LoopDecision
from costmodel.vectorize.loop.find.lifting import entry_name, entry_value
from costmodel.vectorize.loop.find.screening import PLANNED
from costmodel.vectorize.loop.site import Site
from costmodel.vectorize.loop.writing.carrying import Carried
from costmodel.vectorize.loop.writing.function import Built

VECTORIZED = '!{!"llvm.loop.isvectorized", i32 1}'
NOT_UNROLLED = '!{!"llvm.loop.unroll.disable"}'
_OURS = f'!{{!"{PLANNED}"}}'
_NAME = re.compile(r'%(?:[-\w.$]+|"[^"]*")')
_PROMISES = re.compile(r"( = \w+)(?: (?:nuw|nsw|nneg))+")
LOOP_ATTACHMENT = re.compile(r", !llvm\.loop !\d+")


class LoopMetadata:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._next = 1 + max((int(name[1:]) for name in module.metadata), default=-1)
        self.lines: list[str] = []

    def loop(self, like: Instruction, *properties: str) -> str:
        """A new loop's attachment, with the places in the source of the one that `like` closes."""
        nodes = self._module.metadata
        listed = re.findall(r"!\d+", nodes.get(attachment(like, "llvm.loop") or "", ""))[1:]
        kept = [each for each in listed if "DILocation" in nodes[each] or "mustprogress" in nodes[each]]
        name, self._next = f"!{self._next}", self._next + 1
        self.lines.append(f"{name} = distinct !{{{', '.join([name, *kept, *properties, _OURS])}}}")
        return f"!llvm.loop {name}"


class _Names:
    """What the results of loops are called in one block: inside a loop, its own keep their names."""

    def __init__(self, results: Mapping[str, Sequence[tuple[Cycle, str]]], block: Block) -> None:
        self._results, self._block = results, block

    def of(self, name: str) -> str:
        return next((new for cycle, new in reversed(self._results.get(name, ())) if self._block not in cycle), name)

    def in_line(self, line: str) -> str:
        return renamed(line, {name: self.of(name) for name in _NAME.findall(line) if name in self._results})


class FunctionEditor:
    def __init__(self, function: Function, decisions: list[LoopDecision], metadata: LoopMetadata) -> None:
        self._function, self._metadata, self._nest = function, metadata, decisions[0].site.cycle.nest
        self._plans = {each.site.cycle: (each.site, each.chosen.built) for each in decisions}
        self._entries: dict[Block, str] = {}
        """For a loop's header, the block that is now entered in its place."""
        self._joins: dict[Block, tuple[Cycle, list[str]]] = {}
        """For a latch, its loop, and the blocks that its exit now goes through."""
        self._results: dict[str, list[tuple[Cycle, str]]] = {}
        """For a value, each loop outside which it has another name, from the inside out."""
        self._carried: dict[Cycle, list[Carried]] = {}
        self._may_wrap: set[int] = set()
        """Lines that lose their flags."""
        self._gone: dict[str, str] = {}
        self._marks: dict[Site, str] = {}
        for cycle, (_, built) in self._plans.items():
            if built:
                self._register(cycle, built)

    def _register(self, cycle: Cycle, built: Built) -> None:
        self._entries[cycle.header] = entry = built.function.blocks[0].name
        join = entry.removesuffix("entry") + "join"
        if built.done:
            self._joins[cycle.latches[0]] = cycle, [join]
            for number, each in enumerate(built.done.values):
                self._results.setdefault(each.name, []).insert(0, (cycle, f"{join}.{number}"))
        if not built.resume:
            self._gone |= {each.name: "poison" for block in cycle.blocks for each in block.instructions}
        if built.carried and (outer := cycle.parent):
            self._carried.setdefault(outer, []).append(built.carried)
            self._may_wrap |= {each.line for each in built.carried.steps}
            self._joins.setdefault(outer.latches[0], (outer, []))[1].append(built.carried.end.name)
            for update, _, _, total in built.carried.sums:
                self._results.setdefault(update.name, []).append((outer, total.name))

    def lines(self, end: int) -> list[str]:
        """Of the body, up to the line `end`, which closes it."""
        function, lines = self._function, list[str]()
        start = function.line + 1
        for block in function.blocks:
            last, cycle = block.terminator, self._nest.innermost(block)
            stop = end if block is function.blocks[-1] else last.line + last.text.count("\n") + 1
            site, built = self._plans.get(cycle, (None, None)) if cycle else (None, None)
            if site and built and block is site.cycle.header:
                lines += self._plan(site, built)
            if not built or built.resume:
                lines += self._block(block, start, stop, site, built)
            if cycle in self._carried and cycle and block is cycle.latches[0]:
                lines += self._totals(cycle)
            start = stop
        return lines

    def _block(self, block: Block, start: int, stop: int, site: Site | None, built: Built | None) -> list[str]:
        text, names, end = self._function.module.lines, _Names(self._results, block), block.terminator
        is_touched = block in self._entries or any(each in self._joins for each in block.predecessors)
        changed = {each.line: self._phi(each, built) for each in phis(block) if is_touched}
        added, lines = self._outer_lines(block), []
        for index in range(start, stop):
            line = changed.get(index) or names.in_line(text[index])
            if index in self._may_wrap:
                line = _PROMISES.sub(r"\1", line)
            elif line.startswith("    #dbg_"):
                line = renamed(line, self._gone)
            elif index >= end.line and "label %" in line:
                line = renamed(line, self._targets(block))
            if site and block in site.cycle.latches and index == end.line + end.text.count("\n"):
                line = f"{LOOP_ATTACHMENT.sub('', line)}, {self._source_mark(site, built)}"
            lines += [*added.get(index, ()), line]
        return lines

    def _outer_lines(self, block: Block) -> dict[int, list[str]]:
        """The phis of carried vectors and each row's work on them, by the line that they stand before."""
        added: dict[int, list[str]] = {}
        outer = self._nest.innermost(block)
        for carried in self._carried.get(outer, ()) if outer else ():
            assert outer
            for _, before, after, _ in carried.sums if block is outer.header else ():
                sources = (each for each in block.predecessors for _ in range(each.terminator.blocks.count(block)))
                edges = (
                    f"[ {(after if each in outer else constants.zero(after.type)).name}, {self._origin(each, block)} ]"
                    for each in sources
                )
                added.setdefault(block.instructions[0].line, []).append(
                    f"  {before.name} = phi {before.type} {', '.join(edges)}"
                )
            if block is outer.latches[0]:
                added.setdefault(block.terminator.line, []).extend(self._printed(carried.row.instructions[:-1], block))
        return added

    def _totals(self, outer: Cycle) -> list[str]:
        """Where several loops add to one sum, each total starts from the one before."""
        latch, lines, so_far = outer.latches[0], list[str](), dict[str, str]()
        for carried, following in zip(
            self._carried[outer], [*self._joins[latch][1][1:], self._exit(outer)], strict=True
        ):
            lines += [
                f"{carried.end.name[1:]}:",
                *(renamed(line, so_far) for line in self._printed(carried.end.instructions[:-1], latch)),
                f"  br label {following}",
            ]
            so_far |= {_Names(self._results, latch).of(each.update.name): each.total.name for each in carried.sums}
        return lines

    def _source_mark(self, site: Site, built: Built | None) -> str:
        """What is left of the source's loop is short, unless a run-time check fails or the plan is to stay scalar."""
        if site not in self._marks:
            may_be_long = built is None or site.requirements or site.distances
            properties = [VECTORIZED] if may_be_long else [VECTORIZED, NOT_UNROLLED]
            self._marks[site] = self._metadata.loop(site.cycle.latches[0].terminator, *properties)
        return self._marks[site]

    def _exit(self, cycle: Cycle) -> str:
        [block] = (each for each in cycle.latches[0].successors if each not in cycle)
        return self._entries.get(block, block.name)

    def _targets(self, block: Block) -> Mapping[str, str]:
        cycle = self._nest.innermost(block)
        entered = (each for each in block.successors if each in self._entries and not (cycle and each is cycle.header))
        targets = {each.name: self._entries[each] for each in entered}
        if block in self._joins:
            cycle, joins = self._joins[block]
            targets |= {each.name: joins[0] for each in block.successors if each not in cycle}
        return targets

    def _origin(self, source: Block, target: Block) -> str:
        """The block that the edge between these two now comes from."""
        cycle, joins = self._joins.get(source, (None, []))
        return joins[-1] if cycle and target not in cycle else source.name

    def _edges(self, phi: Instruction, *, inside: bool | None = None) -> list[str]:
        """As they now run; with `inside`, only those from the phi's own loop, or only the others."""
        cycle, names = self._nest.innermost(phi.block), _Names(self._results, phi.block)
        return [
            f"[ {names.of(value.name)}, {self._origin(source, phi.block)} ]"
            for value, source in zip(phi.operands, phi.blocks, strict=True)
            if inside in (None, bool(cycle and source in cycle))
        ]

    def _phi(self, phi: Instruction, built: Built | None) -> str:
        head, _, rest = phi.text.partition(f"{phi.type} [")
        attachments = "".join(re.findall(r", ![-\w.]+ !\d+", rest))
        edges = self._edges(phi)
        if built and built.resume and phi.block in self._entries:
            resumed = _Names(self._results, phi.block).of(built.resume.values[phi].name)
            edges = [f"[ {resumed}, {built.resume.block.name} ]", *self._edges(phi, inside=True)]
        return f"  {head}{phi.type} {', '.join(edges)}{attachments}"

    def _printed(self, instructions: Iterable[Instruction], place: Block) -> list[str]:
        """New instructions that stand where `place` does, and have its place in the source."""
        location, names = attachment(place.terminator, "dbg"), _Names(self._results, place)
        kept = (each for each in instructions if each.intrinsic != "fake.use")
        return [
            f"  {names.in_line(print_instruction(each))}{f', !dbg {location}' if location else ''}" for each in kept
        ]

    def _plan(self, site: Site, built: Built) -> list[str]:
        cycle, latch = site.cycle, site.cycle.latches[0]
        jumps = {built.resume.block: cycle.header.name} if built.resume else {}
        jumps |= {built.done.block: self._joins[latch][1][0]} if built.done else {}
        lines = []
        for block in (each for each in built.function.blocks if each not in (built.carried or ())[:2]):
            lines.append(f"{block.name[1:]}:")
            for phi in () if block.index else phis(cycle.header):
                if entry_value(phi, cycle).name == entry_name(phi):
                    lines.append(f"  {entry_name(phi)} = phi {phi.type} {', '.join(self._edges(phi, inside=False))}")
            lines += self._printed(block.instructions, latch)
            if block in jumps:
                lines[-1] = f"  br label {jumps[block]}"
            elif block.terminator in built.latches:
                lines[-1] += ", " + self._metadata.loop(latch.terminator, VECTORIZED, NOT_UNROLLED)
        if built.done:
            lines.append(f"{jumps[built.done.block][1:]}:")
            for old, new in built.done.values.items():
                edges = [f"[ {_Names(self._results, latch).of(new.name)}, {built.done.block.name} ]"]
                edges += [f"[ {old.name}, {latch.name} ]"] * bool(built.resume)
                lines.append(f"  {self._results[old.name][0][1]} = phi {old.type} {', '.join(edges)}")
            lines.append(f"  br label {self._exit(cycle)}")
        return lines
