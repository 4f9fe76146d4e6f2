"""How close is the code-size price of "load a vector and reduce it" to llc's count?

Every operator, 2 to 32 lanes, i8 to i64 and float. The tables have a row for the bare form of each such function,
so the functions here differ from it as real ones do: by seed, the load lies at an offset or is aligned more, a
float reduction starts from an argument, and a narrow result is returned extended.

  python -m tools.bench.reductions --count 400
"""

import argparse
import random

from tabulate import tabulate

from costmodel.ir.ops import INTEGER_REDUCTIONS
from costmodel.ir.reader import parse_module
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import load_target
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pricing import price_function
from tools.bench.decisions import REPORTING_SEED, TARGETS, is_close
from tools.referees.llvm import Referees

OPERATIONS = [(kind, f"i{bits}", bits // 8) for kind in INTEGER_REDUCTIONS for bits in (8, 16, 32, 64)]
OPERATIONS += [(kind, "float", 4) for kind in ("fadd", "fmul", "fmin", "fmax")] * 2


def kernel(rng: random.Random, address_space: int) -> str:
    kind, element, size = rng.choice(OPERATIONS)
    lanes = rng.choice([2, 4, 8, 16, 32]) if rng.random() < 0.5 else rng.randint(2, 32)
    vector, pointer = f"<{lanes} x {element}>", f"ptr addrspace({address_space})"
    start = f"float {rng.choice(['%start', '-0.0' if kind == 'fadd' else '1.0'])}, " if kind in ("fadd", "fmul") else ""
    flags = rng.choice(["", "fast ", "reassoc "]) if element == "float" else ""
    extension = rng.choice(["", "", "signext ", "zeroext "]) if size < 4 else ""
    return f"""define {extension}{element} @f({pointer} %base, float %start) nounwind {{
  %p = getelementptr inbounds i8, {pointer} %base, i64 {rng.choice([0, 0, 16, 64])}
  %v = load {vector}, {pointer} %p, align {rng.choice([size, size, 16])}
  %r = call {flags}{element} @llvm.vector.reduce.{kind}({start}{vector} %v)
  ret {element} %r
}}
"""


def score(name: str, options: argparse.Namespace) -> list[tuple[bool, bool]]:
    target = load_target(name)
    rng = random.Random(options.seed)
    texts = [kernel(rng, target.llvm.address_space) for _ in range(options.count)]
    module = parse_module("".join(text.replace("@f(", f"@f{number}(") for number, text in enumerate(texts)))
    tti, referees, size = TargetTransformInfo(target), Referees(target, options.cache), CostKind.CODE_SIZE
    ours = [price_function(tti, function, size).total.value for function in module.functions]
    real, llvm = referees.real_costs(texts, size), referees.llvm_prices(texts, size)
    judged = [(text, *rest) for text, *rest in zip(texts, ours, llvm, real, strict=True) if rest[-1] is not None]
    for text, price, _, count in judged if options.misses else ():
        if not is_close(price, count):
            print(f"; {name}: priced {price}, really {count}\n{text}")
    return [(is_close(price, count), is_close(theirs, count)) for _, price, theirs, count in judged]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=REPORTING_SEED, help="seeds below 1000 are for tuning")
    parser.add_argument("--count", type=int, default=400, help="functions a target")
    parser.add_argument("-t", "--targets", default=TARGETS)
    parser.add_argument("--cache", default=":memory:", metavar="FILE", help="keep the referees' answers between runs")
    parser.add_argument("--misses", action="store_true")
    options = parser.parse_args()
    scores = {name: score(name, options) for name in options.targets.split(",")}
    scores["all"] = [pair for pairs in scores.values() for pair in pairs]
    rows = [
        [name, len(pairs), *(100 * sum(hits) / len(pairs) for hits in zip(*pairs, strict=True))]
        for name, pairs in scores.items()
    ]
    print(f"Percent priced within 15% or one instruction, seed {options.seed}")
    print(tabulate(rows, ["target", "functions", "ours", "LLVM"], floatfmt=".1f"))


if __name__ == "__main__":
    main()
