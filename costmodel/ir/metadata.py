"""Metadata: the nodes of a module, and those that are attached to an instruction."""

from __future__ import annotations

import re
from collections.abc import Container
from functools import lru_cache
from typing import NamedTuple

from costmodel.ir.tokens import comma_separated
from costmodel.ir.values import Instruction, Module

_NODE = re.compile(r"(distinct )?!(\w*)[({](.*)[)}]")
_ATTACHED = re.compile(r", !([-\w.$\\]+) (!\d+)(?=(?:, ![-\w.$\\]+ !\d+)*(?: #\d+)?$)", re.MULTILINE)


class Metadata(NamedTuple):
    """A tuple such as `!{!"name", i32 1, !7}`, or a node of debug info such as `!DILocation(line: 3, scope: !7)`."""

    operands: tuple[str, ...] = ()
    kind: str = ""
    """Such as `DILocation`; empty for a tuple."""
    is_distinct: bool = False

    @property
    def tag(self) -> str:
        """The string that it starts with, if any."""
        return self.operands[0][2:-1] if self.operands and self.operands[0].startswith('!"') else ""

    @property
    def numbers(self) -> list[int]:
        """Those of its operands that are integers."""
        pairs = (each.partition(" ") for each in self.operands)
        return [int(value) for ty, _, value in pairs if ty[1:].isdigit() and value.removeprefix("-").isdigit()]

    def field(self, name: str) -> str:
        """Of debug info; empty if it has none of that name."""
        return next((each.partition(": ")[2] for each in self.operands if each.startswith(f"{name}: ")), "")

    def __str__(self) -> str:
        listed = ", ".join(self.operands)
        return "distinct " * self.is_distinct + (f"!{self.kind}({listed})" if self.kind else f"!{{{listed}}}")


def node_of(module: Module, name: str | None) -> Metadata:
    """The node with a name such as `!7`, or one that is written out in its place. Anything else is an empty tuple."""
    return _parsed(module.metadata.get(name or "", name or ""))


@lru_cache(maxsize=4096)
def _parsed(text: str) -> Metadata:
    found = _NODE.fullmatch(text)
    return Metadata(tuple(comma_separated(found[3])), found[2], bool(found[1])) if found else Metadata()


def module_flag(module: Module, name: str) -> str:
    """Its value, such as `i32 1`, or a string without its quotes; empty if the module has no such flag."""
    listed = node_of(module, module.definitions.get("!llvm.module.flags"))
    flags = (node_of(module, each).operands for each in listed.operands)
    return next((each[2] for each in flags if each[1] == f'!"{name}"'), "").strip('!"')


def attachments(instruction: Instruction) -> dict[str, str]:
    """The name of each node that is attached to it, by its kind: `dbg` may map to `!12`."""
    return dict(_ATTACHED.findall(instruction.text))


def attached(instruction: Instruction, kind: str) -> Metadata:
    return node_of(instruction.block.function.module, attachments(instruction).get(kind))


def detached(lines: str, kinds: Container[str]) -> str:
    """Instructions without their attachments of these kinds."""
    return _ATTACHED.sub(lambda found: "" if found[1] in kinds else found[0], lines)
