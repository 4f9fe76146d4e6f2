"""Put chosen forms into a module's text. Every line that no form replaces stays as it is.

The new lines are those of the function that was priced, with the user's names for its arguments. They stand just
before the root, whose name the result takes. If memory is written on the way there, a new load stands where the last
of its scalars was read. Then whatever has lost its last user is deleted.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from costmodel.ir.locations import attachment
from costmodel.ir.printer import print_instruction, renamed
from costmodel.ir.values import Function, Instruction, Module, Value
from costmodel.vectorize.reduction.editing import verified
from costmodel.vectorize.slp.decide import Decision
from costmodel.vectorize.slp.lowering import Lowered
from costmodel.vectorize.slp.search import Variant, comes_after
from costmodel.vectorize.slp.sites import Site


def rewrite_module(module: Module, decisions: Iterable[Decision]) -> str:
    """The module with each site in its chosen form, verified and printed by LLVM."""
    return verified(splice(module, [(decision.site, decision.chosen) for decision in decisions]), module)


def splice(module: Module, choices: Iterable[tuple[Site, Variant]]) -> str:
    """The text with any variant for each site, not yet verified. Numbered values may have gaps between them."""
    editor = _Editor(module)
    for site, variant in choices:
        if variant.results != site.results:
            editor.replace(site, variant)
    return editor.text()


class _Editor:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.lines: list[str | None] = list(module.lines)
        self.before: dict[int, list[str]] = defaultdict(list)
        self.fresh: dict[Function, Iterator[str]] = {}
        self.pure: set[Value] = set()
        self.scopes: set[object] = set()
        self.gained: Counter[Value] = Counter()
        """How many uses each value has gained, or lost."""
        self.replaced: set[Instruction] = set()
        self.extracted: dict[Instruction, dict[Value, str]] = defaultdict(dict)
        """For a user, the new name of each of its operands that is now extracted from a vector."""

    def _fresh_names(self, function: Function) -> Iterator[str]:
        if function not in self.fresh:
            taken = {each.name for each in (*function.arguments, *function.instructions())}
            taken.update(block.name for block in function.blocks)
            self.fresh[function] = (name for number in itertools.count() if (name := f"%slp.{number}") not in taken)
        return self.fresh[function]

    def replace(self, site: Site, variant: Variant) -> None:
        last, lowered = site.replaced[-1], variant.lowered
        if site.scope not in self.scopes:
            self.scopes.add(site.scope)
            self.pure.update(value for value, node in site.scope.nodes.items() if node.op != "input")
        *body, end = variant.function.instructions()
        new = [each for each in body if each not in lowered.originals and each.intrinsic != "fake.use"]
        result = end.operands[0] if end.operands else None
        is_copied = result in lowered.accesses or result not in new  # Only the root's line can have its name.
        fresh = self._fresh_names(last.block.function)
        names = {value.name: original.name for value, original in lowered.originals.items() if value.name}
        names |= {
            each.name: last.name if each is result and not is_copied else next(fresh) for each in new if each.name
        }
        for instruction, place in _places(new, lowered, site).items():
            access, text = lowered.accesses.get(instruction), renamed(print_instruction(instruction), names)
            line = _line(text, access.anchor, access.attachments) if access else _line(text, last)
            self.before[place.line].append(line)
        if result and is_copied:
            copy = renamed(f"bitcast {result.typed} to {result.type}", names)
            self.before[last.line].append(_line(f"{last.name} = {copy}", last))
        used = (operand for instruction in (*new, end) for operand in instruction.operands)
        self.gained.update(lowered.originals[operand] for operand in used if operand in lowered.originals)
        for instruction in site.replaced:
            self.lines[instruction.line] = None
            self.replaced.add(instruction)
        for scalar, extract in variant.extracts.items():
            for user in scalar.origin.users if isinstance(scalar.origin, Instruction) else ():
                if comes_after(user, last) and scalar.origin:
                    self.extracted[user][scalar.origin] = names[lowered.values[extract].name]

    def text(self) -> str:
        for user, names in self.extracted.items():
            if user not in self.replaced:
                self.gained.subtract(operand for operand in user.operands if operand in names)
                spelled = {value.name: name for value, name in names.items()}
                for index in range(user.line, user.line + user.text.count("\n") + 1):
                    self.lines[index] = renamed(self.lines[index] or "", spelled)
        self._forget(self._delete_unused())
        lines = (line for index, old in enumerate(self.lines) for line in (*self.before.get(index, ()), old))
        return "\n".join(line for line in lines if line is not None)

    def _delete_unused(self) -> list[Instruction]:
        deleted: dict[Instruction, None] = {}
        lost = [operand for root in self.replaced for operand in root.operands]
        self.gained.subtract(lost)
        suspects = lost + [value for names in self.extracted.values() for value in names]
        while suspects:
            value = suspects.pop()
            if not isinstance(value, Instruction) or value not in self.pure or value in self.replaced:
                continue
            if value not in deleted and len(value.users) + self.gained[value] == 0:
                deleted[value] = None
                self.lines[value.line] = None
                lost = [operand for operand in value.operands if operand not in self.extracted.get(value, ())]
                self.gained.subtract(lost)
                suspects += lost
        return list(deleted)

    def _forget(self, deleted: list[Instruction]) -> None:
        """A variable whose value is gone is shown as optimized out, and an intrinsic that is gone is not declared."""
        gone: dict[Function, dict[str, str]] = defaultdict(dict)
        for instruction in deleted:
            gone[instruction.block.function][instruction.name] = "poison"
        for function, names in gone.items():
            for index in range(function.line, function.blocks[-1].terminator.line):
                if (line := self.lines[index] or "").startswith("    #dbg_"):
                    self.lines[index] = renamed(line, names)
        callees = {instruction.details.callee for instruction in (*deleted, *self.replaced)} - {""}
        new_lines = (line for lines in self.before.values() for line in lines)
        calls = "\n".join(line for line in (*self.lines, *new_lines) if line and "@llvm." in line and line[0] == " ")
        for callee in callees:
            if f"@{callee}(" not in calls and (declaration := self.module.symbols.get(callee)):
                self.lines[declaration.line] = None


def _places(new: list[Instruction], lowered: Lowered, site: Site) -> dict[Instruction, Instruction]:
    """The user's instruction before which each new one stands. A load's address goes with it."""
    last = site.replaced[-1]
    places = dict.fromkeys(new, last)
    for instruction in reversed(new):
        if (access := lowered.accesses.get(instruction)) and not site.scope.memory.is_quiet(access.anchor, last):
            places[instruction] = min(access.anchor, places[instruction], key=lambda place: place.index)
        for operand in instruction.operands:
            if (
                isinstance(operand, Instruction)
                and operand in places
                and places[instruction].index < places[operand].index
            ):
                places[operand] = places[instruction]
    return places


def _line(text: str, place: Instruction, attachments: Iterable[str] = ()) -> str:
    location = attachment(place, "dbg")
    return ", ".join([f"  {text}", *([f"!dbg {location}"] if location else []), *attachments])
