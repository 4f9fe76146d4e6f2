"""The share of real libraries' reduction loops that get a plan, and the commonest reasons for the rest.

Loops are counted by a test of this file's own, not by the planner's. One carries a reduction if a phi of
its header that is no counter goes round only through sums, products, logic, minima, maxima and selects, and nothing
else in the loop reads its running value, but for the compare of a minimum or maximum.

  python -m tools.bench.real_loops
  python -m tools.bench.real_loops --tuning --each
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter

from tabulate import tabulate

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.loops import analyze_loops
from costmodel.errors import InputError
from costmodel.ir.reader import parse_module
from costmodel.ir.types import VectorType
from costmodel.ir.values import CALLS, Instruction
from costmodel.llvm.clang import Stage, stage_flags
from costmodel.tables.loading import load_target
from costmodel.tti.info import TargetTransformInfo
from costmodel.vectorize.loop.planner import plan_loops
from costmodel.vectorize.loop.rewrite import rewrite_loops
from tools.referees import libraries
from tools.referees.llvm import referee

_LINKS = {"add", "sub", "mul", "and", "or", "xor", "fadd", "fsub", "fmul", "fmuladd", "select", "phi"}
_LINKS |= {"smin", "smax", "umin", "umax", "minnum", "maxnum", "minimum", "maximum"}
_SUMS = {"sub": "add", "fsub": "fadd", "fmuladd": "fadd"}


def _reduces(phi: Instruction, cycle: Cycle) -> bool:
    chain, operators = [phi], set()
    for link in chain:
        for user in (each for each in link.users if each.block in cycle and each not in chain):
            name = user.intrinsic or user.opcode
            if name in ("icmp", "fcmp") and all(each.opcode in ("select", "and") for each in user.users):
                operators.add("compare")
                continue
            is_multiplied = name == "fmuladd" and link in user.operands[:2]
            if name not in _LINKS or is_multiplied or (user.opcode == "phi" and user.block is cycle.header):
                return False
            operators |= {_SUMS.get(name, name)} - {"select", "phi"}
            chain.append(user)
    goes_round = any(each in chain[1:] for each in phi.operands)
    is_extreme = all(each == "compare" or "min" in each or "max" in each for each in operators)
    return goes_round and (is_extreme or (len(operators) == 1 and "compare" not in operators))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-t", "--target", default="x86-64-v3")
    parser.add_argument("--tuning", action="store_true", help="the libraries that the planner was tuned on")
    parser.add_argument("--each", action="store_true", help="list every loop without a plan")
    options = parser.parse_args()
    target = load_target(options.target)
    tti, flags = TargetTransformInfo(target), stage_flags(referee("clang"), Stage.LOOPS)
    rows, reasons = [], Counter[str]()
    for library in libraries.TUNING if options.tuning else libraries.HELD_OUT:
        tally = Counter[str]()
        for source in libraries.sources([library]):
            module = parse_module(source.ir(target, *flags, "-gline-tables-only"))
            carrying = {}
            for function in (each for each in module.functions if control_flow(each).nest.cycles):
                for loop in analyze_loops(function):
                    counters, cycle = {each.phi for each in loop.inductions}, loop.cycle
                    scalars = (each for each in cycle.header.phis if not isinstance(each.type, VectorType))
                    if any(each not in counters and _reduces(each, cycle) for each in scalars) and not cycle.children:
                        body = (each for block in cycle.blocks for each in block.instructions)
                        carrying[cycle.header] = any(each.opcode in CALLS and not each.intrinsic for each in body)
            plans = plan_loops(tti, dict.fromkeys(header.function for header in carrying))
            rewrite_loops(module, plans)
            tally.update("with a call" if calls else "loops" for calls in carrying.values())
            for each in (each for each in plans.loops if carrying.get(each.header) is False):
                tally.update(["planned"] * (len(each.plans) > 2) + ["rewritten"] * each.is_rewritten)
                reasons.update(["no vector plan can be built"] * (len(each.plans) == 2))
            for left in (each for each in plans.left_alone if carrying.get(each.header) is False or each.error):
                reasons[str(left.cause)] += 1
                if options.each or left.error:
                    print(f"{left.source} {left.function.name}: {left.reason}")
        rows.append([library.name, *(tally[key] for key in ("with a call", "loops", "planned", "rewritten"))])
    rows.append(["all", *(sum(row[at] for row in rows) for at in range(1, 5))])
    headers = [
        "library",
        "innermost reduction\nloops with a call",
        "without",
        "with a plan",
        "rewritten",
        "share\nwith a plan",
    ]
    print(tabulate([[*row, f"{row[3] / max(row[2], 1):.0%}"] for row in rows], headers))
    print("\nThe others:", ", ".join(f"{reason} {count}" for reason, count in reasons.most_common()))
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except InputError as error:
        sys.exit(str(error))
