"""One run goes on past a refusal, and shows what lies behind it."""

import re

import pytest
import torch

ROUTES = {
    "export": {"targets": ("export",)},
    "onnx": {"targets": ("onnx",)},
    "legacy": {"targets": ("onnx",), "onnx_legacy": True},
}


def check(lab, source, route, **more):
    options = {**ROUTES[route], **more}
    return lab.check(source, *options.pop("targets"), **options)


def got_through(checked):
    """Only then does the table of models give a count, and not `1+ lines`."""
    return bool(checked.model.inputs)


@pytest.mark.parametrize("route", ["export", "onnx"])
def test_every_line_that_needs_values_and_a_frozen_size_behind_them(lab, route):
    source = """
        if x.sum() > 1000:  # TSL303
            x = x / 255
        assert not x.isnan().any()  # TSL806
        kept = x[x > 0]
        if kept.shape[0] == 0:  # TSL303
            return x
        scale = float(np.abs(x.numpy()).max())  # TSL302
        return x.reshape(len(x), -1) / scale + kept.sum()  # TSL101
    """
    checked = check(lab, source, route).as_marked()
    assert got_through(checked)
    helps = [finding.help for finding in checked.report.findings]
    assert sum("`torch._check(kept.shape[0] != 0)`" in each for each in helps) == 1


@pytest.mark.parametrize("route", ["onnx", "legacy"])
def test_refusals_load_errors_and_a_wrong_translation_in_one_run(lab, route, capfd):
    source = """
        def middle(x):
            rows = x * 2
            return rows.median(2, keepdim=True).values  # TSL801

        def either(a, b):
            first, second = a > 0, b > 1
            return torch.where(b > 2, first, second)  # TSL801

        class Model(nn.Module):
            def forward(self, x):
                y = F.avg_pool2d(x[:, None], 2, divisor_override=1)[:, 0]  # TSL805
                y = y - middle(y)
                y = y.masked_fill(either(y, y.flip(2)), 0.5)
                return y + y.cummax(2)[0] - middle(y + 1)  # TSL801
    """
    checked = check(lab, source, route).as_marked()
    assert got_through(checked)
    for finding in checked.report.findings:
        said = finding.message + finding.help + finding.evidence[0].message
        assert not re.search(r"model\.onnx|invalid model|0x|onnx-opset", said)
    assert any(
        "no CPU kernel for `Where` on bool" in each.message for each in checked.report.findings
    )
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("route", ["onnx", "legacy"])
def test_a_call_that_writes_in_place_or_takes_a_size_is_worked_around(lab, route):
    source = """
        y = x.clone()
        y[:, 1:].hypot_(x[:, :-1])  # TSL801
        low = y.kthvalue(x.shape[2] // 2, 2, keepdim=True)[0]  # TSL801
        return (y - low) / float(x.shape[2])  # TSL101
    """
    assert got_through(check(lab, source, route).as_marked())


@pytest.mark.parametrize("route", ["export", "onnx"])
def test_a_branch_that_is_already_cured_does_not_stop_the_run(lab, route):
    source = """
        x = x if x.max() > -1000 else -x  # TSL303
        x = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
        return x if x.min() > -1000 else -x  # TSL303
    """
    assert got_through(check(lab, source, route).as_marked())


def test_what_the_onnx_exporter_takes_is_not_blamed_behind_a_refusal(lab):
    source = """
        y = x.median(2).values  # TSL801
        scale = y.abs().max().item()
        return y / max(scale, 1.0)
    """
    check(lab, source, "onnx").as_marked()


@pytest.mark.runtimes
@pytest.mark.parametrize("target", ["executorch", "openvino"])
def test_a_converter_is_tried_behind_what_export_refuses(lab, target):
    source = """
        x = x if x.sum() > -1000 else -x  # TSL303
        x = x + torch.special.bessel_j0(x)  # TSL801
        x = x + torch.special.airy_ai(x)  # TSL801
        return x.reshape(len(x), -1)  # TSL101
    """
    assert got_through(lab.check(source, target).as_marked())


@pytest.mark.runtimes
def test_a_replacement_suits_the_runtime_that_refused(lab):
    """ONNX's cure for a median is `sort`, which ExecuTorch lacks too."""
    help = lab.check("return x.median(1)[0]  # TSL801", "executorch").as_marked().finding.help
    assert "topk" in help
    assert "sort" not in help


