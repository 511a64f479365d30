import textwrap
from pathlib import Path

import pytest

from tslint.core.settings import ModelSettings, Settings
from tslint.dynamic import check_models
from tslint.static import lint_files

HEADER = "import torch\nfrom torch import nn\n"
SOUND = """
class Sound(nn.Module):
    def __init__(self, width=4):
        super().__init__()
        self.conv = nn.Conv2d(3, width, 3)

    def forward(self, x):
        return self.conv(x).mean((2, 3))
"""
FROZEN = """
class Frozen(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 1)

    def forward(self, x):
        return self.conv(x).sum(3) / int(x.shape[3])
"""


class Project:
    """A folder of models. Each file gets the usual imports, and `SOUND` or `FROZEN` on request."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def write(self, name: str, text: str = "") -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        body = textwrap.dedent(text).replace("SOUND", SOUND).replace("FROZEN", FROZEN)
        path.write_text(HEADER + body)
        return path

    def model(self, model: str, *inputs: str, **more) -> ModelSettings:
        return ModelSettings(model, self.root, inputs, **more)

    def check(self, *models: ModelSettings, **options):
        settings = Settings(self.root, dynamic=True, models=models, cache=False, jobs=1)
        settings = Settings(**vars(settings) | options)
        return check_models(lint_files(sorted(self.root.rglob("*.py")), settings), settings)

    def results(self, *models: ModelSettings, **options):
        report = self.check(*models, **options)
        assert not report.errors
        return {model.name: model for model in report.models}


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    return Project(root)
