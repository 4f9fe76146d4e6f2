"""What both vectorizers need of a module's text: a loop's metadata, and LLVM's word on a rewrite."""

from __future__ import annotations

import re

from costmodel.analysis.cycles import Cycle
from costmodel.errors import InputError
from costmodel.ir.locations import attachment
from costmodel.ir.values import Module
from costmodel.llvm import api
from costmodel.llvm.child import LlvmError


def loop_properties(cycle: Cycle) -> dict[str, str]:
    """Its `!llvm.loop` metadata: `llvm.loop.vectorize.width` may map to `i32 4`."""
    metadata = cycle.header.function.module.metadata
    nodes = (metadata.get(attachment(latch.terminator, "llvm.loop") or "", "") for latch in cycle.latches)
    listed = (metadata.get(name, "") for node in nodes for name in re.findall(r"!\d+", node))
    return {found[1]: found[2] or "" for each in listed if (found := re.match(r'!\{!"([^"]*)"(?:, (.*))?\}', each))}


def verified(text: str, module: Module) -> str:
    """A rewrite of `module`, as LLVM prints it. Debug info that we broke is an error too, and is not dropped."""
    try:
        printed = api.normalise(text, strict=True)
    except LlvmError as error:
        raise InputError(f"a bug in costmodel: LLVM rejects the rewritten module ({error})", module.path) from None
    return printed.partition("\n")[2] if printed.startswith("; ModuleID") else printed
