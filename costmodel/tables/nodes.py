"""YAML as a tree that remembers where each value was written.

Scalars stay text until the schema asks for a number, so `"4"` and `4` agree and `no` is not a boolean by accident.
"""

from __future__ import annotations

from itertools import takewhile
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
    """PyYAML's own composer would overflow the C stack on deep nesting."""
    events, values = yaml.parse(text, _LOADER), 0  # As if every alias were written out.
    anchors: dict[str | None, tuple[YamlNode, int, int]] = {}

    def read(level: int) -> tuple[list[YamlNode], int]:
        """The values up to the end of a collection, and the depth of the deepest, with aliases followed."""
        nonlocal values
        found, deepest = [], 0
        for event in takewhile(lambda each: not isinstance(each, yaml.CollectionEndEvent), events):
            where, before = Location(path, event.start_mark.line + 1 if event.start_mark else 1), values
            if isinstance(event, yaml.CollectionStartEvent):
                _limit_depth(level + 1, where)
                items, below = read(level + 1)
                node = YamlNode(
                    _mapping(items, problems) if isinstance(event, yaml.MappingStartEvent) else items, where
                )
                anchors[event.anchor] = node, values - before + 1, below + 1
            elif isinstance(event, yaml.ScalarEvent):
                if "\0" in event.value:
                    raise where.error("a value holds a NUL character; remove it")
                is_null = not event.style and event.value in ("", "~", "null", "Null", "NULL")
                anchors[event.anchor] = YamlNode(None if is_null else event.value, where), 1, 0
            elif not isinstance(event, yaml.AliasEvent):
                continue
            elif event.anchor not in anchors:
                raise where.error(f"the alias *{event.anchor} has no anchor that ends before it")
            node, size, depth = anchors[event.anchor]
            if (values := before + size) > _MOST_VALUES:
                raise where.error(f"with its aliases expanded, the file is over the limit of {_MOST_VALUES} values")
            _limit_depth(level + depth, where)
            found.append(node)
            deepest = max(deepest, depth)
        return found, deepest

    documents = [document for document in read(1)[0] if document.value is not None]
    if not documents:
        raise InputError("the file is empty; a target file starts with `format: 1`", path)
    if len(documents) > 1:
        raise documents[1].location.error("a second YAML document; keep one target to a file")
    return documents[0]


def _mapping(items: list[YamlNode], problems: list[InputError]) -> dict[str, YamlNode]:
    """Of keys and values in turn. With YAML's merge key, `<<: *defaults` supplies the keys that it lacks."""
    found: dict[str, YamlNode] = {}
    for (key, where), (value, _) in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key, str):
            problems.append(where.error("a key must be a plain word"))
        elif key in found:
            first = found[key].location.line
            problems.append(where.error(f"duplicate key {excerpt(key)}, first on line {first}; remove one"))
        else:
            found[key] = YamlNode(value, where)
    if merged := found.pop("<<", None):
        for defaults in merged.value if isinstance(merged.value, list) else [merged]:
            if isinstance(defaults.value, dict):
                found.update(defaults.value | found)
            else:
                problems.append(merged.location.error("`<<` takes a mapping, such as `<<: *defaults`"))
    return found


def merge(parent: YamlNode, child: YamlNode) -> YamlNode:
    """Mappings merge key by key; anything else in `child` replaces the parent's."""
    if not (isinstance(parent.value, dict) and isinstance(child.value, dict)):
        return parent if child.value is None else child
    merged = dict(parent.value)
    for key, value in child.value.items():
        merged[key] = merge(merged[key], value) if key in merged else value
    return YamlNode(merged, child.location)
