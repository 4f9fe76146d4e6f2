"""Read a listing in either spelling, a compiler's assembly, or the kernel in a C++ header, as a `Program`."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from costmodel import files
from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.sfpu.listing.assembly import is_compiler_output
from costmodel.sfpu.listing.calls import Core
from costmodel.sfpu.listing.expressions import Function, Name, parse_expression
from costmodel.sfpu.listing.names import unqualified
from costmodel.sfpu.listing.preprocessor import LISTING_BYTES, Preprocessor
from costmodel.sfpu.listing.riscv import RiscV
from costmodel.sfpu.listing.statements import Assign, Block, parse_block
from costmodel.sfpu.listing.tokens import Token, nest, scan
from costmodel.sfpu.listing.values import Closure, Variable
from costmodel.sfpu.program import Driver, Instruction, Note, Program
from costmodel.sfpu.roles import with_roles

Definitions = Mapping[str, int | str]
_NONE: Definitions = {}


def read_listing(
    path: files.PathLike,
    architecture: str,
    definitions: Definitions = _NONE,
    functions: Sequence[str] = (),
    includes: Sequence[str] = (),
    search: Sequence[str] = (),
) -> Program:
    """`parse_listing` on a file, or on standard input for `-`."""
    text = files.read_text(path, LISTING_BYTES)
    return parse_listing(text, architecture, definitions, functions, files.display_name(path), includes, search)


def parse_listing(
    text: str,
    architecture: str,
    definitions: Definitions = _NONE,
    functions: Sequence[str] = (),
    path: str = "<listing>",
    includes: Sequence[str] = (),
    search: Sequence[str] = (),
) -> Program:
    """The instructions that the listing issues on a chip of this architecture.

    `definitions` gives names their values, as numbers or as C expressions, over any that the listing gives
    them. `functions` are run in order; without them we run the statements outside functions, or else the one
    function that no other calls. `includes` are headers whose definitions come first, and `search` the folders
    in which `#include` looks.
    """
    core = RiscV(architecture) if is_compiler_output(text) else Core(architecture)
    _define(core, {f"ARCH_{architecture.upper()}": 1, "TRISC_MATH": 1, **definitions})
    try:
        if isinstance(core, RiscV):
            core.run_assembly(text, functions)
        else:
            folder = os.path.dirname(path) if os.path.isfile(path) else None
            preprocessor = Preprocessor(core.given, lambda *test: _holds(core, *test), folder, search)
            for included in includes:
                preprocessor.include(included)
            _run_source(core, preprocessor.run(scan(text)), preprocessor.headers, functions)
        core.replay.finish()
    except InputError as error:
        raise InputError(error.message, error.path or path, error.line) from None
    except RecursionError:
        raise InputError("loops, macros or expressions nest too deeply", path, core.line) from None
    known = set(re.findall(r"\w+", text)) | core.names_in_headers
    unused = (name for name in definitions if name.rpartition("::")[2] not in known)
    warnings = [*(Note(0, f"-D {name}: the listing has no such name") for name in unused), *core.warnings]
    other_cycles, other_size = (core.cycles, len(core.visited)) if isinstance(core, RiscV) else (0, 0)
    driver = Driver(core.pushes, other_cycles, max(len(core.sites), other_size))
    program = Program(tuple(core.output), path, text, core.replay.idle_cycles, tuple(warnings), driver)
    return with_roles(program, architecture)


def _run_source(core: Core, tokens: list[Token], headers: list[list[Token]], functions: Sequence[str]) -> None:
    for header in headers:
        core.budget += len(header)
        core.names_in_headers.update(token.text for token in header)
        _declare(core, parse_block(nest(header), file_scope=True))
    core.budget += len(tokens) // 2
    core.scope = core.scope.new_child()  # The listing's own definitions hide those of its headers.
    _run(core, parse_block(nest(tokens), file_scope=True), functions)


def _define(core: Core, definitions: Definitions) -> None:
    for name, value in definitions.items():
        try:
            tokens = nest(token for line in scan(f"({value}\n)") for token in line.tokens)
            core.given[unqualified(name)] = core.comparable(parse_expression(tokens, 0))
        except (InputError, RecursionError) as error:
            cause = error.message if isinstance(error, InputError) else "it nests too deeply"
            raise InputError(f"-D {name}={excerpt(str(value))}: {cause}") from None


def _holds(core: Core, tokens: Sequence[Token], line: int) -> bool:
    """An `#if`, in which a name without a value is 0."""
    with_zeros = core.scope.new_child()
    for name in _names(tokens):
        if name not in core.given and name != "true":
            with_zeros[name] = Variable(0)
    saved, core.scope = core.scope, with_zeros
    try:
        return core.holds(parse_expression(tokens, line))
    except InputError as error:
        raise InputError(error.message, line=line) from None
    finally:
        core.scope = saved


def _names(tokens: Sequence[Token]) -> Iterator[str]:
    for token in tokens:
        if token.is_name:
            yield unqualified(token.text)
        yield from _names(token.items)


def _declare(core: Core, block: Block) -> None:
    for statement in block:
        if isinstance(statement, Function | Assign):
            core.declare_if_understood(statement)


def _run(core: Core, block: Block, chosen: Sequence[str]) -> None:
    defined = {
        each.name: each for each in block if isinstance(each, Function) and each.header and "::" not in each.name
    }
    only_declares = all(isinstance(statement, Function | Assign) for statement in block)
    if not chosen and not (only_declares and defined):
        core.run_file(block)
        for function in defined.values():
            if not core.has_run(function):
                message = f"{function.name} is never called, so it is not counted; name it with --function"
                core.warnings.append(Note(function.line, message))
        if only_declares:
            core.warnings.append(Note(0, "there are no instructions here"))
        return
    _declare(core, block)
    for name in chosen or [_only_kernel(defined)]:
        name, _, line = name.rpartition(":") if re.fullmatch(r"\w+:\d+", name) else (name, "", "")
        if name not in core.scope:
            known = f"; it has {', '.join(defined)}" if defined else ""
            raise InputError(f"the file has no function {excerpt(name)}{did_you_mean(name, defined) or known}")
        if core.output and isinstance(last := core.output[-1], Instruction) and last.name == "SFPCONFIG":
            core.output[-1] = replace(last, role="settled")
        callee = core.value(Name(name))
        if line and isinstance(callee, Closure):
            if not (there := tuple(each for each in callee.overloads if str(each.line) == line)):
                raise InputError(f"{name} is not defined on line {line}")
            callee = replace(callee, overloads=there)
        core.invoke(callee, None)


def _only_kernel(defined: Mapping[str, Function]) -> str:
    called = {name for function in defined.values() for name in _names(function.body.items) if name != function.name}
    kernels = [name for name in defined if name not in called] or list(defined)
    if len(kernels) > 1:
        message = f"there are {len(kernels)} kernels here; choose with --function from {', '.join(kernels)}"
        raise InputError(message, line=defined[kernels[0]].line)
    return kernels[0]
