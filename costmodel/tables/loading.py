"""Finding target files by name, and loading them with all that they extend."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from costmodel import files, limits
from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.llvm.machine import architecture
from costmodel.tables.nodes import YamlNode, merge, parse_yaml
from costmodel.tables.records import keys_of, read_record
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
    for folder in filter(os.path.isdir, map(os.path.expanduser, folders)):
        names = sorted(os.listdir(folder), key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(8), _stem(name)))
        found += [(_stem(name).lower(), os.path.join(folder, name)) for name in names if _is_table(name)]
    return found


def _is_yaml(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def _is_table(name: str) -> bool:
    """Hidden files are editors' locks, macOS's `._` copies and other tools' settings."""
    return _is_yaml(name) and not name.startswith(".")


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


def is_shipped(path: str) -> bool:
    return os.path.realpath(path).startswith(os.path.realpath(SHIPPED) + os.sep)


def home_of(path: str) -> str:
    """The file from which a table's own paths start: for a symbolic link, the file that it points to."""
    return os.path.realpath(path) if os.path.islink(path) else path


def find_target_file(name: str, asking_file: str = "") -> str:
    """The file for a name, alias or path. A file that extends its own name means the next of that name."""
    beside = os.path.join(os.path.dirname(home_of(asking_file)), os.path.expanduser(name))
    if _is_yaml(name) or os.sep in name:
        is_family = os.path.dirname(name) == "families"
        places = [beside, os.path.join(SHIPPED, name)] if asking_file or is_family else [beside]
        return os.path.normpath(_existing(places) or beside)
    candidates = target_files()
    wanted = name.strip().lower()
    known = [stem for stem, _ in candidates]
    if wanted not in known:
        for stem, path in candidates:
            known += _aliases(path)
            if wanted in known:
                wanted = stem  # So an alias follows its target when the search path overrides that.
                break
    named = [path for stem, path in candidates if stem == wanted]
    real, asker = [os.path.realpath(path) for path in named], os.path.realpath(asking_file)
    if asker in real:
        named = named[len(real) - real[::-1].index(asker) :]
    if found := _existing([*named, beside]):
        return found
    hint = did_you_mean(wanted, known) or "; `costmodel targets list` names them all"
    raise InputError(f"unknown target {excerpt(name)}{hint}")


def _existing(places: list[str]) -> str | None:
    return next(filter(os.path.isfile, (place + suffix for place in places for suffix in ("", *SUFFIXES))), None)


def load_target(name: str | os.PathLike[str]) -> Target:
    """A shipped target or one on the search path, by name or alias in any letter case, or a YAML file."""
    return sound_target(find_target_file(os.fspath(name)))


def sound_target(path: str, text: str | None = None) -> Target:
    """Raises its first problem. `text` stands in for the file."""
    problems: list[InputError] = []
    target = read_target(path, problems, text)
    if problems or target is None:
        raise problems[0]
    return target


def visible_files() -> list[str]:
    """The file that each name stands for."""
    found: dict[str, str] = {}
    for name, path in target_files():
        found.setdefault(name, path)
    return list(found.values())


def files_of_tables(name: str) -> list[str]:
    """All that are read for the tables on the search path, and for that of this name or path, if any is given."""
    paths = [path for path in visible_files() if not is_shipped(path)]
    for each in [name] if os.path.isfile(name) else filter(None, name.split(",")):
        with suppress(InputError):
            paths.append(find_target_file(each.strip()))
    for target in filter(None, [read_target(path, []) for path in paths]):
        paths += (path for layer in target.layers for path in (layer.path, layer.measured_path) if path)
    return sorted(set(map(os.path.abspath, paths)))


def all_targets(*, variants: bool = False) -> list[Target]:
    targets = map(load_target, visible_files())
    return [target for target in targets if variants or not target.spec.variant_of]


def survey_targets(triple: str = "") -> tuple[list[Target], dict[str, InputError]]:
    """Every target that loads, variants included, and the first problem of each name that does not.

    With a `triple`, shipped targets of other architectures are passed over.
    """
    targets, problems = [], {}
    for path in visible_files():
        if triple and architecture(_shipped_triple(path) or triple) != architecture(triple):
            continue
        try:
            targets.append(load_target(path))
        except InputError as error:
            problems[_stem(path).lower()] = error
    return targets, problems


@lru_cache(maxsize=64)
def _shipped_triple(path: str, depth: int = 0) -> str:
    """That of a shipped table, without loading it. Empty for any other."""
    text = files.read_text(path) if is_shipped(path) and os.path.isfile(path) else ""
    if own := re.search(r"(?m)^[^#\n]*\btriple: ([-\w.]+)", text):
        return own[1]
    parent = re.search(r"(?m)^extends: ([-\w/]+\.yaml)$", text)
    return _shipped_triple(os.path.join(os.path.dirname(path), parent[1]), depth + 1) if parent and depth < 8 else ""


