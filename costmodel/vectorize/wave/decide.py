"""Build each form of a site as a function of its own, price it from the tables, and choose."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from costmodel.ir.builder import Builder
from costmodel.ir.metadata import attachments
from costmodel.ir.printer import print_function
from costmodel.ir.types import I1, I32, I64, VOID
from costmodel.ir.values import Constant, Function, Instruction, Value
from costmodel.tables.kinds import CostKind
from costmodel.tti.atomics import COARSE_METADATA
from costmodel.tti.cost import FREE, Cost, total
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.pricing import price_function
from costmodel.vectorize.reduction.verdict import Trial, shortfall
from costmodel.vectorize.wave.forms import is_first_lane, whole_forms
from costmodel.vectorize.wave.moves import Writer, moved_operand
from costmodel.vectorize.wave.site import Form, WaveSite


@dataclass(frozen=True, eq=False)
class Variant:
    form: Form
    cost: float | None
    function: Function | None = None
    """The site alone, in this form."""
    writer: Writer | None = None
    """What replaces the whole site. None keeps its steps."""
    obstacle: str = ""
    """Why it may not be written; empty if it may."""

    @property
    def text(self) -> str:
        return print_function(self.function, _marks) if self.function else ""


@dataclass(frozen=True)
class Decision:
    site: WaveSite
    written: Variant
    forms: Mapping[Form, Variant]
    chosen: Variant
    """The cheapest that may be written; for a tree in shared memory or a library's function, the one to write."""

    @property
    def is_improvable(self) -> bool:
        return self.chosen is not self.written

    @property
    def is_rewritten(self) -> bool:
        return self.is_improvable and not self.chosen.obstacle


def decide(site: WaveSite, tti: TargetTransformInfo, kind: CostKind, force: str | None = None) -> Decision:
    """`force` picks a form wherever it may be written."""
    written, *others = _variants(site, tti, kind)
    forms = {site.written_as: written}
    for each in sorted(others, key=lambda each: (bool(each.obstacle), each.cost is None, each.cost)):
        forms.setdefault(each.form, each)
    is_advice = site.written_as in ("shared-memory", "call")
    allowed = [each for each in forms.values() if each.cost is not None and (is_advice or not each.obstacle)]
    best = min(allowed, key=lambda each: each.cost or 0, default=written)
    if written.cost is not None and shortfall([Trial.of(written.cost, best.cost or 0)]):
        best = written
    forced = next((each for each in allowed if each.form == force and not each.obstacle), None)
    return Decision(site, written, forms, forced or best)


def _variants(site: WaveSite, tti: TargetTransformInfo, kind: CostKind) -> Iterator[Variant]:
    """As it is written first."""

    def priced(form: Form, writer: Writer | None = None, *, quicker: bool = False) -> Variant:
        function = _alone(site, writer, quicker=quicker)
        return Variant(form, _price(function, tti, kind).bottleneck, function, writer, site.obstacle if writer else "")

    forms = [priced(form, writer) for form, writer in whole_forms(site).items() if form != site.written_as]
    if site.written_as == "shared-memory":
        yield from _around_barriers(site, forms, tti, kind)
        return
    yield Variant("call", None) if site.written_as == "call" else priced(site.written_as)
    if site.cheaper:
        yield priced("dpp", quicker=True)
    yield from forms


def item_prices(function: Function, tti: TargetTransformInfo, kind: CostKind) -> list[tuple[Instruction, Cost]]:
    """A wide value lies in a pair of registers, so taking it apart into words and joining those is no work."""
    prices = price_function(tti, function, kind).instructions
    return [(each, FREE if _only_names_a_word(each) else cost) for each, cost, _ in prices]


def _only_names_a_word(instruction: Instruction) -> bool:
    op, last = instruction.op, instruction.arguments[-1] if instruction.arguments else instruction
    is_upper = last.op == "shl" or (instruction.arguments and instruction.arguments[0].op == "shl")
    if instruction.type == I64:
        return (
            (op in ("shl", "lshr") and last.number == 32)
            or (op == "zext" and last.type == I32)
            or (op == "or" and bool(is_upper))
        )
    return op == "bitcast" or (op == "trunc" and last.type == I64)


