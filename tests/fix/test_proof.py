"""`--dynamic --fix` keeps a fix only where a run of a scratch copy bears it out."""

import runpy

import pytest
import torchscript

from tslint.rules.rewrites import REWRITES, size_branches

torch = pytest.importorskip("torch")

MODEL = """\
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)

    def forward(self, x):
        y = self.fc(x)
        {}
"""
DYNAMIC = ("--dynamic", "--no-cache", "--jobs", "1", "--probes", "4")
NAMED = (*DYNAMIC, "--model", "net.py:Net", "--input", "float32[batch,length,4]")


def write(folder, *lines):
    return folder.write("net.py", MODEL.format("\n        ".join(lines)))


def outcomes(report):
    return [(fix["code"], fix["proven"] or fix["reason"]) for fix in report["fixes"]]


@pytest.fixture
def one_try(monkeypatch):
    """No other fix is tried once the first is turned down."""
    monkeypatch.setattr("tslint.pipeline.proving.trials_for", lambda *_: [])


def test_fixes_are_proven_one_by_one_while_the_lines_shift(folder):
    path = write(
        folder,
        "y = y + torch.arange(4).to(x.device)",
        "y = y / x.shape[1:].numel()",
        "return y.reshape(len(y), -1)",
    )
    report = folder.json(*NAMED, "--device", "cuda", "--fix", ".")
    assert outcomes(report) == [("TSL403", True), ("TSL107", True), ("TSL101", True)]
    assert "_move_like(torch.arange(4), x)" in path.read_text()
    assert [model["verdict"] for model in report["models"]] == ["ready"]
    assert sorted(each.name for each in folder.path.iterdir()) == ["net.py"]


def test_a_discovered_model_serves_and_a_diff_writes_nothing(folder):
    path = write(folder, "return y.reshape(len(y), -1)")
    before = path.read_text()
    outcome = folder.run(*DYNAMIC, "--diff", ".")
    assert "+        return y.reshape(y.shape[0], -1)" in outcome.out
    assert "Proven: TSL101" in outcome.err
    assert path.read_text() == before


def test_a_model_from_a_script_serves(folder):
    path = write(folder, "return y.reshape(len(y), -1)")
    script = torchscript.runnable("torch.jit.trace(Net().eval(), torch.randn(2, 3, 4))\n")
    path.write_text(path.read_text() + "\n\n" + script)
    assert outcomes(folder.json(*DYNAMIC, "--run", "net.py", "--fix", ".")) == [("TSL101", True)]


def test_an_unsafe_fix_still_needs_its_flag(folder):
    write(folder, "return y / y.abs().max().item()")
    assert outcomes(folder.json(*NAMED, "--fix", ".")) == []
    assert outcomes(folder.json(*NAMED, "--fix", "--unsafe-fixes", ".")) == [("TSL301", True)]


def test_a_false_assumption_is_caught(folder, one_try):
    folder.write("ratios.py", "def configure(net):\n    net.step = 1.5\n    return net\n")
    path = folder.write(
        "net.py",
        """\
        import ratios
        from torch import nn

        class Net(nn.Module):
            step = 2

            def forward(self, x):
                return x[:, : int(x.shape[1] / self.step)]
        """,
    )
    before = path.read_text()
    model = ("--model", "net.py:ratios.configure(Net())", "--input", "float32[batch,length]")
    [(_, reason)] = outcomes(folder.json(*DYNAMIC, *model, "--fix", "--unsafe-fixes", "."))
    assert reason.startswith("the fixed model fails") and "slice indices" in reason
    assert path.read_text() == before


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("y.shape[0] + 1", "it changes the eager result"),
        ("(y.shape[0] + (y - y.detach()).sum())", "gradients in train mode"),
        ("(y.shape[0] + self.training)", "gradients in train mode"),
        ("(y.shape[0] + next(vars(self).setdefault('n', iter(range(99)))))", "on call 2 in a row"),
        ("int(y.size(0))", "still has"),
        # Only a run can see this one; a fault in plain sight would get its own fix.
        ("y.shape[0] * vars(torch)['ones'](4, device=y.device)", "gains TSL403"),
        ("y.shape[0] + undefined", "the fixed model fails"),
    ],
)
def test_a_wrong_fix_is_turned_down(folder, monkeypatch, text, reason):
    def wrong(draft):
        draft.replace(draft.node, text)
        return "try this"

    monkeypatch.setitem(REWRITES, "TSL101", (wrong,))
    path = write(folder, "return y / len(y)")
    before = path.read_text()
    [(_, objection)] = outcomes(folder.json(*NAMED, "--device", "cuda", "--fix", "."))
    assert reason in objection
    assert path.read_text() == before


def test_rounding_in_a_gradient_that_cancels_does_not_turn_a_fix_down(folder, monkeypatch):
    def rounding_otherwise(draft):
        draft.replace(draft.node, "y.shape[0] * 1.000001")
        return "try this"

    monkeypatch.setitem(REWRITES, "TSL101", (rounding_otherwise,))
    write(folder, "return (y - y.mean(1, keepdim=True)) / len(y)")
    assert outcomes(folder.json(*NAMED, "--fix", ".")) == [("TSL101", True)]


