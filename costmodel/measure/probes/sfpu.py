"""Recipes for the SFPU, which has no memory to feed a probe from, and eight registers.

A first argument that nothing uses fills the registers, so that every other arrives in Dst and is loaded just where it
is needed. The baseline loads them too. A condition comes from a word's sign, which takes no instruction to work out.
"""

from __future__ import annotations

from costmodel.errors import InputError
from costmodel.ir.ops import CONSTANTS, op
from costmodel.ir.types import I1, I32, VOID, Type, VectorType
from costmodel.ir.values import Value
from costmodel.measure.probes.recipe import Context, Recipe
from costmodel.measure.probes.writer import FunctionText, constant
from costmodel.tables.operations import ANY, Operation, is_mask, typed_operands
from costmodel.tti.lookup import Types

_FEW, _MANY = 2, 6
_NOT_PROBED: tuple[str, ...] = (
    "load",
    "store",
    "masked.",
    "address.",
    "getelementptr",
    "atomicrmw",
    "cmpxchg",
    "fence",
    "alloca",
)
_NOT_PROBED += ("call", "argument", "splat", "gather", "shuffle.", "insertelement", "extractelement", "switch", "phi")


def has_probe(operation: Operation) -> bool:
    """Memory and calls have entries; a move between a vector's elements only renames registers."""
    is_plain = operation.name == "_" or (op(operation.name).arity or operation.name in (*CONSTANTS, "shared"))
    return bool(is_plain) and not operation.name.startswith(_NOT_PROBED) and all(map(has_probe, operation.operands))


class _Probe:
    def __init__(self, context: Context) -> None:
        self.probe, self.baseline = FunctionText(context), FunctionText(context)
        self.constants = 0
        for function in (self.probe, self.baseline):
            function.argument(VectorType(I32, 8), "registers")

    def fed(self, ty: Type, name: str = "") -> Value:
        name, word = name or f"a{len(self.probe.parameters)}", ty.with_scalar(I32) if ty.scalar == I1 else ty
        if name not in self.probe.parameters:
            self.baseline.keep(self.baseline.argument(word, name))
        value = self.probe.argument(word, name)
        return self.probe.emit(ty, f"icmp slt {value.typed}, zeroinitializer") if ty.scalar == I1 else value

    def value(self, operation: Operation, types: Types, user: str = "") -> Value:
        name = operation.name
        if name in ("_", "shared"):
            return self.fed(types[-1], name.strip("_"))
        if name in CONSTANTS:
            self.constants += 1
            is_count = user in ("shl", "lshr", "ashr", "fshl", "fshr")
            return constant(
                "const.pow2" if is_count else name, types[-1], self.constants % 2 if is_count else self.constants
            )
        operands = [self.value(operand, below, name) for operand, below in typed_operands(operation, types)]
        return self.probe.apply(name, operands, types[-1])

    def recipe(self, result: Value) -> Recipe:
        """A condition is used by a select, whose price is taken off."""
        if result.type != I1:
            self.probe.keep(result)
            return Recipe.of(self.probe.text(), self.baseline.text())
        plain = _Probe(self.probe.context)
        selected = self.probe.apply("select", [result, self.fed(I32), self.fed(I32)], I32)
        return self.recipe(selected) - plain.recipe(plain.value(Operation("select"), (I32,)))


def sfpu_recipe(context: Context, operation: Operation, types: Types) -> Recipe:
    if not has_probe(operation):
        raise InputError(f"there is no probe for {operation} on {context.target.name}; give it a hand-written entry")
    if operation.name == "br":
        return _branch(context, operation, types)
    if operation.name.startswith("chain."):
        many, few = (_chain(context, operation, types, links) for links in (_MANY, _FEW))
        link = (many - few) * (1 / (_MANY - _FEW))
        if operation.name.startswith(("chain.fadd", "chain.fmul")):  # The probe's loads would fill each link's gap.
            return link.timed_by(_chain(context, operation, types, 1) - _chain(context, operation, types, 0))
        return link
    probe = _Probe(context)
    return probe.recipe(probe.value(operation, types))


def _chain(context: Context, operation: Operation, types: Types, links: int) -> Recipe:
    probe, (term, below) = _Probe(context), typed_operands(operation, types)[0]
    result = probe.value(term, below) if is_mask(term) else probe.fed(types[-1])
    for _ in range(links):
        result = probe.probe.apply(operation.name, [result, probe.value(term, below)], result.type)
    return probe.recipe(result)


def _branch(context: Context, operation: Operation, types: Types) -> Recipe:
    probe = _Probe(context)
    condition = probe.value(operation.operands[0] if operation.operands else ANY, types or (I1,))
    probe.probe.emit(VOID, f"br {condition.typed}, label %then, label %join")
    probe.probe.label("then")
    probe.probe.keep(probe.fed(I32))
    probe.probe.emit(VOID, "br label %join")
    probe.probe.label("join")
    return Recipe.of(probe.probe.text(), probe.baseline.text())
