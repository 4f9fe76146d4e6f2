"""How a value changes from one trip of a loop to the next: by a stride that is a number or an invariant value.

This is the affine part of LLVM's scalar evolution. A value's first number is not kept, since whoever needs it can
compute the value with each induction variable at its start.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from costmodel.analysis.constants import checked_arithmetic
from costmodel.analysis.cycles import Cycle
from costmodel.ir.addresses import steps
from costmodel.ir.constants import signed
from costmodel.ir.expressions import Expressions
from costmodel.ir.layout import DataLayout, layout_of
from costmodel.ir.meaning import EXTENSIONS
from costmodel.ir.types import IntType, PointerType
from costmodel.ir.values import ConstantExpression, Instruction, Value

_LONGEST_CHAIN, _DEEPEST = 256, 64


class Stride(NamedTuple):
    """`factor`, times `value` if there is one, sign-extended. A pointer's is in bytes."""

    factor: int = 0
    value: Value | None = None

    def __str__(self) -> str:
        if self.value is None:
            return str(self.factor)
        return {1: "", -1: "-"}.get(self.factor, f"{self.factor} * ") + self.value.name

    def plus(self, other: Stride) -> Stride | None:
        if not (self.factor and other.factor):
            return self if self.factor else other
        return Stride(self.factor + other.factor, self.value) if self.value is other.value else None

    def times(self, factor: int) -> Stride:
        return Stride(self.factor * factor, self.value if factor else None)


class Unwrapped(NamedTuple):
    """An assumption: the low `bits` of `value`, which grow by `step` each trip, never wrap."""

    value: Value
    bits: int
    is_signed: bool
    step: int


class Evolution(NamedTuple):
    stride: Stride
    no_signed_wrap: bool = False
    no_unsigned_wrap: bool = False
    assumed: tuple[Unwrapped, ...] = ()
    """What no flag promises, and has to be checked at run time."""


_STEADY = Evolution(Stride(), True, True)


def _flags(instruction: Value) -> tuple[bool, bool]:
    """Whether it is poison after a signed, and after an unsigned, wrap. An object does not wrap around memory."""
    flags = instruction.flags
    return not flags.isdisjoint(("nsw", "disjoint")), not flags.isdisjoint(("nuw", "disjoint", "inbounds", "nusw"))


def mask_bits(value: Value) -> int:
    """n for `and x, 2**n - 1`, which is how InstCombine keeps a narrow number in a wide type; else 0."""
    mask = (value.arguments[1].number or 0) if value.op == "and" else 0
    return mask.bit_length() if mask > 0 and not mask & mask + 1 else 0


def split(
    value: Value,
    layout: DataLayout,
    is_invariant: Callable[[Value], bool] = lambda _: False,
    resolve: Callable[[Value], Value] = lambda value: value,
    bits: int = 0,
) -> tuple[Value | None, Evolution]:
    """`value`, or its low `bits`, as a base and what is added to that: constants, and multiples of one invariant.

    A number has no base. The flags say that no addition wraps. `resolve` gives the value that another stands for.
    """
    bits, stride, no_signed_wrap, no_unsigned_wrap = bits or layout.bits(value.type), Stride(), True, True
    for _ in range(_LONGEST_CHAIN):
        value = resolve(value)
        if value.number is not None and not stride.value:
            return None, Evolution(Stride(stride.factor + value.number), no_signed_wrap, no_unsigned_wrap)
        if not isinstance(value, Instruction | ConstantExpression):
            break
        opcode, operands, (nsw, nuw) = value.opcode, value.operands, _flags(value)
        if isinstance(value, Instruction) and (call := checked_arithmetic(value)) and not value.details.indices[0]:
            opcode, operands = call.intrinsic[1:4], call.arguments
        if opcode == "getelementptr" and (found := steps(value, layout)):
            inner, terms, offset = operands[0], *found
        elif opcode in ("add", "sub") or (opcode == "or" and nsw):
            is_swapped = opcode != "sub" and (resolve(operands[0]).number is not None or is_invariant(operands[0]))
            inner, other = operands[::-1] if is_swapped and resolve(operands[1]).number is None else operands
            terms, offset = [(other, -1 if opcode == "sub" else 1)], 0
            nuw = nuw and (resolve(other).number or -1) > 0
        elif (operands[0].type.bits if opcode in ("trunc", *EXTENSIONS) else mask_bits(value)) >= bits:
            inner, terms, offset, nsw, nuw = operands[0], [], 0, False, False
        else:
            break
        total = stride.plus(Stride(offset))
        for term, scale in terms:
            if (number := resolve(term).number) is not None:
                total = total and total.plus(Stride(scale * number))
            else:
                total = total.plus(Stride(scale, resolve(term))) if total and is_invariant(term) else None
        if total is None:
            break
        value, stride, no_signed_wrap, no_unsigned_wrap = inner, total, no_signed_wrap and nsw, no_unsigned_wrap and nuw
    return resolve(value), Evolution(stride, no_signed_wrap, no_unsigned_wrap)


