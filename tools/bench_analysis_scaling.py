#!/usr/bin/env python3
"""CPU seconds of each `costmodel analyze` command on large functions of awkward shapes, and how they grow."""

import argparse
import contextlib
import gc
import io
import random
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from costmodel.cli.analyze import ANALYSES
from costmodel.cli.main import main as costmodel
from random_functions import HEADER, function_text, terminator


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


def seconds(analysis, path, repeats):
    """From reading the file to printing JSON, without the time that LLVM's parser takes in its own process."""
    times = []
    for _ in range(repeats):
        gc.collect()
        with contextlib.redirect_stdout(io.StringIO()):
            start = time.process_time()
            status = costmodel(["analyze", analysis, str(path), "-t", "gfx900", "--format", "json"])
            times.append(time.process_time() - start)
        if status:
            raise SystemExit(status)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=10_000, help="compared with a tenth as many")
    parser.add_argument("--shape", action="append", choices=SHAPES)
    parser.add_argument("--analysis", action="append", choices=ANALYSES)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    analyses, rows = options.analysis or list(ANALYSES), []
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.ll"), Path(folder, "large.ll")
        for shape in options.shape or SHAPES:
            small.write_text(kernel(SHAPES[shape](options.blocks // 10)))
            large.write_text(kernel(SHAPES[shape](options.blocks)))
            pairs = [[seconds(name, path, options.repeats) for path in (small, large)] for name in analyses]
            rows.append([shape, *(f"{late:.1f} s, {late / early:.0f}x" for early, late in pairs)])
    print(f"CPU time for {options.blocks} blocks, and its ratio to that for {options.blocks // 10}:\n")
    print(tabulate(rows, ["shape", *analyses], "github"))


if __name__ == "__main__":
    main()
