"""Prices of calls: the call, its arguments, copies of memory, and intrinsics that are no operation of their own."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import replace

from costmodel.analysis.allocation import Allocation
from costmodel.analysis.registers import RegisterFile
from costmodel.ir.layout import layout_of
from costmodel.ir.ops import BLOCK_ALIGNMENTS, BLOCK_OPERATIONS, BLOCK_SIZES, DEINTERLEAVES, INTERLEAVES
from costmodel.ir.tokens import Tokens
from costmodel.ir.types import I32, Type, VectorType, int_type, is_scalable
from costmodel.ir.values import Argument, Constant, Function, Instruction, Value
from costmodel.tables.intrinsics import naming_types
from costmodel.tti.charges import Charges
from costmodel.tti.cost import FREE, Cost, Step, total
from costmodel.tti.lanes import folded_move, like_cost

_BLOCKS = {name + suffix: name for name in BLOCK_OPERATIONS for suffix in ("", ".inline")}
_LIBRARY_FUNCTIONS = frozenset(
    "tan asin acos atan atan2 sinh cosh tanh exp10 sincos sincospi modf frexp experimental.memset.pattern".split()
)
"""Intrinsics that LLVM lowers to a call of the C library."""

_SAME_AS = {"threadlocal.address": "threadlocal", "frameaddress": "alloca.address", "stacksave": "alloca.address"}
_SAME_AS |= {
    "stackrestore": "alloca.address",
    "eh.typeid.for": "getelementptr.offset",
    "vscale": "getelementptr.offset",
    "ptrmask": "getelementptr.bytes",
}
"""Intrinsics whose code is that of another operation: one address or number put into a register."""

_VECTOR_OPERATIONS = {"vp.gather": "masked.gather", "vp.scatter": "masked.scatter", "vp.strided.store": "store"}
_VECTOR_OPERATIONS |= {"vp.reverse": "shuffle.reverse", "vp.splice": "shuffle.splice", "vp.splat": "splat"}
_VECTOR_OPERATIONS |= {"vector.insert": "shuffle.select", "vp.cttz.elts": "cttz.elts"}
_VECTOR_OPERATIONS |= dict.fromkeys(("vector.splice.left", "vector.splice.right"), "shuffle.splice")

_PARTIAL_REDUCTIONS = {f"vector.partial.reduce.{link}": link for link in ("add", "fadd")}

_INTERLEAVED = Cost(0.0, (Step("part of an interleaved load or store"),))
_INLINE_ASSEMBLY = Cost(1.0, (Step("inline assembly: assumed to be one instruction"),))
_HISTOGRAM = "experimental.vector.histogram."


def is_kernel(function: Function) -> bool:
    """A GPU's kernel has no caller, and so saves nothing."""
    return any(keyword.endswith("kernel") for keyword in function.keywords)


def stack_arguments(function: Function, registers: RegisterFile) -> dict[Argument, str]:
    """The scalar arguments that arrive on the stack, each with the kind of load that fetches it."""
    arguments = [] if is_kernel(function) else [each for each in function.arguments if "inreg" not in each.attributes]
    slot = next((each.bits for each in registers.classes if "int" in each.holds), 0)
    return {
        argument: "load" if 0 < argument.type.bits < slot else "load.adjacent"
        for argument, (_, _, on_stack) in zip(arguments, registers.places(arguments), strict=True)
        if on_stack
    }


def _alignment(attributes: tuple[str, ...]) -> int:
    return next((int(word.removeprefix("align ")) for word in attributes if word.startswith("align ")), 1)


