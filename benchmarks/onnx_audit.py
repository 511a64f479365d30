"""Measures the audit of an ONNX file with 1 GB of external data.

python -m benchmarks.onnx_audit

The model has 256 layers of 4 MiB, and a symbolic batch. The whole command runs five times.
Memory is the sum of both processes' peaks: the command's, and that of the one which audits.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from onnx import TensorProto, helper

LAYERS, WIDTH, RUNS = 256, 1024, 5
NEEDED_SECONDS, NEEDED_MB = 1.0, 200

COMMAND = """
import json, os, resource, sys
from tslint.cli import main
assert main(sys.argv[1:]) == 0
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
kilobytes = int(peak.split()[1]) + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(json.dumps([sum(os.times()[:4]), kilobytes / 1000]))
"""


def write_model(folder: Path) -> Path:
    size, nodes, weights = WIDTH * WIDTH * 4, [], []
    with (folder / "model.onnx.data").open("wb") as data:
        for layer in range(LAYERS):
            weight = TensorProto(name=f"w{layer}", data_type=TensorProto.FLOAT, dims=[WIDTH] * 2)
            weight.data_location = TensorProto.EXTERNAL
            place = {"location": "model.onnx.data", "offset": data.tell(), "length": size}
            for key, value in place.items():
                weight.external_data.add(key=key, value=str(value))
            data.write(bytes(size))
            weights.append(weight)
            nodes.append(helper.make_node("MatMul", [f"x{layer}", weight.name], [f"y{layer}"]))
            nodes.append(helper.make_node("Relu", [f"y{layer}"], [f"x{layer + 1}"]))
    first, last = (
        helper.make_tensor_value_info(f"x{layer}", TensorProto.FLOAT, ["batch", WIDTH])
        for layer in (0, LAYERS)
    )
    graph = helper.make_graph(nodes, "layers", [first], [last], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def measure(path: Path) -> tuple[float, float, float]:
    start = time.perf_counter()
    said = subprocess.check_output([sys.executable, "-c", COMMAND, str(path)], text=True)
    assert "not checked" not in said, said
    return time.perf_counter() - start, *json.loads(said.splitlines()[-1])


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = write_model(Path(folder))
        runs = [measure(path) for _ in range(RUNS)]
    wall, cpu, megabytes = map(statistics.median, zip(*runs, strict=True))
    print(f"1 GiB of external data, median of {RUNS}: {wall:.2f} s, {cpu:.2f} s of CPU, ", end="")
    print(f"{megabytes:.0f} MB (needed: under {NEEDED_SECONDS:g} s and {NEEDED_MB} MB)")
    return int(wall >= NEEDED_SECONDS or megabytes >= NEEDED_MB)


if __name__ == "__main__":
    sys.exit(main())
