"""`cc --dispatch`: versions of a function for newer processors, and the stub that chooses one at run time.

The stub takes the function's name and linkage, tests a word of its own file, and jumps. The first call of any stub sets
that word. So it needs no constructor and no help from the loader, as an ifunc would: it works in a static program,
before `main` and from many threads, and the function has one address.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from costmodel.ir.cloning import forwarding_call, local_header, stub_definition, with_definitions
from costmodel.ir.editing import Editor, verified
from costmodel.ir.parser import parse_normalised
from costmodel.ir.values import CALLS, Details, Function, Module
from costmodel.workflows.build.edits import functions_of
from costmodel.workflows.build.processors import Processor

_STATE, _DETECT = "@costmodel.processors", "@costmodel.detect"
_VECTOR = re.compile(r"<(vscale|\d+) x ")
_UNFORWARDED = re.compile(r"\b(byval|inalloca|preallocated|swift\w+|prefix|prologue)\b|\.\.\.\)")
_BOUND_TO_ITS_BODY = re.compile(r"\b(musttail|indirectbr|callbr|asm)\b|@llvm\.(localescape|frameaddress|returnaddress)")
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
    own, head = _features(function), function.module.lines[function.line]
    if any(f"-{each}" in own for each in processor.features) or all(f"+{each}" in own for each in processor.features):
        return False
    if _UNFORWARDED.search(head) or _VECTOR.search(head) or any(each in function.attributes for each in _SPECIAL):
        return False
    if any(name.startswith("aarch64_") for name in function.attributes) or not re.fullmatch(
        r"@[-\w.$]+", function.symbol
    ):
        return False
    # A label's address names its function, and a constrained `fmuladd` is fused wherever it can be.
    if f"blockaddress({function.symbol}," in function.module.text or "strictfp" in function.attributes:
        return False
    calls = (each for each in function.instructions() if each.opcode in CALLS and not each.intrinsic)
    passes_vectors = any(_VECTOR.search(each.text) for each in calls)
    return not passes_vectors and not any(_BOUND_TO_ITS_BODY.search(each.text) for each in function.instructions())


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
    text = with_definitions(module, {f"@{name}": function for name, (function, _) in copies.items()})
    return widened(parse_normalised(text, module.path, bodies=False), {name: pair[1] for name, pair in copies.items()})


def with_stubs(module: Module, versions: Versions, processors: Sequence[Processor]) -> str:
    """Each function's body moves to a local one, and a stub takes its place."""
    lines, added = list(module.lines), [f"{_STATE} = internal global i32 0, align 4", *_detector(module, processors)]
    for name, own in versions.items():
        function = module.symbols[name]
        baseline, first = f"{function.symbol}.costmodel.baseline", f"{function.symbol}.costmodel.first"
        ways = [(2 << processors.index(each), f"@{version_name(name, each)}") for each in reversed(own)]
        lines[function.line] = local_header(function, baseline).line()
        added += [stub_definition(function), f"%state = load atomic i32, ptr {_STATE} monotonic, align 4"]
        added += _choice(function, [*ways, (1, baseline)], first)
        added += [
            stub_definition(function, first),
            f"%state = call i32 {_DETECT}()",
            *_choice(function, ways, baseline),
        ]
    return verified("\n".join([*lines, *added, ""]), module)


def _choice(function: Function, ways: Sequence[tuple[int, str]], otherwise: str) -> Iterator[str]:
    """The rest of a stub: it goes to the first version whose bit is set in `%state`."""
    for bit, symbol in ways:
        yield from (f"%bit{bit} = and i32 %state, {bit}", f"%has{bit} = icmp ne i32 %bit{bit}, 0")
        yield from (f"br i1 %has{bit}, label %use{bit}, label %not{bit}", f"use{bit}:")
        yield from (*forwarding_call(function, symbol, f"%result{bit}"), f"not{bit}:")
    yield from (*forwarding_call(function, otherwise, "%result"), "}")


def _detector(module: Module, processors: Sequence[Processor]) -> Iterator[str]:
    """Bit 0 of the state says that it is known, and each further bit that one processor's features are all there."""
    family = processors[0].family
    yield from (line for name, line in family.get("declares", {}).items() if name not in module.symbols)
    yield from (f"define internal i32 {_DETECT}() cold noinline nounwind {{", "entry:", family["read"])
    state = "1"
    for number, processor in enumerate(processors):
        masks: dict[int, int] = defaultdict(int)
        for word, bit in (pair for feature in processor.features for pair in family["features"][feature]):
            masks[word] |= 1 << bit
        has = str(2 << number)
        for word, mask in sorted(masks.items()):
            name = f"%p{number}.{word}"
            yield from (f"{name} = and i32 %word{word}, {mask}", f"{name}.all = icmp eq i32 {name}, {mask}")
            yield f"{name}.bit = select i1 {name}.all, i32 {has}, i32 0"
            has = f"{name}.bit"
        yield f"%state{number} = or i32 {state}, {has}"
        state = f"%state{number}"
    yield from (f"store atomic i32 {state}, ptr {_STATE} monotonic, align 4", f"ret i32 {state}", "}")
