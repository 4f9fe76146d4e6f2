"""Values, instructions, blocks, functions and modules. All compare and hash by identity.

Names keep their sigil and quotes, as LLVM prints them (`%sum`, `%0`, `%"a b"`), so they can be pasted into IR.
Only `ir.editing` and `ir.bodies` change these objects, and they do so on copies.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from costmodel.ir.types import VOID, StructType, Type

TERMINATORS = frozenset(
    {"ret", "br", "switch", "indirectbr", "invoke", "callbr", "resume", "unreachable"}
    | {"cleanupret", "catchret", "catchswitch"}
)
BINARY_OPERATORS = frozenset(
    {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"}
    | {"fadd", "fsub", "fmul", "fdiv", "frem"}
)
CASTS = frozenset(
    {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
    | {"ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"}
)
PURE_OPCODES = BINARY_OPERATORS | CASTS | {"icmp", "fcmp", "select", "fneg", "freeze", "getelementptr"}
"""Their result depends on their operands alone, lane by lane."""
CALLS = frozenset({"call", "invoke", "callbr"})
LOCAL_LINKAGES = frozenset({"private", "internal"})
LINKAGES = LOCAL_LINKAGES | {"available_externally", "linkonce", "linkonce_odr", "weak", "weak_odr", "common"}
"""Those that a definition may name."""
LINKING = LINKAGES | {"dso_local", "hidden", "protected", "dllexport"}
"""The keywords that say who can see a symbol, and may replace it."""

_OVERLOAD_SUFFIX = re.compile(r"(\.((nxv|v)\d+)?(i\d+|b?f\d+|ppcf128|p\d+))+$")


def plain_name(name: str) -> str:
    """A name without its sigil, quotes and escapes: `@"caf\\C3\\A9"` is `café`."""
    if not name.endswith('"'):
        return name[1:]
    raw = re.sub(rb"\\(\\|[0-9A-Fa-f]{2})", _unescape, name[2:-1].encode())
    return raw.decode(errors="backslashreplace")


def _unescape(escape: re.Match[bytes]) -> bytes:
    return b"\\" if escape[1] == b"\\" else bytes([int(escape[1], 16)])


def intrinsic_name(callee: str, types: Sequence[Type] | None = None) -> str:
    """`vector.reduce.add` for `llvm.vector.reduce.add.v8i32`; empty if `callee` is no intrinsic.

    Given the `types` of a call, a word such as the `p1` of `amdgcn.interp.p1` stays unless one of them is that pointer.
    """
    if not callee.startswith("llvm."):
        return ""
    name = _OVERLOAD_SUFFIX.sub("", callee[5:])
    space = re.match(r"\.p([1-9]\d*)", callee[5 + len(name) :])
    if space and types is not None and not any(f"addrspace({space[1]})" in each.text for each in types):
        return name + space[0]
    return name


class Value:
    """Anything that can be an operand. `name` is how an operand spells it; for a constant, its text.

    It is also a node of an expression graph, with an `op` and `arguments`. Any value but an instruction is a leaf.
    """

    __slots__ = ("name", "type")
    origin: Value | None = None
    """Of a node that stands for a value of the user's function, that value."""

    def __init__(self, ty: Type, name: str) -> None:
        self.type = ty
        self.name = name

    @property
    def op(self) -> str:
        """Its intrinsic or opcode; empty for a leaf."""
        return ""

    @property
    def arguments(self) -> Sequence[Value]:
        return ()

    @property
    def flags(self) -> frozenset[str]:
        return frozenset()

    @property
    def predicate(self) -> str:
        return ""

    @property
    def number(self) -> int | None:
        """The integer constant that it is, in every lane if it is a vector: signed, but `true` is 1."""
        return None

    @property
    def typed(self) -> str:
        """As an operand with its type: `i32 %sum`."""
        return f"{self.type} {self.name}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.typed}>"


class Constant(Value):
    """Also stands for `undef`, `poison`, `null`, aggregates, inline assembly and metadata operands.

    `value` is set for a number, or for a vector of one number repeated. An integer is signed, but `true` is 1.
    `elements` lists a vector that is written out element by element.
    Equal constants need not be the same object: compare `typed`.
    """

    __slots__ = ("elements", "value")

    def __init__(
        self, ty: Type, name: str, value: int | float | None = None, elements: tuple[Constant, ...] = ()
    ) -> None:
        super().__init__(ty, name)
        self.value = value
        self.elements = elements

    @property
    def number(self) -> int | None:
        return self.value if isinstance(self.value, int) else None

    @property
    def is_undefined(self) -> bool:
        return self.name in ("undef", "poison")


