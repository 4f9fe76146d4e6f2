format: 1
extends: families/sfpu.yaml
description: Tenstorrent Wormhole's vector unit (SFPU)
aliases: [sfpu]
measured: measured/wormhole.json
# From Tenstorrent's ISA documentation, WormholeB0/TensixTile/TensixCoprocessor: the "Instruction
# scheduling" section of each instruction's page. Not checked on a chip.
sfpu:
  architecture: wormhole
  clock-ghz: 1.0
  code-cache: 128  # RISCV T1's 512 bytes, from BabyRISCV/InstructionCache.md.
  # An instruction that is not listed takes one cycle. docs/sfpu.md describes the keys.
  timing:
    # The multiply-add unit delivers a cycle late, and nothing waits for it. So a longer latency shows as
    # hazards, and in the cycles with the SFPNOPs that they need.
    SFPMAD: {latency: 2, stalls: none}
    SFPADD: {latency: 2, stalls: none}
    SFPMUL: {latency: 2, stalls: none}
    SFPADDI: {latency: 2, stalls: none}
    SFPMULI: {latency: 2, stalls: none}
    SFPLUT: {latency: 2, stalls: none}
    SFPLUTFP32: {latency: 2, stalls: none}
    SFPSWAP: {latency: 2, stalls: all}
    # So do the sideways lane moves.
    SFPSHFT2 mode 2: {latency: 2, stalls: none, bars: true, protects: [1, 2, 3]}
    SFPSHFT2 mode 3: {latency: 2, stalls: none, bars: true}
    SFPSHFT2 mode 4:
      latency: 2
      stalls: none
      bars: true
      unsafe: leaves a stale value, not zero, in the first lane of each row
  barred: [
    SFPABS, SFPAND, SFPCAST, SFPDIVP2, SFPEXEXP, SFPEXMAN, SFPIADD, SFPLZ, SFPMOV, SFPNOT, SFPOR,
    SFPSETEXP, SFPSETMAN, SFPSETSGN, SFPSHFT, SFPSTOCHRND, SFPXOR,
    SFPSHFT2 mode 0, SFPSHFT2 mode 1, SFPSHFT2 mode 5, SFPSHFT2 mode 6,
  ]
