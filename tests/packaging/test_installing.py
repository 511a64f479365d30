"""Installs the checkout as users do. pip is kept offline, and is lent the declared dependencies."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[2]
SHIPPED = ("src", "rules", "pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml")

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def run(*command, cwd=None, env=None, code=0):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def commit_all(folder, env):
    run("git", "init", "-q", cwd=folder, env=env)
    run("git", "add", ".", cwd=folder, env=env)
    identity = ("-c", "user.name=tslint", "-c", "user.email=tslint@example.invalid")
    run("git", *identity, "commit", "-qm", "Start", cwd=folder, env=env)
    return run("git", "rev-parse", "HEAD", cwd=folder, env=env).strip()


def needs(name):
    requirements = map(Requirement, distribution(name).requires or ())
    return [r.name for r in requirements if not r.marker or r.marker.evaluate({"extra": ""})]


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    """Variables under which a bare Python sees tslint's dependencies and its builder: no torch."""
    library = tmp_path_factory.mktemp("dependencies")
    pending = [*needs("tslint"), "hatchling"]
    while pending:
        package = distribution(name := pending.pop())
        pending += needs(name)
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (library / top).exists():
                (library / top).symlink_to(package.locate_file(top))
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PIP_", "GIT_"))}
    return inherited | {
        "PYTHONPATH": str(library),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_NO_CACHE_DIR": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards.
        "GIT_CONFIG_GLOBAL": os.devnull,
        "PRE_COMMIT_HOME": str(tmp_path_factory.mktemp("pre-commit")),
        "VIRTUALENV_OVERRIDE_APP_DATA": str(tmp_path_factory.mktemp("virtualenv")),
        "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
    }


@pytest.fixture(scope="module")
def repository(tmp_path_factory, offline):
    clone = tmp_path_factory.mktemp("repository")
    for name in SHIPPED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, clone)
    return clone, commit_all(clone, offline)


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_install_works_outside_the_checkout(folder, tmp_path, repository, offline, form):
    pip = (sys.executable, "-m", "pip")
    source = f"git+{repository[0].as_uri()}"
    if form == "wheel":
        run(*pip, "wheel", "--no-deps", "-w", tmp_path, repository[0], env=offline)
        [source] = tmp_path.glob("*.whl")
    bare = tmp_path / "bare"
    run(sys.executable, "-m", "venv", "--without-pip", bare)
    run(*pip, "--python", bare / "bin/python", "install", "--no-compile", source, env=offline)
    tslint = bare / "bin/tslint"
    folder.model()
    assert list(bare.glob("lib/*/site-packages/tslint/py.typed"))
    assert "TSL401" in run(tslint, env=offline, code=1)
    assert run(tslint, "--explain", "TSL101", env=offline).startswith("# TSL101 size-to-python")
    without_torch = subprocess.run(
        [tslint, "--dynamic"], env=offline, capture_output=True, text=True
    )
    assert without_torch.returncode == 2
    assert "pip install" in without_torch.stderr
    assert "Traceback" not in without_torch.stderr


def hooked(folder, repository, offline, hook):
    clone, revision = repository
    config = f"repos:\n- repo: {clone}\n  rev: '{revision}'\n  hooks:\n  - id: {hook}\n"
    folder.write(".pre-commit-config.yaml", config)
    commit_all(folder.path, offline)
    return sys.executable, "-m", "pre_commit", "run", "--all-files"


def test_the_static_hook_needs_no_torch_and_honours_exclude(folder, repository, offline):
    folder.model("net.py")
    folder.model("old/legacy.py")
    folder.write("tslint.toml", 'exclude = ["old"]')
    command = hooked(folder, repository, offline, "tslint")
    output = run(*command, env=offline, code=1)
    assert "--> net.py:7:16" in output
    assert "legacy.py" not in output
    folder.model("net.py", "return x")
    assert "Passed" in run(*command, env=offline)


def test_the_hook_checks_one_file_for_the_exporter_that_another_calls(folder, repository, offline):
    folder.model("models/net.py", "return x.median(1).values")
    folder.write("tools/ship.py", "import torch\ntorch.onnx.export(net, x)")
    *command, _ = hooked(folder, repository, offline, "tslint")
    assert "TSL821" in run(*command, "--files", "models/net.py", env=offline, code=1)


def test_the_dynamic_hook_runs_the_models_before_a_push_only(folder, repository, offline):
    folder.model(body="return x / int(x.shape[1])")
    folder.write("tslint.toml", '[[models]]\nmodel = "net.py:Net"\ninputs = ["float32[1,length]"]')
    command = hooked(folder, repository, offline, "tslint-dynamic")
    own = offline | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{offline['PATH']}"}
    assert "tslint" not in run(*command, env=own)
    output = run(*command, "--hook-stage", "pre-push", env=own, code=1)
    assert "confirmed" in output
    assert "faulty     net.py:Net" in output
