"""How often we and LLVM choose the right form of a generated C reduction, and how close our prices are.

The best known form is the cheapest of scalar, LLVM's choice, LLVM's forced form and our choice, by llc's
instruction count or, for throughput, llvm-mca's Block RThroughput. "Right" is within 10% or one instruction (or
cycle) of it, and "worse than scalar" is beyond that margin of the scalar form. A price is close within 15% or one.
Seeds 1 to 10 are for tuning; any other leaves out the kernels that it shares with them.

  python -m tools.bench.decisions --seed 1 --count 170 --cache out/referees.db --oracle --misses
  python -m tools.bench.decisions -t pwr10 --show k1_28
"""

from __future__ import annotations

import argparse
import math
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tabulate import tabulate

from costmodel.errors import InputError
from costmodel.report.document import number
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import all_targets, load_target
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pricing import price_function
from tools.referees import kernels
from tools.referees.llvm import Referees
from tools.referees.trials import KNOWN, Form, Trial, as_module, judged

TARGETS = "gfx1201,x86-64-v3,aarch64,riscv64-v,cortex-m55,pwr10"
REPORTING_SEED = 2001
_DUST = 1e-9


def is_right(real: float, best: float) -> bool:
    return real <= max(best * 1.1, best + 1) + _DUST


def is_close(price: float | None, real: float) -> bool:
    return price is not None and abs(price - real) <= max(1, 0.15 * real) + _DUST


def priced_form(trial: Trial, name: str) -> Form | None:
    """The form, if it counts towards the accuracy of prices."""
    form = trial.forms[name]
    return form if form.real < math.inf and (name == "scalar" or form.is_vectorized) else None


def summary(label: str, trials: Sequence[Trial], oracle: bool) -> list[object]:
    def share(hits: Sequence[bool]) -> str:
        return f"{100 * sum(hits) / len(hits):.1f}" if hits else "-"

    row: list[object] = [label, len(trials)]
    row += [share([is_right(t.real(who), t.best) for t in trials]) for who in ("ours", "llvm")]
    row += [share([not is_right(t.real(who), t.real("scalar")) for t in trials]) for who in ("ours", "llvm")]
    for name in ("forced", "scalar"):
        forms = [form for trial in trials if (form := priced_form(trial, name))]
        row += [
            share([is_close(f.price, f.real) for f in forms]),
            share([is_close(f.llvm_price, f.real) for f in forms]),
        ]
    if oracle:
        row.append(share([is_right(t.oracle, t.best) for t in trials]))
        row.append(share([is_right(t.real("ours"), min(t.oracle, t.best)) for t in trials]))
    return row


def print_summary(trials: Sequence[Trial], by: str, oracle: bool) -> None:
    key: Callable[[Trial], str] = {
        "target": lambda trial: trial.target,
        "element": lambda trial: trial.kernel.element.name,
    }.get(by, lambda trial: str(getattr(trial.kernel, by)))
    groups = dict.fromkeys(map(key, trials))
    rows = [summary(group, [trial for trial in trials if key(trial) == group], oracle) for group in groups]
    measures = ["right\nform", "worse than\nscalar", "vector\nprice", "scalar\nprice"]
    headers = [f"\n\n{by}", "\n\nkernels", *(h for measure in measures for h in (f"{measure}\nours", "\n\nLLVM"))]
    headers += ["oracle\nis\nright", "ours is\nright by\nthe oracle"] * oracle
    alignment = ["left"] + ["right"] * (len(headers) - 1)
    print(tabulate([*rows, summary("all", trials, oracle)], headers, disable_numparse=True, colalign=alignment))


def llvm_alone(trials: Sequence[Trial]) -> str:
    hits: dict[str, list[bool]] = {"all": []}
    for trial in trials:
        for group in ("all", trial.target):
            hits.setdefault(group, []).append(is_right(trial.real("llvm"), min(map(trial.real, KNOWN[:-1]))))
    return ", ".join(f"{group} {100 * sum(each) / len(each):.1f}" for group, each in hits.items())


def shown(value: float | None) -> str:
    return "crash" if value == math.inf else number(value)


def decision_misses(trials: Sequence[Trial], oracle: bool) -> Iterator[str]:
    wrong = [t for t in trials if not is_right(t.real("ours"), min(t.best, t.oracle))]
    for trial in sorted(wrong, key=lambda t: (t.target, -t.real("ours") / max(min(t.best, t.oracle), 1))):
        costs = " ".join(f"{name}={shown(trial.real(name))}" for name in KNOWN)
        if oracle:
            cause = "wrong price" if is_right(trial.oracle, trial.best) else "missing form"
            costs += f" oracle={shown(trial.oracle)} [{cause}]"
        yield f"{trial.target} {trial.kernel.name}: {costs}; we chose {trial.forms['ours'].label}"


