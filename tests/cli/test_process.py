"""The command as a process: its exit codes, its streams and its terminal."""

import json
import os
import subprocess
import sys

import pytest

from tslint.catalogue import RULES

COMMAND = [sys.executable, "-m", "tslint"]


def test_exit_codes(folder):
    folder.model("good.py", "return x")
    folder.model("bad.py")
    assert folder.run("good.py").code == 0
    assert folder.run("bad.py").code == 1
    assert folder.run("bad.py", "--exit-zero").code == 0


def test_a_pass_that_breaks_is_named_and_the_rest_is_still_reported(folder, monkeypatch):
    folder.model()
    monkeypatch.setattr("tslint.audit.lint_files", lambda *_: 1 / 0)
    outcome = folder.run("--exit-zero")
    assert outcome.code == 2
    assert "TSL401" in outcome.out
    assert "The run is incomplete" in outcome.out
    assert "internal error in the deployment checks: ZeroDivisionError" in outcome.err
    assert "Traceback" not in outcome.err


def test_the_report_can_go_to_a_file(folder):
    folder.model()
    outcome = folder.run("--output-format", "json", "--output-file", "out/report.json")
    assert (outcome.code, outcome.out) == (1, "")
    assert "Found 1 warning" in outcome.err
    assert json.loads((folder.path / "out/report.json").read_text())["summary"]["warnings"] == 1


def test_every_rule_is_listed_and_explained(folder):
    listing = folder.run("--list-rules").out
    for code, rule in RULES.items():
        assert f"{code}  {rule.name} " in listing
        assert folder.run("--explain", rule.name).out.startswith(f"# {code} {rule.name}\n")


def test_the_static_pass_imports_neither_torch_nor_the_users_code(folder):
    folder.write("net.py", folder.source() + "open('ran', 'w')\n")
    script = "import sys, tslint.cli; tslint.cli.main([]); assert 'torch' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert b"TSL401" in done.stdout
    assert not (folder.path / "ran").exists()


def test_a_closed_pipe_is_quiet_and_keeps_the_exit_code(folder):
    folder.model()
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(COMMAND, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_an_ascii_terminal_gets_escapes_with_the_mark_still_in_place(folder):
    folder.model("módulo.py", "größe = x.cuda()\nreturn größe")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(COMMAND, capture_output=True, env=environment)
    lines = done.stdout.decode("ascii").splitlines()
    assert (done.returncode, lines[1]) == (1, r"  --> m\xf3dulo.py:7:17")
    assert lines[2].index("x.cuda") == lines[3].index("^")


@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_it_declines(folder, variables, coloured):
    pty = pytest.importorskip("pty")
    folder.model()
    screen, terminal = pty.openpty()
    subprocess.run(COMMAND, stdout=terminal, env=os.environ | {"TERM": "xterm"} | variables)
    shown = os.read(screen, 10_000)
    os.close(terminal)
    os.close(screen)
    assert b"TSL401" in shown
    assert (b"\x1b" in shown) == coloured


def test_a_target_that_crashes_takes_no_other_with_it(folder, monkeypatch):
    monkeypatch.setattr(
        "tslint.dynamic.targets.script.exporter.ScriptExporter.export", lambda *_: 1 / 0
    )
    folder.model("net.py", "return x + 1")
    model = ("--model", "net.py:Net", "--input", "float32[batch,4]")
    outcome = folder.run("--dynamic", "--target", "trace,script", "--output-format=json", *model)
    report = json.loads(outcome.out)
    assert [each["verdict"] for each in report["models"]] == ["ready", "unchecked"]
    assert outcome.code == 2 and "internal error in the `script` target" in outcome.err
