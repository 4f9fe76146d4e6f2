"""The headers that stand in for SFPI's and the SDK's: those in `include`, and those made from the instruction set."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from costmodel.sfpu.isa.dst import ADDRESS_MODE_REGISTERS
from costmodel.sfpu.isa.encoding import OPCODES, positions
from costmodel.sfpu.listing.names import CONSTANTS, STOCHASTIC_ROUNDING_MACRO
from costmodel.sfpu.listing.sdk import COUNTER_FUNCTIONS, REPLACED_HEADERS

_INCLUDE = Path(__file__).with_name("include")
# These are empty only where the SDK is not at hand.
_OPTIONAL = ("ckernel_defs.h", "llk_defs.h", "llk_sfpu_types.h", "tensix_types.h")

# `convergent` keeps LLVM from copying an instruction into both arms of a branch: every lane sits through both.
_BUILTINS = """#pragma once
extern "C" {
[[gnu::const]] unsigned __sfpu_op(unsigned word, ...) noexcept;
[[gnu::const]] unsigned __sfpu_sort(unsigned wants_higher, unsigned a, unsigned b) noexcept;
[[gnu::const]] int __sfpu_fdiff(unsigned a, unsigned b) noexcept;
[[clang::nomerge]] unsigned __sfpu_load(unsigned word) noexcept;
unsigned __sfpu_across_lanes() noexcept;
[[clang::nomerge]] unsigned __sfpu_get(unsigned number) noexcept;
[[clang::nomerge]] void __sfpu_store(unsigned word, unsigned value) noexcept;
[[clang::nomerge]] void __sfpu_set(unsigned number, unsigned value) noexcept;
[[clang::nomerge, clang::convergent]] void __sfpu_push(unsigned word) noexcept;
}
#define TT_INSN(word) __sfpu_push(word)
#define TTI_INSN(word) __sfpu_push(word)
#define TT_OP(opcode, rest) (((opcode) << 24) + (rest))"""


def write_headers(folder: Path, architecture: str, search: Sequence[str]) -> list[str]:
    """Gives the flags by which clang finds them, and the headers in `search`."""
    for names, place in ((REPLACED_HEADERS, "first"), (_OPTIONAL, "last")):
        for name in names:
            (folder / place / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / place / name).touch()
    (folder / "last" / "llk_defs.h").write_text("#pragma once\nnamespace ckernel { COSTMODEL_FORMATS }\n")
    (folder / "first" / "costmodel_instructions.h").write_text("\n".join(_instructions(architecture)) + "\n")
    flags = ["-include", "costmodel_sdk.h", *(f"-I{each}" for each in (_INCLUDE, folder / "first", *search))]
    for name in REPLACED_HEADERS:  # A header finds its neighbours first, whatever -I says.
        for real in filter(Path.is_file, (Path(each, name) for each in search)):
            flags += ["-Xclang", "-remap-file", "-Xclang", f"{real};{folder / 'first' / name}"]
    return [*flags, "-idirafter", str(folder / "last")]


def _instructions(architecture: str) -> Iterator[str]:
    yield _BUILTINS
    for name, opcode in OPCODES.items():
        starts, spelled = positions(name, architecture), name.replace("SFPSTOCHRND", STOCHASTIC_ROUNDING_MACRO)
        head = spelled + f"({', '.join(f'a{start}' for start in starts)})" * bool(starts)
        fields = "".join(f" + (unsigned(a{start}) << {start})" for start in starts)
        yield f"#define TT_OP_{head} ({opcode << 24:#x}u{fields})"
        yield from (f"#define {prefix}_{head} __sfpu_push(TT_OP_{head})" for prefix in ("TT", "TTI"))
    scopes: dict[str, list[str]] = {}
    for name, value in CONSTANTS.items():
        scope, _, member = name.rpartition("::")
        if scope or re.match("SFP|CREG_|ADDR_MOD_|DEST_", name):
            scopes.setdefault(scope or ("sfpi" if name[0] in "SC" else "ckernel"), []).append(f"{member} = {value}")
    for scope, members in scopes.items():
        constants = f"constexpr unsigned {', '.join(members)};"
        if scope in ("sfpi", "ckernel"):
            yield f"namespace {scope} {{ {constants} }}"
        elif scope.startswith("p_"):
            yield f"namespace ckernel {{ struct {scope} {{ static {constants} }}; }}"
    enums = (f"enum {name} {{ {', '.join(scopes[name])} }};" for name in ("InstrModLoadStore", "InstrModCast"))
    yield f"#define COSTMODEL_FORMATS {' '.join(enums)}"
    yield f"#define COSTMODEL_COUNTERS {' '.join(COUNTER_FUNCTIONS.replace('void', 'inline void').split())}"
    choices = "".join(
        f"part == {part} ? {first} + {stride} * mode : "
        for part, (first, stride) in enumerate(ADDRESS_MODE_REGISTERS[architecture])
    )
    yield f"constexpr unsigned costmodel_address_mode(int part, unsigned mode) {{ return {choices}0; }}"
