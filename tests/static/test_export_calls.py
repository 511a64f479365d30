"""The rules about an export call's arguments."""

import pytest

MODELS = """\
import torch
from torch import nn
from torch.export import Dim, dims, export
from torch.onnx import export as to_onnx

LONG = Dim("long", max=512)


class Pair(nn.Module):
    def forward(self, ids, mask, extra=None):
        return ids * mask


class Unnamed(nn.Module):
    def forward(self, x, y):
        return x * y


class Sliced(nn.Module):
    def __init__(self, longest=48):
        super().__init__()
        table = torch.zeros(longest, 8)
        self.register_buffer("table", table.unsqueeze(0))

    def forward(self, x):
        return x + self.table[:, : x.size(1)]


class Ordered(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.sliced = nn.Embedding(10, 8), Sliced(64)
        self.register_buffer("order", torch.arange(40).expand((1, -1)))

    def forward(self, ids):
        return self.sliced(self.words(ids) + self.words(self.order[..., : ids.shape[-1]]))


class Indexed(nn.Module):
    def __init__(self):
        super().__init__()
        self.places = nn.Embedding(32, 8)

    def forward(self, ids):
        batch, length = ids.shape
        return self.places(torch.arange(0, length, device=ids.device).unsqueeze(0))


class Truncating(Sliced):
    def forward(self, x):
        x = x[:, :48]
        return x + self.table[:, : x.size(1)]


def make():
    return torch.rand(2, 9, 8)


def main(flag, given):
    a, b, one = make(), make(), torch.rand(1, 9, 8)
    ids, axes = torch.randint(0, 9, (2, 9)), {0: "batch"}
    pair, names = Pair(), ["ids", "mask"]
"""
OLD = "to_onnx(pair, (a, b), 'm.onnx', dynamo=False, "
NEW = "to_onnx(pair, (a, b), 'm.onnx', "