class Global(Constant):
    """The address of a global variable or function."""

    __slots__ = ()


class ConstantExpression(Constant):
    __slots__ = ("element_type", "opcode", "operands")

    def __init__(
        self, ty: Type, name: str, opcode: str, operands: tuple[Value, ...], element_type: Type | None
    ) -> None:
        super().__init__(ty, name)
        self.opcode = opcode
        self.operands = operands
        self.element_type = element_type


class Local(Value):
    """An argument or an instruction. `users` has an entry for each use, in the order of the text."""

    __slots__ = ("users",)
    users: list[Instruction]


class Argument(Local):
    __slots__ = ("attributes", "index")

    def __init__(self, ty: Type, name: str, index: int, attributes: tuple[str, ...]) -> None:
        super().__init__(ty, name)
        self.users = []
        self.index = index
        self.attributes = attributes


@dataclass(slots=True, eq=False)
class Details:
    """All that an instruction says besides naming values and blocks. Instructions that read alike share one."""

    opcode: str
    type: Type = VOID
    flags: frozenset[str] = frozenset()
    """Keywords before the operands: `nsw`, `reassoc`, `fast`, `inbounds`, `volatile`, `atomic`, `tail`, ..."""
    predicate: str = ""
    """Of a compare (`slt`), or the operation of an `atomicrmw` (`add`)."""
    element_type: Type | None = None
    """What a `getelementptr` steps over or an `alloca` holds."""
    align: int = 0
    ordering: str = ""
    scope: str = ""
    """Of an atomic, such as `syncscope("agent")`; empty for the whole system."""
    indices: tuple[int, ...] = ()
    """Of `extractvalue` and `insertvalue`; for `shufflevector` the mask, with -1 for poison."""
    callee: str = ""
    """The plain name of a function that is called directly."""
    intrinsic: str = ""
    """See `intrinsic_name`."""
    argument_count: int = 0
    argument_attributes: tuple[tuple[str, ...], ...] = ()
    attributes: tuple[str, ...] = ()
    """Of a call: its calling convention, result attributes and `#N` attribute group."""


class Instruction(Local):
    """Operands are in the order of the text, except in a call: arguments, bundle operands, then the callee.

    `blocks` are a terminator's successors in the order of the text (`br`: true, false; `switch`: the default,
    then one for each case in `operands[1:]`), or the block that each operand of a phi comes from.
    `name` is empty if there is no result.
    """

    __slots__ = ("block", "blocks", "details", "index", "line", "opcode", "operands", "text")

    def __init__(self, name: str, details: Details, text: str, block: Block, index: int, line: int) -> None:
        self.name = name
        self.type = details.type
        self.opcode = details.opcode
        self.details = details
        self.text = text
        self.block = block
        self.index = index  # In `block.instructions`.
        self.line = line  # Index of its first line in `Module.lines`.
        self.users = []
        self.operands: list[Value] = []
        self.blocks: tuple[Block, ...] = ()

    @property
    def op(self) -> str:
        return self.details.intrinsic or self.opcode

    @property
    def flags(self) -> frozenset[str]:
        return self.details.flags

    @property
    def predicate(self) -> str:
        return self.details.predicate

    @property
    def intrinsic(self) -> str:
        return self.details.intrinsic

    @property
    def arguments(self) -> list[Value]:
        """The operands that are data: for a call, without bundles and callee."""
        return self.operands[: self.details.argument_count] if self.opcode in CALLS else self.operands

    @property
    def incoming(self) -> list[tuple[Value, Block]]:
        """Of a phi."""
        return list(zip(self.operands, self.blocks, strict=True))

    @property
    def is_simple(self) -> bool:
        """Neither volatile nor atomic."""
        return not self.details.ordering and "volatile" not in self.details.flags

    def __repr__(self) -> str:
        return f"<Instruction {self.text}>"


