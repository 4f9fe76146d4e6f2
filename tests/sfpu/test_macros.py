"""SFPLOADMACRO, against the rules of its page and against what each kernel is meant to compute."""

import numpy as np
import pytest

from costmodel.errors import InputError
from costmodel.sfpu.count import count
from costmodel.sfpu.fix import fix_listing
from costmodel.sfpu.listing import format_listing, parse_listing

FLOATS = np.linspace(-3, 5, 256, dtype=np.float32)
LOAD = "TTI_SFPLOADMACRO(0, 3, 3, 0);"


def slot(choice, delay, flags=0):
    """Choice 2 is SFPNOP, 3 a store, and 4 to 7 a template."""
    return flags | delay << 3 | choice


def set_up(*templates, simple=0, mad=0, rounding=0, store=0, misc=0xF0):
    halves = f"TTI_SFPLOADI(0, 10, {mad << 8 | simple}); TTI_SFPLOADI(0, 8, {store << 8 | rounding});"
    return f"{' '.join(templates)} {halves} TTI_SFPCONFIG(0, 4, 0); TTI_SFPCONFIG({misc}, 8, 1);\nsfpnop\n"


NEGATE, DOUBLE, TO_BF16 = "TTI_SFPMOV(0, 0, 12, 1);", "TTI_SFPMULI(0x4000, 12, 0);", "TTI_SFP_STOCH_RND(0,0,0,0,13,1);"
MAXIMUM = "TTI_SFPSWAP(0, 9, 12, 9); TTI_SFPNOP;"


@pytest.mark.parametrize("chip", ["wormhole", "blackhole"])
def test_the_example_doubles_a_row_each_cycle(cli, kernels, execute, chip):
    names = ["--function", "twice_init", "--function", "twice"]
    report = cli("sfpu", "count", kernels / "twice.h", *names, "-t", chip, "--explain", "--format", "json").json
    assert (report["loops"][0]["cycles"], report["hazards"], report["needless_nops"]) == (1, [], [])
    assert any({"load", "mad", "store"} <= cycle.keys() for cycle in report["schedule"])
    machine = execute((kernels / "twice.h").read_text() + "twice_init(); twice();", chip, dst=FLOATS)
    assert np.array_equal(machine.dst.elements().view(np.float32)[0], 2 * FLOATS)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        (set_up(NEGATE, simple=slot(4, 0), store=slot(3, 1)), lambda x: -x),
        (set_up(NEGATE, simple=slot(4, 1), store=slot(3, 1)), lambda x: x),  # The store reads the cycle's old value.
        (set_up(NEGATE, simple=slot(4, 0, 0x40), store=slot(3, 1)), lambda x: x),
        (set_up(NEGATE, simple=slot(4, 0, 0x40), store=slot(3, 1, 0x40)), lambda x: -x),
        (set_up(DOUBLE, mad=slot(4, 0), store=slot(3, 2)), lambda x: 2 * x),
        (set_up(DOUBLE, mad=slot(4, 0), store=slot(3, 1)), lambda x: x),  # Too soon for the product.
        (set_up(DOUBLE, simple=slot(4, 0), store=slot(3, 2)), lambda x: x),  # The wrong sub-unit gets an SFPNOP.
        (set_up("TTI_SFPMUL(10, 0, 10, 12, 0);", mad=slot(4, 0, 0x80), store=slot(3, 2)), lambda x: x + 1),
        (set_up(MAXIMUM, simple=slot(4, 0, 0x80), store=slot(3, 2)), lambda x: np.maximum(x, 0)),
        (
            set_up(
                "_sfpu_load_imm32_(0, TT_OP_SFPMOV(0, 0, 0, 1)); TTI_SFPCONFIG(0, 1, 0);",
                simple=slot(5, 0),
                store=slot(3, 1),
            ),
            lambda x: -x,
        ),
    ],
)
def test_what_is_scheduled_runs_in_its_cycle(execute, text, meaning):
    machine = execute(text + LOAD, dst=FLOATS)
    assert np.array_equal(machine.dst[0].view(np.float32)[0], meaning(FLOATS[:64:2]))


