"""The time that `costmodel audit` takes for a probe, beside one `llc` process for each.

"Probing" compiles and counts the audit's functions and nothing else, which is what llc does. "Whole" is the command,
from start-up to its report, divided by its probes: it also prices every form and runs opt and llvm-mca. llc runs one
at a time on an even sample of the same functions. CPU time includes child processes.

  python -m tools.bench.audit -t gfx1201,x86-64-v3
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable

from tabulate import tabulate

from costmodel.llvm import child
from costmodel.measure.codegen import compile_each
from costmodel.measure.opt import machine_flags
from costmodel.tables.loading import load_target
from costmodel.workflows.audit.run import audit_target
from tools.bench.decisions import TARGETS
from tools.referees.llvm import referee


def milliseconds(work: Callable[[], object], probes: int) -> tuple[float, float]:
    """CPU and wall time for each probe."""
    child.stop_children()  # A child's time is counted only once it has ended.
    cpu, wall = sum(os.times()[:4]), time.perf_counter()
    work()
    child.stop_children()
    return 1000 * (sum(os.times()[:4]) - cpu) / probes, 1000 * (time.perf_counter() - wall) / probes


def measure(name: str, sample_size: int) -> list[object]:
    target, llc = load_target(name), referee("llc")
    probes = audit_target(target).probes
    sample = probes[:: max(1, len(probes) // sample_size)]

    def one_llc_each() -> None:
        for text in sample:
            llc.run("-O3", *machine_flags(target.llvm.machine), stdin=text)

    def command() -> None:
        arguments = [sys.executable, "-m", "costmodel", "audit", "-t", name, "--format", "json"]
        assert json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)["probes"] == len(probes)

    theirs = milliseconds(one_llc_each, len(sample))
    ours = [milliseconds(work, len(probes)) for work in (lambda: compile_each(probes, target), command)]
    cells = [f"{each[clock]:.1f} ({theirs[clock] / each[clock]:.1f}x)" for each in ours for clock in (0, 1)]
    return [name, len(probes), *(f"{each:.1f}" for each in theirs), *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-t", "--targets", default=TARGETS, help="a comma list")
    parser.add_argument("--sample", type=int, default=100, help="about how many probes llc compiles")
    options = parser.parse_args()
    rows = [measure(name, options.sample) for name in options.targets.split(",")]
    headers = [f"{what}\n{clock}" for what in ("llc", "probing", "whole") for clock in ("CPU", "wall")]
    print(f"Milliseconds a probe, and how many times faster than llc; {child.core_count()} cores")
    print(tabulate(rows, ["\ntarget", "\nprobes", *headers], disable_numparse=True))


if __name__ == "__main__":
    main()
