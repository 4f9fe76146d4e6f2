"""`costmodel sfpu`: its list of subcommands."""

from __future__ import annotations

import argparse
import importlib

# Each name with its summary, and the module whose `configure` sets it up.
SUBCOMMANDS = {
    "compile": ("compile one lane's function from LLVM IR to a listing", "sfpu_compile"),
    "count": ("count a listing's instructions and cycles, and find its hazards", "sfpu_count"),
    "run": ("simulate a listing", "sfpu_run"),
    "project": ("project a listing's time on a chip", "sfpu_project"),
    "render": ("draw the Mandelbrot set by simulating a kernel", "sfpu_render"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  costmodel sfpu count examples/sfpu/horner.h
  costmodel sfpu run examples/sfpu/gcd.sfpu --registers examples/sfpu/gcd.json"""
    subcommands = parser.add_subparsers(title="subcommands", metavar="SUBCOMMAND", required=True)
    for name, (summary, module) in SUBCOMMANDS.items():
        subparser = subcommands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        importlib.import_module(f"costmodel.cli.{module}").configure(subparser)
