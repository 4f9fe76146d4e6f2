"""The state of many SFPUs that run one program in step, and the lane operations of the instructions.

Every value is an array with one row of 32 lanes for each unit. Arrays are replaced, never changed in place,
so registers, the flag stack and Dst can share them.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from costmodel.sfpu.multiply_add import multiply_add
from costmodel.sfpu.program import (
    ALL_REGISTERS,
    DST_ROWS,
    GENERAL_REGISTERS,
    LANES,
    ONE,
    TWICE_LANE_ID,
    WIDE_DATA,
    ZERO,
)
from costmodel.sfpu.words import MAGNITUDE, PRESETS, SIGN, WORD, NotModelled, float_bits

# Of uint32 and of bool. NumPy's stubs take `uint32 & int` to be signed, so the element types go unstated.
Lanes = NDArray[Any]
Mask = NDArray[Any]


_CONSTANTS = {8: 0x3F56594B, ZERO: 0, ONE: float_bits(1), **PRESETS}
# Address modes that kernels use to leave the row counter alone.
_STILL_ADDRESS_MODES = {0: 0, 3: 0, 7: 0}


def as_words(values: ArrayLike) -> Lanes:
    """Integers wrapped to 32 bits, or floats as their FP32 encodings."""
    array = np.asarray(values)
    return array.astype(np.float32).view(np.uint32) if array.dtype.kind == "f" else array.astype(np.uint32)


class Dst:
    """Each unit's Dst, one word an element, held as the vectors that loads and stores move.

    Vector n is SFPI's `dst_reg[n]`: every second one of 64 consecutive elements, starting at
    `64 * (n // 2) + n % 2`. Vectors that were never written are zero and take no memory.
    """

    def __init__(self, zero: Lanes, address_steps: Mapping[int, int]) -> None:
        self._zero = zero
        self._steps = {**_STILL_ADDRESS_MODES, **address_steps}
        self._vectors: dict[int, Lanes] = {}
        self._kind = ""
        self.counter = self.saved_counter = 0

    def __getitem__(self, vector: int) -> Lanes:
        return self._vectors.get(vector, self._zero)

    def __setitem__(self, vector: int, value: Lanes) -> None:
        self._vectors[vector] = value

    def access(self, offset: int, address_mode: int, kind: str) -> int:
        """The vector at `offset` from the row counter, which then moves as the address mode says."""
        if address_mode not in self._steps:
            raise NotModelled(
                f"uses address mode {address_mode}, whose step is configured outside the listing; "
                f"give it with --address-mode {address_mode}=ROWS"
            )
        if self._kind not in ("", kind):
            raise NotModelled(f"takes Dst to hold {kind} data after {self._kind} data; we model one kind a run")
        self._kind = kind
        row = (offset + self.counter) % DST_ROWS
        if kind == WIDE_DATA and row >= DST_ROWS // 2:
            raise NotModelled(f"reaches row {row} of Dst, which has {DST_ROWS // 2} rows of {kind} data")
        self.counter += self._steps[address_mode]
        return row // 2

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
        self.registers = [self.splat(_CONSTANTS.get(register, 0)) for register in ALL_REGISTERS]
        self[TWICE_LANE_ID] = 2 * self.lane
        self.flags = self.everywhere(True)
        self.predicated = True
        self.stack: list[tuple[Mask, bool]] = []
        self.last_rotated = self[ZERO]
        self.dst = Dst(self[ZERO], address_steps or {})

    def __getitem__(self, register: int) -> Lanes:
        return self.registers[register]

    def __setitem__(self, register: int, values: ArrayLike) -> None:
        self.registers[register] = np.broadcast_to(as_words(values), self.shape).copy()

    @property
    def enabled(self) -> Mask:
        return self.flags if self.predicated else self.everywhere(True)

    def write(self, register: int, value: Lanes, *, every_lane: bool = False) -> None:
        """Deliver a result to the enabled lanes. One aimed at a constant register is dropped."""
        if register in GENERAL_REGISTERS:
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
