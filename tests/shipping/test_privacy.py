"""`--save` writes no absolute path, no source text, no real example and no argument of `--run`."""

import io
import json
import re
import runpy
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch
import torchscript

import tslint

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore")

CLINIC = """
class Triage(nn.Module):
    def __init__(self):
        super().__init__()
        self.wards, self.fc = nn.Embedding(60000, 1), nn.Linear(3, 2)
        self.loaded_from, self._example_input_array = [__file__], next(patients())
    def forward(self, ward, vitals):
        '''hush-hush'''
        return self.fc(torch.cat([self.wards(ward), vitals], -1))  # hush-hush
def patients():
    yield {"ward": torch.tensor([51977, 40213]), "vitals": torch.tensor([[187.625, 2], [3, 4]])}

class Whiten(nn.Module):
    def forward(self, spread, label=""):
        return torch.linalg.cholesky(spread)
def spreads():
    return [(torch.tensor([[[187.625, -1, 0], [-1, 51977, 2], [0, 2, 40213]]]), "hush-hush")]
"""
SECRETS = (
    *(b"hush-hush", b"self.fc(", b"site-packages", b"torchinductor_"),
    *(b"51977", b"40213", b"187.625", struct.pack("<q", 51977), struct.pack("<f", 187.625)),
)
CAPTURES, RUNTIMES = ("trace", "script", "export", "onnx"), ("aoti", "executorch", "openvino")
TRIAGE = {"model": "clinic.py:Triage", "examples": "clinic.py:patients"}


@pytest.fixture
def clinic(lab):
    return lab.load(lab.file("clinic.py", CLINIC))


def members(name, data):
    yield name, data
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for member in archive.namelist():
                yield from members(f"{name}/{member}", archive.read(member))


def leaks(folder="dist"):
    files = sorted(filter(Path.is_file, Path(folder).rglob("*")))
    assert files
    secrets = (*SECRETS, bytes(Path.cwd().parent), bytes(Path(sys.prefix)))
    held = (each for file in files for each in members(file.name, file.read_bytes()))
    texts = ((name, re.sub(rb"[0-9a-f]{40,}", b"", data)) for name, data in held)  # No digests.
    return [(name, secret) for name, data in texts for secret in secrets if secret in data]


def save(*models, **options):
    options = {"save": "dist", "probes": 2, "cache": False, **options}
    report = tslint.lint(dynamic=True, **{"models": list(models)} if models else {}, **options)
    assert report.exit_code == 0, (report.errors, report.findings, report.models)
    return report.models


def make_again(result, *arguments):
    result.artifact.unlink()
    command = [sys.executable, "-B", result.recipe, *arguments]
    subprocess.run(command, check=True, capture_output=True)
    assert result.artifact.exists()


@pytest.mark.parametrize(
    "target",
    [*CAPTURES, *(pytest.param(each, marks=pytest.mark.runtimes) for each in RUNTIMES)],
)
def test_no_file_gives_anything_away(clinic, target):
    by_absolute_path = {key: str(Path.cwd() / name) for key, name in TRIAGE.items()}
    (result,) = save(by_absolute_path, target=target)
    assert leaks() == []
    if target in CAPTURES:
        assert tslint.lint(result.artifact, fixed_device=True).findings == ()


def test_where_a_real_example_is_needed_the_script_calls_the_users_function(clinic):
    entry = {"model": "clinic.py:Whiten", "examples": "clinic.py:spreads"}
    (result,) = save(entry, target="export")
    assert "spreads()" in result.recipe.read_text() and leaks() == []
    make_again(result)
    assert leaks() == []
    program, spread = torch.export.load(result.artifact).module(), torch.eye(3)[None] * 4
    torch.testing.assert_close(program(spread), spread / 2)
    with pytest.raises(Exception, match=r"Guard failed|Expected input"):
        program(torch.eye(3, 4)[None])


def test_an_example_that_the_model_holds_is_fetched_from_it(lab):
    source = "class Own(Whiten):\n    example_input_array = spreads()[0][0]"
    lab.file("clinic.py", CLINIC + source)
    (result,) = save({"model": "clinic.py:Own"}, target="trace")
    assert "model.example_input_array" in result.recipe.read_text() and leaks() == []


def test_a_live_models_function_takes_the_real_example(clinic):
    ((spread, label),) = clinic.spreads()
    (result,) = tslint.check(clinic.Whiten(), (spread, label), save="dist", probes=1).models
    assert leaks() == []
    result.artifact.unlink()
    export = runpy.run_path(result.recipe, run_name="recipe")["export"]
    export(clinic.Whiten(), spread=spread, label=label)
    torch.testing.assert_close(
        torchscript.load(result.artifact)(spread), torch.linalg.cholesky(spread)
    )