def test_a_fix_that_crashes_a_discovered_model_says_so(folder, monkeypatch):
    def wrong(draft):
        draft.replace(draft.node, "y.shape[0] + undefined")
        return "try this"

    monkeypatch.setitem(REWRITES, "TSL101", (wrong,))
    write(folder, "return y / len(y)")
    [(_, objection)] = outcomes(folder.json(*DYNAMIC, "--fix", "."))
    assert objection.startswith("the fixed model crashes: NameError")


def test_a_new_state_dict_key_is_turned_down(folder, monkeypatch, one_try):
    from tslint.rules.rewrites import constant_buffers

    register = constant_buffers._register
    monkeypatch.setattr(
        constant_buffers, "_register", lambda d, line: register(d, line.replace("False", "1"))
    )
    monkeypatch.setitem(REWRITES, "TSL402", (constant_buffers.constant_buffer,))
    write(folder, "return y * torch.tensor([1.0, 2.0, 3.0, 4.0])")
    [(_, reason)] = outcomes(folder.json(*NAMED, "--fix", "--unsafe-fixes", "."))
    assert reason == "it changes the `state_dict` keys: constant"


def test_another_fix_is_tried_when_one_is_turned_down(folder, monkeypatch):
    def wrong(draft):
        draft.replace(draft.node, "y.shape[0] + 1")
        return "try this"

    monkeypatch.setitem(REWRITES, "TSL101", (wrong, *REWRITES["TSL101"]))
    path = write(folder, "return y / len(y)")
    assert outcomes(folder.json(*NAMED, "--fix", "--unsafe-fixes", ".")) == [("TSL101", True)]
    assert "return y / y.shape[0]\n" in path.read_text()


def test_code_that_no_model_reaches_is_left(folder):
    path = write(folder, "return y")
    other = "class Other(nn.Module):\n    def forward(self, x):\n        return x / len(x.relu())\n"
    path.write_text(path.read_text() + other)
    [(_, reason)] = outcomes(folder.json(*NAMED, "--fix", "."))
    assert reason.startswith("no model that ran reaches it")


def test_a_cure_in_two_steps_is_proven_as_one(folder):
    path = write(folder, "return torch.nn.functional.avg_pool1d(y.mT, int(y.size(1) / 2))")
    report = folder.json(*NAMED, "--probes", "12", "--fix", ".")
    assert outcomes(report) == [("TSL101", True), ("TSL104", True)]
    assert "(y.size(1) // 2,)" in path.read_text()


def test_a_fault_that_only_a_run_finds_is_cured(folder):
    helper = "def mean(t):\n    return t.sum(0) / len(t)\n\n\nclass Net"
    path = write(folder, "return globals()['mean'](y)")
    path.write_text(path.read_text().replace("class Net", helper))
    assert folder.json("net.py")["findings"] == []
    assert outcomes(folder.json(*NAMED, "--fix", ".")) == []
    report = folder.json(*NAMED, "--fix", "--unsafe-fixes", ".")
    assert outcomes(report) == [("TSL101", True)]
    assert "t.sum(0) / t.shape[0]" in path.read_text()
    assert [model["verdict"] for model in report["models"]] == ["ready"]


def test_a_device_that_is_handed_down_is_cured_at_the_call(folder):
    folder.write(
        "ramps.py", "import torch\n\ndef ramp(device):\n    return torch.arange(4, device=device)\n"
    )
    path = write(folder, "from ramps import ramp", "return y + ramp(y.device)")
    report = folder.json(*NAMED, "--device", "cuda", "--fix", "--unsafe-fixes", ".")
    assert '_move_like(ramp(torch.device("cpu")), y)' in path.read_text()
    assert [model["verdict"] for model in report["models"]] == ["ready"]


@pytest.mark.parametrize(
    ("step", "verdict"), [("y.cumsum(1)", "ready"), ("nn.Softmax(1)(y)", "faulty")]
)
def test_a_run_tells_a_shortcut_from_a_special_case(folder, step, verdict):
    path = write(folder, "if y.shape[1] == 1:", "    return y", f"return {step}")
    path.write_text(
        path.read_text()
        + "\n\ndef inputs():\n    return [(torch.randn(2, n, 4),) for n in (1, 3)]\n"
    )
    folder.write("tslint.toml", '[[models]]\nmodel = "net.py:Net"\nexamples = "net.py:inputs"\n')
    before = path.read_text()
    report = folder.json(*DYNAMIC, "--fix", "--unsafe-fixes", ".")
    assert [model["verdict"] for model in report["models"]] == [verdict]
    left = [each for each in report["remarks"] if each.startswith("Left to do by hand")]
    if verdict == "faulty":
        assert path.read_text() == before
        assert left == ["Left to do by hand in net.py:Net: TSL201 at net.py:12."]
    else:
        assert not left


