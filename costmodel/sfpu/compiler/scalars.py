"""IR's scalar operations as nodes.

An integer narrower than a word sits in its low bits, with anything above them; it is extended where that matters,
and ranges remove the extensions that change nothing. An i1 is always 0 or 1.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from costmodel.analysis.ranges import ZERO_IS_POISON
from costmodel.ir.expressions import NO_FLAGS
from costmodel.ir.meaning import DIVISIONS, MIN_MAX, ON_BITS, as_word
from costmodel.ir.predicates import opposite
from costmodel.ir.values import Value
from costmodel.sfpu.compiler.algebra import INFINITY, LOGIC, MAX, MIN, NAN, ONE, immediate, is_const
from costmodel.sfpu.compiler.graph import Graph

_ON_CONDITIONS = {op: name for name, op in LOGIC.items()}
_ON_CONDITIONS |= {op: _ON_CONDITIONS[logic] for op, logic in ON_BITS.items()}
_SWAP_MASKS = {16: 0x0000_FFFF, 8: 0x00FF_00FF, 4: 0x0F0F_0F0F, 2: 0x3333_3333, 1: 0x5555_5555}
_FAST_MATH = frozenset({"nnan", "ninf", "afn"})
_SMALLEST_NORMAL = 1 << 23
# Magnitudes, as first and last, with the bits of `llvm.is.fpclass` for their negative and positive numbers.
_FLOAT_CLASSES = (
    (0, 0, 32, 64),
    (1, _SMALLEST_NORMAL - 1, 16, 128),
    (_SMALLEST_NORMAL, INFINITY - 1, 8, 256),
    (INFINITY, INFINITY, 4, 512),
    (INFINITY + 1, NAN - 1, 1, 1),
    (NAN, MAX, 2, 2),
)


class Scalars:
    """Operations on values of one width, under one instruction's flags."""

    def __init__(self, graph: Graph, bits: int, flags: Collection[str] = ()) -> None:
        self.graph, self.make, self.bits = graph, graph.make, bits
        self.flags = frozenset(flags) | _FAST_MATH if "fast" in flags else frozenset(flags)
        self.spare = 32 - bits
        # `nsz` is of no use: it lets a zero have either sign, and a compare must still find the two equal.
        self.float_flags = self.flags & {"nnan"}

    def zero_extended(self, a: Value) -> Value:
        return self.make("and", a, (1 << self.bits) - 1) if self.bits > 1 else a

    def sign_extended(self, a: Value) -> Value:
        if self.bits == 1:
            return self.make("sub", 0, a)
        return self.make("ashr", self.make("shl", a, self.spare), self.spare)

    def extended(self, a: Value, is_signed: bool) -> Value:
        return self.sign_extended(a) if is_signed else self.zero_extended(a)

    def truncated(self, a: Value) -> Value:
        return self.make("nonzero", self.make("and", a, 1)) if self.bits == 1 else a

    def apply(self, name: str, operands: Sequence[Value]) -> Value | None:
        """An operator or an intrinsic whose result is as wide as its operands; None if we have no such operation."""
        if self.bits == 1 and name in _ON_CONDITIONS:
            return self.make(_ON_CONDITIONS[name], *operands)
        if name in ("add", "sub", "mul", "and", "or", "xor", "shl"):
            flags = NO_FLAGS if self.spare else self.flags & {"nsw", "nuw"}
            a, b = operands
            return self.make(name, a, self.zero_extended(b) if name == "shl" else b, flags=flags)
        if name in ("lshr", "ashr"):
            return self.make(name, self.extended(operands[0], name == "ashr"), self.zero_extended(operands[1]))
        if name in ("exp", "log", "tanh", "fdiv"):
            return self.make(name, *operands, flags=self.flags & _FAST_MATH)
        if name in (*MIN_MAX, *DIVISIONS):
            return self.make(name, *(self.extended(each, name[0] == "s") for each in operands))
        if name in ("sqrt", "ldexp", "fadd", "fmul", "fmuladd", "fma", "copysign"):
            return self.make(name, *operands)
        method = _METHODS.get(name)
        return method(self, name, *operands) if method else None

    def select(self, condition: Value, chosen: Value, otherwise: Value) -> Value:
        make = self.make
        if self.bits > 1:
            return make("select", condition, chosen, otherwise)
        if chosen.number == 1:
            return make("either", condition, otherwise)
        if otherwise.number == 1:
            return make("either", make("not", condition), chosen)
        return make("either", make("both", condition, chosen), make("both", make("not", condition), otherwise))

    def compare(self, predicate: str, a: Value, b: Value) -> Value:
        a, b = (self.extended(each, predicate[0] == "s") for each in (a, b))
        if predicate in ("eq", "ne"):
            holds = self.make("eq", a, b) if self.bits > 1 else self.make("not", self.make("differ", a, b))
        else:
            operands = (a, b) if predicate[1:] in ("lt", "ge") else (b, a)
            holds = self.make(predicate[0] + "lt", *operands, flags=self.flags & {"samesign"})
        return self.make("not", holds) if predicate[-1] == "e" else holds

    def compare_floats(self, predicate: str, a: Value, b: Value) -> Value:
        make, flags = self.make, self.float_flags
        if predicate in ("true", "false"):
            return self.graph.const(predicate == "true")
        if predicate[0] == "u":
            return make("not", self.compare_floats(opposite(predicate, floats=True), a, b))
        if predicate == "ord":
            return make("both", make("oeq", a, a, flags=flags), make("oeq", b, b, flags=flags))
        if predicate == "one":
            return make("both", self.compare_floats("ord", a, b), make("not", make("oeq", a, b, flags=flags)))
        if predicate[1] == "g":
            a, b = b, a
        return make(predicate.replace("g", "l"), a, b, flags=flags)

    def overflow(self, name: str, a: Value, b: Value) -> tuple[Value, Value]:
        """`sadd`, `usub`, `umul` and the like: the wrapped result, and whether it wrapped."""
        make, is_signed, op = self.make, name[0] == "s", name[1:4]
        a, b = self.extended(a, is_signed), self.extended(b, is_signed)
        result = make(op, a, b)
        if self.spare >= (16 if op == "mul" else 1):
            wrapped = self.truncated(result)
            return wrapped, make("not", make("eq", result, self.extended(wrapped, is_signed)))
        if op == "mul":
            high = self.high_product(a, b, is_signed)
            fits = make("eq", result, self.extended(result, is_signed))
            return result, make(
                "not", make("both", fits, make("eq", high, make("ashr", result, 31) if is_signed else 0))
            )
        if not is_signed:
            return result, make("ult", result, a) if op == "add" else make("ult", a, b)
        other = make("xor", result, b) if op == "add" else make("xor", a, b)
        return result, make("negative", make("and", make("xor", result, a), other))

    def high_product(self, a: Value, b: Value, is_signed: bool) -> Value:
        make, right = self.make, "ashr" if is_signed else "lshr"
        (a0, a1), (b0, b1) = ((make("and", each, 0xFFFF), make(right, each, 16)) for each in (a, b))
        first = make("add", make("mul", a1, b0), make("lshr", make("mul", a0, b0), 16))
        second = make("add", make("mul", a0, b1), make("and", first, 0xFFFF))
        return make("add", make("mul", a1, b1), make("add", make(right, first, 16), make(right, second, 16)))

    def float_class(self, a: Value, mask: int) -> Value:
        make, found = self.make, self.graph.const(0)
        for first, last, negative, positive in _FLOAT_CLASSES:
            if mask & (negative | positive):
                bits = make("and", a, MAX) if mask & negative and mask & positive else a
                start = first | (0 if mask & positive else MIN)
                found = make("either", found, make("ult", make("sub", bits, start), last - first + 1))
        return found

    def to_bfloat(self, a: Value) -> Value:
        """A word whose high half is the float rounded to nearest, ties to even. The sum could turn a NaN into any."""
        make = self.make
        rounded = make("add", make("add", a, make("and", make("lshr", a, 16), 1)), 0x7FFF)
        return rounded if self.float_flags else make("select", make("oeq", a, a), rounded, NAN)

    def _saturating(self, name: str, a: Value, b: Value) -> Value:
        result, wrapped = self.overflow(name, a, b)
        if name[0] == "u":
            return self.make("select", wrapped, -1 if name == "uadd.sat" else 0, result)
        limit = self.make("add", self.make("lshr", self.sign_extended(a), 31), MAX >> self.spare)
        return self.make("select", wrapped, limit, result)

    def _count(self, name: str, a: Value, edge_is_poison: Value | None = None) -> Value:
        make, is_poison = self.make, bool(edge_is_poison and edge_is_poison.number)
        if name == "abs":
            return make("abs", self.sign_extended(a), flags=frozenset(["nsw"] * is_poison))
        if name == "cttz":
            a = make("or", a, 1 << self.bits) if self.spare else a
            return make("cttz", a, flags=frozenset([ZERO_IS_POISON] * (is_poison or self.spare > 0)))
        return make("sub", make(name, self.zero_extended(a)), self.spare if name == "ctlz" else 0)

    def _funnel(self, name: str, high: Value, low: Value, count: Value) -> Value:
        make, bits, low = self.make, self.bits, self.zero_extended(low)
        count = make("urem", self.zero_extended(count), bits) if bits & (bits - 1) else make("and", count, bits - 1)
        if count.number == 0:
            return high if name == "fshl" else low
        if is_const(count) or (high is low and not self.spare):
            rest = make("sub", bits, count) if is_const(count) else make("and", make("sub", 0, count), 31)
        else:  # In two steps, since a shift by the whole width is a shift by nothing.
            rest = make("xor", count, bits - 1)
            high, low = (high, make("lshr", low, 1)) if name == "fshl" else (make("shl", high, 1), low)
        left, right = (count, rest) if name == "fshl" else (rest, count)
        return make("or", make("shl", high, left), make("lshr", low, right))

    def _reverse(self, name: str, a: Value) -> Value:
        make, width = self.make, max(8, 1 << (self.bits - 1).bit_length())
        for distance, mask in _SWAP_MASKS.items():
            if (8 if name == "bswap" else 1) <= distance < width:
                halves = (a, make("lshr", a, 16)) if distance == 16 else (make("and", a, mask), None)
                upper = halves[1] or make("and", make("lshr", a, distance), mask)
                a = make("or", make("shl", halves[0], distance), upper)
        return make("lshr", a, width - self.bits)

    def _float_sign(self, name: str, a: Value, b: Value | None = None) -> Value:
        if b is not None:
            return self.make("fadd", a, self.make("xor", b, MIN))
        return self.make("and", a, MAX) if name == "fabs" else self.make("xor", a, MIN)

    def _float_extreme(self, name: str, a: Value, b: Value) -> Value:
        """`minnum` passes over a NaN and `minimum` passes it on. SFPSWAP sorts a NaN to the end that its sign says."""
        make, is_minimum = self.make, name.startswith("min")
        end = MAX if is_minimum == name.endswith("num") else -1
        limit = immediate(b) if is_const(b) and name.endswith("num") and 0 <= immediate(b) <= INFINITY else None
        if limit is not None and is_minimum and self.graph.is_natural(a):
            return make("smin", a, b)
        if limit is not None and not is_minimum:  # The sum takes both kinds of NaN round to below the limit.
            turn = (
                0
                if self.float_flags or (self.graph.is_natural(a) and self.graph.range(a).high <= INFINITY)
                else MAX - INFINITY
            )
            return make("add", make("smax", make("add", a, turn), limit + turn), -turn)
        if not self.float_flags:
            a, b = (make("select", make("oeq", each, each), each, end) for each in (a, b))
        return make("low" if is_minimum else "high", make("sort", *self.graph.in_order((a, b))))

    def _round(self, name: str, a: Value) -> Value:
        """Adding 2^23 pushes the fraction out. What is that large already, or NaN, stays as it is."""
        make, size, whole = self.make, self.make("and", a, MAX), as_word(2.0**23)
        if name in ("rint", "nearbyint", "roundeven"):
            rounded = make("fadd", make("fadd", size, whole), whole | MIN)
        else:
            rounded = make("uitofp", make("and", make("fptoui", size), 2**23 - 1))
        if name in ("floor", "ceil", "round"):
            if name == "round":
                grows = make(
                    "ole", as_word(0.5), make("fadd", size, make("xor", rounded, MIN)), flags=frozenset(["nnan"])
                )
            else:
                outward = make("negative", a) if name == "floor" else make("not", make("negative", a))
                grows = make("both", outward, make("slt", rounded, size))
            rounded = make("select", grows, make("fadd", rounded, ONE), rounded)
        return make("select", make("slt", size, whole), make("copysign", rounded, a), a)


_METHODS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(("sadd.sat", "ssub.sat", "uadd.sat", "usub.sat"), Scalars._saturating),
    **dict.fromkeys(("abs", "ctlz", "cttz", "ctpop"), Scalars._count),
    **dict.fromkeys(("fshl", "fshr"), Scalars._funnel),
    **dict.fromkeys(("bswap", "bitreverse"), Scalars._reverse),
    **dict.fromkeys(("fneg", "fabs", "fsub"), Scalars._float_sign),
    **dict.fromkeys("minnum maxnum minimum maximum minimumnum maximumnum".split(), Scalars._float_extreme),
    **dict.fromkeys("floor ceil ftrunc round rint nearbyint roundeven".split(), Scalars._round),
}
