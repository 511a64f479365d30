"""Lays cases out as a project, and runs the `tslint` command on it."""

import json
import subprocess
import sys

from corpus import files

TSLINT = (sys.executable, "-m", "tslint")
DYNAMIC = ("--dynamic", "--device", "cuda")


def lay_out(paths, work):
    """Copies the cases without labels, under neutral names. Returns the original of each name."""
    # Sorted from the end, since a name starts with its label.
    mixed = sorted(paths, key=lambda path: path.name[::-1])
    originals = {f"model_{number:03}.py": path for number, path in enumerate(mixed)}
    for name, path in originals.items():
        (work / name).write_text(files.without_labels(path))
    return originals


def configure(work, pairs):
    """Names each model, with the function that gives its examples."""
    tables = (f'[[models]]\nmodel = "{model}"\nexamples = "{given}"\n' for model, given in pairs)
    (work / "tslint.toml").write_text("\n".join(tables))


def configure_cases(work, names, examples="inputs"):
    configure(work, [(f"{name}:build", f"{name}:{examples}") for name in names])


def run(work, *arguments, tslint=TSLINT):
    """The JSON report."""
    command = [*tslint, "--output-format", "json", *arguments]
    try:
        done = subprocess.run(command, cwd=work, capture_output=True, text=True)
        return json.loads(done.stdout)
    except OSError as error:
        sys.exit(f"cannot run tslint: {error}")
    except json.JSONDecodeError:
        sys.exit(f"tslint exited {done.returncode} without JSON: {done.stderr.strip()[-500:]}")
