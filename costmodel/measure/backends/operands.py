"""Which registers an instruction reads and writes, from its text, for finding a critical path.

llvm-mca does not print this, so each family's conventions are spelled out here. An architecture that is not listed
is read by the commonest one: the first operand is the result. As in llvm-mca, nothing flows through memory.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from costmodel.llvm.machine import architecture

_FLAGS = ["flags"]
_OPERAND = re.compile(r"(?:[^,([{]|\([^)]*\)+|\[[^]]*\]|\{[^}]*\})+")


class Flow(NamedTuple):
    writes: list[str]
    reads: list[str]
    late_reads: list[str]
    """Operands that get the model's forwarding: an accumulator, or a register beside a folded load."""
    is_call: bool = False


def _matches(pattern: str) -> Callable[[str], object]:
    """Compiled when it is first used, since most are for other architectures."""
    return partial(re.fullmatch, pattern)


def _split(line: str, registers: Callable[[str], list[str]]) -> tuple[str, list[str], list[list[str]]]:
    """The mnemonic, the operands, and the registers in each."""
    mnemonic, _, rest = line.partition(" ")
    operands = [operand.strip() for operand in _OPERAND.findall(rest)]
    return mnemonic, operands, [registers(operand) for operand in operands]


def _joined(groups: list[list[str]]) -> list[str]:
    return [register for group in groups for register in group]


_X86_REGISTER = re.compile(r"%(?:[xyz](mm\d+)|(r\d+|k\d)|[re]?([abcd])[xlh]|[re]?(si|di|bp|sp))")
_x86_only_flags = _matches(r"(cmp|test|bt)[bwlq]|v?u?comis.|v?ptest|vtestp.|k(or)?test.|j.*|push.")
_x86_sets_flags = _matches(
    r"(add|adc|sub|sbb|and|or|xor|neg|inc|dec|s[ah][lr]d?|ro[lr]|i?mul|popcnt|[lt]zcnt|bs[fr]|andn|bls.*|bextr|bzhi)[bwlq]"
)
_x86_reads_flags = _matches(r"(adc|sbb|cmov|set|j(?!mp)).*")
_x86_overwrites = _matches(
    r"(v(?!fn?m[as]|pdp|ptern|perm[it]2|p?gather|pmadd52)|k|mov(?!s[sd]$|[lh]+p)|lea|set|pop|[lt]zcnt|cvt|pshuf[dlh]"
    r"|pmov|pextr|extract|pabs|phmin|sqrtp|round|andn[lq]|bls|bextr|bzhi|pdep|pext|(s[ah][lr]|ror|mul)x).*"
)
_x86_clears = _matches(r"v?(p?xor|p?sub[bwdlq]|pcmpgt|pcmpeq).*")


def _x86_registers(operand: str) -> list[str]:
    return ["".join(groups) for groups in _X86_REGISTER.findall(operand)]


def _x86(line: str) -> Flow:
    mnemonic, operands, registers = _split(line, _x86_registers)
    addresses = _joined([each for operand, each in zip(operands, registers, strict=True) if "(" in operand])
    values = [[] if "(" in operand else each for operand, each in zip(operands, registers, strict=True)]
    if mnemonic.startswith("call"):
        return Flow([], [], [], is_call=True)
    if not operands:
        return Flow(["d" if mnemonic in ("cltd", "cqto", "cwtd") else "a"], ["a"], [])
    if len(operands) == 1 and re.fullmatch(r"i?(mul|div).", mnemonic):
        return Flow(["a", "d", *_FLAGS], addresses, ["a", *values[0], *(["d"] if "div" in mnemonic else [])])
    flags = _FLAGS if _x86_reads_flags(mnemonic) else []
    if _x86_only_flags(mnemonic):
        return Flow([] if mnemonic[0] == "j" else _FLAGS, addresses + flags, _joined(values))
    writes = values[-1][:1] + (_FLAGS if _x86_sets_flags(mnemonic) else [])
    if _x86_clears(mnemonic) and len(operands) > 1 and operands[0] == operands[1]:
        return Flow(writes, [], [])
    overwrites = _x86_overwrites(mnemonic) or (mnemonic.startswith("imul") and len(operands) == 3)
    merges = "{%k" in operands[-1] and "{z}" not in operands[-1]
    return Flow(writes, addresses + flags, _joined(values[:-1]) + values[-1][bool(overwrites and not merges) :])


