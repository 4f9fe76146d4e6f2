"""How close the code size of a whole function of real C is to `llc -O3`'s count: ours, and LLVM's own model's.

The functions are those of Debian's libstb-dev, as clang leaves them. A price is close within 25%. Study only the
tuning headers, and report on the others.

  python -m tools.bench.functions --cache out/stb
  python -m tools.bench.functions --cache out/stb --headers tuning -t aarch64 --misses
  python -m tools.bench.functions --cache out/stb --headers tuning -t aarch64 --show stbi_load
"""

from __future__ import annotations

import argparse
import re
import statistics
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tabulate import tabulate

from costmodel.errors import InputError
from costmodel.ir.parser import parse_normalised
from costmodel.measure.counting import Compiled, split_functions
from costmodel.measure.opt import machine_flags
from costmodel.report.document import number
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import load_target
from costmodel.tables.target import Target
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pricing import FunctionPrice, price_function
from tools.referees.stb import HELD_OUT, TUNING, output_of, stb_module

HEADERS = {"tuning": TUNING, "held-out": HELD_OUT, "all": TUNING | HELD_OUT}


class Sample(NamedTuple):
    header: str
    price: FunctionPrice
    llvm: int
    code: Compiled

    @property
    def ours(self) -> float:
        return self.price.total.value or 0.0


def llvm_totals(text: str, flags: list[str], cache: str | None) -> dict[str, int]:
    passes = ["-passes=print<cost-model>", "-cost-kind=code-size", "-disable-output"]
    _, *parts = re.split(r"for function '(.*)':", output_of("opt", *flags, *passes, stdin=text, cache=cache))
    costs = (sum(map(int, re.findall(r"estimated cost of (\d+)", part))) for part in parts[1::2])
    return dict(zip(parts[::2], costs, strict=True))


def samples(target: Target, headers: Sequence[str], level: str, cache: str | None) -> Iterator[Sample]:
    tti, flags = TargetTransformInfo(target), machine_flags(target.llvm.machine)
    for header in headers:
        try:
            text = stb_module([header], target, level, cache)
            assembly = output_of("llc", "-O3", *flags, "-asm-verbose=0", stdin=text, cache=cache)
        except InputError as error:
            print(f"{header} is left out on {target.name}: {error.message.splitlines()[0]}", file=sys.stderr)
            continue
        codes, llvm = split_functions(assembly, target.llvm.not_work), llvm_totals(text, flags, cache)
        for function in parse_normalised(text).functions:
            if code := codes.get(function.name):
                yield Sample(header, price_function(tti, function, CostKind.CODE_SIZE), llvm[function.name], code)


def is_close(price: float, real: int, margin: float = 0.25) -> bool:
    return abs(price - real) <= margin * real + 1e-9


def summary(found: Sequence[Sample]) -> list[float]:
    def share(hits: Iterator[bool]) -> float:
        return 100 * sum(hits) / len(found)

    return [
        len(found),
        share(is_close(each.ours, each.code.instructions) for each in found),
        share(is_close(each.llvm, each.code.instructions) for each in found),
        share(is_close(each.ours, each.code.instructions, 0.1) for each in found),
        statistics.median(each.ours / each.code.instructions for each in found if each.code.instructions),
    ]


def show(sample: Sample) -> None:
    print(f"{sample.price.name}: priced {number(sample.ours)}, compiled to {sample.code.instructions}")
    for instruction, cost, operation in sample.price.instructions:
        print(f"{number(cost.value):>6} {operation[:24]:24} {instruction.text.partition(', !')[0][:110]}")
    print(sample.code.assembly)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-t", "--target", default="x86-64-v3,aarch64,riscv64-v")
    parser.add_argument("--headers", choices=HEADERS, default="all")
    parser.add_argument("-O", dest="level", default="2", help="clang's optimization level")
    parser.add_argument("--cache", metavar="DIR", help="keep the referees' answers here")
    parser.add_argument("--misses", action="store_true", help="list the functions whose price is not close")
    parser.add_argument("--show", metavar="FUNCTIONS", default="", help="print their prices and their code")
    options = parser.parse_args()
    by_target = {
        name: list(samples(load_target(name), list(HEADERS[options.headers]), options.level, options.cache))
        for name in options.target.split(",")
    }
    for name, found in by_target.items():
        for each in found:
            if each.price.name in options.show.split(","):
                show(each)
            if options.misses and not is_close(each.ours, each.code.instructions):
                print(f"{name} {each.price.name}: {each.ours:.0f} for {each.code.instructions}")
    by_target["together"] = [each for found in by_target.values() for each in found]
    rows = [
        [group, name, *summary(part)]
        for group, headers in HEADERS.items()
        if options.headers in (group, "all")
        for name, found in by_target.items()
        if (part := [each for each in found if each.header in headers])
    ]
    titles = ["headers", "target", "functions", "within 25%", "LLVM's", "within 10%", "median ratio"]
    print(tabulate(rows, titles, floatfmt=["", "", ".0f", ".1f", ".1f", ".1f", ".2f"]))


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
