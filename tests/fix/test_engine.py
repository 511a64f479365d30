"""The engine's promises, shown with a small rule whose right result is known in advance."""

import ast
import json
import os
import re
import shutil
import stat
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tslint import static
from tslint.catalogue import RULES
from tslint.core.finding import Edit, Finding, Fix, Span
from tslint.core.report import Report
from tslint.core.source import read_source
from tslint.fix.engine import Fixer
from tslint.fix.saving import patch, save

IMPORT = "import math\n"
seeded = settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


def finding_with(path, *edits, safe=True):
    span = Span(path, edits[0].line, edits[0].column, edits[0].end_line, edits[0].end_column)
    finding = Finding.of(RULES["TSL102"], span, "np.prod", ("trace",))
    return replace(finding, fix=Fix(safe, "use math.prod", edits))


def numpy_products(paths):
    """Replaces each whole `np.prod(...)` call, so that nested ones overlap."""
    for path in paths:
        source = read_source(path)
        tree = ast.parse(source.text)
        top = tree.body[0].lineno if tree.body else 1
        needed = [] if IMPORT in source.text else [Edit(top, 1, top, 1, IMPORT)]
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "np.prod":
                line = source.lines[node.lineno - 1].encode()
                start, end = (
                    len(line[:n].decode()) for n in (node.col_offset, node.end_col_offset)
                )
                text = "math" + line.decode()[start + 2 : end]
                yield finding_with(
                    path, Edit(node.lineno, start + 1, node.lineno, end + 1, text), *needed
                )


def settled(path, lint=numpy_products, **options):
    fixer = Fixer([read_source(path)], lint, **{"unsafe": False, **options})
    fixer.settle(list(lint([path])))
    return fixer.changes[path]


def fix(path, lint=numpy_products, **options):
    change = settled(path, lint, **options)
    if change.differs:
        save(change)
    return change


calls = st.recursive(
    st.sampled_from(["x", "größe", "'é # no comment'", "( 1 ,2 )"]),
    lambda inner: st.builds("np.prod( {})".format, inner) | st.builds("{}+{}".format, inner, inner),
    max_leaves=5,
)
statements = st.builds(
    "{}{} ={}{}".format,
    st.sampled_from(["", "if x :\n\t", "\f\n", "\n\n"]),
    st.sampled_from(["a", "höhe"]),
    calls,
    st.sampled_from(["", "  ", " # à garder", " ; pass"]),
)
programs = st.lists(statements, min_size=1, max_size=5).map("\n".join)


def expected_of(program):
    needs = IMPORT * ("np.prod" in program)
    return f"{needs}import numpy as np\n" + program.replace("np.prod", "math.prod")


@seeded
@given(
    programs,
    st.sampled_from(["utf-8", "utf-8-sig", "latin-1"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\n"]),
    st.sampled_from([0o600, 0o644, 0o755]),
)
def test_only_the_edits_change_and_a_second_run_changes_nothing(
    folder, program, encoding, line_end, ending, mode
):
    def stored(text):
        cookie = "#!python\n# coding: latin-1\n" * (encoding == "latin-1")
        return (cookie + text + ending).replace("\n", line_end).encode(encoding)

    file = folder.write("a.py", stored(f"import numpy as np\n{program}"))
    file.chmod(mode)
    change = fix(file)
    assert file.read_bytes() == stored(expected_of(program))
    assert (len(change.applied), change.refused) == (program.count("np.prod"), [])
    assert stat.S_IMODE(file.stat().st_mode) == mode
    assert list(folder.path.iterdir()) == [file]
    assert not fix(file).differs


@seeded
@given(programs, st.sampled_from([None, 1, 2]), st.booleans(), st.booleans())
def test_a_notebook_keeps_every_other_byte(folder, program, indent, escaped, as_lines):
    def stored(code):
        first, _, second = code.rpartition("as np\n")
        cells = [{"cell_type": "markdown", "source": ["np.prod(é)"]}]
        for text in (first + "as np", f"%time\n{second}"):
            lines = re.findall(r"[^\n]*\n|[^\n]+", text) if as_lines else text
            cells.append({"cell_type": "code", "outputs": [{"source": 1.5}], "source": lines})
        return json.dumps({"cells": cells}, indent=indent, ensure_ascii=escaped).encode()

    file = folder.write("a.ipynb", stored(f"import numpy as np\n{program}"))
    fix(file)
    wanted = stored(expected_of(program))
    assert json.loads(file.read_bytes()) == json.loads(wanted)
    # A one-line list on one line does not show which separator its writer uses.
    assert file.read_bytes() == wanted or (indent is None and as_lines)


@pytest.mark.parametrize("command", [["git", "apply"], ["patch", "-p1", "--binary"]])
@pytest.mark.parametrize("name", ["a.py", "models/a.py", "a b\n.py"])
@pytest.mark.parametrize(
    "data", [b"a = 1\r\nb = np.prod(x)", b"# coding: latin-1\nnp.prod('\xe9')\n"]
)
def test_the_patch_makes_the_same_change(folder, command, name, data):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    file = folder.write(name, data)
    change = settled(file)
    assert file.read_bytes() == data
    subprocess.run(command, input=patch(change, name), check=True)
    assert file.read_bytes() == change.after.data != data


def test_mixed_line_ends_stay_mixed(folder):
    file = folder.write("a.py", b"a = 1\r\nb = np.prod(x)\nc = 2\r")
    fix(file)
    assert file.read_bytes() == b"import math\r\na = 1\r\nb = math.prod(x)\nc = 2\r"


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (Edit(2, 5, 2, 6, "(("), "would not parse"),
        (Edit(2, 5, 2, 14, "3"), "remove a comment"),
        (Edit(2, 5, 2, 6, "'高'"), "cannot be saved as iso-8859-1"),
        (Edit(1, 1, 1, 1, "import math\n"), "encoding line"),
        (Edit(9, 1, 9, 2, "x"), "outside the text"),
        (Edit(2, 5, 2, 6, "1"), "changes nothing"),
    ],
)
def test_a_harmful_fix_is_refused_and_the_others_are_applied(folder, edit, reason):
    file = folder.write("a.py", "# coding: latin-1\na = 1  # kept\nb = 2\n")

    def lint(_):
        yield finding_with(file, edit)
        if "b = 2" in read_source(file).text:
            yield finding_with(file, Edit(3, 5, 3, 6, "3"))

    [refused] = fix(file, lint).refused
    assert reason in refused.reason
    assert file.read_text() == "# coding: latin-1\na = 1  # kept\nb = 3\n"


