"""The tutorial and the how-to do what they say, and no link leads nowhere."""

import re
import shlex
from pathlib import Path

import pytest
from transcripts import run_transcript

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("[bcder]*/*.md")])


@pytest.mark.parametrize("name", ["tutorial", "decoder"])
def test_the_commands_print_what_the_page_shows(name, folder, monkeypatch):
    run_transcript((ROOT / f"docs/{name}.md").read_text("utf-8"), folder, monkeypatch)


def test_the_migration_ends_with_a_model_that_is_ready(folder, monkeypatch):
    page = (ROOT / "docs/migrating.md").read_text("utf-8")
    run_transcript(page, folder, monkeypatch)
    [cured] = re.findall(r"(?s)```python\n(    def forward.*?)```", page)
    head = folder.path / "head.py"
    head.write_text(head.read_text().partition("    def forward")[0] + cured)
    [command] = re.findall(r"\$ tslint (--dynamic .*)", page)
    assert folder.run(*shlex.split(command)).code == 0


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(
            r"\]\(([\w./-]*)(?:#([\w-]+))?\)", re.sub("`.*?`", "", prose(page))
        ):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert len(PAGES) > 50 and not broken
