"""How long dependent work takes: its longest chain, the chains that pass from trip to trip, and stalls."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from costmodel.ir.values import Instruction, Value
from costmodel.tables.measured import DISPATCH
from costmodel.tti.core import Core
from costmodel.tti.pieces import Piece

RETIRING = 2
"""An instruction is in the window for a cycle before it executes, and for one after."""

_LOOK_AHEAD = 8
"""Where trips overlap, units and not latencies are the limit, and llc alternates between them among so many."""

_ONE_INSTRUCTION = 4
"""A longer latency is taken to be that of a chain, which is mostly over by the time its last link is issued."""


class Chain(NamedTuple):
    cycles: float = 0.0
    links: tuple[tuple[Instruction, float], ...] = ()
    """First to last, each with the cycles that it adds."""


def longest_chain(pieces: Sequence[Piece], start: Value | None = None, end: Value | None = None) -> Chain:
    """From `start` to `end`; by default, from and to anywhere."""
    ready: dict[Value, tuple[float, Value | None]] = {start: (0.0, None)} if start else {}
    for result, cost, inputs in pieces:
        if result is start:
            continue
        best: tuple[float, Value | None] = (-1.0 if start else cost.latency, None)
        for value, cycles in inputs:
            if value in ready and ready[value][0] + cycles > best[0]:
                best = ready[value][0] + cycles, value
        if best[0] >= 0:
            ready[result] = best
    at = end or max(ready, key=lambda each: ready[each][0], default=None)
    if at not in ready:
        return Chain()
    length, links = ready[at][0], []
    while isinstance(at, Instruction):
        time, before = ready[at]
        if cycles := time - (ready[before][0] if before else 0.0):
            links.append((at, cycles))
        at = before
    return Chain(length, tuple(reversed(links)))


class Task(NamedTuple):
    """A piece of IR or a machine instruction, as far as waiting goes."""

    results: Sequence[Hashable]
    latency: float
    inputs: Sequence[tuple[Hashable, float]]
    """Each with the cycles from its arrival to the results."""


class Timeline:
    """When values are ready, while a core issues one block after another and runs each task as soon as it can.

    So a loop's last vector overlaps the trips before it, but the final reduction waits for them all.
    """

    def __init__(self) -> None:
        self._now = self._end = 0.0
        self._ready: dict[Hashable, float] = {}

    @property
    def waiting(self) -> float:
        """From the issue of the last block to the last result."""
        return max(0.0, self._end - self._now)

    def issue(self, cycles: float, tasks: Iterable[Task], share: float = 1.0) -> None:
        """A block that only a `share` of the runs reach delays their mean by that share."""
        ready, now, end = self._ready, self._now, self._end
        for results, latency, inputs in tasks:
            done = now + share * latency
            for value, delay in inputs:
                if value in ready and ready[value] + share * delay > done:
                    done = ready[value] + share * delay
            for result in results:
                ready[result] = done
            end = done if done > end else end
        self._now, self._end = now + share * cycles, end


def recurrence(pieces: Sequence[Piece], updates: Sequence[tuple[Instruction, Value]]) -> Chain:
    """The slowest circle of dependences through a loop's phis, in cycles a trip.

    `updates` pairs each phi with its next value.
    """
    reached: dict[Value, dict[Value, float]] = {phi: {phi: 0.0} for phi, _ in updates}
    for result, _, inputs in pieces:
        if result not in reached:
            own: dict[Value, float] = {}
            for value, cycles in inputs:
                for phi, time in reached[value].items() if value in reached else ():
                    if phi not in own or own[phi] < time + cycles:
                        own[phi] = time + cycles
            if own:
                reached[result] = own
    edges = [(source, phi, value, time) for phi, value in updates for source, time in reached.get(value, {}).items()]
    circle = _slowest_circle(edges)
    links = [link for source, _, value, _ in circle for link in longest_chain(pieces, source, value).links]
    return Chain(sum(edge[3] for edge in circle) / max(1, len(circle)), tuple(links))


Edge = tuple[Value, Instruction, Value, float]
"""From a phi to a phi of the next trip, by way of that one's next value, in so many cycles."""


def _slowest_circle(edges: list[Edge]) -> list[Edge]:
    """That with the greatest mean: Karp's theorem finds it on the longest walk of as many steps as there are nodes."""
    best = [max((edge for edge in edges if edge[0] is edge[1]), key=lambda edge: edge[3], default=None)]
    circles = [[edge] for edge in best if edge]
    between = [edge for edge in edges if edge[0] is not edge[1]]
    while True:  # Most phis only feed others, as a counter feeds a sum, and lie on no longer circle.
        sources, targets = {edge[0] for edge in between}, {edge[1] for edge in between}
        kept = [edge for edge in between if edge[0] in targets and edge[1] in sources]
        if len(kept) == len(between):
            break
        between = kept
    walks: list[dict[Value, tuple[float, Edge]]] = [{edge[0]: (0.0, edge) for edge in between}]
    for _ in walks[0]:
        step: dict[Value, tuple[float, Edge]] = {}
        for edge in between:
            time = walks[-1][edge[0]][0] + edge[3]
            if edge[1] not in step or time > step[edge[1]][0]:
                step[edge[1]] = time, edge
        walks.append(step)
    for node in walks[0]:
        path: list[Edge] = []
        for step in walks[:0:-1]:
            path.append(step[path[-1][0] if path else node][1])
            ends = [edge[1] for edge in path]
            if path[-1][0] in ends:
                circles.append(path[ends.index(path[-1][0]) :][::-1])
                break
    return max(circles, key=lambda circle: sum(edge[3] for edge in circle) / len(circle), default=[])


