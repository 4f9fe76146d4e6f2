"""Put the chosen forms into the module."""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.ir.bodies import FunctionEditor
from costmodel.ir.builder import Builder
from costmodel.ir.editing import Editor
from costmodel.ir.types import I1
from costmodel.ir.values import Instruction, Module, Value
from costmodel.vectorize.wave.decide import Decision
from costmodel.vectorize.wave.demand import LANE_BY_LANE
from costmodel.vectorize.wave.forms import is_first_lane
from costmodel.vectorize.wave.moves import MOVES, Writer, moved_operand
from costmodel.vectorize.wave.site import WaveSite


def rewrite(module: Module, decisions: Sequence[Decision]) -> str:
    """The verified text. One site's total may be another's input, so all new code is in before any old goes."""
    editor = Editor(module)
    replaced: dict[FunctionEditor, dict[Instruction, Value]] = {}
    for decision in (each for each in decisions if each.is_rewritten):
        site, writer = decision.site, decision.chosen.writer
        edit = editor.function(site.wave.function)
        new = replaced.setdefault(edit, {})
        if writer is None:
            for call, quicker in site.cheaper:
                new[edit.own(call)] = _inline(edit, quicker, moved_operand(call), call)
        elif site.value:
            result = _inline(edit, writer, site.value, site.place or site.root)
            if site.written_as == "atomic":
                _once_a_wave(edit, site, result)
            else:
                new[edit.own(site.root)] = result
    for edit, new in replaced.items():
        for old, value in new.items():
            edit.replace_uses(old, value)
        edit.erase_unused(new, lambda each: each.op in LANE_BY_LANE or each.op in MOVES or ".mbcnt." in each.op)
    return editor.verified()


def _inline(edit: FunctionEditor, writer: Writer, value: Value, before: Instruction) -> Value:
    """A condition is passed as it is, so that a ballot can take it."""
    given = value.arguments[0] if value.op == "zext" and value.arguments[0].type == I1 else value
    build = Builder("form", prefix="wave")
    argument = build.argument(given.type, "%in")
    build.ret(writer(build, argument if given is value else build.resize(argument, value.type)))
    return edit.inline(build.finish(), {argument: edit.own(given)}, edit.own(before))[0]


def _once_a_wave(edit: FunctionEditor, site: WaveSite, total: Value) -> None:
    atomic = edit.own(site.root)
    is_first = _inline(edit, lambda build, _: is_first_lane(build, site), site.root.operands[1], site.root)
    edit.set_operands(atomic, [atomic.operands[0], total])
    head = atomic.block
    once = edit.split_block(atomic, "%wave.first")
    edit.branch(head, [once, edit.split_block(once.instructions[1], "%wave.done")], is_first)
