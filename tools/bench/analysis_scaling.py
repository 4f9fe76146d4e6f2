#!/usr/bin/env python3
"""CPU seconds of `costmodel analyze --format json` on large functions of awkward shapes, and how they grow.

A command is start-up, reading (with LLVM's parse), and the analysis with its JSON. The first two are timed once for
all analyses. Noise only adds time, so the least of several runs counts.
"""

import argparse
import gc
import math
import random
import resource
import subprocess
import sys
import time
from functools import partial

from costmodel.analysis.cfg import control_flow
from costmodel.cli.analyze import ANALYSES
from costmodel.ir.reader import parse_module
from costmodel.limits import COLLECTION
from costmodel.llvm.child import stop_children
from costmodel.report.analysis.common import analysis_report
from costmodel.report.render import render
from costmodel.tables.loading import load_target
from costmodel.workflows.analyze import Subject
from tools.referees.random_functions import HEADER, function_text, terminator

GOAL = 15
RUNS = 3


def repeated(piece, size):
    """Copies of a small graph in a row; its node `len(piece)` is the next copy's first."""
    starts = range(1, size, len(piece))
    return [[1], *([start + target for target in targets] for start in starts for targets in piece), []]


def two_rows(size, first, second):
    """Nodes 1 to n and n + 1 to 2n, between an entry and an exit. Each function gives the successors of the ith."""
    n = size // 2
    return [[1], *(first(i, n) for i in range(1, n + 1)), *(second(i, n) for i in range(1, n + 1)), []]


def _tangle(size):
    rng = random.Random(0)
    return [[1], *([node + 1, rng.randrange(1, size)] for node in range(1, size)), []]


SHAPES = {
    "diamonds": lambda size: repeated([[1, 2], [3], [3]], size),
    "loops in a row": lambda size: repeated([[1], [2, 3], [3], [1, 4]], size),
    "irreducible cycles in a row": lambda size: repeated([[1, 2], [2, 3], [1]], size),
    "nested ifs": lambda size: two_rows(size, lambda i, n: [i + 1, 2 * n + 1 - i], lambda i, n: [n + i + 1]),
    "nested do-whiles": lambda size: two_rows(size, lambda i, n: [i + 1], lambda i, n: [n + 1 - i, n + i + 1]),
    "nested whiles": lambda size: two_rows(size, lambda i, n: [i + 1, 2 * n + 2 - i], lambda i, n: [n + 1 - i]),
    "early returns": lambda size: two_rows(size, lambda i, n: [n + i, i + 1], lambda i, n: [2 * n + 1]),
    "gotos into a chain": lambda size: two_rows(size, lambda i, n: [n + i, i + 1], lambda i, n: [n + i + 1]),
    "loop with breaks": lambda size: two_rows(size, lambda i, n: [n + i, i % n + 1], lambda i, n: [2 * n + 1]),
    "loop with continues": lambda size: two_rows(size, lambda i, n: [n + i, i + 1 + n * (i == n)], lambda i, n: [1]),
    "switch": lambda size: [[*range(1, size)], *([size] for _ in range(1, size)), []],
    "random edges": _tangle,
}


def kernel(graph):
    """Each block loads and stores stack variables, each join has a phi, and most branches diverge."""
    sources = [[] for _ in graph]
    for node, targets in enumerate(graph):
        for target in targets:
            sources[target].append(node)
    bodies = []
    for node, targets in enumerate(graph):
        incoming = ", ".join(f"[ %v{source}, %b{source} ]" for source in sources[node])
        body = [f"%p{node} = phi i32 {incoming}"] if sources[node][1:] else []
        body += [
            f"%v{node} = add i32 {f'%p{node}' if body else '%a'}, {node}",
            f"%l{node} = load i32, ptr addrspace(5) %x{node % 4}",
            f"store i32 %v{node}, ptr addrspace(5) %x{node % 4}",
            f"%t{node} = icmp ult i32 {'%lane' if node % 5 else '%a'}, {node}",
        ]
        if node % 3 == 2:  # These seldom overwrite each other, so the reaching sets grow.
            body += [f"%k{node} = load i32, ptr addrspace(5) %x4", f"store i32 %k{node}, ptr addrspace(5) %x4"]
        bodies.append([*body, terminator(targets, f"%t{node}", "%lane")])
    bodies[0][:0] = [f"%x{n} = alloca i32, addrspace(5)" for n in range(5)]
    bodies[0][:0] = ["%lane = call i32 @llvm.amdgcn.workitem.id.x()"]
    return HEADER + function_text("amdgpu_kernel void @f(i32 %a)", bodies)


def timed(work):
    """Its CPU seconds, with those of LLVM's process, and its result."""
    control_flow.cache_clear()
    gc.collect(0)
    start = time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    result = work()
    stop_children()  # A child's time is known once it has ended.
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start, result


def least(work):
    return min(timed(work)[0] for _ in range(RUNS))


def analyse(module, name):
    return render(analysis_report([Subject(load_target("gfx900"), module.functions)], ANALYSES[name][2]), "json")


def start_up():
    """The time of the real command on an empty function."""
    command = [sys.executable, "-m", "costmodel", "analyze", "cfg", "-", "-t", "gfx900", "--format", "json"]
    return least(
        partial(subprocess.run, command, input=b"define void @f() { ret void }", capture_output=True, check=True)
    )


def cells(shape, blocks, analyses, fixed, child):
    """`fixed` is start-up, of which `child` is that of LLVM's process, which each reading here pays again.

    The large function is run again only while it misses the goal, so a ratio errs on the high side.
    """
    gc.collect()
    small, large = (partial(parse_module, kernel(SHAPES[shape](size))) for size in (blocks // 10, blocks))
    module, small_reading = small(), least(small) - child
    bases = {name: small_reading + least(partial(analyse, module, name)) for name in analyses}
    reading, module = timed(large)
    for name, base in bases.items():
        work = math.inf
        for _ in range(RUNS):
            work = min(work, reading - child + timed(partial(analyse, module, name))[0])
            if fixed + work <= GOAL * (fixed + base):
                break
        yield f"{fixed + work:.1f} s, {(fixed + work) / (fixed + base):.0f}x ({work / base:.0f}x)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=10_000, help="compared with a tenth as many")
    parser.add_argument("--shape", action="append", choices=SHAPES)
    parser.add_argument("--analysis", action="append", choices=ANALYSES)
    options = parser.parse_args()
    analyses = options.analysis or list(ANALYSES)
    gc.set_threshold(*COLLECTION)  # As the command does.
    print(f"CPU time for {options.blocks} blocks, and its ratio to that for a tenth (and without start-up):\n")
    print(f"| shape | {' | '.join(analyses)} |\n|---{'|---:' * len(analyses)}|")
    fixed, child = start_up(), least(partial(parse_module, HEADER))
    for shape in options.shape or SHAPES:
        print(f"| {shape} | {' | '.join(cells(shape, options.blocks, analyses, fixed, child))} |", flush=True)


if __name__ == "__main__":
    main()
