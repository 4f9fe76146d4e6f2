"""Find a function's reductions across lanes. Those made of shuffles are in `chains`; the other kinds are here."""

from __future__ import annotations

import re
from collections.abc import Iterator

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.sources import largest_group
from costmodel.ir.types import FloatType, PointerType
from costmodel.ir.values import ConstantExpression, Function, Instruction, Value
from costmodel.tables.target import Target
from costmodel.tti.atomics import has_one_lane
from costmodel.vectorize.reduction.kinds import REDUCTION_OF
from costmodel.vectorize.wave.chains import Chains
from costmodel.vectorize.wave.lanes import Wave
from costmodel.vectorize.wave.site import SELECTION, Form, Refusal, WaveSite, link_of, may_reorder

OPERATORS = {"min": "smin", "max": "smax", "fmin": "minnum", "fmax": "maxnum"}
OPERATORS |= {name: name for name in ("add", "and", "or", "xor", "umin", "umax", "fadd")}
"""By their names in `atomicrmw` and in `llvm.amdgcn.wave.reduce`."""

_LIBRARY = re.compile(
    r"_Z\d+sub_group_(?:non_uniform_)?reduce_(?P<op>[a-z]+?)(?:(?P<unsigned>[htjm])|[csilfd]|Dh)"
    r"|__ockl_wfred_(?P<name>[a-z]+)_(?P<type>[iuf])\d+"
)
_ORDERED = "it would add the floats in another order, and the function's flags do not allow that"


def find_sites(function: Function, target: Target) -> tuple[list[WaveSite], list[Refusal]]:
    """Each in the order of the text."""
    wave = Wave(function, target)
    found = [*Chains(wave).find(), *_trees(wave)]
    for each in (each for block in control_flow(function).nest.order for each in block.instructions):
        if one := _atomic(each, wave) if each.opcode == "atomicrmw" else each.opcode == "call" and _call(each, wave):
            found.append(one)
    found.sort(key=lambda each: (each.root if isinstance(each, WaveSite) else each.at).line)
    return [each for each in found if isinstance(each, WaveSite)], [each for each in found if isinstance(each, Refusal)]


def _allows_any_order(op: str, function: Function) -> bool:
    """An atomic has no flags, so those of the function's other sums speak for it."""
    sums = [each for each in function.instructions() if each.opcode in ("fadd", "fsub", "fmul")]
    is_relaxed = function.attributes.get("unsafe-fp-math") == "true" or (sums and all(map(may_reorder, sums)))
    return op != "fadd" or bool(is_relaxed)


def _whole(root: Instruction, wave: Wave, op: str, value: Value, form: Form, obstacle: str) -> WaveSite:
    is_full = wave.active_sets(root.block) == [wave.everyone]
    return WaveSite(wave, root, op, value.type, wave.size, form, value, (root,), obstacle=obstacle, is_full=is_full)


def _call(call: Instruction, wave: Wave) -> WaveSite | Refusal | None:
    if call.op == "ctpop" and isinstance(vote := call.arguments[0], Instruction):
        vote = vote.operands[0] if vote.opcode in ("zext", "trunc") else vote
        if isinstance(vote, Instruction) and vote.op == "amdgcn.ballot" and vote.arguments[0].number is None:
            body = tuple(
                dict.fromkeys(each for each in (vote, call.arguments[0], call) if isinstance(each, Instruction))
            )
            lanes = min(wave.size, call.type.bits)
            return WaveSite(
                wave,
                call,
                "add",
                call.type,
                lanes,
                "ballot",
                vote.arguments[0],
                body,
                obstacle="a ballot is never replaced",
            )
    if call.op.startswith("amdgcn.wave.reduce."):
        if (op := OPERATORS.get(call.op.rpartition(".")[2])) is None:
            return Refusal(call, "no other form subtracts")
        is_free = not call.flags.isdisjoint(("reassoc", "fast")) or _allows_any_order(op, wave.function)
        site = _whole(call, wave, op, call.arguments[0], "intrinsic", "" if is_free else _ORDERED)
        return site if site.value in wave.divergent else Refusal(call, "all lanes give it the same value")
    if (named := _LIBRARY.fullmatch(call.details.callee)) and len(call.arguments) == 1:
        name = named["op"] or named["name"]
        prefix = "f" if isinstance(call.type, FloatType) else "u" * bool(named["unsigned"] or named["type"] == "u")
        op = OPERATORS.get(prefix + name) or OPERATORS.get(name, prefix.strip("u") + name)
        obstacle = "the function is in a device library, so there is no code to compare with"
        if op in REDUCTION_OF:
            return _whole(call, wave, op, call.arguments[0], "call", obstacle)
    return None


