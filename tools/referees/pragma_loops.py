"""Reduction loops in C, each with a width and an interleave count for clang's loop vectorizer."""

from __future__ import annotations

import random
import zlib
from typing import NamedTuple

_WORDS = {8: "char", 16: "short", 32: "int", 64: "long long"}
_TYPES = {f"i{bits}": f"signed {word}" for bits, word in _WORDS.items()}
_TYPES |= {f"u{bits}": f"unsigned {word}" for bits, word in _WORDS.items()}
_TYPES |= {"f32": "float", "f64": "double"}

_ANY = {
    "sum": "s += a[i]",
    "dot": "s += (R)a[i] * (R)b[i]",
    "squares": "s += (R)a[i] * (R)a[i]",
    "ssd": "R d = (R)a[i] - (R)b[i]; s += d * d",
    "scaled": "s += (R)a[i] * (R)k",
    "sum_if": "s += a[i] > k ? a[i] : 0",
    "max": "s = a[i] > s ? a[i] : s",
    "min": "s = a[i] < s ? a[i] : s",
}
_INTEGER = {
    "sad": "int d = a[i] - b[i]; s += d < 0 ? -d : d",
    "xor": "s ^= a[i]",
    "or_and": "s |= a[i] & b[i]",
    "masked": "s += (a[i] >> 2) & 15",
    "popcount": "s += __builtin_popcount(a[i])",
}
_FLOAT = {"norm1": "s += a[i] < 0 ? -a[i] : a[i]", "product": "s *= a[i]"}
_TESTS = {
    "count_eq": "s += a[i] == k",
    "count_lt": "s += a[i] < b[i]",
    "count_in": "s += (a[i] > k) & (a[i] < 100)",
    "any": "s |= a[i] > k",
    "all": "s &= a[i] != b[i]",
}


class LoopKernel(NamedTuple):
    kind: str
    element: str
    result: str
    width: int
    """0 leaves the choice to LLVM, as for `interleave`."""
    interleave: int

    @property
    def name(self) -> str:
        return f"{self.kind}_{self.element}_{self.result}_w{self.width}_i{self.interleave}"

    @property
    def is_for_tuning(self) -> bool:
        """Half of the loops, at all their widths, are never reported on."""
        return zlib.crc32(f"{self.kind} {self.element} {self.result}".encode()) % 2 == 0

    @property
    def source(self) -> str:
        element, result = _TYPES[self.element], _TYPES[self.result]
        hints = [f"vectorize_width({self.width})"] * bool(self.width)
        hints += [f"interleave_count({self.interleave})"] * bool(self.interleave)
        body = (_ANY | _INTEGER | _FLOAT | _TESTS)[self.kind].replace("R", result)
        return "\n".join(
            [
                f"{result} {self.name}(const SPACE {element} *a, const SPACE {element} *b, {element} k, long n) {{",
                f"  {result} s = {int(self.kind in ('all', 'product', 'min'))};",
                f"#pragma clang loop {' '.join(hints)}" if hints else "",
                f"  for (long i = 0; i < n; i++) {{ {body}; }}",
                "  return s;\n}\n",
            ]
        )


def loop_kernels(count: int, seed: int, *, tuning: bool) -> list[LoopKernel]:
    chosen: dict[LoopKernel, None] = {}
    generator = random.Random(seed)
    for _ in range(100 * count):
        element = generator.choice(list(_TYPES))
        is_float, bits = element[0] == "f", int(element[1:])
        kind = generator.choice([*_ANY, *_TESTS, *(_FLOAT if is_float else _INTEGER)])
        results = [f"{element[0]}{each}" for each in sorted({bits, max(bits, 32), 64 if bits >= 32 else 32})]
        results = ["u32", "u64"] if kind in _TESTS else [element] if kind in ("min", "max") else results
        width, interleave = generator.choice([0, 0, 4, 8, 16]), generator.choice([1, 2, 4])
        kernel = LoopKernel(kind, element, generator.choice(results), width, interleave if width else 0)
        if kernel.is_for_tuning == tuning and len(chosen) < count:
            chosen[kernel] = None
    return list(chosen)