def test_a_scripts_files_are_stripped_and_its_arguments_left_out(lab, clinic):
    source = """
        import sys, onnx
        from clinic import Triage, patients
        assert sys.argv[1:] == ["--token", "hush-hush", "--out=hush-hush-files"]
        model, example = Triage().eval(), tuple(next(patients()).values())
        torch.export.save(torch.export.export(model, example), "hush-hush-files/a.pt2",
                          extra_files={"k": "kept"})
        torch.onnx.export(model, example, "b.onnx", dynamo=False, verbose=True)
        proto = onnx.load("b.onnx")
        onnx.helper.set_model_props(proto, {"k": "kept"})
        onnx.save(proto, "b.onnx", save_as_external_data=True, location="b.weights")
    """
    Path("hush-hush-files").mkdir()
    arguments = "--token hush-hush --out=hush-hush-files"
    program, graph = save(run=f"{lab.file('ship.py', source)} {arguments}")
    assert leaks() == [] and Path("dist/b.weights").exists()
    assert bytes(lab.folder) in Path("hush-hush-files/a.pt2").read_bytes()  # It is as it was.
    Path("b.weights").unlink()
    make_again(program, *arguments.split())
    assert leaks() == []
    torch.export.load(program.artifact, extra_files=(extra := {"k": ""}))
    session = onnxruntime.InferenceSession(graph.artifact)
    assert extra == session.get_modelmeta().custom_metadata_map == {"k": "kept"}


def test_the_branches_of_an_onnx_graph_are_stripped_too(lab):
    source = """
        class Gate(nn.Module):
            def forward(self, x):
                return torch.cond(
                    x.sum() > 0,
                    lambda x: x.sin(),  # hush-hush
                    lambda x: x.cos(),  # hush-hush
                    (x,),
                )
    """
    model = lab.load(lab.file("gate.py", source)).Gate().eval()
    torch.onnx.export(model, (torch.ones(2),), "gate.onnx", external_data=False)
    branch = onnx.load("gate.onnx").graph.node[-1].attribute[0].g
    assert str(lab.folder) in str(branch.node[0].metadata_props)
    report = tslint.check(model, torch.ones(2), artifact="gate.onnx", save="../out", probes=2)
    assert report.exit_code == 0 and leaks("../out") == []


def test_a_path_that_stripping_cannot_reach_stops_the_saving(lab):
    model = torch.nn.Linear(2, 2).eval()
    extra = {"origin": str(lab.folder / "best.ckpt")}
    torchscript.script(model).save("own.pt", _extra_files=extra)
    report = tslint.check(model, torch.ones(1, 2), artifact="own.pt", save="dist", probes=1)
    assert f"own.pt would give away the path {extra['origin']}" in report.errors[0]
    assert not Path("dist").exists()


def test_the_way_to_a_folder_elsewhere_is_not_spelt(lab, clinic):
    (result,) = save(TRIAGE, save="../hush-hush")
    assert leaks("../hush-hush") == []
    make_again(result)


def test_keys_in_any_script_name_the_outputs(lab):
    source = """
        class Named(nn.Module):
            def forward(self, 入力):
                return {"平均": 入力.mean(1), "größe": 入力 * 2, "योग": 入力 + 1, "%": -入力}
    """
    model = lab.load(lab.file("named.py", source)).Named()
    options = {"target": ["trace", "onnx"], "onnx_legacy": True, "save": "dist", "probes": 1}
    traced, result = tslint.check(model, torch.randn(2, 3), **options).models
    assert torchscript.load(traced.artifact)(torch.ones(2, 3))["größe"].sum() == 12
    session = onnxruntime.InferenceSession(result.artifact)
    names = [port.name for port in (*session.get_inputs(), *session.get_outputs())]
    assert names == ["入力", "平均", "größe", "योग", "output_3"]
    record = json.loads(Path("dist/Named.onnx.json").read_text(encoding="utf-8"))
    assert [port["name"] for port in record["outputs"]] == names[1:]


@pytest.mark.parametrize(
    ("target", "held"),
    [("trace", ""), ("script", "source text and "), ("export", "source text and ")],
)
def test_the_audit_notes_what_a_users_own_archive_holds(lab, export_file, target, held):
    model = lab.load(lab.file("net.py", "SOUND")).Sound().eval()
    path = export_file(model, torch.ones(2, 3, 8, 8), target)
    report = tslint.lint(path)
    (note,) = report.findings
    assert (report.exit_code, note.code, note.targets) == (0, "TSL926", (target,))
    assert re.match(rf"{path.name} holds {held}\d+ absolute paths?, such as", note.message)
    assert f"`{lab.path}`" in note.message or target == "trace"
