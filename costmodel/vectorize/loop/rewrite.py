"""Put plans into a module's text. Every line that no plan has to change stays as it is.

A plan's blocks stand before its loop, which is deleted unless the plan hands trips over to it. A plan that can do all
the trips meets the loop's exit in a block of its own, whose phis then stand for the loop's results.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from costmodel.analysis.cfg import phis
from costmodel.errors import InputError
from costmodel.ir.locations import attachment
from costmodel.ir.printer import print_instruction, renamed
from costmodel.ir.values import Block, Function, Instruction, Module
from costmodel.llvm import api
from costmodel.llvm.child import LlvmError
from costmodel.vectorize.loop.build.function import Built
from costmodel.vectorize.loop.decide import LoopDecision, LoopPlans
from costmodel.vectorize.loop.find.lifting import entry_name, entry_value
from costmodel.vectorize.loop.find.screening import PLANNED
from costmodel.vectorize.loop.site import Site

_VECTORIZED = '!{!"llvm.loop.isvectorized", i32 1}'
_NOT_UNROLLED = '!{!"llvm.loop.unroll.disable"}'
_OURS = f'!{{!"{PLANNED}"}}'
_LOOP = re.compile(r", !llvm\.loop !\d+")


def rewrite_loops(module: Module, decisions: LoopPlans | Iterable[LoopDecision]) -> str:
    """The module with each loop's chosen plan, verified and printed by LLVM."""
    try:
        printed = api.normalise(splice(module, decisions.loops if isinstance(decisions, LoopPlans) else decisions))
    except LlvmError as error:
        raise InputError(f"a bug in costmodel: LLVM rejects the rewritten module ({error})", module.path) from None
    return printed.partition("\n")[2] if printed.startswith("; ModuleID") else printed


def splice(module: Module, decisions: Iterable[LoopDecision]) -> str:
    """The same, not yet verified."""
    by_function: dict[Function, list[LoopDecision]] = defaultdict(list)
    for decision in decisions:
        if decision.is_rewritten:
            by_function[decision.function].append(decision)
    metadata, lines, at = _Metadata(module), list[str](), 0
    for function in sorted(by_function, key=lambda each: each.line):
        end = module.lines.index("}", function.blocks[-1].terminator.line)
        lines += [
            *module.lines[at : function.line + 1],
            *_FunctionEditor(function, by_function[function], metadata).lines(end),
        ]
        at = end
    return "\n".join([*lines, *module.lines[at:], *metadata.lines, ""])


class _Metadata:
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


