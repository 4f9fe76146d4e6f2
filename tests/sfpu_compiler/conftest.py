import subprocess

import pytest

from costmodel.ir.reader import parse_module
from costmodel.tables.loading import load_target


@pytest.fixture(params=["wormhole", "blackhole"])
def target(request):
    return load_target(request.param)


@pytest.fixture(scope="session")
def from_c(llvm_tool):
    """`from_c(source)` is the module that clang -O2 makes of it."""

    def compile_c(source, *flags):
        options = ["-O2", "-w", "-fno-vectorize", "-fno-slp-vectorize", "-fno-discard-value-names", *flags]
        command = [llvm_tool("clang"), *options, "-S", "-emit-llvm", "-xc", "-", "-o", "-"]
        return parse_module(subprocess.run(command, input=source, text=True, capture_output=True, check=True).stdout)

    return compile_c