_A64_REGISTER = re.compile(r"\b(?:([wx])|[bhsdqvz]|(p))(\d+)\b")
_a64_no_result = _matches(r"st.*|cmp|cmn|tst|f?c?cmpe?|ccmn|ptest|b|br|b\..*|[ct]bn?z")
_a64_sets_flags = _matches(r"cmp.*|cmn|tst|f?c?cmpe?|ccmn|ptest|while.*|(add|adc|sub|sbc|and|bic|neg|ngc)s")
_a64_reads_flags = _matches(r"f?csel|cs(et|etm|inc|inv|neg)|cin[cv]|cneg|f?ccm.*|(adc|sbc|ngc)s?|b\..*")
_a64_accumulates = _matches(
    r"movk|bf.*|bi[tf]|bsl|s[lr]i|tbx|insr|f?ml[as].*|[su]+(ml[as]l.*|dot|ab[a].*|adalp|r?sra|mmla)|.*n2|(in|de)c[bhwdp]"
)
_a64_adds_last = _matches(r"(fn?|[su])?m(add|sub)l?")


def _a64_registers(operand: str) -> list[str]:
    return [("x" if general else mask or "v") + number for general, mask, number in _A64_REGISTER.findall(operand)]


def _aarch64(line: str) -> Flow:
    mnemonic, operands, registers = _split(line, _a64_registers)
    mnemonic = re.sub(r"\.\d*[bhsd]$", "", mnemonic)  # Apple's syntax puts the arrangement here.
    if mnemonic in ("bl", "blr"):
        return Flow([], [], [], is_call=True)
    results = 0 if _a64_no_result(mnemonic) else 2 if mnemonic.startswith(("ldp", "ldnp")) else 1
    writes, reads, late = _joined(registers[:results]), _joined(registers[results:]), []
    has_immediate = mnemonic in ("orr", "bic") and operands[1].startswith("#")
    if results and operands and (_a64_accumulates(mnemonic) or "[" in operands[0] or "/m" in line or has_immediate):
        late = registers[0]
    elif _a64_adds_last(mnemonic):
        reads, late = _joined(registers[1:-1]), registers[-1]
    return Flow(
        writes + (_FLAGS if _a64_sets_flags(mnemonic) else []),
        reads + (_FLAGS if _a64_reads_flags(mnemonic) else []),
        late,
    )


_ARM_REGISTER = re.compile(r"\b(?:([sdq])(\d+)|(r\d+|lr))\b")
_ARM_CONDITION = r"(eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)"
_arm_no_result = _matches(rf"v?(st|push|cmp|pt|pst|msr).*|(cmn|tst|teq).*|it[te]*|cbn?z|bx?{_ARM_CONDITION}?")
_arm_sets_flags = _matches(r"(cmp|cmn|tst|teq).*|(add|adc|sub|sbc|rsb|and|orr|eor|bic|mov|mvn|mul|ls[lr]|asr)s")
_arm_conditional = _matches(rf"(?!v?ml[as]|[su]?mul|lsls|movs|teq|vsh|vs[lr]i).+{_ARM_CONDITION}")
_arm_reads_flags = _matches(r"cs.*|cin[cv]|cneg|(adc|sbc).*|vsel.*|it[te]*")
_arm_two_results = _matches(r"ldrd|[su]mull|[su]mlal.*|umaal|(ls[lr]|asr)l|vaddlv.*|vr?ml[as]ld?av.*")
_arm_accumulates = _matches(
    r"movt|bf[ic]|[su]mlal.*|umaal|(ls[lr]|asr)l|vf?n?m[as]|vml[as]s?|vaddl?vat?|vml[as]l?d?avax?t?|vabavt?"
    r"|vm(in|ax)(nm)?a?vt?|vs[lr]i|vins|v.*n[bt]"
)
_arm_two_address = _matches(r"(add|adc|sub|sbc|and|orr|eor|bic|ls[lr]|asr|ror)s?|vorr|vbic")


def _arm_registers(operand: str) -> list[str]:
    """A floating-point or vector register is the single-precision registers that it overlays."""
    found = []
    for size, number, general in _ARM_REGISTER.findall(operand):
        width = {"s": 1, "d": 2, "q": 4}.get(size, 0)
        found += [f"s{int(number) * width + part}" for part in range(width)] or [general]
    return found


