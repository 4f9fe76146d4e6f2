"""The compiler's two forms as text, for `--print-after`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from costmodel.analysis.combining import name_of
from costmodel.ir.graphs import postorder
from costmodel.ir.values import Value
from costmodel.sfpu.compiler.algebra import immediate, immediates, is_const
from costmodel.sfpu.compiler.code import BRANCH, CONST, END, FIRST_VIRTUAL, JUMP, KEEP, LABEL, REPEAT, Code, MachineOp
from costmodel.sfpu.compiler.graph import Block, Edge, Graph
from costmodel.sfpu.listing import format_instruction

_TESTS = {0: "< 0", 2: "!= 0", 4: ">= 0", 6: "== 0"}


def _commented(text: str, comment: str) -> str:
    return f"{text:<44} ; {comment}" if comment else text


def format_graph(graph: Graph) -> str:
    """Until nodes are placed, each is shown in the first block that needs it."""
    numbers: dict[Value, str] = {}
    shown: set[Value] = set()

    def name(node: Value) -> str:
        if is_const(node):
            return str(immediate(node)) if abs(immediate(node)) < 4096 else f"{immediate(node) % 2**32:#x}"
        return numbers.setdefault(node, f"n{len(numbers)}")

    def jump(edge: Edge) -> str:
        return f"b{edge.target.index}" + (f"({', '.join(map(name, edge.values))})" if edge.values else "")

    def lines(block: Block) -> Iterator[str]:
        header = f"b{block.index}" + (f"({', '.join(map(name, block.phis))}):" if block.phis else ":")
        yield _commented(header + (f" repeat {block.loop.trips}" if block.is_header and block.loop else ""), block.name)
        for node in block.nodes if any(each.nodes for each in graph.blocks) else postorder(block.needed()):
            if node not in shown and node.op not in ("phi", ""):
                shown.add(node)
                numbers_held = immediates(node) if node.op in ("argument", "result") or any(immediates(node)) else ()
                op = ".".join([name_of(node), *sorted(node.flags), *map(str, numbers_held)])
                text = f"{op} {', '.join(map(name, node.arguments))}"
                yield _commented(f"    {name(node)} = {text}".rstrip(), node.name)
        tests = [name(block.condition)] if block.condition else [f"{name(w)} {_TESTS[m]}" for m, w in block.tests]
        if len(block.edges) == 2:
            yield f"    if {' and '.join(tests) or 'trips remain'}: {' else '.join(map(jump, block.edges))}"
        else:
            yield f"    {jump(block.edges[0]) if block.edges else 'return'}"

    return "".join(f"{line}\n" for block in graph.blocks for line in lines(block))


def _step_text(step: MachineOp) -> str:
    labels = ", ".join(f"b{label}" for label in step.exits)
    pseudo = {
        JUMP: f"jump {labels}",
        BRANCH: f"or jump {labels}",
        REPEAT: f".rept {step.imm}",
        END: ".endr",
        CONST: f"const L{step.vd}, {step.imm % 2**32:#x}",
        KEEP: f"keep L{step.vc}",
    }
    text = pseudo.get(step.name) or format_instruction(step.instruction()) + (f" else {labels}" if labels else "")
    return re.sub(r"\bL(\d+)", lambda found: f"v{found[1]}" if int(found[1]) >= FIRST_VIRTUAL else found[0], text)


def format_code(code: Code) -> str:
    """Virtual registers are v16, v17, ..."""
    texts = (f"b{step.imm}:" if step.name == LABEL else f"    {_step_text(step)}" for step in code.steps)
    return "".join(f"{_commented(text, step.comment)}\n" for text, step in zip(texts, code.steps, strict=True))
