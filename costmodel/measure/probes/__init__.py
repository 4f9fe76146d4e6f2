"""Probes: the small functions whose real code gives each measured row."""

from __future__ import annotations

from costmodel.ir.spelling import parse_type
from costmodel.measure.probes.control import CONTROL_RECIPES
from costmodel.measure.probes.declared import intrinsic_recipe, is_opaque, opaque_recipe
from costmodel.measure.probes.expressions import expression_recipe
from costmodel.measure.probes.recipe import Context, Recipe
from costmodel.measure.probes.sfpu import sfpu_recipe
from costmodel.tables.operations import ARITY, parse_operation
from costmodel.tables.target import Target
from costmodel.tti.signatures import checked_types

__all__ = ["Recipe", "recipe_for"]


def recipe_for(target: Target, key: str) -> Recipe:
    """How the row `key`, such as `reduce.add(load) v8i32`, is measured."""
    text, *names = key.removeprefix("uniform ").split(" ")
    operation = parse_operation(text)
    types = checked_types(operation, tuple(map(parse_type, names)))
    context = Context(target, key.startswith("uniform "))
    if target.spec.sfpu:
        return sfpu_recipe(context, operation, types)
    if operation.name not in ARITY:
        return intrinsic_recipe(context, operation, types)
    if types and is_opaque(target, types[0]):
        return opaque_recipe(context, operation, types)
    return CONTROL_RECIPES.get(operation.name, expression_recipe)(context, operation, types)
