"""Further definitions of a function in its own module: local copies, and stubs that forward a call."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import count

from costmodel.ir.extraction import body_lines
from costmodel.ir.graphs import closure
from costmodel.ir.headers import Header
from costmodel.ir.types import VOID
from costmodel.ir.values import Function, Module

_NODE = re.compile(r'"[^"]*"|!\d+')
_LOCAL_KINDS = re.compile(r"(distinct )?!(\{|DI(Location|LexicalBlock|LocalVariable|Label|AssignID|ImportedEntity))")
_EFFECTS = re.compile(r" (memory\([^)]*\)|speculatable|nocallback)")


def local_header(function: Function, symbol: str) -> Header:
    """Of a local function like it. The linker keeps or drops both together."""
    head = Header.of(function)
    rest = re.sub(r" comdat(?= )", lambda _: f" comdat(${function.symbol[1:]})", head.rest)
    return head._replace(linkage="internal ", dso_local="", visibility="", symbol=symbol, rest=rest)


def stub_definition(function: Function, symbol: str = "") -> str:
    """The first line of a function that takes its place, or with `symbol` of a local one. Either may write memory."""
    head = (local_header(function, symbol) if symbol else Header.of(function)).spelled_out(function.module)
    attributes, rest = _EFFECTS.sub("", head.attributes), re.sub(r" ![\w.]+ !\d+", "", head.rest)
    return head._replace(parameters=_arguments(function), attributes=attributes, rest=rest).line()


def _arguments(function: Function) -> str:
    return ", ".join(" ".join([str(each.type), *each.attributes, f"%arg{each.index}"]) for each in function.arguments)


def forwarding_call(function: Function, callee: str, result: str) -> Iterator[str]:
    """In a stub, the lines that call a function like it with the same arguments, and return."""
    is_void = function.return_type == VOID
    yield f"{f'{result} = ' * (not is_void)}tail call {Header.of(function).result}{callee}({_arguments(function)})"
    yield "ret void" if is_void else f"ret {function.return_type} {result}"


def with_definitions(module: Module, copies: Mapping[str, Function]) -> str:
    """The module with a local copy of each function under a new symbol. Each has debug info of its own."""
    numbers, lines = count(1 + max((int(name[1:]) for name in module.metadata), default=-1)), list(module.lines)
    for symbol, function in copies.items():
        text = "\n".join([local_header(function, symbol).line(), *body_lines(function), "}"])
        names = {node: f"!{next(numbers)}" for node in _own_nodes(function, text)}
        text = "\n".join([text, *(f"{node} = {module.metadata[node]}" for node in names)])
        lines.append(_NODE.sub(lambda found, names=names: names.get(found[0], found[0]), text))  # type: ignore[misc]
    return "\n".join([*lines, ""])


def _own_nodes(function: Function, text: str) -> list[str]:
    """Its subprogram and assignment marks, and whatever of its own metadata refers to those."""
    metadata = function.module.metadata
    own = re.findall(r" !dbg (!\d+)", function.module.lines[function.line])

    def named_in(text: str) -> list[str]:
        return [word for word in _NODE.findall(text) if word[0] == "!"]

    def operands(node: str) -> list[str]:
        return named_in(metadata[node]) if node in own or _LOCAL_KINDS.match(metadata[node]) else []

    reached, users = closure(named_in(text), operands), defaultdict[str, list[str]](list)
    for node in reached:
        for each in operands(node):
            users[each].append(node)
    marks = (node for node in reached if metadata[node].startswith("distinct !DIAssignID"))
    return list(closure([*own, *marks], users.__getitem__))
