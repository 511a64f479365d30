"""Safe fixes of made-up code, which is then given values that its file never shows."""

import copy
import itertools
import random
import textwrap

import numpy as np
import pytest
import torch
from rewrite_cases import HEAD, load

pytestmark = pytest.mark.filterwarnings("ignore")

NUMBERS = [
    *("x.shape[-1]", "x.shape[-1] + 2", "4 - x.shape[-1]", "x.shape[-1] * 0.5"),
    *("x.shape[-1] * self.k", "x.shape[-1] + given", "self.k", "given", "-2", "1.5"),
]
TENSORS = ["x", "x", "x * 2", "x[0]", "x.sum()", "x.max()", "torch.as_tensor(x).abs()"]
ROUTES = [
    "v = {}",
    "v = same({})",
    "v = self.same({})",
    "_, v = self.pair({})",
    "v = [1, {}][1]",
    "v = {{'a': 1, 'b': {}}}['b']",
    "held = [x.shape[-1]]\nheld[0] = {}\nv = held[0]",
    "held = list(x.shape)\nput(held, {})\nv = held[0]",
    "held = []\nheld.append({})\nv = held[-1]",
    "v = x.shape[-1]\nif given != 2:\n    v = {}",
    "for v in (x.shape[-1], {}):\n    pass",
    "v = {}\nif given == 2:\n    torch.zeros(v, 1)",
]
NUMBER_USES = [
    *("int(v)", "int(v / 2)", "int(x.shape[-1] / v)", "math.ceil(x.shape[-1] / v)"),
    *("math.floor(v / 3)", "math.ceil(v / 2)", "int(v * 1.5)", "int(v * 0.3)", "round(v)"),
    *("float(v) / 3", "float(x.shape[-1]) * v / 2", "math.sqrt(v)", "math.pow(v, 2)"),
    *("np.sqrt(v)", "np.sqrt(x.shape[-1]) * v", "np.prod([v, x.shape[-1]])", "divmod(v, 2)[0]"),
    *("int(x.shape[-1] / v / 2)", "math.ceil(x.shape[-1] / 2 / v)", "int(v / 49 * 49)"),
]
CONTEXTS = ["x * {}", "x[..., : {}]", "torch.ones(2).long() * {}", "x, {}"]
TENSOR_USES = [
    *("v * len(v)", "torch.tensor(v) * v.shape[0]", "torch.as_tensor(v) * v.ndim", "v.data * 2"),
    *("torch.zeros(3, device=v.device), v.shape", "torch.ones(3, device=v.device), v.dim()"),
    *("torch.ones(2).to(v), v.dim()", "torch.ones(2).to(v.device, v.dtype), v.dim()"),
    *("torch.ones(2).type(v.type()), v.dim()", "torch.arange(9)[: int(v.max())]"),
    *("torch.arange(9)[v.argmax().item()], v.shape", "v.new(*v.shape).fill_(1)"),
    *("v.new_tensor(v.shape)", "v / np.sqrt(v.shape[-1])", "v * np.prod(v.shape[1:])"),
    *("torch.tensor(v.shape), v.dim()", "torch.arange(v.sum().item()), v.dim()"),
]
FRAMES = ["return {}", "return {}", "try:\n    return {}\nexcept TypeError:\n    return None"]
PROGRAM = """\
def same(value):
    return value


def put(items, value):
    items[0] = value


def use(x, v):
{helper}


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.k = 2

    def same(self, value):
        return value

    def pair(self, value):
        return 1, value

    def forward(self, x{annotation}, given=2):
{body}
"""

DENSE = torch.arange(1.0, 15).reshape(2, 7)
TENSOR_INPUTS = [DENSE, DENSE.long(), DENSE.to_sparse(), DENSE[0, :1], DENSE[0, 2]]
OUTSIDE_VALUES = [2, -3, 1.5, -0.5, np.int64(3), np.float32(2.5), torch.tensor(3), DENSE[0, 1]]


def program(choose):
    if choose([True, False]):
        value, use = choose(NUMBERS), choose(CONTEXTS).format(choose(NUMBER_USES))
    else:
        value, use = choose(TENSORS), choose(TENSOR_USES)
    route, ending = choose(ROUTES[:1] * 3 + ROUTES).format(value), choose(FRAMES).format(use)
    helper, ending = choose([("return v", ending)] * 2 + [(ending, "return use(x, v)")])
    return HEAD + PROGRAM.format(
        helper=textwrap.indent(helper, " " * 4),
        body=textwrap.indent(f"{route}\n{ending}", " " * 8),
        annotation=choose(["", ": torch.Tensor"]),
    )


def described(value):
    if isinstance(value, tuple):
        return [described(each) for each in value]
    if isinstance(value, torch.Tensor):
        return value.dtype, value.layout, value.shape, repr(value.to_dense().tolist())
    return type(value), getattr(value, "dtype", None), repr(np.asarray(value).tolist())


def outcomes(path):
    """For each call that works, what it gives."""
    module, found = load(path), {}
    arrays = [] if "x: torch.Tensor" in path.read_text() else [DENSE.numpy()]
    inputs = [*TENSOR_INPUTS, *arrays]
    for x, value in itertools.product(inputs, OUTSIDE_VALUES):
        model = module.Model()
        model.k = value
        calls = {
            "forward": (model, x, value),
            "helper": (module.use, x, value),
            "helper of an input": (module.use, x, x),
        }
        for name, (function, *arguments) in calls.items():
            try:
                result = function(*copy.deepcopy(arguments))
            except Exception:
                continue
            found[name, str(described(x)), repr(value)] = described(result)
    return found


def test_a_safe_fix_changes_the_result_of_no_call_that_worked(folder):
    choose = random.Random(0).choice
    sources = {f"made_{number}.py": program(choose) for number in range(500)}
    for name, source in sources.items():
        folder.write(name, source)
    report = folder.json("--isolated", "--no-cache", "--jobs", "1", "--fix")
    changed = [name for name in sources if (folder.path / name).read_text() != sources[name]]
    assert len(changed) > 40
    assert sum(bool(finding["fix"]) for finding in report["findings"]) > 40
    for name in changed:
        after = outcomes(folder.path / name)
        before = outcomes(folder.write("original.py", sources[name]))
        harmed = {
            call: (was, after.get(call)) for call, was in before.items() if after.get(call) != was
        }
        assert not harmed, f"{sources[name]}\n{(folder.path / name).read_text()}"
