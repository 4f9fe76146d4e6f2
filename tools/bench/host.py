"""How often we and LLVM pick the form that really runs faster on this processor.

Each form of a generated kernel is JIT-compiled for the host and called from a native loop, on data in the first-level
cache. The forms of a kernel take turns, and a form's time is the least thread CPU time of its repeats. The call
itself is in every time, so forms that take less than it cannot be told apart. Run it on an idle machine.

  python -m tools.bench.host -t x86-64-v3
"""

from __future__ import annotations

import argparse
import random
import statistics
import struct
import sys
import time
from collections.abc import Sequence
from itertools import combinations

from tabulate import tabulate

from costmodel.errors import InputError
from costmodel.ir.types import PointerType
from costmodel.llvm import api, child
from costmodel.llvm.machine import architecture
from costmodel.measure.opt import renamed
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import load_target
from costmodel.tables.target import Target
from tools.bench.decisions import REPORTING_SEED
from tools.referees import kernels
from tools.referees.llvm import Referees
from tools.referees.trials import as_module, decided

_MARGIN = 1.1
_ELEMENTS = 256  # Of each array: the most lanes at the longest stride.
_HEADER = 64  # The two readings of the clock, and the last result.
_CHOOSERS = ("ours, by throughput", "ours, by code size", "LLVM", "always scalar", "always forced")


def timing_loop(number: int, form: str, target: Target, calls: int) -> str:
    """`@time{number}`, which calls the form with arguments from its buffer, and leaves two clock readings there."""
    function = as_module(form, target).functions[0]
    setup, passed = [], []
    for position, argument in enumerate(function.arguments):
        is_pointer = isinstance(argument.type, PointerType)
        offset = _HEADER + 8 * (_ELEMENTS * position if is_pointer else position)
        setup.append(f"%at{position} = getelementptr i8, ptr %data, i64 {offset}")
        if not is_pointer:
            setup.append(f"%x{position} = load {argument.type}, ptr %at{position}")
        extension = "".join(each for each in argument.attributes if each in ("signext", "zeroext"))
        passed.append(f"{argument.type} {extension} %{'at' if is_pointer else 'x'}{position}")
    result, newline = function.return_type, "\n  "
    callee = renamed(form, f"form{number}").replace(" {\n", " noinline align 64 {\n", 1)
    return f"""{callee}
define void @time{number}(ptr %data) align 64 {{
entry:
  {newline.join(setup)}
  %finish = getelementptr i8, ptr %data, i64 16
  %sink = getelementptr i8, ptr %data, i64 32
  call i32 @clock_gettime(i32 {time.CLOCK_THREAD_CPUTIME_ID}, ptr %data)
  br label %loop
loop:
  %trip = phi i32 [0, %entry], [%next, %loop]
  %result = call {result} @form{number}({", ".join(passed)})
  store volatile {result} %result, ptr %sink
  %next = add i32 %trip, 1
  %again = icmp ult i32 %next, {calls}
  br i1 %again, label %loop, label %exit
exit:
  call i32 @clock_gettime(i32 {time.CLOCK_THREAD_CPUTIME_ID}, ptr %finish)
  ret void
}}
"""


def buffer_for(kernel: kernels.Kernel) -> bytes:
    """Floats lie near one, so that no product overflows or becomes subnormal."""
    rng, size = random.Random(kernel.name), 2 * 8 * _ELEMENTS
    if not kernel.element.is_float:
        return bytes(_HEADER) + rng.randbytes(size)
    count, code = size * 8 // kernel.element.bits, "f" if kernel.element.bits == 32 else "d"
    return bytes(_HEADER) + struct.pack(f"{count}{code}", *(rng.uniform(0.8, 1.25) for _ in range(count)))


def nanoseconds(kernel: kernels.Kernel, forms: Sequence[str], target: Target, calls: int, repeats: int) -> list[float]:
    """For one call of each form."""
    loops = [timing_loop(number, form, target, calls) for number, form in enumerate(forms)]
    turns = [(f"time{number}", buffer_for(kernel)) for number in range(len(forms))] * repeats
    readings = api.execute("\n".join(["declare i32 @clock_gettime(i32, ptr)", *loops]), turns)
    clocks = [struct.unpack_from("4q", reading) for reading in readings]
    times = [((seconds - s0) * 10**9 + nanos - n0) / calls for s0, n0, seconds, nanos in clocks]
    return [min(times[number :: len(forms)]) for number in range(len(forms))]


