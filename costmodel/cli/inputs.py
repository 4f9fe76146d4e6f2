"""The options of every command that reads IR."""

from __future__ import annotations

import argparse

from costmodel.cli.options import add_llvm_bin, add_target, target_request
from costmodel.llvm.passes import PASSES, Pipeline
from costmodel.workflows.inputs import Unit, load_units


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="LLVM IR (.ll or .bc), or - for standard input")
    parser.add_argument("--function", metavar="NAME", help="look only at this function")
    add_target(parser)
    add_pipeline(parser)
    add_llvm_bin(parser)


def read_input(options: argparse.Namespace) -> list[Unit]:
    return load_units(options.file, target_request(options), function=options.function, pipeline=pipeline(options))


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
