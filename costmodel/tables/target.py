"""A target: its file, with all that it inherits."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

from costmodel.errors import InputError
from costmodel.llvm.machine import architecture
from costmodel.tables.entries import Entry
from costmodel.tables.measured import MeasuredRows
from costmodel.tables.spec import LlvmSection, TargetSpec
from costmodel.tables.timed import TimedProcessor


@dataclass(frozen=True)
class Layer:
    """The prices that one file adds."""

    path: str
    entries: tuple[Entry, ...]
    measured_path: str


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    path: str
    spec: TargetSpec
    layers: tuple[Layer, ...]
    """Its own file first, then each that it extends."""
    processor: TimedProcessor | None = None
    """Instructions that have just been timed, and are in no file yet."""

    def __repr__(self) -> str:
        return f"<Target {self.name}>"

    @property
    def llvm(self) -> LlvmSection:
        """For work that cannot do without an LLVM back end."""
        if self.spec.llvm is None:
            raise InputError(f"the target {self.name} has no LLVM back end")
        return self.spec.llvm

    def is_for(self, triple: str) -> bool:
        """Whether its LLVM back end is that of the triple's architecture."""
        return self.spec.llvm is not None and architecture(triple) == architecture(self.spec.llvm.triple)

    @property
    def has_back_end(self) -> bool:
        return bool(self.spec.llvm or self.spec.sfpu)

    @property
    def settings(self) -> dict[str, str]:
        """What its code generator is told. An SFPU's architecture stands for the CPU."""
        if self.spec.sfpu:
            return {"cpu": self.spec.sfpu.architecture}
        return {key: getattr(self.llvm, key) for key in ("triple", "cpu", "features")}

    def stale_settings(self, stamp: Mapping[str, object]) -> list[str]:
        """Those of `triple`, `cpu` and `features` that were otherwise when rows with this stamp were measured."""
        return [key for key, value in self.settings.items() if stamp.get(key, value) != value]

    @cached_property
    def entries(self) -> tuple[Entry, ...]:
        """In lookup order: a file before the one it extends, and in a file exact types before patterns."""
        return tuple(
            entry for layer in self.layers for entry in sorted(layer.entries, key=lambda each: not each.is_exact)
        )

    @cached_property
    def measured(self) -> tuple[MeasuredRows, ...]:
        """In lookup order. They are read when first needed."""
        return tuple(_read_rows(layer.measured_path) for layer in self.layers if layer.measured_path)

    @cached_property
    def timed(self) -> TimedProcessor | None:
        """The processor whose instructions give its cycles: that of its nearest rows, if they are for its CPU."""
        paths = [layer.measured_path for layer in self.layers if os.path.isfile(layer.measured_path)]
        if self.processor or not (paths and self.spec.llvm):
            return self.processor
        try:
            rows = _read_rows(paths[0])
        except InputError:  # Calibration replaces them, and whatever needs a row reports it.
            return None
        return rows.processor if rows.stamp.get("cycles") == (self.llvm.cycles_cpu or self.llvm.cpu) else None


def _read_rows(path: str) -> MeasuredRows:
    if not os.path.isfile(path):
        raise InputError("this file of measured rows is missing; run `costmodel targets calibrate`", path)
    status = os.stat(path)
    return _cached_rows(path, status.st_mtime_ns, status.st_ino)


@lru_cache(maxsize=32)
def _cached_rows(path: str, *version: int) -> MeasuredRows:
    return MeasuredRows(path)
