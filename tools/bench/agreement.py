"""Whether `loop`, `optimize` and `cc` give the same gain for a function that is one loop, on x86-64-v3.

python -m tools.bench.agreement
python -m tools.bench.agreement --seed 1 --show   # for tuning
"""

import argparse
import json
import os
import re
import sys
import tempfile
from pathlib import Path

from costmodel.workflows.build.passing import LOG_VARIABLE
from tools.referees.libraries import run
from tools.referees.llvm import referee
from tools.referees.loop_kernels import REPORTING_SEED, kernels_of, module_source, plain_kernel, shaped_kernel

CLOSE = 1.2


def gains(source: str, folder: Path, flags: list[str]) -> dict[str, list[float]]:
    """By `loop`, `optimize` and `cc`, of the functions that all three change."""
    (folder / "loops.c").write_text(source)
    (log := folder / "log").write_text("")
    costmodel = [sys.executable, "-m", "costmodel"]
    loop, optimize = (
        json.loads(run(*costmodel, *command, "loops.c", "-t", "x86-64-v3", "--format", "json", folder=folder))
        for command in (["loop", *flags], ["optimize"])
    )
    clang = [referee("clang").path, "--target=x86_64-linux-gnu", "-O3", "-march=x86-64-v3", "-c", "loops.c"]
    run("env", f"{LOG_VARIABLE}={log}", *costmodel, "cc", *clang, folder=folder)
    logged = re.findall(r"(\w+): ([\d.]+) to ([\d.]+) cycles", log.read_text())
    nests = {each["function"] for each in loop["left_alone"]}
    found = (
        {each["function"]: each["speedup"] for each in loop["loops"] if each["choice"] != "llvm"},
        {each["name"]: each["before"] / each["after"] for each in optimize["functions"] if each["kept"] == "ours"},
        {name: float(before) / float(after) for name, before, after in logged},
    )
    return {name: [own[name] for own in found] for name in set(found[0]).intersection(*found) - nests}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=REPORTING_SEED)
    parser.add_argument("--count", type=int, default=50, help="of each kind")
    parser.add_argument("--verify", action="store_true", help="for loop, which otherwise goes by the tables")
    parser.add_argument("--emit", action="store_true", help="the same")
    parser.add_argument("--show", action="store_true", help="list the functions on which they differ")
    options = parser.parse_args()
    flags = ["--verify"] * options.verify + ["--emit", "emitted.ll"] * options.emit
    for kind, generate in (("plain", plain_kernel), ("shaped", shaped_kernel)):
        kernels = kernels_of(generate, options.seed, options.count)
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["XDG_CACHE_HOME"] = scratch
            found = gains(module_source(kernels), Path(scratch), flags)
        apart = {name: own for name, own in found.items() if max(own) > CLOSE * min(own)}
        builds = sum(max(own[1:]) <= CLOSE * min(own[1:]) for own in found.values())
        print(
            f"{kind}: of {len(found)} functions, all three agree within 20% on {len(found) - len(apart)}, "
            f"and optimize and cc on {builds}; the widest ratio is {max(max(e) / min(e) for e in found.values()):.2f}"
        )
        for name, own in apart.items() if options.show else ():
            print(*(f"{each:.2f}" for each in own), kernels[int(name.removeprefix("kernel"))].source(name))


if __name__ == "__main__":
    main()
