"""Each section of docs/deploy.md is run. Its output must hold the lines shown; `...` skips text."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
import torch

pytestmark = pytest.mark.filterwarnings("ignore")

GUIDE = (Path(__file__).parents[2] / "docs/deploy.md").read_text(encoding="utf-8")
SECTIONS = dict(section.split("\n", 1) for section in GUIDE.split("\n## ")[1:])
RUNNABLE = [title for title, text in SECTIONS.items() if "```console" in text]
LOAD_ERRORS = ("`required keyword", "`expected ident", "`PytorchStreamReader")


@pytest.mark.parametrize("title", RUNNABLE)
def test_the_commands_print_what_the_guide_shows(title, folder, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    for code, name in re.findall(r"```\w+\n((?:#|//) (\S+)\n.*?)```", SECTIONS[title], re.DOTALL):
        folder.write(name, code)
    console = re.search(r"```console\n\$ (.*?)```", SECTIONS[title], re.DOTALL)[1]
    for step in console.split("\n$ "):
        command, *shown = step.splitlines()
        program, *arguments = shlex.split(command)
        if program == "python":
            runpy.run_path(str(folder.path / arguments[0]), run_name="__main__")
            continue
        outcome = folder.run(*arguments)
        assert outcome.code == any(line.startswith(("error", "warning")) for line in shown), outcome
        for line in shown:
            pattern = ".*".join(map(re.escape, line.strip().split("...")))
            assert re.search(pattern, outcome.out), f"{line}\nis not in\n{outcome.out}"
    if title.startswith(LOAD_ERRORS):
        with pytest.raises(RuntimeError, match=title.strip("`")):
            torch.jit.load("model.pt")


def test_the_index_links_to_every_section():
    anchors = {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in SECTIONS}
    assert set(re.findall(r"\]\(#(.*?)\)", GUIDE)) == anchors - {"what-is-checked-when"}
