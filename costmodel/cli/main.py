"""The `costmodel` command: picks a command's module, runs it, and turns errors into exit statuses."""

from __future__ import annotations

import argparse
import atexit
import errno
import gc
import importlib
import io
import os
import re
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from costmodel import __version__
from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.limits import COLLECTION
from costmodel.report.render import printable
from costmodel.workflows.build.launcher import is_launch, launch

COMMANDS = {
    "price": "price every instruction of a module",
    "query": "price one operation",
    "slp": "find reductions, price their forms and choose the best",
    "loop": "find reduction loops, price their plans and choose the fastest",
    "wave": "find reductions across a GPU's lanes, price their forms and choose the best",
    "optimize": "compile at -O3, with our version of each function in which that is faster",
    "cc": "launch a compiler, and compile C and C++ through optimize",
    "compare": "price the forms of one reduction across targets and widths",
    "measure": "count the instructions that a module really compiles to",
    "audit": "rank mispricings, ours and LLVM's, against real code",
    "targets": "list, edit, check and calibrate target tables",
    "analyze": "divergence, control flow and data flow",
    "sfpu": "count, run and compile Tenstorrent SFPU kernels",
}

_EXAMPLES = """examples:
  costmodel slp examples/count_pairs.ll -t all --verify
  costmodel query reduce.add '<8 x i1>' -t gfx1201 --explain
  costmodel price kernel.ll -t x86 --cost-kind code-size"""


class Parser(argparse.ArgumentParser):
    """Keeps the layout of examples, and takes no abbreviations, which a new flag would break."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        defaults: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False}
        super().__init__(*arguments, **defaults | options)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """A command that takes source files hands the flags after `--` to clang. Files may stand between options."""
        if self.get_default("clang_flags") is None:
            return super().parse_known_args(args, namespace)
        at = args.index("--") if "--" in args else len(args)
        flags = args[at + 1 :] if args[at + 1 :] and args[at + 1].startswith(("-", "@")) else []
        options, rest = super().parse_known_args(args[:at] if flags else args, namespace)
        options.clang_flags = flags
        if hasattr(options, "opt_flags"):  # The command itself decides whether it may ignore these.
            options.opt_flags = [word for word in rest if re.fullmatch(r"-\w+-[-\w]+(=.*)?", word)]
            rest = [word for word in rest if word not in options.opt_flags]
        if hasattr(options, "files") and not any(word.startswith("-") for word in rest):
            options.files, rest = options.files + rest, []
        return options, rest

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}; see `{self.prog} --help`\n")


def _run(arguments: Sequence[str]) -> int:
    if arguments[:1] == ["--version"]:
        from costmodel.llvm.api import llvm_version

        print(f"costmodel {__version__} (LLVM {llvm_version()})")
        return 0
    name = arguments[0] if arguments else ""
    if name and not name.startswith("-") and name not in COMMANDS:
        raise InputError(f"unknown command {excerpt(name)}{did_you_mean(name, COMMANDS) or '; see `costmodel --help`'}")
    if name == "cc" and is_launch(arguments[1:]):
        return launch(arguments[1:])
    parser = Parser("costmodel", description="A cost model that is checked against the compiler.", epilog=_EXAMPLES)
    parser.add_argument("--version", action="store_true", help="show our version and LLVM's")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command, summary in COMMANDS.items():
        subparser = commands.add_parser(command, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if command == name:  # Only this command's imports are paid for.
            importlib.import_module(f"costmodel.cli.{command}").configure(subparser)
    options = parser.parse_args(arguments)
    return int(options.run(options))


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status 0 when done, 1 when a requested check failed, 2 for bad input or usage."""
    gc.set_threshold(*COLLECTION)
    atexit.register(gc.freeze)  # Nothing need be freed one by one at the end.
    if isinstance(sys.stdout, io.TextIOWrapper) and isinstance(sys.stdout.buffer, io.FileIO):
        # Under PYTHONUNBUFFERED, what a short write leaves over would be dropped without a word.
        sys.stdout = open(sys.stdout.fileno(), "w", 1, sys.stdout.encoding, closefd=False)  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _run(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except InputError as error:
        return _refuse(error)
    except MemoryError:
        return _refuse(InputError("out of memory; split the input, or pick a part with --function"))
    except KeyboardInterrupt:
        importlib.import_module("costmodel.llvm.tools").stop_tools()  # Other threads would wait for theirs.
        # If it came inside an `exec`, as when a dataclass is made, Python 3.11 takes it for unhandled until the next.
        exec("")
        return 130
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EAGAIN, errno.EIO):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit.
        return 141 if error.errno == errno.EPIPE else _refuse(InputError(f"cannot write: {error.strerror}"))
    return status


def _refuse(error: InputError) -> int:
    print(printable(str(error)), file=sys.stderr)
    return 2
