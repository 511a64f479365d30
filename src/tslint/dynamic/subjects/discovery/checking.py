"""Checks one discovered class. Runs in a child."""

import inspect
import itertools
from dataclasses import replace
from types import ModuleType

from tslint.dynamic.bench.reinitialising import checkpoints_noticed
from tslint.dynamic.examining.examine import failed
from tslint.dynamic.probes import declared
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.results import Examination
from tslint.dynamic.records.specs import parse_inputs
from tslint.dynamic.records.subject import Provenance
from tslint.dynamic.runtime import machine
from tslint.dynamic.runtime.device import serving
from tslint.dynamic.runtime.inputs import describe
from tslint.dynamic.runtime.seeds import seed_all
from tslint.dynamic.sandbox import Channel
from tslint.dynamic.subjects.building import loading
from tslint.dynamic.subjects.building.importing import enter_project, import_file
from tslint.dynamic.subjects.discovery.offline import forbid_downloads
from tslint.dynamic.subjects.discovery.recipes import Recipe, recipes
from tslint.dynamic.subjects.inference import NoInput, Rehearsal
from tslint.dynamic.subjects.jobs import DiscoveredJob, ExpectedModel, Unimportable, settings_entry
from tslint.dynamic.subjects.preparing import Given, Prepared, examined, has_method, prepare

_MOST_SEARCHES = 3


class _Stuck(Unchecked):
    def __init__(self, error: Unchecked, recipe: Recipe) -> None:
        made_up = f"with made-up arguments, as {recipe.expression}, " if recipe.is_made_up else ""
        super().__init__(f"{made_up}{error}")
        self.expression = recipe.expression
        self.guess = error if isinstance(error, NoInput) else NoInput("")


def check_discovered(job: DiscoveredJob, channel: Channel) -> None:
    start = enter_project(job.settings.root, job.settings.python_path)
    refused = forbid_downloads()
    channel.begin("being imported", is_shared=True)
    seed_all(job.settings.seed)
    try:
        with serving(job.settings), loading.step(f"importing {job.group}"):
            module = import_file(job.found.path, job.settings.root)
    except Unchecked as error:
        channel.send(Unimportable())
        channel.send(_unchecked(job, job.name, "forward", error, refused))
        return
    cls = getattr(module, job.found.name, None)
    if not inspect.isclass(cls) or inspect.isabstract(cls):
        return
    for method in dict.fromkeys(("forward", *job.settings.entry_points)):
        if has_method(cls, method):
            name = job.name if method == "forward" else f"{job.name}.{method}"
            channel.send(ExpectedModel(name, job.settings.targets))
            try:
                channel.send(_check(job, Provenance(start, module), name, method, channel))
            except Unchecked as error:
                channel.send(_unchecked(job, name, method, error, refused))


def _check(
    job: DiscoveredJob, origin: Provenance, name: str, method: str, channel: Channel
) -> Examination:
    assert origin.module
    channel.begin("being built and given inputs")
    with serving(job.settings):
        recipe, prepared = _first_that_works(job, origin.module, name, method)
    origin = replace(origin, expression=recipe.expression)
    prepared = replace(prepared, subject=replace(prepared.subject, provenance=origin))
    channel.begin("being exported and run")
    result = examined(prepared, job.settings, job.suspects, job.watcher)
    if not any(outcome.unchecked for outcome in result.outcomes):
        return result
    inputs = describe(prepared.subject.examples[0])
    entry = settings_entry(job.settings, f"{job.group}:{recipe.expression}", inputs, method)
    return replace(result, settings_entry=entry, cannot_run=bool(machine.REMOVALS))


def _first_that_works(
    job: DiscoveredJob, module: ModuleType, name: str, method: str
) -> tuple[Recipe, Prepared]:
    """The first recipe that builds and runs. Else raises the failure that came furthest."""
    unbuilt: list[_Stuck] = []
    unfed: list[_Stuck] = []
    with loading.step("making up its arguments"):
        ways = list(recipes(getattr(module, job.found.name), job.found.name, module))
    for recipe in itertools.takewhile(lambda _: len(unfed) < _MOST_SEARCHES, ways):
        try:
            return recipe, _prepare(job, recipe, name, method)
        except Unchecked as error:
            (unfed if isinstance(error, NoInput) else unbuilt).append(_Stuck(error, recipe))
    raise (unfed or unbuilt)[0]


def _prepare(job: DiscoveredJob, recipe: Recipe, name: str, method: str) -> Prepared:
    seed = job.settings.seed
    seed_all(seed)
    cure = "name it with the arguments that it needs"
    with checkpoints_noticed() as checkpoints, loading.step("building it", cure):
        model = recipe.build()
    given = Given(bounds=job.settings.dims, method=method)
    if specs := parse_inputs(job.settings.inputs):
        # `--input` was not meant for every class under the paths.
        rehearsal = Rehearsal(recipe.build(), method, {})
        if rehearsal.accepts(
            declared.first_accepted(specs, job.settings.dims, seed, rehearsal.accepts)
        ):
            given = replace(given, specs=specs)
    prepared = prepare(name, model, recipe.build, given, seed, saw_checkpoint=bool(checkpoints))
    how = "with made-up arguments, " if recipe.is_made_up else ""
    is_plain = recipe.expression == f"{job.found.name}()"
    return Prepared(
        replace(prepared.subject, named=False),
        (*(() if is_plain else (f"built {how}as {recipe.expression}",)), *prepared.remarks),
    )


def _unchecked(
    job: DiscoveredJob, name: str, method: str, error: Unchecked, refused: list[str]
) -> Examination:
    model = job.name
    guess = NoInput("")
    if isinstance(error, _Stuck):
        model, guess = f"{job.group}:{error.expression}", error.guess
    reason = str(error)
    if refused:
        reason = (
            f"it tried to download ({refused[0]}), which a discovered model may not; "
            "name it in the settings to allow that"
        )
    entry = settings_entry(job.settings, model, guess.inputs, method)
    result = failed(name, reason, job.settings, named=False, settings_entry=entry)
    return replace(result, crash=guess.crash, cannot_run=bool(machine.REMOVALS))
