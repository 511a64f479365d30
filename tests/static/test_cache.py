"""The cache and the workers change how long a run takes, and nothing else."""

import json
import os
import shutil
import subprocess
import sys
from importlib.resources import files

import pytest

from tslint.analysis.source import kept
from tslint.static.analyser import Analyser

NET = """
    from torch import nn
    from util import scale
    class Net(nn.Module):
        def forward(self, x):
            return x / scale(x.size(0))
"""
FROZEN = "def scale(n):\n    return float(n)\n"
SOUND = "def scale(n):\n    return n\n"


def tslint(*arguments, before=""):
    script = f"import sys, tslint.cli; {before or 'pass'}; sys.exit(tslint.cli.main())"
    command = [sys.executable, "-c", script, "--output-format", "json", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def report(process):
    return json.loads(process.communicate()[0])


def agree(folder, *arguments):
    cached = folder.json(*arguments)
    assert cached == folder.json("--no-cache", *arguments)
    return [f"{f['path']} {f['code']}" for f in cached["findings"]]


@pytest.fixture
def project(folder):
    folder.write("models/net.py", NET)
    folder.write("util.py", FROZEN)
    assert agree(folder) == ["util.py TSL101"]
    return folder


def entries(folder):
    found = list((folder.path / ".tslint_cache").glob("*.json"))
    assert found
    return found


def test_a_repeated_run_parses_nothing_and_never_imports_torch(project):
    forbid = "sys.modules['libcst'] = sys.modules['torch'] = None"
    assert report(tslint(before=forbid)) == project.json("--no-cache")
    assert report(tslint("--no-cache", before="sys.modules['torch'] = None"))["errors"] == []


def test_edits_to_an_imported_file(project):
    project.write("util.py", SOUND)
    assert agree(project) == []
    project.write("util.py", "\n\n" + FROZEN)
    assert agree(project) == ["util.py TSL101"]
    (project.path / "util.py").unlink()
    assert agree(project) == []
    project.write("util.py", FROZEN)
    assert agree(project) == ["util.py TSL101"]


def test_edits_to_a_caller(project):
    project.write("models/net.py", NET.replace("x.size(0)", "2"))
    assert agree(project, "util.py") == []


def test_a_new_file_that_shadows_an_import(project):
    project.write("models/util.py", SOUND)
    assert agree(project) == []


def test_settings_are_part_of_the_key(project):
    assert "util.py TSL101" not in agree(project, "--target", "script")


def test_an_edit_to_any_of_tslints_code_is_a_miss(folder, tmp_path, monkeypatch):
    package = shutil.copytree(files("tslint"), tmp_path / "editable/tslint")
    monkeypatch.setenv("PYTHONPATH", str(package.parent), prepend=os.pathsep)
    folder.model()
    assert report(tslint())["findings"][0]["help"] != "edited"
    with (package / "core/rule.py").open("a") as file:
        file.write("Rule.help_for = lambda *_: 'edited'\n")
    assert report(tslint())["findings"][0]["help"] == "edited"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b"TSL101", b"TSL102"),
        lambda data: b"\x80\x04cos\nsystem\n.",
    ],
    ids=["empty", "truncated", "edited", "pickle"],
)
def test_damaged_entries_are_misses(project, damage):
    for entry in entries(project):
        entry.write_bytes(damage(entry.read_bytes()))
    assert agree(project) == ["util.py TSL101"]


def test_a_cache_that_cannot_be_written(folder):
    folder.write(".tslint_cache", "a file is in the way")
    folder.model()
    assert agree(folder) == ["net.py TSL401"]


def test_concurrent_runs_and_workers_agree_with_one_process(folder):
    folder.write("util.py", FROZEN)
    for number in range(40):
        folder.write(f"net{number}.py", NET + "            return x\n" * (number % 2))
        folder.model(f"other{number}.py")
    runs = [tslint("--jobs", "2"), tslint("--jobs", "1")]
    wanted = folder.json("--no-cache", "--jobs", "1")
    assert len(wanted["findings"]) == 41
    assert [report(run) for run in runs] == [wanted, wanted]
    assert folder.json() == wanted


@pytest.fixture
def analysed(monkeypatch):
    """The names of the files that were analysed since it was last called."""
    names, real = [], Analyser.analyse

    def analyse(self, path, model=None):
        names.append(path.name)
        return real(self, path, model)

    def since():
        found, names[:] = sorted(names), []
        return found

    monkeypatch.setattr(Analyser, "analyse", analyse)
    return since


def test_a_fix_is_worked_out_once_its_file_is_shown(folder, analysed):
    folder.write("net.py", NET.replace("x.size(0)", "x.relu()"))
    folder.write("util.py", "def scale(x):\n    return len(x)\n")
    assert folder.found("net.py") == []
    assert analysed() == ["net.py"]
    [finding] = folder.json("util.py")["findings"]
    assert finding["fix"]
    assert analysed() == ["net.py", "util.py"]
    assert folder.json()["findings"] == [finding]
    assert folder.found("net.py") == []
    assert analysed() == []


def test_without_the_cache_fixing_analyses_again_only_what_changed(folder, analysed):
    folder.model("faulty.py", "return x.relu() / len(x)")
    folder.model("sound.py", "return x")
    assert "x.shape[0]" in folder.run("--diff", "--no-cache").out
    assert analysed() == ["faulty.py", "faulty.py", "sound.py"]
    assert not (folder.path / ".tslint_cache").exists()


def test_forgetting_syntax_between_files_changes_no_finding(project, monkeypatch):
    project.write("models/other.py", NET.replace("Net", "Other"))
    expected = project.json("--no-cache")
    monkeypatch.setattr(kept, "_ROOM_FOR_IMPORTED", 0)
    monkeypatch.setattr(kept, "_ROOM_FOR_OTHERS", 0)
    assert project.json("--no-cache") == expected


def test_an_imported_file_outlasts_those_that_nothing_imports(project):
    project.write("models/other.py", NET.replace("Net", "Other"))
    syntax = kept.KeptSyntax(room_for_others=0)
    with kept.syntax_kept(syntax):
        assert project.found("--no-cache") == ["util.py:2 TSL101"]
    assert [path.name for path in syntax.modules] == ["util.py"]
