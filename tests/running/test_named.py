import subprocess
import sys

import pytest
import torch

from tslint.core.settings import DimBounds

IMAGE = "float32[batch,3,height=8,width=8]"


def test_class_factory_instance_and_call(lab):
    lab.file(
        "nets/net.py",
        """
        SOUND
        FROZEN
        def build():
            return Sound(2)
        ready_made = Frozen()
        """,
    )
    names = [f"nets/net.py:{each}" for each in ("Sound", "build", "Sound(width=7)", "ready_made")]
    names.append("nets.net:Frozen")
    results = lab.results(*(lab.model(name, IMAGE) for name in names), probes=6)
    assert [results[name].verdict for name in names] == ["ready"] * 3 + ["faulty"] * 2
    assert results[names[0]].inputs[0] == ("float32[1,3,8,8]",)
    assert not list(lab.folder.rglob("__pycache__"))


def test_imports_work_as_the_author_meant(lab):
    lab.file("src/pack/__init__.py")
    lab.file("src/pack/parts.py", "SOUND")
    lab.file("src/pack/deep/net.py", "from ..parts import Sound")
    lab.file("loose/parts.py", "SOUND")
    lab.file("loose/net.py", "from .parts import Sound")
    lab.file("scripts/sibling.py", "SOUND")
    lab.file("scripts/my-net.v2.py", "from sibling import Sound")
    lab.file("scripts/random.py", "SOUND")
    lab.file("vendor/vendored.py", "SOUND")
    lab.file("uses.py", "from vendored import Sound\nopen('uses.py').close()")
    lab.file(
        "parses.py",
        """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--width", default=4)
        parser.parse_args()
        SOUND
        """,
    )
    files = ["src/pack/deep/net.py", "loose/net.py", "scripts/my-net.v2.py", "scripts/random.py"]
    models = [
        lab.model(f"{file}:Sound", "float32[1,3,8,8]") for file in [*files, "uses.py", "parses.py"]
    ]
    results = lab.results(*models, python_path=(lab.folder / "vendor",), probes=0)
    assert {name: each.reason for name, each in results.items()} == {m.model: None for m in models}


def test_a_project_outside_the_current_folder_finds_its_own_modules(lab):
    lab.file("../other/common/parts.py", "SOUND")
    lab.file("../other/nets/net.py", "from common.parts import Sound")
    (result,) = lab.results(lab.model("../other/nets/net.py:Sound"), probes=0).values()
    assert result.verdict == "ready"


def test_each_failure_has_a_reason_and_a_cure(lab):
    lab.file("missing.py", "import not_installed_anywhere")
    lab.file(
        "net.py",
        """
        SOUND
        class Needy(nn.Module):
            def __init__(self, depth):
                pass
        class Broken(Sound):
            def __init__(self):
                raise ValueError("no config")
        class Picky(Sound):
            def forward(self, x):
                raise KeyError("never")
        def number():
            return 3
        """,
    )
    expected = [
        (lab.model("gone.py:Net"), "there is no file"),
        (lab.model("missing.py:Net"), "install `not_installed_anywhere`, or add its folder"),
        (lab.model("net.py:Suond"), "did you mean `Sound`?"),
        (lab.model("net.py:Needy"), "`Needy(depth=...)`"),
        (lab.model("net.py:Broken"), "ValueError: no config (net.py:"),
        (lab.model("net.py:number"), "gives a int, not an nn.Module"),
        (lab.model("net.py:Sound()", method="encode"), "no method `encode`"),
        (lab.model("net.py:Sound(1)", examples="net.py:number"), "list of argument tuples"),
        (lab.model("net.py:Sound(2)", "float32[1,5,8,8]"), "float32[1,5,8,8]"),
        (lab.model("net.py:Picky"), "no input could be inferred"),
    ]
    report = lab.run(*(model for model, _ in expected))
    assert report.exit_code == 2
    for result, (_, words) in zip(report.models, expected, strict=True):
        assert result.verdict == "unchecked"
        assert words in result.reason
    assert 'model = "net.py:Picky"' in report.models[-1].settings_entry


def test_keywords_constants_method_and_bounds(lab):
    lab.file(
        "lm.py",
        """
        class Lm(nn.Module):
            def __init__(self):
                super().__init__()
                self.table = nn.Embedding(7, 4)

            def score(self, ids, top_k, mask):
                return (self.table(ids) * mask[..., None]).topk(top_k).values

        def examples():
            return [
                {"ids": torch.randint(7, (n, 3)), "mask": torch.ones(n, 3) > 0} for n in (1, 2)
            ]
        """,
    )
    how = {"method": "score", "constants": {"top_k": 2}}
    inputs = ("int64[batch,length]", "mask=bool[batch,length]")
    declared = lab.model("lm.py:Lm", *inputs, dims={"length": DimBounds(8, 16, 8)}, **how)
    results = lab.results(declared, lab.model("lm.py:Lm()", examples="lm.py:examples", **how))
    assert [each.verdict for each in results.values()] == ["ready", "ready"]
    assert {ids.rpartition(",")[2] for ids, _ in results["lm.py:Lm"].inputs} == {"8]", "16]"}


def test_cuda_at_import_and_in_the_constructor(lab):
    lab.file(
        "net.py",
        """
        SCALE = torch.ones(3).cuda()
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.linear = nn.Linear(3, 3).cuda()

            def forward(self, x):
                return self.linear(x) + torch.ones(3, device="cuda")
        """,
    )
    (result,) = lab.results(lab.model("net.py:Net"), device="cuda", probes=2).values()
    assert result.verdict == "faulty"
    assert result.simulated == (not torch.cuda.is_available())


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_no_simulate_without_a_gpu_is_an_error(lab):
    lab.file("net.py", "SOUND")
    report = lab.run(lab.model("net.py:Sound"), device="cuda", simulate=False)
    assert report.exit_code == 2
    assert "--no-simulate" in report.errors[0]


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_children_can_use_a_gpu_that_the_caller_has_started(lab):
    torch.ones(1).cuda()
    lab.file("net.py", "SOUND\nFROZEN")
    results = lab.results(device="cuda", simulate=False)
    assert {name: (each.verdict, each.simulated) for name, each in results.items()} == {
        "net.py:Sound": ("ready", False),
        "net.py:Frozen": ("faulty", False),
    }


def test_without_torch_it_says_how_to_install_it(lab):
    lab.file("net.py", "SOUND")
    code = "import sys; sys.modules['torch'] = None; from tslint.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", code, "--dynamic"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install torch" in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