def _arm(line: str) -> Flow:
    full, operands, registers = _split(line, _arm_registers)
    mnemonic = full.partition(".")[0]
    if mnemonic in ("bl", "blx"):
        return Flow([], [], [], is_call=True)
    if mnemonic == "vmrs":
        return Flow(registers[0] or _FLAGS, ["predicate"], [])
    if mnemonic.startswith(("ldm", "vldm")):
        return Flow(_joined(registers[1:]), registers[0], [])
    moves_pair = mnemonic == "vmov" and len(operands) > 2 and operands[0][0] in "rl"
    results = 0 if _arm_no_result(mnemonic) else 2 if moves_pair or _arm_two_results(mnemonic) else 1
    writes, reads = _joined(registers[:results]), _joined(registers[results:])
    conditional = _arm_conditional(mnemonic)
    keeps_lanes = results and operands and "[" in operands[0]
    if conditional or keeps_lanes or _arm_accumulates(mnemonic) or (_arm_two_address(mnemonic) and len(operands) == 2):
        reads += writes
    reads += _FLAGS if conditional or _arm_reads_flags(mnemonic) else []
    reads += ["predicate"] if re.fullmatch(r"vpsel|vpnot|vpst.*|v.*[te]", mnemonic) else []
    writes += _FLAGS if _arm_sets_flags(mnemonic) else []
    writes += ["predicate"] if mnemonic.startswith(("vcmp", "vpt", "vmsr", "vpnot", "vctp")) else []
    return Flow(writes, reads, [])


_RISCV_REGISTER = re.compile(r"(?<![\w.])(?:f?[ast]\d+|v\d+|ra)\b")
_riscv_no_result = _matches(r"f?s[bhwd]|vs(s|[ou]x)?(e|seg|m\.|\dr).*\.v|vsm\.v|b(eq|ne|lt|ge|gt|le)[uz]?|jr?")
_riscv_accumulates = _matches(r"vf?w?n?m(acc|sac|add|sub).*|vslideup.*")


def _riscv(line: str) -> Flow:
    """A register group is known by its first register."""
    mnemonic, _, registers = _split(line, _RISCV_REGISTER.findall)
    if mnemonic in ("call", "tail", "jal", "jalr"):
        return Flow([], [], [], is_call=True)
    results = 0 if _riscv_no_result(mnemonic) else 1
    writes = _joined(registers[:results])
    merges = _riscv_accumulates(mnemonic) or line.endswith("v0.t")
    return Flow(writes, _joined(registers[results:]), writes if merges else [])


# PowerPC's registers are printed as bare numbers, so each mnemonic gives its operands' files: general, vector
# (which is vector-scalar from 32 up), vector-scalar or floating-point, condition field, condition bit, or immediate.
_POWER_OPERANDS = [
    (re.compile(pattern).fullmatch, files)
    for pattern, files in (
        (r"cmpl?[wd]i", "cr-"),
        (r"cmpl?[wd]", "crr"),
        (r"fcmp.|xscmp[uo].p|xstdiv.p", "cxx"),
        (r"cr.*", "bbb"),
        (r"setn?bcr?", "rb"),
        (r"isel", "rrrb"),
        (r"mfocrf", "r-"),
        (r"bc.*", "-b"),
        (r"b(?!r[hwd]|perm).*", "c"),
        (r"mfv(sr).*|mff(pr).*", "rx"),
        (r"mfvr.*|vc[lt]zlsbb|vextract.m|vcntmb.|vgnb", "rv-"),
        (r"mtvsr[bhwdq]m|mtvr.*", "vr"),
        (r"mtvsr.*|mtfpr.*", "xrr"),
        (r"vextu.*", "rrv"),
        (r"vins[bhwd][lr]x", "vrr"),
        (r"vins[wd]", "vr-"),
        (r"p?(l|st)xs(d|sp)|(l|st)v.*", "vrr"),
        (r"p?(l|st)[xf].*", "xrr"),
        (r"vspltis.", "v-"),
        (r"vsplt.", "vv-"),
        (r"vs[lr]d(oi|bi)", "vvv-"),
        (r"v.*", "vvvv"),
        (r"xxsplti.*", "x--"),
        (r"xx(splt.|extractuw|insertw)", "xx-"),
        (r"xx(permdi|sldwi)", "xxx-"),
        (r"[xf].*", "xxxx-"),
        (r"p?lis?", "r-"),
        (r"rl.*|.*(i|is|ic)\.?", "rr---"),
        (r".*", "rrrr"),
    )
]
_power_no_result = _matches(r"p?st.*|b(?!r[hwd]|perm).*|mt(lr|ctr|ocrf)")
_power_accumulates = _matches(r"rl[wd]imi|x[sv]n?m(add|sub).*|vins.*|xxinsertw|xxperm|xxsplti32dx")


