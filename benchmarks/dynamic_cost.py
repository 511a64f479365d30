"""What the dynamic pass costs on a sound ResNet, beside the check that PyTorch itself offers.

Whole process against whole process. Needs torchvision. Exits 1 where tslint is past a limit:

  trace  ResNet-50 on two inputs, beside `check_inputs`: 1.5 times the wall time
  onnx   ResNet-18 with the default probes, beside `verify=True` on one input: the same CPU time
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
from typing import NamedTuple

MODEL = """\
import torch
import torchvision


def resnet18():
    return torchvision.models.resnet18().eval()


def resnet50():
    return torchvision.models.resnet50().eval()


def inputs():
    return [(torch.randn(1, 3, 224, 224),), (torch.randn(2, 3, 160, 192),)]
"""
TRACE = """\
import torch
from resnet import inputs, resnet50

examples = inputs()
torch.jit._trace.trace(resnet50(), examples[0], check_inputs=examples)
"""
ONNX = """\
import torch
from resnet import resnet18

example, shapes = torch.randn(1, 3, 224, 224), [{0: "batch", 2: "height", 3: "width"}]
torch.onnx.export(resnet18(), (example,), "resnet.onnx", dynamic_shapes=shapes, verify=True)
"""


class Contest(NamedTuple):
    script: str
    flags: str
    least_inputs: int
    clock: str
    limit: float


CONTESTS = {
    "trace": Contest(
        TRACE, "--probes 0 --model resnet.py:resnet50 --examples resnet.py:inputs", 2, "wall", 1.5
    ),
    "onnx": Contest(
        ONNX,
        "--model resnet.py:resnet18 --input float32[batch=1,3,height=224,width=224]",
        8,
        "CPU",
        1,
    ),
}


def timed(arguments: list[str], folder: Path) -> tuple[float, float, str]:
    """Wall seconds, CPU seconds of the process and its children, and standard output."""
    before, start = os.times(), time.perf_counter()
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    wall, after = time.perf_counter() - start, os.times()
    if done.returncode:
        sys.exit(f"{' '.join(arguments)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return wall, sum(after[2:4]) - sum(before[2:4]), done.stdout


def is_within_limit(target: str, runs: int) -> bool:
    contest = CONTESTS[target]
    linter = (
        f"-m tslint resnet.py --dynamic --timeout 600 --target {target} {contest.flags}".split()
    )
    linter += ["--output-format", "json"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "resnet.py").write_text(MODEL)
        (folder / "check.py").write_text(contest.script)
        pairs = [(timed(["check.py"], folder), timed(linter, folder)) for _ in range(runs)]
    (model,) = json.loads(pairs[0][1][2])["models"]
    if model["verdict"] != "ready" or len(model["inputs"]) < contest.least_inputs:
        sys.exit(f"tslint did not do the whole check: {model}")
    print(f"{target}: tslint compared {len(model['inputs'])} shapes")
    ratios = {}
    for column, clock in enumerate(("wall", "CPU")):
        script, tslint = (statistics.median(pair[n][column] for pair in pairs) for n in (0, 1))
        ratios[clock] = tslint / script
        print(f"  {clock}: script {script:.2f} s, tslint {tslint:.2f} s, ratio {ratios[clock]:.2f}")
    return ratios[contest.clock] <= contest.limit


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=5, help="of each; the medians are compared")
    parser.add_argument("--target", default=",".join(CONTESTS))
    options = parser.parse_args()
    verdicts = [is_within_limit(target, options.runs) for target in options.target.split(",")]
    return not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())
