// Double each element of Dst in one cycle a row: SFPLOADMACRO schedules the multiply and the store.

inline void twice_init() {
    addr_mod_t{.dest = {.incr = 2}}.set(ADDR_MOD_6);
    TTI_SFPMULI(0x4000, 12, 0);  // Template 0: times 2.0.

    // A byte for each sub-unit: the delay, and then 4 for template 0 or 3 for a store. 0x40 goes through L16.
    constexpr int mad = 0x40 | (0 << 3) | 4;
    constexpr int store = 0x40 | (2 << 3) | 3;
    TTI_SFPLOADI(p_sfpu::LREG0, SFPLOADI_MOD0_LOWER, mad << 8);
    TTI_SFPLOADI(p_sfpu::LREG0, SFPLOADI_MOD0_UPPER, store << 8);
    TTI_SFPCONFIG(0, 4, 0);      // Sequence 0.
    TTI_SFPCONFIG(0x010, 8, 1);  // Store in the load's format.
    TTI_SFPNOP;
}

template <int ITERATIONS = 8>
inline void twice() {
#ifdef ARCH_WORMHOLE
    constexpr int next_row = ADDR_MOD_2;  // In a kernel, Wormhole's modes 0 to 3 stand for 4 to 7.
#else
    constexpr int next_row = ADDR_MOD_6;
#endif
    for (int row = 0; row < ITERATIONS; row++) {
        TTI_SFPLOADMACRO(0, InstrModLoadStore::FP32, next_row, 0);
    }
    TTI_SFPNOP;
    TTI_SFPNOP;
    TTI_SFPNOP;
}
