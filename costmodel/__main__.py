"""The entry points. A build runs `cc` for every command, so that way leads past the imports of all the others."""

import gc
import os
import sys

_READ_IR = ("price", "slp", "loop", "wave", "optimize", "measure", "analyze")


def main() -> int:
    if sys.argv[1:2] == ["cc"]:
        from costmodel.workflows.build.launcher import is_launch, launch

        if is_launch(sys.argv[2:]):
            status = launch(sys.argv[2:])
            gc.freeze()  # Nothing need be freed one by one at the end.
            return status
    try:
        if sys.argv[1:2] and sys.argv[1] in _READ_IR:
            _start_llvm(*sys.argv[2:3])
        from costmodel.cli import main
    except KeyboardInterrupt:
        exec("")  # See `cli.main`.
        return 130
    return main.main()


def _start_llvm(path: str = "") -> None:
    """It loads, and reads the file, while this process imports the command."""
    from costmodel.llvm.child import start_early

    start_early()
    if path.endswith((".ll", ".bc")) and os.path.isfile(path):
        from costmodel.ir.reader import read_ahead

        read_ahead(path)


def launcher() -> int:
    """`costmodel-cc`: the same as `costmodel cc`, for the places that take one word."""
    sys.argv.insert(1, "cc")
    return main()


if __name__ == "__main__":
    sys.exit(main())
