"""Turn normalised IR into objects, without LLVM. Text from users goes through `reader` first.

Most lines of a module differ only in their names, so a line is parsed once for each *shape* (its text with
the `%` names taken out), and the result is reused.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from costmodel.errors import InputError, excerpt
from costmodel.ir.grammar import Parsed
from costmodel.ir.tokens import NAME, Reference, Tokens
from costmodel.ir.types import StructType
from costmodel.ir.values import (
    Argument,
    Block,
    Details,
    Function,
    GlobalVariable,
    Instruction,
    Local,
    Module,
    Value,
    plain_name,
)

_AROUND_LOCALS = re.compile(r"(%[-a-zA-Z0-9_.$]+)")
_METADATA = re.compile(r", !.*")
_UNUSUAL = re.compile(r'"|metadata|switch|invoke|landingpad|callbr')
"""What may hide a `%` or a `, !` in a line, or go on in the next."""
LOCAL_OR_STRING = re.compile(rf'(%{NAME})|"[^"]*"')
_RESULT = re.compile(rf"(%{NAME}) = ")
_DEFINITION = re.compile(rf"([%@!]{NAME}) = (.*)")
_GLOBAL = re.compile(r"(.*?)\b(global|constant|alias|ifunc) ")
_LABEL = re.compile(rf"({NAME}):")
ATTACHMENTS = re.compile(r"(?:, ![-\w.$\\]+ !\d+)+$")
ATTRIBUTE = re.compile(r'"([^"]*)"(?:="([^"]*)")?|(\w+)(?:\(([^)]*)\)|=(\w+))?')
_PROPERTIES = ("section", "partition", "comdat", "align", "gc", "prefix", "prologue", "personality")
CONTINUATION = ("    ", "  ]")
"""How the later lines of a `switch`, `invoke` or `landingpad` start."""


@dataclass(slots=True)
class _Shape:
    details: Details
    operands: list[Value]
    value_slots: list[tuple[int, int]]
    """The position of each operand that is a name, and that name's slot."""
    block_slots: tuple[int, ...]
    type_slots: tuple[int, ...]


_Unresolved = tuple[Instruction, _Shape, list[str], int]
"""The names that an instruction uses are in the list, from that position on."""


def parse_normalised(text: str, path: str = "<generated>", *, bodies: bool = True) -> Module:
    """Read IR that LLVM printed, or that we wrote in the same layout. It is not verified."""
    parser = _ModuleParser(Module(path, text.split("\n")))
    parser.guarded(parser.headers)
    if bodies:
        for function in parser.module.functions:
            parser.guarded(parser.body, function)
    else:
        parser.module.read_body = partial(parser.guarded, parser.body)
    return parser.module


def _without_result(text: str) -> tuple[str, str]:
    """The result's name, and what follows it up to the attached metadata."""
    name = ""
    if result := _RESULT.match(text):
        name, text = result[1], text[result.end() :]
    if ", !" in text and (attachments := ATTACHMENTS.search(text)):
        text = text[: attachments.start()]
    return name, text


def _take_apart(text: str) -> tuple[str, str, list[str]]:
    """The result's name, what identifies the shape, and the other `%` names."""
    name, rest = _without_result(text)
    if '"' not in rest:
        parts = _AROUND_LOCALS.split(rest)
        return name, "%".join(parts[::2]), parts[1::2]
    names = [local for local in LOCAL_OR_STRING.findall(rest) if local]
    return name, LOCAL_OR_STRING.sub(lambda found: "%" if found[1] else found[0], rest), names


def _properties(tokens: Tokens, symbol: str) -> Iterator[tuple[str, str]]:
    while tokens.peek in _PROPERTIES:
        if (name := tokens.take()) == "comdat":
            yield name, tokens.skip_group() if tokens.peek == "(" else f"(${symbol[1:]})"
        else:
            yield name, tokens.typed_value().typed if tokens.at_type() else tokens.take()


