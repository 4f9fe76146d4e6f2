"""Check by execution that plans keep the results of random loops. Each loop gets a random one of its possible plans.

python -m tools.bench.random_loops --seeds 100:140
"""

from __future__ import annotations

import argparse
import random
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from costmodel.errors import InputError
from costmodel.tables.loading import load_target
from costmodel.vectorize.loop.plans import Width
from costmodel.vectorize.loop.pricing import PricedPlan, Pricer
from costmodel.vectorize.loop.search import Search
from tools.referees.expert_kernels import expert_kernel
from tools.referees.loop_kernels import LoopKernel, plain_kernel, shaped_kernel
from tools.referees.random_loops import random_kernel
from tools.referees.whole_calls import CPUS, Planned, planned, wrong_results

Generator = Callable[[random.Random], LoopKernel]
_USUAL = (*[random_kernel] * 4, plain_kernel, shaped_kernel)


def _any_plans(pricer: Pricer, search: Search, rng: random.Random) -> Iterator[PricedPlan | None]:
    options, tails = search.choices()
    for shape in rng.choices(list(options), k=6) if options else ():
        width = Width(shape, tuple(map(rng.choice, options[shape])))
        found = search.priced(width, rng.choice([1, 1, 2, 4]), rng.choice(tails[shape]))
        if found and found.plan and found.plan.shorter and rng.random() < 0.5:
            lanes = [each for each in (32, 16, 8, 4, 2) if each < shape.lanes and rng.random() < 0.7]
            shorter = tuple(width for each in lanes for width in search.narrowed(each))
            found = (shorter and pricer.of_plan(replace(found.plan, shorter=shorter))) or found
        yield search.alternating(found) if found and rng.random() < 0.5 else found


def with_random_plans(target: str, seed: int, count: int, generators: Sequence[Generator] = _USUAL) -> Planned:
    """Half are the best of ours, which may be slower than LLVM's. The others have any width, accumulator and tail."""
    rng = random.Random(seed)
    kernels = [rng.choice(generators)(rng) for _ in range(count)]
    work = planned(load_target(target), kernels, whole_arrays=seed % 3 != 0 and not any(each.ends for each in kernels))
    for decision in work.plans.loops:
        search = Search(decision.pricer, decision.lengths)
        others = _any_plans(decision.pricer, search, rng) if rng.random() < 0.6 else ()
        if plan := next(filter(None, others), None) or next(
            (each for each in decision.plans.values() if each.plan), None
        ):
            if plan.plan and rng.random() < 0.1:
                plan = decision.pricer.of_plan(plan.plan.behind(rng.choice([5, 16, 40]))) or plan
            decision.plans[plan.name], decision.choice = plan, plan.name
    return work


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-t", "--targets", default=",".join(CPUS))
    parser.add_argument("--seeds", default="100:110", metavar="FIRST:END")
    parser.add_argument("--count", type=int, default=40, help="loops for each seed")
    parser.add_argument("--expert", action="store_true", help="searches, checksums, scans and odd extremes")
    options = parser.parse_args()
    targets, tally = options.targets.split(","), Counter[str]()
    for seed in range(*map(int, options.seeds.split(":"))):
        work = with_random_plans(
            targets[seed % len(targets)], seed, options.count, [expert_kernel] if options.expert else _USUAL
        )
        tally.update(["rewritten" if each.is_rewritten else "no plan" for each in work.plans.loops])
        tally.update(str(each.cause) for each in work.plans.left_alone)
        for number, how in wrong_results(work, wider=seed // len(targets) % 2 == 1).items():
            plans = ", ".join(each.choice for each in work.decisions(number))
            print(
                f"seed {seed}, {work.target.name}, {plans}: {how}\n{work.kernels[number].source(f'kernel{number}')}",
                flush=True,
            )
            tally["wrong"] += 1
    print(", ".join(f"{name}: {count}" for name, count in ({"wrong": 0} | dict(tally.most_common())).items()))
    return int(bool(tally["wrong"]))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except InputError as error:
        sys.exit(str(error))
