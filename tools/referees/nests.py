"""Loop nests in C, run on many sizes and with their arrays at many distances. Some of them are drawn at random."""

import subprocess
from random import Random

from costmodel import parse_module
from tools.referees.running import on_x86_64

PARAMETERS = "void *from, void *to, int w, int h"
MAIN = """
#include <stdio.h>
#include <string.h>
int main(void) {
  static float start[1400], memory[1400]; unsigned seed = 1;
  for (int i = 0; i < 1400; i++) start[i] = (seed = seed * 1664525 + 1013904223) * 1e-9f;
  for (int f = 0; f < sizeof all / sizeof *all; f++)
    for (int w = -1; w < 80; w += w < 9 ? 1 : 7)
      for (int h = 0; h < 6; h++) {
        unsigned hash = 0, *words = (unsigned *)memory;
        for (int at = 100; at < 900; at += at < 160 || at > 230 ? 23 : 1) {
          memcpy(memory, start, sizeof start);
          all[f](memory + 200, memory + at, w, h);
          for (int i = 0; i < 1400; i++) hash = hash * 31 + words[i];
        }
        printf("%u\\n", hash);
      }
}
"""


def compiled(clang, bodies, *flags):
    source = "typedef unsigned char u8; typedef unsigned u32;"
    source += "".join(f"void {name}({PARAMETERS}) {{ {body} }}\n" for name, body in bodies.items())
    command = [clang, "--target=x86_64-linux-gnu", "-O3", "-g", "-fno-vectorize", "-fno-slp-vectorize", *flags]
    done = subprocess.run(
        [*command, "-S", "-emit-llvm", "-xc", "-", "-o-"], input=source, capture_output=True, text=True
    )
    return parse_module(done.stdout)


def printed_by(clang, folder, text, names):
    declared = f"typedef void kernel({PARAMETERS}); kernel {', '.join(names)};"
    (folder / "main.c").write_text(f"{declared} kernel *all[] = {{{', '.join(names)}}};{MAIN}")
    (folder / "nests.ll").write_text(text)
    files = [folder / "main.c", folder / "nests.ll", "-o", folder / "main"]
    subprocess.run([clang, "-w", "-O2", "-fno-strict-aliasing", *files], check=True)
    return subprocess.run(on_x86_64(folder / "main"), capture_output=True, check=True).stdout.split()


_ELEMENTS = ("u8", "signed char", "short", "unsigned short", "u32")
_TERMS = "A; A ^ B; A * B; A > B; A > B ? A - B : B - A; A * w; (A >> 3) + A; A * a[0]; B - A; A < w"
_JOINS = "S += T; S += T; S ^= T; S |= T; S &= ~T; S = S > T ? S : T; S = S < T ? S : T; S -= T"


def _update(draw: Random, total: str, first: str, second: str) -> str:
    term = draw.choice(_TERMS.split("; ")).replace("A", f"(u32)a[{first}]").replace("B", f"(u32)a[{second}]")
    return draw.choice(_JOINS.split("; ")).replace("S", total).replace("T", f"({term})") + ";"


def random_rows(draw: Random) -> str:
    """One or two reductions over rows of a fixed length, which clang unrolls."""
    places = ("x", "x", "x + 1", "2 * x", "40 - x", "x / 2", "x ^ 1", "y", "x + 20")
    first, second = (f"y * 24 + ({draw.choice(places)})" for _ in "ab")
    updates = _update(draw, "s", first, second) + draw.choice(["", _update(draw, "t", second, first), "t += s;"])
    return (
        f"{draw.choice(_ELEMENTS)} *a = from; u32 *out = to, s = w, t = 9; for (int y = 0; y < h; y++)"
        f" for (int x = 0; x < {draw.choice([8, 9, 12, 16])}; x++) {{ {updates} }} out[0] = s; out[1] = t;"
    )


def random_columns(draw: Random) -> str:
    """A few long loops in a row, once clang has unrolled the one around them."""
    place, other = "i * 4 + j", draw.choice(["i", "j", "i * 4 + j + 1", "300 - i"])
    start = draw.choice(["0", "w", "out[j]", "out[j - 1]", "a[j]", "t"])
    end = draw.choice(["out[j] = s", "out[j] += s", "out[0] ^= s", "t += s", "out[j] = s + a[j + 1]", "t = out[j] = s"])
    element = draw.choice(_ELEMENTS)
    out = draw.choice(["own + 1", "from + 1900" if "short" in element else "to"])  # C lets no short overlap an int.
    return (
        f"{element} *a = from; u32 own[12] = {{0}}, t = 1, *out = {out};"
        f' _Pragma("unroll") for (int j = 0; j < {draw.choice([4, 5, 8])}; j++) {{ u32 s = {start};'
        f" for (int i = 0; i < {draw.choice(['70', '70', '70 + (j == 2)'])}; i++) {_update(draw, 's', place, other)}"
        f" {end}; }} out[9] = t; __builtin_memcpy(from + 2000, own, sizeof own);"
    )
