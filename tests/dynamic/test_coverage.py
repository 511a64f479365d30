"""A comparison that could not fail proves nothing, and a line that cannot run is no fault."""

import gc

import pytest
import torch

from tslint.core.settings import DimBounds
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import TensorSpec

DETECTOR = """
self.stem = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.GroupNorm(1, 8))
self.classify, self.locate = nn.Conv2d(8, 40, 1), nn.Conv2d(8, 4, 1)
nn.init.constant_(self.classify.bias, -6)
"""
DETECT = """
features = self.stem(x)
logits = self.classify(features)
boxes = self.locate(features).permute(0, 2, 3, 1).reshape(-1, 4)
scale = torch.tensor([x.shape[3], x.shape[2]] * 2).type_as(x)
return logits, {}
"""
SELECTIONS = [
    "boxes[logits.softmax(1).amax(1).flatten() > 0.7] * scale",
    "boxes[torch.where(logits.sigmoid().amax(1).flatten().ge(0.5))[0]] * scale",
    "boxes[((logits[:, 0] < -20) & (logits[:, 1] < 9)).flatten().nonzero()[:, 0]] * scale",
]


@pytest.mark.parametrize("selection", SELECTIONS)
def test_an_untrained_detector_is_made_to_keep_boxes(lab, selection):
    lab.write(DETECT.format(selection), DETECTOR)
    (finding,) = lab.report(lab.subject((2, 3, 16, 16)), probes=8).findings
    assert (finding.code, finding.status) == ("TSL103", "confirmed")


def test_boxes_that_stay_empty_refute_nothing(lab):
    lab.write(DETECT.format(SELECTIONS[0]), DETECTOR)
    report = lab.report(lab.subject((2, 3, 16, 16), may_reinitialise=False), probes=8)

    assert [(each.code, each.status) for each in report.findings] == [("TSL103", "suspected")]
    (model,) = report.models
    assert model.verdict == "unchecked"
    assert "output 1 was empty on every input" in model.reason and "net.py:" in model.reason


def test_made_up_values_are_raised_past_a_threshold(lab):
    lab.write("return x.sum(1), x[x > 9] / len(x)")
    subject = lab.subject((2, 8), may_reinitialise=False, drawn=True)
    (finding,) = lab.report(subject, probes=8).findings
    assert finding.status == "confirmed"


def test_an_output_that_is_always_empty_by_design_is_no_obstacle(lab):
    lab.write("return x * 2, x[:0]")
    assert lab.outcome((2, 8), settings={"probes": 4}).unchecked is None


OPTIONS = """
from types import SimpleNamespace
self.conf, self.flags = SimpleNamespace(stop=-1, mode="dense"), dict(zip(["exact"], bytes(1)))
self.act = nn.ReLU()
"""
FROZEN = "x = x / int(x.shape[1])"
SWITCHED_OFF = {
    "a namespace": f"if self.conf.stop > 0:\n    {FROZEN}",
    "a dict": f"if self.flags.get('exact'):\n    {FROZEN}",
    "a local": f"sparse = self.conf.mode != 'dense'\nif sparse:\n    {FROZEN}",
    "an early return": f"if self.conf.mode == 'dense':\n    return x\n{FROZEN}",
    "the rest of a test": "if self.conf.stop > 0 and x.sum() > 0:\n    x = x * 2",
    "one arm": "x = x / int(x.shape[1]) if self.conf.stop > 0 else x",
    "a helper": "if self.conf.stop > 0:\n    x = frozen(x)",
    "a number that the caller writes": "x = staged(x, 2)",
    "a number that the caller's configuration gives": "x = staged(x, level=self.conf.stop)",
    "a flag whose name is used again": "x = masked(x, self.flags.get('exact'))",
    "set-up that has run": f"if self.conf.mode is None:\n    self.conf.mode = 'x'\n    {FROZEN}",
    "a path for lists": f"x[0] += 1\nif isinstance(x, list):\n    x = x[0]\n    {FROZEN}",
    "a test of the type": f"if type(x) is list or hasattr(x, 'tensors'):\n    {FROZEN}",
    "another rank": f"if len(x.shape) == 5:\n    {FROZEN}",
    "a layer of torch's in a comprehension": """
if self.conf.stop > 0:
    x = Frozen()(x)
x = torch.cat([self.act(each) for each in x.chunk(1)])
self.kind = Frozen
""",
    "a class that is never made": """
if self.conf.stop > 0:
    x = Frozen()(x)
try:
    x = self.act(x)
except RuntimeError:
    x = self.act(x.float())
""",
}
HELPER = """
def frozen(x):
    return x / int(x.shape[1])

def staged(x, level=9):
    if sorted([level, 0])[-1] > 5000:
        return frozen(x)
    return x

def masked(x, mask):
    if mask:
        mask = x > 0
        return frozen(x) * mask
    return x

class Frozen:
    def __call__(self, x):
        return x / int(x.shape[1])
"""


