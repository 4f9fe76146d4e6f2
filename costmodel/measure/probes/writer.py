"""Writing a probe's IR: a function, and the instruction that each operation's name stands for."""

from __future__ import annotations

from collections.abc import Sequence

from costmodel.errors import InputError
from costmodel.ir.ops import FLOAT_INTRINSICS, INTEGER_INTRINSICS
from costmodel.ir.types import I1, I32, VOID, FloatType, StructType, Type, VectorType, int_type, short_name
from costmodel.ir.values import BINARY_OPERATORS, CASTS, Value
from costmodel.measure.probes.recipe import LOOP_LABEL, TRIPS, Context
from costmodel.tables.operations import is_compare

_FLAGS = {"add": "nsw ", "sub": "nsw ", "mul": "nsw ", "fmul": "contract "}
"""As C compilers write them."""


class FunctionText:
    """One function, written instruction by instruction."""

    def __init__(self, context: Context, *, over_lanes: bool = False) -> None:
        """`over_lanes` says that a loop which the back end makes of it takes one lane of the wave at a time."""
        self.context = context
        wave = context.target.spec.divergence
        self.parameters: dict[str, str] = {}
        self.lines: list[str] = []
        self.declarations: list[str] = [f"{TRIPS}{wave.lanes}"] if over_lanes and wave and not context.uniform else []
        self.before: list[str] = []
        """In a loop, what comes ahead of it."""
        self.accumulator: Value | None = None

    def argument(self, ty: Type, name: str, attribute: str = "") -> Value:
        attributes = dict.fromkeys(filter(None, [attribute, "inreg" if self.context.uniform else ""]))
        self.parameters.setdefault(name, " ".join([str(ty), *attributes, f"%{name}"]))
        return Value(ty, f"%{name}")

    def emit(self, ty: Type, instruction: str) -> Value:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"  {instruction}" if ty == VOID else f"  {name} = {instruction}")
        return Value(ty, name)

    def invariant(self, ty: Type, name: str) -> Value:
        """A splat that is made ahead of the loop."""
        scalar = self.argument(ty.scalar, name)
        self.before += [
            f"  %{name}.first = insertelement {ty} poison, {scalar.typed}, i32 0",
            f"  %{name}.all = shufflevector {ty} %{name}.first, {ty} poison, {ty.with_scalar(I32)} zeroinitializer",
        ]
        return Value(ty, f"%{name}.all")

    def carry(self, ty: Type) -> Value:
        """The result of the trip before."""
        self.accumulator = Value(ty, "%sum")
        return self.accumulator

    def label(self, name: str) -> None:
        self.lines.append(f"{name}:")

    def keep(self, value: Value) -> None:
        """Make a value exist in a register, at no cost of its own."""
        if isinstance(value.type, StructType):
            for index, member in enumerate(value.type.fields):
                self.keep(self.emit(member, f"extractvalue {value.typed}, {index}"))
        elif value.type != VOID:
            self.emit(VOID, f"call void (...) @llvm.fake.use({value.typed})")

    def call(self, result: Type, name: str, arguments: Sequence[Value | str], flags: str = "") -> Value:
        listed = ", ".join(each if isinstance(each, str) else each.typed for each in arguments)
        return self.emit(result, f"call {flags}{result} @{name}({listed})")

    def offset(self, pointer: Value, size: int) -> Value:
        if not size:
            return pointer
        return self.emit(pointer.type, f"getelementptr inbounds i8, {pointer.typed}, {self.context.word} {size}")

    def load(self, ty: Type, pointer: Value, alignment: int = 0) -> Value:
        return self.emit(ty, f"load {ty}, {pointer.typed}, align {alignment or element_bytes(ty)}")

    def _looped(self, result: Value | None) -> list[str]:
        """The store keeps loads in the loop. An accumulator is used after it, in its own domain."""
        lines, after = self.lines, []
        pointer, word = self.argument(self.context.output, "out").typed, self.argument(I32, "go", "inreg").typed
        if result and (total := self.accumulator):
            ty = total.type
            lines = [f"  %sum = phi {ty} [zeroinitializer, %entry], [{result.name}, %{LOOP_LABEL}]", *lines]
            if ty.scalar == I1:
                ty = ty.with_scalar(I32)
                after.append(f"  %wide = zext {result.typed} to {ty}")
                result = Value(ty, "%wide")
            used = f"{'fdiv' if isinstance(ty.scalar, FloatType) else 'mul'} {result.typed}, {result.name}"
            if ty.lanes > 1 and f"{result.name} = add " in lines[-1] and not self.context.target.spec.divergence:
                # Only the total of a sum's lanes matters, so a back end may add a term to any of them, as psadbw does.
                used, ty = f"call {ty.scalar} @llvm.vector.reduce.add.{short_name(ty)}({result.typed})", ty.scalar
            after += [f"  %used = {used}", f"  store {ty} %used, {pointer}, align {element_bytes(ty)}"]
        elif result:
            self.keep(result)
        lines = ["entry:", *self.before, f"  br label %{LOOP_LABEL}", f"{LOOP_LABEL}:", *lines]
        lines += [f"  store volatile {word}, {pointer}", f"  %again = icmp ne {word}, 0"]
        return [*lines, f"  br i1 %again, label %{LOOP_LABEL}, label %exit", "exit:", *after]

    def text(self, result: Value | None = None) -> str:
        lines = self.lines
        if self.context.loop:
            lines, result = self._looped(result), None
        returned = "void" if result is None else f"zeroext {I1}" if result.type == I1 else result.type
        header = f"define {returned} @probe({', '.join(self.parameters.values())}) nounwind {{"
        return "\n".join([*self.declarations, header, *lines, f"  ret {result.typed if result else 'void'}", "}"])

    def apply(self, name: str, operands: Sequence[Value], result: Type) -> Value:
        """The operation `name`. `result` matters only where the operands do not settle it."""
        first = operands[0]
        ty = first.type
        plain, _, detail = name.removeprefix("chain.").partition(".")
        if plain in BINARY_OPERATORS:
            # Only `fast` lets a chain of 16-bit floats stay in a wider type.
            flags = ("fast " if ty.scalar.bits == 16 else "contract ") if detail else _FLAGS.get(plain, "")
            return self.emit(ty, f"{plain} {flags}{first.typed}, {operands[1].name}")
        if is_compare(name):
            predicate = "fast " + detail.removesuffix(".nnan") if detail.endswith(".nnan") else detail
            return self.emit(ty.with_scalar(I1), f"{plain} {predicate} {first.typed}, {operands[1].name}")
        if name == "square":
            return self.apply("mul", [first, first], ty)
        if name == "fpick":
            return self.apply("select", [self.apply("fcmp.ogt", operands, ty), *operands], ty)
        if name in ("sabd", "uabd"):
            differences = [self.emit(ty, f"sub {a.typed}, {b.name}") for a, b in (operands, operands[::-1])]
            return self.apply("select", [self.apply(f"icmp.{name[0]}gt", operands, ty), *differences], ty)
        if name in CASTS:
            return self.emit(result, f"{name} {first.typed} to {result}")
        if name in ("fneg", "freeze", "select"):
            return self.emit(operands[-1].type, f"{name} {', '.join(each.typed for each in operands)}")
        if plain in ("reduce", "packed"):
            return self._reduce(name, first)
        if name == "cttz.elts":
            word = self.context.word
            return self.call(word, f"llvm.experimental.cttz.elts.{word}.{short_name(ty)}", [first, "i1 true"])
        if plain == "shuffle":
            return self._shuffle(detail, operands, result)
        return self._intrinsic(name.removeprefix("chain."), operands)

    def _intrinsic(self, name: str, operands: Sequence[Value]) -> Value:
        if name not in INTEGER_INTRINSICS and name not in FLOAT_INTRINSICS:
            raise InputError(f"there is no probe for {name}; give it a hand-written entry")
        ty = operands[0].type
        result = StructType((ty, ty.with_scalar(I1))) if name.endswith("overflow") else ty
        extra = ["i1 true"] if name in ("abs", "ctlz", "cttz") else []
        callee = "trunc" if name == "ftrunc" else name.removesuffix(".nnan")
        flags = "nnan ninf nsz " if name.endswith(".nnan") else ""
        return self.call(result, f"llvm.{callee}.{short_name(ty)}", [*operands, *extra], flags)

    def _reduce(self, name: str, vector: Value) -> Value:
        element = vector.type.scalar
        if element == I1 and name.startswith(("packed.", "reduce.add")) and not getattr(vector.type, "scalable", 0):
            return self._packed(name, vector)
        kind, _, detail = name.removeprefix("reduce.").partition(".")
        arguments: list[Value | str] = [vector]
        flags = "nnan ninf nsz " if detail == "nnan" else ""
        if kind in ("fadd", "fmul"):
            identity = f"{element} {'-0.0' if kind == 'fadd' else '1.0'}"
            start = (
                identity
                if not detail
                else self.carry(element)
                if self.context.loop
                else self.argument(element, "start")
            )
            arguments.insert(0, start)
            flags = "" if detail else "fast "
        return self.call(element, f"llvm.vector.reduce.{kind}.{short_name(vector.type)}", arguments, flags)

    def _packed(self, name: str, mask: Value) -> Value:
        """A reduction of i1 as InstCombine leaves it."""
        bits = self.apply("bitcast", [mask], int_type(mask.type.lanes))
        if name in ("packed.any", "packed.all"):
            test = "ne {}, 0" if name == "packed.any" else "eq {}, -1"
            return self.emit(I1, "icmp " + test.format(bits.typed))
        count = self._intrinsic("ctpop", [bits])
        result = I1 if name == "packed.parity" else I32
        if count.type == result:
            return count
        return self.apply("zext" if count.type.bits < result.bits else "trunc", [count], result)

    def _shuffle(self, kind: str, operands: Sequence[Value], result: Type) -> Value:
        lanes = result.lanes
        if kind.startswith("stride"):
            return self.shuffle(operands, range(0, operands[0].type.lanes, int(kind.removeprefix("stride"))))
        masks = {
            "broadcast": [0] * lanes,
            "reverse": range(lanes - 1, -1, -1),
            "permute": [(5 * lane + 1 + lane // 2 % 2) % lanes for lane in range(lanes)],
            "extract": range(lanes),
            "extract.high": range(lanes, 2 * lanes),
            "widen": [lane if 2 * lane < lanes else -1 for lane in range(lanes)],
            "select": [lane + lanes * (lane % 2) for lane in range(lanes)],
            "transpose": [lane - lane % 2 + lanes * (lane % 2) for lane in range(lanes)],
            "splice": range(1, lanes + 1),
            "permute2": [(5 * lane + 3 + lane // 2 % 2) % (2 * lanes) for lane in range(lanes)],
            "concat": range(lanes),
        }
        return self.shuffle(operands, list(masks[kind]))

    def shuffle(self, operands: Sequence[Value], mask: Sequence[int]) -> Value:
        source = operands[0].type
        assert isinstance(source, VectorType)
        second = operands[1].typed if len(operands) > 1 else f"{source} poison"
        listed = ", ".join("i32 poison" if index < 0 else f"i32 {index}" for index in mask)
        result = source.with_lanes(len(mask))
        spelled = f"<{listed}>" if any(mask) else "zeroinitializer"
        return self.emit(result, f"shufflevector {operands[0].typed}, {second}, {result.with_scalar(I32)} {spelled}")


def element_bytes(ty: Type) -> int:
    """The size of one element, as a power of two."""
    return 1 << max(0, -(-ty.scalar.bits // 8) - 1).bit_length()


_SMALL = (11, 23, 7, 38, 100, 13, 57, 5, 90, 29, 61, 19)


def constant(name: str, ty: Type, serial: int) -> Value:
    """A constant of the kind `name`. Successive serial numbers give different ones, as real code has."""

    def element(kind: str, number: int) -> str:
        small = _SMALL[number % len(_SMALL)] + number // len(_SMALL)
        value = {"const.zero": 0, "const.pow2": 2 << number % 5, "const.large": 4099 + 7919 * small}.get(kind, small)
        if isinstance(ty.scalar, FloatType):
            return f"{value}.25" if kind == "const.large" else f"{value % 16}.5" if value else "0.0"
        return str(value % 2 ** max(1, ty.scalar.bits - 1))

    if not isinstance(ty, VectorType):
        return Value(ty, element(name, serial))
    if name != "const.vector":
        return Value(ty, f"splat ({ty.scalar} {element(name, serial)})")
    return Value(ty, f"<{', '.join(f'{ty.scalar} {element(name, lane)}' for lane in range(ty.lanes))}>")
