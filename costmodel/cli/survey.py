"""Run a command on one file, or on many with progress and a ranked summary."""

from __future__ import annotations

import argparse
import copy
import os
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import compress

from costmodel import files
from costmodel.cli.options import naming_llvm, show, target_request, warn
from costmodel.errors import InputError
from costmodel.report.render import printable
from costmodel.report.survey import Findings, Ranking, survey_report
from costmodel.workflows.emit import check_destination
from costmodel.workflows.inputs import NoSuchFunctionError

Examine = Callable[[argparse.Namespace], Findings]
"""Looks at `options.file`, and warns through `options.warn`."""


def is_survey(options: argparse.Namespace) -> bool:
    first, *others = options.files
    return bool(others or options.summary) or os.path.isdir(first) or first.lower().endswith(".json")


def add_check(parser: argparse.ArgumentParser, help_text: str) -> None:
    parser.add_argument("--check", action="store_true", help=help_text)
    parser.add_argument("--sarif", metavar="OUT", help="check, and write the findings as SARIF; - prints only that")
    parser.add_argument("--baseline", metavar="FILE", help="check, but fail only on what this earlier --sarif lacks")


def run_on_files(examine: Examine, ranking: Ranking, options: argparse.Namespace) -> int:
    if (out := getattr(options, "emit", None)) is not None:
        if is_survey(options):
            raise InputError("--emit writes one module, so it needs one file")
        check_destination(out)
    check = _Check(options)
    if is_survey(options):
        return _survey(examine, ranking, options, check)
    found = _examine_file(examine, options, options.files[0], (), cache(warn))
    show(naming_llvm(found.report) if getattr(options, "verify", False) else found.report, options)
    return check.status([found])


def _examine_file(
    examine: Examine, options: argparse.Namespace, path: str, flags: Sequence[str], warn: Callable[[str], None]
) -> Findings:
    own = copy.copy(options)
    own.file, own.warn, own.clang_flags = path, warn, [*flags, *options.clang_flags]
    return examine(own)


class _Check:
    """`--check`, `--baseline` and `--sarif`. Mistakes in them show before the work starts."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._sarif, baseline = getattr(options, "sarif", None), getattr(options, "baseline", None)
        self._baseline = None
        if self._sarif is not None or baseline is not None:
            from costmodel.workflows.baseline import check_sarif_destination, read_baseline

            options.check = True
            self._baseline = None if baseline is None else read_baseline(baseline)
            if self._sarif is not None:
                check_sarif_destination(self._sarif)

    def status(self, findings: list[Findings]) -> int:
        sys.stdout.flush()
        failures = [failure for found in findings for failure in found.failures]
        fresh = None
        if self._baseline is not None:
            from costmodel.workflows.baseline import are_new

            fresh = are_new(failures, self._baseline)
        if self._sarif:
            from costmodel.report.sarif import sarif_text

            files.write_text(self._sarif, sarif_text(failures, fresh))
        new = failures if fresh is None else list(compress(failures, fresh))
        for failure in new:
            print(printable(str(failure)), file=sys.stderr)
        if len(new) < len(failures):
            print(f"costmodel: {len(new)} new, and {len(failures) - len(new)} that the baseline has", file=sys.stderr)
        return int(bool(new))


def _survey(examine: Examine, ranking: Ranking, options: argparse.Namespace, check: _Check) -> int:
    from contextlib import closing

    from tqdm import tqdm

    from costmodel.workflows.survey import find_inputs, survey

    inputs = find_inputs(options.files, own_machines=not (options.target or options.mtriple or options.mcpu))
    if options.target:  # A mistake here would otherwise be reported for every file.
        target_request(options).targets()
    findings: dict[str, Findings] = {}
    failed, lacking, warn_once = [], [], cache(warn)
    tqdm.monitor_interval = 0  # No thread may run while the workers are forked.
    with (
        closing(survey(partial(_examine_file, examine, options), inputs)) as outcomes,
        tqdm(outcomes, total=len(inputs), unit=" files", leave=False, disable=None) as progress,
    ):
        for outcome in progress:
            with tqdm.external_write_mode(sys.stderr):
                for warning in outcome.warnings:
                    warn_once(warning)
                if isinstance(outcome.result, NoSuchFunctionError):
                    lacking.append(outcome.result)
                elif isinstance(outcome.result, InputError):
                    print(printable(str(outcome.result)), file=sys.stderr)
                    failed.append(outcome.path)
                else:
                    findings[outcome.path] = outcome.result
    if lacking and not findings:
        raise max(lacking, key=lambda error: len(error.message))  # One that suggests a name, if any does.
    show(survey_report(findings, failed, ranking, top=options.top, summary_only=options.summary), options)
    status = check.status(list(findings.values()))
    return 2 if failed else status