def induction(
    phi: Value,
    update: Value,
    layout: DataLayout,
    is_invariant: Callable[[Value], bool],
    resolve: Callable[[Value], Value] = lambda value: value,
    bits: int = 0,
) -> Evolution | None:
    """That of `phi`, or of its low `bits`, if its next value `update` is itself plus something invariant."""
    if not isinstance(phi.type, IntType | PointerType) or phi.type.bits == 1:
        return None
    base, step = split(update, layout, is_invariant, resolve, bits)
    return step if base is phi and step.stride.factor else None


class Evolutions:
    """Of the values in one loop, given those of its induction variables."""

    def __init__(
        self, inductions: Mapping[Value, Evolution], layout: DataLayout, is_invariant: Callable[[Value], bool]
    ) -> None:
        self._layout, self._is_invariant = layout, is_invariant
        self._known = {value: self._wrapped(value, each) for value, each in inductions.items()}

    def _wrapped(self, value: Value, found: Evolution | None) -> Evolution | None:
        """With the stride in the value's own width, in which 2**64 - 1 bytes forwards are one byte back."""
        if not found or (factor := signed(found.stride.factor, self._layout.bits(value.type))) == found.stride.factor:
            return found
        return Evolution(Stride(1, found.stride.value).times(factor), assumed=found.assumed)

    def of(self, value: Value, depth: int = 0) -> Evolution | None:
        """None unless it changes by the same stride on every trip."""
        if value not in self._known:
            found = None
            if self._is_invariant(value):
                found = _STEADY
            elif isinstance(value, Instruction) and value.opcode in _RULES and depth < _DEEPEST:
                operands = [self.of(each, depth + 1) for each in value.operands]
                known = [each for each in operands if each]
                if len(known) == len(operands) and isinstance(value.type, IntType | PointerType):
                    found = self._wrapped(value, _RULES[value.opcode](value, known, self._layout))
            self._known[value] = found
        return self._known[value]


def _combined(instruction: Instruction, stride: Stride | None, operands: list[Evolution]) -> Evolution | None:
    nsw, nuw = _flags(instruction)
    return stride and Evolution(
        stride,
        nsw and all(each.no_signed_wrap for each in operands),
        nuw and all(each.no_unsigned_wrap for each in operands),
        tuple(dict.fromkeys(assumption for each in operands for assumption in each.assumed)),
    )


def _add(instruction: Instruction, operands: list[Evolution], _: DataLayout) -> Evolution | None:
    if instruction.opcode == "or" and "disjoint" not in instruction.flags:
        return None
    first, second = (each.stride for each in operands)
    return _combined(instruction, first.plus(second.times(-1) if instruction.opcode == "sub" else second), operands)


def _multiply(instruction: Instruction, operands: list[Evolution], _: DataLayout) -> Evolution | None:
    at = int(instruction.opcode == "mul" and operands[0] is _STEADY)
    stride, by = operands[at].stride, instruction.operands[1 - at]
    number = by.number
    if operands[1 - at] is not _STEADY:
        return None
    if instruction.opcode == "shl":
        number = 1 << number if number is not None and 0 <= number < by.type.bits else None
        return _combined(instruction, stride.times(number), operands) if number else None
    if number is None and stride.value:
        return None
    found = _combined(instruction, Stride(stride.factor, by) if number is None else stride.times(number), operands)
    return found and found._replace(no_unsigned_wrap=found.no_unsigned_wrap and (number or -1) > 0)


def _extended(value: Value, evolution: Evolution, bits: int, is_signed: bool) -> Evolution | None:
    """The evolution of the low `bits` of `value`, extended."""
    stride, assumed = evolution.stride, evolution.assumed
    holds = evolution.no_signed_wrap if is_signed else evolution.no_unsigned_wrap and not stride.value
    if stride.factor and not (holds and bits == value.type.bits):
        if stride.value:
            return None
        stride = Stride(signed(stride.factor, bits))
        assumed += (Unwrapped(value, bits, is_signed, stride.factor),) * bool(stride.factor)
    return Evolution(stride, True, not is_signed, assumed)


