"""Every cure gives the results of the call that it replaces, in eager mode and in its runtime.

All the entries of cures.txt for one exporter make one model, so each exporter runs once.
"""

import io
import json
import re
import runpy
from dataclasses import dataclass
from pathlib import Path

import pytest

from tslint.catalogue.operators.cures import all_cures
from tslint.cli import main
from tslint.rules.rewrites import replacements

torch = pytest.importorskip("torch")
onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = [
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.skipif(torch.__version__ < "2.13", reason="earlier exporters lack more operators"),
]

HEAD = """\
import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        decoding = nn.TransformerDecoderLayer(8, 2, 8, batch_first=True)
        encoding = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
        self.decoder = nn.TransformerDecoder(decoding, 1)
        self.encoder = nn.TransformerEncoder(encoding, 1)
        self.pool, self.gelu = nn.MaxPool2d(2), nn.GELU()
        self.register_buffer("causal", torch.full((4, 4), -torch.inf).triu(1))
        self.register_buffer("kernel", torch.randn(2, 4, 3, 3))
        self.register_buffer("window", torch.hann_window(8))
        self.register_buffer("hamming", torch.hamming_window(6))
        self.register_buffer("cosines", torch.fft.rfft(torch.eye(6)).real.contiguous())

    def forward(self, x, y, index, square, image):
        x, y, image = x.contiguous(), y.contiguous(), image.permute(0, 1, 2, 3)
        unit, ints, holes = x.sigmoid(), (x * 4).long(), x.masked_fill(y > 1.5, torch.nan)
        edges, plane, tokens = torch.arange(-2, 3), image[:, 0], image[:, :, 0]
        results = []
"""
FLAGS = {
    "onnx": ["--target", "onnx"],
    "onnx-legacy": ["--target", "onnx", "--onnx-legacy"],
    "executorch": ["--target", "executorch"],
    "openvino": ["--target", "openvino"],
}
NAMES = ["x", "y", "index", "square", "image"]
CODES = ("TSL821", "TSL822", "TSL823")


def entries(route):
    text = Path(__file__).with_name("cures.txt").read_text(encoding="utf-8")
    return re.search(rf"(?s)\[{route}\]\n(.*?)(\n\n|\Z)", text)[1].splitlines()


def source(codes):
    lines = (line for code in codes for line in (*code.split(" ; "), "results.append(r)"))
    return HEAD + "".join(f"        {line}\n" for line in (*lines, "return results"))


def inputs(rows):
    torch.manual_seed(rows)
    x, y, root = torch.randn(rows, 6), torch.randn(rows, 6), torch.randn(rows, 3, 3)
    square = root @ root.mT / 4 + torch.eye(3)
    return x, y, torch.randint(0, 3, (rows, 6)), square, torch.randn(rows, 4, 8, 8)


def model_in(path):
    torch.manual_seed(0)
    return runpy.run_path(str(path))["Model"]().eval()


def in_onnx(model, route):
    if route == "onnx":
        shapes = [{0: torch.export.Dim.AUTO}] * len(NAMES)
        program = torch.onnx.export(model, inputs(5), dynamic_shapes=shapes, verbose=False)
        proto = program.model_proto.SerializeToString()
    else:
        file, axes = io.BytesIO(), {name: {0: "rows"} for name in NAMES}
        options = {"input_names": NAMES, "dynamic_axes": axes, "dynamo": False}
        torch.onnx.export(model, inputs(5), file, **options)
        proto = file.getvalue()
    session = onnxruntime.InferenceSession(proto)
    return lambda given: session.run(
        None, dict(zip(NAMES, map(torch.Tensor.numpy, given), strict=True))
    )


def in_runtime(model, route):
    """A function from the inputs to the results of the converted model."""
    if route.startswith("onnx"):
        return in_onnx(model, route)
    shapes = [{0: torch.export.Dim.AUTO(max=8)}] * len(NAMES)
    program = torch.export.export(model, inputs(5), dynamic_shapes=shapes)
    if route == "openvino":
        import openvino

        exact = {"INFERENCE_PRECISION_HINT": "f32"}
        compiled = openvino.compile_model(openvino.convert_model(program), "CPU", exact)
        return lambda given: compiled([each.numpy() for each in given]).to_tuple()
    from executorch.exir import to_edge_transform_and_lower
    from executorch.runtime import Runtime

    loaded = Runtime.get().load_program(to_edge_transform_and_lower(program).to_executorch().buffer)
    return lambda given: loaded.load_method("forward").execute(given)


