"""For each finding, a small `.ll` file whose RUN and CHECK lines show it under lit."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence

from costmodel import files
from costmodel.errors import InputError
from costmodel.measure.calibration import recipe_for
from costmodel.measure.codegen import Failure, compile_each, joined
from costmodel.measure.opt import SLP, Opt, find_opt, machine_flags
from costmodel.measure.single import single_operation
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import SHIPPED
from costmodel.tables.target import Target
from costmodel.tti.info import TargetTransformInfo
from costmodel.workflows.audit.against import Changes, CodeChange
from costmodel.workflows.audit.decisions import WrongDecision
from costmodel.workflows.audit.findings import Finding
from costmodel.workflows.audit.loops import LoopAudit
from costmodel.workflows.audit.operations import OperationAudit
from costmodel.workflows.audit.run import Audit
from costmodel.workflows.audit.upstream import regression_test

_AS_WRITTEN = {"%s": '"%s"', "2>&1": "2>&1"}
_NUMBER_ENDS = "{{[^0-9.]}}"
_SIGN_OF_FORM = {"scalar": "-NOT: <{{[0-9]+}} x", "packed": ": bitcast <{{[0-9]+}} x i1>", "reduce": ": <{{[0-9]+}} x"}
_LIT_CONFIG = """# Run these tests with `lit FOLDER`; they need `pip install lit filecheck`.
import os
import shutil
import sysconfig
import tempfile

import lit.formats

