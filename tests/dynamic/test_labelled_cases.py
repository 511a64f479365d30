"""From its first input alone, each labelled case is blamed at its labels and nowhere else."""

import pytest
import torch

from corpus import files
from tslint.catalogue import RULES
from tslint.dynamic.records.example import Example
from tslint.locate import span_at, statement_key

CASES = files.find(files.CASES)


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case(path, lab):
    case = lab.load(path)
    torch.manual_seed(0)
    example = Example(case.inputs()[0])

    outcome = lab.outcome(example, build=case.build, settings={"device": "cuda"})

    labels = {
        (statement_key(span_at(path, number)), kind == "device")
        for number, kind in files.labels(path)
    }
    found = {(statement_key(f.span), RULES[f.code].kind == "device") for f in outcome.faults}
    assert (found, outcome.unchecked) == (labels, None)
