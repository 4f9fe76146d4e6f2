"""IR instructions as nodes. A vector or a structure is taken apart into its words."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from costmodel.analysis.constants import folded
from costmodel.ir.addresses import steps
from costmodel.ir.constants import signed
from costmodel.ir.layout import layout_of
from costmodel.ir.meaning import as_word
from costmodel.ir.tokens import Tokens
from costmodel.ir.types import I1, VOID, IntType, StructType, Type
from costmodel.ir.values import CASTS, Argument, Constant, Instruction, Value
from costmodel.sfpu.compiler.accepted import is_bfloat, is_wide, leaves, library_function, refusal, type_problem
from costmodel.sfpu.compiler.algebra import MIN, immediate, is_const
from costmodel.sfpu.compiler.graph import Graph, Words
from costmodel.sfpu.compiler.memory import Memory, Unsupported, builtin, is_pointer
from costmodel.sfpu.compiler.scalars import Scalars
from costmodel.sfpu.compiler.shuffles import rearranged
from costmodel.sfpu.compiler.tables import look_up, table_of
from costmodel.sfpu.compiler.wide import compare, halved_factors, on_words
from costmodel.sfpu.words import WORD

_MOVE_BITS = ("select", "freeze", "bitcast", "extractelement", "insertelement", "shufflevector")
_UNCHANGED = ("expect", "expect.with.probability", "arithmetic.fence", "ssa.copy")
_LINKS = {"fmin": "minnum", "fmax": "maxnum", "fminimum": "minimum", "fmaximum": "maximum"}


def number_of(words: Words, ty: Type) -> int | None:
    """Of a scalar that is constant: its signed value, or a float's encoding."""
    if not (words and all(map(is_const, words)) and (len(words) == 1 or is_wide(ty))):
        return None
    number = sum((immediate(word) & WORD) << 32 * n for n, word in enumerate(words))
    return number if ty.scalar == I1 else signed(number, ty.bits or 32)


