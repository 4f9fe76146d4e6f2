"""`costmodel cc`: a compiler launcher. All after its name is the compiler's command, so `main` does not parse it."""

from __future__ import annotations

import argparse

from costmodel.workflows.optimize.launcher import LOG_VARIABLE, launch


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"""examples:
  costmodel cc clang -O3 -c x.c -o x.o
  make CC="costmodel cc clang" CFLAGS="-O3 -march=native"
  cmake -DCMAKE_C_COMPILER=clang -DCMAKE_C_COMPILER_LAUNCHER="costmodel;cc" ..

{LOG_VARIABLE} names a file that gets a line for each thing done; 1 is standard error."""
    parser.add_argument("compiler", metavar="COMPILER", help="clang; any other runs unchanged")
    parser.add_argument("arguments", nargs="*", metavar="ARGS", help="the compiler's own")
    parser.set_defaults(run=lambda options: launch([options.compiler, *options.arguments]))
