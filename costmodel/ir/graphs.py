"""Walks over graphs, by default from a value to its arguments. None recurses, since chains are long."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import TypeVar

from costmodel.ir.values import Value

N = TypeVar("N", bound=Value)
T = TypeVar("T")
_ARGUMENTS = attrgetter("arguments")


def closure(roots: Iterable[T], following: Callable[[T], Iterable[T]] = _ARGUMENTS) -> dict[T, None]:
    """`roots` and all that they reach, the nearest first."""
    found = dict.fromkeys(roots)
    for node in (order := list(found)):  # It grows meanwhile.
        for each in following(node):
            if each not in found:
                found[each] = None
                order.append(each)
    return found


def postorder(roots: Iterable[T], inputs: Callable[[T], Iterable[T]] = _ARGUMENTS) -> Iterator[T]:
    """All that `roots` reach, each once and after its inputs."""
    seen: set[T] = set()
    stack: list[tuple[T | None, Iterator[T]]] = [(None, iter(roots))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                stack.append((node, iter(inputs(node))))
                break
        else:
            if (finished := stack.pop()[0]) is not None:
                yield finished


def walk(roots: Iterable[N], is_leaf: Callable[[N], bool] | None = None) -> list[N]:
    """Every node under `roots`, after its operands. A leaf is listed, but not what lies under it."""
    return list(postorder(roots, (lambda node: () if is_leaf(node) else _ARGUMENTS(node)) if is_leaf else _ARGUMENTS))


def evaluate(
    node: N, known: dict[N, T], compute: Callable[[N], T], inputs: Callable[[N], Iterable[N]] = _ARGUMENTS
) -> T:
    """`compute(node)`, once `known` holds the answer for all its inputs."""
    pending = [] if node in known else [node]
    while pending:
        for operand in inputs(pending[-1]):
            if operand not in known:
                pending.append(operand)
                break
        else:
            top = pending.pop()
            known[top] = compute(top)
    return known[node]
