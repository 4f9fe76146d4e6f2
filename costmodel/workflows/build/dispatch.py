"""`cc --dispatch`: versions of a function for newer processors, and the stub that chooses one at run time.

The stub takes the function's name and linkage, tests a word of its own file, and jumps. The first call of any stub sets
that word. So it needs no constructor and no help from the loader, as an ifunc would: it works in a static program,
before `main` and from many threads, and the function has one address.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from costmodel.ir.bodies import FunctionEditor
from costmodel.ir.builder import Builder
from costmodel.ir.cloning import clone_function, local_header, stub_header
from costmodel.ir.constants import integer
from costmodel.ir.editing import Editor
from costmodel.ir.graphs import closure
from costmodel.ir.parser import parse_normalised
from costmodel.ir.printer import print_body
from costmodel.ir.tokens import Tokens
from costmodel.ir.types import I32, PTR, VOID, Type, VectorType, members
from costmodel.ir.values import CALLS, Details, Function, Global, GlobalVariable, Instruction, Module, Value
from costmodel.workflows.build.edits import functions_of
from costmodel.workflows.build.processors import Processor

_STATE = Global(PTR, "@costmodel.processors")
_ATOMIC = frozenset({"atomic"})
_UNFORWARDED = ("byval", "inalloca", "preallocated", "swift")
_BOUND_TO_ITS_BODY = ("indirectbr", "localescape", "frameaddress", "returnaddress")
_SPECIAL = ("returns_twice", "interrupt", "patchable-function-entry", "no_caller_saved_registers", "use-soft-float")

Versions = Mapping[str, Sequence[Processor]]


def version_name(name: str, processor: Processor) -> str:
    return f"{name}.costmodel.{re.sub(r'[^A-Za-z0-9]', '_', processor.name)}"


def _features(function: Function) -> list[str]:
    return list(filter(None, function.attributes.get("target-features", "").split(",")))


def can_widen(function: Function, processor: Processor) -> bool:
    """Whether the processor adds to its features, and a version with them could stand in for it.

    Features change how vectors are passed, so it may not pass any.
    """
    own = _features(function)
    if any(f"-{each}" in own for each in processor.features) or all(f"+{each}" in own for each in processor.features):
        return False
    words = [*function.keywords, *(word for each in function.arguments for word in each.attributes)]
    if function.is_variadic or any(word.startswith(_UNFORWARDED) for word in words):
        return False
    if function.properties.keys() & {"prefix", "prologue"} or any(each in function.attributes for each in _SPECIAL):
        return False
    if _has_vectors(function.module, [function.return_type, *(each.type for each in function.arguments)], words):
        return False
    if any(name.startswith("aarch64_") for name in function.attributes) or not re.fullmatch(
        r"@[-\w.$]+", function.symbol
    ):
        return False
    # A label's address names its function, and a constrained `fmuladd` is fused wherever it can be.
    if f"blockaddress({function.symbol}," in function.module.text or "strictfp" in function.attributes:
        return False
    return not any(map(_binds, function.instructions()))


def _binds(instruction: Instruction) -> bool:
    """Whether it must stay in this very function, with these very features."""
    if instruction.opcode not in CALLS or instruction.intrinsic:
        return instruction.op.partition(".")[0] in _BOUND_TO_ITS_BODY
    if "musttail" in instruction.flags or instruction.operands[-1].name.startswith("asm "):
        return True
    types = [each.type for each in (instruction, *instruction.arguments)]
    return _has_vectors(instruction.block.function.module, types, chain(*instruction.details.argument_attributes))


def _has_vectors(module: Module, types: Sequence[Type], attributes: Iterable[str]) -> bool:
    """In what is passed, by value or in memory."""
    in_memory = (each.partition("(")[2] for each in attributes if each.startswith(("byval(", "sret(")))
    passed = closure([*types, *(Tokens(each, module.types).type() for each in in_memory)], members)
    return any(isinstance(each, VectorType) for each in passed)


def widened(module: Module, processors: Mapping[str, Processor]) -> Module:
    """With each of these functions compiled for its processor, to the same results."""
    editor = Editor(module)
    for function in functions_of(module, processors):
        processor, own = processors[function.name], _features(function)
        features = ",".join(dict.fromkeys([*own, *(f"+{each}" for each in sorted(processor.features))]))
        editor.add_attributes(function, {**processor.attributes, "target-features": features})
        fuses = processor.family["fuses"]
        if fuses["feature"] in processor.features and not any(f"+{each}" in own for each in fuses["unless"]):
            _round_products(editor, function, fuses.get("type"))
    return parse_normalised(editor.verified(), module.path, bodies=False)


def _round_products(editor: Editor, function: Function, element: str | None) -> None:
    """Those of one type of element, or of all."""
    for call in (each for each in function.instructions() if each.intrinsic == "fmuladd"):
        if element in (None, call.type.scalar.text) and call.flags.isdisjoint(("contract", "fast")):
            edit, flags = editor.function(function), call.flags - {"tail"}
            own = edit.own(call)
            product = edit.add(Details("fmul", call.type, flags), own.arguments[:2], own, "%product")
            edit.replace_uses(
                own, edit.add(Details("fadd", call.type, flags), [product, own.arguments[2]], own, "%sum")
            )
            edit.erase([own])


def with_versions(module: Module, versions: Versions) -> Module:
    """With a local copy of each function for each of its processors."""
    copies = {version_name(name, each): (module.symbols[name], each) for name, own in versions.items() for each in own}
    if not copies:
        return module
    editor = Editor(module)
    for name, (function, _) in copies.items():
        clone_function(editor, function, f"@{name}")
    return widened(
        parse_normalised(editor.text(), module.path, bodies=False), {name: pair[1] for name, pair in copies.items()}
    )


def with_stubs(module: Module, versions: Versions, processors: Sequence[Processor]) -> str:
    """Each function's body moves to a local one, and a stub takes its place."""
    editor = Editor(module)
    editor.add_variable(GlobalVariable(_STATE.name, ("internal",), "global", "i32 0, align 4"))
    detector = _add_detector(editor, processors)
    for name, own in versions.items():
        function = module.symbols[name]
        baseline, first = (local_header(function, f"@{name}.costmodel.{each}") for each in ("baseline", "first"))
        ways = [(2 << processors.index(e), local_header(function, f"@{version_name(name, e)}")) for e in reversed(own)]
        editor.set_header(function, baseline)
        _add_stub(editor, function, None, [*ways, (1, baseline)], first)
        _add_stub(editor, first, detector, ways, baseline)
    return editor.verified()


