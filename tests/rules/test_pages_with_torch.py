"""Real PyTorch does to each example what its page says."""

import pytest
from pages import all_pages, as_parameter, examples_of, load

OnnxRuntimeError = pytest.importorskip("onnxruntime.capi.onnxruntime_pybind11_state").Fail
judge = pytest.importorskip("judge")
pytestmark = pytest.mark.skipif(
    judge.torch.__version__ < "2.13",
    reason="the pages describe torch 2.13 and later; 2.9 has more guards, as on pooling",
)

RUNNABLE = [
    example
    for page in all_pages()
    for example in examples_of(page)
    if example.language == "python" and not example.options.keys() & {"needs", "audit"}
    if not example.rule.startswith("TSL0")  # Faults of the file, which no exporter sees.
]
MODELS = [example for example in RUNNABLE if "program" not in example.options]
PROGRAMS = [example for example in RUNNABLE if "program" in example.options]


@pytest.mark.parametrize("example", list(map(as_parameter, MODELS)))
def test_exactly_the_marked_exporters_harm_the_model(example, tmp_path):
    path = example.write(tmp_path)
    harms = {
        target: judge.harm(
            lambda: load(path).Model(), example.shapes, target, warm="warm" in example.options
        )
        for target in example.targets
    }
    harmed = {target for target, harm in harms.items() if harm}
    assert harmed == {target for _, _, target in example.marks}, harms


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("example", PROGRAMS, ids=lambda example: example.id)
def test_only_a_faulty_program_raises(example, tmp_path, monkeypatch):
    path = example.write(tmp_path)
    monkeypatch.chdir(tmp_path)
    if example.is_bad:
        # Not any exception: a slip in the example, such as a NameError, is no proof.
        with pytest.raises((AssertionError, RuntimeError, OnnxRuntimeError)):
            load(path)
    else:
        load(path)
