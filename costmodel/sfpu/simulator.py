"""Run a program on many vectors at once.

Each instruction finishes before the next one starts, so a hazard does not show in the results: `count` finds
those.
"""

from collections.abc import Callable
from dataclasses import replace

from costmodel.errors import InputError
from costmodel.sfpu.flag_stack import stack_use
from costmodel.sfpu.isa import OPERATIONS
from costmodel.sfpu.listing.operands import immediate_on_trip
from costmodel.sfpu.machine import Machine
from costmodel.sfpu.program import RUN_LIMIT, Instruction, Node, Program, executions, instruction_count
from costmodel.sfpu.words import NotModelled

BATCH_VECTORS = 512
"""Vectors in a machine for the best speed: fewer pay for NumPy's calls, more fall out of the cache."""


def simulate(
    program: Program,
    machine: Machine,
    *,
    limit: int = RUN_LIMIT,
    progress: Callable[[int], object] | None = None,
) -> None:
    """Run `program` on `machine`, unless it executes more than `limit` instructions.

    `progress` is called with the number of vectors after each instruction.
    """
    total = instruction_count(program.body)
    if total > limit:
        raise InputError(
            f"the listing executes {total:,} instructions, over the limit of {limit:,} for a run; "
            "raise it with --max-instructions, or use `sfpu count`",
            program.path,
            max(program.body, key=lambda node: instruction_count((node,))).line,
        )
    if fault := stack_use(program.body, len(machine.stack)).fault:
        raise InputError(fault.message, program.path, fault.line)

    def run(body: tuple[Node, ...], indices: dict[str, int]) -> None:
        for node in body:
            if isinstance(node, Instruction):
                _step(node, machine, indices, program.path)
                if progress:
                    progress(machine.shape[0])
            elif next(executions((node,)), None):
                for trip in range(node.passes):
                    run(node.body, {**indices, node.index: trip} if node.index else indices)

    run(program.body, {})


def _step(instruction: Instruction, machine: Machine, indices: dict[str, int], path: str | None) -> None:
    try:
        if not isinstance(instruction.imm, int):
            instruction = replace(instruction, imm=immediate_on_trip(instruction, indices))
        OPERATIONS[instruction.name].execute(machine, instruction)
    except NotModelled as cause:
        raise InputError(f"cannot run this: {instruction.name} {cause}", path, instruction.line) from None
    except InputError as error:
        raise InputError(error.message, path, instruction.line) from None
