"""Cut the text that SFPI's compiler or `objdump` prints into labels and instructions."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from costmodel.errors import InputError, excerpt
from costmodel.ir.demangling import spellings

_DUMPED = re.compile(r"\s*([0-9a-f]+):\s+(?:(?:[0-9a-f]{8}|[0-9a-f]{4})\s+)?(\S.*)")
_DUMPED_SYMBOL = re.compile(r"[0-9a-f]+ <(.+)>:\s*")
_LABEL = re.compile(r"\s*([\w.$]+):(?!:)")
_FUNCTION = re.compile(r"\.type\s+([\w.$]+)\s*,\s*[@%]function")
_SURE_SIGNS = re.compile(
    r"""(?mx) ^\s*(?: \.(?:text|globl|file|section|type|option|attribute|ttinsn)\b(?![ \t]*[=({])
                    | (?:ret|jr[ \t]+ra)[ \t]*$
                    | \.L\w+:
                    | [0-9a-f]+:[ \t]+(?:[0-9a-f]{8}[ \t]+)?(?:sfp|tt)\w+ )"""
)
_SIGNS = re.compile(r"(?mi)^\s*(?:tt(?:incrwc|setrwc|replay)\s|sfpstore\s+\d|sfpencc\s+\w+\s*,\s*\w+\s*$)")
_OUR_SIGNS = re.compile(r"(?m)\bTTI?_[A-Z]|^\s*(?:\.(?:rept|set|equ)\b|#(?:define|if|include))|;")
_EMITTING = (".word", ".4byte", ".long", ".ttinsn", ".insn")
_UNFOLLOWED = (".rept", ".irp", ".irpc", ".macro", ".if", ".ifdef", ".ifndef", ".include")


class Operation(NamedTuple):
    line: int
    mnemonic: str
    operands: list[str]
    comment: str


@dataclass
class Assembly:
    operations: list[Operation] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    """Positions in `operations`. In a dump, each address is a label."""
    functions: dict[str, int] = field(default_factory=dict)

    def position(self, operand: str, here: int) -> int | None:
        """Of a branch's target: a label, a dump's `1a <f+0x8>`, or a numbered label's `1b` or `1f`."""
        name = operand.split()[0].removesuffix("@plt") if operand else ""
        if name in self.labels or not re.fullmatch(r"\d+[bf]", name):
            return self.labels.get(name, self.labels.get(name.removeprefix("0x")))
        places = [at for label, at in self.labels.items() if label.startswith(f"{name[:-1]} ")]
        if name[-1] == "b":
            return max((at for at in places if at <= here), default=None)
        return min((at for at in places if at > here), default=None)


def is_compiler_output(text: str) -> bool:
    return bool(_SURE_SIGNS.search(text) or (_SIGNS.search(text) and not _OUR_SIGNS.search(text)))


def source_name(symbol: str) -> str:
    """`calculate` for `_ZN7ckernel4sfpu9calculateILb1EEEvv`, and for `ckernel::sfpu::calculate<true>()`."""
    return re.split(r"[<(]", spellings(symbol)[-1])[0].split("::")[-1].split(" ")[-1]


def parse_assembly(text: str) -> Assembly:
    found, is_code = Assembly(), True
    lines = text.split("\n")
    is_dump = any(map(_DUMPED_SYMBOL.fullmatch, lines)) or bool(re.search(r"(?m)^\s*[0-9a-f]+:\s+[0-9a-f]{8}\s", text))
    declared = set(_FUNCTION.findall(text))
    for number, line in enumerate(lines, start=1):
        code, comment = [*re.split(r"#|//", line, maxsplit=1), ""][:2]
        position = len(found.operations)
        if is_dump:
            if (symbol := _DUMPED_SYMBOL.fullmatch(code)) and not symbol[1].startswith(".L"):
                found.functions[symbol[1]] = position
            if not (dumped := _DUMPED.match(code)) or dumped[2].startswith("R_RISCV"):
                continue  # A heading, a relocation, or a line of the source.
            found.labels[dumped[1]], code = position, dumped[2]
        while not is_dump and (label := _LABEL.match(code)):
            name, code = label[1], code[label.end() :]
            found.labels[f"{name} {number}" if name.isdigit() else name] = position
            if is_code and (name in declared or not (declared or name.startswith(".") or name.isdigit() or position)):
                found.functions[name] = position
        mnemonic, rest = [*code.split(None, 1), "", ""][:2]
        mnemonic = mnemonic.lower()
        if mnemonic in (".text", ".data", ".bss", ".section"):
            is_code = mnemonic == ".text" or rest.strip('"').startswith(".text")
        elif mnemonic in _UNFOLLOWED:
            raise InputError(f"a compiler's assembly has no {excerpt(mnemonic)}; give objdump's output", line=number)
        elif is_code and mnemonic and (mnemonic in _EMITTING or not mnemonic.startswith(".")):
            operands = [each.strip() for each in re.sub(r"<.*", "", rest).split(",")] if rest.strip() else []
            if mnemonic.startswith(("sfp", "tt", ".")):
                operands = [each.strip() for each in rest.split(",")] if rest.strip() else []
            found.operations.append(Operation(number, mnemonic, operands, comment + "".join(rest.partition("<")[1:])))
    return found
