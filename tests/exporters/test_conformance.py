"""What every row of the table of targets must do, and how little a new row takes."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from corpus.files import CASES
from tslint import lint
from tslint.catalogue import RULES
from tslint.core.targets import CAPTURES, TARGETS, Target
from tslint.dynamic.examining.examine import examine
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime import compare
from tslint.dynamic.targets.base import exporter_for

every_target = pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.runtimes] * bool(target.converters))
        for name, target in TARGETS.items()
    ],
)


@pytest.mark.parametrize("name", TARGETS)
def test_a_row_names_a_capture_that_has_rules(name):
    target = TARGETS[name]
    assert target.name == name and target.capture in CAPTURES
    assert TARGETS[target.capture].capture == target.capture
    assert exporter_for(name).target is target
    assert {code for code, rule in RULES.items() if name in rule.targets} == {
        code
        for code, rule in RULES.items()
        if target.capture in rule.captures and (target.own_kernels or not rule.needs_own_kernels)
    }


@every_target
def test_a_sound_model_is_ready_and_its_file_runs_on_its_own(lab, name):
    lab.write("return self.fc(x).relu()", "self.fc = nn.Linear(8, 3)")
    other, kept = Example((torch.randn(5, 4, 8),)), []

    def keep(bench, exported):
        artifact = exported.artifact
        path = Path(shutil.copytree(artifact.path.parent, lab.folder / "kept"), artifact.path.name)
        kept.extend((artifact, path, artifact.arrange(other), bench.eager(other)))
        return ()

    subject = lab.subject((2, 4, 8), (6, 4, 8))
    (outcome,) = examine(subject, lab.settings(targets=(name,), probes=0), hooks=[keep]).outcomes
    assert (outcome.target, outcome.unchecked, len(outcome.inputs)) == (name, None, 2)
    assert all(fault.is_note for fault in outcome.faults)

    used, path, arguments, wanted = kept
    assert used.loaded is None
    artifact = exporter_for(name).runtime(TARGETS[name], path, lambda _: arguments)
    artifact.load()
    assert compare.difference(wanted, compare.leaves(artifact.run(other)), slack=10) is None
    artifact.close()
    with pytest.raises(ValueError, match="not loaded"):
        artifact.run(other)


@every_target
def test_a_fault_is_confirmed_at_its_line(lab, name):
    lab.write("scale = float(np.prod(x.shape[1:]))\nreturn x.sum(2) / scale")

    report = lab.report(lab.subject((2, 4, 8), (3, 4, 12)), targets=(name,), probes=0)

    (finding,) = (each for each in report.findings if each.fails_run)
    assert (finding.status, finding.targets) == ("confirmed", (name,))
    assert lab.line(finding.span).startswith("scale = ")
    assert [(model.target, model.verdict) for model in report.models] == [(name, "faulty")]


@pytest.fixture
def made_up(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    row = Target("made-up", "export", "made_up_target", "pt2", "the exported program")
    monkeypatch.setitem(TARGETS, row.name, row)
    return row.name


def as_for_export(finding):
    evidence = tuple(replace(each, target="export") for each in finding.evidence)
    return replace(finding, targets=("export",), evidence=evidence)


def test_a_new_row_gets_the_findings_and_fixes_of_its_capture(made_up):
    export, new = (
        lint(CASES, target=name, isolated=True, cache=False, jobs=1).findings
        for name in ("export", made_up)
    )

    assert len(export) > 40 and any(finding.fix for finding in export)
    assert {finding.targets for finding in new} == {(made_up,)}
    assert tuple(map(as_for_export, new)) == export


def test_a_new_row_gets_the_proofs_of_its_capture(lab, made_up):
    lab.write("if x.shape[2] > 10:\n    x = x * 2\nreturn x / len(x)")
    subject = lab.subject((2, 4, 8), (3, 4, 12))

    export, new = (lab.report(subject, targets=(name,), probes=0) for name in ("export", made_up))

    assert [each.status for each in export.findings] == ["confirmed"] * 2
    assert tuple(map(as_for_export, new.findings)) == export.findings
