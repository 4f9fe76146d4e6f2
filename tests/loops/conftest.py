import shutil

import pytest

from costmodel import load_target
from tools.referees.loop_kernels import LoopKernel


@pytest.fixture(scope="session")
def x86():
    return load_target("x86-64-v3")


@pytest.fixture(scope="session")
def emulators(llvm_tool):
    for name in ("clang", "ld.lld", "llvm-objdump", "llvm-mca"):
        llvm_tool(name)
    if not shutil.which("qemu-aarch64"):
        pytest.skip("needs Debian's qemu-user")


@pytest.fixture(scope="session")
def count_of_bytes():
    return LoopKernel("count", "size_t", "u8", "size_t s = 0; for (size_t i = 0; i < n; i++) s += a[i] == k; return s;")
