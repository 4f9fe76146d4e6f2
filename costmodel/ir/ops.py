"""Every operation that a table can price, with its properties.

Most have LLVM's name, with a compare's predicate or a shuffle's kind after a dot. A name is only a key: what code
needs to know of an operation is a field of its `Op`. Any other intrinsic is `llvm.NAME`, and has no properties.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto
from itertools import product
from typing import Any, Literal, NamedTuple

from costmodel.ir.meaning import COMMUTATIVE
from costmodel.ir.predicates import mirrored
from costmodel.ir.values import BINARY_OPERATORS, CASTS


class Family(Enum):
    ARITHMETIC = auto()
    COMPARE = auto()
    CAST = auto()
    REDUCE = auto()
    PARTIAL_SUM = auto()
    SHUFFLE = auto()
    LANE = auto()
    """Moves one lane into or out of a vector."""
    SPLAT = auto()
    LOAD = auto()
    STORE = auto()
    ADDRESS = auto()
    CONSTANT = auto()
    LEAF = auto()
    """In an idiom, says where an operand comes from, and is no work."""
    OTHER = auto()


class Op(NamedTuple):
    name: str
    arity: int = 0
    """The operands that an idiom may describe."""
    family: Family = Family.OTHER
    on: Literal["int", "fp", "int or pointer", "any"] = "any"
    typed: bool = True
    needs_vector: bool = False
    general: str = ""
    """The operation of which it is a special case. An entry for that covers it too."""
    same_code: bool = True
    """Whether an idiom that names `general` also matches it."""
    commutative: bool = False
    swapped: str = ""
    """The other compare that gives the same result with its operands exchanged."""
    extends: str = ""
    """`sext` or `zext`, if it reads the upper bits of a narrow operand's register."""
    link: str = ""
    """Of a reduction or a chain: the operation that joins two terms."""
    ordered: bool = False
    logic: bool = False
    """Whether it joins conditions: `and`, `or` or `xor`."""
    one_part: bool = False
    """Whether its work does not grow when its vector is split."""
    masked: bool = False
    stride: int = 0
    accumulator: int | None = None
    """The one operand that may arrive late; None if any may."""
    partial: tuple[int, str] = (0, "")
    """Of a partial sum: how many lanes it adds into one, and their term."""
    widens: bool | None = None
    """Of a cast that must change the width: which way."""


INTEGER_PREDICATES = "eq ne slt sgt sle sge ult ugt ule uge".split()
FLOAT_PREDICATES = "oeq one olt ogt ole oge ord ueq une ult ugt ule uge uno".split()
ORDINARY_FLOAT_PREDICATES = "oeq une olt ole ogt oge".split()
INTEGER_REDUCTIONS = "add mul and or xor smin smax umin umax".split()
FLOAT_REDUCTIONS = "fadd fmul fadd.ordered fmul.ordered fmin fmax fmin.nnan fmax.nnan fminimum fmaximum".split()
FLOAT_LINKS = "fadd fadd.contract fmul minnum maxnum minnum.nnan maxnum.nnan minimum maximum".split()
ONE_SOURCE_SHUFFLES = "broadcast reverse permute extract extract.high widen".split()
TWO_SOURCE_SHUFFLES = "select transpose splice permute2 concat".split()
STRIDES = (2, 3, 4, 5, 6, 7, 8)
RECORD_SIZES = (2, 3, 4)
INTERLEAVES, DEINTERLEAVES = (
    {f"vector.{way}{size}": size for size in STRIDES} for way in ("interleave", "deinterleave")
)
"""These intrinsics, each with its number of fields."""
CONSTANTS = ("const", "const.zero", "const.pow2", "const.large", "const.vector")
OVERFLOWS = tuple(f"{sign}{operation}.with.overflow" for sign in "su" for operation in ("add", "sub", "mul"))

INTEGER_INTRINSICS = {
    **dict.fromkeys("abs ctpop ctlz cttz bswap bitreverse".split(), 1),
    **dict.fromkeys(("smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat", *OVERFLOWS), 2),
    **dict.fromkeys(("fshl", "fshr"), 3),
}
FLOAT_INTRINSICS = {
    **dict.fromkeys("fabs sqrt floor ceil ftrunc rint nearbyint round roundeven".split(), 1),
    **dict.fromkeys("sin cos exp exp2 log log2 log10".split(), 1),
    **dict.fromkeys("minnum maxnum minnum.nnan maxnum.nnan minimum maximum copysign pow".split(), 2),
    **dict.fromkeys(("fma", "fmuladd"), 3),
}
"""`ftrunc` is `llvm.trunc`, whose own name the cast has. `.nnan` is the operation with that flag."""

