"""Put chosen forms into a module.

The new instructions are those of the function that was priced, with the user's names for its arguments. They stand just
before the root, whose name the result takes. If memory is written on the way there, a new load stands where the last
of its scalars was read. Then whatever has lost its last user is deleted.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from costmodel.ir.bodies import Copies, FunctionEditor
from costmodel.ir.editing import Editor, verified
from costmodel.ir.values import Details, Function, Instruction, Module
from costmodel.vectorize.slp.decide import Decision
from costmodel.vectorize.slp.lowering import Lowered
from costmodel.vectorize.slp.search import Variant, comes_after
from costmodel.vectorize.slp.sites import Site


def rewrite_module(module: Module, decisions: Iterable[Decision]) -> str:
    """The module with each site in its chosen form, verified and printed by LLVM."""
    return verified(splice(module, [(decision.site, decision.chosen) for decision in decisions]), module)


def splice(module: Module, choices: Iterable[tuple[Site, Variant]]) -> str:
    """The text with any variant for each site, not yet verified. Numbered values may have gaps between them."""
    editor, by_function = Editor(module), defaultdict[Function, list[tuple[Site, Variant]]](list)
    for site, variant in choices:
        if variant.results != site.results:
            by_function[site.root.block.function].append((site, variant))
    for function, own in by_function.items():
        _replace(editor.function(function), own)
    return editor.text()


def _replace(edit: FunctionEditor, choices: list[tuple[Site, Variant]]) -> None:
    """All forms go in before any root is replaced, since one may use the root of another."""
    numbers = itertools.count()
    inserted = [_insert(edit, site, variant.lowered, numbers) for site, variant in choices]
    roots = [edit.own(each) for site, _ in choices for each in site.replaced]
    scalars: list[Instruction] = []
    for (site, variant), copies in zip(choices, inserted, strict=True):
        last = site.replaced[-1]
        for node, extract in variant.extracts.items():
            if isinstance(scalar := node.origin, Instruction):
                later = {edit.own(user) for user in scalar.users if comes_after(user, last)}
                edit.replace_uses(edit.own(scalar), copies[variant.lowered.values[extract]], later.__contains__)
                scalars.append(edit.own(scalar))
        if result := copies.get(last):
            edit.take_name(result, edit.own(last))
            edit.replace_uses(edit.own(last), result)
    scopes = {site.scope for site, _ in choices}
    pure = {edit.own(value) for scope in scopes for value, node in scope.nodes.items() if node.op != "input"}
    edit.erase_unused([*roots, *(each for each in scalars if not each.users)], pure.__contains__)


def _insert(edit: FunctionEditor, site: Site, lowered: Lowered, numbers: Iterator[int]) -> Copies:
    """The clone of each value of the form, and for the root its new value."""
    last = site.replaced[-1]
    *body, end = lowered.build.function.instructions()
    new = [each for each in body if each not in lowered.originals and each.intrinsic != "fake.use"]
    copies: Copies = {value: edit.own(original) for value, original in lowered.originals.items()}
    for place, group in itertools.groupby(_places(new, lowered, site).items(), lambda pair: pair[1]):
        edit.clone([each for each, _ in group], copies, edit.own(place), lambda _: f"%slp.{next(numbers)}")
    edit.locate((copies[each] for each in new), last)
    for each, access in lowered.accesses.items():
        if each in copies:
            edit.locate([copies[each]], access.anchor)
            for kind, node in access.attachments:
                edit.attach(copies[each], kind, node)
    for result in end.operands:
        copies[last] = copies.get(result, result)
        if result in lowered.accesses or result not in new:  # Only what stands at the root can have its number.
            copies[last] = edit.add(Details("bitcast", result.type), [copies[last]], edit.own(last), "%slp")
    return copies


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
