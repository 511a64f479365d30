"""The rule pages whose proof is a saved archive or a compiled program."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torchscript
from pages import all_pages, examples_of, load

from tslint.audit.archive.sources import archive_leaks
from tslint.audit.findings import audit
from tslint.core.settings import Settings
from tslint.dynamic.files.alone.archive import run_archive
from tslint.dynamic.files.serving.warmup import SWITCHES

pytestmark = pytest.mark.filterwarnings("ignore")

EXAMPLES = [example for page in all_pages() for example in examples_of(page)]
AUDITED = [example for example in EXAMPLES if "audit" in example.options]
CPP = [example for example in EXAMPLES if example.language == "cpp"]


def findings_of(archive, arguments):
    """What the command reports, without the new process that it runs an archive in."""
    if "--dynamic" not in arguments:
        return (*audit(archive).findings, *archive_leaks(archive))
    settings = Settings(
        archive.parent,
        inputs=tuple(arguments[arguments.index("--input") + 1 :][:1]),
        optimize="--optimize" in arguments,
        warmup="--warmup" in arguments,
    )
    report = run_archive(archive, settings)
    assert not report.models[0].is_left_out, report.models[0].reason
    return report.findings


@pytest.mark.parametrize("example", AUDITED, ids=lambda example: example.id)
def test_exactly_the_marks_are_reported(example, folder):
    source = example.write(folder.path)
    load(source)
    arguments = shlex.split(example.options["audit"])
    archives = [folder.path / name for name in arguments if name.endswith((".pt", ".pt2", ".onnx"))]
    if ("--dynamic" in arguments and "--input" not in arguments) or "model.onnx" in arguments:
        # The fault shows only in a process that has not run the example, or has no torch.
        rows = folder.json(*arguments)["findings"]
        found = [(Path(f["path"]), f["line"], f["code"], f["severity"], f["targets"]) for f in rows]
    else:
        every = [finding for archive in archives for finding in findings_of(archive, arguments)]
        found = [(f.span.path, f.span.line, f.code, f.severity, f.targets) for f in every]

    lines = list(enumerate(example.source.splitlines(), start=1))
    saves = {a.name: next(n for n, line in lines if f'"{a.name}"' in line) for a in archives}
    reported = {
        (saves.get(path.name, line), code, target)
        for path, line, code, severity, targets in found
        if severity != "note" or code == example.rule
        for target in targets
    }
    assert reported == example.marks


@pytest.mark.parametrize(
    "example",
    [
        e
        for e in AUDITED
        if e.rule in ("TSL900", "TSL902", "TSL904") and ".pt2 -" not in e.options["audit"]
        if ".onnx" not in e.options["audit"]
    ],
    ids=lambda example: example.id,
)
def test_torch_loads_only_the_good_archives(example, folder):
    load(example.write(folder.path))
    archives = list(folder.path.glob("*.pt"))
    assert archives
    for archive in archives:
        if example.is_bad:
            with pytest.raises(RuntimeError):
                torchscript.load(archive)
        else:
            torchscript.load(archive)


@pytest.mark.parametrize(
    "example",
    [e for e in AUDITED if ".onnx" in e.options["audit"] and e.rule != "TSL926"],
    ids=lambda example: example.id,
)
def test_onnx_runtime_serves_only_the_good_files(example, folder):
    onnxruntime = pytest.importorskip("onnxruntime")
    page = load(example.write(folder.path))
    models = [v for v in vars(page).values() if getattr(v, "__module__", "") == page.__name__]

    def serve():
        session = onnxruntime.InferenceSession("model.onnx")
        (port,) = session.get_inputs()
        x = torch.rand([size if isinstance(size, int) else 9 for size in port.shape])
        (result,) = session.run(None, {port.name: x.numpy()})
        for model in models:
            torch.testing.assert_close(torch.tensor(result), model()(x))

    if example.is_bad:
        with pytest.raises(Exception, match=r"ONNXRuntimeError|not close|do not match"):
            serve()
    else:
        serve()


PROGRAM = """
#include <cstdio>
#include <ATen/ops/from_blob.h>
namespace torch {{ using namespace at; }}
{examples}
void report(torch::Tensor tensor) {{
  std::vector<std::vector<float>> reuse(8, std::vector<float>(64, 7.0f));
  std::puts(tensor.equal(tensor.new_ones({{64}})) ? "intact" : "corrupt");
}}
int main() {{
{calls}
}}
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("c++"), reason="needs a compiler")
def test_libtorch_corrupts_only_the_bad_examples(tmp_path):
    # ATen alone compiles in a fraction of the time.
    bodies = (example.code.replace("#include <torch/script.h>", "") for example in CPP)
    (tmp_path / "pages.cpp").write_text(
        PROGRAM.format(
            examples="\n".join(f"namespace n{n} {{{body}}}" for n, body in enumerate(bodies)),
            calls="\n".join(f"report(n{n}::prepare(torch::kCPU));" for n in range(len(CPP))),
        )
    )
    home = Path(torch.__file__).parent
    flags = [f"-I{home}/include", f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", "-ltorch_cpu", "-lc10"]
    subprocess.run(["c++", "-std=c++20", "-w", "pages.cpp", *flags], cwd=tmp_path, check=True)
    states = subprocess.check_output([tmp_path / "a.out"], text=True).split()
    assert states == ["corrupt" if example.is_bad else "intact" for example in CPP]


def test_libtorch_declares_the_warm_up_switches():
    jit = Path(torch.__file__).parent / "include/torch/csrc/jit"
    headers = (jit / "runtime/graph_executor.h", jit / "api/module.h")
    declared = set(re.findall(r"\w+", "".join(header.read_text() for header in headers)))
    named = {name for switch in SWITCHES for name in re.findall(r"jit::(\w+)", switch.cpp)}
    assert named
    assert named <= declared
