"""`sfpu count` as it is typed: `--fix`, edited timings, and how lines are shown."""

import pytest

HAZARD = "sfpmad L0, L1, L2, L3\nsfpmov L1, L0\n"
FIXED = "sfpmad L0, L1, L2, L3\nsfpnop\nsfpmov L1, L0\n"


@pytest.fixture
def listing(tmp_path):
    path = tmp_path / "kernel.sfpu"
    path.write_text(HAZARD)
    return path


def counted(cli, *arguments):
    return cli("sfpu", "count", *map(str, arguments), "--format", "json").json


def test_fix_may_stand_before_the_listing(cli, listing):
    assert cli("sfpu", "count", "--fix", str(listing)).out == FIXED
    assert listing.read_text() == HAZARD
    assert cli("sfpu", "count", "--fix").status == cli("sfpu", "count").status == 2


def test_a_printed_fix_is_json_if_that_is_asked_for(cli, listing):
    result = counted(cli, listing, "--fix")
    assert (result["fix"]["text"], result["cycles"], result["hazards"]) == (FIXED, 3, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_fix_keeps_the_encoding_and_line_endings(cli, listing, encoding):
    def saved(text):
        return f"; caf\xe9\n{text}".replace("\n", "\r\n").encode(encoding)

    listing.write_bytes(saved(HAZARD))
    cli("sfpu", "count", str(listing), "--fix", str(listing))
    assert listing.read_bytes() == saved(FIXED)


@pytest.mark.parametrize("key", ["SFPMAD", "SFPMAD mode 0"])
def test_a_latency_without_an_interlock_moves_the_fixed_cycles(cli, listing, tmp_path, key):
    listing.write_text(FIXED)
    target = tmp_path / "slow.yaml"
    target.write_text(f"format: 1\nextends: wormhole\nsfpu:\n  timing:\n    {key}: {{latency: 4}}\n")
    result = counted(cli, listing, "-t", target)
    assert (result["cycles"], len(result["hazards"]), result["fixed_cycles"]) == (3, 1, 5)
    assert counted(cli, listing)["fixed_cycles"] == 3


def test_an_immediate_is_checked_on_the_middle_trips(cli, listing):
    listing.write_text(".rept 8, i\n.rept 32, j\nsfpiadd L0, L0, 5000 * (i * j % 100 / 98), 5\n.endr\n.endr\n")
    outcome = cli("sfpu", "count", str(listing))
    assert outcome.status == 2 and ":3: error: on trip 7, 14" in outcome.err


def test_a_line_is_shown_by_its_instruction(cli, listing):
    listing.write_text("for (int i = 0; i < 2; i++) TTI_SFPNOP;\nTTI_SFPMOV(0, // from\n  1, 2, 0);\n")
    shown = cli("sfpu", "count", str(listing)).out
    assert "1  TTI_SFPNOP " in shown and "2  TTI_SFPMOV(0, 1, 2, 0) " in shown


def test_a_function_in_c_is_sent_to_the_compiler(cli, tmp_path):
    (path := tmp_path / "k.c").write_text("int f(int x) { return g(x); }")
    assert "`costmodel sfpu compile`" in cli("sfpu", "count", path).err


def test_a_load_from_before_the_first_row_wraps_round(cli, tmp_path):
    (path := tmp_path / "k.sfpu").write_text("sfpstore L10, 510, 3\n" + "sfpnop\n" * 4 + "sfpload L0, 1022, 3")
    assert cli("sfpu", "run", path, "--format", "json").json["registers"]["L0"] == [0x3F80_0000] * 32
