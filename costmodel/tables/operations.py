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
from costmodel.ir.types import I1, Type
from costmodel.ir.values import BINARY_OPERATORS, CASTS
from costmodel.tables.control import GENERAL_CONTROL, TYPED_CONTROL, UNTYPED_CONTROL
from costmodel.tables.partial_sums import PARTIAL_SUMS

INTEGER_PREDICATES = "eq ne slt sgt sle sge ult ugt ule uge".split()
FLOAT_PREDICATES = "oeq one olt ogt ole oge ord ueq une ult ugt ule uge uno".split()
ORDINARY_FLOAT_PREDICATES = "oeq une olt ole ogt oge".split()
INTEGER_REDUCTIONS = "add mul and or xor smin smax umin umax".split()
FLOAT_REDUCTIONS = "fadd fmul fadd.ordered fmul.ordered fmin fmax fmin.nnan fmax.nnan fminimum fmaximum".split()
FLOAT_LINKS = "fadd fadd.contract fmul minnum maxnum minnum.nnan maxnum.nnan minimum maximum".split()
ONE_SOURCE_SHUFFLES = "broadcast reverse permute extract extract.high widen".split()
TWO_SOURCE_SHUFFLES = "select transpose splice permute2 concat".split()
STRIDES = (2, 3, 4, 5, 6, 7, 8)

INTEGER_INTRINSICS = {
    **dict.fromkeys("abs ctpop ctlz cttz bswap bitreverse".split(), 1),
    **dict.fromkeys("smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat".split(), 2),
    **dict.fromkeys((f"{sign}{op}.with.overflow" for sign in "su" for op in ("add", "sub", "mul")), 2),
    **dict.fromkeys(("fshl", "fshr"), 3),
}
FLOAT_INTRINSICS = {
    **dict.fromkeys("fabs sqrt floor ceil ftrunc rint nearbyint round roundeven".split(), 1),
    **dict.fromkeys("sin cos exp exp2 log log2 log10".split(), 1),
    **dict.fromkeys("minnum maxnum minnum.nnan maxnum.nnan minimum maximum copysign pow".split(), 2),
    **dict.fromkeys(("fma", "fmuladd"), 3),
}
"""`ftrunc` is `llvm.trunc`, whose own name the cast has. `.nnan` is the operation with that flag."""

CONSTANTS = ("const", "const.zero", "const.pow2", "const.large", "const.vector")

ARITY: dict[str, int] = {
    **dict.fromkeys([*BINARY_OPERATORS, "fadd.contract", "fsub.contract"], 2),
    **dict.fromkeys([*CASTS, "fneg", "freeze"], 1),
    **dict.fromkeys((f"icmp.{predicate}" for predicate in INTEGER_PREDICATES), 2),
    **dict.fromkeys((f"fcmp.{predicate}" for predicate in FLOAT_PREDICATES), 2),
    **dict.fromkeys((f"fcmp.{predicate}.nnan" for predicate in ORDINARY_FLOAT_PREDICATES), 2),
    "select": 3,
    **dict.fromkeys(("sabd", "uabd"), 2),
    "square": 1,
    "noop": 1,
    **dict.fromkeys(PARTIAL_SUMS, 1),
    **INTEGER_INTRINSICS,
    **FLOAT_INTRINSICS,
    **dict.fromkeys((f"chain.{link}" for link in INTEGER_REDUCTIONS + FLOAT_LINKS), 2),
    **dict.fromkeys((f"reduce.{kind}" for kind in INTEGER_REDUCTIONS + FLOAT_REDUCTIONS), 1),
    **dict.fromkeys(("packed.any", "packed.all", "packed.parity"), 1),
    **dict.fromkeys((f"shuffle.{kind}" for kind in ONE_SOURCE_SHUFFLES), 1),
    **dict.fromkeys((f"shuffle.{kind}" for kind in TWO_SOURCE_SHUFFLES), 2),
    **dict.fromkeys("extractelement extractelement.first extractelement.variable splat gather".split(), 1),
    **dict.fromkeys("insertelement insertelement.first insertelement.variable".split(), 0),
    **dict.fromkeys("load load.adjacent load.unaligned load.strided load.atomic".split(), 0),
    **dict.fromkeys((f"{access}.stride{stride}" for access in ("load", "masked") for stride in STRIDES), 0),
    **dict.fromkeys((f"shuffle.stride{stride}" for stride in STRIDES), 1),
    **dict.fromkeys("store store.adjacent store.unaligned store.atomic".split(), 1),
    **dict.fromkeys("masked.load masked.store masked.gather masked.scatter".split(), 0),
    **dict.fromkeys("address.offset address.indexed getelementptr getelementptr.offset alloca".split(), 0),
    **dict.fromkeys([*CONSTANTS, "shared"], 0),
    **dict.fromkeys(("br", "argument"), 1),
    **dict.fromkeys([*UNTYPED_CONTROL, *TYPED_CONTROL], 0),
    **dict.fromkeys("phi jump switch ret unreachable call".split(), 0),
    **dict.fromkeys("atomicrmw cmpxchg fence extractvalue insertvalue va_arg".split(), 0),
}
"""Every operation, with the number of operands that an idiom may describe. `llvm.NAME` is any other intrinsic."""

