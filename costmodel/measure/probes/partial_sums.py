"""The recipe for a partial sum, spelled as the target file says."""

from __future__ import annotations

from costmodel.errors import InputError
from costmodel.ir.builder import Builder
from costmodel.ir.printer import print_function
from costmodel.ir.types import VOID, Type
from costmodel.ir.values import Value
from costmodel.measure.probes.recipe import Context, Recipe
from costmodel.tables.operations import Operation
from costmodel.tables.partial_sums import SIGNS, PartialSum
from costmodel.tti.lookup import Types, describe


def partial_sum_recipe(context: Context, operation: Operation, types: Types) -> Recipe:
    for declared in context.target.spec.partial_sums:
        if (declared.name, declared.source) == (operation.name, types[0]):
            return Recipe.of(_probe(context, declared, adds=True), _probe(context, declared, adds=False))
    raise InputError(f"there is no probe for {describe(operation, types)}; list it under `partial-sums`")


def _probe(context: Context, declared: PartialSum, *, adds: bool) -> str:
    build = Builder("probe")

    def keep(value: Value) -> Value:
        build.intrinsic("fake.use", VOID, [value], ())
        return value

    def loaded(ty: Type) -> Value:
        """The other use keeps the load from folding."""
        return keep(build.load(ty, build.argument(context.pointer, f"%p{len(build.function.arguments)}"), 16))

    inputs = [loaded(declared.source) for _ in SIGNS[declared.of]]
    total = loaded(declared.result)
    if adds:
        keep(declared.apply(build, total, inputs))
    build.ret()
    return print_function(build.finish())
