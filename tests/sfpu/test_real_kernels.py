"""What surrounds a kernel in Tenstorrent's SDK, a compiler's assembly, and the errata on the ISA pages."""

import json
from pathlib import Path

import numpy as np
import pytest

from costmodel.errors import InputError
from costmodel.sfpu.count import count
from costmodel.sfpu.listing import parse_listing
from costmodel.workflows.listings import read_program

FAULTS = Path(__file__).parents[1] / "data" / "sfpu-faults"


@pytest.mark.parametrize(
    ("name", "instructions", "hazards"),
    [
        ("config-nop2.h", 4, (0, 0)),
        ("lut-mirror.h", 3, (1, 1)),
        ("popc-full.sfpu", 17, (1, 0)),
        ("dest-index.h", 2, (1, 1)),
        ("replay0.h", 32, (0, 0)),
        ("addr-mod.h", 4, (0, 0)),
        ("variable-template.h", 1, (0, 0)),
        ("gcc-add.s", 2, (0, 0)),
        ("gcc-incrwc.s", 1, (0, 0)),
        ("gcc-output.s", 4, (0, 0)),
        ("gcc-store-order.s", 2, (0, 0)),
        ("objdump.s", 1, (0, 0)),
    ],
)
def test_listings_that_the_pages_decide(chips, name, instructions, hazards):
    counts = [
        count(read_program(FAULTS / name, chips[chip], {"N": 1}), chips[chip]) for chip in ("wormhole", "blackhole")
    ]
    assert [(each.instructions, len(each.hazards)) for each in counts] == [(instructions, n) for n in hazards]


def test_refusals_and_warnings_that_the_pages_decide(cli, chips):
    assert cli("sfpu", "count", FAULTS / "config-nop2.h", "--fix").out.count("SFPNOP") == 2
    assert "L4 is in use" in read_program(FAULTS / "transpose-clobber.sfpu", chips["wormhole"], {}).warnings[0].message
    assert "does not run" in parse_listing("sfpmov L12, L0, 0", "wormhole").warnings[0].message
    with pytest.raises(InputError, match="length is 1 to 32"):
        read_program(FAULTS / "replay33.h", chips["wormhole"], {})
    with pytest.raises(InputError, match="use -4096 to 8191"):
        read_program(FAULTS / "bh-addr.h", chips["blackhole"], {})


def test_the_mirrored_mode_lets_the_interlock_see(chips):
    counted = count(
        parse_listing("TTI_SFPLUTFP32(8 << 12, 10); TTI_SFPMOV(0, 5, 6, 0);", "blackhole"), chips["blackhole"]
    )
    assert (counted.cycles, counted.hazards) == (3, ())


def test_what_surrounds_a_kernel(execute):
    text = """
        struct Rows { int first; int step = 4; };
        template <int N> constexpr bool is_even_v = N % 2 == 0;
        constexpr Rows rows{.first = 2};
        addr_mod_t{.srca = {.incr = 0}, .dest = {.incr = rows.step}}.set(ADDR_MOD_6);
        math::reset_counters(p_setrwc::SET_ABD_F);
        sfpi::vConstFloatPrgm1 = 48.0f / 17.0f;
        TTI_STALLWAIT(p_stall::STALL_SFPU, p_stall::WAIT_SFPU);
        TTI_SFPMOV(0, p_sfpu::LREG13, 1, 0);
        for (int i = 0; i < 2; i++) if constexpr (is_even_v<4> && !is_even_v<3>) TTI_SFPSTORE(1, 3, 2, rows.first);"""
    stored = execute(text).dst.elements().view(np.float32)[0]
    assert np.array_equal(stored, np.tile(np.float32([0, 48 / 17]), 64))


def test_includes_are_found_on_the_search_path(cli, tmp_path):
    (tmp_path / "sdk" / "deep").mkdir(parents=True)
    (tmp_path / "sdk/deep/a.h").write_text('#include "b.h"\n#define CALL(name, ...) do_##name(__VA_ARGS__)\n')
    (tmp_path / "sdk/deep/b.h").write_text("#error no core\nvoid do_not(int a, int b) { TTI_SFPNOT(0, a, b, 0); }")
    (tmp_path / "k.h").write_text("#include <deep/a.h>\nvoid k() { CALL(not, 1, 2); }")
    report = cli("sfpu", "count", tmp_path / "k.h", "-I", tmp_path / "sdk", "--format", "json").json
    assert report["registers_used"] == ["L1", "L2"]


