"""Run a function on the host, and its compiled listing on the simulator, over the same words."""

import numpy as np

from costmodel.ir.types import I32
from costmodel.llvm import api
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.compiler import compile_function
from costmodel.sfpu.count import count
from costmodel.sfpu.listing import format_listing, parse_listing
from costmodel.sfpu.machine import Machine
from costmodel.sfpu.program import LANES
from costmodel.sfpu.simulator import simulate

EDGES = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 100, 127, 128, 255, 256, 2047, 2048, 32767, 32768, 65535, 65536]
EDGES += [2**23, 2**24 + 1, 2**30, 2**31 - 2, 2**31 - 1, 2**31, 2**31 + 1, 0x12345678, 0xDEADBEEF]
EDGES += [2**32 - n for n in (1, 2, 3, 128, 129, 2048, 2049, 32768, 2**30)]


def random_words(seed, columns, rows=4 * LANES):
    """A mix of edge values, small numbers of either sign, and any words."""
    random = np.random.default_rng(seed)
    shape = (columns, rows)
    kinds = [random.choice(EDGES, shape), random.integers(-9, 20, shape), random.integers(0, 2**32, shape)]
    return np.choose(random.integers(0, 3, shape), kinds).astype(np.uint32)


def _driver(function, rows):
    """Each row of the data holds the arguments' words, then room for the result's."""
    lines, arguments, column = [], [], 0
    for number, argument in enumerate(function.arguments):
        words = argument.type.with_scalar(I32)
        lines += [f"%p{number} = getelementptr i32, ptr %row, i32 {column}"]
        lines += [f"%w{number} = load {words}, ptr %p{number}, align 4"]
        cast = "trunc" if argument.type.scalar.bits < 32 else "bitcast"
        lines += [f"%a{number} = {cast} {words} %w{number} to {argument.type}"]
        extension = " ".join(each for each in argument.attributes if each in ("zeroext", "signext", "inreg"))
        arguments.append(f"{argument.type} {extension} %a{number}")
        column += argument.type.lanes
    ty = function.return_type
    words = ty.with_scalar(I32)
    cast = "bitcast" if ty.scalar.bits == 32 else "sext" if "signext" in function.keywords else "zext"
    body = "\n".join(lines)
    return f"""
define void @"run.{function.name}"(ptr %data) {{
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %row = getelementptr [{column + ty.lanes} x i32], ptr %data, i32 %i
  {body}
  %result = call {ty} {function.symbol}({", ".join(arguments)})
  %words = {cast} {ty} %result to {words}
  %out = getelementptr i32, ptr %row, i32 {column}
  store {words} %words, ptr %out, align 4
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, {rows}
  br i1 %more, label %loop, label %done
done:
  ret void
}}
"""


def on_host(module, inputs):
    """`inputs` has for each function an array with a row for each argument word; results have one for each word."""
    text, calls = module.text, []
    for function, words in inputs.items():
        text += _driver(function, words.shape[1])
        room = np.zeros((function.return_type.lanes, words.shape[1]), np.uint32)
        calls.append((f"run.{function.name}", np.concatenate([words, room]).T.tobytes()))
    return {
        function: np.frombuffer(data, np.uint32).reshape(words.shape[1], -1).T[len(words) :]
        for (function, words), data in zip(inputs.items(), api.execute(text, calls), strict=True)
    }


def on_simulator(function, target, words, options=None):
    """The listing is written out and read back, and must have no hazard and leave every lane enabled."""
    chip, compilation = Chip(target), compile_function(function, target, options)
    program = parse_listing(format_listing(compilation.program) or "sfpnop", chip.architecture)
    assert not count(program, chip).hazards
    rows = words.shape[1]
    padded = np.pad(words, ((0, 0), (0, -rows % LANES)), "edge").reshape(len(words), -1, LANES)
    machine = Machine(chip.architecture, padded.shape[1])
    for register in (*range(8), *range(11, 15)):  # Nothing may count on what these hold.
        machine[register] = 0xBAD0_0000 + register
    places, columns = compilation.convention.places(), iter(padded)
    for argument in function.arguments:
        for place in places.get(argument.name, [None]):
            column = next(columns)
            if place and place[0] == "L":
                machine[int(place[1:])] = column
            elif place:
                machine.dst[int(place[4:-1])] = column
    simulate(program, machine)
    assert machine.enabled.all() and not machine.stack
    results = [machine[int(each[1:])] if each[0] == "L" else machine.dst[int(each[4:-1])] for each in places["result"]]
    return np.array([result.ravel()[:rows] for result in results])
