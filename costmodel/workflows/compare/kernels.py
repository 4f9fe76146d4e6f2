"""Small scalar reductions, written as IR from a kind, a type and a shape of operands."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import count

from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.ir.ops import FLOAT_PREDICATES, INTEGER_PREDICATES, op
from costmodel.ir.types import I1, I32, FloatType, IntType, PointerType, Type, VectorType, is_scalable, short_name

MASK_KINDS = {"count": "add", "any": "or", "all": "and", "parity": "xor"}
"""Reductions of compares, with the operation that joins them."""
INTEGER_KINDS = ("add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax")
FLOAT_KINDS = ("fadd", "fmul", "fmin", "fmax")
PAIR_KINDS = ("dot", "absdiff")
KINDS = (*MASK_KINDS, *INTEGER_KINDS, *FLOAT_KINDS, *PAIR_KINDS)
OPERANDS = {
    "arrays": "consecutive loads",
    "scalar": "consecutive loads and one scalar",
    "constants": "one scalar and constants",
    "strided": "loads of every other element",
    "arguments": "arguments",
}
MOST_LANES = 256

_SYNONYMS = {"sum": "add", "popcount": "count", "sad": "absdiff", "min": "smin", "max": "smax"}
_FOR_FLOATS = {"add": "fadd", "sum": "fadd", "mul": "fmul", "min": "fmin", "max": "fmax"}
_INTRINSICS = {"fmin": "minnum", "fmax": "maxnum", **{kind: kind for kind in ("smin", "smax", "umin", "umax")}}


@dataclass(frozen=True)
class Kernel:
    kind: str
    type: VectorType
    """The lanes, and the element that is loaded or compared."""
    accumulator: Type
    operands: str = "arrays"
    predicate: str = ""
    unsigned: bool = False
    term: str = ""
    """An operation that is applied to the operands of each lane first."""

    @property
    def name(self) -> str:
        shape = "" if self.operands == "arrays" else f"_{self.operands}"
        return f"{self.kind}_{short_name(self.type)}{shape}"

    def __str__(self) -> str:
        return f"{self.kind}{f' of {self.term}' * bool(self.term)} {self.type}" + (
            "" if self.operands == "arrays" else f" ({self.operands})"
        )

    @property
    def step(self) -> str:
        """The operation that joins two terms."""
        if self.kind in PAIR_KINDS:
            return "fadd" if isinstance(self.type.scalar, FloatType) else "add"
        return MASK_KINDS.get(self.kind, self.kind)

    @property
    def reduced_type(self) -> VectorType:
        """The vector that a reduction intrinsic would be given."""
        return self.type.with_scalar(I1 if self.kind in MASK_KINDS else self.accumulator)

    def with_lanes(self, lanes: int) -> Kernel:
        if not 2 <= lanes <= MOST_LANES:
            raise InputError(f"cannot compare a reduction of {lanes} lane(s); give 2 to {MOST_LANES}")
        return replace(self, type=self.type.with_lanes(lanes))

    def text(self, address_space: int | None = 0) -> str:
        """A function that stands alone. Its result is `%result`. With no address space, elements are arguments."""
        return _Writer(self, address_space).function()

    def loop_text(self, address_space: int) -> str:
        """The same reduction over `%n` elements."""
        return _LoopWriter(self, address_space).function()


def make_kernel(
    kind: str,
    ty: Type,
    *,
    operands: str = "arrays",
    predicate: str = "",
    accumulator: Type | None = None,
    unsigned: bool = False,
) -> Kernel:
    """Check a request and fill in its defaults. A vector of i1 stands for compares of i32."""
    element = ty.scalar
    is_float = isinstance(element, FloatType)
    word = kind.strip().lower().removeprefix("reduce.")
    kind = (_FOR_FLOATS.get(word) if is_float else None) or _SYNONYMS.get(word, word)
    if kind not in KINDS:
        hint = did_you_mean(kind, KINDS) or f"; use one of {', '.join(KINDS)}"
        raise InputError(f"unknown kind of reduction {excerpt(word)}{hint}")
    if operands not in OPERANDS:
        raise InputError(f"unknown operands {excerpt(operands)}; use one of {', '.join(OPERANDS)}")
    if not isinstance(ty, VectorType) or is_scalable(ty):
        raise InputError(f"{ty} has no fixed number of lanes; give a type such as '<8 x {element}>', or add --lanes")
    if element == I1:
        kind, element = {step: name for name, step in MASK_KINDS.items()}.get(kind, kind), I32
        if kind not in MASK_KINDS:
            raise InputError(f"there is no {kind} reduction of i1; use one of {', '.join(MASK_KINDS)}")
    if not isinstance(element, IntType | FloatType) or element.bits not in (8, 16, 32, 64):
        raise InputError(f"cannot reduce elements of {element}; use an integer or a float of 8 to 64 bits, or i1")
    if kind in (INTEGER_KINDS if is_float else FLOAT_KINDS):
        raise InputError(
            f"{kind} does not take {element}; use one of {', '.join(FLOAT_KINDS if is_float else INTEGER_KINDS)}"
        )
    unsigned = unsigned or kind in ("umin", "umax")
    predicates = FLOAT_PREDICATES if is_float else INTEGER_PREDICATES
    if predicate and kind not in MASK_KINDS:
        raise InputError(f"{kind} compares nothing; a predicate goes with {', '.join(MASK_KINDS)}")
    if predicate and predicate not in predicates:
        raise InputError(f"{excerpt(predicate)} does not compare {element}; use one of {', '.join(predicates)}")
    if kind in MASK_KINDS:
        predicate = predicate or ("olt" if is_float else "ult" if unsigned else "slt")
    kernel = Kernel(
        kind, ty.with_scalar(element), _accumulator(kind, element, accumulator), operands, predicate, unsigned
    )
    return kernel.with_lanes(ty.lanes)


def _accumulator(kind: str, element: Type, asked: Type | None) -> Type:
    if kind in MASK_KINDS and kind != "count":
        if asked not in (None, I1):
            raise InputError(f"{kind} gives an i1, so it takes no accumulator of {asked}")
        return I1
    if asked is None:
        widens = kind in PAIR_KINDS and isinstance(element, IntType) and element.bits < 32
        return I32 if kind == "count" or widens else element
    narrowest = IntType(8) if kind == "count" else element
    if asked != narrowest and (type(asked) is not type(narrowest) or not narrowest.bits < asked.bits <= 64):
        raise InputError(f"{kind} cannot accumulate in {asked}; give {narrowest} or a wider scalar, up to 64 bits")
    return asked


class _Writer:
    def __init__(self, kernel: Kernel, address_space: int | None) -> None:
        self.kernel = kernel
        self.element = kernel.type.scalar
        self.is_float = isinstance(self.element, FloatType)
        self.pointer = None if address_space is None else PointerType(address_space)
        self.parameters: dict[str, Type] = {}
        self.lines: list[str] = []
        self.numbers = count()

    def emit(self, stem: str, instruction: str) -> str:
        name = f"%{stem}{next(self.numbers)}"
        self.lines.append(f"  {name} = {instruction}")
        return name

    def argument(self, name: str, ty: Type) -> str:
        self.parameters[name] = ty
        return name

    def load(self, array: str, index: int) -> str:
        if self.pointer is None:
            return self.argument(f"%{array}.{index}", self.element)
        address, size = self.argument(f"%{array}", self.pointer), self.element.bits // 8
        if index:
            address = self.emit("at", f"getelementptr inbounds i8, {self.pointer} {address}, i32 {index * size}")
        return self.emit(array, f"load {self.element}, {self.pointer} {address}, align {size}")

    def first_operand(self, lane: int) -> str:
        shape = self.kernel.operands
        if shape in ("constants", "arguments"):
            return self.argument("%s" if shape == "constants" else f"%arg{lane}", self.element)
        return self.load("a", 2 * lane if shape == "strided" else lane)

    def second_operand(self, lane: int) -> str:
        if self.kernel.operands == "arrays":
            return self.load("b", lane)
        if self.kernel.operands != "constants":
            return self.argument("%s", self.element)
        if self.is_float:
            return f"{lane + 1}.0"
        value = (37 * lane + 11) % 256  # Distinct, and in no order that would fold to a range check.
        return str(value - 256 if self.element.bits == 8 and value > 127 else value)

    def widened(self, value: str) -> str:
        wide = self.kernel.accumulator
        if wide == self.element:
            return value
        if not value.startswith("%"):
            return str(int(value) % 256) if self.kernel.unsigned and not self.is_float else value
        extension = "fpext" if self.is_float else "zext" if self.kernel.unsigned else "sext"
        return self.emit("wide", f"{extension} {self.element} {value} to {wide}")

    def operation(self, stem: str, name: str, ty: Type, left: str, right: str) -> str:
        flags = " fast" if isinstance(ty, FloatType) else ""
        if name in _INTRINSICS:
            callee = f"@llvm.{_INTRINSICS[name]}.{short_name(ty)}"
            return self.emit(stem, f"call{flags} {ty} {callee}({ty} {left}, {ty} {right})")
        return self.emit(stem, f"{name}{flags} {ty} {left}, {right}")

    def term(self, lane: int) -> str:
        kernel, element, wide, f = self.kernel, self.element, self.kernel.accumulator, "f" * self.is_float
        first = self.first_operand(lane)
        if kernel.kind in MASK_KINDS:
            mask = self.emit("hit", f"{f or 'i'}cmp {kernel.predicate} {element} {first}, {self.second_operand(lane)}")
            return self.emit("one", f"zext i1 {mask} to {wide}") if kernel.kind == "count" else mask
        if kernel.kind in PAIR_KINDS:
            left, right = self.widened(first), self.widened(self.second_operand(lane))
            if kernel.kind == "dot":
                return self.operation("term", f"{f}mul", wide, left, right)
            difference = self.operation("difference", f"{f}sub", wide, left, right)
            arguments = f"{wide} {difference}" + ("" if f else ", i1 false")
            return self.emit("term", f"call {wide} @llvm.{f}abs.{short_name(wide)}({arguments})")
        if kernel.term and op(kernel.term).arity == 1:
            arguments = f"{element} {first}" + ", i1 false" * (kernel.term == "abs")
            return self.emit("term", f"call {element} @llvm.{kernel.term}.{short_name(element)}({arguments})")
        if kernel.term:
            return self.operation("term", kernel.term, element, first, self.second_operand(lane))
        if kernel.operands in ("scalar", "constants"):
            # An operation that does not fold into the reduction.
            mixing = ("fmax" if kernel.kind in ("fadd", "fmul") else "fmul") if f else "xor"
            mixing = "add" if kernel.kind in ("and", "or", "xor") else mixing
            first = self.operation("term", mixing, element, first, self.second_operand(lane))
        return self.widened(first)

    def function(self) -> str:
        kernel, wide = self.kernel, self.kernel.accumulator
        total = self.term(0)
        for lane in range(1, kernel.type.lanes):
            total = self.operation("sum", kernel.step, wide, total, self.term(lane))
        self.lines[-1] = self.lines[-1].replace(total, "%result", 1)
        parameters = ", ".join(f"{ty} {name}" for name, ty in self.parameters.items())
        body = "\n".join(self.lines)
        return f"define {wide} @{kernel.name}({parameters}) nounwind {{\n{body}\n  ret {wide} %result\n}}\n"


class _LoopWriter(_Writer):
    def load(self, array: str, index: int) -> str:
        assert self.pointer
        base = self.argument(f"%{array}", self.pointer)
        address = self.emit("at", f"getelementptr inbounds {self.element}, {self.pointer} {base}, i64 %i")
        return self.emit(array, f"load {self.element}, {self.pointer} {address}, align {self.element.bits // 8}")

    def function(self) -> str:
        kernel, wide = self.kernel, self.kernel.accumulator
        result = self.operation("sum", kernel.step, wide, "%sum", self.term(0))
        parameters = "".join(f"{ty} {name}, " for name, ty in self.parameters.items())
        lines = [
            f"define {wide} @{kernel.kind}_{short_name(self.element)}({parameters}{wide} %start, i64 %n) nounwind {{",
            "entry:\n  br label %loop\nloop:",
            "  %i = phi i64 [ 0, %entry ], [ %next, %loop ]",
            f"  %sum = phi {wide} [ %start, %entry ], [ {result}, %loop ]",
            *self.lines,
            "  %next = add nuw nsw i64 %i, 1\n  %done = icmp eq i64 %next, %n",
            f"  br i1 %done, label %exit, label %loop\nexit:\n  ret {wide} {result}\n}}\n",
        ]
        return "\n".join(lines)
