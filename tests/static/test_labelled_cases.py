"""On both sets of labelled cases, the findings are the labels, and the reports do not drift."""

import json
import re

import pytest

from corpus import files
from tslint import lint
from tslint.core.targets import CAPTURES
from tslint.locate import span_at, statement_key
from tslint.output.json import render
from tslint.output.view import View

SETS = {"cases": files.CASES, "more_cases": files.MORE_CASES}


def test_the_judges_use_no_part_of_tslint():
    sources = {path.name: path.read_text() for path in files.CASES.parent.glob("*.py")}

    assert "oracle.py" in sources
    assert not [n for n, text in sources.items() if re.search(r"(from|import) tslint\b", text)]


@pytest.mark.parametrize("name", SETS)
def test_the_findings_under_trace_are_the_labels(name):
    labels = {
        (statement_key(span_at(path, number)), kind == "device")
        for path in files.find(SETS[name])
        for number, kind in files.labels(path)
    }

    findings = lint(SETS[name], target="trace", isolated=True, cache=False, jobs=1).findings

    assert len(labels) > 60
    assert {(statement_key(f.span), f.kind == "device") for f in findings if f.fails_run} == labels


@pytest.mark.parametrize("name", SETS)
def test_the_json_report_is_as_it_was(name, snapshot):
    """After a change that is meant, read the diff and pass `--snapshot-update`."""
    report = lint(SETS[name], target=CAPTURES, isolated=True, cache=False, jobs=1)

    document = json.loads(render(report, View(base=SETS[name])))

    findings = document.pop("findings")
    assert "\n".join(map(json.dumps, [document, *findings])) == snapshot
