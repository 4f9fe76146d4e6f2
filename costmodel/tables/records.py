"""Read YAML nodes into frozen dataclasses, guided by their annotations.

A field may be `str`, `int`, `float`, `bool`, a `Literal` of words, `tuple[X, ...]` (a lone X is accepted too),
`dict[str, X]`, `X | None`, another such dataclass, or a `Scalar`. A field named `location` gets the record's
place. Underscores in field names are hyphens in YAML. `__post_init__` may raise `InputError`.
"""

from __future__ import annotations

import dataclasses
import math
import types
import typing
from functools import cache
from typing import Any, NamedTuple, TypeVar

from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.tables.nodes import YamlNode

T = TypeVar("T")

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Scalar:
    """A value with a syntax of its own, such as a formula. It is made of its text, and prints in canonical spelling.

    A mistake in the text raises `InputError` without a place.
    """

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and str(other) == str(self)

    def __hash__(self) -> int:
        return hash(str(self))


class Key(NamedTuple):
    attribute: str
    annotation: Any
    required: bool
    description: str


def described(description: str, default: Any = dataclasses.MISSING) -> Any:
    """A dataclass field with the text that the JSON Schema shows for it. It is required without a default."""
    metadata = {"description": description}
    if isinstance(default, dict) or dataclasses.is_dataclass(default):
        return dataclasses.field(default_factory=lambda: default, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


@cache
def keys_of(record: type) -> dict[str, Key]:
    hints = typing.get_type_hints(record)
    return {
        field.name.replace("_", "-"): Key(
            field.name,
            hints[field.name],
            field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING,
            field.metadata.get("description", ""),
        )
        for field in dataclasses.fields(record)
        if field.name != "location"
    }


def as_data(value: Any) -> Any:
    """A record as JSON data, under the keys that a file would use."""
    if isinstance(value, Scalar):
        return str(value)
    if isinstance(value, tuple):
        return list(map(as_data, value))
    if isinstance(value, dict):
        return {name: as_data(item) for name, item in value.items()}
    if dataclasses.is_dataclass(value):
        record: type = type(value)
        return {name: as_data(getattr(value, key.attribute)) for name, key in keys_of(record).items()}
    return value


class _UnusableError(Exception):
    """The problem is recorded already."""


def read_record(record: type[T], node: YamlNode, problems: list[InputError]) -> T | None:
    """Every problem goes to `problems`, and a bad value or list item is left out. None if nothing is usable."""
    try:
        return typing.cast(T, _read(record, node, "the file", problems))
    except _UnusableError:
        return None


def _read(annotation: Any, node: YamlNode, name: str, problems: list[InputError]) -> Any:
    try:
        return _convert(annotation, node, name, problems)
    except InputError as error:
        problems.append(error if error.path else node.location.error(error.message))
        raise _UnusableError from None


def _each(items: dict[Any, tuple[Any, YamlNode, str]], problems: list[InputError]) -> dict[Any, Any]:
    found = {}
    for key, (annotation, node, name) in items.items():
        try:
            found[key] = _read(annotation, node, name, problems)
        except _UnusableError:
            continue
    return found


@cache
def _parts(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    return typing.get_origin(annotation), typing.get_args(annotation)


def _convert(annotation: Any, node: YamlNode, name: str, problems: list[InputError]) -> Any:
    (origin, parameters), value = _parts(annotation), node.value
    if origin in (types.UnionType, typing.Union):
        return _convert(parameters[0], node, name, problems)
    if isinstance(value, str):
        value = value.strip()
    if origin is tuple:
        items = value if isinstance(value, list) else [node]
        listed = {index: (parameters[0], item, f"an item of {name}") for index, item in enumerate(items)}
        return tuple(_each(listed, problems).values())
    is_scalar = isinstance(annotation, type) and issubclass(annotation, Scalar)
    if origin is dict or (dataclasses.is_dataclass(annotation) and not is_scalar):
        if not isinstance(value, dict):
            raise InputError(f"{name} must be a mapping of `key: value`")
        if origin is dict:
            return _each({key: (parameters[1], item, repr(key)) for key, item in value.items()}, problems)
        return _record(annotation, value, node, problems)
    if not isinstance(value, str):
        raise InputError(f"{name} must be a single value")
    return annotation(value) if is_scalar else _plain(annotation, value, name)


def _record(record: Any, given: dict[str, YamlNode], node: YamlNode, problems: list[InputError]) -> Any:
    keys = keys_of(record)
    wanted = {}
    complete = True
    for written, child in given.items():
        if written not in keys:
            hint = did_you_mean(written, keys) or f"; use one of {', '.join(keys)}"
            if child.value is None and (written.endswith(")") or written.isdigit()):
                hint = "; inside { }, put quotes round a value that has a comma, and write decimals with a point"
            problems.append(child.location.error(f"unknown key {excerpt(written)}{hint}"))
            complete = False
        elif child.value is not None:
            wanted[keys[written].attribute] = keys[written].annotation, child, repr(written)
    values = _each(wanted, problems)
    complete = complete and len(values) == len(wanted)
    for written, key in keys.items():
        if key.required and key.attribute not in values:
            if complete:
                raise InputError(f"missing key {written!r}: {key.description}")
            raise _UnusableError
    if "location" in record.__dataclass_fields__:
        values["location"] = node.location
    try:
        return record(**values)
    except InputError:
        if complete:
            raise
        raise _UnusableError from None  # It would only repeat the problem in other words.


def _plain(annotation: Any, text: str, name: str) -> object:
    if annotation is str:
        return text
    if annotation is bool:
        if text.lower() not in _BOOLEANS:
            raise InputError(f"{name} must be true or false, not {excerpt(text)}")
        return _BOOLEANS[text.lower()]
    if words := typing.get_args(annotation):
        if text.lower() not in words:
            raise InputError(f"{name} must be one of {', '.join(words)}, not {excerpt(text)}")
        return text.lower()
    try:
        number = int(text, 16) if text.lower().startswith("0x") else annotation(text)
        if number >= 0 and math.isfinite(number):
            return number
    except (ValueError, OverflowError):
        pass
    what = "a whole number" if annotation is int else "a number"
    raise InputError(f"{name} must be {what}, zero or more, not {excerpt(text)}")
