"""A range's step means the same for a model, for its file, and for a file alone."""

import pytest
import torch
import torchscript

from tslint.core.settings import DimBounds

ODD_ROWS = """
import torch

class Net(torch.nn.Module):
    def forward(self, x):
        return x + x[1:].reshape(-1, 2, 4).sum((0, 1))
"""
BOUNDS = [DimBounds(3, 99, 2), DimBounds(None, 50, 8), DimBounds(0, None, 3), DimBounds(5, 21, 7)]


@pytest.mark.parametrize("bounds", BOUNDS, ids=str)
@pytest.mark.parametrize("start", [0, 13])
def test_the_nearest_size_is_the_closest_that_is_allowed(bounds, start):
    first = start % bounds.step if bounds.min is None else bounds.min
    sizes = list(range(first, (bounds.max or 300) + 1, bounds.step))
    assert [n for n in range(301) if bounds.allows(n, start)] == sizes
    for wanted in range(200):
        found = bounds.nearest(wanted, start)
        assert found in sizes and abs(found - wanted) == min(abs(n - wanted) for n in sizes if n)


def test_of_two_nearest_sizes_the_larger_is_taken():
    assert [DimBounds(3, 99, 2).nearest(size) for size in (32, 34)] == [33, 35]


@pytest.fixture
def files(folder):
    pytest.importorskip("onnxruntime")
    folder.write("net.py", ODD_ROWS)
    exec(ODD_ROWS, names := {})
    model, x = names["Net"]().eval(), torch.ones(9, 4)
    torchscript.trace(model, x).save(folder.path / "net.pt")
    shapes = {"x": {0: "n"}}
    torch.onnx.export(model, (x,), folder.path / "net.onnx", dynamic_shapes=shapes, dynamo=True)
    return folder


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("size", ["n", "n=9"])
@pytest.mark.parametrize(
    "what",
    [
        "net.onnx",
        "net.pt",
        "--model net.py:Net --target trace",
        "--model net.py:Net --artifact net.onnx",
    ],
)
def test_a_step_counts_from_the_least_size(files, what, size):
    flags = ["--dynamic", "--input", f"float32[{size},4]", "--dim", "n=3..99:2"]
    report = files.json(*what.split(), *flags)
    (model,) = report["models"]
    rows = {int(given[0].removeprefix("float32[").split(",")[0]) for given in model["inputs"]}
    assert {3, 99} < rows <= set(range(3, 100, 2))
    assert not [each for each in report["findings"] if each["severity"] != "note"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("bounds", "said"), [("rows=3..9", "bounds `rows`, which is no"), ("n=9..3", "`--dim`: `n`")]
)
def test_bad_bounds_for_an_onnx_file_are_an_error(files, bounds, said):
    done = files.run("--dynamic", "net.onnx", "--input", "float32[n=9,4]", "--dim", bounds)
    assert done.code == 2 and said in done.out + done.err


def test_an_example_between_two_steps_is_refused(folder):
    folder.write("net.py", ODD_ROWS)
    flags = ["--model", "net.py:Net", "--input", "float32[n=8,4]", "--dim", "n=3..99:2"]
    done = folder.run("--dynamic", *flags)
    assert done.code == 2 and "`n=8` lies outside" in done.err and "nearest is 9" in done.err


def test_a_program_for_odd_sizes_is_not_taken_for_one_for_even_sizes(folder):
    from tslint.dynamic.targets.export.runtime import ProgramArtifact

    rows = 2 * torch.export.Dim("half", min=0, max=40) + 1
    program = torch.export.export(torch.nn.ReLU(), (torch.ones(9),), dynamic_shapes=({0: rows},))
    torch.export.save(program, folder.path / "odd.pt2")
    interface = ProgramArtifact.interface(folder.path / "odd.pt2")
    bounds = interface.limits[interface.inputs[0].axes[0]]
    assert bounds.allows(9) and not bounds.allows(8)