def tslint(path, route, *flags):
    report = path.with_suffix(".json")
    options = ["--isolated", "--no-cache", "--select", ",".join(CODES)]
    options += ["--torch-version", "2.13"]  # Every entry fails there. Its cure must serve on any.
    options += ["--output-format", "json", "--output-file", str(report)]
    main([str(path), *options, *FLAGS[route], *flags])
    found = json.loads(report.read_text(encoding="utf-8"))
    assert found["errors"] == []
    return found["findings"]


@dataclass
class Cured:
    found: list[dict]
    reported: set[int]
    """The numbers of the entries that had a finding."""
    left: list[dict]
    used: set[object]
    old: torch.nn.Module
    new: torch.nn.Module


@pytest.fixture(scope="module")
def cured(tmp_path_factory):
    runs = {}
    for route in FLAGS:
        before, after = (tmp_path_factory.mktemp("cures") / "model.py" for _ in range(2))
        before.write_text(source(entry.partition(" => ")[0] for entry in entries(route)))
        after.write_text(source(entry.rpartition(" => ")[2] for entry in entries(route)))
        lines = before.read_text().splitlines()
        found = tslint(before, route)
        numbers = {lines[: each["line"]].count("        results.append(r)") for each in found}
        used, replace = set(), replacements.with_cure

        def recording(draft, cure, used=used, replace=replace):
            message = replace(draft, cure)
            used.add(cure)
            return message

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(replacements, "with_cure", recording)
            left = tslint(after, route, "--fix", "--unsafe-fixes")
        runs[route] = Cured(found, numbers, left, used, model_in(before), model_in(after))
    return runs


def differing(route, old, new):
    """The entries whose results differ, at the exported size or at another."""
    found = set()
    for given in map(inputs, (5, 8)):
        for entry, wanted, got in zip(entries(route), old(*given), new(given), strict=True):
            tolerance = 2e-2 if wanted.dtype == torch.float16 else 2e-4
            try:
                torch.testing.assert_close(
                    torch.as_tensor(got), wanted, rtol=tolerance, atol=tolerance
                )
            except AssertionError:
                found.add(entry)
    return found


@pytest.mark.parametrize("route", FLAGS)
def test_every_failing_call_is_found(cured, route):
    numbered = enumerate(entries(route))
    assert [entry for number, entry in numbered if number not in cured[route].reported] == []


@pytest.mark.parametrize("route", FLAGS)
def test_the_cures_keep_the_eager_results(cured, route):
    run = cured[route]
    assert differing(route, run.old, lambda given: run.new(*given)) == set()


@pytest.mark.parametrize(
    "route",
    [pytest.param(each, marks=[pytest.mark.runtimes] * (each != "onnx-legacy")) for each in FLAGS],
)
def test_the_cures_give_those_results_in_the_runtime(cured, route):
    run = cured[route]
    assert differing(route, run.old, in_runtime(run.new, route)) == set()


@pytest.mark.parametrize("route", FLAGS)
def test_nothing_is_left_after_the_fixes(cured, route):
    assert [finding["message"] for finding in cured[route].left] == []


@pytest.mark.parametrize("code", CODES)
def test_each_page_says_truly_which_fixes_its_rule_has(cured, code):
    fixes = [
        f["fix"] for run in cured.values() for f in run.found if f["code"] == code and f["fix"]
    ]
    [page] = (Path(__file__).parents[2] / "rules").glob(f"{code}-*.md")
    claim = "`--fix --unsafe-fixes`."
    if any(fix["safe"] for fix in fixes):
        claim = "`--fix`; `--unsafe-fixes` may cure more."
    assert fixes
    assert f"\nFix: for some forms, with {claim}\n" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize("route", ["executorch", "openvino"])
def test_every_cure_that_names_a_runtime_was_tried_in_it(cured, route):
    named = {cure for cure in all_cures() if cure.code and cure.holds_for(route)}
    assert {cure.operators[0] for cure in named - cured[route].used} == set()


def test_every_cure_with_code_was_tried(cured):
    used = set().union(*(each.used for each in cured.values()))
    general = {c for c in all_cures() if c.holds_for("onnx") and (c.varies or c.only)}
    used |= general  # test_general_cures.py holds that it tries all of those.
    untried = {cure.operators[0] for cure in all_cures() if cure.code and cure not in used}
    # One is a statement, which its rule's page exports; only a run can tell that the other fails.
    assert untried == {"autocast", "index_add"}