@pytest.mark.parametrize("target", ["trace", "export"])
@pytest.mark.parametrize("name", SWITCHED_OFF)
def test_what_the_configuration_switches_off_is_a_note(lab, name, target):
    lab.write(f"{SWITCHED_OFF[name]}\nreturn x", OPTIONS, more=HELPER)
    report = lab.report(lab.subject((2, 8), (3, 5)), probes=0, targets=(target,))

    assert report.findings and all(each.ruled_out for each in report.findings)
    assert report.exit_code == 0


STILL_OPEN = {
    "a size": f"if x.shape[1] > 90_000_000:\n    {FROZEN}",
    "a number from a size": f"n = len(x)\nif n > 90_000_000:\n    {FROZEN}",
    "a flag from a size": f"big = False\nif len(x) > 9e7:\n    big = True\nif big:\n    {FROZEN}",
    "state": f"self.conf.stop += 1\nif self.conf.stop > 9000:\n    {FROZEN}",
    "set-up that an input undoes": (
        f"if self.conf.mode is None:\n    {FROZEN}\nif x.sum() > 1e30:\n    self.conf.mode = None"
    ),
    "a helper in one arm": "x = frozen(x) if x.sum() > 1e30 else x",
    "a size that is passed on": "x = staged(x, x.shape[1] // 90_000)",
    "a call that was not made": "if x.sum() > 1e30:\n    x = staged(x, 6000)\nx = staged(x)",
    "a class in an open branch": "if x.sum() > 1e30:\n    x = Frozen()(x)",
}


@pytest.mark.parametrize("name", STILL_OPEN)
def test_what_another_input_may_reach_stays_open(lab, name):
    lab.write(f"{STILL_OPEN[name]}\nreturn x", OPTIONS, more=HELPER)
    report = lab.report(lab.subject((2, 8), (3, 5)), probes=0)

    (finding,) = (each for each in report.findings if "int(" in lab.line(each.span))
    assert (finding.status, finding.fails_run) == ("suspected", True)


REBUILT = "self.table = torch.ones(int(x.shape[1]) + 0) / int(x.shape[1])"
CACHES = {
    "too short": f"if x.shape[1] > self.table.shape[0]:\n    {REBUILT}",
    "after a stride": f"long = x[:, ::2].size(1) > 150\nif long:\n    {REBUILT}",
    "by its len": f"if x.size(1) > len(self.table):\n    {REBUILT}",
    "the smaller side": f"if min(x.size(1), x.size(1) * 2) > 300:\n    {REBUILT}",
    "one arm": "x = x[:, :300] if x.size(1) > 300 else x",
    "long enough": f"""
if self.table is not None:
    if self.table.size(0) >= x.size(1):
        if self.table.dtype != x.dtype or self.table.is_meta:
            self.table = self.table.to(x.dtype)
        return x + self.table[: x.size(1)]
{REBUILT}""",
}


def with_table(lab, test, target, bounds):
    lab.write(f"{test}\nreturn x + self.table[: x.size(1)]", "self.table = torch.ones(300)")
    specs = (
        TensorSpec(
            ("batch", "length"),
        ),
    )
    subject = lab.subject((2, 8), specs=specs, bounds={"length": bounds})
    return lab.report(subject, probes=8, targets=(target,))


@pytest.mark.parametrize("target", ["trace", "export"])
@pytest.mark.parametrize("name", CACHES)
def test_a_cache_that_turns_past_the_declared_range_is_a_note(lab, name, target):
    report = with_table(lab, CACHES[name], target, DimBounds(3, 300))

    assert any("declared range" in (each.ruled_out or "") for each in report.findings)
    assert report.exit_code == 0


