"""Reductions that a loop carries from trip to trip. Their steps in one trip are a piece, and no reduction."""

from __future__ import annotations

from dataclasses import dataclass

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.ir.graphs import closure
from costmodel.ir.types import FloatType, IntType, VectorType
from costmodel.ir.values import Function, Instruction
from costmodel.vectorize.reduction.kinds import REDUCTION_OF, is_ordered

_KINDS = {
    **{op: kind.removesuffix("imum") for op, kind in REDUCTION_OF.items()},
    **{f"vector.reduce.{kind}": kind.removesuffix("imum") for kind in REDUCTION_OF.values()},
    **{"sub": "add", "fsub": "fadd", "fmuladd": "fadd", "fma": "fadd", "vector.partial.reduce.add": "add"},
}
_STEPS = frozenset({*_KINDS, "phi", "select", "zext", "sext", "trunc", "freeze", "vp.merge"})
_GATHERING = _STEPS | {"shufflevector", "extractelement", "bitcast", "icmp"}


@dataclass(frozen=True, eq=False)
class Accumulator:
    cycle: Cycle
    phi: Instruction
    kind: str
    steps: list[Instruction]
    """Those in the loop that bring in a term."""
    chain: set[Instruction]
    """All that it passes through, up to the scalar that a vector becomes after the loop."""

    @property
    def is_strict(self) -> bool:
        return any(is_ordered(self.kind, each.flags) for each in self.steps)


def find_accumulators(function: Function) -> list[Accumulator]:
    """Those of an outer loop come first."""
    if len(function.blocks) == 1:
        return []
    found = (_accumulator(cycle, phi) for cycle in control_flow(function).nest.cycles for phi in cycle.header.phis)
    return [each for each in found if each]


def _accumulator(cycle: Cycle, phi: Instruction) -> Accumulator | None:
    """Inside the loop, nothing may use it but steps of one operator, and the compares that those select by."""
    if not isinstance(phi.type.scalar, IntType | FloatType):
        return None
    chain = closure([phi], lambda each: (user for user in each.users if user.block in cycle and user.op in _STEPS))
    tests = [user for each in chain for user in each.users if user not in chain and user.block in cycle]
    if not all(map(_picks_an_extreme, tests)):
        return None
    if not any(operand in chain and operand is not phi for operand in phi.operands):
        return None

    def takes_a_term(step: Instruction) -> bool:
        return any(
            isinstance(each, Instruction) and each not in chain and each.block in cycle for each in step.arguments
        )

    steps = [each for each in chain if each.op in _KINDS]
    kinds = {_KINDS[each.op] for each in steps} | set(map(_extreme, tests))
    selects = [each for each in chain if each.opcode == "select"]
    steps = [each for each in steps if takes_a_term(each)] or [each for each in selects if takes_a_term(each)]
    if len(kinds) > 1 or not steps or not (kinds or phi.type.scalar.bits == 1):
        return None
    kind = kinds.pop() if kinds else "any" if steps[0].operands[1].name == "true" else "all"
    return Accumulator(cycle, phi, kind, steps, set(closure(chain, _gathering)))


def _picks_an_extreme(test: Instruction) -> bool:
    return test.predicate[-2:] in ("lt", "le", "gt", "ge") and all(user.opcode == "select" for user in test.users)


def _extreme(test: Instruction) -> str:
    """The kind of a compare and a select that keep the smaller or the larger, perhaps in another width."""
    keeps_left = any(user.operands[1] is test.operands[0] for user in test.users)
    which = "min" if (test.predicate[-2] == "l") == keeps_left else "max"
    return ("f" if test.opcode == "fcmp" else test.predicate[0]) + which


def _gathering(step: Instruction) -> list[Instruction]:
    is_vector = isinstance(step.type, VectorType) or step.opcode == "bitcast"
    return [user for user in step.users if user.op in _GATHERING] if is_vector else []


def innermost(accumulators: list[Accumulator]) -> list[Accumulator]:
    """Without those that only hand an inner loop's result on to its next run."""
    headers = {each.phi for each in accumulators}
    return [
        outer
        for outer in accumulators
        if not any(
            each in headers and each.block is not outer.phi.block and each.block in outer.cycle for each in outer.chain
        )
    ]