def through_window(steps: Sequence[Piece], updates: Sequence[tuple[Instruction, Value]], core: Core) -> float:
    """The steady cycles a trip of an out-of-order core that takes `steps` into its window in turn.

    Each leaves it when it and all before it are done. So the order matters: copies of a chain that are written side
    by side wait together, and copies that follow each other wait in turn.
    """
    sizes = [core.width * dict(step.cost.pressure).get(DISPATCH, 0.0) for step in steps]
    trips = int(core.window / (sum(sizes) or core.window)) + 2  # Enough to fill the window.
    ready: dict[Value, float] = {}
    free = {resource: 0.0 for step in steps for resource, _ in step.cost.pressure}
    window: deque[tuple[float, float]] = deque()
    now = retired = filled = taken = 0.0
    for trip in range(3 * trips):
        ready.update([(phi, ready.get(value, 0.0)) for phi, value in updates])
        for (result, cost, inputs), size in zip(steps, sizes, strict=True):
            taken += size
            while window and window[0][0] < taken - core.window:
                now = max(now, window.popleft()[1])
            start = now + size / core.width
            for resource, busy in cost.pressure:
                until = free[resource] = (free[resource] if free[resource] > now else now) + busy
                start = until - 1 if until - 1 > start else start
            now += size / core.width
            done = start + cost.latency
            for value, cycles in inputs:
                if value in ready and ready[value] + cycles > done:
                    done = ready[value] + cycles
            ready[result] = done
            if size:
                retired = max(retired, done + RETIRING)
                window.append((taken - size, retired))
        filled = retired if trip < trips else filled
    return (retired - filled) / (2 * trips)


def in_order(pieces: Sequence[Piece], core: Core, *, overlaps: bool = False) -> float:
    """The cycles until an in-order core can go on, in the order that a list scheduler finds.

    The branch that ends a block waits until the last result is all but done; on some cores every instruction does.
    A loop that the hardware counts has no such branch, and each of its trips `overlaps` the next.
    """
    number: dict[Value, int] = {piece.result: index for index, piece in enumerate(pieces)}
    users: list[list[tuple[int, float]]] = [[] for _ in pieces]
    for index, piece in enumerate(pieces):
        for value, cycles in piece.inputs:
            if (source := number.get(value, index)) < index:
                users[source].append((index, piece.cost.latency - cycles))
    free: dict[str, float] = {}
    ahead = _LOOK_AHEAD if overlaps else 1
    done = _issue_all(pieces, users, free, core, ahead)
    if not overlaps:
        return max([done, *free.values()])
    first = free.get(DISPATCH, 0.0)
    _issue_all(pieces, users, free, core, ahead)
    return free.get(DISPATCH, 0.0) - first


def _issue_all(
    pieces: Sequence[Piece], users: list[list[tuple[int, float]]], free: dict[str, float], core: Core, ahead: int
) -> float:
    """When the last result is all but done. `free` says when each resource is, before and after."""
    waits, heights = [0] * len(pieces), [0.0] * len(pieces)
    for index in reversed(range(len(pieces))):
        for user, late in users[index]:
            heights[index] = max(heights[index], pieces[index].cost.latency - late + heights[user])
            waits[user] += 1
    now = end = written = free.get(DISPATCH, 0.0)
    earliest = [now] * len(pieces)
    pending = [(now, index) for index, count in enumerate(waits) if not count]
    ready: list[tuple[float, int]] = []
    while pending or ready:
        if not ready:
            now = max(now, pending[0][0])
        while pending and pending[0][0] <= now:
            index = heapq.heappop(pending)[1]
            heapq.heappush(ready, (-heights[index], index))
        # Of the most urgent few, the first whose units are free goes ahead.
        urgent = [heapq.heappop(ready) for _ in range(min(ahead, len(ready)))]
        starts = [max([now, *(free.get(unit, 0.0) for unit, _ in pieces[at].cost.pressure)]) for _, at in urgent]
        index = urgent.pop(starts.index(min(starts)))[1]
        for each in urgent:
            heapq.heappush(ready, each)
        cost = pieces[index].cost
        start = max([earliest[index], *(free.get(resource, 0.0) for resource, _ in cost.pressure)])
        if core.results_in_order and cost.pressure:
            start = max(start, written - cost.latency)
            written = start + cost.latency
        for resource, busy in cost.pressure:
            free[resource] = start + busy
        if unplaced := max(0.0, (cost.value or 0.0) - cost.measured_cycles):
            free[DISPATCH] = max(start, free.get(DISPATCH, 0.0)) + unplaced
        now = max(now, free.get(DISPATCH, 0.0))
        if cost.value:
            issuing = max(0.0, (cost.bottleneck or 0.0) - 1)
            end = max(end, start + max(cost.latency, issuing + min(cost.latency, _ONE_INSTRUCTION)) - 1)
        for user, late in users[index]:
            earliest[user] = max(earliest[user], start + cost.latency - late)
            waits[user] -= 1
            if not waits[user]:
                heapq.heappush(pending, (earliest[user], user))
    return end
