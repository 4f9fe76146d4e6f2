"""What the `sfpu` subcommands share: the listing and its chips, limits, progress, and printing."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Iterator, Sequence
from functools import partial

from costmodel import files
from costmodel.cli import options as common
from costmodel.cli.options import add_format, folder, show
from costmodel.errors import InputError, excerpt
from costmodel.report.document import Report, Section, one_or_list
from costmodel.report.render import printable
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.count import Count
from costmodel.sfpu.listing import LISTING_BYTES, Definitions
from costmodel.sfpu.program import RUN_LIMIT, Note, Program
from costmodel.tables.selection import TargetRequest
from costmodel.workflows.listings import parse_program

positive = partial(common.positive, most=10**18 - 1)


def _definition(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not re.fullmatch(r"\w+(::\w+)*", name.strip()):
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {excerpt(text)}")
    return name.strip(), value if equals else "1"


def add_chips(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-t", "--target", action="append", help="wormhole (default), blackhole, a YAML file, or all")


def add_definitions(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-D",
        dest="definitions",
        action="append",
        type=_definition,
        default=[],
        metavar="NAME=VALUE",
        help="give a value to a name, or to a parameter of the kernel",
    )
    parser.add_argument(
        "-I", dest="search", action="append", type=folder, default=[], metavar="DIR", help="where #include looks"
    )


def add_listing(parser: argparse.ArgumentParser) -> argparse.Action:
    """The listing, which is returned, and the options for reading it."""
    listing = parser.add_argument(
        "listing", metavar="LISTING", help="assembly, TTI_ macros or SFPI C++; - for standard input"
    )
    add_chips(parser)
    add_definitions(parser)
    parser.add_argument(
        "--function",
        action="append",
        default=[],
        metavar="NAME",
        help="the kernel in a header; repeat it to run several",
    )
    parser.add_argument("--include", action="append", default=[], metavar="HEADER", help="read its definitions first")
    parser.add_argument(
        "--check", action="store_true", help="exit with 1 on a hazard, or on state misread or left dirty"
    )
    add_format(parser)
    return listing


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.rpartition("=")
    if not (name and equals and value):
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {excerpt(text)}")
    return name, value


def add_compiler_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-trips", type=positive, metavar="N", help="how often to run each loop that no counter ends"
    )
    parser.add_argument(
        "--arg",
        action="append",
        type=_assignment,
        default=[],
        metavar="NAME=VALUE",
        help="the value of an argument that all lanes share, by name or position; it then takes no register",
    )


def _ulps(text: str) -> float:
    if not re.fullmatch(r"\d{1,9}(\.\d*)?", text) or float(text) <= 0.5:
        raise argparse.ArgumentTypeError(f"{excerpt(text)} is not a number above 0.5, which rounding alone takes")
    return float(text)


def add_precision(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ulps", type=_ulps, metavar="N", help="let a reciprocal, expf, logf or tanhf be this far off, in Dst's format"
    )
    parser.add_argument(
        "--quick-rounding",
        action="store_true",
        help="round to bf16 as the chip does: ties away from zero, and a NaN to infinity",
    )


def _address_step(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-7])=(-?\d{1,4})", text)):
        raise argparse.ArgumentTypeError(f"write MODE=ROWS, as in 6=2, not {excerpt(text)}")
    return int(match[1]), int(match[2])


def add_address_modes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--address-mode",
        action="append",
        type=_address_step,
        default=[],
        metavar="MODE=ROWS",
        help="how far loads and stores with this address mode move Dst's row counter",
    )


def check_picture_path(path: str) -> None:
    """Before a simulation, which may be long."""
    if path == "-":
        raise InputError("the report goes to standard output; name a file for the picture")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise InputError("cannot write the picture: its folder does not exist", path)


def accept_negative_floats(parser: argparse.ArgumentParser) -> None:
    """argparse takes `-1e-3` for an option."""
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf$)")


def add_run_limit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-instructions",
        type=positive,
        default=RUN_LIMIT,
        metavar="N",
        help=f"refuse a listing that executes more (default: {RUN_LIMIT:,})",
    )


def chips(options: argparse.Namespace) -> list[Chip]:
    """Here `all` means every target that has an SFPU."""
    names = ",".join(options.target or ["wormhole"])
    every = "all" in names.lower().split(",")
    return [Chip(target) for target in TargetRequest(names).targets() if target.spec.sfpu or not every]


def only_chip(options: argparse.Namespace, reason: str) -> Chip:
    chip, *others = chips(options)
    if others:
        raise InputError(f"{reason} writes one file, so it takes one target")
    return chip


def listing_text(options: argparse.Namespace) -> str:
    text = files.read_text(options.listing, LISTING_BYTES)
    if not text.strip():
        raise InputError("the listing is empty", files.display_name(options.listing))
    return text


def parse(text: str, chip: Chip, options: argparse.Namespace, extra: Definitions | None = None) -> Program:
    definitions = {**dict(options.definitions), **(extra or {})}
    name = files.display_name(options.listing)
    try:
        return parse_program(text, chip, definitions, options.function, name, options.include, options.search)
    except InputError as error:
        if not name.endswith((".c", ".ll")) or re.search(r"\bTTI?_|\bsfp", text):
            raise
        raise InputError("this is no listing; `costmodel sfpu compile` makes one of a function", name) from error


def show_warnings(program: Program, notes: Sequence[Note] | None = None) -> None:
    for warning in program.warnings if notes is None else notes:
        place = f"{program.path}:{warning.line}" if warning.line else program.path
        print(printable(f"{place}: warning: {warning.message}"), file=sys.stderr)


def programs(options: argparse.Namespace) -> Iterator[tuple[Chip, Program]]:
    text = listing_text(options)
    for chip in chips(options):
        program = parse(text, chip, options)
        show_warnings(program)
        yield chip, program


def status(counts: Sequence[Count], options: argparse.Namespace) -> int:
    return int(options.check and any(counted.hazards or counted.warnings for counted in counts))


def finish(results: Sequence[tuple[Count, Section]], options: argparse.Namespace) -> int:
    """Print each target's section, and give the exit status."""
    counts, sections = zip(*results, strict=True)
    blocks = [block for section in sections for block in section.blocks]
    show(Report(one_or_list([section.data for section in sections]), blocks), options)
    return status(counts, options)
