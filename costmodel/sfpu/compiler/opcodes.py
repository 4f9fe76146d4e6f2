"""Each node as steps on virtual registers. Most instructions overwrite an operand, so each works on a copy."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from costmodel.ir.values import Value
from costmodel.sfpu import isa
from costmodel.sfpu.compiler.algebra import KEEP_FLAGS, MAX, MIN, ONE, SUBTRACT, immediate, immediates, is_const
from costmodel.sfpu.compiler.code import CONST, FIRST_VIRTUAL, KEEP, LABEL, SCALAR, VERBATIM, Code, MachineOp, copy
from costmodel.sfpu.compiler.convention import REGISTERS, Convention
from costmodel.sfpu.compiler.graph import EFFECTS, Graph, Test
from costmodel.sfpu.compiler.idioms import UNSIGNED_ORDER
from costmodel.sfpu.compiler.memory import Unsupported
from costmodel.sfpu.isa.dst import RAW
from costmodel.sfpu.isa.encoding import decode_instruction
from costmodel.sfpu.isa.floating import INDIRECT_VD
from costmodel.sfpu.program import GENERAL_REGISTERS, PROGRAMMABLE_REGISTERS, Instruction
from costmodel.sfpu.words import WORD

# An instruction and its mode for each generic operation that remains.
_ONE_WAY = {"abs": ("SFPABS", 0), "ctlz": ("SFPLZ", 0), "sub": ("SFPIADD", SUBTRACT), "copysign": ("SFPSETSGN", 0)}
_EITHER_WAY = {"add": ("SFPIADD", KEEP_FLAGS), "and": ("SFPAND", 0), "or": ("SFPOR", 0), "xor": ("SFPXOR", 0)}
_WITH_CONSTANT = {
    ("xor", -1): ("SFPNOT", 0, 0),
    ("xor", MIN): ("SFPMOV", 1, 0),
    ("and", MAX): ("SFPSETSGN", 1, 0),
    ("or", MIN): ("SFPSETSGN", 1, 1),
}
_NOT_INSIDE_TESTS = ("phi", "argument", "where", "sort", "low", "high", *EFFECTS)
MAXIMUM_IN_VD = 9
"""A mode of SFPSWAP."""


def where_tests(node: Value) -> list[Test]:
    return list(map(Test, immediates(node), node.arguments))


def _checked(instruction: Instruction | None, architecture: str) -> Instruction:
    if instruction is None:
        raise Unsupported("amid SFPI C++ we follow no replay, and no instruction of another unit")
    if problem := isa.problem_with(instruction, architecture):
        raise Unsupported(problem)
    return instruction


@lru_cache(maxsize=4096)
def _read_places(architecture: str, name: str, mode: int, imm: int, option: int) -> list[str]:
    return isa.read_places(_checked(Instruction(name, imm=imm, mode=mode, option=option), architecture))


class NodeEmitter:
    """`emit` adds the control flow."""

    def __init__(self, graph: Graph, convention: Convention, blackhole: bool, flipped: Collection[Value]) -> None:
        self.convention, self.is_blackhole, self.flipped = convention, blackhole, flipped
        self.code = Code([], [f"L{register}" for register in range(FIRST_VIRTUAL)])
        self.steps = self.code.steps
        self.first_label = len(graph.blocks)
        self.all_enabled = True
        self.homes = {node: block for block in graph.blocks for node in (*block.phis, *block.nodes)}
        self.uses = Counter(operand for node in self.homes for operand in node.arguments)
        for block in graph.blocks:
            self.uses.update(test.word for test in block.tests)
            for edge in block.edges:
                self.uses.update(edge.values)
        self.remaining = self.uses.copy()
        self.ends = {(node.op, node.arguments[0]): node for node in self.homes if node.op in ("low", "high")}
        self.registers: dict[Value, int] = {}
        self.arriving = {phi: self.code.fresh(phi.name) for block in graph.blocks for phi in block.phis}
        self.carried = set(self.arriving)
        self.carried.update(node for node in self.homes if node.op == "argument" and not immediate(node))
        """Phis, the argument in the result's register, and the nodes that overwrite them."""
        self.block = graph.blocks[0]
        self.architecture = isa.BLACKHOLE if blackhole else isa.WORMHOLE
        self.is_narrowed = False
        """Whether a verbatim instruction has disabled lanes."""
        effects = [(node, block) for block in graph.blocks for node in block.effects if node.op in ("get", "set")]
        last_sets = {
            immediate(node): math.inf if block.loop else n
            for n, (node, block) in enumerate(effects)
            if node.op == "set"
        }
        self.settled = {node for n, (node, _) in enumerate(effects) if last_sets.get(immediate(node), -1) < n}
        """The reads of a register that is not written afterwards."""
        self.alike: dict[tuple[Test, ...], list[Value]] = {}
        """The block's selects, by their tests."""

    def _open(self) -> bool:
        """The outermost scope needs no stack: it ends by enabling every lane."""
        if not self.all_enabled:
            self.steps.append(MachineOp("SFPPUSHC"))
        return self.all_enabled

    def _close(self, was_all: bool) -> None:
        self.steps.append(MachineOp("SFPENCC" if was_all else "SFPPOPC"))
        self.all_enabled = was_all

    def _label(self) -> int:
        """One that no block has."""
        return self.first_label + self.code.fresh("")

    def _is_private(self, node: Value) -> bool:
        """Whether it may wait until its one user needs it, under that user's predicate."""
        return self.uses[node] == 1 and node.op not in _NOT_INSIDE_TESTS

    def _tests(self, tests: Iterable[Test], label: int, holds: tuple[int, ...] = ()) -> None:
        for mode, word in tests:
            self.steps.append(
                MachineOp("SFPSETCC", vc=self._read(word), mode=mode, exits=(label,), holds=holds, comment=word.name)
            )
            self.all_enabled = False

    def _define(self, node: Value) -> int:
        self.registers[node] = self.code.fresh(f"the constant {immediate(node):#x}" if is_const(node) else node.name)
        return self.registers[node]

    def _compute(self, node: Value) -> None:
        if node not in self.registers:
            self._node(node)

    def _read(self, node: Value) -> int:
        self._compute(node)
        self.remaining[node] -= 1
        return self.registers[node]

    def _dies(self, node: Value) -> bool:
        """A guess, before it is read: no later step reads it, in this trip or the next."""
        return self.remaining[node] == 1 and self.homes[node].loop is self.block.loop

    def _instruction(
        self, node: Value, operands: Sequence[Value], name: str, mode: int = 0, imm: int = 0, option: int = 0
    ) -> None:
        """What it reads from VD, or from a register that it does not name, is copied there."""
        places, named, fixed = _read_places(self.architecture, name, mode, imm, option), {}, []
        sources, result = list(map(self._read, operands)), self._define(node)
        for place, operand, source in zip(places, operands, sources, strict=True):
            if place == "vd":
                self.steps.append(copy(result, source, node.name))
                self.carried.update([node] * (operand in self.carried))
            elif place[0] == "L":
                fixed.append(int(place[1]))
                self.steps.append(copy(fixed[-1], source, node.name))
            else:
                named[place] = source
        va, vb, vc = named.get("va", 0), named.get("vb", 0), named.get("vc", 0)
        step = MachineOp(name, result, va, vb, vc, imm, mode, comment=node.name, option=option, fixed_reads=(*fixed,))
        if name == "SFPLUTFP32" and mode & INDIRECT_VD:  # Its source says 3 in L7.
            self.steps += [step._replace(vd=3), copy(result, 3, node.name)]
        else:
            self.steps.append(step)

    def _node(self, node: Value) -> None:
        op, operands = node.op, node.arguments
        if op in ("", "scalar"):
            self.steps.append(MachineOp(CONST, self._define(node), imm=immediate(node) + SCALAR * (op == "scalar")))
        elif op in isa.OPERATIONS:
            self._instruction(node, operands, op, *immediates(node))
        elif op in _ONE_WAY:
            self._instruction(node, operands, *_ONE_WAY[op])
        elif op in _EITHER_WAY:
            self._either_way(node, *operands)
        else:
            getattr(self, "_" + op)(node, *operands)

    def _either_way(self, node: Value, a: Value, b: Value) -> None:
        if special := _WITH_CONSTANT.get((node.op, b.number or 0)):
            self._instruction(node, [a], *special)
            return
        victim, other = sorted((a, b), key=self._reluctance)
        if node in self.flipped:
            victim, other = other, victim
        name, mode = _EITHER_WAY[node.op]
        if self.is_blackhole and node.op in ("and", "or") and not self._dies(victim):
            self._instruction(node, [b, a], name, 1)
        else:
            self._instruction(node, [other, victim], name, mode)

    def _reluctance(self, node: Value) -> tuple[bool, ...]:
        """To overwrite it. Where a copy is needed either way, a constant is as quickly loaded."""
        return not self._dies(node), node not in self.carried, is_const(node) == self._dies(node)

    def _mad(self, node: Value, a: Value, b: Value, c: Value) -> None:
        """A constant that is a BF16 can be an immediate, if the other operand may be overwritten."""
        mode, is_sum = immediate(node), a.number == ONE
        is_product = c.number == 0 and not is_sum
        constant, other = (a, b) if is_product else (b, c)
        if is_sum and is_const(c):
            constant, other = c, b
        high, low = divmod(immediate(constant) & WORD, 1 << 16)
        is_immediate = is_const(constant) and not low and self._dies(other) and other.op != "get"
        if is_immediate and not mode and (is_sum or is_product):
            self._instruction(node, [other], "SFPMULI" if is_product else "SFPADDI", imm=high)
        else:
            name = "SFPMUL" if is_product and not mode else "SFPADD" if is_sum else "SFPMAD"
            self._instruction(node, [a, b, c], name, mode)

    def _sort(self, node: Value, a: Value, b: Value) -> None:
        """SFPSWAP has two negative integers backwards; and for unsigned ones, any pair with a top bit set."""
        order, ends = immediate(node), [self.ends.get((op, node)) for op in ("low", "high")]
        if (b in self.carried and not ends[1]) != (node in self.flipped):
            a, b = b, a
        if not (order or all(ends)) and (limits := [each for each in (b, a) if each.op in ("", "get")]):
            # The other end goes to a copy of the limit, which `constants` drops if the limit is in a constant register.
            value, end, limit = self._read(a if limits[0] is b else b), ends[0] or ends[1], self._read(limits[0])
            assert end
            self.registers[node], spare = self._define(end), self.code.fresh(node.name)
            self.steps += [copy(self.registers[end], value, node.name), copy(spare, limit, node.name)]
            self.steps.append(
                MachineOp(
                    "SFPSWAP", self.registers[end], vc=spare, mode=1 if ends[0] else MAXIMUM_IN_VD, comment=node.name
                )
            )
            return
        low, high = (self._define(end) if end else self.code.fresh(node.name) for end in ends)
        self.registers[node] = low
        self.steps += [copy(low, self._read(a), node.name), copy(high, self._read(b), node.name)]
        self.steps.append(MachineOp("SFPSWAP", low, vc=high, mode=1, comment=node.name))
        if order:
            was_all, label = self._open(), self._label()
            self.steps.append(MachineOp("SFPSETCC", vc=low if order == UNSIGNED_ORDER else high, exits=(label,)))
            mend = MachineOp("SFPSWAP", low, vc=high) if all(ends) else copy(low, high) if ends[0] else copy(high, low)
            self.steps += [mend._replace(comment=node.name), MachineOp(LABEL, imm=label)]
            self._close(was_all)

    def _where(self, node: Value, *operands: Value) -> None:
        """Selects on the same tests share them, if their operands are at hand."""
        tests = where_tests(node)
        others = [each for each in self.alike[tuple(tests)] if each is not node and each not in self.registers]
        group = [node, *(each for each in others[:REGISTERS] if all(map(self._is_near, each.arguments[-2:])))]
        for each in group:
            chosen, otherwise = each.arguments[-2:]
            for operand in chosen.arguments if self._is_private(chosen) and chosen not in self.registers else [chosen]:
                self._compute(operand)
            source = self._read(otherwise)
            if otherwise in self.carried:
                self.carried.add(each)
            self.steps.append(copy(self._define(each), source, each.name))
        was_all, label = self._open(), self._label()
        self._tests(tests, label)
        self.remaining.subtract(test.word for test in tests for _ in group[1:])
        for each in group:
            self.steps.append(copy(self.registers[each], self._read(each.arguments[-2]), each.name))
        self.steps.append(MachineOp(LABEL, imm=label))
        self._close(was_all)

    def _is_near(self, node: Value, depth: int = 2) -> bool:
        if node in self.registers:
            return True
        return (
            depth > 0 and node.op not in _NOT_INSIDE_TESTS and all(self._is_near(n, depth - 1) for n in node.arguments)
        )

    def _argument(self, node: Value) -> None:
        if immediate(node) < REGISTERS:
            self.steps.append(copy(self._define(node), immediate(node), node.name))
        else:
            address = 2 * self.convention.argument_vector(immediate(node))
            self.steps.append(MachineOp("SFPLOAD", self._define(node), imm=address, mode=RAW, comment=node.name))

    def _access(self, node: Value, register: int) -> None:
        meant = _checked(decode_instruction(immediate(node), self.architecture), self.architecture)
        step = MachineOp(
            meant.name, register, imm=meant.unsigned(14), mode=meant.mode, option=meant.option, is_effect=True
        )
        self.steps.append(step._replace(comment=node.name))

    def _load(self, node: Value) -> None:
        self._access(node, self._define(node))

    def _store(self, node: Value, value: Value) -> None:
        """Through a copy, since a store of L12 or above would be taken for a template."""
        register = self._read(value)
        if value.number not in (0, ONE):
            self.steps.append(copy(self._define(node), register, node.name))
        self._access(node, self.registers.setdefault(node, register))

    def _push(self, node: Value) -> None:
        meant = _checked(decode_instruction(immediate(node), self.architecture), self.architecture)
        if meant.name == "INCRWC":
            self.steps.append(MachineOp(meant.name, imm=meant.unsigned(4), mode=meant.mode, comment=node.name))
            return
        if meant.name == "SFPLOADMACRO":
            raise Unsupported("what SFPLOADMACRO schedules would meet instructions that a compiler chooses")
        # A write that skips some lanes keeps the old value alive.
        reads = isa.reads(meant) | (isa.writes(meant) if self.is_narrowed else frozenset())
        self.is_narrowed = meant.name != "SFPENCC" and (self.is_narrowed or isa.sets_flags(meant))
        fixed = tuple(reads.intersection(GENERAL_REGISTERS))
        self.steps.append(MachineOp(VERBATIM, verbatim=replace(meant, comment=node.name), fixed_reads=fixed))

    def _get(self, node: Value) -> None:
        if immediate(node) not in GENERAL_REGISTERS and node in self.settled:
            self.registers[node] = immediate(node)
        else:
            self.steps.append(copy(self._define(node), immediate(node), node.name))

    def _set(self, node: Value, value: Value) -> None:
        is_constant = immediate(node) in PROGRAMMABLE_REGISTERS
        self.steps.append(copy(0 if is_constant else immediate(node), self._read(value), node.name))
        self.steps += [MachineOp("SFPCONFIG", immediate(node), vc=0, comment=node.name)] * is_constant

    def _now(self, node: Value, value: Value) -> None:
        self.registers[node] = self._read(value)

    def _keep(self, node: Value, value: Value) -> None:
        self.steps.append(MachineOp(KEEP, vc=self._read(value)))

    def _result(self, node: Value, value: Value) -> None:
        register = immediate(node) if immediate(node) < REGISTERS else self._define(node)
        self.steps.append(copy(register, self._read(value), node.name))
        if immediate(node) >= REGISTERS:
            address = 2 * self.convention.result_vector(immediate(node))
            self.steps.append(MachineOp("SFPSTORE", register, imm=address, mode=RAW, comment=node.name))
