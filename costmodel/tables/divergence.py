"""The `divergence` section of a target file: where lanes start to differ, and what makes them agree again."""

from __future__ import annotations

from dataclasses import dataclass

from costmodel.errors import InputError
from costmodel.tables.records import described


@dataclass(frozen=True)
class DivergenceSection:
    """Arguments are divergent unless this section says otherwise. Intrinsics are named without `llvm.` and types."""

    lanes: int = described("how many lanes run in lock step", 32)
    lanes_by_feature: dict[str, int] = described("the lanes of a function that has this target feature", {})
    uniform_conventions: tuple[str, ...] = described("calling conventions whose arguments are all uniform", ())
    uniform_attributes: tuple[str, ...] = described("attributes that make an argument uniform", ("inreg",))
    uniform_attributes_by_convention: dict[str, tuple[str, ...]] = described(
        "more such attributes, by calling convention; * stands for any text", {}
    )
    source_opcodes: tuple[str, ...] = described(
        "instructions whose result is always divergent; call covers all but intrinsics", ()
    )
    source_address_spaces: tuple[int, ...] = described("address spaces in which a load may read a lane's own data", ())
    source_intrinsics: tuple[str, ...] = described("intrinsics that are always divergent; * stands for any text", ())
    uniform_intrinsics: tuple[str, ...] = described("intrinsics that are uniform whatever their operands", ())
    uniform_members: dict[str, int] = described("for an intrinsic that returns a structure, its uniform member", {})
    uniform_constraints: tuple[str, ...] = described("inline assembly outputs that are uniform registers", ())
    divergent_registers: tuple[str, ...] = described("registers of which llvm.read_register reads a lane's own", ())
    work_item_ids: tuple[str, ...] = described(
        "the intrinsics for a lane's x, y and z; sources, unless reqd_work_group_size shows that a wave shares them", ()
    )
    group_size_attribute: str = described("the function attribute `least,most` that bounds a work-group's size", "")

    def __post_init__(self) -> None:
        if not all((self.lanes, *self.lanes_by_feature.values())):
            raise InputError("a wave has at least one lane")
        if len(self.work_item_ids) > 3:
            raise InputError("work-item-ids lists at most three intrinsics: x, y and z")
