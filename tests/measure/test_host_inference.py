"""Inferring instructions' times, from a made-up processor whose ports are known. No clock is read here."""

import random
import re
import shutil
import subprocess
from itertools import combinations, pairwise
from pathlib import Path

import pytest

from costmodel.errors import InputError
from costmodel.measure.backends.operands import flow_reader
from costmodel.measure.host.clock import Timed
from costmodel.measure.host.experiments import Subject, chains, chase, side_by_side
from costmodel.measure.host.inference import Inference
from costmodel.measure.host.syntax import VECTOR, syntax_of

X86, AARCH64 = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
WIDTH, LOAD = 6, 5
MACHINE = {  # A mnemonic's ports and latency.
    "vpaddd": ("012", 1),
    "vpmulld": ("0", 4),
    "vpmaddwd": ("0", 5),
    "vpshufb": ("2", 1),
    "addl": ("3456", 1),
    "vmovd": ("1", 2),
    "movq": ("", 0),
    "vmovups": ("", 0),
    "nop": ("", 0),
}
LINES = [
    "vpaddd %ymm1, %ymm1, %ymm2",
    "vpaddd 64(%rax,%rcx,4), %ymm0, %ymm0",
    "vmovups (%rsi), %ymm0",
    "vpmulld %ymm1, %ymm2, %ymm3",
    "vpmaddwd %ymm1, %ymm2, %ymm3",
    "vpshufb %ymm1, %ymm2, %ymm3",
    "addl %eax, %ebx",
    "divl %ecx",
    "jne .LBB0_1",
]


def trip(body):
    """The most that any set of ports must do, the issue slots, and what a further trip adds to the longest chain."""
    uses = [set(ports) for line in body for ports in (MACHINE[line.split()[0]][0], "78" * ("(" in line)) if ports]
    kinds = {frozenset(each) for each in uses}
    sets = (frozenset().union(*some) for count in range(1, len(kinds) + 1) for some in combinations(kinds, count))
    busiest = max((sum(each <= ports for each in uses) / len(ports) for ports in sets), default=1)
    ready, ends, flows = {}, [], [(line, flow_reader(X86)(line)) for line in body if line != "nop"]
    for _ in range(3):
        for line, flow in flows:
            times = [ready.get(each, 0) + LOAD for each in flow.reads] + [ready.get(e, 0) for e in flow.late_reads]
            ready |= dict.fromkeys(flow.writes, max(times, default=0) + MACHINE[line.split()[0]][1])
        ends.append(max(ready.values(), default=0))
    return max(busiest if uses or not body else 0, len(body) / WIDTH, ends[2] - ends[1])


def inferred(spread=lambda body: 0.0):
    noise = random.Random(1)

    def timer(bodies):
        return [Timed(trip(body) * noise.uniform(1, 1.01), spread(body)) for body in bodies]

    return Inference(syntax_of(X86), X86, dict.fromkeys(LINES, 1), timer).run("made up", lambda done, total: None)


def test_throughput_latency_and_shared_units_are_recovered():
    processor = inferred()
    found = {form.replace(", ymm", ""): each for form, each in processor.instructions.items()}
    assert (processor.width, processor.unsure, "divl r32" in found) == (WIDTH, frozenset(), False)
    figures = {form: (each.throughput, each.latency, each.advance) for form, each in found.items()}
    assert figures["vpaddd ymm"] == (0.333, 1, 0)
    assert figures["vpaddd mem"] == (0.5, 1 + LOAD, LOAD)
    assert figures["vpmulld ymm"] == (1, 4, 0)
    assert figures["addl r32, r32"] == (0.25, 1, 0)

    def together(*forms):
        units = {unit for form in forms for unit, _ in found[form].uses}
        return max(sum(dict(found[form].uses).get(unit, 0) for form in forms) for unit in units)

    assert together("vpmulld ymm", "vpmaddwd ymm") == 2
    assert together("vpmulld ymm", "vpshufb ymm") == 1
    assert together("vpmulld ymm", "vpshufb ymm", *["vpaddd ymm"] * 4) == pytest.approx(2, abs=0.01)


def test_what_noise_leaves_in_doubt_is_unsure():
    processor = inferred(lambda body: 0.2 * all(line.startswith("vpshufb") for line in body or ["nop"]))
    assert processor.unsure == {"vpshufb ymm, ymm, ymm"}
    assert "vpshufb ymm, ymm, ymm" not in processor.instructions
    with pytest.raises(InputError, match="do not settle"):
        inferred(lambda body: 0.5)


def test_a_zeroing_idiom_is_a_form_of_its_own_but_not_beside_a_load():
    lines = ("vpxor %xmm1, %xmm1, %xmm1", "vpxor %xmm1, %xmm2, %xmm2", "vpxor (%rax), %xmm1, %xmm1")
    assert ["(same)" in syntax_of(X86).form(line) for line in lines] == [True, False, False]


