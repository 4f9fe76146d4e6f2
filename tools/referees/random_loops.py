"""Random loops with no undefined behaviour, to check by execution that no plan changes a result."""

from __future__ import annotations

import random

from tools.referees.loop_kernels import INTEGERS, LoopKernel

_WIDE = ("u8", "i8", "u16", "i16", "u32", "u64")
_HEADS = (
    ("for (size_t i = 0; i < n; i++)", 1, ("i",)),
    ("for (size_t i = 0; i < n; i++)", 1, ("i",)),
    ("for (int i = 0; i < (int)n; i++)", 1, ("i", "n - 1 - i")),
    ("for (unsigned i = 2; i < (unsigned)n; i++)", 1, ("i", "i - 1", "i - 2")),
    ("for (size_t i = n; i-- > 0;)", 1, ("i",)),
    ("for (ptrdiff_t i = (ptrdiff_t)n - 2; i >= 0; i--)", 1, ("i", "i + 1")),
    ("for (size_t i = 0; i < n; i++)", 3, ("3 * i", "3 * i + 1", "3 * i + 2", "i")),
    ("for (size_t i = n; i-- > 0;)", 2, ("2 * i", "2 * i + 1")),
    ("for (size_t i = 0; i + 1 < n; i += 2)", 1, ("i", "i + 1")),
    ("for (u8 i = k & 7; i < (u8)n; i++)", 1, ("i",)),
    ("for (size_t i = 0; i < n && i < 300 + (u8)k; i++)", 1, ("i",)),
    ("for (size_t i = 0; i < n; i++)", 11, ("11 * i", "i * (1 + (u8)k % 7)")),
    ("if (n >= 37) for (int i = 0; i < 37; i++)", 1, ("i",)),
    ("if (n >= 64) for (int i = 0; i < 64; i++)", 1, ("i", "63 - i")),
)


class _Writer:
    def __init__(self, rng: random.Random, places: tuple[str, ...], is_float: bool) -> None:
        self.rng, self.places, self.is_float = rng, places, is_float

    def datum(self) -> str:
        return f"{self.rng.choice('aab')}[{self.rng.choice(self.places)}]"

    def value(self, depth: int) -> str:
        rng = self.rng
        if depth <= 0:
            others = ["k", "2.5f"] if self.is_float else ["k", str(rng.choice([1, 3, 100, 255, -7, 40000])), "(int)i"]
            return rng.choice([self.datum()] * 5 + others)
        x, y = self.value(depth - 1), self.value(rng.randrange(depth))
        if self.is_float:
            return rng.choice(
                [f"({x} - {y})", f"({x} * {y})", f"__builtin_fabs({x})", f"({self.test(depth - 1)} ? {x} : {y})"]
            )
        return rng.choice(
            [
                f"(i32)((u32){x} {rng.choice('+-*&|^')} (u32){y})",
                f"(i32)((u32){x} {rng.choice('+-*')} (u32){y})",
                f"({rng.choice(INTEGERS)}){x}",
                f"({x} >> {rng.randrange(1, 10)})",
                f"(i32)((u32){x} << {rng.randrange(1, 10)})",
                f"ABS((i64)(i32){x} - (i32){y})",
                f"({x} > {y} ? (u32){x} - (u32){y} : (u32){y} - (u32){x})",
                f"({x} < {y} ? {x} : {y})",
                f"({x} {rng.choice('/%')} {rng.randrange(2, 11)})",
                f"__builtin_popcount({x})",
                f"({self.test(depth - 1)} ? {x} : {y})",
                self.test(depth - 1),
                f"b[(u8){x} % n]",
            ]
        )

    def test(self, depth: int) -> str:
        rng = self.rng
        if depth > 0 and rng.random() < 0.3:
            return f"({self.test(depth - 1)} {rng.choice(['&&', '||', '&', '^'])} {self.test(0)})"
        other = rng.choice([self.value(0), "(int)n", "k"])
        return f"({self.value(depth)} {rng.choice(['==', '!=', '<', '<=', '>', '>='])} {other})"

    def statement(self, name: str, element: str) -> tuple[str, str]:
        """The declarations of some variables whose names start with `name`, and their update."""
        rng, value, order = self.rng, self.value(self.rng.randrange(3)), self.rng.choice(["<", "<=", ">", ">="])
        ty = element if self.is_float else rng.choice(_WIDE)
        start = rng.choice(["0", "k", "1", "-1", "100"])
        taken = rng.choice(["i", "i", f"{self.datum()} > 2"])
        shapes = [
            f"{{ {ty} x = {value}; if (x {order} {name}) {name} = x; }}",
            f"{{ {ty} x = {value}; {name} = {name} {order} x ? {name} : x; }}",
            f"{{ {ty} x = {value}; if (x {order} {name}) {{ {name} = x; {name}_at = {taken}; }} }}",
            f"if {self.test(1)} {name}_at = i;",
            f"if {self.test(1)} {name} = {rng.choice([value, '7'])};",
            f"{name}_at += {self.test(1)};",
            f"{name}_at = {name}_at {rng.choice(['||', '&&'])} {self.test(1)};",
            f"{name}_at += {name} {order} {self.datum()}; {name} = {self.datum()};",
        ]
        if self.is_float:
            shapes += [f"{name} {rng.choice('+-')}= {value};"] * 3
        else:
            shapes += [f"{name} {rng.choice('+++-&|^*')}= (u64){value};"] * 8 + [
                f"{name} = ({name} + (u64){value}) & 0xfff;"
            ]
        step = rng.choice(shapes)
        if rng.random() < 0.3:
            step = f"if {self.test(1)} {{ {step} }}" + rng.choice(["", f" else {name}_at++;"])
        return f"{ty} {name} = {start}; {rng.choice(['u32', 'u64'])} {name}_at = {rng.randrange(2)};", step


def random_kernel(rng: random.Random) -> LoopKernel:
    element = rng.choice([*INTEGERS, *INTEGERS, "u64", "f32", "f64"])
    is_float = element[0] == "f"
    head, span, places = rng.choice([each for each in _HEADS if not (is_float and "k" in each[0] + "".join(each[2]))])
    writer, names = _Writer(rng, places, is_float), ["s", "t", "u"][: rng.choice([1, 1, 2, 3])]
    declarations, steps = map(list, zip(*(writer.statement(name, element) for name in names), strict=True))
    extra = rng.choice(["", "", "", "exit", "store", "cell"])
    more = {
        "": [],
        "exit": [f"if {writer.test(0)} {rng.choice(['break', 'return i'])};"],
        "store": [f"{rng.choice(['', f'if {writer.test(0)}'])} b[{rng.choice(places)}] = {writer.value(1)};"],
        "cell": [f"b[n * {span} - 1] += {writer.value(0)};"],
    }[extra]
    steps[(at := rng.randrange(len(steps) + 1)) : at] = more
    bits = [f"({name} != {name} ? 1 : *(u32 *)&(f32){{{name}}})" if is_float else f"(u64){name}" for name in names]
    result = " + ".join(
        f"{own} * {2 * at + 3}ull + {name}_at * {1000003 * (at + 1)}ull"
        for at, (name, own) in enumerate(zip(names, bits, strict=True))
    )
    body = f"{' '.join(declarations)}\n  {head} {{\n    {' '.join(steps)}\n  }}\n  return {result};"
    return LoopKernel("random", "u64", element, body, span=span, stores=extra in ("store", "cell"))
