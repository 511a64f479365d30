"""The models that were run, each with its verdict and what that verdict rests on."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tslint.core.escaping import inert
from tslint.core.files import display_path
from tslint.core.report import DimRange, ModelResult, Report
from tslint.core.targets import in_order
from tslint.output.text import Line, cell_width, counted, place, prose
from tslint.output.view import View

VERDICT_STYLES = {"ready": "bold green", "faulty": "bold red", "unchecked": "bold yellow"}
_MOST_PLACES = 3
_COLUMN = len("unchecked  ")


def model_lines(report: Report, view: View) -> Iterator[Line]:
    by_name: dict[str, list[ModelResult]] = {}
    runs = Counter((model.name, model.target) for model in report.models)
    for model in report.models:
        name = model.name
        if runs[name, model.target] > 1 and model.artifact:  # One model, and several of its files.
            name += f" ({display_path(model.artifact, view.base)})"
        by_name.setdefault(name, []).append(model)
    several = len({model.target for model in report.models}) > 1
    for name, results in by_name.items():
        where = (f" ({conditions(results[0])})", "dim")
        verdict = results[0].verdict
        label = [] if several else [(verdict.ljust(_COLUMN), VERDICT_STYLES[verdict])]
        yield [*label, (name, "bold"), where]
        yield from _details(results, view)
    if several:
        yield []
        yield from _table(by_name, report, view)


def conditions(model: ModelResult) -> str:
    return f"simulated {model.device}" if model.simulated else model.device


def _details(results: Sequence[ModelResult], view: View) -> Iterator[Line]:
    """What holds for every target is said once."""
    targets_by_text: dict[str, list[str]] = {}
    for result in results:
        texts = (result.reason, _range(result), *result.remarks, *_places(result, view))
        for text in filter(None, texts):
            targets_by_text.setdefault(text, []).append(result.target)
    for text, targets in targets_by_text.items():
        label = "" if len(targets) >= len(results) else f"{', '.join(targets)}: "
        yield from prose([("    ", ""), (label, "bold")], text, view.width)
    for entry in dict.fromkeys(filter(None, (result.settings_entry for result in results))):
        yield from prose([("    ", "")], "to check it, complete this in the settings:", view.width)
        yield from ([(f"      {line}".rstrip(), "cyan")] for line in entry.strip().split("\n"))


def _places(model: ModelResult, view: View) -> Iterator[str]:
    from tslint.locate import is_installed  # A static run has no use for that package.

    untaken = [each.span for each in model.not_run if not each.is_switched_off]
    own = [place(span, view.base) for span in untaken if not is_installed(span.path)]
    if own:  # A library has many, which the JSON report lists.
        more = f" and {len(untaken) - len(own[:_MOST_PLACES])} more"
        rest = more if len(untaken) > len(own[:_MOST_PLACES]) else ""
        yield f"no input took the branch at {', '.join(own[:_MOST_PLACES])}{rest}"
    if model.artifact:
        again = f", made again by {display_path(model.recipe, view.base)}" if model.recipe else ""
        yield f"file: {display_path(model.artifact, view.base)}{again}"


def _range(model: ModelResult) -> str | None:
    if not model.inputs:
        return None
    if not model.valid_for or not model.valid_for.dims:
        shapes = {", ".join(each) or "no arguments" for each in model.inputs}
        return f"tried with {shapes.pop() if len(shapes) == 1 else counted(len(shapes), 'shape')}"
    limits = (*map(_limits, model.valid_for.dims), *model.valid_for.conditions)
    return f"{'valid for' if model.verdict == 'ready' else 'sizes within'} {', '.join(limits)}"


def _limits(dim: DimRange) -> str:
    """In the notation of `--dim`."""
    if dim.min == dim.max:
        return f"{dim.name}={dim.min}"
    step = f":{dim.step}" if dim.step > 1 else ""
    tried = f" (tried to {dim.largest_tried})" if dim.largest_tried not in (None, dim.max) else ""
    return f"{dim.name}={dim.min}..{dim.max or ''}{step}{tried}"


def _cell(model: ModelResult, report: Report) -> tuple[str, str]:
    """The verdict, or how many lines stand in the way. Suppressed ones cannot be counted."""
    lines = {
        (finding.span.path, finding.span.cell, finding.span.line)
        for finding in report.findings
        if finding.status == "confirmed" and finding.severity != "note"
        if any(
            (proof.model, proof.target) == (model.name, model.target) for proof in finding.evidence
        )
    }
    style = VERDICT_STYLES[model.verdict]
    if model.verdict != "faulty" or not lines:
        return model.verdict, style
    # An exporter that refuses a model stops there, so that nothing ran and more may follow.
    return counted(len(lines), "line") if model.inputs else f"{len(lines)}+ lines", style


def _table(by_name: dict[str, list[ModelResult]], report: Report, view: View) -> Iterator[Line]:
    targets = in_order(result.target for results in by_name.values() for result in results)
    first = max(cell_width(inert(name)) for name in (*by_name, "model")) + 2
    narrow = view.width is not None and first + _COLUMN * len(targets) > view.width
    if not narrow:
        heading = "model".ljust(first) + "".join(target.ljust(_COLUMN) for target in targets)
        yield [(heading.rstrip(), "bold")]
    for name, results in by_name.items():
        cells = {result.target: _cell(result, report) for result in results}
        if narrow:
            yield [(name, "bold")]
            yield from ([(f"    {target:<8}", ""), cell] for target, cell in cells.items())
            continue
        words = [cells.get(target, ("-", "")) for target in targets]
        row = [(word.ljust(_COLUMN), style) for word, style in words]
        row[-1] = (row[-1][0].rstrip(), row[-1][1])
        yield [(name + " " * (first - cell_width(inert(name))), ""), *row]
