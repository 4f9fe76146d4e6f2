"""`costmodel price`."""

from __future__ import annotations

import argparse

from costmodel.cli.inputs import add_input, pipeline, read_input
from costmodel.cli.options import add_cost_kind, add_format, cost_kinds
from costmodel.cli.survey import run_on_files
from costmodel.report.price import price_report
from costmodel.report.survey import PRICES, Findings, price_entries
from costmodel.workflows.prices import price_functions


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  costmodel price kernel.ll -t gfx1201 --cost-kind code-size
  costmodel price kernel.ll -mtriple=aarch64 -mcpu=neoverse-n2 --explain
  costmodel price src/ -t x86 --summary -- -Iinclude"""
    add_input(parser, many=True)
    add_cost_kind(parser)
    parser.add_argument("--explain", action="store_true", help="show where each price comes from, and the totals")
    parser.add_argument("--diff", action="store_true", help="compare each function before and after -O or --passes")
    add_format(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    return run_on_files(_examine, PRICES, options)


def _examine(options: argparse.Namespace) -> Findings:
    kinds = cost_kinds(options)
    if options.diff:
        from costmodel.report.price_diff import diff_report
        from costmodel.workflows.price_diff import diff_prices

        diffs = [diff for unit in read_input(options) for diff in diff_prices(unit, kinds)]
        return Findings(diff_report(diffs, str(pipeline(options)), explain=options.explain))
    prices = [price for unit in read_input(options) for price in price_functions(unit.target, unit.functions, kinds)]
    for name in dict.fromkeys(name for price in prices for name in price.unknown_intrinsics):
        options.warn(f"no price for the intrinsic {name}; it is priced as a call")
    for remark in dict.fromkeys(remark for price in prices for remark in price.remarks):
        options.warn(str(remark))
    return Findings(price_report(prices, options.format, explain=options.explain), price_entries(prices, options.file))
