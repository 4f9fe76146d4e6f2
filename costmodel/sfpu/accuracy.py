"""How far a kernel's results are from the true ones, in units in the last place (ULPs) of the format in Dst."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from costmodel.errors import InputError
from costmodel.sfpu.chip import Chip
from costmodel.sfpu.isa.dst import DST_FORMATS
from costmodel.sfpu.machine import Machine
from costmodel.sfpu.program import LANES, RUN_LIMIT, TILE_ELEMENTS, Program, executions
from costmodel.sfpu.simulator import BATCH_VECTORS, simulate

Singles = NDArray[np.float32]
Doubles = NDArray[np.float64]
Reference = Callable[[Doubles], Doubles]

_MANTISSA_BITS = {"fp32": 23, "bf16": 7}
_SMALLEST, _TOO_LARGE = 2.0**-126, 2.0**128
_erf, _erfc = (np.vectorize(each, otypes=[float]) for each in (math.erf, math.erfc))

NAMED: dict[str, Reference] = {
    **{name: getattr(np, name) for name in "abs cbrt ceil cos cosh exp exp2 expm1 floor log log10 log1p log2".split()},
    **{name: getattr(np, name) for name in "reciprocal sin sinh sqrt square tan tanh trunc".split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in "sin cos tan sinh cosh tanh".split()},
    "erf": _erf,
    "erfc": _erfc,
    "gelu": lambda x: x * _erfc(-x / math.sqrt(2)) / 2,
    "relu": lambda x: np.maximum(x, 0),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "softsign": lambda x: x / (1 + np.abs(x)),
}


@dataclass(frozen=True)
class Accuracy:
    dst_format: str
    inputs: Singles
    """In rising order."""
    found: Singles
    expected: Doubles
    errors: Doubles
    """Infinite where only one of the two is a number."""

    @property
    def measured(self) -> Doubles:
        return self.errors[np.isfinite(self.errors)]

    @property
    def worst(self) -> int | None:
        """The position of the largest error that is finite."""
        return int(np.where(np.isfinite(self.errors), self.errors, -1).argmax()) if len(self.measured) else None

    @property
    def unlike(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.isinf(self.errors))


def inputs_between(low: float, high: float, points: int, dst_format: str) -> Singles:
    """Evenly spaced fp32s, or every bf16. The chip takes denormals for zero, so they are left out."""
    if dst_format == "bf16":
        words = np.arange(1 << 16, dtype=np.uint32) << 16
        numbers = words[words >> 23 & 0xFF != 0xFF].view(np.float32)
        numbers = numbers[(low <= numbers) & (numbers <= high)]
    else:
        numbers = np.linspace(low, high, points).astype(np.float32)
    return np.unique(numbers[(np.abs(numbers) >= _SMALLEST) | (numbers == 0)] + np.float32(0))


def ulps(found: Singles, expected: Doubles, dst_format: str) -> Doubles:
    """Zero is right for a result that is too small for a normal number, and infinity for one that is too large."""
    with np.errstate(all="ignore"):
        size = np.abs(expected)
        unit = np.ldexp(1.0, np.frexp(np.maximum(size, _SMALLEST))[1] - 1 - _MANTISSA_BITS[dst_format])
        rounded = np.where(size + unit / 2 >= _TOO_LARGE, expected * np.inf, expected)
        is_right = (found == rounded) | (np.isnan(found) & np.isnan(expected)) | ((found == 0) & (size < _SMALLEST))
        errors = np.where(is_right, 0, np.abs(found - rounded) / unit)
    return np.where(np.isnan(errors), np.inf, errors)


def results(
    program: Program,
    chip: Chip,
    inputs: Singles,
    dst_format: str = "fp32",
    *,
    address_steps: Mapping[int, int] | None = None,
    limit: int = RUN_LIMIT,
    progress: Callable[[int], object] | None = None,
) -> Singles:
    """A kernel replaces elements of Dst's first tile. A listing that stores none there takes L0, and leaves L0.

    `progress` is told of the inputs that are done.
    """

    def started(vectors: int) -> Machine:
        machine = Machine(chip.architecture, vectors, address_steps)
        machine.dst.configured_format = DST_FORMATS[dst_format]
        return machine

    simulate(program, trial := started(1), chip=chip, limit=limit)
    vectors = [each for each in trial.dst.written if each < TILE_ELEMENTS // LANES]
    if vectors and trial.dst.is_wide != (dst_format == "fp32"):
        wanted = "fp32" if trial.dst.is_wide else "bf16"
        raise InputError(f"the kernel does not work on {dst_format} data; give --dst-format {wanted}", program.path)
    if not next(executions(program.body), None):
        raise InputError("the kernel executes no instruction", program.path)
    shift, width = 16 * bool(vectors and dst_format == "bf16"), max(len(vectors), 1)
    words = np.pad(inputs.view(np.uint32), (0, -len(inputs) % (width * LANES)), "edge").reshape(-1, width, LANES)
    for first in range(0, len(words), BATCH_VECTORS):
        batch = words[first : first + BATCH_VECTORS]
        machine = started(len(batch))
        holder, places = (machine.dst, vectors) if vectors else (machine, [0])
        for column, place in enumerate(places):
            holder[place] = batch[:, column] >> shift
        simulate(program, machine, chip=chip, limit=limit)
        for column, place in enumerate(places):
            batch[:, column] = holder[place] << shift
        if progress:
            progress(batch.size)
    return words.ravel()[: len(inputs)].view(np.float32)


def compare(inputs: Singles, found: Singles, reference: Reference, dst_format: str) -> Accuracy:
    with np.errstate(all="ignore"):
        expected = reference(inputs.astype(np.float64))
    return Accuracy(dst_format, inputs, found, expected, ulps(found, expected, dst_format))


def plot(accuracy: Accuracy, title: str) -> bytes:
    """A PNG. Each column of pixels spans an equal share of the inputs, and shows their largest and mean error."""
    from PIL import Image, ImageDraw

    left, top, width, height = 70, 30, 800, 360
    image = Image.new("RGB", (left + width + 40, top + height + 30), "white")
    draw, errors = ImageDraw.Draw(image), accuracy.errors
    highest = float(accuracy.measured.max(initial=0.5))
    for column in range(width):
        first = column * len(errors) // width
        share = errors[first : max((column + 1) * len(errors) // width, first + 1)]
        measured = share[np.isfinite(share)]
        bars = [(highest, "#f4b6b6")] * (len(measured) < len(share))
        bars += [(measured.max(), "#9ec5e8"), (measured.mean(), "#1860b8")] if len(measured) else []
        for size, colour in bars:
            draw.line((left + column, top + height, left + column, top + height * (1 - size / highest)), colour)
    draw.rectangle((left - 1, top, left + width, top + height), outline="black")
    draw.text((left, 8), f"{title}: error in ULPs. Light: largest. Dark: mean. Red: only one is a number.", "black")
    for quarter in range(5):
        draw.text((8, top + height * (1 - quarter / 4) - 6), f"{highest * quarter / 4:.3g}", "black")
        label = f"{accuracy.inputs[(len(errors) - 1) * quarter // 4]:.4g}"
        draw.text((left + width * quarter / 4 - draw.textlength(label) / 2, top + height + 8), label, "black")
    image.save(png := io.BytesIO(), "PNG")
    return png.getvalue()
