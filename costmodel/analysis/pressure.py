"""Register pressure: the most registers of each class that live SSA values need at once.

Instructions are taken in the order of the text. A scheduler may find a better order, and instruction selection
folds some values away and adds temporaries, so this is an estimate. Constants and stack addresses take no register.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.divergence import Divergence, analyze_divergence
from costmodel.analysis.liveness import analyze_liveness
from costmodel.analysis.sources import wave_lanes
from costmodel.ir.layout import DataLayout, layout_of
from costmodel.ir.types import I1, ArrayType, FloatType, PointerType, StructType, Type, VectorType
from costmodel.ir.values import Function, Instruction, Local, Value
from costmodel.tables.target import Target

Demand = tuple[tuple[str, int], ...]
"""Register classes, each with how many of its registers one value takes."""


@dataclass(frozen=True)
class Pressure:
    register_class: str
    peak: int
    available: int
    at: Instruction | None
    """The peak is reached just before this instruction; None if the class is not used."""

    @property
    def spills(self) -> bool:
        return self.peak > self.available


class RegisterFile:
    """Which registers of a target hold a value of a given type."""

    def __init__(self, target: Target, layout: DataLayout | None, lanes: int) -> None:
        self._spec, self._layout, self._lanes = target.spec, layout, lanes
        classes = reversed(self._spec.registers.items())
        self._home: dict[str, str] = {kind: name for name, registers in classes for kind in registers.holds}
        self._vector_elements = set(map(str, self._spec.types.vector_elements))
        self._known: dict[tuple[str, bool], Demand] = {}

    def demand(self, ty: Type, divergent: bool) -> Demand:
        key = ty.text, divergent
        if key not in self._known:
            if isinstance(ty, StructType):
                parts = [part for member in ty.fields for part in self.demand(member, divergent)]
            elif isinstance(ty, ArrayType):
                parts = [(name, count * ty.length) for name, count in self.demand(ty.element, divergent)]
            else:
                parts = list(self._of_plain(ty, divergent))
            totals: dict[str, int] = {}
            for name, count in parts:
                totals[name] = totals.get(name, 0) + count
            self._known[key] = tuple(totals.items())
        return self._known[key]

    def _of_plain(self, ty: Type, divergent: bool) -> Demand:
        element, types, home = ty.scalar, self._spec.types, self._home
        bits = element.bits
        if isinstance(element, PointerType):
            bits = self._layout.bits(element) if self._layout else types.pointer_bits
        scalar_kind = "fp" if isinstance(element, FloatType) and "fp" in home else "int"
        vector_kind = "vector"
        if self._spec.divergence:
            if not divergent and "uniform" in home:
                scalar_kind = vector_kind = "uniform"
            elif element == I1 and "mask" in home:
                return self._fill("mask", self._lanes, ty.lanes)
            packs = element.text in self._vector_elements
        elif isinstance(ty, VectorType) and element == I1 and "mask" in home:
            return self._fill("mask", ty.lanes)
        else:
            packs, bits = True, bits and max(bits, 8)
        if not (isinstance(ty, VectorType) and packs and vector_kind in home):
            return self._fill(scalar_kind, bits, ty.lanes)
        if ty.scalable and types.scalable_bits:
            name = home[vector_kind]  # The widest vectors of both kinds take the same group of registers.
            group = max(max(types.vector_bits, default=0) // self._spec.registers[name].bits, 1)
            return ((name, -(-ty.lanes * element.bits * group // max(types.scalable_bits)) or 1),)
        return self._fill(vector_kind, ty.lanes * bits)

    def _fill(self, kind: str, bits: int, copies: int = 1) -> Demand:
        name = self._home.get(kind)
        return ((name, copies * -(-bits // self._spec.registers[name].bits)),) if name and bits else ()


_register_file = lru_cache(maxsize=32)(RegisterFile)


def register_pressure(function: Function, target: Target, divergence: Divergence | None = None) -> dict[str, Pressure]:
    """For each of the target's register classes, by name. `divergence` saves analysing the function again."""
    demands = _demands(function, target, divergence or analyze_divergence(function, target))
    liveness = analyze_liveness(function)
    bit = liveness.number
    alike: dict[Demand, int] = {}
    for value, number in bit.items():
        if demand := demands.get(value):
            alike[demand] = alike.get(demand, 0) | 1 << number
    peaks = dict.fromkeys(target.spec.registers, 0)
    places: dict[str, Instruction] = {}
    for block in control_flow(function).nest.order:
        live_out = liveness.bits.outs[block.index]
        load = dict.fromkeys(peaks, 0)
        for demand, values in alike.items():
            for name, count in demand:
                load[name] += count * (live_out & values).bit_count()
        read_later: set[Value] = set()
        for instruction in reversed(block.instructions):
            if instruction.opcode == "phi":
                break
            if instruction in read_later or (instruction in bit and live_out >> bit[instruction] & 1):
                for name, count in demands.get(instruction, ()):
                    load[name] -= count
            for value in instruction.operands:
                if value in demands and value not in read_later:
                    read_later.add(value)
                    if not (value in bit and live_out >> bit[value] & 1):
                        for name, count in demands[value]:
                            load[name] += count
            for name, count in load.items():
                if count > peaks[name]:
                    peaks[name], places[name] = count, instruction
    registers = target.spec.registers
    return {name: Pressure(name, peak, registers[name].count, places.get(name)) for name, peak in peaks.items()}


def _demands(function: Function, target: Target, divergence: Divergence) -> dict[Value, Demand]:
    layout = layout_of(function.module) if function.module.data_layout else None
    demand = _register_file(target, layout, wave_lanes(function, target)).demand
    values: list[Local] = [*function.arguments, *(each for each in function.instructions() if each.opcode != "alloca")]
    return {value: demand(value.type, value in divergence.causes) for value in values if value.users}
