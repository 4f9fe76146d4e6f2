"""Rewrite a listing's text so that it has just the SFPNOPs that it needs.

We add and delete lines, so the author's names, loops and comments survive, and read the result back to check
it. Where lines cannot say it (inside a replay's recording, a macro, or a loop on one line), the program is
written out afresh.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from costmodel.errors import InputError
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.count import Count, count
from costmodel.sfpu.listing import format_listing, format_macro, parse_listing
from costmodel.sfpu.listing.names import MACRO
from costmodel.sfpu.nops import NOP, fix_nops, gaps, is_nop, needless_nops, without_nops
from costmodel.sfpu.program import Item, Program, Repeat, executions

_ONLY_A_NOP = re.compile(r"\s*(?:sfpnop\s*(?:[;#].*)?|TTI?_SFPNOP\s*(?:\(\))?\s*;?)\s*(?://.*|/\*.*\*/\s*)?", re.I)
_COMMENT = re.compile(r"//.*|/\*.*?\*/|^\s*(?:[;#].*|\.\w.*|sfp\w*\s.*)", re.I)
_AWAITS_A_BODY = re.compile(r"(?:\)|\belse)\s*$")


@dataclass(frozen=True)
class Fix:
    """`program` is `text` read back. `edited` is false if the author's text had to be given up."""

    text: str
    program: Program
    edited: bool
    nops_before: int
    nops_after: int


def _nops_run(program: Program) -> int:
    return sum(times for instruction, times in executions(program.body) if instruction.name == NOP.name)


def _work(body: tuple[Item, ...]) -> list[object]:
    """All but the SFPNOPs. One that is added after SFPCONFIG reads back as timed, so those are left out too."""
    nodes = [node for node in without_nops(body) if isinstance(node, Repeat) or node.name != NOP.name]
    return [(replace(node, body=()), _work(node.body)) if isinstance(node, Repeat) else node for node in nodes]


def cycles_once_fixed(program: Program, chip: Chip, counted: Count) -> int:
    """With just the SFPNOPs that it needs. Where nothing interlocks, this is the figure that a latency moves."""
    return count(fix_nops(program, chip), chip).cycles if counted.hazards or counted.needless_nops else counted.cycles


def fix_listing(program: Program, chip: Chip, read: Callable[[str], Program]) -> Fix:
    """`read` parses a text as `program.text` was parsed, with the same definitions and functions."""
    wanted = fix_nops(program, chip)
    macros = bool(MACRO.search(program.text))
    incurable = len(count(wanted, chip).hazards)
    candidates = []
    for early in (False, True):
        try:
            edited = read(_edit(program, wanted, macros, early))
            if needless := needless_nops(edited, chip):
                edited = read(_apply(edited.text, set(needless), {}))
        except InputError:
            continue
        same = _work(edited.body) == _work(program.body)
        if same and len(count(edited, chip).hazards) <= incurable:
            candidates.append(edited)
    if candidates:
        best = min(candidates, key=_nops_run)
    else:
        best = parse_listing(format_listing(wanted, macros=macros), chip.architecture)
    return Fix(best.text, best, bool(candidates), _nops_run(program), _nops_run(best))


@dataclass(frozen=True)
class _Gap:
    """The lines of the SFPNOPs in a gap, how many it should have, and the lines on either side of it."""

    nop_lines: list[int]
    wanted: int
    previous: int
    next: int


def _compare(old: tuple[Item, ...], new: tuple[Item, ...], loop: Repeat | None) -> Iterator[_Gap]:
    depth = len(loop.calls) if loop else 0
    previous: Item | None = None
    for (had, node), (has, new_node) in zip(gaps(old), gaps(new), strict=True):
        # Each side as the lines of its calls and then its own. The gap is where the two part.
        before = (*previous.calls, getattr(previous, "end_line", previous.line))[depth:] if previous else ()
        after = (*node.calls, node.line)[depth:] if node else ()
        sides = before or (loop.line if loop else 0,), after or (loop.end_line if loop else 0,)
        pairs = list(zip(*sides, strict=False))
        yield _Gap([nop.line for nop in had], len(has), *next((p for p in pairs if p[0] != p[1]), pairs[-1]))
        if isinstance(node, Repeat) and isinstance(new_node, Repeat):
            yield from _compare(node.body, new_node.body, node)
        previous = node


def _edit(program: Program, wanted: Program, macros: bool, early: bool) -> str:
    """New SFPNOPs go before the line that follows their gap, or if `early` after the line before it."""
    lines = program.text.split("\n")
    deleted = {instruction.line for instruction, _ in executions(program.body) if is_nop(instruction)}
    needed: Counter[int] = Counter()
    indents: dict[int, str] = {}
    for gap in _compare(program.body, wanted.body, None):
        deleted.difference_update(gap.nop_lines[: gap.wanted])
        if (missing := gap.wanted - len(gap.nop_lines)) > 0:
            line = gap.previous + 1 if early else gap.next
            while line > 1 and lines[line - 2].lstrip().startswith("#pragma"):  # It belongs to the loop below.
                line -= 1
            needed[line] = max(needed[line], missing)
            sides = (lines[side - 1] for side in (gap.previous, gap.next))
            indents[line] = max((text[: len(text) - len(text.lstrip())] for text in sides), key=len)
    nop = format_macro(NOP) if macros else NOP.name.lower()
    return _apply(program.text, deleted, {line: [indents[line] + nop] * n for line, n in needed.items()})


def _apply(text: str, deleted: set[int], inserted: dict[int, list[str]]) -> str:
    output: list[str] = []
    awaits_a_body = False
    for number, line in enumerate(text.split("\n"), start=1):
        if awaits_a_body and (number in deleted or number in inserted):
            raise InputError("the edit would change what an `if` or a loop without braces covers")
        output += inserted.get(number, [])
        if number not in deleted:
            output.append(line)
        elif not _ONLY_A_NOP.fullmatch(line):
            raise InputError("the SFPNOP does not have a line to itself")
        if code := _COMMENT.sub("", line).strip():
            awaits_a_body = bool(_AWAITS_A_BODY.search(code)) and not MACRO.match(code)
    return "\n".join(output)
