"""Write a program as a listing that `parse_listing` reads back."""

from collections.abc import Iterator
from dataclasses import replace

from costmodel.sfpu import isa
from costmodel.sfpu.formula import indices_in
from costmodel.sfpu.isa.definition import REGISTER_FIELDS
from costmodel.sfpu.isa.encoding import packed
from costmodel.sfpu.listing.names import STOCHASTIC_ROUNDING_MACRO
from costmodel.sfpu.program import FIRST_TEMPLATE, Instruction, Item, Program

_INDENT = "    "
_COMMENT_COLUMN = 36
_LARGEST_DECIMAL = 255


def format_instruction(instruction: Instruction) -> str:
    """In assembly, destination first: `sfpiadd L0, L3, 0, 4`."""
    operation = isa.OPERATIONS[instruction.name]
    run = replace(instruction, role="")
    needed = {*isa.read_places(run), *isa.written_places(run)}.intersection(REGISTER_FIELDS)
    needed |= {field for field in ("imm", "mode", "option") if getattr(instruction, field)}
    forms = operation.assembly
    if instruction.vd >= FIRST_TEMPLATE and instruction.name != "SFPCONFIG":  # Every field is part of a template.
        if not any("vd" in form for form in forms):
            return format_macro(instruction)
        needed |= {field for field in REGISTER_FIELDS if getattr(instruction, field)}
    layouts = [operation.fields(layout, instruction.mode) for layout in forms]
    layout = min(layouts, key=lambda layout: len(needed.difference(layout)))
    operands = ", ".join(_operand(instruction, field) for field in layout)
    return f"{instruction.name.lower()} {operands}".rstrip()


def _operand(instruction: Instruction, field: str) -> str:
    value = 0 if field == "_" else getattr(instruction, field)
    if field in REGISTER_FIELDS:
        return f"L{value}"
    return f"0x{value:X}" if isinstance(value, int) and value > _LARGEST_DECIMAL else str(value)


def format_macro(instruction: Instruction) -> str:
    """As a macro: `TTI_SFPIADD(0, 3, 0, 4);`."""
    operation = isa.OPERATIONS[instruction.name]
    name = instruction.name.replace("SFPSTOCHRND", STOCHASTIC_ROUNDING_MACRO)
    constant = isinstance(instruction.imm, int)
    masked = replace(instruction, imm=instruction.unsigned(operation.immediate_bits)) if constant else instruction
    masked = packed(masked)
    fields = operation.fields(operation.macro, instruction.mode)
    arguments = ", ".join(_operand(masked, field).removeprefix("L") for field in fields)
    return f"{'TTI' if constant else 'TT'}_{name}{f'({arguments})' if fields else ''};"


def format_listing(program: Program, *, macros: bool = False) -> str:
    """The whole program with its comments: assembly and `.rept`, or macros and `for` loops."""
    return "".join(f"{line}\n" for line in _lines(program.body, "", macros))


def _uses(body: tuple[Item, ...], index: str | None) -> bool:
    return any(index in indices_in(n.imm) if isinstance(n, Instruction) else _uses(n.body, index) for n in body)


def _lines(body: tuple[Item, ...], indent: str, macros: bool) -> Iterator[str]:
    def commented(text: str, node: Item) -> str:
        comment = " ".join(node.comment.split()).rstrip("\\")
        code = indent + text
        return f"{code:<{_COMMENT_COLUMN}} {'//' if macros else ';'} {comment}" if comment else code

    for node in body:
        if isinstance(node, Instruction):
            yield commented(format_macro(node) if macros else format_instruction(node), node)
        elif node.unrolled:
            yield from _lines(node.body, indent, macros)
        else:
            if macros:
                index = node.index or "trip"
                type_ = "int" if node.trips < 2**31 else "uint64_t"
                yield commented(f"for ({type_} {index} = 0; {index} < {node.trips}; {index}++) {{", node)
            else:
                named = f", {node.index}" if _uses(node.body, node.index) else ""
                yield commented(f".rept {node.trips}{named}", node)
            yield from _lines(node.body, indent + _INDENT, macros)
            yield indent + ("}" if macros else ".endr")
