"""Read a listing in either spelling, a compiler's assembly, or the kernel in a C++ header, as a `Program`."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import pairwise

from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.ir.graphs import postorder
from costmodel.sfpu.listing.assembly import is_compiler_output
from costmodel.sfpu.listing.calls import Core, overload
from costmodel.sfpu.listing.expressions import Function, Name, parse_expression
from costmodel.sfpu.listing.names import integer_type, is_type, unqualified
from costmodel.sfpu.listing.preprocessor import Preprocessor
from costmodel.sfpu.listing.riscv import RiscV
from costmodel.sfpu.listing.sdk import sdk_folders
from costmodel.sfpu.listing.statements import SFPI_IS_NEEDED, SFPI_WORD, Assign, Block, parse_block
from costmodel.sfpu.listing.tokens import Token, names_in, nest, scan
from costmodel.sfpu.listing.values import Closure, Enumerator, Scope, Value, Variable
from costmodel.sfpu.program import Driver, Instruction, Note, Program, executions, instruction_count
from costmodel.sfpu.roles import with_roles

Definitions = Mapping[str, int | str]
_NONE: Definitions = {}


@dataclass(frozen=True)
class Source:
    """A header, for a front end that reads what we cannot."""

    path: str
    text: str
    tokens: Sequence[Token]
    given: Mapping[str, Value]
    parameter_names: Collection[str]
    includes: Sequence[str]
    search: Sequence[str]
    run_time: Collection[str] = ()
    """Scalar parameters that stay arguments, and so need no value."""


Compiler = Callable[[Source, Function], Program]


def parse_listing(
    text: str,
    architecture: str,
    definitions: Definitions = _NONE,
    functions: Sequence[str] = (),
    path: str = "<listing>",
    includes: Sequence[str] = (),
    search: Sequence[str] = (),
    sfpi: Compiler | None = None,
) -> Program:
    """The instructions that the listing issues on a chip of this architecture.

    `definitions` gives names their values, as numbers or as C expressions, over any that the listing gives
    them. `functions` are run in order; without them we run the statements outside functions, or else the one
    function that no other calls, after any init function. `includes` are headers whose definitions come first, and
    `search` the folders in which `#include` looks. `sfpi` is given each function that turns out to need a compiler.
    """
    core = RiscV(architecture) if is_compiler_output(text) else Core(architecture)
    _define(core, definitions)
    with _errors_placed(path, core):
        if isinstance(core, RiscV):
            core.run_assembly(text, functions)
        else:
            _run(core, *_parse(core, text, path, includes, search), functions, sfpi)
        core.replay.finish()
    known = set(re.findall(r"\w+", text)) | core.names_in_headers
    unused = (name for name in definitions if name.rpartition("::")[2] not in known and not core.estimated)
    warnings = [*(Note(0, f"-D {name}: the listing has no such name") for name in unused), *core.warnings]
    other_cycles, other_size = (core.cycles, len(core.visited)) if isinstance(core, RiscV) else (0, 0)
    driver = Driver(core.pushes, other_cycles, max(len(core.sites), other_size))
    program = Program(tuple(core.output), path, text, core.replay.idle_cycles, tuple(warnings), driver, core.estimated)
    program = replace(program, is_called=core.is_called, recordings=tuple(core.replay.recordings))
    return with_roles(program, architecture)


def find_function(
    text: str, architecture: str, definitions: Definitions, name: str | None, path: str, search: Sequence[str] = ()
) -> tuple[Source, Function]:
    """The function of that name in a header, or its only kernel."""
    core = Core(architecture)
    _define(core, definitions)
    with _errors_placed(path, core):
        source, block = _parse(core, text, path, (), search)
        _declare(core, block)
        return source, overload(_callee(core, _functions(block), name), None)


@contextmanager
def _errors_placed(path: str, core: Core) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(error.message, error.path or path, error.line) from None
    except RecursionError:
        raise InputError("loops, macros or expressions nest too deeply", path, core.line) from None


def _parse(core: Core, text: str, path: str, includes: Sequence[str], search: Sequence[str]) -> tuple[Source, Block]:
    """Also declares what the headers define."""
    folder = os.path.dirname(path) if os.path.isfile(path) else None
    folders = [*search, *sdk_folders([path, *search], core.architecture)]
    preprocessor = Preprocessor(core.given, lambda *test: _holds(core, *test), folder, folders)
    for included in includes:
        preprocessor.include(included)
    flat = preprocessor.run(scan(text))
    blocks = [parse_block(nest(header), file_scope=True) for header in preprocessor.headers]
    for header, block in zip(preprocessor.headers, blocks, strict=True):
        core.budget += len(header)
        core.names_in_headers.update(token.text for token in header)
        _declare(core, block)
    core.budget += len(flat) // 2
    core.scope = core.scope.new_child()  # The listing's own definitions hide those of its headers.
    blocks.append(parse_block(tokens := nest(flat), file_scope=True))
    functions = (each for block in blocks for each in block if isinstance(each, Function))
    names = {each.name for function in functions for each in (*function.template_parameters, *function.parameters)}
    return Source(path, text, tokens, core.given, names, includes, search), blocks[-1]


def _define(core: Core, definitions: Definitions) -> None:
    for name, value in {f"ARCH_{core.architecture.upper()}": 1, "TRISC_MATH": 1, **definitions}.items():
        if value == "float" or integer_type((str(value),)):  # For a template's type parameter.
            core.given[unqualified(name)] = Enumerator(str(value))
            continue
        try:
            tokens = nest(token for line in scan(f"({value}\n)") for token in line.tokens)
            core.given[unqualified(name)] = core.comparable(parse_expression(tokens, 0))
        except (InputError, RecursionError) as error:
            cause = error.message if isinstance(error, InputError) else "it nests too deeply"
            raise InputError(f"-D {name}={excerpt(str(value))}: {cause}") from None


def _holds(core: Core, tokens: Sequence[Token], line: int) -> bool:
    """An `#if`, in which a name without a value is 0."""
    with_zeros = core.scope.new_child()
    for name in names_in(tokens):
        if name not in core.given and name != "true":
            with_zeros[name] = Variable(0)
    saved, core.scope = core.scope, with_zeros
    try:
        return core.holds(parse_expression(tokens, line))
    except InputError as error:
        raise InputError(error.message, line=line) from None
    finally:
        core.scope = saved


def _declare(core: Core, block: Block) -> None:
    for statement in block:
        if isinstance(statement, Function | Assign):
            core.declare_if_understood(statement)


def _functions(block: Block) -> dict[str, Function]:
    """Without variable templates, and members of structs."""
    functions = [each for each in block if isinstance(each, Function) and each.header]
    members = {each.body for each in functions if "::" in each.name}
    return {each.name: each for each in functions if not members or each.body not in members}


def _run(core: Core, source: Source, block: Block, chosen: Sequence[str], sfpi: Compiler | None) -> None:
    defined = _functions(block)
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
    core.is_called = True
    for callee in [
        _callee(core, defined, name) for name in chosen or _init_and_kernel(defined) or [_only_kernel(defined)]
    ]:
        if core.output and isinstance(last := core.output[-1], Instruction) and last.name == "SFPCONFIG":
            core.output[-1] = replace(last, role="settled")
        before = len(core.output), len(core.warnings), core.pushes, deepcopy(core.replay), set(core.sites)
        try:
            core.invoke(callee, None)
        except InputError as error:
            function = overload(callee, None)
            if not sfpi or not (SFPI_IS_NEEDED in error.message or uses_sfpi(function, core.scope)):
                raise
            del core.output[before[0] :], core.warnings[before[1] :]
            core.pushes, core.replay, core.sites = before[2:]
            program = sfpi(source, function)
            core.output += program.body
            core.warnings += program.warnings
            core.pushes += instruction_count(program.body)
            core.sites |= {(function, number) for number, _ in enumerate(executions(program.body))}
            core.estimated = True


def uses_sfpi(function: Function, scope: Scope) -> bool:
    """Whether it has a word of SFPI, or a function that it names has."""

    def named(each: Function) -> list[Function]:
        values = (scope[name].value for name in names_in((*each.header, each.body)) if name in scope)
        return [overload for value in values if isinstance(value, Closure) for overload in value.overloads]

    tokens = (token for each in postorder([function], named) for token in (*each.header, each.body))
    return any(map(SFPI_WORD.fullmatch, names_in(tokens)))


def _callee(core: Core, defined: Mapping[str, Function], chosen: str | None) -> Closure:
    """`NAME:LINE` chooses among overloads."""
    name = chosen or _only_kernel(defined)
    name, _, line = name.rpartition(":") if re.fullmatch(r"\w+:\d+", name) else (name, "", "")
    if name not in core.scope or not isinstance(callee := core.value(Name(name)), Closure):
        known = f"; it has {', '.join(defined)}" if defined else ""
        raise InputError(f"the file has no function {excerpt(name)}{did_you_mean(name, defined) or known}")
    if not (overloads := tuple(each for each in callee.overloads if line in ("", str(each.line)))):
        raise InputError(f"{name} is not defined on line {line}")
    return replace(callee, overloads=overloads)


def _kernels(defined: Mapping[str, Function]) -> list[str]:
    called = {name for function in defined.values() for name in names_in(function.body.items) if name != function.name}
    roots = [name for name in defined if name not in called] or list(defined)
    gives_a_number = {a.text for n in roots for ty, a in pairwise(defined[n].header) if is_type(ty.text)}
    return [name for name in roots if name not in gives_a_number] or roots


def _init_and_kernel(defined: Mapping[str, Function]) -> list[str]:
    """Empty unless those two are all that the file offers."""
    inits = [name for name in _kernels(defined) if "init" in name.split("_")]
    others = [name for name in _kernels(defined) if name not in inits]
    return [*inits, *others] if len(inits) == len(others) == 1 else []


def _only_kernel(defined: Mapping[str, Function]) -> str:
    kernels = _kernels(defined)
    if not kernels:
        raise InputError("the file defines no function")
    if len(kernels) > 1:
        message = f"there are {len(kernels)} kernels here; choose with --function from {', '.join(kernels)}"
        raise InputError(message, line=defined[kernels[0]].line)
    return kernels[0]
