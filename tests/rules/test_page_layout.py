"""The pages and the catalogue describe the same rules."""

import re
from pathlib import Path
from textwrap import dedent

import pytest
from pages import HEADINGS, OPTIONS, RUNTIMES, TARGETS, all_pages, examples_of

from tslint.catalogue import RULES, rules_in, shipped

each_page = pytest.mark.parametrize("page", all_pages(), ids=lambda page: page.name[:6])


def test_every_rule_has_one_page():
    expected = sorted(f"{rule.code}-{rule.name}.md" for rule in RULES.values())
    assert [page.name for page in all_pages()] == expected


@each_page
def test_title_and_headings(page):
    rule, text = RULES[page.name[:6]], page.read_text(encoding="utf-8")
    assert text.startswith(f"# {rule.code} {rule.name}\n\n{rule.summary}\n")
    assert tuple(re.findall(r"^## (.+)$", text, re.MULTILINE)) in (HEADINGS, HEADINGS[:-1])


@each_page
def test_examples_are_well_formed(page):
    prose = " ".join(re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL).split())
    for example in examples_of(page):
        assert example.heading in HEADINGS[2:], example.id
        assert set(example.options) <= OPTIONS, example.id
        assert set(example.targets) <= {*TARGETS, *RUNTIMES}, example.id
        assert {target for _, _, target in example.marks} <= set(example.targets), example.id
        assert (page.name[:6] in {code for _, code, _ in example.marks}) == example.is_bad
        assert example.is_bad or not example.marks, example.id
        assert example.options.get("needs", "") in prose, example.id


@each_page
def test_every_declared_target_is_shown_harmed_and_cured(page):
    rule, examples = RULES[page.name[:6]], list(examples_of(page))
    harmed = {target for e in examples for _, code, target in e.marks if code == rule.code}
    cured = {target for e in examples if e.heading == "Use instead" for target in e.targets}
    # A file's faults are alike in every format: tests/shipping shows each of these in all of them.
    declared = {"onnx"} if rule in rules_in(shipped) else set(rule.targets)
    assert declared - set(RUNTIMES) <= harmed <= declared
    assert harmed <= cured
    assert set(rule.capture_help) <= harmed


def test_the_walk_through_shows_the_source_as_it_is():
    root = Path(__file__).parents[2]
    guide = (root / "docs/architecture.md").read_text(encoding="utf-8")
    steps = re.findall(r"`(src/\S+\.py)`.*?```python\n(.*?)   ```", guide, re.DOTALL)
    assert len(steps) == 2
    for file, code in steps:
        assert dedent(code) in (root / file).read_text(encoding="utf-8")
