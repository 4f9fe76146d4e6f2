"""Run a program from given registers and Dst, and return what it leaves in them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from costmodel.errors import InputError
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.inputs import Inputs
from costmodel.sfpu.isa.dst import DST_FORMATS
from costmodel.sfpu.machine import Machine
from costmodel.sfpu.program import GENERAL_REGISTERS, LANES, RUN_LIMIT, Note, Program, Repeat
from costmodel.sfpu.simulator import BATCH_VECTORS, simulate
from costmodel.sfpu.unfinished import drops_lanes, unfinished

DST_WORDS_SHOWN = 2**23


@dataclass(frozen=True)
class Outputs:
    """L0 to L7, and Dst as far as it was given or stored to. Several runs follow one another in each list."""

    registers: list[list[int]]
    dst: list[int]
    warnings: list[Note]


def run(
    program: Program,
    chip: Chip,
    inputs: Inputs,
    *,
    address_steps: Mapping[int, int] | None = None,
    dst_format: str = "fp32",
    limit: int = RUN_LIMIT,
    progress: Callable[[int], object] | None = None,
) -> Outputs:
    """`progress` is told of the vector instructions simulated, a few at a time."""
    given = {register: np.array(words, np.uint32) for register, words in inputs.registers.items()}
    outputs = Outputs([[] for _ in GENERAL_REGISTERS], [], [])
    for first in range(0, inputs.vectors, BATCH_VECTORS):
        batch = slice(first, min(first + BATCH_VECTORS, inputs.vectors))
        machine = Machine(chip.architecture, batch.stop - first, address_steps)
        for register, words in given.items():
            machine[register] = words if len(words) == 1 else words.reshape(-1, LANES)[batch]
        machine.dst.configured_format = DST_FORMATS[dst_format]
        machine.dst.fill(np.array(inputs.dst, np.uint32))
        warned = {note.line for note in outputs.warnings}
        outputs.warnings.extend(n for n in _run_batch(program, chip, machine, limit, progress) if n.line not in warned)
        for register, lanes in enumerate(outputs.registers):
            lanes += machine[register].ravel().tolist()
        dst = machine.dst.elements()
        if dst.shape[1] * inputs.vectors > DST_WORDS_SHOWN:
            raise InputError(f"Dst would come to over {DST_WORDS_SHOWN:,} values; give fewer vectors at a time")
        outputs.dst.extend(dst.ravel().tolist())
    return outputs


def _run_batch(
    program: Program, chip: Chip, machine: Machine, limit: int, progress: Callable[[int], object] | None
) -> list[Note]:
    start, suspects, judged = machine.copy(), dict[int, Repeat](), set[int]()

    def after_loop(loop: Repeat) -> None:
        if id(loop) not in judged and machine.enabled.any():
            judged.add(id(loop))
            if drops_lanes(loop, program):
                suspects.setdefault(loop.line, loop)

    def again(changed: Program) -> Machine:
        simulate(changed, fresh := start.copy(), chip=chip, limit=limit)
        return fresh

    simulate(program, machine, chip=chip, limit=limit, progress=progress, after_loop=after_loop)
    return [note for loop in suspects.values() if (note := unfinished(program, loop, machine, again))]
