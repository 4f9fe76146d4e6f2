"""The grammar of each instruction, as LLVM prints it."""

from __future__ import annotations

from collections.abc import Callable

from costmodel.errors import InputError, excerpt
from costmodel.ir import types
from costmodel.ir.tokens import Reference, Tokens
from costmodel.ir.types import ArrayType, FunctionType, PointerType, StructType, Type, VectorType
from costmodel.ir.values import (
    BINARY_OPERATORS,
    CALLS,
    CASTS,
    Constant,
    Details,
    Global,
    Value,
    intrinsic_name,
    plain_name,
)

FAST_MATH_FLAGS = frozenset({"fast", "reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"})
_FLAGS = FAST_MATH_FLAGS | {"nuw", "nsw", "nusw", "exact", "disjoint", "nneg", "samesign", "inbounds"}
_FLAGS |= {"atomic", "volatile", "weak", "inalloca", "swifterror"}
_ORDERINGS = frozenset({"unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"})


class Parsed:
    """One instruction, from its opcode to its last operand, with its `%` names left unresolved."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.operands: list[Value] = []
        self.block_slots: list[int] = []
        flags = [tokens.take()] if tokens.peek in ("tail", "musttail", "notail") else []
        self.details = Details(tokens.take())
        while tokens.peek in _FLAGS:
            flags.append(tokens.take())
        self.details.flags = frozenset(flags)
        if self.details.opcode not in _GRAMMAR:
            raise InputError(f"unknown instruction {excerpt(tokens.text.strip())}")
        self.details.type = _GRAMMAR[self.details.opcode](self)

    def operand(self, ty: Type | None = None) -> Type:
        """Read a value, after its type unless that is given, and a comma if one follows."""
        value = self.tokens.value(ty or self.tokens.type())
        if value.type.text == "label" and isinstance(value, Reference):
            self.block_slots.append(value.slot)
        else:
            self.operands.append(value)
        self.tokens.accept(",")
        return value.type

    def rest(self, ty: Type = types.VOID) -> Type:
        """Read typed operands up to the end, among keywords and brackets that need no more care."""
        tokens = self.tokens
        while word := tokens.peek:
            if word in ("within", "from"):
                tokens.take()
                self.operand(types.TOKEN)
            elif word == "align":
                tokens.take()
                self.details.align = tokens.number()
            elif word == "syncscope":
                self.details.scope = tokens.attribute()
            elif word == "addrspace":
                ty = PointerType(tokens.address_space())
            elif word == "[" and self.details.opcode != "insertvalue":
                tokens.take()
            elif word != "void" and tokens.at_type():
                self.operand()
            elif word.isdigit() and len(word) < 20:
                self.details.indices += (tokens.number(),)
            elif tokens.attribute() in _ORDERINGS:
                self.details.ordering = self.details.ordering or word
        return ty

    def like_first_operand(self) -> Type:
        return self.rest(self.operand())

    def binary(self) -> Type:
        return self.operand(self.operand())

    def compare(self) -> Type:
        self.details.predicate = self.tokens.take()
        return self.binary().with_scalar(types.I1)

    def cast(self) -> Type:
        self.operand()
        self.tokens.expect("to")
        return self.tokens.type()

    def select(self) -> Type:
        self.operand()
        self.operand()
        return self.operand()

    def load(self) -> Type:
        ty = self.tokens.type()
        self.tokens.expect(",")
        self.operand()
        return self.rest(ty)

    def store(self) -> Type:
        self.operand()
        self.operand()
        return self.rest()

    def alloca(self) -> Type:
        self.details.element_type = self.tokens.type()
        return self.rest(types.PTR)

    def address(self) -> Type:
        self.details.element_type = self.tokens.type()
        self.tokens.expect(",")
        pointer = self.like_first_operand().scalar
        vector = next((each.type for each in self.operands if isinstance(each.type, VectorType)), pointer)
        return vector.with_scalar(pointer)

    def phi(self) -> Type:
        ty = self.tokens.type()
        while self.tokens.accept("["):
            self.operand(ty)
            self.operand(types.LABEL)
            self.tokens.expect("]")
            self.tokens.accept(",")
        return ty

    def shuffle(self) -> Type:
        source = self.operand()
        self.operand()
        mask = self.tokens.typed_value()
        if not isinstance(mask, Constant):
            raise self.tokens.error("a constant mask")
        lanes = mask.elements or (mask,) * mask.type.lanes
        self.details.indices = tuple(lane.value if isinstance(lane.value, int) else -1 for lane in lanes)
        return mask.type.with_scalar(source.scalar)

    def extract_value(self) -> Type:
        ty = self.like_first_operand()
        for index in self.details.indices:
            if isinstance(ty, ArrayType):
                ty = ty.element
            elif isinstance(ty, StructType) and index < len(ty.fields):
                ty = ty.fields[index]
            else:
                raise InputError(f"{ty} has no member {index}")
        return ty

    def compare_exchange(self) -> Type:
        self.operand()
        ty = self.operand()
        return self.rest(StructType((ty, types.I1)))

    def read_modify_write(self) -> Type:
        self.details.predicate = self.tokens.take()
        self.operand()
        return self.like_first_operand()

    def variadic_argument(self) -> Type:
        self.operand()
        return self.tokens.type()

    def landing_pad(self) -> Type:
        ty = self.tokens.type()
        while self.tokens.peek:
            if self.tokens.take() in ("catch", "filter"):
                self.operand()
        return ty

    def ret(self) -> Type:
        if not self.tokens.accept("void"):
            self.operand()
        return types.VOID

    def call(self) -> Type:
        tokens, details = self.tokens, self.details
        attributes = []
        while not tokens.at_type():
            attributes.append(tokens.attribute())
        ty = tokens.type()
        callee = tokens.value(types.PTR)
        tokens.expect("(")
        while not tokens.accept(")"):
            if not tokens.accept("..."):
                self._argument()
        details.argument_count = len(self.operands)
        while tokens.peek[:1] == "#":
            attributes.append(tokens.take())
        while tokens.peek:  # Operand bundles, then the labels of an invoke or callbr.
            if tokens.peek != "[" and tokens.at_type():
                self.operand()
            else:
                tokens.take()
        self.operands.append(callee)
        details.attributes = tuple(attributes)
        if isinstance(callee, Global):
            details.callee = plain_name(callee.name)
            details.intrinsic = intrinsic_name(details.callee, [ty, *(each.type for each in self.operands[:-1])])
        return ty.result if isinstance(ty, FunctionType) else ty

    def _argument(self) -> None:
        ty = self.tokens.type()
        attributes = []
        while ty != types.METADATA and not self.tokens.at_value():
            attributes.append(self.tokens.attribute())
        self.details.argument_attributes += (tuple(attributes),)
        self.operand(ty)


_GRAMMAR: dict[str, Callable[[Parsed], Type]] = {
    **dict.fromkeys(BINARY_OPERATORS, Parsed.binary),
    **dict.fromkeys(CASTS, Parsed.cast),
    **dict.fromkeys(CALLS, Parsed.call),
    **dict.fromkeys(("icmp", "fcmp"), Parsed.compare),
    **dict.fromkeys(("fneg", "freeze", "insertelement", "insertvalue"), Parsed.like_first_operand),
    **dict.fromkeys(("br", "switch", "indirectbr", "unreachable", "fence"), Parsed.rest),
    **dict.fromkeys(("cleanupret", "catchret"), Parsed.rest),
    **dict.fromkeys(("catchswitch", "catchpad", "cleanuppad"), lambda parsed: parsed.rest(types.TOKEN)),
    **dict.fromkeys(("ret", "resume"), Parsed.ret),
    "select": Parsed.select,
    "load": Parsed.load,
    "store": Parsed.store,
    "alloca": Parsed.alloca,
    "getelementptr": Parsed.address,
    "phi": Parsed.phi,
    "extractelement": lambda parsed: parsed.like_first_operand().scalar,
    "shufflevector": Parsed.shuffle,
    "extractvalue": Parsed.extract_value,
    "cmpxchg": Parsed.compare_exchange,
    "atomicrmw": Parsed.read_modify_write,
    "va_arg": Parsed.variadic_argument,
    "landingpad": Parsed.landing_pad,
}
