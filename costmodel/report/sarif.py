"""The findings of `--check` as SARIF 2.1.0, which code hosts show beside the lines."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from urllib.parse import quote

from costmodel import __version__
from costmodel.ir.demangling import demangled
from costmodel.workflows.baseline import FINGERPRINT, Finding

_RULES = {
    "harmful-reduction": "A vectorized reduction costs more than scalar code",
    "improvable-reduction": "A reduction has a cheaper form",
    "improvable-loop": "A reduction loop has a faster plan than LLVM's",
}


def sarif_text(findings: Sequence[Finding], are_new: Sequence[bool] | None) -> str:
    """`are_new` is None without a baseline."""
    results = [_result(each) for each in findings]
    for result, is_new in zip(results, are_new or (), strict=False):
        result["baselineState"] = "new" if is_new else "unchanged"
    rules = [{"id": name, "shortDescription": {"text": text}} for name, text in _RULES.items()]
    run = {"tool": {"driver": {"name": "costmodel", "version": __version__, "rules": rules}}, "results": results}
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=1) + "\n"


def _result(finding: Finding) -> dict[str, object]:
    path = finding.relative_file
    physical: dict[str, object] = {
        "artifactLocation": {"uri": "file://" * os.path.isabs(path) + quote(os.fsencode(path))}
    }
    if finding.line:
        physical["region"] = {"startLine": finding.line} | ({"startColumn": finding.column} if finding.column else {})
    logical = {"fullyQualifiedName": demangled(finding.function), "decoratedName": finding.function, "kind": "function"}
    return {
        "ruleId": finding.rule,
        "level": "warning",
        "message": {"text": finding.message},
        "locations": [{"physicalLocation": physical, "logicalLocations": [logical]}],
        "partialFingerprints": {FINGERPRINT: finding.fingerprint},
    }