class _FunctionEditor:
    def __init__(self, function: Function, decisions: list[LoopDecision], metadata: _Metadata) -> None:
        self._function, self._metadata = function, metadata
        self._plans = {each.header: (each.site, each.chosen.built) for each in decisions}
        self._site_of = {block: each.site for each in decisions for block in each.site.cycle.blocks}
        self._entries: dict[Block, str] = {}
        """For a loop's header, the block that is now entered in its place."""
        self._joins: dict[Block, str] = {}
        """For a latch, the block that its exit now goes through."""
        self._results: dict[str, str] = {}
        self._gone: dict[str, str] = {}
        self._marks: dict[Site, str] = {}
        for header, (site, built) in self._plans.items():
            if built:
                self._entries[header] = built.function.blocks[0].name
            if built and built.done:
                self._joins[site.cycle.latches[0]] = prefix = f"{built.function.blocks[0].name.rpartition('.')[0]}.join"
                self._results |= {each.name: f"{prefix}.{number}" for number, each in enumerate(built.done.values)}
            if built and not built.resume:
                self._gone |= {each.name: "poison" for block in site.cycle.blocks for each in block.instructions}

    def lines(self, end: int) -> list[str]:
        function, lines = self._function, list[str]()
        start = function.line + 1
        for block in function.blocks:
            last = block.terminator
            stop = end if block is function.blocks[-1] else last.line + last.text.count("\n") + 1
            site, built = self._plans.get(block, (None, None))
            if site and built:
                lines += self._plan(site, built)
            if (
                (own := self._site_of.get(block)) is None
                or not (built := self._plans[own.cycle.header][1])
                or built.resume
            ):
                lines += self._block(block, start, stop)
            start = stop
        return lines

    def _block(self, block: Block, start: int, stop: int) -> list[str]:
        site, text = self._site_of.get(block), self._function.module.lines
        built = self._plans[site.cycle.header][1] if site else None
        own = {each.name for inside in site.cycle.blocks for each in inside.instructions} if site else set()
        results = {old: new for old, new in self._results.items() if old not in own} if site else self._results
        changed = {each.line: self._phi(each, site, built, results) for each in phis(block) if self._is_touched(block)}
        lines = []
        for index in range(start, stop):
            line = changed.get(index) or (renamed(text[index], results) if results else text[index])
            if line.startswith("    #dbg_"):
                line = renamed(line, self._gone)
            elif index >= block.terminator.line and "label %" in line:
                line = renamed(line, self._targets(block, site))
            lines.append(line)
        if site and block in site.cycle.latches:
            at = block.terminator.line + block.terminator.text.count("\n") - start
            lines[at] = f"{_LOOP.sub('', lines[at])}, {self._source_mark(site, built)}"
        return lines

    def _source_mark(self, site: Site, built: Built | None) -> str:
        """What is left of the source's loop is short, unless a run-time check fails or the plan is to stay scalar."""
        may_be_long = built is None or site.requirements or site.distances
        if site not in self._marks:
            self._marks[site] = self._metadata.loop(
                site.cycle.latches[0].terminator, _VECTORIZED, *[_NOT_UNROLLED] * (not may_be_long)
            )
        return self._marks[site]

    def _is_touched(self, block: Block) -> bool:
        return block in self._entries or any(each in self._joins for each in block.predecessors)

    def _targets(self, block: Block, site: Site | None) -> Mapping[str, str]:
        outside = [each for each in block.successors if not (site and each in site.cycle)]
        if block in self._joins:
            return {each.name: self._joins[block] for each in outside}
        return {each.name: self._entries[each] for each in outside if each in self._entries}

    def _edges(self, phi: Instruction, results: Mapping[str, str], *, inside: bool | None = None) -> list[str]:
        """Its edges as they now run; with `inside`, only those from its own loop, or only the others."""
        site = self._site_of.get(phi.block)
        edges = []
        for value, source in zip(phi.operands, phi.blocks, strict=True):
            is_inside = bool(site and source in site.cycle)
            if inside in (None, is_inside):
                origin = source.name if is_inside else self._joins.get(source, source.name)
                edges.append(f"[ {results.get(value.name, value.name)}, {origin} ]")
        return edges

    def _phi(self, phi: Instruction, site: Site | None, built: Built | None, results: Mapping[str, str]) -> str:
        head, _, rest = phi.text.partition(f"{phi.type} [")
        attachments = "".join(re.findall(r", ![-\w.]+ !\d+", rest))
        if site and built and built.resume and phi.block is site.cycle.header:
            resumed = built.resume.values[phi].name
            edges = [
                f"[ {results.get(resumed, resumed)}, {built.resume.block.name} ]",
                *self._edges(phi, results, inside=True),
            ]
        else:
            edges = self._edges(phi, results)
        return f"  {head}{phi.type} {', '.join(edges)}{attachments}"

    def _plan(self, site: Site, built: Built) -> list[str]:
        cycle, latch = site.cycle, site.cycle.latches[0]
        location = attachment(latch.terminator, "dbg")
        placed = [f"!dbg {location}"] if location else []
        jumps = {built.resume.block: cycle.header.name} if built.resume else {}
        jumps |= {built.done.block: self._joins[latch]} if built.done else {}
        lines = []
        for block in built.function.blocks:
            lines.append(f"{block.name[1:]}:")
            for phi in () if block.index else phis(cycle.header):
                if entry_value(phi, cycle).name == entry_name(phi):
                    edges = self._edges(phi, self._results, inside=False)
                    lines.append(f"  {entry_name(phi)} = phi {phi.type} {', '.join(edges)}")
            for each in (each for each in block.instructions if each.intrinsic != "fake.use"):
                text = (
                    f"br label {jumps[block]}"
                    if each.opcode == "ret"
                    else renamed(print_instruction(each), self._results)
                )
                marks = (
                    [self._metadata.loop(latch.terminator, _VECTORIZED, _NOT_UNROLLED)] if each in built.latches else []
                )
                lines.append(", ".join([f"  {text}", *placed, *marks]))
        if built.done:
            lines.append(f"{self._joins[latch][1:]}:")
            for old, new in built.done.values.items():
                edges = [f"[ {self._results.get(new.name, new.name)}, {built.done.block.name} ]"]
                edges += [f"[ {old.name}, {latch.name} ]"] * bool(built.resume)
                lines.append(f"  {self._results[old.name]} = phi {old.type} {', '.join(edges)}")
            [exit_block] = (each for each in latch.successors if each not in cycle)
            lines.append(f"  br label {self._entries.get(exit_block, exit_block.name)}")
        return lines
