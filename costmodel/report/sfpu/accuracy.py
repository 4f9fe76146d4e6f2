"""The report of `sfpu accuracy`."""

from __future__ import annotations

import math

import numpy as np

from costmodel.report.document import Block, Section, Text
from costmodel.sfpu.accuracy import Accuracy, Bounds


def _in_json(value: float) -> float | str:
    """JSON has no NaN or infinity, so those are strings."""
    return float(value) if math.isfinite(value) else str(value)


def _point(accuracy: Accuracy, position: int) -> dict[str, object]:
    operands = list(map(_in_json, accuracy.inputs[:, position]))
    found, expected = _in_json(accuracy.found[position]), _in_json(accuracy.expected[position])
    return {"input": operands if operands[1:] else operands[0], "result": found, "expected": expected}


def _described(accuracy: Accuracy, position: int) -> str:
    def shown(number: float) -> str:
        return f"{number:.0f}" if number.is_integer() and abs(number) <= 2**32 else f"{number:.9g}"

    operands = " and ".join(map(shown, accuracy.inputs[:, position]))
    return f"{operands}, which gives {shown(accuracy.found[position])} for {shown(accuracy.expected[position])}"


def accuracy_section(accuracy: Accuracy, against: str, picture: str | None, bounds: Bounds) -> Section:
    worst, unlike, misrounded = accuracy.worst, accuracy.unlike, accuracy.misrounded
    largest, mean = (None, None) if worst is None else (float(accuracy.measured.max()), float(accuracy.measured.mean()))
    numbers, points = accuracy.inputs[np.isfinite(accuracy.inputs)], len(accuracy.errors)
    low, high = bounds or (float(numbers.min()), float(numbers.max()))
    data: dict[str, object] = {
        "against": against,
        "dst_format": accuracy.result_format,
        "range": [low, high],
        "points": points,
        "largest_ulps": largest,
        "mean_ulps": mean,
        "worst": None if worst is None else _point(accuracy, worst),
        "misrounded": len(misrounded),
        "unlike": len(unlike),
        "first_unlike": _point(accuracy, unlike[0]) if len(unlike) else None,
    }
    specials = ", with zeros, infinities and NaNs" * (numbers.size < accuracy.inputs.size)
    blocks: list[Block] = [Text(f"Against {against}, on {points:,} inputs from {low:g} to {high:g}{specials}:")]
    if worst is not None:
        blocks.append(Text(f"Largest error: {largest:.3g} ULP. Mean error: {mean:.3g} ULP."))
        blocks += [Text(f"Worst input: {_described(accuracy, worst)}.")] * bool(largest)
    if len(misrounded):
        blocks.append(Text(f"{len(misrounded):,} results are not rounded to nearest, ties to even."))
    if len(unlike):
        note = f"Left out are {len(unlike):,} inputs with a NaN or an infinity on one side only"
        blocks.append(Text(f"{note}. The first is {_described(accuracy, unlike[0])}.", "note"))
    if picture:
        blocks.append(Text(f"Wrote {picture}."))
    return Section(data, blocks)