@dataclass(slots=True, eq=False, repr=False)
class Block:
    name: str
    function: Function
    index: int = 0
    instructions: list[Instruction] = field(default_factory=list)
    predecessors: list[Block] = field(default_factory=list)
    successors: list[Block] = field(default_factory=list)
    """Like `predecessors`, without repeats."""

    @property
    def phis(self) -> list[Instruction]:
        return list(takewhile(lambda each: each.opcode == "phi", self.instructions))

    @property
    def terminator(self) -> Instruction:
        return self.instructions[-1]

    def __repr__(self) -> str:
        return f"<Block {self.name}>"


@dataclass(slots=True, eq=False, repr=False)
class Function:
    """A definition, or a declaration, which has no blocks."""

    symbol: str
    """As in IR: `@f`."""
    module: Module
    return_type: Type
    arguments: list[Argument]
    keywords: tuple[str, ...]
    """What stands before the return type: linkage, calling convention, result attributes."""
    attributes: dict[str, str]
    """`nounwind` maps to "", `memory(read)` to "read", `"target-cpu"="gfx900"` to "gfx900"."""
    line: int
    """Index of the `define` or `declare` in `Module.lines`."""
    is_variadic: bool = False
    suffix: tuple[str, ...] = ()
    """What follows the arguments: `unnamed_addr`, the address space, and attributes or a group of them such as `#0`."""
    properties: Mapping[str, str] = field(default_factory=dict)
    """What follows those, in order: `section`, `comdat`, `align`, `personality` and the like, each with its value."""
    attachments: tuple[tuple[str, str], ...] = ()
    """Its metadata, such as `dbg` and `!12`. A kind may come twice."""
    blocks: list[Block] = field(default_factory=list)
    analyses: dict[type, Any] = field(default_factory=dict, init=False)
    """Results that live as long as it does, by their class."""

    @property
    def name(self) -> str:
        return plain_name(self.symbol)

    @property
    def is_definition(self) -> bool:
        """Also before its body is read."""
        return bool(self.blocks) or self.module.lines[self.line].startswith("define")

    @property
    def body_lines(self) -> list[str]:
        """The text between its braces."""
        return self.module.lines[self.line + 1 : self.module.lines.index("}", self.line)]

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions

    def __repr__(self) -> str:
        return f"<Function {self.symbol}>"


@dataclass(slots=True, eq=False, repr=False)
class GlobalVariable:
    """Also an alias or an ifunc. `ir.globals` reads its type and contents, which may be long, when they are wanted."""

    symbol: str
    keywords: tuple[str, ...]
    """Its linkage, visibility and the like."""
    kind: str
    """`global`, `constant`, `alias` or `ifunc`."""
    definition: str
    """What follows that word."""

    @property
    def is_object(self) -> bool:
        """Whether it is storage of its own, and no other name for some."""
        return self.kind in ("global", "constant")


@dataclass(slots=True, eq=False, repr=False)
class Module:
    path: str
    lines: list[str]
    """The normalised text."""
    source: str = ""
    """The text as the user wrote it; empty for bitcode and generated modules."""
    saved: bytes = b""
    """The same, byte for byte."""
    paused: str = ""
    """If clang was paused at this module, what it wrote."""
    triple: str = ""
    data_layout: str = ""
    types: dict[str, StructType] = field(default_factory=dict)
    globals: dict[str, GlobalVariable] = field(default_factory=dict)
    """By symbol (`@g`)."""
    attribute_groups: dict[str, dict[str, str]] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)
    """The text of each node, by its `!N`."""
    definitions: dict[str, str] = field(default_factory=dict)
    """The text of each named type, group of attributes and named list of metadata, such as `!llvm.dbg.cu`."""
    functions: list[Function] = field(default_factory=list)
    """The definitions."""
    symbols: dict[str, Function] = field(default_factory=dict)
    """Definitions and declarations, by plain name."""
    read_body: Callable[[Function], None] | None = None
    """Set while the functions' blocks are still to be read."""

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def call_attributes(self, call: Instruction) -> dict[str, str]:
        """The function attributes in force at a call: the callee's and the call's own."""
        callee = self.symbols.get(call.details.callee)
        attributes = dict(callee.attributes) if callee else {}
        for group in call.details.attributes:
            attributes |= self.attribute_groups.get(group, {})
        return attributes
