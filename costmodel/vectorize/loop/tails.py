"""The ways to run the trips that do not fill a vector."""

from enum import StrEnum


class Tail(StrEnum):
    SCALAR = "scalar"
    NARROWER = "narrower"
    """A loop of shorter vectors, and then the source's."""
    OVERLAP = "overlap"
    """One more vector, which ends where the data ends. Its lanes that were seen before are masked."""
    MASKED = "masked"
    LENGTH = "length"
    """One more vector, under an explicit vector length."""

    @property
    def is_predicated(self) -> bool:
        return self in (Tail.MASKED, Tail.LENGTH)
