"""What `--check` finds, and which of that an earlier run had found too."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from costmodel import files
from costmodel.errors import InputError
from costmodel.ir.locations import place_of
from costmodel.ir.values import Instruction

FINGERPRINT = "costmodel/v1"
"""Its key among a SARIF result's `partialFingerprints`."""


class Finding(NamedTuple):
    rule: str
    message: str
    file: str
    line: int | None
    column: int | None
    function: str
    subject: str
    """What tells it from others in its function and does not change as lines move: its kind and its target."""

    @staticmethod
    def at(instruction: Instruction, rule: str, message: str, subject: str) -> Finding:
        return Finding(rule, message, *place_of(instruction), instruction.block.function.name, subject)

    def __str__(self) -> str:
        return ":".join(
            [self.file, *(str(each) for each in (self.line, self.column) if each is not None), f" {self.message}"]
        )

    @property
    def relative_file(self) -> str:
        """From the current folder, if it lies below that."""
        path = os.path.relpath(self.file)
        return os.path.abspath(self.file) if path.startswith(os.pardir + os.sep) and os.path.isabs(self.file) else path

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps([self.relative_file, self.function, self.subject]).encode()).hexdigest()[:32]


def read_baseline(path: str) -> Counter[str]:
    """The fingerprints in a SARIF file that `--sarif` wrote."""
    if not os.path.exists(path):
        raise InputError("there is no such baseline; write one with `--check --sarif FILE`", path)
    try:
        runs = json.loads(files.read_text(path))["runs"]
        return Counter(result["partialFingerprints"][FINGERPRINT] for run in runs for result in run["results"])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError("this is no baseline; write one with `--check --sarif FILE`", path) from None


def check_sarif_destination(path: str) -> None:
    """It may replace only an empty file, or SARIF."""
    if not path:
        raise InputError("--sarif needs a file name, or - for standard output")
    if (
        not files.is_standard_output(path)
        and os.path.isfile(path)
        and (old := files.read_bytes(path))
        and b'"runs"' not in old
    ):
        raise InputError("--sarif will not replace a file that is not SARIF; give another name", path)


def are_new(findings: Sequence[Finding], baseline: Counter[str]) -> list[bool]:
    """A function with more findings of one kind than the baseline has gets the last of them called new."""
    seen: Counter[str] = Counter()
    answers = []
    for finding in findings:
        seen[finding.fingerprint] += 1
        answers.append(seen[finding.fingerprint] > baseline[finding.fingerprint])
    return answers
