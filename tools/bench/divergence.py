#!/usr/bin/env python3
"""Compare the divergence analysis with opt's print<uniformity>, and test its soundness in a lock-step evaluator."""

import argparse
import random
import re
from collections import Counter
from pathlib import Path

from tabulate import tabulate

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.divergence import analyze_divergence
from costmodel.ir.reader import parse_module
from costmodel.tables.loading import load_target
from tools.referees.llvm import referee
from tools.referees.lockstep import Wave
from tools.referees.random_functions import HEADER, random_kernel
from tools.referees.random_opencl import random_source

KERNELS = Path(__file__).parents[2] / "tests" / "data" / "kernels.cl"


def llvm_divergent(module, cpu):
    """For each function's name, the values that opt calls divergent."""
    done = referee("opt").run(f"-mcpu={cpu}", "-passes=print<uniformity>", "-disable-output", stdin=module.text)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    found = {}
    for part in done.stderr.split("UniformityInfo for function '")[1:]:
        arguments = re.findall(r"(?m)^  DIVERGENT: \S.* (%\S+)$", part)
        found[part.partition("'")[0]] = {*arguments, *re.findall(r"(?m)^  DIVERGENT:   (%\S+) = ", part)}
    return found


def compile_opencl(source, cpu, level):
    flags = ["-xcl", "-cl-std=CL2.0", "--target=amdgcn-amd-amdhsa", f"-mcpu={cpu}", "-nogpulib", f"-O{level}", "-w"]
    flags += ["-Xclang", "-disable-O0-optnone", "-S", "-emit-llvm", "-", "-o-"]  # opt skips what is optnone.
    done = referee("clang").run(*flags, stdin=source)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return parse_module(done.stdout)


def random_module(seeds, *, reducible):
    return parse_module(HEADER + "".join(random_kernel(seed, reducible=reducible, name=f"f{seed}") for seed in seeds))


def compare(module, cpu):
    """Counts of values, apart for reducible functions (True) and irreducible ones."""
    target, theirs = load_target(cpu), llvm_divergent(module, cpu)
    counts = {True: Counter(), False: Counter()}
    for function in module.functions:
        ours, llvm = {value.name for value in analyze_divergence(function, target).values}, theirs[function.name]
        counts[all(cycle.reducible for cycle in control_flow(function).nest.cycles)].update(
            functions=1,
            values=len(function.arguments) + sum(bool(each.name) for each in function.instructions()),
            divergent=len(llvm),
            only_ours=len(ours - llvm),
            only_llvm=len(llvm - ours),
        )
    return counts


def agreement(counts):
    return 1 - (counts["only_ours"] + counts["only_llvm"]) / counts["values"]


def seen_to_differ(function, runs, *, drift=True):
    rng = random.Random(0)
    waves = (Wave(function, rng, drift=drift) for _ in range(runs))
    return set().union(*(wave.differing([rng.randrange(1000) for _ in function.arguments]) for wave in waves))


def soundness(module, runs):
    """Counts of the values that were seen to differ. A function on which we and LLVM disagree runs more often."""
    target, theirs, counts = load_target("gfx900"), llvm_divergent(module, "gfx900"), Counter()
    for function in module.functions:
        ours, llvm = {value.name for value in analyze_divergence(function, target).values}, theirs[function.name]
        differing = seen_to_differ(function, runs if ours == llvm else 30 * runs)
        counts.update(seen=len(differing), ours=len(differing - ours), llvm=len(differing - llvm))
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=1000, help="of each kind of random control flow")
    parser.add_argument("--seed", type=int, default=100_000, help="the first; the tests use those from 0")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.functions)
    flows = {kind: random_module(seeds, reducible=kind == "reducible") for kind in ("reducible", "irreducible")}
    generated = random_source(seeds[: options.functions // 10])
    groups = {
        "random control flow": [(module, "gfx900") for module in flows.values()],
        "random OpenCL, -O0 to -O2": [(compile_opencl(generated, "gfx900", level), "gfx900") for level in range(3)],
        "kernels.cl, -O0 to -O3": [
            (compile_opencl(KERNELS.read_text(), cpu, level), cpu)
            for cpu in ("gfx900", "gfx1201")
            for level in range(4)
        ],
    }
    columns, rows = ["functions", "values", "divergent", "only_ours", "only_llvm"], []
    for name, modules in groups.items():
        compared = [compare(*each) for each in modules]
        for kind, label in ((True, "reducible"), (False, "irreducible")):
            if counts := sum((each[kind] for each in compared), Counter()):
                rows.append([name, label, *(counts[column] for column in columns), f"{agreement(counts):.3%}"])
    print(tabulate(rows, ["input", "", *(column.replace("_", " ") for column in columns), "agreement"], "github"))
    checked = {kind: soundness(module, runs=2) for kind, module in flows.items()}
    rows = [[kind, counts["seen"], counts["ours"], counts["llvm"]] for kind, counts in checked.items()]
    print("\n" + tabulate(rows, ["in lock step", "seen to differ", "we call uniform", "LLVM calls uniform"], "github"))
    return any(counts["ours"] for counts in checked.values())


if __name__ == "__main__":
    raise SystemExit(main())
