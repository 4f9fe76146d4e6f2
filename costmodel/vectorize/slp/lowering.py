"""Build a site's nodes as a function of their own, which is what is priced, verified and spliced in."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Hashable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from costmodel.ir.builder import Builder
from costmodel.ir.graphs import walk
from costmodel.ir.types import VOID, IntType
from costmodel.ir.values import Argument, Constant, Instruction, Value
from costmodel.vectorize.slp.graph import (
    Access,
    access_of,
)

_EXTENDED = ("zeroext", "signext")
_VECTOR_WIDTHS = ("min-legal-vector-width", "prefer-vector-width")
"""They tell the back end whether to split the widest vectors, so the site must compile under its function's."""
_NAME = attrgetter("name")
_WORD = re.compile(r"%(?!v\.)[A-Za-z_][\w.]{0,30}")


@dataclass(frozen=True)
class Frame:
    """What all forms of a site share when each is built as a function."""

    inside: Container[Value]
    """The existing instructions that belong to the site. Other values are arguments."""
    root: Instruction
    is_uniform: Callable[[Value], bool]


@dataclass(eq=False)
class Lowered:
    build: Builder
    values: dict[Value, Value] = field(default_factory=dict)
    originals: dict[Value, Value] = field(default_factory=dict)
    """For each argument, and each instruction that is not new, the user's value."""
    accesses: dict[Value, Access] = field(default_factory=dict)
    """Of the new loads and stores."""

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for two forms of one site that are the same code."""
        return tuple(
            (
                each.opcode,
                each.type.text,
                each.flags,
                each.predicate,
                each.details.indices,
                *map(_NAME, [each, *each.operands]),
            )
            for each in self.build.function.instructions()
        )


def lower(frame: Frame, results: Sequence[Value], outputs: Sequence[Value] = ()) -> Lowered:
    """`results` is the value to return, or stores. Each of `outputs` is marked as used, so that it is computed."""
    nodes = walk([*results, *outputs], lambda node: node.origin is not None and node not in frame.inside)
    existing = sorted(((node.origin, node) for node in nodes if node.origin), key=lambda pair: _rank(pair[0]))
    build = Builder("site", results[0].type)
    lowered = Lowered(build)
    values = lowered.values
    values.update((node, node) for node in nodes if isinstance(node, Constant))
    existing.sort(key=lambda pair: pair[1] in frame.inside)
    for number, (value, node) in enumerate(existing):
        name = value.name if _WORD.fullmatch(value.name) or not value.name else f"%v.in{number}"
        if node in frame.inside and isinstance(node, Instruction):
            values[node] = build.add(node.details, [values.get(each, each) for each in node.operands])
            values[node].name = name
        else:
            attributes = [word for word in _EXTENDED if isinstance(value, Argument) and word in value.attributes]
            values[node] = build.argument(node.type, name, (*attributes, *["inreg"] * frame.is_uniform(value)))
        lowered.originals[values[node]] = value
    loaded: dict[Hashable, Value] = {}
    for node in nodes:
        if node in values or not isinstance(node, Instruction):
            continue
        operands = [values.get(each, each) for each in node.operands]
        if (access := access_of(node)) is None:
            values[node] = build.pure(node.details, operands)
            continue
        key = node.op, node.type, access.anchor, *[each.name for each in operands]
        if key not in loaded:
            loaded[key] = build.add(node.details, operands)
            lowered.accesses[loaded[key]] = access
        values[node] = loaded[key]
    for node in outputs:
        build.intrinsic("fake.use", VOID, [values[node]], ())
    build.ret(None if results[0].type == VOID else values[results[0]])
    function, own = build.finish(), frame.root.block.function
    function.attributes = {
        name: own.attributes[name] for name in _VECTOR_WIDTHS if own.attributes.get(name, "").isdigit()
    }
    # A result that its function returns is extended as the calling convention asks, which some forms do for free.
    if isinstance(function.return_type, IntType) and any(user.opcode == "ret" for user in frame.root.users):
        function.keywords = tuple(word for word in _EXTENDED if word in own.keywords)
    return lowered


def _rank(value: Value) -> tuple[int, int, int]:
    if isinstance(value, Instruction):
        return 1, value.block.index, value.index
    return (0, 0, value.index) if isinstance(value, Argument) else (0, 1, 0)
