"""The names of operations and idioms, as tables, `query` and `targets set` spell them.

An operation is a word: `add`, `icmp.slt`, `reduce.add`. An idiom is a tree of them that a back end compiles
as one, written from the result down: `add(zext(icmp.slt(load,const)))`. An operand that is left out or
written `_` is any value in a register.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple, Self

from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.ir.values import BINARY_OPERATORS, CASTS

INTEGER_PREDICATES = ("eq", "ne", "slt", "sgt", "sle", "sge", "ult", "ugt", "ule", "uge")
FLOAT_PREDICATES = (
    "oeq",
    "one",
    "olt",
    "ogt",
    "ole",
    "oge",
    "ord",
    "ueq",
    "une",
    "ult",
    "ugt",
    "ule",
    "uge",
    "uno",
)
SHUFFLES = (
    "broadcast",
    "reverse",
    "select",
    "transpose",
    "splice",
    "permute",
    "permute2",
    "extract",
    "extract.high",
    "concat",
    "deinterleave",
)
INTEGER_REDUCTIONS = ("add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax")
FLOAT_REDUCTIONS = (
    "fadd",
    "fmul",
    "fadd.ordered",
    "fmul.ordered",
    "fmin",
    "fmax",
    "fminimum",
    "fmaximum",
    "fmin.nnan",
    "fmax.nnan",
)

INTEGER_INTRINSICS = {
    **dict.fromkeys(("abs", "ctpop", "ctlz", "cttz", "bswap", "bitreverse"), 1),
    **dict.fromkeys(("smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"), 2),
    **dict.fromkeys((f"{sign}{op}.with.overflow" for sign in "su" for op in ("add", "sub", "mul")), 2),
    **dict.fromkeys(("fshl", "fshr"), 3),
}
FLOAT_INTRINSICS = {
    **dict.fromkeys(("fabs", "sqrt", "floor", "ceil", "ftrunc", "rint", "nearbyint", "round", "roundeven"), 1),
    **dict.fromkeys(("sin", "cos", "exp", "exp2", "log", "log2", "log10"), 1),
    **dict.fromkeys(("minnum", "maxnum", "minnum.nnan", "maxnum.nnan", "minimum", "maximum"), 2),
    **dict.fromkeys(("copysign", "pow"), 2),
    **dict.fromkeys(("fma", "fmuladd"), 3),
}
"""`ftrunc` is `llvm.trunc`, whose own name the cast has. `.nnan` is the operation with that flag."""

ARITY: dict[str, int] = {
    **dict.fromkeys(BINARY_OPERATORS, 2),
    **dict.fromkeys(CASTS, 1),
    **dict.fromkeys((f"icmp.{predicate}" for predicate in INTEGER_PREDICATES), 2),
    **dict.fromkeys((f"fcmp.{predicate}" for predicate in FLOAT_PREDICATES), 2),
    **dict.fromkeys((f"shuffle.{kind}" for kind in SHUFFLES), 1),
    **dict.fromkeys(("shuffle.select", "shuffle.transpose", "shuffle.splice", "shuffle.permute2"), 2),
    **dict.fromkeys((f"reduce.{kind}" for kind in INTEGER_REDUCTIONS + FLOAT_REDUCTIONS), 1),
    **INTEGER_INTRINSICS,
    **FLOAT_INTRINSICS,
    **dict.fromkeys(("fneg", "freeze", "store", "br", "ret", "argument"), 1),
    **dict.fromkeys(("shuffle.concat", "and.logical", "or.logical", "fadd.contract", "fsub.contract"), 2),
    "select": 3,
    **dict.fromkeys(("extractelement", "extractelement.first", "extractelement.variable"), 1),
    **dict.fromkeys(("insertelement", "insertelement.first", "insertelement.variable"), 0),
    **dict.fromkeys(("splat", "gather"), 1),
    **dict.fromkeys(("load", "load.adjacent", "load.unaligned", "load.strided", "load.atomic"), 0),
    **dict.fromkeys(("store.adjacent", "store.unaligned", "store.atomic"), 1),
    **dict.fromkeys(("masked.load", "masked.store", "masked.gather", "masked.scatter"), 0),
    **dict.fromkeys(("const", "const.zero", "const.pow2", "const.large", "const.vector"), 0),
    **dict.fromkeys(("getelementptr", "alloca", "phi", "jump", "switch", "unreachable", "call"), 0),
    **dict.fromkeys(("atomicrmw", "cmpxchg", "fence", "extractvalue", "insertvalue", "va_arg"), 0),
}
"""Every operation, with the number of operands that an idiom may describe. `llvm.NAME` is any other intrinsic."""

FAMILIES = {"icmp": "icmp.slt", "fcmp": "fcmp.olt", "shuffle": "shuffle.permute"}
"""In a table these stand for every member; in a query, for the one named here."""

COMMUTATIVE = frozenset(
    {"add", "mul", "and", "or", "xor", "fadd", "fadd.contract", "fmul", "smin", "smax", "umin", "umax"}
    | {"minnum", "maxnum", "minnum.nnan", "maxnum.nnan", "minimum", "maximum", "and.logical", "or.logical"}
    | {"icmp.eq", "icmp.ne", "fcmp.oeq", "fcmp.une", "fcmp.one", "fcmp.ueq", "sadd.sat", "uadd.sat"}
)

_OTHER_INTRINSIC = re.compile(r"llvm(\.[a-z0-9_]+)+")
_DEEPEST = 8


class Operation(NamedTuple):
    name: str
    operands: tuple[Operation, ...] = ()

    def __str__(self) -> str:
        return f"{self.name}({','.join(map(str, self.operands))})" if self.operands else self.name

    @property
    def size(self) -> int:
        """How many operations it names."""
        return (self.name != "_") + sum(operand.size for operand in self.operands)

    @classmethod
    def of(cls, name: str, *operands: Operation) -> Self:
        """In canonical form: `_` last where the order is free, and dropped from the end."""
        ordered = list(operands)
        if name in COMMUTATIVE:
            ordered.sort(key=lambda operand: (operand.name == "_", operand.name.startswith("const"), str(operand)))
        while ordered and ordered[-1].name == "_":
            ordered.pop()
        return cls(name, tuple(ordered))


ANY = Operation("_")


def canonical_name(word: str) -> str:
    """An operation's own name, also for the spellings that IR suggests: `llvm.vector.reduce.add`, `icmp slt`."""
    name = re.sub(r"\s+", ".", word.strip().lower())
    short = name.removeprefix("llvm.").removeprefix("vector.")
    short = {"gep": "getelementptr", "shufflevector": "shuffle", "shuffle.splat": "shuffle.broadcast"}.get(short, short)
    if name == "llvm.trunc":
        return "ftrunc"
    if short in ARITY or short in FAMILIES or short == "_":
        return short
    if _OTHER_INTRINSIC.fullmatch(name):
        return name
    hint = did_you_mean(short, [*ARITY, *FAMILIES]) or "; `costmodel query --list` names them all"
    raise InputError(f"unknown operation {excerpt(word.strip())}{hint}")


