"""From its first input alone, each labelled case is blamed at its labels and nowhere else."""

import re
from pathlib import Path

import pytest
import torch

from tslint.catalogue import RULES
from tslint.dynamic.records.example import Example
from tslint.locate import span_at, statement_key

CASES = sorted((Path(__file__).parent.parent / "cases").glob("*.py"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case(path, lab):
    case = lab.load(path)
    torch.manual_seed(0)
    example = Example(case.inputs()[0])

    outcome = lab.outcome(example, build=case.build, settings={"device": "cuda"})

    labels = {
        (statement_key(span_at(path, number)), kind == "device")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        for kind in re.findall(r"expect: (\w+)", line)
    }
    found = {(statement_key(f.span), RULES[f.code].kind == "device") for f in outcome.faults}
    assert (found, outcome.unchecked) == (labels, None)
