"""`costmodel targets`: list, show, edit, check, compare and calibrate target tables."""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from costmodel.cli.main import Parser
from costmodel.cli.options import add_format, add_llvm_bin, naming_llvm, natural, show, warn
from costmodel.cli.progress import progress_bar
from costmodel.errors import InputError
from costmodel.report.tables import files as reports
from costmodel.tables.kinds import CostKind
from costmodel.tables.loading import SEARCH_PATH_VARIABLE, all_targets, load_target, survey_targets, visible_files
from costmodel.tables.selection import TargetRequest
from costmodel.tables.target import Target

if TYPE_CHECKING:
    from costmodel.measure.calibration import Calibration

_TARGET = "a name, a YAML file, a comma list or all"
_OPERATION = "an operation or idiom, as `query --list` names them"
_EXAMPLES = f"""examples:
  costmodel targets new my.yaml --extends gfx1201
  costmodel targets set my.yaml reduce.add '<n x i1>' 'lanes / 2'
  costmodel targets diff gfx1201 my.yaml examples/count_pairs.ll
  costmodel targets new z15.yaml --mtriple s390x-unknown-linux-gnu --mcpu z15
  costmodel targets calibrate z15.yaml
  costmodel targets host here.yaml

Files in the folders of ${SEARCH_PATH_VARIABLE} are found by name, before the shipped ones."""


_probing_bar = partial(progress_bar, unit="probes", is_logged=True)


class _Intermixed(Parser):
    """Lets an option stand between operands, as in `set my.yaml zext i8 i32 --cost-kind latency 3`."""

    _busy = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self._busy:  # argparse calls back, once for the options and once for the operands.
            return super().parse_known_args(args, namespace)
        self._busy = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._busy = False


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True, parser_class=_Intermixed)

    def command(name: str, run: Callable[[argparse.Namespace], int], summary: str) -> argparse.ArgumentParser:
        added: argparse.ArgumentParser = commands.add_parser(
            name, help=summary, description=summary[0].upper() + summary[1:] + "."
        )
        added.set_defaults(run=run)
        add_format(added)
        return added

    command("list", _list, "name every target")

    each = command("show", _show, "print a target's settings and prices, with all that it inherits")
    each.add_argument("targets", nargs="+", metavar="TARGET", help=_TARGET)
    each.add_argument(
        "--rows",
        action="append",
        default=[],
        metavar="PATTERN",
        help="list the measured rows that match, such as 'reduce.add *'",
    )

    each = command("check", _check, "report every problem of target files; exit status 1 if there is an error")
    each.add_argument("targets", nargs="*", metavar="TARGET", help=f"{_TARGET} (default: all)")

    each = command("new", _new, "write a target file that extends another, or describes a new machine")
    each.add_argument("file", metavar="FILE")
    each.add_argument("--extends", default="", metavar="TARGET", help="inherit its settings and prices")
    each.add_argument("-mtriple", "--mtriple", default="", metavar="TRIPLE", help="as for llc")
    each.add_argument("-mcpu", "--mcpu", default="", metavar="CPU")
    each.add_argument("-mattr", "--mattr", action="append", default=[], metavar="FEATURES")
    each.add_argument("--force", action="store_true", help="replace the file if it exists")

    each = command("set", _set, "set a price in your own target file")
    _add_entry(each)
    each.add_argument("value", metavar="VALUE", help="a number, a formula such as '4 * lanes', or invalid")
    each.add_argument("--source", default="", metavar="TEXT", help="where the figure comes from")

    _add_entry(command("unset", _unset, "remove a price from your own target file"))

    each = command("diff", _diff, "list the prices that differ between two targets, and the decisions that flip")
    each.add_argument("before", metavar="A", help="a name or a YAML file")
    each.add_argument("after", metavar="B")
    each.add_argument(
        "files", nargs="*", default=[], metavar="FILE", help="IR or C whose reductions are decided by both"
    )
    each.add_argument("--limit", type=natural, default=30, metavar="N", help="prices to show; 0 for all (default: 30)")
    _add_kinds(each)
    _add_only(each)

    each = command("calibrate", _calibrate, "measure a target's rows with LLVM's back end")
    each.add_argument("targets", nargs="+", metavar="TARGET", help=_TARGET)
    each.add_argument("-o", "--output", default="", metavar="FILE", help="write the rows here, and change nothing else")
    each.add_argument("--missing", action="store_true", help="only the rows that the table lacks")
    each.add_argument("--no-cycles", action="store_true", help="count instructions only, without llvm-mca")
    _add_only(each)
    add_llvm_bin(each)

    each = command("host", _host, "time this machine's processor, and write a table for it")
    each.add_argument("file", metavar="OUT.yaml", help="its rows go beside it, in OUT.measured.json")
    each.add_argument(
        "-mcpu", "--mcpu", default="", metavar="CPU", help="time the code for this CPU, such as x86-64-v3"
    )
    each.add_argument("--force", action="store_true", help="replace the files if they exist")
    _add_only(each)

    each = command("probe", _probe, "print a row's probes, their assembly, and the arithmetic that gives the row")
    each.add_argument("target", metavar="TARGET", help=_TARGET)
    each.add_argument("operation", metavar="OP", help=_OPERATION)
    each.add_argument("types", nargs="*", default=[], metavar="TYPE")
    each.add_argument("--uniform", action="store_true", help="the row for uniform values")
    each.add_argument("--in-loop", action="store_true", help="the row for a loop's trip")
    add_llvm_bin(each)

    command("schema", _schema, "print the JSON Schema of target files, for editors")


