"""Checks a model that the settings or `--model` name. Runs in a child."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tslint.core.settings import ModelSettings
from tslint.dynamic.bench.reinitialising import checkpoints_noticed
from tslint.dynamic.examining.examine import failed
from tslint.dynamic.probes.declared import as_examples
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.example import ExampleSource
from tslint.dynamic.records.specs import parse_inputs, parse_reference
from tslint.dynamic.records.subject import Provenance
from tslint.dynamic.runtime.device import serving
from tslint.dynamic.runtime.seeds import seed_all
from tslint.dynamic.sandbox import Channel
from tslint.dynamic.subjects.building import loading
from tslint.dynamic.subjects.building.importing import enter_project
from tslint.dynamic.subjects.inference import NoInput
from tslint.dynamic.subjects.jobs import NamedJob, settings_entry
from tslint.dynamic.subjects.opening import named_file, with_file, with_file_inputs
from tslint.dynamic.subjects.preparing import Given, Prepared, examined, prepare


def check_named(job: NamedJob, channel: Channel) -> None:
    start = enter_project(job.model.root, job.settings.python_path)
    try:
        with serving(job.settings):
            prepared = _prepare(job, channel, start)
    except NoInput as error:
        entry = settings_entry(job.settings, job.name, error.inputs, job.model.method)
        channel.send(failed(job.name, error, job.settings, settings_entry=entry, crash=error.crash))
    except Unchecked as error:
        channel.send(failed(job.name, error, job.settings))
    else:
        channel.begin("being exported and run")
        channel.send(examined(prepared, job.settings, job.suspects, job.watcher))


def _prepare(job: NamedJob, channel: Channel, start: Path) -> Prepared:
    entry, seed = job.model, job.settings.seed
    reference = parse_reference(entry.model)
    with checkpoints_noticed() as checkpoints:
        channel.begin("being imported", is_shared=True)
        seed_all(seed)
        module = loading.load_module(reference, entry.root)
        build = loading.builder(reference.expression, module)
        channel.begin("being built")
        seed_all(seed)
        with loading.step("building it", "correct the `model` expression, or name a factory"):
            model = build()
    channel.begin("getting its inputs")
    source = _examples(entry, entry.examples, seed) if entry.examples else None
    file = named_file(entry.artifact, start) if entry.artifact else None
    given = Given(
        source.calls if source else (),
        parse_inputs(entry.inputs),
        {**entry.dims, **job.settings.dims},
        entry.method,
        entry.constants,
    )
    given = with_file_inputs(given, file, model, seed)
    prepared = prepare(job.name, model, build, given, seed, saw_checkpoint=bool(checkpoints))
    alike = [each for each in job.settings.models if each.model == entry.model]
    number = alike.index(entry) + 1 if entry in alike else 1
    is_factory = loading.is_factory(reference.expression, module)
    origin = Provenance(start, module, reference.expression, number, is_factory=is_factory)
    source = source or prepared.subject.example_source
    subject = replace(prepared.subject, provenance=origin, example_source=source)
    return replace(prepared, subject=with_file(subject, model, job.settings, file))


def _examples(entry: ModelSettings, source: str, seed: int) -> ExampleSource:
    reference = parse_reference(source, "examples")
    module = loading.load_module(reference, entry.root)
    seed_all(seed)
    with loading.step(f"calling `{source}`", "correct `examples`, or give `inputs` instead"):
        text, value = reference.expression, loading.evaluate(reference.expression, module)
        if callable(value):
            text, value = f"({text})()", value()
        if isinstance(value, Iterator):
            text, value = f"[*({text})]", list(value)
        return ExampleSource(text, module, value, as_examples(value, source))