def test_aarch64s_loops_assemble_and_run(llvm_tool, tmp_path):
    qemu = shutil.which("qemu-aarch64") or pytest.skip("needs qemu-user")
    syntax, lines = syntax_of(AARCH64), (Path(__file__).with_name("aarch64_instructions.s")).read_text().splitlines()
    subjects = [Subject(syntax.plain(line), syntax, flow_reader(AARCH64)) for line in lines]
    assert all(any(chains(each)) for each in subjects if re.match("add|mla|fmov|cmp|uaddlv", each.line))
    bodies = [body for each in subjects for body in (side_by_side(each), *(chain.body for chain in chains(each)))]
    bodies.append(chase(subjects[0], VECTOR))
    calls = (f"adr x0, data\nmov x1, #3\nbl f{at}" for at in range(len(bodies)))
    text = [".globl _start\n_start:", *calls, "mov x0, #0\nmov x8, #93\nsvc 0"]
    text += ("\n".join([f"f{at}:", *syntax.loop(body)]) for at, body in enumerate(bodies))
    (tmp_path / "a.s").write_text("\n".join([*text, ".bss\n.p2align 6\ndata: .zero 8192\n"]))
    flags = [f"--target={AARCH64}", "-mcpu=neoverse-n2", "-nostdlib", "-static", "-fuse-ld=lld"]
    subprocess.run([llvm_tool("clang"), *flags, tmp_path / "a.s", "-o", tmp_path / "a"], check=True)
    assert subprocess.run([qemu, "-cpu", "max", tmp_path / "a"], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(("ports", "expected"), [(3, 0.333), (8, None)])
def test_write_ports_that_two_units_share_are_a_unit(monkeypatch, ports, expected):
    monkeypatch.setitem(MACHINE, "korw", ("ab", 1))
    monkeypatch.setitem(MACHINE, "vpcmpeqd", ("cd", 3))
    monkeypatch.setitem(MACHINE, "kmovw", ("e", 2))

    def timer(bodies):
        writes = (sum(line.startswith(("korw", "vpcmpeqd")) for line in body) for body in bodies)
        return [Timed(max(trip(body), count / ports), 0.0) for body, count in zip(bodies, writes, strict=True)]

    lines = dict.fromkeys(["korw %k1, %k2, %k3", "vpcmpeqd %zmm1, %zmm2, %k3", "vmovups (%rsi), %ymm0"], 1)
    found = Inference(syntax_of(X86), X86, lines, timer).run("made up", lambda done, total: None).instructions
    assert [dict(found[form].uses).get("mask.write") for form in found if form.endswith("k")] == [expected] * 2


def test_ports_are_timed_where_a_result_is_handed_on_and_may_serve_readers(monkeypatch):
    """On this machine a mask takes a third of a cycle to write, but half of one to write or read if it is awaited."""
    for mnemonic, timing in {"korw": ("ab", 1), "vpcmpeqd": ("cd", 3), "kmovw": ("e", 2)}.items():
        monkeypatch.setitem(MACHINE, mnemonic, timing)
    monkeypatch.setitem(MACHINE, "vpmovm2d", ("012", 1))

    def masks(body):
        flows = list(map(flow_reader(X86), body))
        if any(line.startswith("vpcmpeqd") for line in body) and any(
            set(first.writes) & {*second.reads, *second.late_reads} for first, second in pairwise(flows)
        ):
            return sum("%k" in line for line in body) / 2
        return sum(line.startswith(("korw", "vpcmpeqd")) for line in body) / 3

    def timer(bodies):
        return [Timed(max(trip(body), masks(body)), 0.0) for body in bodies]

    lines = ["korw %k1, %k2, %k3", "vpcmpeqd %zmm1, %zmm2, %k3", "vpmovm2d %k1, %zmm0", "vpaddd %ymm1, %ymm3, %ymm2"]
    found = Inference(syntax_of(X86), X86, dict.fromkeys(lines, 1), timer).run("made up", lambda *_: None).instructions
    assert {form.split()[0]: dict(each.uses).get("mask.write") for form, each in found.items()} == {
        "korw": 0.5,
        "vpcmpeqd": 0.5,
        "vpmovm2d": 0.5,
        "vpaddd": None,
    }


@pytest.mark.parametrize("line", ["mulb %cl", "sbbl $-1, %eax"])
def test_copies_do_not_wait_for_an_operand_that_is_not_written_out(line):
    read_flow = flow_reader(X86)
    before, own = map(read_flow, side_by_side(Subject(line, syntax_of(X86), read_flow))[0].split("; "))
    assert set(before.writes) & {"a", "flags"} & {*own.reads, *own.late_reads}
