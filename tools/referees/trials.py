"""One kernel on one target: its forms, ours and LLVM's, with their prices and real costs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from costmodel.errors import InputError
from costmodel.ir.reader import parse_module
from costmodel.ir.values import Module
from costmodel.measure.opt import CLEANUP, FORCED, SLP, standalone_functions
from costmodel.tables.kinds import CostKind
from costmodel.tables.target import Target
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pricing import price_function
from costmodel.vectorize.slp.decide import decide_function
from costmodel.vectorize.slp.rewrite import rewrite_module, splice
from tools.referees.kernels import Kernel
from tools.referees.llvm import Referees

KNOWN = ("scalar", "llvm", "forced", "ours")
"""The best known form is the best of these."""


@dataclass
class Form:
    text: str | None
    """The whole function; None if `opt` refused it."""
    label: str = ""
    price: float | None = None
    """Ours: of the whole function, but for one of our variants, of its site."""
    llvm_price: float | None = None
    real: float = math.inf
    """Infinite if the back end dies on it."""

    @property
    def is_vectorized(self) -> bool:
        return " x " in (self.text or "")


@dataclass
class Trial:
    target: str
    kernel: Kernel
    forms: dict[str, Form]
    variants: list[Form] = field(default_factory=list)
    """All that we priced, if they were asked for."""
    error: str = ""

    def real(self, name: str) -> float:
        return self.forms[name].real

    @property
    def best(self) -> float:
        return min(map(self.real, KNOWN))

    @property
    def oracle(self) -> float:
        """What we would reach with perfect prices."""
        return min(form.real for form in [self.forms["scalar"], self.forms["ours"], *self.variants])


def as_module(function: str, target: Target) -> Module:
    return parse_module(f'target triple = "{target.llvm.triple}"\n{function}')


def decided(referees: Referees, kernels: Sequence[Kernel], kind: CostKind, *, variants: bool = False) -> list[Trial]:
    """Every form's text. Each rewritten form has been through InstCombine."""
    scalars = referees.scalar(kernels)
    chosen, forced = referees.transformed(scalars, SLP), referees.transformed(scalars, SLP, FORCED)
    tti = TargetTransformInfo(referees.target)
    trials = []
    for kernel, *texts in zip(kernels, scalars, chosen, forced, strict=True):
        trial = Trial(referees.target.name, kernel, dict(zip(KNOWN, map(Form, [*texts, None]), strict=True)))
        try:
            _decide(trial, tti, kind, variants)
        except InputError as error:
            trial.error = str(error)
        trials.append(trial)
    ours = [form for trial in trials for form in (trial.forms["ours"], *trial.variants)]
    unchanged = set(scalars)
    rewritten = [form for form in ours if form.text and form.text not in unchanged]
    for form, text in zip(rewritten, referees.transformed([form.text for form in rewritten], CLEANUP), strict=True):
        form.text = text
    return trials


def _decide(trial: Trial, tti: TargetTransformInfo, kind: CostKind, variants: bool) -> None:
    scalar = trial.forms["scalar"].text
    module = as_module(scalar, tti.target)
    decisions = decide_function(tti, module.functions[0], kind)
    label = "; ".join(f"{each.choice} ({each.chosen.shape})" for each in decisions) or "no site found"
    is_changed = any(each.chosen is not each.written for each in decisions)
    text = standalone_functions(rewrite_module(module, decisions))["f"] if is_changed else scalar
    trial.forms["ours"] = Form(text, label)
    for decision in decisions if variants else ():
        others = [(each.site, each.chosen) for each in decisions if each is not decision]
        for variant in decision.variants[1:]:
            text = standalone_functions(splice(module, [*others, (decision.site, variant)]))["f"]
            trial.variants.append(Form(text, f"{variant.form} ({variant.shape})", variant.cost))


def judged(referees: Referees, kernels: Sequence[Kernel], kind: CostKind, *, variants: bool = False) -> list[Trial]:
    """With every form's real cost, and both prices of the scalar and the forced form."""
    trials = decided(referees, kernels, kind, variants=variants)
    forms = [form for trial in trials for form in (*trial.forms.values(), *trial.variants) if form.text]
    for form, real in zip(forms, referees.real_costs([form.text for form in forms], kind), strict=True):
        form.real = math.inf if real is None else real
    priced = [form for trial in trials for name in ("scalar", "forced") if (form := trial.forms[name]).text]
    tti = TargetTransformInfo(referees.target)
    for form, price in zip(priced, referees.llvm_prices([form.text for form in priced], kind), strict=True):
        form.price = price_function(tti, as_module(form.text, tti.target).functions[0], kind).estimate
        form.llvm_price = price
    return trials
