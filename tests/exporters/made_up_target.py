"""All the code of a new target: export's capture, and a class that loads the file."""

import torch

from tslint.dynamic.records.artifact import Artifact
from tslint.dynamic.targets.export.exporter import ProgramExporter


class MadeUpArtifact(Artifact):
    def _read(self):
        return torch.export.load(self.path).module()


class MadeUpExporter(ProgramExporter):
    runtime = MadeUpArtifact


EXPORTER = MadeUpExporter
