"""What vector code may read that the source might not.

A search reads on past its exit. That is safe inside an object of known size, under the promise of `whole_arrays`, and
inside a page that the source itself reads, on a system that protects memory by pages and by nothing finer.
"""

from __future__ import annotations

import re

from costmodel.analysis.evolution import Stride
from costmodel.ir.addresses import constant_offset
from costmodel.ir.globals import value_type, variable_of
from costmodel.ir.graphs import walk
from costmodel.ir.types import PTR, VectorType, int_type
from costmodel.ir.values import Argument, Instruction, Value
from costmodel.vectorize.loop.find.draft import Draft
from costmodel.vectorize.loop.find.exits import Exits
from costmodel.vectorize.loop.graph import TRUE, Graph, is_true
from costmodel.vectorize.loop.site import Cause, RefusalError, When

_PAGE = 4096
"""No system in `_PAGED` has smaller pages."""
_GRANULE = 16
"""The bytes that share a tag, on a processor that can tag memory."""
_WINDOW_LANES = 8
_PAGED = re.compile(r"-(linux|darwin|macos|windows|freebsd|netbsd|openbsd)")
_TAGGED = re.compile(r"android|arm64e")
"""The systems that tag their heaps."""


def _object_size(graph: Graph, base: Value) -> int:
    """The bytes from `base` on that can always be read."""
    if isinstance(base, Argument):
        sizes = (re.fullmatch(r"dereferenceable\((\d+)\)", each) for each in base.attributes)
        return max((int(each[1]) for each in sizes if each), default=0)
    if isinstance(base, Instruction) and base.opcode == "alloca" and base.details.element_type and not base.operands:
        return graph.layout.size(base.details.element_type)
    module = graph.function.module
    variable = variable_of(module, base)
    return graph.layout.size(value_type(module, variable)) if variable else 0


def is_readable(graph: Graph, address: Value, size: int, stride: Stride | None, most_trips: int | None) -> bool:
    """Whether its object is known to reach over all the trips."""
    if stride is None or stride.value or (stride.factor and most_trips is None):
        return False
    base, offset = constant_offset(graph.at_start(address), graph.layout)
    base, more = constant_offset(graph.outside.get(base, base), graph.layout)
    ends = (offset + more, offset + more + stride.factor * max((most_trips or 0) - 1, 0))
    return min(ends) >= 0 and max(ends) + size <= _object_size(graph, base)


