// p = p * x + c, DEGREE times over, for each vector of a face. It has two mistakes for
// `costmodel sfpu count` to find: one SFPNOP is missing, and one is needless.
#pragma once

template <int DEGREE = 4, int ITERATIONS = 8>
inline void calculate_horner()
{
    for (int d = 0; d < ITERATIONS; d++)
    {
        TTI_SFPLOAD(p_sfpu::LREG0, InstrModLoadStore::FP32, ADDR_MOD_3, 0);
        TTI_SFPNOP;
        TTI_SFPLOADI(p_sfpu::LREG1, SFPLOADI_MOD0_FLOATB, 0x3F80 /* 1.0 */);
        for (int power = 0; power < DEGREE; power++)
        {
            TTI_SFPMAD(p_sfpu::LREG1, p_sfpu::LREG0, p_sfpu::LCONST_1, p_sfpu::LREG1, 0);
        }
        TTI_SFPSTORE(p_sfpu::LREG1, InstrModLoadStore::FP32, ADDR_MOD_3, 0);
        sfpi::dst_reg++;
    }
}
