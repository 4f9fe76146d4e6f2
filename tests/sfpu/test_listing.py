"""Reading listings: both spellings, the C++ around macros against a C++ compiler, and bad input."""

import contextlib
import random
import subprocess
from dataclasses import replace

import pytest

from costmodel.errors import InputError
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.formula import evaluate
from costmodel.sfpu.listing import format_listing, parse_listing
from costmodel.sfpu.program import Instruction, Repeat, instruction_count
from costmodel.tables.loading import load_target
from costmodel.workflows.listings import read_program


def stream(body, indices=None):
    indices = indices or {}
    for node in body:
        if isinstance(node, Repeat):
            for trip in range(node.passes):
                yield from stream(node.body, {**indices, node.index: trip})
        else:
            yield replace(node, imm=evaluate(node.imm, indices))


def issued(text, **options):
    return list(stream(parse_listing(text, "wormhole", **options).body))


@pytest.mark.parametrize(
    ("assembly", "macro"),
    [
        ("sfpiadd  L0,L3,0x000,4  ; it's /* a comment", "TTI_SFPIADD(0, p_sfpu::LREG3, 0, SFPIADD_MOD1_CC_NONE);"),
        ("sfpiadd  L5,L9,6", "TT_SFPIADD(0, p_sfpu::LCONST_0, 5, sfpi::SFPIADD_MOD1_ARG_2SCOMP_LREG_DST | 4);"),
        ("SFPSHFT2 l1, l2, l3, 5", "TTI_SFPSHFT2(3 /* value */,\n  2, // count\n  1, 5);"),
        ("sfpsetcc L2,0,6 # zero", "TTI_SFPSETCC(0, 2, 0, 6)"),
        ("sfpswap\tL1,L4,1", "TTI_SFPSWAP(0, 4, 1, p_sfpswap::ALL_ROWS_MAX); ; sort them"),
        ("sfpor L2,L1", "TTI_SFPOR(0, 1, 2, 0);"),
        ("sfpencc 3,0,0,10", "TTI_SFPENCC(3, 0, 0, 10);"),
        ("sfploadi L1, bf16(-2.5), 0", "TTI_SFPLOADI(1, SFPLOADI_MOD0_FLOATB, 0xC020);"),
        ("#define N 3 ; three\nsfpload L1, N - 1, 3", "TTI_SFPLOAD(1, InstrModLoadStore::FP32, ADDR_MOD_0, 2);"),
        ("```asm\n\x1b[1msfpiadd\x1b[0m\u00a0L0, L1, \u22121 & 4095, 5\n```", "TTI_SFPIADD(4095, 1, 0, 5);"),
        ("incrwc 2", "sfpi::dst_reg++;"),
    ],
)
def test_the_spellings_agree(assembly, macro):
    assert issued(assembly) == issued(macro) != []


def test_trip_indices_reach_immediates_without_unrolling():
    text = ".rept 2, i\n.rept 3\nsfploadi L0, 10 * i + \\+, 2\n.endr\n.endr"
    program = parse_listing(text, "wormhole")
    assert not program.body[0].unrolled
    for again in (text, format_listing(program), format_listing(program, macros=True)):
        assert [each.imm for each in issued(again)] == [0, 1, 2, 10, 11, 12]


def test_a_counter_kept_with_set():
    text = ".set n, 1\n.rept 4\nsfploadi L0, n, 2\n.set n, 2 * n\n.endr"
    assert [each.imm for each in issued(text)] == [1, 2, 4, 8]


def test_a_huge_for_loop_is_not_unrolled():
    text = "for (uint32_t i = 0; i < 4000000000; i += 2) { const int a = i % 7; TT_SFPLOADI(0, 2, a); }"
    assert instruction_count(parse_listing(text, "wormhole").body) == 2 * 10**9


@pytest.mark.parametrize(
    "default", ["#define N 2", ".set N, 2", "constexpr int N = 2;", "#ifndef N\n#define N 2\n#endif"]
)
def test_d_overrides_the_listings_own_value(default):
    text = f"{default}\n.rept N\nsfpnop\n.endr"
    assert (len(issued(text)), len(issued(text, definitions={"N": "1 << 2"}))) == (2, 4)


def test_replay_records_and_plays():
    text = "lltt::record(30, 3);\n.rept 3, i\nsfploadi L0, i, 2\n.endr\nTTI_REPLAY(31, 2, 0, 0);\nlltt::replay(30, 1);"
    assert [each.imm for each in issued(text)] == [1, 2, 0]
    assert parse_listing(text, "wormhole").recording_cycles == 4
    text = "load_replay_buf<Exec>(0, 1, [] { TTI_SFPLOADI(0, 2, 7); });\nlltt::replay(0, 1);"
    assert [each.imm for each in issued(text)] == [7, 7]


