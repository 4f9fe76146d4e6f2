"""`costmodel sfpu count`."""

from __future__ import annotations

import argparse
import os
import sys
from dataclasses import replace

from costmodel import files
from costmodel.cli.options import warn
from costmodel.cli.sfpu import options as shared
from costmodel.errors import InputError
from costmodel.report.render import printable
from costmodel.report.sfpu.listings import count_section, fix_section, hazard_lines, joined, outlook_section
from costmodel.report.sfpu.schedule import schedule_section
from costmodel.sfpu.count import count
from costmodel.sfpu.fix import cycles_once_fixed, fix_listing
from costmodel.sfpu.timeline import timeline


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  costmodel sfpu count examples/sfpu/gcd.sfpu -t all
  costmodel sfpu count kernel.h --function calculate -D ITERATIONS=8 --check
  costmodel sfpu count kernel.sfpu --fix fixed.sfpu"""
    shared.add_listing(parser).required = False  # In `--fix LISTING`, argparse gives it to --fix.
    parser.add_argument(
        "--fix",
        nargs="?",
        const="-",
        metavar="OUT",
        help="write the listing with the fewest SFPNOPs that it needs, and count that (default: print it)",
    )
    parser.add_argument("-o", "--output", metavar="OUT", help="another way to say where --fix writes")
    parser.add_argument("--brief", action="store_true", help="give the totals, loops and hazards, without each line")
    parser.add_argument("--explain", action="store_true", help="draw the schedule: a row a cycle, a column a sub-unit")
    parser.add_argument(
        "--cycles", type=shared.positive, default=100, metavar="N", help="how many --explain draws (default: 100)"
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    if options.listing is None:
        if options.fix in (None, "-"):
            raise InputError("name a listing, or - for standard input; see `costmodel sfpu count --help`")
        options.listing, options.fix = options.fix, "-"
    if options.fix:
        return _fix(options, options.output or options.fix)
    if options.output:
        raise InputError("-o says where --fix writes; add --fix")
    results = []
    for chip, program in shared.programs(options):
        counted = count(program, chip)
        outlook = outlook_section(counted, cycles_once_fixed(program, chip, counted))
        drawn = [schedule_section(timeline(program, chip, options.cycles), counted)] if options.explain else []
        results.append((counted, joined(count_section(counted, program, lines=not options.brief), outlook, *drawn)))
    return shared.finish(results, options)


def _fix(options: argparse.Namespace, output: str) -> int:
    chip = shared.only_chip(options, "--fix")
    original = shared.parse(shared.listing_text(options), chip, options)
    if original.estimated:
        raise InputError("--fix is for macros and assembly; in SFPI C++ the compiler places the SFPNOPs", original.path)
    shared.show_warnings(original)
    fix = fix_listing(original, chip, lambda text: shared.parse(text, chip, options))
    if not fix.edited:
        cause = "adding and deleting lines cannot fix it (a replay, a macro, or a loop without its own lines)"
        if (
            "-" not in (output, options.listing)
            and os.path.exists(output)
            and os.path.samefile(output, options.listing)
        ):
            raise InputError(f"{cause}; name another file, to have it written out in full", original.path)
        warn(f"the listing is written out in full, since {cause}")
    only_the_listing = output == "-" and options.format == "text"
    if output != "-" or only_the_listing:
        files.write_text_like(output, fix.text, options.listing)
    fixed = replace(fix.program, path="<stdout>" if output == "-" else output)
    counted = count(fixed, chip)
    if not only_the_listing:
        section = count_section(counted, fixed, lines=not options.brief)
        return shared.finish([(counted, joined(section, fix_section(fix, output)))], options)
    for line in hazard_lines(counted, fixed):
        print(printable(line), file=sys.stderr)
    return shared.status([counted], options)
