"""What the dynamic pass costs on a sound ResNet-50, beside PyTorch's own `check_inputs`.

Whole process against whole process, with the same two inputs. Needs torchvision.
Exits 1 where tslint takes more than 1.5 times as long.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LIMIT = 1.5
MODEL = """\
import torch
import torchvision


def build():
    return torchvision.models.resnet50().eval()


def inputs():
    return [(torch.randn(1, 3, 224, 224),), (torch.randn(2, 3, 160, 192),)]
"""
SCRIPT = """\
import torch
from resnet import build, inputs

examples = inputs()
torch.jit.trace(build(), examples[0], check_inputs=examples)
"""
TSLINT = "-m tslint resnet.py --dynamic --probes 0 --model resnet.py:build"
TSLINT += " --examples resnet.py:inputs --output-format json"


def timed(arguments: list[str], folder: Path) -> tuple[float, float, str]:
    """Wall seconds, CPU seconds of the process and its children, and standard output."""
    before, start = os.times(), time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    wall, after = time.perf_counter() - start, os.times()
    if done.returncode:
        sys.exit(f"{' '.join(arguments)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return wall, sum(after[2:4]) - sum(before[2:4]), done.stdout


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=5, help="of each; the medians are compared")
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "resnet.py").write_text(MODEL)
        (folder / "check.py").write_text(SCRIPT)
        pairs = [(timed(["check.py"], folder), timed(TSLINT.split(), folder)) for _ in range(runs)]
    (model,) = json.loads(pairs[0][1][2])["models"]
    if (model["verdict"], len(model["inputs"])) != ("ready", 2):
        sys.exit(f"tslint did not check both inputs: {model}")
    ratios = []
    for column, clock in enumerate(("wall", "CPU")):
        script, tslint = (statistics.median(pair[n][column] for pair in pairs) for n in (0, 1))
        ratios.append(tslint / script)
        print(f"{clock}: script {script:.2f} s, tslint {tslint:.2f} s, ratio {ratios[-1]:.2f}")
    return ratios[0] > LIMIT


if __name__ == "__main__":
    sys.exit(main())
