"""A table against the clock of this processor. No loop here shares a kernel with the probes or with the tuning.

python -m tools.bench.host trips   -t here.yaml   # a trip of clang's own vector loops: `price` and llvm-mca
python -m tools.bench.host forms   -t here.yaml   # how often the chosen form of a reduction is nearly the fastest
python -m tools.bench.host plans   -t here.yaml   # the same for the plans of loops
python -m tools.bench.host kernels -t here.yaml --other x86-64-v3   # whole calls, each built and planned for its table
python -m tools.bench.host rows    -t here.yaml --other again.yaml  # how well two calibrations agree
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, geometric_mean, median

from tabulate import tabulate

from costmodel.analysis.cfg import control_flow
from costmodel.errors import InputError
from costmodel.measure.cycles import trip_cycles as modelled_trips
from costmodel.measure.host.calls import trip_cycles
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import load_target
from costmodel.tables.selection import TargetRequest
from costmodel.tables.target import Target
from costmodel.vectorize.reduction.verdict import mean_cycles
from costmodel.workflows.host import time_form, time_plans
from tools.bench.decisions import REPORTING_SEED
from tools.bench.trips import samples, show
from tools.referees import kernels, loop_kernels, pragma_loops
from tools.referees.llvm import Referees
from tools.referees.placed_calls import call_times
from tools.referees.trials import decided
from tools.referees.whole_calls import clang, planned

_MARGIN, _SLOWER = 1.1, 1.15
_TUNING_SEED, _LOOPS_SEED = 1, 8002
_CHEAPEST = "the cheapest by price, with no margin"
_LENGTHS = (2, 4, 6, 8, 12, 16, 37, 64, 256, 1000)


def trips(target: Target, options: argparse.Namespace) -> None:
    loops = pragma_loops.loop_kernels(options.count or 150, _TUNING_SEED, tuning=options.tuning)
    found = samples(target, loops, options.cache)
    rows = []
    for each, by_mca in zip(found, modelled_trips(replace(target, layers=()), [e.loop for e in found]), strict=True):
        header = each.timing.header
        clock = trip_cycles(header.function, control_flow(header.function).nest.innermost(header), target)
        if isinstance(clock, float) and by_mca:
            rows.append([abs(figure / clock - 1) for figure in (each.timing.cycles, by_mca, each.real)])
            if options.misses and max(rows[-1][::2]) > _MARGIN - 0.95:
                figures = f"{each.timing.cycles:.2f} ({each.timing.bound}), mca {by_mca}, by its code {each.real}"
                print(f"{each.price.name}: clock {clock:.2f}, price {figures}")
            if each.price.name in options.show.split(","):
                show(each)
    names = ("price", "llvm-mca", "the table's instructions, as the judge sums them")
    table = [
        [name, 100 * fmean(own), 100 * median(own)] for name, own in zip(names, zip(*rows, strict=True), strict=True)
    ]
    print(tabulate(table, [f"error on {len(rows)} loops, %", "mean", "median"], floatfmt=".1f"))


def _choices(timed: Sequence[dict[str, float]], choosers: Sequence[str]) -> None:
    """Each of `timed` has the cycles of every candidate, and of what each chooser chose."""
    rows = [
        [
            name,
            100 * fmean(each[name] <= _MARGIN * min(each.values()) for each in timed),
            geometric_mean(each[name] / min(each.values()) for each in timed),
        ]
        for name in choosers
    ]
    print(tabulate(rows, [f"of {len(timed)}", "% within 10% of the fastest", "time against it"], floatfmt=".2f"))


def forms(target: Target, options: argparse.Namespace) -> None:
    chosen = kernels.generate(_TUNING_SEED if options.tuning else REPORTING_SEED, options.count or 340)
    timed = []
    for trial in decided(Referees(target), chosen, CostKind.THROUGHPUT):
        texts = {name: form.text for name, form in trial.forms.items() if form.text}
        cycles = {text: time_form(trial.kernel.name, text, target, print) for text in set(texts.values())}
        if all(cycles.values()) and {"ours", "llvm"} <= texts.keys():
            timed.append(own := {name: cycles[text] for name, text in texts.items()})
            if options.misses and own["ours"] > _MARGIN * min(own.values()):
                print(trial.kernel.name, own)
    _choices(timed, ("ours", "llvm", "scalar"))


def _loops(options: argparse.Namespace) -> list[loop_kernels.LoopKernel]:
    seed = _TUNING_SEED if options.tuning else _LOOPS_SEED
    return loop_kernels.kernels_of(loop_kernels.plain_kernel, seed, options.count or 100)


def plans(target: Target, options: argparse.Namespace) -> None:
    """A plan's time is the mean over the lengths that the decision weighs, as its price is."""
    timed, usual = [], []
    for loop in planned(target, _loops(options)).plans.loops:
        found = {name: own for name, own in time_plans(loop, print).items() if own}
        means = {name: mean_cycles(own.__getitem__, loop.lengths) for name, own in found.items()}
        if loop.choice in means:
            cheapest = min(means, key=lambda name: mean_cycles(loop.plans[name].cycles, loop.lengths))
            timed.append(means | {"ours": means[loop.choice], _CHEAPEST: means[cheapest]})
            at_length = {name: own[loop.trip_count] for name, own in found.items()}
            usual.append(at_length | {"ours": at_length[loop.choice], _CHEAPEST: at_length[cheapest]})
            if options.misses and means[loop.choice] > _MARGIN * means[best := min(means, key=means.__getitem__)]:
                for name in (loop.choice, best):
                    priced = [round(loop.plans[name].cycles(n)) for n in found[name]]
                    print(loop.function.name, name, "price", priced, "clock", [*map(round, found[name].values())])
    for title, each in (("Over the lengths that a decision weighs", timed), ("At 1,000 elements", usual)):
        print(title)
        _choices(each, ("ours", _CHEAPEST, "llvm", "scalar"))