@pytest.mark.parametrize(
    ("text", "hazard"),
    [
        (set_up(NEGATE, simple=slot(4, 0)) + f"{LOAD}\nsfpnot L2, L2", "SFPNOT is discarded"),
        (set_up(NEGATE, simple=slot(4, 1)) + f"{LOAD}\nsfpnot L2, L2", None),
        (set_up(NEGATE, TO_BF16, simple=slot(4, 0), rounding=slot(5, 0)) + LOAD, "exactly one of them"),
        (set_up(NEGATE, TO_BF16, simple=slot(4, 0), rounding=slot(5, 0, 0x40)) + LOAD, None),
        (set_up(DOUBLE, mad=slot(4, 0), store=slot(3, 1)) + LOAD, "reads L0 before the SFPMULI"),
        (set_up(DOUBLE, mad=slot(4, 0)) + f"{LOAD}\nsfpnop\nsfpmov L1, L0", "reads L0 before the SFPMULI"),
        (set_up(MAXIMUM, simple=slot(4, 0, 0x80)) + f"{LOAD}\nsfpaddi L4, 0", "needs the MAD too"),
        (set_up(MAXIMUM, simple=slot(4, 0, 0x80)) + f"{LOAD}\nsfpnop\nsfpnot L4, L4", "takes the Simple"),
        (set_up(store=slot(3, 2), misc=0x8F0) + f"{LOAD}\nsfpnop\nnop\nnop", "waits for instructions"),
        (set_up(store=slot(3, 2), misc=0x8F0) + f"{LOAD}\nsfpnop\nsfpnop", None),
        (set_up(store=slot(3, 1)) + f"TTI_SFPCONFIG(8, 5, 1);\nsfpnop\n{LOAD}", None),
        (
            set_up(NEGATE, simple=slot(4, 2))
            + f"TTI_SFPCONFIG(8, 5, 1); TTI_SFPNOP; {LOAD} {LOAD.replace('(0', '(4')}",
            "displaces",
        ),
        (set_up(store=slot(2, 0)) + LOAD, "undefined"),
        (set_up().removesuffix("sfpnop\n") + LOAD, "reads its set-up"),
        ("TTI_SFPCONFIG(0, 0, 0); TTI_SFPMOV(0, 0, 13, 0);", "stores a template"),
        ("TTI_SFPCONFIG(2, 15, 1); TTI_SFPSTORE(12, 3, 3, 0);", "may be stored or run"),
        ("TTI_SFPCONFIG(0, 15, 1); TTI_SFPMOV(0, 0, 13, 0);", None),
    ],
)
def test_the_rules_of_the_page(chips, text, hazard):
    for name, chip in chips.items():
        found = [note.message for note in count(parse_listing(text, name), chip).hazards]
        assert [hazard in message for message in found] == [True] * bool(hazard), found


def test_only_wormhole_runs_the_instruction_after_a_swap_template_twice(chips):
    text = "TTI_SFPSWAP(0, 1, 12, 1);\nTTI_SFPIADD(1, 2, 2, 5);"
    assert [len(count(parse_listing(text, name), chip).hazards) for name, chip in chips.items()] == [1, 0]


def test_fix_leaves_the_schedule_alone_and_mends_the_set_up(chips):
    schedule = f"{LOAD}\nsfpnop\nsfpnop\nsfpnop\n"
    head = set_up(DOUBLE, mad=slot(4, 0), store=slot(3, 2)).removesuffix("sfpnop\n")
    program = parse_listing(head + schedule + "sfpnop\n", "wormhole")
    fix = fix_listing(program, chips["wormhole"], lambda text: parse_listing(text, "wormhole"))
    assert fix.text == head + "TTI_SFPNOP;\n" + schedule


def test_a_macro_without_its_set_up_is_counted_with_a_warning_and_not_run(chips, execute):
    program = parse_listing(f"{LOAD}\nsfpnop", "wormhole")
    assert "sequence 0" in program.warnings[0].message
    assert (count(program, chips["wormhole"]).cycles, count(program, chips["wormhole"]).needless_nops) == (2, ())
    with pytest.raises(InputError, match="needs sequence 0"):
        execute(LOAD)


def test_a_long_loop_of_macros_is_multiplied_out(chips):
    text = set_up(DOUBLE, mad=slot(4, 0, 0x40), store=slot(3, 2, 0x40)) + f".rept 1 << 40\n{LOAD}\n.endr"
    counted = count(parse_listing(text, "wormhole"), chips["wormhole"])
    assert (counted.cycles, counted.stores, counted.hazards) == (2**40 + 6, 2**40, ())


@pytest.mark.parametrize("macros", [False, True])
def test_templates_and_macros_survive_being_written(macros):
    text = "TTI_SFPSETCC(0, 3, 12, 6); TTI_SFPSHFT2(0, 0, 13, 6); TTI_SFPLOADMACRO(2 << 2 | 3, 3, 3, 64 | 1);"
    program = parse_listing(text, "wormhole")
    assert (program.body[2].macro, program.body[2].vd) == (2, 7)
    assert parse_listing(format_listing(program, macros=macros), "wormhole").body == program.body
