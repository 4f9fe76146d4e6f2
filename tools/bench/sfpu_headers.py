"""The kernels in Tenstorrent's `ttnn` wheel that are written with macros: how many we count, and how well.

    python -m tools.bench.sfpu_headers [coverage] [rates] [issue] [--verbose]

coverage  Every `void` function of the headers that use TTI_SFP macros, less those that reach SFPI C++. A parameter gets
          8 if it counts iterations, an enumerator that the header compares it with, or else 0. A function that replays
          or uses SFPLOADMACRO is run after its init function.
rates     Each path whose comment states its cycles a row: our figure and hazards, and its values against the same
          header's DISABLE_SFPLOADMACRO path and against NumPy.
issue     The EMA kernel, whose header records its cycles on a Wormhole chip with and without replay.
"""

import argparse
import difflib
import itertools
import re
from collections import Counter

import numpy as np
from tabulate import tabulate

from costmodel.errors import InputError
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.count import count
from costmodel.sfpu.inputs import Inputs
from costmodel.sfpu.listing import parse_listing
from costmodel.sfpu.listing.statements import SFPI_IS_NEEDED
from costmodel.sfpu.program import executions
from costmodel.sfpu.run import run
from costmodel.tables.loading import load_target
from costmodel.workflows.listings import parse_program, read_program
from tools.referees import ttnn

RATE = re.compile(r"(\d+) cycles? per input row")


def initializers(kernel):
    """The header's init functions, the most alike in name first."""
    names = [each.name for each in ttnn.functions(kernel.path) if "init" in each.name and each.name != kernel.name]
    core = re.sub("calculate", "", kernel.name).strip("_")

    def likeness(name):
        return difflib.SequenceMatcher(None, core, re.sub("init_|_init", "", name).strip("_")).ratio()

    return sorted(dict.fromkeys(names), key=likeness, reverse=True)


def guess(kernel, name):
    kind = re.search(rf"(\w+)\s+{name}\b", kernel.head) or re.search(rf"(\w+) {name}[,>]", kernel.path.read_text())
    for text in (kernel.body, kernel.path.read_text()):
        if kind and (enumerator := re.search(rf"\b{kind[1]}::\w+", text)):
            return enumerator[0]
    return 8 if "iterations" in name.lower() else 0


def read(kernel, chip, given=None, first=()):
    definitions, waiting = dict(given or {}), [] if first else initializers(kernel)
    while True:
        try:
            functions = [*first, f"{kernel.name}:{kernel.line}"]
            program = parse_listing(
                kernel.path.read_text(), chip.architecture, definitions, functions, str(kernel.path)
            )
            if not (waiting and any("nothing here sets" in note.message for note in program.warnings)):
                return program
        except InputError as error:
            missing = re.search(r"-D (\S+)=VALUE", error.message)
            if missing and missing[1] not in definitions:
                definitions[missing[1]] = guess(kernel, missing[1])
                continue
            if not (waiting and ("nothing was recorded" in error.message or first)):
                raise
        first = [waiting.pop(0)]


def coverage(chip, verbose):
    outcomes = Counter()
    for path in ttnn.headers(chip.name):
        for kernel in ttnn.functions(path) if re.search("TTI?_SFP", path.read_text()) else ():
            try:
                program = read(kernel, chip)
                notes = count(program, chip).hazards
                outcome = "with a hazard" if notes else "counted"
                details = [f"line {note.line}: {note.message}" for note in (*notes[:1], *program.warnings[:1])]
            except InputError as error:
                outcome = "SFPI" if SFPI_IS_NEEDED in error.message else "refused"
                details = [f"line {error.line}: {error.message}"] * (outcome == "refused")
            outcomes[outcome] += 1
            for detail in details if verbose else ():
                print(f"{path.name} {kernel.name}: {outcome}: {detail}")
    counted = outcomes["counted"] + outcomes["with a hazard"]
    total = counted + outcomes["refused"]
    print(
        f"{chip.name}: {counted} of {total} functions that use only macros are counted ({counted / total:.0%}), "
        f"{outcomes['with a hazard']} with a hazard; {outcomes['SFPI']} more reach SFPI C++"
    )


