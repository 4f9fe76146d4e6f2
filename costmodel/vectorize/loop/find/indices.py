"""In Python, a negative index counts from the end. Guards show that a loop's indices are never negative."""

from __future__ import annotations

from costmodel.analysis.evolution import Stride
from costmodel.ir.constants import integer
from costmodel.ir.graphs import walk
from costmodel.ir.types import I1, I64
from costmodel.ir.values import Value
from costmodel.vectorize.loop.find.draft import Draft
from costmodel.vectorize.loop.site import When

_SIGN_TESTS: dict[tuple[str, int | None], int] = {("slt", 0): 1, ("sgt", -1): 0}
"""Each with its result for a negative number."""

_FAR_BELOW_OVERFLOW = 1 << 62
"""No run can count from below this to the largest index."""


def assume_natural_indices(draft: Draft) -> None:
    graph, build = draft.graph, draft.graph.build
    addresses = [*(load.arguments[0] for load, _ in draft.loads), *(each.address for each in draft.stores)]
    known: dict[Value, Value] = {}
    for test in (each for each in walk(addresses, graph.is_invariant) if each.op == "icmp"):
        index, if_negative = test.arguments[0], _SIGN_TESTS.get((test.predicate, test.arguments[1].number))
        if if_negative is None or index.type != I64:
            continue
        # A variable such as `best` is its start, or the index that it takes.
        update = draft.updates.get(index)
        arms = update.arguments[1:] if update and update.op == "select" and index in update.arguments[1:] else ()
        counter = arms[arms[0] is index] if arms else index
        if (found := draft.evolutions.of(counter)) and not found.assumed and found.stride in (Stride(1), Stride(-1)):
            for start in dict.fromkeys(map(graph.at_start, (index, counter))):
                draft.require(build.freeze(build.compare("ult", start, _FAR_BELOW_OVERFLOW)), When.FIRST)
            draft.falling += [counter] * (found.stride == Stride(-1))
            known[test] = integer(I1, 1 - if_negative)
    if known:
        draft.site.is_plain = False
        draft.replace(known)


def check_falling_indices(draft: Draft) -> None:
    """Each is at least zero in the last trip that vector code runs."""
    build, count = draft.graph.build, draft.site.count
    for index in draft.falling:
        room = build.binary("add", draft.graph.at_start(index), 1)
        draft.require(build.compare("ule", build.resize(count, I64), room))
