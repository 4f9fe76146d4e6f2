"""What LLVM needs to know to generate code for a target."""

from __future__ import annotations

import re
from typing import NamedTuple


class Machine(NamedTuple):
    triple: str
    cpu: str = ""
    features: str = ""
    abi: str = ""
    code_model: str = "default"


def architecture(triple: str) -> str:
    """The instruction set of a triple, with its aliases folded together: `arm64-apple-macosx` is `aarch64`."""
    name = triple.partition("-")[0].lower()
    if name.startswith("amdgpu"):
        return "amdgcn"
    aliases = {"arm64": "aarch64", "arm64e": "aarch64", "amd64": "x86_64", "x86_64h": "x86_64"}
    aliases |= {"ppc64le": "powerpc64le", "ppc64": "powerpc64", "systemz": "s390x"}
    if name in aliases:
        return aliases[name]
    if name.startswith("riscv"):
        return name[:7]
    return "arm" if name.startswith(("arm", "thumb")) else name


def cpu_in_triple(triple: str) -> str:
    """The CPU that a triple newer than our LLVM names: `amdgpu12.01-amd-amdhsa` is gfx1201."""
    found = re.match(r"amdgpu(\d+)\.([0-9a-f]{2})\b", triple)
    return f"gfx{found[1]}{found[2]}" if found else ""
