"""Put plans into a module.

A plan's blocks stand before its loop, which is deleted unless the plan hands trips over to it. A plan that can do all
the trips meets the loop's exit in a block of its own, whose phis then stand for the loop's results. An outer loop
whose sums are carried as vectors gets such a block too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from costmodel.analysis.cycles import Cycle
from costmodel.ir import constants
from costmodel.ir.bodies import Copies
from costmodel.ir.editing import Editor, verified
from costmodel.ir.values import Block, Function, Instruction, Module, Value
from costmodel.vectorize.loop.decide import LoopDecision, LoopPlans
from costmodel.vectorize.loop.find.lifting import entry_name, name_prefix
from costmodel.vectorize.loop.site import LoopSite
from costmodel.vectorize.loop.writing.carrying import Carried
from costmodel.vectorize.loop.writing.function import Built
from costmodel.vectorize.reduction.hints import ALIGNED, NOT_UNROLLED, VECTORIZED, mark_loop, planned_node

_WEIGHTS = ("i32 127", "i32 1")
"""Of the likely and the unlikely way of a branch."""
_SHORT_FIRST = ("i32 3", "i32 2")
"""Of the way that short inputs take and the other. Only they feel a taken branch, so they should fall through."""


def rewrite_loops(module: Module, decisions: LoopPlans | Iterable[LoopDecision]) -> str:
    """The module with each loop's chosen plan, verified and printed by LLVM."""
    return verified(splice(module, decisions.loops if isinstance(decisions, LoopPlans) else decisions), module)


def splice(module: Module, decisions: Iterable[LoopDecision]) -> str:
    """The same, not yet verified."""
    return splice_built(module, [(each.site, each.chosen.built) for each in decisions if each.is_rewritten])


def splice_built(module: Module, choices: Iterable[tuple[LoopSite, Built | None]]) -> str:
    """A loop for which nothing is built is kept scalar."""
    editor, by_function = Editor(module), defaultdict[Function, list[tuple[LoopSite, Built | None]]](list)
    for site, built in choices:
        by_function[site.function].append((site, built))
    for function, own in by_function.items():
        _Splicer(editor, function).apply(own)
    return editor.text()