FAMILIES = {"icmp": "icmp.slt", "fcmp": "fcmp.olt", "shuffle": "shuffle.permute"}
"""In a table these stand for every member; in a query, for the one named here."""

GENERAL = {
    **{name: name.removeprefix("chain.") for name in ARITY if name.startswith("chain.")},
    **{
        name: name.rpartition(".")[0]
        for name in ARITY
        if name.endswith((".nnan", ".contract", ".first")) and "chain" not in name
    },
    **{f"{access}.{how}": access for access in ("load", "store") for how in ("adjacent", "unaligned", "atomic")},
    **dict.fromkeys(CONSTANTS[1:3], "const"),
    "extractelement.variable": "extractelement",
    "insertelement.variable": "insertelement",
    "gather": "insertelement",
    "square": "mul",
    **GENERAL_CONTROL,
    "ptrtoaddr": "ptrtoint",
    "packed.any": "reduce.or",
    "packed.all": "reduce.and",
    "packed.parity": "reduce.xor",
}
"""The operation of which each is a special case. An entry for the general one covers the special one too."""

_SYMMETRIC = [*INTEGER_REDUCTIONS, *FLOAT_LINKS]
COMMUTATIVE = frozenset(
    [
        *_SYMMETRIC,
        *(f"chain.{link}" for link in _SYMMETRIC),
        "sadd.sat",
        "uadd.sat",
        *"sabd uabd fcmp.oeq.nnan fcmp.une.nnan".split(),
        *"icmp.eq icmp.ne fcmp.oeq fcmp.une fcmp.one fcmp.ueq".split(),
    ]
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
        """In canonical form: where the order is free, constants last and `_` before them; no `_` at the end."""
        ordered = list(operands)
        if name in COMMUTATIVE:
            ordered.sort(key=_operand_order)
        while ordered and ordered[-1].name == "_":
            ordered.pop()
        return cls(name, tuple(ordered))


ANY = Operation("_")


@lru_cache(maxsize=8192)
def _operand_order(operand: Operation) -> tuple[bool, bool, bool, bool, str]:
    name = operand.name
    return name in CONSTANTS, name == "_", name == "shared", name == "splat", str(operand)


def canonical_name(word: str) -> str:
    """An operation's own name, also for the spellings that IR suggests: `llvm.vector.reduce.add`, `icmp slt`."""
    if word in ARITY:
        return word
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


def is_compare(name: str) -> bool:
    return name.startswith(("icmp.", "fcmp."))


def is_mask(operation: Operation) -> bool:
    """Whether it yields i1, or a vector of i1, from a compare."""
    if is_compare(operation.name):
        return True
    is_logic = operation.name.removeprefix("chain.") in ("and", "or", "xor")
    return is_logic and any(map(is_mask, operation.operands))


def type_count(operation: Operation) -> int:
    """How many types name one use of it: the innermost, then one for each step that changes the type.

    A compare counts as the type that it compares, so `zext(icmp.eq)` has two: `i8 i32`, for example.
    """
    below = max(map(type_count, operation.operands), default=1)
    if operation.name == "select":
        return 2 if operation.operands and is_mask(operation.operands[0]) else below
    return below + (operation.name in CASTS)


def typed_operands(operation: Operation, types: tuple[Type, ...]) -> list[tuple[Operation, tuple[Type, ...]]]:
    """Every operand, `_` included, with the types that name it."""
    name = operation.name
    operands = operation.operands + (ANY,) * (ARITY.get(name, 0) - len(operation.operands))
    below = types[:-1] if name in CASTS else types
    if name in ("splat", "gather"):
        below = tuple(ty.scalar for ty in types)
    typed = [(operand, below[-type_count(operand) :]) for operand in operands]
    if name == "select":
        typed[0] = operands[0], types[:-1] if is_mask(operands[0]) else (types[-1].with_scalar(I1),)
    elif is_mask(operation) and not is_compare(name):
        typed = [(each, own if is_mask(each) else (types[-1].with_scalar(I1),)) for each, own in typed]
    return typed


def own_types(operation: Operation, types: tuple[Type, ...]) -> tuple[Type, ...]:
    """The types that would name the outermost step of an idiom if it stood alone."""
    name = operation.name
    if name == "select" or is_compare(name) or not operation.operands:
        return types[-2:] if name in CASTS else types[-1:]
    operand, below = typed_operands(operation, types)[0]
    source = below[-1]
    if is_mask(operand):
        source = source.with_scalar(I1)
    elif operand.name.startswith(("reduce.", "extractelement")):
        source = source.scalar
    if name in CASTS:
        return source, types[-1]
    return types[-1:] if name in ("splat", "gather") else (source,)
