"""Options that several commands share, and the way they print."""

from __future__ import annotations

import argparse
import os
import re
import sys
from functools import cache

from costmodel import files
from costmodel.errors import excerpt
from costmodel.report.document import Report, Text
from costmodel.report.render import printable, render
from costmodel.tables.kinds import CostKind
from costmodel.tables.selection import TargetRequest


def natural(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"{excerpt(text)} is not a whole number, zero or more")
    return int(text)


def positive(text: str, most: int = 2**31 - 1) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", digits := text.replace("_", "")) or not 0 < int(digits) <= most:
        raise argparse.ArgumentTypeError(f"{excerpt(text)} is not a whole number from 1 to {most:,}")
    return int(digits)


def folder(text: str) -> str:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"{excerpt(text)} is not a folder")
    return text


def add_format(parser: argparse.ArgumentParser, *extra: str) -> None:
    parser.add_argument("--format", choices=["text", "markdown", "json", *extra], default="text", help="default: text")


def show(report: Report, options: argparse.Namespace) -> None:
    """Nothing, if standard output has been given to `--emit` or `--sarif`."""
    if any((out := getattr(options, name, None)) and files.is_standard_output(out) for name in ("emit", "sarif")):
        return
    if options.format == "html":
        from costmodel.report.web.html import render_html

        sys.stdout.write(render_html(report))
        return
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    sys.stdout.write(render(report, options.format, colour=colour))


def naming_llvm(report: Report) -> Report:
    """For a command that generates code: with the version that did. Text names it only under `--llvm-bin`."""
    from costmodel.llvm.api import generator_version
    from costmodel.llvm.tools import FOLDER_VARIABLE, chosen_tool

    version, blocks = generator_version(), list(report.blocks)
    for each in report.data if isinstance(report.data, list) else [report.data]:
        if isinstance(each, dict):
            each["llvm"] = version
    if llc := chosen_tool("llc"):
        blocks.append(Text(f"The code is from {llc}."))
    elif given := os.environ.get(FOLDER_VARIABLE):
        warn(f"{given} has no llc, so the code is from the built-in LLVM {version}")
    return report._replace(blocks=blocks)


def warn(message: str) -> None:
    print(f"costmodel: warning: {printable(message)}", file=sys.stderr)


def add_target(parser: argparse.ArgumentParser, default: str = "") -> None:
    """`default` applies when neither `-t` nor `-mtriple` or `-mcpu` is given."""
    usual = f" (default: {default})" if default else ""
    parser.set_defaults(default_target=default)
    parser.add_argument("-t", "--target", action="append", help=f"a name, a YAML file, a comma list or all{usual}")
    parser.add_argument("-mtriple", "--mtriple", default="", metavar="TRIPLE", help="choose the target as opt does")
    parser.add_argument("-mcpu", "--mcpu", default="", metavar="CPU")
    parser.add_argument("-mattr", "--mattr", action="append", metavar="FEATURES", help="as in -mattr=+real-true16")


def target_request(options: argparse.Namespace) -> TargetRequest:
    names = ",".join(options.target or [])
    if not (names or options.mtriple or options.mcpu):
        names = options.default_target
    warn_once = cache(getattr(options, "warn", warn))
    return TargetRequest(names, options.mtriple, options.mcpu, ",".join(options.mattr or []), warn_once)


def add_cost_kind(parser: argparse.ArgumentParser, default: CostKind = CostKind.THROUGHPUT) -> None:
    choices = [*map(str, CostKind), "all"]
    parser.add_argument("--cost-kind", "-cost-kind", choices=choices, default=str(default), help=f"default: {default}")


def cost_kinds(options: argparse.Namespace) -> list[CostKind]:
    return list(CostKind) if options.cost_kind == "all" else [CostKind(options.cost_kind)]


def add_host(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument(
        "--host", action="store_true", help=f"run {what} on this processor, and show the clock's cycles"
    )


def add_llvm_bin(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--llvm-bin", type=_use_llvm_bin, metavar="DIR", help="an LLVM build to do the work")


def _use_llvm_bin(text: str) -> str:
    from costmodel.llvm.tools import FOLDER_VARIABLE

    os.environ[FOLDER_VARIABLE] = folder(text)
    return text
