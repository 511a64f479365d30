"""The `export` target: `torch.export.export`, with the varying dimensions dynamic."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from tslint.dynamic.artifact import Artifact, Mismatch
from tslint.dynamic.probing.bench import Bench
from tslint.dynamic.probing.inputs import describe
from tslint.dynamic.results import Fault
from tslint.dynamic.subject import Example
from tslint.dynamic.targets.program import capture
from tslint.dynamic.targets.program.capture import GuardedArtifact, Packed
from tslint.dynamic.targets.program.enlarging import enlarged, without_ones
from tslint.dynamic.targets.program.errors import refusal
from tslint.dynamic.targets.program.guard_faults import guard_faults, range_note, size_one_note
from tslint.dynamic.targets.program.guarded import GuardedExporter

if TYPE_CHECKING:
    from tslint.dynamic.targets.program.guards import Guard

_MOST_ENLARGEMENTS = 5


class ProgramExporter(GuardedExporter):
    target = "export"
    noun = "the exported program"

    def unavailable(self) -> str | None:
        return capture.missing_export()

    def export(self, bench: Bench) -> Artifact:
        example = without_ones(bench)
        exported, guards = _capture(bench, example)
        for _ in range(_MOST_ENLARGEMENTS):
            if (larger := enlarged(bench, example, guards)) is None:
                break
            example = larger
            exported, guards = _capture(bench, example)
        path = bench.folder / "program.pt2"
        loaded, module = _reloaded(bench, exported, path)

        def run(given: Example) -> Any:
            call = _call(bench, given)
            return module(*call.args, **call.kwargs)

        artifact = GuardedArtifact(self.target, path, run, example, loaded, guards=guards)
        if example is not bench.example:
            artifact.remarks.append(
                f"exported with {', '.join(describe(example))}, "
                "as torch.export fixes every size that is 1 in its example"
            )
        return artifact

    def further_faults(
        self, bench: Bench, artifact: Artifact, matches: Sequence[Example]
    ) -> list[Fault]:
        assert isinstance(artifact, GuardedArtifact)
        if artifact.harmed or artifact.explained or not (note := _range(bench, artifact)):
            return []
        return [note]

    def blame(self, bench: Bench, artifact: GuardedArtifact, mismatch: Mismatch) -> list[Fault]:
        sizes = bench.sizes(mismatch.example)
        broken = [guard for guard in artifact.guards if guard.fails(sizes)]
        enforced = [guard for guard in broken if guard.enforced]
        if mismatch.error is None or not enforced:
            assumed = [guard for guard in broken if guard.steers]
            return guard_faults(bench, assumed, mismatch)
        if enforced[0].fails_only_at_one(sizes):
            return [_range(bench, artifact) or size_one_note(bench, enforced[0])]
        real = [guard for guard in enforced if not guard.fails_only_at_one(sizes)]
        return guard_faults(bench, real, mismatch)


def _range(bench: Bench, artifact: GuardedArtifact) -> Fault | None:
    return range_note(bench, artifact.guards, bench.sizes(artifact.example))


def _is_plain(bench: Bench) -> bool:
    """Such a model is exported as it is: a wrapper would change what happens to its buffers."""
    return bench.subject.method == "forward" and isinstance(bench.model, torch.nn.Module)


def _call(bench: Bench, example: Example) -> Example:
    if _is_plain(bench):
        return Example(example.args, {**example.kwargs, **bench.subject.constants})
    return Packed.call(bench.arguments(example))


def _capture(bench: Bench, example: Example) -> tuple[Any, list["Guard"]]:
    model = bench.fresh()
    module = model if _is_plain(bench) else Packed(bench.entry(model))
    export = partial(torch.export.export, strict=bool(bench.subject.options.get("strict")))
    return capture.exported_with_guards(
        bench, "torch.export.export", module, _call(bench, example), export
    )


def _reloaded(bench: Bench, exported: Any, path: Path) -> tuple[Any, Any]:
    step = "torch.export.save"
    try:
        with capture.quiet():
            torch.export.save(exported, path)
            step = "torch.export.load"
            loaded = torch.export.load(path)
            return loaded, loaded.module()
    except Exception as error:
        raise refusal(bench, step, error) from error


EXPORTER = ProgramExporter()
