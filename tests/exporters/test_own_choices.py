"""What tslint itself chose, wrapped or left behind is never put down to the model."""

import pytest

STEPS = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(4, 4)

    def forward(self, x):
        steps = x.new_zeros(x.shape[0], 2, 4)
        for step in range(2):
            steps[:, step, :] = self.cell(x + step)
        return steps
"""


def verdicts(folder, *flags):
    report = folder.json("--dynamic", "--probes=6", *flags)
    return [model["verdict"] for model in report["models"]]


def test_onnx_is_exported_at_a_batch_of_one_only_if_the_user_asks(folder):
    folder.write("net.py", STEPS)
    flags = ("--target=onnx", "--model=net.py:Net")

    (model,) = folder.json("--dynamic", *flags, "--input=float32[batch,4]")["models"]

    assert model["verdict"] == "ready" and "exported with float32[2,4]" in model["remarks"][0]
    assert verdicts(folder, *flags, "--input=float32[batch=1,4]") == ["faulty"]


def test_a_size_of_one_is_still_tried(folder):
    folder.model(body="return x * 2 if x.shape[0] == 1 else x")
    flags = ("--target=onnx", "--model=net.py:Net", "--input=float32[batch,4]")
    assert verdicts(folder, *flags) == ["faulty"]


RAMP = "torch.arange(x.shape[1]).float().expand(x.shape[0], -1)"
HELPERS = {
    "a global": f"""
        KEPT = {{}}
        def ramp(x):
            return KEPT.setdefault(str(x.shape), {RAMP})
    """,
    "a default": f"""
        def ramp(x, kept={{}}):
            return kept.setdefault(str(x.shape), {RAMP})
    """,
    "an object": f"""
        class Ramps:
            def __init__(self):
                self.kept = {{}}
            def __call__(self, x):
                return self.kept.setdefault(str(x.shape), {RAMP})
        ramp = Ramps()
    """,
}


@pytest.mark.parametrize("name", HELPERS)
def test_a_second_export_meets_nothing_that_the_first_left_in_a_helper(lab, name):
    lab.file("ramps.py", HELPERS[name])
    lab.monkeypatch.syspath_prepend(lab.folder)
    lab.check(
        "import ramps\ny = ramps.ramp(x) + x\nreturn y, 0  # TSL801",
        "onnx",
        shapes=[(2, 4), (3, 5)],
    ).as_marked()


def test_a_function_that_the_model_holds_is_reset_too(lab):
    lab.file("ramps.py", HELPERS["a global"])
    lab.file("made.py", "from ramps import ramp\nmade = [ramp]")
    lab.monkeypatch.syspath_prepend(lab.folder)
    source = """
        from made import made
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.ramp = made[0]

            def forward(self, x):
                y = self.ramp(x) + x
                return y, 0  # TSL801
    """
    lab.check(source, "onnx", shapes=[(2, 4), (3, 5)]).as_marked()


def test_a_guard_against_one_is_a_note_in_a_model_with_no_code_of_its_own(folder):
    script = """
        import torch
        from torch.export import Dim, export, save
        model, image = torch.nn.Conv2d(3, 4, 3).eval(), torch.randn(2, 3, 9, 9)
        save(export(model, (image,), dynamic_shapes=[[Dim.AUTO] * 4]), "conv.pt2")
    """
    folder.write("ship.py", script)
    report = folder.json("--dynamic", "--run=ship.py")

    assert [(each["code"], each["severity"]) for each in report["findings"]] == [("TSL804", "note")]
    assert report["models"][0]["valid_for"]["dims"]["input.shape[2]"]["min"] == 4


def test_the_legacy_exporter_is_shown_the_outermost_wrapper(folder):
    folder.model(body="return x.relu()")
    flags = ("--target=onnx", "--onnx-legacy", "--input=float32[n,4]")
    wrapped = "--model=net.py:nn.DataParallel(Net())"

    (finding,) = folder.json("--dynamic", *flags, wrapped)["findings"]

    assert finding["status"] == "confirmed" and "`.module`" in finding["help"]
    assert verdicts(folder, *flags, f"{wrapped}.module") == ["ready"]


def test_strides_that_the_onnx_exporter_follows_are_refuted(folder):
    folder.model(body="return x * x.stride(0)")
    folder.write("rows.py", "import torch\nrows = [(torch.ones(2, 3),), (torch.ones(3, 5),)]")
    flags = ("--dynamic", "--target=onnx", "--model=net.py:Net", "--examples=rows.py:rows")

    assert folder.found("--target=onnx") == ["net.py:7 TSL107"]
    assert folder.run(*flags, "--probes=4").code == 0
