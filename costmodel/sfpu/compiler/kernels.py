"""One lane's function as a whole kernel: a header for tt-metal, with an init function and the loop over Dst's rows."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from costmodel.errors import InputError
from costmodel.ir.locations import error_at
from costmodel.ir.types import FLOAT, VOID, IntType
from costmodel.ir.values import Argument, Function, plain_name
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.compiler.accepted import check_function
from costmodel.sfpu.compiler.code import SCALAR
from costmodel.sfpu.compiler.convention import Rows, argument_named, convention_for
from costmodel.sfpu.compiler.memory import DST_VECTORS
from costmodel.sfpu.compiler.modulo import Pipeline, pipelined
from costmodel.sfpu.compiler.passes import Compilation, Options, compile_function
from costmodel.sfpu.count import count
from costmodel.sfpu.formula import Arithmetic, Formula, Index
from costmodel.sfpu.isa.dst import BF16, FP32, HI16, HIGH_HALF_ONLY, LOW_HALF_ONLY, STILL_MODE
from costmodel.sfpu.listing import format_listing, format_macro
from costmodel.sfpu.nops import NOP, fix_nops
from costmodel.sfpu.program import OWN_REPLAY_ENTRIES, TILE_ROWS, Instruction, Item, Program, Repeat

KERNEL_FORMATS = {"fp32": FP32, "bf16": BF16, "int32": FP32}

_MOST_OPERANDS = 3
_LOOP_CYCLES = 2
"""The driving core's count and branch. A shorter body saves it too few pushes to pay for recording."""
_SINGLE = "it must take and give single floats or integers"
_SCRATCH = "SCRATCH_TILE"
_TAKEN = re.compile(r"row|step|i\d+|trip|L\d+|ITERATIONS|dst_index_\w+|lltt|ckernel|class|new|this|template|operator")


@dataclass(frozen=True)
class Kernel:
    compilation: Compilation
    text: str
    functions: tuple[str, str]
    """The init function's name, and that of the one which does the rows."""
    definitions: dict[str, int]
    """Values for its parameters, with which it can be counted: operands in tiles 0 on, the result in 0, scalars 0."""
    cycles_a_row: int


def compile_kernel(
    function: Function, chip: Chip, options: Options, dst_format: str | None = None, scalars: Sequence[str] = ()
) -> Kernel:
    """Arguments are operands in Dst, but for those that `options` gives a value, and `scalars` and `inreg` ones."""
    check_function(function)
    rows, dst_format = _rows(function, options, dst_format, scalars)
    compilation = compile_function(function, chip.target, replace(options, rows=rows))
    names = {position: _identifier(function.arguments[position]) for position in rows.scalars}
    tiles = [f"dst_index_in{n}" for n in range(len(rows.operands))] + ["dst_index_out"] if rows.operands[1:] else []
    addressed = partial(_addressed, scalars=names, tiles=tiles, is_narrow=rows.float_format == BF16, chip=chip)
    *set_up, loop = fix_nops(Program(tuple(addressed(compilation.program.body))), chip).body
    plain = compilation.program.body[-1]
    assert isinstance(loop, Repeat) and isinstance(plain, Repeat)
    row, macros = _row(loop.body), ""
    cycles = int(count(Program((loop,)), chip).loops[0].cycles)
    straight = [each for each in plain.body if isinstance(each, Instruction)]
    is_straight = len(straight) == len(plain.body) and not compilation.spilled
    if is_straight and (pipeline := pipelined(straight, chip, cycles, rows.trips, in_place=not tiles)):
        row, cycles = _GUARDED.format(f"{_overlapped_rows(pipeline, addressed)}#else\n{row}"), len(pipeline.slots)
        macros = _GUARDED.format(_code(pipeline.set_up, 1)) * bool(pipeline.set_up)
    shared = 1 + max((n for n, each in enumerate(set_up) if getattr(each, "name", "") == "SFPCONFIG"), default=-1)
    name = re.sub(r"\W", "_", function.name).strip("_")
    name = f"kernel_{name}" if not name[:1].isalpha() else name
    functions = f"{name}_init", f"calculate_{name}"
    notes = [
        f"{name} for {chip.name}, on {dst_format} data in Dst. Written by `costmodel sfpu compile --kernel`.",
        f"Call {functions[0]} once, and again after any other kernel has run. {functions[1]} does one face of a tile.",
        *(
            f"{each} is {'the bits of a float' if function.arguments[n].type == FLOAT else 'an integer'}."
            for n, each in names.items()
        ),
    ]
    template = f"int ITERATIONS = {rows.trips}"
    if compilation.spill_vectors:
        template += f", int {_SCRATCH} = {max(len(rows.operands), 1)}"
        notes.append(f"It is out of registers, so it overwrites tile {_SCRATCH} and the start of the next.")
    parameters = ", ".join(f"const std::uint32_t {each}" for each in (*tiles, *names.values()))
    text = "".join(f"// {line}\n" for note in notes for line in textwrap.wrap(note, 116)) + _HEADER.format(
        init=functions[0],
        calculate=functions[1],
        template=template,
        parameters=parameters,
        constants=_code(set_up[:shared], 1) + macros,
        set_up=_code(set_up[shared:], 1),
        row=row,
    )
    definitions = dict.fromkeys(names.values(), 0) | {tile: n % (len(tiles) - 1) for n, tile in enumerate(tiles)}
    return Kernel(compilation, text, functions, definitions, cycles)


