"""Copy some functions into a module of their own, as `llvm-extract` does, to try something out on them.

The copy holds only what they refer to, numbered in the order in which they do. So it is small, and the same functions
give the same text from whichever module they come. Nothing is ever moved back from it. No body is parsed for this: the
names in it are all that matters.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from re import Match

from costmodel.ir.metadata import detached, node_of
from costmodel.ir.printer import print_declaration, print_header, print_target, print_variable
from costmodel.ir.tokens import REFERENCE, comma_separated
from costmodel.ir.values import LINKAGES, LOCAL_LINKAGES, Function, GlobalVariable, Module, plain_name

_SHARED = LINKAGES - LOCAL_LINKAGES
_DEBUG = ("dbg", "DIAssignID", "heapallocsite", "srcloc")


def extracted(module: Module, names: Iterable[str], *, debug_info: bool = False) -> str:
    """Every definition becomes weak, so that LLVM concludes nothing from its isolation, and changes no variable."""
    return _Extractor(module, [module.symbols[name] for name in names], debug_info).text()


class _Extractor:
    def __init__(self, module: Module, functions: list[Function], debug_info: bool) -> None:
        self._module, self._functions, self._debug_info = module, functions, debug_info
        self._dropped = () if debug_info else _DEBUG
        self._names = {function.symbol: function.symbol for function in functions}
        self._numbers = {"!": count(), "#": count()}
        self._pending: list[str] = []

    def text(self) -> str:
        module = self._module
        bodies = [self._renamed(self._definition(function)) for function in self._functions]
        kept = ("!llvm.module.flags", "!llvm.dbg.cu")[: 1 + self._debug_info]
        lists = [self._renamed(self._declaration(name)) for name in module.definitions if name in kept]
        parts: dict[str, list[str]] = {kind: [] for kind in "%@da!"}
        for name in self._pending:  # It grows meanwhile.
            line = self._renamed(self._declaration(name))
            parts[line[0]].append(line)
        before = [*print_target(module), *parts["%"], *parts["@"]]
        return "\n".join([*before, *bodies, *parts["d"], *parts["a"], *lists, *parts["!"], ""])

    def _definition(self, function: Function) -> str:
        header = replace(
            function,
            keywords=("weak", *_without_linkage(function.keywords)),
            properties={name: value for name, value in function.properties.items() if name != "comdat"},
            attachments=tuple(each for each in function.attachments if each[0] not in self._dropped),
        )
        dropped = ("    #dbg_",) * (not self._debug_info) + ("  uselistorder ", "; uselistorder ")
        body = "\n".join(line for line in function.body_lines if not line.startswith(dropped))
        return "\n".join([print_header(header), detached(body, self._dropped), "}"])

    def _declaration(self, name: str) -> str:
        module = self._module
        if name in module.definitions:
            return f"{'attributes ' * (name[0] == '#')}{name} = {module.definitions[name]}"
        if name[0] == "!":
            node = node_of(module, name)
            if not (self._debug_info or node.kind):  # A loop's metadata lists where it starts and ends.
                rest = (
                    each for each in node.operands[1:] if each not in module.metadata or not node_of(module, each).kind
                )
                node = node._replace(operands=(*node.operands[:1], *rest))
            return f"{name} = {node}"
        if name in module.globals:
            return detached(print_variable(_weak(module.globals[name])), self._dropped)
        function = module.symbols[plain_name(name)]
        return print_declaration(replace(function, keywords=_without_linkage(function.keywords)))

    def _renamed(self, text: str) -> str:
        return REFERENCE.sub(self._reference, text)

    def _reference(self, found: Match[str]) -> str:
        word = found[0]
        if word not in self._names:
            if word[0] == '"' or (word[0] in "%#" and word not in self._module.definitions):
                return word
            if word[0] == "@" and word[1:].isdigit():  # Unnamed globals must be defined in order.
                self._names[word] = f"@unnamed.{word[1:]}"
            else:
                self._names[word] = f"{word[0]}{next(self._numbers[word[0]])}" if word[0] in "!#" else word
            self._pending.append(word)
        return self._names[word]


def _without_linkage(keywords: tuple[str, ...]) -> tuple[str, ...]:
    """What was local still cannot be replaced at run time."""
    return tuple("dso_local" if each in LOCAL_LINKAGES else each for each in keywords if each not in _SHARED)


def _weak(variable: GlobalVariable) -> GlobalVariable:
    if not variable.is_object:
        return GlobalVariable(variable.symbol, ("external",), "global", "i8")
    keywords, parts = variable.keywords, comma_separated(variable.definition)
    if _SHARED.isdisjoint(keywords) and {"external", "extern_weak", "appending"}.isdisjoint(keywords):
        keywords = ("weak_odr", *_without_linkage(keywords))
    return replace(variable, keywords=keywords, definition=", ".join(e for e in parts if not e.startswith("comdat")))
