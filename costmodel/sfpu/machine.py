"""The state of many SFPUs that run one program in step, and the lane operations of the instructions.

Every value is an array with one row of 32 lanes for each unit. Arrays are replaced, never changed in place,
so registers, the flag stack and Dst can share them.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from costmodel.sfpu.multiply_add import multiply_add
from costmodel.sfpu.program import (
    BONUS,
    DST_ROWS,
    GENERAL_REGISTERS,
    LANES,
    ONE,
    STILL_ADDRESS_MODES,
    TWICE_LANE_ID,
    WIDE_DATA,
    ZERO,
)
from costmodel.sfpu.words import MAGNITUDE, PRESETS, SIGN, WORD, WORMHOLE, NotModelled, float_bits

# Of uint32 and of bool. NumPy's stubs take `uint32 & int` to be signed, so the element types go unstated.
Lanes = NDArray[Any]
Mask = NDArray[Any]

SCRATCH = BONUS + 1
"""No register of the chip: where the simulator works out a scheduled instruction."""

_CONSTANTS = {8: 0x3F56594B, ZERO: 0, ONE: float_bits(1), **PRESETS}
# Above an address mode's step of ten bits: step the saved counter and go there; clear both; step and save.
_FROM_SAVED, _CLEAR, _SAVE = 1 << 10, 1 << 11, 1 << 12
# Dst keeps a 16-bit float's mantissa above its exponent. This is the mantissa's width.
_MANTISSA_BITS = {"BF16": 7, "FP16": 10}
_FP32 = 3


def as_words(values: ArrayLike) -> Lanes:
    """Integers wrapped to 32 bits, or floats as their FP32 encodings."""
    array = np.asarray(values)
    return array.astype(np.float32).view(np.uint32) if array.dtype.kind == "f" else array.astype(np.uint32)


def _turned(halves: Lanes, distance: int) -> Lanes:
    """With the 15 bits below the sign rotated left."""
    rest = halves & 0x7FFF
    turned: Lanes = halves & 0x8000 | (rest << distance | rest >> 15 - distance) & 0x7FFF
    return turned


class Dst:
    """Each unit's Dst, one word an element, held as the vectors that loads and stores move.

    Vector n is SFPI's `dst_reg[n]`: every second one of 64 consecutive elements, starting at
    `64 * (n // 2) + n % 2`. Vectors that were never written are zero and take no memory.
    """

    def __init__(self, zero: Lanes, address_steps: Mapping[int, int], *, has_two_banks: bool) -> None:
        self._zero, self._has_two_banks = zero, has_two_banks
        self._given_steps = {mode: step % DST_ROWS for mode, step in address_steps.items()}
        self._vectors: dict[int, Lanes] = {}
        self._kinds: dict[int, str] = {}
        self._kind = ""
        self.counter = self.saved_counter = self.offset = 0
        self.configured_format = _FP32
        """What format 0 stands for."""
        self.address_modes: dict[int, int] = {}
        self.upper_modes: bool | None = None
        """Whether Wormhole's modes 0 to 3 stand for 4 to 7, as they do in a kernel that tt-metal calls."""

    def copy(self) -> "Dst":
        twin = copy(self)
        twin._vectors, twin._kinds, twin.address_modes = (
            dict(self._vectors),
            dict(self._kinds),
            dict(self.address_modes),
        )
        return twin

    def __getitem__(self, vector: int) -> Lanes:
        return self._vectors.get(vector, self._zero)

    def __setitem__(self, vector: int, value: Lanes) -> None:
        self._vectors[vector] = value

    @property
    def written(self) -> list[int]:
        return sorted(self._vectors)

    @property
    def is_wide(self) -> bool:
        return self._kind == WIDE_DATA

    def _address_mode(self, mode: int) -> int:
        upper = [mode + 4] if self._has_two_banks and self.upper_modes is not False else []
        for number in upper if self.upper_modes else [*upper, mode]:
            if number in self.address_modes:
                return self.address_modes[number]
        for number in (mode, *upper):
            if number in self._given_steps:
                return self._given_steps[number]
        if mode not in STILL_ADDRESS_MODES:
            raise NotModelled(
                f"uses address mode {mode}, whose step is configured outside the listing; "
                f"give it with --address-mode {mode}=ROWS"
            )
        return 0

    def access(self, address: int, address_mode: int) -> int:
        """The vector at `address` from the row counter, which then moves as the address mode says."""
        row, setting = (address + self.offset + self.counter) % DST_ROWS, self._address_mode(address_mode)
        from_saved = setting & _FROM_SAVED and not setting & _SAVE
        moved = ((self.saved_counter if from_saved else self.counter) + setting) % DST_ROWS
        self.counter = 0 if setting & _CLEAR else moved
        if setting >= _FROM_SAVED:
            self.saved_counter = self.counter
        return row // 2

    def read(self, vector: int, kind: str) -> Lanes:
        """The vector's bits taken as this kind of data, which it then holds."""
        if self._kind and self.is_wide != (kind == WIDE_DATA):
            raise NotModelled(f"takes Dst to hold {kind} data after {self._kind} data; we model one width a run")
        self._kind = kind
        if self.is_wide and vector >= DST_ROWS // 4:
            raise NotModelled(f"reaches row {2 * vector} of Dst, which has {DST_ROWS // 2} rows of {kind} data")
        if (held := self._kinds.get(vector, kind)) != kind:
            kept = _turned(self[vector], 15 - _MANTISSA_BITS.get(held, 15))
            self[vector] = _turned(kept, _MANTISSA_BITS.get(kind, 0))
        self._kinds[vector] = kind
        return self[vector]

    @staticmethod
    def from_kept(words: Lanes) -> Lanes:
        """The 32-bit data that Dst keeps as these bits."""
        data: Lanes = _turned(words >> 16, _MANTISSA_BITS["BF16"]) << 16 | words & 0xFFFF
        return data

    def fill(self, elements: ArrayLike) -> None:
        """Set Dst from its start, row by row. `elements` has one row for each unit, or one for all."""
        words = np.atleast_2d(as_words(elements))
        words = np.pad(words, ((0, 0), (0, -words.shape[1] % (2 * LANES))))
        for vector in range(words.shape[1] // LANES):
            self[vector] = self._zero | words[:, self._elements_of(vector)]

    def elements(self) -> Lanes:
        """Each unit's Dst in element order, up to the last four rows that were filled or stored to."""
        vectors = (max(self._vectors, default=-1) | 1) + 1
        words = np.empty((len(self._zero), vectors * LANES), np.uint32)
        for vector in range(vectors):
            words[:, self._elements_of(vector)] = self[vector]
        return words

    @staticmethod
    def _elements_of(vector: int) -> slice:
        start = vector // 2 * 2 * LANES
        return slice(start + vector % 2, start + 2 * LANES, 2)


class Machine:
    """`vectors` SFPUs, with L0 to L7 zero, the constants at their presets, and every lane enabled.

    `machine[n]` is register Ln. `machine[n] = values` sets it from anything that broadcasts to
    (vectors, 32), whatever the flags. `address_steps` gives the rows by which each address mode moves.
    """

    def __init__(self, architecture: str, vectors: int = 1, address_steps: Mapping[int, int] | None = None) -> None:
        self.architecture = architecture
        self.shape = (vectors, LANES)
        self.lane: Lanes = np.arange(LANES, dtype=np.uint32)
        self._uniform = {value: np.full(self.shape, value) for value in (False, True)}
        self.registers = [self.splat(_CONSTANTS.get(register, 0)) for register in range(SCRATCH + 1)]
        self[TWICE_LANE_ID] = 2 * self.lane
        self.flags = self.everywhere(True)
        self.predicated = True
        self.stack: list[tuple[Mask, bool]] = []
        self.last_rotated = self[ZERO]
        self.lane_configuration = 0
        self.dst = Dst(self[ZERO], address_steps or {}, has_two_banks=architecture == WORMHOLE)

    def copy(self) -> "Machine":
        twin = copy(self)
        twin.registers, twin.stack, twin.dst = list(self.registers), list(self.stack), self.dst.copy()
        return twin

    def __getitem__(self, register: int) -> Lanes:
        return self.registers[register]

    def __setitem__(self, register: int, values: ArrayLike) -> None:
        self.registers[register] = np.broadcast_to(as_words(values), self.shape).copy()

    @property
    def enabled(self) -> Mask:
        return self.flags if self.predicated else self.everywhere(True)

    def write(self, register: int, value: Lanes, *, every_lane: bool = False) -> None:
        """Deliver a result to the enabled lanes. One aimed at a constant register is dropped."""
        if register in GENERAL_REGISTERS or register >= BONUS:
            masked = not every_lane and self.enabled is not self.everywhere(True)
            self.registers[register] = self.select(self.flags, value, self[register]) if masked else value

    def set_flags(self, test: Mask) -> None:
        """Set the flags of the enabled lanes, so that successive tests `and` together."""
        self.flags = self.enabled & test

    def restore_flags(self, flags: Mask, predicated: bool) -> None:
        """Set the flags of every lane, and whether they are heeded."""
        self.flags, self.predicated = flags, predicated

    def everywhere(self, value: bool) -> Mask:
        return self._uniform[value]

    def splat(self, value: int) -> Lanes:
        return np.full(self.shape, value & WORD, np.uint32)

    def multiply_add(self, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
        return multiply_add(a, b, c, self.architecture)

    @staticmethod
    def select(mask: Mask, chosen: Lanes, otherwise: Lanes) -> Lanes:
        """`np.where` without its branch on each lane, which mixed flags make slow."""
        difference: Lanes = (chosen ^ otherwise) * mask.astype(np.uint32)
        return otherwise ^ difference

    @staticmethod
    def absolute(value: Lanes) -> Lanes:
        return np.abs(value.view(np.int32)).view(np.uint32)

    @staticmethod
    def leading_zeros(value: Lanes) -> Lanes:
        _, length = np.frexp(value.astype(np.float64))
        return (32 - length).astype(np.uint32)

    @staticmethod
    def is_smaller(left: Lanes, right: Lanes) -> Mask:
        """Sign-magnitude order, which is also the total order of floats: -0 comes before +0."""
        left_key, right_key = ((x ^ (x >> 31) * MAGNITUDE).view(np.int32) for x in (left, right))
        return left_key < right_key

    def shift(self, value: Lanes, count: Lanes, *, arithmetic: bool = False) -> Lanes:
        """Left by a signed count, or right by its negation, modulo 32."""
        distance = self.absolute(count) & 31
        right = (value.view(np.int32) >> distance.view(np.int32)).view(np.uint32) if arithmetic else value >> distance
        return self.select(count >= SIGN, right, value << distance)

    @staticmethod
    def look_up(table: Sequence[int], index: Lanes) -> Lanes:
        return np.array(table, np.uint32)[index]

    @staticmethod
    def join_rows(rows: Sequence[Lanes]) -> Lanes:
        return np.concatenate(rows, axis=1)
