"""The first line of a function in its parts, for whatever gives it another name, linkage or attributes."""

from __future__ import annotations

import re
from typing import NamedTuple

from costmodel.ir.values import Function, Module

NAME = r'(?:[-\w.$]+|"[^"]*")'
LINKAGE = "private|internal|available_externally|linkonce_odr|linkonce|weak_odr|weak|common"
_FLAT = r'"[^"]*"|[^()"]'
_HEADER = re.compile(
    rf"(?:define|declare) (?:![\w.]+ !\d+ )*((?:{LINKAGE}) )?(dso_local )?((?:(?:hidden|protected|dllexport) )*)"
    rf'((?:"[^"]*"|[^@"])*)(@{NAME})\(((?:{_FLAT}|\((?:{_FLAT}|\((?:{_FLAT})*\))*\))*)\)'
    r"((?: \w*unnamed_addr)?(?: addrspace\(\d+\))?)( #\d+)?(.*)"
)


class Header(NamedTuple):
    """Each part that may be missing has its own space."""

    linkage: str
    dso_local: str
    visibility: str
    result: str
    """With the calling convention and the result's attributes."""
    symbol: str
    parameters: str
    address: str
    attributes: str
    """A group such as `#0`, or attributes that are spelled out."""
    rest: str
    """Its section, comdat, personality, metadata and brace."""

    @classmethod
    def of(cls, function: Function) -> Header:
        found = _HEADER.fullmatch(function.module.lines[function.line])
        assert found
        return cls(*found.groups(""))

    @property
    def is_local(self) -> bool:
        return bool(self.dso_local) or self.linkage in ("private ", "internal ")

    def spelled_out(self, module: Module) -> Header:
        """With its group's attributes in place of the group."""
        if not self.attributes.startswith(" #"):
            return self
        line = next(each for each in reversed(module.lines) if each.startswith(f"attributes{self.attributes} = "))
        return self._replace(
            attributes=re.sub(r" alignstack=(\d+)", r" alignstack(\1)", line[line.index("{") + 1 : -2])
        )

    def line(self, keyword: str = "define") -> str:
        return f"{keyword} {''.join(self[:5])}({self.parameters}){''.join(self[6:])}"