def _assemblies(target: Target, loops: Sequence[loop_kernels.LoopKernel], folder: Path) -> list[str]:
    """By clang, with the table's plans unmeasured, and through `cc`."""
    (source := folder / "loops.c").write_text(loop_kernels.module_source(loops))
    flags, launcher = ("-O3", "-fPIC", "-S"), (sys.executable, "-m", "costmodel", "cc", "-t", target.path)
    clang(target, *flags, source, "-o", folder / "loops.s", launcher=launcher)
    return [
        clang(target, *flags, source, "-o", "-"),
        clang(target, *flags, "-xir", "-", "-o", "-", stdin=planned(target, loops).text),
        (folder / "loops.s").read_text(),
    ]


def whole_kernels(target: Target, options: argparse.Namespace) -> None:
    """The calls overlap, as when nothing waits for a result."""
    loops, other = _loops(options), load_target(options.other)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        versions = [text for each in (target, other) for text in _assemblies(each, loops, Path(scratch))]
        times = call_times(other, loops, versions, _LENGTHS, Path(scratch))
    print(f"Of {len(loops)} loops: times as fast (geometric mean); how many are over 15% slower")
    pairs = {f"{target.name} / clang": (0, 0), f"{other.name} / clang": (3, 3), f"{target.name} / {other.name}": (0, 3)}
    rows = []
    for version, way in enumerate(("plans", "cc"), 1):
        for title, (ours, theirs) in pairs.items():
            ratios = times[:, :, theirs + version * (ours != theirs)] / times[:, :, ours + version]
            rows.append([way, title, *(f"{geometric_mean(own):.2f}; {sum(own < 1 / _SLOWER)}" for own in ratios.T)])
            for loop, own in zip(loops, ratios, strict=True) if options.misses else ():
                if min(own if ours == theirs else own[-1:]) < 1 / _SLOWER:
                    print(way, title, own.round(2), loop.element, loop.body)
    print(tabulate(rows, ["", "elements", *map(str, _LENGTHS)]))


def rows(target: Target, options: argparse.Namespace) -> None:
    first, second = target.measured[0], load_target(options.other).measured[0]
    agreeing = [
        [abs(a - b) <= 0.05 * max(a, b) for a, b in zip(first[key][1:3], second[key][1:3], strict=True)]
        for key in first
        if key in second and first[key].throughput is not None
    ]
    shares = [100 * fmean(each) for each in (*zip(*agreeing, strict=True), map(all, agreeing))]
    print("Of {:,} rows, within 5%: throughput {:.1f}%, latency {:.1f}%, both {:.1f}%".format(len(agreeing), *shares))


def main(arguments: Sequence[str] | None = None) -> None:
    benchmarks = {"trips": trips, "forms": forms, "plans": plans, "kernels": whole_kernels, "rows": rows}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=benchmarks)
    parser.add_argument("-t", "--target", default="native")
    parser.add_argument("--other", default="x86-64-v3", help="the table to compare with")
    parser.add_argument("--count", type=int, default=0)
    parser.add_argument("--tuning", action="store_true", help="use the kernels that may be studied")
    parser.add_argument("--cache", metavar="DIR", help="keep the referees' answers here")
    parser.add_argument("--misses", action="store_true")
    parser.add_argument("--show", metavar="KERNELS", default="", help="for trips, print their prices and their code")
    options = parser.parse_args(arguments)
    benchmarks[options.what](TargetRequest(options.target).targets()[0], options)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
