"""The two points at which an examination meets the file that ships."""

from dataclasses import replace
from typing import Any

from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.examining.comparison import Comparison
from tslint.dynamic.files.exporter import FileExporter
from tslint.dynamic.files.saving.saving import handed_over
from tslint.dynamic.records.artifact import Exported
from tslint.dynamic.records.results import Outcome
from tslint.dynamic.runtime import inputs
from tslint.dynamic.targets.base import Exporter, exporter_for


def source_of_file(bench: Bench, target: str) -> Exporter[Any]:
    own, file = exporter_for(target), bench.subject.file
    return FileExporter(own, bench, file) if file else own


def finished(bench: Bench, exported: Exported, comparison: Comparison, outcome: Outcome) -> Outcome:
    if bench.subject.file:
        refused = {each.example for each in comparison.mismatches if each.error}
        taken = {inputs.describe(each) for each in comparison.tried if each not in refused}
        outcome = replace(outcome, inputs=tuple(filter(taken.__contains__, outcome.inputs)))
    if bench.settings.save:
        return handed_over(bench, exported, comparison.matches, outcome)
    return outcome
