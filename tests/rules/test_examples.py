"""The models in examples/ are what their README says."""

import json
from pathlib import Path

import pytest
from pages import load

from tslint.cli import main

torch = pytest.importorskip("torch")

EXAMPLES = Path(__file__).parents[2] / "examples"
FAULTS = {
    ("faulty/upsampler.py", "TSL101"),
    ("faulty/inpainting.py", "TSL401"),
    ("faulty/detector.py", "TSL502"),
}


class CudaOnCpu(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func is torch.Tensor.cuda:
            return args[0]
        return func(*args, **{k: v for k, v in (kwargs or {}).items() if k != "device"})


@pytest.mark.parametrize(
    ("file", "name", "shapes"),
    [
        ("upsampler.py", "VolumeUpsampler", [(2, 1, 5, 6, 7)]),
        ("inpainting.py", "Inpainter", [(2, 3, 9, 12), (2, 1, 9, 12)]),
        ("detector.py", "Detector", [(2, 3, 20, 28)]),
    ],
)
def test_a_cure_keeps_the_weights_and_the_results(file, name, shapes):
    faulty, cured = (getattr(load(EXAMPLES / side / file), name)() for side in ("faulty", "cured"))
    cured.load_state_dict(faulty.state_dict())
    inputs = [torch.rand(shape).round() for shape in shapes]
    with CudaOnCpu():
        assert torch.equal(faulty.eval()(*inputs), cured.eval()(*inputs))


def report_of(flags, monkeypatch, capfd):
    monkeypatch.chdir(EXAMPLES)
    assert main(["--output-format", "json", "--no-cache", *flags]) == 1
    return json.loads(capfd.readouterr().out)


def test_the_source_shows_each_fault(monkeypatch, capfd):
    findings = report_of([], monkeypatch, capfd)["findings"]
    assert {(finding["path"], finding["code"]) for finding in findings} == FAULTS


def test_a_bare_dynamic_run_confirms_each_fault_and_passes_each_cure(monkeypatch, capfd):
    report = report_of(["--dynamic", "--device", "cuda"], monkeypatch, capfd)
    found = {(item["path"], item["code"], item["status"]) for item in report["findings"]}
    assert found == {(*fault, "confirmed") for fault in FAULTS}
    verdicts = {model["name"]: model["verdict"] for model in report["models"]}
    for model in (
        "upsampler.py:VolumeUpsampler",
        "inpainting.py:Inpainter",
        "detector.py:Detector",
    ):
        assert verdicts[f"examples/faulty/{model}"] == "faulty"
        assert verdicts[f"examples/cured/{model}"] == "ready"
