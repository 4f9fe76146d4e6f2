"""Nodes as IR text: one instruction, or a whole site as a function of its own."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass

from costmodel.ir.types import IntType, short_name
from costmodel.ir.values import BINARY_OPERATORS, CASTS, Argument, Instruction, Value
from costmodel.vectorize.slp import graph
from costmodel.vectorize.slp.graph import Node

_FLAG_ORDER = ("inbounds", "nusw", "nuw", "nsw", "exact", "disjoint", "nneg", "samesign")
_FLAG_ORDER_FLOAT = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
_EXTENDED = ("zeroext", "signext")
_VECTOR_WIDTHS = ("min-legal-vector-width", "prefer-vector-width")
_WORD = re.compile(r"%[A-Za-z_][\w.]{0,30}")


def instruction_text(node: Node, name_of: Callable[[Node], str]) -> str:
    """What stands after `%name = `."""
    op, operands = node.op, node.operands
    flags = ""
    if node.flags:
        floating = ("fast",) if "fast" in node.flags else _FLAG_ORDER_FLOAT
        flags = "".join(f" {flag}" for flag in (*_FLAG_ORDER, *floating) if flag in node.flags)
    typed = [f"{operand.type} {name_of(operand)}" for operand in operands]
    if op in BINARY_OPERATORS or op in graph.COMPARES:
        return f"{op}{flags} {node.text}{' ' if node.text else ''}{typed[0]}, {name_of(operands[1])}"
    if op in CASTS:
        return f"{op}{flags} {typed[0]} to {node.type}"
    if op in ("select", "fneg", "freeze"):
        return f"{op}{flags} {', '.join(typed)}"
    if op in ("extractelement", "insertelement"):
        return f"{op} {', '.join(typed)}, i64 {node.number}"
    if op == "getelementptr":
        return f"{op}{flags} {node.text}, {', '.join(typed)}"
    if op == "shufflevector":
        lanes = ", ".join(f"i32 {lane if lane >= 0 else 'poison'}" for lane in node.mask)
        return (
            f"{op} {', '.join(typed)}, <{len(node.mask)} x i32> {f'<{lanes}>' if any(node.mask) else 'zeroinitializer'}"
        )
    overloads = [operands[-1].type if op.startswith(graph.REDUCE) else node.type]
    if node.access:
        if op == "load":
            return f"load {node.type}, {typed[0]}, align {node.access.align}"
        typed[0] = f"{operands[0].type} align {node.access.align} {name_of(operands[0])}"
        overloads += [operand.type for operand in operands[: 2 if op == graph.STRIDED_LOAD else 1]]
    return f"call{flags} {node.type} @llvm.{op}.{'.'.join(map(short_name, overloads))}({', '.join(typed)})"


def fresh_names(prefix: str, taken: Container[str]) -> Iterator[str]:
    return (name for number in itertools.count() if (name := f"%{prefix}{number}") not in taken)


class Namer:
    """Names new nodes, in the order of their definition. Two that read alike are one instruction."""

    def __init__(self, fresh: Iterator[str]) -> None:
        self.names: dict[Node, str] = {}
        self._fresh = fresh
        self._defined: dict[tuple[str, object], str] = {}

    def __call__(self, node: Node) -> str:
        return node.text if node.is_constant else self.names.get(node) or (node.origin.name if node.origin else "")

    def define(self, node: Node, place: object = None) -> str | None:
        """The node's line, or None if an equal one already stands in the same `place`."""
        text = instruction_text(node, self)
        if known := self._defined.get((text, place)):
            self.names[node] = known
            return None
        self.names[node] = self._defined[text, place] = next(self._fresh)
        return f"{self.names[node]} = {text}"


@dataclass(frozen=True)
class Frame:
    """What all forms of a site share when each is written as a function."""

    inside: Container[Node]
    """The existing instructions that belong to the site. Other values are arguments."""
    root: Instruction
    is_uniform: Callable[[Value], bool]


def site_function(frame: Frame, result: Node, outputs: Sequence[Node] = ()) -> str:
    """A function that returns `result`, and marks each of `outputs` as used, so that it has to be computed."""
    nodes = graph.postorder([result, *outputs], lambda node: node.origin is not None and node not in frame.inside)
    existing = sorted(((node.origin, node) for node in nodes if node.origin), key=lambda pair: _rank(pair[0]))
    taken = {value.name for value, _ in existing}
    fresh = fresh_names("v", taken)
    namer, parameters, lines = Namer(fresh), [], []
    for value, node in existing:
        name = namer.names[node] = value.name if _WORD.fullmatch(value.name) else next(fresh)
        if node in frame.inside:
            lines.append(f"{name} = {instruction_text(node, namer)}")
        else:
            attributes = [word for word in _EXTENDED if isinstance(value, Argument) and word in value.attributes]
            parameters.append(" ".join([str(node.type), *attributes, *["inreg"] * frame.is_uniform(value), name]))
    for node in nodes:
        if not (node.origin or node.is_constant) and (line := namer.define(node, node.access and node.access.anchor)):
            lines.append(line)
    lines += [f"call void (...) @llvm.fake.use({node.type} {namer(node)})" for node in outputs]
    body = "".join(f"  {line}\n" for line in [*lines, f"ret {result.type} {namer(result)}"])
    head = "declare void @llvm.fake.use(...)\n" * bool(outputs)
    signature = f"{_result_attribute(frame.root)}{result.type} @site({', '.join(parameters)})"
    return f"{head}define {signature}{_width_attributes(frame.root)} {{\n{body}}}\n"


def _width_attributes(root: Instruction) -> str:
    """They tell the back end whether to split the widest vectors, so the site must compile under its function's."""
    attributes = root.block.function.attributes
    return "".join(f' "{name}"="{attributes[name]}"' for name in _VECTOR_WIDTHS if attributes.get(name, "").isdigit())


def _rank(value: Value) -> tuple[int, int, int]:
    if isinstance(value, Instruction):
        return 1, value.block.index, value.index
    return (0, 0, value.index) if isinstance(value, Argument) else (0, 1, 0)


def _result_attribute(root: Instruction) -> str:
    """A result that its function returns is extended as the calling convention asks, which some forms do for free."""
    if isinstance(root.type, IntType) and any(user.opcode == "ret" for user in root.users):
        return "".join(f"{word} " for word in _EXTENDED if word in root.block.function.keywords)
    return ""