class _Splicer:
    def __init__(self, editor: Editor, function: Function) -> None:
        self._editor, self._edit = editor, editor.function(function)
        self._results: dict[Value, Instruction] = {}
        """For a value of a planned loop, the phi that stands for it outside."""

    def apply(self, choices: list[tuple[LoopSite, Built | None]]) -> None:
        """All plans go in before any result is replaced, since one plan may use the result of another's loop."""
        edit, plans = self._edit, [(site, built) for site, built in choices if built]
        for site, built in choices:  # A loop that runs only whole is left to LLVM, and one that runs the rest is short.
            is_rest = built is not None and built.is_resumed
            properties = [VECTORIZED] * (not built or is_rest or built.declines_few) + [NOT_UNROLLED] * is_rest
            mark_loop(self._editor, site.cycle, planned_node(self._editor, site.cycle, *properties))
        inserted = [self._insert(site.cycle, built) for site, built in plans]
        for site, built in plans:
            for old in map(edit.own, built.done.values if built.done else ()):
                self._replace_outside(site.cycle, old, self._results[old], self._results[old].block)
        rows = [
            (site.cycle.parent, built.carried, copies) for (site, built), copies in zip(plans, inserted, strict=True)
        ]
        nests = [(outer, carried, copies) for outer, carried, copies in rows if outer and carried]
        for outer, carried, copies in sorted(nests, key=lambda each: (-each[0].end, each[0].depth)):
            self._carry(outer, carried, copies)
        for (site, built), copies in zip(plans, inserted, strict=True):
            for each in (*site.may_wrap, *(built.carried.steps if built.carried else ())):
                edit.drop_flags(edit.own(each), ("nuw", "nsw", "nneg"))
            if not built.resume:
                edit.erase_blocks(self._blocks(site.cycle))
            elif built.is_resumed and built.declines:
                self._version(site, built, copies)

    def _version(self, site: LoopSite, built: Built, plan: Copies) -> None:
        """Inputs that a plan declines get a loop of their own, so that they pay for none of its registers."""
        edit, cycle, header = self._edit, site.cycle, self._edit.own(site.cycle.header)
        assert built.resume
        source = plan[built.resume.block]
        entry = edit.split_predecessors(source, [plan[each].block for each in built.declines], f"{source.name}.whole")
        starts = [phi.operands[phi.blocks.index(source)] for phi in header.phis]
        given: dict[Value, Value] = {phi: phi.operands[phi.blocks.index(entry)] for phi in source.phis}
        for phi in source.phis:
            edit.set_incoming(phi, [pair for pair in phi.incoming if pair[1] is not entry])
        copies = edit.clone_loop(self._blocks(cycle), entry, [given.get(each, each) for each in starts])
        node = planned_node(
            self._editor, cycle, *[ALIGNED] * bool(site.memory.paged), *[VECTORIZED] * built.declines_few
        )
        for latch in cycle.latches:
            edit.attach(copies[edit.own(latch.terminator)], "llvm.loop", node)

    def _blocks(self, cycle: Cycle) -> list[Block]:
        return list(map(self._edit.own, cycle.blocks))

    def _replace_outside(self, cycle: Cycle, old: Instruction, new: Value, but: Block) -> None:
        inside = {*self._blocks(cycle), but}
        self._edit.replace_uses(old, new, lambda user: user.block not in inside)

    def _split_exit(self, cycle: Cycle, name: str) -> Block:
        latch, header = self._edit.own(cycle.latches[0]), self._edit.own(cycle.header)
        [target] = (each for each in latch.successors if each is not header)
        return self._edit.split_edge(latch, target, name)

    def _insert(self, cycle: Cycle, built: Built) -> Copies:
        edit, stem, inside = self._edit, "%" + name_prefix(cycle.header), self._blocks(cycle)
        header, latch = edit.own(cycle.header), edit.own(cycle.latches[0])
        before = edit.split_predecessors(header, [each for each in header.predecessors if each not in inside], stem)
        given: dict[str, Value] = {entry_name(phi): edit.own(phi).operands[0] for phi in cycle.header.phis}
        given |= {each.before.name: each.before for each in built.carried.sums} if built.carried else {}
        copies: Copies = {each: given.get(each.name) or edit.named(each.name) for each in built.function.arguments}
        blocks = [each for each in built.function.blocks if each not in (built.carried or ())[:2]]
        if built.carried and built.done:
            copies[built.carried.row] = header  # Until `done` gets its real target.
        edit.clone_blocks(blocks, copies, header)
        edit.locate((each for block in blocks for each in copies[block].instructions), latch.terminator)
        for each in built.latches:
            edit.attach(copies[each], "llvm.loop", planned_node(self._editor, cycle, VECTORIZED, NOT_UNROLLED))
        for branch in (block.terminator for block in blocks if block.terminator.operands):
            test = branch.operands[0]
            is_inverted = test.op == "xor" and test.arguments[1].number == 1
            if (test := test.arguments[0] if is_inverted else test) in built.likely:
                weights = _WEIGHTS[:: 1 if built.expected[test] != is_inverted else -1]
                edit.attach(copies[branch], "prof", self._editor.node('!"branch_weights"', *weights))
            elif branch in built.declines and built.resume:
                weights = _SHORT_FIRST[:: 1 if branch.blocks[0] is built.resume.block else -1]
                edit.attach(copies[branch], "prof", self._editor.node('!"branch_weights"', *weights))
        edit.branch(before, [copies[blocks[0]]])
        if built.resume:
            edit.branch(source := copies[built.resume.block], [header])
            for phi, value in built.resume.values.items():
                edit.set_incoming(edit.own(phi), [(copies.get(value, value), source), *edit.own(phi).incoming[1:]])
        if built.done:
            join = self._split_exit(cycle, f"{stem}.join")
            edit.branch(source := copies[built.done.block], [join])
            for number, (old, value) in enumerate(built.done.values.items()):
                edges = [(copies.get(value, value), source), (edit.own(old), latch)]
                self._results[edit.own(old)] = edit.add_phi(join, f"{join.name}.{number}", edges)
        return copies

    def _carry(self, outer: Cycle, carried: Carried, copies: Copies) -> None:
        """Where several loops add to one sum, each total starts from another's. Later nests must come first."""
        edit = self._edit
        header, latch = edit.own(outer.header), edit.own(outer.latches[0])
        copies |= {key: self._results[value] for key, value in copies.items() if value in self._results}
        sources = [each for each in header.predecessors for _ in range(each.terminator.blocks.count(header))]
        for each in carried.sums:
            edges = [(constants.zero(each.after.type), source) for source in sources]
            copies[each.before] = edit.add_phi(header, each.before.name, edges)
        edit.clone(carried.row.instructions[:-1], copies, latch.terminator)
        end = self._split_exit(outer, carried.end.name)
        edit.locate(end.instructions, latch.terminator)
        edit.clone(carried.end.instructions[:-1], copies, end.terminator)
        for update, before, after, total in carried.sums:
            phi, old = copies[before], edit.own(update)
            edit.set_incoming(phi, [(copies[after] if at is latch else value, at) for value, at in phi.incoming])
            self._replace_outside(outer, self._results.get(old, old), copies[total], end)
