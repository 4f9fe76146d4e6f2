"""The options of every command that reads IR."""

from __future__ import annotations

import argparse

from costmodel.cli.options import add_llvm_bin, add_target, natural, positive, target_request
from costmodel.llvm.clang import Stage
from costmodel.llvm.passes import PASSES, Pipeline
from costmodel.workflows.inputs import Unit, load_units


def add_input(parser: argparse.ArgumentParser, *, many: bool = False, optional: bool = False) -> None:
    """With `many`, the command runs through `survey.run_on_files`."""
    kinds = "LLVM IR (.ll, .bc, or - for standard input), or C, C++, OpenCL or HIP, with flags for clang after --"
    parser.set_defaults(clang_flags=[])
    if many:
        parser.add_argument(
            "files",
            nargs="*" if optional else "+",
            metavar="FILE",
            help=f"{kinds}; or several, a folder, or a compile_commands.json",
        )
        parser.add_argument("--summary", action="store_true", help="show only the ranking across files")
        parser.add_argument("--top", type=natural, default=20, metavar="N", help="its length; 0 is all (default: 20)")
    else:
        parser.add_argument("file", metavar="FILE", help=kinds)
    parser.add_argument("--function", metavar="NAME", help="look only at this function")
    add_target(parser)
    add_pipeline(parser)
    add_llvm_bin(parser)


def add_emit(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--emit", metavar="OUT", help=f"write the module{what}; - prints only that")


def add_loop_facts(parser: argparse.ArgumentParser, trip_count_help: str) -> None:
    parser.add_argument("--trip-count", type=positive, metavar="N", help=trip_count_help)
    parser.add_argument(
        "--whole-arrays", action="store_true", help="promise that every array can be read for its loop's whole range"
    )


def read_input(options: argparse.Namespace, stage: Stage = Stage.SCALAR, *, bodies: bool = True) -> list[Unit]:
    request, flags, passes = target_request(options), options.clang_flags, pipeline(options)
    return load_units(
        options.file, request, function=options.function, pipeline=passes, clang_flags=flags, stage=stage, bodies=bodies
    )


def is_unoptimized(units: list[Unit]) -> bool:
    return any("optnone" in function.attributes for unit in units for function in unit.functions)


def add_pipeline(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-O",
        dest="level",
        type=int,
        choices=range(4),
        default=0,
        help="optimize first, as opt -O1, -O2 or -O3 does, but with the vectorizers off",
    )
    parser.add_argument(
        "--passes", "-passes", action="append", metavar="LIST", help=f"run these first, in order: {', '.join(PASSES)}"
    )


def pipeline(options: argparse.Namespace) -> Pipeline:
    names = ",".join(options.passes or []).split(",")
    return Pipeline(options.level, tuple(name for name in names if name.strip()))
