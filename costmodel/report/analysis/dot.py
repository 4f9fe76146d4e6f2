"""Control flow for Graphviz, coloured by divergence."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from costmodel.analysis.cfg import control_flow
from costmodel.analysis.divergence import Divergence, analyze_divergence
from costmodel.ir.values import Block, Function
from costmodel.report.analysis.common import one_line
from costmodel.report.render import printable
from costmodel.workflows.analyze import Subject

_BRANCH, _VALUES, _UNIFORM, _UNREACHABLE = "#f4b6b6", "#fde9b8", "#ffffff", "#dddddd"
_DIVERGENT_EDGE, _RECONVERGENCE = "#c0392b", "#2060c0"
_LEGEND = "* divergent; red: divergent branch; yellow: divergent values; blue: to the reconvergence point"
_MOST_LINES, _LONGEST_LINE = 40, 100


def _escaped(text: str) -> str:
    text = printable(text if len(text) <= _LONGEST_LINE else text[: _LONGEST_LINE - 3] + "...")
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def dot_graph(subjects: Sequence[Subject]) -> str:
    """One graph, with a cluster for each function on each target."""
    lines = ["digraph cfg {", '  node [shape=box, style=filled, fontname="monospace", fontsize=10];']
    if any(subject.target and subject.target.spec.divergence for subject in subjects):
        lines.append(f'  label="{_LEGEND}";')
    for number, (target, function) in enumerate((target, each) for target, own in subjects for each in own):
        divergence = analyze_divergence(function, target) if target else Divergence(function)
        title = _escaped(function.symbol + (f" on {target.name}" if target else ""))
        lines += (f"  subgraph cluster_{number} {{", f'    label="{title}";')
        lines += (f"    {line};" for line in _statements(function, divergence, f"f{number}_"))
        lines.append("  }")
    return "\n".join([*lines, "}", ""])


def _label(block: Block, divergence: Divergence) -> str:
    lines = [f"{'*' if divergence.is_divergent(each) else ' '} {one_line(each)}" for each in block.instructions]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 2 : -1] = [f"  ... {len(lines) - _MOST_LINES + 1} more"]
    return "".join(_escaped(line) + "\\l" for line in (f"{block.name}:", *lines))


def _statements(function: Function, divergence: Divergence, prefix: str) -> Iterator[str]:
    flow, branches = control_flow(function), set(divergence.branches)
    for block in function.blocks:
        node = f"{prefix}{block.index}"
        if not flow.nest.is_reachable(block):
            fill = _UNREACHABLE
        elif block in branches:
            fill = _BRANCH
        else:
            fill = _VALUES if any(map(divergence.is_divergent, block.instructions)) else _UNIFORM
        yield f'{node} [label="{_label(block, divergence)}", fillcolor="{fill}"]'
        is_two_way = block.terminator.opcode == "br" and len(block.successors) == 2
        for position, target in enumerate(block.successors):
            style = [f'label="{"TF"[position]}"'] if is_two_way else []
            style += [f'color="{_DIVERGENT_EDGE}"'] if block in branches else []
            yield f"{node} -> {prefix}{target.index}" + (f" [{', '.join(style)}]" if style else "")
        if block in branches and (meeting := flow.immediate_post_dominator(block)):
            yield f'{node} -> {prefix}{meeting.index} [style=dashed, color="{_RECONVERGENCE}", constraint=false]'