@pytest.mark.parametrize(
    ("test", "most"),
    [
        ("x.shape[1] > 300", 301),
        ("x.shape[1] == 277", 300),
        ("x.shape[1] % 200 > 196", 300),
        ("x.shape[1] * x.shape[0] > 9e9", 300),
        ("min(x.shape[0], x.shape[1] * 9e6) > 9e7", 300),
        ("x[0][x[0] > 50].size(0) > 9", 300),
        ("x.shape[1] > 300 or len(x) > 9e9", 300),
        ("x.shape[1] > 300 or x.sum() > 1e30", 300),
    ],
)
def test_a_test_that_may_turn_within_the_range_still_fails(lab, test, most):
    report = with_table(lab, f"if {test}:\n    {REBUILT}", "trace", DimBounds(2, most))

    assert not any("declared range" in (each.ruled_out or "") for each in report.findings)
    assert report.exit_code == 1


def test_a_made_up_configuration_switches_nothing_off(lab):
    lab.write(f"{SWITCHED_OFF['a namespace']}\nreturn x", OPTIONS)
    assert lab.report(lab.subject((2, 8), (3, 5), named=False), probes=0).exit_code == 1


def test_what_the_collector_calls_is_not_the_models_code(lab):
    def observer(phase, info):
        if phase == "never":
            info.clear()

    lab.write("many = [[] for _ in range(5000)]\nreturn x * len(many)")
    gc.callbacks.append(observer)
    try:
        assert lab.outcome((2, 8), settings={"probes": 0}).not_run == ()
    finally:
        gc.callbacks.remove(observer)


def test_branches_that_no_input_took_are_listed(lab):
    lab.write(
        """
        if x.dim() != 2:
            raise ValueError("rank")
        if self.conf.stop > 0:
            x = x * 3
        if x.sum() > 1e30:
            x = x * 2
        if x.shape[1] == 5:
            x = x + 0
        return x
        """,
        OPTIONS,
    )
    outcome = lab.outcome((2, 8), (3, 5), settings={"probes": 0})

    listed = [(lab.line(each.span), each.is_switched_off) for each in outcome.not_run]
    assert listed == [("x = x * 3", True), ("x = x * 2", False)]


@pytest.mark.parametrize("target", ["trace", "export", "onnx"])
def test_a_number_that_differs_between_calls_is_baked_in(lab, target):
    lab.write("return x * moment", signature="x, moment: float = 0.5")
    examples = [torch.randn(2, 4), 0.5], [torch.randn(2, 4), 0.25]

    (fault,) = lab.outcome(*examples, settings={"probes": 0, "targets": (target,)}).faults

    assert (fault.code, lab.line(fault.span)[:11]) == ("TSL307", "def forward")
    assert "`moment`" in fault.message and "moment=0.25" in fault.proof


def test_a_script_keeps_such_a_number_as_an_input(lab):
    lab.write("return x * moment", signature="x, moment: float = 0.5")
    examples = [torch.randn(2, 4), 0.5], [torch.randn(2, 4), 0.25]
    outcome = lab.outcome(*examples, settings={"probes": 0, "targets": ("script",)})
    assert (outcome.faults, outcome.unchecked) == ((), None)
    assert not any("baked" in remark for remark in outcome.remarks)


def test_the_report_names_what_is_baked_in(lab):
    lab.write("return x * gain + k", signature="x, mode, gain=2.0, k=0, fast=True")
    example = Example((torch.randn(2, 4), "near"))
    remarks = lab.outcome(example, constants={"k": 3}, settings={"probes": 0}).remarks
    (remark,) = (each for each in remarks if "baked" in each)
    assert remark.endswith("`mode='near'`, `gain=2.0`, `k=3`")


SINC = (
    "def sinc(t):\n    return torch.where(t == 0, torch.tensor(1.0, device=t.device), t.sin() / t)"
)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("return x * sinc(torch.linspace(-1, 1, 8) * 3).type_as(x)", "refuted"),
        ("return x * sinc(torch.linspace(-1, 1, 8).type_as(x))", "suspected"),
        ("return sinc(x) * sinc(torch.linspace(-1, 1, 8)).type_as(x)", "suspected"),
    ],
)
def test_a_device_that_is_the_cpu_wherever_the_model_runs_is_no_pin(lab, body, status):
    lab.write(body, more=SINC)
    findings = lab.report(lab.subject((2, 8)), probes=0).findings
    assert [each.status for each in findings if each.code == "TSL403"] == [status]
