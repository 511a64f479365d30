"""`--save`: makes the file by running its recipe, proves it, and leaves it as a draft."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from tslint import locate
from tslint.catalogue import RULES
from tslint.core.patching import quiet
from tslint.core.report import DimRange, ValidRange
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.files import loading
from tslint.dynamic.files.saving import folder, recipe_text
from tslint.dynamic.files.saving.draft import Draft, claim, not_saved
from tslint.dynamic.files.saving.machine_paths import path_in, with_relative_paths
from tslint.dynamic.files.saving.recipe_text import Script
from tslint.dynamic.files.saving.record import record_of
from tslint.dynamic.judging import judge, lossy
from tslint.dynamic.records import raised
from tslint.dynamic.records.artifact import Exported, Refusal, Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault, Outcome
from tslint.dynamic.records.shipped_file import ShippedFile
from tslint.dynamic.records.subject import Provenance
from tslint.dynamic.runtime import inputs, seeds
from tslint.dynamic.sandbox.child import users_environment
from tslint.dynamic.targets.base import exporter_for
from tslint.dynamic.targets.recipes import Recipe, recipe_for

_UNTRAINED = "the saved weights are untrained, as far as tslint saw: the model loads no checkpoint"
_ON_CPU = "it was saved from the CPU, as the GPU is simulated"
_IN_PLACE = "your file holds absolute paths, and is left as it is; save elsewhere to strip a copy"


def drafted(
    bench: Bench, exported: Exported, matches: Sequence[Example], outcome: Outcome
) -> Outcome:
    """The outcome with a draft as its `artifact`, which only a verdict of `ready` gets."""
    if outcome.unchecked or faults_to_cure(bench, outcome):
        return outcome
    try:
        return with_draft(bench, exported, matches, outcome)
    except (Unchecked, OSError) as error:
        return replace(outcome, errors=(not_saved(bench.subject.name, outcome.target, error),))


def with_draft(
    bench: Bench, exported: Exported, matches: Sequence[Example], outcome: Outcome
) -> Outcome:
    """For an outcome with no fault to cure. Raises `Unchecked` or `OSError`."""
    faults = [fault for fault in outcome.faults if not (fault.is_note or fault.workaround)]
    is_static = any(RULES[fault.code].needs_other_size for fault in faults)
    if is_static:
        shapes = inputs.shapes(exported.example)
        matches = [each for each in matches if inputs.shapes(each) == shapes]
        sizes = bench.sizes(exported.example)
        fixed = (DimRange(dim.label, n, n, 1, n) for dim in bench.dims for n in [sizes[dim.name]])
        outcome = replace(outcome, valid_for=ValidRange(tuple(fixed)))
    if bench.simulated and (bench.subject.file or faults):
        raise Unchecked("it would come from a simulated GPU; save it on a machine that has one")
    if (recipe := recipe_for(exported.artifact.target)) is None:
        raise Unchecked("this target has no files to hand over")
    plain = _plain_bench(bench)
    with nullcontext() if plain is bench else plain.lent():
        return _Saving(bench, plain, recipe, exported, matches, is_static).drafted(outcome)


def faults_to_cure(bench: Bench, outcome: Outcome) -> list[Fault]:
    """The faults that keep a file from being saved."""
    open_ = (fault for fault in outcome.faults if not (fault.is_note or fault.workaround))
    return [fault for fault in open_ if not _is_ruled_out(bench, fault, outcome)]


def _is_ruled_out(bench: Bench, fault: Fault, outcome: Outcome) -> bool:
    rule, settings = RULES[fault.code], bench.settings
    if rule.kind == "device":
        return settings.fixed_device and not fault.mixes_devices
    at_other_size = fault.failed_with != (fault.traced_with or outcome.traced_with)
    return settings.fixed_shapes and rule.needs_other_size and at_other_size


def _plain_bench(bench: Bench) -> Bench:
    """A bench with the user's own weights, on a real device."""
    if not (bench.reinitialised or bench.simulated):
        return bench
    settings = replace(bench.settings, device="cpu") if bench.simulated else bench.settings
    subject = replace(bench.subject, may_reinitialise=False)
    return Bench(subject, settings, bench.folder, simulated=False)


