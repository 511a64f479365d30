"""`--against` holds a model to a git revision's eager results, and touches nothing."""

import json
import subprocess
from pathlib import Path

import pytest
import torch

from tslint import UsageError

NET = """
import json
from helpers import scaled

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)
        self.gain = json.loads(open("config.json").read())["gain"]

    def forward(self, x):
        x = self.fc(x) * self.gain
        x = x.relu()
        x = scaled(x)
        return x + 1
"""


def git(command):
    identity = ["-c", "user.name=t", "-c", "user.email=t@t"]
    return subprocess.check_output(["git", *identity, *command.split()])


@pytest.fixture
def net(lab):
    lab.file("helpers.py", "def scaled(x):\n    return x * (x.shape[1] / 5)")
    Path("config.json").write_text('{"gain": 2}')
    path = lab.file("net.py", NET)
    for command in ("init -q", "add .", "commit -qm then"):
        git(command)
    return path


def edit(path, *pairs):
    for old, new in pairs:
        path.write_text(path.read_text().replace(old, new))


def against(lab, model="net.py:Net", revision="HEAD", **options):
    named = lab.model(model, "float32[batch,length=10,4]")
    return lab.run(named, against=revision, probes=6, **options)


def test_a_rewrite_that_keeps_the_results_passes(lab, net):
    """With a renamed layer, other draws from the seed, and a deleted module."""
    edit(
        net,
        ("from helpers import scaled", ""),
        ("scaled(x)", "x * x.shape[1] / 5"),
        ("self.fc = ", "torch.rand(3)\n        self.fc = "),
        ("self.fc", "self.project"),
    )
    Path("helpers.py").unlink()
    before = git("status --porcelain --ignored"), Path(".git/index").read_bytes()

    report = against(lab)

    assert report.exit_code == 0
    assert any(remark.startswith("net.py:Net agrees with HEAD on") for remark in report.remarks)
    assert Path(".git/index").read_bytes() == before[1]
    assert git("status --porcelain --ignored") == before[0]


def test_the_guilty_change_is_told_from_the_harmless_ones(lab, net):
    edit(net, ("self.fc(x) * self.gain", "self.gain * self.fc(x)"), ("x + 1", "1 + x"))
    edit(Path("helpers.py"), ("/ 5", "// 5"))

    report = against(lab)

    (finding,) = report.findings
    assert (finding.code, finding.span.path.name, finding.span.line) == ("TSL308", "helpers.py", 4)
    assert [model.verdict for model in report.models] == ["faulty"]


def test_a_change_is_reported_beside_a_fault_on_its_line(lab, net):
    edit(net, ("x + 1", "x + int(x.shape[1])"))
    assert {finding.code for finding in against(lab).findings} == {"TSL101", "TSL308"}


def test_a_change_for_late_ids_alone_is_found(lab, net):
    source = (
        "class Ids(nn.Embedding):\n    def forward(self, x):\n        return super().forward(x)"
    )
    path = lab.file("ids.py", source)
    git("add ."), git("commit -qm ids")
    edit(path, ("forward(x)", "forward(x % 32768)"))
    report = lab.run(lab.model("ids.py:Ids(50000, 2)", "int64[batch]"), against="HEAD")
    assert [finding.code for finding in report.findings] == ["TSL308"]


def test_a_changed_configuration_file_is_a_change(lab, net):
    Path("config.json").write_text('{"gain": 3}')
    assert [finding.code for finding in against(lab).findings] == ["TSL308"]


def test_a_new_wrapper_is_run_around_the_old_model(lab, net):
    lab.file("ship.py", "from net import Net\ndef build():\n    return nn.Sequential(Net())")
    edit(net, ("x.relu()", "x.abs()"))
    (finding,) = against(lab, "ship.py:build").findings
    assert (finding.span.path.name, finding.span.line) == ("net.py", 15)


def test_a_model_that_cannot_be_compared_does_not_pass(lab, net):
    edit(net, ("self.gain = ", "self.more = nn.Linear(2, 2)\n        self.gain = "))
    report = against(lab)
    assert report.exit_code == 2 and "`more.weight` had no match" in report.errors[0]


def test_an_unknown_revision_is_an_error(lab, net):
    with pytest.raises(UsageError, match="name a commit, branch or tag"):
        against(lab, revision="--output=x")


def test_progress_does_not_call_a_changed_model_ready(lab, net, capfd):
    edit(net, ("x + 1", "x + 2"))
    models = [lab.model(name, "float32[batch,10,4]") for name in ("net.py:Net", "net.py:Net()")]

    lab.run(*models, against="HEAD", probes=0)

    progress = capfd.readouterr().err
    assert "net.py:Net: does not pass --against" in progress and "ready" not in progress


