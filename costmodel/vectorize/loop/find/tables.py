"""Loads from a small constant table, such as the one that clang makes of a `switch`, as a few compares."""

from __future__ import annotations

import re
from collections import Counter
from itertools import groupby

from costmodel.ir.addresses import steps
from costmodel.ir.constants import integer
from costmodel.ir.types import IntType, Type
from costmodel.ir.values import Global, Instruction, Module, Value
from costmodel.vectorize.loop.graph import Graph

_MOST_RUNS = 8
_TABLE = re.compile(r'\S+ = (?:private|internal) (?:[\w()]+ )*constant \[\d{1,3} x (i\d+)\] (?:\[([^]]*)\]|c"([^"]*)")')


def _entries(module: Module, table: Global, ty: Type) -> list[int] | None:
    found = _TABLE.match(module.lines[module.globals[table.name]]) if table.name in module.globals else None
    if found is None or found[1] != str(ty):
        return None
    if found[3] is not None:
        spelled = re.findall(r"\\\\|\\..|.", found[3])
        return [int(each[1:], 16) if len(each) == 3 else ord(each[0]) for each in spelled]
    numbers = [each.rpartition(" ")[2] for each in found[2].split(", ")]
    return list(map(int, numbers)) if all(re.fullmatch(r"-?\d+", each) for each in numbers) else None


def looked_up(graph: Graph, address: Value, ty: Type) -> Value | None:
    """What is at `address`, if that is in a table with few runs of equal entries. Outside it, a load is undefined."""
    if not (isinstance(address, Instruction) and address.opcode == "getelementptr" and isinstance(ty, IntType)):
        return None
    table, found = address.operands[0], steps(address, graph.layout)
    entries = _entries(graph.function.module, table, ty) if isinstance(table, Global) else None
    if not (entries and found and found[1] == 0 and [scale for _, scale in found[0]] == [graph.layout.size(ty)]):
        return None
    usual, (index, _), build = Counter(entries).most_common(1)[0][0], found[0][0], graph.build
    runs = [(entry, [place for place, _ in run]) for entry, run in groupby(enumerate(entries), lambda pair: pair[1])]
    runs = [(entry, places) for entry, places in runs if entry != usual]
    if len(runs) > _MOST_RUNS or graph.is_invariant(index):
        return None
    index = build.resize(index, IntType(8 if len(entries) <= 256 else 16))
    result: Value = integer(ty, usual)
    for entry, places in runs:
        offset = build.binary("sub", index, places[0])
        test = build.compare("ule", offset, len(places) - 1) if places[1:] else build.compare("eq", index, places[0])
        result = build.select(test, integer(ty, entry), result)
    return result
