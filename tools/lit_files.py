"""The RUN lines and FileCheck directives of a lit test, and the mistakes in them that no tool reports."""

import re
from dataclasses import dataclass

LIT_KEYWORDS = ("RUN", "REQUIRES", "UNSUPPORTED", "XFAIL", "DEFINE", "REDEFINE", "ALLOW_RETRIES")
PREFIX_OPTION = re.compile(r"\s+--?check-prefix(?:es)?(?:=|\s+)([\w,-]+)")

_REMARKS = {*LIT_KEYWORDS, "COM", "NOTE", "TODO", "FIXME"}
_SUFFIX = r"-(?:NEXT|SAME|EMPTY|NOT|DAG|LABEL|COUNT-\d+)"
_LEADER = r"\s*(?:;+|#+|//)?\s*"
_DIRECTIVE = re.compile(rf"{_LEADER}([A-Za-z][\w-]*?)({_SUFFIX})?(?:\{{LITERAL\}})?:")
_NO_COLON = re.compile(rf"{_LEADER}([A-Z][\w-]*?{_SUFFIX}|CHECK)\s")
_FILECHECK = re.compile(r"(?:\||^)\s*filecheck\b(.*)")


@dataclass
class Run:
    """One RUN line, with its continuations."""

    lines: range
    leader: str
    """The comment marker in front of `RUN:`."""
    command: str
    """Without the closing `| filecheck ...`."""
    filecheck: str | None
    """filecheck's arguments, if it is used."""

    @property
    def prefix_lists(self) -> list[str]:
        return [] if self.filecheck is None else PREFIX_OPTION.findall(self.filecheck) or ["CHECK"]

    @property
    def prefixes(self) -> list[str]:
        return [prefix for listed in self.prefix_lists for prefix in listed.split(",")]


def read_runs(lines: list[str]) -> list[Run]:
    runs, pending = [], []
    for index, line in enumerate(lines):
        leader, found, text = line.partition("RUN:")
        if not found:
            continue
        pending.append((index, text.strip().removesuffix("\\").strip()))
        if not text.rstrip().endswith("\\"):
            whole = " ".join(part for _, part in pending)
            check = _FILECHECK.search(whole)
            command = whole[: check.start()].strip() if check else whole
            runs.append(Run(range(pending[0][0], index + 1), leader, command, check[1] if check else None))
            pending = []
    return runs


def directive_prefix(line: str, known: set[str]) -> str | None:
    """The prefix of a directive: one that is `known`, or that looks meant as one."""
    found = _DIRECTIVE.match(line)
    if not found or found[1] in _REMARKS:
        return None
    is_comment = not line.lstrip()[0].isalpha()  # Otherwise it may be a label of the IR.
    return found[1] if found[1] in known or found[2] or (is_comment and found[1].isupper()) else None


def prefix_problems(text: str) -> list[str]:
    """Ways in which a test would pass without checking what it seems to check."""
    lines = text.split("\n")
    runs = read_runs(lines)
    known = {prefix for run in runs for prefix in run.prefixes}
    problems, used = [], set()
    for number, line in enumerate(lines, 1):
        if prefix := directive_prefix(line, known):
            used.add(prefix)
            if prefix not in known:
                problems.append(f"line {number}: no RUN line has the prefix {prefix}")
        elif found := _NO_COLON.match(line):
            problems.append(f"line {number}: {found[1]} has no colon")
    for run in runs:
        place = f"line {run.lines.start + 1}"
        if len(run.prefix_lists) > 1:
            problems.append(f"{place}: filecheck keeps only the last list of prefixes; give one")
        if run.filecheck is not None and "%s" in run.filecheck:
            problems += [f"{place}: the prefix {each} has no directive" for each in run.prefixes if each not in used]
    return problems
