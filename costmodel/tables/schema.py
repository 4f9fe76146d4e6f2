"""The JSON Schema of a target file, for editors. It is derived from the dataclasses that read the file."""

from __future__ import annotations

import dataclasses
import types
import typing
from typing import Any

from costmodel.ir.ops import OPS
from costmodel.tables.entries import OperationName, Price, TypePattern
from costmodel.tables.formulas import Formula
from costmodel.tables.operations import FAMILIES
from costmodel.tables.records import Scalar, keys_of
from costmodel.tables.spec import FORMAT, TargetSpec

Schema = dict[str, Any]

# A number may be quoted; `minimum` binds only numbers, and `pattern` only strings.
_VALUES: dict[object, Schema] = {
    str: {"type": ["string", "number"]},
    bool: {"enum": [True, False, "true", "false"]},
    int: {"type": ["integer", "string"], "minimum": 0, "pattern": "^([0-9]+|0[xX][0-9a-fA-F]+)$"},
    float: {"type": ["number", "string"], "minimum": 0, "pattern": r"^[0-9.]+([eE][-+]?[0-9]+)?$"},
    Price: {"type": ["number", "string"], "minimum": 0, "examples": [1, "4 * lanes", "invalid"]},
    Formula: {"type": ["number", "string"]},
    TypePattern: {"type": "string"},
    OperationName: {"type": "string", "examples": sorted([*OPS, *FAMILIES])},
}


def target_schema() -> Schema:
    root = _record(TargetSpec, inherited=True)
    root["properties"]["format"] |= {"enum": [FORMAT, str(FORMAT)]}
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "costmodel target file"}
    return head | root | {"required": ["format"]}


def _record(record: type, *, inherited: bool) -> Schema:
    """Outside lists any key may be inherited, so none is required."""
    keys = keys_of(record)
    properties = {
        name: {"description": key.description} | _schema(key.annotation, inherited=inherited)
        for name, key in keys.items()
    }
    required = [name for name, key in keys.items() if key.required and not inherited]
    schema = {"type": "object", "additionalProperties": False, "properties": properties}
    return schema | ({"required": required} if required else {})


def _schema(annotation: Any, *, inherited: bool) -> Schema:
    origin, parameters = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return _schema(parameters[0], inherited=inherited)
    if origin is tuple:
        item = _schema(parameters[0], inherited=False)
        listed = {"type": ["array", "null"], "items": item}
        return listed if item.get("type") == "object" else {"anyOf": [item, listed]}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(parameters[1], inherited=inherited)}
    if origin is typing.Literal:
        return {"enum": list(parameters)}
    if dataclasses.is_dataclass(annotation) and not issubclass(typing.cast(type, annotation), Scalar):
        return _record(typing.cast(type, annotation), inherited=inherited)
    return _VALUES.get(annotation, _VALUES[str])
