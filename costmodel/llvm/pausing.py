"""Pause clang's pipeline just before its vectorizers, and resume it later.

clang writes its module at that point while it compiles as usual. `opt` then runs the passes that came after, and clang
its back end. Unless the module was edited, that gives clang's own object, byte for byte.
"""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

from costmodel import files
from costmodel.errors import InputError
from costmodel.llvm.driver import ACTIONS, OUTPUTS, Job
from costmodel.llvm.tools import Tool

_LAST_PASS = "rpo-function-attrs"
_WITH_FILE = ("-dependency-file", "-dependency-dot", "-header-include-file", "-serialize-diagnostic-file", "-MT")
_WRITES = ("-ftime-trace", "-ftime-report", "-stats-file", "-fmodule-output")
"""With `_WITH_FILE`, what makes a job write besides its object. The user's own run has done that."""
_OF_THE_SOURCE = ("-main-file-name", "-split-dwarf-file", "-dumpdir", "-D", "-I")
"""They differ between the files of a build, which have the same pipeline."""
_FOR_OPT = {"-mrelocation-model": "-relocation-model", "-target-abi": "-target-abi", "-target-cpu": "-mcpu"}
_FOR_LLC = {
    "-emit-obj": "-filetype=obj",
    "-ffp-contract": "-fp-contract={}",
    "-target-feature": "-mattr={}",
    "-mfloat-abi": "-float-abi={}",
    "-ffunction-sections": "-function-sections",
    "-fdata-sections": "-data-sections",
    "-faddrsig": "-addrsig",
    "-debug-info-kind": "-emit-call-site-info",
    "-debugger-tuning": "-debugger-tune={}",
    "-split-dwarf-file": "-split-dwarf-file={}",
}
_BITCODE, _DUMPED = "resumed.bc", "dumped.o"
_HEADING = r"\n(?=Contents of section |RELOCATION RECORDS FOR |SYMBOL TABLE:)"
_NOT_THE_PROGRAM = r"(Contents of section |RELOCATION RECORDS FOR \[)\.(debug_|rela?\.|s(tr|ym)tab:)"
"""Debug info, and the raw form of symbols and relocations, which the dump also lists."""
_NUMBERED = r"(\.L[\w.]+)\.\d+\b"
_VECTOR_LIBRARIES = {"libmvec": "LIBMVEC", "SLEEF": "sleefgnuabi"}
"""Those that `opt` spells in another way than clang."""
_FUNCTION = r'(?m)^define [^@\n]*(@(?:[-\w.$]+|"[^"]*"))\((?:.*\n)+?(?=\}$)'
_COMMENT = rb"(?:#|//|@|;) .*"
_ORDER_OF_ASSEMBLY = r"\n *uselistorder ptr asm .*"
"""LLVM prints it, but cannot read it back."""
_ORDERS = "\n; uselistorder directives\n"


def pause_flags(folder: str) -> list[str]:
    """They make clang write its module into `folder`. The order of uses decides ties in many passes, so it is kept."""
    options = (f"-print-after={_LAST_PASS}", f"-ir-dump-directory={folder}", "-preserve-ll-uselistorder")
    return [word for option in options for word in ("-mllvm", option)]


def without_pause_flags(job: Job, folder: str) -> Job:
    added, words = pause_flags(folder), list(job.arguments)
    if added[1] in words:
        at = words.index(added[1]) - 1
        del words[at : at + len(added)]
    return job._replace(arguments=tuple(words))


def paused_module(folder: str) -> str:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    if len(names) != 1:
        raise InputError("clang did not write its module before the vectorizers")
    with open(os.path.join(folder, names[0]), encoding="utf-8", errors="surrogateescape") as file:
        text = file.read()
    return re.sub(_ORDER_OF_ASSEMBLY, "", text) if "uselistorder ptr asm" in text else text


def without_use_orders(text: str) -> str:
    """They describe the module as it was, so it cannot be edited with them."""
    return re.sub(r"\n\n; uselistorder directives(?:\n *uselistorder.*)*", "", text)


def with_use_orders(edited: str, paused: str, changed: Container[str] = ()) -> str:
    """Each function but those whose symbols are `changed` gets its orders back, and so compiles as it did in clang."""
    orders = {symbol: own for symbol, own in _use_orders(paused).items() if symbol not in changed}
    return re.sub(_FUNCTION, lambda each: each[0] + orders.get(each[1], ""), edited)


@lru_cache(maxsize=1)
def _use_orders(paused: str) -> dict[str, str]:
    return {each[1]: each[0].partition(_ORDERS)[2] for each in re.finditer(_FUNCTION, paused)}


def _without(arguments: Sequence[str], with_value: Container[str]) -> Iterator[str]:
    """Without these flags and their values, and without `_WRITES`."""
    words = iter(arguments)
    for flag in words:
        if flag in with_value:
            next(words)
        elif not flag.startswith(_WRITES):
            yield flag


