"""Which rows calibration measures. Adding a name here is all that a new idiom takes."""

from __future__ import annotations

from costmodel.ir.types import I1, I32, I64, VectorType
from costmodel.measure.catalogue.control import control_rows, frame_rows
from costmodel.measure.catalogue.scalars import scalar_rows
from costmodel.measure.catalogue.sfpu import sfpu_rows
from costmodel.measure.catalogue.vectors import vector_rows
from costmodel.tables.measured import row_key
from costmodel.tables.operations import parse_operation
from costmodel.tables.target import Target


def catalogue(target: Target) -> list[str]:
    """The keys of the target's rows."""
    rows = [*scalar_rows(), *control_rows(), *vector_rows(target.spec.types)]
    rows = [(operation, types) for operation, types in rows if operation != "bswap" or types[0].scalar.bits > 8]
    if target.spec.sfpu:
        return list(dict.fromkeys(row_key(parse_operation(name), types) for name, types in sfpu_rows(rows)))
    keys = [row_key(parse_operation(operation), types) for operation, types in rows]
    if target.spec.divergence:
        # A scalar unit works on words; other uniform values go by the divergent rows.
        keys += [
            row_key(parse_operation(operation), types, uniform=True)
            for operation, types in rows
            if all(ty.scalar in (I1, I32) or (ty.scalar == I64 and "(" not in operation) for ty in types)
            or ("(" not in operation and not any(isinstance(ty, VectorType) for ty in types) and types[0].bits <= 32)
            if not operation.startswith(
                ("store", "masked.", "atomicrmw", "cmpxchg", "load.stride", "load.atomic", "shuffle.")
            )
        ]
    keys += [row_key(parse_operation(operation), types) for operation, types in frame_rows(target)]
    return list(dict.fromkeys(keys))
