"""The names of the operations that make up control flow, calls, addresses and frames."""

from __future__ import annotations

SWITCH_SIZES = (4, 5, 8, 12, 16, 32, 64)
"""`switch.denseN` is a switch over N consecutive cases."""

BLOCK_OPERATIONS = ("memcpy", "memmove", "memset")
"""Their type gives size and alignment: `memcpy <6 x i32>` copies 24 bytes that are aligned to 4."""

BLOCK_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256, 512, 2048)
BLOCK_ALIGNMENTS = (1, 4, 8)
OVERFLOWS = tuple(f"{sign}{operation}.with.overflow" for sign in "su" for operation in ("add", "sub", "mul"))

UNTYPED_CONTROL = (
    *(f"switch.dense{size}" for size in SWITCH_SIZES),
    *"switch.sparse switch.bits1 switch.bits2 switch.bits3 br.and".split(),
    *"call.tail call.indirect frame frame.locals frame.leaf frame.repeat va_start va_copy".split(),
    *"global global.external threadlocal alloca.address address.global address.global.indexed".split(),
    *"getelementptr.bytes getelementptr.wide getelementptr.scaled".split(),
)
TYPED_CONTROL = (
    *"copy copy.result copy.out save.odd save.even address.bytes address.displaced".split(),
    *(f"br.{name}" for name in OVERFLOWS),
    *BLOCK_OPERATIONS,
    *(f"frame.{name}" for name in BLOCK_OPERATIONS),
)

GENERAL_CONTROL = {
    **{name: name.partition(".")[0] for name in UNTYPED_CONTROL if name.startswith(("switch.", "call.", "global."))},
    **{name: "getelementptr" for name in UNTYPED_CONTROL if name.startswith("getelementptr.")},
    **dict.fromkeys(("address.bytes", "address.displaced"), "address.indexed"),
}
"""The operation of which each is a special case."""
