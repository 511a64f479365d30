"""Every cure gives the results of the call that it replaces, in eager mode and in ONNX Runtime.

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
FLAGS = {"onnx": [], "onnx-legacy": ["--onnx-legacy"]}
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


def exported(model, route):
    if route == "onnx":
        shapes = [{0: torch.export.Dim.AUTO}] * len(NAMES)
        program = torch.onnx.export(model, inputs(5), dynamic_shapes=shapes, verbose=False)
        return program.model_proto.SerializeToString()
    file, axes = io.BytesIO(), {name: {0: "rows"} for name in NAMES}
    torch.onnx.export(model, inputs(5), file, input_names=NAMES, dynamic_axes=axes, dynamo=False)
    return file.getvalue()


def tslint(path, route, *flags):
    report = path.with_suffix(".json")
    options = ["--isolated", "--no-cache", "--target", "onnx", "--select", ",".join(CODES)]
    options += ["--torch-version", ".".join(torch.__version__.split(".")[:2])]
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
    results: list[tuple[list, list, list]]
    """At each size: the first model's, the cured one's, and the ONNX file's."""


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
        used, replace = set(), replacements._replace

        def recording(draft, cure, used=used, replace=replace):
            message = replace(draft, cure)
            used.add(cure)
            return message

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(replacements, "_replace", recording)
            left = tslint(after, route, "--fix", "--unsafe-fixes")
        old, new = model_in(before), model_in(after)
        session = onnxruntime.InferenceSession(exported(new, route))
        results = []
        for given in map(inputs, (5, 8)):
            feed = {name: each.numpy() for name, each in zip(NAMES, given, strict=True)}
            results.append((old(*given), new(*given), session.run(None, feed)))
        runs[route] = Cured(found, numbers, left, used, results)
    return runs


@pytest.mark.parametrize(
    ("route", "number"),
    [
        pytest.param(route, number, id=f"{route}: {entry[:60]}")
        for route in FLAGS
        for number, entry in enumerate(entries(route))
    ],
)
def test_a_failing_call_is_found_and_its_cure_gives_the_same_results(cured, route, number):
    assert number in cured[route].reported
    for old, new, file in cured[route].results:
        tolerance = 2e-2 if old[number].dtype == torch.float16 else 2e-4
        for got in (new[number], torch.as_tensor(file[number])):
            torch.testing.assert_close(got, old[number], rtol=tolerance, atol=tolerance)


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


def test_every_cure_with_code_was_tried(cured):
    used = set().union(*(each.used for each in cured.values()))
    untried = {cure.operators[0] for cure in all_cures() if cure.code and cure not in used}
    # One is a statement, which its rule's page exports; only a run can tell that the other fails.
    assert untried == {"autocast", "index_add"}
