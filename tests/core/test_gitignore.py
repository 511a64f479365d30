"""A search leaves out exactly the files that real git ignores."""

import os
import random
import shutil
import subprocess
from itertools import product

import pytest

from tslint.core.files import project_files
from tslint.core.settings import Settings

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

FOLDERS = ("", "d/", "e/", "d/d/", "d/e/", "e/d/", "d/e/d/", "d/m.py/")
FILES = ["".join(each) for each in product(FOLDERS, ("a.py", "keep.py", "B1.py"))]
FILES += ["#c.py", "!c.py", " c.py", "d /c.py"]
PARTS = (
    *("*", "*", "**", "**", "d", "d", "e", "?", "[de]", "[!d]", "*.py", "a.py", "keep.py", "k*"),
    *("*1.py", "m.py", "[[:upper:]]*", "*[[:digit:]].py", r"\#c.py", r"\!c.py", " c.py", "d\\ "),
)


@pytest.fixture
def repository(folder):
    git(folder.path, "init", "-q")
    return folder


def git(place, *arguments):
    command = ["git", "-c", f"core.excludesFile={os.devnull}", "-c", "core.ignoreCase=false"]
    done = subprocess.run([*command, *arguments], cwd=place, check=True, capture_output=True)
    return done.stdout.decode()


def seen_by_git(top):
    listed = git(top, "ls-files", "-z", "--others", "--exclude-standard", "*.py").split("\0")
    return {name for name in listed if name.endswith(".py")}


def seen(top):
    return {path.relative_to(top).as_posix() for path in project_files(top, Settings(top))}


@pytest.mark.parametrize(
    "patterns",
    [
        "* !*/ !*.py",
        "* !*/ !keep.py",
        "/* !/d /d/* !/d/e",
        "d/** !d/keep.py",
        "d/**/",
        "d/ !d/keep.py",
        "*.py !d/ !e",
        "*/ !d/",
    ],
)
def test_allow_lists(repository, patterns):
    for name in FILES:
        repository.write(name)
    repository.write(".gitignore", patterns.replace(" ", "\n"))
    assert seen(repository.path) == seen_by_git(repository.path)


def random_rules(choose):
    def line():
        glob = "/".join(choose(PARTS) for _ in range(choose((1, 1, 1, 2, 2, 3))))
        return choose(("", "!")) + choose(("", "", "/")) + glob + choose(("", "", "", "/", "  "))

    return "\n".join(line() for _ in range(choose(range(7)))).encode()


def test_random_rules(repository):
    for name in FILES:
        repository.write(name)
    generator, outcomes = random.Random(0), set()
    for _ in range(300):
        files = (".gitignore", "d/.gitignore", ".git/info/exclude")
        rules = {name: random_rules(generator.choice) for name in files}
        for name, text in rules.items():
            repository.write(name, text)
        expected = seen_by_git(repository.path)
        assert seen(repository.path) == expected, rules
        outcomes.add(frozenset(expected))
    assert len(outcomes) > 100


def test_a_repository_within_another_has_its_own_rules(repository):
    repository.write(".gitignore", "a.py")
    inner = repository.write("inner/a.py").parent
    git(inner, "init", "-q")
    repository.write("inner/b.py")
    repository.write("inner/.git/info/exclude", "b.py")
    assert seen(repository.path) == {f"inner/{name}" for name in seen_by_git(inner)}


def test_a_linked_gitignore_is_not_followed(repository):
    repository.write("a.py")
    (repository.path / ".gitignore").symlink_to(repository.write("rules.txt", "a.py"))
    assert seen(repository.path) == seen_by_git(repository.path) == {"a.py"}
