import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from costmodel.errors import InputError
from costmodel.ir.spelling import parse_type
from costmodel.tables.entries import Price, TypePattern
from costmodel.tables.formulas import Formula

VARIABLES = {"lanes": 8.0, "n": 8.0, "bits": 32.0, "parts": 2.0}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("4 * lanes", 32),
        ("4*N", 32),
        ("010 + 0.05 + 1e01", 20.05),
        ("ceil(log2(lanes + 1)) + max(parts, 3, 1)", 7),
        ("lanes // 3 + lanes % 3", 4),
        ("1 if 4 < lanes <= 8 and not bits == 8 else 1 / 0", 1),
        ("lanes == 8 or 1 / (lanes - 8)", 1),
    ],
)
def test_values(text, value):
    assert Formula(text)(VARIABLES) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4 * lane", "did you mean 'lanes'"),
        ("4lanes", "not a number or a formula"),
        ("4 #* lanes", "not a number or a formula"),
        ("2 ^ lanes", "not a number or a formula"),
        ("print(1)", "not a number or a formula"),
        ("lanes.real", "not a number or a formula"),
        ("'a' * 9", "not a number or a formula"),
        ("", "not a number or a formula"),
        ("min(1)", "wrong number of arguments"),
        ("9 ** 9 ** 9 ** 9", "too large"),
        ("1e999", "too large"),
        ("9" * 390, "too large"),
        ("1 / 0", "division by zero"),
        ("log2(lanes - 8)", "with lanes = 8: it has no real value"),
        ("(-1) ** 0.5", "no real value"),
        ("-" * 300 + "1", "nested deeper"),
        ("1 + " * 10**5 + "1", "over the limit"),
        ("1 - lanes", "negative with lanes = 8"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        Price(text)(VARIABLES)


expressions = st.recursive(
    st.sampled_from([*VARIABLES, "0.0", "1.0", "2.5", "7.0"]),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "/", "//", "%", "<"]), inner),
    max_leaves=8,
)


@given(expressions)
def test_arithmetic_agrees_with_python(text):
    try:
        expected = eval(text, dict(VARIABLES))
    except ZeroDivisionError:
        with pytest.raises(InputError, match="division by zero"):
            Formula(text)(VARIABLES)
    else:
        assert math.isclose(Formula(text)(VARIABLES), expected)


TYPES = ["i1", "i32", "f32", "ptr", "v8i1", "v4i32", "v4f32", "nxv4i32"]


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("any", TYPES),
        ("int", ["i1", "i32"]),
        ("F32", ["f32"]),
        ("<n x i1>", ["v8i1"]),
        ("<4 x any>", ["v4i32", "v4f32"]),
        ("vnfp", ["v4f32"]),
        ("<vscale x n x int>", ["nxv4i32"]),
    ],
)
def test_type_patterns(pattern, matched):
    assert [name for name in TYPES if TypePattern(pattern).matches(parse_type(name))] == matched
    assert TypePattern(str(TypePattern(pattern))) == TypePattern(pattern)
