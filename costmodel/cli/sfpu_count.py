"""`costmodel sfpu count`."""

from __future__ import annotations

import argparse
import os
import sys
from dataclasses import replace

from costmodel import files
from costmodel.cli import sfpu_options as shared
from costmodel.cli.options import warn
from costmodel.errors import InputError
from costmodel.report.render import printable
from costmodel.report.sfpu import count_section, fix_section, hazard_lines, joined
from costmodel.sfpu.count import count
from costmodel.sfpu.fix import fix_listing


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  costmodel sfpu count examples/sfpu/gcd.sfpu -t all
  costmodel sfpu count kernel.h --function calculate -D ITERATIONS=8 --check
  costmodel sfpu count kernel.sfpu --fix fixed.sfpu"""
    shared.add_listing(parser)
    parser.add_argument(
        "--fix",
        nargs="?",
        const="-",
        metavar="OUT",
        help="write the listing with the fewest SFPNOPs that it needs, and count that (default: print it)",
    )
    parser.add_argument("-o", "--output", metavar="OUT", help="another way to say where --fix writes")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    if options.fix:
        return _fix(options, options.output or options.fix)
    if options.output:
        raise InputError("-o says where --fix writes; add --fix")
    results = []
    for chip, program in shared.programs(options):
        counted = count(program, chip)
        results.append((counted, count_section(counted, program)))
    return shared.finish(results, options)


def _fix(options: argparse.Namespace, output: str) -> int:
    chip = shared.only_chip(options, "--fix")
    original = shared.parse(shared.listing_text(options), chip, options)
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
    files.write_text(output, fix.text)
    fixed = replace(fix.program, path="<stdout>" if output == "-" else output)
    counted = count(fixed, chip)
    if output != "-":
        return shared.finish([(counted, joined(count_section(counted, fixed), fix_section(fix, output)))], options)
    for line in hazard_lines(counted, fixed):
        print(printable(line), file=sys.stderr)
    return shared.status([counted], options)
