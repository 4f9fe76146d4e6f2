"""Turn a mnemonic or a macro, with its operands, into an instruction that the chip has."""

from collections.abc import Mapping, Sequence
from itertools import islice, product
from math import prod

from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.sfpu import isa
from costmodel.sfpu.formula import Formula, evaluate, indices_in
from costmodel.sfpu.isa.definition import REGISTER_FIELDS
from costmodel.sfpu.isa.encoding import unpacked
from costmodel.sfpu.listing.expressions import Expression, Literal, Name
from costmodel.sfpu.listing.names import STOCHASTIC_ROUNDING_MACRO
from costmodel.sfpu.listing.values import REGISTER, Evaluator, UnknownName
from costmodel.sfpu.program import ONE, ZERO, Instruction

_SAMPLED_TRIPS = 64
# The registers that the compiler's short forms leave out.
_IMPLIED = {"SFPADD": {"va": ONE}, "SFPMUL": {"vc": ZERO}, "SFPMUL24": {"vc": ZERO}}


def find_operation(spelled: str, name: str) -> isa.Operation:
    """The instruction `name`, which the listing spells `spelled`."""
    name = name.upper().replace(STOCHASTIC_ROUNDING_MACRO, "SFPSTOCHRND")
    if name in isa.OPERATIONS:
        return isa.OPERATIONS[name]
    if name != spelled.upper() and not name.startswith("SF"):
        raise InputError(f"{excerpt(spelled)} is not an SFPU instruction, so we cannot say what it costs")
    hint = did_you_mean(name, map(str.lower, isa.OPERATIONS))
    raise InputError(f"unknown instruction {excerpt(spelled)}{hint}")


def _describe(layout: Sequence[str]) -> str:
    words = {"_": "0", "imm": "immediate"} | {field: field.upper() for field in REGISTER_FIELDS}
    return f"({', '.join(words.get(field, field) for field in layout)})"


def _fits(layout: Sequence[str], operands: Sequence[Expression]) -> bool:
    """Whether no plain number stands for a register, and no register for a number."""
    return not any(
        isinstance(operand, Literal)
        if field in REGISTER_FIELDS
        else field != "_" and isinstance(operand, Name) and REGISTER.fullmatch(operand.text)
        for field, operand in zip(layout, operands, strict=True)
    )


def layout_for(
    operation: isa.Operation, operands: Sequence[Expression], *, assembly: bool, from_compiler: bool = False
) -> tuple[str, ...]:
    """Where our form and that of SFPI's compiler both fit, the listing's kind decides."""
    ours, theirs = (operation.assembly, operation.compiler) if assembly else ((operation.macro,), ())
    layouts = [each for each in (theirs + ours if from_compiler else ours + theirs) if len(each) == len(operands)]
    if not layouts:
        forms = " or ".join(map(_describe, ours))
        raise InputError(f"{operation.name} takes {forms}, but has {len(operands)} operands here")
    return next((layout for layout in layouts if operation.vb_modes or _fits(layout, operands)), layouts[0])


def build(
    operation: isa.Operation,
    layout: tuple[str, ...],
    operands: Sequence[Expression],
    evaluator: Evaluator,
    *,
    assembly: bool,
) -> Instruction:
    """The instruction, not yet checked against a chip."""
    mode = evaluator.integer(operands[layout.index("mode")]) if "mode" in layout else 0
    fields = operation.fields(layout, mode)
    numbers = dict(_IMPLIED.get(operation.name, {}))
    immediate: int | Formula = 0
    for field, operand in zip(fields, operands, strict=True):
        if field == "imm" and not (operation.name == "SFPLOADMACRO" or (operation.name, mode) == ("SFPSHFT2", 6)):
            immediate = evaluator.formula(operand)
        elif field == "imm":
            immediate = evaluator.integer(operand)  # It names a register too.
        else:
            numbers[field] = _integer(field, operand, evaluator, assembly)
    if not 0 <= numbers.pop("_", 0) < 1 << 16:
        raise InputError(f"an unused operand of {operation.name} is out of range; write 0")
    vd, va, vb, vc = (numbers.get(field, 0) for field in REGISTER_FIELDS)
    option, macro = numbers.get("option", 0), numbers.get("macro", 0)
    instruction = Instruction(operation.name, vd, va, vb, vc, immediate, mode, option, macro)
    return instruction if assembly else unpacked(instruction)


def _integer(field: str, operand: Expression, evaluator: Evaluator, assembly: bool) -> int:
    try:
        return evaluator.integer(operand)
    except UnknownName as error:
        if assembly and field in REGISTER_FIELDS and isinstance(operand, Name) and "-D" in error.message:
            raise InputError(f"there is no register {excerpt(operand.text)}; use L0 to L15") from None
        raise


def check_assembly(instruction: Instruction, layout: tuple[str, ...], operands: Sequence[Expression]) -> None:
    """Catch operands in the wrong order, by a number in a register's place or the reverse."""
    operation = isa.OPERATIONS[instruction.name]
    fields = operation.fields(layout, instruction.mode)
    used = {*isa.read_places(instruction), *isa.written_places(instruction)}
    usage = f"{operation.name} takes {_describe(fields)}"
    for field in sorted(used.intersection(REGISTER_FIELDS).difference(fields, _IMPLIED.get(operation.name, ()))):
        raise InputError(f"{usage} here, but mode {instruction.mode} needs {field.upper()} too")
    for field, operand in zip(fields, operands, strict=True):
        if field in used and isinstance(operand, Literal) and instruction.name != "SFPCONFIG":
            raise InputError(f"{usage}: write the register as L{operand.value}")
        if field not in (*REGISTER_FIELDS, "_") and isinstance(operand, Name) and REGISTER.fullmatch(operand.text):
            raise InputError(f"{usage}: {operand.text} stands where a number belongs")


def check_formula(instruction: Instruction, architecture: str, trips: Mapping[str, int], allowance: int = 0) -> int:
    """Check an immediate on every trip of its loops, and say how many those were.

    If they are more than `allowance`, check only the first and the last; the simulator checks every trip.
    """
    names = sorted(indices_in(instruction.imm))
    counts = [trips[name] for name in names]
    most = total if (total := prod(counts)) <= allowance else _SAMPLED_TRIPS
    first_trips = islice(product(*(range(min(count, most)) for count in counts)), most)
    corners = islice(product(*((count - 1, 0) for count in counts)), _SAMPLED_TRIPS)
    for trip in (*first_trips, *corners):
        immediate_on_trip(instruction, dict(zip(names, trip, strict=True)), architecture)
    return most


def immediate_on_trip(instruction: Instruction, indices: Mapping[str, int], architecture: str) -> int:
    try:
        value = evaluate(instruction.imm, indices)
        if problem := isa.immediate_problem(instruction.name, value, architecture):
            raise ValueError(problem)
    except ValueError as error:
        trip = ", ".join(str(indices[name]) for name in sorted(indices_in(instruction.imm)))
        raise InputError(f"on trip {trip} (counting from 0): {error}", line=instruction.line) from None
    return value
