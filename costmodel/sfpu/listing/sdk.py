"""What kernels call in Tenstorrent's SDK, as the instructions that it issues."""

from functools import cache

from costmodel.sfpu.listing.expressions import Function
from costmodel.sfpu.listing.statements import parse_block
from costmodel.sfpu.listing.tokens import Token, nest, scan

OWN_HEADERS = ("ckernel_ops.h", "ckernel_addrmod.h", "ckernel_instr_params.h", "cfg_defines.h", "lltt.h", "sfpi.h")
"""These are never read, even where -I finds them: they make instruction words of what we read as instructions."""

_FUNCTIONS = """
void reset_counters(unsigned which) { TTI_SETRWC(0, 0, 0, 0, 0, which); }
void incr_counters(unsigned a, unsigned b, unsigned rows, unsigned saved) { TT_INCRWC(saved, rows, b, a); }
template <unsigned ROWS = 8> void inc_dst_addr() { TTI_SETRWC(0, p_setrwc::CR_D, ROWS, 0, 0, p_setrwc::SET_D); }
void set_addr_mod_base() { TTI_SETC16(ADDR_MOD_SET_Base_ADDR32, 1); }
void clear_addr_mod_base() { TTI_SETC16(ADDR_MOD_SET_Base_ADDR32, 0); }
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


@cache
def sdk_functions() -> dict[str, Function]:
    """They have no lines, so their instructions are charged to the call."""
    tokens = nest(Token(token.text, 0) for line in scan(_FUNCTIONS) for token in line.tokens)
    return {each.name: each for each in parse_block(tokens, file_scope=True) if isinstance(each, Function)}