FAULTY = [
    ("811", "`ids` keeps", OLD + "input_names=names, dynamic_axes={'input': axes})"),
    ("811", "`mask` keeps", OLD + "input_names=names, dynamic_axes={'ids': axes, 'masks': axes})"),
    ("811", "`image`", OLD + "dynamic_axes={'image': axes})"),
    ("811", "`x`", OLD + "**dict(input_names=names, dynamic_axes={n: axes for n in ('x', 'y')}))"),
    ("811", "fails", NEW + "input_names=names, dynamic_axes={'ids': axes, 'out': axes})"),
    ("811", "`x`", "to_onnx(given, a, 'm.onnx', input_names=['in'], dynamic_axes={'x': [0]})"),
    ("812", "ids, mask", OLD + "input_names=['mask', 'ids'])"),
    ("812", "input_ids, attention_mask", NEW + "input_names=('attention_mask', 'input_ids'))"),
    ("812", "mask, ids", "to_onnx(pair, kwargs={'mask': b, 'ids': a}, input_names=names)"),
    ("812", "a, b", "to_onnx(Unnamed(), (a, b), 'm.onnx', input_names=['b', 'a'])"),
    ("812", "ids, mask", "to_onnx(given, (a['ids'], a['mask']), 'f', input_names=names[::-1])"),
    ("813", "`ids` and `mask`", "export(pair, (a, a))"),
    ("813", "`ids` and `mask`", "c = a\nexport(pair, (a,), {'mask': c})"),
    ("813", "input 1 and input 2", "to_onnx(given, (a,) * 2, 'm.onnx', dynamo=True)"),
    ("813", "two inputs in `mask`", "export(pair, (a, (b, b)))"),
    ("814", "axis 0 of `x`", "export(Sliced(), (one,), dynamic_shapes={'x': {0: Dim.AUTO}})"),
    ("814", "axis 0", "n, = dims('n')\nexport(given, (one.cuda(),), dynamic_shapes=[[n, None]])"),
    ("814", "`mask`", "export(pair, (a, one), dynamic_shapes=(None, {0: Dim.DYNAMIC(max=9)}))"),
    ("814", "axis 0", "export(given, (one,), dynamic_shapes=[[Dim.AUTO] * one.dim()])"),
    ("814", "axis 0", "export(given, (torch.tensor([[4, 2]]),), dynamic_shapes=[{0: Dim.AUTO}])"),
    ("814", "axis 0", "export(given, (torch.rand(1, 8) * 9,), dynamic_shapes=[{0: Dim.AUTO}])"),
    ("814", "axis 0", "export(given, (torch.rand(8)[None],), dynamic_shapes=[{0: Dim.AUTO}])"),
    ("814", "axis 0", "export(given, ({'x': one},), dynamic_shapes=[{'x': {0: Dim.AUTO}}])"),
    ("815", "at most 48", "export(Sliced(), (a,), dynamic_shapes={'x': {1: LONG}})"),
    ("815", "no `max`", "export(Sliced(20), (a,), dynamic_shapes=({1: Dim('t')},))"),
    ("815", "at most 40", "export(Ordered(), (ids,), dynamic_shapes=({1: Dim('t', max=50)},))"),
    ("815", "at most 32", "to_onnx(Indexed(), (ids,), dynamic_shapes=({1: LONG},))"),
]
SOUND = [
    OLD + "input_names=names, output_names=['y'], dynamic_axes={'ids': axes, 'y': axes})",
    OLD + "input_names=names, dynamic_axes={'ids': axes, 'mask': axes, 'output': axes})",
    OLD + "input_names=given, dynamic_axes={'x': axes})",
    OLD + "dynamic_axes={'x': axes}, **given)",
    "if flag:\n    names.append('extra')\n" + OLD + "input_names=names, dynamic_axes={'extra': 0})",
    "keys = {'ids': axes}\n" + OLD + "input_names=names, dynamic_axes=keys)\nkeys['x'] = axes",
    "keys = {'x': axes}\ndel keys['x']\n" + OLD + "input_names=names, dynamic_axes=keys)",
    NEW + "input_names=['tokens'], dynamic_axes={'tokens': axes, 'mask': axes})",
    NEW + "input_names=['input_ids', 'attention_mask'])",
    NEW + "input_names=['mask_ids', 'ids_mask'])",
    "to_onnx(pair, ({'mask': b, 'ids': a},), 'm.onnx', input_names=names, dynamo=False)",
    "to_onnx(pair, (a, a), 'm.onnx', dynamo=False)\ntorch.jit.trace(pair, (a, a))",
    "to_onnx(pair, (a, a), 'm.onnx', dynamo=flag)",
    "export(pair, (a, a.clone(), None))\nexport(pair, (make(), make()))",
    "export(pair, tuple(torch.rand(2) for _ in range(2)))\nexport(pair, (given, given))",
    "c, d = a.chunk(2)\nexport(pair, (c, d))\nc, d = [make() for _ in given]\nexport(pair, (c, d))",
    "made = {key: make() for key in given}\nexport(pair, (made['a'], made['b']))",
    "export(pair, (one, b), dynamic_shapes=({0: Dim.STATIC, 1: Dim.AUTO}, None))",
    "export(given, (torch.rand(2, 1),), dynamic_shapes=([Dim.AUTO] * 2,))",
    "export(given, (torch.rand(2, 1),), dynamic_shapes=([Dim.AUTO] * flag,))",
    "export(given, (torch.rand(1, 1) + torch.rand(4, 1),), dynamic_shapes=[{0: Dim.AUTO}])",
    "export(given, ([one, a],), dynamic_shapes=[[None, {0: Dim.AUTO}]])",
    "export(given, (torch.rand(flag, 1),), dynamic_shapes=({0: LONG},))",
    "to_onnx(pair, (one, b), dynamic_shapes=({0: Dim('n')}, None))",
    "export(Sliced(), (a,), dynamic_shapes=({0: LONG, 1: Dim('t', max=48)},))",
    "export(Sliced(), (a,), dynamic_shapes=({1: Dim.AUTO},))",
    "export(Sliced(given), (a,), dynamic_shapes=({1: LONG},))",
    "export(Sliced(), (a,), dynamic_shapes=({1: Dim('t', max=given)},))",
    "export(Truncating(), (a,), dynamic_shapes=({1: LONG},))",
    "export(Indexed(), (ids,), dynamic_shapes=({1: Dim('t')},))",
]


def call_findings(folder, code, *flags):
    folder.write("ship.py", MODELS + "".join(f"    {line}\n" for line in code.splitlines()))
    findings = folder.json("--no-cache", "--select", "TSL81", *flags)["findings"]
    return [each for each in findings if each["severity"] != "note"]


@pytest.mark.parametrize(("number", "words", "code"), FAULTY)
def test_a_mistake_is_reported_whatever_the_targets(folder, number, words, code):
    (finding,) = call_findings(folder, code)
    assert finding["code"] == f"TSL{number}"
    assert words in finding["message"] + finding["help"]
    assert finding["targets"] == ["onnx" if "to_onnx" in code else "export"]


@pytest.mark.parametrize("code", SOUND)
def test_what_is_sound_or_not_shown_is_not_reported(folder, code):
    assert call_findings(folder, code) == []


def test_an_older_torch_exports_with_the_legacy_exporter(folder):
    assert call_findings(folder, "to_onnx(pair, (a, a))", "--target", "trace,onnx")
    assert not call_findings(folder, "to_onnx(pair, (a, a))", "--torch-version", "2.4")


def test_selecting_only_these_rules_is_no_idle_run(folder):
    call_findings(folder, "export(pair, (a, a))")
    assert "no selected rule" not in folder.run("--select", "TSL81").out
