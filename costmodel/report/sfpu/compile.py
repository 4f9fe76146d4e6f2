"""`sfpu compile`: the listing's count, and how to call it."""

from __future__ import annotations

from costmodel.report.document import Block, Code, Text
from costmodel.report.sfpu.listings import Section, count_section, joined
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
    blocks: list[Block] = [
        Code(listing.program.text.rstrip(), "asm") if shown else Text(" ".join(describe(compilation)))
    ]
    return joined(count_section(listing.count, listing.program, lines=False), Section(data, blocks))
