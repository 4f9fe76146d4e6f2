"""Rows for control flow, calls, addresses and atomic operations."""

from __future__ import annotations

from costmodel.measure.catalogue.common import FLOATS, INTEGERS, Rows, compares, each


def control_rows() -> Rows:
    yield from each(("br", "call", "fence", "getelementptr", "getelementptr.offset"), [()])
    yield from each(("argument", "address.offset", "address.indexed"), INTEGERS, FLOATS)
    yield from each(("atomicrmw", "cmpxchg", "load.atomic", "store.atomic"), INTEGERS)
    for feeds in (("_", "_"), ("_", "const"), ("_", "const.zero"), ("load", "const"), ("load", "const.zero")):
        yield from each((f"br({compare})" for compare in compares(*feeds)), INTEGERS)
    yield from each((f"br({compare})" for compare in compares("_", "_", floats=True, every=True)), FLOATS)
