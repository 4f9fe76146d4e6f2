"""The manual's commands and Python sessions print what it says, and its links lead somewhere."""

import doctest
import importlib
import re
from difflib import unified_diff

import pytest

from costmodel.cli.main import COMMANDS, Parser
from update_docs import ROOT, Workspace, examples, hidden_failure, matches, pages, refreshed, update

PYTHON_BLOCK = re.compile(r"(?ms)^```python\n(.*?)^```")


def pages_with(sign):
    return pytest.mark.parametrize("page", [page for page in pages() if sign in page.read_text()], ids=lambda p: p.name)


@pages_with("```console")
def test_commands(page, tmp_path):
    workspace, problems = Workspace(tmp_path), []
    missing, unwritten = set(), set()
    for example in examples(page.read_text()):
        outputs = set(re.findall(r"\bout/[\w.-]+", example.command))
        if example.missing_tools or outputs & unwritten or (missing and "$?" in example.command):
            missing.update(example.missing_tools)
            unwritten |= outputs
            continue
        printed = workspace.run(example.command)
        place = f"{page.name}:{example.line}: $ {example.command}"
        if hidden_failure(example.shown, workspace.status):
            problems += [place, f"exit status {workspace.status}", *printed[-10:]]
        elif not matches(example.shown, printed):
            now = refreshed(example.shown, printed)
            problems += [place, *unified_diff(example.shown, now, "shown", "printed", lineterm="")]
    if problems:
        pytest.fail("\n".join([*problems, "If the new output is right, run tools/update_docs.py."]), pytrace=False)
    if missing:
        pytest.skip(f"some commands need {', '.join(sorted(missing))}; the others passed")


def test_python_sessions(tmp_path, monkeypatch):
    monkeypatch.chdir(Workspace(tmp_path).folder)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for page in pages():
        session = "\n".join(block for block in PYTHON_BLOCK.findall(page.read_text()) if ">>>" in block)
        runner.run(doctest.DocTestParser().get_doctest(session, {}, page.name, str(page), 0))
    assert not runner.failures


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pages_with("](")
def test_links(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        assert not anchor or anchor in anchors(linked), f"{path}#{anchor}"


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("a b c d", True),
        ("a b c", False),
        ("...", True),
        ("a ... d", True),
        ("a b ... c d", True),
        ("... b ...", True),
        ("b ...", False),
        ("... c", False),
        ("... c ... b ...", False),
        ("a b c ... c d", False),
    ],
)
def test_elision(shown, expected):
    assert matches(shown.split(), ["a", "b", "c", "d"]) is expected


def test_a_page_is_rewritten_from_real_runs(tmp_path):
    template = (
        "```sh\n$ false\n```\n```console\n$ echo one; \\\n  false\n{}$ echo $?\n{}$ seq 98 120\n...\n{}...\n```\n"
    )
    page = tmp_path / "page.md"
    page.write_text(template.format("", "0\n", "1107\n"))
    assert update(page) == 3
    assert page.read_text() == template.format("one\n", "1\n", "107\n")
    assert update(page) == 0


def test_a_failing_command_is_not_written_into_the_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```console\n$ costmodel nope\n...\n```\n")
    with pytest.raises(SystemExit, match=r"page\.md:2: the command fails"):
        update(page)


def options_of(parser):
    for action in parser._actions:
        if isinstance(action.choices, dict) and not action.option_strings:
            for name, subparser in action.choices.items():
                yield [name]
                yield from options_of(subparser)
        elif action.option_strings and action.dest != "level":
            yield action.option_strings


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_list_of_commands(command):
    parser = Parser()
    importlib.import_module(f"costmodel.cli.{command}").configure(parser)
    shared, *sections = re.split(r"(?m)^## (?=[a-z])", (ROOT / "docs/commands.md").read_text())
    text = shared + next(section for section in sections if section.startswith(command))
    assert not [names for names in options_of(parser) if not any(re.search(f"`{name}[ `]", text) for name in names)]
