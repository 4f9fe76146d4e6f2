"""Which target a request means: `-t`, or `-mtriple`, `-mcpu` and `-mattr`, or what the IR itself says."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache

from costmodel.errors import InputError, excerpt
from costmodel.ir.values import Function, Module
from costmodel.llvm.machine import Machine, architecture, cpu_in_triple, full_triple
from costmodel.tables.loading import all_targets, is_shipped, load_target, survey_targets, target_files
from costmodel.tables.target import Target


def _features(text: str) -> dict[str, str]:
    """Each feature with its sign; the last mention wins."""
    listed = [feature.strip() for feature in text.split(",") if feature.strip()]
    return {feature.lstrip("+-"): "-" if feature[0] == "-" else "+" for feature in listed}


def _host() -> Machine:
    from costmodel.llvm.api import host  # Most requests never load LLVM.

    return host()


def _vendor(triple: str) -> str:
    return full_triple(triple).partition("-")[2].partition("-")[0]


def _allowed_bits(function: Function, target: Target) -> int:
    """As in X86Subtarget: vectors wider than the preferred are split, unless the function needs them whole."""
    attributes, types = function.attributes, target.spec.types
    needed, preferred = attributes.get("min-legal-vector-width", ""), attributes.get("prefer-vector-width", "")
    if not (types.preferred_bits and needed.isdecimal()):
        return max(types.vector_bits, default=0)
    wanted = max(int(needed), int(preferred) if preferred.isdecimal() else types.preferred_bits)
    widths = sorted(types.vector_bits)
    return widths[-2] if len(widths) > 1 and wanted <= widths[-2] else max(widths, default=0)


def _shipped_names() -> set[str]:
    return {name for name, path in target_files() if is_shipped(path)}


def _vector_widths(target: Target) -> tuple[int, int]:
    return max(target.spec.types.vector_bits, default=0), max(target.spec.types.scalable_bits, default=0)


@dataclass
class TargetRequest:
    """`names` is a name, a path, a comma list, `all` or `native`. Substitutions are told to `warn`, each once."""

    names: str = ""
    triple: str = ""
    cpu: str = ""
    features: str = ""
    warn: Callable[[str], None] = lambda message: None

    def __post_init__(self) -> None:
        self._chosen: dict[tuple[str, str, str], Target] = {}
        self._surveyed: dict[str, list[Target]] = {}
        self._narrowed: dict[tuple[str, int], Target] = {}
        if self.cpu == "native":
            self.triple, self.cpu = self.triple or _host().triple, _host().cpu

    def _known(self, triple: str = "") -> list[Target]:
        """A broken file on the search path stops the work only if it stands in for a shipped target."""
        if (key := "" if "" in self._surveyed else architecture(triple)) not in self._surveyed:
            targets, problems = survey_targets(triple)
            for name in problems.keys() & _shipped_names():
                raise problems[name]
            for problem in () if self._surveyed else problems.values():
                self.warn(f"left out a file with a problem: {problem}")
            self._surveyed[key] = targets
        return self._surveyed[key]

    def likely_targets(self, source: bytes) -> list[Target]:
        """A guess from the unparsed IR, which warns of nothing."""
        if self.names:
            return list(map(load_target, self.names.split(",")[:2]))
        found = re.search(rb'"target-cpu"="([-\w.]+)"', source[-(2**20) :])
        cpu = self.cpu or (found[1].decode() if found else "")
        triple = re.search(rb'(?m)^target triple = "([-\w.]+)"', source[: 2**16])
        known = self._known(self.triple or (triple[1].decode() if triple and not self.cpu else "")) if cpu else []
        return [each for each in known if each.spec.llvm and each.llvm.cpu == cpu][:1]

    def targets(self) -> list[Target]:
        """For a command that has no IR to ask."""
        if self.names and (self.triple or self.cpu):
            raise InputError("give either -t, or -mtriple and -mcpu, not both")
        if not self.names:
            if not (self.triple or self.cpu):
                raise InputError("no target; pass -t NAME (`costmodel targets list` names them) or -t all")
            return [self._nearest(self.triple, self.cpu, "")]
        found: dict[str, Target] = {}
        for name in [self.names] if os.path.isfile(self.names) else self.names.split(","):
            for target in self._named(name.strip()):
                found.setdefault(target.path, self._with_features(target, ""))
        for target in found.values():
            if target.spec.llvm and not (target.spec.costs or any(layer.measured_path for layer in target.layers)):
                self.warn(
                    f"{target.name} has no prices yet, only guesses; run `costmodel targets calibrate {target.path}`"
                )
        return list(found.values())

    def _named(self, name: str) -> list[Target]:
        if name.lower() == "native" and "native" not in dict(target_files()):
            host = _host()
            return [self._for_cpu(host.triple, host.cpu, _features(host.features))]
        return all_targets() if name.lower() == "all" else [load_target(name)]

    def for_machine(self, machine: Machine) -> Target:
        return self._nearest(machine.triple, machine.cpu, machine.features)

    def assign(
        self, module: Module, functions: Iterable[Function] | None = None
    ) -> list[tuple[Target, list[Function]]]:
        """Each target with the functions to price on it: all of them, unless their own `target-cpu` decides."""
        wanted = list(module.functions if functions is None else functions)
        if self.names:
            return [group for target in self.targets() for group in self.by_width(target, wanted)]
        known = self._known() if self.cpu else []
        owners = [target.llvm.triple for target in known if target.spec.llvm and target.llvm.cpu == self.cpu]
        foreign = self.cpu not in ("", "generic") and architecture(module.triple) not in map(architecture, owners)
        triple = self.triple or (owners[0] if owners and foreign else module.triple)
        native = not module.triple or architecture(triple) == architecture(module.triple)
        groups: dict[Target, list[Function]] = {}
        try:
            for function in wanted:
                own = function.attributes if native else {}
                cpu = self.cpu or own.get("target-cpu", "")
                features = own.get("target-features", "") if cpu == own.get("target-cpu", cpu) else ""
                groups.setdefault(self._nearest(triple, cpu, features), []).append(function)
            split = [group for target, members in groups.items() for group in self.by_width(target, members)]
            return split or [(self._nearest(triple, self.cpu, ""), [])]
        except InputError as error:
            raise InputError(error.message, error.path or module.path, error.line) from None

    def by_width(self, target: Target, functions: list[Function]) -> list[tuple[Target, list[Function]]]:
        """Each function with the variant of `target` that has the vectors which its attributes allow."""
        groups: dict[Target, list[Function]] = {}
        for function in functions if target.spec.types.preferred_bits and not target.llvm.vector_width else ():
            groups.setdefault(self._within(target, _allowed_bits(function, target)), []).append(function)
        return list(groups.items()) or [(target, functions)]

    def _within(self, target: Target, bits: int) -> Target:
        """The variant that was measured at that width; without one, the same prices with narrower registers."""
        spec = target.spec
        if bits == max(spec.types.vector_bits):
            return target
        if (target.path, bits) not in self._narrowed:
            variants = (each for each in self._relatives(target) if each.spec.variant_of == target.name)
            variant = next((each for each in variants if each.llvm.vector_width == bits), None)
            types = replace(spec.types, vector_bits=tuple(each for each in spec.types.vector_bits if each <= bits))
            registers = {name: replace(each, bits=min(each.bits, bits)) for name, each in spec.registers.items()}
            own = replace(target, spec=replace(spec, types=types, registers=registers))
            self._narrowed[target.path, bits] = self._with_features(variant, "") if variant else own
        return self._narrowed[target.path, bits]

    def _nearest(self, triple: str, cpu: str, own_features: str) -> Target:
        key = triple, cpu, own_features
        if key not in self._chosen:
            features = _features(own_features) | _features(self.features)
            target = self._with_features(self._for_cpu(triple, cpu or cpu_in_triple(triple), features), own_features)
            self._chosen[key] = next((seen for seen in self._chosen.values() if seen.path == target.path), target)
        return self._chosen[key]

    def _for_cpu(self, triple: str, cpu: str, features: dict[str, str]) -> Target:
        """The table of that CPU; else the one with the widest vectors that its name or features suggest."""
        if not (triple or cpu):
            raise InputError("the module has no target triple; pass -t NAME (`costmodel targets list`) or -t all")
        family = [
            target
            for target in self._known(triple)
            if target.spec.llvm and not target.spec.variant_of
            if not triple or architecture(target.llvm.triple) == architecture(triple)
        ]
        # A user's experiment on the search path replaces a shipped table only by taking its name.
        shipped = _shipped_names()
        family.sort(key=lambda target: target.name.lower() not in shipped)
        exact = [target for target in family if target.llvm.cpu == (cpu.lower() or "generic")]
        if not cpu and (vendor := _vendor(triple)):  # Where one table alone is a vendor's, its triples mean that CPU.
            own = [each for each in family if _vendor(each.llvm.triple) == vendor]
            exact = own if len(own) == 1 < len(family) else exact
        exact.sort(key=lambda target: target.spec.gives_way)
        featured = [
            target
            for target in family
            if triple and any(features.get(name.lstrip("+")) == "+" for name in target.spec.similar_features)
        ]
        similar = [
            (len(pattern.replace("*", "")), target)
            for target in family
            for pattern in target.spec.similar_cpus
            if fnmatchcase(cpu.lower(), pattern.lower()) and (triple or pattern != "*")
        ]
        if not (exact or similar or (triple and family)):
            raise InputError(
                f"no table for {excerpt(triple or cpu)}; pass -t NAME to price it for another target, "
                "or make a table with `costmodel targets new`"
            )
        by_name = exact[0] if exact else max(similar, key=lambda pair: pair[0])[1] if similar else family[0]
        target = max([by_name, *featured], key=_vector_widths)
        if target not in exact:
            what = f"the CPU {cpu}" if cpu else f"{triple} without a CPU"
            self.warn(f"no table for {what}{'' if target is by_name else ' with these features'}; using {target.name}")
        return target

    def _relatives(self, target: Target) -> list[Target]:
        """A file named by its path has no variants, whatever its name: they would lack its prices."""
        known = [each for each in self._known(target.llvm.triple) if each.spec.llvm]
        return known if any(os.path.samefile(each.path, target.path) for each in known) else []

    def _with_features(self, target: Target, own_features: str) -> Target:
        """The variant that the features select. Other `-mattr` features reach code generation, but no price."""
        asked = _features(self.features)
        wanted = _features(own_features) | asked
        if not wanted or target.spec.llvm is None:
            return target
        settled: dict[str, str] = {}
        known = self._relatives(target)
        base = next((each for each in known if target.spec.variant_of == each.name), target)
        for variant in (each for each in known if each.spec.variant_of == base.name):
            differences = _features(variant.llvm.features).items() - _features(base.llvm.features).items()
            if differences and all(name in wanted for name, _ in differences):
                target = variant if differences <= wanted.items() else base
                settled |= dict(differences)
        implied = _features(
            ",".join([*base.spec.similar_features, *target.spec.similar_features, target.llvm.features])
        )
        extra = asked.items() - implied.items()
        added = ",".join(sign + name for name, sign in asked.items() if (name, sign) in extra and name not in settled)
        if not added:
            return target
        self.warn(f"the prices of {target.name} were measured without {added}; only generated code reflects it")
        llvm = replace(target.llvm, features=",".join(filter(None, [target.llvm.features, added])))
        return replace(target, spec=replace(target.spec, llvm=llvm))


shared_request = cache(TargetRequest)
"""For a process that serves many compilations: its tables are loaded once, and what they have priced is remembered."""