_GUARDED = "#ifndef DISABLE_SFPLOADMACRO\n{}#endif\n"
_HEADER = """#pragma once

#include <cstdint>

#include "ckernel.h"
#include "ckernel_addrmod.h"
#include "ckernel_ops.h"
#include "lltt.h"

namespace ckernel::sfpu {{

inline void {init}() {{
    addr_mod_t{{.dest = {{.incr = 2}}}}.set(ADDR_MOD_6);  // The store moves on to the next row.
    addr_mod_t{{.dest = {{.incr = 0}}}}.set(ADDR_MOD_7);
{constants}}}

template <{template}>
inline void {calculate}({parameters}) {{
{set_up}{row}}}

}}  // namespace ckernel::sfpu
"""


def _rows(function: Function, options: Options, dst_format: str | None, scalars: Sequence[str]) -> tuple[Rows, str]:
    known = convention_for(function, options.arguments).constants
    at_run_time = {argument_named(function, name) for name in scalars}
    for argument in at_run_time.intersection(known):
        raise InputError(f"{argument.name} cannot have both --arg and --scalar")
    at_run_time.update(each for each in function.arguments if "inreg" in each.attributes and each not in known)
    operands = [each for each in function.arguments if each not in known and each not in at_run_time]
    cannot = f"cannot make a kernel of @{function.name}"
    if function.return_type == VOID:
        raise error_at(function, f"{cannot}: {_SINGLE}; if it has its own loop over Dst, omit --kernel")
    for ty in (function.return_type, *(each.type for each in function.arguments)):
        if ty != FLOAT and not (isinstance(ty, IntType) and ty.bits <= 32):
            raise error_at(function, f"{cannot}: {_SINGLE}, not {ty}")
    if len(operands) > _MOST_OPERANDS:
        advice = "name those that all lanes share with --scalar"
        raise error_at(function, f"{cannot}: it has {len(operands)} operands, of at most {_MOST_OPERANDS}; {advice}")
    are_floats = {ty == FLOAT for ty in (function.return_type, *(each.type for each in operands))}
    dst_format = dst_format or ("fp32" if True in are_floats else "int32")
    if (dst_format == "bf16" and False in are_floats) or are_floats == {dst_format == "int32"}:
        raise error_at(function, f"{cannot}: its operands and result are not {dst_format} data")
    positions = tuple(each.index for each in operands), tuple(sorted(each.index for each in at_run_time))
    is_fast = all(function.attributes.get(f"no-{each}-fp-math") == "true" for each in ("nans", "signed-zeros"))
    is_fast |= any("fast" in each.flags for each in function.instructions())
    return Rows(*positions, KERNEL_FORMATS[dst_format], options.quick_rounding or is_fast), dst_format


def _identifier(argument: Argument) -> str:
    name = plain_name(argument.name)
    return name if re.fullmatch(r"[A-Za-z]\w*", name) and not _TAKEN.fullmatch(name) else f"scalar{argument.index}"


