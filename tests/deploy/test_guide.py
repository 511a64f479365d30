"""Each section of docs/deploy.md is run. Its output must hold the lines shown; `...` skips text."""

import re
from pathlib import Path

import pytest
import torchscript
from transcripts import run_transcript

pytestmark = pytest.mark.filterwarnings("ignore")

GUIDE = (Path(__file__).parents[2] / "docs/deploy.md").read_text(encoding="utf-8")
SECTIONS = dict(section.split("\n", 1) for section in GUIDE.split("\n## ")[1:])
RUNNABLE = [title for title, text in SECTIONS.items() if "```console" in text]
LOAD_ERRORS = ("`required keyword", "`expected ident", "`PytorchStreamReader")


@pytest.mark.parametrize("title", RUNNABLE)
def test_the_commands_print_what_the_guide_shows(title, folder, monkeypatch):
    run_transcript(torchscript.runnable(SECTIONS[title]), folder, monkeypatch)
    if title.startswith(LOAD_ERRORS):
        with pytest.raises(RuntimeError, match=title.strip("`")):
            torchscript.load("model.pt")


def test_the_index_links_to_every_section():
    anchors = {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in SECTIONS}
    assert set(re.findall(r"\]\(#(.*?)\)", GUIDE)) == anchors - {"what-is-checked-when"}
