"""`costmodel audit`: our prices and LLVM's against real code, worst first."""

from __future__ import annotations

import argparse
from functools import cache

from costmodel.cli.options import (
    add_cost_kind,
    add_format,
    add_llvm_bin,
    add_target,
    cost_kinds,
    show,
    target_request,
    warn,
)
from costmodel.cli.progress import progress_bar
from costmodel.errors import InputError
from costmodel.report.audit import audit_report
from costmodel.report.web.pages import audit_page
from costmodel.workflows.audit.findings import Finding
from costmodel.workflows.audit.reproducers import make_folder, write_reproducers
from costmodel.workflows.audit.run import audit_target, auditable, check_target, parse_sweep
from costmodel.workflows.compare.kernels import OPERANDS

_EXAMPLES = """examples:
  costmodel audit -t gfx1201 --reproducers findings
  costmodel audit -t mve --kinds count,any --types i8,i32 --lanes 4..16 --operands all
  costmodel audit -t x86 --check"""

_SWEEP = ("kinds", "types", "lanes", "operands")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add_target(parser)
    add_cost_kind(parser)
    parser.add_argument("--kinds", help="reductions to sweep, as compare names them (default: all)")
    parser.add_argument("--types", help="elements to sweep (default: i8,i16,i32,i64,float,double)")
    parser.add_argument("--lanes", metavar="WIDTHS", help="such as 2..16 (default: 4,8,16)")
    parser.add_argument("--operands", help=f"some of {','.join(OPERANDS)}, or all (default: arrays)")
    parser.add_argument("--top", type=int, default=8, metavar="N", help="operations in each table (default: 8)")
    parser.add_argument("--reproducers", metavar="DIR", help="write a lit test for each finding that is shown")
    parser.add_argument("--check", action="store_true", help="measure every row again instead; exit 1 on drift")
    parser.add_argument("--only", default="", metavar="REGEX", help="with --check, the rows whose keys match")
    add_llvm_bin(parser)
    add_format(parser, "html")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    if options.top < 1:
        raise InputError(f"--top {options.top} would show nothing; give 1 or more")
    if options.check and (given := [name for name in (*_SWEEP, "reproducers") if getattr(options, name)]):
        raise InputError(f"--check sweeps nothing, so it takes no --{given[0]}; narrow it with --only")
    if options.only and not options.check:
        raise InputError("--only goes with --check; narrow a sweep with --kinds, --types and --lanes")
    sweep, warn_once = parse_sweep(**{name: getattr(options, name) for name in _SWEEP}), cache(warn)
    if options.reproducers:
        make_folder(options.reproducers)  # Before the work, which a bad path would lose.
    audits = []
    paths: dict[Finding, str] = {}
    for target in auditable(target_request(options).targets(), warn_once):
        for kind in cost_kinds(options)[: 1 if options.check else None]:
            with progress_bar(target.name, "functions") as progress:
                if options.check:
                    audit = check_target(target, kind, only=options.only, warn=warn_once, progress=progress)
                else:
                    audit = audit_target(target, kind, sweep, warn=warn_once, progress=progress)
            audits.append(audit)
            if options.reproducers:
                shown = [each for harmful in (True, False) for each in audit.ranked(harmful=harmful, top=options.top)]
                paths.update(zip(shown, write_reproducers(audit, shown, options.reproducers), strict=True))
    report = audit_report(audits, options.top, paths)
    show(audit_page(report, audits, options.top) if options.format == "html" else report, options)
    return int(options.check and any(audit.drift for audit in audits))
