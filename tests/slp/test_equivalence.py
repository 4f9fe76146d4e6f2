"""Every form computes what the original does: both are JIT-compiled and run on random and edge inputs."""

import random

import pytest

from costmodel.ir.reader import parse_module
from costmodel.llvm.api import normalise
from costmodel.measure.opt import FORCED, SLP
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import load_target
from costmodel.vectorize.slp.decide import decide_function
from costmodel.vectorize.slp.rewrite import rewrite_module, splice
from slp.execution import differing
from slp.random_reductions import KINDS, Reduction
from slp.writing import tti
from tools.referees import kernels
from tools.referees.llvm import Referees


def rewritten(text, target, rng, others):
    """The text with the chosen forms, then with each form of each site, and with a few other variants."""
    module = parse_module(text)
    decisions = decide_function(tti(target), module.functions[0], CostKind.CODE_SIZE)
    choices = []
    for decision in decisions:
        rest = decision.variants[1:]
        tried = dict.fromkeys([*decision.forms.values(), *rng.sample(rest, min(others, len(rest)))])
        choices += [(decision.site, variant) for variant in tried if variant is not decision.written]
    for _, variant in choices:
        normalise(variant.text)  # What was priced is valid IR too.
    return [rewrite_module(module, decisions), *(splice(module, [choice]) for choice in choices)]


@pytest.mark.parametrize("seed", range(3 * len(KINDS)))
def test_every_form_of_a_random_reduction_and_of_its_vector_form(seed):
    reduction, rng = Reduction(seed), random.Random(seed)
    target = ("x86-64-v3", "riscv64-v")[seed // len(KINDS) % 2]
    forms = rewritten(reduction.text, target, rng, others=2)
    unpacked = rewritten(normalise(forms[-1]), target, rng, others=0)
    aliases = {2: 0} if reduction.may_alias and not reduction.is_float else {}
    texts = [reduction.text, *forms, *unpacked]
    wrong = differing(texts, reduction.element, seed=seed, exact=reduction.is_exact, aliases=aliases)
    assert not wrong, reduction.text + texts[wrong[0]]


def test_what_llvm_vectorized_is_unpacked_to_the_same_values(llvm_tool):
    llvm_tool("clang"), llvm_tool("opt")
    referees = Referees(load_target("x86-64-v3"))
    kinds = ("xor", "min", "max", "count", "any", "all", "parity")  # In C, only these cannot overflow.
    chosen = [kernel for kernel in kernels.generate(7, 60, kinds) if kernel.element.name[0] == "u"]
    unpacked = 0
    for kernel, text in zip(chosen, referees.transformed(referees.scalar(chosen), SLP, FORCED), strict=True):
        module = parse_module(text)
        decisions = decide_function(tti("x86-64-v3"), module.functions[0], CostKind.CODE_SIZE, force="scalar")
        scalar = rewrite_module(module, decisions)
        assert " x i" not in scalar, kernel.name
        assert not differing([text, scalar], f"i{kernel.element.bits}"), kernel.name
        unpacked += " x i" in text
    assert unpacked > len(chosen) // 2


def test_the_comparison_notices_a_wrong_form():
    reduction = next(each for each in map(Reduction, range(200)) if " sext i8 " in each.text and each.kind == "add")
    assert differing([reduction.text, reduction.text.replace(" sext ", " zext ")], reduction.element) == [1]
