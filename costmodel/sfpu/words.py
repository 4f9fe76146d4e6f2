"""What the instruction set and the machine that runs it both rest on: the two chips, and the fields of a word."""

import struct

WORMHOLE = "wormhole"
BLACKHOLE = "blackhole"

SIGN = 0x8000_0000
EXPONENT = 0x7F80_0000
MANTISSA = 0x007F_FFFF
MAGNITUDE = 0x7FFF_FFFF
WORD = 0xFFFF_FFFF


class NotModelled(Exception):
    """Raised by semantics that would need state which the simulator does not have."""


def float_bits(value: float) -> int:
    """The FP32 encoding of `value`, rounded to nearest."""
    return int.from_bytes(struct.pack("<f", value), "little")


PRESETS = {11: float_bits(-1), 12: float_bits(1 / 512), 13: float_bits(-0.67487759), 14: float_bits(-0.34484843)}
"""What SFPCONFIG's mode 1 puts in each programmable register."""
