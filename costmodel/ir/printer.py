"""Instructions, functions and globals as text, in LLVM's own layout. It spells whatever `ir.builder` makes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from costmodel.ir.types import is_scalable
from costmodel.ir.values import BINARY_OPERATORS, CASTS, Function, GlobalVariable, Instruction, Module, Value

Attachments = Callable[[Instruction], Iterable[str]]
"""The metadata that follows an instruction, such as `!dbg !12`."""

FAKE_USE = "declare void @llvm.fake.use(...)"
_OF_THE_CALLEE = ("nounwind", "willreturn", "memory(")
_FLAG_ORDER = ("atomic", "volatile", "inbounds", "nusw", "nuw", "nsw", "exact", "disjoint", "nneg", "samesign")
_FAST_MATH_ORDER = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")


def print_instruction(instruction: Instruction) -> str:
    """One line, without indentation and metadata."""
    text = _operation(instruction)
    return f"{instruction.name} = {text}" if instruction.name else text


def print_function(function: Function, attachments: Attachments = lambda _: ()) -> str:
    """As a module. LLVM declares the intrinsics that it calls, but for `llvm.fake.use`, which is declared here."""
    declared = [FAKE_USE] * any(each.intrinsic == "fake.use" for each in function.instructions())
    return "\n".join([*declared, print_definition(function, attachments), ""])


def print_definition(function: Function, attachments: Attachments = lambda _: ()) -> str:
    """With the attributes that say how to compile it written out, so that it needs no group of its module."""
    settings = [f'"{key}"="{value}"' for key, value in function.attributes.items() if "-" in key and value]
    settings += [f"vscale_range({vscale})"] if (vscale := function.attributes.get("vscale_range")) else []
    return "\n".join([print_header(replace(function, suffix=tuple(settings))), *print_body(function, attachments), "}"])


def print_header(function: Function) -> str:
    """The first line of its definition."""
    rest = [name + " " * (name != "comdat") + value for name, value in function.properties.items()]
    rest += (f"!{kind} {node}" for kind, node in function.attachments)
    return " ".join(["define", *_signature(function, named=True), *rest, "{"])


def print_declaration(function: Function) -> str:
    return " ".join(["declare", *_signature(function, named=False)])


def _signature(function: Function, *, named: bool) -> list[str]:
    listed = [" ".join([str(each.type), *each.attributes, *[each.name] * named]) for each in function.arguments]
    parameters = ", ".join(listed + ["..."] * function.is_variadic)
    return [*function.keywords, f"{function.return_type} {function.symbol}({parameters})", *function.suffix]


def print_body(function: Function, attachments: Attachments = lambda _: ()) -> Iterator[str]:
    for block in function.blocks:
        yield f"{block.name[1:]}:"
        yield from (", ".join([f"  {print_instruction(each)}", *attachments(each)]) for each in block.instructions)


def print_target(module: Module) -> list[str]:
    settings = {"datalayout": module.data_layout, "triple": module.triple}
    return [f'target {key} = "{value}"' for key, value in settings.items() if value]


def print_variable(variable: GlobalVariable) -> str:
    return " ".join([variable.symbol, "=", *variable.keywords, variable.kind, variable.definition])


def _operation(instruction: Instruction) -> str:
    details, operands, opcode = instruction.details, instruction.operands, instruction.opcode
    head = opcode
    if flags := details.flags:
        order = (*_FLAG_ORDER, *(("fast",) if "fast" in flags else _FAST_MATH_ORDER))
        head = " ".join([opcode, *[flag for flag in order if flag in flags]])
    typed = ", ".join([operand.typed for operand in operands])
    typed += "".join(f" {each}" for each in (details.scope, details.ordering) if each)
    if opcode in BINARY_OPERATORS or opcode in ("icmp", "fcmp"):
        return f"{head} {details.predicate}{' ' * bool(details.predicate)}{operands[0].typed}, {operands[1].name}"
    if opcode in CASTS:
        return f"{head} {typed} to {details.type}"
    if opcode == "call" and details.callee and not details.intrinsic:
        convention = (each for each in details.attributes if not each.startswith(("#", *_OF_THE_CALLEE)))
        return " ".join([*flags & {"tail"}, head, *convention, str(details.type), _call(instruction)])
    if opcode == "call":
        return f"{head} {details.type}{' (...)' * (details.intrinsic == 'fake.use')} {_call(instruction)}"
    if opcode == "atomicrmw":
        return f"{head} {details.predicate} {typed}, align {details.align}"
    if opcode == "phi":
        edges = zip(operands, instruction.blocks, strict=True)
        return f"{head} {details.type} " + ", ".join(f"[ {value.name}, {block.name} ]" for value, block in edges)
    if opcode == "switch":
        cases = zip(operands[1:], instruction.blocks[1:], strict=True)
        listed = "".join(f"    {value.typed}, label {block.name}\n" for value, block in cases)
        return f"switch {operands[0].typed}, label {instruction.blocks[0].name} [\n{listed}  ]"
    parts = [typed] if typed else ["void"] if opcode == "ret" else []
    if opcode in ("load", "getelementptr", "alloca"):
        parts.insert(0, str(details.element_type or details.type))
    if opcode == "shufflevector":
        parts.append(_mask(instruction))
    else:
        parts += map(str, details.indices)
    parts += [f"label {block.name}" for block in instruction.blocks]
    parts += [f"align {details.align}"] * bool(details.align)
    return f"{head} {', '.join(parts)}".rstrip()


def _call(call: Instruction) -> str:
    def spell(value: Value, attributes: tuple[str, ...]) -> str:
        return " ".join([str(value.type), *attributes, value.name])

    listed = ", ".join(map(spell, call.arguments, call.details.argument_attributes))
    # A copy of a call that was read also has its result's attributes, and groups of a module that it has left.
    own = (each for each in call.details.attributes if each.startswith(_OF_THE_CALLEE))
    return " ".join([f"{call.operands[-1].name}({listed})", *own])


def _mask(shuffle: Instruction) -> str:
    lanes = shuffle.details.indices
    ty = f"<{'vscale x ' * is_scalable(shuffle.type)}{len(lanes)} x i32>"
    if not any(lanes):
        return f"{ty} zeroinitializer"
    return f"{ty} <{', '.join(f'i32 {lane}' if lane >= 0 else 'i32 poison' for lane in lanes)}>"
