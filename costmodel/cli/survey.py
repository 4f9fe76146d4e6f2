"""Run a command on one file, or on many with progress and a ranked summary."""

from __future__ import annotations

import argparse
import copy
import os
import sys
from collections.abc import Callable
from functools import cache, partial

from costmodel.cli.options import show, target_request, warn
from costmodel.errors import InputError
from costmodel.report.render import printable
from costmodel.report.survey import Findings, Ranking, survey_report

Examine = Callable[[argparse.Namespace], Findings]
"""Looks at `options.file`, and warns through `options.warn`."""


def is_survey(options: argparse.Namespace) -> bool:
    first, *others = options.files
    return bool(others or options.summary) or os.path.isdir(first)


def run_on_files(examine: Examine, ranking: Ranking, options: argparse.Namespace) -> int:
    if is_survey(options):
        return _survey(examine, ranking, options)
    found = _examine_file(examine, options, options.files[0], cache(warn))
    if found.report:
        show(found.report, options)
    return _check_status([found])


def _examine_file(examine: Examine, options: argparse.Namespace, path: str, warn: Callable[[str], None]) -> Findings:
    own = copy.copy(options)
    own.file, own.warn = path, warn
    return examine(own)


def _check_status(findings: list[Findings]) -> int:
    sys.stdout.flush()
    for failure in (failure for found in findings for failure in found.failures):
        print(printable(failure), file=sys.stderr)
    return int(any(found.failures for found in findings))


def _survey(examine: Examine, ranking: Ranking, options: argparse.Namespace) -> int:
    from contextlib import closing

    from tqdm import tqdm

    from costmodel.workflows.survey import find_inputs, survey

    paths = find_inputs(options.files)
    if options.target:  # A mistake here would otherwise be reported for every file.
        target_request(options).targets()
    findings: dict[str, Findings] = {}
    failed, warn_once = [], cache(warn)
    tqdm.monitor_interval = 0  # No thread may run while the workers are forked.
    with (
        closing(survey(partial(_examine_file, examine, options), paths)) as outcomes,
        tqdm(outcomes, total=len(paths), unit=" files", leave=False, disable=None) as progress,
    ):
        for outcome in progress:
            with tqdm.external_write_mode(sys.stderr):
                for warning in outcome.warnings:
                    warn_once(warning)
                if isinstance(outcome.result, InputError):
                    print(printable(str(outcome.result)), file=sys.stderr)
                    failed.append(outcome.path)
                else:
                    findings[outcome.path] = outcome.result
    show(survey_report(findings, failed, ranking, top=options.top, summary_only=options.summary), options)
    status = _check_status(list(findings.values()))
    return 2 if failed else status
