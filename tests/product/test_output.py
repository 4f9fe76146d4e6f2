"""Reports in a terminal, in Markdown and in a browser."""

import contextlib
import json
import os
import pty
import re
import shutil
import subprocess
import termios
from html import escape, unescape
from pathlib import Path

import pytest

from costmodel.cli.main import COMMANDS
from costmodel.report.document import Marked, Report, Table, Text
from costmodel.report.render import render
from costmodel.report.web import plotting
from costmodel.report.web.pictures import Chart, Point, Series

PAIRS = Path(__file__).parents[2] / "examples/count_pairs.ll"
HOSTILE = "<script>document.title=1</script><img src=x>|*é"


@pytest.fixture
def hostile(saved):
    return saved("a.ll", PAIRS.read_text().replace("@count_pairs", f'@"{HOSTILE}\\1B]0;x"'))


@pytest.mark.parametrize(("variables", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_and_progress_on_a_terminal(processes, variables, is_coloured):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    processes.start(
        "slp", PAIRS, "absent.ll", "-tx86", "--summary", stdout=theirs, stderr=theirs, env=environment
    ).wait()
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while more := terminal.read(4096):
            shown += more
    assert b"packed" in shown and b"0/2" in shown and (b"\x1b[31m" in shown) == is_coloured


def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(processes):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as closed, open("/dev/full", "w") as full:
        for out, status, said in (
            (closed, 141, ""),
            (full, 2, "costmodel: error: cannot write: No space left on device\n"),
        ):
            command = processes.start("query", "add", "i32", "-t", "x86", stdout=out)
            assert (command.communicate()[1], command.returncode) == (said, status)


def test_version_help_and_suggestions(cli):
    assert re.fullmatch(r"costmodel [\d.]+ \(LLVM 22\.\d+\.\d+\)\n", cli("--version").out)
    for command in COMMANDS:
        assert f"  costmodel {command} " in cli(command, "--help").out, command
    assert "did you mean 'price'?" in cli("prise").err
    assert "did you mean 'gfx1201'?" in cli("query", "add", "i32", "-t", "gfx12O1").err
    assert "did you mean 'reduce.add'?" in cli("query", "reduce.ad", "v8i1", "-t", "x86").err


def test_tables_fit_and_lose_nothing():
    cells = ["x" * 300, Marked("many words " * 30, "good"), 1234.5, "y" * 40]
    text = render(Report(None, [Table(["a", "a long header", "n", "b"], [cells])]), "text")
    assert max(map(len, text.split("\n"))) <= 100
    assert (text.count("x"), text.count("many"), text.count("1234.5")) == (300, 30, 1)


def test_users_text_stays_text_in_a_terminal_and_in_markdown(cli, hostile):
    assert "\x1b" not in cli("slp", hostile, "-t", "x86").out
    assert "\x1b" not in cli("slp", hostile.with_name("\x1b]0;x"), "-t", "x86").err
    markdown = render(Report(None, [Text("# <b>*a*</b>"), Table(["a|b"], [["[x](y)\n`"]])]), "markdown")
    assert markdown == "\\# \\<b\\>\\*a\\*\\</b\\>\n\n| a\\|b |\n| --- |\n| \\[x\\](y) \\` |\n"


@pytest.mark.parametrize("agreement", [False, True])
@pytest.mark.parametrize("largest", [0, 0.3, 1, 7, 64, 201, 4096, 9223372036854775807])
def test_every_point_lies_inside_the_axes(largest, agreement):
    x, y = plotting.axes(Chart("", "", "", [Series("", "", [Point(largest, largest, "")])], agreement))
    assert x.at(0) == x.start <= x.at(largest) <= x.end and y.at(0) == y.start >= y.at(largest) >= y.end
    assert not largest or x.at(largest) > x.start


INSPECTOR = """<body><script>
function look(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  document.body.append("RESULT" + JSON.stringify({
    title: page.title,
    text: page.body.textContent,
    foreign: all("script, img, link, iframe, [src], [href]").length,
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    charts: all("figcaption").map(each => each.textContent),
    strays: all("circle").filter(dot => {
      const inner = box(dot), outer = box(dot.closest("svg"));
      return !inner.width || inner.left < outer.left || inner.right > outer.right || inner.top < outer.top;
    }).length,
    cards: all("details.forms[open] .card").map(card => ({
      top: box(card).top, left: box(card).left, text: card.textContent,
      bar: box(card.querySelector("i.measured")).width,
    })),
  }) + "END");
}
</script>"""


@pytest.fixture
def browse(tmp_path):
    """What Chromium makes of each `(page, width)`. The pages have no scripts, so one of ours looks in from outside."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs chromium")

    def run(*views):
        frames = (
            f'<iframe width={width} onload="look(this)" srcdoc="{escape(page)}"></iframe>' for page, width in views
        )
        (outer := tmp_path / "outer.html").write_text(INSPECTOR + "".join(frames))
        flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
        flags += " --disable-component-update --disable-sync --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
        command = [chromium, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", outer.as_uri()]
        dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
        return [json.loads(unescape(found)) for found in re.findall(r"RESULT(\{.*?\})END", dom)]

    return run


def test_pages_in_a_browser(cli, browse, hostile, llvm_tool):
    llvm_tool("opt"), llvm_tool("llvm-mca")
    slp = cli("slp", hostile, "-t", "x86", "--format", "html").out
    compare = cli("compare", "count", "v8i32", "-t", "gfx1201", "--format", "html").out
    audit = cli(
        "audit", "-t", "gfx1201", "--kinds", "count", "--types", "i32", "--lanes", "4,8", "--format", "html"
    ).out
    seen = browse((slp, 1200), (compare, 1200), (audit, 1200), (slp, 380))
    assert len(seen) == 4 and not any(each["foreign"] or each["overflows"] or each["strays"] for each in seen)
    slp, narrow = sorted((each for each in seen if "Reductions" in each["title"]), key=lambda e: -e["cards"][1]["left"])
    compare, audit = (next(each for each in seen if each["title"].startswith(word)) for word in ("Forms", "Audit"))

    assert HOSTILE in slp["text"] and slp["charts"] == ["Instructions", "Cycles"]
    scalar, packed, reduce = slp["cards"]
    assert scalar["top"] == packed["top"] == reduce["top"] and scalar["left"] < packed["left"] < reduce["left"]
    assert "chosen" in packed["text"] and "popcnt" in packed["text"] and "popcnt" not in scalar["text"]
    assert packed["bar"] / scalar["bar"] == pytest.approx(4 / 39, abs=0.02)
    assert len({card["left"] for card in narrow["cards"]}) == 1

    assert compare["charts"] == ["gfx1201", "Instructions", "Cycles"] and "chosen" in compare["cards"][0]["text"]
    assert {"Operations, by LLVM", "Whole reductions, by costmodel", "reduce.add of i1"} <= set(audit["charts"])
    assert "LLVM's choice" in audit["cards"][0]["text"] and "v_bcnt" in audit["cards"][0]["text"]


def test_pages_with_little_to_show(cli, saved):
    empty = saved("empty.ll", "define void @f() {\n  ret void\n}\n")
    assert "No reductions." in cli("slp", empty, "-t", "x86", "--format", "html").out
    assert "predicted instructions" in cli("slp", PAIRS, "-t", "sfpu", "--format", "html").out
    assert cli("slp", PAIRS, empty, "-t", "x86", "--format", "html").out.count("<html") == 1
