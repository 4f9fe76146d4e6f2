"""Run a program from given registers and Dst, and return what it leaves in them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from costmodel.errors import InputError
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.inputs import Inputs
from costmodel.sfpu.machine import Machine
from costmodel.sfpu.program import GENERAL_REGISTERS, LANES, RUN_LIMIT, Program
from costmodel.sfpu.simulator import BATCH_VECTORS, simulate

DST_WORDS_SHOWN = 2**23


@dataclass(frozen=True)
class Outputs:
    """L0 to L7, and Dst as far as it was given or stored to. Several runs follow one another in each list."""

    registers: list[list[int]]
    dst: list[int]


def run(
    program: Program,
    chip: Chip,
    inputs: Inputs,
    *,
    address_steps: Mapping[int, int] | None = None,
    limit: int = RUN_LIMIT,
    progress: Callable[[int], object] | None = None,
) -> Outputs:
    """`progress` is told of the vector instructions simulated, a few at a time."""
    given = {register: np.array(words, np.uint32) for register, words in inputs.registers.items()}
    outputs = Outputs([[] for _ in GENERAL_REGISTERS], [])
    for first in range(0, inputs.vectors, BATCH_VECTORS):
        batch = slice(first, min(first + BATCH_VECTORS, inputs.vectors))
        machine = Machine(chip.architecture, batch.stop - first, address_steps)
        for register, words in given.items():
            machine[register] = words if len(words) == 1 else words.reshape(-1, LANES)[batch]
        machine.dst.fill(np.array(inputs.dst, np.uint32))
        simulate(program, machine, limit=limit, progress=progress)
        for register, lanes in enumerate(outputs.registers):
            lanes += machine[register].ravel().tolist()
        dst = machine.dst.elements()
        if dst.shape[1] * inputs.vectors > DST_WORDS_SHOWN:
            raise InputError(f"Dst would come to over {DST_WORDS_SHOWN:,} values; give fewer vectors at a time")
        outputs.dst.extend(dst.ravel().tolist())
    return outputs
