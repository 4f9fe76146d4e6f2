"""The options of every command that reads IR."""

from __future__ import annotations

import argparse

from costmodel.cli.options import add_llvm_bin, add_target, target_request
from costmodel.workflows.inputs import Unit, load_units


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="LLVM IR (.ll or .bc), or - for standard input")
    parser.add_argument("--function", metavar="NAME", help="look only at this function")
    add_target(parser)
    add_llvm_bin(parser)


def read_input(options: argparse.Namespace) -> list[Unit]:
    return load_units(options.file, target_request(options), function=options.function)
