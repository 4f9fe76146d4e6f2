"""The count of eight compared pairs is decided as real code would have it, on every LLVM target."""

import pytest

from costmodel.tables.loading import all_targets

TARGETS = ",".join(target.name for target in all_targets(variants=True) if target.spec.llvm)


@pytest.mark.parametrize(("kind", "referee"), [("code-size", "measured"), ("throughput", "measured_cycles")])
def test_the_choice_is_the_really_cheaper_form(cli, llvm_tool, kind, referee):
    llvm_tool("llvm-mca")
    results = cli("compare", "count", "v8i32", "-t", TARGETS, "--cost-kind", kind, "--verify", "--format", "json").json
    sites = {result["target"]: result["reductions"][0] for result in results}
    really = {
        name: min(("scalar", "packed"), key=lambda form: site["forms"][form][referee]) for name, site in sites.items()
    }
    assert {name: site["choice"] for name, site in sites.items()} == really
    assert (really["gfx1201"], really["cortex-m55"], really["x86-64-v3"]) == ("scalar", "scalar", "packed")
