"""The optimizations that can run before a command: single passes by name, and LLVM's -O pipelines."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.llvm.api import normalise
from costmodel.llvm.child import LlvmError, run
from costmodel.llvm.dialects import respelled
from costmodel.llvm.machine import Machine, machine_flags
from costmodel.llvm.tools import chosen_tool


class Pass(NamedTuple):
    steps: tuple[str, ...]
    """llvmlite's `add_..._pass` methods. A vectorizer has none: it is a switch of the -O pipeline."""
    aliases: tuple[str, ...] = ()
    needs_ssa: bool = False
    """Whether it can do next to nothing while variables are on the stack."""


PASSES = {
    "ssa": Pass(("sroa",), ("mem2reg", "sroa")),
    "unroll": Pass(("loop_rotate", "loop_unroll", "simplify_cfg"), ("loop-unroll", "unrolling"), True),
    "inline": Pass(("always_inliner",), ("always-inline", "inlining")),
    "dce": Pass(("aggressive_dce",), ("adce", "dead-code-elimination")),
    "constprop": Pass(("sccp",), ("sccp", "constant-propagation"), True),
    "strength-reduce": Pass(
        ("instruction_combine", "loop_strength_reduce"), ("strength-reduction", "strength", "lsr"), True
    ),
    "instcombine": Pass(("instruction_combine",)),
    "simplifycfg": Pass(("simplify_cfg",)),
    "gvn": Pass(("new_gvn",), ("newgvn",)),
    "dse": Pass(("dead_store_elimination",)),
    "reassociate": Pass(("reassociate",), (), True),
    "jump-threading": Pass(("jump_threading",)),
    "loop-rotate": Pass(("loop_rotate",)),
    "loop-reduce": Pass(("loop_strength_reduce",), (), True),
    "reg2mem": Pass(("register_to_memory",)),
    "slp-vectorizer": Pass((), ("slp",)),
    "loop-vectorize": Pass(()),
}

_NAMES = {alias: name for name, each in PASSES.items() for alias in (name, *each.aliases)}


@dataclass(frozen=True)
class Pipeline:
    """`passes` run in order, and then the pipeline of `level`, whose vectorizers are off unless `passes` has them."""

    level: int = 0
    passes: tuple[str, ...] = ()
    unrolls: bool = True
    """Otherwise only those loops are unrolled whose metadata asks for it."""
    functions: tuple[str, ...] = ()
    """If any are named, only they are simplified, each by itself: nothing is inlined, vectorized or deleted."""

    def __post_init__(self) -> None:
        if self.level not in range(4):
            raise InputError(f"there is no level -O{self.level}; use -O1, -O2 or -O3")
        object.__setattr__(self, "passes", tuple(map(self._known, self.passes)))

    def _known(self, written: str) -> str:
        word = written.strip().lower().replace("_", "-")
        if word in ("licm", "hoist"):
            raise InputError("llvmlite cannot run LICM alone; -O1 and up hoist invariant code")
        if word not in _NAMES:
            hint = did_you_mean(word, _NAMES) or f"; use {', '.join(PASSES)}"
            raise InputError(f"unknown pass {excerpt(written)}{hint}")
        if not (PASSES[_NAMES[word]].steps or self.level):
            raise InputError(f"llvmlite runs {_NAMES[word]} only inside a pipeline; add -O2")
        return _NAMES[word]

    def __bool__(self) -> bool:
        return bool(self.level or self.passes)

    def __str__(self) -> str:
        parts = [f"--passes {','.join(self.passes)}"] * bool(self.passes) + [f"-O{self.level}"] * bool(self.level)
        return " ".join(parts)


O3 = Pipeline(3, ("loop-vectorize", "slp-vectorizer"))


def run_pipeline(text: str, pipeline: Pipeline, machine: Machine | None, *, retargeted: bool = False) -> str:
    """A normalised module after `pipeline`, as tuned for `machine`, or without one for the module's own triple.

    A module that is `retargeted` becomes one for `machine`. Otherwise its functions keep the CPUs that they name.
    """
    is_usual = not (pipeline.functions or any(PASSES[name].steps for name in pipeline.passes))
    if (opt := chosen_tool("opt")) is None or not (is_usual and pipeline.level):
        return str(run("pass_jobs:optimize", text, pipeline, machine, retargeted))
    # The user's own build runs the -O pipelines. An empty one only retargets.
    text = respelled(run("pass_jobs:optimize", text, Pipeline(), machine, retargeted), opt.major)
    switches = {
        "vectorize-slp": "slp-vectorizer",
        "vectorize-loops": "loop-vectorize",
        "interleave-loops": "loop-vectorize",
    }
    flags = [f"-{switch}={name in pipeline.passes:d}" for switch, name in switches.items()]
    flags += [f"-disable-loop-unrolling={not pipeline.unrolls:d}", *(machine_flags(machine) if machine else ())]
    done = opt.run(f"-passes=default<O{pipeline.level}>", *flags, "-S", stdin=text)
    if done.returncode:
        raise LlvmError(f"{opt} stopped: {done.stderr.strip().partition(chr(10))[0][:200] or done.returncode}")
    return normalise(done.stdout)


def optimize(text: str, pipeline: Pipeline, machine: Machine | None) -> str:
    """As a user means `-O2`: for `machine`, whichever CPUs the functions name. They name them again afterwards."""
    done = run_pipeline(text, pipeline, machine, retargeted=True)
    return re.sub(r'"was-(target-cpu|target-features|tune-cpu|target-abi)"', r'"\1"', done)
