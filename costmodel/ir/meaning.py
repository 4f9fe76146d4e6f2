"""What operations mean: the number that each gives for constants, and the laws that it obeys."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Sequence

from costmodel.ir import constants
from costmodel.ir.constants import signed
from costmodel.ir.graphs import N
from costmodel.ir.types import Type
from costmodel.ir.values import Constant

MIN_MAX = ("smin", "smax", "umin", "umax")
FLOAT_MIN_MAX = ("minnum", "maxnum", "minimum", "maximum")
EXTENSIONS = ("zext", "sext")
DIVISIONS = ("udiv", "sdiv", "urem", "srem")
COMMUTATIVE = frozenset(
    {"add", "mul", "and", "or", "xor", "fadd", "fmul", "sadd.sat", "uadd.sat", *MIN_MAX, *FLOAT_MIN_MAX}
)
IDEMPOTENT = frozenset({"and", "or", *MIN_MAX, *FLOAT_MIN_MAX})
LOW_BITS_FROM_LOW_BITS = ("add", "sub", "mul", "and", "or", "xor")
"""They give the same low bits in any width."""
RIGHT_IDENTITY = {"mul": 1, "udiv": 1, "sdiv": 1, "and": -1, "umin": -1} | dict.fromkeys(
    ("add", "sub", "or", "xor", "shl", "lshr", "ashr", "umax", "uadd.sat"), 0
)
ABSORBING = {"mul": 0, "and": 0, "or": -1}
ON_BITS = {"add": "xor", "sub": "xor", "mul": "and", "umin": "and", "smax": "and", "umax": "or", "smin": "or"}
"""What an operator is on i1."""
ELEMENTWISE_INTRINSICS = frozenset(
    {*MIN_MAX, *FLOAT_MIN_MAX, "abs", "ctpop", "ctlz", "cttz", "bswap", "bitreverse", "fshl", "fshr"}
    | {"sadd.sat", "uadd.sat", "ssub.sat", "usub.sat", "minimumnum", "maximumnum"}
    | {"fabs", "sqrt", "floor", "ceil", "rint", "nearbyint", "round", "roundeven", "copysign", "fma", "fmuladd"}
)
WITH_IMMEDIATE = ("abs", "ctlz", "cttz")
"""Their second argument is a scalar constant, even in a vector call."""
_FLOAT_IDENTITY = {"fadd": -0.0, "fmul": 1.0, "minimum": math.inf, "maximum": -math.inf}
_FLOAT_IDENTITY |= {"minnum": math.nan, "maxnum": math.nan}


def identity(op: str, ty: Type) -> Constant:
    """The constant that leaves the other operand of `op` as it is. `nnan` or `ninf` may make a float's poison."""
    if op in _FLOAT_IDENTITY:
        return constants.floating(ty, _FLOAT_IDENTITY[op])
    half = 1 << ty.scalar.bits - 1
    return constants.integer(ty, {"smin": half - 1, "smax": -half}.get(op) or RIGHT_IDENTITY.get(op, 0))


