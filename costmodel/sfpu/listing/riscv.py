"""Follow a compiler's assembly: run the driving core's RISC-V, and collect what it pushes.

A register holds a number, which may rest on something unknown, such as an argument that -D has not given. That is
taken as 0, with a warning, where it reaches a pushed instruction, and is an error where it decides a branch.
"""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from costmodel import limits
from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.ir.constants import signed
from costmodel.ir.meaning import fold
from costmodel.sfpu.isa.encoding import from_ttinsn
from costmodel.sfpu.listing.assembly import Assembly, Operation, parse_assembly, source_name
from costmodel.sfpu.listing.calls import Core
from costmodel.sfpu.listing.expressions import Expression, parse_list
from costmodel.sfpu.listing.tokens import nest, scan
from costmodel.sfpu.program import Note, Repeat
from costmodel.sfpu.words import WORD

STEPS = 200_000

_NAMES = "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6".split()
_REGISTERS = {**{name: name for name in _NAMES}, **{f"x{n}": name for n, name in enumerate(_NAMES)}, "fp": "s0"}
_PUSH_ADDRESS, _STACK = 0xFFE4_0000, 0xFFB0_0800
_PUSH_COMMENT = re.compile(r"Op\(0x|\d+:(?:SFP|TT)|instrn_buffer")

# Each instruction's name in IR, where that has the same meaning.
_AS_IR = {name: name for name in "add sub mul and or xor slt sgt".split()}
_AS_IR |= {"sll": "shl", "srl": "lshr", "sra": "ashr", "sltu": "ult", "sgtu": "ugt"}
_AS_IR |= {name + u: (u or "s") + name for name in ("min", "max", "div", "rem") for u in ("", "u")}


def _calculate(name: str, a: int, b: int) -> int:
    """A shift's count wraps, and a division by zero has a result."""
    result = fold(_AS_IR[name], (a, b % 32 if name in ("sll", "srl", "sra") else b), 32)
    return result if result is not None else -1 if name.startswith("div") else a


_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    **{name: partial(_calculate, name) for name in _AS_IR},
    **{f"sh{n}add": lambda a, b, n=n: (a << n) + b for n in (1, 2, 3)},
    "andn": lambda a, b: a & ~b,
    "mulh": lambda a, b: signed(a, 32) * signed(b, 32) >> 32,
    "mulhu": lambda a, b: a * b >> 32,
}
_UNARY: dict[str, Callable[[int], int]] = {
    **dict.fromkeys(("li", "mv", "la", "lla"), int),
    "lui": lambda a: a << 12,
    "neg": operator.neg,
    "not": operator.invert,
    "seqz": operator.not_,
    "snez": bool,
    "zext.b": lambda a: a & 0xFF,
    "zext.h": lambda a: a & 0xFFFF,
}
_BRANCH = re.compile(r"b(eq|ne|lt|le|gt|ge)([uz]?)")


class _Number(NamedTuple):
    word: int
    unknown: str = ""
    """What it rests on that we do not know."""


@dataclass
class _OpenLoop:
    first: int
    last: int
    starts: list[int] = field(default_factory=list)
    """Where each trip began in the output."""


