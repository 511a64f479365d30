"""Every entry of export_trials.txt, given to `trials_for` as a fault, and judged by PyTorch."""

import ast

import pytest
from rewrite_cases import ROOT, SHAPES, Entry, assert_same, behaviour, entries, load

from tslint.catalogue import RULES
from tslint.core.finding import Finding, Related, Span
from tslint.core.settings import Settings
from tslint.fix.edits import apply_edits
from tslint.rules.rewrites import trials_for

ENTRIES = list(entries("export_trials.txt"))
SIZES = [*SHAPES[:2], (5, 4, 20, 90), (2, 4, 5, 5)]
pytestmark = pytest.mark.filterwarnings("ignore")


def of_kind(*kinds):
    chosen = [entry for entry in ENTRIES if entry.kind in kinds]
    return pytest.mark.parametrize("entry", chosen, ids=lambda entry: entry.file[5:-3])


def marked(path, mark):
    """The whole of each statement that starts on a line with this comment."""
    text = path.read_text()
    lines = text.splitlines()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.stmt) and mark in lines[node.lineno - 1]:
            yield Span(
                path, node.lineno, node.col_offset + 1, node.end_lineno, node.end_col_offset + 1
            )


def trials(folder, entry, target):
    """The file as each trial leaves it. Unless the mark has a code, the export only failed."""
    path = folder / entry.file
    path.write_text(entry.source)
    callers = tuple(Related(span, "", is_caller=True) for span in marked(path, "# caller"))
    span = next(marked(path, "# fault"))
    rule = RULES[entry.code.partition("# fault")[2].partition("\n")[0].strip() or "TSL801"]
    fault = Finding.of(rule, span, "", (target,), status="confirmed", related=callers)
    found = trials_for(fault, Settings(root=folder, targets=(target,)))
    return [apply_edits(entry.source, each.fix.edits) for each in found]


def first_trial(folder, entry, target):
    path = folder / f"fixed_{entry.file}"
    path.write_text(trials(folder, entry, target)[0])
    return path


@pytest.fixture(scope="module")
def harm():
    pytest.importorskip("onnxruntime")
    judge = load(ROOT / "tests" / "rules" / "judge.py")
    return lambda path, target: judge.harm(load(path).Model, SIZES, target)


@of_kind("export", "onnx", "crash")
def test_the_first_trial_cures_it_and_keeps_eager_mode(tmp_path, harm, entry):
    target = "onnx" if entry.kind == "onnx" else "export"
    path = first_trial(tmp_path, entry, target)
    for expected in entry.expected:
        assert expected in path.read_text()
    replaces_an_operator = "# fault TSL" in entry.code  # Its rounding differs.
    assert_same(behaviour(tmp_path / entry.file), behaviour(path), exactly=not replaces_an_operator)
    assert not harm(path, target), path.read_text()


@of_kind("slow")
def test_the_first_trial_of_a_slow_export_keeps_eager_mode(tmp_path, entry):
    path = first_trial(tmp_path, entry, "onnx")
    assert path.read_text() != entry.source
    for expected in entry.expected:
        assert expected in path.read_text()
    assert_same(behaviour(tmp_path / entry.file), behaviour(path), exactly=True)


@pytest.mark.runtimes
@of_kind("export", "onnx", "crash", "slow")
def test_each_is_a_fault_and_is_cured_for_onnx(tmp_path, harm, entry):
    path = first_trial(tmp_path, entry, "onnx")
    assert entry.kind == "crash" or any(harm(tmp_path / entry.file, n) for n in ("onnx", "export"))
    assert not harm(path, "onnx"), path.read_text()


def test_a_compiled_loop_keeps_its_gradients(tmp_path, monkeypatch):
    [entry] = [each for each in ENTRIES if each.name == "recurrent cell over time"]
    path = first_trial(tmp_path, entry, "onnx")
    before = behaviour(tmp_path / entry.file)
    monkeypatch.setattr("torch.compiler.is_compiling", lambda: True)
    assert_same(before, behaviour(path), exactly=False)


@pytest.mark.parametrize(
    ("code", "is_found"),
    [
        ("self.conv.weight.data *= 0.5", True),
        ("self.conv.bias.data = self.conv.bias * 2", True),
        ("x = x + torch.ones(1).data", True),
        ("x = x + self.conv.weight.data.new(1).zero_()", False),
        ("x = x / self.conv.weight.data.numel()", False),
        ("x = torch.distributions.Categorical(logits=x).probs", True),
        ("x = torch.distributions.Normal(x, 1.0, validate_args=False).mean", False),
        ("x = torch.distributions.AffineTransform(1.0, 2.0)(x)", False),
    ],
)
def test_the_source_shows_just_what_an_export_refuses(folder, harm, code, is_found):
    path = folder.write("net.py", Entry("", "", f"{code}\nreturn self.conv(x)\n").source)
    assert bool(folder.json("--target", "export", "net.py")["findings"]) == is_found
    assert bool(harm(path, "export")) == is_found


@of_kind("none")
def test_a_near_miss_gets_no_such_trial(tmp_path, entry):
    [unwanted] = entry.expected
    assert not any(unwanted in text for text in trials(tmp_path, entry, "onnx"))