def stated_rates(chip):
    """Each comment's kernel, line and figure, with definitions that take the path below it."""
    for path in ttnn.headers(chip.name):
        lines = path.read_text().split("\n")
        for number, text in enumerate(lines, start=1):
            if stated := RATE.search(text):
                kernel = [each for each in ttnn.functions(path) if each.line < number][-1]
                load = next(n for n in range(number, len(lines)) if re.search(r"TTI?_SFPLOADMACRO", lines[n - 1]))
                flags = [name for name in re.findall(r"bool (\w+)", kernel.head) if "APPROX" not in name]
                choices = itertools.product((2, 0), itertools.product((0, 1), repeat=len(flags)))
                for output, values in choices:
                    given = {"dst_index_in0": 0, "dst_index_in1": 1, "dst_index_in2": 3, "dst_index_out": output}
                    given |= {**dict(zip(flags, values, strict=True)), "ITERATIONS": 8, "value": 0x3F00_1234}
                    given |= {"data_format": "DataFormat::Int32"}
                    if any(each.line == load for each, _ in executions(read(kernel, chip, given).body)):
                        yield kernel, number, int(stated[1]), given
                        break
                else:
                    raise LookupError(f"no definitions reach {path.name}:{number}")


def as_floats(words):
    return words.view(np.float32)


def to_bf16(values):
    """Ties away from zero, as SFPSTOCHRND rounds."""
    return (values.astype(np.float32).view(np.uint32) + 0x8000) & 0xFFFF_0000


def for_the_packer(halves):
    """A 16-bit integer in the high half of a word of Dst, as it reads when that is taken for a float."""
    return (halves & 0x8000 | (halves & 0xFF) << 7 | halves >> 8 & 0x7F).astype(np.uint32) << 16


def extreme(given, a, b):
    return (np.maximum if given.get("IS_MAX_OP") else np.minimum)(a, b).view(np.uint32)


def integer_extreme(given, a, b):
    kind = np.uint32 if given.get("IS_UNSIGNED") else np.int32
    return extreme(given, a.view(kind), b.view(kind))


# By the end of the kernel's name: what its Dst holds, and its meaning for the definitions and three tiles.
MEANINGS = {
    "where_": ("int", lambda _, a, b, c: np.where(a != 0, b, c)),
    "mul_int_": ("uint16", lambda _, a, b, c: a * b & 0xFFFF),
    "mul_int32": ("int", lambda _, a, b, c: a * b),
    "binary_max_min": ("fp32", lambda given, a, b, c: extreme(given, as_floats(a), as_floats(b))),
    "binary_max_min_int32": ("int", lambda given, a, b, c: integer_extreme(given, a, b)),
    "unary_max_min": (
        "fp32",
        lambda given, a, *_: extreme(given, as_floats(a), as_floats(np.uint32([given["value"]]))),
    ),
    "unary_max_min_int32": ("int", lambda given, a, *_: integer_extreme(given, a, np.uint32([given["value"]]))),
    "signbit": ("fp32", lambda _, a, *__: (a >> 31).astype(np.float32).view(np.uint32)),
    "signbit_int32": ("int", lambda _, a, *__: a >> 31),
    "fp32_to_uint16": ("bf16", lambda _, a, *__: np.floor(as_floats(a << 16).clip(0, 65535) + np.float64(0.5))),
    "uint16_to_fp16b": ("uint16", lambda _, a, *__: to_bf16(a) >> 16),
    "_int32_to_fp16b": ("int", lambda _, a, *__: to_bf16(a.view(np.int32))),
    "uint32_to_fp16b": ("int", lambda _, a, *__: to_bf16(a)),
    "_int32_to_fp32": ("int", lambda _, a, *__: a.view(np.int32).astype(np.float32).view(np.uint32)),
    "_int32_to_uint16": ("int", lambda _, a, *__: for_the_packer(a.view(np.int32).clip(0, 65535))),
}