def _atomic(atomic: Instruction, wave: Wave) -> WaveSite | Refusal | None:
    """From every lane to one address."""
    pointer, value = atomic.operands
    op = OPERATORS.get("add" if atomic.predicate == "sub" else atomic.predicate)
    if op is None or pointer in wave.divergent or has_one_lane(atomic.block, wave.divergent):
        return None
    if value not in wave.divergent:
        return Refusal(atomic, "all lanes give it the same value, so the back end already makes it one atomic a wave")
    if atomic.users:
        return Refusal(atomic, "each lane uses the value that it got back, which makes it a scan")
    if "volatile" in atomic.flags:
        return Refusal(atomic, "it is volatile")
    if isinstance(pointer.type, PointerType) and not pointer.type.address_space:
        return Refusal(atomic, "a flat address may lead each lane to its own private memory")
    obstacle = "" if _allows_any_order(op, wave.function) else _ORDERED
    return _whole(atomic, wave, op, value, "atomic", obstacle)


def _array(pointer: Value) -> str:
    while isinstance(pointer, Instruction | ConstantExpression) and pointer.opcode in (
        "getelementptr",
        "addrspacecast",
    ):
        pointer = pointer.operands[0]
    return pointer.name


def _tree_step(store: Instruction, wave: Wave) -> str:
    """The operator of `a[i] = a[i] + a[j]` in shared memory. `a[i]` may still be in a register."""
    value, pointer = store.operands
    is_shared = isinstance(pointer.type, PointerType) and pointer.type.address_space == wave.gpu.local_address_space
    if not (is_shared and isinstance(value, Instruction) and (link := link_of(value)) and link[0] != SELECTION):
        return ""
    for own, other in (link[1], link[1][::-1]):
        if other.op == "load" and (partner := other.arguments[0]).name != pointer.name:
            is_loaded = own.op == "load" and _array(own.arguments[0]) == _array(pointer)
            is_kept = isinstance(own, Instruction) and any(user.opcode == "store" for user in own.users)
            if _array(partner) == _array(pointer) and (is_loaded or is_kept or own.op == "phi"):
                return link[0]
    return ""


def _bound(step: Instruction, wave: Wave) -> int | None:
    """How many work-items take a step: the `n` of `if (id < n)`. In a loop that halves it, the first; 0 if unknown."""
    branch = step.block.predecessors[0].terminator if len(step.block.predecessors) == 1 else None
    test = branch.operands[0] if branch and branch.opcode == "br" and branch.operands else None
    if test is None or test.op != "icmp" or test not in wave.divergent:
        return None
    limit = next((each for each in test.arguments[::-1] if each not in wave.divergent), test)
    while limit.op in ("zext", "sext", "lshr"):
        limit = limit.arguments[0]
    start = next((each.number for each in limit.arguments if each.number), 0) if limit.op == "phi" else limit.number
    return 1 if limit.number == 0 else start or 0


def _trees(wave: Wave) -> Iterator[WaveSite]:
    """Steps on one array with one operator are one tree, until more work-items take a step than took the last."""
    nest = control_flow(wave.function).nest
    trees: dict[tuple[str, str], list[list[tuple[Instruction, int | None]]]] = {}
    for store in (each for block in nest.order for each in block.instructions if each.opcode == "store"):
        if op := _tree_step(store, wave):
            known, bound = trees.setdefault((_array(store.operands[1]), op), []), _bound(store, wave)
            if not known or (bound is not None and bound >= (known[-1][-1][1] or 0) and known[-1][-1][1] is not None):
                known.append([])
            known[-1].append((store, bound))
    for (_, op), found in trees.items():
        for steps in found:
            (first, bound), last = steps[0], steps[-1][0]
            loop = nest.innermost(first.block)
            has_barrier = loop and any(".s.barrier" in each.op for each in loop.instructions)
            if len(steps) > 1 or (has_barrier and bound is not None):
                lanes = (
                    1 << len(steps) if len(steps) > 1 else 2 * (bound or 0) or largest_group(wave.function, wave.target)
                )
                obstacle = "the array may be read afterwards, so change the source"
                yield WaveSite(
                    wave,
                    last,
                    op,
                    last.operands[0].type,
                    max(lanes, 2 * (bound or 0)),
                    "shared-memory",
                    obstacle=obstacle,
                )