COMPILED = """\t.text
\t.type\t_Z5scaleILi2EEvj, @function
_Z5scaleILi2EEvj:
\tlui\ta3,%hi(__instrn_buffer)
\tli\ta4,0x71100000
\tadd\ta4,a4,a1
.L2:
\tSFPLOAD\tL0, 0, 0, 3
\tsw\ta4, %lo(__instrn_buffer)(a3)
\tSFPMUL\tL0, L0, L1, 0
\tSFPNOP
\tSFPSTORE\tL0, 0, 0, 3
\tTTINCRWC\t0, 2, 0, 0
\taddi\ta0,a0,-1
\tbne\ta0,zero,.L2
\tret
\t.type\tother, @function
other:
\tret
"""
DUMPED = """k.o:     file format elf32-littleriscv
00000000 <f>:
   0:\t00300793          \tli\ta5,3
   4:\t10000086          \tttreplay\t0,2,1,1
   8:\t00000000          \tsfpadd\tL0,L0,L10,0
   c:\t3c000002          \tsfpnop
  10:\t10000080          \tttreplay\t0,2,0,0
  14:\tfff78793          \taddi\ta5,a5,-1
  18:\tfe079ce3          \tbnez\ta5,10 <f+0x10>
  1c:\t00008067          \tret
"""


def test_the_compilers_assembly_with_a_loop_and_a_pushed_word(chips, execute):
    given = {"a0": 4, "a1": "bf16(3.0)"}
    counted = count(parse_listing(COMPILED, "wormhole", given, ["scale"]), chips["wormhole"])
    assert [(loop.trips, loop.cycles) for loop in counted.loops] == [(4, 6)]
    assert (counted.cycles, counted.pushes, counted.issue_cycles) == (24, 24, 24 + 3 + 2 * 4 + 1)
    values = np.arange(128, dtype=np.float32)
    machine = execute(COMPILED.partition("\t.type\tother")[0], dst=values, definitions=given)
    assert np.array_equal(machine.dst.elements().view(np.float32)[0], 3 * values)
    with pytest.raises(InputError, match="-D a0=VALUE"):
        parse_listing(COMPILED, "wormhole", {}, ["scale"])
    with pytest.raises(InputError, match="from scale, other"):
        parse_listing(COMPILED, "wormhole")


def test_a_dump_with_a_replayed_loop(execute):
    assert execute(DUMPED)[0].view(np.float32)[0, 0] == 4


@pytest.mark.parametrize(
    "line", ["SFPSTOCHRND L0, L1, L2, 3, 13, 0", 'SFPSTOCHRND L0, L1, L2, 13, 0, 3\n.ident "GCC: (g1) 12.2.0"']
)
def test_the_compilers_operand_orders(line):
    assert parse_listing(f".text\n{line}", "wormhole") == parse_listing(
        "TTI_SFP_STOCH_RND(0, 3, 1, 2, 0, 13);", "wormhole"
    )


def test_pushes_and_the_driving_cores_cache(chips):
    inline = count(parse_listing("sfpnot L0, L0\n" * 160, "wormhole"), chips["wormhole"])
    text = "lltt::record<lltt::Exec>(0, 16);\n" + "sfpnot L0, L0\n" * 16 + "lltt::replay(0, 16);\n" * 9
    replayed = count(parse_listing(text, "wormhole"), chips["wormhole"])
    assert (inline.cycles, inline.pushes, inline.outgrown_cache) == (160, 160, 128)
    assert (replayed.cycles, replayed.pushes, replayed.outgrown_cache) == (160, 26, 0)


@pytest.mark.parametrize(("steps", "warned"), [(30, False), (29, True), (8, True)])
def test_a_loop_that_stops_too_soon_is_warned_of(cli, kernels, tmp_path, steps, warned):
    (tmp_path / "in.json").write_text(json.dumps({"L0": 2147483645, "L1": 3}))
    options = ["--registers", tmp_path / "in.json", "-D", f"STEPS={steps}", "--format", "json"]
    result = cli("sfpu", "run", kernels / "gcd.sfpu", *options)
    assert (result.json["registers"]["L1"][0] != 1) == warned == ("lanes still active" in result.err)


def test_a_definition_may_name_an_enumerator_of_the_file():
    text = "enum class Mode { Slow = 3, Fast };\ntemplate <Mode M> void k() { if (M == Mode::Fast) { TTI_SFPNOP; } }"
    assert [len(parse_listing(text, "wormhole", {"M": f"Mode::{m}"}).body) for m in ("Slow", "Fast")] == [0, 1]
