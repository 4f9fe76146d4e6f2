"""What a target's `divergence` section says of one function's arguments and instructions, taken one at a time."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from costmodel.ir.types import PointerType
from costmodel.ir.values import CALLS, Argument, Constant, Function, Instruction, Value
from costmodel.tables.divergence import DivergenceSection
from costmodel.tables.target import Target

UNIFORM = "always uniform"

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


def _required_group_size(function: Function) -> tuple[int, ...]:
    """The x, y and z of `reqd_work_group_size`, or nothing."""
    module = function.module
    node = re.search(r" !reqd_work_group_size (!\d+)", module.lines[function.line])
    sizes = tuple(map(int, re.findall(r"i\d+ (\d+)", module.metadata.get(node[1], "")))) if node else ()
    return sizes if len(sizes) == 3 else ()


class Sources:
    def __init__(self, function: Function, section: DivergenceSection, lanes: int) -> None:
        self._function, self._section, self._lanes = function, section, lanes
        self._group = _required_group_size(function)
        self.opcodes = {"load", "extractvalue", "and", "lshr", "ashr", *CALLS, *section.source_opcodes}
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
        elif self._group and opcode in ("and", "lshr", "ashr") and self._drops_lane_bits(instruction):
            return UNIFORM
        return None

    def _of_intrinsic(self, call: Instruction) -> str | None:
        section, name = self._section, call.intrinsic
        if _matches(name, section.uniform_intrinsics):
            return UNIFORM
        if name in section.work_item_ids:
            return None if self._wave_shares(section.work_item_ids.index(name)) else "the work-item id"
        if name == "read_register":
            node = call.operands[0].name
            register = re.search(r'!"([^"]*)"', self._function.module.metadata.get(node, node))
            if call.type.bits == 1 or (register and _matches(register[1], section.divergent_registers)):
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

    def _drops_lane_bits(self, instruction: Instruction) -> bool:
        """Whether it takes the wave's number out of x, in a group whose rows start at a multiple of the lanes."""
        width, *others = self._group
        if width.bit_count() != 1 and max(others) > 1:
            return False
        left, right = instruction.operands
        if instruction.opcode == "and" and self._is_x(right):
            left, right = right, left
        if not (self._is_x(left) and isinstance(right, Constant) and isinstance(right.value, int)):
            return False
        if instruction.opcode == "and":
            return right.value % self._lanes == 0
        return right.value >= (self._lanes - 1).bit_length()

    def _is_x(self, value: Value) -> bool:
        return isinstance(value, Instruction) and value.intrinsic in self._section.work_item_ids[:1]
