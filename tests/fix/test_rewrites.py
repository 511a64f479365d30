"""Every entry of rewrites.txt, fixed by the command and then judged by PyTorch."""

import contextlib
import io
import json
import re

import pytest
import torch
import torchscript
from rewrite_cases import ROOT, SHAPES, Entry, assert_same, behaviour, entries, load, trace_fault

from tslint.catalogue import operators, rules_in
from tslint.cli import main
from tslint.rules.rewrites import REWRITES

ENTRIES = list(entries())
pytestmark = pytest.mark.filterwarnings("ignore")


def of_kind(*kinds):
    chosen = [entry for entry in ENTRIES if entry.kind in kinds]
    return pytest.mark.parametrize("entry", chosen, ids=lambda entry: entry.file[5:-3])


def tslint(folder, *flags):
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()):
        patch.setenv("TSLINT_TRACEBACK", "1")
        patch.chdir(folder)
        options = ["--isolated", "--no-cache", "--jobs", "1", "--output-format", "json"]
        main([*options, "--output-file", "report.json", *flags])
    report = json.loads((folder / "report.json").read_text())
    assert report["errors"] == []
    return report


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    """For some flags, a folder of the entries after a run with them, and the run's report."""
    runs = {}

    def run(*flags):
        if flags not in runs:
            folder = tmp_path_factory.mktemp("rewrites")
            for entry in ENTRIES:
                (folder / entry.file).write_text(entry.source)
            runs[flags] = folder, tslint(folder, *flags)
        return runs[flags]

    return run


def left_in(report, entry):
    return [f["code"] for f in report["findings"] if f["path"] == entry.file]


@of_kind("safe", "unsafe")
def test_the_fix_cures_the_trace(fixed, entry):
    folder, report = fixed("--fix", *["--unsafe-fixes"] * (entry.kind == "unsafe"))
    text = (folder / entry.file).read_text()
    assert trace_fault(fixed()[0] / entry.file)
    assert not left_in(report, entry), text
    assert not trace_fault(folder / entry.file), text


@of_kind("safe", "unsafe", "harmless")
def test_eager_mode_is_as_before(fixed, entry):
    original = fixed()[0] / entry.file
    for flags, exactly in ((["--fix"], True), (["--fix", "--unsafe-fixes"], False)):
        path = fixed(*flags)[0] / entry.file
        for dtype in (torch.float32, torch.float64)[: 1 + exactly]:
            if path.read_text() != entry.source:
                assert_same(behaviour(original, dtype), behaviour(path, dtype), exactly=exactly)
    for expected in entry.expected:
        assert expected in path.read_text()


@of_kind("unsafe")
def test_an_unsafe_fix_waits_for_its_flag(fixed, entry):
    fixes = [f["fix"] for f in fixed("--fix")[1]["findings"] if f["path"] == entry.file]
    assert any(fix and not fix["safe"] and "assuming that" in fix["message"] for fix in fixes)


@of_kind("none")
def test_no_fix_is_offered(fixed, entry):
    folder, report = fixed("--fix", "--unsafe-fixes")
    assert (folder / entry.file).read_text() == entry.source
    assert left_in(report, entry)


@pytest.mark.parametrize("name", ["ratio", "setting"])
def test_a_trace_rounds_as_python_does(fixed, name):
    [entry] = [each for each in ENTRIES if each.name == f"{name} that a float does not hold"]
    model = load(fixed("--fix", "--unsafe-fixes")[0] / entry.file).Model()
    traced = torchscript.trace(model, torch.ones(SHAPES[0]))
    for width in range(1, 200):
        x = torch.ones(1, 4, width, width)
        assert traced(x).shape == model(x).shape


