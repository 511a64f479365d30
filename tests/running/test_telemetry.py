"""ONNX Runtime reads its switch when it is imported, so each way in must have set it by then."""

import os
import subprocess
import sys

import pytest

NET = """
import os
SOUND
with open("seen", "w") as file:
    file.write(os.environ.get("ORT_DISABLE_TELEMETRY", "unset"))
"""
PRINT = "import os; print(os.environ['ORT_DISABLE_TELEMETRY'])"


def python(*arguments, **variables):
    unset = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=unset | variables, capture_output=True, text=True)


@pytest.mark.parametrize("way_in", ["--model=net.py:Sound", "--run=net.py"])
def test_the_projects_code_runs_with_telemetry_off(lab, way_in):
    lab.file("net.py", NET)
    python("-m", "tslint", "--dynamic", "--probes=0", way_in)
    assert (lab.folder / "seen").read_text() == "1"


@pytest.mark.parametrize(("own", "seen"), [({}, "1"), ({"ORT_DISABLE_TELEMETRY": "0"}, "0")])
def test_the_api_turns_it_off_unless_the_user_has_chosen(own, seen):
    assert python("-c", f"from tslint import check; {PRINT}", **own).stdout.strip() == seen
