import copy
import random
import threading

import pytest
import torch
from torch import nn

import tslint
from tslint.core.errors import UsageError
from tslint.output.full import render_plain

IMAGE = torch.randn(1, 3, 8, 8)


class Sound(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4)
        self.gain = nn.Parameter(torch.zeros(4, 1, 1))

    def forward(self, x):
        return self.norm(self.conv(x)) * self.gain


class Frozen(nn.Module):
    def forward(self, x):
        return x.sum(3) / int(x.shape[3])


class Excused(nn.Module):
    def forward(self, x):
        return x.sum(3) / int(x.shape[3])  # tslint: ignore[TSL101] the width is fixed


class Harmless(nn.Module):
    def forward(self, x):
        if x.shape[3] % 2:
            return x + x
        return x * 2


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_static_finding_is_confirmed_and_other_classes_do_not_count():
    report = tslint.check(Frozen(), IMAGE)
    (finding,) = (each for each in report.findings if each.fails_run)
    assert (finding.code, finding.status) == ("TSL101", "confirmed")
    assert [owner.name for owner in finding.owners] == ["Frozen"]
    tslint.assert_exportable(Sound(), IMAGE)


def test_a_static_finding_is_refuted():
    report = tslint.check(Harmless(), IMAGE)
    assert [each.status for each in report.findings if each.models] == ["refuted"]
    assert report.exit_code == 0


def test_the_assertion_carries_the_report():
    with pytest.raises(AssertionError, match=r"(?s)Frozen is not ready.*TSL101.*int\(x.shape"):
        tslint.assert_exportable(Frozen(), (IMAGE,))


def test_an_unchecked_model_fails_the_assertion():
    with pytest.raises(AssertionError, match="could not be checked"):
        tslint.assert_exportable(Sound(), torch.ones(7))


def test_suppression_and_options_hold():
    tslint.assert_exportable(Excused(), {"x": IMAGE})
    tslint.assert_exportable(Frozen(), IMAGE, fixed_shapes=True)
    tslint.assert_exportable(Frozen(), inputs="float32[batch,3,8,8]", dims={"batch": {"max": 4}})


def test_the_caller_is_left_as_found():
    model, image = Sound().train(), IMAGE.clone()
    model.lock, model.doubled = threading.Lock(), model.gain * 2
    weights = copy.deepcopy(model.state_dict())
    states = torch.get_rng_state(), random.getstate(), torch.get_num_threads()
    for examples in ((image,), ()):
        assert tslint.check(model, *examples, device="cuda").models[0].verdict == "ready"
    assert model.training
    assert torch.equal(image, IMAGE)
    assert all(torch.equal(weights[name], value) for name, value in model.state_dict().items())
    assert torch.equal(states[0], torch.get_rng_state())
    assert states[1:] == (random.getstate(), torch.get_num_threads())
    assert torch.is_grad_enabled()
    assert not torch.ones(1).is_cuda


def test_an_interrupt_reaches_the_caller():
    class Interrupted(nn.Module):
        def forward(self, x):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tslint.check(Interrupted())
    assert torch.is_grad_enabled()


def test_a_closure_over_the_model_follows_the_copy():
    class Closing(Sound):
        def __init__(self):
            super().__init__()
            self.step = lambda x: self.norm(self.conv(x))

        def forward(self, x):
            return self.step(x)

    model = Closing()
    tslint.assert_exportable(model, IMAGE)
    assert model.norm.num_batches_tracked == 0


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_it_works_within_the_callers_grad_mode(context):
    with context():
        assert tslint.check(Frozen(), IMAGE).models[0].verdict == "faulty"
        tslint.assert_exportable(Sound(), torch.randn(1, 3, 8, 8))
        assert not torch.is_grad_enabled()


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (Sound, {}, "build it first"),
        ("models/", {}, "tslint.lint"),
        (Sound(), {"inputs": ["float32[1"]}, "bad input"),
        (Sound(), {"dims": {"batch": 3}}, "whole numbers"),
        (Sound(), {"devcie": "cuda"}, "device"),
    ],
)
def test_bad_calls(model, options, words):
    with pytest.raises(UsageError, match=words):
        tslint.check(model, **options)


def test_a_model_with_no_code_of_its_own_is_blamed_at_the_call():
    (finding,) = tslint.check(torch.nn.GRU(4, 4), torch.ones(3, 2, 4), probes=0).findings
    assert (finding.code, finding.span.path.name) == ("TSL404", "test_api.py")


@pytest.mark.parametrize(("options", "doubted"), [({}, True), ({"fixed_shapes": True}, False)])
def test_a_ready_verdict_names_the_findings_that_it_leaves_open(options, doubted):
    report = tslint.check(Frozen(), torch.rand(1, 3, 4, 4), probes=0, **options)
    (model,) = report.models
    assert model.verdict == "ready"
    assert any("confirms or refutes TSL101 at test_api.py:" in r for r in model.remarks) == doubted
    assert ("1 ready (1 with findings left open)" in render_plain(report)) == doubted
