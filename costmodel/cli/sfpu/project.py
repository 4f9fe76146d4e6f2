"""`costmodel sfpu project`."""

from __future__ import annotations

import argparse
import re

from costmodel.cli.sfpu import options as shared
from costmodel.errors import excerpt
from costmodel.report.sfpu.listings import count_section, joined, projection_section
from costmodel.sfpu.count import count
from costmodel.sfpu.projection import project

_UNITS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


def _seconds(text: str) -> float:
    match = re.fullmatch(r"(\d{1,12}(?:\.\d{0,12})?) ?([mun]?s)", text)
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f"write a time with its unit, as in 47.6ms, not {excerpt(text)}")
    return float(match[1]) * _UNITS[match[2]]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """example:
  costmodel sfpu project examples/sfpu/mandelbrot-direct.sfpu --elements 1048576 --measured 47.6ms"""
    shared.add_listing(parser)
    number = shared.positive
    parser.add_argument("--elements", type=number, required=True, metavar="N", help="how many there are in all")
    parser.add_argument("--cores", type=number, default=1, metavar="N", help="default: 1")
    parser.add_argument("--row-length", type=number, metavar="N", help="give cores whole rows, not whole tiles")
    parser.add_argument(
        "--elements-per-run",
        type=number,
        metavar="N",
        help="how many one run of the listing finishes (default: as many as it stores, or else 32)",
    )
    parser.add_argument("--measured", type=_seconds, metavar="TIME", help="a time to compare with, such as 47.6ms")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    results = []
    for chip, program in shared.programs(options):
        counted = count(program, chip)
        projection = project(
            counted,
            chip,
            options.elements,
            options.cores,
            elements_per_run=options.elements_per_run,
            row_length=options.row_length,
        )
        sections = count_section(counted, program, lines=False), projection_section(projection, options.measured)
        results.append((counted, joined(*sections)))
    return shared.finish(results, options)
