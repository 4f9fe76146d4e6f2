"""A user's clang command, as the one front-end job that the driver makes of it.

The driver has then read the response files, configuration files and defaults, so every flag is honoured without our
knowing it. The job is run in pieces, as `-save-temps` would: to IR, from IR to IR, and from IR to the object.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from costmodel.errors import InputError
from costmodel.llvm.clang import Stage, stage_flags
from costmodel.llvm.tools import MAJOR_VERSION, Tool

_ACTIONS = ("-emit-obj", "-S")
_LANGUAGES = ("c", "c++", "cpp-output", "c++-cpp-output")
_VECTORIZERS = ("-vectorize-loops", "-vectorize-slp")
_OTHER_PIPELINE = re.compile(
    r"-f(lto|sanitize|profile-|coverage-mapping|xray|instrument-function|pass-plugin|embed-bitcode|memory-profile"
    r"|thinlto|pseudo-probe|openmp-targets|test-coverage)|-coverage-(data|notes)-file|-load$|-disable-llvm-"
    r"(passes|optzns)|-verify$|-opt-record-file|-stack-usage-file"
)
"""Flags that add passes of their own, or that write a file which describes clang's code."""
_REPORTS = ("-dependency-file", "-dependency-dot", "-header-include-file", "-serialize-diagnostic-file", "-MT")
"""Each takes a value. The user's own command has written these files."""
_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"')


class UnsuitableError(Exception):
    """A command that we leave to the compiler. The message says why."""


@dataclass(frozen=True)
class Job:
    clang: Tool
    flags: tuple[str, ...]
    """Of `clang -cc1`, without the action, the input and the output."""
    action: str
    language: str
    source: str
    output: str

    def ir(self, stage: Stage) -> str:
        flags = [flag for flag in self.flags if stage is Stage.COMPLETE or flag not in _VECTORIZERS]
        own = [flag for flag in stage_flags(self.clang, stage) if not flag.startswith("-fno-")]
        return self._run(*flags, *own, "-emit-llvm", "-o", "-", "-x", self.language, self.source)

    def optimized(self, text: str) -> str:
        return self._run(*self.flags, "-emit-llvm", "-o", "-", "-x", "ir", "-", stdin=text)

    def write_output(self, text: str) -> None:
        """From finished IR. clang replaces the old file only if it succeeds."""
        self._run(*self.flags, "-disable-llvm-passes", self.action, "-o", self.output, "-x", "ir", "-", stdin=text)

    def _run(self, *arguments: str, stdin: str = "") -> str:
        done = self.clang.run("-cc1", "-w", *arguments, stdin=stdin)
        if done.returncode:
            raise InputError(f"clang failed: {done.stderr.strip()[:300] or f'status {done.returncode}'}", self.source)
        return done.stdout


def job_of(command: Sequence[str]) -> Job:
    compiler, *arguments = command
    path = shutil.which(compiler)
    if path is None or not any("clang" in os.path.basename(name) for name in (path, os.path.realpath(path))):
        raise UnsuitableError("the compiler is not clang")
    if not any(word in ("-c", "-S", "--compile", "--assemble") or word.startswith("@") for word in arguments):
        raise UnsuitableError("it does not stop at an object file")
    if any(word in ("-###", "--help", "-help", "--version") for word in arguments):
        raise UnsuitableError("it compiles nothing")
    if any(word.startswith("@") and not os.path.isfile(word[1:]) for word in arguments):
        raise UnsuitableError("its response file cannot be read twice")
    said = Tool(path, "").run("-###", *arguments).stderr
    version = re.search(r"(?m)^(?!Apple).*clang version (\d+\.\d+\.\d+)", said)
    if version is None or not Tool(path, version[1]).is_ours:
        raise UnsuitableError(f"the compiler is not clang {MAJOR_VERSION}")
    jobs = [
        [re.sub(r"\\(.)", r"\1", word) for word in _WORD.findall(line)] for line in said.split("\n") if line[:2] == ' "'
    ]
    if len(jobs) != 1 or jobs[0][1:2] != ["-cc1"] or jobs[0][-3] != "-x":
        raise UnsuitableError("it is not the compilation of one source file")
    program, _, *flags, _, language, source = jobs[0]
    action = next((flag for flag in flags if flag in _ACTIONS), None)
    if other := next(filter(_OTHER_PIPELINE.match, flags), None):
        raise UnsuitableError(f"it has {other.partition('=')[0]}")
    if action is None or language not in _LANGUAGES or "-o" not in flags:
        raise UnsuitableError("it does not compile C or C++ to machine code")
    if [flag for flag in flags if flag.startswith("-O")][-1:] not in (["-O2"], ["-O3"], ["-Ofast"]):
        raise UnsuitableError("it is not at -O2 or -O3")
    if not all(flag in flags for flag in _VECTORIZERS):
        raise UnsuitableError("it turns a vectorizer off")
    output = flags[flags.index("-o") + 1]
    if not os.path.isfile(source) or output == "-" or (os.path.exists(output) and not os.path.isfile(output)):
        raise UnsuitableError("it reads or writes a stream")
    return Job(Tool(program, version[1]), tuple(_without_outputs(flags)), action, language, source, output)


def _without_outputs(flags: Sequence[str]) -> Iterator[str]:
    words = iter(flags)
    for flag in words:
        if flag in (*_REPORTS, "-o"):
            next(words, None)
        elif flag not in (*_ACTIONS, "-discard-value-names") and not flag.startswith("-ftime-trace"):
            yield flag
