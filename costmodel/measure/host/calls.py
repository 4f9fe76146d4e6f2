"""The cycles that a call of a function takes on this processor, on made-up arguments.

Every array is in the first-level cache and holds ones, so every branch on data is predicted. Code without branches is
inlined into the loop that times it, where it overlaps with its copies, as a price by throughput assumes.
"""

from __future__ import annotations

import re
import struct
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.typical import ARRAY_BITS, operand_slice
from costmodel.analysis.workloads import Program, Workload, program_of
from costmodel.ir.builder import HIDING
from costmodel.ir.cloning import local_header
from costmodel.ir.editing import Editor
from costmodel.ir.extraction import extracted
from costmodel.ir.parser import parse_normalised
from costmodel.ir.types import (
    DOUBLE,
    FLOAT,
    I8,
    I16,
    I32,
    I64,
    PTR,
    VOID,
    FloatType,
    IntType,
    PointerType,
    Type,
    VectorType,
)
from costmodel.ir.values import CALLS, Argument, Details, Function, Global, GlobalVariable
from costmodel.llvm.child import LlvmError, LlvmLimitError
from costmodel.measure.backends.protocol import Failure
from costmodel.measure.host.clock import host_machine, time_loops
from costmodel.measure.host.syntax import syntax_of
from costmodel.tables.target import Target

_APART = 2**22 + 1088
"""Bytes from one array to the next: plenty, and no multiple of a page, at which loads would wait for stores."""

_SHORT, _LONG = 4096, 12288
"""The bytes of each array in the two calls whose difference gives a trip."""

_COPIES = 8
"""Calls in each trip of the loop that times them, since a short loop takes a whole number of cycles."""

_SINK = GlobalVariable("@costmodel.sink", ("internal",), "global", "[1024 x i8] zeroinitializer, align 64")
"""Where results are stored, so that they are computed."""

_WORDS = (I8, I16, I32, I64, PTR)
_PASSED = ("signext", "zeroext", "inreg")


def call_cycles(
    function: Function,
    target: Target,
    workloads: Sequence[Workload] = (Workload(1),),
    *,
    in_turn: bool = False,
    source: Function | None = None,
) -> list[float] | Failure:
    """For each workload. With `in_turn`, each call waits for the result of the last.

    The arguments are made up to suit its `source`, if it has one, so that all versions of a function do the same work.
    """
    machine, program = host_machine(target), program_of(function)
    called = _with_callees(function)
    if isinstance(called, Failure):
        return called
    if program is None or any(not isinstance(source, int) for each in workloads for source in each.inputs):
        return Failure("the lengths of its loops are not among its arguments")
    if any(not isinstance(each.type.scalar, IntType | FloatType | PointerType) for each in function.arguments):
        return Failure("it takes an argument that cannot be made up")
    driver = partial(_driver, program, function, source or function, in_turn, _constraints(function, target))
    drivers = ["\n".join(driver(f"@costmodel.{at}", each)) for at, each in enumerate(workloads)]
    arrays = 2 + sum(isinstance(each.type, PointerType) for each in function.arguments)
    names = [f"costmodel.{at}" for at in range(len(drivers))]
    text, data = "\n".join([_runnable(called), *drivers]), (_one(_element(function)), arrays * _APART)
    try:
        timed = time_loops(text, machine, names, *data)
    except LlvmLimitError:
        return Failure("it does not end on made-up arguments")
    except LlvmError as error:
        if "SIGILL" in str(error):
            return Failure(f"it traps, or this processor lacks an instruction of {target.name}")
        return Failure("it crashes on made-up arguments" if "crashed (SIG" in str(error) else str(error))
    return [each.cycles / _COPIES for each in timed]


