"""The rules about what a script does after the export. A `# TSLnnn` comment marks each finding."""

from textwrap import dedent

import pytest
from archives import marked

HEAD = """\
import os
import torch
import torch.nn.functional as F
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = {layer}

    def forward(self, x):
        return {result}

x = torch.ones(1, 3, 8, 8)
"""
OPTIMISE = "fast = torch.jit.optimize_for_inference(torch.jit.trace(Net().eval(), x))\n"
COMPILE = "import torch_tensorrt\nengine = torch_tensorrt.compile(Net().eval(), inputs=[x])\n"


def write(folder, text, layer="nn.Conv2d(3, 3, 1)", result="self.layer(x)", name="export.py"):
    return folder.write(name, HEAD.format(layer=layer, result=result) + dedent(text))


def reported(folder, *paths):
    findings = folder.json("--no-cache", "--select", "TSL9", *paths)["findings"]
    return {(finding["line"], finding["code"]) for finding in findings}


@pytest.mark.parametrize(
    "text",
    [
        OPTIMISE + "fast.save('m.pt')  # TSL903",
        OPTIMISE + "torch.jit.save(fast.eval(), 'm.pt')  # TSL903",
        OPTIMISE + "def keep(module):\n    module.save('m.pt')  # TSL903\nkeep(fast)",
        """
        from torch.jit import optimize_for_inference as speed_up
        def export(model, path):
            model = speed_up(torch.jit.script(model))
            model.save(path)  # TSL903
        """,
        """
        def export(model, path, fast):
            module = torch.jit.script(model)
            if fast:
                module = torch.jit.optimize_for_inference(module)
            module.save(path)  # TSL903
        """,
        "traced = torch.jit.trace(Net(), x)\ntraced.save('m.pt')\n"
        "traced = torch.jit.optimize_for_inference(traced)",
        "traced = torch.jit.trace(Net(), x)\nfast = torch.jit.optimize_for_inference(traced)\n"
        "traced.save('m.pt')",
        "torch.jit.freeze(torch.jit.trace(Net().eval(), x)).save('m.pt')",
        OPTIMISE + "torch.save(fast(x), 'result.pt')",
    ],
)
def test_save_after_optimize(text, folder):
    source = write(folder, text)
    assert reported(folder) == marked(source)


@pytest.mark.parametrize(
    ("layer", "flagged"),
    [
        ("nn.Linear(8, 8)", False),
        ("nn.Sequential(nn.Linear(8, 8))", False),
        ("os.backbone()", True),
    ],
)
def test_a_model_that_is_seen_to_have_no_convolution_reloads(layer, flagged, folder):
    write(folder, OPTIMISE + "fast.save('m.pt')", layer)
    assert bool(reported(folder)) == flagged


@pytest.mark.parametrize(
    ("name", "declaration", "flagged"),
    [
        ("requirements.txt", "torch==1.13.0\ntorch-tensorrt==1.3.0  # pinned", True),
        ("requirements/gpu.txt", "torch_tensorrt ~= 1.3.0", True),
        ("requirements.txt", "wheels/torch_tensorrt-1.3.0-cp38-cp38-linux_x86_64.whl", True),
        ("pyproject.toml", '[project]\ndependencies = ["Torch-TensorRT==1.3"]', True),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntorch-tensorrt = "1.3.0"', True),
        ("uv.lock", '[[package]]\nname = "torch-tensorrt"\nversion = "1.3.0"', True),
        ("requirements.txt", "torch-tensorrt==1.4.0", False),
        ("requirements.txt", "torch-tensorrt==1.30.0", False),
        ("requirements.txt", "torch-tensorrt>=1.3.0", False),
        ("requirements.txt", "torch-tensorrt~=1.3", False),
        ("requirements.txt", "# torch-tensorrt==1.3.0", False),
    ],
)
def test_a_save_is_a_fault_only_where_1_3_0_is_pinned(name, declaration, flagged, folder):
    source = write(folder, COMPILE + "torch.jit.save(engine, 'm.ts')  # TSL911", name="tools/a.py")
    folder.write(name, declaration)
    assert reported(folder) == (marked(source) if flagged else set())


def test_the_installed_version_counts_unless_another_is_pinned(folder, tmp_path, monkeypatch):
    installed = tmp_path / "torch_tensorrt-1.3.0.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: torch-tensorrt\nVersion: 1.3.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    write(folder, COMPILE + "engine.save('m.ts')")
    (finding,) = folder.json()["findings"]
    assert "1.3.0, which is installed" in finding["message"]
    folder.write("requirements.txt", "torch-tensorrt==1.4.0")
    assert folder.json()["findings"] == []


