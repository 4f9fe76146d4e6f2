"""What a target's tables say that vector code can do in one function."""

from __future__ import annotations

from functools import cached_property

from costmodel.ir.types import I1, I8, Type, VectorType, int_type
from costmodel.ir.values import Function
from costmodel.tables.kinds import CostKind
from costmodel.tables.partial_sums import PartialSum
from costmodel.tables.target import Target
from costmodel.tti.core import core_of
from costmodel.tti.info import TargetTransformInfo

_MOST_LANES = 128
_SMALL_WINDOW = 100


def usual_vscale(target: Target) -> int:
    types = target.spec.types
    return max(1, max(types.vector_bits, default=0) // max(types.scalable_bits, default=1 << 30))


class Abilities:
    def __init__(self, tti: TargetTransformInfo, function: Function) -> None:
        self.tti, self._function, self._types = tti, function, tti.target.spec.types
        self.prices = tti.prices(CostKind.THROUGHPUT)
        llvm, triple = tti.target.spec.llvm, function.module.triple
        self._is_foreign = bool(triple and llvm and not tti.target.is_for(triple))
        self._is_restricted = not function.attributes.keys().isdisjoint(self._types.restricted_by)
        self.has_strided_loads = self._types.strided_loads and self._has_own_vectors
        self.has_lengths = self._types.vector_lengths and self._has_own_vectors
        self.keeps_masks = self.has_lengths or any("mask" in each.holds for each in tti.target.spec.registers.values())
        """Whether a mask can pass from trip to trip as it is. Elsewhere it is widened again, or spilled."""
        core = core_of(tti.target)
        self.minds_order = core.in_order or 0 < core.window < _SMALL_WINDOW
        """Whether the order of a trip's instructions can change its cycles."""
        self.vscale = usual_vscale(tti.target)
        modes = (mode for name, mode in function.attributes.items() if name.startswith("denormal-fp"))
        self.flushes_denormals = any(set(mode.split(",")) != {"ieee"} for mode in modes)

    @cached_property
    def _features(self) -> set[str] | None:
        """Those that the function is compiled with; None if it does not say."""
        listed = self._function.attributes.get("target-features")
        return None if listed is None else {each[1:] for each in listed.split(",") if each[:1] == "+"}

    @cached_property
    def _has_own_vectors(self) -> bool:
        """Whether the function's back end is the target's. Another may stop at a scalable vector or a strided load."""
        needs = self._types.scalable_needs
        has_feature = self._features is None or not needs or not self._features.isdisjoint(needs)
        return has_feature and not (self._is_foreign or self._is_restricted)

    def has_any(self, features: tuple[str, ...]) -> bool:
        llvm = self.tti.target.spec.llvm
        if self._is_foreign or self._is_restricted or not self._function.module.triple or llvm is None:
            return False
        if self._features and not self._features.isdisjoint(features):
            return True
        is_our_cpu = self._function.attributes.get("target-cpu") == llvm.cpu != "generic"
        return is_our_cpu and ",-" not in "," + self._function.attributes.get("target-features", "")

    @cached_property
    def partial_sums(self) -> list[PartialSum]:
        """Those that have a price, and whose intrinsic the function may call."""
        return [
            each
            for each in self.tti.target.spec.partial_sums
            if (stated := self.prices.stated(each.name, (each.source,))) and stated.is_valid
            if not each.call or self.has_any(each.needs)
        ]

    @cached_property
    def register_bits(self) -> int:
        """Of the widest vector that the function is to use."""
        preferred = self._function.attributes.get("prefer-vector-width", "")
        widest = max(self._types.vector_bits, default=0)
        return min(widest, int(preferred)) if preferred.isdigit() else widest

    @cached_property
    def has_dear_bits(self) -> bool:
        """Whether the bits of a compare's mask are gathered one lane at a time."""
        lanes = self.register_bits // 8
        types = (VectorType(I8, lanes), int_type(lanes)) if lanes > 8 else ()
        cost = self.tti.prices(CostKind.CODE_SIZE).stated("bitcast(icmp.eq)", types) if types else None
        return bool(cost and cost.value and cost.value > 3 * lanes)

    def shapes(self, narrowest: int, widest: int) -> list[VectorType]:
        """The numbers of lanes that are worth trying for elements of these widths, the most first."""
        if self.tti.target.spec.divergence:  # A lane's vector is as many registers as one load fills.
            most, least = 128 // narrowest, max(2, self.register_bits // narrowest)
        else:
            one = min(
                self.register_bits,
                *(each.bits for each in self.tti.target.spec.registers.values() if "vector" in each.holds),
            )
            most, least = (
                max(self.register_bits, 2 * one * (narrowest == widest == 64)) // narrowest,
                max(2, min(one // widest, one // narrowest // 4)),
            )
        counts = [1 << power for power in range(7, 0, -1) if least <= 1 << power <= min(most, _MOST_LANES)]
        fixed = [VectorType(I1, lanes) for lanes in counts]
        if not (self._types.scalable_bits and self._has_own_vectors):
            return fixed
        return [VectorType(I1, lanes // self.vscale, True) for lanes in counts if lanes >= 2 * self.vscale] + fixed

    def is_cheap(self, operation: str, ty: Type) -> bool:
        """Whether a kind of load costs little more than a plain one."""
        cost, plain = self.prices.stated(operation, (ty,)), self.prices.of("load", ty)
        return bool(cost and cost.value is not None and plain.value is not None and cost.value <= 3 * plain.value + 2)

    def cost(self, operation: str, *types: Type) -> float:
        value = self.prices.of(operation, *types).value
        return float("inf") if value is None else value
