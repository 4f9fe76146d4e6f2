"""Try the listing reader on every `void` function of the headers that use TTI_SFP macros in a folder.

    python -m tools.bench.sfpu_headers wormhole tt-llk/tt_llk_wormhole_b0/common/inc/sfpu [--verbose]

A parameter without a value gets 0, or 8 if it counts iterations. A function that replays is tried after each
of the file's `init` functions.
"""

import argparse
import re
from collections import Counter
from pathlib import Path

from costmodel.errors import InputError
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.count import count
from costmodel.sfpu.listing import read_listing
from costmodel.tables.loading import load_target

CAUSES = ("SFPLOADMACRO", "SFPI C++", "not defined in this file")


def read(path: Path, function: str, initializers: list[str], chip: Chip, includes: list[str]):
    definitions, functions = {"ITERATIONS": 8, "iterations": 8}, [function]
    while True:
        try:
            return read_listing(path, chip.architecture, definitions, functions, includes)
        except InputError as error:
            missing = re.search(r"-D (\S+)=VALUE", error.message)
            if missing and missing[1] not in definitions:
                definitions[missing[1]] = 0
            elif "nothing was recorded" in error.message and initializers:
                functions = [initializers.pop(0), function]
            else:
                raise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--include", action="append", default=[], help="as for `costmodel sfpu count`")
    parser.add_argument("--verbose", action="store_true", help="print each refusal and each first hazard")
    options = parser.parse_args()
    chip = Chip(load_target(options.target))
    outcomes = Counter()
    for path in sorted(options.folder.glob("*.h")):
        text = path.read_text()
        functions = list(dict.fromkeys(re.findall(r"\bvoid\s+(\w+)\s*\(", text))) if re.search("TTI?_SFP", text) else []
        for function in functions:
            try:
                initializers = [name for name in functions if "init" in name and name != function]
                hazards = count(read(path, function, initializers, chip, options.include), chip).hazards
                outcomes["counted, with a hazard" if hazards else "counted"] += 1
                detail = hazards and f"{path}:{hazards[0].line}: hazard: {hazards[0].message}"
            except InputError as error:
                outcomes["refused: " + next((cause for cause in CAUSES if cause in error.message), "other")] += 1
                detail = error
            if options.verbose and detail:
                print(detail)
    for outcome, functions in [*sorted(outcomes.items()), ("in all", outcomes.total())]:
        print(f"{functions:4} {outcome}")


if __name__ == "__main__":
    main()
