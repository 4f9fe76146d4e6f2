"""Listings: text to `Program` and back.

Reading goes `tokens`, `preprocessor`, `statements` (with `expressions`), then `interpreter` (with `values`,
`operands` and `replay`), which follows the driving core and collects what it issues.
"""

from costmodel.sfpu.listing.reader import LISTING_BYTES, Definitions, parse_listing, read_listing
from costmodel.sfpu.listing.writer import format_instruction, format_listing, format_macro

__all__ = [
    "LISTING_BYTES",
    "Definitions",
    "format_instruction",
    "format_listing",
    "format_macro",
    "parse_listing",
    "read_listing",
]
