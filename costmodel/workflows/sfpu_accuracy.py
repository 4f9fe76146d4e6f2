"""What `sfpu accuracy` runs, and what it compares that with."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.ir.locations import error_at
from costmodel.ir.types import DOUBLE, FLOAT
from costmodel.ir.values import Argument, Function
from costmodel.llvm import api
from costmodel.llvm.clang import language
from costmodel.sfpu.accuracy import NAMED, Doubles, Reference
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.compiler import Options
from costmodel.sfpu.compiler.convention import given_words
from costmodel.sfpu.compiler.kernels import compile_kernel
from costmodel.sfpu.compiler.listings import kernel_listing
from costmodel.sfpu.program import Program
from costmodel.workflows.sfpu_kernels import Request, find_lane_function

Arguments = Mapping[str, str | int | float]

_DRIVER = """
define void @costmodel.each(ptr %data) {{
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %place = getelementptr double, ptr %data, i64 %i
  %wide = load double, ptr %place
  %x = {narrow} double %wide to {taken}
  %y = call {returned} {symbol}({arguments})
  %result = {widen} {returned} %y to double
  store double %result, ptr %place
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, {count}
  br i1 %more, label %loop, label %done
done:
  ret void
}}
"""


def is_lane_function(request: Request) -> bool:
    """IR or C, which the host can run too."""
    return request.path.endswith((".ll", ".bc")) or (bool(language(request.path)) and not request.is_sfpi)


def _operand(function: Function, arguments: Arguments) -> Argument:
    free = [each for each in function.arguments if each not in given_words(function, arguments)]
    if len(free) != 1 or not {free[0].type, function.return_type} <= {FLOAT, DOUBLE}:
        advice = "; give the others' values with --arg" * (len(free) > 1 and function.return_type in (FLOAT, DOUBLE))
        raise error_at(function, f"@{function.name} must take one float and give one{advice}")
    return free[0]


def unary_kernel(request: Request, chip: Chip, options: Options, dst_format: str) -> Program:
    function = find_lane_function(request, chip)
    _operand(function, options.arguments)
    return kernel_listing(compile_kernel(function, chip, options, dst_format), chip, "<kernel>").program


def on_host(function: Function, arguments: Arguments) -> Reference:
    operand, given = _operand(function, arguments), given_words(function, arguments)
    values = {each: f"bitcast (i32 {word} to float)" if each.type == FLOAT else word for each, word in given.items()}

    def reference(inputs: Doubles) -> Doubles:
        driver = _DRIVER.format(
            narrow="fptrunc" if operand.type == FLOAT else "bitcast",
            widen="fpext" if function.return_type == FLOAT else "bitcast",
            taken=operand.type,
            returned=function.return_type,
            symbol=function.symbol,
            arguments=", ".join(f"{each.type} {values.get(each, '%x')}" for each in function.arguments),
            count=len(inputs),
        )
        (data,) = api.execute(function.module.text + driver, [("costmodel.each", inputs.tobytes())])
        return np.frombuffer(data, np.float64)

    return reference


def find_reference(against: str | None, request: Request, chip: Chip, arguments: Arguments) -> tuple[str, Reference]:
    """With its name. `against` is one of `NAMED`, FILE or FILE:FUNCTION; without it, the kernel's own source."""
    if against in NAMED:
        return against, NAMED[against]
    if against is not None:
        path, _, name = (against, "", "") if os.path.exists(against) else against.rpartition(":")
        request, arguments = replace(request, path=path or against, function=name if path and name else None), {}
    if not is_lane_function(request):
        choices = f"C, IR, or one of {', '.join(sorted(NAMED))}"
        if against is None:
            raise InputError(f"say what the kernel stands for with --against: {choices}")
        raise InputError(f"cannot compare with {excerpt(against)}{did_you_mean(against, NAMED) or f'; give {choices}'}")
    function = find_lane_function(request, chip)
    return f"{function.name} on the host", on_host(function, arguments)
