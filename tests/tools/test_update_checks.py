"""Real lit and filecheck judge what the script writes. `cat` stands for the commands under test."""

import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import update_checks
from lit_files import prefix_problems, read_runs

FUNCTIONS = """
; A comment that stays.
define void @same() {
  ret void
}

define void @"not same"(i32 %a,
                        i32 %b) {
  ret void
}
"""


def listing(same, other):
    return "".join(
        f"Printing analysis 'Cost Model Analysis' for function '{name}':\n"
        f"Cost Model: Found an estimated cost of {cost} for instruction:   ret void\n"
        for name, cost in [("same", same), ("not same", other)]
    )


class Suite:
    def __init__(self, folder):
        self.folder = folder
        self.test = folder / "case.ll"
        shutil.copy(Path(__file__).parents[2] / "irtests/lit.cfg.py", folder)

    def outputs(self, **texts):
        for name, text in texts.items():
            (self.folder / name).write_text(text)

    def update(self, text, *flags):
        self.test.write_text(text)
        assert update_checks.main([str(self.test), *flags]) == 0
        updated = self.test.read_text()
        assert prefix_problems(updated) == []
        assert update_checks.regenerate(self.test, set()) == updated
        return updated

    def passes(self):
        lit = Path(sysconfig.get_path("scripts"), "lit")
        return subprocess.run([lit, f"-Dout={self.folder}/out", self.test], capture_output=True).returncode == 0


@pytest.fixture
def suite(tmp_path):
    return Suite(tmp_path)


def prefixes(text):
    return [run.prefixes for run in read_runs(text.split("\n"))]


def test_functions_that_agree_share_a_prefix(suite):
    suite.outputs(a=listing(1, 2), b=listing(1, 3))
    text = suite.update(
        "; RUN: cat %S/a | filecheck %s --check-prefixes=ALL,A\n"
        "; RUN: cat %S/b \\\n; RUN:   | filecheck %s --check-prefixes=ALL,B\n" + FUNCTIONS
    )
    assert "; A comment that stays.\ndefine void @same() {\n; ALL-LABEL: function 'same':\n" in text
    assert "i32 %b) {\n; A-LABEL: function 'not same':\n; A-NEXT: Cost Model: Found an estimated cost of 2 " in text
    assert text.count("-LABEL") == 3
    assert suite.passes()
    suite.outputs(b=listing(1, 30))
    assert not suite.passes()


def test_prefixes_are_added_and_dropped_as_outputs_part_and_meet(suite):
    suite.outputs(a=listing(1, 2), b=listing(1, 3))
    text = suite.update("; RUN: cat %S/a | filecheck %s\n; RUN: cat %S/b | filecheck %s\n" + FUNCTIONS)
    assert prefixes(text) == [["CHECK", "OUT"], ["CHECK", "OUT-2"]]
    suite.outputs(b=listing(1, 2))
    text = suite.update(text)
    assert prefixes(text) == [["CHECK"], ["CHECK"]]
    assert "OUT" not in text


def test_separate_prefixes_that_agree_are_merged(suite):
    suite.outputs(a="one\n")
    text = suite.update(
        "# RUN: cat %S/a | filecheck %s --check-prefix=A\n# RUN: cat %S/a | filecheck %s --check-prefix B"
    )
    assert prefixes(text) == [["CHECK"], ["CHECK"]]
    assert text.count("one") == 1


def test_other_output_is_checked_whole_and_literally(suite):
    output = f"{suite.folder}/a: [[x]] {{{{y}}}}\n\n; RUN: false\n; CHECK-NEXT: z\n  total   1\n"
    suite.outputs(a=output)
    text = suite.update("; RUN: cp %S/a %t\n; RUN: cat %t | filecheck %s\n" + FUNCTIONS)
    assert str(suite.folder) not in text
    assert suite.passes()
    for changed in (output.replace("total   1", "total   12"), output + "more\n"):
        suite.outputs(a=changed)
        assert not suite.passes()


def test_a_listing_for_several_targets_is_checked_whole(suite):
    suite.outputs(a=listing(1, 2) + listing(3, 4))
    assert "-LABEL" not in suite.update("; RUN: cat %S/a | filecheck %s\n" + FUNCTIONS)


def test_kept_prefixes_stay_and_are_remembered(suite):
    suite.outputs(a="one\n")
    by_hand = "; RUN: not cat %S/none 2>&1 | filecheck %s --check-prefix=ERR\n; ERR: No such file\n"
    assert by_hand in suite.update("; RUN: cat %S/a | filecheck %s\n" + by_hand, "--keep", "ERR")


def test_a_folder_means_only_its_generated_tests(suite):
    suite.outputs(a="one\n", **{"by_hand.ll": "; RUN: cat %S/a | filecheck %s\n; CHECK: o\n"})
    suite.update("; RUN: cat %S/a | filecheck %s\n")
    suite.outputs(a="two\n")
    assert update_checks.main([str(suite.folder)]) == 0
    assert "; CHECK: two" in suite.test.read_text()
    assert (suite.folder / "by_hand.ll").read_text().endswith("; CHECK: o\n")


@pytest.mark.parametrize(
    ("run", "message"),
    [("false | filecheck %s", "1: error: this RUN line failed"), ("true | filecheck %s", "prints nothing")],
)
def test_a_failure_leaves_the_file_alone(suite, capsys, run, message):
    suite.test.write_text(text := f"; RUN: {run}\n; CHECK: old\n")
    assert update_checks.main([str(suite.test)]) == 2
    assert message in capsys.readouterr().err
    assert suite.test.read_text() == text


@pytest.mark.parametrize(
    ("flags", "body", "problem"),
    [
        ("--check-prefixes=A,B", "; A: x", "line 1: the prefix B has no directive"),
        ("", "; CHECK: x\n; CHECK-NXET: y", "line 3: no RUN line has the prefix CHECK-NXET"),
        ("", "; CHECK: x\n; OLD-NEXT: y", "line 3: no RUN line has the prefix OLD"),
        ("", "; CHECK: x\n; CHECK-NEXT y", "line 3: CHECK-NEXT has no colon"),
        ("--check-prefix=A --check-prefix=B", "; A: x\n; B: y", "line 1: filecheck keeps only the last list"),
    ],
)
def test_checks_that_would_be_ignored_are_found(flags, body, problem):
    (found,) = prefix_problems(f"; RUN: true | filecheck %s {flags}\n{body}\n; NOTE: fine\nentry:\nEXIT:\n")
    assert found.startswith(problem)
