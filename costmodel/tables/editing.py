"""Changing a user's target file. An edit is validated before it is written, and is written whole or not at all."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import yaml

from costmodel import files, limits
from costmodel.errors import InputError
from costmodel.tables import splicing
from costmodel.tables.entries import Entry, OperationName, Price, TypePattern
from costmodel.tables.formulas import Formula
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import find_target_file, is_shipped, sound_target
from costmodel.tables.nodes import Location
from costmodel.tables.overlap import ANY_TYPE, includes, overlaps
from costmodel.tables.target import Target

_PRICE_KEYS = ("cost", *map(str, CostKind))


@dataclass(frozen=True)
class Edit:
    target: Target
    """As it is after the edit."""
    before: Entry | None
    after: Entry | None


@dataclass(frozen=True)
class Selector:
    """What names an entry: its operation and types, and its conditions."""

    operation: str
    types: Sequence[str]
    when: str = ""
    uniform: bool | None = None

    def entry(self, location: Location) -> Entry:
        when = Formula(self.when) if self.when else None
        types = _significant(tuple(map(TypePattern, self.types)))
        return Entry(location, OperationName(self.operation), types, when, self.uniform, Price("invalid"))

    def position(self, entries: Sequence[Entry]) -> int | None:
        """Without a condition it also names a conditional entry, if that is the only one for these types."""
        wanted = self.entry(Location("", 0))
        alike = [
            index
            for index, entry in enumerate(entries)
            if (entry.op, _significant(entry.type), entry.uniform) == (wanted.op, wanted.type, self.uniform)
        ]
        same = [index for index in alike if _condition(entries[index]) == _condition(wanted)]
        return same[0] if same else alike[0] if len(alike) == 1 and not self.when else None


def _significant(types: tuple[TypePattern, ...]) -> tuple[TypePattern, ...]:
    """`any` at the end says no more than leaving it out."""
    return _significant(types[:-1]) if types[-1:] == (ANY_TYPE,) else types


def _condition(entry: Entry) -> str:
    return str(entry.when or "").replace(" ", "")


def users_file(name: files.PathLike) -> str:
    """The path of a target that may be changed."""
    path = find_target_file(os.fspath(name))
    if is_shipped(path):
        stem = os.path.splitext(os.path.basename(path))[0]
        raise InputError(
            f"the installed tables are never changed; make your own with `costmodel targets new my.yaml "
            f"--extends {stem}`",
            path,
        )
    return path


def set_price(
    name: files.PathLike,
    selector: Selector,
    value: str,
    kinds: Sequence[CostKind] = (),
    *,
    source: str = "",
    vet: Callable[[Target, Entry], Sequence[InputError]] = lambda target, entry: (),
) -> Edit:
    """Set a number, a formula or `invalid` for `kinds`, or for all of them, in the file's entry or in a new one.

    Nothing is written if `vet` finds a problem with the entry.
    """
    price = Price(value)
    keys = ["cost"] if set(kinds) in (set(), set(CostKind)) else list(map(str, kinds))
    with editing(users_file(name)) as file:
        entries = list(file.target.spec.costs)
        index = selector.position(entries)
        before = None if index is None else entries[index]
        changes: dict[str, Price | None] = dict.fromkeys(_PRICE_KEYS) if keys == ["cost"] else {}
        changes |= dict.fromkeys(keys, price)
        if index is None:
            after = _with_prices(selector.entry(Location(file.path, 0)), {"cost": None} | changes)
            after = replace(after, source=source)
            # In front of any rule that would otherwise answer first.
            overlapping = (at for at, entry in enumerate(entries) if _must_precede(after, entry))
            index = next(overlapping, len(entries))
            entries.insert(index, after)
            file.text = splicing.insert_item(file.text, "costs", index, entry_fields(after))
        else:
            after = _with_prices(entries[index], changes)
            file.text = _rewrite_prices(file.text, index, entries[index], after)
            if source:
                file.text = splicing.set_key(file.text, ["costs", index], "source", source)
            entries[index] = replace(after, source=source or after.source)
        target = file.validate(entries)
        if problems := vet(target, target.spec.costs[index]):
            raise InputError(f"{problems[0].message}; the file is unchanged", file.path)
        return Edit(target, before, target.spec.costs[index])


def unset_price(name: files.PathLike, selector: Selector, kinds: Sequence[CostKind] = ()) -> Edit:
    """Remove the file's own entry, or its price for `kinds`, so that what the file inherits answers again."""
    with editing(users_file(name)) as file:
        entries = list(file.target.spec.costs)
        index = selector.position(entries)
        if index is None:
            wanted = selector.entry(Location(file.path, 0))
            near = ", ".join(f"`{entry}`" for entry in entries if entry.op == wanted.op)
            hint = f"it has {near}" if near else "an inherited price can only be overridden, with `targets set`"
            raise InputError(f"the file has no entry `{wanted}`; {hint}", file.path)
        before = entries[index]
        if kinds and not any(map(before.price, kinds)):
            raise before.location.error(f"the entry `{before}` has no {kinds[0]} price")
        kept = {str(kind): before.price(kind) for kind in CostKind if kinds and kind not in kinds}
        if not any(kept.values()):
            del entries[index]
            file.text = splicing.remove_item(file.text, "costs", index)
            return Edit(file.validate(entries), before, None)
        entries[index] = _with_prices(before, dict.fromkeys(_PRICE_KEYS) | kept)
        file.text = _rewrite_prices(file.text, index, before, entries[index])
        target = file.validate(entries)
        return Edit(target, before, target.spec.costs[index])