def _add_entry(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("operation", metavar="OP", help=_OPERATION)
    parser.add_argument(
        "types", nargs="+", metavar="TYPE", help="i32, v8i1, '<n x i1>', '<n x fp>', any; a cast has two"
    )
    _add_kinds(parser)
    parser.add_argument("--when", default="", metavar="CONDITION", help="such as 'lanes > 1'")
    values = parser.add_mutually_exclusive_group()
    values.add_argument("--uniform", action="store_const", const=True, help="only for uniform values")
    values.add_argument("--divergent", action="store_const", const=False, dest="uniform", help="only for the others")


def _add_kinds(parser: argparse.ArgumentParser) -> None:
    choices = [*map(str, CostKind), "all"]
    parser.add_argument("--cost-kind", action="append", choices=choices, help="may be repeated (default: all)")


def _add_only(parser: argparse.ArgumentParser) -> None:
    examples = "only these rows, such as reduce.add or 'zext v*i8 *'; may be repeated"
    parser.add_argument("--only", action="append", default=[], metavar="PATTERN", help=examples)


def _kinds(options: argparse.Namespace) -> list[CostKind]:
    named = options.cost_kind or ["all"]
    return [kind for kind in CostKind if kind in named or "all" in named]


def _named(lists: list[str]) -> list[Target]:
    return [target for names in lists for target in TargetRequest(names).targets()]


def _list(options: argparse.Namespace) -> int:
    targets, problems = survey_targets()
    for problem in problems.values():
        warn(f"left out a file with a problem: {problem}")
    show(reports.list_report(targets), options)
    return 0


def _show(options: argparse.Namespace) -> int:
    show(reports.show_report(_named(options.targets), options.rows), options)
    return 0


def _check(options: argparse.Namespace) -> int:
    from costmodel.workflows.tables.check import check_target

    names = [name for names in options.targets for name in ([names] if os.path.isfile(names) else names.split(","))]
    checks = list(map(check_target, visible_files() if names in ([], ["all"]) else names))
    show(reports.check_report(checks), options)
    return int(any(check.errors for check in checks))


def _new(options: argparse.Namespace) -> int:
    from costmodel.workflows.tables.new import new_target

    machine = {"triple": options.mtriple, "cpu": options.mcpu, "features": ",".join(options.mattr)}
    show(reports.new_report(new_target(options.file, extends=options.extends, force=options.force, **machine)), options)
    return 0


def _set(options: argparse.Namespace) -> int:
    from costmodel.tables.editing import Selector
    from costmodel.workflows.tables.check import entry_doubts
    from costmodel.workflows.tables.edit import set_checked_price

    selector = Selector(options.operation, options.types, options.when, options.uniform)
    edit, hiding = set_checked_price(options.file, selector, options.value, _kinds(options), source=options.source)
    show(reports.edit_report(edit, hiding), options)
    for doubt in entry_doubts(edit.after) if edit.after else ():
        warn(doubt.message)
    if hiding:
        warn(f"an idiom hides this edit wherever it matches; to move those prices, set {' or '.join(hiding)}")
    return 0


def _unset(options: argparse.Namespace) -> int:
    from costmodel.tables.editing import Selector, unset_price

    selector = Selector(options.operation, options.types, options.when, options.uniform)
    show(reports.edit_report(unset_price(options.file, selector, _kinds(options))), options)
    return 0


def _diff(options: argparse.Namespace) -> int:
    from costmodel.report.tables.diff import diff_report
    from costmodel.workflows.tables.diff import diff_targets

    before, after = load_target(options.before), load_target(options.after)
    show(diff_report(diff_targets(before, after, options.files, _kinds(options), options.only), options.limit), options)
    return 0


def _calibrate(options: argparse.Namespace) -> int:
    from costmodel.report.tables.measurements import calibration_report

    targets = _with_back_ends(options.targets)
    if options.output and len(targets) > 1:
        raise InputError("-o takes the rows of one target; calibrate them one by one")
    results = [(target, _calibrate_with_bar(target, options)) for target in targets]
    show(naming_llvm(calibration_report(results)), options)
    return 0


def _host(options: argparse.Namespace) -> int:
    from costmodel.report.tables.measurements import calibration_report
    from costmodel.workflows.tables.host import time_host

    asked = {"cpu": options.mcpu, "only": tuple(options.only), "force": options.force}
    show(naming_llvm(calibration_report([time_host(options.file, **asked, stage=_probing_bar)])), options)
    return 0


def _with_back_ends(names: list[str]) -> list[Target]:
    """Here `all` means every target that has a code generator, variants included."""
    if [name.lower() for name in names] == ["all"]:
        return [target for target in all_targets(variants=True) if target.has_back_end]
    return _named(names)


def _calibrate_with_bar(target: Target, options: argparse.Namespace) -> Calibration:
    from costmodel.workflows.tables.calibrate import calibrate_target

    with _probing_bar(target.name) as advance:
        which = {"only": options.only, "missing": options.missing, "cycles": not options.no_cycles}
        return calibrate_target(target, **which, out=options.output, progress=advance, warn=warn)


def _probe(options: argparse.Namespace) -> int:
    from costmodel.report.tables.measurements import probe_report
    from costmodel.workflows.tables.calibrate import probe_row

    targets = _with_back_ends([options.target])
    where = {"uniform": options.uniform, "in_loop": options.in_loop}
    results = [probe_row(target, options.operation, options.types, **where) for target in targets]
    show(naming_llvm(probe_report(results)), options)
    return 0


def _schema(options: argparse.Namespace) -> int:
    from costmodel.tables.schema import target_schema

    print(json.dumps(target_schema(), indent=1))
    return 0
