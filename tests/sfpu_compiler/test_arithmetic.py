"""What the chip has no instruction for: division, roots, bf16, 64-bit integers and arrays."""

import numpy as np
import pytest

from costmodel.ir.reader import parse_module
from tools.bench.sfpu_arithmetic import EXACT, INEXACT, function, worst_ulps, wrong_results
from tools.referees.sfpu import on_host, on_simulator, random_words


@pytest.mark.parametrize("name", EXACT)
def test_exact_operations_agree_with_the_host(target, name):
    assert not wrong_results(name, target, 1024)


@pytest.mark.parametrize("name", INEXACT)
def test_the_others_are_within_one_ulp(target, name):
    assert worst_ulps(name, target, 4096) < 1


@pytest.mark.parametrize("name", INEXACT)
def test_zeros_infinities_and_nans(target, name):
    body, reference = INEXACT[name]
    edges = np.array([0, -0.0, 1, -4, np.inf, -np.inf, np.nan], np.float32)
    a, b = (each.ravel() for each in np.meshgrid(edges, edges))
    (found,) = on_simulator(function("float", body), target, np.array([a, b]).view(np.uint32)).view(np.float32)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found, reference(a, b), rtol=2e-7)


HIGH_WORD = "%h = lshr i64 %v, 32\n%r = trunc i64 %h to i32"
WIDE = [f"%c = icmp {each} i64 %a, %b\n%r = zext i1 %c to i32" for each in ("eq", "ne", "ult", "uge", "slt", "sgt")]
WIDE += [f"%v = {op} i64 %a, %b\n{HIGH_WORD}" for op in ("add", "sub", "mul", "xor")]
WIDE += [f"%v = {op} i64 %a, {count}\n{HIGH_WORD}" for op in ("shl", "ashr") for count in (5, 40)]
# Between 32 and 64 bits, the upper word has bits that are no part of the number.
WIDE += [
    f"%x = trunc i64 %a to {ty}\n%y = trunc i64 %b to {ty}\n%z = {work}\n%v = {widen} {ty} %z to i64\n{HIGH_WORD}"
    for ty in ("i33", "i48")
    for work, widen in [
        (f"mul {ty} %x, %y", "zext"),
        (f"ashr {ty} %x, 3", "sext"),
        (f"lshr {ty} %x, 1", "sext"),
        (f"call {ty} @llvm.smin({ty} %x, {ty} %y)", "sext"),
        (f"call {ty} @llvm.umax({ty} %x, {ty} %y)", "zext"),
        (f"call {ty} @llvm.abs({ty} %x, i1 false)", "zext"),
    ]
]


@pytest.mark.parametrize("body", WIDE)
def test_integers_of_64_bits(target, body):
    joins = "".join(
        f"%{n}l = zext i32 %{n}0 to i64\n%{n}w = zext i32 %{n}1 to i64\n%{n}h = shl i64 %{n}w, 32\n"
        f"%{n} = or i64 %{n}l, %{n}h\n"
        for n in "ab"
    )
    module = parse_module(f"define i32 @f(i32 %a0, i32 %a1, i32 %b0, i32 %b1) {{\n{joins}{body}\nret i32 %r\n}}\n")
    (compiled,), words = module.functions, random_words(2, 4, 512)
    words[3, ::2], words[2, ::8] = words[1, ::2], words[0, ::8]
    assert np.array_equal(on_simulator(compiled, target, words), on_host(module, {compiled: words})[compiled])
