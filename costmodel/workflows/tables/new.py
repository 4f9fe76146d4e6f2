"""Writing a new target file: a copy of another to edit, or a description of a machine that has none."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from dataclasses import replace
from typing import Any

from costmodel import files
from costmodel.errors import InputError, excerpt
from costmodel.llvm import api
from costmodel.llvm.child import LlvmError
from costmodel.measure.discovery import find_not_work, find_types
from costmodel.tables.editing import users_file
from costmodel.tables.loading import (
    SHIPPED,
    SUFFIXES,
    find_target_file,
    is_shipped,
    load_target,
    sound_target,
    visible_files,
)
from costmodel.tables.records import keys_of
from costmodel.tables.selection import TargetRequest
from costmodel.tables.spec import FORMAT, NOT_INHERITED, LlvmSection, TargetSpec
from costmodel.tables.splicing import Value, spelled
from costmodel.tables.target import Target

_COMMON = os.path.join(SHIPPED, "families", "common.yaml")
_HEAD = "# A costmodel target. `costmodel targets schema` describes its keys, and `costmodel targets check` checks it."


def new_target(
    path: files.PathLike, *, extends: str = "", triple: str = "", cpu: str = "", features: str = "", force: bool = False
) -> Target:
    """With `extends`, the file inherits everything, prices included, and the other arguments override.

    Without it, the file describes the machine and has no prices until it is calibrated. Its settings are those of
    the nearest target of that architecture, corrected by what the back end shows; if there is none, the latter.
    """
    path = os.path.expanduser(path)
    if not path.lower().endswith(SUFFIXES):
        raise InputError("a target file's name ends in .yaml", path)
    users_file(path)
    if os.path.lexists(path) and not force:
        raise InputError("the file exists; choose another name, or pass --force to replace it", path)
    if cpu == "native":
        triple, cpu = triple or api.host().triple, api.host().cpu
    if extends:
        parent = load_target(extends)
        given = {key: value for key, value in (("triple", triple), ("cpu", cpu), ("features", features)) if value}
        if features and parent.spec.llvm and parent.llvm.features:
            given["features"] = f"{parent.llvm.features},{features}"
        if given and not (triple or parent.spec.llvm):
            raise InputError(f"{parent.name} names no LLVM back end; give --mtriple too")
        if given:
            _check(replace(parent.spec.llvm or LlvmSection(triple), **given))  # type: ignore[arg-type]
        settings: dict[str, Value] = {"llvm": given} if given else {}
        description = f"based on {parent.name}"
    elif triple or cpu:
        parent, spec = _describe(triple, cpu, features)
        settings = _differences(spec, parent.spec, leave_out=NOT_INHERITED)
        description = " ".join(filter(None, [triple, cpu, features]))
    else:
        raise InputError("say what to start from: --extends NAME, or --mtriple and --mcpu")
    head = {"format": str(FORMAT), "extends": _reference(parent, path), "description": description}
    text = "\n".join([_HEAD, *_lines(head | settings), ""])
    target = sound_target(path, text)
    files.write_text(path, text)
    return target


def _check(llvm: LlvmSection) -> None:
    try:
        api.check_machine(llvm.machine)
    except LlvmError as error:
        raise InputError(
            f"LLVM cannot generate code for {excerpt(llvm.triple)}: {error}; "
            "`llc -mtriple=TRIPLE -mcpu=help` lists CPUs and features"
        ) from None


def _describe(triple: str, cpu: str, features: str) -> tuple[Target, TargetSpec]:
    """The family to extend, which has no measured rows, and the settings that the machine needs."""
    nearest = None
    with contextlib.suppress(InputError):
        (nearest,) = TargetRequest(triple=triple, cpu=cpu, features=features).targets()
    if nearest is None and not triple:
        raise InputError(f"cannot tell the architecture of the CPU {excerpt(cpu)}; give --mtriple too")
    base = nearest or load_target(_COMMON)
    llvm = replace(base.spec.llvm or LlvmSection(triple), cpu=cpu, features=features, cycles_cpu=cpu)
    llvm = replace(llvm, triple=triple or llvm.triple)
    _check(llvm)
    machine = replace(base, spec=replace(base.spec, llvm=llvm))
    not_work = find_not_work(machine)
    if nearest is None:
        llvm = replace(llvm, not_work=not_work)
        machine = replace(base, spec=replace(base.spec, llvm=llvm))
        return base, replace(machine.spec, types=find_types(machine))
    # Where both machines show the same, what a person wrote for the nearest is the better figure.
    nearest = load_target(nearest.path)
    ours, theirs = vars(find_types(machine)), vars(find_types(nearest))
    types = replace(nearest.spec.types, **{key: value for key, value in ours.items() if value != theirs[key]})
    registers = dict(nearest.spec.registers)
    for name, register in registers.items():
        if "vector" in register.holds and types.vector_bits and ours["vector_bits"] != theirs["vector_bits"]:
            widest = max(nearest.spec.types.vector_bits, default=0)
            registers[name] = replace(register, bits=max(types.vector_bits)) if register.bits == widest else register
    families = (layer.path for layer in nearest.layers if os.path.dirname(layer.path) == os.path.dirname(_COMMON))
    family = load_target(next(families, _COMMON))
    return family, replace(machine.spec, types=types, registers=registers, core=family.spec.core)


def _reference(parent: Target, path: str) -> str:
    """How the file at `path` names its parent, so that it still works on another machine."""
    if parent.path in visible_files() and find_target_file(parent.name, path) == parent.path:
        return parent.name
    if is_shipped(parent.path) and os.path.dirname(parent.path) != SHIPPED:
        return os.path.relpath(parent.path, SHIPPED)
    return os.path.relpath(os.path.realpath(parent.path), os.path.realpath(os.path.dirname(path)))


def _differences(record: Any, inherited: Any, leave_out: tuple[str, ...] = ()) -> dict[str, Value]:
    """The keys to write so that `inherited`, which may be None, becomes `record`."""
    if isinstance(record, dict):
        triples = [(name, value, (inherited or {}).get(name)) for name, value in record.items()]
    else:
        defaults = {field.name: field.default for field in dataclasses.fields(record)}
        triples = [
            (name, getattr(record, key.attribute), getattr(inherited, key.attribute, defaults[key.attribute]))
            for name, key in keys_of(record.__class__).items()
            if name not in leave_out and not (name == "cycles-cpu" and record.cycles_cpu == record.cpu)
        ]
    return {name: _value(value, old) for name, value, old in triples if value != old and value is not None}


def _value(value: Any, inherited: Any) -> Value:
    if isinstance(value, dict) or dataclasses.is_dataclass(value):
        return _differences(value, None if inherited is dataclasses.MISSING else inherited)
    if isinstance(value, tuple):
        return [_value(item, None) for item in value]
    return str(value).lower() if isinstance(value, bool) else str(value)


def _lines(settings: dict[str, Value]) -> list[str]:
    lines = []
    for key, value in settings.items():
        if isinstance(value, dict):
            lines += [f"{key}:", *(f"  {name}: {spelled(item)}" for name, item in value.items())] if value else []
        else:
            lines.append(f"{key}: {spelled(value)}")
    return lines
