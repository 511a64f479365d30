"""An exported program that another version of torch wrote is not called damaged or faulty."""

import json

import pytest
import torch
from archives import export, rewritten, write_model

from tslint.audit.findings import audit
from tslint.core.settings import Settings
from tslint.dynamic.files.alone.archive import run_archive

pytestmark = [
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.skipif(torch.__version__ < "2.8", reason="`export` needs torch 2.8"),
]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return export(write_model(tmp_path_factory.mktemp("program"), "return self.fc(x)"), "export")


def signed(path, schema, version=None):
    """With the header that another torch writes."""

    def change(name, data):
        if not name.endswith(("model.json", "program.json")):
            return data
        fields = json.loads(data) | {"schema_version": schema, "torch_version": version}
        return json.dumps({key: value for key, value in fields.items() if value is not None})

    return rewritten(path, change)


def run(path):
    return run_archive(path, Settings(path.parent, inputs=("float32[3,4]",)))


@pytest.mark.parametrize(
    ("schema", "version", "words"),
    [
        (1, None, "written by a torch before 2.3"),
        ({"major": 99, "minor": 0}, "7.1.0+cu190", "written by torch 7.1, in a newer format"),
    ],
)
def test_an_unknown_format_is_refused_by_its_version(program, schema, version, words):
    (finding,) = audit(signed(program, schema, version)).findings
    assert finding.code == "TSL900"
    assert words in finding.message


@pytest.mark.parametrize(
    ("major", "version", "writer"), [(7, "2.5.1", "torch 2.5"), (5, None, "a torch before 2.5")]
)
def test_what_only_another_torch_loads_is_audited_and_not_run(program, major, version, writer):
    path = signed(program, {"major": major, "minor": 3}, version)
    assert not audit(path).findings
    report = run(path)
    (model,) = report.models
    assert (model.verdict, report.findings) == ("unchecked", ())
    assert f"written by {writer}, and torch {torch.__version__} does not load it" in model.reason


def test_what_its_own_torch_cannot_load_is_still_a_fault(program):
    path = rewritten(program, lambda _, data: data.replace(b"aten.linear", b"aten.lineal"))
    assert [finding.code for finding in run(path).findings] == ["TSL904"]