@dataclass
class _Saving:
    bench: Bench
    plain: Bench
    recipe: Recipe
    exported: Exported
    matches: Sequence[Example]
    is_static: bool

    @property
    def origin(self) -> Provenance:
        return self.bench.subject.provenance or Provenance(Path.cwd())

    def drafted(self, outcome: Outcome) -> Outcome:
        bench, origin, own = self.bench, self.origin, self.bench.subject.file
        model = with_relative_paths(bench.subject.name, origin.start)
        model += f" (entry {origin.entry})" * (origin.entry > 1)
        path, script_path = self._places(model, outcome.target)
        waiting = Path(tempfile.mkdtemp(dir=bench.settings.drafts), path.name)
        is_in_place = bool(own and path.exists() and path.samefile(own.path))
        if own:
            file, script = (own, None) if is_in_place else self._copied(own, waiting)
            tried, error = self._compared(file)
        else:
            folder.require_own(path, (path.name, script_path.name))
            file, script, tried, error = self._made(waiting, outcome.target)
        if script:
            waiting.with_name(script_path.name).write_text(script.text(path), encoding="utf-8")
        files = sorted(filter(Path.is_file, waiting.parent.rglob("*")))
        self._require_no_paths(files)
        described = tuple(dict.fromkeys(map(inputs.describe, tried)))
        outcome = replace(
            outcome, artifact=waiting, recipe=script_path if script else None, inputs=described
        )
        record = {"model": model, **record_of(bench, file, self.recipe, outcome, error)}
        record |= {"file": path.name, "device": self.plain.settings.device}
        parts = {each.relative_to(waiting.parent).as_posix(): each for each in files}
        remarks = {_UNTRAINED: file.is_untrained, _ON_CPU: bench.simulated}
        remarks[_IN_PLACE] = is_in_place and bool(self._path_in(file.path))
        original = own.path if own and own.is_on_disk else None
        said = tuple(remark for remark, holds in remarks.items() if holds)
        Draft(path, parts, record, said, original).leave_with(waiting)
        return outcome

    def _places(self, model: str, target: str) -> tuple[Path, Path]:
        subject, settings = self.bench.subject, self.bench.settings
        assert settings.save and settings.drafts
        stem, suffix = type(self.bench.model).__name__, self.recipe.suffix
        stem += "" if subject.method == "forward" else f"_{subject.method}"
        if subject.file and subject.file.is_on_disk:
            stem, suffix = subject.file.path.stem, subject.file.path.suffix
        places = folder.free_places(settings.save, stem, suffix, model, self.origin.start)
        path = next(each for each in places if claim(settings.drafts, each.name, model))
        name = re.sub(r"\W", "_", f"export_{path.name.removesuffix(suffix)}_{target}")
        return path, settings.save / f"{name}.py"

    def _copied(self, file: ShippedFile, path: Path) -> tuple[ShippedFile, Script | None]:
        """A stripped copy of the user's own file, and its script."""
        companions = exporter_for(file.target).runtime.companions(file.path)
        for each in companions:
            place = path.parent / each.relative_to(file.path.parent)
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(each, place)
        shutil.copyfile(file.path, path)
        stripping = self.recipe.stripping(with_example=True)
        exec("\n".join((*stripping.imports, *stripping.lines)), {"path": str(path)})
        script = None
        if self.origin.command and file.is_on_disk:
            script = recipe_text.copying_script(self.origin, self.recipe, file.path, companions)
        return replace(file, path=path), script

    def _made(
        self, path: Path, target: str
    ) -> tuple[ShippedFile, Script, list[Example], lossy.Error]:
        """The file of the first script that makes a right one: a made-up example may not do."""
        bench, failures = self.bench, []
        dims = () if self.is_static else bench.dims
        has_weights = next(bench.model.parameters(), None) is not None
        is_untrained = has_weights and bench.subject.may_reinitialise
        file = ShippedFile(path, path.name, target, locate.whole_file(path))
        for script in recipe_text.exporting_scripts(
            self.plain, self.origin, self.recipe, self.exported, dims, bench.workarounds
        ):
            if script.example.stored is not None:
                torch.save(script.example.stored, f"{path}.example")
            try:
                (self._call if script.is_function else self._run)(script, path)
                made = loading.opened(replace(file, is_untrained=is_untrained))
                return made, script, *self._compared(made)
            except Unchecked as failure:
                failures.append(failure)
        raise failures[-1]

    def _require_no_paths(self, files: Iterable[Path]) -> None:
        """Refuses what stripping could not reach, such as a path that is part of the model."""
        for file in files:
            if found := self._path_in(file):
                cure = "keep it out of the model, its metadata and the exporter's debug output"
                if file.suffix == ".py":
                    cure = "run tslint from the folder of the project"
                raise Unchecked(f"{file.name} would give away the path {found}", cure)

    def _path_in(self, file: Path) -> str | None:
        folders = [self.origin.start, self.bench.settings.root, Path(torch.__file__).parents[1]]
        with suppress(RuntimeError):  # A container's user may have no home.
            folders.append(Path.home())
        return path_in(file, folders)

    def _run(self, script: Script, path: Path) -> None:
        """Runs the script in a new interpreter, with `path` in place of its own."""
        trial, timeout = path.with_name("export-trial.py"), self.bench.settings.timeout
        trial.write_text(script.text(path), encoding="utf-8")
        try:
            done = subprocess.run(
                [sys.executable, "-B", trial],
                cwd=script.origin.start,
                env=users_environment(),
                capture_output=True,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise Unchecked(f"its script took over {timeout:g} s; raise --timeout") from None
        finally:
            trial.unlink()
        if done.returncode:
            said = done.stderr.decode(errors="replace")
            errors = re.findall(r"^[\w.]+(?:Error|Exception)\b.*", said, re.MULTILINE)
            reason = errors[0][:240].rstrip(":") if errors else f"status {done.returncode}"
            raise Unchecked(f"without tslint, its script fails with {reason}")

    def _call(self, script: Script, path: Path) -> None:
        """Runs the script's text in this process, for a model that no script can import."""
        names: dict[str, Any] = {"__name__": "export", "__file__": str(path)}
        seeds.seed_all(self.bench.settings.seed)
        try:
            with quiet():
                exec(script.text(path), names)
                given = inputs.mapped(dict(script.example.parameters), torch.clone)
                names["export"](self.bench.subject.build(), str(path), **given)
        except Exception as error:
            raise Unchecked(f"its script fails with {raised.summary(error)}") from error

    def _compared(self, file: ShippedFile) -> tuple[list[Example], lossy.Error]:
        bench = self.plain
        try:
            artifact = loading.load(bench, exporter_for(file.target), file)
        except Refusal as refusal:
            raise Unchecked(refusal.faults[0].message) from refusal
        loading.allow_for_precision(bench, artifact)
        loading.connect(bench, artifact, file)
        tried, errors, decided = list(filter(bench.accepts, self.matches)), [], 0
        for example in tried:
            if bench.writes_state:
                artifact.load()
            wanted, got = bench.eager(example), judge.result(bench, artifact, example)
            judgement = judge.judged(bench, artifact, example, wanted, got)
            decided += not (judgement.near_ties or judgement.undecided)
            if found := judgement.mismatch:
                given = ", ".join(inputs.describe(example))
                raise Unchecked(
                    f"{file.path.name} differs from the model on "
                    f"{given}: {found.description}; if the model is not the same each time "
                    "that it is built, load its weights from a checkpoint"
                )
            errors += [] if isinstance(got, Exception) else [lossy.error_of(wanted, got)]
        artifact.close()
        if not tried:
            raise Unchecked("with its own weights, the model takes none of the inputs")
        if self.bench.reinitialised and decided < len(tried) / 2:  # The verdict saw none of this.
            reason = "with the model's own weights, ties or rounding decide most of its results"
            raise Unchecked(reason, "load trained weights")
        return tried, lossy.largest(errors)