def timed_choices(options: argparse.Namespace, target: Target) -> list[dict[str, float]]:
    """For each kernel, the time of what each chooser chose. Forms with the same machine code share one time."""
    referees, chosen = Referees(target, options.cache), kernels.generate(options.seed, options.count)
    by_kind = [decided(referees, chosen, kind) for kind in (CostKind.THROUGHPUT, CostKind.CODE_SIZE)]
    choices = []
    for cycles, size in zip(*by_kind, strict=True):
        forms = [cycles.forms["ours"], *(size.forms[name] for name in ("ours", "llvm", "scalar", "forced"))]
        if not all(form.text for form in forms):
            raise InputError(f"a form of {size.kernel.name} could not be made: {cycles.error or size.error}")
        choices.append([form.text for form in forms])
    texts = [text for each in choices for text in each]
    code = {text: each.work if each else text for text, each in zip(texts, referees.compiled(texts), strict=True)}
    results = []
    for kernel, texts in zip(chosen, choices, strict=True):
        distinct = {code[text]: text for text in texts}
        times = nanoseconds(kernel, list(distinct.values()), target, options.calls, options.repeats)
        time_of = dict(zip(distinct, times, strict=True))
        results.append({chooser: time_of[code[text]] for chooser, text in zip(_CHOOSERS, texts, strict=True)})
        if options.misses and results[-1][_CHOOSERS[0]] > _MARGIN * min(times):
            print(f"{kernel.name}: " + "; ".join(f"{who} {ns:.2f} ns" for who, ns in results[-1].items()))
    return results


def print_summary(results: Sequence[dict[str, float]]) -> None:
    telling = [each for each in results if max(each.values()) > _MARGIN * min(each.values())]
    rows = [
        [
            chooser,
            *(
                100 * statistics.fmean([each[chooser] <= _MARGIN * min(each.values()) for each in among] or [1])
                for among in (results, telling)
            ),
            100 * statistics.fmean(each[chooser] > _MARGIN * each["always scalar"] for each in results),
            100 * statistics.geometric_mean(each[chooser] / each["always scalar"] for each in results),
        ]
        for chooser in _CHOOSERS
    ]
    headers = ["", f"within 10% of the\nfastest, all {len(results)}", f"the {len(telling)} whose\nforms differ"]
    print(tabulate(rows, [*headers, "slower than\nscalar", "time against\nscalar"], floatfmt=".1f"))
    for one, other in combinations(_CHOOSERS[:3], 2):
        wins = [sum(each[a] * _MARGIN < each[b] for each in results) for a, b in ((one, other), (other, one))]
        print(f"Over 10% faster than the other: {one} on {wins[0]} kernels, {other} on {wins[1]}.")


def main(arguments: Sequence[str] | None = None) -> None:
    host = child.run("jit_jobs:host")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    usual = "x86-64-v3" if architecture(host.triple) == "x86_64" else architecture(host.triple)
    parser.add_argument("-t", "--target", default=usual, help=f"the table to decide by (default: {usual})")
    parser.add_argument("--seed", type=int, default=REPORTING_SEED)
    parser.add_argument("--count", type=int, default=340)
    parser.add_argument("--calls", type=int, default=20_000, help="in one repeat")
    parser.add_argument("--repeats", type=int, default=40)
    parser.add_argument("--cache", default=":memory:", metavar="FILE", help="keep the referees' answers between runs")
    parser.add_argument("--misses", action="store_true", help="list the kernels where our choice is slow")
    options = parser.parse_args(arguments)
    target = load_target(options.target)
    if architecture(target.llvm.triple) != architecture(host.triple):
        parser.error(f"{target.name} is not this host's architecture, {architecture(host.triple)}")
    results = timed_choices(options, target)
    print(f"Percent; host {host.cpu}, tables of {target.name}, seed {options.seed}")
    print_summary(results)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
