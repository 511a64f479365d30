"""The command on a machine with a GPU. `stand_in_gpu/` stands in for one, with its harmful ways."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch
import torchscript

MODELS = """
import os, sitecustomize
def linear():
    return nn.Linear(4, 4)
class Moves(nn.Linear):
    def __init__(self):
        super().__init__(4, 4)
    def forward(self, x):
        return super().forward(x).cuda()
class Asks(Moves):
    def forward(self, x):
        assert not torch.cuda.is_available()
        return x * 2
class Positions(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(8, 4)
        self.register_buffer("positions", torch.arange(4096))
    def forward(self, x):
        return x + self.table(self.positions[: x.shape[0]])
class FrozenRange(Positions):
    def forward(self, x):
        return x.index_select(0, self.positions[: len(x)])
class OwnKernel(nn.Module):
    def forward(self, x):
        if not torch.jit.is_tracing() and len(x) > 6 and sitecustomize.driver.started:
            sitecustomize.driver.dead = True
        return x.relu()
class Second(nn.Module):
    def forward(self, x):
        assert torch.cuda.current_device() == 1
        return x.relu()
class Hungry(nn.Module):
    def forward(self, x):
        return x.repeat(100 if torch.jit.is_tracing() else 1, 1).relu()[: x.shape[0]]
class OwnMove(nn.Module):
    def __init__(self):
        super().__init__()
        self.mean = torch.rand(4)
    def cuda(self):
        self.mean = self.mean.cuda()
        return self
    def forward(self, x):
        return x - self.mean
def convolutions():
    return nn.Sequential(*(nn.Conv2d(3, 3, 3) for _ in range(3)))
"""
ROWS = "float32[rows=6,4]"


class Machine:
    def __init__(self, lab, env):
        self.lab, self.env, self.log = lab, env, lab.folder / "gpu.log"
        lab.file("net.py", MODELS)
        self.log.touch()

    def python(self, *arguments, **variables):
        env = self.env | {"STAND_IN_GPU_LOG": str(self.log), **variables}
        return subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)

    def report(self, *flags, **variables):
        command = ["-m", "tslint", "--dynamic", "--probes=8", "--output-format=json"]
        done = self.python(*command, *flags, **variables)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def check(self, names, *flags, given=ROWS, **variables):
        """The results of the models, in order, and the codes of the confirmed errors."""
        self.lab.file("empty.py")
        models = [f"--model=net.py:{name}" for name in names.split()]
        report = self.report("empty.py", *models, f"--input={given}", *flags, **variables)
        assert report["errors"] == []
        confirmed = [f for f in report["findings"] if f["severity"] == "error"]
        return report["models"], [finding["code"] for finding in confirmed]

    @property
    def events(self):
        return self.log.read_text().split()


@pytest.fixture
def machine(lab, stand_in_env):
    return Machine(lab, stand_in_env)


def verdicts(results):
    return [result["verdict"] for result in results]


def test_a_run_on_the_cpu_goes_as_without_a_gpu(machine):
    results, codes = machine.check("linear Asks Moves", "--target=trace,export")
    assert verdicts(results)[:5] == ["ready"] * 4 + ["faulty"], results
    assert (codes, machine.events) == (["TSL401"], [])


def test_a_script_that_has_asked_for_the_gpu_is_not_forked(machine):
    script = """
    assert torch.cuda.is_available()
    torch.export.export(nn.Linear(4, 4).eval(), (torch.ones(2, 4),), strict=True)
    """
    machine.lab.file("export.py", script)
    report = machine.report("export.py", "--run=export.py")
    assert (verdicts(report["models"]), report["errors"]) == (["ready"], []), report


def test_children_start_afresh_if_an_import_has_spoilt_the_fork(machine):
    code = """
import sys, importlib.abc, tslint.cli
class Asks(importlib.abc.MetaPathFinder):
    def find_spec(self, name, *_):
        if name == "tslint.dynamic.examining.examine":
            sys.modules["torch"].cuda.is_available()
sys.meta_path.insert(0, Asks())
sys.exit(tslint.cli.main())
"""
    flags = ["--dynamic", "--device=cuda", "--model=net.py:linear", "--probes=2"]
    machine.lab.file("empty.py")
    done = machine.python("-c", code, "empty.py", *flags)
    assert (done.returncode, machine.events) == (0, ["start"]), done.stdout


def test_an_index_out_of_range_never_reaches_the_gpu(machine):
    results, codes = machine.check("Positions FrozenRange", "--device=cuda")
    assert (verdicts(results), codes) == (["ready", "faulty"], ["TSL101"]), results
    assert not any(result["simulated"] for result in results)
    assert machine.events == ["start", "start"]


def test_a_dead_context_is_survived_in_a_new_child(machine):
    (dead, sound), codes = machine.check("OwnKernel linear", "--device=cuda")
    assert (verdicts([dead, sound]), codes) == (["ready", "ready"], []), dead
    assert (dead["simulated"], sound["simulated"]) == (True, False)
    assert "device-side assert" in dead["remarks"][0]


def test_without_the_simulation_a_dead_context_is_unchecked(machine):
    (dead,), codes = machine.check("OwnKernel", "--device=cuda", "--no-simulate")
    assert (dead["verdict"], codes) == ("unchecked", [])
    assert "CUDA stopped working" in dead["reason"]


def test_tf32_is_not_taken_for_a_fault_of_the_model(machine):
    pytest.importorskip("onnxruntime")
    flags = "--device=cuda", "--target=onnx", "--onnx-legacy"
    (result,), codes = machine.check("convolutions", *flags, given="float32[n,3,12,12]")
    assert (result["verdict"], result["simulated"], codes) == ("ready", False, []), result


def test_a_full_gpu_is_unchecked(machine):
    # The first fills it only while it is traced, the second only on a larger probe.
    results, codes = machine.check("Hungry Second", "--device=cuda:1", STAND_IN_GPU_ELEMENTS="24")
    assert (verdicts(results), codes) == (["unchecked"] * 2, [])
    assert all("the GPU ran out of memory" in result["reason"] for result in results), results


def test_a_gpu_that_is_not_there_is_an_error(machine):
    report = machine.report("--model=net.py:linear", "--device=cuda:2")
    assert "only cuda:0 to cuda:1" in report["errors"][0]


def test_a_saved_script_selects_its_gpu_and_moves_the_model_as_its_user_would(machine):
    (result,), codes = machine.check("OwnMove", "--device=cuda:1", "--save=dist")
    assert (result["verdict"], result["simulated"], codes) == ("ready", False, []), result
    assert (machine.lab.folder / result["artifact"]).is_file()


LIVE = """
import json, tslint
from tslint.core.settings import Settings
from tslint.dynamic.runtime.device import selected
from tslint.dynamic.targets.lowered.torch_session import with_torch
from tslint.dynamic.targets.lowered.worker import Worker

class Centred(nn.Module):
    def __init__(self, device):
        super().__init__()
        self.mean = torch.rand(4, device=device)
    def forward(self, x):
        return x - self.mean
class Padded(nn.Module):
    def forward(self, x):
        return torch.cat([x, torch.zeros(1, 4)]) if x.size(0) > 7 else x

def convolving():
    def session(given):
        result = torch.conv2d(*(each.cuda() for each in given))
        return [result, str(result.device)]
    return session

def verdict(model, place, **options):
    report = tslint.check(model, torch.rand(6, 4, device=place), probes=8, **options)
    (result,) = report.models
    proofs = [each.message for finding in report.findings for each in finding.evidence]
    return [result.verdict, result.device, result.simulated, f"{result.reason} {proofs}"]

if __name__ == "__main__":
    from live import convolving
    operands = torch.randn(1, 32, 8, 8), torch.randn(8, 32, 3, 3)
    with selected(Settings(None, device="cuda:1")):
        worker = Worker(with_torch(convolving))
    result, device = worker(operands)
    worker.close()
    print(json.dumps({
        "worker": [torch.equal(result, torch.conv2d(*operands)), device],
        "on its GPU": verdict(Centred("cuda:1"), "cuda:1"),
        "first call": verdict(Centred("cpu"), "cpu", device="cuda", simulate=False),
        "later call": verdict(Padded(), "cpu", device="cuda", simulate=False),
    }))
"""


def test_live_models_and_the_process_of_a_runtime(machine):
    done = machine.python(machine.lab.file("live.py", LIVE))
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["worker"] == [True, "cuda:1"]
    assert seen["on its GPU"][:3] == ["ready", "cuda:1", False]
    assert seen["first call"][:3] == ["unchecked", "cuda", False]
    assert "`mean` stays on the CPU" in seen["first call"][3]
    assert seen["later call"][:3] == ["faulty", "cuda", False]
    assert "on the GPU, eager mode raises" in seen["later call"][3]


def save_as_on_cuda(model, path):
    """With no weights, such a program loads on any build of torch."""
    torch.export.save(torch.export.export(model, (torch.ones(6, 4),)), path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            on_cuda = data.replace(b'"type": "cpu", "index": null', b'"type": "cuda", "index": 1')
            archive.writestr(name, on_cuda)


def test_a_program_that_was_saved_on_cuda_runs_there(machine):
    save_as_on_cuda(torch.nn.ReLU(), machine.lab.folder / "relu.pt2")
    report = machine.report("relu.pt2", "--input=float32[6,4]")
    (model,) = report["models"]
    assert (model["inputs"], machine.events) == ([["float32[6,4]"]], ["start"]), report
    assert model["reason"].startswith("it runs")
    assert [finding["code"] for finding in report["findings"]] == ["TSL926"]


def test_an_archive_that_fills_the_gpu_has_no_pin(machine):
    torchscript.trace(torch.nn.ReLU(), torch.ones(6, 4)).save(machine.lab.folder / "relu.pt")
    flags = "relu.pt", "--input=float32[6,4]", "--device=cuda"
    report = machine.report(*flags, STAND_IN_GPU_ELEMENTS="1")
    codes = [finding["code"] for finding in report["findings"]]
    assert (verdicts(report["models"]), codes) == (["unchecked"], ["TSL926"]), report
    assert "the GPU ran out of memory" in report["models"][0]["reason"]


def test_models_take_turns_on_a_gpu_unless_jobs_are_asked_for(machine):
    code = """
from pathlib import Path
from tslint.core.settings import Settings
from tslint.dynamic.subjects.starting import make_pool
for options in ({"device": "cuda"}, {"device": "cuda", "jobs": 3}, {}):
    print(make_pool(Settings(Path(), **options), ()).jobs)
"""
    assert machine.python("-c", code).stdout.split() == ["1", "3", "None"]


def test_make_gpu_lists_where_the_simulation_differs(machine, monkeypatch):
    case = """
    class Net(nn.Module):
        def forward(self, x):
            import sitecustomize
            return x / len(x) if sitecustomize.driver.started else x.relu()
    build = Net
    def inputs():
        return [(torch.ones(2, 4),), (torch.ones(3, 4),)]
    """
    monkeypatch.chdir(Path(__file__).parents[2])
    flags = "--stand-in", "--no-tests", machine.lab.file("case.py", case)
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.gpu", *flags], capture_output=True, text=True
    )
    assert done.returncode == 1, done.stderr
    assert "real:      faulty, TSL101 at line 7\n  simulated: ready" in done.stdout
