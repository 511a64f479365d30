"""`--against` holds a model to a git revision's eager results, and touches nothing."""

import subprocess
from pathlib import Path

import pytest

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


def against(lab, model="net.py:Net", revision="HEAD"):
    return lab.run(lab.model(model, "float32[batch,length=10,4]"), against=revision, probes=6)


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
