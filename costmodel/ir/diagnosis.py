"""Why LLVM would not read a file, in words that say what to do about it."""

from __future__ import annotations

import re
from itertools import accumulate

from costmodel import limits
from costmodel.errors import InputError
from costmodel.llvm.tools import MAJOR_VERSION

_SIGNATURES = {
    (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90", b"\x64\x86", b"\0asm"): (
        "machine code; compile with clang -S -emit-llvm"
    ),
    (b"!<arch>\n",): "an archive; unpack it with llvm-ar x",
    (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh", b"PK\x03\x04"): "compressed; unpack it first",
    (b"\x03\x02\x23\x07",): "SPIR-V; translate it with llvm-spirv -r",
    (b"version https://git-lfs",): "a Git LFS pointer; run git lfs pull",
    (b"{\\rtf", b"%PDF"): "a formatted document; save it as plain text",
}
_LOOK_ALIKES = {
    r"\s*(#\s*(include|define|pragma|if)|//|/\*)|(static|void|int|float|unsigned|kernel|__kernel)\b.*\(": (
        "this looks like C, which needs a file name that ends in .c, .cpp or .cl"
    ),
    r"\s*\.(text|file|section|globl|amdgcn_target)\b": "this looks like assembly; compile with -S -emit-llvm",
    r"```": "remove the Markdown fences",
    r"\s*\*\*\* IR Dump": "this is a log of passes; keep one module from it, printed with -print-module-scope",
    r"<<<<<<< |=======$|>>>>>>> ": "the file has a merge conflict",
    r"\s*(module|func\.func|llvm\.func) [{@]": "this looks like MLIR; run mlir-translate --mlir-to-llvmir",
    r".*\\[89A-F][0-9A-F]": "a character outside quotes is not ASCII, such as a no-break space or a curly quote",
}
_NEWER_SYNTAX = re.compile(
    r"\bf0x[0-9A-Fa-f]+|(?<![\w.])[-+](?:inf|[qs]?nan)\b|(?<![\w.%@])b(?:8|16|32|64)\b(?!:)|denormal_fpenv"
)
_PRODUCER = re.compile(r"(?:clang|LLVM) version (\d+)\.")
_STRING_OR_COMMENT = re.compile(r'"[^"\n]*"|;.*')
_WIDE_VECTOR = re.compile(r"<\s*(?:vscale\s*x\s*)?(\d{5,})\s*x")
_BRACKET = re.compile(r"[][(){}<>]")


def refuse_other_formats(data: bytes, name: str) -> None:
    for signatures, what in _SIGNATURES.items():
        if data.startswith(signatures):
            raise InputError(f"expected LLVM IR, but this file is {what}", name)


def refuse_wide_vectors(text: str, name: str) -> None:
    """LLVM's parser would fill the memory with a splat's elements before we could look at its type."""
    if _WIDE_VECTOR.search(text):
        code = _STRING_OR_COMMENT.sub("", text)
        for found in _WIDE_VECTOR.finditer(code):
            if len(found[1]) > 20 or int(found[1]) > limits.LANES:
                message = f"a vector of {found[1][:20]} lanes is over the limit of {limits.LANES}"
                raise InputError(message, name, code.count("\n", 0, found.start()) + 1)


def explain(said: str, text: str, name: str) -> InputError:
    """`said` is LLVM's complaint about `text`, which is empty for bitcode."""
    lines = text.split("\n")
    if found := re.search(r"<string>:(\d+):\d+: error: (.*)", said):
        number = min(int(found[1]), len(lines))
        advice = _advice(found[2], lines[number - 1], text, at_end=not "".join(lines[number - 1 :]).strip())
        return InputError(found[2][:200] + (f"; {advice}" if advice else ""), name, number)
    cause, *culprits = (line.strip() for line in said.strip().split("\n"))
    if not text and (not culprits or cause.startswith("LLVM bitcode")):
        return InputError(_about_bitcode(" ".join(culprits) or cause), name)
    if not culprits:
        if "crashed" in cause and (deep := _too_deep(lines)):
            return InputError(f"a type or constant is nested deeper than the limit of {limits.NESTING}", name, deep)
        return InputError(f"cannot read it: {cause}", name)
    places = (number for number, line in enumerate(lines, 1) if line.strip().startswith(culprits[0]))
    return InputError(f"invalid IR: {cause} ({culprits[0][:200]})", name, next(places, None))


def _about_bitcode(cause: str) -> str:
    producer = re.search(r"Producer: '(?:LLVM|APPLE_1_)(\d+)", cause)
    if producer and int(producer[1]) > MAJOR_VERSION:
        return f"the bitcode is from an LLVM newer than our {MAJOR_VERSION}; turn it into text with llvm-dis ({cause})"
    return f"the bitcode is damaged or cut short: {cause}"


def _advice(complaint: str, line: str, text: str, *, at_end: bool) -> str:
    code = _STRING_OR_COMMENT.sub("", line)
    if "no longer supported" in complaint:
        return f"LLVM {MAJOR_VERSION} reads this only as bitcode, so run the llvm-as of the LLVM that wrote it"
    if "unknown intrinsic" in complaint:
        return f"LLVM {MAJOR_VERSION} does not have it, so check its name, or declare it to have it priced as a call"
    if advice := next((advice for sign, advice in _LOOK_ALIKES.items() if re.match(sign, code[:1000])), ""):
        return advice
    remedy = f"make the IR with LLVM {MAJOR_VERSION} or older"
    if newer := _NEWER_SYNTAX.search(code):
        return f"`{newer[0][:40]}` is syntax newer than our LLVM; {remedy}"
    if (producer := _PRODUCER.search(text)) and int(producer[1][:9]) > MAJOR_VERSION:
        return f"the file is from LLVM {producer[1]}, whose syntax may be newer than ours; {remedy}"
    if "floating point constant invalid" in complaint:
        return f"only an LLVM newer than our {MAJOR_VERSION} rounds a decimal, so write it exactly or in hexadecimal"
    if "undefined metadata" in complaint:
        return "pass the whole module, with the metadata at its end (in Compiler Explorer, turn the filters off)"
    return "the file seems to be cut short" if at_end else ""


def _too_deep(lines: list[str]) -> int | None:
    for number, line in enumerate(lines, 1):
        steps = (1 if bracket in "([{<" else -1 for bracket in _BRACKET.findall(_STRING_OR_COMMENT.sub("", line)))
        if max(accumulate(steps), default=0) > limits.NESTING:
            return number
    return None