def test_a_header_named_from_outside(tmp_path):
    (tmp_path / "sdk.h").write_text("#define TTI_SFPNOP word(0x8f)\ninline void pause() { TTI_SFPNOP; }")
    assert issued("pause();", includes=[str(tmp_path / "sdk.h")]) == [Instruction("SFPNOP")]


def test_a_header_beside_the_file_is_charged_to_the_calling_line(tmp_path):
    (tmp_path / "load.h").write_text('#include "load.h"\n#define MODE 2\nvoid load(int v) { TT_SFPLOADI(0, MODE, v); }')
    (tmp_path / "kernel.h").write_text('#include "sfpi.h"\n#include "load.h"\nvoid kernel() {\n  load(5);\n}')
    (instruction,) = read_program(tmp_path / "kernel.h", Chip(load_target("wormhole")), {}).body
    assert (instruction, instruction.line) == (Instruction("SFPLOADI", imm=5, mode=2), 4)


CPP = """
#define PAIR(a, b) TTI_SFPLOADI(0, 2, a); \\
                   TTI_SFPLOADI(1, 2, (b) * 2)
namespace ckernel { namespace sfpu {
enum class Layout { Tile, Rows = 5, Faces };
constexpr std::uint32_t offsets[] = {0, 2, 0x10, 022};
constexpr int twice(int x) { return 2 * x; }
template <bool WIDE> void step();
template <> void step<true>() { TTI_SFPLOADI(2, 2, 1); }
template <> void step<false>() { TTI_SFPLOADI(2, 2, 0); }
inline void once(bool& first, const std::uint32_t value = 0xDEADBEEF) {
    if (!first) return;
    first = false;
    TT_SFPLOADI(3, 8, value >> 16);
}
template <int N = 3, Layout layout = Layout::Faces>
inline void kernel() {
    static_assert(N > 0, "a; b");
    bool first = true;
    std::uint8_t wraps = 250;
#pragma GCC unroll 8
    for (int d = 0; d < N; d++) {
        for (int e = 9; e >= d; e -= 4) TT_SFPLOADI(4, 2, (d - e) / 2 % 3 & 0xffff);
        once(first);
        wraps += 3;
        PAIR(wraps, offsets[d] + twice(d));
        switch (d) { case 0: step<true>(); case 1: step<(N > 5)>(); break; default: continue; }
        TT_SFPLOADI(5, 2, static_cast<int>(layout));
    }
    for (unsigned bit = 1; bit != 64; bit <<= 1) { if (bit > 8) break; TT_SFPLOADI(6, 2, ~0u >> 28 ^ bit); }
    for (int i = -3; i <= 3; i += 3) { const unsigned u = i; TT_SFPLOADI(6, 2, u >> 20); }
    auto row = [&](int r) { TT_SFPLOADI(r, 2, r ? (std::uint16_t)-r : 1'000); };
#if defined(PAIR) && !MISSING
    if constexpr (layout == Layout::Rows) row(1); else { row(0); row(7); }
#else
    row(2);
#endif
}
}}
"""


def test_control_flow_agrees_with_a_cpp_compiler(llvm_tool, tmp_path):
    prelude = (
        'extern "C" int printf(const char*, ...);\n'
        "namespace std { using uint8_t = unsigned char; using uint16_t = unsigned short; using uint32_t = unsigned; }\n"
        '#define TT_SFPLOADI(d, mode, imm) printf("%d %d %d\\n", int(d), int(mode), int(imm))\n'
        "#define TTI_SFPLOADI TT_SFPLOADI\n"
    )
    (tmp_path / "k.cpp").write_text(prelude + CPP + "int main() { ckernel::sfpu::kernel(); }")
    subprocess.run([llvm_tool("clang"), "-w", "-std=c++17", tmp_path / "k.cpp", "-o", tmp_path / "k"], check=True)
    expected = subprocess.run([tmp_path / "k"], capture_output=True, text=True, check=True).stdout.splitlines()
    assert [f"{each.vd} {each.mode} {each.imm}" for each in issued(CPP)] == expected


