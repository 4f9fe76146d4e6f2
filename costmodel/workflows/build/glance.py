"""A look at the text of a module, which passes over most functions without loading the parser.

It takes many functions for candidates that are none. `screening` then looks more closely.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_FUNCTION = re.compile(r'\ndefine (?!available_externally)[^@\n]*(@(?:[-\w.$]+|"[^"]*"))\(')
_CALL = re.compile(r" (?:invoke|call) (?![^@\n]*@llvm\.)")
_JOIN = re.compile(
    r"%(\S+) = (add|fadd|or|and|xor|mul|fmul|select|(?:tail )?call [^@\n]*@llvm\.(?:[su]?m[ia]|fmuladd|vec))(.*)"
)
_LOAD = re.compile(r" = load (?!ptr)(\w+)")
_NAME = re.compile(r'%([-\w.$]+|"[^"]*")')
_PHI = re.compile(r"(%\S+) = phi (.*)")
_STEP = re.compile(r"(%\S+) = (?:add|getelementptr) [^%\n]*(?:%\S+, ptr )?(%[^\s,]+), (?:i\d+ )?-?\d+(?:, !.*)?\n")
_FEWEST_TERMS = 4
_FEWEST_BITS, _FEWEST_BYTES = 15, 8
"""A loop over the bits of a word is unrolled by now."""

_MANY_BLOCKS, _MANY_CALLS, _LONG_PROGRAM = 24, 8, 1000
_LEAST_SHARE, _WEIGHT_AMONG_FEW_CALLS = 0.25, 5


class Outline(NamedTuple):
    """Of a function. Sizes are numbers of instructions."""

    symbol: str
    size: int
    blocks: int
    calls: int
    reducing: int
    """The size of its reductions, with their loops."""
    searching: int
    """That of its loops which do nothing but search."""

    @property
    def name(self) -> str:
        return self.symbol[1:].strip('"')

    @property
    def is_worth_a_trial(self) -> bool:
        """A trial costs by the size of the whole function. In one with many branches, small loops seldom repay that.

        Searches there are mostly short, and so is any loop among many calls, as in a parser. But `main` is often a
        whole program.
        """
        if self.blocks < _MANY_BLOCKS or (self.symbol == "@main" and self.size < _LONG_PROGRAM):
            return True
        weight = _WEIGHT_AMONG_FEW_CALLS if self.calls < _MANY_CALLS else 1
        return self.reducing * weight + self.searching >= self.size * _LEAST_SHARE


def worth_a_trial(found: Sequence[Outline], are_named: bool) -> tuple[list[Outline], list[str]]:
    """Those that are, and the names of the others. All are that the user has named."""
    chosen = [each for each in found if are_named or each.is_worth_a_trial]
    return chosen, [each.name for each in found if each not in chosen]


def outlines(text: str, *, any_loop: bool = False, will_inline: bool = False) -> Iterator[Outline]:
    """Of the functions that may reduce or search. With `any_loop`, every loop counts as a reduction.

    Loops that make calls do not count, unless someone `will_inline` those.
    """
    for head in _FUNCTION.finditer(text):
        body = text[head.end() : text.index("\n}\n", head.end())]
        blocks = body.split("\n\n")
        reducing, searching = sum(map(_size, filter(_has_terms, blocks))), 0
        for loop in _inner_loops(blocks, will_inline) if " = phi " in body else ():
            if any_loop or _may_reduce(loop):
                reducing += sum(_size(block) for block in loop if not _has_terms(block))
            elif _may_search(loop):
                searching += sum(map(_size, loop))
        if reducing or searching:
            yield Outline(head[1], _size(body), len(blocks), len(_CALL.findall(body)), reducing, searching)


def _size(text: str) -> int:
    """A line that is indented further is a debug record, or goes on from the line before."""
    return text.count("\n  ") - text.count("\n   ")


def _has_terms(block: str) -> bool:
    """Whether it has several elements of one type, or fields of a word, and a chain that may join them."""
    has_data = block.count(" = and ") >= _FEWEST_BITS or block.count(" = lshr ") >= _FEWEST_BYTES - 1 or "<" in block
    loads = _LOAD.findall(block)
    if not (has_data or any(loads.count(each) >= _FEWEST_TERMS for each in set(loads))):
        return False
    joins: dict[str, int] = {}
    for name, operation, operands in _JOIN.findall(block):
        joins[name] = 1 + sum(joins.get(each, 0) for each in _NAME.findall(operands)) + ("@llvm.vec" in operation)
    return max(joins.values(), default=0) >= _FEWEST_TERMS - 1


def _inner_loops(blocks: list[str], with_calls: bool) -> Iterator[list[str]]:
    """Each as its blocks, of which the header comes first."""
    named = {block.partition(":")[0]: block for block in blocks[1:]}
    able = {name for name, block in named.items() if with_calls or not _CALL.search(block)}
    before = {name: _NAME.findall(named[name], 0, named[name].find("\n")) for name in able}

    def back_from(latch: str, header: str) -> set[str]:
        """The blocks from which one comes to the latch without passing the header. Empty if it is no such loop."""
        found, pending = {header}, [latch]
        while pending:
            if (name := pending.pop()) not in able:
                return set()
            if name not in found:
                found.add(name)
                pending += before[name]
        return found

    headers = (name for name in named if name in able and len(before[name]) > 1 and " = phi " in named[name])
    loops = {header: set[str]().union(*(back_from(each, header) for each in before[header])) for header in headers}
    for header, own in loops.items():
        if own and not any(loops.get(name) for name in own - {header}):
            yield [named[header], *(named[name] for name in own - {header})]


def _may_reduce(loop: list[str]) -> bool:
    """Whether it carries more than counters from trip to trip, in a phi or in memory."""
    text = "\n".join([*loop, ""])
    steps = _STEP.findall(text)
    for phi, incoming in _PHI.findall(loop[0]):
        if not any(source == phi and f"[ {step}," in incoming for step, source in steps):
            return True
    stored = re.findall(r"\n  store .*?, ptr ([^,]+),", text)
    return any(re.search(rf" = load [^,]+, ptr {re.escape(address)},", text) for address in stored)


def _may_search(loop: list[str]) -> bool:
    """Whether a value that it loads may decide a branch out of it."""
    names, loaded = {block.partition(":")[0] for block in loop}, set[str]()
    lines = [line for block in loop for line in re.split(r"\n  (?=[^ \]])", block)[1:] if "#dbg" not in line[:6]]
    for line in lines * 2:  # The blocks are in no order.
        own = _NAME.findall(line.partition("\n    #dbg")[0])
        if line[0] == "%" and (" = load " in line or not loaded.isdisjoint(own)):
            loaded.add(own[0])
        elif line.startswith(("br i1", "switch")) and own and own[0] in loaded and not names.issuperset(own[1:]):
            return True
    return False
