"""CPU seconds for `slp` to decide and rewrite a long reduction, and many short ones, at two sizes.

python -m tools.bench.slp_scaling --terms 1000 10000
"""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from costmodel.ir.reader import parse_module
from costmodel.limits import COLLECTION
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import load_target
from costmodel.tti.info import TargetTransformInfo
from costmodel.vectorize.slp.decide import decide_function
from costmodel.vectorize.slp.rewrite import rewrite_module
from tools.referees.running import timed
from tools.referees.stb import stb_module

SHAPES = {
    "sum": "one sum of loads",
    "sites": "sums of eight loads, all in one block",
    "count": "one count of compares",
    "mixed": "one sum of unlike terms that share their loads",
    "running": "a running sum of vectors, reduced at each step",
}


def running_sum(terms: int) -> str:
    lines = []
    for at in range(terms // 8):
        lines += [
            f"%p{at} = getelementptr <8 x i32>, ptr %a, i64 {at}",
            f"%x{at} = load <8 x i32>, ptr %p{at}",
            f"%w{at + 1} = add <8 x i32> %w{at}, %x{at}",
            f"%r{at} = call i32 @llvm.vector.reduce.add(<8 x i32> %w{at + 1})",
            f"store volatile i32 %r{at}, ptr %out",
        ]
    return "\n".join(["define void @f(ptr %a, ptr noalias %out, <8 x i32> %w0) {", *lines, "ret void", "}"])


def function(shape: str, terms: int) -> str:
    if shape == "running":
        return running_sum(terms)
    lines, total = [], "%start"
    for at in range(terms):
        lines += [f"%p{at} = getelementptr i32, ptr %a, i64 {at}", f"%x{at} = load i32, ptr %p{at}"]
        term = f"%t{at}" if shape in ("count", "mixed") else f"%x{at}"
        if shape == "count":
            lines += [f"%c{at} = icmp slt i32 %x{at}, %start", f"{term} = zext i1 %c{at} to i32"]
        if shape == "mixed":
            lines.append(f"{term} = {('mul', 'xor', 'udiv', 'shl')[at * at % 7 % 4]} i32 %x{at}, %x{max(at - 1, 0)}")
        lines.append(f"%r{at} = add i32 {total}, {term}")
        total = f"%r{at}"
        if shape == "sites" and at % 8 == 7:
            lines.append(f"store i32 {total}, ptr %out")
    return "\n".join(["define i32 @f(ptr %a, ptr %out, i32 %start) {", *lines, f"ret i32 {total}", "}"])


def seconds(tti: TargetTransformInfo, shape: str, terms: int) -> float:
    module = parse_module(function(shape, terms))
    gc.collect()  # What the last run left is not this one's cost.
    start = time.process_time()
    rewrite_module(module, decide_function(tti, module.functions[0], CostKind.CODE_SIZE))
    return time.process_time() - start


def on_stb(target: str, commit: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, trees = Path(folder, "stb.ll"), {"now": os.curdir}
        path.write_text(stb_module(["stb_image", "stb_truetype", "stb_vorbis"], load_target(target)))
        if commit:
            trees[commit] = folder
            archive = subprocess.run(["git", "archive", commit], capture_output=True, check=True).stdout
            subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        os.environ.update(PYTHONPYCACHEPREFIX=folder, PYTHONDONTWRITEBYTECODE="")
        command = [sys.executable, "-m", "costmodel", "slp", str(path), "-t", target]
        rounds = [[timed(command, cwd=tree, stdout=subprocess.DEVNULL) for tree in trees.values()] for _ in range(4)]
    for name, times in zip(trees, zip(*rounds, strict=True), strict=True):
        wall, cpu = map(min, zip(*times, strict=True))
        print(f"{name}: the whole command on three headers of libstb-dev takes {wall:.2f} s, and {cpu:.2f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--terms", type=int, nargs=2, default=[1000, 10_000])
    parser.add_argument("--shapes", choices=SHAPES, nargs="+", default=list(SHAPES))
    parser.add_argument("--rounds", type=int, default=3, help="the least time counts (default: 3)")
    parser.add_argument("-t", "--target", default="x86-64-v3")
    parser.add_argument("--stb", action="store_true", help="time the command on real C instead")
    parser.add_argument("--against", metavar="COMMIT", help="with --stb, also time this version")
    options = parser.parse_args()
    if options.stb:
        return on_stb(options.target, options.against)
    gc.set_threshold(*COLLECTION)  # As the command does.
    tti = TargetTransformInfo(load_target(options.target))
    for shape in options.shapes:
        seconds(tti, shape, 100)  # Reads the tables.
        rounds = [[seconds(tti, shape, terms) for terms in options.terms] for _ in range(options.rounds)]
        small, large = map(min, zip(*rounds, strict=True))
        print(f"{SHAPES[shape]}: {small:.2f} s, then {large:.2f} s, {large / small:.1f} times as long", flush=True)


if __name__ == "__main__":
    main()
