"""Integers of several words, and the promises of IR's flags, against the host."""

import numpy as np
import pytest

from costmodel.errors import InputError
from costmodel.ir.reader import parse_module
from costmodel.sfpu.compiler import Options, compile_function
from costmodel.tables.loading import load_target
from tools.referees.sfpu import on_host, on_simulator, random_words

OPERATIONS = [
    *(f"%r = {name} T %a, %b" for name in ("add", "sub", "mul")),
    *(f"%r = {name} T %a, {count}" for name in ("shl", "lshr", "ashr") for count in (5, 32)),
    "%r = call T @llvm.abs.T(T %a, i1 false)",
    "%r = call T @llvm.smax.T(T %a, T %b)",
    *(f"%c = icmp {predicate} T %a, %b\n%r = sext i1 %c to T" for predicate in ("eq", "slt", "uge")),
]


def on_words(name, bits, operation):
    """A function of the words of `%a` and `%b`, which gives all those of `%r`."""
    count = -(-bits // 32)
    vector, whole = f"<{count} x i32>", f"i{32 * count + 1}"
    lines = []
    for value in "ab":
        lines.append(f"%{value}0 = add T 0, 0")
        for n in range(count):
            lines += [
                f"%{value}w{n} = extractelement {vector} %{value}s, i32 {n}",
                f"%{value}x{n} = zext i32 %{value}w{n} to T",
                f"%{value}y{n} = shl T %{value}x{n}, {32 * n}",
                f"%{value}{n + 1 if n + 1 < count else ''} = or T %{value}{n}, %{value}y{n}",
            ]
    lines += [operation, f"%whole = sext T %r to {whole}", f"%v0 = bitcast {vector} zeroinitializer to {vector}"]
    for n in range(count):
        lines += [
            f"%s{n} = lshr {whole} %whole, {32 * n}",
            f"%t{n} = trunc {whole} %s{n} to i32",
            f"%v{n + 1} = insertelement {vector} %v{n}, i32 %t{n}, i32 {n}",
        ]
    body = "\n".join(lines).replace("T", f"i{bits}")
    return f"define {vector} @{name}({vector} %as, {vector} %bs) {{\n{body}\nret {vector} %v{count}\n}}\n"


@pytest.mark.parametrize(("bits", "chip"), [(33, "wormhole"), (65, "wormhole"), (128, "blackhole")])
def test_every_word_of_a_wide_operation(bits, chip):
    module = parse_module("".join(on_words(f"f{n}", bits, each) for n, each in enumerate(OPERATIONS)))
    count = -(-bits // 32)
    words = random_words(bits, 2 * count)
    words[:, :32] = np.random.default_rng(0).choice([0, 1, 2**32 - 1], (2 * count, 32))  # Carries that run far.
    words[count + 1 :, 32:64] = words[1:count, 32:64]  # Compares that the lowest word settles.
    expected = on_host(module, dict.fromkeys(module.functions, words))
    for function, operation in zip(module.functions, OPERATIONS, strict=True):
        found = on_simulator(function, load_target(chip), words, Options(effort=0))
        assert found.tolist() == expected[function].tolist(), operation


def test_a_very_long_product_has_only_its_low_words(target):
    def square(shift):
        lines = ["%w = sext i32 %x to i512", "%p = mul i512 %w, %w", f"%s = lshr i512 %p, {shift}"]
        lines += ["%r = trunc i512 %s to i32", "ret i32 %r"]
        return parse_module("define i32 @f(i32 %x) {\n" + "\n".join(lines) + "\n}").functions[0]

    assert on_simulator(square(0), target, np.array([[7, 2**32 - 3]], np.uint32)).tolist() == [[49, 9]]
    with pytest.raises(InputError, match="no 512-bit values"):
        compile_function(square(480), target)


def test_an_overflow_does_no_harm_in_a_test_that_is_not_reached(target):
    """`flag || a + b`, where the sum is computed whatever the flag."""
    module = parse_module("""
define i32 @f(i32 %x, i32 %y) {
  %flag = and i32 %x, 255
  %half = lshr i32 %y, 1
  %sum = add nsw i32 %half, %flag
  %first = icmp ne i32 %flag, 0
  %second = icmp ne i32 %sum, 0
  %either = select i1 %first, i1 true, i1 %second
  %r = zext i1 %either to i32
  ret i32 %r
}""")
    words = np.array([[0, 0, 3, 3], [0, 9, 9, 2**32 - 1]], np.uint32)
    assert on_simulator(module.functions[0], target, words).tolist() == [[0, 1, 1, 1]]
