"""YAML as a tree that remembers where each value was written.

Scalars stay text until the schema asks for a number, so `"4"` and `4` agree and `no` is not a boolean by accident.
"""

from __future__ import annotations

from typing import NamedTuple

import yaml

from costmodel import limits
from costmodel.errors import InputError, excerpt

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MOST_VALUES = 500_000


class Location(NamedTuple):
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"

    def error(self, message: str) -> InputError:
        return InputError(message, self.path, self.line)


class YamlNode(NamedTuple):
    value: str | list[YamlNode] | dict[str, YamlNode] | None
    location: Location
    """For a value in a mapping, where its key stands."""


class _Open:
    """A list or mapping that is still being read."""

    def __init__(self, node: YamlNode, anchor: str | None, values_before: int) -> None:
        self.node = node
        self.anchor = anchor
        self.values_before = values_before
        self.key: YamlNode | None = None
        self.depth = 0
        """Of the deepest value inside, with aliases followed."""

    def add(self, child: YamlNode, problems: list[InputError]) -> None:
        container = self.node.value
        if isinstance(container, list):
            container.append(child)
        elif self.key is None:
            self.key = child
        elif isinstance(container, dict):
            (key, where), self.key = self.key, None
            if not isinstance(key, str):
                problems.append(where.error("a key must be a plain word"))
            elif key in container:
                first = container[key].location.line
                problems.append(where.error(f"duplicate key {excerpt(key)}, first on line {first}; remove one"))
            else:
                container[key] = YamlNode(child.value, where)

    def close(self, problems: list[InputError]) -> YamlNode:
        """Applies YAML's merge key: `<<: *defaults` supplies the keys that a mapping lacks."""
        container = self.node.value
        if isinstance(container, dict) and (merged := container.pop("<<", None)):
            for defaults in merged.value if isinstance(merged.value, list) else [merged]:
                if isinstance(defaults.value, dict):
                    container.update(defaults.value | container)
                else:
                    problems.append(merged.location.error("`<<` takes a mapping, such as `<<: *defaults`"))
        return self.node


def parse_yaml(text: str, path: str, problems: list[InputError]) -> YamlNode:
    """The one document in `text`. Duplicate keys go to `problems`; what stops the reading is raised."""
    try:
        return _compose(text, path, problems)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = ", ".join(filter(None, (error.context, error.problem)))
        line = min(mark.line + 1, text.rstrip("\n").count("\n") + 1) if mark else None
        lines = text.split("\n")[: line or 0]
        if lines and "\t" in lines[-1]:
            cause = f"indent with spaces, not tabs ({cause})"
        elif lines and lines[-1].startswith("```"):
            cause = "remove the Markdown fence"
        elif unbreakable := [number for number, each in enumerate(lines, 1) if "\xa0" in each.partition("#")[0]]:
            cause, line = f"replace the no-break space with a plain one ({cause})", unbreakable[-1]
        raise InputError(f"not valid YAML: {cause}", path, line) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise InputError(f"not valid YAML: {error.reason}", path, line) from None


def _limit_depth(depth: int, where: Location) -> None:
    if depth > limits.NESTING:
        raise where.error(f"values are nested deeper than the limit of {limits.NESTING}")


def _compose(text: str, path: str, problems: list[InputError]) -> YamlNode:
    documents: list[YamlNode] = []
    stack = [_Open(YamlNode(documents, Location(path, 1)), None, 0)]
    anchors: dict[str | None, tuple[YamlNode, int, int]] = {}
    values = 0  # As if every alias were written out.
    for event in yaml.parse(text, _LOADER):
        where = Location(path, event.start_mark.line + 1 if event.start_mark else 1)
        if isinstance(event, yaml.CollectionStartEvent):
            empty: list[YamlNode] | dict[str, YamlNode] = {} if isinstance(event, yaml.MappingStartEvent) else []
            stack.append(_Open(YamlNode(empty, where), event.anchor, values))
            values += 1
            _limit_depth(len(stack), where)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            done = stack.pop()
            node, depth = done.close(problems), done.depth + 1
            anchors[done.anchor] = node, values - done.values_before, depth
        elif isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value in ("", "~", "null", "Null", "NULL")
            node, depth = YamlNode(None if is_null else event.value, where), 0
            if not is_null and "\0" in event.value:
                raise where.error("a value holds a NUL character; remove it")
            anchors[event.anchor] = node, 1, depth
            values += 1
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise where.error(f"the alias *{event.anchor} has no anchor that ends before it")
            node, size, depth = anchors[event.anchor]
            values += size
        else:
            continue
        if values > _MOST_VALUES:
            raise where.error(f"with its aliases expanded, the file is over the limit of {_MOST_VALUES} values")
        _limit_depth(len(stack) + depth, where)
        stack[-1].depth = max(stack[-1].depth, depth)
        stack[-1].add(node, problems)
    documents = [document for document in documents if document.value is not None]
    if not documents:
        raise InputError("the file is empty; a target file starts with `format: 1`", path)
    if len(documents) > 1:
        raise documents[1].location.error("a second YAML document; keep one target to a file")
    return documents[0]


def merge(parent: YamlNode, child: YamlNode) -> YamlNode:
    """Mappings merge key by key; anything else in `child` replaces the parent's."""
    if not (isinstance(parent.value, dict) and isinstance(child.value, dict)):
        return parent if child.value is None else child
    merged = dict(parent.value)
    for key, value in child.value.items():
        merged[key] = merge(merged[key], value) if key in merged else value
    return YamlNode(merged, child.location)
