"""How to write loops of chosen instructions, for the architectures that can be timed.

Each register file has a few *sources*, which hold zero and are never written, and then the *results*, which
independent copies of an instruction take in turn. All memory holds zero.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from costmodel.llvm.machine import architecture

GENERAL, VECTOR, MASK, FLAGS = "general", "vector", "mask", "flags"


class Syntax(ABC):
    register: re.Pattern[str]
    memory: re.Pattern[str]
    branch: re.Pattern[str]
    untimed: re.Pattern[str]
    """Instructions that trap, change the state that the loop needs, or cannot simply be repeated."""
    sources: Mapping[str, Sequence[int]]
    results: Mapping[str, Sequence[int]]
    crossings: Mapping[str, tuple[str, str]]
    """For each file, an instruction that brings its value to a general register, and one that takes it back."""
    loads: Mapping[str, str]
    """A plain load into a register of each file, whose address `{0}` adds a general register."""
    constraint: str
    """For a vector register, in inline assembly."""
    index: str
    """The first general result, as such an address has it."""

    @abstractmethod
    def plain(self, line: str) -> str:
        """The same work, without what would move the stack or a pointer."""

    @abstractmethod
    def form(self, line: str) -> str:
        """What stands for all the instructions that differ only in their registers, constants and addresses."""

    @abstractmethod
    def file(self, register: re.Match[str]) -> str: ...

    @abstractmethod
    def spelled(self, register: re.Match[str], number: int) -> str:
        """Another register of its file, as wide as it."""

    @abstractmethod
    def address(self, line: str, written: str, copy: int, *, is_stored: bool) -> str:
        """A valid one of the same kind. Stores keep away from what is loaded."""

    @abstractmethod
    def loop(self, body: Sequence[str]) -> list[str]:
        """A whole function."""

    def accesses_memory(self, line: str) -> bool:
        return bool(self.memory.search(line))

    def ties(self, line: str) -> bool:
        """Whether an operand that is also the result may have to stay so."""
        return False

    def renewed(self, line: str) -> str:
        """With what sets up again an operand that it uses up, on a line before it."""
        return line

    def beside(self, line: str, crossing: str) -> str:
        """The crossing, in the encoding that goes with `line`."""
        return crossing


class X86(Syntax):
    register = re.compile(
        r"%(?:([xyz]mm|k)\d+|(r\d+[dwb]?|[re]?(?:[abcd]x|[sd]i|[sb]p)|[abcd][lh]|(?:[sd]i|[sb]p)l))\b"
    )
    memory = re.compile(r"(?:%[fg]s:)?[-+\w.@$]*\([^)]*\)|%[fg]s:[-\w@]+|(?<=[ ,])[.\w][-+\w.@]*(?=,|$)")
    branch = re.compile(r"j|call")
    untimed = re.compile(
        r"i?div|lock|rep|xchg.*\(|ud[12]|int3|.fence|pause|rdts|cpuid|f|.*mxcsr|prefetch|cl(fl|wb)"
        r"|(mov|sto|lod|cmp)s[bwlq]( |$)|leave|cmpxchg|xadd|data16|rex64|bt[src]?[wlq] %.*\("
    )
    sources = {GENERAL: (0, 1, 2), VECTOR: (0, 1, 2), MASK: (1, 2)}  # noqa: RUF012
    results = {GENERAL: range(3, 13), VECTOR: range(3, 16), MASK: range(3, 8)}  # noqa: RUF012
    crossings = {  # noqa: RUF012
        VECTOR: ("movd %xmm0, %eax", "movd %eax, %xmm0"),
        MASK: ("kmovw %k1, %eax", "kmovw %eax, %k1"),
        FLAGS: ("setne %al", "testb $1, %al"),
    }
    loads = {GENERAL: "movq {0}, %rax", VECTOR: "movups {0}, %xmm0"}  # noqa: RUF012
    constraint, index = "x", "(%rdi,%r8)"

    # A shift's count must be %cl and a blend's mask %xmm0, so those are the first sources. %rbp counts the trips.
    _GENERAL = [  # noqa: RUF012
        ("rcx", "ecx", "cx", "cl"),
        ("rbx", "ebx", "bx", "bl"),
        ("rsi", "esi", "si", "sil"),
        *((f"r{n}", f"r{n}d", f"r{n}w", f"r{n}b") for n in range(8, 16)),
        ("rax", "eax", "ax", "al"),
        ("rdx", "edx", "dx", "dl"),
    ]
    _SAVED = ("rbx", "rbp", "r12", "r13", "r14", "r15")

    def plain(self, line: str) -> str:
        line = re.sub(r"^pushq (%\w+|\$\S+)$", r"movq \1, (%rsp)", re.sub(r"^popq (%\w+)$", r"movq (%rsp), \1", line))
        return re.sub(r"\$[.A-Za-z_][-+\w.@]*", "$2", re.sub(r"^pushq ", "incq ", line))

    def form(self, line: str) -> str:
        if self.branch.match(line):
            return "jmp" if line.startswith(("jmp", "call")) else "jcc"
        mnemonic, _, rest = line.partition(" ")
        if mnemonic.startswith("lea"):
            rest = re.sub(r"[-+\w.@]+\(", "N(", re.sub(r",[248]\)", ",N)", rest)).replace("%rip", "%rax")
        else:
            rest = self.memory.sub("mem", rest)
        names = [each[0] for each in self.register.finditer(rest)]
        is_idiom = (
            len(names) > 1
            and names[0] == names[1]
            and "mem" not in rest
            and re.search("xor|xnor|sub|pcmp|pternlog", mnemonic)
        )
        rest = self.register.sub(
            lambda each: each[1] or f"r{64 >> self._size(each[2])}", re.sub(r"\$-?\w+", "imm", rest)
        )
        return f"{mnemonic} {rest}{' (same)' * bool(is_idiom)}".strip()

    @staticmethod
    def _size(name: str) -> int:
        """0 for 64 bits, to 3 for 8."""
        if re.fullmatch(r"r\d+[dwb]?", name):
            return "dwb".find(name[-1]) + 1
        return 3 if name[-1] in "lh" else 2 if len(name) == 2 else int(name[0] == "e")

    def file(self, register: re.Match[str]) -> str:
        return GENERAL if register[2] else MASK if register[1] == "k" else VECTOR

    def spelled(self, register: re.Match[str], number: int) -> str:
        return f"%{self._GENERAL[number][self._size(register[2])]}" if register[2] else f"%{register[1]}{number}"

    def accesses_memory(self, line: str) -> bool:
        return not line.startswith("lea") and bool(self.memory.search(line))

    def address(self, line: str, written: str, copy: int, *, is_stored: bool) -> str:
        if line.startswith("lea"):
            return re.sub(r"^[^(]+", "8", written).replace("%rip", "%rax")
        index = re.search(r",%[xyz]mm", written)  # All the lanes of a gather are at one place.
        return f"{2048 * is_stored + 64 * (copy % 24)}(%rdi{index[0] + '2' if index else ''})"

    def renewed(self, line: str) -> str:
        """A gather clears its mask, which is in %k1 or else its first operand. Others update %rax or the carry."""
        if re.match(r"i?mul[bwlq] [^,]*$|c(btw|wtl|ltq|wtd)", line):
            return f"xorl %eax, %eax; {line}"
        if line.startswith(("adc", "sbb")):
            return f"testl %ecx, %ecx; {line}"
        if not re.match(r"vp?(gather|scatter)", line):
            return line
        mask = line.split()[1].rstrip(",")
        return f"{'kxnorw %k0, %k0, %k1' if '%k' in line else f'vpcmpeqd {mask}, {mask}, {mask}'}; {line}"

    def beside(self, line: str, crossing: str) -> str:
        return "v" * (line[0] in "vk" and "xmm" in crossing) + crossing

    def loop(self, body: Sequence[str]) -> list[str]:
        text = "\n".join(body)
        start = [*(f"pushq %{name}" for name in self._SAVED), "movq %rsi, %rbp"]
        start += (f"xorl %{names[1]}, %{names[1]}" for names in self._GENERAL)
        start += (f"movups (%rdi), %xmm{number}" for number in range(16))
        start += (f"kxnorw %k0, %k0, %k{number}" for number in range(1, 8) if "%k" in text)
        end = [*["vzeroupper"] * bool(re.search("%[yz]mm", text)), *(f"popq %{name}" for name in self._SAVED[::-1])]
        return [*start, ".p2align 6", "1:", *body, "subq $1, %rbp", "jne 1b", *end, "retq"]


class AArch64(Syntax):
    register = re.compile(r"\b([wxbhsdqvzp])\d+\b")
    memory = re.compile(r"\[(?:x\d+|sp)\b[^]]*\]")
    branch = re.compile(r"(bl?r?|b\.\w+|[ct]bn?z) ")
    untimed = re.compile(
        r"brk|[di]sb|dmb|m[rs][sr]|(ld|st)[al]?x|cas|swp|ld(add|clr|set|eor|[su]m)|prfm|.*\[[^]]*\bz\d"
    )
    sources = {GENERAL: (2, 3, 4), VECTOR: range(5), MASK: (0, 1, 2)}  # noqa: RUF012
    results = {GENERAL: range(6, 18), VECTOR: range(16, 32), MASK: range(3, 16)}  # noqa: RUF012
    crossings = {  # noqa: RUF012
        VECTOR: ("fmov x0, d0", "fmov d0, x0"),
        MASK: ("cntp x0, p0, p0.b", "whilelo p0.b, xzr, x0"),
        FLAGS: ("cset w0, ne", "cmp x0, #1"),
    }
    loads = {GENERAL: "ldr x0, {0}", VECTOR: "ldr q0, {0}"}  # noqa: RUF012
    constraint, index = "w", "[x0, x6]"

    def plain(self, line: str) -> str:
        line = re.sub(r"(\[(?:x\d+|sp)\b[^]]*\])(!|, .*)", r"\1", re.sub(r"^adrp? (\w+), .*", r"mov \1, #1", line))
        line = re.sub(r"^movprfx (z\d+).* (z\d+).*", r"mov \1.d, \2.d", line)
        line = re.sub(
            r"z(\d+)(\.\w) - z(\d+)\.\w", lambda each: self._listed(int(each[1]), int(each[3]), each[2]), line
        )
        return re.sub(r"(?<!\[)\bsp\b", "x0", re.sub(r"(?<=, ):\w+:[^],]*|\S+@\w*PAGEOFF", "#0", line))

    @staticmethod
    def _listed(first: int, last: int, lanes: str) -> str:
        return ", ".join(f"z{number}{lanes}" for number in range(first, last + 1))

    def form(self, line: str) -> str:
        if self.branch.match(line):
            return "b.cc" if re.match(r"b\.|[ct]b", line) else "b"
        mnemonic, _, rest = line.partition(" ")
        rest = re.sub(r"#[-+\w.]+", "imm", re.sub(r"\[\d+\]", "[n]", self.memory.sub("mem", rest)))
        rest = re.sub(r"\b(eq|ne|[hl][sio]|[gl][et]|mi|pl|v[sc])$", "cc", rest)
        return f"{mnemonic} {self.register.sub(lambda each: each[1], rest)}".strip()

    def file(self, register: re.Match[str]) -> str:
        return GENERAL if register[1] in "wx" else MASK if register[1] == "p" else VECTOR

    def spelled(self, register: re.Match[str], number: int) -> str:
        return f"{register[1]}{number}"

    def address(self, line: str, written: str, copy: int, *, is_stored: bool) -> str:
        return "[x5]" if is_stored else "[x0]"

    def ties(self, line: str) -> bool:
        return bool(re.match(r"\w+ [^p].*\bz\d", line))

    def loop(self, body: Sequence[str]) -> list[str]:
        start = ["add x5, x0, #2048", *(f"mov x{n}, #0" for n in (*self.sources[GENERAL], *self.results[GENERAL]))]
        start += (f"ldr q{number}, [x0]" for number in (*self.sources[VECTOR], *self.results[VECTOR]))
        start += (f"ptrue p{number}.b" for number in range(16) if re.search(r"\bp\d", "\n".join(body)))
        return [*start, ".p2align 6", "1:", *body, "sub x1, x1, #1", "cbnz x1, 1b", "ret"]


def syntax_of(triple: str) -> Syntax | None:
    """None for an architecture that cannot be timed."""
    return {"x86_64": X86(), "aarch64": AArch64()}.get(architecture(triple))
