"""The `sfpu` section of a target file."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class SfpuSection:
    pass
