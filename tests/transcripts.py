"""Runs the files and commands of a page. Output must hold the lines shown; `...` skips text."""

import re
import runpy
import shlex


def run_transcript(text, folder, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    for code, name in re.findall(r"```\w+\n((?:#|//) (\S+)\n.*?)```", text, re.DOTALL):
        folder.write(name, code)
    consoles = re.findall(r"```console\n\$ (.*?)```", text, re.DOTALL)
    assert consoles
    for step in (step for console in consoles for step in console.split("\n$ ")):
        command, *shown = step.splitlines()
        program, *arguments = shlex.split(command)
        if program == "python":
            runpy.run_path(str(folder.path / arguments[0]), run_name="__main__")
            continue
        outcome = folder.run(*arguments)
        assert outcome.code == any(line.startswith(("error", "warning")) for line in shown), outcome
        for line in shown:
            pattern = ".*".join(map(re.escape, line.strip().split("...")))
            assert re.search(pattern, outcome.out), f"{line}\nis not in\n{outcome.out}"
