"""A cursor over one line of IR, which reads types and constants."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from itertools import pairwise

from costmodel import limits
from costmodel.errors import InputError, excerpt
from costmodel.ir import types
from costmodel.ir.types import ArrayType, FloatType, FunctionType, PointerType, StructType, Type, VectorType
from costmodel.ir.values import BINARY_OPERATORS, CASTS, Constant, ConstantExpression, Global, Value

_TOKEN = re.compile(r'[%@!$c]?"[^"]*"|[%@!#]?[-+\w.$\\]+|\S', re.ASCII)
NAME = r'(?:[-\w.$]+|"[^"]*")'
"""What follows a `%` or an `@`."""
REFERENCE = re.compile(rf'[@%]{NAME}|"[^"]*"|[!#]\d+')
"""The name of a value, a type, a group of attributes or a node of metadata; or a string, which may look like one."""
_BRACKET_OR_COMMA = re.compile(r'"[^"]*"|\[[^]["]*\]|[][(){}<>,]')
_SIMPLE_TYPES: dict[str, Type] = {name: FloatType(name) for name in types.FLOAT_BITS}
_SIMPLE_TYPES |= {name: Type(name) for name in ("void", "label", "metadata", "token", "x86_amx")}
_SIMPLE_TYPES |= {ty.text: ty for ty in (types.PTR, types.I1, types.I8, types.I16, types.I32, types.I64)}
_EXPRESSIONS = BINARY_OPERATORS | CASTS | {"getelementptr", "extractelement", "insertelement", "shufflevector"}
_KEYWORD_CONSTANTS = frozenset(
    {"true", "false", "null", "none", "undef", "poison", "zeroinitializer", "splat", "asm"}
    | {"blockaddress", "dso_local_equivalent", "no_cfi", "ptrauth"}
)
_NAMED_INTEGERS = {"true": 1, "false": 0, "zeroinitializer": 0, "undef": None, "poison": None}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}


def comma_separated(text: str) -> Iterator[str]:
    """The items of a list, each of which may hold strings and lists of its own."""
    start = depth = 0
    for found in _BRACKET_OR_COMMA.finditer(text):
        depth += (found[0] in _CLOSERS) - (found[0] in ")]}>")
        if found[0] == "," and not depth:
            yield text[start : found.start()].strip()
            start = found.end()
    if text:
        yield text[start:].strip()


class Reference(Value):
    """A `%name` that is not resolved yet: the line's `slot`-th token that starts with `%`."""

    __slots__ = ("slot",)

    def __init__(self, ty: Type, name: str, slot: int) -> None:
        super().__init__(ty, name)
        self.slot = slot


