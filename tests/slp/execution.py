"""Run functions of one signature on the host, on the same inputs, and compare all that they leave behind."""

import math
import random
import re
import struct

from costmodel.ir.reader import parse_module
from costmodel.ir.types import PointerType
from costmodel.llvm.api import execute

ARRAY = 2304
"""Bytes for each pointer argument."""

_FORMATS = {"float": "f", "double": "d"}
_STRIDED = re.compile(r"(%\S+) = call (<(\d+) x \w+>) @llvm\S+strided\.load\S+\(ptr align (\d+) (\S+), i64 ([^,]+),.*")


def _as_gather(call):
    """The host has no strided load."""
    name, ty, lanes, align, pointer, stride = call.groups()
    own, words = f"%lanes.{name[1:]}", f"<{lanes} x i64>"
    return f"""{own}.0 = insertelement {words} poison, i64 {stride}, i64 0
      {own}.1 = shufflevector {words} {own}.0, {words} poison, <{lanes} x i32> zeroinitializer
      {own}.2 = mul {words} {own}.1, <{", ".join(f"i64 {lane}" for lane in range(int(lanes)))}>
      {own} = getelementptr i8, ptr {pointer}, {words} {own}.2
      {name} = call {ty} @llvm.masked.gather(<{lanes} x ptr> align {align} {own}, <{lanes} x i1> splat (i1 true),
        {ty} poison)"""


def _values(rng, ty, count, exact):
    """Bytes for `count` values. They come from a small pool, so that equal neighbours and all-true masks occur."""
    if ty in _FORMATS:
        edges = [1.0, -1.0, 2.0, 0.5, 1.0] if exact else [0.0, -0.0, 1e30, -1e30, math.inf, math.nan]
        pool = edges if exact else [rng.uniform(-9, 9) for _ in range(30)] + edges * (rng.random() < 0.3)
        pool = [struct.pack(_FORMATS[ty], value) for value in pool]
    else:
        bits = max(int(ty[1:]), 8)
        edges = [0, 1, -1, 2 ** (bits - 1), 2 ** (bits - 1) - 1, 127, 128, 255]
        numbers = edges if rng.random() < 0.5 else [rng.getrandbits(bits) | rng.randrange(2) for _ in range(40)]
        pool = [(number % 2**bits).to_bytes(bits // 8, "little") for number in numbers]
    pool = rng.sample(pool, rng.choice([1, 2, len(pool), len(pool)]))
    return rng.choices(pool, [30] + [1] * (len(pool) - 1) if rng.random() < 0.3 else None, k=count)


def _inputs(rng, function, element, exact):
    size = len(_values(rng, element, 1, exact)[0])
    shared = _values(rng, element, 200, exact)
    slots = []
    for argument in function.arguments:
        if isinstance(argument.type, PointerType):
            values = shared if rng.random() < 0.6 else _values(rng, element, 200, exact)
            slots.append(b"".join(rng.choices(values, k=ARRAY // size)))
        else:
            ty = str(argument.type)
            value = rng.choice(shared) if ty == element else _values(rng, ty, 1, exact)[0]
            slots.append((bytes([value[0] & 1]) if ty == "i1" else value).ljust(64, b"\0"))
    return bytes(64) + b"".join(slots)


def _caller(function, number, aliases):
    lines, arguments, offset = [], [], 64
    for argument in function.arguments:
        at, ty = argument.index, argument.type
        lines.append(f"%p{at} = getelementptr i8, ptr %data, i64 {offset}")
        if isinstance(ty, PointerType):
            arguments.append(f"ptr %p{aliases.get(at, at)}")
        else:
            lines.append(f"%x{at} = load {ty}, ptr %p{at}")
            arguments.append(" ".join([str(ty), *{"signext", "zeroext"} & set(argument.attributes), f"%x{at}"]))
        offset += ARRAY if isinstance(ty, PointerType) else 64
    result = function.return_type
    lines.append(f"%r = call {result} @f{number}({', '.join(arguments)})")
    if str(result) == "i1":
        lines += ["%byte = zext i1 %r to i8", "store i8 %byte, ptr %data"]
    else:
        lines.append(f"store {result} %r, ptr %data")
    return f"define void @run{number}(ptr %data) {{\n" + "\n".join(lines) + "\nret void\n}\n"


def _canonical(data, result, exact):
    """Any NaN is as good as another, and where flags allow it, so is either zero."""
    if result in _FORMATS:
        (value,) = struct.unpack_from(_FORMATS[result], data)
        return repr(value + 0.0 if exact else value), data[64:] if value == value else None
    return data


def differing(texts, element, *, seed=0, exact=False, aliases=None, trials=12):
    """The index of each text whose `@f` does not behave like the first one's. Texts may not share other names."""
    function = parse_module(texts[0]).functions[0]
    rng = random.Random(seed)
    inputs = [_inputs(rng, function, element, exact) for _ in range(trials)]
    bodies = [re.search(r"(?ms)^define .*?^}", _STRIDED.sub(_as_gather, text))[0] for text in texts]
    module = "\n".join(
        body.replace("@f(", f"@f{number}(", 1) + "\n" + _caller(function, number, aliases or {})
        for number, body in enumerate(bodies)
    )
    outputs = execute(module, [(f"run{number}", data) for number in range(len(texts)) for data in inputs])
    outputs = [_canonical(data, str(function.return_type), exact) for data in outputs]
    return [
        number for number in range(len(texts)) if outputs[number * trials : (number + 1) * trials] != outputs[:trials]
    ]
