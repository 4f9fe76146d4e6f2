"""`costmodel wave`: reductions across a GPU's lanes, their forms, their prices and the choice."""

from __future__ import annotations

import argparse
from functools import partial

from costmodel.cli.inputs import add_emit, add_input, is_unoptimized, read_input
from costmodel.cli.options import add_cost_kind, add_format, cost_kinds
from costmodel.cli.survey import add_check, run_on_files
from costmodel.report.survey import SAVINGS, Findings
from costmodel.report.wave import check_failures, saving_entries, wave_report
from costmodel.workflows import waves
from costmodel.workflows.emit import emit_module, require_one_answer

_EXAMPLES = """examples:
  costmodel wave examples/wave_sum.hip -t gfx942,gfx1201 --verify
  costmodel wave kernel.ll --emit fixed.ll
  costmodel wave kernels/ -t gfx1100 --check -- -ffast-math"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add_input(parser, many=True)
    add_cost_kind(parser)
    parser.add_argument(
        "--force", choices=("ballot", "dpp", "permute", "intrinsic"), help="choose this form wherever it is allowed"
    )
    add_emit(parser, " with the chosen forms")
    parser.add_argument("--verify", action="store_true", help="compile each form, and each function that would change")
    parser.add_argument("--explain", action="store_true", help="itemize each form")
    add_check(parser, "exit 1 if a reduction is in a worse form than the best")
    add_format(parser)
    parser.set_defaults(run=partial(run_on_files, _examine, SAVINGS))


def _examine(options: argparse.Namespace) -> Findings:
    units, kinds = read_input(options), cost_kinds(options)
    units = [unit for unit in units if unit.target.spec.gpu] or units  # So that `-t all` means all GPUs.
    if options.emit:
        require_one_answer(units, kinds)
    if is_unoptimized(units):
        options.warn("code from clang -O0 keeps its reductions in loops and on the stack; add -O2 to find them")
    reviews = []
    for unit, kind in ((unit, kind) for unit in units for kind in kinds):
        review = waves.review_waves(unit, kind, options.force)
        if options.emit or options.verify:
            review = waves.confirmed(review, unit, options.force)
        reviews.append(waves.verified(review, options.warn) if options.verify else review)
    if options.emit:
        emit_module(options.emit, waves.rewritten(units[0], reviews), units)
    report = wave_report(reviews, explain=options.explain, emitted=options.emit)
    return Findings(report, saving_entries(reviews), check_failures(reviews) if options.check else [])
