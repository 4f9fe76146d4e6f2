"""What a back end shows about itself: the settings of a target file, found by compiling small functions.

A type counts as legal when a chain of operations on it grows by clearly less than two instructions for each one
that it grows by on the machine's own word: splitting, scalarizing, promoting a float and calling all take more.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from costmodel.errors import InputError
from costmodel.ir.layout import DataLayout
from costmodel.ir.types import DOUBLE, FLOAT, HALF, I8, I16, I32, I64, IntType, Type, VectorType, int_type
from costmodel.llvm import api
from costmodel.measure.codegen import Failure, compile_each
from costmodel.tables.entries import TypePattern
from costmodel.tables.spec import TypesSection
from costmodel.tables.target import Target

_WIDTHS = (32, 64, 128, 256, 512, 1024)
_USUAL_WIDTH = 128
_EMPTY = "define void @f() nounwind { ret void }"
_VSCALE = "define i32 @f() nounwind {\n  %v = call i32 @llvm.vscale.i32()\n  ret i32 %v\n}"
_TWO_EXITS = """define void @f(i1 %c, ptr %p) nounwind {
  br i1 %c, label %one, label %other
one:
  store volatile i8 1, ptr %p
  ret void
other:
  load volatile i8, ptr %p
  ret void
}"""


def find_not_work(target: Target) -> tuple[str, ...]:
    """All that an empty function compiles to, returns from the middle of a function, and padding."""
    bare = replace(target, spec=replace(target.spec, llvm=replace(target.llvm, not_work=())))
    empty, two_exits = compile_each([_EMPTY, _TWO_EXITS], bare)
    if isinstance(empty, Failure):
        raise InputError(f"cannot count instructions for {target.llvm.triple} ({empty.reason}); try an ELF triple")
    returns = [] if isinstance(two_exits, Failure) else [line for line in two_exits.work if line.startswith("ret")]
    return tuple(dict.fromkeys([*empty.work, *returns, "nop"]))


def find_types(target: Target) -> TypesSection:
    module = api.normalise(f'target triple = "{target.llvm.triple}"')
    layout = "".join(re.findall(r'datalayout = "(.*)"', module))
    pointer_bits = DataLayout(layout).pointer_bits(target.llvm.address_space)
    native = re.search(r"-n(\d[\d:]*)", layout)
    integers = [int_type(int(bits)) for bits in native[1].split(":")] if native else [int_type(pointer_bits)]
    trials = [VectorType(element, bits // element.bits) for bits in _WIDTHS for element in (I32, FLOAT) if bits > 32]
    trials += [VectorType(I16, 2), VectorType(I16, 4)]
    legal = _legal(target, integers[-1], [HALF, FLOAT, DOUBLE, *trials])
    widths = sorted({ty.bits for ty in legal if isinstance(ty, VectorType)})
    widths = [bits for bits in widths if bits >= min(_USUAL_WIDTH, widths[-1])]
    elements = [
        VectorType(element, widths[-1] // element.bits)
        for element in (I8, I16, I32, I64, HALF, FLOAT, DOUBLE)
        if widths and element.bits < widths[-1]
    ]
    return TypesSection(
        pointer_bits=pointer_bits,
        scalars=_patterns([*integers, *(ty for ty in legal if not isinstance(ty, VectorType))]),
        vector_bits=tuple(widths),
        vector_elements=_patterns(_legal(target, integers[-1], elements)),
        narrow_vectors="promote" if widths and _promotes(target, widths[0]) else "widen",
        scalable_bits=(_USUAL_WIDTH,) if widths and _scales(target) else (),
    )


def _patterns(types: Sequence[Type]) -> tuple[TypePattern, ...]:
    return tuple(TypePattern(ty.scalar.text) for ty in types)


def _chain(ty: Type, rounds: int) -> str:
    """Two operations a round, which nothing folds or fuses."""
    first, second = ("add", "xor") if isinstance(ty.scalar, IntType) else ("fadd", "fmul")
    lines = [f"%x0 = load {ty}, ptr %p", f"%y = load {ty}, ptr %q"]
    for at in range(rounds):
        lines += [f"%t{at} = {first} {ty} %x{at}, %y", f"%x{at + 1} = {second} {ty} %t{at}, %x0"]
    lines += [f"store {ty} %x{rounds}, ptr %p", "ret void"]
    return "define void @f(ptr %p, ptr %q) nounwind {\n  " + "\n  ".join(lines) + "\n}"


def _steps(target: Target, types: Sequence[Type]) -> list[Counter[str]]:
    """For each type, the mnemonics that two more rounds add; none if it does not compile."""
    codes = compile_each([_chain(ty, rounds) for ty in types for rounds in (2, 4)], target)
    counts = [None if isinstance(code, Failure) else Counter(line.split()[0] for line in code.work) for code in codes]
    return [
        long - short if short and long else Counter() for short, long in zip(counts[::2], counts[1::2], strict=True)
    ]


def _legal(target: Target, word: Type, types: Sequence[Type]) -> list[Type]:
    unit, *steps = _steps(target, [word, *types])
    return [
        ty
        for ty, step in zip(types, steps, strict=True)
        if 0 < step.total() <= 1.5 * unit.total() and not any("call" in mnemonic for mnemonic in step)
    ]


def _scales(target: Target) -> bool:
    """Whether the length of a vector is read from the machine. Some back ends just take `vscale` to be one."""
    one = "define i32 @f() nounwind { ret i32 1 }"
    vscale, constant = compile_each([_VSCALE, one], target)
    if isinstance(vscale, Failure) or isinstance(constant, Failure) or vscale.work == constant.work:
        return False
    return bool(_steps(target, [VectorType(I32, 4, scalable=True)])[0])


def _promotes(target: Target, bits: int) -> bool:
    """Whether a few bytes are added by other instructions than a full register of them."""
    narrow, full = _steps(target, [VectorType(I8, 4), VectorType(I8, bits // 8)])
    return narrow.keys() != full.keys()