def _attachments(tokens: Tokens) -> tuple[tuple[str, str], ...]:
    found = []
    while tokens.peek[:1] == "!":
        found.append((tokens.take()[1:], tokens.take()))
    return tuple(found)


class _ModuleParser:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.shapes: dict[object, _Shape] = {}
        self.usual: dict[str, _Shape] = {}
        """The shapes that a whole line, split at its names, is enough to tell."""
        self.line = 0

    def guarded(self, step: Callable[..., None], *arguments: Function) -> None:
        try:
            step(*arguments)
        except InputError as error:
            raise LineError(error.message, self.module, self.line) from None
        except (ValueError, IndexError):  # The short cuts take LLVM's layout for granted.
            raise LineError(f"cannot read {excerpt(self.module.lines[self.line])}", self.module, self.line) from None

    def headers(self) -> None:
        module = self.module
        for line in self._top_level():
            self.line = line
            function = self._header()
            module.symbols[function.name] = function
            if function.is_definition:
                module.functions.append(function)

    def _top_level(self) -> list[int]:
        """Read all but the functions, and return where those start."""
        module = self.module
        headers = []
        for index, line in enumerate(module.lines):
            if line[:1] in " ;}":
                continue
            self.line = index
            if line.startswith(("define ", "declare ")):
                headers.append(index)
            elif line.startswith("attributes #"):
                group, _, body = line.removeprefix("attributes ").partition(" = ")
                module.definitions[group] = body
                module.attribute_groups[group] = {
                    key or word: value or argument or setting
                    for key, value, word, argument, setting in ATTRIBUTE.findall(body)
                }
            elif line.startswith('target triple = "'):
                module.triple = line.split('"')[1]
            elif line.startswith('target datalayout = "'):
                module.data_layout = line.split('"')[1]
            elif definition := _DEFINITION.match(line):
                self._definition(*definition.groups())
        return headers

    def _definition(self, name: str, body: str) -> None:
        if name[0] == "@":
            if found := _GLOBAL.match(body):
                self.module.globals[name] = GlobalVariable(name, tuple(found[1].split()), found[2], body[found.end() :])
            return
        (self.module.metadata if name[0] == "!" and name[1].isdigit() else self.module.definitions)[name] = body
        if name[0] == "%" and body != "type opaque":
            named = self.module.types.setdefault(name, StructType(name=name))
            literal = Tokens(body.removeprefix("type"), self.module.types).type()
            if isinstance(literal, StructType):
                named.fields, named.packed = literal.fields, literal.packed

    def _header(self) -> Function:
        tokens = Tokens(self.module.lines[self.line], self.module.types)
        tokens.take()
        keywords, attachments = [], _attachments(tokens)  # Those of a declaration come first.
        while not tokens.at_type():
            keywords.append(tokens.attribute())
        result, symbol = tokens.type(), tokens.take()
        tokens.expect("(")
        arguments: list[Argument] = []
        while tokens.peek not in (")", "..."):
            ty, attributes = tokens.type(), []
            while tokens.peek[:1] not in "%,)":
                attributes.append(tokens.attribute())
            name = tokens.take() if tokens.peek[:1] == "%" else f"%{len(arguments)}"
            arguments.append(Argument(ty, name, len(arguments), tuple(attributes)))
            tokens.accept(",")
        function = Function(
            symbol, self.module, result, arguments, tuple(keywords), {}, self.line, tokens.accept("...")
        )
        tokens.expect(")")
        while tokens.peek[:1] not in "!{" and tokens.peek not in _PROPERTIES:
            function.suffix += (word := tokens.attribute(),)
            function.attributes = self.module.attribute_groups.get(word, function.attributes)
        function.properties = dict(_properties(tokens, symbol))
        function.attachments = attachments or _attachments(tokens)
        return function

    def body(self, function: Function) -> None:
        lines, usual, first = self.module.lines, self.usual, function.line + 1
        parts = _AROUND_LOCALS.split(
            _METADATA.sub("", "\n".join(function.body_lines))
        )  # All lines at once, which is far quicker.
        keys, all_names, end = "\0".join(parts[::2]).split("\n"), parts[1::2], 0
        values: dict[str, Local] = {argument.name: argument for argument in function.arguments}
        unresolved: list[_Unresolved] = []
        # An entry block without a label has the first number that no argument took.
        numbers = [int(name[1:]) for name in values if name[1:].isascii() and name[1:].isdigit()]
        block = Block(f"%{max(numbers, default=-1) + 1}", function)
        function.blocks.append(block)
        instructions = block.instructions
        for index, key in enumerate(keys, first):
            start, names = end, all_names
            end += key.count("\0")
            if shape := usual.get(key):
                name, text = "", lines[index][2:]
                if key[2] == "\0":
                    name = names[start]
                    start += 1
                if shape.type_slots:
                    self.line = index
                    shape = self._find_shape(key, text, names[start:end])
            elif key[:2] != "  ":
                if key and (label := _LABEL.match(lines[index])):
                    if instructions:
                        block = Block("", function, len(function.blocks))
                        function.blocks.append(block)
                        instructions = block.instructions
                    block.name = "%" + label[1]
                continue
            elif key[2:3] in " ]":  # A continuation, or a debug record.
                continue
            else:
                self.line, start, text = index, 0, self._continued(index)
                name, exact, names = _take_apart(text)
                shape = self._find_shape(exact, text, names)
                if "\n" not in text and not _UNUSUAL.search(key):
                    usual[key] = shape
            instruction = values[name] = Instruction(name, shape.details, text, block, len(instructions), index)
            instructions.append(instruction)
            unresolved.append((instruction, shape, names, start))
        self._resolve(function, values, unresolved)

    def _continued(self, start: int) -> str:
        lines, end = self.module.lines, start + 1
        while end < len(lines) - 1 and lines[end].startswith(CONTINUATION) and lines[end][4:5] != "#":
            end += 1
        return "\n".join(lines[start:end])[2:]

    def _find_shape(self, key: object, text: str, names: list[str]) -> _Shape:
        shapes = self.shapes
        if key not in shapes:
            shapes[key] = self._shape(_without_result(text)[1])
        if slots := shapes[key].type_slots:  # Named types look like values, and are part of the shape.
            key = key, *[names[slot] for slot in slots]
            if key not in shapes:
                shapes[key] = self._shape(_without_result(text)[1])
        return shapes[key]

    def _shape(self, text: str) -> _Shape:
        parsed = Parsed(Tokens(text, self.module.types))
        slots = [(at, each.slot) for at, each in enumerate(parsed.operands) if isinstance(each, Reference)]
        return _Shape(
            parsed.details, parsed.operands, slots, tuple(parsed.block_slots), tuple(parsed.tokens.type_slots)
        )

    def _resolve(self, function: Function, values: dict[str, Local], unresolved: list[_Unresolved]) -> None:
        blocks = {block.name: block for block in function.blocks}
        for instruction, shape, names, start in unresolved:
            operands = instruction.operands
            operands += shape.operands
            try:
                for position, slot in shape.value_slots:
                    value = operands[position] = values[names[start + slot]]
                    value.users.append(instruction)
                if shape.block_slots:
                    instruction.blocks = tuple([blocks[names[start + slot]] for slot in shape.block_slots])
            except (KeyError, IndexError):
                self.line = instruction.line
                raise InputError(f"undefined name in {excerpt(instruction.text)}") from None
        for block in function.blocks:
            if not block.instructions:
                raise InputError(f"block {block.name} of {plain_name(function.symbol)} is empty")
            targets = block.instructions[-1].blocks
            block.successors = [*targets] if len(targets) < 2 else [*dict.fromkeys(targets)]
            for successor in block.successors:
                successor.predecessors.append(block)


class LineError(InputError):
    """An error at an index into the normalised lines, which `reader` turns into a line of the user's file."""

    def __init__(self, message: str, module: Module, index: int) -> None:
        super().__init__(message, module.path)
        self.module = module
        self.index = index