def _price(function: Function, tti: TargetTransformInfo, kind: CostKind) -> Cost:
    return total((cost, 1) for _, cost in item_prices(function, tti, kind))


def _around_barriers(
    site: WaveSite, forms: list[Variant], tti: TargetTransformInfo, kind: CostKind
) -> Iterator[Variant]:
    """A tree has a barrier at each level. The other forms have one, between each wave and the waves' totals."""
    prices, ty = tti.prices(kind), site.type
    barrier = prices.intrinsic("llvm.amdgcn.s.barrier", ()) or FREE
    exchange = prices.of("br(icmp.ult)", I32) + prices.of("store", ty) + barrier + prices.of("load", ty)
    levels = (site.lanes - 1).bit_length()
    tree = total([(exchange + prices.of("load", ty) + prices.of(site.op, ty), levels)])
    yield Variant("shared-memory", tree.bottleneck)
    for each in forms:
        cost = each.cost
        if cost is not None and site.lanes > site.wave.size:
            across = replace(site, lanes=max(2, site.lanes // site.wave.size))
            second = _alone(across, whole_forms(across).get(each.form) or each.writer)
            cost += (exchange + _price(second, tti, kind)).bottleneck or 0.0
        yield replace(each, cost=cost, function=None)


def _alone(site: WaveSite, writer: Writer | None, *, quicker: bool = False) -> Function:
    """With a whole form, or else with its own steps, whose shuffles may be made `quicker`."""
    is_atomic = site.written_as == "atomic"
    build = Builder("site", VOID if is_atomic else site.type, like=site.wave.function)
    copies: dict[Value, Value] = {}

    def own(value: Value) -> Value:
        if value not in copies and not isinstance(value, Constant):
            attributes = () if value in site.wave.divergent else ("inreg",)
            name = f"%in.{len(copies)}"
            if value.type == I1 or (value.op == "zext" and value.arguments[0].type == I1):
                condition = build.compare("sgt", build.argument(I32, name, attributes), 7)
                copies[value] = build.resize(condition, value.type)
            else:
                copies[value] = build.argument(value.type, name, attributes)
        return copies.get(value, value)

    if writer:
        result = writer(build, own(site.value) if site.value else build.argument(site.type, "%in"))
        if is_atomic:
            first, then, done = is_first_lane(build, site), build.new_block("first"), build.new_block("done")
            build.branch(first, then, done)
            build.block = then
            _copy(build, site.root, [own(site.root.operands[0]), result])
            build.jump(done)
            build.block = done
    else:
        cheaper = dict(site.cheaper) if quicker else {}
        for each in site.body:
            if each in cheaper:
                copies[each] = cheaper[each](build, own(moved_operand(each)))
            elif each.opcode == "phi":  # Its branches stand as a select.
                test = build.compare("sgt", build.argument(I32, f"%test.{len(copies)}"), 7)
                one, other = map(own, dict.fromkeys(each.operands))
                copies[each] = build.select(test, one, other)
            else:
                copies[each] = _copy(build, each, list(map(own, each.operands)))
        result = copies[site.root]
    build.ret(None if is_atomic else result)
    return build.finish()


def _copy(build: Builder, model: Instruction, operands: list[Value]) -> Value:
    """Without the attributes of a call. An atomic keeps its text, since its code depends on its metadata."""
    details = replace(model.details, attributes=(), argument_attributes=((),) * model.details.argument_count)
    made = build.add(details, operands)
    made.text = model.text if model.opcode == "atomicrmw" else ""
    return made


def _marks(instruction: Instruction) -> list[str]:
    return [f"{each} !{{}}" for each in COARSE_METADATA if each[1:] in attachments(instruction)]
