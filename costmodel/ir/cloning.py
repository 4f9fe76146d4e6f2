"""Further definitions of a function in its own module: local copies, and the headers of stubs that stand for it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from costmodel.ir.editing import Editor, with_attributes
from costmodel.ir.graphs import closure
from costmodel.ir.metadata import node_of
from costmodel.ir.tokens import REFERENCE
from costmodel.ir.values import LINKING, Function

_LOCAL_KINDS = ("DILocation", "DILexicalBlock", "DILocalVariable", "DILabel", "DIAssignID", "DIImportedEntity")


def local_header(function: Function, symbol: str) -> Function:
    """Of a local function like it. It is in the same comdat, so the linker keeps or drops both together."""
    return replace(function, symbol=symbol, keywords=("internal", *(e for e in function.keywords if e not in LINKING)))


def stub_header(function: Function, body: Function) -> Function:
    """For a builder's function that takes its place, and that may write memory."""
    header = replace(function, arguments=body.arguments, attachments=())
    return with_attributes(header, {}, without=("memory", "speculatable", "nocallback"))


def clone_function(editor: Editor, function: Function, symbol: str) -> None:
    """Add a local copy, with debug info of its own. The body need not have been read."""
    body = "\n".join(function.body_lines)
    names = {node: editor.new_node_name() for node in _own_nodes(function, body)}

    def renamed(text: str) -> str:
        return REFERENCE.sub(lambda found: names.get(found[0], found[0]), text)

    attachments = tuple((kind, renamed(node)) for kind, node in function.attachments)
    editor.add_function(replace(local_header(function, symbol), attachments=attachments), [renamed(body)])
    for old, new in names.items():
        node = node_of(function.module, old)
        editor.add_node(node._replace(operands=tuple(map(renamed, node.operands))), new)


def _own_nodes(function: Function, body: str) -> list[str]:
    """Its subprogram and assignment marks, and whatever of its own metadata refers to those."""
    module, own = function.module, [node for kind, node in function.attachments if kind == "dbg"]

    def named_in(text: str) -> list[str]:
        return [word for word in REFERENCE.findall(text) if word[0] == "!"]

    def operands(name: str) -> list[str]:
        kind = node_of(module, name).kind
        return named_in(module.metadata[name]) if name in own or not kind or kind.startswith(_LOCAL_KINDS) else []

    reached = closure([*(node for _, node in function.attachments), *named_in(body)], operands)
    users = defaultdict[str, list[str]](list)
    for name in reached:
        for each in operands(name):
            users[each].append(name)
    marks = (name for name in reached if node_of(module, name).kind == "DIAssignID")
    return list(closure([*own, *marks], users.__getitem__))
