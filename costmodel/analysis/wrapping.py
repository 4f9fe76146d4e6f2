"""When a counter that wraps around first satisfies a comparison, exactly and without stepping through it."""

from __future__ import annotations


def first_iteration(start: int, step: int, predicate: str, limit: int, bits: int, *, outcome: bool) -> int | None:
    """The least k for which `icmp predicate (start + k * step), limit` is `outcome`; None if there is none."""
    modulus = 1 << bits
    if predicate[0] == "s":  # Adding half the range turns signed order into unsigned.
        start, limit = start + modulus // 2, limit + modulus // 2
    limit %= modulus
    # The values that compare true are `count` numbers from `low` on, around the circle.
    low, count = {
        "eq": (limit, 1),
        "ne": (limit + 1, modulus - 1),
        "lt": (0, limit),
        "le": (0, limit + 1),
        "gt": (limit + 1, modulus - limit - 1),
        "ge": (limit, modulus - limit),
    }[predicate[-2:]]
    if not outcome:
        low, count = low + count, modulus - count
    if (start - low) % modulus < count:
        return 0
    low = (low - start) % modulus
    return _first_multiple(step % modulus, modulus, low, low + count - 1) if count else None


def _first_multiple(step: int, modulus: int, low: int, high: int) -> int | None:
    """The least k with `low <= k * step % modulus <= high`.

    If no multiple of `step` lies in the range, the number of wraps solves the same problem modulo `step`, so the
    numbers shrink as in Euclid's algorithm.
    """
    levels = []
    while step and low + -low % step > high:
        levels.append((step, modulus, low))
        step, modulus, low, high = modulus % step, step, -high % step, -low % step
    if not step:
        return None
    answer = -(-low // step)
    for step, modulus, low in reversed(levels):
        answer = -(-(low + modulus * answer) // step)
    return answer
