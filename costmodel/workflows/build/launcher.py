"""`cc`: pass a command on to its compiler at once, unless it is one that clang optimizes.

Every command of a build comes through here, so this imports as little as it can.
"""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Sequence

from costmodel.errors import InputError
from costmodel.limits import COLLECTION
from costmodel.workflows.build.passing import SOURCES, pass_on
from costmodel.workflows.build.settings import FLAGS_VARIABLE, Settings, as_flags, split_command

_LEVELS = ("-O2", "-O3", "-O4", "-Ofast")
_NO_CODE = ("-E", "-M", "-MM", "-fsyntax-only", "-###", "--version", "--help", "-help")


def is_launch(words: Sequence[str]) -> bool:
    """False for the words with which `cc` runs no compiler."""
    return bool(words) and words[0].partition("=")[0] not in ("-h", "--help", "--summary")


def launch(words: Sequence[str]) -> int:
    """The compiler's exit status. A command that is not ours to improve replaces this process."""
    try:
        settings, command = split_command(words)
        compiler = _located(command[0])
        if os.path.basename(os.path.realpath(compiler)) == "ccache":
            return _through_ccache(settings, command)
        if reason := _plain_obstacle(command[1:]):
            return pass_on(command, reason)
        _prepare_process()
        from costmodel.workflows.build.compilation import compile_and_improve

        return compile_and_improve(settings, compiler, command)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _prepare_process() -> None:
    import signal

    gc.set_threshold(*COLLECTION)
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115 - it stays open
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # While it is ignored, every exit status reads as 0.
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:  # An exception removes our temporary files.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def _located(name: str) -> str:
    paths = [name] if os.sep in name else (os.path.join(each, name) for each in os.get_exec_path())
    return next((path for path in paths if os.access(path, os.X_OK) and os.path.isfile(path)), name)


def _plain_obstacle(arguments: Sequence[str]) -> str:
    """What shows without asking the driver."""
    if any(word in _NO_CODE for word in arguments):
        return "it makes no code"
    if any(word.startswith(("@", "--config")) for word in arguments):
        return ""
    if not any(word.endswith(SOURCES) or word.startswith("-x") for word in arguments):
        return "it compiles no C or C++"
    return "" if any(word in _LEVELS for word in arguments) else "it is not at -O2 or -O3"


def _through_ccache(settings: Settings, command: Sequence[str]) -> int:
    """ccache calls us where it would call the compiler, and keeps our objects apart from plain ones."""
    import shlex
    from shutil import which
    from sysconfig import get_path

    from costmodel import __version__
    from costmodel.workflows.build.cache import key_of
    from costmodel.workflows.build.profiles import wanted_functions

    flags = shlex.join(as_flags(settings))
    ours = f"costmodel-{__version__}-{key_of(flags, sorted(wanted_functions(settings.only) or ()))[:8]}"
    prefix = os.environ.get("CCACHE_PREFIX", "")
    if "costmodel" not in prefix:
        folders = [os.path.dirname(sys.argv[0]), get_path("scripts"), *os.get_exec_path()]
        os.environ["CCACHE_PREFIX"] = f"{which('costmodel-cc', path=os.pathsep.join(folders))} {prefix}".strip()
    os.environ.update({FLAGS_VARIABLE: flags, "CCACHE_NAMESPACE": os.environ.get("CCACHE_NAMESPACE", "") + ours})
    return pass_on(command, "ccache calls us for whatever it has to compile")
