"""How long `costmodel loop` takes for a C file of generated loops, clang's time included. Run it on an idle machine.

python -m tools.bench.loop_speed
"""

from __future__ import annotations

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from tools.referees.loop_kernels import REPORTING_SEED, module_source, plain_kernel


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-t", "--targets", default="x86-64-v3")
    parser.add_argument("--counts", default="100,1000")
    options = parser.parse_args()
    rows = []
    for target in options.targets.split(","):
        for count in map(int, options.counts.split(",")):
            rng = random.Random(REPORTING_SEED)
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "loops.c")
                path.write_text(module_source(plain_kernel(rng) for _ in range(count)))
                start = time.monotonic()
                command = [sys.executable, "-m", "costmodel", "loop", path, "-t", target, "--format", "json"]
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                rows.append([target, count, f"{time.monotonic() - start:.1f}"])
    print(tabulate(rows, ["target", "loops", "seconds"], disable_numparse=True))
    return 0


if __name__ == "__main__":
    sys.exit(main())
