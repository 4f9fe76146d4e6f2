"""`costmodel optimize`: -O3, with our version of each function in which that is faster."""

from __future__ import annotations

import argparse
from functools import cache

from costmodel.cli.inputs import add_emit, add_input, add_loop_facts, is_unoptimized, read_input
from costmodel.cli.options import add_format, show, warn
from costmodel.llvm.tools import find_tool
from costmodel.report.optimize import optimize_report
from costmodel.workflows.build.edits import Options
from costmodel.workflows.build.optimize import optimize_units, source_stage
from costmodel.workflows.emit import check_destination, emit_module, require_one_answer


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  costmodel optimize pixel.c -t x86 --emit pixel.ll -- -Iinclude
  costmodel optimize dot.c -t neoverse-n2 --trip-count 64 --explain"""
    add_input(parser)
    add_emit(parser, ", ready for llc")
    add_loop_facts(parser, "the usual length of a loop that has no fixed one")
    parser.add_argument("--explain", action="store_true", help="also list the functions that stay clang's, and why")
    add_format(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    options.warn = cache(warn)
    if options.emit is not None:
        check_destination(options.emit)
    units = read_input(options, source_stage(options.file))
    require_one_answer(units, needs="optimize")
    if options.emit:
        check_destination(options.emit, units)
    if is_unoptimized(units):
        options.warn("functions from clang -O0 are marked optnone, and stay as they are; add -O1 to lift that")
    if not find_tool("llvm-mca"):
        options.warn(
            "llvm-mca is not installed, so the two versions of a function are compared by the tables, and fewer change"
        )
    result = optimize_units(units, Options(options.trip_count, options.whole_arrays, options.warn))
    if options.emit:
        emit_module(options.emit, result.text, units)
    targets = [unit.target for unit in units]
    show(optimize_report(result, targets, options.trip_count, explain=options.explain, emitted=options.emit), options)
    return 0
