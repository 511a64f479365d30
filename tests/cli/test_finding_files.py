import os
import shutil
import subprocess

import pytest

from tslint.core.files import project_files
from tslint.core.settings import Settings


def models(folder, *names):
    for name in names:
        folder.model(name)


def test_environments_are_skipped_unless_named(folder):
    library = "env/lib/site-packages/lib"
    models(folder, "a b/net.py", ".venv/m.py", "node_modules/m.py", "env/m.py", f"{library}/m.py")
    folder.write("env/pyvenv.cfg")
    folder.write("env/.gitignore", "*")
    folder.write(".git/HEAD")
    assert folder.flagged() == ["a b/net.py"]
    assert folder.flagged(library) == [f"{library}/m.py"]
    assert folder.flagged("--force-exclude", f"{library}/m.py") == []


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("start", [".", "pkg"])
def test_gitignore_agrees_with_git(folder, start):
    subprocess.run(["git", "init", "-q"], check=True)
    folder.write(
        ".gitignore", b"\xef\xbb\xbf/top.py\r\nout/\r\ngen_*.py\r\n!out/a.py\r\n!\r\n[z\\\r\n"
    )
    folder.write(".git/info/exclude", "mine.py")
    folder.write("pkg/.gitignore", "!gen_kept.py\n/local.py\ndeep/**/x.py")
    names = "top gen_a gen_kept mine local out/a sub/local deep/a/x deep/y"
    for name in names.split():
        folder.write(f"{name}.py")
        folder.write(f"pkg/{name}.py")
    command = ["git", "ls-files", "--others", "--exclude-standard", f"{start}/*.py"]
    listed = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    found = project_files(folder.path / start, Settings(folder.path))
    assert listed
    assert sorted(found) == sorted(folder.path / name for name in listed)


def test_an_ignored_path_is_linted_when_named(folder):
    folder.write(".gitignore", "out/")
    folder.model("a/out/net.py")
    assert folder.flagged() == folder.flagged("a") == []
    assert folder.flagged("a/out") == folder.flagged("--no-respect-gitignore") == ["a/out/net.py"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "a.py new/b.py"),
        ("--exclude new", "a.py old/deep/c.py"),
        ("--extend-exclude new,a.py", ""),
        ("--exclude **/{b,c}.py", "a.py"),
        ("--exclude old/*.py,./[a].py", "new/b.py"),
        ("old/deep/c.py", "old/deep/c.py"),
        ("old/deep/c.py a.py --force-exclude", "a.py"),
        ("old --force-exclude", ""),
    ],
)
def test_exclusion(folder, flags, expected):
    models(folder, "a.py", "new/b.py", "old/deep/c.py")
    folder.write("tslint.toml", 'exclude = ["old/"]')
    assert folder.flagged(*flags.split()) == expected.split()


def test_links_neither_loop_nor_repeat(folder):
    folder.model("pkg/net.py")
    (folder.path / "pkg/again").symlink_to("..")
    (folder.path / "alias.py").symlink_to("pkg/net.py")
    (folder.path / "loop.py").symlink_to("loop.py")
    assert folder.found(".", "pkg", "pkg/net.py") == ["loop.py:1 TSL002", "pkg/net.py:7 TSL401"]


def test_a_path_is_reported_as_it_was_given(folder):
    folder.model("../store/net.py")
    (folder.path / "models").symlink_to("../store")
    assert folder.flagged("models") == ["models/net.py"]


def test_a_named_file_is_python_whatever_it_is_called(folder):
    models(folder, "script", "-odd.py")
    assert folder.flagged("script", "--", "-odd.py") == ["-odd.py", "script"]


def test_a_pipe_is_refused_and_not_waited_for(folder):
    os.mkfifo("pipe.py")
    folder.model()
    assert folder.found() == ["net.py:7 TSL401", "pipe.py:1 TSL002"]


def test_a_folder_that_cannot_be_listed_is_a_finding(folder, monkeypatch):
    def scandir(path, real=os.scandir):  # Permissions would not stop root.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    models(folder, "locked/a.py", "net.py")
    monkeypatch.setattr(os, "scandir", scandir)
    assert folder.found() == ["locked:1 TSL002", "net.py:7 TSL401"]


def test_a_path_or_a_working_directory_that_is_not_there(folder):
    assert folder.run("").code == 2
    folder.path.rmdir()
    assert "no longer exists" in folder.run().err


def test_archives_are_audited_only_when_named(folder):
    folder.write("weights.pt", b"PK\x03\x04 cut short")
    assert folder.json()["summary"]["files"] == 0
    assert folder.found("weights.pt") == ["weights.pt:1 TSL900"]


def test_an_empty_run_says_that_it_saw_nothing(folder):
    outcome = folder.run()
    assert outcome.code == 0
    assert "Analysed 0 files and 0 modules" in outcome.out
    assert "No file was checked" in outcome.out


def test_an_onnx_file_is_audited_only_when_it_is_named(folder):
    folder.write("model.onnx", b"\x08\x00")
    assert folder.found() == []
    assert folder.found("model.onnx") == ["model.onnx:1 TSL900"]
