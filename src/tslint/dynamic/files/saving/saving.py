"""`--save`: makes the file by running its recipe, proves it, and then puts it in the folder."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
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

_RUNNER = """\
import linecache, os, sys
text, __file__ = sys.stdin.buffer.read().decode(), sys.argv.pop()
sys.argv[0], sys.path[0] = __file__, os.path.dirname(__file__)
linecache.cache[__file__] = len(text), None, text.splitlines(True), __file__
exec(compile(text, __file__, "exec"))
"""
"""Runs a script under the name that it is going to have, which exporters write into the file."""
_UNTRAINED = "the saved weights are untrained, as far as tslint saw: the model loads no checkpoint"


def handed_over(
    bench: Bench, exported: Exported, matches: Sequence[Example], outcome: Outcome
) -> Outcome:
    """The outcome after saving the file, which is done only for a verdict of `ready`."""
    faults = [fault for fault in outcome.faults if not fault.is_note]
    if outcome.unchecked or not all(_is_ruled_out(bench, fault, outcome) for fault in faults):
        return outcome
    is_static = any(RULES[fault.code].needs_other_size for fault in faults)
    if is_static:
        shapes = inputs.shapes(exported.example)
        matches = [each for each in matches if inputs.shapes(each) == shapes]
        sizes = bench.sizes(exported.example)
        fixed = (DimRange(dim.label, n, n, 1, n) for dim in bench.dims for n in [sizes[dim.name]])
        outcome = replace(outcome, valid_for=ValidRange(tuple(fixed)))
    try:
        if bench.simulated and (bench.subject.file or faults):
            raise Unchecked("it would come from a simulated GPU; save it on a machine that has one")
        if (recipe := recipe_for(exported.artifact.target)) is None:
            raise Unchecked("this target has no files to hand over")
        plain = _plain_bench(bench)
        with nullcontext() if plain is bench else plain.lent():
            saving = _Saving(bench, plain, recipe, exported, matches, is_static)
            saved = saving.saved(outcome)
    except (Unchecked, OSError) as error:
        said = f"--save: {bench.subject.name} is ready for {outcome.target}, but is not saved"
        return replace(outcome, errors=(f"{said}: {error}",))
    on_cpu = ["it was saved from the CPU, as the GPU is simulated"] * bench.simulated
    return replace(saved, remarks=(*saved.remarks, *on_cpu))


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

    def saved(self, outcome: Outcome) -> Outcome:
        while True:
            try:
                return self._saved(outcome)
            except folder.NameTakenError:
                continue

    def _saved(self, outcome: Outcome) -> Outcome:
        subject, own = self.bench.subject, self.bench.subject.file
        origin = subject.provenance or Provenance(Path.cwd())
        model = subject.name + f" (entry {origin.entry})" * (origin.entry > 1)
        path, script_path = self._places(model, outcome.target)
        draft = Path(tempfile.mkdtemp(dir=self.bench.folder))
        if own:
            file, parts, script = self._taken_over(own, path, origin)
        else:
            folder.require_own(path, (path.name, script_path.name))
            dims = () if self.is_static else self.bench.dims
            script = recipe_text.exporting_script(
                self.plain, origin, self.recipe, self.exported, dims
            )
            file = self._made(script, script_path, draft / path.name, outcome.target)
            parts = {each.name: each for each in draft.iterdir()}
        tried, error = self._compared(file, self.matches)
        if script:
            parts[script_path.name] = draft / script_path.name
            parts[script_path.name].write_text(script.text(path), encoding="utf-8")
        described = tuple(dict.fromkeys(map(inputs.describe, tried)))
        outcome = replace(
            outcome, artifact=path, recipe=script_path if script else None, inputs=described
        )
        record = record_of(self.bench, file, self.recipe, outcome, error)
        record |= {"file": path.name, "device": self.plain.settings.device}
        folder.commit(path, parts, {"model": model, **record})
        self._compared(replace(file, path=path), tried[:1])
        return replace(outcome, remarks=(*outcome.remarks, *[_UNTRAINED] * file.is_untrained))

    def _places(self, model: str, target: str) -> tuple[Path, Path]:
        subject, place = self.bench.subject, self.bench.settings.save
        assert place
        stem, suffix = type(self.bench.model).__name__, self.recipe.suffix
        stem += "" if subject.method == "forward" else f"_{subject.method}"
        if subject.file and subject.file.is_on_disk:
            stem, suffix = subject.file.path.stem, subject.file.path.suffix
        path = folder.free_place(place, stem, suffix, model)
        name = re.sub(r"\W", "_", f"export_{path.name.removesuffix(suffix)}_{target}")
        return path, place / f"{name}.py"

    def _taken_over(
        self, file: ShippedFile, path: Path, origin: Provenance
    ) -> tuple[ShippedFile, dict[str, Path], Script | None]:
        """The user's own file, its parts to copy and its script. In the folder, it has neither."""
        companions = exporter_for(file.target).runtime.companions(file.path)
        if path.exists() and path.samefile(file.path):
            return file, {}, None
        parts = {each.relative_to(file.path.parent).as_posix(): each for each in companions}
        script = None
        if origin.command and file.is_on_disk:
            script = recipe_text.copying_script(origin, file.path, companions)
        return file, {**parts, path.name: file.path}, script

    def _made(self, script: Script, script_path: Path, path: Path, target: str) -> ShippedFile:
        bench, text = self.bench, script.text(path)
        if script.stored is not None:
            torch.save(script.stored, f"{path}.example")
        if script.is_function:
            self._call(text, script_path, path)
        else:
            self._run(text, script_path, script.origin.start)
        has_weights = next(bench.model.parameters(), None) is not None
        file = ShippedFile(path, path.name, target, locate.whole_file(path))
        return loading.opened(
            replace(file, is_untrained=has_weights and bench.subject.may_reinitialise)
        )

    def _run(self, text: str, script_path: Path, start: Path) -> None:
        command = [sys.executable, "-B", "-c", _RUNNER, str(script_path)]
        timeout = self.bench.settings.timeout
        try:
            done = subprocess.run(
                command,
                input=text.encode(),
                cwd=start,
                env=users_environment(),
                capture_output=True,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise Unchecked(f"its script took over {timeout:g} s; raise --timeout") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace")
            errors = re.findall(r"^[\w.]+(?:Error|Exception)\b.*", said, re.MULTILINE)
            reason = errors[0][:240] if errors else f"status {done.returncode}"
            raise Unchecked(f"without tslint, its script fails with {reason}")

    def _call(self, text: str, script_path: Path, path: Path) -> None:
        """Runs the script's text in this process, for a model that no script can import."""
        names: dict[str, Any] = {"__name__": script_path.stem}
        seeds.seed_all(self.bench.settings.seed)
        try:
            with quiet():
                exec(compile(text, script_path, "exec"), names)
                names["export"](self.bench.subject.build(), str(path))
        except Exception as error:
            raise Unchecked(f"its script fails with {raised.summary(error)}") from error

    def _compared(
        self, file: ShippedFile, examples: Sequence[Example]
    ) -> tuple[list[Example], lossy.Error]:
        bench = self.plain
        try:
            artifact = loading.load(bench, exporter_for(file.target), file)
        except Refusal as refusal:
            raise Unchecked(refusal.faults[0].message) from refusal
        loading.allow_for_precision(bench, artifact)
        loading.connect(bench, artifact, file)
        tried, errors = list(filter(bench.accepts, examples)), []
        for example in tried:
            if bench.writes_state:
                artifact.load()
            wanted, got = bench.eager(example), judge.result(bench, artifact, example)
            if found := judge.compared(bench, artifact, example, wanted, got):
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
        return tried, lossy.largest(errors)