class Translator:
    """`operand` gives the words of an argument or an instruction."""

    def __init__(self, graph: Graph, operand: Callable[[Value], Words]) -> None:
        self.graph, self.make, self._operand = graph, graph.make, operand
        self.memory = Memory(graph)

    def words(self, value: Value, user: Instruction) -> Words:
        """An undefined value is zero."""
        if is_pointer(value) and not isinstance(value, Argument | Instruction):
            return self._refused(user, "the SFPU has no memory but Dst; pass the values as arguments", value.type)
        if not isinstance(value, Constant):
            return self._operand(value)
        if value.elements:
            return tuple(word for element in value.elements for word in self.words(element, user))
        if value.value is None and not value.is_undefined and value.name != "zeroinitializer":
            if not isinstance(value.type, StructType):
                raise refusal(user, f"the constant {value.name[:60]} is not a number")
            members = (member.split()[-1] for member in value.name.strip("<{}> ").split(","))
            return tuple(
                self.words(Tokens(text).value(ty), user)[0]
                for ty, text in zip(value.type.fields, members, strict=False)
            )
        number = as_word(value.value) if isinstance(value.value, float) else value.value or 0
        return self.constant(number >> 16 * is_bfloat(value.type), value.type)

    def constant(self, number: int, ty: Type) -> Words:
        """The number, or a float's encoding, in each element."""
        return tuple(self.graph.const(number >> 32 * n * is_wide(ty)) for n in range(len(leaves(ty))))

    def _refused(self, user: Instruction, reason: str, ty: Type) -> Words:
        self.graph.refusals[node := self.graph.unique("refused")] = refusal(user, reason)
        return (node,) * len(leaves(ty))

    def _wide(self, instruction: Instruction, problem: str) -> Words:
        """The driving core can do any operation on constants."""
        name, ty, arguments = instruction.op, instruction.type, instruction.arguments
        if not (arguments and all(isinstance(each.type, IntType) for each in (instruction, *arguments))):
            raise refusal(instruction, problem + ", and write 0.1f for 0.1" * (name == "fpext"))
        make, operands = self.make, [self.words(each, instruction) for each in arguments]
        numbers = [number_of(words, each.type) for words, each in zip(operands, arguments, strict=True)]
        if (number := folded(instruction, numbers)) is not None:
            return self.constant(number, ty)
        if factors := halved_factors(instruction):
            a, b = (self.words(each, instruction)[0] for each in factors)
            odd_part = make("mul", make("and", a, 1), make("lshr", b, 1))
            return make("add", make("mul", make("lshr", a, 1), b), odd_part), self.graph.const(0)
        bits, count = arguments[name == "select"].type.bits, len(leaves(ty))
        if name == "icmp":
            return (compare(self.graph, instruction.predicate, operands[0], operands[1], bits),)
        if len(words := on_words(self.graph, name, operands, bits, count)) < count:
            return words + self._refused(instruction, problem, ty)[len(words) :]
        return words if is_wide(ty) else (Scalars(self.graph, ty.bits).truncated(words[0]),)

    def _address(self, gep: Instruction) -> Value:
        if (found := steps(gep, layout_of(gep.block.function.module))) is None:
            raise refusal(gep, "all lanes share one address in Dst")
        address = self.make("add", self.words(gep.operands[0], gep)[0], found[1])
        for index, scale in found[0]:
            word = Scalars(self.graph, min(index.type.bits, 32)).sign_extended(self.words(index, gep)[0])
            address = self.make("add", address, self.make("mul", word, scale))
        return address

    def _access(self, instruction: Instruction) -> Words:
        *stored, (address,) = (self.words(each, instruction) for each in instruction.operands)
        ty = instruction.operands[0].type if stored else instruction.type
        if address in self.graph.refusals:
            raise self.graph.refusals[address]
        if problem := type_problem(ty) or (ty.scalar.bits not in (8, 16, 32) and f"Dst holds no {ty} values"):
            raise Unsupported(problem)
        function, size = instruction.block.function, ty.scalar.bits // 8
        words = self.memory.access(function, address, size, ty.lanes, stored[0] if stored else ())
        return () if stored else tuple(words)

    def _on_bfloats(self, name: str, instruction: Instruction, operands: list[Words]) -> Words:
        """As floats, with the result rounded to nearest even."""
        make, scalars = self.make, Scalars(self.graph, 32, instruction.flags)
        if name in ("fma", "fmuladd", "sitofp", "uitofp") or name.startswith("vector."):
            raise refusal(instruction, "a bfloat would be rounded twice; compute in float and convert the result")
        widened = [
            tuple(make("shl", word, 16) for word in words) if is_bfloat(each.type) else words
            for words, each in zip(operands, instruction.arguments, strict=True)
        ]
        lanes = zip(*widened, strict=True)
        results = [
            lane[0] if name in ("fpext", "fptrunc") else self._element(name, instruction, scalars, lane)
            for lane in lanes
        ]
        if not is_bfloat(instruction.type):
            return tuple(results)
        is_exact = name in ("fneg", "fabs", "copysign")
        return tuple(make("lshr", word if is_exact else scalars.to_bfloat(word), 16) for word in results)

    def translate(self, instruction: Instruction) -> Words:
        """Any but a phi or a terminator."""
        self.graph.origin = instruction.name or f"{instruction.block.name}:{instruction.index}"
        if table := table_of(instruction):
            index = self.words(table.position, instruction)[0]
            index = Scalars(self.graph, min(table.position.type.bits, 32)).sign_extended(index)
            index = self.make("add", index, table.offset)
            words = [table.words[immediate(index) % len(table.words)]] if is_const(index) else table.words
            return (look_up(self.graph, index, [self.graph.const(each) for each in words]),)
        try:
            if builtin(instruction):
                return self.memory.call(
                    instruction, [self.words(each, instruction)[0] for each in instruction.arguments]
                )
            if instruction.opcode in ("load", "store"):
                return self._access(instruction)
        except Unsupported as reason:
            raise refusal(instruction, str(reason)) from None
        if instruction.opcode == "getelementptr":
            return (self._address(instruction),)
        # An index into a vector is often an i64, of which the low word will do.
        typed_by = instruction.arguments[:-1] if instruction.opcode.endswith("element") else instruction.arguments
        for ty in (instruction.type, *(each.type for each in typed_by)):
            if problem := type_problem(ty):
                return self._wide(instruction, problem)
        name = {"trunc": "ftrunc"}.get(instruction.intrinsic, instruction.intrinsic)
        name = name or library_function(instruction) or instruction.opcode
        operands = [self.words(each, instruction) for each in instruction.arguments]
        if name in _UNCHANGED or name == "fake.use":
            return operands[0]
        if name == "freeze":  # Its operand's range may rest on promises that were broken.
            pairs = zip(operands[0], leaves(instruction.type), strict=True)
            return tuple(self.make("freeze" if ty.bits > 1 else "nonzero", word) for word, ty in pairs)
        if (moved := rearranged(self.graph, name, instruction, operands)) is not None:
            return moved
        if name not in _MOVE_BITS and any(is_bfloat(each.type) for each in (instruction, *instruction.arguments)):
            return self._on_bfloats(name, instruction, operands)
        typed = instruction.arguments[-1 if name == "select" else 0].type if operands else VOID
        scalars = Scalars(self.graph, typed.scalar.bits or 32, instruction.flags)
        if name.startswith("vector.reduce."):
            return (self._reduce(name.removeprefix("vector.reduce."), instruction, scalars, operands),)
        if name in ("fadd", "fsub") and (fused := self._contract(name, instruction, operands)):
            name, operands = "fmuladd", fused
        width = max(map(len, operands), default=1)
        lanes = [[words[lane % len(words)] for words in operands] for lane in range(width)]
        if name.endswith(".with.overflow"):
            return sum(zip(*(scalars.overflow(name, *lane) for lane in lanes), strict=True), ())
        return tuple(self._element(name, instruction, scalars, lane) for lane in lanes)

    def _element(self, name: str, instruction: Instruction, scalars: Scalars, operands: Sequence[Value]) -> Value:
        result = Scalars(self.graph, instruction.type.scalar.bits or 32)
        if name == "select":
            return scalars.select(*operands)
        if name == "icmp" and is_pointer(instruction.operands[0]) and not all(map(is_const, operands)):
            return self._refused(instruction, "all lanes share one address in Dst", I1)[0]
        if name in ("icmp", "fcmp"):
            return (scalars.compare if name == "icmp" else scalars.compare_floats)(instruction.predicate, *operands)
        if name in ("scmp", "ucmp"):
            return self.make("sub", *(scalars.compare(name[0] + order, *operands) for order in ("gt", "lt")))
        if name == "is.fpclass":
            return scalars.float_class(operands[0], immediate(operands[1]))
        if name in ("ptrtoint", "inttoptr", "ptrtoaddr") or (
            name == "ldexp" and instruction.arguments[1].type.bits != 32
        ):
            raise refusal(instruction, "the SFPU has no such operation")
        if name in CASTS:
            word = operands[0]
            word = word if name in ("trunc", "fptosi", "fptoui") else scalars.extended(word, name[0] == "s")
            if name == "uitofp" and "nneg" in instruction.flags:
                word = self.make("and", word, ~MIN)
            return result.truncated(self.make(name, word) if "fp" in name else word)
        node = scalars.apply(name, operands)
        if node is None:
            raise refusal(instruction, "the SFPU has no such operation")
        return node if scalars.bits > 1 or node.op in ("both", "either", "differ", "not") else result.truncated(node)

    def _contract(self, name: str, instruction: Instruction, operands: list[Words]) -> list[Words] | None:
        """The operands of one multiply-add, if the sum and a product that only it uses both allow contraction."""
        for position, product in enumerate(instruction.operands):
            if _is_contractible(product, instruction) and all(word.op == "fmul" for word in operands[position]):
                left, right = zip(*(word.arguments for word in operands[position]), strict=True)
                fused = [left, right, operands[1 - position]]
                if name == "fsub":
                    fused[2 - position] = tuple(self.make("xor", word, MIN) for word in fused[2 - position])
                return fused
        return None

    def _reduce(self, kind: str, instruction: Instruction, scalars: Scalars, operands: list[Words]) -> Value:
        terms = [word for words in operands for word in words]
        if len(operands) == 2 and terms[0].number == (MIN if kind == "fadd" else as_word(1.0)):
            del terms[0]

        def join(total: Value, term: Value) -> Value:
            if kind == "fadd" and term.op == "fmul" and _is_contractible(instruction.arguments[-1], instruction):
                return self.make("fmuladd", *term.arguments, total)
            return self._element(_LINKS.get(kind, kind), instruction, scalars, (total, term))

        return reduce(join, terms)


def _is_contractible(product: Value, user: Instruction) -> bool:
    """Whether `product` is a multiplication that only `user` uses, and both allow contraction."""
    if not isinstance(product, Instruction) or product.opcode != "fmul" or len(product.users) != 1:
        return False
    return all(each.flags & {"contract", "fast"} for each in (product, user))