def _extend(instruction: Instruction, operands: list[Evolution], _: DataLayout) -> Evolution | None:
    source, [evolution] = instruction.operands[0], operands
    if "nneg" in instruction.flags and evolution.no_signed_wrap:
        return evolution._replace(no_unsigned_wrap=not evolution.stride.value)
    return _extended(source, evolution, source.type.bits, instruction.opcode == "sext")


def _truncate(instruction: Instruction, operands: list[Evolution], _: DataLayout) -> Evolution | None:
    return None if operands[0].stride.value else _combined(instruction, operands[0].stride, operands)


def _mask(instruction: Instruction, operands: list[Evolution], _: DataLayout) -> Evolution | None:
    """InstCombine's spellings of a truncation and an extension, and of a negation."""
    if instruction.opcode == "xor":
        is_negated = instruction.operands[1].number == -1
        return operands[0]._replace(stride=operands[0].stride.times(-1)) if is_negated else None
    bits = mask_bits(instruction)  # A narrow mask is meant to wrap, as in a ring buffer.
    return _extended(instruction.operands[0], operands[0], bits, False) if bits >= 8 else None


def _shift_right(instruction: Instruction, operands: list[Evolution], _: DataLayout) -> Evolution | None:
    value, by = instruction.operands[0], instruction.operands[1].number
    found = _extended(value, operands[0], value.type.bits, instruction.opcode == "ashr")
    if found is None or by is None or not 0 < by < value.type.bits or found.stride.factor % (1 << by):
        return None
    return found._replace(stride=Stride(found.stride.factor >> by, found.stride.value))


def _address(gep: Instruction, operands: list[Evolution], layout: DataLayout) -> Evolution | None:
    if (found := steps(gep, layout)) is None:
        return None
    stride, parts = operands[0].stride, operands[:1]
    for index, scale in found[0]:
        own: Evolution | None = operands[gep.operands.index(index)]
        if own and index.type.bits < layout.bits(gep.type):
            own = _extended(index, own, index.type.bits, True)
        if own is None or (added := stride.plus(own.stride.times(scale))) is None:
            return None
        stride = added
        parts.append(own._replace(no_unsigned_wrap=True))
    return _combined(gep, stride, parts)


def _as_integer(instruction: Instruction, operands: list[Evolution], layout: DataLayout) -> Evolution | None:
    return operands[0] if instruction.type.bits == layout.bits(instruction.operands[0].type) else None


_RULES: dict[str, Callable[[Instruction, list[Evolution], DataLayout], Evolution | None]] = {
    **dict.fromkeys(("add", "sub", "or"), _add),
    **dict.fromkeys(("mul", "shl"), _multiply),
    **dict.fromkeys(("sext", "zext"), _extend),
    **dict.fromkeys(("and", "xor"), _mask),
    **dict.fromkeys(("ashr", "lshr"), _shift_right),
    "trunc": _truncate,
    "getelementptr": _address,
    "ptrtoint": _as_integer,
}


class Counters(Evolutions):
    """Of a loop with one latch, as it stands in the IR."""

    def __init__(self, cycle: Cycle) -> None:
        self._cycle, self._build, layout = cycle, Expressions(), layout_of(cycle.header.function.module)
        self._starts: dict[Value, Value] = {}
        counters: dict[Value, Evolution] = {}
        for phi in cycle.header.phis:
            found, start = induction(phi, cycle.updates(phi)[0], layout, self.is_invariant), cycle.entering(phi)
            if found and start:
                counters[phi], self._starts[phi] = found, start
        super().__init__(counters, layout, self.is_invariant)

    def is_invariant(self, value: Value) -> bool:
        """An expression may mix the function's instructions with new ones, which have no text."""
        if not isinstance(value, Instruction):
            return True
        return value.block not in self._cycle if value.text else all(map(self.is_invariant, value.operands))

    def at_start(self, value: Value) -> Value:
        """Of a value that has an evolution."""
        if value not in self._starts and isinstance(value, Instruction) and not self.is_invariant(value):
            self._starts[value] = self._build.repeat(value, list(map(self.at_start, value.operands)))
        return self._starts.get(value, value)