config.name = "costmodel-audit"
config.test_format = lit.formats.ShTest()
config.suffixes = [".ll"]
config.test_exec_root = tempfile.mkdtemp(prefix="costmodel-lit-")
config.environment["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *{folders!r}, os.environ["PATH"]])
if not shutil.which("FileCheck", path=config.environment["PATH"]):
    config.substitutions.append((r"\\| FileCheck ", "| filecheck "))
"""


def make_folder(folder: str) -> None:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder: {error.strerror}", folder) from None


def stem_of(audit: Audit, finding: Finding | LoopAudit, folder: str) -> str:
    """The path of its files, without a suffix."""
    if isinstance(finding, LoopAudit):
        subject = f"llvm loop {finding.function[:100]}"
    else:
        subject = f"{finding.who} {finding.operation.query.key if finding.operation else finding.subject}"
    return os.path.join(folder, re.sub(r"[^\w.]+", "-", f"{audit.target.name} {audit.kind} {subject}"))


def write_lit_config(folder: str, opt: Opt | None) -> None:
    """Unless the folder has one. A versioned `opt` is a link into the folder where it is plain `opt`."""
    if not os.path.exists(config := os.path.join(folder, "lit.cfg.py")):
        tools = [os.path.dirname(find(opt.tool.path)) for find in (os.path.realpath, os.path.abspath)] if opt else []
        files.write_text(config, _LIT_CONFIG.format(folders=tools))


def write_reproducers(audit: Audit, findings: Sequence[Finding], folder: str) -> list[str]:
    """The path of each finding's file."""
    opt, paths = find_opt(audit.target), [stem_of(audit, finding, folder) + ".ll" for finding in findings]
    for finding, path in zip(findings, paths, strict=True):
        files.write_text(path, reproducer(audit, finding, opt))
    write_lit_config(folder, opt)
    return paths


def write_regressions(changes: Changes, top: int, folder: str) -> dict[CodeChange, str]:
    """The path of each of the worst. They run under the later build."""
    paths = {}
    for rank, change in enumerate(changes.regressions[:top], 1):
        name = f"{changes.target.name} {changes.kind} regression {rank} {change.source.name[:100]}.ll"
        paths[change] = os.path.join(folder, re.sub(r"[^\w.]+", "-", name))
        files.write_text(paths[change], regression_test(changes, change))
    write_lit_config(folder, Opt(changes.after.opt, changes.target.llvm.machine))
    return paths


def reproducer(audit: Audit, finding: Finding, opt: Opt | None) -> str:
    """It checks today's wrong price and decision, so it fails once either is mended.

    The evidence is the smallest kernel that is decided wrongly, or else the probes that measure the operation.
    """
    test = _Test(audit.target, audit.kind, opt)
    if audit.other_cpu:
        test.remark(f"LLVM is asked about {audit.target.llvm.cpu}, and the cycles are those of {audit.other_cpu}.")
    model = "LLVM" if finding.who == "llvm" else "costmodel"
    if operation := finding.operation:
        cycles = "" if operation.row.throughput is None else f" and {operation.row.throughput:g} cycles"
        price = "" if finding.price is None else f"{model} charges {finding.price:g} for "
        test.remark(f"{price}{finding.subject}, which takes {operation.row.code_size:g} instructions{cycles}.")
        test.check_price(finding, operation)
    if finding.wrong:
        decision = min(finding.wrong, key=lambda each: (each.kernel.type.lanes, -each.loss))
        chosen, better = decision.chosen, decision.better
        test.remark(f"For {decision.kernel}, {model} chooses the {chosen.form} form over the {better.form} form.")
        test.remark(f"Their real {audit.kind} is {chosen.real:.4g} and {better.real:.4g}.")
        test.check_decision(finding, decision)
    elif operation:
        terms = recipe_for(audit.target, operation.query.key).terms
        test.remark("Its count is " + " ".join(f"{times:+g} x @probe{n}" for n, (times, _) in enumerate(terms)) + ".")
        test.check_counts({f"probe{number}": text for number, (_, text) in enumerate(terms)})
    return test.text()


class _Test:
    def __init__(self, target: Target, kind: CostKind, opt: Opt | None) -> None:
        self.target, self.kind, self.opt = target, kind, opt
        self.remarks = [f"; Found by `costmodel audit` on {' '.join(target.name.split())}."]
        self.runs: list[str] = []
        self.functions: dict[str, str] = {}

    def remark(self, line: str) -> None:
        self.remarks.append(f"; {line}")

    def run(self, command: Sequence[str], role: str, checks: Sequence[str]) -> None:
        """The first RUN line has the default prefix, and the others are named for their role."""
        prefix = role if self.runs else "CHECK"
        words = " ".join(_AS_WRITTEN.get(word) or shlex.quote(word).replace("%", "%%") for word in command)
        lines = [f'; RUN: {words} | filecheck "%s"' + f" --check-prefix={prefix}" * bool(self.runs)]
        self.runs.append("\n".join([*lines, *(f"; {prefix}{check}" for check in checks)]))

    def ours(self, *arguments: str) -> list[str]:
        target = self.target
        is_shipped = os.path.dirname(os.path.abspath(target.path)) == SHIPPED
        features = [f"-mattr={target.llvm.features}"] if target.spec.llvm and target.llvm.features else []
        name = target.name if is_shipped else os.path.abspath(target.path)
        return ["costmodel", *arguments, "-t", name, *features, "--format", "json"]

    def llvm(self, *arguments: str) -> list[str]:
        assert self.opt
        return [os.path.basename(self.opt.tool.path), *machine_flags(self.opt.machine), *arguments, "%s"]

    def check_price(self, finding: Finding, operation: OperationAudit) -> None:
        name, types = operation.query
        if finding.who == "ours":
            cost = TargetTransformInfo(self.target).cost(name, *types, kind=self.kind)
            command = self.ours("query", name, *map(str, types), "--cost-kind", self.kind)
            self.run(command, "PRICE", [f': "cost": {round(cost.value or 0, 6):.12g}{_NUMBER_ENDS}'])
        elif self.opt:
            kind = CostKind.THROUGHPUT if finding.wrong else self.kind
            # It gets no code, since a back end may be unable to pass its arguments.
            text = single_operation(self.target, name, types).replace("define ", "define available_externally ", 1)
            self.functions["operation"] = text
            checks = [
                f"-NEXT: {'Invalid cost' if cost is None else f'cost of {cost}'} for instruction: {instruction}"
                for instruction, cost in (self.opt.costs([text], kind)[0] or [])[:-1]
            ]
            command = [*self.llvm("-passes=print<cost-model>", f"-cost-kind={kind}", "-disable-output"), "2>&1"]
            self.run(command, "PRICE", ["-LABEL: for function 'operation'", *checks])

    def check_decision(self, finding: Finding, decision: WrongDecision) -> None:
        chosen, better = decision.chosen, decision.better
        self.functions["kernel"] = decision.kernel.text(
            self.target.llvm.address_space if self.target.spec.llvm else None
        )
        if finding.who == "ours":
            command = self.ours("slp", "%s", "--function", "kernel", "--cost-kind", self.kind)
            self.run(command, "CHOICE", [f': "choice": "{chosen.form}"'])
        elif self.opt:
            checks = ["-LABEL: @kernel(", _SIGN_OF_FORM[chosen.form], "-LABEL: ret {{[a-z]}}"]
            self.run(self.llvm(f"-passes={SLP}", "-S"), "CHOICE", checks)
        forms = {"chosen": chosen, "better": better}
        self.check_counts({"kernel" if each.form == "scalar" else role: each.text for role, each in forms.items()})

    def check_counts(self, functions: dict[str, str]) -> None:
        self.functions |= functions
        counts = dict(zip(functions, compile_each(list(functions.values()), self.target), strict=True))
        checks = [
            f': "name": "{name}", "instructions": {code.instructions}{_NUMBER_ENDS}'
            for name in self.functions
            if (code := counts.get(name)) and not isinstance(code, Failure)
        ]
        self.run(self.ours("measure", "%s"), "REAL", checks)

    def text(self) -> str:
        return "\n\n".join(["\n".join(self.remarks), *self.runs, joined(self.functions)])
