"""What a price measures."""

from __future__ import annotations

from enum import StrEnum


class CostKind(StrEnum):
    THROUGHPUT = "throughput"
    """Reciprocal throughput, in cycles."""
    LATENCY = "latency"
    """Cycles until the result is ready."""
    CODE_SIZE = "code-size"
    """Machine instructions."""
    SIZE_LATENCY = "size-latency"
    """For a measured row, the larger of its code size and its latency."""