def test_an_input_that_serves_as_an_index_stays_a_tensor(tmp_path):
    path = tmp_path / "net.py"
    code = "def forward(self, x, at):\n    return x[int(at)], x[:, at.item()]\n"
    path.write_text(Entry("", "", code).source)
    assert tslint(tmp_path, "--fix")["fixes"] == []
    assert tslint(tmp_path, "--fix", "--unsafe-fixes")["findings"] == []
    x = torch.randn(3, 4)
    traced = torchscript.trace(load(path).Model(), (x, torch.tensor(0)))
    torch.testing.assert_close(traced(x, torch.tensor(2)), (x[2], x[:, 2]))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ratio that a float does not hold", "torch.sym_int(w * 0.7)"),
        ("number chosen by a size", "torch.sym_ite(w < 10, 0, shift)"),
        ("shortcut past a resize", "not torch.compiler.is_compiling() and"),
        ("branch between layers", "_choose("),
        ("early exit", "_choose("),
        ("check of values", "assert torch.compiler.is_compiling() or"),
        ("loop with state", "_scan(step, indices, [state])"),
        ("statistics in numpy", ".clamp(-1, 1)"),
        ("slices through a layer", "if torch.compiler.is_compiling():"),
        ("global pooling by unpacked sizes", "x.mean((-2, -1), keepdim=True)"),
        ("global pooling by a slice of the shape", "y.amax((-2, -1), keepdim=True)"),
        ("global pooling by named sizes", "x.mean((-2, -1), keepdim=True)"),
    ],
)
def test_a_fix_for_export_alone_uses_what_torch_has_for_it(tmp_path, harm, name, text):
    [entry] = [each for each in ENTRIES if each.name == name]
    path = tmp_path / entry.file
    path.write_text(entry.source)
    assert tslint(tmp_path, "--fix", "--unsafe-fixes", "--target", "export")["findings"] == []
    assert text in path.read_text()
    assert not harm(path, "export")


def test_pooling_that_is_not_global_keeps_its_windows(fixed):
    findings = fixed("--target", "export")[1]["findings"]
    found = [f for f in findings if f["path"].startswith("case_pooling_by_the_sizes_of")]
    assert [f["code"] for f in found] == ["TSL802"] * 2
    assert all("gather the windows" in f["fix"]["message"] for f in found)


def test_a_second_run_changes_nothing(fixed):
    folder, report = fixed("--fix", "--unsafe-fixes")
    assert all(fix["applied"] for fix in report["fixes"])
    assert tslint(folder, "--fix", "--unsafe-fixes")["fixes"] == []


def test_what_could_be_scripted_still_can(fixed, harm):
    folder, _ = fixed("--fix", "--unsafe-fixes", "--target", "trace,script")
    changed = [each for each in ENTRIES if (folder / each.file).read_text() != each.source]
    assert len(changed) > 50
    for entry in changed[::2]:
        if "cuda" not in entry.code and (found := harm(folder / entry.file, "script")):
            assert harm(fixed()[0] / entry.file, "script"), (entry.name, found)


@pytest.mark.parametrize(
    ("target", "name"),
    [
        *(("export", name) for name in ("length", "ceiling", "root", "product", "data", "divmod")),
        *(("export", name) for name in ("move", "sizes in a new tensor", "where", "constants")),
        *(("onnx", name) for name in ("ratio", "float as divisor")),
        *((target, "zeros beside a tensor that may be sparse") for target in ("export", "onnx")),
    ],
)
def test_a_fix_suits_the_newer_exporters(fixed, harm, target, name):
    folder, _ = fixed("--fix", "--unsafe-fixes", "--target", "trace,export,onnx")
    [entry] = [each for each in ENTRIES if each.name == name]
    assert (folder / entry.file).read_text() != entry.source
    assert not harm(folder / entry.file, target)


@pytest.mark.parametrize("name", ["roll", "kernel", "round", "float times integers", "cache"])
def test_a_cure_for_trace_alone_is_withheld_from_onnx(fixed, name):
    folder, _ = fixed("--fix", "--unsafe-fixes", "--target", "trace,export,onnx")
    [entry] = [each for each in ENTRIES if each.name == name]
    assert (folder / entry.file).read_text() == entry.source


@pytest.fixture(scope="module")
def harm():
    pytest.importorskip("onnxruntime")
    judge = load(ROOT / "tests" / "rules" / "judge.py")
    shapes = [*SHAPES[:2], (5, 4, 20, 27)]
    return lambda path, target: judge.harm(load(path).Model, shapes, target)


