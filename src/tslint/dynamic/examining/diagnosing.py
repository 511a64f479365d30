"""Finds the faults behind a comparison's mismatches."""

from dataclasses import replace
from typing import Any

from tslint.catalogue.data import OUTPUT_MISMATCH
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.examining.comparison import Comparison
from tslint.dynamic.judging import state
from tslint.dynamic.records.artifact import Diagnosis, Explanation, Exported
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import inputs
from tslint.dynamic.targets.base import Exporter


def diagnosed(
    bench: Bench, exporter: Exporter[Any], exported: Exported, comparison: Comparison
) -> tuple[list[Fault], Diagnosis]:
    """All faults so far: the export's own, those of state and chance, and the exporter's blame."""
    mismatches = sorted(
        comparison.mismatches,
        key=lambda found: (found.reinitialised, inputs.elements(found.example)),
    )
    fails_own_example = any(found.example is exported.example for found in mismatches)
    faults = state.randomness_faults(bench, exported, suspect=fails_own_example)
    of_state = (state.state_faults(bench, *each) for each in comparison.stateful)
    faults += next(filter(None, of_state), [])
    is_explained = exported.is_altered or bool(faults)
    faults += [replace(f, proof=found.description) for found in mismatches for f in found.causes]

    explanation = Explanation()
    if asked := [found for found in mismatches if not found.causes]:
        explanation = exporter.explain(bench, exported, asked, is_explained=is_explained)
        faults += explanation.faults
    leftover = mismatches or [witness for _, witness in comparison.stateful]
    if leftover and not (faults or is_explained or exported.worked_around):
        noun = exporter.target.noun
        message = f"{noun} differs from eager mode, and no single line was found to blame"
        faults.append(fault_at(bench, OUTPUT_MISMATCH, (), message, leftover[0]))

    is_harmed = is_explained or not all(fault.is_note for fault in faults)
    own = (each for each in exported.faults if not (each.is_symptom and explanation.faults))
    diagnosis = Diagnosis(comparison.matches, asked, explanation, is_explained, is_harmed)
    return [*own, *faults], diagnosis
