"""The recipe for a partial sum, spelled as the target file says."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

from costmodel.errors import InputError
from costmodel.ir import constants
from costmodel.ir.builder import Builder
from costmodel.ir.printer import print_function
from costmodel.ir.types import I32, VOID, Type, VectorType, int_type
from costmodel.ir.values import Details, Value
from costmodel.measure.probes.recipe import LOOP_LABEL, Context, Recipe
from costmodel.tables.operations import Operation
from costmodel.tables.partial_sums import SIGNS, PartialSum
from costmodel.tables.spec import TargetSpec
from costmodel.tti.lookup import Types, describe


def known_partial_sums(spec: TargetSpec) -> list[PartialSum]:
    """Those that fit the target's registers. Where it takes LLVM's own spelling at all, LLVM may use it on any type."""
    known = {(each.name, each.source): each for each in spec.partial_sums}
    for scalable in sorted({each.source.scalable for each in spec.partial_sums if not each.call}):
        for term, group, bits, width in product(("zext", "sext", "umul", "smul"), (2, 4), (8, 16, 32), (64, 128)):
            if group * bits <= 64 and group * bits < width and not (scalable and width < 128):
                other = PartialSum(term, VectorType(int_type(bits), width // bits, scalable).text, group)  # type: ignore[arg-type]
                known.setdefault((other.name, other.source), other)
    widest = {False: max(spec.types.vector_bits, default=0), True: max(spec.types.scalable_bits, default=0)}
    return [each for each in known.values() if each.source.bits <= widest[each.source.scalable]]


def partial_sum_recipe(context: Context, operation: Operation, types: Types) -> Recipe:
    spec = context.target.spec
    for declared in (*spec.partial_sums, *known_partial_sums(spec)):
        if (declared.name, declared.source) == (operation.name, types[0]):
            probe = _probe(context, declared, adds=True)
            return replace(Recipe.of(probe, _probe(context, declared, adds=False)), carried=probe * context.loop)
    raise InputError(f"there is no probe for {describe(operation, types)}; list it under `partial-sums`")


def _probe(context: Context, declared: PartialSum, *, adds: bool) -> str:
    build = Builder("probe")

    def keep(value: Value) -> Value:
        build.intrinsic("fake.use", VOID, [value], ())
        return value

    def loaded(ty: Type) -> Value:
        """The other use keeps the load from folding."""
        return keep(build.load(ty, build.argument(context.pointer, f"%p{len(build.function.arguments)}"), 16))

    entry = build.block
    if context.loop:
        body = build.new_block(LOOP_LABEL)
        body.name = f"%{LOOP_LABEL}"
        build.jump(body)
        build.block = body
    inputs = [loaded(declared.source) for _ in SIGNS[declared.of]]
    if not context.loop:
        total = loaded(declared.result)
        if adds:
            keep(declared.apply(build, total, inputs))
    else:
        if adds:
            phi = build.phi(declared.result, (constants.zero(declared.result), entry))
            build.connect(phi, keep(declared.apply(build, phi, inputs)), body)
        word, end = build.argument(I32, "%go", ("inreg",)), build.new_block("exit")
        build.add(
            Details("store", flags=frozenset({"volatile"}), align=4), [word, build.argument(context.output, "%out")]
        )
        build.branch(build.compare("ne", word, 0), body, end)
        build.block = end
    build.ret()
    return print_function(build.finish())