@pytest.mark.parametrize(
    ("layer", "result", "text"),
    [
        ("nn.ReLU()", "F.pad(x, (0, -1))  # TSL912", COMPILE),
        ("nn.ZeroPad2d((0, -1, 0, 1))", "self.layer(x)  # TSL912", COMPILE),
        (
            "nn.ReLU()",
            "F.pad(x, pad=[-2, -2])  # TSL912",
            "import torch_tensorrt as trt\ntrt.ts.compile(torch.jit.trace(Net(), x), inputs=[x])",
        ),
        (
            "nn.ReLU()",
            "x",
            """
            import torch_tensorrt
            class Crop(nn.Module):
                def forward(self, x):
                    return F.pad(x, (-1, -1))  # TSL912
            class Whole(nn.Module):
                def __init__(self):
                    super().__init__()
                    self.crop = Crop()
                def forward(self, x):
                    return self.crop(x)
            torch_tensorrt.compile(torch.jit.script(Whole()))
            """,
        ),
        (
            "nn.ReLU()",
            "x",
            "import torch_tensorrt\n"
            "torch_tensorrt.compile(nn.Sequential(nn.ConstantPad2d(-1, 0.0)))  # TSL912",
        ),
        ("nn.ReLU()", "F.pad(x, (0, 1), value=-1)", COMPILE),
        ("nn.ReLU()", "F.pad(x, (0, -1))", COMPILE.replace("inputs", "ir='dynamo', inputs")),
        ("nn.ReLU()", "F.pad(x, (0, -1))", "torch.jit.trace(Net(), x)"),
        (
            "nn.ReLU()",
            "F.pad(x, (0, -1))",
            "torch.jit.trace(Net(), x)\n" + COMPILE.replace("Net()", "nn.ReLU()"),
        ),
    ],
)
def test_negative_padding(layer, result, text, folder):
    folder.write("requirements.txt", "torch-tensorrt==1.4.0")
    source = write(folder, text, layer, result)
    assert reported(folder) == marked(source)


@pytest.mark.parametrize(
    ("calls", "pin", "flags", "flagged"),
    [
        ("compile(Net())", "", "", False),
        ("compile(Net(), ir='default')", "2.5.0", "", False),
        ("compile(Net())", "1.4.0", "", True),
        ("compile(Net())", "", "--torch-version 1.13", True),
        ("compile(Net(), 'ts')", "", "", True),
        ("compile(Net(), 'dynamo')", "1.4.0", "", False),
        ("compile(Net(), ir=os.environ['IR'])", "1.4.0", "", False),
        ("compile(torch.jit.trace(Net(), x))", "2.5.0", "", True),
        ("compile(torch.jit.freeze(torch.jit.script(Net())))", "", "", True),
        ("compile(torch.export.export(Net(), (x,)))", "", "", False),
        ("compile(Net()); trt.compile(Net(), ir='torchscript')", "", "", True),
    ],
)
def test_negative_padding_needs_the_torchscript_frontend(calls, pin, flags, flagged, folder):
    folder.write("requirements.txt", pin and f"torch-tensorrt=={pin}")
    write(folder, f"import torch_tensorrt as trt\ntrt.{calls}", result="F.pad(x, (0, -1))")
    assert reported(folder, *flags.split()) == ({(12, "TSL912")} if flagged else set())


@pytest.mark.parametrize(
    "text",
    [
        "model = torch.jit.load('out/fast.ts')  # TSL913",
        "model = torch.jit.load(os.path.join(os.getcwd(), 'fast.ts'))  # TSL913",
        "model = torch.jit.load('resnet_trt_fp16.ts')  # TSL913",
        "# import torch_tensorrt\nmodel = torch.jit.load('fast.ts')  # TSL913",
        "class Server:\n  def __init__(self):\n    self.m = torch.jit.load('fast.ts')  # TSL913",
        "model = torch.jit.load('portrt.pt')",
        "import torch_tensorrt\nmodel = torch.jit.load('fast.ts')",
        "import export\nmodel = torch.jit.load('fast.ts')",
        "torch.ops.load_library('libtorchtrt_runtime.so')\nmodel = torch.jit.load('fast.ts')",
    ],
)
def test_load_without_import(text, folder):
    write(folder, COMPILE + "torch.jit.save(engine, 'fast.ts')")
    source = folder.write("serve.py", f"import os\nimport torch\n{text}\n")
    assert reported(folder) == marked(source)


def test_a_load_is_matched_to_its_save_by_the_whole_name(folder):
    write(folder, COMPILE + "torch.jit.save(engine, 'a` fast.ts')")
    folder.write(
        "serve.py", "import torch\ntorch.jit.load('a` fast.ts')\ntorch.jit.load('a` slow.ts')\n"
    )
    fresh, cached = folder.found("--select", "TSL9"), folder.found("--select", "TSL9")
    assert fresh == cached == ["serve.py:2 TSL913"]