def tiles(kind):
    random = np.random.default_rng(0)
    floats = (random.standard_normal(4096) * 10.0 ** random.integers(-2, 6, 4096)).astype(np.float32).view(np.uint32)
    words = random.integers(-(2**31), 2**31, 4096) >> random.choice([0, 0, 8, 17, 31], 4096)
    chosen = {"fp32": floats, "bf16": floats >> 16, "int": words, "uint16": words & 0xFFFF}[kind]
    return chosen.astype(np.uint32).reshape(4, 1024)


def values(kernel, chip, given):
    """Whether a face of results equals the other path's, and NumPy's."""
    kind, meaning = next((pair for end, pair in MEANINGS.items() if kernel.name.endswith(end)), ("uint16", None))
    data, results = tiles(kind), []
    start = 1024 * given["dst_index_out"] * ("dst_index_out" in kernel.head)
    inputs, form = Inputs({}, data.ravel().tolist()), "bf16" if "16" in kind else "fp32"
    for extra in ({}, {"DISABLE_SFPLOADMACRO": 1}):
        names, definitions = [*initializers(kernel)[:1], kernel.name], given | extra | {"APPROXIMATION_MODE": 0}
        try:
            program = read_program(kernel.path, chip, definitions, names)
            results.append(run(program, chip, inputs, address_steps={6: 2}, dst_format=form).dst[start : start + 256])
        except InputError as error:
            results.append("not run: " + error.message.removeprefix("cannot run this: ")[:50])
    if isinstance(results[0], str):
        return [results[0], ""]
    others = results[1], meaning(given, *data[[0, 1, 3], :256]).tolist()
    return [other if isinstance(other, str) else "same" if other == results[0] else "DIFFERS" for other in others]


def rates(chip):
    rows = []
    for kernel, line, stated, given in stated_rates(chip):
        short, long = (count(read(kernel, chip, given | {"ITERATIONS": n}), chip) for n in (8, 16))
        found = [(long.cycles - short.cycles) / 8, len(short.hazards), *values(kernel, chip, given)]
        rows.append([f"{kernel.path.name.removeprefix('ckernel_sfpu_')}:{line}", kernel.name, stated, *found])
        for hazard in short.hazards:
            print(f"{kernel.path.name}:{hazard.line}: hazard: {hazard.message}")
    print(tabulate(rows, [chip.name, "kernel", "stated", "counted", "hazards", "other path", "NumPy"], "pipe"))
    print(f"{sum(row[2] == row[3] and not row[4] for row in rows)} of {len(rows)} get their figure with no hazard\n")


def issue(chip):
    path, rows = ttnn.header(chip.name, "ema"), []
    text = path.read_text()
    inline = re.sub(r"lltt::replay\(.*", "_compute_ema_math_body_();", re.sub(r"lltt::record<.*", "", text))
    recorded = re.search(r"from ([\d.]+) to ([\d.]+) cycles/tile", text).groups()
    for name, source, measured in zip(("inline", "replayed"), (inline, text), recorded, strict=True):
        counted = count(parse_program(source, chip, {}, ["_calculate_ema_tile_"], str(path)), chip)
        fits = "no" if counted.outgrown_cache else "yes"
        rows.append([name, counted.cycles, counted.issue_cycles, counted.pushes, counted.code_size, fits, measured])
    headings = ["EMA, a tile", "cycles", "with the front end", "pushes", "code", "fits the cache", "on a chip"]
    print(tabulate(rows, headings, "pipe"), end="\n\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["coverage", "rates", "issue"])
    parser.add_argument("--verbose", action="store_true", help="print each refusal, first hazard and first warning")
    options = parser.parse_args()
    for chip in (Chip(load_target(name)) for name in ttnn.CHIPS):
        if "coverage" in options.parts:
            coverage(chip, options.verbose)
        if "rates" in options.parts:
            rates(chip)
        if "issue" in options.parts and chip.name == "wormhole":
            issue(chip)


if __name__ == "__main__":
    main()
