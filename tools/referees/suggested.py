"""Check by execution the C that `loop --suggest` can write, whether or not it would be fast enough to show."""

from __future__ import annotations

import random
import subprocess
import tempfile
from pathlib import Path

from costmodel.errors import InputError
from costmodel.vectorize.loop.c.function import write_function
from costmodel.vectorize.loop.c.syntax import UnwritableError
from costmodel.vectorize.loop.graph import is_false
from costmodel.vectorize.loop.search import Search
from costmodel.vectorize.loop.site import InfeasibleError
from tools.referees.llvm import clang_flags, referee
from tools.referees.loop_kernels import PRELUDE
from tools.referees.whole_calls import Planned, wrong_results

_HEADERS = Path(__file__).parents[2] / "costmodel" / "llvm" / "include" / "libc"


def suggested_functions(work: Planned, rng: random.Random) -> dict[int, str]:
    """By a kernel's number, a random one of its plans as a function in its place, if C can say any."""
    found = {}
    for number in range(len(work.kernels)):
        for decision in work.decisions(number):
            widths = Search(decision.pricer, decision.lengths).fixed_widths()[:4]
            for width in rng.sample(widths, len(widths)):
                interleave = rng.choice([1, 2]) if is_false(decision.site.stop) else 1
                try:
                    function = write_function(decision.site, width, interleave, decision.pricer.abilities)
                except (UnwritableError, InfeasibleError):
                    continue
                found |= {number: function.text} if function.is_whole else {}
                break
    return found


def wrong_suggestions(work: Planned, functions: dict[int, str], compiler: str) -> dict[int, str]:
    """`compiler` is `clang`, or `gcc` for the host's target."""
    originals = (each.source(f"kernel{at}") for at, each in enumerate(work.kernels) if at not in functions)
    source = "".join([*functions.values(), PRELUDE.replace("#define", "\n#define"), *originals])
    command = ["gcc", f"-march={work.target.llvm.cpu}", "-ffp-contract=off"]
    if compiler == "clang":
        command = [referee("clang").path, *clang_flags(work.target), "-nostdlibinc", "-idirafter", str(_HEADERS)]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "kernels.o")
        flags = ["-O2", "-fno-math-errno", "-fno-stack-protector", "-fno-strict-aliasing", "-c", "-xc", "-", "-o", out]
        done = subprocess.run([*command, *flags], input=source, capture_output=True, text=True, check=False)
        if done.returncode:
            raise InputError(f"{compiler} failed: " + "\n".join(done.stderr.partition("error")[2].splitlines()[:6]))
        wrong = wrong_results(work, code=out.read_bytes())
    fused = {
        at for at, each in enumerate(work.kernels) if each.element[0] == "f" and ") * " in each.body.replace("]", ")")
    }
    return {at: how for at, how in wrong.items() if compiler == "clang" or at not in fused}  # GCC fuses other products.