def name_measured_rows(name: files.PathLike, rows: str) -> None:
    """Set the file's `measured` key."""
    with editing(users_file(name)) as file:
        file.text = splicing.set_key(file.text, [], "measured", rows)
        file.validate(file.target.spec.costs)


def _must_precede(new: Entry, old: Entry) -> bool:
    """Unless the old entry is the narrower of the two, which then keeps its cases."""
    return new.is_exact == old.is_exact and overlaps(new, old) and not includes(new, old)


def _prices(entry: Entry) -> dict[str, Price]:
    return {key: price for key in _PRICE_KEYS if (price := getattr(entry, key.replace("-", "_")))}


def _with_prices(entry: Entry, prices: dict[str, Price | None]) -> Entry:
    return replace(entry, **{key.replace("-", "_"): price for key, price in prices.items()})  # type: ignore[arg-type]


def entry_fields(entry: Entry) -> dict[str, splicing.Value]:
    """The keys that an entry is written with."""
    types = list(map(str, entry.type))
    fields: dict[str, splicing.Value] = {"op": str(entry.op), "type": types[0] if len(types) == 1 else types}
    fields |= {"when": str(entry.when or ""), "uniform": "" if entry.uniform is None else str(entry.uniform).lower()}
    fields |= {key: str(price) for key, price in _prices(entry).items()} | {"source": entry.source}
    return {key: value for key, value in fields.items() if value}


def _rewrite_prices(text: str, index: int, before: Entry, after: Entry) -> str:
    """A key that comes takes the place of one that goes, and so keeps its comment."""
    old, new = _prices(before), _prices(after)
    leaving = [key for key in old if key not in new]
    for key, price in new.items():
        if old.get(key) != price:
            vacated = leaving.pop(0) if leaving and key not in old else ""
            text = splicing.set_key(text, ["costs", index], key, str(price), instead_of=vacated)
    for key in leaving:
        text = splicing.remove_key(text, ["costs", index], key)
    return text


class OpenFile:
    """A target file's text while it is being edited."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.text = files.read_text(path, limits.TABLE_BYTES)
        self.target = sound_target(path, self.text)

    def validate(self, entries: Sequence[Entry]) -> Target:
        """The edited target, provided that the text now has exactly these entries."""
        with contextlib.suppress(InputError):
            target = sound_target(self.path, self.text)
            if list(map(entry_fields, target.spec.costs)) == list(map(entry_fields, entries)):
                return target
        raise _too_tangled(self.path)


def _too_tangled(path: str) -> InputError:
    return InputError("cannot change this alone, as it uses YAML anchors or an unusual layout; edit it by hand", path)


@contextlib.contextmanager
def editing(path: str) -> Iterator[OpenFile]:
    """Saves the text at the end, in the file's own encoding. Edits that run at the same time take turns."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # Not every file system has locks; reading reports a missing folder.
            folder = os.open(os.path.dirname(os.path.realpath(path)), os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
        file = OpenFile(path)
        old_text = file.text
        try:
            yield file
        except (yaml.YAMLError, LookupError):
            raise _too_tangled(path) from None
        if file.text != old_text:
            files.write_text_like(path, file.text, path)