def test_sfpi_elsewhere_in_the_header_does_no_harm():
    text = "sfpi_inline vFloat f(vFloat x) { v_if (x < 0) { x = -x; } v_endif; return x; }\nvoid g() { TTI_SFPNOP; }"
    assert len(issued(text, functions=["g", "g"])) == 2
    with pytest.raises(InputError, match="choose with --function from f, g"):
        issued(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sfpadd1 L0, L1", "unknown instruction 'sfpadd1'; did you mean"),
        ("mov L0, L1", "unknown instruction 'mov'"),
        ("sfpmov L16, L0, 0", "no register L16"),
        ("sfpmov R1, L0, 0", "no register 'R1'"),
        ("TTI_SFPMOV(0, -1, 0, 0);", "no register L-1"),
        ("sfpmov L1, 2, 0", "write the register as L2"),
        ("sfpiadd L0, L1, L2", "L2 stands where a number belongs"),
        ("sfpshft2 L0, L1, 5", "needs VB too"),
        ("sfpmov L0", "has 1 operands"),
        ("sfpiadd L0, L1, 4096, 5", "immediate 4096 is out of range"),
        ("sfploadi L0, 1.5, 0", r"bf16\(1.5\)"),
        ("sfploadi L0, 1 / 0, 0", "division by zero"),
        ("sfploadi L0, 09, 0", "octal"),
        ("sfploadi L0, 1, 3", "no mode 3"),
        ("sfpshft L0, L1, 2", r"no mode 2 on wormhole \(blackhole has\)"),
        ("sfpgt L0, L1, 1", "wormhole has no SFPGT"),
        ("sfploadmacro 4, L0, 0, 0, 3", "a macro from 0 to 3"),
        ("TTI_SFPCONFIG(0, 9, 1);", "no destination 9"),
        ("TT_INSN(0x26000000);", "not an SFPU instruction"),
        ("addr_mod_t{.dest = {.step = 2}}.set(6);", "takes constants for .incr"),
        ("TTI_MVMUL(0, 0, 0, 0);", "not an SFPU instruction"),
        ("sfpi::vFloat x = sfpi::dst_reg[0];", "SFPI C"),
        ("dst_reg[0] = 1;", "SFPI C"),
        ("v_if (x < 0) { TTI_SFPNOP; } v_endif;", "SFPI C"),
        ("load_elsewhere(0, 1);", "not defined in this file"),
        ("The inner loop", "cannot read"),
        ("for (int i = 0; i < N; i++) TTI_SFPNOP;", "-D N=VALUE"),
        ("for (;;) TTI_SFPNOP;", "only counted loops"),
        ("for (int i = 0; i < 1; i--) {}", "over 100,000 statements"),
        (".rept 2\nsfpnop", "no .endr"),
        (".endr", "no .rept"),
        (".rept -1\n.endr", "cannot repeat -1"),
        ("TTI_SFPMOV(0, 0, 1, 0", "never closed"),
        (".macro x", "unknown directive"),
        ("#ifdef X\nsfpnop", "no #endif"),
        ("#elsif X", "did you mean"),
        ("/* open\nsfpnop", "never ends"),
        ("lltt::replay(0, 2);", "nothing was recorded"),
        ("lltt::record(0, 2);\nsfpnop", "short of filling"),
        ("void f() { f(); } f();", "calls nest"),
    ],
)
def test_bad_input_is_named_with_its_line(text, cause):
    with pytest.raises(InputError, match=cause) as error:
        parse_listing(f"; a comment\nsfpnop\n{text}", "wormhole", path="k.sfpu")
    assert (error.value.path, error.value.line) == ("k.sfpu", 3)


def test_an_immediate_that_overflows_on_the_last_trip():
    with pytest.raises(InputError, match="on trip 4999999"):
        issued(".rept 5000000, i\nsfpiadd L0, L0, i, 5\n.endr")


def test_what_is_left_out_or_guessed_is_warned_of():
    program = parse_listing("void f() {}\nTTI_SFPIADD(-1, 0, 0, 5);", "wormhole", {"TYPO": 1})
    assert sorted((note.line, note.message.split()[-1]) for note in program.warnings) == [
        (0, "name"),
        (1, "--function"),
        (2, "0xfff"),
    ]


def test_damaged_listings_raise_only_input_errors(kernels):
    rng = random.Random(1)
    for text in [CPP.replace("bit <<= 1", "bit += 9"), (kernels / "mandelbrot-tuned.sfpu").read_text()] * 100:
        start = rng.randrange(len(text))
        damaged = text[:start] + rng.choice(["", *"(){}<>;,=#.-[\n"]) + text[start + rng.randrange(4) :]
        with contextlib.suppress(InputError):
            assert parse_listing(damaged, "wormhole").text == damaged
