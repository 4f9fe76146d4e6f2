"""A list of numbers that finds the small ones in a range without looking at the others."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence

_ABSENT = sys.maxsize


class MinTree:
    """Each operation takes time logarithmic in the length."""

    def __init__(self, keys: Sequence[int]) -> None:
        self._size = size = 1 << len(keys).bit_length()
        self._least = least = [*[_ABSENT] * size, *keys, *[_ABSENT] * (size - len(keys))]
        for node in range(size - 1, 0, -1):
            least[node] = min(least[2 * node], least[2 * node + 1])

    def put(self, index: int, key: int) -> None:
        least, node = self._least, self._size + index
        while node and least[node] != key:
            least[node] = key
            key = min(key, least[node ^ 1])
            node >>= 1

    def remove(self, index: int) -> None:
        self.put(index, _ABSENT)

    def at_most(self, bound: int, start: int, end: int) -> Iterator[int]:
        """The indices in `range(start, end)` whose key is at most `bound`, last first; each may be removed."""
        least, size = self._least, self._size
        left, right, stack, from_right = start + size, end + size, [], []
        while left < right:
            if left & 1:
                stack.append(left)
            if right & 1:
                from_right.append(right - 1)
            left, right = (left + 1) >> 1, right >> 1
        stack += reversed(from_right)
        while stack:
            node = stack.pop()
            if least[node] <= bound:
                if node >= size:
                    yield node - size
                else:
                    stack += (2 * node, 2 * node + 1)
