"""Tenstorrent's vector unit, the SFPU: its instructions, listings, timing and simulator.

    chip = Chip(load_target("wormhole"))                    # chip: timing of one instruction or a pair
    program = parse_listing(text, chip.architecture)        # listing; or build a program.Program yourself
    program = fix_nops(program, chip)                       # nops
    count(program, chip).cycles                             # count; pipeline.issue times one step
    format_listing(program)                                 # listing
    machine = Machine(chip.architecture, vectors=1000)      # machine: NumPy is imported only from here on
    machine[0] = inputs                                     # integers or floats, 1000 x 32
    simulate(program, machine)                              # simulator; the results are machine[0], ...

`isa` defines each instruction, and says what one reads and writes and whether a chip has it.
"""
