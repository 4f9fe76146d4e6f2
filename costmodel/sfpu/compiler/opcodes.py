"""Each node as steps on virtual registers. Most instructions overwrite an operand, so each works on a copy."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

from costmodel.sfpu import isa
from costmodel.sfpu.compiler.algebra import MAX, MIN, ONE, Node
from costmodel.sfpu.compiler.chip_operations import chip_instruction
from costmodel.sfpu.compiler.code import CONST, FIRST_VIRTUAL, KEEP, LABEL, SCALAR, VERBATIM, Code, MachineOp, copy
from costmodel.sfpu.compiler.convention import REGISTERS, Convention
from costmodel.sfpu.compiler.graph import EFFECTS, Graph, Test
from costmodel.sfpu.compiler.idioms import ARITHMETIC, TEST_BITS, UNSIGNED_ORDER
from costmodel.sfpu.compiler.memory import Unsupported
from costmodel.sfpu.isa.dst import RAW
from costmodel.sfpu.isa.encoding import decode_instruction
from costmodel.sfpu.isa.floating import INDIRECT_VD
from costmodel.sfpu.program import GENERAL_REGISTERS, PROGRAMMABLE_REGISTERS, ZERO, Instruction

KEEP_FLAGS = 4
"""A mode bit of SFPIADD."""

# An instruction and its mode for each operation: those that write VD from VC alone, and those that read VD too.
_UNARY = {"abs": ("SFPABS", 0), "ctlz": ("SFPLZ", 0), "cast": ("SFPCAST", 0), "exponent": ("SFPEXEXP", 0)}
_UNARY |= {"significand": ("SFPEXMAN", 0), "mantissa": ("SFPEXMAN", 1), "addi": ("SFPIADD", KEEP_FLAGS | 1)}
_EITHER_WAY = {"add": ("SFPIADD", KEEP_FLAGS), "and": ("SFPAND", 0), "or": ("SFPOR", 0), "xor": ("SFPXOR", 0)}
_OVER_SECOND = {"sub": ("SFPIADD", KEEP_FLAGS | 2), "copysign": ("SFPSETSGN", 0)}
_WITH_CONSTANT = {
    ("xor", -1): ("SFPNOT", 0, 0),
    ("xor", MIN): ("SFPMOV", 1, 0),
    ("and", MAX): ("SFPSETSGN", 1, 0),
    ("or", MIN): ("SFPSETSGN", 1, 1),
}
_NOT_INSIDE_TESTS = ("phi", "argument", "where", "sort", "low", "high", *EFFECTS)
MAXIMUM_IN_VD = 9
"""A mode of SFPSWAP."""


def where_tests(node: Node) -> list[Test]:
    words = node.operands[:-2]
    return [Test(node.detail >> TEST_BITS * position & 7, word) for position, word in enumerate(words)]


class NodeEmitter:
    """`emit` adds the control flow."""

    def __init__(self, graph: Graph, convention: Convention, blackhole: bool, flipped: Collection[Node]) -> None:
        self.convention, self.is_blackhole, self.flipped = convention, blackhole, flipped
        self.code = Code([], [f"L{register}" for register in range(FIRST_VIRTUAL)])
        self.steps = self.code.steps
        self.first_label = len(graph.blocks)
        self.all_enabled = True
        self.homes = {node: block for block in graph.blocks for node in (*block.phis, *block.nodes)}
        self.uses = Counter(operand for node in self.homes for operand in node.operands)
        for block in graph.blocks:
            self.uses.update(test.word for test in block.tests)
            for edge in block.edges:
                self.uses.update(edge.values)
        self.remaining = self.uses.copy()
        self.ends = {(node.op, node.operands[0]): node for node in self.homes if node.op in ("low", "high")}
        self.registers: dict[Node, int] = {}
        self.arriving = {phi: self.code.fresh(phi.name) for block in graph.blocks for phi in block.phis}
        self.carried = set(self.arriving)
        self.carried.update(node for node in self.homes if node.op == "argument" and not node.detail)
        """Phis, the argument in the result's register, and the nodes that overwrite them."""
        self.block = graph.blocks[0]
        self.architecture = isa.BLACKHOLE if blackhole else isa.WORMHOLE
        self.is_narrowed = False
        """Whether a verbatim instruction has disabled lanes."""
        effects = [(node, block) for block in graph.blocks for node in block.effects if node.op in ("get", "set")]
        last_sets = {
            node.detail: math.inf if block.loop else n for n, (node, block) in enumerate(effects) if node.op == "set"
        }
        self.settled = {node for n, (node, _) in enumerate(effects) if last_sets.get(node.detail, -1) < n}
        """The reads of a register that is not written afterwards."""
        self.alike: dict[tuple[Test, ...], list[Node]] = {}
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

    def _is_private(self, node: Node) -> bool:
        """Whether it may wait until its one user needs it, under that user's predicate."""
        return self.uses[node] == 1 and node.op not in _NOT_INSIDE_TESTS

    def _tests(self, tests: Iterable[Test], label: int, holds: tuple[int, ...] = ()) -> None:
        for mode, word in tests:
            self.steps.append(
                MachineOp("SFPSETCC", vc=self._read(word), mode=mode, exits=(label,), holds=holds, comment=word.name)
            )
            self.all_enabled = False

    def _define(self, node: Node) -> int:
        self.registers[node] = self.code.fresh(f"the constant {node.detail:#x}" if node.is_const else node.name)
        return self.registers[node]

    def _compute(self, node: Node) -> None:
        if node not in self.registers:
            self._node(node)

    def _read(self, node: Node) -> int:
        self._compute(node)
        self.remaining[node] -= 1
        return self.registers[node]

    def _dies(self, node: Node) -> bool:
        """A guess, before it is read: no later step reads it, in this trip or the next."""
        return self.remaining[node] == 1 and self.homes[node].loop is self.block.loop

    def _over(self, node: Node, victim: Node, name: str, mode: int, other: Node | None = None, imm: int = 0) -> None:
        source, second = self._read(victim), self._read(other) if other else 0
        if victim in self.carried:
            self.carried.add(node)
        self.steps.append(copy(result := self._define(node), source, node.name))
        self.steps.append(MachineOp(name, result, vc=second, imm=imm, mode=mode, comment=node.name))

    def _plain(self, node: Node, name: str, mode: int = 0, imm: int = 0, **operands: Node) -> None:
        fields = {place: self._read(operand) for place, operand in operands.items()}
        step = MachineOp(name, self._define(node), imm=imm, mode=mode, comment=node.name)
        self.steps.append(step._replace(**fields))  # type: ignore[arg-type]

    def _node(self, node: Node) -> None:
        op, operands = node.op, node.operands
        if op in ("const", "scalar"):
            self.steps.append(MachineOp(CONST, self._define(node), imm=node.detail + SCALAR * (op == "scalar")))
        elif op in _UNARY:
            self._plain(node, *_UNARY[op], imm=node.detail * (op == "addi"), vc=operands[0])
        elif op in _EITHER_WAY:
            self._either_way(node)
        elif op in _OVER_SECOND:
            self._over(node, operands[1], *_OVER_SECOND[op], other=operands[0])
        elif op == "greater":
            self._over(node, operands[0], "SFPGT", 8, other=operands[1])
        elif op in ("shift", "shifti", "ashifti"):
            self._shift(node, *operands)
        elif op == "mul23":
            self._plain(node, "SFPMUL24", node.detail, va=operands[0], vb=operands[1])
            self.steps[-1] = self.steps[-1]._replace(vc=ZERO)
        else:
            getattr(self, "_" + op)(node, *operands)

    def _either_way(self, node: Node) -> None:
        a, b = node.operands
        if special := _WITH_CONSTANT.get((node.op, b.detail if b.is_const else 0)):
            self._plain(node, *special, vc=a)
            return
        victim, other = sorted((a, b), key=self._reluctance)
        if node in self.flipped:
            victim, other = other, victim
        name, mode = _EITHER_WAY[node.op]
        if self.is_blackhole and node.op in ("and", "or") and not self._dies(victim):
            self._plain(node, name, 1, vb=a, vc=b)
        else:
            self._over(node, victim, name, mode, other)

    def _reluctance(self, node: Node) -> tuple[bool, ...]:
        """To overwrite it. Where a copy is needed either way, a constant is as quickly loaded."""
        return not self._dies(node), node not in self.carried, node.is_const == self._dies(node)

    def _shift(self, node: Node, value: Node, count: Node | None = None) -> None:
        if count is None:
            mode = 1 | (ARITHMETIC if node.op == "ashifti" else 0)
            if self.is_blackhole:
                self._plain(node, "SFPSHFT", mode | 4, node.detail, vc=value)
            else:
                self._over(node, value, "SFPSHFT", mode, imm=node.detail)
        elif node.detail & ARITHMETIC:
            self._over(node, value, "SFPSHFT", ARITHMETIC, count)
        else:
            self._plain(node, "SFPSHFT2", 5, vb=value, vc=count)

    def _mad(self, node: Node, a: Node, b: Node, c: Node) -> None:
        """A constant that is a BF16 can be an immediate, if the other operand may be overwritten."""
        is_sum = a.value == ONE
        is_product = c.value == 0 and not is_sum
        constant, other = (a, b) if is_product else (b, c)
        if is_sum and c.is_const:
            constant, other = c, b
        is_immediate = constant.is_const and not constant.detail & 0xFFFF and self._dies(other) and other.op != "get"
        if is_immediate and not node.detail and (is_sum or is_product):
            self._over(node, other, "SFPMULI" if is_product else "SFPADDI", 0, imm=constant.detail >> 16 & 0xFFFF)
        else:
            name = "SFPMUL" if is_product and not node.detail else "SFPADD" if is_sum else "SFPMAD"
            self._plain(node, name, node.detail, va=a, vb=b, vc=c)

    def _sort(self, node: Node, a: Node, b: Node) -> None:
        """SFPSWAP has two negative integers backwards; and for unsigned ones, any pair with a top bit set."""
        ends = [self.ends.get((op, node)) for op in ("low", "high")]
        if (b in self.carried and not ends[1]) != (node in self.flipped):
            a, b = b, a
        if not (node.detail or all(ends)) and (limits := [each for each in (b, a) if each.op in ("const", "get")]):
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
        if node.detail:
            was_all, label = self._open(), self._label()
            self.steps.append(MachineOp("SFPSETCC", vc=low if node.detail == UNSIGNED_ORDER else high, exits=(label,)))
            mend = MachineOp("SFPSWAP", low, vc=high) if all(ends) else copy(low, high) if ends[0] else copy(high, low)
            self.steps += [mend._replace(comment=node.name), MachineOp(LABEL, imm=label)]
            self._close(was_all)

    def _where(self, node: Node, *operands: Node) -> None:
        """Selects on the same tests share them, if their operands are at hand."""
        tests = where_tests(node)
        others = [each for each in self.alike[tuple(tests)] if each is not node and each not in self.registers]
        group = [node, *(each for each in others[:REGISTERS] if all(map(self._is_near, each.operands[-2:])))]
        for each in group:
            chosen, otherwise = each.operands[-2:]
            for operand in chosen.operands if self._is_private(chosen) and chosen not in self.registers else [chosen]:
                self._compute(operand)
            source = self._read(otherwise)
            if otherwise in self.carried:
                self.carried.add(each)
            self.steps.append(copy(self._define(each), source, each.name))
        was_all, label = self._open(), self._label()
        self._tests(tests, label)
        self.remaining.subtract(test.word for test in tests for _ in group[1:])
        for each in group:
            self.steps.append(copy(self.registers[each], self._read(each.operands[-2]), each.name))
        self.steps.append(MachineOp(LABEL, imm=label))
        self._close(was_all)

    def _is_near(self, node: Node, depth: int = 2) -> bool:
        if node in self.registers:
            return True
        return (
            depth > 0 and node.op not in _NOT_INSIDE_TESTS and all(self._is_near(n, depth - 1) for n in node.operands)
        )

    def _argument(self, node: Node) -> None:
        if node.detail < REGISTERS:
            self.steps.append(copy(self._define(node), node.detail, node.name))
        else:
            address = 2 * self.convention.argument_vector(node.detail)
            self.steps.append(MachineOp("SFPLOAD", self._define(node), imm=address, mode=RAW, comment=node.name))

    def _checked(self, instruction: Instruction | None) -> Instruction:
        if instruction is None:
            raise Unsupported("amid SFPI C++ we follow no replay, and no instruction of another unit")
        if problem := isa.problem_with(instruction, self.architecture):
            raise Unsupported(problem)
        return instruction

    def _chip(self, node: Node, *operands: Node) -> None:
        meant = self._checked(chip_instruction(node.detail))
        sources = dict(zip(isa.read_places(meant), map(self._read, operands), strict=True))
        result, fixed = self._define(node), {int(place[1]): r for place, r in sources.items() if place[0] == "L"}
        step = MachineOp(
            meant.name, result, imm=meant.unsigned(16), mode=meant.mode, option=meant.option, comment=node.name
        )
        step = step._replace(**{place: r for place, r in sources.items() if place in ("va", "vb", "vc")})  # type: ignore[arg-type]
        self.steps += [copy(result, sources["vd"], node.name)] if "vd" in sources else []
        self.steps += [copy(register, source, node.name) for register, source in fixed.items()]
        if meant.name == "SFPLUTFP32" and meant.mode & INDIRECT_VD:  # Its source says 3 in L7.
            self.steps += [step._replace(vd=3, fixed_reads=tuple(fixed)), copy(result, 3, node.name)]
        else:
            self.steps.append(step._replace(fixed_reads=tuple(fixed)))

    def _access(self, node: Node, register: int) -> None:
        meant = self._checked(decode_instruction(node.detail, self.architecture))
        step = MachineOp(
            meant.name, register, imm=meant.unsigned(14), mode=meant.mode, option=meant.option, is_effect=True
        )
        self.steps.append(step._replace(comment=node.name))

    def _load(self, node: Node) -> None:
        self._access(node, self._define(node))

    def _store(self, node: Node, value: Node) -> None:
        """Through a copy, since a store of L12 or above would be taken for a template."""
        register = self._read(value)
        if value.value not in (0, ONE):
            self.steps.append(copy(self._define(node), register, node.name))
        self._access(node, self.registers.setdefault(node, register))

    def _push(self, node: Node) -> None:
        meant = replace(self._checked(decode_instruction(node.detail, self.architecture)), comment=node.name)
        if meant.name == "INCRWC":
            self.steps.append(MachineOp(meant.name, imm=meant.unsigned(4), mode=meant.mode, comment=node.name))
            return
        if meant.name == "SFPLOADMACRO":
            raise Unsupported("what SFPLOADMACRO schedules would meet instructions that a compiler chooses")
        # A write that skips some lanes keeps the old value alive.
        reads = isa.reads(meant) | (isa.writes(meant) if self.is_narrowed else frozenset())
        self.is_narrowed = meant.name != "SFPENCC" and (self.is_narrowed or isa.sets_flags(meant))
        self.steps.append(MachineOp(VERBATIM, verbatim=meant, fixed_reads=tuple(reads.intersection(GENERAL_REGISTERS))))

    def _get(self, node: Node) -> None:
        if node.detail not in GENERAL_REGISTERS and node in self.settled:
            self.registers[node] = node.detail
        else:
            self.steps.append(copy(self._define(node), node.detail, node.name))

    def _set(self, node: Node, value: Node) -> None:
        is_constant = node.detail in PROGRAMMABLE_REGISTERS
        self.steps.append(copy(0 if is_constant else node.detail, self._read(value), node.name))
        self.steps += [MachineOp("SFPCONFIG", node.detail, vc=0, comment=node.name)] * is_constant

    def _now(self, node: Node, value: Node) -> None:
        self.registers[node] = self._read(value)

    def _keep(self, node: Node, value: Node) -> None:
        self.steps.append(MachineOp(KEEP, vc=self._read(value)))

    def _result(self, node: Node, value: Node) -> None:
        register = node.detail if node.detail < REGISTERS else self._define(node)
        self.steps.append(copy(register, self._read(value), node.name))
        if node.detail >= REGISTERS:
            address = 2 * self.convention.result_vector(node.detail)
            self.steps.append(MachineOp("SFPSTORE", register, imm=address, mode=RAW, comment=node.name))