def quotient(a: int, b: int) -> int:
    """Rounded towards zero."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_ORDERS: dict[str, Callable[..., int]] = {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")}
_OF_UNSIGNED: dict[str, Callable[..., int]] = {
    **{name: getattr(operator, f"__{name}__") for name in (*LOW_BITS_FROM_LOW_BITS, "eq", "ne")},
    **{"u" + name: holds for name, holds in _ORDERS.items()},
    **dict.fromkeys(("zext", "trunc", "freeze"), int),
    "shl": operator.lshift,
    "lshr": operator.rshift,
    "udiv": operator.floordiv,
    "urem": operator.mod,
    "umin": min,
    "umax": max,
    "usub.sat": lambda a, b: max(a - b, 0),
    "ctpop": int.bit_count,
}
_OF_SIGNED: dict[str, Callable[..., int]] = {
    **{"s" + name: holds for name, holds in _ORDERS.items()},
    "sext": int,
    "ashr": operator.rshift,
    "sdiv": quotient,
    "srem": lambda a, b: a - b * quotient(a, b),
    "smin": min,
    "smax": max,
    "abs": lambda *numbers: abs(numbers[0]),
}
_BY_WIDTH: dict[str, Callable[..., int]] = {
    "expect": lambda _, a, __: a,
    "ctlz": lambda bits, a, *_: bits - a.bit_length(),
    "cttz": lambda bits, a, *_: (a & -a).bit_length() - 1 if a else bits,
    "uadd.sat": lambda bits, a, b: min(a + b, (1 << bits) - 1),
}
FOLDED = frozenset({*_OF_UNSIGNED, *_OF_SIGNED, *_BY_WIDTH, "select", "icmp"})
"""The integer operations that `fold` knows."""


def fold(name: str, numbers: Sequence[int | None], bits: int, result_bits: int = 0) -> int | None:
    """The unsigned result of an operation or an `icmp` predicate. None stands for a number that is not known.

    `bits` is the width of the last operand but an immediate. Arithmetic wraps whatever its flags say. A division by
    zero or a shift beyond the width has no number.
    """
    ones = (1 << bits) - 1
    if name == "select":
        condition, first, second = numbers
        chosen = first if condition or first == second else None if condition is None else second
        return None if chosen is None else chosen & ones
    known = [each & ones for each in numbers if each is not None]
    if len(known) < len(numbers):
        return ABSORBING[name] & ones if name in ABSORBING and ABSORBING[name] & ones in known else None
    if (name in DIVISIONS and not known[1]) or (name in ("shl", "lshr", "ashr") and known[1] >= bits):
        return None
    if name in _OF_UNSIGNED:
        result = _OF_UNSIGNED[name](*known)
    elif name in _OF_SIGNED:
        result = _OF_SIGNED[name](*[signed(each, bits) for each in known])
    elif name in _BY_WIDTH:
        result = _BY_WIDTH[name](bits, *known)
    else:
        return None
    return result & (1 << (result_bits or bits)) - 1


def as_float(word: int) -> float:
    """The binary32 number of this encoding."""
    return float(struct.unpack("<f", struct.pack("<i", signed(word, 32)))[0])


def as_word(number: float) -> int:
    """Its binary32 encoding, as a signed number: rounded to nearest, so perhaps to infinity."""
    try:
        return int(struct.unpack("<i", struct.pack("<f", number))[0])
    except OverflowError:
        return as_word(number * math.inf)


def _rounded(function: Callable[..., float]) -> Callable[..., int]:
    return lambda *words: as_word(function(*map(as_float, words)))


def _multiply_add(a: float, b: float, c: float) -> float:
    """Of binary32 numbers, whose product is exact. The sum is rounded to odd, so a second rounding does no harm."""
    total = a * b + c
    error = math.fsum((a * b, c, -total)) if math.isfinite(total) else 0
    is_odd = struct.pack("<d", total)[0] & 1
    return math.nextafter(total, math.copysign(math.inf, error)) if error and not is_odd else total


ON_BINARY32: dict[str, Callable[..., int]] = {
    **{"f" + name: _rounded(getattr(operator, name)) for name in ("add", "sub", "mul")},
    **dict.fromkeys(("fmuladd", "fma"), _rounded(_multiply_add)),
    **dict.fromkeys(("fptosi", "fptoui"), lambda a: int(as_float(a)) if math.isfinite(as_float(a)) else 0),
    "fdiv": _rounded(lambda a, b: a / b if b else a * math.copysign(math.inf, b)),
    "sqrt": _rounded(lambda a: math.sqrt(a) if a >= 0 else math.nan),
    "copysign": lambda a, b: a & 2**31 - 1 | b & -(2**31),
    "olt": lambda a, b: as_float(a) < as_float(b),
    "ole": lambda a, b: as_float(a) <= as_float(b),
    "oeq": lambda a, b: as_float(a) == as_float(b),
    "sitofp": as_word,
    "uitofp": lambda a: as_word(a % 2**32),
}
"""Operations and `fcmp` predicates on floats, of which they take and give the encodings, as signed numbers."""


_WITH_ITSELF = dict.fromkeys(("sub", "xor", "ne", "slt", "sgt", "ult", "ugt"), 0)
_WITH_ITSELF |= dict.fromkeys(("eq", "sle", "sge", "ule", "uge"), 1)


def simplified(name: str, operands: Sequence[N], bits: int) -> N | int | None:
    """The operand or the number that an operation equals for every input, if there is one. This is the one folder.

    `name` and `bits` are as for `fold`. Of two commutative operands, a constant must be the last.
    """
    if name == "select":
        condition, chosen, otherwise = operands
        if condition.number is not None:
            return chosen if condition.number else otherwise
        is_same = chosen is otherwise or (chosen.number is not None and chosen.number == otherwise.number)
        return chosen if is_same else None
    numbers = [each.number for each in operands]
    if numbers.count(None) < len(numbers) and (known := fold(name, numbers, bits)) is not None:
        return known
    if len(operands) == 2 and operands[0] is operands[1]:
        return operands[0] if name in IDEMPOTENT else _WITH_ITSELF.get(name)
    if numbers[-1] is None or name not in RIGHT_IDENTITY:
        return None
    return None if (numbers[-1] - RIGHT_IDENTITY[name]) % (1 << bits) else operands[0]


def overflows(name: str, left: int, right: int, bits: int) -> bool:
    """`name` is `sadd`, `umul` or the like."""
    least = -(1 << bits - 1) if name[0] == "s" else 0
    exact = _OF_UNSIGNED[name[1:]](*((each - least) % (1 << bits) + least for each in (left, right)))
    return not least <= exact < least + (1 << bits)