@lru_cache(maxsize=8192)
def parse_operation(text: str) -> Operation:
    words = [word.strip() for word in re.split(r"([(),])", text) if word.strip()][::-1]

    def malformed() -> InputError:
        return InputError(f"{excerpt(text)} is not an operation; write it like `add` or `add(mul(load,const))`")

    def read(depth: int) -> Operation:
        if not words or words[-1] in "()," or depth > _DEEPEST:
            raise malformed()
        name = canonical_name(words.pop())
        operands: list[Operation] = []
        if words and words[-1] == "(":
            while words and words.pop() in ("(" if not operands else ","):
                operands.append(read(depth + 1))
                if words and words[-1] == ")":
                    words.pop()
                    break
            else:
                raise malformed()
        if name in FAMILIES and (depth or operands):
            raise InputError(f"inside an idiom, say which {name}: {FAMILIES[name]}, for example")
        if len(operands) > ARITY.get(name, 0):
            raise InputError(f"in {excerpt(text)}, {name} takes at most {ARITY.get(name, 0)} operand(s)")
        return Operation.of(name, *operands)

    operation = read(0)
    if words or operation == ANY:
        raise malformed()
    return operation


def type_count(operation: Operation) -> int:
    """How many types name one use of it: the innermost, then one for each step that changes the type.

    A compare's result is not listed, since it is always i1, unless a cast of it is the whole operation.
    """
    below = max((type_count(operand) for operand in operation.operands if operand != ANY), default=1)
    if operation.name == "select":
        return 2 if operation.operands and is_mask(operation.operands[0]) else below
    return below + (operation.name in CASTS)


def is_mask(operation: Operation) -> bool:
    """Whether it yields i1 from a compare."""
    if operation.name.startswith(("icmp.", "fcmp.")):
        return True
    return operation.name not in CASTS | {"select", "ctpop"} and any(map(is_mask, operation.operands))
