"""The findings in LLVM that cost the most, as the table of docs/findings.md.

Each target gets the default audit. A finding ranks by how many times slower its worst decision is than the form that
LLVM passed over. Only one width of an operation is listed, and at most two findings of a target.

  python -m tools.bench.findings
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from costmodel.ir.types import I1
from costmodel.report.document import number
from costmodel.tables.loading import load_target
from costmodel.workflows.audit.run import Sweep, audit_target

TARGETS = "x86-64-v3,aarch64,neoverse-v2,riscv64-v,pwr10,cortex-m55,gfx1201"


def findings(name: str) -> Iterator[tuple[float, list[str]]]:
    audit = audit_target(load_target(name), sweep=Sweep(loops="none"))
    for family in audit.families:
        spoiled = [(each, wrong) for each in family if each.who == "llvm" and each.operation for wrong in each.wrong]
        if spoiled:
            finding, worst = max(spoiled, key=lambda pair: pair[1].chosen.real / pair[1].better.real)
            kernel, chosen, better = worst
            # LLVM may widen the kernel's type, and a sweep prices operations only on its own types.
            scalars = (kernel.type.scalar, *(ty.scalar for ty in finding.operation.query.types))
            types = ",".join(dict.fromkeys(str(ty) for ty in scalars if ty != I1))
            sweep = f"-t {name} --kinds {kernel.kind} --types {types} --lanes {kernel.type.lanes}"
            cells = [f"`{finding.subject}`", number(finding.price), number(finding.operation.real)]
            cells += [f"{chosen.form} {number(chosen.real)}", f"{better.form} {number(better.real)}"]
            yield chosen.real / better.real, [*cells, f"{chosen.real / better.real:.1f}", f"`{sweep}`"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-t", "--targets", default=TARGETS)
    names = parser.parse_args().targets.split(",")
    ranked = sorted((each for name in names for each in sorted(findings(name), reverse=True)[:2]), reverse=True)
    for _, cells in ranked[:10]:
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
