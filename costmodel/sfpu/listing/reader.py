"""Read a listing in either spelling, or the kernel in a C++ header, as a `Program`."""

import re
from collections.abc import Iterator, Mapping, Sequence

from costmodel import files
from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.sfpu.listing.expressions import Function, Name, parse_expression
from costmodel.sfpu.listing.interpreter import Interpreter
from costmodel.sfpu.listing.names import unqualified
from costmodel.sfpu.listing.preprocessor import Preprocessor
from costmodel.sfpu.listing.statements import Assign, Block, parse_block
from costmodel.sfpu.listing.tokens import Token, nest, scan
from costmodel.sfpu.listing.values import Variable
from costmodel.sfpu.program import Note, Program

LISTING_BYTES = 8 * 2**20

Definitions = Mapping[str, int | str]
_NONE: Definitions = {}


def read_listing(
    path: files.PathLike, architecture: str, definitions: Definitions = _NONE, functions: Sequence[str] = ()
) -> Program:
    """`parse_listing` on a file, or on standard input for `-`."""
    text = files.read_text(path, LISTING_BYTES)
    return parse_listing(text, architecture, definitions, functions, files.display_name(path))


def parse_listing(
    text: str,
    architecture: str,
    definitions: Definitions = _NONE,
    functions: Sequence[str] = (),
    path: str = "<listing>",
) -> Program:
    """The instructions that the listing issues on a chip of this architecture.

    `definitions` gives names their values, as numbers or as C expressions, over any that the listing gives
    them. `functions` are run in order; without them we run the statements outside functions, or else the one
    function that no other calls.
    """
    interpreter = Interpreter(architecture)
    _define(interpreter, {f"ARCH_{architecture.upper()}": 1, "TRISC_MATH": 1, **definitions})
    try:
        tokens = Preprocessor(interpreter.given, lambda *test: _holds(interpreter, *test)).run(scan(text))
        interpreter.budget += len(tokens) // 2
        _run(interpreter, parse_block(nest(tokens), file_scope=True), functions)
        interpreter.replay.finish()
    except InputError as error:
        raise InputError(error.message, path, error.line) from None
    except RecursionError:
        raise InputError("loops, macros or expressions nest too deeply", path, interpreter.line) from None
    unused = (name for name in definitions if not re.search(rf"\b{re.escape(name)}\b", text))
    warnings = [*(Note(0, f"-D {name}: the listing has no such name") for name in unused), *interpreter.warnings]
    return Program(
        tuple(interpreter.output), path, text, interpreter.replay.idle_cycles, tuple(dict.fromkeys(warnings))
    )


def _define(interpreter: Interpreter, definitions: Definitions) -> None:
    for name, value in definitions.items():
        try:
            tokens = nest(token for line in scan(f"({value}\n)") for token in line.tokens)
            interpreter.given[unqualified(name)] = interpreter.value(parse_expression(tokens, 0))
        except (InputError, RecursionError) as error:
            cause = error.message if isinstance(error, InputError) else "it nests too deeply"
            raise InputError(f"-D {name}={excerpt(str(value))}: {cause}") from None


def _holds(interpreter: Interpreter, tokens: Sequence[Token], line: int) -> bool:
    """An `#if`, in which a name without a value is 0."""
    with_zeros = interpreter.scope.new_child()
    for name in _names(tokens):
        if name not in interpreter.given and name != "true":
            with_zeros[name] = Variable(0)
    saved, interpreter.scope = interpreter.scope, with_zeros
    try:
        return interpreter.holds(parse_expression(tokens, line))
    except InputError as error:
        raise InputError(error.message, line=line) from None
    finally:
        interpreter.scope = saved


def _names(tokens: Sequence[Token]) -> Iterator[str]:
    for token in tokens:
        if token.is_name:
            yield unqualified(token.text)
        yield from _names(token.items)


def _run(interpreter: Interpreter, block: Block, chosen: Sequence[str]) -> None:
    defined = {statement.name: statement for statement in block if isinstance(statement, Function)}
    declarations = tuple(statement for statement in block if isinstance(statement, Function | Assign))
    if not chosen and (len(declarations) < len(block) or not defined):
        interpreter.run_file(block)
        for function in defined.values():
            if not interpreter.has_run(function):
                message = f"{function.name} is never called, so it is not counted; name it with --function"
                interpreter.warnings.append(Note(function.line, message))
        if len(declarations) == len(block):
            raise InputError("there are no instructions here")
        return
    for declaration in declarations:
        interpreter.declare_if_understood(declaration)
    for name in chosen or [_only_kernel(defined)]:
        if name not in defined:
            known = f"; it has {', '.join(defined)}" if defined else ""
            raise InputError(f"the file has no function {excerpt(name)}{did_you_mean(name, defined) or known}")
        interpreter.invoke(interpreter.value(Name(name)), None)


def _only_kernel(defined: Mapping[str, Function]) -> str:
    called = {name for function in defined.values() for name in _names(function.body.items) if name != function.name}
    kernels = [name for name in defined if name not in called] or list(defined)
    if len(kernels) > 1:
        message = f"there are {len(kernels)} kernels here; choose with --function from {', '.join(kernels)}"
        raise InputError(message, line=defined[kernels[0]].line)
    return kernels[0]
