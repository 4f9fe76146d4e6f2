"""Put chosen forms into a module's text. Every line that no form replaces stays as it is.

New instructions stand just before the root, whose name the last of them takes. If memory is written on the
way there, a new load stands where the last of its scalars was read. Then whatever has lost its last user is deleted.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from costmodel.errors import InputError
from costmodel.ir.locations import attachment
from costmodel.ir.values import Function, Instruction, Module, Value
from costmodel.llvm import api
from costmodel.llvm.child import LlvmError
from costmodel.vectorize.slp import graph
from costmodel.vectorize.slp.decide import Decision
from costmodel.vectorize.slp.graph import Node
from costmodel.vectorize.slp.printing import Namer, fresh_names, instruction_text
from costmodel.vectorize.slp.search import Variant, comes_after
from costmodel.vectorize.slp.sites import Site

_NAME_OR_STRING = re.compile(r'%?"[^"]*"|%[-\w.$]+')


def rewrite_module(module: Module, decisions: Iterable[Decision]) -> str:
    """The module with each site in its chosen form, verified and printed by LLVM."""
    text = splice(module, [(decision.site, decision.chosen) for decision in decisions])
    try:
        printed = api.normalise(text)
    except LlvmError as error:
        raise InputError(f"a bug in costmodel: LLVM rejects the rewritten module ({error})", module.path) from None
    return printed.partition("\n")[2] if printed.startswith("; ModuleID") else printed


def splice(module: Module, choices: Iterable[tuple[Site, Variant]]) -> str:
    """The text with any variant for each site, not yet verified. Numbered values may have gaps between them."""
    editor = _Editor(module)
    for site, variant in choices:
        if variant.result is not site.result:
            editor.replace(site, variant)
    return editor.text()


class _Editor:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.lines: list[str | None] = list(module.lines)
        self.before: dict[int, list[str]] = defaultdict(list)
        self.namers: dict[Function, Namer] = {}
        self.pure: set[Value] = set()
        self.scopes: set[object] = set()
        self.gained: Counter[Value] = Counter()
        """How many uses each value has gained, or lost."""
        self.replaced: set[Instruction] = set()
        self.extracted: dict[Instruction, dict[Value, str]] = defaultdict(dict)
        """For a user, the new name of each of its operands that is now extracted from a vector."""

    def _namer(self, function: Function) -> Namer:
        if function not in self.namers:
            taken = {value.name for value in (*function.arguments, *function.instructions())}
            self.namers[function] = Namer(fresh_names("slp.", taken | {block.name for block in function.blocks}))
        return self.namers[function]

    def replace(self, site: Site, variant: Variant) -> None:
        root, result, namer = site.root, variant.result, self._namer(site.root.block.function)
        if site.scope not in self.scopes:
            self.scopes.add(site.scope)
            self.pure.update(value for value, node in site.scope.nodes.items() if node.op != "input")
        if result.origin or result.is_constant or result.access:
            result = Node("bitcast", result.type, (result,))
        nodes = graph.postorder([result, *variant.extracts.values()], lambda node: node.origin is not None)
        nodes = [node for node in nodes if not (node.origin or node.is_constant)]
        places = _places(nodes, site)
        is_used_again = any(result in node.operands for node in nodes)
        for node in nodes:
            self.gained.update(operand.origin for operand in node.operands if operand.origin)
            place = places[node]
            if (node is not result or is_used_again) and (line := namer.define(node, place)):
                access = node.access
                self.before[place.line].append(
                    _line(line, access.anchor, access.attachments) if access else _line(line, root)
                )
        self.lines[root.line] = _line(f"{root.name} = {instruction_text(result, namer)}", root)
        self.replaced.add(root)
        for scalar, extract in variant.extracts.items():
            for user in scalar.origin.users if isinstance(scalar.origin, Instruction) else ():
                if comes_after(user, root) and scalar.origin:
                    self.extracted[user][scalar.origin] = namer(extract)

    def text(self) -> str:
        for user, names in self.extracted.items():
            if user not in self.replaced:
                self.gained.subtract(operand for operand in user.operands if operand in names)
                renamed = {value.name: name for value, name in names.items()}
                for index in range(user.line, user.line + user.text.count("\n") + 1):
                    self.lines[index] = _renamed(self.lines[index] or "", renamed)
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
                    self.lines[index] = _renamed(line, names)
        callees = {instruction.details.callee for instruction in (*deleted, *self.replaced)} - {""}
        new_lines = (line for lines in self.before.values() for line in lines)
        calls = "\n".join(line for line in (*self.lines, *new_lines) if line and "@llvm." in line and line[0] == " ")
        for callee in callees:
            if f"@{callee}(" not in calls and (declaration := self.module.symbols.get(callee)):
                self.lines[declaration.line] = None


def _places(nodes: list[Node], site: Site) -> dict[Node, Instruction]:
    """The instruction before which each node stands. A load's address goes with it."""
    places = dict.fromkeys(nodes, site.root)
    for node in reversed(nodes):
        if node.access and not site.scope.memory.is_quiet(node.access.anchor, site.root):
            places[node] = node.access.anchor
        for operand in node.operands:
            if operand in places and places[node].index < places[operand].index:
                places[operand] = places[node]
    return places


def _line(text: str, place: Instruction, attachments: Iterable[str] = ()) -> str:
    location = attachment(place, "dbg")
    return ", ".join([f"  {text}", *([f"!dbg {location}"] if location else []), *attachments])


def _renamed(line: str, names: Mapping[str, str]) -> str:
    return _NAME_OR_STRING.sub(lambda found: names.get(found[0], found[0]), line)
