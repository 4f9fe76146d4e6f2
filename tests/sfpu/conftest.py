from pathlib import Path

import pytest

from costmodel.sfpu.chip import Chip
from costmodel.sfpu.listing import parse_listing
from costmodel.sfpu.machine import Machine
from costmodel.sfpu.simulator import simulate
from costmodel.tables.loading import load_target


@pytest.fixture(scope="session")
def chips():
    return {name: Chip(load_target(name)) for name in ("wormhole", "blackhole")}


@pytest.fixture(scope="session")
def kernels():
    return Path(__file__).parents[2] / "examples" / "sfpu"


@pytest.fixture(scope="session")
def execute():
    """`execute("sfpnot L1, L0", L0=5)` is the machine afterwards."""

    def run(text, architecture="wormhole", vectors=1, dst=None, definitions=None, **registers):
        machine = Machine(architecture, vectors)
        for name, values in registers.items():
            machine[int(name[1:])] = values
        if dst is not None:
            machine.dst.fill(dst)
        simulate(parse_listing(text, architecture, definitions or {}), machine)
        return machine

    return run
