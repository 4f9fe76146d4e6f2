"""The keys of a target file."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from costmodel.errors import InputError, excerpt
from costmodel.llvm.machine import Machine
from costmodel.tables.divergence import DivergenceSection
from costmodel.tables.entries import Entry, TypePattern
from costmodel.tables.gpu import GpuSection
from costmodel.tables.intrinsics import parse_signature
from costmodel.tables.partial_sums import PartialSum
from costmodel.tables.records import described
from costmodel.tables.sfpu import SfpuSection

FORMAT = 1

NOT_INHERITED = (
    "format",
    "extends",
    "description",
    "aliases",
    "variant-of",
    "gives-way",
    "similar-cpus",
    "similar-features",
    "measured",
    "costs",
)


@dataclass(frozen=True)
class LlvmSection:
    triple: str = described("the target triple, as for llc -mtriple")
    cpu: str = described("as for llc -mcpu", "")
    features: str = described("as for llc -mattr", "")
    abi: str = described("the ABI's name, where the triple does not settle it", "")
    code_model: Literal["default", "small", "kernel", "medium", "large"] = described(
        "the code model; llvmlite's default is small", "default"
    )
    cycles_cpu: str = described("the CPU whose scheduling model llvm-mca uses, if not cpu", "")
    vector_width: int = described("compile functions that say nothing else with this prefer-vector-width", 0)
    address_space: int = described("the address space that probes and generated kernels load from", 0)
    uniform_address_space: int = described("the same for uniform values", 0)
    stack_address_space: int = described("the address space of stack slots", 0)
    signed_words: bool = described("whether the ABI sign-extends 32-bit arguments, even unsigned ones", False)
    always_pushed: str = described("where one instruction saves any number of registers, one that it always saves", "")
    not_work: tuple[str, ...] = described("instructions that are not counted; * stands for any text", ())

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]+", self.triple):
            raise InputError(f"{excerpt(self.triple)} is not a triple; write it like x86_64-unknown-linux-gnu")
        object.__setattr__(self, "features", "".join(self.features.split()))
        for feature in filter(None, self.features.split(",")):
            if feature[0] not in "+-":
                raise InputError(f"the feature {excerpt(feature)} needs a + or - in front")

    @property
    def machine(self) -> Machine:
        return Machine(self.triple, self.cpu, self.features, self.abi, self.code_model, self.vector_width)


@dataclass(frozen=True)
class UpstreamSection:
    folder: str = described("the back end's folder under llvm/lib/Target and llvm/test, such as X86")
    implementation: str = described("its TargetTransformInfo class")
    tables: dict[str, str] = described(
        "for each hook that keeps a cost table, a row of $node $name $type $source $element $cost $latency $size",
        {},
    )


@dataclass(frozen=True)
class RegisterClass:
    count: int = described("how many a function may use")
    bits: int = described("the width of one")
    holds: tuple[Literal["int", "fp", "vector", "mask", "uniform"], ...] = described(
        "the values that live here; a mask is i1 or a vector of i1, and goes with int or vector if no class names it"
    )
    arguments: int | None = described("how many carry a function's arguments; the rest come from the stack", None)
    saved: int = described("how many keep their value across a call, because the callee saves them", 0)
    integer: int | None = described("how many of them instructions on integer vectors can reach, if not all", None)

    def __post_init__(self) -> None:
        if not self.bits:
            raise InputError("a register is at least one bit wide")


@dataclass(frozen=True)
class CoreSection:
    in_order: bool | None = described(
        "whether an instruction that waits for an operand holds up those after it; by default, as calibration found",
        None,
    )
    results_in_order: bool = described(
        "whether an in-order core also holds an instruction back until it cannot finish before an earlier one", False
    )
    issue_width: int = described(
        "how many instructions it issues in a cycle, where its model's dispatch width is seldom reached", 0
    )
    branching_gain: int = described(
        "how many cycles a loop's recurrence must gain for the back end to turn a select into a branch; 0 for never", 0
    )
    window: int | None = described(
        "how many micro-operations an out-of-order core has in flight; by default, as calibration found", None
    )


@dataclass(frozen=True)
class TypesSection:
    pointer_bits: int = described("the width of a pointer", 64)
    scalars: tuple[TypePattern, ...] = described("the scalar types that need no legalization", ())
    widest_scalar: int = described("the bits of the widest scalar that it can work on at all; 0 for any", 0)
    vector_bits: tuple[int, ...] = described("the widths of legal vectors; none if the target has no vectors", ())
    preferred_bits: int = described(
        "where a function's prefer-vector-width can turn the widest vectors off, the CPU's own preference", 0
    )
    vector_elements: tuple[TypePattern, ...] = described("the element types of legal vectors", ())
    narrow_vectors: Literal["promote", "widen"] = described(
        "whether a vector too narrow for a register gets wider elements or more of them", "widen"
    )
    scalable_bits: tuple[int, ...] = described("the least widths of legal scalable vectors, if there are any", ())
    scalable_needs: tuple[str, ...] = described(
        "features, one of which a function needs for those and for strided loads", ()
    )
    restricted_by: tuple[str, ...] = described(
        "function attributes under which neither those nor the target's intrinsics may be used", ()
    )
    vector_lengths: bool = described(
        "whether an instruction can work on the first lanes only, as `llvm.vp.*` ask", False
    )
    slow_ones_bits: int = described(
        "the least width at which a vector of all ones waits for the last value of its register; 0 for none", 0
    )
    strided_loads: bool = described("whether the back end can load a vector with a stride", False)
    merges_sums: bool = described("whether `reduce.add(a) + reduce.add(b)` is priced as `reduce.add(a + b)`", False)
    opaque: dict[str, TypePattern] = described("types that name a special register and have no lanes, by name", {})

    def __post_init__(self) -> None:
        for pattern in self.scalars + self.vector_elements:
            if pattern.vector or not pattern.is_exact:
                raise InputError(f"{pattern} is not one scalar type; list types such as i32 and float")
        if not self.pointer_bits or 0 in self.vector_bits:
            raise InputError("a pointer or vector is at least one bit wide")


@dataclass(frozen=True)
class TargetSpec:
    format: int = described(f"the version of the file format; write `format: {FORMAT}`")
    extends: str = described("a target's name, or a path from this file, whose settings and prices are inherited", "")
    description: str = described("one line for `targets list`", "")
    aliases: tuple[str, ...] = described("other names for -t", ())
    variant_of: str = described("the target that becomes this one under -mattr; `-t all` leaves variants out", "")
    gives_way: bool = described("whether a user's table for the same CPU is chosen before this one", False)
    similar_cpus: tuple[str, ...] = described("CPUs without a table for which this is the nearest; * is any text", ())
    similar_features: tuple[str, ...] = described("features that make this the nearest for a CPU without a table", ())
    llvm: LlvmSection | None = described("how LLVM generates code for it", None)
    upstream: UpstreamSection | None = described("where LLVM keeps its prices, for `audit --upstream`", None)
    registers: dict[str, RegisterClass] = described("the register classes, by name", {})
    core: CoreSection = described("how it overlaps instructions", CoreSection())
    types: TypesSection = described("which types are legal", TypesSection())
    divergence: DivergenceSection | None = described("which values differ between lanes", None)
    gpu: GpuSection | None = described("a GPU's issue rates, occupancy and moves between lanes", None)
    sfpu: SfpuSection | None = described("the timing of a Tenstorrent SFPU", None)
    intrinsics: dict[str, tuple[str, ...]] = described(
        "further intrinsics to calibrate, by signature, as in `i1 (float, i32 519): is.fpclass`", {}
    )
    partial_sums: tuple[PartialSum, ...] = described("its instructions that add neighbouring lanes", ())
    measured: str = described("the file of measured rows, from this file; `targets calibrate` writes it", "")
    costs: tuple[Entry, ...] = described("hand-written prices, which come before measured rows", ())

    def __post_init__(self) -> None:
        for signature in self.intrinsics:
            parse_signature(signature)
