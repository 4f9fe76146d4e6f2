"""How close a trip's priced cycles are to llvm-mca's steady state, on the vector loops that clang -O3 makes.

The loops are generated reductions, at LLVM's own width and at several others. A price is close within 20%, or half a
cycle. No loop of the tuning set is reported on, at any width.

  python -m tools.bench.trips --cache out/trips
  python -m tools.bench.trips --cache out/trips --tuning -t aarch64 --misses
  python -m tools.bench.trips --cache out/trips --tuning -t aarch64 --show sum_u8_u32_w0_i0
"""

from __future__ import annotations

import argparse
import json
import statistics
import sys
from collections.abc import Sequence
from typing import NamedTuple

from tabulate import tabulate

from costmodel.errors import InputError
from costmodel.ir.parser import parse_normalised
from costmodel.ir.types import VectorType
from costmodel.measure.counting import MachineLoop, split_functions
from costmodel.measure.cycles import trip_cycles
from costmodel.measure.opt import machine_flags
from costmodel.tables.loading import load_target
from costmodel.tables.target import Target
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pricing import FunctionPrice, price_function
from costmodel.tti.timing import LoopTiming
from tools.referees.llvm import clang_flags
from tools.referees.pragma_loops import LoopKernel, loop_kernels
from tools.referees.stb import cached, output_of

CPUS = "x86-64-v3,aarch64,neoverse-n2,riscv64-v,pwr10"


class Sample(NamedTuple):
    price: FunctionPrice
    timing: LoopTiming
    loop: MachineLoop
    real: float

    def is_close(self, cycles: float) -> bool:
        return abs(cycles - self.real) <= max(0.2 * self.real, 0.5) + 1e-9


def samples(target: Target, kernels: Sequence[LoopKernel], cache: str | None) -> list[Sample]:
    """Each kernel's first vector loop. Where LLVM vectorizes nothing, as on a GPU, its first loop."""
    flags = [*clang_flags(target), "-O3", "-ffast-math", "-w", "-fno-discard-value-names", "-S", "-emit-llvm"]
    text = output_of("clang", *flags, "-xc", "-", "-o-", stdin="".join(each.source for each in kernels), cache=cache)
    assembly = output_of("llc", "-O3", *machine_flags(target.llvm.machine), stdin=text, cache=cache)
    codes, tti, found = split_functions(assembly, target.llvm.not_work), TargetTransformInfo(target), []
    for function in parse_normalised(text).functions:
        price = price_function(tti, function)
        vector = [loop for loop in price.loops if any(isinstance(i.type, VectorType) for i in loop.header.instructions)]
        for timing in (vector or (price.loops if target.spec.divergence else []))[:1]:
            loops = codes[function.name].loops
            named = (each for each in loops if any("%" + b.source == timing.header.name for b in each.blocks))
            found += [(price, timing, loop) for loop in list(named)[:1]]
    loops = [loop for _, _, loop in found]
    cycles = cached(cache, (target.name, loops), lambda: json.dumps(trip_cycles(target, loops)))
    return [Sample(*each, real) for each, real in zip(found, json.loads(cycles), strict=True) if real]


def describe(sample: Sample) -> str:
    timing = sample.timing
    return f"{sample.price.name}: {timing.cycles:.2f} ({timing.bound}) for {sample.real:.2f}"


def show(sample: Sample) -> None:
    print(describe(sample), {name: round(busy, 2) for name, busy in sample.timing.ports.items()})
    for instruction, cost, operation in sample.price.instructions:
        if instruction.block is sample.timing.header:
            print(f"{cost.value or 0:6.2f} {operation[:30]:30} {instruction.text.partition(', !')[0][:110]}")
    print("\n".join(sample.loop.work))


def summary(found: Sequence[Sample]) -> list[float]:
    close = sum(each.is_close(each.timing.cycles) for each in found)
    by_ports = sum(each.is_close(max(each.timing.ports.values())) for each in found)
    ratio = statistics.median(each.timing.cycles / each.real for each in found)
    return [len(found), 100 * close / len(found), 100 * by_ports / len(found), ratio]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-t", "--target", default=CPUS + ",cortex-m55,gfx1201")
    parser.add_argument("--kernels", type=int, default=150)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tuning", action="store_true", help="use the loops that may be studied")
    parser.add_argument("--cache", metavar="DIR", help="keep the referees' answers here")
    parser.add_argument("--misses", action="store_true", help="list the loops whose price is not close")
    parser.add_argument("--show", metavar="KERNELS", default="", help="print their prices and their code")
    options = parser.parse_args()
    kernels = loop_kernels(options.kernels, options.seed, tuning=options.tuning)
    by_target = {name: samples(load_target(name), kernels, options.cache) for name in options.target.split(",")}
    for name, found in by_target.items():
        for each in sorted(found, key=lambda each: each.price.name):
            if each.price.name in options.show.split(","):
                show(each)
            if options.misses and not each.is_close(each.timing.cycles):
                print(name, describe(each))
    by_target["the five CPUs"] = [each for name in CPUS.split(",") for each in by_target.get(name, ())]
    rows = [[name, *summary(found)] for name, found in by_target.items() if found]
    titles = ["target", "loops", "close", "by ports alone", "median ratio"]
    print(tabulate(rows, titles, floatfmt=["", ".0f", ".1f", ".1f", ".2f"]))


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
