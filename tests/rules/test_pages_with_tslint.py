"""tslint reports what each example's marks say, and nothing else."""

import json
import re
import shlex
import subprocess

import pytest
from pages import all_pages, as_parameter, examples_of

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


def commit_as_it_was(path):
    """A comment `# was: CODE` holds the earlier form of the line below it."""
    now = path.read_text(encoding="utf-8")
    path.write_text(re.sub(r"(# was: (.*)\n +).*", r"\1\2", now), encoding="utf-8")
    for command in ("init -q", "add .", "-c user.name=t -c user.email=t@t commit -qm then"):
        subprocess.run(["git", *command.split()], check=True)
    path.write_text(now, encoding="utf-8")


@pytest.mark.parametrize("example", list(map(as_parameter, EXAMPLES)))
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
    if "--against" in flags:
        commit_as_it_was(path)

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
