"""The targets that convert an exported program. All but the first few are for `make runtimes`."""

import json
import shutil
import sys
from functools import partial
from importlib.metadata import version

import pytest
import torch
from packaging.version import Version

import tslint
from tslint.core.settings import DimBounds
from tslint.dynamic.targets.lowered.worker import Crash, NativeError, Worker

RUNTIMES = ("aoti", "executorch", "openvino")
every_runtime = pytest.mark.parametrize("target", RUNTIMES)
slow = pytest.mark.runtimes
pytestmark = pytest.mark.filterwarnings("ignore")

SESSION = """
lambda inputs, calls=[]: (
    calls.append(inputs),
    inputs == ["crash"] and __import__("os").abort(),
    inputs == ["late"] and ["spoil"] in calls and __import__("os").abort(),
    inputs == ["raise"] and (print("the cause", flush=True), 1 / 0),
    [len(calls)],
)[-1]
"""
CONVERT = {
    "aoti": 'torch._inductor.aoti_compile_and_package(program, package_path="net.pt2")',
    "executorch": "from executorch.exir import to_edge\n"
    'open("net.pte", "wb").write(to_edge(program).to_executorch().buffer)',
    "openvino": 'import openvino as ov\nov.save_model(ov.convert_model(program), "net.xml")',
}
SCRIPT = """
from net import Sound
shapes = [{0: torch.export.Dim("batch", max=4)}]
program = torch.export.export(Sound().eval(), (torch.randn(2, 3, 8, 8),), dynamic_shapes=shapes)
"""


@pytest.fixture(autouse=True)
def _installed(request):
    target = getattr(request.node, "callspec", None) and request.node.callspec.params.get("target")
    if target == "openvino" and sys.version_info < (3, 11):
        pytest.skip("the pinned OpenVINO needs Python 3.11")


@every_runtime
def test_a_sound_model_is_ready_in_the_real_runtime(lab, target):
    model = lab.check("return (x * 2).relu().sum(1)", target, probes=4).as_marked().model

    assert len(model.inputs) > 2
    remarks = " ".join(model.remarks)
    assert ("float16 weights" in remarks) == (target == "openvino")
    assert ("tslint chose x.shape[0] <= 3" in remarks) == (target == "executorch")
    assert all((dim.max is not None) == (target == "executorch") for dim in model.valid_for.dims)


def test_a_crash_costs_one_call_and_is_laid_on_no_other():
    worker = Worker(partial(eval, SESSION.strip(), {}))
    with pytest.raises(Crash, match="died of"):
        worker(["crash"])
    with pytest.raises(NativeError, match="division") as raised:
        worker(["raise"])
    assert raised.value.log.strip() == "the cause"
    assert worker(["spoil"]) == [2]
    assert worker(["late"]) == [1]
    worker.close()


@pytest.mark.parametrize("name", ["executorch", "openvino"])
def test_a_missing_package_leaves_the_target_unchecked(lab, monkeypatch, name):
    monkeypatch.setitem(sys.modules, name, None)
    model = lab.check("return x * 2", name).model
    assert model.verdict == "unchecked" and f"pip install {name}" in model.reason


def test_a_missing_compiler_leaves_the_target_unchecked(lab):
    from torch._inductor import config

    with config.patch({"cpp.cxx": (str(lab.folder / "no-such-compiler"),)}):
        model = lab.check("return x * 2", "aoti").model
    assert model.verdict == "unchecked" and "install g++" in model.reason


@slow
def test_a_read_past_the_input_is_a_finding_at_the_frozen_size(lab):
    source = "return x.reshape(len(x), -1) * 2  # TSL101"
    finding = lab.check(source, "aoti", shapes=[(8, 4096), (2, 4096)]).as_marked().finding
    assert "SIGSEGV" in finding.evidence[0].message


@slow
@pytest.mark.parametrize(
    ("target", "line", "words"),
    [
        ("executorch", "y = (x > 1).nonzero()[:, 1]  # TSL801", "cannot run `nonzero`"),
        ("executorch", "y = x.cummax(1).values  # TSL801", "lacks the operator"),
        ("openvino", "y = torch.special.i0(x)  # TSL801", "lacks the operator"),
        ("openvino", "y = (x * 9).long() * 2**30  # TSL805", "computes `mul`"),
        ("openvino", "y = ((x * 9).long() % 7 + 3) * 2**30  # TSL805", "computes `mul`"),
        ("openvino", "y = ((x * 9).long() % 7 + 3) * 2**15 * 2**15  # TSL805", "computes `mul`"),
    ],
)
def test_a_fault_of_the_runtime_is_at_its_line(lab, target, line, words):
    checked = lab.check(f"x = x + 0.1\n{line}\nreturn y + 1", target).as_marked()
    assert words in checked.finding.message