def _add_stub(
    editor: Editor, like: Function, detector: Function | None, ways: Sequence[tuple[int, Function]], otherwise: Function
) -> None:
    """It goes to the first version whose bit is set in the state, which it reads unless a `detector` gives it."""
    build = Builder(like.name, like.return_type)
    arguments = [build.argument(each.type, f"%arg{each.index}", each.attributes) for each in like.arguments]
    read = Details("load", I32, _ATOMIC, align=4, ordering="monotonic")
    state = build.call(detector, []) if detector else build.add(read, [_STATE])

    def forward(callee: Function) -> None:
        result = build.call(callee, arguments)
        build.ret(result if result.name else None)

    for bit, version in ways:
        taken, passed = build.new_block(f"use{bit}"), build.new_block(f"not{bit}")
        build.branch(build.compare("ne", build.binary("and", state, bit), 0), taken, passed)
        build.block = taken
        forward(version)
        build.block = passed
    forward(otherwise)
    editor.add_function(stub_header(like, build.function), print_body(build.finish()))


def _add_detector(editor: Editor, processors: Sequence[Processor]) -> Function:
    """Bit 0 of the state says that it is known, and each further bit that one processor's features are all there."""
    family = processors[0].family
    *declared, detector = parse_normalised(family["detector"]).symbols.values()
    edit, build = FunctionEditor(detector), Builder("state", I32)
    state: Value = integer(I32, 1)
    for number, processor in enumerate(processors):
        masks: dict[int, int] = defaultdict(int)
        for word, bit in (pair for feature in processor.features for pair in family["features"][feature]):
            masks[word] |= 1 << bit
        has: Value = integer(I32, 2 << number)
        for word, mask in sorted(masks.items()):
            found = build.binary("and", edit.named(f"%word{word}"), mask)
            has = build.select(build.compare("eq", found, mask), has, integer(I32, 0))
        state = build.binary("or", state, has)
    build.add(Details("store", VOID, _ATOMIC, align=4, ordering="monotonic"), [state, _STATE])
    build.ret(state)
    end = edit.function.blocks[-1].terminator
    edit.set_operands(end, edit.inline(build.function, {}, end))
    for each in declared:
        if each.name not in editor.module.symbols:
            editor.add_function(each)
    editor.add_function(detector, edit.lines())
    return detector
