"""`--emit`: where a module may be written, and writing it so that nothing of the user's is lost."""

from __future__ import annotations

import os
from collections.abc import Sequence

from costmodel import files
from costmodel.errors import InputError
from costmodel.ir.comments import with_comments
from costmodel.ir.values import Module
from costmodel.llvm import api
from costmodel.llvm.child import LlvmError
from costmodel.llvm.clang import language
from costmodel.llvm.machine import architecture
from costmodel.workflows.inputs import Unit

_OTHER_SOURCES = (
    ".h",
    ".hh",
    ".hpp",
    ".hxx",
    ".h++",
    ".inc",
    ".inl",
    ".tcc",
    ".cu",
    ".cuh",
    ".hip",
    ".m",
    ".mm",
)
_TARGET_FILES = (".yaml", ".yml", ".json")
_STRIDED_LOAD = "@llvm.experimental.vp.strided.load"


def check_destination(out: str, units: Sequence[Unit] = ()) -> None:
    """Refuse to replace what is not IR. It can be called before the input is read; `emit_module` calls it again."""
    if not out:
        raise InputError("--emit needs a file name, or - for standard output")
    if files.is_standard_output(out):
        return
    for name in (out, os.path.realpath(out)):
        is_source = language(name) or name.lower().endswith(_OTHER_SOURCES)
        if is_source or name.lower().endswith(_TARGET_FILES):
            raise _refusal(out, "a source file" if is_source else "a target file", name)
    if os.path.isfile(out):
        sources = [unit.module.path for unit in units if language(unit.module.path)]
        tables = [layer.path for unit in units for layer in unit.target.layers]
        for paths, what in ((sources, "a source file"), (tables, "a target file")):
            if same := next((path for path in paths if os.path.exists(path) and os.path.samefile(path, out)), None):
                raise _refusal(out, what, same)


def _refusal(out: str, what: str, name: str) -> InputError:
    which = "" if name == out else f" ({name})"
    return InputError(f"--emit writes IR, and will not replace {what}{which}; give a name that ends in .ll or .bc", out)


def require_one_answer(units: Sequence[Unit], kinds: Sequence[object] = (), needs: str = "--emit") -> None:
    """A module can be rewritten only if each function is decided once."""
    functions = [function for unit in units for function in unit.functions]
    if len(set(kinds)) > 1 or len(set(functions)) < len(functions) or len({unit.module for unit in units}) > 1:
        raise InputError(f"{needs} writes one module, so it needs one target{' and one cost kind' * bool(kinds)}")


def emit_module(out: str, text: str, units: Sequence[Unit]) -> None:
    """Write a rewrite of the units' module: as bitcode to a `.bc`, else with the input's comments and line endings."""
    check_destination(out, units)
    module = (units[0].original or units[0]).module
    _refuse_mixed_targets(text, units)
    if out.lower().endswith(".bc"):
        try:
            return files.write_bytes(out, api.bitcode(text))
        except LlvmError as error:
            raise InputError(f"cannot write bitcode: {error}", out) from None
    files.write_bytes(out, _like_the_input(text, module, is_piped=files.is_standard_output(out)))


def _refuse_mixed_targets(text: str, units: Sequence[Unit]) -> None:
    """The module's triple picks the back end, which stops at scalable vectors or strided loads if it lacks them."""
    for unit in units:
        module, llvm = unit.module, unit.target.spec.llvm
        if not (llvm and module.triple) or unit.target.is_for(module.triple):
            continue
        for mark, what in ((_STRIDED_LOAD, "strided loads"), ("<vscale x ", "scalable vectors")):
            if mark in text and mark not in module.text:
                cause = f"the IR is for {architecture(module.triple)}, but its form for {unit.target.name} has {what}"
                raise InputError(f"{cause}; compile the source for {unit.target.name}, and emit that", module.path)


def _like_the_input(text: str, module: Module, *, is_piped: bool) -> bytes:
    if module.saved:
        written = files.to_utf8(module.saved, module.path).decode(errors="surrogateescape")
        text = with_comments(text, written, directives=not is_piped)
        # LLVM does not end a line at a lone carriage return.
        text = text.replace("\n", "\r\n") if files.line_ending(module.saved, module.path) == "\r\n" else text
    return text.encode(errors="surrogateescape")
