"""How fast `price` and `query` are, beside `opt -passes='print<cost-model>'` and a bare Python.

The module is clang's for Debian's libstb-dev, cut to about 50,000 instructions, with its values named: on
unnamed ones opt spends half its time numbering them. Times are the best of a few runs of
the whole command, by the wall clock; memory is that of our process and its child together.

  python -m tools.bench.price_speed --cache out/stb
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from costmodel.errors import InputError
from costmodel.ir.parser import parse_normalised
from costmodel.tables.loading import load_target
from tools.referees.llvm import referee
from tools.referees.stb import output_of, stb_module

TARGET = "x86-64-v3"
HEADERS = ["stb_image", "stb_truetype", "stb_vorbis"]
COSTMODEL = [sys.executable, "-m", "costmodel"]
_MEMORY = """
import resource, sys
from costmodel.cli.main import main
from costmodel.llvm.child import stop_children
main(sys.argv[1:])
stop_children()
peaks = [resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
print(sum(peaks), file=sys.stderr)
"""
_STEP = """  %p{n} = getelementptr inbounds i32, ptr %in, i64 {n}
  %a{n} = load i32, ptr %p{n}, align 4
  %m{n} = mul nsw i32 %a{n}, %s{n}
  %c{n} = icmp slt i32 %m{n}, {n}
  br i1 %c{n}, label %then{n}, label %join{n}
then{n}:
  %r{n} = call i32 @other(i32 %a{n}, ptr %p{n})
  br label %join{n}
join{n}:
  %t{n} = phi i32 [ %r{n}, %then{n} ], [ %m{n}, %join{before} ]
  store i32 %t{n}, ptr %p{n}, align 4
  %s{after} = xor i32 %t{n}, %s{n}
"""
_STEP_INSTRUCTIONS = 10


class Timing(NamedTuple):
    wall: float
    cpu: float


def timed(command: list[str], runs: int) -> Timing:
    timings = []
    for _ in range(runs):
        start = time.perf_counter()
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(command, stdout=output, stderr=output)
            _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise InputError(f"{' '.join(command)} failed")
        timings.append(Timing(time.perf_counter() - start, usage.ru_utime + usage.ru_stime))
    return Timing(*map(min, zip(*timings, strict=True)))


def cut_module(text: str, instructions: int) -> tuple[str, int]:
    """Functions beyond the given size become declarations."""
    module = parse_normalised(text)
    lines, count = list(module.lines), 0
    for function in module.functions:
        size = sum(len(block.instructions) for block in function.blocks)
        if count + size <= instructions:
            count += size
            continue
        end = lines.index("}", function.line)
        parameters = ", ".join(str(each.type) for each in function.arguments)
        lines[function.line : end + 1] = [""] * (end + 1 - function.line)
        lines[function.line] = f"declare {function.return_type} {function.symbol}({parameters})"
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)), count


def generated(instructions: int, functions: int) -> str:
    steps = instructions // functions // _STEP_INSTRUCTIONS
    body = "".join(_STEP.format(n=n, before=n - 1, after=n + 1) for n in range(1, steps + 1))
    definitions = (
        f"define i32 @f{number}(ptr %in, i32 %s1) {{\njoin0:\n{body}  ret i32 %s{steps + 1}\n}}\n"
        for number in range(functions)
    )
    return "declare i32 @other(i32, ptr)\n" + "".join(definitions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--cache", metavar="DIR", help="keep clang's output here")
    parser.add_argument("--scale-from", type=int, default=20_000, metavar="INSTRUCTIONS", help="0 skips the scaling")
    options = parser.parse_args()
    rows: list[list[object]] = []

    def compare(what: str, ours: Timing, other: Timing, most: float) -> None:
        rows.append([what, ours.wall, other.wall, ours.wall / other.wall, most, ours.cpu / other.cpu])

    with tempfile.TemporaryDirectory() as folder:
        # An installed package has its byte code compiled; here the first run does that.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = folder
        path = Path(folder, "module.ll")
        price = ["price", str(path), "-t", TARGET]
        text, count = cut_module(stb_module(HEADERS, load_target(TARGET), cache=options.cache), 50_000)
        path.write_text(output_of("opt", "-passes=instnamer", "-S", stdin=text, cache=options.cache))
        opt = [referee("opt").path, "-passes=print<cost-model>", "-disable-output", str(path)]
        ours = timed([*COSTMODEL, *price], options.runs)
        compare(f"price, {count} instructions / opt", ours, timed(opt, options.runs), 0.6)
        done = subprocess.run([sys.executable, "-c", _MEMORY, *price], capture_output=True, text=True, check=True)
        for label, per_function in (("one function", 0), ("many functions", 100)) if options.scale_from else ():
            timings = []
            for size in (10 * options.scale_from, options.scale_from):
                path.write_text(generated(size, size // per_function if per_function else 1))
                timings.append(timed([*COSTMODEL, *price], min(2, options.runs)))
            compare(f"price, {10 * options.scale_from} / {options.scale_from} in {label}", *timings, 12)
        query = timed([*COSTMODEL, "query", "reduce.add", "<8 x i1>", "-t", "gfx1201"], 2 * options.runs)
        compare("query / python -c pass", query, timed([sys.executable, "-c", "pass"], 2 * options.runs), 15)
    print(tabulate(rows, ["", "seconds", "against", "ratio", "at most", "ratio by CPU time"], floatfmt=".3g"))
    print(f"price's peak memory: {int(done.stderr.split()[-1]) / 1024:.0f} MB (at most 400)")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
