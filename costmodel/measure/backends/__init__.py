"""What generates and times a target's real code: LLVM with llvm-mca, or the SFPU's own compiler."""

from __future__ import annotations

from costmodel.measure.backends.protocol import Backend
from costmodel.tables.target import Target


def backend_for(target: Target) -> Backend:
    if target.spec.sfpu:
        from costmodel.measure.backends.sfpu import SfpuBackend

        return SfpuBackend(target)
    from costmodel.measure.backends.llvm import LlvmBackend

    return LlvmBackend(target)