def trip_cycles(function: Function, loop: Cycle, target: Target) -> float | Failure:
    """What a longer call takes more than a shorter, for each further trip. No other loop may grow with it."""
    if (program := program_of(function)) is None:
        return Failure("its loops cannot be followed")
    workloads = [workload_of(function, length // _size(_element(function))) for length in (_SHORT, _LONG)]
    short, long = (program.run(each).runs for each in workloads)
    grown = [each for each in control_flow(function).nest.cycles if long[each.header] > short[each.header]]
    if grown != [loop]:
        return Failure("its trips cannot be changed alone")
    timed = call_cycles(function, target, workloads, in_turn=True)
    return timed if isinstance(timed, Failure) else (timed[1] - timed[0]) / (long[loop.header] - short[loop.header])


def workload_of(function: Function, elements: int) -> Workload:
    """Every length is that many. A loop that ends at a pointer, or at what it finds, is given as many too."""
    loops, program = control_flow(function).nest.inner_cycles, program_of(function)
    if not (loops and program):
        return Workload(elements)
    widest = max(loops, key=_bytes_a_trip)
    found = program.workload([widest], max(1, elements * _size(_element(function)) // _bytes_a_trip(widest)))
    pointers = (at for at, each in enumerate(function.arguments) if isinstance(each.type, PointerType))
    is_counted = not found.stop and found.inputs.keys().isdisjoint(pointers)
    return Workload(elements) if is_counted and all(isinstance(each, int) for each in found.inputs) else found


def _size(ty: Type) -> int:
    return max(1, ty.bits // 8)


def _bytes_a_trip(loop: Cycle) -> int:
    loads = (each for block in loop.blocks for each in block.instructions if each.opcode == "load")
    return max(1, sum(_size(each.type) for each in loads))


def _with_callees(function: Function) -> list[Function] | Failure:
    """Nothing is run that could reach beyond its own memory, as a call of the C library or inline assembly can."""
    found = [function]
    for call in (each for caller in found for each in caller.instructions() if each.opcode in CALLS):
        callee = function.module.symbols.get(call.details.callee)
        if call.intrinsic or callee in found or call.operands[-1].name == HIDING:
            continue
        if isinstance(callee, Function) and callee.blocks:
            found.append(callee)
        elif not (isinstance(callee, Function) and callee.attributes.get("memory") in ("none", "errnomem: write")):
            return Failure(f"it calls {call.details.callee or 'through a pointer, or has assembly'}")
    return found


def _runnable(functions: Sequence[Function]) -> str:
    """As local functions of a module of their own. What `llvm.fake.use` only keeps alive, they store."""
    editor = Editor(parse_normalised(extracted(functions[0].module, [each.name for each in functions])))
    editor.add_variable(_SINK)
    store, sink = Details("store", flags=frozenset({"volatile"})), Global(PTR, _SINK.symbol)
    for function in editor.module.functions:
        editor.set_header(function, local_header(function, function.symbol))
        for use in (each for each in function.instructions() if each.intrinsic == "fake.use"):
            edit = editor.function(function)
            edit.add(store, (edit.own(use.arguments[0]), sink), before=edit.own(use))
            edit.erase([edit.own(use)])
    return editor.text()


def _element(function: Function) -> Type:
    """What it loads most often."""
    loads = (each for each in function.instructions() if re.search("load|gather", each.intrinsic or each.opcode))
    loaded = Counter(each.type.scalar for each in loads if isinstance(each.type.scalar, IntType | FloatType))
    return max(loaded, key=loaded.__getitem__, default=I8)


def _one(element: Type) -> bytes:
    """Eight bytes of ones."""
    if element in (FLOAT, DOUBLE):
        return struct.pack("2f", 1, 1) if element == FLOAT else struct.pack("d", 1)
    size = min(8, 1 << max(0, element.bits // 8 - 1).bit_length())
    return (0x3C00 if isinstance(element, FloatType) else 1).to_bytes(size, "little") * (8 // size)


def _constant(argument: Argument, function: Function, known: int | None, workload: Workload) -> str:
    """A stride is one, as is a first element. Any other integer differs from the data until a search ends."""
    ty = argument.type
    if isinstance(ty.scalar, FloatType):
        number = "1.0"
    elif known is not None:
        number = str(known)
    else:
        indices = (
            index for each in function.instructions() if each.opcode == "getelementptr" for index in each.operands
        )
        joined = (value for each in argument.users if each.opcode == "phi" for value in each.operands)
        is_one = argument in operand_slice(indices) or ty.scalar.bits == 1 or any(each.op == "load" for each in joined)
        number = "1" if is_one else "0" if workload.stop else "2"
    if isinstance(ty, VectorType):
        return "zeroinitializer" if isinstance(ty.scalar, PointerType) else f"splat ({ty.scalar} {number})"
    return number


def _constraints(function: Function, target: Target) -> dict[Argument | Function, str]:
    """For inline assembly, of the scalars that a caller would have in registers. The function stands for its result."""
    found, syntax = dict[Argument | Function, str](), syntax_of(target.llvm.triple)
    for holds, types, constraint in (("int", _WORDS, "r"), ("fp", (FLOAT, DOUBLE), syntax and syntax.constraint)):
        count = sum(each.arguments or 0 for each in target.spec.registers.values() if holds in each.holds)
        passed = [each for each in function.arguments if each.type in types][:count]
        result = [function] * (function.return_type in types)
        found |= dict.fromkeys([*passed, *result], constraint) if constraint else {}
    return found


def _driver(
    program: Program,
    function: Function,
    source: Function,
    in_turn: bool,
    constraints: Mapping[Argument | Function, str],
    name: str,
    workload: Workload,
) -> Iterator[str]:
    """Each call has a block of its own, and gets its arguments afresh, so that no two share any work."""
    known, result, arrays = program.run(workload).values, function.return_type, 1
    start, passed = [], []
    each_trip = [
        "%last = load volatile i8, ptr @costmodel.sink",
        "%wide = zext i8 %last to i64",
        "%nothing = and i64 %wide, %mask",
    ] * in_turn
    for at, argument in enumerate(function.arguments):
        ty, value = argument.type, f"%array{at}"
        if isinstance(ty, PointerType):  # Those that bound a loop point into one array.
            bound = workload.inputs.get(at)
            offset = _APART + bound % 2**ARRAY_BITS if bound else (arrays := arrays + 1) * _APART
            start.append(f"{value} = getelementptr i8, ptr %data, i64 {offset}")
        else:
            value = _constant(source.arguments[at], source, known.get(argument), workload)
        start += [f"%slot{at} = alloca {ty}", f"store {ty} {value}, ptr %slot{at}"]
        if register := constraints.get(argument):
            start.append(f"%given{at}.0 = load volatile {ty}, ptr %slot{at}")
            each_trip.append(f'%given{at} = call {ty} asm sideeffect "", "={register},0"({ty} %before{at})')
        else:
            each_trip.append(f"%given{at} = load volatile {ty}, ptr %slot{at}")
        waits = in_turn and isinstance(ty, PointerType)
        each_trip += [f"%late{at} = getelementptr i8, ptr %given{at}, i64 %nothing"] * waits
        attributes = " ".join(each for each in argument.attributes if each in _PASSED)
        passed.append(f"{ty} {attributes} %{'late' if waits else 'given'}{at}")
    first = next((at for at, each in enumerate(function.arguments) if isinstance(each.type, PointerType)), None)
    convention = " ".join(each for each in function.keywords if each.endswith("cc"))
    inlining = "alwaysinline" if len(function.blocks) == 1 and not function.blocks[0].successors else "noinline"
    call = f"call {convention} {result} {function.symbol}({', '.join(passed)}) {inlining}"
    yield f"define void {name}(ptr %data, i64 %trips) nounwind {{\nentry:"
    yield from ["%zero = alloca i64", "store volatile i64 0, ptr %zero", *start]
    distance = workload.stop.distance if workload.stop and first is not None else 0
    yield f"%end = getelementptr i8, ptr {f'%array{first}' if distance else '@costmodel.sink'}, i64 {distance}"
    yield from ["%was = load i64, ptr %end, align 1", "store i64 0, ptr %end, align 1"]
    yield from ["%mask = load volatile i64, ptr %zero", "br label %loop\nloop:"]
    yield f"%left = phi i64 [%trips, %entry], [%next, %after{_COPIES}]"
    use = f"store volatile {result} %result, ptr @costmodel.sink"
    if function in constraints and not in_turn:
        use = f'call void asm sideeffect "", "{constraints[function]}"({result} %result)'
    each_trip.append(call if result == VOID else f"%result = {call}\n{use}")
    for copy in range(1, _COPIES + 1):
        own = re.sub(r"%(given\d+|late\d+|result|last|wide|nothing)\b", rf"%\1.{copy}", "\n".join(each_trip))
        yield re.sub(r"%before(\d+)", rf"%given\1.{copy - 1}", own)
        yield f'callbr void asm sideeffect "", ""() to label %after{copy} []\nafter{copy}:'
    yield from ["%next = add i64 %left, -1", "%again = icmp ne i64 %next, 0", "br i1 %again, label %loop, label %exit"]
    yield "exit:\nstore i64 %was, ptr %end, align 1\nret void\n}"
