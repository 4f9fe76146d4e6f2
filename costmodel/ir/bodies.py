"""Edit the body of one function: replace uses, split edges, and clone, insert and erase instructions and blocks.

Edits keep `users`, `predecessors` and `successors` true, but not `index`. An instruction keeps all of its text that
they do not touch, such as attributes and metadata, and the debug records before it. `ir.editing` has an example.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from costmodel.ir.constants import poison
from costmodel.ir.grammar import Parsed
from costmodel.ir.metadata import attachments, detached
from costmodel.ir.parser import ATTACHMENTS, LOCAL_OR_STRING
from costmodel.ir.printer import print_instruction
from costmodel.ir.tokens import Tokens
from costmodel.ir.values import (
    CALLS,
    Argument,
    Block,
    Details,
    Function,
    Instruction,
    Local,
    Value,
)

Part = TypeVar("Part", bound=Value | Block)
Copies = dict[Any, Any]
"""For values and blocks, what stands in their place."""

_RECORD = "    #dbg_"


@dataclass(eq=False)
class _Record:
    """A debug record, which says what a variable of the source holds. It is no use of its values."""

    text: str
    values: dict[str, Value]
    """By their names in the text."""
    block: Block


class FunctionEditor:
    """Its methods take the copies that `own` gives, and new objects that it has made."""

    def __init__(self, original: Function) -> None:
        arguments = [Argument(each.type, each.name, each.index, each.attributes) for each in original.arguments]
        self.function = replace(original, arguments=arguments, blocks=[])
        self.erased_intrinsics: set[str] = set()
        self._names = {each.name for each in arguments}
        self._spelled: dict[Instruction, list[str]] = {}
        """The names that an instruction's `text` has for its operands and blocks. None, if it is to be printed anew."""
        self._records: dict[Instruction, list[_Record]] = defaultdict(list)
        self._described: dict[Value, list[_Record]] = defaultdict(list)
        self._numbers = itertools.count()
        self._copies: Copies = dict(zip(original.arguments, arguments, strict=True))
        self._clone_blocks(original.blocks, self._copies, 0, lambda name: name)
        self._named = {each.name: copy for each, copy in self._copies.items()}
        self._names.update(self._named)
        lines = original.module.lines
        for instruction in original.instructions():
            start, own = instruction.line, self.own(instruction)
            while lines[start - 1].startswith(_RECORD):
                start -= 1
            for text in lines[start : instruction.line]:
                names = self._named.keys() & LOCAL_OR_STRING.findall(text)
                self._add_record(own, text, {name: self._named[name] for name in names})

    def own(self, original: Part) -> Part:
        """The copy of a value or block of the function. Anything else stands for itself."""
        found: Part = self._copies.get(original, original)
        return found

    def named(self, name: str) -> Value:
        """The copy of the value that had this name."""
        found: Value = self._named[name]
        return found

    def _fresh(self, name: str) -> str:
        """LLVM wants numbered names in order, so nothing new gets one."""
        stem = name if re.fullmatch(r"%[-a-zA-Z$._][-\w.$]*", name, re.ASCII) else "%copy"
        name = stem
        while name in self._names:
            name = f"{stem}.{next(self._numbers)}"
        self._names.add(name)
        return name

    def _add_record(self, before: Instruction, text: str, values: dict[str, Value]) -> None:
        self._records[before].append(record := _Record(text, values, before.block))
        for value in values.values():
            self._described[value].append(record)

    def _copy(self, model: Instruction, block: Block, rename: Callable[[str], str]) -> Instruction:
        made = Instruction(model.name and rename(model.name), model.details, model.text, block, 0, 0)
        if model in self._spelled:
            self._spelled[made] = self._spelled[model]
        elif model.text:
            self._spelled[made] = _names(model)
        return made

    def _link(self, made: Instruction, model: Instruction, copies: Copies) -> None:
        self.set_operands(made, [copies.get(each, each) for each in model.operands])
        self.set_blocks(made, [copies.get(each, each) for each in model.blocks])
        for record in self._records.get(model, ()):
            self._add_record(made, record.text, {name: copies.get(each, each) for name, each in record.values.items()})

    def _clone_blocks(self, blocks: Sequence[Block], copies: Copies, at: int, rename: Callable[[str], str]) -> None:
        made = [Block(rename(each.name), self.function) for each in blocks]
        models = [
            [each for each in block.instructions if each.text or each.intrinsic != "fake.use"] for block in blocks
        ]
        for block, copy, own in zip(blocks, made, models, strict=True):
            copy.instructions = [self._copy(each, copy, rename) for each in own]
            copies.update(zip([block, *own], [copy, *copy.instructions], strict=True))
        for model in itertools.chain(*models):
            self._link(copies[model], model, copies)
        self.function.blocks[at:at] = made

    def clone_blocks(self, blocks: Sequence[Block], copies: Copies, before: Block) -> None:
        """Blocks of this function or of a builder's. `copies` says what outside values become, and gains the clones."""
        self._clone_blocks(blocks, copies, self.function.blocks.index(before), self._fresh)

    def clone(
        self, models: Iterable[Instruction], copies: Copies, before: Instruction, rename: Callable[[str], str] = str
    ) -> list[Instruction]:
        """The same for instructions, operands first. Those from a builder take the place of `before` in the source."""
        made = []
        for model in (each for each in models if each.text or each.intrinsic != "fake.use"):
            copies[model] = clone = self._copy(model, before.block, lambda name: self._fresh(rename(name)))
            self._link(clone, model, copies)
            made.append(clone)
        self.locate([each for each in made if not each.text], before)
        at = before.block.instructions.index(before)
        before.block.instructions[at:at] = made
        return made

    def inline(self, built: Function, arguments: Mapping[Any, Value], before: Instruction) -> list[Value]:
        """The code of a builder's function of one block. Returns what that returns, if anything."""
        copies: Copies = dict(arguments)
        *body, end = built.instructions()
        self.clone(body, copies, before)
        return [copies.get(each, each) for each in end.operands]

    def add(
        self,
        details: Details,
        operands: Sequence[Value],
        before: Instruction,
        name: str = "",
        blocks: Sequence[Block] = (),
    ) -> Instruction:
        """A new instruction. It needs a `name` if it has a result."""
        model = Instruction(name, details, "", before.block, 0, 0)
        model.operands, model.blocks = list(operands), tuple(blocks)
        return self.clone([model], {}, before)[0]

    def add_phi(self, block: Block, name: str, incoming: Sequence[tuple[Value, Block]]) -> Instruction:
        values, sources = zip(*incoming, strict=True)
        first = next(each for each in block.instructions if each.opcode != "phi")
        return self.add(Details("phi", values[0].type), values, first, name, sources)

    def add_block(self, name: str, target: Block, before: Block) -> Block:
        """One that only jumps to `target`, whose phis are left to the caller."""
        block = Block(self._fresh(name), self.function)
        self.function.blocks.insert(self.function.blocks.index(before), block)
        block.instructions.append(Instruction("", Details("br"), "", block, 0, 0))
        self.set_blocks(block.terminator, [target])
        return block

    def branch(self, block: Block, targets: Sequence[Block], test: Value | None = None) -> None:
        """Make a `br` of its terminator. The phis of the old and new targets are left to the caller."""
        end = block.terminator
        end.opcode, end.details = "br", Details("br")
        self.set_operands(end, [test] if test else [])
        self.set_blocks(end, targets)

    def set_operands(self, instruction: Instruction, operands: Sequence[Value]) -> None:
        for each in instruction.operands:
            if isinstance(each, Local):
                each.users.remove(instruction)
        instruction.operands = list(operands)
        for each in operands:
            if isinstance(each, Local):
                each.users.append(instruction)

    def set_blocks(self, instruction: Instruction, blocks: Sequence[Block]) -> None:
        """A phi's sources, or a terminator's targets."""
        if instruction.opcode != "phi" and (blocks or instruction.blocks):
            source = instruction.block
            for each in source.successors:
                each.predecessors.remove(source)
            source.successors = list(dict.fromkeys(blocks))
            for each in source.successors:
                each.predecessors.append(source)
        instruction.blocks = tuple(blocks)

    def set_incoming(self, phi: Instruction, incoming: Sequence[tuple[Value, Block]]) -> None:
        self.set_operands(phi, [value for value, _ in incoming])
        self.set_blocks(phi, [block for _, block in incoming])

    def replace_uses(self, old: Local, new: Value, only: Callable[[Instruction], bool] = lambda _: True) -> None:
        """In the users for which `only` holds. A debug record goes with the terminator of its block."""
        for user in [each for each in dict.fromkeys(old.users) if each is not new and only(each)]:
            self.set_operands(user, [new if each is old else each for each in user.operands])
        for record in [each for each in self._described.get(old, ()) if only(each.block.terminator)]:
            record.values = {name: new if each is old else each for name, each in record.values.items()}
            self._described[new].append(record)

    def clone_loop(self, blocks: Sequence[Block], entry: Block, starts: Sequence[Value]) -> Copies:
        """A second version of a loop, header first, which `entry` enters with `starts`. Both have the same exits."""
        copies: Copies = {}
        self.clone_blocks(blocks, copies, blocks[0])
        self.branch(entry, [copies[blocks[0]]])
        clones = {copies[each] for each in blocks}
        for phi, start in zip(copies[blocks[0]].phis, starts, strict=True):
            self.set_incoming(phi, [(start, entry), *(pair for pair in phi.incoming if pair[1] in clones)])
        for target in dict.fromkeys(each for block in blocks for each in block.successors if each not in blocks):
            for phi in target.phis:
                again = [(copies.get(value, value), copies[block]) for value, block in phi.incoming if block in blocks]
                self.set_incoming(phi, [*phi.incoming, *again])
        for value in (each for block in blocks for each in block.instructions if each.name):
            self._join(value, {each: copies[value] if each in clones else value for each in (*blocks, *clones)})
        return copies

    def _join(self, old: Instruction, at_end: dict[Block, Value]) -> None:
        """Mend the uses of a value that now has several definitions, with a phi in each block on the way to them."""
        inside, pending = set(at_end), list[Instruction]()

        def value_in(block: Block) -> Value:
            if block not in at_end and block.predecessors:
                pending.append(phi := self.add_phi(block, old.name, [(poison(old.type), block)]))
                at_end[block] = phi
            return at_end.get(block) or poison(old.type)

        for user in [each for each in dict.fromkeys(old.users) if each.block not in inside]:
            places = user.blocks if user.opcode == "phi" else [user.block] * len(user.operands)
            pairs = zip(user.operands, places, strict=True)
            self.set_operands(user, [value_in(place) if each is old else each for each, place in pairs])
        for phi in pending:  # It grows meanwhile.
            sources = (each for each in phi.block.predecessors for _ in range(each.terminator.blocks.count(phi.block)))
            self.set_incoming(phi, [(value_in(each), each) for each in sources])
        for record in (each for each in self._described.get(old, ()) if each.block not in inside):
            known = at_end.get(record.block) or poison(old.type)
            record.values = {name: known if each is old else each for name, each in record.values.items()}

    def move(self, instructions: Sequence[Instruction], before: Instruction) -> None:
        """Their debug records go, since those may describe values that are not yet computed there."""
        for each in instructions:
            each.block.instructions.remove(each)
            each.block = before.block
            each.name = self._fresh(each.name) if each.name[1:].isdigit() else each.name  # Numbers must rise.
            self._records.pop(each, None)
        at = before.block.instructions.index(before)
        before.block.instructions[at:at] = instructions

    def take_name(self, new: Instruction, old: Instruction) -> None:
        """`old` is to be erased, and `new` stands just before it."""
        new.name, old.name = old.name, new.name

    def split_block(self, first: Instruction, name: str) -> Block:
        """Move `first` and all that follows it to a new block, to which its own then jumps."""
        head, blocks = first.block, self.function.blocks
        tail, end, at = self.add_block(name, head, head), head.terminator, head.instructions.index(first)
        blocks.remove(tail)
        blocks.insert(blocks.index(head) + 1, tail)
        jump, targets = tail.terminator, end.blocks
        for each in (jump, end):
            self.set_blocks(each, ())
        head.instructions[at:], tail.instructions = [jump], head.instructions[at:]
        jump.block = head
        for each in tail.instructions:
            each.block = tail
        self.set_blocks(jump, [tail])
        self.set_blocks(end, targets)
        for phi in (phi for target in tail.successors for phi in target.phis):
            self.set_blocks(phi, [tail if each is head else each for each in phi.blocks])
        return tail

    def split_edge(self, source: Block, target: Block, name: str) -> Block:
        return self.split_predecessors(target, [source], name)

    def split_predecessors(self, target: Block, sources: Collection[Block], name: str) -> Block:
        """A new block through which all the edges from `sources` to `target` run. It gets phis where they differ."""
        middle = self.add_block(name, target, target)
        for phi in target.phis:
            moved = [pair for pair in phi.incoming if pair[1] in sources]
            is_one = len({value.name for value, _ in moved}) == 1
            value = moved[0][0] if is_one else self.add_phi(middle, f"{middle.name}.{len(middle.phis)}", moved)
            self.set_incoming(phi, [(value, middle), *(pair for pair in phi.incoming if pair[1] not in sources)])
        for end in [each.terminator for each in sources]:
            self.set_blocks(end, [middle if each is target else each for each in end.blocks])
        return middle

    def erase(self, instructions: Collection[Instruction]) -> None:
        """Nothing else may use them. A variable of the source that one held is shown as optimized out."""
        gone = set(instructions)
        for operand in {operand for each in instructions for operand in each.operands if isinstance(operand, Local)}:
            operand.users[:] = [user for user in operand.users if user not in gone]
        for each in instructions:
            each.operands = []
            self.erased_intrinsics.update([each.details.callee] if each.intrinsic else ())
            for record in self._described.pop(each, ()):
                record.values = {name: poison(v.type) if v is each else v for name, v in record.values.items()}
        for block in {each.block for each in gone}:
            for each, following in itertools.pairwise(block.instructions):
                if each in gone and each in self._records:
                    self._records[following][:0] = self._records.pop(each)
            block.instructions = [each for each in block.instructions if each not in gone]

    def erase_unused(self, roots: Iterable[Instruction], is_pure: Callable[[Instruction], bool]) -> None:
        """Erase `roots`, and then each pure operand that has lost its last user."""
        gone, lost = dict.fromkeys(roots), Counter[Value]()
        for instruction in (pending := list(gone)):  # It grows meanwhile.
            for each in instruction.operands:
                lost[each] += 1
                if (
                    isinstance(each, Instruction)
                    and lost[each] == len(each.users)
                    and each not in gone
                    and is_pure(each)
                ):
                    gone[each] = None
                    pending.append(each)
        self.erase(gone)

    def erase_blocks(self, blocks: Collection[Block]) -> None:
        """Nothing else may lead to them. Their successors' phis forget them."""
        for block in blocks:
            for phi in (phi for each in block.successors if each not in blocks for phi in each.phis):
                self.set_incoming(phi, [pair for pair in phi.incoming if pair[1] is not block])
            self.set_blocks(block.terminator, ())
        self.erase([each for block in blocks for each in block.instructions])
        self.function.blocks = [each for each in self.function.blocks if each not in blocks]

    def attach(self, instruction: Instruction, kind: str, node: str) -> None:
        """`!kind node`, in place of any that it has."""
        self.detach(instruction, [kind])
        instruction.text += f", !{kind} {node}"

    def detach(self, instruction: Instruction, kinds: Container[str]) -> None:
        instruction.text = detached(instruction.text, kinds)

    def locate(self, instructions: Iterable[Instruction], like: Instruction) -> None:
        """Give them the place that `like` has in the source."""
        if location := attachments(like).get("dbg"):
            for each in instructions:
                self.attach(each, "dbg", location)

    def drop_flags(self, instruction: Instruction, flags: Collection[str]) -> None:
        """Promises such as `nsw`, or a call's `tail`."""
        if not instruction.flags.isdisjoint(flags):
            instruction.details = replace(instruction.details, flags=instruction.flags.difference(flags))
            if instruction.opcode not in CALLS:
                self._spelled[instruction] = []

    def lines(self) -> list[str]:
        """Of the body."""
        lines = []
        for block in self.function.blocks:
            lines.append(f"{block.name[1:]}:")
            for each in block.instructions:
                for record in self._records.get(each, ()):
                    lines.append(_renamed(record.text, {name: value.name for name, value in record.values.items()}))
                lines.append("  " + self._text(each))
        return lines

    def _text(self, instruction: Instruction) -> str:
        text, old = instruction.text, self._spelled.get(instruction)
        if not old or instruction.opcode in ("phi", "br", "switch"):
            attached = ATTACHMENTS.search(text)
            return print_instruction(instruction) + (attached[0] if attached else "")
        new, rest = _names(instruction), text.removeprefix(f"{old[0]} = ")
        rest = rest if "tail" in instruction.flags else rest.removeprefix("tail ")
        if old == new:
            return f"{new[0]} = " * bool(new[0]) + rest
        names, types = dict(zip(old[1:], new[1:], strict=True)), self.function.module.types
        assert all(before == after or before[0] == "%" for before, after in zip(old, new, strict=True))
        are_types = Parsed(Tokens(ATTACHMENTS.sub("", rest), types)).tokens.type_slots if types.keys() & names else ()
        return f"{new[0]} = " * bool(new[0]) + _renamed(rest, names, are_types)


def _names(instruction: Instruction) -> list[str]:
    return [
        instruction.name,
        *[each.name for each in instruction.operands],
        *[each.name for each in instruction.blocks],
    ]


def _renamed(text: str, names: Mapping[str, str], are_types: Collection[int] = ()) -> str:
    """`are_types` counts among the `%` names, since a type and a value may have the same."""
    slots = itertools.count()
    return LOCAL_OR_STRING.sub(
        lambda found: names.get(found[0], found[0]) if found[1] and next(slots) not in are_types else found[0], text
    )
