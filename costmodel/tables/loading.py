"""Finding target files by name, and loading them with all that they extend."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from costmodel import files, limits
from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.tables.nodes import Node, merge, parse_yaml
from costmodel.tables.records import read_record
from costmodel.tables.spec import FORMAT, NOT_INHERITED, TargetSpec
from costmodel.tables.target import Layer, Target

SEARCH_PATH_VARIABLE = "COSTMODEL_TARGET_PATH"
SUFFIXES = (".yaml", ".yml")

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
SHIPPED = os.path.join(_PACKAGE, "targets")
if not os.path.isdir(SHIPPED):  # A checkout, not a wheel.
    SHIPPED = os.path.join(os.path.dirname(_PACKAGE), "targets")


def target_files() -> list[tuple[str, str]]:
    """Each name with its file: the search path in order, then the shipped targets. The first of a name wins."""
    folders = [*filter(None, os.environ.get(SEARCH_PATH_VARIABLE, "").split(os.pathsep)), SHIPPED]
    found = []
    for folder in filter(os.path.isdir, folders):
        names = sorted(os.listdir(folder), key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(8), _stem(name)))
        found += [(_stem(name).lower(), os.path.join(folder, name)) for name in names if _is_yaml(name)]
    return found


def _is_yaml(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def _stem(path: str) -> str:
    name = os.path.basename(path)
    return os.path.splitext(name)[0] if _is_yaml(name) else name


def _aliases(path: str) -> list[str]:
    """Read without validation, so that one broken file on the search path does not hide the others."""
    try:
        document = parse_yaml(files.read_text(path, limits.TABLE_BYTES), path, []).value
    except InputError:
        return []
    node = document.get("aliases") if isinstance(document, dict) else None
    items = [] if node is None else node.value if isinstance(node.value, list) else [node]
    return [item.value.lower() for item in items if isinstance(item.value, str)]


def find_target_file(name: str, asking_file: str = "") -> str:
    """The file for a name, alias or path. A file that extends its own name means the next of that name."""
    if _is_yaml(name) or os.sep in name:
        return os.path.normpath(os.path.join(os.path.dirname(asking_file), os.path.expanduser(name)))
    asker = os.path.realpath(asking_file)
    candidates = [(stem, path) for stem, path in target_files() if os.path.realpath(path) != asker]
    known = [stem for stem, _ in candidates]
    wanted = name.strip().lower()
    if wanted in known:
        return candidates[known.index(wanted)][1]
    for _, path in candidates:
        known += _aliases(path)
        if wanted in known:
            return path
    beside = os.path.join(os.path.dirname(asking_file), name)
    for path in (beside + suffix for suffix in (*SUFFIXES, "")):
        if os.path.isfile(path):
            return path
    hint = did_you_mean(wanted, known) or "; `costmodel targets list` names them all"
    raise InputError(f"unknown target {excerpt(name)}{hint}")


def load_target(name: str | os.PathLike[str]) -> Target:
    """A shipped target or one on the search path, by name or alias in any letter case, or a YAML file."""
    problems: list[InputError] = []
    target = read_target(find_target_file(os.fspath(name)), problems)
    if problems or target is None:
        raise problems[0]
    return target


def all_targets(*, variants: bool = False) -> list[Target]:
    paths = dict(reversed(target_files()))
    targets = [load_target(paths[name]) for name in dict(target_files())]
    return [target for target in targets if variants or not target.spec.variant_of]


def read_target(path: str, problems: list[InputError], text: str | None = None) -> Target | None:
    """As much of a target as is sound, with every problem added to `problems`. `text` stands in for the file."""
    try:
        chain = _inheritance(path, problems, text)
    except InputError as error:
        problems.append(error)
        return None
    merged, layers = Node({}, chain[0].location), []
    for document in reversed(chain):
        assert isinstance(document.value, dict) and isinstance(merged.value, dict)
        own = {key: node for key, node in document.value.items() if key in NOT_INHERITED}
        shared = {key: node for key, node in document.value.items() if key not in NOT_INHERITED}
        merged = merge(merged, Node(_with_own_cycles_cpu(shared), document.location))
        part = read_record(TargetSpec, Node(own, document.location), problems)
        if part is None:
            return None
        here = document.location.path
        rows = part.measured and os.path.normpath(os.path.join(os.path.dirname(here), part.measured))
        layers.append(Layer(here, part.costs, rows))
    assert isinstance(merged.value, dict)
    spec = read_record(TargetSpec, Node(merged.value | {"format": own["format"]}, merged.location), problems)
    if spec is None:
        return None
    attributes = (key.replace("-", "_") for key in NOT_INHERITED)
    spec = replace(spec, **{attribute: getattr(part, attribute) for attribute in attributes})
    return Target(_stem(path), path, spec, tuple(reversed(layers)))


def _with_own_cycles_cpu(settings: dict[str, Node]) -> dict[str, Node]:
    """A file that names a CPU is timed by that CPU's model, not by the one of the file that it extends."""
    llvm = settings.get("llvm")
    if llvm and isinstance(llvm.value, dict) and (cpu := llvm.value.get("cpu")) and isinstance(cpu.value, str):
        return settings | {"llvm": Node({"cycles-cpu": cpu} | llvm.value, llvm.location)}
    return settings


def _inheritance(path: str, problems: list[InputError], text: str | None) -> list[Node]:
    """The documents of a file and of all that it extends, in that order."""
    chain: list[Node] = []
    while True:
        document = parse_yaml(files.read_text(path, limits.TABLE_BYTES) if text is None else text, path, problems)
        text = None
        if not isinstance(document.value, dict):
            raise document.location.error(f"not a target file, which starts with `format: {FORMAT}`")
        version, parent = document.value.get("format"), document.value.get("extends")
        if version and isinstance(version.value, str) and version.value.isdigit() and version.value != str(FORMAT):
            raise version.location.error(f"format {version.value} is unknown; this costmodel reads format {FORMAT}")
        chain.append(document)
        if parent is None or not isinstance(parent.value, str):
            return chain
        try:
            path = find_target_file(parent.value, path)
        except InputError as error:
            raise parent.location.error(error.message) from None
        if not os.path.isfile(path):
            raise parent.location.error(f"cannot extend {excerpt(parent.value)}: there is no file {path}")
        if any(os.path.realpath(seen.location.path) == os.path.realpath(path) for seen in chain):
            cycle = " -> ".join(os.path.basename(each) for each in [*(seen.location.path for seen in chain), path])
            raise parent.location.error(f"`extends` goes in a cycle: {cycle}; make one of them extend another target")
