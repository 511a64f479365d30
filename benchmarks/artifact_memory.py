"""Measures the memory of `--artifact`, beside a plain script that compares the same two things.

python -m benchmarks.artifact_memory

The model has 1 GB of weights, which its ONNX file keeps as external data. Each figure is the peak
of the proportional set size, summed over a command's processes. Linux only.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

NEEDED_RATIO = 1.3

MODEL = """
import torch
from torch import nn


def build():
    torch.manual_seed(0)
    layers = (layer for _ in range(15) for layer in (nn.Linear(4096, 4096), nn.LayerNorm(4096)))
    return nn.Sequential(*layers).eval()
"""
EXPORT = """
import torch
from model import build

example = torch.randn(2, 4096)
torch.onnx.export(build(), (example,), "model.onnx", dynamic_shapes=[{0: "batch"}], verbose=False)
"""
PLAIN = """
import onnxruntime
import torch
from model import build

model, session = build(), onnxruntime.InferenceSession("model.onnx")
for batch in (2, 1, 9):
    x = torch.randn(batch, 4096)
    (got,) = session.run(None, {session.get_inputs()[0].name: x.numpy()})
    with torch.no_grad():
        torch.testing.assert_close(torch.from_numpy(got), model(x), atol=1e-3, rtol=1e-3)
"""
TSLINT = "--dynamic --model model.py:build --input float32[batch=2,4096] --artifact model.onnx"


def megabytes_of(pid: int) -> float:
    """With all its descendants. A page that they share is counted once."""
    total = 0.0
    with suppress(OSError, StopIteration):
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        total = next(int(line.split()[1]) for line in lines if line.startswith("Pss:")) * 1024 / 1e6
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(megabytes_of(int(child)) for child in children.read_text().split())
    return total


def peak_of(folder: Path, *arguments: str) -> float:
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "1"}
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment)
    peak = 0.0
    while process.poll() is None:
        peak = max(peak, megabytes_of(process.pid))
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"`python {' '.join(arguments)}` exits with {process.returncode}")
    return peak


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in {"model.py": MODEL, "export.py": EXPORT, "plain.py": PLAIN}.items():
            (folder / file).write_text(text)
        subprocess.run([sys.executable, "export.py"], cwd=folder, check=True, capture_output=True)
        data = (folder / "model.onnx.data").stat().st_size / 1e6
        plain = peak_of(folder, "plain.py")
        linted = peak_of(folder, "-m", "tslint", *TSLINT.split(), "--timeout=1800", "model.py")
    print(f"{data:.0f} MB of external data: plain {plain:.0f} MB, `--artifact` {linted:.0f} MB")
    print(f"ratio {linted / plain:.2f}, where at most {NEEDED_RATIO} is needed")
    return int(linted > NEEDED_RATIO * plain)


if __name__ == "__main__":
    sys.exit(main())