class Tokens:
    def __init__(self, text: str, named_types: dict[str, StructType] | None = None) -> None:
        self.text = text
        self.words: list[str] = [*_TOKEN.findall(text), ""]
        self.position, self.peek = 0, self.words[0]
        self.named_types = {} if named_types is None else named_types
        self.type_slots: list[int] = []
        """Which of the `%` tokens turned out to be types."""
        self._counted = self._slots = 0
        self._depth = 0

    def take(self) -> str:
        if not (word := self.peek):
            raise self.error("more")
        self.position += 1
        self.peek = self.words[self.position]
        return word

    def accept(self, word: str) -> bool:
        if self.peek != word:
            return False
        self.position += 1
        self.peek = self.words[self.position]
        return True

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise self.error(repr(word))

    def error(self, expected: str) -> InputError:
        found = excerpt(self.peek) if self.peek else "the end"
        return InputError(f"expected {expected} but found {found} in {excerpt(self.text.strip())}")

    def number(self) -> int:
        if not (self.peek.isascii() and self.peek.isdigit() and len(self.peek) <= 20):
            raise self.error("a number")
        return int(self.take())

    def skip_group(self) -> str:
        """Step over a bracket and all up to its partner; returns that text, with no space beside a bracket."""
        start, depth = self.position, 0
        while True:
            word = self.take()
            depth += (word in _CLOSERS) - (word in ")]}>")
            if depth <= 0:
                pairs = pairwise(["(", *self.words[start : self.position]])
                return "".join([word if last in _CLOSERS or word in "()]}>,:" else f" {word}" for last, word in pairs])

    def attribute(self) -> str:
        """One attribute with its argument: `noundef`, `align 4`, `byval(%T)`, `"key"="value"`."""
        word = self.take()
        if self.peek == "(":
            return word + self.skip_group()
        if word in ("align", "cc") and self.peek.isdigit():
            return f"{word} {self.take()}"
        return f"{word}={self.take()}" if self.accept("=") else word

    def slot(self) -> int:
        """The number of the `%` token just taken."""
        for word in self.words[self._counted : self.position]:
            self._slots += word[0] == "%"
        self._counted = self.position
        return self._slots - 1

    def _enter(self) -> None:
        self._depth += 1
        if self._depth > limits.NESTING:
            raise InputError(f"a type or constant is nested deeper than the limit of {limits.NESTING}")

    def at_type(self) -> bool:
        word = self.peek
        if word in _SIMPLE_TYPES or word in ("target", "<", "[", "{"):
            return True
        return word[:1] == "%" or (word[:1] == "i" and word[1:].isdigit())

    def type(self) -> Type:
        if self.peek in _SIMPLE_TYPES and self.words[self.position + 1] not in ("(", "addrspace"):
            return _SIMPLE_TYPES[self.take()]
        self._enter()
        ty = self._plain_type()
        if self.accept("("):
            parameters = []
            while self.peek not in (")", "..."):
                parameters.append(self.type())
                self.accept(",")
            ty = FunctionType(ty, tuple(parameters), self.accept("..."))
            self.expect(")")
        self._depth -= 1
        return ty

    def _plain_type(self) -> Type:
        if not self.at_type():
            raise self.error("a type")
        word = self.take()
        if word == "ptr":
            return PointerType(self.address_space())
        if word in _SIMPLE_TYPES:
            return _SIMPLE_TYPES[word]
        if word[0] == "i":
            if len(word) > 9 or not 0 < int(word[1:]) <= limits.INTEGER_BITS:
                raise InputError(f"{excerpt(word)}: integers have 1 to {limits.INTEGER_BITS} bits (the limit)")
            return types.int_type(int(word[1:]))
        if word[0] == "%":
            self.type_slots.append(self.slot())
            return self.named_types.setdefault(word, StructType(name=word))
        if word == "target":
            return Type(word + self.skip_group())
        if word == "{":
            return StructType(self._fields())
        if word == "<" and self.accept("{"):
            fields = self._fields()
            self.expect(">")
            return StructType(fields, packed=True)
        return self._sequence_type(word)

    def _sequence_type(self, opener: str) -> Type:
        scalable = opener == "<" and self.accept("vscale")
        if scalable:
            self.expect("x")
        length = self.number()
        self.expect("x")
        element = self.type()
        self.expect(_CLOSERS[opener])
        if opener == "[":
            return ArrayType(element, length)
        if not 0 < length <= limits.LANES:
            raise InputError(f"<{length} x {element}>: vectors have 1 to {limits.LANES} lanes (the limit)")
        return VectorType(element, length, scalable)

    def _fields(self) -> tuple[Type, ...]:
        fields = []
        while not self.accept("}"):
            fields.append(self.type())
            self.accept(",")
        return tuple(fields)

    def address_space(self) -> int:
        if not self.accept("addrspace"):
            return 0
        self.expect("(")
        space = self.number()
        self.expect(")")
        return space

    def at_value(self) -> bool:
        word = self.peek
        if word in _KEYWORD_CONSTANTS or word in _EXPRESSIONS:
            return True
        return word[:1] in "%@!<[{-0123456789" or word.startswith('c"')

    def typed_value(self) -> Value:
        return self.value(self.type())

    def value(self, ty: Type) -> Value:
        if self.peek[:1] == "%":
            return Reference(ty, self.take(), self.slot())
        self._enter()
        constant = self._metadata() if ty.text == "metadata" else self._constant(ty)
        self._depth -= 1
        return constant

    def _metadata(self) -> Constant:
        start = self.position
        while self.peek not in (",", ")"):
            self.skip_group()
        return Constant(types.METADATA, " ".join(self.words[start : self.position]))

    def _constant(self, ty: Type) -> Constant:
        word = self.peek
        if word == "<" and isinstance(ty, VectorType):
            return self._vector(ty)
        if word in _CLOSERS:
            return Constant(ty, self._aggregate())
        if not self.at_value():
            raise self.error("a value")
        self.take()
        if word[0] == "@":
            return Global(ty, word)
        if word in _EXPRESSIONS:
            return self._expression(ty, word)
        if word == "splat":
            self.expect("(")
            element = self._constant(self.type())
            self.expect(")")
            return Constant(ty, f"splat ({element.typed})", element.value)
        if word in ("blockaddress", "ptrauth"):
            return Constant(ty, word + self._aggregate())
        if word in ("dso_local_equivalent", "no_cfi"):
            return Constant(ty, f"{word} {self.take()}")
        if word == "asm":
            start = self.position - 1
            while self.peek != "(":
                self.take()
            return Constant(ty, " ".join(self.words[start : self.position]))
        return Constant(ty, word, _number(word, ty.scalar))

    def _aggregate(self) -> str:
        start = self.position
        self.skip_group()
        # Its `%` tokens are types or blocks of other functions, which a cached line must agree on.
        end = self.position
        for self.position in range(start + 1, end + 1):
            if self.words[self.position - 1][0] == "%":
                self.type_slots.append(self.slot())
        return " ".join(self.words[start:end]).replace(" ,", ",")

    def _vector(self, ty: VectorType) -> Constant:
        self.expect("<")
        elements = []
        while not self.accept(">"):
            elements.append(self._constant(self.type()))
            self.accept(",")
        same = elements and all(element.name == elements[0].name for element in elements)
        text = f"<{', '.join(element.typed for element in elements)}>"
        return Constant(ty, text, elements[0].value if same else None, tuple(elements))

    def _expression(self, ty: Type, opcode: str) -> Constant:
        head = [opcode]
        while self.peek != "(":
            head.append(self.take() + (self.skip_group() if self.words[self.position - 1] == "inrange" else ""))
        self.expect("(")
        element_type = None
        if opcode == "getelementptr":
            element_type = self.type()
            self.expect(",")
        operands = [self.typed_value()]
        while self.accept(","):
            operands.append(self.typed_value())
        inside = ", ".join([*([str(element_type)] if element_type else []), *(each.typed for each in operands)])
        if self.accept("to"):
            inside += f" to {self.type()}"
        self.expect(")")
        return ConstantExpression(ty, f"{' '.join(head)} ({inside})", opcode, tuple(operands), element_type)


def _number(word: str, ty: Type) -> int | float | None:
    try:
        if isinstance(ty, types.IntType):
            return _NAMED_INTEGERS[word] if word in _NAMED_INTEGERS else int(word)
        if isinstance(ty, FloatType):
            return 0.0 if word == "zeroinitializer" else _float(word)
    except (ValueError, struct.error):
        return None
    return None


def _float(word: str) -> float:
    """Raises ValueError for `undef`, `poison` and the formats that are wider than a double."""
    if not word.startswith("0x"):
        return float(word)
    if word[2:3] == "H":
        return float(struct.unpack(">e", bytes.fromhex(word[3:]))[0])
    if word[2:3] == "R":
        return float(struct.unpack(">f", bytes.fromhex(word[3:] + "0000"))[0])
    return float(struct.unpack(">d", bytes.fromhex(word[2:].zfill(16)))[0])
