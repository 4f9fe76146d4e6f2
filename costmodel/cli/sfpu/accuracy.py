"""`costmodel sfpu accuracy`."""

from __future__ import annotations

import argparse

from costmodel import files
from costmodel.cli.options import warn
from costmodel.cli.progress import simulation_bar
from costmodel.cli.sfpu import options as shared
from costmodel.errors import InputError
from costmodel.report.sfpu.listings import count_section, joined
from costmodel.sfpu.count import count

_MOST_POINTS = 1 << 24
_LARGEST_FLOAT = 3.4028234e38


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  costmodel sfpu accuracy examples/sfpu/activations.c --function softsign --range -8 8
  costmodel sfpu accuracy examples/sfpu/activations.c --function exp_bf16 --dst-format bf16 --against exp -o exp.png"""
    listing = shared.add_listing(parser)
    listing.metavar, listing.help = "FILE", "a kernel as `count` takes it, or one lane's function in C or IR"
    shared.add_compiler_inputs(parser)
    parser.add_argument(
        "--against",
        metavar="NAME",
        help="a function such as exp, or FILE.c[:FUNCTION], which the host runs (default: the kernel's own C or IR)",
    )
    parser.add_argument(
        "--dst-format",
        choices=("fp32", "bf16"),
        default="fp32",
        help="the data in Dst; every bf16 in the range is tried (default: fp32)",
    )
    parser.add_argument(
        "--range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="the inputs (default: -10 10, or every bf16)"
    )
    parser.add_argument(
        "--points", type=shared.positive, default=65536, metavar="N", help="how many fp32s to try (default: 65,536)"
    )
    parser.add_argument("-o", "--output", metavar="OUT.png", help="plot the error here")
    shared.add_address_modes(parser)
    shared.add_run_limit(parser)
    shared.accept_negative_floats(parser)
    parser.set_defaults(run=run, clang_flags=[])


def run(options: argparse.Namespace) -> int:
    from costmodel.report.sfpu.accuracy import accuracy_section
    from costmodel.sfpu.accuracy import compare, inputs_between, plot, results
    from costmodel.sfpu.compiler import Options
    from costmodel.workflows.sfpu_accuracy import find_reference, is_lane_function, unary_kernel
    from costmodel.workflows.sfpu_kernels import Request

    form = options.dst_format
    low, high = options.range or ((-_LARGEST_FLOAT, _LARGEST_FLOAT) if form == "bf16" else (-10, 10))
    if not -_LARGEST_FLOAT <= low <= high <= _LARGEST_FLOAT:
        raise InputError("--range takes two finite floats, the lower first")
    if options.points > _MOST_POINTS:
        raise InputError(f"--points is at most {_MOST_POINTS:,}")
    if not len(inputs := inputs_between(low, high, options.points, form)):
        raise InputError(f"there is no normal {form} number from {low:g} to {high:g}")
    if options.output:
        shared.check_picture_path(options.output)
    chips = [shared.only_chip(options, "-o")] if options.output else shared.chips(options)
    request = Request(
        options.listing,
        (options.function or [None])[-1],
        dict(options.definitions),
        options.search,
        options.clang_flags,
    )
    name, reference = find_reference(options.against, request, chips[0], dict(options.arg))
    if is_lane_function(request):
        settings = Options(dict(options.arg), options.max_trips)
        programs = [(chip, unary_kernel(request, chip, settings, form)) for chip in chips]
    elif options.arg or options.max_trips:
        raise InputError("--arg and --max-trips are for C and IR; give a kernel's parameters with -D")
    else:
        programs = list(shared.programs(options))
    sections, steps = [], dict(options.address_mode)
    for chip, program in programs:
        counted = count(program, chip)
        with simulation_bar(len(inputs)) as progress:
            found = results(
                program, chip, inputs, form, address_steps=steps, limit=options.max_instructions, progress=progress
            )
        accuracy = compare(inputs, found, reference, form)
        if counted.hazards:
            warn(f"the simulator waits for every result; with these hazards, {chip.name} may give other values")
        if options.output:
            files.write_bytes(options.output, plot(accuracy, f"{chip.name} against {name}"))
        section = joined(count_section(counted, program, lines=False), accuracy_section(accuracy, name, options.output))
        sections.append((counted, section))
    return shared.finish(sections, options)
