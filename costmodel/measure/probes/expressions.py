"""Recipes for operations and idioms on values: everything but control flow and addresses.

The probe is the idiom itself, fed as real code feeds it. What only feeds it is also compiled alone, and subtracted.
Where neighbours change the price (a chain's links, adjacent accesses), the row is the difference between few copies
and many.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from costmodel.ir.ops import CONSTANTS, Family, op
from costmodel.ir.types import (
    I1,
    I32,
    VOID,
    FloatType,
    IntType,
    StructType,
    Type,
    VectorType,
    int_type,
    is_scalable,
    short_name,
)
from costmodel.ir.values import Value
from costmodel.measure.probes.recipe import Context, Recipe
from costmodel.measure.probes.writer import FunctionText, constant, element_bytes
from costmodel.tables.operations import Operation, is_mask, typed_operands
from costmodel.tti.lookup import Types

_FEW, _MANY = 4, 8
_PLAIN_VECTOR = VectorType(I32, 4)
_APART = 3
"""Elements from one load to the next, for loads that are not adjacent."""

_NEVER_CARRY = ("shl", "lshr", "ashr", "sabd", "uabd")
_SOURCE_LANES = {"shuffle.extract": 2, "shuffle.extract.high": 2, "shuffle.concat": 0.5, "shuffle.widen": 0.5}
_RESHAPES_LOADS = ("zext", "sext", "uitofp", "sitofp", "fpext", "shuffle.", "extractelement", "reduce.", "bitcast")
"""A back end would rather load again, extended or in part, than do these; so their operand is computed."""


def _is_vector_mask(ty: Type) -> bool:
    return isinstance(ty, VectorType) and ty.scalar == I1


class Expression:
    """A probe under construction, with its baseline."""

    def __init__(self, context: Context, repeated: bool = False) -> None:
        self.context = context
        self.repeated = repeated
        self.probe = FunctionText(context)
        if repeated and (register := context.target.llvm.always_pushed):
            # Few copies and many then both have a frame, whose price does not grow with them and so cancels.
            self.probe.emit(VOID, f'call void asm sideeffect "", "~{{{register}}}"()')
        self.baseline = FunctionText(context)
        self.corrections = Recipe()
        self.copy = 0
        self._leaves = self._fed = self._constants = 0
        self.feeds_vector = False

    def next_copy(self) -> None:
        self.copy += 1
        self._leaves = 0

    def recipe(self, result: Value | None = None) -> Recipe:
        probe, baseline = self.probe.text(result), self.baseline.text()
        recipe = Recipe.of(probe, baseline if self.baseline.lines else "")
        if self.context.loop:  # Even an empty loop has work to take off, though none that lengthens a chain.
            recipe = Recipe(
                Recipe.of(probe, baseline).terms, recipe.latency_terms, probe * bool(self.probe.accumulator)
            )
        return recipe + self.corrections

    def value(self, operation: Operation, types: Types, user: str = "") -> Value:
        name, ty = operation.name, types[-1]
        if name == "_":
            return self._register(ty, user)
        if name == "shared":
            return self._argument(ty, f"shared{ty.bits}", user)
        if name == "invariant":
            self._constants += 1
            return self.probe.invariant(ty, f"k{self._constants}")
        if name == "mask":
            return self._mask(ty, ty)
        if name == "stepvector":
            return self.probe.call(ty, "llvm.stepvector" + _suffix(ty), [])
        if name == "lane.mask":
            bounds = [self.probe.argument(self.context.word, each) for each in ("index", "count")]
            return self.probe.call(ty, "llvm.get.active.lane.mask" + _suffix(ty, self.context.word), bounds)
        if name in CONSTANTS:
            self._constants += 1
            is_shift = user in ("shl", "lshr", "ashr", "fshl", "fshr")
            return constant(
                "const.pow2" if is_shift else name, ty, self._constants % (2 if is_shift else 999) - (not is_shift)
            )
        if name.startswith(("load", "masked.")):
            return self._load(name, ty)
        if name in ("splat", "gather") or name.startswith("insertelement"):
            return self._build_vector(operation, types)
        operands, typed = [], typed_operands(operation, types)
        carried = _carried_operand(operation, typed) if self.context.loop and not user else None
        for operand, below in (each for position, each in enumerate(typed) if position != carried):
            if name in _SOURCE_LANES and isinstance(ty, VectorType):
                below = (ty.with_lanes(int(ty.lanes * _SOURCE_LANES[name])),)
            elif name.startswith("shuffle.stride") and isinstance(ty, VectorType):
                below = (ty.with_lanes(_span(name, ty)),)
            if operand.name == "_" and _is_vector_mask(below[-1]):
                operands.append(self._mask(below[-1], ty))
                continue
            operands.append(self.value(operand, below, name))
        if carried is not None:
            operands.insert(carried, self.probe.carry(ty if name == "select" else operands[-1].type))
        if name.startswith("store"):
            return self._store(name, operands[0])
        if name.startswith("extractelement"):
            return self.probe.emit(ty.scalar, f"extractelement {operands[0].typed}, {self._lane(name, ty)}")
        return self.probe.apply(name, operands, ty)

    def _argument(self, ty: Type, name: str, user: str) -> Value:
        """Real code has narrow integers extended already, by a load or by the caller."""
        attribute = ""
        if isinstance(ty, IntType) and ty.bits < self.context.word.bits and op(user).extends:
            is_signed = op(user).extends == "sext" or (ty == I32 and self.context.target.llvm.signed_words)
            attribute = "signext" if is_signed else "zeroext"
        return self.probe.argument(ty, name, attribute)

    def _register(self, ty: Type, user: str) -> Value:
        """A value that is in a register anyway: an argument, or a load that has another use and so cannot fold."""
        self._fed += 1
        is_vector = isinstance(ty, VectorType)
        if not (is_vector or self.repeated or self.context.loop):  # Work on arguments would be hoisted out of a loop.
            return self._argument(ty, f"a{self._fed}", user)
        self.feeds_vector |= is_vector
        for function in (self.baseline, self.probe):
            pointer = function.argument(self.context.pointer, f"in{self._fed}" if is_vector else "in")
            step = 0 if is_vector else self._fed * _APART * 8
            value = function.load(int_type(32) if ty == I1 else ty, function.offset(pointer, step))
            if ty == I1:
                value = function.emit(I1, f"icmp slt {value.typed}, 7")
            elif user.startswith(_RESHAPES_LOADS) or is_scalable(ty):  # Loading a whole register needs no set-up.
                other = function.load(ty, function.offset(function.argument(self.context.pointer, "noise"), step))
                value = function.apply(_mixer(self.context, ty, user), [value, other], ty)
            function.keep(value)
        return value

    def _mask(self, ty: Type, user_type: Type) -> Value:
        """A mask comes from a compare, as wide as the values that it will meet, whose own price is taken off."""
        compared = ty.with_scalar(
            I32
            if user_type.scalar.bits not in (8, 16, 64) or not isinstance(user_type, VectorType)
            else int_type(user_type.scalar.bits)
        )
        compare = Operation("icmp.slt")
        self.corrections -= expression_recipe(self.context, compare, (compared,))
        return self.value(compare, (compared,), "mask")

    def _pointer(self, ty: Type, adjacent: bool, space: Type) -> Value:
        self._leaves += 1
        pointer = self.probe.argument(space, f"p{self._leaves}")
        return self.probe.offset(pointer, self.copy * element_bytes(ty) * (1 if adjacent else _APART))

    def _load(self, name: str, ty: Type) -> Value:
        probe = self.probe
        if name.startswith("masked.") and "stride" not in name:
            return self._masked(name, ty)
        pointer = self._pointer(ty, name == "load.adjacent", self.context.pointer)
        if name == "load.atomic":
            return probe.emit(ty, f"load atomic {ty}, {pointer.typed} acquire, align {element_bytes(ty)}")
        if name == "load.strided":
            size, word = element_bytes(ty), self.context.word
            arguments = [f"{pointer.type} align {size} {pointer.name}", f"{word} {size * _APART}"]
            length = probe.argument(I32, "length", "signext").typed if is_scalable(ty) else f"i32 {ty.lanes}"
            arguments += [f"{ty.with_scalar(I1)} splat (i1 true)", length]
            return probe.call(ty, "llvm.experimental.vp.strided.load" + _suffix(ty, pointer.type, word), arguments)
        if "field" in name and isinstance(ty, VectorType):
            return self._fields(ty, op(name).stride, pointer, every="fields" in name)
        if "stride" in name and isinstance(ty, VectorType):
            span, stride = ty.with_lanes(_span(name, ty)), int(name[-1])
            if name.startswith("load"):
                whole = probe.load(span, pointer)
            else:
                lanes = ", ".join(f"i1 {int(lane % stride == 0)}" for lane in range(span.lanes))
                arguments = [
                    f"{pointer.type} align {element_bytes(ty)} {pointer.name}",
                    f"{span.with_scalar(I1)} <{lanes}>",
                ]
                whole = probe.call(
                    span, "llvm.masked.load" + _suffix(span, pointer.type), [*arguments, f"{span} poison"]
                )
            return probe.shuffle([whole], range(0, span.lanes, stride))
        return probe.load(ty, pointer, 1 if name == "load.unaligned" else 0)

    def _fields(self, ty: VectorType, size: int, pointer: Value, *, every: bool) -> Value:
        """The last field of loaded records. The others are kept, if `every`."""
        probe = self.probe
        records = probe.load(ty.with_lanes(ty.lanes * size), pointer)
        wanted = range(size) if every else [size - 1]
        if ty.scalable:
            parts = probe.call(
                StructType((ty,) * size), f"llvm.vector.deinterleave{size}{_suffix(records.type)}", [records]
            )
            fields = [probe.emit(ty, f"extractvalue {parts.typed}, {at}") for at in wanted]
        else:
            fields = [probe.shuffle([records], range(at, records.type.lanes, size)) for at in wanted]
        for field in fields[:-1]:
            probe.keep(field)
        return fields[-1]

    def _masked(self, name: str, ty: Type) -> Value:
        mask = self._mask(ty.with_scalar(I1), ty)
        data = self._register(ty, name) if name in ("masked.store", "masked.scatter") else None
        pointer = self._pointer(ty, False, self.context.output)
        if name in ("masked.gather", "masked.scatter"):
            indices = self._register(ty.with_scalar(I32), name)
            pointer = self.probe.emit(
                ty.with_scalar(pointer.type), f"getelementptr {ty.scalar}, {pointer.typed}, {indices.typed}"
            )
        address = f"{pointer.type} align {element_bytes(ty)} {pointer.name}"
        callee = f"llvm.{name}{_suffix(ty, pointer.type)}"
        if data:
            return self.probe.call(VOID, callee, [data, address, mask])
        return self.probe.call(ty, callee, [address, mask, f"{ty} poison"])

    def _store(self, name: str, value: Value) -> Value:
        pointer = self._pointer(value.type, name == "store.adjacent", self.context.output)
        atomic, ordering = (" atomic", " release") if name == "store.atomic" else ("", "")
        alignment = 1 if name == "store.unaligned" else element_bytes(value.type)
        return self.probe.emit(VOID, f"store{atomic} {value.typed}, {pointer.typed}{ordering}, align {alignment}")

    def _lane(self, name: str, ty: Type) -> str:
        if name.endswith(".variable"):
            return self.probe.argument(I32, "lane").typed
        return f"i32 {0 if name.endswith('.first') else min(ty.lanes - 1, 1 + ty.lanes // 2)}"

    def _build_vector(self, operation: Operation, types: Types) -> Value:
        name, ty = operation.name, types[-1]
        vector = Value(ty, "poison")
        if name.startswith("insertelement"):
            vector = self._mask(ty, ty) if ty.scalar == I1 else self._register(ty, name)
            element = self._register(ty.scalar, "trunc")
            return self.probe.emit(ty, f"insertelement {vector.typed}, {element.typed}, {self._lane(name, ty)}")
        (operand, below), leaves = typed_operands(operation, types)[0], self._leaves
        # Floats come as arguments, last lane first: a load could go straight to a lane that is also a register.
        from_arguments = operand.name == "_" and isinstance(ty.scalar, FloatType)
        self.repeated = name == "gather" and not from_arguments
        for self.copy in range(ty.lanes if name == "gather" else 1):
            self._leaves = leaves
            lane = ty.lanes - 1 - self.copy if from_arguments and name == "gather" else self.copy
            element = self.value(operand, below, "trunc")
            vector = self.probe.emit(ty, f"insertelement {vector.typed}, {element.typed}, i32 {lane}")
        self.copy, self.repeated = 0, False
        return vector if name == "gather" else self.probe.shuffle([vector], [0] * ty.lanes)


def _carried_operand(operation: Operation, typed: Sequence[tuple[Operation, Types]]) -> int | None:
    """In a loop, the last `_` of an operation that joins values is the accumulator."""
    free = [position for position, (operand, _) in enumerate(typed) if operand.name == "_"]
    joins = op(operation.name).family is Family.ARITHMETIC and len(typed) > 1
    is_fixed = any(operand.name in (*CONSTANTS, "invariant") for operand, _ in typed)
    return free[-1] if free and joins and not is_fixed and operation.name not in _NEVER_CARRY else None


def _suffix(*types: Type) -> str:
    return "".join("." + short_name(ty) for ty in types)


def _mixer(context: Context, ty: Type, user: str) -> str:
    """An operation that leaves a value's bits unknown. Before a bitcast it must also keep the lanes apart.

    Before an extension of a whole register it must be the same instruction in the baseline, where x86 would take the
    logic of floats.
    """
    is_whole = ty.bits >= _PLAIN_VECTOR.bits and not context.target.spec.gpu
    is_exact = user == "bitcast" or (user in ("zext", "sext") and is_whole)
    return "fsub" if isinstance(ty.scalar, FloatType) else "sub" if is_exact else "xor"


def _span(name: str, ty: Type) -> int:
    """The lanes from the first to the last that an operation such as `load.stride3` takes."""
    return (ty.lanes - 1) * int(name[-1]) + 1


def _is_repeated(operation: Operation) -> bool:
    """Whether one copy would mislead: its neighbours matter, or the choice of constant does."""
    by_constant = operation.name in ("mul", "udiv", "sdiv", "urem", "srem") and Operation("const") in operation.operands
    return by_constant or operation.name.endswith((".adjacent", "shared")) or any(map(_is_repeated, operation.operands))


@lru_cache(maxsize=4096)
def expression_recipe(context: Context, operation: Operation, types: Types) -> Recipe:
    is_vector = any(isinstance(ty, VectorType) for ty in types)
    joins_condition = is_mask(operation) and operation.name in ("and", "or", "xor") and not is_vector
    if operation.name.startswith("chain.") or joins_condition:
        return (_chain(context, operation, types, _MANY) - _chain(context, operation, types, _FEW)) * (
            1 / (_MANY - _FEW)
        )
    if operation == Operation("select") and not context.loop:
        return _select(context, types[0])
    if not is_vector and _is_repeated(operation):
        many, few, one = (_copies(context, operation, types, copies) for copies in (_MANY, _FEW, 1))
        return ((many - few) * (1 / (_MANY - _FEW))).timed_by(one)
    recipe = _once(context, operation, types, is_vector)
    return recipe * (1 / types[-1].lanes) if operation.name == "gather" else recipe


def _once(context: Context, operation: Operation, types: Types, is_vector: bool) -> Recipe:
    expression = Expression(context)
    result = expression.value(operation, types)
    if _is_vector_mask(result.type) and not expression.probe.accumulator:
        # A mask has no register of its own to be kept in; it is used by a select, whose price is taken off.
        bits = types[0].scalar.bits
        selected = result.type.with_scalar(int_type(bits if bits in (8, 16, 64) else 32))
        operands = [result, *(expression.value(Operation("_"), (selected,), "select") for _ in range(2))]
        result = expression.probe.apply("select", operands, selected)
        expression.corrections -= _select(context, selected)
    elif context.loop and operation.name in ("and", "or", "xor") and not expression.probe.accumulator:
        # Where nothing shows that the lanes are integers, x86 takes the logic of floats, which has fewer ports.
        alone, other = expression.recipe(result), expression.value(Operation("_"), (result.type,), "add")
        added = expression.recipe(expression.probe.apply("add", [result, other], result.type))
        return (added - expression_recipe(context._replace(loop=False), Operation("add"), types[-1:])).timed_by(alone)
    if context.loop:
        return expression.recipe(result)
    # Setting up the vector unit is paid once for a whole expression, by the reduction that ends it.
    ends_expression = not isinstance(result.type, VectorType) and any(
        part in str(operation) for part in ("reduce.", "packed.", "bitcast(", "cttz.elts")
    )
    if is_vector:
        loaded = types[0] if operation.name == "load" and is_scalable(types[0]) else _PLAIN_VECTOR
        expression.corrections += _set_up(context, loaded) * (ends_expression - (not expression.feeds_vector))
    if ends_expression or result.type == I1 or (operation.name in CONSTANTS and not is_vector):
        return expression.recipe(result)
    if operation.name in CONSTANTS:  # A constant that is only kept is never made.
        operands = [expression.value(Operation("_"), types), result]
        combine = Operation("fdiv" if isinstance(result.type.scalar, FloatType) else "xor")
        if (
            context.target.spec.gpu
        ):  # There a constant would make either shorter, and so seem to cost less than nothing.
            combine, operands = Operation("fsub" if combine.name == "fdiv" else "sub"), operands[::-1]
        result = expression.probe.apply(combine.name, operands, result.type)
        expression.corrections += _set_up(context) - expression_recipe(context, combine, types)
    expression.probe.keep(result)
    return expression.recipe()


@lru_cache(maxsize=64)
def _set_up(context: Context, ty: Type = _PLAIN_VECTOR) -> Recipe:
    """What the first vector load costs beyond the second: `vsetvli` on RISC-V, and nothing on most targets."""
    texts = []
    function = FunctionText(context)
    for name in "pq":
        function.keep(function.load(ty, function.argument(context.pointer, name)))
        texts.append(function.text())
    return Recipe(((2, texts[0]), (-1, texts[1])))


def _copies(context: Context, operation: Operation, types: Types, copies: int) -> Recipe:
    expression = Expression(context, repeated=True)
    for _ in range(copies):
        expression.probe.keep(expression.value(operation, types))
        expression.next_copy()
    return expression.recipe()


def _chain(context: Context, operation: Operation, types: Types, terms: int) -> Recipe:
    expression = Expression(context, repeated=True)
    term, below = typed_operands(operation, types)[0]
    # A count starts from its first term, whose known bits let a back end add in a narrow type.
    if operation.name.startswith("chain.") and any(map(is_mask, (term, *term.operands))):
        result = expression.value(term, below)
        expression.next_copy()
    else:
        result = expression.probe.argument(I1 if is_mask(term) else types[-1], "start")
    for _ in range(terms - expression.copy):
        operands = [result, expression.value(term, below, operation.name.removeprefix("chain."))]
        result = expression.probe.apply(operation.name, operands, result.type)
        expression.next_copy()
    return expression.recipe(result)


@lru_cache(maxsize=1024)
def _select(context: Context, ty: Type) -> Recipe:
    """A second select on one condition, which leaves out the making of the condition."""
    compared = ty.with_scalar(int_type(ty.scalar.bits if ty.scalar.bits in (8, 16, 64) else 32))

    def selects(count: int, *, late: bool = False) -> Recipe:
        expression = Expression(context, repeated=True)
        probe = expression.probe
        condition = expression.value(Operation("icmp.slt"), (compared,), "select")
        for _ in range(max(1, count)):
            operands = [expression.value(Operation("_"), (ty,)) for _ in range(2)]
            for _ in range(3 * late):  # The operand then arrives after the condition.
                operands[0] = probe.apply("fmul" if isinstance(ty.scalar, FloatType) else "mul", operands[:1] * 2, ty)
            probe.keep(probe.apply("select", [condition, *operands], ty) if count else operands[0])
        return expression.recipe()

    def on_arguments(count: int) -> Recipe:
        """Where a select is a branch, loads would sink into its arms."""
        probe = FunctionText(context)
        condition, otherwise = probe.argument(I1, "condition", "zeroext"), probe.argument(ty, "otherwise")
        for number in range(count):
            probe.keep(probe.apply("select", [condition, probe.argument(ty, f"a{number}"), otherwise], ty))
        probe.keep(otherwise)
        return Recipe.of(probe.text())

    counted = selects if isinstance(ty, VectorType) else on_arguments
    return (counted(2) - counted(1)).timed_by(selects(1, late=True) - selects(0, late=True))