class RiscV(Core):
    """`cycles` has one for each instruction that is no push, and two for a multiplication or a division."""

    from_compiler = True

    def __init__(self, architecture: str) -> None:
        super().__init__(architecture)
        self.cycles = 0
        self.visited: set[int] = set()
        self._code = Assembly()
        self._registers: dict[str, _Number] = {}
        self._memory: dict[int, _Number] = {}
        self._loop_ends: dict[int, int] = {}
        self._parsed: dict[int, tuple[Expression, ...]] = {}
        self._steps = 0
        self._is_old = False

    def run_assembly(self, text: str, functions: Sequence[str]) -> None:
        code = self._code = parse_assembly(text)
        self._is_old = bool(re.search(r"(?mi)\bsfpstore\s+\d|GCC: .* 1[0-2]\.\d+\.\d", text))
        self.names_in_headers.update(_NAMES)
        self.is_called = bool(code.functions)
        for position, each in enumerate(code.operations):
            if (each.mnemonic == "j" or _BRANCH.fullmatch(each.mnemonic)) and each.operands:
                target = code.position(each.operands[-1], position)
                if target is not None and target <= position and self._end_of(target) > position:
                    self._loop_ends[target] = position
        for start in [self._entry(name) for name in functions] or [self._only_entry()]:
            given = {name: _Number(n & WORD) for name, n in self.given.items() if isinstance(n, int) and name in _NAMES}
            self._registers = {"sp": _Number(_STACK), **given}
            self._function(start)

    def _end_of(self, position: int) -> int:
        return min((at for at in self._code.functions.values() if at > position), default=len(self._code.operations))

    def _entry(self, name: str) -> int:
        functions = self._code.functions
        found = [name] if name in functions else [each for each in functions if source_name(each) == name]
        if len(found) == 1:
            return functions[found[0]]
        if found:
            raise InputError(f"{len(found)} functions are called {excerpt(name)}; choose from {', '.join(found)}")
        raise InputError(f"the file has no function {excerpt(name)}{did_you_mean(name, map(source_name, functions))}")

    def _only_entry(self) -> int:
        code = self._code
        calls = (each for each in code.operations if each.mnemonic in ("call", "tail", "jal") and each.operands)
        called = {code.position(each.operands[-1], 0) for each in calls}
        roots = [name for name, position in code.functions.items() if position not in called]
        if len(roots) > 1:
            names = ", ".join(list(dict.fromkeys(map(source_name, roots)))[:30])
            raise InputError(f"there are {len(roots)} functions here; choose with --function from {names}")
        return code.functions[roots[0]] if roots else 0

    def _function(self, position: int | None) -> None:
        loops: list[_OpenLoop] = []
        end = self._end_of(position or 0)
        while position is not None and position < end:
            while loops and not loops[-1].first <= position <= loops[-1].last:
                self._close(loops.pop())
            if position in self._loop_ends:
                while any(loop.first == position for loop in loops[:-1]):
                    self._close(loops.pop())
                if not loops or loops[-1].first != position:
                    loops.append(_OpenLoop(position, self._loop_ends[position]))
                loops[-1].starts.append(len(self.output))
            operation = self._code.operations[position]
            self.line, self._steps = operation.line, self._steps + 1
            self.visited.add(position)
            try:
                if self._steps > STEPS:
                    raise InputError(f"the driving core has run {STEPS:,} instructions and is not done")
                onward = self._operate_core(operation, position)
            except InputError as error:
                error.line = error.line or operation.line
                raise
            if onward not in (None, position + 1):
                end = self._end_of(onward or 0)
            position = onward
        while loops:
            self._close(loops.pop())

    def _close(self, loop: _OpenLoop) -> None:
        trips = [body for a, b in pairwise((*loop.starts, len(self.output))) if (body := tuple(self.output[a:b]))]
        if len(trips) > 1:
            differ = any(trip != trips[0] for trip in trips)
            body = tuple(self.output[loop.starts[0] :]) if differ else trips[0]
            lines = self._code.operations[loop.first].line, self._code.operations[loop.last].line
            self.output[loop.starts[0] :] = [Repeat(len(trips), body, None, differ, *lines, self._calls)]

    def _operate_core(self, operation: Operation, position: int) -> int | None:
        """Gives the position that comes next, or None at the function's end."""
        _, name, arguments, comment = operation
        if name.startswith(("sfp", "tt", ".")):
            self._coprocessor(name, position)
            return position + 1
        self.cycles += 2 if name.startswith(("mul", "div", "rem")) else 1
        plain = name if name in _ARITHMETIC else re.sub(r"i(u?)$", r"\1", name)
        match name, arguments:
            case ("ret", []) | ("jr", ["ra"]):
                return None
            case ("nop" | "fence", _):
                pass
            case ("j" | "tail", [label]):
                return self._target(label, position)
            case ("call" | "jal", [*_, label]):
                self._call(self._target(label, position))
            case (_, [*sides, label]) if (branch := _BRANCH.fullmatch(name)) and len(sides) == 2 - (branch[2] == "z"):
                return self._target(label, position) if self._compare(branch, sides) else position + 1
            case ("sw" | "sh" | "sb", [source, address, *_]):
                self._store(name, self._read(source), self._address(address), comment)
            case ("lw" | "lh" | "lhu" | "lb" | "lbu", [to, address]):
                self._write(to, self._load(name, self._address(address), comment))
            case (_, [to, source]) if name in _UNARY:
                word, unknown = self._read(source)
                self._write(to, _Number(_UNARY[name](word), unknown))
            case (_, [to, left, right]) if plain in _ARITHMETIC:
                a, b = self._read(left), self._read(right)
                self._write(to, _Number(_ARITHMETIC[plain](a.word, b.word), a.unknown or b.unknown))
            case (_, [to, *_]) if to in _REGISTERS and not name.startswith(("j", "b")):
                self._write(to, _Number(0, f"the result of {name} (line {self.line})"))
            case _:
                raise InputError(f"cannot follow {excerpt(' '.join([name, *arguments]))}")
        return position + 1

    def _coprocessor(self, name: str, position: int) -> None:
        if position not in self._parsed:
            words = self._code.operations[position].operands
            if name == "sfpstochrnd" and len(words) == 6 and self._is_old:  # The immediate used to come last.
                words = [*words[:3], words[5], *words[3:5]]
            tokens = nest(token for line in scan(f"({', '.join(words)})") for token in line.tokens)
            self._parsed[position] = parse_list(tokens[0].items, 0) if len(tokens) == 1 else ()
        arguments = self._parsed[position]
        if name == "ttinsn" or name.startswith("."):
            for word in map(self.integer, arguments[-1:] if name == ".insn" else arguments):
                self.push_word(word if name.endswith("ttinsn") else from_ttinsn(word))
        else:
            self.assemble(name, arguments)

    def _target(self, label: str, position: int) -> int:
        if (found := self._code.position(label, position)) is None:
            raise InputError(f"{excerpt(label)} is not defined in this file, so we cannot say what it issues")
        return found

    def _call(self, start: int) -> None:
        if len(self._calls) >= limits.NESTING // 2:
            raise InputError(f"calls nest more than {limits.NESTING // 2} deep")
        self._calls += (self.line,)
        self._function(start)
        self._calls = self._calls[:-1]

    def _compare(self, branch: re.Match[str], sides: list[str]) -> bool:
        numbers = [*map(self._read, sides), _Number(0)][:2]
        for unknown in filter(None, (number.unknown for number in numbers)):
            advice = f"; give it with -D {unknown}=VALUE" if unknown in _NAMES else ""
            raise InputError(f"this branch depends on {unknown}, which has no value{advice}")
        return bool(
            getattr(operator, branch[1])(*(n.word if branch[2] == "u" else signed(n.word, 32) for n in numbers))
        )

    def _read(self, operand: str) -> _Number:
        if name := _REGISTERS.get(operand):
            return _Number(0) if name == "zero" else self._registers.get(name, _Number(0, name))
        if "instrn_buffer" in operand:
            return _Number({"%hi": _PUSH_ADDRESS >> 12, "%lo": 0}.get(operand[:3], _PUSH_ADDRESS))
        try:
            return _Number(int(operand or "0", 0) & WORD)
        except ValueError:
            return _Number(0, f"the address {operand}")

    def _write(self, register: str, number: _Number) -> None:
        if register not in _REGISTERS:
            raise InputError(f"there is no register {excerpt(register)}")
        self._registers[_REGISTERS[register]] = _Number(number.word & WORD, number.unknown)

    def _address(self, operand: str) -> _Number:
        parts = re.fullmatch(r"(.*)\((\w+)\)", operand)
        offset, base = map(self._read, parts.groups() if parts else (operand, "zero"))
        return _Number(offset.word + base.word & WORD, offset.unknown or base.unknown)

    def _load(self, name: str, address: _Number, comment: str) -> _Number:
        if address == _Number(_PUSH_ADDRESS) or "instrn_buffer" in comment:  # The variable that points there.
            return _Number(_PUSH_ADDRESS)
        held = self._memory.get(address.word) if name == "lw" and not address.unknown else None
        return held or _Number(0, f"what line {self.line} loads")

    def _store(self, name: str, value: _Number, address: _Number, comment: str) -> None:
        if name == "sw" and (address == _Number(_PUSH_ADDRESS) or _PUSH_COMMENT.search(comment)):
            if value.unknown:
                advice = f"; give it with -D {value.unknown}=VALUE" if value.unknown in _NAMES else ""
                self.warnings.append(Note(self.line, f"this instruction takes {value.unknown} as 0{advice}"))
            self.cycles -= 1
            self.push_word(value.word)
        elif address.unknown:
            self.warnings.append(
                Note(self.line, f"this store's address rests on {address.unknown}; we take it as no push")
            )
        elif name == "sw":
            self._memory[address.word] = value
        else:
            self._memory.pop(address.word & ~3, None)
