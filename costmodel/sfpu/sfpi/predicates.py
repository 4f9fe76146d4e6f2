"""Refuse the uses of `v_if` that a branch cannot stand for.

On the chip `v_if` only disables lanes, and the driving core runs every statement under it. Our header makes it a
branch, under which a scalar would change, or a loop end, for some lanes only.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile

from costmodel.errors import InputError
from costmodel.sfpu.listing.expressions import Function
from costmodel.sfpu.listing.names import integer_type, unqualified
from costmodel.sfpu.listing.tokens import Token, names_in

_CLOSERS = {"v_if": "v_endif", "v_block": "v_endblock"}
_STEPS = ("++", "--")
_ASSIGNMENTS = frozenset("= += -= *= /= %= &= |= ^= <<= >>=".split())
_WHY = "the driving core does that whatever the lanes' flags, which we do not model; move it out"


def check_predicates(tokens: Sequence[Token], function: Function) -> None:
    """Of the function, and of those in the file that it names."""
    defined = list(_definitions(tokens))
    pending: list[Sequence[Token]] = [(*function.header, function.body)]
    seen = {function.name}
    while pending:
        _check(text := pending.pop(), {}, [], 0)
        names = set(names_in(text)) - seen
        seen |= names
        pending += [rest for name, *rest in defined if name.text in names]


def _definitions(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    """Each function's name, parameters and body."""
    for position, token in enumerate(tokens):
        if token.text == "{":
            is_body = position > 1 and tokens[position - 1].text == "("
            yield from [tokens[position - 2 : position + 1]] if is_body else _definitions(token.items)


def _check(tokens: Sequence[Token], outer: Mapping[str, int], around: list[Token], loop_depth: int) -> dict[str, int]:
    """`outer` has how many predicates were open at each scalar's declaration, and `loop_depth` at the loop's start."""
    scalars, opened = dict(outer), list(around)
    texts = ["", "", *(token.text for token in tokens), ""]
    for position, token in enumerate(tokens):
        earlier, before, word, after = texts[position : position + 4]
        word = unqualified(word)
        if word in _CLOSERS:
            opened.append(token)
        elif word in _CLOSERS.values():
            if len(opened) == len(around):
                raise InputError(f"{word} closes nothing", line=token.line)
            opened.pop()
        elif word.startswith("subvec_") and opened:
            raise InputError(f"{word} reads lanes that {opened[-1].text} has disabled; move it out", line=token.line)
        elif word == "{" and "[" in (before, earlier):  # A lambda.
            _check(token.items, {}, [], 0)
        elif token.items:
            is_body = word == "{" and _follows_loop(texts[: position + 2])
            inner = _check(token.items, scalars, opened, len(opened) if is_body else loop_depth)
            scalars = inner if word == "(" else scalars
        elif (word == "return" and opened) or (
            word in ("break", "continue") and len(opened) > loop_depth and not _follows_loop(texts[: position + 2])
        ):
            raise InputError(f"{word} leaves a {opened[-1].text}; {_WHY}", line=token.line)
        elif token.is_name and before.replace("::", "").isidentifier() and before not in ("else", "do", "return"):
            scalars.pop(word, None)
            if before in ("float", "double", "bool") or integer_type((before,)):
                scalars[word] = len(opened)
        elif scalars.get(word, len(opened)) < len(opened) and _is_changed(before, after):
            raise InputError(f"the scalar {word} changes under {opened[-1].text}; {_WHY}", line=token.line)
    if len(opened) > len(around):
        advice = f"add its {_CLOSERS[unqualified(opened[-1].text)]}"
        raise InputError(f"this {opened[-1].text} is never closed; {advice}", line=opened[-1].line)
    return scalars


def _is_changed(before: str, after: str) -> bool:
    return before not in (".", "->") and (after in _ASSIGNMENTS or after in _STEPS or before in _STEPS)


def _follows_loop(texts: Sequence[str]) -> bool:
    """Whether the statement that has begun is a loop, perhaps without braces, or a switch."""
    statement = takewhile(lambda text: text not in (";", "{"), reversed(texts))
    return not {"for", "while", "do", "switch"}.isdisjoint(statement)