def test_the_way_that_is_followed_is_the_one_that_the_weights_choose(lab):
    source = """
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.gate = nn.Parameter(torch.linspace(1, 2, 300))

            def forward(self, x):
                if not torch.equal(self.gate * 1, torch.linspace(1, 2, 300)):  # TSL303
                    return x
                return x if x.sum() > -1000 else -x  # TSL303
    """
    assert got_through(check(lab, source, "export").as_marked())


def test_a_guess_hides_no_line_that_asks_the_same_unless_a_check_answers_it(lab):
    source = """
        kept = x[x > 0]
        if kept.shape[0] == 0:  # TSL303
            return x
        if kept.shape[0] != 0:  # TSL303
            x = x + 1
        torch._check(kept.shape[0] > 0)
        return x if kept.shape[0] == 0 else x + kept.sum()
    """
    assert got_through(check(lab, source, "export").as_marked())


def test_two_refusals_in_one_statement_are_both_named(lab):
    finding = check(lab, "return torch.hypot(x, x + 1).kthvalue(2)[0]", "legacy").finding
    said = " ".join((finding.help, *(each.message for each in finding.related)))
    assert (said.count("sqrt"), said.count("topk")) == (1, 1)


def test_a_line_inside_a_block_keeps_its_place(lab):
    source = """
        with torch.autocast("cpu", enabled=False):
            y = x + 1
            y = y.median(1)[0]  # TSL801
        return y
    """
    assert got_through(check(lab, source, "onnx").as_marked())


def test_a_frozen_number_gets_no_later_operator_blamed(lab):
    source = """
        class Model(nn.Module):
            def forward(self, x, lengths):
                steps = torch.arange(int(lengths.max()))  # TSL301
                return x * (steps < lengths[:, None])
    """
    examples = [[torch.randn(len(n), max(n)), torch.tensor(n)] for n in ([5, 3], [2, 7, 4])]
    assert got_through(check(lab, source, "export", subject={"examples": examples}).as_marked())


def test_a_number_that_the_onnx_exporter_follows_is_not_blamed_beside_a_refusal(lab):
    source = """
        y = x * int(x.argmax())
        return y.median(1)[0]  # TSL801
    """
    assert got_through(check(lab, source, "onnx").as_marked())


@pytest.mark.parametrize(
    ("kind", "code"),
    [("@dataclass\nclass Result:", "TSL801"), ("class Result(NamedTuple):", "TSL807")],
)
def test_an_output_that_cannot_be_exported_or_saved_hides_nothing(lab, kind, code):
    source = (
        f"{kind}\n    rows: torch.Tensor\n"
        "class Model(nn.Module):\n    def forward(self, x):\n"
        "        rows = x.reshape(len(x), -1)  # TSL101\n"
        f"        return Result(rows)  # {code}\n"
    )
    assert got_through(check(lab, source, "export").as_marked())


def test_a_python_number_among_the_outputs_of_an_onnx_model(lab):
    source = """
        rows = x.reshape(len(x), -1)  # TSL101
        return {"rows": rows, "layers": 3}  # TSL801
    """
    assert got_through(check(lab, source, "onnx").as_marked())


@pytest.mark.parametrize("route", ROUTES)
def test_a_model_that_was_worked_around_is_not_saved(lab, route):
    source = "return x if x.sum() > -1000 else -x" if route == "export" else "return x.median(1)[0]"
    checked = check(lab, source, route, save=lab.folder / "dist")
    assert got_through(checked)
    assert (checked.verdict, checked.model.artifact, checked.model.valid_for) == (
        "faulty",
        None,
        None,
    )
    assert not list(lab.folder.glob("dist/*"))


def test_with_no_time_left_the_first_refusal_is_kept(lab):
    source = """
        x = x if x.sum() > -1000 else -x  # TSL303
        return x if x.max() > -1000 else -x
    """
    checked = check(lab, source, "export", timeout=1e-3).as_marked()
    assert not got_through(checked)
    assert "raise `--timeout`" in checked.model.remarks[0]


@pytest.mark.parametrize("route", ["export", "legacy"])
def test_a_sound_model_is_exported_once(lab, monkeypatch, route):
    owner = torch.export if route == "export" else torch.onnx
    export, calls = owner.export, []

    def counted(*args, dynamo=None, **kwargs):
        calls.append(args)
        return export(*args, **kwargs, **({} if dynamo is None else {"dynamo": dynamo}))

    monkeypatch.setattr(owner, "export", counted)
    assert check(lab, "return x.relu()", route).verdict == "ready"
    assert len(calls) == 1
