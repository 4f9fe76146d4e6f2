"""The public API is what the manual says that it is."""

from pathlib import Path

import pytest

import costmodel

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("name", costmodel.__all__)
def test_each_name_exists_and_is_documented(name):
    assert getattr(costmodel, name).__name__ == name
    page = (ROOT / "docs/api.md").read_text()
    assert f"`{name}" in page


def test_other_names_are_not_offered():
    with pytest.raises(AttributeError, match="no attribute 'parse_normalised'"):
        costmodel.parse_normalised  # noqa: B018


def test_bad_registers_are_an_input_error():
    with pytest.raises(costmodel.InputError, match="cannot be set"):
        costmodel.run_listing(ROOT / "examples/sfpu/gcd.sfpu", costmodel.load_target("wormhole"), {"L9": 1})
