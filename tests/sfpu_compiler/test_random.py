"""Random C functions give the same words on the simulator as on the host. tools/bench/sfpu_compiler.py runs more."""

import pytest

from costmodel.llvm.passes import Pipeline
from costmodel.sfpu.compiler import Options
from costmodel.tables.loading import load_target
from costmodel.workflows.inputs import optimize_module
from tools.referees.random_lane_functions import MAX_TRIPS, PRELUDE, random_function
from tools.referees.sfpu import on_host, on_simulator, random_words


@pytest.mark.parametrize(
    ("chip", "level", "seeds"),
    [
        ("wormhole", "-O2", range(50)),
        ("blackhole", "-O2", range(50, 80)),
        ("wormhole", "-O0", range(80, 100)),  # Loops that test at the top, and every branch still there.
        ("blackhole", "-O1", range(100, 115)),
    ],
)
def test_nested_branches_and_loops(from_c, chip, level, seeds):
    source = PRELUDE + "".join(map(random_function, seeds))
    module = from_c(source, level, "-ffp-contract=off", "-Xclang", "-disable-O0-optnone")
    module = optimize_module(module, Pipeline(0, ("ssa",)))
    inputs = {each: random_words(seed, len(each.arguments)) for seed, each in zip(seeds, module.functions, strict=True)}
    target, options = load_target(chip), Options(max_trips=MAX_TRIPS, effort=8)
    for function, expected in on_host(module, inputs).items():
        assert on_simulator(function, target, inputs[function], options).tolist() == expected.tolist(), function.name
