"""`costmodel loop`: each reduction loop's plans, their prices, and the choice."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from costmodel import files
from costmodel.cli.inputs import add_emit, add_input, add_loop_facts, read_input
from costmodel.cli.options import add_format, add_host
from costmodel.cli.progress import progress_bar
from costmodel.cli.survey import add_check, is_survey, run_on_files
from costmodel.llvm.child import core_count
from costmodel.llvm.clang import Stage
from costmodel.report.loops.page import loop_page
from costmodel.report.loops.text import GAINS, Listing, check_failures, gain_entries, loop_report
from costmodel.report.survey import Entry, Findings
from costmodel.vectorize.loop.rewrite import rewrite_loops
from costmodel.workflows.baseline import Finding
from costmodel.workflows.emit import emit_module, require_one_answer
from costmodel.workflows.inputs import Unit
from costmodel.workflows.loops import LoopReview, LoopSettings, review_loops, shares_of

_EXAMPLES = """examples:
  costmodel loop examples/count_quotes.c -t x86
  costmodel loop kernel.c -t neoverse-n2 --trip-count 64 --suggest
  costmodel loop search.c -t x86 --whole-arrays --emit fast.ll
  costmodel loop src/ -t x86 --summary -- -ffast-math"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add_input(parser, many=True)
    add_loop_facts(parser, "choose the best plan for this many trips")
    parser.add_argument("--force", metavar="PLAN", help="choose this plan, or accumulator, wherever it can be built")
    add_emit(parser, " with the chosen plans")
    parser.add_argument("--suggest", action="store_true", help="show each chosen plan as a C function")
    parser.add_argument("--verify", action="store_true", help="compile each plan, and let its measured cycles decide")
    add_host(parser, "each plan")
    parser.add_argument("--explain", action="store_true", help="show every plan, and the blocks and IR of the choice")
    add_check(parser, "exit 1 if a loop has a better plan than LLVM's")
    add_format(parser, "html")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    LoopSettings(force=options.force)  # A mistake here would otherwise be reported for every file.
    return run_on_files(_examine, GAINS, options)


def _review(unit: Unit, settings: LoopSettings, *, shows_progress: bool) -> LoopReview:
    if not shows_progress:
        return review_loops(unit, settings)
    with progress_bar(unit.target.name, "loops") as advance:
        return review_loops(unit, settings, advance)


def _examine_shares(shares: Sequence[Unit], settings: LoopSettings, options: argparse.Namespace) -> Findings:
    from costmodel.workflows.pools import forked_map  # Slow to import, and small modules never need it.

    def examine(share: Unit) -> tuple[Listing, list[Entry], list[Finding], list[str]]:
        warnings: list[str] = []
        review = review_loops(share, replace(settings, warn=warnings.append))
        failures = check_failures([review]) if options.check else []
        return Listing.of(review, options.explain), gain_entries([review]), failures, warnings

    with progress_bar(shares[0].target.name, "batches") as advance:
        listings, entries, failures, warnings = zip(*forked_map(examine, shares, core_count(), advance), strict=True)
    for warning in chain(*warnings):
        settings.warn(warning)
    return Findings(Listing.joined(listings).report(options.explain), [*chain(*entries)], [*chain(*failures)])


def _examine(options: argparse.Namespace) -> Findings:
    units = read_input(options, Stage.LOOPS)
    if options.emit:
        require_one_answer(units)
    settings = LoopSettings(
        options.trip_count,
        options.whole_arrays,
        options.force,
        options.verify,
        options.suggest,
        bool(options.emit),
        options.warn,
        options.host,
    )
    needs_all = options.emit or options.host or options.force or options.format == "html"
    if not (needs_all or units[1:] or is_survey(options)) and (shares := shares_of(units[0])):
        return _examine_shares(shares, settings, options)
    reviews = [_review(unit, settings, shows_progress=not is_survey(options)) for unit in units]
    if options.emit:
        loops = [loop for review in reviews for loop in review.plans.loops]
        emit_module(options.emit, rewrite_loops(units[0].module, loops), units)
    report = loop_report(reviews, explain=options.explain, emitted=options.emit)
    if options.format == "html":
        report = loop_page(report, reviews, files.display_name(options.file))
    return Findings(report, gain_entries(reviews), check_failures(reviews) if options.check else [])
