"""Debian's libstb-dev as IR: real C that nobody wrote for this project."""

from __future__ import annotations

import hashlib
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path

from costmodel import files
from costmodel.errors import InputError
from costmodel.tables.target import Target
from tools.referees.llvm import clang_flags, referee

TUNING = {
    "stb_image": "STB_IMAGE_IMPLEMENTATION",
    "stb_truetype": "STB_TRUETYPE_IMPLEMENTATION",
    "stb_ds": "STB_DS_IMPLEMENTATION",
    "stb_divide": "STB_DIVIDE_IMPLEMENTATION",
    "stb_perlin": "STB_PERLIN_IMPLEMENTATION",
    "stb_leakcheck": "STB_LEAKCHECK_IMPLEMENTATION",
}
HELD_OUT = {
    "stb_vorbis": "STB_VORBIS_IMPLEMENTATION",
    "stb_image_write": "STB_IMAGE_WRITE_IMPLEMENTATION",
    "stb_image_resize": "STB_IMAGE_RESIZE_IMPLEMENTATION",
    "stb_sprintf": "STB_SPRINTF_IMPLEMENTATION",
    "stb_c_lexer": "STB_C_LEXER_IMPLEMENTATION",
    "stb_dxt": "STB_DXT_IMPLEMENTATION",
    "stb_rect_pack": "STB_RECT_PACK_IMPLEMENTATION",
    "stb_hexwave": "STB_HEXWAVE_IMPLEMENTATION",
    "stb_include": "STB_INCLUDE_IMPLEMENTATION",
}
"""Each header, with the macro that makes it define its functions."""


def cached(folder: str | None, question: object, ask: Callable[[], str]) -> str:
    if folder is None:
        return ask()
    path = Path(folder, hashlib.sha256(repr(question).encode()).hexdigest()[:24])
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write_text(path, ask())
    return path.read_text()


def output_of(tool: str, *arguments: str, stdin: str, cache: str | None) -> str:
    """What a referee prints, on either stream."""

    def ask() -> str:
        done = referee(tool).run(*arguments, stdin=stdin)
        if done.returncode:
            raise InputError(f"{tool} failed: {done.stderr[:300]}")
        return done.stdout or done.stderr

    return cached(cache, (tool, arguments, stdin), ask)


def stb_module(headers: list[str], target: Target, level: str = "2", cache: str | None = None) -> str:
    """The host's C headers stand in for the target's, since only declarations are taken from them."""
    macros = TUNING | HELD_OUT
    source = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdlib", "string"))
    source += "".join(f"#define {macros[header]}\n#include <stb/{header}.h>\n" for header in headers)
    # A GPU has no thread-local storage, and no library behind LLVM's intrinsics for mathematics.
    on_gpu = ["-DSTBI_NO_THREAD_LOCALS", "-fmath-errno"] if target.spec.divergence else []
    flags = [*clang_flags(target), *on_gpu, f"-O{level}", "-w", "-S", "-emit-llvm", "-xc", "-", "-o-"]

    def ask() -> str:
        with tempfile.TemporaryDirectory() as stubs:
            Path(stubs, "gnu").mkdir()
            Path(stubs, "gnu", "stubs.h").touch()
            folders = [stubs, f"/usr/include/{sysconfig.get_config_var('MULTIARCH')}", "/usr/include"]
            return output_of("clang", *flags, *(f"-idirafter{each}" for each in folders), stdin=source, cache=None)

    return cached(cache, (flags, source), ask)
