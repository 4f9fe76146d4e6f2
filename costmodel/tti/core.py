"""A target's execution resources, and how long they take over some work."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from costmodel.tables.measured import DISPATCH
from costmodel.tables.target import Target
from costmodel.tti.cost import Cost

ISSUE = "issue"
"""What a report calls the dispatch width. Hand-written prices, which name no resource, are charged to it too."""


class Core:
    """What the target file says of the core, or else what calibration found. A table may say nothing."""

    def __init__(self, target: Target) -> None:
        section = target.spec.core
        found = next((rows.core for rows in target.measured), None)
        self.window: int = section.window or (found.window if found else 0)
        """Micro-operations in flight; 0 if that is not known."""
        self.in_order: bool = (found is not None and not self.window) if section.in_order is None else section.in_order
        self.results_in_order = section.results_in_order
        self._units: Mapping[str, int] = found.units if found else {}
        self._groups: Mapping[str, list[str]] = found.groups if found else {}
        self.width = self._units.get(DISPATCH, 1)

    def ports(self, work: Cost) -> dict[str, float]:
        """The cycles for which each resource is busy. A group of ports also bears the work of those within it."""
        own = {name: busy for name, busy in work.pressure if busy > 0}
        ports = dict(own)
        for group, members in self._groups.items():
            within = [own[name] * self._units[name] for name in members if name in own]
            if len(within) + (group in own) > 1:
                ports[group] = own.get(group, 0.0) + sum(within) / self._units[group]
        ports[ISSUE] = ports.pop(DISPATCH, 0.0) + ports.pop(ISSUE, 0.0)
        if unplaced := max(0.0, (work.value or 0.0) - work.measured_cycles):
            ports[ISSUE] = max(ports.values()) + unplaced
        return ports


core_of = lru_cache(maxsize=64)(Core)