def test_a_file_with_newer_syntax_is_fixed(folder):
    file = folder.write("a.py", "type A[T] = list[T]\nb = 2\n")
    fix(file, lambda _: [finding_with(file, Edit(2, 5, 2, 6, "3"))])
    assert file.read_text() == "type A[T] = list[T]\nb = 3\n"


def test_fixes_that_never_settle_leave_the_file_alone(folder):
    file = folder.write("a.py", "a = 1\n")
    change = fix(file, lambda _: [finding_with(file, Edit(1, 5, 1, 5, "-"))])
    assert [each.reason for each in change.refused] == ["the fixes for this file do not settle"]
    assert file.read_text() == "a = 1\n"


def test_an_unsafe_fix_needs_asking_for(folder):
    file = folder.write("a.py", "a = 1\n")
    lint = lambda _: [finding_with(file, Edit(1, 5, 1, 6, "2"), safe=False)]  # noqa: E731
    assert not settled(file, lint).differs
    assert settled(file, lint, unsafe=True).after.text == "a = 2\n"


def test_a_proof_sees_each_fix_and_can_turn_it_down(folder):
    file = folder.write("a.py", "import math\nnp.prod(a)\nnp.prod(b)\n")
    proof = SimpleNamespace(
        doubt=lambda *_: None,
        faults=lambda _: (),
        objection=lambda _, __, after: "no" if b"math.prod(b)" in after[file] else None,
    )
    change = fix(file, proof=proof)
    assert file.read_text() == "import math\nmath.prod(a)\nnp.prod(b)\n"
    assert [each.proven for each in change.applied] == [True]
    assert [each.reason for each in change.refused] == ["no"]


@pytest.mark.parametrize("event", ["changed", "read-only", "cannot be written"])
def test_a_file_that_cannot_be_saved_safely_is_left_whole(folder, monkeypatch, event):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    file = folder.write("a.py", "np.prod(a)\n")
    change = settled(file)
    if event == "changed":
        file.write_text("np.prod(b)\n")
    elif event == "read-only":
        file.chmod(0o444)
    else:
        monkeypatch.setattr(os, "fsync", full_disk)
    before = file.read_bytes()
    save(change)
    assert (file.read_bytes(), list(folder.path.iterdir())) == (before, [file])
    assert change.applied == []
    assert event in change.refused[0].reason