SWITCH_SIZES = (4, 5, 8, 12, 16, 32, 64)
"""`switch.denseN` is a switch over N consecutive cases."""

BLOCK_OPERATIONS = ("memcpy", "memmove", "memset")
"""Their type gives size and alignment: `memcpy <6 x i32>` copies 24 bytes that are aligned to 4."""

BLOCK_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256, 512, 2048)
BLOCK_ALIGNMENTS = (1, 4, 8)

UNTYPED_CONTROL = (
    *(f"switch.dense{size}" for size in SWITCH_SIZES),
    *"switch.sparse switch.bits1 switch.bits2 switch.bits3 br.and".split(),
    *"call.tail call.indirect frame frame.locals frame.leaf frame.repeat va_start va_copy".split(),
    *"global global.external threadlocal alloca.address address.global address.global.indexed".split(),
    *"getelementptr.bytes getelementptr.wide getelementptr.scaled".split(),
)

STRUCTURING = ("br.else", "br.exit", "br.shared", "phi.mask", "frame.nested")
"""What only a target with divergent lanes pays."""

OPS: dict[str, Op] = {}


def op(name: str) -> Op:
    return OPS.get(name) or Op(name)


def _define(names: str | Iterable[str], arity: int = 0, family: Family = Family.OTHER, **properties: Any) -> None:
    for name in names.split() if isinstance(names, str) else names:
        OPS[name] = Op(name, arity, family, **properties)


def _mark(names: str | Iterable[str], **properties: Any) -> None:
    for name in names.split() if isinstance(names, str) else names:
        OPS[name] = OPS[name]._replace(**properties)


def _special(general: str, *suffixes: str, **properties: Any) -> None:
    for name in (f"{general}.{suffix}" for suffix in suffixes):
        OPS[name] = OPS[general]._replace(name=name, general=general, **properties)


def _arithmetic() -> None:
    for name, arity in (dict.fromkeys(BINARY_OPERATORS, 2) | {"fneg": 1, "sabd": 2, "uabd": 2}).items():
        _define(name, arity, Family.ARITHMETIC, on="fp" if name[0] == "f" else "int")
    for on, intrinsics in (("int", INTEGER_INTRINSICS), ("fp", FLOAT_INTRINSICS)):
        for name, arity in intrinsics.items():
            _define(name, arity, Family.ARITHMETIC, on=on)
    _define("select", 3, Family.ARITHMETIC)
    _define("fpick", 2, Family.ARITHMETIC, on="fp")
    _define("square", 1, Family.ARITHMETIC, general="mul")
    _mark([*COMMUTATIVE, "sabd", "uabd"], commutative=True)
    _mark("and or xor", logic=True)
    _mark("smin smax sdiv srem ashr abs sabd", extends="sext")
    _mark("umin umax udiv urem lshr uabd", extends="zext")
    _mark("fma fmuladd", accumulator=2)
    for general, flag in (("fadd", "contract"), ("fsub", "contract"), ("minnum", "nnan"), ("maxnum", "nnan")):
        _special(general, flag)
    for link in INTEGER_REDUCTIONS + FLOAT_LINKS:
        OPS[f"chain.{link}"] = OPS[link]._replace(name=f"chain.{link}", general=link, link=link, extends="")
    _define(CASTS, 1, Family.CAST)
    _mark("zext sext fpext", widens=True)
    _mark("trunc fptrunc", widens=False)
    _mark("ptrtoaddr", general="ptrtoint")


def _compares() -> None:
    for opcode, on, predicates in (("icmp", "int or pointer", INTEGER_PREDICATES), ("fcmp", "fp", FLOAT_PREDICATES)):
        for each in predicates:
            swapped = f"{opcode}.{mirrored(each)}" if mirrored(each) != each else ""
            extends = "" if opcode == "fcmp" else "sext" if each[0] == "s" else "zext"
            properties = {"swapped": swapped, "extends": extends, "commutative": each[-2:] in ("eq", "ne")}
            _define(f"{opcode}.{each}", 2, Family.COMPARE, on=on, **properties)
    for name in (f"fcmp.{each}" for each in ORDINARY_FLOAT_PREDICATES):
        _special(name, "nnan", swapped=OPS[name].swapped and OPS[name].swapped + ".nnan")