def _addressed(
    body: Sequence[Item], scalars: dict[int, str], tiles: Sequence[str], is_narrow: bool, chip: Chip
) -> Iterator[Item]:
    """With the kernel's parameters in its immediates. Where Dst has 16-bit data, a spilled word goes in two halves."""

    def in_tile(name: str, row: int) -> Formula:
        start = Arithmetic("*", Index(name), TILE_ROWS)
        return Arithmetic("+", start, row) if row else start

    for node in body:
        if isinstance(node, Repeat):
            yield replace(node, body=tuple(_addressed(node.body, scalars, tiles, is_narrow, chip)))
        elif node.name == "SFPLOADI" and isinstance(node.imm, int) and node.imm >= SCALAR:
            half = ("&", 0xFFFF) if node.mode else (">>", 16)
            yield replace(node, imm=Arithmetic(half[0], Index(scalars[node.imm - SCALAR]), half[1]))
        elif node.name not in ("SFPLOAD", "SFPSTORE", "SFPLOADMACRO"):
            yield node
        elif node.option:
            yield replace(node, imm=in_tile(tiles[node.unsigned(10) // TILE_ROWS], 0) if tiles else 0)
        else:
            row, spill = 2 * (DST_VECTORS - 1) - node.unsigned(10), replace(node, option=STILL_MODE[chip.architecture])
            if is_narrow:
                yield replace(
                    spill, imm=in_tile(_SCRATCH, 2 * row), mode=HI16 if node.name == "SFPLOAD" else HIGH_HALF_ONLY
                )
                yield replace(spill, imm=in_tile(_SCRATCH, 2 * row + 2), mode=LOW_HALF_ONLY)
            else:
                yield replace(spill, imm=in_tile(_SCRATCH, row))


def _code(body: Sequence[Item], depth: int) -> str:
    return textwrap.indent(format_listing(Program(tuple(body)), macros=True), "    " * depth)


def _overlapped_rows(pipeline: Pipeline, addressed: Callable[[Sequence[Item]], Iterator[Item]]) -> str:
    """A slot has an SFPNOP while its row has not begun, or is past the last. Unrolling leaves no test."""
    period, lines = len(pipeline.slots), []
    stages, last = divmod(pipeline.length - 1, period)
    for number, slot in enumerate(pipeline.slots):
        stage, pair, lag = slot or (0, (NOP, NOP), 0)
        behind = Index(f"2 * (step < {stage + lag} ? step - {stage} : {lag})")
        even, odd = (
            format_macro(replace(each, imm=Arithmetic("+", each.imm, behind)) if lag else each)
            for each in addressed(pair[::-1] if stage % 2 else pair)
            if isinstance(each, Instruction)
        )
        idle = f"step < {stage} || step >= ITERATIONS + {stage}" if stage else "step >= ITERATIONS"
        lines += [f"if ({idle}) {{ TTI_SFPNOP; }}"] * bool(slot) + [f"else if (step % 2) {{ {odd} }}"] * (odd != even)
        lines.append(f"else {{ {even} }}" if slot else even)
        lines += [f"if (step == ITERATIONS + {stages} - 1) {{ break; }}"] * (number == last < period - 1)
    head = (
        f"    // A row starts in each step, of {period} cycles, and takes {pipeline.length}.\n#pragma GCC unroll 64\n"
    )
    body = "".join(f"        {line}\n" for line in lines)
    return f"{head}    for (int step = 0; step < ITERATIONS + {stages}; step++) {{\n{body}    }}\n"


def _row(body: Sequence[Item]) -> str:
    """The driving core pushes a whole replay in one cycle, so it stays ahead of the vector unit despite its loop."""
    straight = next((n for n, node in enumerate(body) if isinstance(node, Repeat)), len(body))
    replayed = min(straight, OWN_REPLAY_ENTRIES)
    head = "    for (int row = 0; row < ITERATIONS; row++) {\n"
    if replayed <= _LOOP_CYCLES:
        return f"#pragma GCC unroll 8\n{head}{_code(body, 2)}    }}\n"
    return (
        f"{head}        if (row == 0) {{\n            lltt::record<lltt::Exec>(0, {replayed});\n"
        f"{_code(body[:replayed], 3)}        }} else {{\n            lltt::replay(0, {replayed});\n        }}\n"
        f"{_code(body[replayed:], 2)}    }}\n"
    )
