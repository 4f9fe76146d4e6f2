"""Copy some functions into a module of their own, as `llvm-extract` does, to try something out on them.

The copy holds only what they refer to, numbered in the order in which they do. So it is small, and the same functions
give the same text from whichever module they come. Nothing is ever moved back from it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import count, takewhile

from costmodel.ir.headers import LINKAGE, NAME, Header
from costmodel.ir.values import Function, Module, plain_name

_REFERENCE = re.compile(rf'[@%]{NAME}|"[^"]*"|[!#]\d+')
_VARIABLE = re.compile(rf"(@{NAME} = )(?:({LINKAGE}) )?(.*)")
_ALIAS = re.compile(r"(?:[\w()]+ )*(?:alias|ifunc) ")
_COMDAT = re.compile(rf",? comdat(?:\(\${NAME}\))?(?=,| |$)")
_DEBUG = re.compile(r",? !(?:dbg|DIAssignID|heapallocsite|srcloc) !\d+")
_KEPT_LISTS = ("!llvm.module.flags = ", "!llvm.dbg.cu = ")


def extracted(module: Module, names: Iterable[str], *, debug_info: bool = False) -> str:
    """Every definition becomes weak, so that LLVM concludes nothing from its isolation, and changes no variable."""
    return _Extractor(module, [module.symbols[name] for name in names], debug_info).text()


def body_lines(function: Function) -> list[str]:
    """Between its braces."""
    lines = function.module.lines
    return lines[function.line + 1 : lines.index("}", function.line)]


class _Extractor:
    def __init__(self, module: Module, functions: list[Function], debug_info: bool) -> None:
        self._module, self._functions, self._debug_info = module, functions, debug_info
        self._names = {function.symbol: function.symbol for function in functions}
        self._numbers = {"!": count(), "#": count()}
        self._pending: list[str] = []
        head = list(takewhile(lambda line: not line.startswith(("define ", "declare ", "@")), module.lines))
        self._target = [line for line in head if line.startswith("target ")]
        self._lines = {line.partition(" = type ")[0]: line for line in head if line[:1] == "%"}
        self._lists = []
        for line in module.lines[max((each.line for each in module.symbols.values()), default=0) :]:
            if line.startswith("attributes #"):
                self._lines[line.split()[1]] = line
            elif line.startswith(_KEPT_LISTS[: 1 + debug_info]):
                self._lists.append(line)

    def text(self) -> str:
        bodies = [self._renamed("\n".join(self._definition(function))) for function in self._functions]
        lists = [self._renamed(line) for line in self._lists]
        parts: dict[str, list[str]] = {kind: [] for kind in "%@da!"}
        for name in self._pending:  # It grows meanwhile.
            line = self._renamed(self._declaration(name))
            parts[line[0]].append(line)
        before = [*self._target, *parts["%"], *parts["@"]]
        return "\n".join([*before, *bodies, *parts["d"], *parts["a"], *lists, *parts["!"], ""])

    def _definition(self, function: Function) -> list[str]:
        head = Header.of(function)
        head = head._replace(linkage="weak ", dso_local="dso_local " * head.is_local, rest=_COMDAT.sub("", head.rest))
        dropped = ("    #dbg_",) * (not self._debug_info) + ("  uselistorder ", "; uselistorder ")
        body = [line for line in body_lines(function) if not line.startswith(dropped)]
        return [head.line(), *body, "}"]

    def _declaration(self, name: str) -> str:
        module = self._module
        if name in self._lines:
            return self._lines[name]
        if name[0] == "!":
            node = module.metadata[name]
            if not self._debug_info:  # A loop's metadata lists where it starts and ends.
                node = re.sub(r", (!\d+)", lambda at: at[0] * ("!DI" not in module.metadata.get(at[1], "")[:12]), node)
            return f"{name} = {node}"
        if name in module.globals:
            return _variable(module.lines[module.globals[name].line])
        head = Header.of(module.symbols[plain_name(name)])
        return head._replace(linkage="", dso_local="dso_local " * head.is_local, rest="").line("declare")

    def _renamed(self, text: str) -> str:
        return _REFERENCE.sub(self._reference, text if self._debug_info else _DEBUG.sub("", text))

    def _reference(self, found: re.Match[str]) -> str:
        word = found[0]
        if word not in self._names:
            if word[0] == '"' or (word[0] in "%#" and word not in self._lines):
                return word
            if word[0] == "@" and word[1:].isdigit():  # Unnamed globals must be defined in order.
                self._names[word] = f"@unnamed.{word[1:]}"
            else:
                self._names[word] = f"{word[0]}{next(self._numbers[word[0]])}" if word[0] in "!#" else word
            self._pending.append(word)
        return self._names[word]


def _variable(line: str) -> str:
    found = _VARIABLE.fullmatch(line)
    assert found
    name, linkage, rest = found.groups()
    if _ALIAS.match(rest):
        return f"{name}external global i8"
    if 'c"' not in rest or " comdat" in rest.rpartition('"')[2]:
        rest = _COMDAT.sub("", rest)
    if rest.startswith(("external ", "extern_weak ", "appending ")) or linkage not in (None, "private", "internal"):
        return name + f"{linkage} " * bool(linkage) + rest
    return f"{name}weak_odr {'dso_local ' * bool(linkage)}{rest}"