def read_target(path: str, problems: list[InputError], text: str | None = None) -> Target | None:
    """As much of a target as is sound, with every problem added to `problems`. `text` stands in for the file."""
    chain: list[YamlNode] = []
    try:
        for document in _inheritance(path, problems, text):
            chain.append(document)
    except InputError as error:
        problems.append(error)
        for document in chain:
            _check_alone(document, problems)
        return None
    merged, layers = YamlNode({}, chain[0].location), []
    for document in reversed(chain):
        assert isinstance(document.value, dict) and isinstance(merged.value, dict)
        own = {key: node for key, node in document.value.items() if key in NOT_INHERITED}
        shared = {key: node for key, node in document.value.items() if key not in NOT_INHERITED}
        merged = merge(merged, YamlNode(_with_own_cycles_cpu(shared), document.location))
        part = read_record(TargetSpec, YamlNode(own, document.location), problems)
        if part is None:
            return None
        here = document.location.path
        rows = part.measured and os.path.normpath(os.path.join(os.path.dirname(home_of(here)), part.measured))
        layers.append(Layer(here, part.costs, rows))
    assert isinstance(merged.value, dict)
    spec = read_record(TargetSpec, YamlNode(merged.value | {"format": own["format"]}, merged.location), problems)
    if spec is None:
        return None
    attributes = (key.replace("-", "_") for key in NOT_INHERITED)
    spec = replace(spec, **{attribute: getattr(part, attribute) for attribute in attributes})
    return Target(_stem(path), path, spec, tuple(reversed(layers)))


def _check_alone(document: YamlNode, problems: list[InputError]) -> None:
    """All that can be judged without the files that it extends."""
    assert isinstance(document.value, dict)
    inherited = keys_of(TargetSpec).keys() - NOT_INHERITED
    own = {key: node for key, node in document.value.items() if key not in inherited}
    read_record(TargetSpec, YamlNode(own, document.location), problems)


def _with_own_cycles_cpu(settings: dict[str, YamlNode]) -> dict[str, YamlNode]:
    """A file that names a CPU is timed by that CPU's model, not by the one of the file that it extends."""
    llvm = settings.get("llvm")
    if llvm and isinstance(llvm.value, dict) and (cpu := llvm.value.get("cpu")) and isinstance(cpu.value, str):
        return settings | {"llvm": YamlNode({"cycles-cpu": cpu} | llvm.value, llvm.location)}
    return settings


@lru_cache(maxsize=64)
def _shipped_document(text: str, path: str) -> YamlNode | None:
    """Many targets extend one family. None if it has a problem."""
    problems: list[InputError] = []
    with suppress(InputError):
        document = parse_yaml(text, path, problems)
        return None if problems else document
    return None


def _inheritance(path: str, problems: list[InputError], text: str | None) -> Iterator[YamlNode]:
    """The documents of a file and of all that it extends, in that order."""
    chain: list[YamlNode] = []
    while True:
        text = files.read_text(path, limits.TABLE_BYTES) if text is None else text
        document = _shipped_document(text, path) if is_shipped(path) else None
        document = document or parse_yaml(text, path, problems)
        text = None
        if not isinstance(document.value, dict):
            raise document.location.error(f"not a target file, which starts with `format: {FORMAT}`")
        version, parent = document.value.get("format"), document.value.get("extends")
        if version is None or not isinstance(version.value, str):
            problems.append((version or document).location.error(f"the format is not given; write `format: {FORMAT}`"))
        elif version.value.strip().removesuffix(".0") != str(FORMAT):
            raise version.location.error(f"unknown format {excerpt(version.value)}; we read `format: {FORMAT}`")
        document.value["format"] = YamlNode(str(FORMAT), document.location)
        chain.append(document)
        yield document
        if parent is None or not isinstance(parent.value, str) or not parent.value.strip():
            return
        try:
            path = find_target_file(parent.value, path)
        except InputError as error:
            raise parent.location.error(error.message) from None
        if not os.path.isfile(path):
            raise parent.location.error(f"cannot extend {excerpt(parent.value)}: there is no file {path}")
        if any(os.path.realpath(seen.location.path) == os.path.realpath(path) for seen in chain):
            cycle = " -> ".join(os.path.basename(each) for each in [*(seen.location.path for seen in chain), path])
            raise parent.location.error(f"`extends` goes in a cycle: {cycle}; make one of them extend another target")