def _vectors() -> None:
    links = {"fmin": "minnum", "fmax": "maxnum", "fminimum": "minimum", "fmaximum": "maximum"}
    for kind in INTEGER_REDUCTIONS + FLOAT_REDUCTIONS:
        plain, _, how = kind.partition(".")
        link = links.get(plain, plain) + ".nnan" * (how == "nnan")
        general = f"reduce.{plain}" if how == "nnan" else ""
        _define(f"reduce.{kind}", 1, Family.REDUCE, on=OPS[link].on, link=link, general=general)
    _mark("reduce.fadd.ordered reduce.fmul.ordered", ordered=True)
    for test, link in (("any", "or"), ("all", "and"), ("parity", "xor")):
        _define(f"packed.{test}", 1, Family.REDUCE, link=link, general=f"reduce.{link}")
    for term, group in product("zext sext umul smul usmul uabd".split(), (2, 4, 8)):
        _define(f"partial{group}.{term}", 1, Family.PARTIAL_SUM, on="int", needs_vector=True, partial=(group, term))
    _define((f"shuffle.{kind}" for kind in ONE_SOURCE_SHUFFLES), 1, Family.SHUFFLE)
    _define((f"shuffle.{kind}" for kind in TWO_SOURCE_SHUFFLES), 2, Family.SHUFFLE)
    for name, arity in (("extractelement", 1), ("insertelement", 0)):
        _define(name, arity, Family.LANE, one_part=True)
        _special(name, "first", "variable")
    _define("gather", 1, Family.LANE, one_part=True, general="insertelement", same_code=False)
    _define("splat", 1, Family.SPLAT, one_part=True)
    _mark("shuffle.broadcast", one_part=True)
    _mark("packed.any packed.all packed.parity insertelement.first insertelement.variable", same_code=False)
    _define("cttz.elts", 1, needs_vector=True)
    _define("lane.mask stepvector", needs_vector=True)
    for stride in STRIDES:
        _define(f"shuffle.stride{stride}", 1, Family.SHUFFLE, stride=stride)
    moving = (Family.REDUCE, Family.SHUFFLE, Family.LANE, Family.SPLAT)
    _mark([name for name, each in OPS.items() if each.family in moving], needs_vector=True)


ATOMICS = tuple(
    f"atomicrmw.{name}{memory}{lanes}"
    for name in "xchg add sub and or xor nand max min umax umin uinc_wrap udec_wrap fadd fsub fmax fmin".split()
    for memory in ("", ".coarse", ".local")
    for lanes in ("", ".wave")
)
"""A GPU's; `tti.atomics` says what the names mean."""


def _memory() -> None:
    for name, arity, family in (("load", 0, Family.LOAD), ("store", 1, Family.STORE)):
        _define(name, arity, family)
        _special(name, "adjacent", "unaligned", "atomic")
    _define("load.strided", 0, Family.LOAD, needs_vector=True)
    _define("masked.load masked.gather", 0, Family.LOAD, masked=True, needs_vector=True)
    _define("masked.store masked.scatter", 0, Family.STORE, masked=True, needs_vector=True)
    for stride in STRIDES:
        _define(f"load.stride{stride}", 0, Family.LOAD, stride=stride, needs_vector=True)
        _define(f"masked.stride{stride}", 0, Family.LOAD, stride=stride, needs_vector=True, masked=True)
    for size in RECORD_SIZES:
        _define(f"load.field{size} load.fields{size}", 0, Family.LOAD, stride=size, needs_vector=True)
    _define("address.offset address.indexed", 0, Family.ADDRESS, one_part=True)
    _define("address.bytes address.displaced", 0, Family.ADDRESS, one_part=True, general="address.indexed")
    _define(["atomicrmw", "cmpxchg", *BLOCK_OPERATIONS, *(f"frame.{name}" for name in BLOCK_OPERATIONS)])
    _define(ATOMICS, general="atomicrmw")


def _the_rest() -> None:
    _define(CONSTANTS, 0, Family.CONSTANT)
    _mark("const.zero const.pow2", general="const")
    _mark("const.zero", one_part=True)
    _define("shared invariant mask", 0, Family.LEAF)
    _define("freeze noop argument", 1)
    _define("extractvalue insertvalue va_arg copy copy.result copy.out save.odd save.even trip trip.stream trip.masked")
    _define(f"br.{name}" for name in OVERFLOWS)
    _define("br", 1, typed=False)
    _define("phi jump switch ret unreachable call fence alloca getelementptr getelementptr.offset", typed=False)
    _define(STRUCTURING, typed=False)
    for name in UNTYPED_CONTROL:
        plain, dot, _ = name.partition(".")
        _define(
            name, typed=False, general=plain if dot and plain in ("switch", "call", "global", "getelementptr") else ""
        )


_arithmetic()
_compares()
_vectors()
_memory()
_the_rest()
