"""Reports of divergence, control flow and loops."""

from __future__ import annotations

from itertools import islice

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.cycles import Cycle
from costmodel.analysis.divergence import Cause, Divergence, analyze_divergence
from costmodel.analysis.loops import Loop, analyze_loops
from costmodel.ir.values import Function, Instruction, Local, Value
from costmodel.report.analysis.common import name_of, names, one_line, spaced, too_many
from costmodel.report.document import Block, Cell, Code, Section, Table, Text
from costmodel.tables.target import Target

LONGEST_CHAIN = 12
"""Steps shown for one value. Every step has a chain of its own, which goes on from there."""


def _label(value: Local) -> str:
    if isinstance(value, Instruction) and not value.name:
        return f"the branch in {value.block.name}"
    return value.name


def _because(cause: Cause) -> str:
    if cause.origin is None:
        return f"source: {cause.detail}"
    origin = _label(cause.origin)
    return {
        "data": f"uses {origin}",
        "sync": f"joins the paths from {origin}",
        "temporal": f"uses a value from the cycle {cause.detail}, which lanes leave at different times after {origin}",
        "irreducible": f"is in the irreducible cycle {cause.detail}, which lanes enter apart after {origin}",
    }[cause.kind]


def _explanations(divergence: Divergence) -> tuple[dict[str, object], list[Block]]:
    roots: dict[object, Local] = {}
    for value, cause in divergence.causes.items():
        if isinstance(value, Local):
            roots[value] = roots[cause.origin] if cause.origin else value
    data: dict[str, object] = {}
    lines = []
    subjects = {value.name: value for value in divergence.values}
    subjects |= {block.name: block.terminator for block in divergence.branches}  # An invoke is both.
    for key, subject in subjects.items():
        steps = list(islice(divergence.chain(subject), LONGEST_CHAIN))
        lines.append(one_line(subject))
        lines += (f"    {_label(value)}: {_because(cause)}" for value, cause in steps)
        if (root := roots[subject]) is not steps[-1][0]:
            lines.append(f"    ... and so on to {root.name}: {_because(divergence.causes[root])}")
        data[key] = {
            "source": _key(root),
            "chain": [{"at": _key(value), "kind": cause.kind, "because": _because(cause)} for value, cause in steps],
        }
    return data, [Code("\n".join(lines))] if lines else []


def _key(value: Local) -> str:
    """A branch goes by its block."""
    return value.block.name if isinstance(value, Instruction) and not value.name else value.name


def divergence_section(function: Function, target: Target | None, *, explain: bool = False) -> Section:
    assert target is not None
    divergence, flow = analyze_divergence(function, target), control_flow(function)
    values, branches = divergence.values, divergence.branches
    meetings = {block.name: name_of(flow.immediate_post_dominator(block)) for block in branches}
    cycles = names(cycle.header for cycle in sorted(divergence.divergent_cycles, key=lambda cycle: cycle.start))
    data: dict[str, object] = {
        "divergent_values": names(values),
        "divergent_branches": names(branches),
        "reconvergence": meetings,
        "cycles_with_divergent_exits": cycles,
    }
    total = len(function.arguments) + sum(bool(instruction.name) for instruction in function.instructions())
    blocks: list[Block] = [Text(f"{len(values)} of {total} values are divergent: {spaced(names(values))}")]
    if not values:
        why = "" if target.spec.divergence else f": {target.name} has no lanes that could diverge"
        blocks = [Text(f"All values are uniform{why}.")]
    if branches:
        nowhere = {True: "nowhere: the paths end apart", False: "nowhere: the block is unreachable"}
        rows = [(block.name, meetings[block.name] or nowhere[flow.nest.is_reachable(block)]) for block in branches]
        blocks.append(Table(["divergent branch in", "reconverges at"], rows))
    if cycles:
        blocks.append(Text(f"Cycles that lanes leave in different iterations: {spaced(cycles)}"))
    if explain:
        data["explanations"], explained = _explanations(divergence)
        blocks += explained
    return Section(data, blocks)


