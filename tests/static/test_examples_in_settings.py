"""The examples that the settings name show the static pass what the inputs are."""

import pytest

NET = """
import torch
import torch.nn.functional as F

class Net(torch.nn.Module):
    def __init__(self, part):
        super().__init__()
        self.fc, self.part = torch.nn.Linear(4, 1), part

    def forward(self, x, y):
        return {}
"""
SETTINGS = '[[models]]\nmodel = "{}:Net"\nexamples = "given.py:inputs"\n'
FLOATS, LABELS = "torch.rand(2, 3, 4)", "torch.zeros(2, 4, dtype=torch.long)"
BLUR = "F.conv1d(x, y.new_ones(x.size(1), 1, 3), groups=x.size(1))"


def codes(folder, result, *example, place="net.py"):
    folder.write("net.py", NET.format(result))
    folder.write("given.py", f"import torch\ndef inputs():\n    return [({', '.join(example)})]\n")
    folder.write("tslint.toml", SETTINGS.format(place))
    return [each["code"] for each in folder.json("--target=onnx")["findings"]]


@pytest.mark.parametrize(
    ("result", "example", "expected"),
    [
        ("self.fc(x).squeeze(1)", (FLOATS, LABELS), ["TSL822"]),
        ("self.fc(x).squeeze(2)", (FLOATS, LABELS), []),
        ("x.squeeze(1)", ("torch.rand(2, 1, 4)", LABELS), []),
        ("(x[:, :1, None] @ y).squeeze(1)", (FLOATS, "torch.rand(2, 3, 4, 4)"), ["TSL822"]),
        ("F.cross_entropy(x, y)", (FLOATS, FLOATS), ["TSL822"]),
        ("F.cross_entropy(x, y)", (FLOATS, LABELS), []),
        ("F.cross_entropy(x, y)", (FLOATS, "torch.load('labels.pt')"), []),
        (BLUR, (FLOATS, FLOATS), ["TSL104"]),
        (f"{BLUR}, self.part(x)", (FLOATS, FLOATS), []),
        ("x * int(x.size(0))", (FLOATS, FLOATS), ["TSL101"]),
    ],
)
def test_an_example_decides(folder, result, example, expected):
    assert codes(folder, result, *example) == expected


def test_the_cache_follows_the_examples_and_the_settings(folder):
    loss = "F.cross_entropy(x, y)"
    assert codes(folder, loss, FLOATS, LABELS) == []
    assert codes(folder, loss, FLOATS, FLOATS) == ["TSL822"]
    assert codes(folder, loss, FLOATS, FLOATS, place="elsewhere.py") == []
    assert codes(folder, loss, FLOATS, FLOATS, place="net") == ["TSL822"]
