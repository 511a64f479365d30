"""tslint reports what each example's marks say, and nothing else."""

import json
import shlex

import pytest
from pages import all_pages, examples_of

from tslint.cli import main

EXAMPLES = [
    example
    for page in all_pages()
    for example in examples_of(page)
    if "audit" not in example.options  # tests/deploy runs these, and audits what they save.
]

INPUTS = """
def inputs():
    torch.manual_seed(0)
    return [(torch.randn(shape) + (-1) ** number,) for number, shape in enumerate({shapes})]
"""


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.id)
def test_exactly_the_marked_lines_are_reported(example, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    path = example.write(tmp_path)
    flags = shlex.split(example.options.get("flags", ""))
    if "--dynamic" in flags and "program" not in example.options:
        pytest.importorskip("torch")
        if "def inputs" not in example.source:
            path.write_text(example.source + INPUTS.format(shapes=example.shapes), encoding="utf-8")
        flags += ["--model", f"{path.name}:Model", "--examples", f"{path.name}:inputs"]
        flags += ["--probes", "0"]

    targets = ",".join(example.targets)
    status = main([path.name, "--target", targets, "--output-format", "json", "--no-cache", *flags])

    output = capfd.readouterr()
    assert status != 2, output
    reported = {
        (finding["line"], finding["code"], target)
        for finding in json.loads(output.out)["findings"]
        if finding["status"] != "refuted"
        and (finding["severity"] != "note" or finding["code"] == example.rule)
        for target in finding["targets"]
    }
    assert reported == example.marks
