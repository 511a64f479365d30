"""The last lines of a report: what was found, what was hidden and what was not looked at."""

from collections import Counter
from collections.abc import Iterator

from tslint.core.report import Report, left_open
from tslint.output.text import Line, counted, place, prose
from tslint.output.urgency import where_to_start
from tslint.output.view import View

_MOST_REASONS = 3


def summary_lines(report: Report, view: View) -> Iterator[Line]:
    for sentence in (*fix_sentences(report, view), *report.remarks):
        yield from prose([], sentence, view.width)
    style = ("bold green", "bold", "bold red")[report.exit_code]
    yield from prose([], f"{_found(report)} {_analysed(report)}", view.width, style)
    for text in (_models(report), _hidden(report, view), _fixable(report), _limits(report)):
        if text:
            yield from prose([], text, view.width)
    for text in where_to_start(report.findings, view):
        yield from prose([], text, view.width)


def totals(report: Report) -> dict[str, int]:
    live = Counter(finding.severity for finding in report.findings if finding.is_live)
    refuted = sum(finding.status == "refuted" for finding in report.findings)
    return {
        "files": report.files,
        "modules": len(report.modules),
        "errors": live["error"],
        "warnings": live["warning"],
        "notes": live["note"],
        "refuted": refuted,
        "ruled_out": len(report.findings) - live.total() - refuted,
        "suppressed": report.suppressed,
        "baselined": report.baselined,
        "fixed": sum(fix.applied for fix in report.fixes),
    }


def fix_sentences(report: Report, view: View, verb: str = "Applied") -> Iterator[str]:
    for each in report.unfixed:
        if each.why_no_fix and each.is_live:
            yield f"No fix: {each.code} at {place(each.span, view.base)}: {each.why_no_fix}"
    for fix in report.fixes:
        if fix.proven and fix.applied:
            yield f"Proven: {fix.code} at {place(fix.span, view.base)}: {fix.message}"
        elif not fix.applied:
            yield f"Not fixed: {fix.code} at {place(fix.span, view.base)}: {fix.reason}"
    if applied := [fix for fix in report.fixes if fix.applied]:
        files = counted(len({fix.span.path for fix in applied}), "file")
        yield f"{verb} {counted(len(applied), 'fix', 'fixes')} in {files}."


def _found(report: Report) -> str:
    total = totals(report)
    parts = [counted(total[f"{w}s"], w) for w in ("error", "warning", "note") if total[f"{w}s"]]
    if report.errors:
        return f"The run is incomplete; it found {', '.join(parts) or 'nothing so far'}."
    confirmed = sum(each.status == "confirmed" and each.is_live for each in report.findings)
    proof = f" ({confirmed} confirmed)" if confirmed else ""
    if parts:
        return f"Found {', '.join(parts)}{proof}."
    unchecked = any(model.verdict == "unchecked" for model in report.models)
    return "No findings in what could be checked." if unchecked else "No findings."


def _analysed(report: Report) -> str:
    targets = f" for {', '.join(report.targets)}" if report.targets else ""
    if report.models and not report.files:
        return f"Checked{targets}, with no source files analysed."
    return (
        f"Analysed {counted(report.files, 'file')} "
        f"and {counted(len(report.modules), 'module')}{targets}."
    )


def _models(report: Report) -> str | None:
    if not report.models:
        return None
    verdicts = Counter(model.verdict for model in report.models)
    parts = [
        f"{verdicts[each]} {each}" for each in ("ready", "faulty", "unchecked") if verdicts[each]
    ]
    if doubted := sum(bool(left_open(report, model)) for model in report.models):
        parts[0] += f" ({doubted} with findings left open)"
    several = len({model.target for model in report.models}) > 1
    simulated = any(model.simulated for model in report.models)
    label = "Verdicts" if several else "Models"
    return f"{label}: {', '.join(parts)}." + " The GPU was simulated." * simulated


def _hidden(report: Report, view: View) -> str | None:
    total = totals(report)
    ruled_out = Counter(each.ruled_out for each in report.findings if each.status != "refuted")
    ruled_out.pop(None, None)
    if len(ruled_out) > _MOST_REASONS:
        ruled_out = Counter({"the JSON format says why": ruled_out.total()})
    counts = [
        (0 if view.show_refuted else total["refuted"], "refuted (--show-refuted)"),
        *((number, f"ruled out ({why})") for why, number in ruled_out.items()),
        (report.suppressed, "suppressed"),
        (report.baselined, "in the baseline"),
    ]
    parts = [f"{number} {what}" for number, what in counts if number]
    shown = f"{total['refuted']} refuted. " if view.show_refuted and total["refuted"] else ""
    return (shown + (f"Not listed: {', '.join(parts)}." if parts else "")).strip()


def _fixable(report: Report) -> str | None:
    refused = {(fix.code, fix.span.path) for fix in report.fixes if not fix.applied}
    fixes = Counter(
        each.fix.safe
        for each in report.findings
        if each.fix and each.is_live and (each.code, each.span.path) not in refused
    )
    flags = {True: "--fix", False: "--fix --unsafe-fixes"}
    parts = [f"{fixes[safe]} with {flag}" for safe, flag in flags.items() if fixes[safe]]
    return f"Fixable: {', '.join(parts)}." if parts else None


def _limits(report: Report) -> str | None:
    if report.models or report.errors:
        return None
    if not report.files:
        return "No file was checked: look at the paths, `exclude` and .gitignore."
    return (
        "No model was run; --dynamic confirms findings and finds more." if report.modules else None
    )
