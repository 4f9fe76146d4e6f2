"""Read the registers and Dst with which a run starts, from JSON."""

import json
import re
from dataclasses import dataclass, field

from costmodel import files
from costmodel.errors import InputError, excerpt
from costmodel.sfpu.program import DST_ELEMENTS, GENERAL_REGISTERS, LANES, PROGRAMMABLE_REGISTERS
from costmodel.sfpu.words import WORD, float_bits

INPUT_BYTES = 64 * 2**20

_REGISTERS = {f"l{register}": register for register in (*GENERAL_REGISTERS, *PROGRAMMABLE_REGISTERS)}
_INTEGER = re.compile(r"[+-]?(?:0x[0-9a-f]{1,16}|\d{1,20})")
_FLOAT = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)f|([+-]?(?:inf|nan))")


@dataclass(frozen=True)
class Inputs:
    """Each register has one word for all lanes, or 32 words for each of `vectors` independent runs."""

    registers: dict[int, list[int]] = field(default_factory=dict)
    dst: list[int] = field(default_factory=list)
    vectors: int = 1


class _Members(list[tuple[str, object]]):
    """A JSON object with its repeated keys."""


def _syntax_problem(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not (before or after):
        return "the file is empty"
    if after.startswith(("//", "/*", "#", "```")):
        return "remove the Markdown fence" if after[0] == "`" else "JSON has no comments"
    return "remove the comma before it" if before.endswith(",") and after.startswith(("]", "}")) else error.msg


def read_inputs(path: files.PathLike) -> Inputs:
    return parse_inputs(files.read_text(path, INPUT_BYTES), files.display_name(path))


def parse_inputs(text: str, name: str) -> Inputs:
    """`{"L0": [32 words], "L1": 7, "Dst": [words]}`. A word is an integer, `"0x..."`, or a float as `"1.5f"`."""
    example = 'write it like {"L0": [32 integers], "L1": 7}'
    try:
        members = json.loads(text, object_pairs_hook=_Members)
    except json.JSONDecodeError as error:
        problem = _syntax_problem(error)
        raise InputError(f"not JSON at column {error.colno} ({problem}); {example}", name, error.lineno) from None
    except (ValueError, RecursionError):
        raise InputError(f"a number is too long, or lists nest too deeply; {example}", name) from None
    if not isinstance(members, _Members):
        raise InputError(f"expected a JSON object; {example}", name, 1)
    words: dict[str, list[int]] = {}
    vectors = 0
    for written, value in members:
        key = written.strip().lower()
        try:
            if key not in (*_REGISTERS, "dst"):
                raise ValueError("cannot be set; use L0 to L7, L11 to L14, or Dst")
            if key in words:
                raise ValueError("is given twice")
            words[key] = _words(value)
            if key == "dst" and (len(words[key]) > DST_ELEMENTS or not isinstance(value, list)):
                raise ValueError(f"must be a list of at most {DST_ELEMENTS} values")
            if key != "dst" and isinstance(value, list):
                vectors = _vectors(len(value), vectors)
        except ValueError as error:
            line = text.count("\n", 0, max(text.rfind(json.dumps(written)), 0)) + 1
            raise InputError(f"{excerpt(written)} {error}", name, line) from None
    dst = words.pop("dst", [])
    return Inputs({_REGISTERS[key]: values for key, values in words.items()}, dst, vectors or 1)


def _vectors(values: int, so_far: int) -> int:
    if not values or values % LANES:
        raise ValueError(f"has {values} values; give {LANES}, one for each lane, or a multiple for several runs")
    if so_far not in (0, values // LANES):
        raise ValueError(f"has {values} values, but the register before it has {so_far * LANES}")
    return values // LANES


def _words(value: object) -> list[int]:
    words = []
    for position, element in enumerate(value if type(value) is list else [value]):
        try:
            words.append(_word(element))
        except (ValueError, OverflowError):
            advice = 'use an integer from -2147483648 to 4294967295, "0x...", or a float with an f, as in "1.5f"'
            raise ValueError(f"has {json.dumps(element)[:40]} at position {position}; {advice}") from None
    return words


def _word(value: object) -> int:
    """A bare 5.0 is refused: it may be the float, or the integer after a trip through a spreadsheet."""
    if isinstance(value, str):
        text = value.strip().lower()
        if _INTEGER.fullmatch(text):
            value = int(text, 16 if "x" in text else 10)
        elif match := _FLOAT.fullmatch(text):
            return float_bits(float(match[1] or match[2]))
    if type(value) is not int or not -(2**31) <= value <= WORD:
        raise ValueError(value)
    return value & WORD
