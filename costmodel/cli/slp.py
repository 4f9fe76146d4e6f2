"""`costmodel slp`: each reduction's forms, their prices, and the choice."""

from __future__ import annotations

import argparse
from dataclasses import replace
from functools import partial

from costmodel import files
from costmodel.cli.inputs import add_emit, add_input, is_unoptimized, read_input
from costmodel.cli.options import add_cost_kind, add_format, add_host, cost_kinds
from costmodel.cli.survey import add_check, is_survey, run_on_files
from costmodel.llvm.clang import Stage
from costmodel.report.slp.text import check_failures, slp_report
from costmodel.report.survey import SAVINGS, Findings, saving_entries
from costmodel.report.web.pages import slp_page
from costmodel.vectorize.slp.forms import FORMS
from costmodel.workflows.emit import emit_module, require_one_answer
from costmodel.workflows.reductions import Settings, emitted, review_reductions, with_fixed_loops_unrolled

_EXAMPLES = """examples:
  costmodel slp examples/count_pairs.ll -t all --verify
  costmodel slp kernel.ll -t gfx1201 --emit fixed.ll
  costmodel slp kernel.ll --check
  costmodel slp src/ -t x86 --summary -- -ffast-math"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add_input(parser, many=True)
    add_cost_kind(parser)
    parser.add_argument("--force", choices=FORMS, help="choose this form wherever it can be built")
    add_emit(parser, " with the chosen forms")
    parser.add_argument("--verify", action="store_true", help="compile each form, and run LLVM's own SLP")
    parser.add_argument("--explain", action="store_true", help="itemize each form and the margin")
    add_check(parser, "exit 1 if a reduction is in a worse form than the best")
    parser.add_argument(
        "--no-cleanup", action="store_true", help="the IR goes straight to llc: allow forms that InstCombine undoes"
    )
    add_host(parser, "each form")
    add_format(parser, "html")
    parser.set_defaults(run=partial(run_on_files, _examine, SAVINGS))


def _examine(options: argparse.Namespace) -> Findings:
    units, kinds = read_input(options, Stage.STRAIGHT), cost_kinds(options)
    if options.emit:
        require_one_answer(units, kinds)
    if is_unoptimized(units):
        options.warn("code from clang -O0 keeps its reductions in loops and on the stack; add -O2 to find them")
    is_page = options.format == "html"
    settings = Settings(kinds[0], not options.no_cleanup, options.force, options.verify or is_page, warn=options.warn)
    settings = replace(settings, whole_functions=settings.verify or bool(options.emit), host=options.host)
    source, units = units[0], with_fixed_loops_unrolled(units)
    reviews = [review_reductions(unit, replace(settings, kind=kind)) for unit in units for kind in kinds]
    if options.emit:
        emit_module(options.emit, emitted(source.module, units[0].module, reviews, settings), units)
    shown = {"explain": options.explain, "with_data": options.format == "json"}
    report = slp_report(reviews, emitted=options.emit, **shown)
    if is_page:
        report = slp_page(report, reviews, files.display_name(options.file))
    return Findings(
        report, saving_entries(reviews) if is_survey(options) else [], check_failures(reviews) if options.check else []
    )
