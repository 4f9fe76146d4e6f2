"""Run a program on many vectors at once.

Each instruction finishes before the next one starts, so a hazard does not show in the results: `count` finds
those. What SFPLOADMACRO schedules does keep to its cycle.
"""

from collections.abc import Callable
from dataclasses import replace

from costmodel.errors import InputError
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.flag_stack import stack_use
from costmodel.sfpu.isa import OPERATIONS
from costmodel.sfpu.listing.operands import immediate_on_trip
from costmodel.sfpu.machine import Machine
from costmodel.sfpu.macros import configures
from costmodel.sfpu.overlap import Overlapped
from costmodel.sfpu.program import RUN_LIMIT, Instruction, Item, Program, Repeat, executions, instruction_count
from costmodel.sfpu.words import NotModelled

BATCH_VECTORS = 512
"""Vectors in a machine for the best speed: fewer pay for NumPy's calls, more fall out of the cache."""


def simulate(
    program: Program,
    machine: Machine,
    *,
    chip: Chip | None = None,
    limit: int = RUN_LIMIT,
    progress: Callable[[int], object] | None = None,
    after_loop: Callable[[Repeat], None] | None = None,
) -> None:
    """Run `program` on `machine`, unless it executes more than `limit` instructions.

    `progress` is called with the number of vectors after each instruction, and `after_loop` as each repeat ends.
    `chip` gives the stalls, which SFPLOADMACRO's delays may count.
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

    overlapped = Overlapped(machine, chip) if configures(program.body) else None
    current = Instruction("SFPNOP")

    def run(body: tuple[Item, ...], indices: dict[str, int]) -> None:
        nonlocal current
        for node in body:
            if isinstance(node, Instruction):
                current = node
                if not isinstance(node.imm, int):
                    current = replace(node, imm=immediate_on_trip(node, indices, machine.architecture))
                if overlapped:
                    overlapped.execute(current)
                else:
                    OPERATIONS[node.name].execute(machine, current)
                if progress:
                    progress(machine.shape[0])
            elif next(executions((node,)), None):
                for trip in range(node.passes):
                    run(node.body, {**indices, node.index: trip} if node.index else indices)
                if after_loop:
                    after_loop(node)

    try:
        run(program.body, {})
        if overlapped:
            overlapped.finish()
    except NotModelled as cause:
        raise InputError(f"cannot run this: {current.name} {cause}", program.path, current.line) from None
    except IndexError:  # `stack_use` does not see what SFPLOADMACRO schedules.
        if not overlapped or machine.stack:
            raise
        raise InputError("a scheduled instruction underflows the flag stack", program.path, current.line) from None
    except InputError as error:
        raise InputError(error.message, program.path, current.line) from None
