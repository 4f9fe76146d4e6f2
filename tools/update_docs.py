"""Run the commands of the manual's ```console blocks, and rewrite their output in place.

    python tools/update_docs.py [PAGE ...]

A page's commands run in order, in a scratch copy of the checkout's examples and tables, with an empty `out/`.
Standard output and standard error are shown together. A line of `...` stands for any number of lines; an excerpt
that no longer matches is replaced by the lines that are most like it, so read the diff. `tests/test_docs.py` makes
the same runs and fails on any difference.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from costmodel import files
from costmodel.llvm.tools import MAJOR_VERSION

ROOT = Path(__file__).resolve().parents[1]
ELISION = "..."

_COPIED = ("examples", "irtests", "targets", "tests/data")
_TOOL_SIGNS = {
    "clang": r"\.(c|cc|cpp|cl)\b|sfpi\.h",
    "opt": r"costmodel (audit|compare)\b",
    "llvm-mca": r"--verify\b|--format html|costmodel (audit|measure|compare .*--asm|targets (calibrate|check|probe))\b",
}


@dataclass
class Example:
    command: str
    line: int
    """Of the `$`, counted from 1."""
    start: int
    """The index of the first line of output."""
    shown: list[str]

    @property
    def missing_tools(self):
        needed = (f"{tool}-{MAJOR_VERSION}" for tool, sign in _TOOL_SIGNS.items() if re.search(sign, self.command))
        return [tool for tool in needed if not shutil.which(tool)]


def pages():
    return [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(text):
    """A command goes on in the next line after a backslash."""
    found, fence, current = [], None, None
    for index, line in enumerate(text.split("\n")):
        if line.startswith("```"):
            fence, current = line[3:].strip() if fence is None else None, None
        elif current and current.command.endswith("\\"):
            current.command += "\n" + line
            current.start += 1
        elif fence == "console" and line.startswith("$ "):
            current = Example(line[2:], index + 1, index + 1, [])
            found.append(current)
        elif current:
            current.shown.append(line.rstrip())
    return found


class Workspace:
    """Where one page's commands run."""

    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self.status = 0
        for name in _COPIED:
            shutil.copytree(ROOT / name, self.folder / name, ignore=shutil.ignore_patterns("Output"))
        (self.folder / "out").mkdir()

    def run(self, command):
        """The lines that it prints, with paths taken from the root. `echo $?` sees the previous command's status."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("COSTMODEL_")}
        environment |= {
            "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
            "COLUMNS": "100",
            "PYTHONUNBUFFERED": "1",
            "TQDM_DISABLE": "1",
        }
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", f"(exit {self.status}); {command}"],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=300,
        )
        self.status = done.returncode
        text = done.stdout.decode(errors="replace").replace(f"{self.folder}/", "").replace(f"{ROOT}/", "")
        return _trimmed([line.rpartition("\r")[2].rstrip() for line in text.split("\n")])


def _trimmed(lines):
    while lines and not lines[-1]:
        lines = lines[:-1]
    return lines


def _excerpts(shown):
    """The runs of lines between elisions. The first and the last may be empty."""
    excerpts = [[]]
    for line in _trimmed(shown):
        if line.strip() == ELISION:
            excerpts.append([])
        else:
            excerpts[-1].append(line)
    return excerpts


def refreshed(shown, printed):
    """What the page should show: `printed`, elided as `shown` is."""
    first, *rest = _excerpts(shown)
    if not rest or sum(map(len, [first, *rest])) > len(printed):
        return printed
    result, position = printed[: len(first)], len(first)
    for number, excerpt in enumerate(rest):
        latest = len(printed) - sum(map(len, rest[number:]))
        starts = [latest] if number == len(rest) - 1 else range(position, latest + 1)
        windows = {start: printed[start : start + len(excerpt)] for start in starts}
        start = next((start for start, window in windows.items() if window == excerpt), None)
        if start is None:
            start = max(windows, key=lambda start: _likeness(excerpt, windows[start]))
        result += [ELISION, *windows[start]]
        position = start + len(excerpt)
    return result


def _likeness(old, new):
    return sum(SequenceMatcher(None, *pair).ratio() for pair in zip(old, new, strict=True))


def matches(shown, printed):
    return _excerpts(shown) == _excerpts(refreshed(shown, printed))


def hidden_failure(lines, status):
    """Whether a command failed without `lines` showing it. Status 1 is a check that failed, and 141 a closed pipe."""
    return status not in (0, 1, 141) and not any("error:" in line for line in lines)


def update(page):
    """Returns the number of outputs that changed."""
    text = page.read_text()
    lines, changes = text.split("\n"), []
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(folder)
        for example in examples(text):
            place = f"{page}:{example.line}"
            if example.missing_tools:
                sys.exit(f"{place}: needs {', '.join(example.missing_tools)}; the page stays as it was")
            printed = workspace.run(example.command)
            if hidden_failure(example.shown, workspace.status) or "Traceback (most recent call last):" in printed:
                advice = "if that is intended, write a line with `error:` under it"
                sys.exit("\n".join([f"{place}: the command fails; {advice}", *printed[-10:]]))
            if not matches(example.shown, printed):
                changes.append((example, refreshed(example.shown, printed)))
    for example, new in reversed(changes):
        lines[example.start : example.start + len(_trimmed(example.shown))] = new
    if changes:
        files.write_text(page, "\n".join(lines))
    return len(changes)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", nargs="*", type=Path, metavar="PAGE", help="default: README.md and docs/*.md")
    for page in parser.parse_args().pages or pages():
        print(f"{page}: {update(page)} outputs rewritten")


if __name__ == "__main__":
    main()
