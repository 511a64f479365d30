"""Weights that hide faults, and differences that are no faults."""

import pytest
import torch

from tslint.dynamic.runtime import compare

IMAGE = (1, 3, 8, 8)
GATED = "return x + self.gate * x / float(x.size(2))", "self.gate = nn.Parameter(torch.zeros(1))"


def test_a_fault_behind_a_zero_initialised_scale_is_found(lab):
    lab.write(*GATED)
    (fault,) = lab.outcome(IMAGE).faults
    assert "with woken weights" in fault.proof


def test_the_users_own_weights_are_not_woken(lab):
    net = lab.write(*GATED)

    def loaded():
        model = net()
        model.load_state_dict({"gate": torch.zeros(1)})
        return model

    assert lab.outcome(IMAGE, may_reinitialise=False).faults == ()
    assert lab.outcome(IMAGE, build=loaded).faults == ()


@pytest.mark.parametrize("norm", ["nn.BatchNorm2d(3)", "nn.Identity()"])
def test_a_fault_ahead_of_fading_layers_is_found(lab, norm):
    layers = f"(nn.Sequential(nn.Conv2d(3, 3, 3, padding=1), {norm}) for _ in range(30))"
    lab.write("return self.body(x / float(x.size(2)))", f"self.body = nn.Sequential(*{layers})")
    examples, given_only = (IMAGE, (1, 3, 12, 12)), {"probes": 0}
    asleep = lab.outcome(*examples, may_reinitialise=False, settings=given_only)
    assert asleep.faults == ()
    assert "the output hardly responds to the input, which can hide a fault" in asleep.remarks
    assert [f.code for f in lab.outcome(*examples, settings=given_only).faults] == ["TSL101"]


def test_rounding_that_the_model_amplifies_is_no_fault(lab):
    forward = """
        y = x / 3 if torch.jit.is_tracing() else x * (1 / 3)
        return (y * 2000).sin()
    """
    lab.write(forward)
    assert lab.outcome((4, 64), (3, 50), settings={"probes": 0}).faults == ()


def test_code_that_only_the_tracer_runs_is_blamed_for_its_result(lab):
    forward = """
        y = x + 1
        if torch.jit.is_tracing():
            y = y * 1.01
        return y.relu()
    """
    lab.write(forward)
    (fault,) = lab.outcome(IMAGE).faults
    assert (fault.code, lab.line(fault.span)) == ("TSL306", "y = y * 1.01")


def test_a_cache_is_left_cold_where_the_state_is_the_users(lab):
    forward = """
        if self.ramp is None or len(self.ramp) != x.size(3):
            self.ramp = torch.ones_like(x[0, 0, 0]).cumsum(0)
        return x + self.ramp
    """
    lab.write(forward, "self.ramp = None")
    assert all("traced after one eager call" in f.proof for f in lab.outcome(IMAGE).faults)
    assert lab.outcome(IMAGE).faults
    assert lab.outcome(IMAGE, keep_state=True).faults == ()


@pytest.mark.parametrize(
    "init",
    [
        "self.layer = nn.LazyLinear(2)",
        "self.layer = nn.utils.spectral_norm(nn.Linear(8, 2))",
        "self.layer = torch.jit.script(nn.Linear(8, 2))",
        "self.layer = nn.DataParallel(nn.Linear(8, 2)).cuda()",
    ],
)
def test_unusual_layers_neither_hide_a_fault_nor_add_one(lab, init):
    lab.write("return self.layer(x) / len(x)", init)
    outcome = lab.outcome((2, 8), (3, 8), settings={"device": "cuda", "probes": 0})
    assert [fault.code for fault in outcome.faults] == ["TSL101"]


@pytest.mark.parametrize(
    ("init", "code"),
    [
        ("self.layers = [nn.Linear(8, 2)]", "TSL604"),
        (
            "self.layers = nn.ModuleList([nn.Linear(8, 2)])\n"
            "self.layers[0].register_full_backward_hook(lambda *_: None)",
            "TSL606",
        ),
    ],
)
def test_a_refusal_is_blamed_on_its_cause_and_does_not_hide_the_next_fault(lab, init, code):
    lab.write("return self.layers[0](x) / len(x)", init)
    refusal, frozen = lab.outcome((2, 8)).faults
    assert (refusal.code, lab.line(refusal.span)) == (code, init.splitlines()[-1])
    assert frozen.code == "TSL101"


def test_an_error_of_the_recorder_is_no_fault_of_the_model(lab, monkeypatch):
    monkeypatch.setattr("tslint.dynamic.tracing.arguments.numbers", lambda *_: 1 / 0)
    lab.write("return x.relu()")
    outcome = lab.outcome((2, 8))
    assert not outcome.faults
    assert "tslint itself failed" in outcome.unchecked


def test_operands_may_be_passed_by_keyword(lab):
    lab.write("return x if torch.equal(input=x, other=x.abs()) else -x")
    assert [fault.code for fault in lab.outcome((2, 8), [torch.rand(2, 8)]).faults] == ["TSL303"]


def test_an_output_that_is_a_constant_is_one_fault(lab):
    lab.write("array = x.numpy()\nreturn torch.from_numpy(array * 2)")
    assert [fault.code for fault in lab.outcome(IMAGE).faults] == ["TSL302"]


def differs(wanted, got):
    return compare.difference(compare.leaves(wanted), compare.leaves(got)) is not None


@pytest.mark.parametrize(
    ("dtype", "rounding", "wrong"),
    [(torch.float64, 1e-12, 1e-6), (torch.float32, 1e-6, 1e-3), (torch.float16, 2e-3, 1e-1)],
)
@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e3])
def test_tolerance_follows_dtype_and_scale(dtype, rounding, wrong, scale):
    wanted = torch.linspace(-1, 1, 50, dtype=torch.float64) * scale
    assert not differs(wanted.to(dtype), (wanted + rounding * scale).to(dtype))
    assert differs(wanted.to(dtype), (wanted + wrong * scale).to(dtype))


def test_what_is_compared_exactly():
    nan, inf = float("nan"), float("inf")
    assert not differs(torch.tensor([nan, inf, 1.0]), torch.tensor([nan, inf, 1.0000001]))
    assert differs(torch.tensor([nan, 1.0]), torch.tensor([0.0, 1.0]))
    assert differs(torch.tensor([10**9]), torch.tensor([10**9 + 1]))
    assert differs(torch.tensor([-1e9, -1e9, 1.0]), torch.tensor([-1e9, -1e9, 2.0]))
    assert differs(torch.ones(2, 1), torch.ones(2))
    assert not differs({"a": torch.ones(2), "b": None, "c": 3}, [torch.ones(2), torch.tensor(3)])