def most_reads(draft: Draft) -> int | None:
    """How many whole trips the arrays of known size allow, as a table of seven weights allows seven."""
    graph, module, found = draft.graph, draft.graph.function.module, list[int]()
    for load, _ in draft.loads:
        base, evolution = load.arguments[0], draft.evolutions.of(load.arguments[0])
        while base.op == "getelementptr" or base in graph.outside or base in graph.counters:
            outside = graph.outside.get(base, base) if base in graph.outside else graph.starts.get(base)
            base = outside or base.arguments[0]
        variable, stride = variable_of(module, base), evolution.stride if evolution and not evolution.assumed else None
        is_defined = variable and "external" not in variable.keywords  # `extern int a[1]` may stand for any length.
        if variable and is_defined and stride and stride.factor and not stride.value and is_true(load.arguments[1]):
            found.append(-(-graph.layout.size(value_type(module, variable)) // abs(stride.factor)))
    return min(found, default=None) or None


def read_ahead(draft: Draft) -> None:
    """Make a load on every trip if that is known to be safe. After an early exit, it has to be."""
    try:
        exits = draft.sorted_exits()
        known = draft.graph.range(exits.passes(draft.loads))
        _drop_guards(draft, exits, known.high + 1 if known.low >= 0 else None)
    except RefusalError as refusal:
        draft.objection = refusal


def _drop_guards(draft: Draft, exits: Exits, most_trips: int | None) -> None:
    graph, memory = draft.graph, draft.site.memory
    first_exit = min((each.position for each, _ in exits.early), default=None)
    guarded = {(load.arguments[0], load.arguments[1], load.type) for load, _ in draft.loads}
    certain = {(at, ty) for at, guard, ty in guarded if is_true(guard) or (at, graph.negate(guard), ty) in guarded}
    changes: dict[Value, Value] = {}
    for load, position in draft.loads:
        assert isinstance(load, Instruction)
        (address, guard), size = load.operands, graph.layout.size(load.type)
        stride, is_certain = draft.stride(address), (address, load.type) in certain
        is_promised = draft.whole_arrays and stride is not None and bool(exits.counted)
        is_safe = is_readable(graph, address, size, stride, most_trips)
        is_steady = stride is not None and not stride.factor
        final = graph.substitute(address, changes)  # A load under it may have lost its guard.
        if first_exit is not None and not (is_promised or is_safe or (is_steady and position < first_exit)):
            _refuse_unpaged(draft, exits, stride, is_certain)
            memory.paged[final] = max(size, memory.paged.get(final, 0))
            memory.needs_probe |= position > first_exit and not _is_read_before(draft, address, first_exit)
        if is_safe or ((first_exit is None or final in memory.paged) and is_certain):
            changes[load] = graph.load(load.type, final, TRUE, load.details.align)
            if not (is_promised or is_certain):
                draft.guarded.add(changes[load].arguments[0])
        elif is_promised and not is_steady:
            kept = [test for test in graph.conjuncts(guard) if _may_bound(graph, test)]
            changes[load] = graph.load(load.type, address, graph.both(*kept), load.details.align)
    if changes := {old: new for old, new in changes.items() if old is not new}:
        draft.replace(changes)


def _is_read_before(draft: Draft, address: Value, position: int) -> bool:
    return any(at < position and list(load.arguments) == [address, TRUE] for load, at in draft.loads)


def _may_bound(graph: Graph, test: Value) -> bool:
    """Whether it may say where an array is, as `weights != NULL` and `i + 8 < n` do. No promise overrides that."""
    reads_data = any(each.op == "load" and not graph.is_invariant(each) for each in walk([test]))
    return not (reads_data or graph.carried(test))


def _page(draft: Draft) -> tuple[int, str]:
    """The size of the aligned blocks that can be read as a whole; or 0, and where it is that there are none."""
    function, llvm = draft.graph.function, draft.abilities and draft.abilities.tti.target.spec.llvm
    triple = function.module.triple or (llvm.triple if llvm else "")
    can_tag = "+mte" in function.attributes.get("target-features", llvm.features if llvm else "").split(",")
    if not _PAGED.search(triple) or (llvm and not _PAGED.search(llvm.triple)):
        return 0, "on a system without pages"
    if _TAGGED.search(triple) or (can_tag and function.attributes.get("target-cpu", "generic") == "generic"):
        return 0, "where memory may be tagged"
    return _GRANULE if can_tag else _PAGE, ""


def _refuse_unpaged(draft: Draft, exits: Exits, stride: Stride | None, is_certain: bool) -> None:
    if stride is None:
        raise RefusalError(Cause.OPERATION, "it leaves early, and past the exit its data would make wild addresses")
    draft.site.memory.page, where = _page(draft)
    if where:
        raise _reads_ahead(exits, where)
    if draft.stores or draft.cells or draft.last_stores or draft.site.memory.kept:
        raise _reads_ahead(exits, "while it stores")
    if not is_certain:
        raise _reads_ahead(exits, "in an array that only some trips read")
    if stride.value or not stride.factor:
        raise _reads_ahead(exits, "through an address that does not step to the next element")


def _reads_ahead(exits: Exits, where: str) -> RefusalError:
    if not exits.counted:
        return RefusalError(Cause.UNBOUNDED, f"no count bounds it, so nothing says how far a vector may read {where}")
    return RefusalError(Cause.READS_AHEAD, f"it leaves early, and a vector would read past the exit {where}")


def find_pages(draft: Draft) -> None:
    """Each array that is read by pages must be walked element by element, perhaps only once the loop is rolled up."""
    site, memory = draft.site, draft.site.memory
    if not memory.paged:
        return
    has_known_array = any(
        load.arguments[0] not in memory.paged and not draft.graph.is_invariant(load) for load, _ in draft.loads
    )
    if site.trips.rolled > 1:
        loads = site.loads
        first = next(load.arguments[0] for load, _ in draft.loads if load.arguments[0] in memory.paged)
        starts = {
            constant_offset(draft.graph.at_start(each), draft.graph.layout) for each in (first, loads[0].arguments[0])
        }
        if loads[1:] or len(starts) > 1 or site.recurrences:
            raise _reads_ahead(draft.sorted_exits(), "in a loop that is unrolled")
        memory.paged, memory.needs_probe = {loads[0].arguments[0]: draft.graph.layout.size(loads[0].type)}, False
    memory.trailing = memory.strides.keys() - {load.arguments[0] for load, _ in draft.loads} - memory.paged.keys()
    memory.strides |= {address: draft.stride(address) for address in memory.paged}
    for address, size in memory.paged.items():
        if memory.strides[address] not in (Stride(size), Stride(-size)) or address.type != PTR or size & size - 1:
            raise _reads_ahead(draft.sorted_exits(), "through an address that does not step to the next element")
    is_counted = bool(draft.sorted_exits().counted)
    memory.ignores_count = is_counted and not (site.recurrences or has_known_array)
    for stays in () if site.recurrences else draft.graph.conjuncts(site.stop, False):
        draft.require(draft.graph.at_start(stays), When.GATE)  # Many searches end at once, and then pay nothing.
    if len(memory.paged) == 1 and not (memory.needs_probe or site.recurrences):
        [(address, size)], build = memory.paged.items(), draft.graph.build
        own = (each for each in walk(site.work) if isinstance(each, Instruction) and each.op == "load")
        memory.is_aligned = all(each.details.align >= size for each in own if each.operands[0] is address)
        place = build.cast("ptrtoint", draft.graph.at_start(address), int_type(draft.graph.layout.pointer_bits()))
        if memory.is_aligned:  # Programs do misalign pointers, and most processors let them.
            draft.require(build.compare("eq", build.binary("and", place, size - 1), 0))
    if memory.page == _GRANULE and not memory.is_aligned:
        raise _reads_ahead(draft.sorted_exits(), "where memory may be tagged")


def find_short_rows(draft: Draft) -> None:
    """A window is one masked vector. Where masked loads are dear, it reads a whole one, if that stays in the page."""
    site, graph, memory, abilities = draft.site, draft.graph, draft.site.memory, draft.abilities
    if not (abilities and site.trips.is_window and _page(draft)[0] == _PAGE) or memory.stores or memory.paged:
        return
    dear = [each for each in site.loads if not abilities.is_cheap("masked.load", VectorType(each.type, _WINDOW_LANES))]
    sizes = {each.arguments[0]: graph.layout.size(each.type) for each in dear}
    is_plain = all(is_true(each.arguments[1]) and each.arguments[0].type == PTR for each in dear)
    if is_plain and all(memory.strides[address] == Stride(size) for address, size in sizes.items()):
        memory.short_rows, memory.page = sizes, _PAGE
