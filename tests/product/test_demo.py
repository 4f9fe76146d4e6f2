"""The demo runs on a machine with no LLVM, and nothing in it fails or warns."""

import re
import shutil
import subprocess
import sysconfig
from pathlib import Path


def test_the_demo_needs_no_llvm_and_shows_three_screens():
    done = subprocess.run(
        [shutil.which("sh"), "examples/demo.sh"],
        cwd=Path(__file__).parents[2],
        env={"PATH": sysconfig.get_path("scripts")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    count, loop, sfpu = screens = done.stdout.split("\n== ")[1:]
    assert max(each.count("\n") for each in screens) <= 30
    assert re.search(r"gfx1201 +scalar .* 20 +39\n", count)  # As llc counts them.
    assert float(re.search(r"is ([\d.]+) times as fast as LLVM's plan", loop)[1]) > 3
    assert re.search(r"line \d+ +29 +7 +8\n", sfpu)  # A step of the published listing.