@slow
@pytest.mark.parametrize(
    ("line", "code", "words", "mended_in"),
    [
        (
            "y = x[:, :, : min(x.shape[2], x.shape[0] + 7)]",
            "TSL801",
            "lacks the operator `sym_min`",
            "1.6",
        ),
        ("y = (x * 9).long() % 7", "TSL805", "computes `remainder`", "1.7"),
    ],
)
def test_a_fault_of_executorch_is_found_until_it_is_mended(lab, line, code, words, mended_in):
    is_faulty = Version(version("executorch")) < Version(mended_in)
    mark = f"  # {code}" * is_faulty
    checked = lab.check(f"x = x + 0.1\n{line}{mark}\nreturn y + 1", "executorch").as_marked()
    (model,) = checked.report.models
    assert words in checked.finding.message if is_faulty else model.verdict == "ready"


@slow
def test_a_size_that_the_compiler_freezes_is_blamed_on_its_operator(lab):
    source = "x = x.relu()\nreturn torch.nn.functional.adaptive_avg_pool2d(x, 2)  # TSL805"
    lab.check(source, "aoti", shapes=[(2, 3, 8, 8), (2, 3, 12, 10)], timeout=1800).as_marked()


@slow
def test_a_package_is_given_the_random_numbers_of_eager_mode(lab):
    model = lab.check("return x + torch.randn_like(x) * torch.rand(1)", "aoti", probes=4).model
    assert model.verdict == "ready" and "fallback_random" in " ".join(model.remarks)


@slow
def test_declared_bounds_are_the_ones_that_executorch_gets(lab):
    lab.file("net.py", "SOUND")
    spec, dims = "float32[batch=2,3,8,8]", {"batch": DimBounds(1, 11)}
    (model,) = lab.run(lab.model("net.py:Sound", spec, dims=dims), targets=("executorch",)).models

    (batch,) = model.valid_for.dims
    assert (model.verdict, batch.max, batch.largest_tried) == ("ready", 11, 11)
    assert not any("tslint chose" in remark for remark in model.remarks)


@slow
@every_runtime
def test_a_saved_file_is_right_for_its_model_and_for_no_other(lab, folder, target):
    net = lab.load(lab.file("net.py", "SOUND")).Sound().eval()
    spec = "float32[batch=2,3,8,8]"
    flags = ["--dynamic", "--model", "net.py:Sound", "--input", spec, "--probes", "4"]
    (model,) = folder.json(*flags, "--target", target, "--save", "dist", "net.py")["models"]
    saved, recipe = lab.folder / model["artifact"], lab.folder / model["recipe"]
    record = json.loads(saved.with_name(f"{saved.name}.json").read_text())
    assert (model["verdict"], record["target"], recipe.exists()) == ("ready", target, True)

    moved = shutil.move(saved.parent, lab.folder / "served") / saved.name
    (same,) = folder.json(*flags, "--artifact", str(moved), "net.py")["models"]
    assert (same["target"], same["verdict"]) == (target, "ready")
    assert lab.folder / same["artifact"] == moved

    torch.nn.init.ones_(net.conv.weight)
    report = tslint.check(net, artifact=moved, inputs=[spec], probes=4, cache=False)
    assert [each.verdict for each in report.models] == ["faulty"]
    assert [each.span.path for each in report.findings] == [moved]


@slow
@every_runtime
def test_the_file_that_a_script_leaves_is_judged(lab, folder, target):
    lab.file("net.py", "SOUND")
    lab.file("convert.py", SCRIPT + CONVERT[target])

    report = folder.json("--dynamic", "--run", "convert.py", "--probes", "4", "net.py")

    (model,) = (each for each in report["models"] if each["target"] == target)
    assert (model["verdict"], model["artifact"][:4]) == ("ready", "net.")
    assert list(model["valid_for"]["dims"]) == ["batch"]
    assert {each["name"] for each in report["models"]} == {"convert.py:Sound"}


VIA_ONNX = """
import openvino as ov
from net import Sound
torch.onnx.export(Sound().eval(), (torch.randn(2, 3, 8, 8),), "net.onnx", dynamo=False)
ov.save_model(ov.Core().read_model("net.onnx"), "stray.xml")
ov.save_model(ov.convert_model("net.onnx").clone(), "net.xml")
"""


@slow
@pytest.mark.parametrize("target", ["openvino"])
def test_an_onnx_file_is_followed_into_its_converter(lab, folder, target):
    lab.file("net.py", "SOUND")
    lab.file("convert.py", VIA_ONNX)

    report = folder.json("--dynamic", "--run", "convert.py", "--probes", "4", "net.py")

    judged = [(each["artifact"], each["verdict"]) for each in report["models"]]
    assert judged == [("net.onnx", "ready"), ("net.xml", "ready")]
    assert any(remark.startswith("stray.xml was not checked") for remark in report["remarks"])


@slow
@pytest.mark.parametrize(
    ("name", "head"), [("net.pte", b"\0\0\0\0ET12"), ("net.xml", b'<net name="cut short"')]
)
def test_a_broken_file_is_a_finding(lab, name, head):
    net = lab.load(lab.file("net.py", "SOUND")).Sound().eval()
    (lab.folder / name).write_bytes(head)
    report = tslint.check(net, inputs=["float32[2,3,8,8]"], artifact=name, cache=False)
    assert [each.message.startswith(f"{name} does not load") for each in report.findings] == [True]
