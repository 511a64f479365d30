import pytest

OLD = "x = x.cuda()\nreturn x"


def test_a_baseline_survives_moved_lines_and_reports_new_findings(folder):
    file = folder.model(body=OLD)
    assert folder.run("--write-baseline", "base.json").code == 0
    file.write_text("# A licence.\n\n" + folder.source("x = x + 1\nx=x.cuda()  # why\nreturn x"))
    outcome = folder.run("--baseline", "base.json")
    assert outcome.code == 0
    assert "1 in the baseline" in outcome.out
    folder.model(body="x = x.cuda()\nx = x.cuda()\nreturn x.cpu()")
    assert folder.found("--baseline", "base.json") == ["net.py:8 TSL401", "net.py:9 TSL401"]


def test_a_copy_of_an_old_line_is_reported_where_it_is_new(folder):
    file = folder.model(body=OLD)
    folder.run("--write-baseline", "base.json")
    file.write_text(folder.source(OLD).replace("Net", "New") + folder.source(OLD))
    assert folder.found("--baseline", "base.json") == ["net.py:7 TSL401"]


def test_a_baseline_in_the_settings_holds_after_the_project_moves(folder, monkeypatch):
    folder.model("a/src/net.py")
    folder.write("a/tslint.toml", 'baseline = "ci/base.json"')
    assert folder.run("--write-baseline", "a").code == 0
    (folder.path / "a").rename("b")
    monkeypatch.chdir("b/src")
    assert folder.json()["summary"]["baselined"] == 1


def test_writing_for_some_files_keeps_the_entries_of_the_others(folder):
    for name in ("a.py", "b.py", "gone.py"):
        folder.model(name)
    folder.run("--write-baseline")
    folder.model("a.py", "return x")
    (folder.path / "gone.py").unlink()
    assert "Recorded 1 finding in" in folder.run("a.py", "--write-baseline").out
    assert folder.found("--baseline", "tslint-baseline.json") == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("notes", "not a tslint baseline"),
        ("[1]", "not a tslint baseline"),
        ('{"tslint-baseline": 1, "findings": [3]}', "not a tslint baseline"),
        ('{"tslint-baseline": 2}', "version 2"),
    ],
)
@pytest.mark.parametrize("flag", ["--baseline", "--write-baseline"])
def test_another_file_is_neither_used_nor_overwritten(folder, content, message, flag):
    file = folder.write("base.json", content)
    outcome = folder.run(flag, "base.json")
    assert outcome.code == 2
    assert message in outcome.err
    assert file.read_text() == content


def test_a_missing_baseline_is_an_error(folder):
    outcome = folder.run("--baseline", "base.json")
    assert outcome.code == 2
    assert "--write-baseline creates one" in outcome.err


def test_an_unread_file_is_never_accepted(folder):
    folder.write("broken.py", "def broken(:")
    folder.run("--write-baseline", "known.json")
    assert folder.found("--baseline", "known.json") == ["broken.py:1 TSL001"]


def test_writing_for_some_rules_keeps_the_entries_of_the_others(folder):
    folder.model(body="x = x.cuda()\nreturn x / len(x)")
    folder.run("--write-baseline", "known.json")
    folder.run("--write-baseline", "known.json", "--select", "TSL4")
    assert len(folder.found()) == 2
    assert folder.found("--baseline", "known.json") == []


def test_a_baseline_survives_a_formatter(folder):
    folder.model(body="return x.relu() / len(x)")
    folder.run("--write-baseline", "known.json")
    folder.model(body="return x.relu() / len(\n    x,  # rows\n)")
    assert len(folder.found()) == 1
    assert folder.found("--baseline", "known.json") == []


@pytest.mark.parametrize(
    "wrapped",
    [
        "return x.relu().view(\n    len(x), -1\n) + 1",
        "return x.relu().view(\n    len(x),  # rows\n    -1,\n) + 1",
        "return (\n    x.relu()\n    .view(len(x), -1)\n    + 1\n)",
        "return x.relu() \\\n    .view(len(x), -1) + 1",
    ],
)
def test_a_baseline_survives_wrapping_around_the_finding(folder, wrapped):
    folder.model(body="return x.relu().view(len(x), -1) + 1")
    folder.run("--write-baseline", "known.json")
    folder.model(body=wrapped)
    assert folder.found("--baseline", "known.json") == []
    folder.model(body=wrapped.replace("relu", "tanh"))
    assert len(folder.found("--baseline", "known.json")) == 1


def test_the_report_does_not_replace_the_baseline(folder):
    folder.model()
    folder.run("--write-baseline", "known.json")
    before = (folder.path / "known.json").read_text()
    outcome = folder.run("--baseline", "known.json", "--output-file", "known.json")
    assert (outcome.code, (folder.path / "known.json").read_text()) == (2, before)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("},\n", "}\n", "is not valid JSON: Expecting ',' delimiter at line 3, column 3"),
        ("},\n", "},\n<<<<<<< HEAD\n", "has a merge conflict at line 3"),
        ('"code": "TSL401", ', "", "entry 2 has no `code`"),
    ],
)
def test_a_damaged_baseline_is_told_where_to_mend(folder, old, new, message):
    folder.model(body="x = x.cuda()\nreturn x / len(x)")
    folder.run("--write-baseline", "known.json")
    folder.write("known.json", (folder.path / "known.json").read_text().replace(old, new).encode())
    outcome = folder.run("--baseline", "known.json")
    assert outcome.code == 2
    assert message in outcome.err
    assert "delete" not in outcome.err
