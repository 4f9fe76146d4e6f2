"""Edit a module: change its functions' headers and bodies, and add functions, variables and metadata.

An editor works on copies, so the module and whatever was computed from it stay valid, and one module can have many
rewrites. A function is copied when it is first asked for, and `own` gives the copy of any of its values or blocks.

    editor = Editor(module)
    edit = editor.function(function)
    [new] = edit.inline(built, {built.arguments[0]: edit.own(x)}, before=edit.own(old))
    edit.replace_uses(edit.own(old), new)
    edit.erase([edit.own(old)])
    text = editor.verified()
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace

from costmodel.errors import InputError
from costmodel.ir.bodies import FunctionEditor
from costmodel.ir.metadata import Metadata
from costmodel.ir.parser import ATTRIBUTE
from costmodel.ir.printer import print_declaration, print_header, print_variable
from costmodel.ir.values import (
    Function,
    GlobalVariable,
    Module,
)
from costmodel.llvm import api
from costmodel.llvm.child import LlvmError


class Editor:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._functions: dict[Function, FunctionEditor] = {}
        self._heads: dict[Function, Function] = {}
        self._groups: dict[str, str] = {}
        """The lines that define groups of attributes, each with its replacement."""
        self._added: list[str] = []
        self._numbers = itertools.count(1 + max((int(name[1:]) for name in module.metadata), default=-1))

    def function(self, function: Function) -> FunctionEditor:
        if function not in self._functions:
            self._functions[function] = FunctionEditor(function)
        return self._functions[function]

    def new_node_name(self) -> str:
        return f"!{next(self._numbers)}"

    def add_node(self, node: Metadata, name: str = "") -> str:
        """Returns its name. Nodes that refer to each other are each given a `new_node_name` first."""
        name = name or self.new_node_name()
        self._added.append(f"{name} = {node}")
        return name

    def node(self, *operands: str) -> str:
        """A new tuple of metadata."""
        return self.add_node(Metadata(operands))

    def loop_node(self, *properties: str) -> str:
        """A new node for `!llvm.loop`."""
        name = self.new_node_name()
        return self.add_node(Metadata((name, *properties), is_distinct=True), name)

    def add_variable(self, variable: GlobalVariable) -> None:
        self._added.append(print_variable(variable))

    def add_function(self, header: Function, body: Iterable[str] | None = None) -> None:
        """With the lines of its body, or else as a declaration."""
        self._added += [print_declaration(header)] if body is None else [print_header(header), *body, "}"]

    def set_header(self, function: Function, header: Function) -> None:
        """Give a definition the name, linkage and attributes of `header`. Its body need not have been read."""
        self._heads[function] = header

    def add_attributes(self, function: Function, attributes: Mapping[str, str | None]) -> None:
        self.set_header(function, with_attributes(self._heads.get(function, function), attributes))

    def drop_attributes(self, group: str, keywords: Container[str]) -> None:
        """From a group such as `#0`, and so from every function and call that has it."""
        listed = self.module.definitions[group]
        kept = " ".join(each[0] for each in ATTRIBUTE.finditer(listed) if (each[3] or "") not in keywords)
        # An empty group does not parse; a missing one does.
        self._groups[f"attributes {group} = {listed}"] = kept and f"attributes {group} = {{ {kept} }}"

    def text(self) -> str:
        """The module, not yet verified. Intrinsics that have lost their last call are no longer declared."""
        lines = [self._groups.get(each, each) for each in self.module.lines] if self._groups else [*self.module.lines]
        for function, header in self._heads.items():
            lines[function.line] = print_header(header)
        dropped = {callee for edit in self._functions.values() for callee in edit.erased_intrinsics}
        for function in sorted(self._functions, key=lambda each: -each.line):
            end = lines.index("}", function.blocks[-1].terminator.line)
            lines[function.line + 1 : end] = self._functions[function].lines()
        text = "\n".join([*lines, *self._added, ""])
        for declared in filter(None, map(self.module.symbols.get, dropped)):
            if text.count(declared.symbol + "(") == 1:
                text = text.replace(self.module.lines[declared.line] + "\n", "")
        return text

    def verified(self) -> str:
        return verified(self.text(), self.module)


def verified(text: str, module: Module) -> str:
    """A rewrite of `module`, as LLVM prints it. Debug info that we broke is an error too, and is not dropped."""
    try:
        printed = api.normalise(text, strict=True)
    except LlvmError as error:
        raise InputError(f"a bug in costmodel: LLVM rejects the rewritten module ({error})", module.path) from None
    return printed.partition("\n")[2] if printed.startswith("; ModuleID") else printed


def with_attributes(function: Function, added: Mapping[str, str | None], without: Container[str] = ()) -> Function:
    """Its header with strings such as `target-cpu`, and keywords, which have no value. Each replaces its namesake."""
    spelled = " ".join(function.module.definitions.get(each, each) for each in function.suffix)
    # Only a group may say `alignstack=16`.
    words = {
        each[1] or each[3]: f"{each[3]}({each[5]})" if each[5] else each[0] for each in ATTRIBUTE.finditer(spelled)
    }
    words |= {key: _attribute(key, value) for key, value in added.items()}
    return replace(function, suffix=tuple(word for key, word in words.items() if key not in without))


def _attribute(key: str, value: str | None) -> str:
    return key if value is None else f"{key}({value})" if key == "vscale_range" else f"{_quoted(key)}={_quoted(value)}"


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\\n]', lambda found: f"\\{ord(found[0]):02X}", text) + '"'