def test_a_revision_with_torchscript_is_compared_on_any_torch(lab, net):
    plain = Path("helpers.py").read_text().replace("def scaled(x)", "def scaled(x: torch.Tensor)")
    Path("helpers.py").write_text(plain.replace("def ", "@torch.jit.script\ndef "))
    git("commit -qam scripted")
    Path("helpers.py").write_text(plain)
    report = lab.run(lab.model("net.py:Net", "float32[batch,4]"), against="HEAD", probes=4)
    assert not report.errors and any("agrees with HEAD" in each for each in report.remarks)


def test_the_same_numbers_in_another_dtype_are_a_change(lab, net):
    edit(net, ("return x + 1", "return (x + 1).double()"))
    [finding] = against(lab).findings
    assert finding.code == "TSL308" and "now torch.float64" in finding.evidence[0].message


BLOCK = """
from collections import namedtuple

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.left = nn.Linear(4, 4)
        self.right = nn.Linear(4, 4)
        self.head = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 4))
        self.norm = nn.LayerNorm(4)
        self.register_buffer("phase", torch.arange(4.0).sin())
        self.register_buffer("bands", torch.randn(4) * 2)
        self.gain = nn.Parameter(torch.full((4,), 0.5), requires_grad=False)
        self.skip = nn.Parameter(torch.zeros(4))

    def forward(self, x):
        y = self.left(x).tanh() * self.right(x + self.phase)
        y = self.norm(self.head(y * self.gain) * self.bands) + x * self.skip
        return {"low": y.amin(1), "high": y.amax(1)}

def seeded():
    torch.manual_seed(7)
    return Net()

def trained():
    model = Net()
    model.load_state_dict(torch.load("net.pth"), strict=False)
    return model

instance = Net()
"""
ENTRIES = '{"low": y.amin(1), "high": y.amax(1)}'
LEFT, RIGHT = (f"        self.{name} = nn.Linear(4, 4)\n" for name in ("left", "right"))
REORDERED = (LEFT + RIGHT, RIGHT + LEFT)


def commit(lab, code=BLOCK):
    path = lab.file("net.py", code)
    for command in ("init -q", "add .", "commit -qm then"):
        git(command)
    return path


def checkpoint(name="net.pth"):
    scope = {"torch": torch, "nn": torch.nn}
    exec(BLOCK, scope)
    torch.save(scope["Net"]().state_dict(), name)


def changes_found(report):
    return [each for each in report.findings if each.code == "TSL308"]


def agrees(report):
    return any("agrees with HEAD" in remark for remark in report.remarks)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("arange(4.0).sin()", "arange(4.0).cos()"),
        ("randn(4) * 2", "randn(4) * 2 + 1"),
        ("(4,), 0.5", "(4,), 0.25"),
        (" + x * self.skip", " - x * self.skip"),
        (ENTRIES, '{"high": y.amin(1), "low": y.amax(1)}'),
        ('"high"', '"top"'),
        ("y.amax(1)", "y.amax(1).half().float()"),
        ("y.amax(1)", "y.amax(1) * y[:, :250].shape[1] / y.shape[1]"),
        ("y * self.gain", "(y * self.gain).half().float()"),
    ],
)
def test_a_change_is_found_at_its_line(lab, old, new):
    path = commit(lab)
    edit(path, (old, new))
    report = against(lab)
    [finding] = changes_found(report)
    assert new in path.read_text().splitlines()[finding.span.line - 1]
    assert not agrees(report)


@pytest.mark.parametrize(
    ("model", "edits"),
    [
        ("Net", [REORDERED, ("self.norm", "self.last")]),
        ("Net", [REORDERED, ("self.left", "self.gate"), ("self.right", "self.value")]),
        ("Net", [("Sequential(nn.Linear(4, 4),", "Sequential(nn.Linear(4, 4), nn.Identity(),")]),
        ("Net", [("torch.zeros(4)", "torch.ones(4)"), (LEFT, "        torch.rand(9)\n" + LEFT)]),
        ("Net", [(ENTRIES, '{"high": y.amax(1), "low": y.amin(1)}')]),
        ("Net", [(ENTRIES, "y.amin(1), y.amax(1)")]),
        ("seeded", [REORDERED]),
        ("instance", [REORDERED, ("torch.randn(4) * 2", "2 * torch.randn(4)")]),
        ("trained", [REORDERED]),
    ],
)
def test_an_edit_that_changes_no_result_agrees(lab, model, edits):
    checkpoint()
    edit(commit(lab), *edits)
    report = against(lab, f"net.py:{model}")
    assert agrees(report) and report.exit_code == 0


