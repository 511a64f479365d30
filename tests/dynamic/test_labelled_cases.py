"""From its first input alone, and with probes, each case gets the verdict of plain PyTorch."""

import warnings

import pytest
import torch

from corpus import export_truth, files
from tslint.catalogue import RULES
from tslint.dynamic.examining.examine import examine
from tslint.dynamic.records.example import Example
from tslint.locate import span_at, statement_key

CASES, MORE_CASES = files.find(files.CASES), files.find(files.MORE_CASES)
EVERY_CASE = CASES + MORE_CASES
SAMPLES = {
    "trace": CASES + MORE_CASES[::7],
    "export": EVERY_CASE[::14],
    "onnx": EVERY_CASE[7::14],
}

# Sound on their own inputs, but the probes find another that fails. The oracle must agree on it.
WITNESSES = {
    "export-clean_bert_mask_always_applied": (torch.ones(1, 3).long(), torch.ones(1, 1).long()),
    "export-clean_gpt_offset_fresh_sum": (torch.ones(1, 1).long(), torch.ones(1, 33, 6)),
    "export-data_tolist_lengths": (torch.ones(1, 1, 8), torch.tensor([1])),
    "export-device_nerf_last_interval": (torch.linspace(-9, 9, 12).view(4, 3), torch.ones(4, 1)),
    "export-shape_gpt_offset_alias": (torch.ones(1, 1).long(), torch.ones(1, 33, 6)),
    "export-shape_tensor_of_sizes": (torch.ones(1, 3, 2, 2), torch.ones(1, 1, 1)),
    "onnx-data_item_peak_normalise": (torch.zeros(1, 1, 32),),
    "onnx-data_tolist_lengths": (torch.ones(1, 1, 8), torch.tensor([1])),
    "onnx-shape_adaptive_pool_to_video": (torch.ones(1, 5, 1), torch.ones(1, 7, 4)),
}

TSLINT_IS_WRONG = {
    "trace-branch_no_detections_early_exit": "unchecked: no probe lifts a score over the threshold",
    "export-device_nerf_last_interval": "faulty, but with no line to blame",
}


def row_name(target, path):
    return f"{target}-{path.stem}"


def cases_under(*targets):
    def marks(target, path):
        if path not in SAMPLES[target]:
            yield pytest.mark.corpus
        if reason := TSLINT_IS_WRONG.get(row_name(target, path)):
            yield pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)

    rows = [
        pytest.param(target, path, id=row_name(target, path), marks=[*marks(target, path)])
        for target in targets
        for path in EVERY_CASE
    ]
    return pytest.mark.parametrize(("target", "path"), rows)


def from_first_input(lab, path):
    case = lab.load(path)
    torch.manual_seed(0)
    return lab.subject(Example(case.inputs()[0]), build=case.build)


def judged(path, target, *more_inputs):
    """The verdict of plain PyTorch, and the reason for it."""
    case = export_truth.load(path)
    listed = case.inputs
    case.inputs = lambda: [*listed(), *more_inputs]
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return export_truth.judge(case, target)


@cases_under("trace")
def test_a_trace_is_blamed_at_the_labels_and_nowhere_else(target, path, lab):
    subject = from_first_input(lab, path)

    (outcome,) = examine(subject, lab.settings(targets=(target,), device="cuda")).outcomes

    labels = {(statement_key(span_at(path, n)), kind == "device") for n, kind in files.labels(path)}
    found = {(statement_key(f.span), RULES[f.code].kind == "device") for f in outcome.faults}
    assert (found, outcome.unchecked) == (labels, None)


@cases_under("export", "onnx")
def test_the_verdict_is_that_of_plain_pytorch(target, path, lab):
    verdict, reason = judged(path, target)
    if witness := WITNESSES.get(row_name(target, path)):
        assert verdict == "ready", f"it needs no witness: {reason}"
        verdict, reason = judged(path, target, witness)

    report = lab.report(from_first_input(lab, path), targets=(target,))

    (model,) = report.models
    faults = [f for f in report.findings if f.status == "confirmed" and f.fails_run]
    said = [(f.code, f.span.line, f.message, f.evidence) for f in faults]
    assert (model.verdict, report.errors) == (verdict, ()), f"{reason}; {model.reason}; {said}"
    # What tslint cannot place, it puts at the model's `def forward`.
    blamed = [lab.line(fault.span) for fault in faults if fault.span.path == path]
    assert any(not line.startswith("def ") for line in blamed) == (verdict == "faulty"), said
