"""A compiled function as a listing that says how to call it, with its count."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, replace

from costmodel.ir.locations import error_at
from costmodel.ir.values import Function, plain_name
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.compiler.accepted import check_function
from costmodel.sfpu.compiler.convention import convention_for
from costmodel.sfpu.compiler.kernels import Kernel
from costmodel.sfpu.compiler.memory import DST_VECTORS
from costmodel.sfpu.compiler.passes import Compilation, Options, compile_function
from costmodel.sfpu.count import Count, count
from costmodel.sfpu.listing import format_listing, parse_listing
from costmodel.sfpu.program import Program
from costmodel.tables.target import Target


@dataclass(frozen=True)
class Listing:
    compilation: Compilation
    program: Program
    """As read back from its `text`, so that counts name the text's lines."""
    count: Count
    kernel: Kernel | None = None


def kernel_listing(kernel: Kernel, chip: Chip, path: str) -> Listing:
    program = parse_listing(kernel.text, chip.architecture, kernel.definitions, kernel.functions, path)
    return Listing(kernel.compilation, program, count(program, chip), kernel)


def compile_listing(
    function: Function, target: Target, options: Options, path: str, *, macros: bool = False
) -> Listing:
    """Every `inreg` argument that is used needs a value, since the listing has no driving core to be told one."""
    check_function(function)
    for argument in convention_for(function, options.arguments).positions:
        if "inreg" in argument.attributes and argument.users and argument.type.lanes == 1:
            advice = f"give its value with --arg {plain_name(argument.name)}=VALUE"
            raise error_at(function, f"{argument.name} is inreg, so it belongs to the driving core; {advice}")
    compilation = compile_function(function, target, options)
    notes = [f"@{function.name} for {target.name}, one lane's function in each of the 32.", *describe(compilation)]
    lines = (line for note in notes for line in textwrap.wrap(note, 116, subsequent_indent="  "))
    heading = "".join(f"{'//' if macros else ';'} {line.rstrip(chr(92))}\n" for line in lines)
    text = heading + format_listing(compilation.program, macros=macros)
    chip = Chip(target)
    program = parse_listing(text, chip.architecture, path=path) if compilation.program.body else Program((), path, text)
    return Listing(compilation, program, count(replace(program, estimated=options.is_guest), chip))


def describe(compilation: Compilation) -> list[str]:
    """Sentences on where the arguments, the result and any spilled values are."""
    places = compilation.convention.places()
    spans = {name: words[0] if len(words) == 1 else f"{words[0]} to {words[-1]}" for name, words in places.items()}
    result = spans.pop("result", "none")
    notes = [f"In: {', '.join(f'{name} in {span}' for name, span in spans.items()) or 'none'}. Out: {result}."]
    if vectors := compilation.spill_vectors:
        span = f"Dst[{DST_VECTORS - vectors}]" + f" to Dst[{DST_VECTORS - 1}]" * (vectors > 1)
        names = ", ".join(compilation.spilled[:12]) + ", ..." * (len(compilation.spilled) > 12)
        notes.append(f"Out of registers: it overwrites {span} to keep {names}.")
    return notes