class TestThroughTheCommand:
    @pytest.fixture(autouse=True)
    def _small_rule(self, monkeypatch):
        def lint_files(files, _):
            return Report(tuple(numpy_products(files)), files=len(files))

        monkeypatch.setattr("tslint.static.lint_files", lint_files)

    def test_diff_writes_nothing_and_fix_then_settles(self, folder):
        file = folder.write("a.py", "np.prod(np.prod(a))\nnp.prod(b)  # noqa: TSL102\n")
        before = file.read_text()
        outcome = folder.run("--diff")
        assert (outcome.code, outcome.err) == (1, "Would apply 2 fixes in 1 file.\n")
        assert "\n+math.prod(math.prod(a))\n" in outcome.out
        assert file.read_text() == before
        outcome = folder.run("--fix")
        assert outcome.code == 0
        assert "Applied 2 fixes in 1 file." in outcome.out
        assert file.read_text() == IMPORT + before.replace("np.", "math.", 2)
        assert folder.run("--diff").code == 0

    def test_diff_leaves_out_what_fix_would_skip(self, folder):
        folder.write("a.py", "np.prod(a)\n").chmod(0o444)
        outcome = folder.run("--diff")
        assert (outcome.code, outcome.out) == (0, "")
        assert "the file is read-only" in outcome.err

    def test_a_link_survives_and_leads_no_write_outside_the_paths(self, folder):
        outside = folder.write("library/a.py", "np.prod(a)\n")
        link = folder.write("src/keep.txt").with_name("a.py")
        link.symlink_to(outside)
        [fix] = folder.json("--fix", "src")["fixes"]
        assert (fix["applied"], fix["reason"]) == (False, "it is outside the paths")
        assert outside.read_text() == "np.prod(a)\n"
        assert folder.run("--fix", "src/a.py").code == 0
        assert link.is_symlink()
        assert "math.prod" in outside.read_text()


def test_the_static_pass_lints_pending_fixes_and_its_cache_stays_true(folder, monkeypatch):
    def with_fix(finding):
        line, column, end = finding.span.line, finding.span.column, finding.span.end_column
        return replace(finding, fix=Fix(True, "drop it", (Edit(line, column, line, end, "x"),)))

    def lint_files(*arguments, real=static.lint_files):
        report = real(*arguments)
        return replace(report, findings=tuple(map(with_fix, report.findings)))

    monkeypatch.setattr(static, "lint_files", lint_files)
    file = folder.model(body="return x.cuda() + x.cpu().cuda()")
    before = folder.found()
    assert "+        return x + x\n" in folder.run("--diff").out
    assert folder.found() == before != []
    assert folder.found("--fix") == []
    assert file.read_text() == folder.source("return x + x")


class TestAFixThatBringsAFault:
    PAIR = "def pair(v):\n    return (v, v) if isinstance(v, int) else v\n"
    HALF = "import math\ndef half(n: int):\n    return math.floor(n / 2)\n"
    GROW = "def grow(n):\n    n += 3\n    return n\n"

    def write(self, folder, top, *lines):
        body = "".join(f"        {line}\n" for line in lines)
        model = f"class Net(nn.Module):\n    def forward(self, x):\n{body}"
        return folder.write("net.py", f"from torch import nn\n{top}{model}")

    def refused(self, report):
        return [(fix["path"], fix["reason"]) for fix in report["fixes"] if not fix["applied"]]

    def test_it_is_withheld_and_the_others_are_applied(self, folder):
        file = self.write(
            folder,
            self.PAIR,
            "x = x / x.shape[2:].numel()",
            "a, b = pair(int(x.size(2) / 2))",
            "return x[..., :a, :b] / len(x)",
        )
        [(_, reason)] = self.refused(folder.json("--fix"))
        assert reason == "it would bring TSL107 at net.py:5, which this run cannot fix"
        text = file.read_text()
        assert all(part in text for part in ("math.prod", "int(x.size(2) / 2)", "x.shape[0]"))
        assert folder.run("--diff").code == 0

    def test_it_is_made_once_the_run_can_cure_that_too(self, folder):
        helper = folder.write("sizes.py", self.GROW)
        file = self.write(
            folder, "from sizes import grow\n", "h = int(x.size(2))", "return x[..., : grow(h), :h]"
        )
        before = file.read_text()
        [(_, reason)] = self.refused(folder.json("--fix"))
        assert reason == "it would bring TSL108 at sizes.py:2, whose fix needs --unsafe-fixes"
        assert file.read_text() == before
        assert folder.found("--fix", "--unsafe-fixes") == []
        assert "n = n + 3" in helper.read_text()

    def test_it_may_be_in_a_file_that_the_fault_does_not_mention(self, folder):
        helper = folder.write("sizes.py", self.HALF)
        file = self.write(
            folder,
            f"from sizes import half\n{self.PAIR}",
            "a, b = pair(half(x.size(2)))",
            "return x[..., :a, :b] / len(x)",
        )
        assert [path for path, _ in self.refused(folder.json("--fix"))] == ["sizes.py"]
        assert helper.read_text() == self.HALF
        assert "x.shape[0]" in file.read_text()
