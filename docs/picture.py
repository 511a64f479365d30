"""Draws the README's picture from what tslint prints for the tutorial's model."""

import io
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

DOCS = Path(__file__).parent
COMMANDS = ("tslint --dynamic", "tslint --dynamic --fix --save dist")
WIDTH = 100


def main():
    console = Console(record=True, width=WIDTH, file=io.StringIO())
    terminal = os.environ | {"FORCE_COLOR": "1", "COLUMNS": str(WIDTH)}
    tutorial = (DOCS / "tutorial.md").read_text("utf-8")
    with tempfile.TemporaryDirectory() as folder:
        for code, name in re.findall(r"(?s)```\w+\n(# (\S+)\n.*?)```", tutorial):
            Path(folder, name).write_text(code, "utf-8")
        for command in COMMANDS:
            arguments = [sys.executable, "-m", *shlex.split(command)]
            done = subprocess.run(
                arguments, cwd=folder, env=terminal, capture_output=True, text=True
            )
            console.print(Text(f"$ {command}", style="bold"), Text.from_ansi(done.stdout), sep="\n")
    if done.returncode:
        sys.exit(f"the model was not saved:\n{done.stdout}{done.stderr}")
    # Without these rules, showing the picture fetches no font.
    picture = re.sub(r"(?s)@font-face \{.*?\}\s*", "", console.export_svg(title="tslint"))
    (DOCS / "terminal.svg").write_text(picture, "utf-8")


if __name__ == "__main__":
    main()
