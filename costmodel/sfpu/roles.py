"""Give a program's instructions their roles, and warn of what is legal but seldom meant.

No chip's timing is needed. Without stalls a scheduled instruction stays pending for the most slots, so every slot
that can matter is marked as timed.
"""

from collections.abc import Iterator
from dataclasses import replace

from costmodel.sfpu import isa
from costmodel.sfpu.isa.moves import LANE_CONFIGURATION, NO_BACKDOOR
from costmodel.sfpu.macros import MAD, MISC, Sequencer, Work, configures
from costmodel.sfpu.pipeline import sweep
from costmodel.sfpu.program import Instruction, Item, Note, Path, Program, executions, rewritten
from costmodel.sfpu.words import WORMHOLE

# The sequencer, and whether an SFPNOP in the next slot has a job to do.
_State = tuple[Sequencer, bool]


def with_roles(program: Program, architecture: str) -> Program:
    warnings = list(_stray_transpositions(program.body))
    if configures(program.body):
        marked = _marked(program.body, architecture, warnings)
        program = replace(program, body=rewritten(program.body, lambda at, node: [marked.get(at, node)]))
        warnings += _stray_templates(program.body)
    return replace(program, warnings=tuple(dict.fromkeys((*program.warnings, *warnings))))


def _takes_two_cycles(work: Work) -> bool:
    return work.is_scheduled and (work.unit == MAD or work.instruction.name in ("SFPSWAP", "SFPSHFT2"))


def _marked(body: tuple[Item, ...], architecture: str, warnings: list[Note]) -> dict[Path, Instruction]:
    marked: dict[Path, Instruction] = {}
    unknown: list[Note] = []

    def step(here: Path, node: Instruction, state: _State) -> _State:
        sequencer, wants_nop = state
        later, cycle = sequencer.tick(node)
        if is_template := sequencer.setup.is_template(node):
            marked[here] = replace(node, role="template")
        elif (later.setup.lanes ^ sequencer.setup.lanes) & NO_BACKDOOR and not node.role:
            marked[here] = replace(node, role="backdoor")
        elif (sequencer.is_busy or (wants_nop and node.name == "SFPNOP")) and not node.role:
            marked.setdefault(here, replace(node, role="timed"))
        if cycle.unknown:
            advice = "name the function that does first: --function INIT --function KERNEL"
            message = f"nothing here sets SFPLOADMACRO's {cycle.unknown}, so its schedule is not checked; {advice}"
            unknown.append(Note(node.line, message))
        settles = node.name == "SFPCONFIG" and (node.vd <= MISC or node.vd == LANE_CONFIGURATION)
        repeats_next = is_template and node.name == "SFPSWAP" and architecture == WORMHOLE
        return later, settles or repeats_next or any(map(_takes_two_cycles, cycle.work))

    sweep(body, (Sequencer(architecture), False), step)
    warnings += unknown[:1]
    return marked


def _stray_templates(body: tuple[Item, ...]) -> Iterator[Note]:
    instructions = [each for each, _ in executions(body)]
    if not any(each.name == "SFPLOADMACRO" or (each.name == "SFPCONFIG" and each.vd <= MISC) for each in instructions):
        for each in instructions:
            if each.role == "template":
                cause = "it stores a template for SFPLOADMACRO; SFPCONFIG writes L11 to L14"
                yield Note(each.line, f"{each.name} with L{each.vd} as VD does not run: {cause}")


def _stray_transpositions(body: tuple[Item, ...]) -> Iterator[Note]:
    """SFPTRANSP is meant for four registers that the listing has filled. It also moves the other four."""
    instructions = [each for each, _ in executions(body)]
    if not any(each.name == "SFPTRANSP" for each in instructions):
        return
    written: set[int] = set()
    moved: dict[int, int] = {}
    for each in instructions:
        if each.name == "SFPTRANSP":
            for meant, other in ((range(4), range(4, 8)), (range(4, 8), range(4))):
                if written.issuperset(meant) and not written.issuperset(other):
                    moved = {register: each.line for register in written.intersection(other) if register not in moved}
            continue
        for register in sorted(isa.reads(each).intersection(moved)):
            first = register // 4 * 4
            message = f"SFPTRANSP also moves L{first} to L{first + 3}, of which L{register} is in use: line {each.line}"
            yield Note(moved.pop(register), f"{message} reads it, with rows of the other three in it")
        written |= isa.writes(each)
        moved = {register: line for register, line in moved.items() if register not in isa.writes(each)}
