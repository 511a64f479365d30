"""Turns into notes the hazards that `fixed-shapes` and `fixed-device` rule out."""

from collections.abc import Sequence
from dataclasses import replace

from tslint.catalogue import RULES, device, shape
from tslint.core.finding import Finding
from tslint.core.report import ModelResult, Report
from tslint.core.settings import Settings


def rule_out(report: Report, settings: Settings) -> Report:
    findings = tuple(_judged(finding, settings) for finding in report.findings)
    models = tuple(_verdict(model, findings) for model in report.models)
    return replace(report, findings=findings, models=models)


def _judged(finding: Finding, settings: Settings) -> Finding:
    reason = finding.ruled_out
    if reason is None and settings.fixed_shapes and _needs_another_size(finding):
        reason = "fixed-shapes"
    if reason is None and settings.fixed_device and _needs_another_device(finding):
        reason = "fixed-device"
    return finding if reason is None else replace(finding, severity="note", ruled_out=reason)


def _needs_another_size(finding: Finding) -> bool:
    if not RULES[finding.code].needs_other_size or finding.follows_values:
        return False
    if finding.status == "confirmed":
        return all(each.failed_with != each.traced_with for each in finding.evidence)
    # An aliased update gives a wrong size even for the traced input.
    return finding.severity != "error" and finding.code != shape.ALIASED_SIZE_UPDATE.code


def _needs_another_device(finding: Finding) -> bool:
    if finding.kind != "device" or finding.mixes_devices:
        return False
    return finding.status == "confirmed" or finding.code != device.TENSOR_WITHOUT_DEVICE.code


def _verdict(model: ModelResult, findings: Sequence[Finding]) -> ModelResult:
    """A model whose every fault is ruled out is ready, and says on what condition."""
    if model.verdict != "faulty":
        return model
    faults = [
        finding
        for finding in findings
        if finding.status == "confirmed"
        and any(
            (each.model, each.target) == (model.name, model.target) for each in finding.evidence
        )
    ]
    reasons = sorted({finding.ruled_out for finding in faults if finding.ruled_out})
    if not reasons or any(finding.fails_run for finding in faults):
        return model
    if model.reason:
        return replace(model, verdict="unchecked")  # The rest of it could not be checked.
    remark = f"ready only because its faults are ruled out: {', '.join(reasons)}"
    return replace(model, verdict="ready", remarks=(*model.remarks, remark))
