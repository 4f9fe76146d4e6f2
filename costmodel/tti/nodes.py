"""What each instruction is called in the tables.

A node is usually one instruction. Where IR spells one operation with several (a splat, a packed count, a minimum
written as compare and select), the node stands at the last and `covers` the others.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from costmodel.analysis.idioms import Distance, distance, extreme, packed_mask
from costmodel.ir.ops import FLOAT_INTRINSICS, INTEGER_INTRINSICS, OPS, STRIDES, Family, op
from costmodel.ir.types import I1, IntType, Type, VectorType
from costmodel.ir.values import BINARY_OPERATORS, CASTS, Argument, Constant, Details, Instruction, Local, Value
from costmodel.tables.operations import FAMILIES
from costmodel.tti.lookup import Types
from costmodel.tti.shuffles import classify_shuffle

_RENAMED = {"trunc": "ftrunc", "vector.reverse": "shuffle.reverse", "vector.splice": "shuffle.splice"}
_RENAMED |= {"experimental.vp.strided.load": "load.strided", "vector.extract": "shuffle.extract"}
_RENAMED |= {name: name for name in ("masked.load", "masked.gather")}
_EXTENDED_BY = {"sext": "signext", "zext": "zeroext"}
_METADATA_QUOTES = '!"'
_NO_NANS = frozenset({"nnan", "fast"})


@dataclass(slots=True)
class DagNode:
    name: str
    """Empty if the instruction is free."""
    types: Types = ()
    operands: Sequence[Value] = ()
    covers: tuple[Instruction, ...] = ()


FREE_NODE = DagNode("")


def made_by(value: Value, opcode: str) -> Instruction | None:
    """`value`, if it is an instruction of that opcode or intrinsic with a single use."""
    if isinstance(value, Instruction) and len(value.users) == 1 and opcode in (value.opcode, value.details.intrinsic):
        return value
    return None


def _is(value: Value, number: int) -> bool:
    return isinstance(value, Constant) and value.value == number


def _binary(instruction: Instruction) -> DagNode:
    name = instruction.opcode
    if name in ("fadd", "fsub") and not instruction.flags.isdisjoint(("contract", "fast")):
        name += ".contract"
    elif name == "and" and _is(instruction.operands[1], 1) and (parity := _parity(instruction)):
        return parity
    elif name == "mul" and instruction.operands[0] is instruction.operands[1]:
        return DagNode("square", (instruction.type,), instruction.operands[:1])
    elif name == "sub" and (difference := _distance(instruction)):
        return difference
    return DagNode(name, (instruction.type,), instruction.operands)


def _distance(root: Instruction) -> DagNode | None:
    """An absolute difference that is made directly from its two operands, by instructions that serve nothing else."""
    found: Distance[Value] | None = distance(root)
    parts = tuple(each for each in root.operands if isinstance(each, Instruction) and len(each.users) == 1)
    if found and len(parts) == len(root.operands) and all({*each.arguments} == {*found[:2]} for each in parts):
        return DagNode("sabd" if found.is_signed else "uabd", (root.type,), parts[0].arguments, parts)
    return None


def _packed_mask(value: Value) -> tuple[Value, Instruction] | None:
    """The mask and its `bitcast`, if `value` is a vector of i1 packed into an integer."""
    cast = made_by(value, "bitcast")
    return (cast.operands[0], cast) if cast and isinstance(cast.type, IntType) and packed_mask(cast) else None


def _counted_mask(value: Value) -> tuple[Value, tuple[Instruction, ...]] | None:
    """The mask and the instructions that count it, if `value` is `ctpop(bitcast mask)`."""
    if (count := made_by(value, "ctpop")) and (packed := _packed_mask(count.operands[0])):
        return packed[0], (count, packed[1])
    return None


def _parity(instruction: Instruction) -> DagNode | None:
    counted = _counted_mask(instruction.operands[0])
    return counted and DagNode("packed.parity", (counted[0].type,), counted[:1], counted[1])


def _cast(instruction: Instruction) -> DagNode:
    source = instruction.operands[0]
    if isinstance(source, Instruction) and source.opcode in ("call", "and"):
        if instruction.type == I1 and instruction.opcode == "trunc" and (parity := _parity(instruction)):
            return parity
        is_resize = instruction.opcode in ("zext", "trunc")
        if is_resize and source.intrinsic == "experimental.get.vector.length":
            return FREE_NODE
        if is_resize and (_counted_mask(source) or (source.opcode == "and" and _binary(source).covers)):
            return FREE_NODE  # The count is made in a whole register.
    if isinstance(source, Argument) and _EXTENDED_BY.get(instruction.opcode) in source.attributes:
        return DagNode("noop", (source.type,), instruction.operands)  # The caller has extended it.
    return DagNode(instruction.opcode, (source.type, instruction.type), instruction.operands)


def _compare(instruction: Instruction) -> DagNode:
    left, right = instruction.operands
    predicate = instruction.details.predicate
    if predicate in ("eq", "ne") and isinstance(right, Constant):
        if right.value in (0, -1) and (packed := _packed_mask(left)):
            return DagNode("packed.all" if right.value else "packed.any", (packed[0].type,), packed[:1], packed[1:])
        if right.value == 0 and (low_bit := made_by(left, "and")) and _binary(low_bit).covers:
            return FREE_NODE
    if predicate in ("true", "false"):
        return DagNode("const", (instruction.type,))
    if instruction.opcode == "fcmp" and predicate not in ("ord", "uno") and not _NO_NANS.isdisjoint(instruction.flags):
        predicate = ("une" if predicate[1:] == "ne" else "o" + predicate[1:]) + ".nnan"
    return DagNode(f"{instruction.opcode}.{predicate}", (left.type,), instruction.operands)


def _select(instruction: Instruction) -> DagNode:
    condition, then, otherwise = instruction.operands
    types = (instruction.type,)
    if instruction.type.scalar == I1 and condition.type == instruction.type:
        if _is(then, 1):
            return DagNode("or", types, (condition, otherwise))
        if _is(otherwise, 0):
            return DagNode("and", types, (condition, then))
    compare = made_by(condition, "icmp") or made_by(condition, "fcmp")
    if compare and compare.operands in ([then, otherwise], [otherwise, then]) and (kind := extreme(instruction)):
        if compare.opcode == "icmp":
            return DagNode(kind, types, (then, otherwise), (compare,))
        if not _NO_NANS.isdisjoint(compare.flags | instruction.flags):
            return DagNode(kind[1:] + "num.nnan", types, (then, otherwise), (compare,))
    if instruction.type.lanes > 1 and _is(then, 0):  # To keep the lanes outside a mask costs as much as those inside.
        return DagNode("select", types, (condition, otherwise, then))
    return (compare and _distance(instruction)) or DagNode("select", types, instruction.operands)


def picked_float(select: Instruction) -> DagNode | None:
    """`a > b ? a : b` on vectors of floats, or its like, where NaNs make it neither `maxnum` nor `maximum`."""
    compare = made_by(select.operands[0], "fcmp")
    if compare and compare.predicate in ("olt", "ogt") and compare.type.lanes > 1 and extreme(select):
        return DagNode("fpick", (select.type,), select.operands[1:], (compare,))
    return None


@lru_cache(maxsize=1024)
def _load(details: Details) -> DagNode:
    return _access(details, details.type, ())


def _access(details: Details, ty: Type, operands: Sequence[Value]) -> DagNode:
    name = details.opcode
    if details.ordering:
        name += ".atomic"
    elif 0 < details.align * 8 < ty.scalar.bits:
        name += ".unaligned"
    return DagNode(name, (ty,), operands)


def _lane_suffix(index: Value) -> str:
    return ".variable" if not isinstance(index, Constant) else "" if index.value else ".first"


def _insert(instruction: Instruction) -> DagNode:
    vector, element, index = instruction.operands
    in_series = made_by(vector, "insertelement") or any(user.opcode == "insertelement" for user in instruction.users)
    if in_series and isinstance(index, Constant):
        return DagNode("gather", (instruction.type,), (element,))
    return DagNode("insertelement" + _lane_suffix(index), (instruction.type,))


def _shuffle(instruction: Instruction) -> DagNode:
    first, second = instruction.operands
    mask, result = instruction.details.indices, instruction.type
    if max(mask) == 0 and (insert := made_by(first, "insertelement")) and _is(insert.operands[2], 0):
        return DagNode("splat", (result,), insert.operands[1:2], (insert,))
    stride = mask[1] - mask[0] if len(mask) > 1 else 0
    is_strided = stride in STRIDES and mask == tuple(range(mask[0], min(mask[-1] + 1, first.type.lanes), stride))
    if is_strided and (load := made_by(first, "load")):
        return DagNode(f"load.stride{stride}", (result,), (), (load,))
    if is_strided and (load := made_by(first, "masked.load")) and isinstance(load.arguments[1], Constant):
        return DagNode(f"masked.stride{stride}", (result,), (), (load,))
    if is_strided:
        return DagNode(f"shuffle.stride{stride}", (result,), (first,))
    kind, ty = classify_shuffle(mask, first.type, isinstance(second, Constant) and second.is_undefined)
    return DagNode(f"shuffle.{kind}", (ty,), (first,)) if kind else FREE_NODE


def _call(instruction: Instruction) -> DagNode:
    name, arguments = instruction.details.intrinsic, instruction.arguments
    if not name:
        return DagNode("call")
    if name.startswith(("vp.", "experimental.constrained.")) and (plain := _plain_operation(instruction)):
        return plain
    if name in ("get.active.lane.mask", "stepvector"):
        return DagNode(name.removeprefix("get.active."), (instruction.type,))
    if name == "experimental.cttz.elts":
        return DagNode("cttz.elts", (arguments[0].type,), arguments[:1])
    suffix = ".nnan" if not _NO_NANS.isdisjoint(instruction.flags) else ""
    if name == "ctpop" and (packed := _packed_mask(arguments[0])):
        return DagNode("reduce.add", (packed[0].type,), packed[:1], packed[1:])
    if name.startswith("vector.reduce.") and (name := name.removeprefix("vector.")) in OPS:
        if name in ("reduce.fadd", "reduce.fmul") and instruction.flags.isdisjoint(("reassoc", "fast")):
            suffix = ".ordered"
        return DagNode(name + suffix if name + suffix in OPS else name, (arguments[-1].type,), arguments[-1:])
    if name in ("masked.store", "masked.scatter"):
        return DagNode(name, (arguments[0].type,))
    if name in _RENAMED:
        return DagNode(_RENAMED[name], (instruction.type,), arguments[:1] if name == "trunc" else ())
    if name in INTEGER_INTRINSICS or name in FLOAT_INTRINSICS:
        return DagNode(
            name + suffix if name + suffix in OPS else name, (arguments[0].type,), arguments[: OPS[name].arity]
        )
    return DagNode("llvm." + instruction.details.intrinsic.lower(), (instruction.type,))


def _plain_operation(call: Instruction) -> DagNode | None:
    """What a length-predicated or a constrained intrinsic does. The vector length is set once, for all of them."""
    name, arguments = call.intrinsic.removeprefix("vp.").removeprefix("experimental.constrained."), call.arguments
    if name in ("load", "store"):
        ty = call.type if name == "load" else arguments[0].type
        is_plain = _is(arguments[-2], 1)
        return DagNode(
            name if is_plain else f"masked.{name}", (ty,), arguments[:1] if is_plain and name == "store" else ()
        )
    if name == "merge" and _is(arguments[0], 1):
        return None
    if name in ("select", "merge"):
        return DagNode("select", (call.type,), arguments[:3])
    if name in CASTS:
        return DagNode(name, (arguments[0].type, call.type), arguments[:1])
    if name in ("icmp", "fcmp", "fcmps"):
        predicate = f"{name[:4]}.{arguments[2].name.strip(_METADATA_QUOTES)}"
        return DagNode(predicate if predicate in OPS else FAMILIES[name[:4]], (arguments[0].type,), arguments[:2])
    if op(name).family is Family.REDUCE:
        is_ordered = f"{name}.ordered" in OPS and call.flags.isdisjoint(("reassoc", "fast"))
        return DagNode(name + ".ordered" * is_ordered, (arguments[1].type,), arguments[1:2])
    name = {"trunc": "ftrunc"}.get(name, name)
    return DagNode(name, (call.type,), arguments[: op(name).arity]) if op(name).family is Family.ARITHMETIC else None


def _plain(instruction: Instruction) -> DagNode:
    return DagNode(instruction.opcode, (instruction.type,))


def _atomic(instruction: Instruction) -> DagNode:
    return DagNode(instruction.opcode, (instruction.operands[1].type,))


NODE_OF: dict[str, Callable[[Instruction], DagNode]] = {
    **dict.fromkeys(BINARY_OPERATORS, _binary),
    **dict.fromkeys(CASTS, _cast),
    **dict.fromkeys(("icmp", "fcmp"), _compare),
    **dict.fromkeys(("call", "invoke", "callbr"), _call),
    **dict.fromkeys(("extractvalue", "insertvalue", "freeze", "va_arg"), _plain),
    **dict.fromkeys(("atomicrmw", "cmpxchg"), _atomic),
    "fneg": lambda negation: DagNode("fneg", (negation.type,), negation.operands),
    "select": _select,
    "load": lambda load: _load(load.details),
    "store": lambda store: _access(store.details, store.operands[0].type, store.operands[:1]),
    "extractelement": lambda each: DagNode("extractelement" + _lane_suffix(each.operands[1]), (each.operands[0].type,)),
    "insertelement": _insert,
    "shufflevector": _shuffle,
}
"""For all but addresses and control flow, whose prices depend on more than their operands."""


def constant_name(constant: Constant) -> str:
    """Which kind of constant it is; empty for one that takes no making, or whose making is not modelled."""
    value = constant.value
    if value is None:
        return "const.vector" if constant.elements else ""
    if value == 0:
        return "const.zero"
    if isinstance(constant.type, VectorType):
        return "const"
    if isinstance(value, float):
        # What instruction sets encode in an immediate: a few bits of mantissa and a small exponent.
        mantissa, exponent = math.frexp(value)
        return "const" if (mantissa * 32).is_integer() and -3 < exponent < 6 else "const.large"
    if abs(value) > 2048:
        return "const.large"
    return "const.pow2" if value > 1 and value & (value - 1) == 0 else "const"


def is_private(value: Local, user: Instruction, node: DagNode) -> bool:
    """Whether `node`, which stands at `user`, is all that uses `value`, and uses it once."""
    if len(value.users) == 1:
        return True
    return bool(node.covers or node.name == "square") and all(
        each is user or each in node.covers for each in value.users
    )