def cfg_section(function: Function, target: Target | None) -> Section:
    flow, divergent = control_flow(function), set(analyze_divergence(function, target).branches if target else ())
    data, rows = [], list[list[Cell]]()
    for block in function.blocks:
        above, below = name_of(flow.immediate_dominator(block)), name_of(flow.immediate_post_dominator(block))
        cycle, reachable = flow.nest.innermost(block), flow.nest.is_reachable(block)
        data.append(
            {
                "name": block.name,
                "predecessors": names(block.predecessors),
                "successors": names(block.successors),
                "immediate_dominator": above,
                "immediate_post_dominator": below,
                "reachable": reachable,
                "loop": cycle.header.name if cycle else None,
                "divergent_branch": block in divergent,
            }
        )
        notes = ["unreachable"] * (not reachable) + ["divergent branch"] * (block in divergent)
        notes += [f"in loop {cycle.header.name}"] if cycle else []
        rows.append([block.name, spaced(names(block.successors)), above or "-", below or "-", ", ".join(notes)])
    return Section({"blocks": data}, [Table(["block", "successors", "dominator", "post-dominator", "notes"], rows)])


def _loop_lines(loop: Loop, exits: list[str]) -> list[str]:
    cycle = loop.cycle
    place = f"depth {cycle.depth}" + (f" in {cycle.parent.header.name}" if cycle.parent else "")
    if loop.trips is not None:
        trips = f"trip count {loop.trips}"
    elif loop.trip_formula:
        trips = f"trip count {_formula_text(loop.trip_formula)}"
    else:
        trips = "trip count unknown" + ("" if loop.max_trips is None else f", at most {loop.max_trips}")
    lines = [
        f"{'loop' if cycle.reducible else 'irreducible cycle'} {cycle.header.name}: {place}, {trips}",
        f"  blocks: {spaced(names(cycle.own_blocks))}",
    ]
    if cycle.children:
        lines.append(f"  inner loops: {spaced(names(child.header for child in cycle.children))}")
    lines.append(f"  exits to: {spaced(exits)}")
    for induction in loop.inductions:
        start = f" starts at {induction.start.name} and" if induction.start else ""
        lines.append(f"  induction: {induction.phi.name}{start} steps by {induction.step}")
    for phi, chain in loop.recurrences if not cycle.children else ():
        lines.append(
            f"  recurrence: {phi.name} {f'through {spaced(names(chain))}' if chain else 'is from the trip before'}"
        )
    for instruction, depth in loop.invariants.items():
        lines.append(f"  invariant{f' in {depth} loops' if depth > 1 else ''}: {one_line(instruction)}")
    return lines


def _exits(cycle: Cycle, *, cut: bool) -> list[str]:
    if not cut:
        return names(cycle.exits)
    return names({target: None for block in cycle.own_exiting for target in block.successors if target not in cycle})


def loops_section(function: Function, target: Target | None, *, whole: bool = False) -> Section:
    loops = analyze_loops(function)
    cut = not whole and too_many(loop.cycle.exits for loop in reversed(loops))  # Inner exits are reused.
    exits = {loop.cycle: _exits(loop.cycle, cut=cut) for loop in loops}
    data = [
        {
            "header": loop.cycle.header.name,
            "parent": loop.cycle.parent.header.name if loop.cycle.parent else None,
            "depth": loop.cycle.depth,
            "reducible": loop.cycle.reducible,
            "blocks": names(loop.cycle.own_blocks),
            "latches": names(loop.cycle.latches),
            "exits": exits[loop.cycle],
            "trip_count": loop.trips,
            "trip_formula": loop.trip_formula and _formula_text(loop.trip_formula),
            "recurrences": [
                {"name": phi.name, "chain": names(chain)}
                for phi, chain in (() if loop.cycle.children else loop.recurrences)
            ],
            "max_trip_count": loop.max_trips,
            "induction_variables": [
                {"name": each.phi.name, "start": name_of(each.start), "step": each.step} for each in loop.inductions
            ],
            "invariants": [
                {"name": each.name or None, "text": each.text, "loops": depth}
                for each, depth in loop.invariants.items()
            ],
        }
        for loop in loops
    ]
    text = "\n".join(line for loop in loops for line in _loop_lines(loop, exits[loop.cycle]))
    blocks: list[Block] = [Code(text) if loops else Text("No loops.")]
    if cut:
        blocks.append(Text("The exits are too many: without --all, each is under its innermost loop only.", "note"))
    return Section({"loops": data, "truncated": cut}, blocks)


def _formula_text(value: Value) -> str:
    """Such as `udiv(sub(%end, %begin), 4)`. The user's own values appear by name."""
    if not isinstance(value, Instruction) or value.text:
        return value.name
    if value.opcode == "ptrtoint":
        return _formula_text(value.operands[0])
    return f"{value.predicate or value.opcode}({', '.join(map(_formula_text, value.operands))})"
