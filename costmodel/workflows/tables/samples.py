"""Real queries that a hand-written entry answers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import product

from costmodel import limits
from costmodel.errors import InputError
from costmodel.ir.ops import OPS, op
from costmodel.ir.spelling import parse_type
from costmodel.ir.types import DOUBLE, FLOAT, HALF, I1, I8, I16, I32, I64, PTR, Type, VectorType, int_type
from costmodel.tables.entries import ELEMENT_CLASSES, Entry, TypePattern
from costmodel.tables.operations import FAMILIES, Operation, parse_operation, type_count
from costmodel.tables.overlap import ANY_TYPE
from costmodel.tti.signatures import checked_types

_ELEMENTS = (I32, FLOAT, I8, I16, I64, I1, DOUBLE, HALF, PTR)


def operation_of(entry: Entry) -> Operation:
    """For a family such as `icmp`, the member that a query would take."""
    operation = parse_operation(str(entry.op))
    return operation._replace(name=FAMILIES.get(operation.name, operation.name))


def types_needed(entry: Entry) -> int:
    operation = operation_of(entry)
    if operation.name not in OPS:
        return max(1, len(entry.type))
    return 0 if not op(operation.name).typed and not operation.operands else type_count(operation)


def numbers_near(entry: Entry) -> list[int]:
    """Lane counts or widths at which the entry's condition is likely to turn."""
    written = [int(number) for number in re.findall(r"\d{1,9}", str(entry.when or ""))][:8]
    return sorted({number + step for number in written for step in (-1, 0, 1) if 0 < number + step <= limits.LANES})


def sample_types(entry: Entry, lanes: Sequence[int], widths: Sequence[int] = ()) -> Iterator[tuple[Type, ...]]:
    """Types that fit both the entry's patterns and its operation, with `lanes` for `n`; `when` is not asked.

    The elements are the usual ones, and integers of `widths` bits. If nothing fits, raises why the first did not.
    """
    patterns = [*entry.type, *[ANY_TYPE] * (types_needed(entry) - len(entry.type))]
    fixed = [pattern.lanes for pattern in patterns if pattern.lanes]
    whole = [
        parse_type(str(pattern)).bits for pattern in patterns if pattern.is_exact
    ]  # For the far side of a bitcast.
    elements = list(dict.fromkeys([*_ELEMENTS, *(int_type(bits) for bits in (*widths, *whole) if bits)]))
    operation, refusals, found = operation_of(entry), [], False
    for count in fixed[:1] or (lanes if any(each.vector or each == ANY_TYPE for each in patterns) else [1]):
        for types in product(*(_instances(pattern, count, elements) for pattern in patterns)):
            try:
                checked_types(operation, types)
            except InputError as error:
                refusals.append(error)
            else:
                found = True
                yield types
    if refusals and not found:
        raise refusals[0]


def _instances(pattern: TypePattern, lanes: int, elements: Sequence[Type]) -> list[Type]:
    if pattern == ANY_TYPE:
        return [*elements, *(VectorType(element, lanes) for element in elements)]
    if pattern.element in ELEMENT_CLASSES:
        scalars = [each for each in elements if isinstance(each, ELEMENT_CLASSES[pattern.element])]
    else:
        scalars = [parse_type(pattern.element)]
    return [VectorType(each, pattern.lanes or lanes, pattern.scalable) if pattern.vector else each for each in scalars]