class Resumption:
    """The rest of one job's work."""

    def __init__(self, job: Job, opt: Tool) -> None:
        self._job, self._opt = job, opt
        self._flags = list(_without(job.arguments[:-3], (*_WITH_FILE, *OUTPUTS)))
        self._llc: Tool | None = None

    @cached_property
    def opt_flags(self) -> list[str]:
        flags = [each for each in _without(self._flags, _OF_THE_SOURCE) if each not in ACTIONS]
        asked = ("-w", "-emit-llvm", "-mllvm", "-print-pipeline-passes", "-o", os.devnull, "-x", "ir", os.devnull)
        _, found, rest = self._job.program.ask(*flags, *asked).stdout.strip().rpartition(f"{_LAST_PASS},")
        if not found:
            raise InputError("clang does not print its pipeline")
        own = [f"-passes=require<globals-aa>,{rest.removesuffix(',print')}"]
        own += (value for flag, value in pairwise(flags) if flag == "-mllvm")
        own += (f"{theirs}={value}" for flag, theirs in _FOR_OPT.items() if (value := self._job.value_of(flag)))
        for name, _, value in (flag.partition("=") for flag in flags):
            own += [f"-vector-library={_VECTOR_LIBRARIES.get(value, value)}"] * (name == "-fveclib")
            own += [f"-code-model={value}"] * (name == "-mcmodel" and value != "default")
        return own

    def optimized(self, text: str) -> str:
        """After the remaining passes."""
        return self._run(self._opt, *self.opt_flags, "-S", stdin=text)

    def compiled(self, text: str, folder: str, *opt_flags: str) -> list[bytes]:
        """After the back end too: the contents of each of the job's `OUTPUTS`. It works in `folder`."""
        self._run(self._opt, *self.opt_flags, *opt_flags, "-o", os.path.join(folder, _BITCODE), stdin=text)
        return self._generated(folder)

    def _generated(self, folder: str) -> list[bytes]:
        outputs = {flag: os.path.join(folder, f"resumed{flag}") for flag in OUTPUTS if self._job.value_of(flag)}
        paths, bitcode = [word for pair in outputs.items() for word in pair], os.path.join(folder, _BITCODE)
        if self._llc:
            self._run(self._llc, *self._llc_flags(), *paths, bitcode)
        else:
            self._run(self._job.program, *self._flags, "-w", "-disable-llvm-passes", *paths, "-x", "ir", bitcode)
        return list(map(files.read_bytes, outputs.values()))

    def _llc_flags(self) -> Iterator[str]:
        yield from self.opt_flags[1:]
        yield "-O2" if "-O2" in self._flags else "-O3"
        for flag, value in pairwise([*self._flags, ""]):
            name, _, attached = flag.partition("=")
            yield from [_FOR_LLC[name].format(attached or value)] if name in _FOR_LLC else []

    def reproduces(self, paused: str, originals: Sequence[bytes], folder: str) -> bool:
        """Whether the unedited module gives clang's own output. That fails for any option that IR does not carry.

        For IR, clang ignores the options of the language. llc takes the most common one, so it is tried second.
        """
        ours = self.compiled(paused, folder, "-disable-verify")
        if self._is_equal(ours, originals) or self._is_same_program(ours[0], originals[0], folder):
            return True
        if "-ffp-contract=fast" not in self._flags or not os.access(path := self._job.beside("llc"), os.X_OK):
            return False
        self._llc = Tool(path, self._opt.version)
        return self._is_equal(self._generated(folder), originals)

    def _is_equal(self, ours: Sequence[bytes], originals: Sequence[bytes]) -> bool:
        if "-S" in self._flags:  # Its comments name blocks that clang's own run left unnamed.
            return re.sub(_COMMENT, b"", ours[0]).split() == re.sub(_COMMENT, b"", originals[0]).split()
        return list(ours) == list(originals)

    def _is_same_program(self, ours: bytes, original: bytes, folder: str) -> bool:
        """Two objects may differ in where a debugger finds a variable, and in the numbers of private names.

        Both depend on state that no module records.
        """
        if "-S" in self._flags or not os.access(path := self._job.beside("llvm-objdump"), os.X_OK):
            return False
        dumps = []
        for data in (ours, original):
            files.replace_all({os.path.join(folder, _DUMPED): data})
            dump = self._run(Tool(path, self._opt.version), "-rst", os.path.join(folder, _DUMPED))
            parts = (each for each in re.split(_HEADING, dump) if not re.match(_NOT_THE_PROGRAM, each))
            dumps.append([each if each.startswith("Contents") else re.sub(_NUMBERED, r"\1", each) for each in parts])
        return dumps[0] == dumps[1]

    @staticmethod
    def _run(tool: Tool, *arguments: str, stdin: str = "") -> str:
        done = tool.run(*arguments, stdin=stdin)
        if done.returncode:
            said = done.stderr.strip().partition("\n")[0][:300] or f"status {done.returncode}"
            raise InputError(f"{os.path.basename(tool.path)} failed: {said}")
        return done.stdout
