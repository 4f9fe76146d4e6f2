"""The example kernels against plain Python, and the commands that count, run and draw them."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from costmodel.sfpu.mandelbrot import reference_counts

INT_MIN = -(2**31)


@pytest.mark.parametrize("architecture", ["wormhole", "blackhole"])
def test_gcd(execute, kernels, architecture):
    edges = [0, 1, -1, 2, 3, 6, INT_MIN, INT_MIN + 1, 2**31 - 1, 2147483645, 2**30, -(2**30), 3 << 29, 96, -48, 5]
    random = np.random.default_rng(1)
    shared_twos = random.integers(-(2**15), 2**15, (2, 2048)) << random.integers(0, 16, (2, 2048))
    a, b = np.hstack(
        [np.reshape(np.meshgrid(edges, edges), (2, -1)), random.integers(INT_MIN, 2**31, (2, 2048)), shared_twos]
    )
    text = (kernels / "gcd.sfpu").read_text()
    machine = execute(text, architecture, len(a) // 32, L0=a.reshape(-1, 32), L1=b.reshape(-1, 32))
    assert machine[1].ravel().tolist() == list(map(math.gcd, a.tolist(), b.tolist()))


def test_the_worst_pair_needs_all_thirty_steps(execute, kernels):
    machine = execute((kernels / "gcd.sfpu").read_text(), definitions={"STEPS": 29}, L0=2147483645, L1=3)
    assert machine[1][0, 0] != 1


def test_the_i1_reductions(execute, kernels):
    random = np.random.default_rng(2)
    values = random.integers(-1, 2, (8, 50, 32))
    values[:, 0], values[:, 1] = 0, -1
    registers = {f"L{n}": values[n] for n in range(8)}

    def run(name, **changes):
        return execute((kernels / name).read_text(), vectors=50, **registers | changes)

    assert (run("count-in-lane.sfpu", L7=0)[7] == (values[:7] != 0).sum(axis=0)).all()
    assert (run("count-signs.sfpu")[0] == (values < 0).sum(axis=0)).all()
    assert (run("count-across-lanes.sfpu")[0][:, :8] == (values[0] != 0).sum(axis=1, keepdims=True)).all()


@pytest.mark.parametrize(
    ("name", "cycles", "innermost"),
    [
        ("gcd", 254, (7, 8)),
        ("count-in-lane", 3 * 7, (3, 3)),
        ("count-signs", 2 * 8 - 1, (1, 1)),
        ("count-across-lanes", 24, (2, 2)),
        ("mandelbrot-tuned", 4 + 32 * (7 + 64 * 9), (9, 9)),
        ("mandelbrot-direct", 32 * (7 + 64 * 20), (20, 20)),
    ],
)
def test_counts_on_both_chips(cli, kernels, name, cycles, innermost):
    result = cli("sfpu", "count", kernels / f"{name}.sfpu", "-t", "all", "--check", "--format", "json")
    assert result.status == 0
    assert {each["target"]: each["cycles"] for each in result.json} == {"wormhole": cycles, "blackhole": cycles}
    assert all((each["loops"][-1]["instructions"], each["loops"][-1]["cycles"]) == innermost for each in result.json)


def test_the_reference_on_points_worked_by_hand():
    real, imaginary = np.float32([0, 2, 1, 0.5, -1, 0]), np.float32([0, 0, 0, 0, 0, 1.5])
    assert reference_counts(real, imaginary, 10).tolist() == [10, 0, 1, 4, 10, 1]


@pytest.mark.parametrize("coordinates", ["dst", "lane-id"])
@pytest.mark.parametrize("kernel", ["tuned", "direct"])
def test_render(cli, kernels, tmp_path, kernel, coordinates):
    options = ["--size", "1100x8", "--iterations", 8, "--region", -2, 1, 0, 1.5, "--coordinates", coordinates]
    listing = kernels / f"mandelbrot-{kernel}.sfpu"
    result = cli("sfpu", "render", listing, *options, "-o", tmp_path / "m.png", "--check", "--format", "json")
    assert result.status == 0
    assert result.json["image"]["matching"] >= 0.999 * 8800
    with Image.open(tmp_path / "m.png") as picture:
        assert picture.size == (1100, 8)
        assert picture.getpixel((733, 7)) == (0, 0, 0) != picture.getpixel((733, 0))  # Near 0, and near 1.3i.


def test_render_notices_a_kernel_that_ignores_the_interleave(cli, kernels, tmp_path):
    text = (kernels / "mandelbrot-tuned.sfpu").read_text().replace("64 * (vector / 2) + vector % 2", "32 * vector")
    (tmp_path / "k.sfpu").write_text(text)
    options = ["--size", "1024x4", "--iterations", 6, "--coordinates", "lane-id", "--format", "json"]
    assert (
        cli("sfpu", "render", tmp_path / "k.sfpu", *options, "-o", tmp_path / "m.png").json["image"]["matching"] < 4050
    )


@pytest.mark.parametrize(
    ("options", "cycles"),
    [
        (["--elements", 1], 32 * 254),
        (["--elements", 1024 * 1024, "--cores", 56], 19 * 32 * 254),
        (["--elements", 2048 * 2048, "--cores", 56, "--row-length", 2048], 37 * 64 * 254),
        (["--elements", 1500 * 10, "--cores", 3, "--row-length", 1500], 4 * 64 * 254),
        (["--elements", 2048, "--elements-per-run", 256], 8 * 254),
    ],
)
def test_the_busiest_core_sets_the_time(cli, kernels, options, cycles):
    result = cli("sfpu", "project", kernels / "gcd.sfpu", "-t", "blackhole", *options, "--format", "json")
    assert result.json["projection"]["cycles"] == cycles
    assert result.json["projection"]["seconds"] == pytest.approx(cycles / 1.35e9)


def run_with(cli, tmp_path, listing, registers, *options):
    (tmp_path / "k.sfpu").write_text(listing)
    (tmp_path / "in.json").write_text(registers)
    return cli("sfpu", "run", tmp_path / "k.sfpu", "--registers", tmp_path / "in.json", "--format", "json", *options)


def test_run_takes_words_in_several_forms_and_many_vectors(cli, tmp_path):
    given = {"L0": list(range(32 * 600)), "l1": -1, "L2": "0x10", "L3": "1.5f", "L12": 7}
    registers = run_with(cli, tmp_path, "sfpiadd L0, L12, 4", json.dumps(given)).json["registers"]
    assert list(registers) == [f"L{n}" for n in range(8)]
    assert registers["L0"] == list(range(7, 32 * 600 + 7))
    assert [set(registers[f"L{n}"]) for n in range(1, 5)] == [{2**32 - 1}, {16}, {0x3FC0_0000}, {0}]


def test_run_moves_through_dst_by_the_address_mode(cli, tmp_path):
    listing = ".rept 2\nsfpload L0, 0, 4\nsfpiadd L0, L0, 4\nsfpstore L0, 0, 4, 2\n.endr"
    result = run_with(cli, tmp_path, listing, json.dumps({"Dst": list(range(64))}), "--address-mode", "2=2")
    assert result.json["dst"] == list(range(0, 128, 2))


@pytest.mark.parametrize(
    ("registers", "cause"),
    [
        ('{\n"L0": [1, 2]}', "has 2 values"),
        ('{\n"L9": 1}', "cannot be set"),
        ('{"L0": 1,\n"L0": 2}', "given twice"),
        ('{\n"L0": 5.0}', '"1.5f"'),
        ('{\n"L0": 4294967296}', "4294967296 at position 0"),
        ('{\n"L0": true}', "true at position 0"),
        ('{\n"L0": {}}', "at position 0"),
        ('{\n"L0" 1}', "not JSON"),
    ],
)
def test_bad_registers(cli, tmp_path, registers, cause):
    result = run_with(cli, tmp_path, "sfpnop", registers)
    assert result.status == 2
    assert "in.json:2: error: " in result.err and cause in result.err


def test_check_fails_until_the_listing_is_fixed(cli, kernels, tmp_path):
    original, fixed = kernels / "horner.h", tmp_path / "fixed.h"
    assert [cli("sfpu", "count", original, *options).status for options in ([], ["--check"])] == [0, 1]
    assert cli("sfpu", "count", original, "--fix", fixed, "--check").status == 0
    assert cli("sfpu", "count", original, "--fix").out == fixed.read_text()
    kept = [[line for line in path.read_text().split("\n") if "TTI_SFPNOP" not in line] for path in (original, fixed)]
    assert kept[0] == kept[1]


def test_fix_does_not_overwrite_a_source_that_it_cannot_edit(cli, tmp_path):
    path, text = tmp_path / "k.h", "TTI_SFPMUL(0, 0, 9, 0, 0); TTI_SFPMOV(0, 0, 1, 0); // mine"
    path.write_text(text)
    assert cli("sfpu", "count", path, "--fix", path).status == 2
    assert path.read_text() == text


def test_an_empty_file_does_not_pass_the_check(cli, tmp_path):
    (tmp_path / "k.sfpu").write_text("\n")
    assert cli("sfpu", "count", tmp_path / "k.sfpu", "--check").status == 2


def test_a_misspelt_instruction_in_a_target_file(cli, kernels, tmp_path):
    (tmp_path / "t.yaml").write_text("format: 1\nextends: wormhole\nsfpu:\n  timing:\n    SFPSWOP: {latency: 3}\n")
    result = cli("sfpu", "count", kernels / "gcd.sfpu", "-t", tmp_path / "t.yaml")
    assert result.status == 2
    assert "t.yaml:5: error: 'SFPSWOP' is not an SFPU instruction" in result.err


def test_counting_does_not_import_numpy(kernels):
    script = "import sys; from costmodel.cli.main import main; sys.exit(main(sys.argv[1:]) or 'numpy' in sys.modules)"
    command = [sys.executable, "-c", script, "sfpu", "count", kernels / "gcd.sfpu"]
    assert subprocess.run(command, capture_output=True).returncode == 0
