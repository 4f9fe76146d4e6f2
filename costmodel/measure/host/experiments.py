"""The loops that show how an instruction behaves: copies side by side, copies in a chain, and mixed with another."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from costmodel.measure.backends.operands import Flow
from costmodel.measure.host.syntax import FLAGS, GENERAL, Syntax

Body = tuple[str, ...]

_LENGTH, _LONGEST = 240, 400
"""Instructions in a loop: enough to hide its own branch, and few enough for any cache of decoded ones."""

LINKS = 16
"""Of a chain, in each trip."""

_LEAD = 8
"""How many times as long the blocker of a mix takes as its subject would alone."""


class Operand(NamedTuple):
    """One register of an instruction."""

    file: str
    is_written: bool
    is_read: bool
    is_late: bool
    """Whether it may arrive after the others, as an accumulator or the register beside a load."""


class Subject:
    """An instruction, whose registers can be chosen freely."""

    def __init__(self, line: str, syntax: Syntax, read_flow: Callable[[str], Flow]) -> None:
        self.line, self.syntax = line, syntax
        self.is_idiom = syntax.form(line).endswith("(same)")
        self.accesses_memory = syntax.accesses_memory(line)
        self._text = syntax.memory.sub("@", line) if self.accesses_memory else line
        self._address = next(iter(syntax.memory.findall(line)), "")
        if self._address and not self.accesses_memory:
            self._text = line.replace(self._address, syntax.address(line, self._address, 0, is_stored=False))
        self._registers = list(syntax.register.finditer(self._text))
        files = list(map(syntax.file, self._registers))
        apart = [syntax.results[file][files[:at].count(file)] for at, file in enumerate(files)]
        flow = read_flow(self.written(apart, is_stored=False))
        names = [
            read_flow(f"mov {(own := syntax.spelled(each, n))}, {own}").writes
            for each, n in zip(self._registers, apart, strict=True)
        ]
        self.operands = [
            Operand(file, name in flow.writes, name in flow.reads + flow.late_reads, name in flow.late_reads)
            for file, (name, *_) in zip(files, names, strict=True)
        ]
        same = [(file, each[0].lstrip("bhsdqvz")) for file, each in zip(files, self._registers, strict=True)]
        is_tying = syntax.ties(line) and self.operands and self.operands[0].is_written
        self._tied = [at for at in range(1, len(same)) if is_tying and same[at] == same[0]][:1]
        for at in self._tied:
            self.operands[0], self.operands[at] = Operand(files[0], True, True, True), Operand(files[0], *[False] * 3)
        self.sets_flags, self.reads_flags = FLAGS in flow.writes, FLAGS in flow.reads
        self.files = set(files)
        one_file = len(self.files) == 1 and not self.reads_flags
        self.is_pure = one_file and (not self.accesses_memory or len(self.operands) == 1)
        """Whether it is likely to need one kind of unit only: it keeps to one file, and only computes or accesses."""
        self.can_block = bool(self.operands) and not self.is_idiom and (self.is_pure or not self.accesses_memory)
        self.is_stored = self.accesses_memory and not any(each.is_written for each in self.operands)

    def writes(self, file: str) -> bool:
        return any(each.is_written and each.file == file for each in self.operands)

    def reads(self, file: str) -> bool:
        return any(each.is_read and each.file == file for each in self.operands)

    def names(self) -> Iterator[str]:
        """For the units that it blocks, the shortest first."""
        name = self.line.partition(" ")[0] + (".store" if self.is_stored else ".load" * self.accesses_memory)
        return (f"{name}.{number}" if number > 1 else name for number in count(1))

    def written(self, numbers: Sequence[int], copy: int = 0, *, is_stored: bool) -> str:
        chosen = iter(numbers)
        text = self.syntax.register.sub(lambda each: self.syntax.spelled(each, next(chosen)), self._text)
        if not self.accesses_memory:
            return text
        return text.replace("@", self.syntax.address(self.line, self._address, copy, is_stored=is_stored))

    def copy(self, turns: Counter[str], given: Mapping[int, int] | None = None) -> str:
        """With the next results in turn, and the `given` register for the operands at these positions."""
        sources, numbers = Counter[str](), []
        for file in {each.file for each in self.operands if each.is_written}:  # A list of results must not wrap round.
            size, needed = len(self.syntax.results[file]), sum(e.is_written and e.file == file for e in self.operands)
            turns[file] += -turns[file] % size if turns[file] % size + needed > size else 0
        for at, (file, is_written, _, _) in enumerate(self.operands):
            pool, used = (self.syntax.results[file], turns) if is_written else (self.syntax.sources[file], sources)
            numbers.append((given or {}).get(at, pool[used[file] % len(pool)]))
            used[file] += 1
        for at in self._tied:
            numbers[at] = numbers[0]
        if self.is_idiom:
            numbers[:2] = [numbers[1]] * 2
        turns["memory"] += self.accesses_memory
        return self.syntax.renewed(self.written(numbers, turns["memory"], is_stored=self.is_stored))


def side_by_side(subject: Subject, least: int = _LENGTH) -> Body:
    """Copies that wait for nothing. A whole number of turns through the results, so that none waits across trips."""
    turn = next((len(subject.syntax.results[each.file]) for each in subject.operands if each.is_written), 1)
    turns = Counter[str]()
    return tuple(subject.copy(turns) for _ in range(turn * -(-least // turn)))


def mixed(subject: Subject, cycles: float, blocker: Subject, blocker_cycles: float) -> tuple[Body, int, int]:
    """A few copies among so many of the blocker that its units set the pace. With how many there are of each."""
    each = min(_LONGEST, max(_LEAD, math.ceil(_LEAD * cycles / blocker_cycles)))
    copies, turns = max(1, round(_LENGTH / (each + 1))), Counter[str]()
    body = tuple(one.copy(turns) for _ in range(copies) for one in (subject, *[blocker] * each))
    return body, copies, copies * each


def in_turn(subjects: Sequence[Subject]) -> Body:
    """As many copies of each, which wait for nothing."""
    turns = Counter[str]()
    return tuple(each.copy(turns) for _ in range(_LENGTH // len(subjects)) for each in subjects)


def handed_on(subjects: Sequence[Subject]) -> Body:
    """Groups that wait for nothing, in which each instruction takes the result of the one before it."""
    turns, body = Counter[str](), []
    for _ in range(_LENGTH // len(subjects)):
        file, number = "", 0
        for each in subjects:
            given = {at: number for at, one in enumerate(each.operands) if one.file == file and not one.is_written}
            body.append(each.copy(turns, given))
            if file := next((one.file for one in each.operands if one.is_written), ""):
                number = each.syntax.results[file][(turns[file] - 1) % len(each.syntax.results[file])]
    return tuple(body)


class Chain(NamedTuple):
    body: Body
    crossed: tuple[str, ...]
    """The files that each link leaves for a general register, or enters from one."""
    is_late: bool
    accumulates: bool = False
    """Whether it runs through the register that each copy also writes."""


def chains(subject: Subject) -> Iterator[Chain]:
    """Copies that each wait for the last: through each operand of the result's file, or else through another file."""
    operands, results = subject.operands, subject.syntax.results
    result = next((at for at, each in enumerate(operands) if each.is_written), None)
    inputs = {at: each for at, each in enumerate(operands) if each.is_read and not subject.is_idiom}
    home = FLAGS if result is None else operands[result].file
    if result is None and (not subject.sets_flags or not inputs):
        return
    alike = {at: each for at, each in inputs.items() if each.file == home}
    for at, operand in alike.items():
        assert result is not None
        first, second = results[home][0], results[home][0 if at == result else 4]
        pair = [subject.copy(Counter(), {at: old, result: new}) for old, new in ((first, second), (second, first))]
        yield Chain(tuple(pair * (LINKS // 2)), (), operand.is_late, at == result)
    if not alike and (inputs or subject.reads_flags):
        at, operand = next(iter(inputs.items()), (-1, Operand(FLAGS, False, True, False)))
        given = {at: results[operand.file][0]} if inputs else {}
        link = [subject.copy(Counter(), given), *crossing(subject, home, 0), *crossing(subject, operand.file, 1)]
        yield Chain(tuple(link * LINKS), (home, operand.file), operand.is_late)


def crossing(near: Subject, file: str, way: int) -> list[str]:
    """From the first result of a file to the first general one (way 0), or back. It is encoded as `near` is."""
    if file == GENERAL:
        return []
    return [_in_first_results(near.syntax, near.syntax.beside(near.line, near.syntax.crossings[file][way]))]


def chase(near: Subject, file: str) -> Body:
    """Loads that each need the last for their address."""
    syntax = near.syntax
    load = _in_first_results(syntax, syntax.beside(near.line, syntax.loads[file])).format(syntax.index)
    return (load, *crossing(near, file, 0)) * LINKS


def _in_first_results(syntax: Syntax, line: str) -> str:
    return syntax.register.sub(lambda each: syntax.spelled(each, syntax.results[syntax.file(each)][0]), line)


def as_module(syntax: Syntax, bodies: Sequence[Body]) -> str:
    """The loops `@f0`, `@f1` and so on."""
    texts = ("\\0A".join(syntax.loop(body)).replace("$", "$$") for body in bodies)
    return "\n".join(
        f'define void @f{number}() naked nounwind {{\n  call void asm sideeffect "{text}", ""()\n  unreachable\n}}'
        for number, text in enumerate(texts)
    )
