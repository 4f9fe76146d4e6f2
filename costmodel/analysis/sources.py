"""What a target's `divergence` section says of one function's arguments and instructions, taken one at a time."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from costmodel.analysis.id_bits import OPCODES, IdBits
from costmodel.ir.metadata import node_of
from costmodel.ir.types import PointerType
from costmodel.ir.values import CALLS, Argument, Function, Instruction, Value
from costmodel.tables.divergence import DivergenceSection
from costmodel.tables.target import Target

UNIFORM = "always uniform"

_LARGEST_GROUP = 1024
_ASSEMBLY = re.compile(r'asm\b.*"([^"]*)"$', re.DOTALL)


@lru_cache(maxsize=4096)
def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def wave_lanes(function: Function, target: Target) -> int:
    """How many lanes run `function` in lock step: one, on a target without divergence."""
    section = target.spec.divergence
    if section is None:
        return 1
    features = function.attributes.get("target-features", "").split(",")
    features += target.spec.llvm.features.split(",") if target.spec.llvm else []
    chosen = [section.lanes_by_feature.get(feature[1:]) for feature in features if feature[:1] == "+"]
    return next(filter(None, reversed(chosen)), section.lanes)


def required_group_size(function: Function) -> tuple[int, ...]:
    """The x, y and z of `reqd_work_group_size`, or nothing."""
    sizes = tuple(node_of(function.module, dict(function.attachments).get("reqd_work_group_size")).numbers)
    return sizes if len(sizes) == 3 else ()


def largest_group(function: Function, target: Target) -> int:
    """How many work-items a group may have."""
    section = target.spec.divergence
    most = function.attributes.get(section.group_size_attribute if section else "", "").rpartition(",")[2]
    return int(most) if most.isdecimal() else _LARGEST_GROUP


class Sources:
    def __init__(self, function: Function, section: DivergenceSection, lanes: int) -> None:
        self._function, self._section, self._lanes = function, section, lanes
        self._group = required_group_size(function)
        self._divergent_arguments = set(self.divergent_arguments())
        width, *others = self._group or (0,)
        has_whole_rows = width and (width.bit_count() == 1 or width % lanes == 0 or max(others) == 1)
        self._bits = IdBits(lanes, self._is_x, self._is_constant) if has_whole_rows else None
        self.opcodes = {"load", "extractvalue", *CALLS, *section.source_opcodes, *(OPCODES if self._bits else ())}
        """`of_instruction` has nothing to say of any other."""

    @property
    def runs_alone(self) -> bool:
        """Whether the function has only ever one lane."""
        if self._group:
            return self._group == (1, 1, 1)
        return self._lanes == 1 or self._function.attributes.get(self._section.group_size_attribute) == "1,1"

    def divergent_arguments(self) -> Iterable[Argument]:
        section, keywords = self._section, self._function.keywords
        if any(_matches(keyword, section.uniform_conventions) for keyword in keywords):
            return ()
        uniform = set(section.uniform_attributes)
        for convention, attributes in section.uniform_attributes_by_convention.items():
            if any(fnmatchcase(keyword, convention) for keyword in keywords):
                uniform.update(attributes)
        return (
            argument
            for argument in self._function.arguments
            if uniform.isdisjoint(attribute.partition("(")[0] for attribute in argument.attributes)
        )

    def of_instruction(self, instruction: Instruction) -> str | None:
        """UNIFORM, or why it is a source of divergence, or None if it is as divergent as its operands."""
        section, opcode = self._section, instruction.opcode
        if instruction.intrinsic:
            return self._of_intrinsic(instruction)
        if opcode == "call" and self._has_uniform_outputs(instruction, None):
            return UNIFORM
        if opcode in section.source_opcodes:
            return "a call may return anything" if opcode in CALLS else f"each lane gets its own result from {opcode}"
        if opcode == "load":
            pointer = instruction.operands[0].type
            if isinstance(pointer, PointerType) and pointer.address_space in section.source_address_spaces:
                return f"a load from address space {pointer.address_space} may read the lane's own memory"
        elif opcode == "extractvalue":
            whole, member = instruction.operands[0], instruction.details.indices[0]
            if isinstance(whole, Instruction) and whole.opcode == "call":
                named = section.uniform_members.get(whole.intrinsic) == member
                return UNIFORM if named or self._has_uniform_outputs(whole, member) else None
        elif self._bits and opcode in OPCODES and self._bits.is_shared(instruction):
            return UNIFORM
        return None

    def _of_intrinsic(self, call: Instruction) -> str | None:
        section, name = self._section, call.intrinsic
        if _matches(name, section.uniform_intrinsics):
            return UNIFORM
        if name in section.work_item_ids:
            return None if self._wave_shares(section.work_item_ids.index(name)) else "the work-item id"
        if name == "read_register":
            register = node_of(self._function.module, call.operands[0].name).tag
            if call.type.bits == 1 or (register and _matches(register, section.divergent_registers)):
                return "each lane reads its own register"
        return f"llvm.{name} differs between lanes" if _matches(name, section.source_intrinsics) else None

    def _has_uniform_outputs(self, call: Instruction, member: int | None) -> bool:
        """Whether this is inline assembly that writes only uniform registers, or does so for one `member`."""
        found = _ASSEMBLY.match(call.operands[-1].name)
        if not found or not self._section.uniform_constraints:
            return False
        outputs = [code.lstrip("=&") for code in found[1].split(",") if code[:1] == "=" and code[1:2] != "*"]
        chosen = outputs if member is None else outputs[member : member + 1]
        return all(_matches(code, self._section.uniform_constraints) for code in chosen)

    def _wave_shares(self, dimension: int) -> bool:
        """Lanes are numbered along x first, so a wave that fits in one row has one y and one z."""
        if not self._group or dimension == 0:
            return False
        width = self._group[0]
        return self._group[dimension] == 1 or (width.bit_count() == 1 and width >= self._lanes)

    def _is_x(self, value: Value) -> bool:
        return value.op in self._section.work_item_ids[:1]

    def _is_constant(self, value: Value) -> bool:
        """The same in every lane, and whenever it is read: a uniform argument, or the group's id."""
        if isinstance(value, Argument):
            return value not in self._divergent_arguments
        return bool(value.op) and ".id." in value.op and _matches(value.op, self._section.uniform_intrinsics)
