"""Measure the SFPU kernels at full size: right answers, the simulator's speed and memory, and projections.

    python -m tools.bench.sfpu [gcd] [render] [project]

Exits with 1 if a GCD is wrong or under 99.9% of a picture equals the reference.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from costmodel.report.sfpu.listings import duration
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.count import count
from costmodel.sfpu.machine import Machine
from costmodel.sfpu.program import LANES
from costmodel.sfpu.projection import project
from costmodel.sfpu.simulator import simulate
from costmodel.tables.loading import load_target
from costmodel.workflows.listings import read_program

KERNELS = Path(__file__).parents[2] / "examples" / "sfpu"
RANDOM_PAIRS = 1_000_000

# Times on a Wormhole n300, from "Adventuring into Tenstorrent SFPU Programming (Mandelbrot rendering)":
# the picture's side, whether coordinates come from the lane id, cores, seconds.
PUBLISHED = [(1024, 0, 1, 0.0476342), (1024, 1, 1, 0.0500179), (1024, 1, 56, 0.000911271), (2048, 1, 56, 0.0036655)]


def gcd() -> bool:
    edges = [
        0,
        1,
        -1,
        2,
        3,
        -3,
        6,
        2**30,
        -(2**30),
        3 << 29,
        96,
        2147483645,
        -2147483645,
        2**31 - 1,
        1 - 2**31,
        -(2**31),
    ]
    random = np.random.default_rng(2025).integers(-(2**31), 2**31, (2, RANDOM_PAIRS))
    a, b = np.hstack([np.reshape(np.meshgrid(edges, edges), (2, -1)), random])
    expected = np.array(list(map(math.gcd, a.tolist(), b.tolist())))
    wrong = 0
    for architecture in ("wormhole", "blackhole"):
        machine = Machine(architecture, len(a) // LANES)
        machine[0], machine[1] = a.reshape(-1, LANES), b.reshape(-1, LANES)
        simulate(read_program(KERNELS / "gcd.sfpu", Chip(load_target(architecture)), {}), machine)
        wrong += (differing := int(np.count_nonzero(machine[1].ravel() != expected)))
        print(f"gcd on {architecture}: {differing} of {len(a):,} pairs differ from math.gcd")
    return not wrong


def render() -> bool:
    """Each picture is a process of its own, timed from start to end with its reference and its PNG."""
    print("| kernel | coordinates | pixels that differ | CPU seconds | million instructions a second | peak MB |")
    good = True
    for kernel in ("direct", "tuned"):
        for coordinates in ("dst", "lane-id"):
            with tempfile.TemporaryDirectory() as folder:
                command = [sys.executable, "-m", "costmodel", "sfpu", "render", KERNELS / f"mandelbrot-{kernel}.sfpu"]
                options = ["--coordinates", coordinates, "--format", "json", "-o", Path(folder, "m.png")]
                child = subprocess.Popen([*command, *options], stdout=subprocess.PIPE)
                image = json.load(child.stdout)["image"]
                _, _, usage = os.wait4(child.pid, 0)
            seconds = usage.ru_utime + usage.ru_stime
            good &= image["matching"] >= 0.999 * image["pixels"]
            print(
                f"| {kernel} | {coordinates} | {image['pixels'] - image['matching']} | {seconds:.1f} "
                f"| {image['simulated'] / seconds / 1e6:.1f} | {usage.ru_maxrss / 1024:.0f} |"
            )
    return good


def projections() -> bool:
    chip = Chip(load_target("wormhole"))
    print("| picture | coordinates | cores | projected | published | gap |")
    for side, from_lane_id, cores, measured in PUBLISHED:
        program = read_program(KERNELS / "mandelbrot-direct.sfpu", chip, {"FROM_LANE_ID": from_lane_id})
        seconds = project(count(program, chip), chip, side * side, cores, row_length=side).seconds
        print(
            f"| {side} x {side} | {'lane id' if from_lane_id else 'Dst'} | {cores} | {duration(seconds)} "
            f"| {duration(measured)} | {seconds / measured - 1:.1%} |"
        )
    return True


if __name__ == "__main__":
    parts = {"render": render, "gcd": gcd, "project": projections}  # Children inherit our peak memory: render first.
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"unknown part {unknown.pop()!r}; use {', '.join(parts)}")
    results = [part() for name, part in parts.items() if name in (sys.argv[1:] or parts)]
    sys.exit(not all(results))
