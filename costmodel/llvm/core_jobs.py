"""Jobs that parse and compile. They run in the child process, which has only a module's text, and edits that."""

from __future__ import annotations

import os
import re
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from costmodel.llvm.machine import Machine, architecture, full_triple

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
llvm.initialize_native_asmparser()
# Otherwise the parser itself aborts on invalid IR that has debug info.
llvm.set_option("", "-disable-auto-upgrade-debug-info")

_NATURAL_ALIGNMENT = "e-i64:64-i128:128"
_PARAMETERS = re.compile(
    r'(?m)^define [^@\n]*@(?:"[^"]*"|[^(]*)\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)'
    r"(?: (?:local_)?unnamed_addr)?(?: addrspace\(\d+\))?"
)
_CPU_ATTRIBUTE = re.compile(r'"(target-cpu|target-features|tune-cpu)"="([^"]*)"')


def version() -> str:
    return ".".join(map(str, llvm.llvm_version_info))


def host() -> tuple[str, str, str]:
    """Its triple, CPU and features."""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot ask every system.
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


@cache
def target_machine(machine: Machine) -> Any:
    return llvm.Target.from_triple(full_triple(machine.triple)).create_target_machine(
        cpu=machine.cpu,
        features=machine.features,
        opt=3,
        codemodel=machine.code_model,
        abiname=machine.abi,
        reloc=machine.relocation,
    )


def complaints(machine: Machine) -> str:
    """What LLVM has to say about a CPU or feature that it does not know; empty if it knows them all."""
    target_machine.__wrapped__(machine)
    return os.pread(2, 2**16, 0).decode(errors="replace")


def parse(source: str | bytes) -> Any:
    """A verified module in a context of its own, from text or bitcode."""
    context = llvm.create_context()
    module = llvm.parse_bitcode(source, context) if isinstance(source, bytes) else llvm.parse_assembly(source, context)
    module.verify()
    return module


def normalise(source: str | bytes) -> str:
    """The module as LLVM prints it.

    A missing `align` is filled in at parse time from the data layout, so text that has no layout is given
    that of its triple, as `opt` does, or else natural alignment.
    """
    if isinstance(source, bytes) or re.search(r"(?m)^\s*target\s+datalayout", source):
        return _printed(parse(source))
    layout = ""
    if triple := re.search(r'(?m)^\s*target\s+triple\s*=\s*"([^"]*)"', source):
        try:
            layout = str(target_machine(Machine(triple[1])).target_data)
        except RuntimeError:
            layout = ""
    module = parse(f'target datalayout = "{layout or _NATURAL_ALIGNMENT}" {source}')
    module.data_layout = layout
    return _printed(module)


_last_printed: list[Any] = []


def _printed(module: Any) -> str:
    """The module is freed during a later job, so that the answer need not wait for that."""
    _last_printed[:] = [module]
    return str(module)


def bitcode(text: str) -> bytes:
    return bytes(parse(text).as_bitcode())


def normalise_without_broken_debug_info(source: str | bytes) -> str:
    llvm.set_option("", "-disable-auto-upgrade-debug-info=false")
    try:
        return normalise(source)
    finally:
        llvm.set_option("", "-disable-auto-upgrade-debug-info=true")


def retarget(text: str, machine: Machine, own_cpus: bool = False) -> Any:
    """Parse normalised text as a module for `machine`.

    A function keeps its own CPU features only with `own_cpus`, or if it was compiled for this very CPU; the machine's
    are then added, as `llc -mattr` adds them. Attributes are renamed, since an emptied group would not parse.
    """
    found = re.search(r'(?m)^target triple = "([^"]*)"', text)
    native = found is None or architecture(found[1]) == architecture(machine.triple)

    def attribute_group(line: re.Match[str]) -> str:
        attributes = dict(_CPU_ATTRIBUTE.findall(line[0]))
        if attributes.get("target-cpu", machine.cpu) != machine.cpu and native and own_cpus:
            return line[0]
        if attributes.get("target-cpu", machine.cpu) != machine.cpu or not native:
            return _CPU_ATTRIBUTE.sub(r'"was-\1"="\2"', line[0])
        if machine.features and (own := attributes.get("target-features")):
            return line[0].replace(f'features"="{own}"', f'features"="{own},{machine.features}"')
        return line[0]

    text = re.sub(r"(?m)^attributes #.*", attribute_group, text)
    if width := machine.vector_width:  # A later attribute replaces an earlier, and those of a group replace these.
        attributes = f'"min-legal-vector-width"="{width}" "prefer-vector-width"="{width}"'
        text = _PARAMETERS.sub(lambda head: f"{head[0]} {attributes}", text)
    text = re.sub(r"(?m)^target (triple|datalayout) = .*", "", text)
    text = re.sub(r'!"target-abi", !"(\w+)"', r'!"was-target-abi", !"\1"', text)
    layout = target_machine(machine).target_data
    return parse(f'target triple = "{full_triple(machine.triple)}" target datalayout = "{layout}" {text}')


def _prepared(text: str, machine: Machine, own_cpus: bool, only: range | None, verbose: bool) -> Any:
    """Without the module's own assembly, which belongs to no function."""
    module = retarget(re.sub(r"(?m)^module asm .*", "", text), machine, own_cpus)
    if only is not None:
        for position, function in enumerate(each for each in module.functions if not each.is_declaration):
            if position not in only:
                function.linkage = "available_externally"
    for function in module.functions if verbose else ():
        for position, block in enumerate(function.blocks):
            block.name = f"b{position}."
    return module


def prepared_text(text: str, machine: Machine, own_cpus: bool, only: range | None, verbose: bool) -> str:
    return str(_prepared(text, machine, own_cpus, only, verbose))


def assembly(text: str, machine: Machine, own_cpus: bool, only: range | None, verbose: bool) -> str:
    target_machine(machine).set_asm_verbosity(verbose)
    try:
        return str(target_machine(machine).emit_assembly(_prepared(text, machine, own_cpus, only, verbose)))
    except UnicodeDecodeError as error:  # A symbol that is not UTF-8.
        return bytes(error.object).decode(errors="surrogateescape")