def _power_register(file: str, operand: str) -> list[str]:
    if base := re.search(r"\((\d+)\)", operand):
        return [f"r{base[1]}"]
    if file == "-" or not operand.isdigit():
        return []
    number = int(operand)
    return [{"v": f"x{number + 32}", "b": f"c{number // 4}"}.get(file, f"{file}{number}")]


def _power(line: str) -> Flow:
    mnemonic, _, rest = line.partition(" ")
    if mnemonic in ("bl", "bctrl"):
        return Flow([], [], [], is_call=True)
    files = next(files for matches, files in _POWER_OPERANDS if matches(mnemonic))
    operands = rest.split(", ")
    if mnemonic.startswith("cmp") and files[0] == "c" and len(operands) == 2:
        operands.insert(0, "0")
    registers = [_power_register(file, operand) for file, operand in zip(files, operands, strict=False)]
    results = 0 if _power_no_result(mnemonic) else 1
    writes, reads = _joined(registers[:results]), _joined(registers[results:])
    reads += writes if _power_accumulates(mnemonic) else []
    reads += ["c0"] if re.fullmatch(r"isel..", mnemonic) else ["c6", "c0"] if mnemonic == "mfocrf" else []
    reads += ["carry"] if re.fullmatch(r"(add|subf)[zm]?e\.?", mnemonic) else []
    writes += ["carry"] if re.fullmatch(r"(add|subf?)(i?c|[zm]?e)\.?|sra.*", mnemonic) else []
    writes += ["c6" if mnemonic[0] in "vx" else "c0"] if mnemonic.endswith(".") else []
    return Flow(writes, [], reads)


_GPU_REGISTER = re.compile(r"\b(?:([vsa])(?:(\d+)|\[(\d+):(\d+)\])|(vcc|exec))")
_gpu_no_result = _matches(r".*_(store|write).*|s_(cmp|bitcmp|c?branch|setpc).*")
_gpu_two_results = _matches(r"v_(\w+_co_.*|mad_[iu]64_.*|div_scale.*)")
_gpu_accumulates = _matches(r"v_(dual_|pk_)?(f?mac|dot\dc|dot2acc|writelane).*|.*_d16(_hi)?(_[bui]\d+)?|s_(add|mul)k.*")
_gpu_sets_flags = _matches(r"s_(cmp|bitcmp|add|sub|and|or|xor|xnor|not|lsh|ash|min|max|abs|bcnt|bfe).*")
_gpu_reads_flags = _matches(r"s_(cselect|cmov|addc|subb|\w+_co_ci|cbranch_scc).*")


def _gpu_registers(operand: str) -> list[str]:
    found = []
    for file, single, first, last, special in _GPU_REGISTER.findall(operand):
        found += [special] if special else [f"{file}{n}" for n in range(int(single or first), int(single or last) + 1)]
    return found


def _amdgpu(line: str) -> Flow:
    writes, reads = [], []
    for half in line.split(" :: "):
        mnemonic, _, registers = _split(half, _gpu_registers)
        if mnemonic.startswith("s_swappc"):
            return Flow([], [], [], is_call=True)
        results = 0 if _gpu_no_result(mnemonic) else 2 if _gpu_two_results(mnemonic) else 1
        writes += _joined(registers[:results]) + (_FLAGS if _gpu_sets_flags(mnemonic) else [])
        reads += _joined(registers[0 if _gpu_accumulates(mnemonic) else results :])
        reads += _FLAGS if _gpu_reads_flags(mnemonic) else ["vcc"] if mnemonic.startswith("v_dual_cndmask") else []
    return Flow(writes, reads, [])


def _first_is_result(line: str) -> Flow:
    """With only two operands, the result is taken to be read as well."""
    _, operands, registers = _split(line, re.compile(r"[%$]?\b[a-z]+\d+\b").findall)
    return Flow(_joined(registers[:1]), _joined(registers[len(operands) > 2 :]), [])


def flow_reader(triple: str) -> Callable[[str], Flow]:
    """The function that reads one line of this target's assembly."""
    readers = {"x86_64": _x86, "aarch64": _aarch64, "arm": _arm, "amdgcn": _amdgpu}
    readers |= {"riscv32": _riscv, "riscv64": _riscv, "powerpc64": _power, "powerpc64le": _power}
    return readers.get(architecture(triple), _first_is_result)
