"""`costmodel analyze`."""

from __future__ import annotations

import argparse
import sys
from functools import partial

from costmodel.cli.inputs import add_input, pipeline
from costmodel.cli.options import add_format, show, target_request
from costmodel.report.analysis import control, data
from costmodel.report.analysis.common import Analysis, analysis_report
from costmodel.report.analysis.dot import dot_graph
from costmodel.workflows.analyze import Subject, TargetUse, load_subjects

ANALYSES: dict[str, tuple[str, TargetUse, Analysis]] = {
    "divergence": ("values and branches that differ between lanes", "required", control.divergence_section),
    "cfg": ("blocks, dominators and post-dominators", "optional", control.cfg_section),
    "loops": ("nesting, induction variables, trip counts and invariants", "unused", control.loops_section),
    "liveness": ("live values per block, and register pressure", "optional", data.liveness_section),
    "reaching": ("the definitions that reach each block and each load", "unused", data.reaching_section),
    "phis": ("where each stack variable needs a phi", "unused", data.phis_section),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  costmodel analyze divergence kernel.ll -t gfx1201 --explain
  costmodel analyze cfg kernel.ll --format dot | dot -Tsvg > kernel.svg
  costmodel analyze loops unoptimized.ll --passes ssa"""
    analyses = parser.add_subparsers(title="analyses", metavar="ANALYSIS", required=True)
    for name, (summary, use, section) in ANALYSES.items():
        analysis = analyses.add_parser(name, help=summary, description=f"Show {summary}.")
        add_input(analysis)
        add_format(analysis, *["dot"] * (name in ("cfg", "divergence")))
        analysis.set_defaults(run=run, target_use=use, section=section)
        if name == "divergence":
            analysis.add_argument("--explain", action="store_true", help="trace each one back to its source")
        if name in ("loops", "liveness", "reaching"):
            analysis.add_argument(
                "--all", dest="whole", action="store_true", help="list the sets however large they are"
            )
        if name == "reaching":
            analysis.add_argument("--live", action="store_true", help="list only the definitions of what is live")


def _subjects(options: argparse.Namespace) -> list[Subject]:
    return load_subjects(
        options.file,
        target_request(options),
        options.target_use,
        options.function,
        pipeline(options),
        options.clang_flags,
    )


def run(options: argparse.Namespace) -> int:
    if options.format == "dot":
        sys.stdout.write(dot_graph(_subjects(options)))
        return 0
    flags = {flag: True for flag in ("explain", "live", "whole") if getattr(options, flag, False)}
    show(analysis_report(_subjects(options), partial(options.section, **flags)), options)
    return 0
