"""The time of calls of loop kernels on an x86-64 host, precisely enough to tell one cycle.

A call on a few elements takes some six cycles, and one more or less by where its code lies in a cache line. So each
version is linked at all four places, and a time is the mean over them of the least of many interleaved rounds. Each
kernel has a caller of its own, since an indirect call would favour whichever version the predictor had learnt.
"""

from __future__ import annotations

import ctypes
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from costmodel.tables.target import Target
from tools.referees.loop_kernels import PRELUDE, LoopKernel
from tools.referees.whole_calls import clang

PLACES = (0, 16, 32, 48)
_PASSES, _ROUNDS = 5, 3
_APART = 2**19 + 1088
_CALLER = """
{0} kernel{2}(const void *, const void *, {1}, size_t) __attribute__((visibility("hidden")));
double time{2}(const void *a, size_t n, long calls) {{
  long start[2], end[2];
  for (long call = 0; call <= calls / 4; call++) kernel{2}(a, a + {3}, 7, n);
  clock_gettime(1, start);
  for (long call = 0; call < calls; call++) kernel{2}(a, a + {3}, 7, n);
  clock_gettime(1, end);
  return ((end[0] - start[0]) * 1e9 + end[1] - start[1]) / calls;
}}"""
_TIMER = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_long)


def call_times(
    target: Target, kernels: Sequence[LoopKernel], versions: Sequence[str], lengths: Sequence[int], folder: Path
) -> np.ndarray:
    """Nanoseconds by kernel, length and version. Each version is the assembly of all the kernels."""
    callers = "".join(_CALLER.format(each.result, each.element, at, _APART) for at, each in enumerate(kernels))
    source = f"{PRELUDE}int clock_gettime(int, long *);{callers}"
    flags = ("-O1", "-fPIC", "-falign-loops=64", "-c", "-xc", "-")
    clang(target, *flags, "-o", folder / "callers.o", stdin=source)
    libraries = []
    for number, (text, place) in enumerate((text, place) for text in versions for place in PLACES):
        placed = re.sub(r"(?m)^kernel\d+:", rf".p2align 6\n.skip {place}\n\g<0>", text)
        linking = ("-shared", "-nostdlib", "-fuse-ld=lld", folder / "callers.o", "-xassembler", "-")
        clang(target, *linking, "-o", folder / f"{number}.so", stdin=placed)
        libraries.append(ctypes.CDLL(str(folder / f"{number}.so")))
    least, memory = np.full((len(kernels), len(lengths), len(libraries)), np.inf), np.zeros(2**20 + 64, np.uint8)
    arrays = memory[-memory.ctypes.data % 64 :][: 2**20]
    for _ in range(_PASSES):
        for at, kernel in enumerate(kernels):
            arrays.view(f"{kernel.element[0]}{int(kernel.element[1:]) // 8}")[:] = 5
            timers = [_TIMER((f"time{at}", each)) for each in libraries]
            for row, length in zip(least[at], lengths, strict=True):
                for _ in range(_ROUNDS):
                    times = [each(arrays.ctypes.data, length, 1 + 60_000 // (length + 40)) for each in timers]
                    np.minimum(row, times, out=row)
    return least.reshape(len(kernels), len(lengths), len(versions), len(PLACES)).mean(axis=3)
