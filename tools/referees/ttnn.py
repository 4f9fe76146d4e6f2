"""The kernel headers in Tenstorrent's `ttnn` wheel. They are downloaded once, and are no part of this project."""

import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

VERSION = "0.81.1"
CHIPS = {"wormhole": "wormhole_b0", "blackhole": "blackhole"}

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.S)


class Kernel(NamedTuple):
    """A `void` function at file scope. `body` has no comments."""

    path: Path
    name: str
    line: int
    head: str
    body: str


def root():
    folder = Path(tempfile.gettempdir(), f"costmodel-ttnn-{VERSION}")
    if not (folder / "complete").exists():
        platform = "--python-version 3.10 --only-binary=:all: --platform manylinux_2_34_x86_64".split()
        with tempfile.TemporaryDirectory() as download:
            command = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", *platform, "-d", download]
            subprocess.run([*command, f"ttnn=={VERSION}"], check=True)
            with zipfile.ZipFile(next(Path(download).glob("*.whl"))) as wheel:
                wanted = (name for name in wheel.namelist() if re.match(r"ttnn/tt_metal/(hw|tt-llk)/.*\.h$", name))
                wheel.extractall(folder, wanted)
        (folder / "complete").touch()
    return folder / "ttnn" / "tt_metal"


def folders(chip):
    """The two that hold kernels."""
    name = CHIPS[chip]
    return [root() / f"hw/ckernels/{name}/metal/llk_api/llk_sfpu", root() / f"tt-llk/tt_llk_{name}/common/inc/sfpu"]


def header(chip, name):
    return next(path for folder in folders(chip) if (path := folder / f"ckernel_sfpu_{name}.h").exists())


def functions(path):
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), path.read_text())
    for match in re.finditer(r"\bvoid\s+(\w+)\s*\([^{;]*\{", text):
        depth, end = 1, match.end()
        while depth:
            depth, end = depth + (text[end] == "{") - (text[end] == "}"), end + 1
        start = max(text.rfind(mark, 0, match.start()) for mark in ";{}") + 1
        line = text.count("\n", 0, match.start(1)) + 1
        yield Kernel(path, match[1], line, text[start : match.end()], text[match.end() : end])


def headers(chip):
    return [path for folder in folders(chip) for path in sorted(folder.glob("*.h"))]
