"""A seeded generator of small reductions in C, as varied as those that people write."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeVar

T = TypeVar("T")

BITWISE_AND_ARITHMETIC = {"add": "+", "mul": "*", "and": "&", "or": "|", "xor": "^", "fadd": "+", "fmul": "*"}
OF_COMPARES = {"count": "+", "any": "|", "all": "&", "parity": "^"}
KINDS = (*BITWISE_AND_ARITHMETIC, "min", "max", "fmin", "fmax", *OF_COMPARES, "dot", "absdiff")
SHAPES = ("arrays", "scalar", "constants", "strided", "arguments")

TUNING_SEEDS = range(1, 11)
_TUNED_ON = 510
"""Kernels of each."""

_LANES = {4: 25, 8: 30, 16: 20, 32: 10, 5: 1, 6: 3, 7: 1, 10: 2, 12: 4, 20: 1, 24: 3}
_MOST_ARGUMENTS = 16


class CType(NamedTuple):
    name: str
    text: str
    bits: int

    @property
    def is_float(self) -> bool:
        return self.name[0] == "f"

    @property
    def is_signed(self) -> bool:
        return self.name[0] != "u"


_WORDS = {8: "char", 16: "short", 32: "int", 64: "long long"}
TYPES = {
    **{f"i{bits}": CType(f"i{bits}", "signed char" if bits == 8 else word, bits) for bits, word in _WORDS.items()},
    **{f"u{bits}": CType(f"u{bits}", f"unsigned {word}", bits) for bits, word in _WORDS.items()},
    "f32": CType("f32", "float", 32),
    "f64": CType("f64", "double", 64),
}
_BOOL = CType("u1", "_Bool", 1)
_INTEGERS = {"i8": 2, "u8": 3, "i16": 3, "u16": 2, "i32": 5, "u32": 3, "i64": 1.5, "u64": 1.5}
_FLOATS = {"f32": 4, "f64": 2}


@dataclass(frozen=True)
class Kernel:
    name: str
    kind: str
    element: CType
    lanes: int
    shape: str
    fast_math: bool
    text: str
    """One C function. Its pointers are qualified by the macro `SPACE`."""

    @property
    def identity(self) -> tuple[str, bool]:
        return self.text.replace(self.name, ""), self.fast_math


def generate(seed: int, count: int, kinds: Sequence[str] = KINDS, shapes: Sequence[str] = SHAPES) -> list[Kernel]:
    """The first `count` of the seed's kernels that are of these kinds and shapes.

    A seed that is not for tuning passes over its own repeats, and over every kernel that tuning has seen.
    """
    is_for_tuning = seed in TUNING_SEEDS
    seen = set() if is_for_tuning else set(_tuning_kernels())
    kernels: list[Kernel] = []
    for number in range(1000 * count):
        kernel = numbered(seed, number)
        if kernel.kind in kinds and kernel.shape in shapes and (is_for_tuning or kernel.identity not in seen):
            kernels.append(kernel)
            seen.add(kernel.identity)
        if len(kernels) == count:
            break
    return kernels


@cache
def _tuning_kernels() -> frozenset[tuple[str, bool]]:
    return frozenset(numbered(seed, number).identity for seed in TUNING_SEEDS for number in range(_TUNED_ON))


def numbered(seed: int, number: int) -> Kernel:
    """A kernel's name starts with its seed and number, which are all that it depends on."""
    return _Writer(random.Random(f"{seed}:{number}"), KINDS[number % len(KINDS)]).kernel(f"k{seed}_{number}")


