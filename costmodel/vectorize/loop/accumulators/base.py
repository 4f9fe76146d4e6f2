"""What every accumulator does. It keeps one part of a loop's result in some values, its *state*, from step to step."""

from __future__ import annotations

from abc import ABC, abstractmethod

from costmodel.ir.builder import Builder
from costmodel.ir.values import Value
from costmodel.vectorize.loop.writing.lanes import Lanes, VectorStep

State = list[Value]
Variables = dict[Value, Value]
"""The scalar value of each of a site's variables."""


class Accumulator(ABC):
    kind = "wide"
    capacity: int | None = None
    """How many steps it can take before it must be finished and started again; None for any number."""
    most_copies = 16
    """Of its state, in one interleaved trip of fixed vectors."""
    is_shared = False
    """Whether interleaved steps all go into one state, in turn."""
    takes_length = True
    """Whether it is at home under an explicit vector length."""
    takes_mask = True
    """Whether it can do a predicated step at all."""
    is_contest = False
    """Whether it finishes from what its variables were before any other accumulator changed them."""
    lane_bits = 0
    """Of its state, if that is a vector."""
    names: tuple[str, ...] = ("sums",)
    """Of the values of its state, for C. The last stands for any others."""
    is_signed = False
    """Whether the last of them is compared as signed."""
    rank = 0
    """Its place among the options of its part."""
    method = ""
    """For a report, as the subject of "... take 32 a step": `8-bit counters`."""

    @abstractmethod
    def start(self, lanes: Lanes, variables: Variables, index: Value) -> State: ...

    def starts(self, lanes: Lanes, variables: Variables, index: Value, copies: int) -> list[State]:
        """For each of some interleaved steps, or one for all."""
        return [self.start(lanes, variables, index)] * (1 if self.is_shared else copies)

    @abstractmethod
    def add(self, step: VectorStep, state: State) -> State: ...

    def merge(self, build: Builder, first: State, second: State) -> State:
        raise NotImplementedError

    def merged(self, lanes: Lanes, copies: list[State]) -> State:
        while half := len(copies) // 2:
            copies = [self.merge(lanes.build, *pair) for pair in zip(copies[:half], copies[half:], strict=True)]
        return copies[0]

    @abstractmethod
    def finish(self, lanes: Lanes, state: State, before: Variables) -> Variables:
        """The variables that it changes."""
