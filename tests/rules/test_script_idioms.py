"""The script rules report an idiom exactly where the real compiler refuses it."""

import json
import re
from pathlib import Path

import pytest
from pages import Example, load

from tslint.cli import main

pytest.importorskip("onnxruntime")
judge = pytest.importorskip("judge")

FILE = Path(__file__).with_name("script_idioms.txt")
TEXT = FILE.read_text(encoding="utf-8")
IDIOMS = [
    Example(FILE, TEXT.count("\n", 0, found.start()) + 1, found[1], found[2], "python", {})
    for found in re.finditer(r"^== (\w+)\n(.*?)(?=^== |\Z)", TEXT, re.MULTILINE | re.DOTALL)
]


@pytest.mark.parametrize("idiom", IDIOMS, ids=lambda idiom: f"{idiom.heading}-line{idiom.line}")
def test_tslint_agrees_with_the_compiler(idiom, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    path = idiom.write(tmp_path)
    main([path.name, "--target", "script", "--output-format", "json", "--no-cache"])
    codes = {finding["code"] for finding in json.loads(capfd.readouterr().out)["findings"]}
    harm = judge.harm(lambda: load(path).Model(), idiom.shapes, "script")

    assert codes == {idiom.heading} - {"quiet"}
    assert bool(harm) == bool(codes), harm