class _Writer:
    def __init__(self, rng: random.Random, kind: str) -> None:
        self.rng, self.kind = rng, kind
        self.shape = rng.choice(SHAPES)
        self.lanes = self.weighted(
            {n: w for n, w in _LANES.items() if n <= _MOST_ARGUMENTS or self.shape != "arguments"}
        )
        mixed = kind in OF_COMPARES or kind in ("dot", "absdiff")
        self.element = TYPES[self.weighted(_FLOATS if kind[0] == "f" else _INTEGERS | (_FLOATS if mixed else {}))]
        self.accumulator = self.choose_accumulator()
        self.parameters: list[str] = []

    def weighted(self, weights: Mapping[T, float]) -> T:
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def choose_accumulator(self) -> CType:
        element = self.element
        if self.kind == "count":
            return TYPES[self.weighted({"i32": 6, "u32": 2, "u8": 1, "u16": 0.5, "u64": 1})]
        if self.kind in OF_COMPARES:
            return _BOOL if self.chance(0.6) else TYPES["i32"]
        widens = {"dot": 0.75, "absdiff": 0.75, "add": 0.55, "fadd": 0.15, "fmul": 0.1}.get(self.kind, 0.25)
        if element.bits == 64 or self.kind in ("fmin", "fmax") or not self.chance(widens):
            return element
        bits = self.weighted({b: w for b, w in {16: 1, 32: 5, 64: 1}.items() if b > element.bits})
        return TYPES[f"{'i' if element.name[0] == 'u' and bits == 32 and self.chance(0.3) else element.name[0]}{bits}"]

    def constants(self) -> list[str]:
        element = self.element
        top = 2 ** (min(element.bits, self.rng.choice([7, 8, 12, 16, 31])) - 1)
        values = self.rng.sample(range(-top if element.is_signed and self.chance(0.3) else 1, top), self.lanes)
        if self.chance(0.6):
            values.sort()
        return [f"{value / 4}{'f' * (element.bits == 32)}" if element.is_float else f"({value})" for value in values]

    def operands(self, *, pair: bool) -> list[tuple[str, str]]:
        """For each lane, or once for a loop over `i`, the two operands. The second is declared only for a pair."""
        element, lanes = self.element.text, range(self.lanes)
        pointer = f"const {element} SPACE *"
        if self.shape == "constants":
            self.parameters.append(f"{element} s")
            return [("s", constant) for constant in self.constants()]
        if self.shape == "arguments":
            own = pair and self.lanes <= 8 and self.chance(0.4)
            names = [f"x{i}" for i in lanes] + ([f"y{i}" for i in lanes] if own else ["s"] * pair)
            self.parameters += [f"{element} {name}" for name in names]
            return [(f"x{i}", f"y{i}" if own else "s") for i in lanes]
        index = f"{self.weighted({2: 5, 3: 2, 4: 2, 8: 1})} * i" if self.shape == "strided" else "i"
        second = {"arrays": "b[i]", "scalar": "s"}.get(self.shape) or self.rng.choice(["s", "b[i]", f"b[{index}]"])
        self.parameters += [f"{pointer}a", *([f"{element} s" if second == "s" else f"{pointer}b"] * pair)]
        return [(f"a[{index}]", second)]

    def term(self) -> str:
        """One lane's value, from `{x}` and perhaps `{y}`."""
        kind, element, wide = self.kind, self.element, self.accumulator.text
        if kind in OF_COMPARES:
            return f"({{x}} {self.rng.choice(['==', '!=', '<', '<=', '>', '>='])} {{y}})"
        if kind == "dot" and self.shape == "constants":  # One value times constants would fold to a single product.
            return f"({wide})({{x}} - {{y}}) * ({wide})({{x}} - {{y}})"
        if kind == "dot":
            return f"({wide}){{x}} * {{y}}"
        if kind == "absdiff":
            if element.is_float:
                return f"__builtin_fabs{'f' * (element.bits == 32)}({{x}} - {{y}})"
            if (element.bits < 32 or element.is_signed) and self.chance(0.7):
                return f"__builtin_{'ll' * (element.bits == 64)}abs({{x}} - {{y}})"
            return "({x} > {y} ? {x} - {y} : {y} - {x})"
        if self.shape != "constants" and self.chance(0.55):
            return "{x}"
        operators = ["+", "-", "*"] if element.is_float else ["+", "-", "^", "&", "*"]
        if self.shape == "constants":  # Not those that fold into the reduction.
            folding = {"add": "+-*", "mul": "*", "and": "&", "or": "&", "xor": "^&", "fadd": "+-*", "fmul": "*"}
            operators = [each for each in operators if each not in folding.get(kind, "")]
        if not operators:
            return f"__builtin_fmax{'f' * (element.bits == 32)}({{x}}, {{y}})"
        return f"({element.text})({{x}} {self.rng.choice(operators)} {{y}})"

    def step(self) -> tuple[str, str]:
        """The statement that takes in `{term}`, and the value to start from; empty for the first term."""
        kind, wide = self.kind, self.accumulator
        if kind in ("fmin", "fmax") and self.chance(0.7):
            return f"r = __builtin_{kind}{'f' * (wide.bits == 32)}(r, {{term}});", ""
        if kind.endswith(("min", "max")):
            return f"{{{{ {wide.text} t = {{term}}; r = t {'<' if 'min' in kind else '>'} r ? t : r; }}}}", ""
        operator = (BITWISE_AND_ARITHMETIC | OF_COMPARES).get(kind, "+")
        identity = "1" if operator == "*" or kind == "all" else "-1" if kind == "and" else "0"
        if kind in ("any", "all") and self.shape in ("constants", "arguments") and self.chance(0.4):
            return f"r = r {operator * 2} {{term}};", identity
        if kind == "count" and self.chance(0.25):
            return "if {term} r++;", identity
        return f"r {operator}= {{term}};", identity

    def kernel(self, prefix: str) -> Kernel:
        term, (step, first) = self.term(), self.step()
        terms = [term.format(x=x, y=y) for x, y in self.operands(pair="{y}" in term)]
        skipped = 0
        if self.chance(0.3):
            self.parameters.append(f"{self.accumulator.text} start")
            first = "start"
        elif not first:
            first, skipped = terms[0].replace("i]", "0]"), 1
        if len(terms) == 1:
            body = ["#pragma clang loop unroll(full)", f"  for (int i = {skipped}; i < {self.lanes}; i++)"]
            body.append("    " + step.format(term=terms[0]))
        else:
            body = ["  " + step.format(term=each) for each in terms[skipped:]]
        name = f"{prefix}_{self.kind}_{self.element.name}x{self.lanes}_{self.shape}"
        wide = self.accumulator.text
        lines = [f"{wide} {name}({', '.join(self.parameters)}) {{", f"  {wide} r = {first};", *body, "  return r;", "}"]
        fast_math = self.element.is_float and self.chance(0.5 if self.kind in OF_COMPARES else 0.85)
        return Kernel(name, self.kind, self.element, self.lanes, self.shape, fast_math, "\n".join(lines) + "\n")