def _block_type(size: int, alignment: int) -> Type:
    """That of the row for the next size; the largest stands for a size that is unknown, and given as -1."""
    rounded = BLOCK_SIZES[min(bisect_left(BLOCK_SIZES, size), len(BLOCK_SIZES) - 1) if size >= 0 else -1]
    element = max(each for each in BLOCK_ALIGNMENTS if each <= alignment and rounded % each == 0)
    return VectorType(int_type(8 * element), rounded // element)


def block_cost(call: Instruction, charges: Charges) -> Cost | None:
    """`memcpy`, `memmove` or `memset`. None if the back end calls the library."""
    name, length = _BLOCKS[call.intrinsic], call.operands[2]
    size = length.value if isinstance(length, Constant) and isinstance(length.value, int) else -1
    if size == 0:
        return FREE
    ty = _block_type(size, min(map(_alignment, call.details.argument_attributes[: 1 if name == "memset" else 2])))
    cost = charges.of(f"{name} of up to {ty.bits // 8} bytes, aligned to {ty.scalar.bits // 8}", name, ty)
    needs_frame = not charges.prices.of(f"frame.{name}", ty) < charges.prices.of("frame")
    return None if needs_frame and not cost.hand_written else cost


def _vector_operation(call: Instruction) -> tuple[str, *tuple[Type, ...]] | None:
    """The plain operation, with its types, behind one of the loop vectorizer's intrinsics."""
    name = call.intrinsic.removeprefix("experimental.")
    if name == "get.vector.length":
        return "copy", call.type
    vectors = [each.type for each in (call, *call.arguments) if isinstance(each.type, VectorType)]
    if not vectors:
        return None
    if name in INTERLEAVES or name in DEINTERLEAVES:
        return "shuffle.permute", vectors[0]
    if name in _PARTIAL_REDUCTIONS:
        return _PARTIAL_REDUCTIONS[name], vectors[-1]
    return (_VECTOR_OPERATIONS[name], vectors[0]) if name in _VECTOR_OPERATIONS else None


def _power_cost(call: Instruction, charges: Charges) -> Cost | None:
    """`powi` by a constant is squared and multiplied out, as in SelectionDAGBuilder's ExpandPowI."""
    exponent = call.arguments[1]
    if not isinstance(exponent, Constant) or not isinstance(power := exponent.value, int):
        return None
    products = max(0, abs(power).bit_length() + power.bit_count() - 2)
    cost = charges.prices.of("fmul", call.type).in_turn(products).because(f"a power of {power}: {products} x")
    return cost + charges.prices.of("fdiv(const)", call.type) if power < 0 else cost


def _histogram_cost(call: Instruction, charges: Charges) -> Cost:
    """Lanes may share a bucket, so ScalarizeMaskedMemIntrin updates one after the other."""
    pointers, amount = call.arguments[0].type, call.arguments[1].type
    steps = [
        ("extractelement", pointers),
        ("load", amount),
        (call.intrinsic.removeprefix(_HISTOGRAM), amount),
        ("store", amount),
    ]
    return total((charges.of("in each lane", name, ty, times=pointers.lanes), 1) for name, ty in steps).because(
        "a histogram"
    )


def _is_interleaved_access(call: Instruction) -> bool:
    """LLVM's InterleavedAccess pass makes one instruction of a scalable access and its (de)interleaving."""
    if call.intrinsic in DEINTERLEAVES and isinstance(load := call.operands[0], Instruction):
        return is_scalable(load.type) and (load.intrinsic or load.opcode).endswith("load")
    is_stored = all((user.intrinsic or user.opcode).endswith("store") for user in call.users)
    return call.intrinsic in INTERLEAVES and is_scalable(call.type) and is_stored


def intrinsic_cost(call: Instruction, name: str, charges: Charges) -> Cost | None:
    """None if it is a call, or is unknown."""
    prices, intrinsic = charges.prices, call.intrinsic
    if intrinsic == "powi" and not prices.tables.has_entries(name) and (power := _power_cost(call, charges)):
        return power
    types, gpu = naming_types(call.type, [each.type for each in call.arguments]), prices.tables.target.spec.gpu
    if gpu and not prices.tables.has_entries(name):
        found = folded_move(call, gpu) or prices.stated(name, types) or like_cost(intrinsic, gpu, prices)
        if found:
            return found
    if found := prices.intrinsic(name, types):
        return found
    if intrinsic in _BLOCKS:
        return block_cost(call, charges)
    if _is_interleaved_access(call):
        return _INTERLEAVED
    if intrinsic == "vp.merge":  # Of all lanes: the operation before it leaves the tail undisturbed.
        return replace(charges.of("the vector unit is told to keep the tail", "copy", I32), latency=0.0)
    if intrinsic.startswith(_HISTOGRAM):
        return _histogram_cost(call, charges)
    if like := _vector_operation(call):
        return charges.of(f"{name} is priced as {like[0]}", *like)
    if intrinsic in ("va_start", "va_copy"):
        return prices.of(intrinsic)
    if intrinsic in _SAME_AS:
        return charges.of(f"{name} puts one value into a register", _SAME_AS[intrinsic])
    return None


def is_known_call(intrinsic: str) -> bool:
    return intrinsic in _BLOCKS or intrinsic in _LIBRARY_FUNCTIONS


def assembly_cost(call: Instruction) -> Cost | None:
    """None unless the callee is inline assembly."""
    callee = call.operands[-1]
    if not isinstance(callee, Constant) or not callee.name.startswith("asm "):
        return None
    return _INLINE_ASSEMBLY if callee.name.split('"')[1].strip() else FREE


def _returns(call: Instruction) -> bool:
    """Whether the function returns the call's result, or nothing, right after it."""
    last = call.block.terminator
    between = call.block.instructions[call.index + 1 : -1] if last.index - call.index < 8 else [last]
    if any(not each.intrinsic.startswith(("lifetime.", "assume")) for each in between):
        return False
    result: Value = call
    if last.opcode == "br" and not last.operands:  # CodeGenPrepare copies a bare return into its predecessors.
        *phis, last = last.blocks[0].instructions[:3]
        if len(phis) > 1 or any(phi.opcode != "phi" for phi in phis):
            return False
        result = phis[0] if phis and phis[0] in call.users else call
    return last.opcode == "ret" and (not last.operands or last.operands[0] is result)


def is_tail_call(call: Instruction, registers: RegisterFile) -> bool:
    """Whether it becomes a jump: it is marked, comes last, and its stack arguments fit where the caller's came."""
    flags = call.details.flags
    if "tail" not in flags or not _returns(call):
        return "musttail" in flags
    own, passed = (
        sum(place[2] for place in registers.places(each)) for each in (call.block.function.arguments, call.arguments)
    )
    return passed <= own


class CallPricer:
    def __init__(self, function: Function, registers: RegisterFile, allocation: Allocation, first: Instruction) -> None:
        """At the `first` call, the function's own arguments are still where they arrived."""
        self._first = first
        self._registers, self._allocation, self._module = registers, allocation, function.module
        self._arrival = dict(zip(function.arguments, registers.places(function.arguments), strict=True))

    def cost(self, call: Instruction, charges: Charges, *, tail: bool) -> Cost:
        """A value that is computed for the call is computed in place, and needs no move."""
        first = call is self._first
        is_direct = call.opcode == "resume" or isinstance(call.operands[-1], Constant)
        cost = charges.prices.of("call.tail" if tail else "call" if is_direct else "call.indirect")
        arguments = call.arguments[:3] if call.intrinsic in _BLOCKS else call.arguments
        across, spilled = self._allocation.across_calls, self._allocation.spilled
        seen: set[Value] = set()
        places = self._registers.places(arguments)
        for value, place, attributes in zip(arguments, places, call.details.argument_attributes, strict=False):
            home, position, on_stack = place
            if by_value := next((word for word in attributes if word.startswith("byval(")), ""):
                cost = charges.plus(cost, self._copy_to_stack(by_value, _alignment(attributes), charges))
                continue
            arrival = self._arrival.get(value) if isinstance(value, Argument) else None
            if home is None or (arrival == place and (tail if on_stack else first or value not in across)):
                continue
            if on_stack:
                cost = charges.plus(cost, charges.of("an argument goes on the stack", "store", value.type))
            if made := charges.making("an argument is made", value, self._module):
                cost = charges.plus(cost, made)
            elif arrival and arrival[2]:
                cost = charges.plus(cost, charges.of("an argument comes from the stack", "load", value.type))
            elif on_stack or value in spilled:
                continue
            elif value in across or value in seen or (arrival and arrival != place):
                move = "copy" if isinstance(value.type, VectorType) else "argument"
                cost = charges.plus(cost, charges.of("an argument is moved into place", move, value.type))
            elif isinstance(value, Instruction) and value.opcode == "call" and not value.intrinsic:
                move = "copy" if position else "copy.result"
                cost = charges.plus(cost, charges.of("a result is moved into place", move, value.type))
            seen.add(value)
        return cost

    def _copy_to_stack(self, by_value: str, alignment: int, charges: Charges) -> Cost:
        size = layout_of(self._module).size(Tokens(by_value[6:-1], self._module.types).type())
        return charges.of("an argument is copied to the stack", "memcpy", _block_type(size, alignment))