def test_fields_of_a_named_tuple_keep_their_names_and_places(lab):
    pair = 'namedtuple("Pair", "low high")(low=y.amin(1), high=y.amax(1))'
    path = commit(lab, BLOCK.replace(ENTRIES, pair))
    edit(path, ("low high", "high low"))
    [finding] = changes_found(against(lab))
    assert "held `low`, `high` now holds `high`, `low`" in finding.evidence[0].message


@pytest.mark.parametrize(("old", "new"), [("self.right", "self.value"), ("net.pth", "other.pth")])
def test_weights_that_the_code_loads_are_not_replaced(lab, old, new):
    checkpoint()
    checkpoint("other.pth")
    edit(commit(lab), (old, new))
    assert changes_found(against(lab, "net.py:trained"))


def test_a_committed_checkpoint_is_read_from_the_revision(lab):
    checkpoint()
    commit(lab)
    checkpoint()
    [finding] = changes_found(against(lab, "net.py:trained"))
    assert finding.span.path.name == "net.pth"


@pytest.mark.parametrize(
    ("way", "is_changed"), [("git mv", True), ("mv", False), ("cp", True), ("split", True)]
)
def test_a_model_is_followed_to_its_new_file(lab, way, is_changed):
    old, new = commit(lab), Path("moved.py")
    if way == "git mv":
        git("mv net.py moved.py")
    else:
        new.write_text(old.read_text())
    if way == "mv":
        old.unlink()
    elif way == "split":
        old.write_text("from moved import Net\n")
    edit(new, ("x + self.phase", "x - self.phase" if is_changed else "self.phase + x"))

    report = against(lab, "moved.py:Net")

    assert [each.span.path.name for each in changes_found(report)] == ["moved.py"] * is_changed
    assert agrees(report) != is_changed
    assert "moved.py was compared with net.py of HEAD" in report.remarks


def test_a_model_that_the_revision_lacks_is_not_compared_with_itself(lab, net):
    lab.file("other.py", BLOCK.replace("Net", "Other"))
    report = against(lab, "other.py:Other")
    assert report.exit_code == 2 and "has none of its code" in report.errors[0]


def test_a_new_wrapper_is_named_as_not_compared(lab, net):
    lab.file("ship.py", "from net import Net\ndef build():\n    return nn.Sequential(Net())")
    report = against(lab, "ship.py:build")
    assert report.exit_code == 0 and not agrees(report)
    assert any(each.endswith("new, and so not compared: ship.py") for each in report.remarks)


def test_a_notebook_is_compared_with_its_committed_cells(lab):
    cells = ["import torch\nfrom torch import nn", BLOCK]
    listed = [{"cell_type": "code", "metadata": {}, "source": each} for each in cells]
    path = Path("net.ipynb")
    path.write_text(json.dumps({"cells": listed, "metadata": {}, "nbformat": 4}))
    commit(lab)
    assert agrees(against(lab, "net.ipynb:Net"))
    edit(path, (".tanh()", ".sin()"))
    [finding] = changes_found(against(lab, "net.ipynb:Net"))
    assert finding.span.path.name == "net.ipynb" and "this change" in finding.message


def test_state_that_later_calls_see_is_compared(lab):
    counting = BLOCK.replace("        return {", "        self.phase += 1\n        return {")
    edit(commit(lab, counting), ("+= 1", "+= 2"))
    [finding] = changes_found(against(lab, targets=("script",)))
    assert "on call 2 in a row" in finding.evidence[0].message


def test_inputs_are_aimed_at_a_test_that_only_the_new_code_has(lab, net):
    edit(net, ("x + 1", "x + 1 if x.shape[1] != 333 else x"))
    [finding] = changes_found(against(lab, targets=("script",)))
    assert finding.evidence[0].failed_with == ("float32[1,333,4]",)


def test_code_that_needs_a_name_which_torch_lacks_agrees_with_nothing(lab, net, monkeypatch):
    """The revision is lent such names, but today's code is not."""
    monkeypatch.delattr(torch.jit, "script", raising=False)
    edit(Path("helpers.py"), ("def scaled(x)", "@torch.jit.script\ndef scaled(x: torch.Tensor)"))
    report = against(lab)
    assert not agrees(report) and any("was not compared" in each for each in report.errors)
