"""The report of `sfpu accuracy`."""

from __future__ import annotations

import math

from costmodel.report.document import Block, Text
from costmodel.report.sfpu.listings import Section
from costmodel.sfpu.accuracy import Accuracy


def _point(accuracy: Accuracy, position: int) -> dict[str, float | str]:
    """JSON has no NaN or infinity, so those are strings."""
    values = (float(each[position]) for each in (accuracy.inputs, accuracy.found, accuracy.expected))
    return {
        name: value if math.isfinite(value) else str(value)
        for name, value in zip(("input", "result", "expected"), values, strict=True)
    }


def _described(accuracy: Accuracy, position: int) -> str:
    return (
        f"{accuracy.inputs[position]:.9g}, which gives {accuracy.found[position]:.9g} "
        f"for {accuracy.expected[position]:.9g}"
    )


def accuracy_section(accuracy: Accuracy, against: str, picture: str | None) -> Section:
    inputs, worst, unlike = accuracy.inputs, accuracy.worst, accuracy.unlike
    largest, mean = (None, None) if worst is None else (float(accuracy.measured.max()), float(accuracy.measured.mean()))
    data: dict[str, object] = {
        "against": against,
        "dst_format": accuracy.dst_format,
        "range": [float(inputs[0]), float(inputs[-1])],
        "points": len(inputs),
        "largest_ulps": largest,
        "mean_ulps": mean,
        "worst": None if worst is None else _point(accuracy, worst),
        "unlike": len(unlike),
        "first_unlike": _point(accuracy, unlike[0]) if len(unlike) else None,
    }
    values = f"{len(inputs):,} {accuracy.dst_format} value{'s' * (len(inputs) != 1)}"
    heading = f"Against {against}, on {values} from {inputs[0]:g} to {inputs[-1]:g}"
    blocks: list[Block] = [Text(f"{heading}:")]
    if worst is not None:
        blocks.append(Text(f"Largest error: {largest:.3g} ULP. Mean error: {mean:.3g} ULP."))
        blocks += [Text(f"Worst input: {_described(accuracy, worst)}.")] * bool(largest)
    if len(unlike):
        note = f"Left out are {len(unlike):,} inputs with a NaN or an infinity on one side only"
        blocks.append(Text(f"{note}. The first is {_described(accuracy, unlike[0])}.", "note"))
    if picture:
        blocks.append(Text(f"Wrote {picture}."))
    return Section(data, blocks)
