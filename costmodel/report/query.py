"""`query`: one price, or a table of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from costmodel.report.document import Block, Code, Heading, Report, Table, Text, json_number, number, one_or_list
from costmodel.tables.kinds import CostKind
from costmodel.tti.cost import Cost


class Answer(NamedTuple):
    target: str
    kind: CostKind
    cost: Cost


def query_report(answers: Sequence[Answer], *, explain: bool = False) -> Report:
    data = [
        {"target": target, "cost_kind": kind, "cost": json_number(cost.value)}
        | ({"derivation": cost.explain()} if explain else {})
        for target, kind, cost in answers
    ]
    blocks: list[Block] = []
    if len(answers) == 1:
        blocks.append(Text(number(answers[0].cost.value)))
    else:
        kinds = list(dict.fromkeys(answer.kind for answer in answers))
        rows = [answers[start : start + len(kinds)] for start in range(0, len(answers), len(kinds))]
        blocks.append(
            Table(["target", *kinds], [[row[0].target, *(number(each.cost.value) for each in row)] for row in rows])
        )
    if explain:
        for target, kind, cost in answers:
            blocks += [Heading(f"{target}, {kind}", 2), Code("\n".join(cost.explain()))]
    return Report(one_or_list(data), blocks)


def names_report(names: Sequence[str]) -> Report:
    return Report(list(names), [Code("\n".join(names))])
