"""`costmodel price`."""

from __future__ import annotations

import argparse
import sys

from costmodel.cli.inputs import add_input, pipeline, read_input
from costmodel.cli.options import add_cost_kind, add_format, cost_kinds, warn
from costmodel.cli.survey import is_survey, run_on_files
from costmodel.errors import InputError, excerpt
from costmodel.report.price import price_report
from costmodel.report.survey import PRICES, Findings, price_entries
from costmodel.tables.kinds import CostKind
from costmodel.tti.info import info_of
from costmodel.workflows.prices import Detail, price_functions

_PRINTER = ("print<cost-model>", "function(print<cost-model>)")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  costmodel price kernel.ll -t gfx1201 --cost-kind code-size
  costmodel price kernel.ll -mtriple=aarch64 -mcpu=neoverse-n2 --explain
  costmodel price src/ -t x86 --summary -- -Iinclude"""
    add_input(parser, many=True, optional=True)
    add_cost_kind(parser)
    parser.add_argument("--explain", action="store_true", help="show where each price comes from, and the totals")
    parser.add_argument("--diff", action="store_true", help="compare each function before and after -O or --passes")
    pasted = parser.add_argument_group("accepted so that a RUN line of LLVM's tests can be pasted, and ignored")
    pasted.add_argument("-disable-output", "--disable-output", "-S", action="store_true", dest="as_opt")
    strategies = ("instruction-cost", "intrinsic-cost", "type-based-intrinsic-cost")
    pasted.add_argument("-intrinsic-cost-strategy", "--intrinsic-cost-strategy", choices=strategies)
    add_format(parser)
    parser.set_defaults(run=run, opt_flags=[])


def run(options: argparse.Namespace) -> int:
    named = [name.strip() for listed in options.passes or () for name in listed.split(",")]
    options.passes = [name for name in named if name not in _PRINTER]
    options.as_opt |= len(options.passes) < len(named)
    for flag in options.opt_flags:
        if not options.as_opt:
            raise InputError(f"unrecognized argument {excerpt(flag)}; see `costmodel price --help`")
        warn(f"{flag} is ignored: it tunes LLVM, and our prices are the table's")
    if not options.files and (not options.as_opt or sys.stdin.isatty()):
        raise InputError("name a FILE, or - for standard input; see `costmodel price --help`")
    options.files = options.files or ["-"]
    return run_on_files(_examine, PRICES, options)


def _examine(options: argparse.Namespace) -> Findings:
    kinds = cost_kinds(options)
    if options.diff:
        from costmodel.report.price_diff import diff_report
        from costmodel.workflows.price_diff import diff_prices

        diffs = [diff for unit in read_input(options) for diff in diff_prices(unit, kinds)]
        return Findings(diff_report(diffs, str(pipeline(options)), explain=options.explain))
    is_json, is_ranked = options.format == "json", is_survey(options)
    # Text shows cycles beside throughput only, so that the other kinds print just what `opt` does.
    timed = kinds if is_json else [] if options.as_opt else [CostKind.THROUGHPUT]
    estimates = is_json or is_ranked or options.explain
    detail = Detail(options.explain, estimates, tuple(timed), totals=estimates or options.format != "text")
    prices = [
        price
        for unit in read_input(options, bodies=False)
        for price in price_functions(info_of(unit.target), unit.functions, kinds, detail, fork=not is_ranked)
    ]
    for name in dict.fromkeys(name for price in prices for name in price.unknown_intrinsics):
        options.warn(f"no price for the intrinsic {name}; it is priced as a call")
    for remark in dict.fromkeys(remark for price in prices for remark in price.remarks):
        options.warn(str(remark))
    return Findings(price_report(prices, options.format, explain=options.explain), price_entries(prices, options.file))
