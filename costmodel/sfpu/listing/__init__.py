"""Listings: text to `Program` and back.

Reading goes `tokens`, `preprocessor`, `statements` (with `expressions`), then `interpreter` and `calls`
(with `values`, `operands` and `replay`), which follow the driving core and collect what it issues. A compiler's
assembly goes through `assembly` and `riscv` instead.
"""

from costmodel.sfpu.listing.preprocessor import LISTING_BYTES
from costmodel.sfpu.listing.reader import Definitions, parse_listing
from costmodel.sfpu.listing.writer import format_instruction, format_listing, format_macro

__all__ = [
    "LISTING_BYTES",
    "Definitions",
    "format_instruction",
    "format_listing",
    "format_macro",
    "parse_listing",
]