def test_each_page_says_truly_whether_its_rule_has_a_fix(fixed):
    exported = [f for f in fixed("--target", "export")[1]["findings"] if f["code"] > "TSL8"]
    exported = [f for f in exported if f["code"] < "TSL82"]
    exported += [f for f in fixed("--target", "onnx")[1]["findings"] if f["code"] == "TSL808"]
    findings = [*fixed()[1]["findings"], *exported]
    offered = {(f["code"], f["fix"]["safe"]) for f in findings if f["fix"]}
    elsewhere = {rule.code for rule in rules_in(operators)}  # tests/operators holds these true.
    elsewhere.add("TSL004")  # test_unscripting.py does.
    assert {code for code, _ in offered} == set(REWRITES) - elsewhere
    for page in (ROOT / "rules").glob("TSL*.md"):
        if page.name[:6] in elsewhere:
            continue
        claim = "Fix: none."
        if (page.name[:6], True) in offered:
            claim = "Fix: for some forms, with `--fix`; `--unsafe-fixes` may cure more."
        elif page.name[:6] in REWRITES:
            claim = "Fix: for some forms, with `--fix --unsafe-fixes`."
        assert page.read_text(encoding="utf-8").split("\n\n")[2] == claim, page.name


PROSE = (
    "Never torch.jit.script(model), set_default_dtype, is_tracing, weight_norm or inplace=True. "
    "The output is unpacked, not sparse or nested: LSTM(*sizes, batch_first=flag) on cuda:0 or "
    "cuda:1. Then self.ramp = nn.Parameter(torch.tensor(rand)), y.add_(1) // floor, self.mean, "
    "self.constant, initial, steps, _move_like and _size_int."
)


def with_prose(source):
    """With a comment and a docstring in each function, and a string at the end of the file."""
    source = re.sub(r"(?m)^( *)def .*:\n", rf'\g<0>\1    """{PROSE}"""  # {PROSE}\n', source)
    return f"{source}\n\nNOTE = {PROSE!r}\n"


def test_comments_docstrings_and_strings_change_no_fix(fixed, tmp_path):
    for entry in ENTRIES:
        (tmp_path / entry.file).write_text(with_prose(entry.source))

    def offered(report):
        fixes = ((f["path"], f["fix"]) for f in report["findings"] if f["fix"])
        return [(path, fix["message"], [e["text"] for e in fix["edits"]]) for path, fix in fixes]

    assert offered(tslint(tmp_path)) == offered(fixed()[1])


def test_a_rewrite_that_crashes_is_reported_beside_its_finding(folder, monkeypatch):
    folder.model(body="return x.cuda() + x.cuda(0)")
    monkeypatch.setitem(REWRITES, "TSL401", (lambda draft: 1 / 0,))
    outcome = folder.run("--no-cache", "--jobs", "1")
    assert outcome.code == 2
    assert "TSL401" in outcome.out
    assert outcome.err.count("internal error in the fix for hardcoded-device") == 1
    assert "ZeroDivisionError" in outcome.err


@pytest.mark.parametrize(
    ("test", "bound", "is_idle"),
    [
        ("w > 3000", "3000", True),
        ("w >= 3001", "3000", True),
        ("w > 3000", "2999", False),
        ("w > 16 * 1024", "8 * 1024", False),
        ("w // 8 > 256", "2048", False),
        ("w > self.k", "5000", False),
    ],
)
def test_an_if_is_dropped_only_where_large_sizes_are_not_cropped(tmp_path, test, bound, is_idle):
    code = f"if {test}:\n    x = x[..., :{bound}]\nreturn x\n"
    (tmp_path / "net.py").write_text(Entry("", "", code).source)
    [finding] = tslint(tmp_path)["findings"]
    message = finding["fix"]["message"] if finding["fix"] else ""
    assert ("changes no value" in message) == is_idle


@pytest.mark.parametrize(
    ("faulty", "device", "cured"),
    [
        ("torch.ones(w).cuda()", "cpu", "torch.ones(w).to(x.device)"),
        ('torch.ones(w, device="cuda")', "cpu", "torch.ones(w, device=x.device)"),
        ("torch.arange(w)", "cuda", "torch.arange(w, device=x.device)"),
    ],
)
def test_a_device_follows_the_input_plainly_where_nothing_is_traced(
    tmp_path, harm, faulty, device, cured
):
    path = tmp_path / "net.py"
    path.write_text(Entry("", "", f"return x.relu() + {faulty}\n").source)
    flags = ("--target", "export,onnx", "--device", device)
    assert tslint(tmp_path, "--fix", "--unsafe-fixes", *flags)["findings"] == []
    assert cured in path.read_text()
    assert not harm(path, "export")
