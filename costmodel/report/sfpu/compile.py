"""`sfpu compile`: the listing's count, and how to call it."""

from __future__ import annotations

from costmodel.report.document import Block, Code, Section, Text, json_number, number
from costmodel.report.sfpu.listings import count_section, joined
from costmodel.sfpu.compiler.listings import Listing, describe


def compile_section(listing: Listing, *, shown: bool) -> Section:
    """If `shown`, the listing is part of the report."""
    compilation = listing.compilation
    places = compilation.convention.places()
    data: dict[str, object] = {
        "function": compilation.convention.function.name,
        "result": places.pop("result", []),
        "arguments": places,
        "spilled": list(compilation.spilled),
        "spill_vectors": compilation.spill_vectors,
        "listing": listing.program.text,
    }
    summary = " ".join(describe(compilation))
    if kernel := listing.kernel:
        cycles = kernel.cycles_a_row
        data |= {
            "result": [],
            "arguments": {},
            "functions": list(kernel.functions),
            "cycles_a_row": json_number(cycles),
        }
        rate = f"{number(cycles)} cycle{'s' * (cycles != 1)} a row"
        summary = f"{rate}. Call {kernel.functions[0]}, then {kernel.functions[1]} for each face."
    code = [Code(listing.program.text.rstrip(), "cpp" if kernel else "asm")] * shown
    blocks: list[Block] = [*[Text(summary)] * bool(kernel or not shown), *code]
    return joined(count_section(listing.count, listing.program, lines=False), Section(data, blocks))
