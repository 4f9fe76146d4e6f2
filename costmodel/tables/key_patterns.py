"""Choosing measured rows by pattern, as `--only` and `--rows` do."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from costmodel.tables.measured import plain_key


def key_matches(key: str, patterns: Sequence[str]) -> bool:
    """A pattern covers a whole key (`reduce.* v8i32`) or its operation (`reduce.add`). No pattern means every key."""
    plain = plain_key(key)
    names = key, plain, plain.partition(" ")[0]
    return not patterns or any(fnmatchcase(name, pattern.lower()) for pattern in patterns for name in names)