def price_misses(trials: Sequence[Trial]) -> Iterator[str]:
    forms = [
        (trial, name, form) for trial in trials for name in ("forced", "scalar") if (form := priced_form(trial, name))
    ]
    far = [each for each in forms if not is_close(each[2].price, each[2].real)]
    far.sort(
        key=lambda each: (each[0].target, each[1], -abs(math.log(((each[2].price or 0) + 1) / (each[2].real + 1))))
    )
    for trial, name, form in far:
        yield f"{trial.target} {trial.kernel.name}: {name} priced {shown(form.price)}, really {shown(form.real)}"


def show(trial: Trial, referees: Referees, kind: CostKind) -> None:
    """The C, then each distinct form's IR with our prices, and its assembly."""
    print(f"==== {trial.target}{' -ffast-math' * trial.kernel.fast_math}\n{trial.kernel.text}{trial.error}")
    tti = TargetTransformInfo(referees.target)
    forms = dict(trial.forms)
    if trial.variants:
        forms["oracle"] = min(trial.variants, key=lambda form: form.real)
    seen: dict[str | None, str] = {None: "nothing"}
    for name, form in forms.items():
        title = f"---- {name} {form.label}".strip()
        if form.text in seen:
            print(f"{title}: the same as {seen[form.text]}\n")
            continue
        seen[form.text] = name
        price = price_function(tti, as_module(form.text, tti.target).functions[0], kind)
        print(f"{title}: priced {shown(price.estimate)}, really {shown(form.real)}")
        for each in price.instructions:
            if each.cost.value != 0 or each.instruction.opcode != "getelementptr":
                print(f"{shown(each.cost.value):>7}  {each.instruction.text.strip():<72}  {each.operation}")
        code = referees.compiled([form.text])[0]
        print("".join(f"           {line}\n" for line in code.work) if code else "")
    for form in sorted(trial.variants, key=lambda form: form.real):
        print(f"variant priced {shown(form.price):>6}, really {shown(form.real):>5}: {form.label}")


def run_target(options: argparse.Namespace, chosen: Sequence[kernels.Kernel], name: str) -> list[Trial]:
    return judged(Referees(load_target(name), options.cache), chosen, options.cost_kind, variants=options.oracle)


def listed(known: Sequence[str]) -> Callable[[str], list[str]]:
    def read(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"unknown: {', '.join(sorted(unknown))}; use {', '.join(known)}")
        return text.split(",")

    return read


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=REPORTING_SEED)
    parser.add_argument("--count", type=int, default=510, help="kernels a target (default: 510)")
    parser.add_argument("-t", "--targets", default=TARGETS, help="a comma list, or all")
    parser.add_argument("--kinds", type=listed(kernels.KINDS), default=kernels.KINDS)
    parser.add_argument("--shapes", type=listed(kernels.SHAPES), default=kernels.SHAPES)
    parser.add_argument(
        "--cost-kind", type=CostKind, choices=[CostKind.CODE_SIZE, CostKind.THROUGHPUT], default="code-size"
    )
    parser.add_argument("--cache", default=":memory:", metavar="FILE", help="keep the referees' answers between runs")
    parser.add_argument("--jobs", type=int, default=1, help="targets at a time")
    parser.add_argument("--oracle", action="store_true", help="compile every variant that we priced")
    parser.add_argument("--by", choices=["target", "kind", "shape", "element", "lanes"], default="target")
    parser.add_argument("--misses", nargs="?", const="decisions", choices=["decisions", "prices", "all"])
    parser.add_argument("--show", metavar="NAME", help="print one kernel's forms; its name holds its seed")
    options = parser.parse_args(arguments)
    every = [each.name for each in all_targets(variants=True) if each.spec.llvm]
    targets = every if options.targets == "all" else options.targets.split(",")
    if options.show:
        if not (found := re.match(r"k(\d+)_(\d+)", options.show)):
            parser.error("a kernel's name starts like k1_28")
        for name in targets:
            (trial,) = run_target(options, [kernels.numbered(int(found[1]), int(found[2]))], name)
            show(trial, Referees(load_target(name), options.cache), options.cost_kind)
        return
    run = partial(run_target, options, kernels.generate(options.seed, options.count, options.kinds, options.shapes))
    with ProcessPoolExecutor(options.jobs) as pool:
        trials = [trial for each in (pool.map if options.jobs > 1 else map)(run, targets) for trial in each]
    for trial in trials:
        if trial.error or not trial.forms["ours"].text:
            print(f"{trial.target} {trial.kernel.name}: FAILED: {trial.error or 'opt refuses our form'}")
    if options.misses in ("decisions", "all"):
        print(*decision_misses(trials, options.oracle), "", sep="\n")
    if options.misses in ("prices", "all"):
        print(*price_misses(trials), "", sep="\n")
    print(f"Percent of kernels, by {options.cost_kind}, seed {options.seed}")
    print_summary(trials, options.by, options.oracle)
    print(f"With our forms left out of the best known, LLVM is right on {llvm_alone(trials)}.")
    ours, llvm = (100 * sum(t.real(who) > t.real("scalar") for t in trials) / len(trials) for who in ("ours", "llvm"))
    print(f"Worse than scalar by any amount: ours {ours:.1f}, LLVM {llvm:.1f}.")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
