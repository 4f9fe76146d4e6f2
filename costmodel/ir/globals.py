"""The types and contents of global variables."""

from __future__ import annotations

import re
from functools import lru_cache

from costmodel.errors import InputError
from costmodel.ir.constants import integer
from costmodel.ir.metadata import module_flag
from costmodel.ir.tokens import Tokens
from costmodel.ir.types import ArrayType, Type
from costmodel.ir.values import Constant, Global, GlobalVariable, Module, Value

_LOCAL = frozenset({"dso_local", "internal", "private", "hidden", "protected"})
_REPLACEABLE = frozenset({"weak", "linkonce", "common", "extern_weak", "externally_initialized"})
_LONGEST_TABLE = 1024


def variable_of(module: Module, value: Value) -> GlobalVariable | None:
    """The object whose address `value` is, unless the linker may put another in its place."""
    found = module.globals.get(value.name) if isinstance(value, Global) else None
    if not (found and found.is_object and _REPLACEABLE.isdisjoint(found.keywords)):
        return None
    is_interposable = _LOCAL.isdisjoint(found.keywords) and module_flag(module, "SemanticInterposition") == "i32 1"
    return None if is_interposable else found


@lru_cache(maxsize=256)
def value_type(module: Module, variable: GlobalVariable) -> Type:
    return Tokens(variable.definition, module.types).type()


@lru_cache(maxsize=256)
def table_entries(module: Module, table: Value, element: Type) -> list[Constant] | None:
    """The numbers in a short, constant array of `element`."""
    variable = variable_of(module, table)
    ty = value_type(module, variable) if variable and variable.kind == "constant" else None
    if not (variable and isinstance(ty, ArrayType) and ty.element == element and ty.length <= _LONGEST_TABLE):
        return None
    tokens = Tokens(variable.definition, module.types)
    tokens.type()
    if tokens.peek.startswith('c"'):
        spelled = re.findall(r"\\\\|\\..|.", tokens.peek[2:-1])
        return [integer(element, int(each[1:], 16) if len(each) == 3 else ord(each[0])) for each in spelled]
    entries: list[Value] = []
    try:
        while tokens.accept("," if entries else "["):
            entries.append(tokens.typed_value())
    except InputError:
        return None
    numbers = [each for each in entries if isinstance(each, Constant) and each.value is not None]
    return numbers if len(numbers) == ty.length else None
