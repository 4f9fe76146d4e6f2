"""What kernels call in Tenstorrent's SDK, as the instructions that it issues."""

from functools import cache
from pathlib import Path

from costmodel.sfpu.listing.expressions import Function
from costmodel.sfpu.listing.statements import parse_block
from costmodel.sfpu.listing.tokens import Token, nest, scan

# The SDK's headers for the driving core. We have what kernels use of them, so clang never reads them.
REPLACED_HEADERS = """ckernel.h ckernel_ops.h ckernel_addrmod.h ckernel_instr_params.h ckernel_include.h
    ckernel_template.h cmath_common.h lltt.h llk_assert.h tensix.h sanitizer/api.h sfpi_fp16.h llk_math_common.h
    llk_math_common_api.h llk_math_eltwise_sfpu_common.h cfg_defines.h ckernel_globals.h""".split()
REPLACED_HEADERS += [
    f"llk_math_{kind}_sfpu{part}.h"
    for kind in ("eltwise_unary", "eltwise_binary", "eltwise_ternary", "welfords")
    for part in ("", "_init", "_params")
]

# Our own reader passes over what it cannot follow, so it can take helpers from ckernel.h.
UNREAD_HEADERS = {*REPLACED_HEADERS, "sfpi.h"} - {"ckernel.h"}

COUNTER_FUNCTIONS = """
void reset_counters(unsigned which) { TTI_SETRWC(0, 0, 0, 0, 0, which); }
void incr_counters(unsigned a, unsigned b, unsigned rows, unsigned saved) { TT_INCRWC(saved, rows, b, a); }
template <unsigned ROWS = 8> void inc_dst_addr() { TTI_SETRWC(0, p_setrwc::CR_D, ROWS, 0, 0, p_setrwc::SET_D); }
void set_addr_mod_base() { TTI_SETC16(ADDR_MOD_SET_Base_ADDR32, 1); }
void clear_addr_mod_base() { TTI_SETC16(ADDR_MOD_SET_Base_ADDR32, 0); }
"""
_FUNCTIONS = """
void _init_sfpu_config_reg() { TTI_SFPCONFIG(0, 15, MOD1_IMM16_IS_VALUE); }
void _sfpu_load_imm16_(unsigned to, unsigned half) { TT_SFPLOADI(to, SFPLOADI_MOD0_USHORT, half % 65536); }
void _sfpu_load_imm32_(unsigned to, unsigned word) {
    TT_SFPLOADI(to, SFPLOADI_MOD0_LOWER, word % 65536);
    TT_SFPLOADI(to, SFPLOADI_MOD0_UPPER, word / 65536);
}
void _sfpu_load_config32_(unsigned to, unsigned high, unsigned low) {
    TTI_SFPLOADI(0, SFPLOADI_MOD0_LOWER, low);
    TTI_SFPLOADI(0, SFPLOADI_MOD0_UPPER, high);
    TTI_SFPCONFIG(0, to, 0);
}
void __set_constant(unsigned to, unsigned word) {
    if (word < 65536) { TT_SFPLOADI(0, SFPLOADI_MOD0_USHORT, word); }
    else if (word >= 0xFFFF8000) { TT_SFPLOADI(0, SFPLOADI_MOD0_SHORT, word % 65536); }
    else if (word % 65536 == 0) { TT_SFPLOADI(0, SFPLOADI_MOD0_FLOATB, word / 65536); }
    else { TT_SFPLOADI(0, SFPLOADI_MOD0_UPPER, word / 65536); TT_SFPLOADI(0, SFPLOADI_MOD0_LOWER, word % 65536); }
    TTI_SFPCONFIG(0, to, 0);
}
"""


def sdk_folders(path: str, architecture: str) -> list[str]:
    """If the file lies in tt-metal or tt-llk, the folders there in which its `#include`s look."""
    patterns = (
        "hw/ckernels/{}*/metal/llk_api/llk_sfpu hw/ckernels/{}*/metal/llk_api hw/inc hw/inc/internal/tt-1xx/{} "
        "hw/inc/internal/tt-1xx/{}/*_defines"
    ).split()
    for llk in ("tt-llk/", "third_party/tt_llk/", ""):
        patterns += [f"{llk}tt_llk_{{}}*/{folder}" for folder in ("common/inc", "common/inc/sfpu", "llk_lib")]
    for root in reversed(Path(path).resolve().parents if Path(path).is_file() else ()):
        if (root / "hw" / "ckernels").is_dir() or (root / "tt_llk_wormhole_b0").is_dir():
            return [str(found) for pattern in patterns for found in sorted(root.glob(pattern.format(architecture)))]
    return []


@cache
def sdk_functions() -> dict[str, Function]:
    """They have no lines, so their instructions are charged to the call."""
    tokens = nest(Token(token.text, 0) for line in scan(COUNTER_FUNCTIONS + _FUNCTIONS) for token in line.tokens)
    return {each.name: each for each in parse_block(tokens, file_scope=True) if isinstance(each, Function)}