def test_a_suppressed_fault_is_not_tried(folder):
    path = write(folder, "return y / len(y)  # tslint: ignore[TSL101]")
    before = path.read_text()
    assert outcomes(folder.json(*NAMED, "--fix", "--unsafe-fixes", ".")) == []
    assert path.read_text() == before


def only_rewrite(monkeypatch, code, rewrite):
    monkeypatch.setitem(REWRITES, code, (rewrite,))


def without_the_if(draft):
    size_branches.unguard(draft, size_branches.guard_of(draft))
    return "drop the test"


@pytest.mark.parametrize(("kept", "is_proven"), [(900, True), (899, False)])
def test_a_fix_is_tried_right_at_its_threshold(folder, monkeypatch, one_try, kept, is_proven):
    only_rewrite(monkeypatch, "TSL201", without_the_if)
    write(folder, "if y.shape[1] > 900:", f"    y = y[:, :{kept}]", "return y.cumsum(1)")
    [(_, outcome)] = outcomes(folder.json(*NAMED, "--fix", "."))
    assert outcome is True if is_proven else "for float32[1,900,4]" in outcome


def test_training_is_tried_at_the_threshold_too(folder, monkeypatch, one_try):
    only_rewrite(monkeypatch, "TSL201", without_the_if)
    write(folder, "if y.shape[1] > 900:", "    y = y[:, : 900 - self.training]", "return y")
    [(_, reason)] = outcomes(folder.json(*NAMED, "--fix", "."))
    assert "in train mode" in reason


def test_a_cache_keeps_what_another_file_puts_there(folder):
    path = write(
        folder,
        "if self.level.shape[0] != y.shape[1]:",
        "    self.level = y.new_zeros(y.shape[1])",
        "return y + self.level[:, None]",
    )
    path.write_text(path.read_text().replace("4, 4)", "4, 4)\n        self.level = torch.zeros(1)"))
    assert outcomes(folder.json(*NAMED, "--fix", "--unsafe-fixes", ".")) == [("TSL502", True)]
    model, x = runpy.run_path(str(path))["Net"](), torch.ones(1, 3, 4)
    model.level = torch.ones(3)
    assert torch.equal(model(x), model.fc(x) + 1)


def test_a_fix_must_keep_what_training_steps_leave_behind(folder, monkeypatch, one_try):
    only_rewrite(monkeypatch, "TSL502", without_the_if)
    path = write(
        folder,
        "if self.level.shape[0] != y.shape[1]:",
        "    self.level = y.new_zeros(y.shape[1])",
        "y = y + self.level[:, None]",
        "if self.training:",
        "    self.level = y.detach().mean((0, 2))",
        "return y",
    )
    path.write_text(path.read_text().replace("4, 4)", "4, 4)\n        self.level = torch.zeros(1)"))
    [(_, reason)] = outcomes(folder.json(*NAMED, "--fix", "."))
    assert reason.endswith("in train mode, at step 2")


def test_a_model_that_was_pickled_whole_runs_after_the_fix(folder, monkeypatch, one_try):
    from tslint.rules.rewrites import constant_buffers

    write(folder, "return y * torch.tensor([1.0, 2.0, 3.0, 4.0])")
    assert outcomes(folder.json(*NAMED, "--fix", "--unsafe-fixes", ".")) == [("TSL402", True)]

    only_rewrite(monkeypatch, "TSL402", constant_buffers.constant_buffer)
    write(folder, "return y * torch.tensor([1.0, 2.0, 3.0, 4.0])")
    [(_, reason)] = outcomes(folder.json(*NAMED, "--fix", "--unsafe-fixes", "."))
    assert reason.startswith("it breaks a model that `torch.save` pickled before")


TABLE = """\
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.randn(1, 4, 50))

    def fitted(self, n):
        if n == self.table.shape[2]:
            return self.table
        return nn.functional.interpolate(self.table.roll({}, 2), size=n, mode="linear")

    def forward(self, x):
        return (x + self.fitted(x.shape[1]).mT) * float(x.shape[1])  # tslint: ignore[TSL101]
"""


@pytest.mark.parametrize("shift", [0, 1])
def test_another_fault_does_not_hide_a_shortcut_that_differs(folder, one_try, shift):
    path = folder.write("net.py", TABLE.format(shift))
    report = folder.json(*NAMED, "--target", "export", "--fix", "--unsafe-fixes", ".")
    [(_, outcome)] = outcomes(report)
    if shift:
        assert outcome.startswith("for float32[1,50,4], the side that an export would always take")
        assert path.read_text() == TABLE.format(shift)
    else:
        assert outcome is True


def test_a_test_that_went_one_way_proves_nothing(folder):
    path = write(folder, "if y.sigmoid().max() > 2:", "    y = y / 2", "return y")
    before = path.read_text()
    report = folder.json(*NAMED, "--target", "export", "--fix", "--unsafe-fixes", ".")
    assert "one outcome for every input" in dict(outcomes(report))["TSL303"]
    assert path.read_text() == before
