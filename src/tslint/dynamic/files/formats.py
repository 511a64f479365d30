"""Tells the target of an existing file, and applies `artifact` to the settings. No torch here."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from tslint.audit.archive.container import UnreadableArchiveError
from tslint.core.errors import UsageError
from tslint.core.files import display_path
from tslint.core.settings import Settings
from tslint.core.targets import TARGETS, Target, in_order
from tslint.dynamic.targets.recipes import Recipe, recipe_for


def recipes() -> Iterator[tuple[Target, Recipe]]:
    pairs = ((target, recipe_for(target)) for target in TARGETS.values())
    return ((target, recipe) for target, recipe in pairs if recipe)


def target_of(path: Path) -> Target:
    """A file's target, told by its contents. Raises `UnreadableArchiveError`."""
    name = path.name.lower()
    known = list(recipes())
    likely = [pair for pair in known if name.endswith((pair[1].suffix, *pair[1].other_suffixes))]
    errors = []
    for target, recipe in (*likely, *(pair for pair in known if pair not in likely)):
        try:
            if recipe.recognises(path):
                return target
        except UnreadableArchiveError as error:
            errors.append(error)
    if likely and errors:
        raise errors[0]
    suffixes = ", ".join(dict.fromkeys(Path(f"_{each.suffix}").suffix for _, each in known))
    raise UnreadableArchiveError("is not an exported model", f"name one of these: {suffixes}")


def is_readable(path: Path) -> bool:
    with suppress(UnreadableArchiveError):
        return bool(target_of(path))
    return False


def named_target(path: Path) -> Target:
    """The target of a file that the user named. Raises `UsageError`."""
    shown = display_path(path)
    if not path.exists():
        raise UsageError(
            f"artifact: there is no file {shown}; export it first, or correct the path"
        )
    try:
        return _remembered(path, (status := path.stat()).st_ctime_ns, status.st_size)
    except UnreadableArchiveError as error:
        raise UsageError(f"artifact: {shown} {error}; {error.cure}") from None


@lru_cache
def _remembered(path: Path, changed_at: int, size: int) -> Target:
    """`target_of`, cached: several steps ask, and an ONNX file is read whole."""
    return target_of(path)


def with_artifacts(settings: Settings) -> Settings:
    """Settings with each model's file. Where all have one, the targets are the files'."""
    models = settings.models
    if settings.artifact:
        if len(models) != 1:
            raise UsageError(
                f"`artifact` is compared with one model, and {len(models)} are named; "
                "name one with --model, or give each entry of `models` its own `artifact`"
            )
        models = (replace(models[0], artifact=settings.artifact),)
    targets = [named_target(model.artifact).name for model in models if model.artifact]
    if len(targets) == len(models) > 0 and settings.run is None:
        settings = replace(settings, targets=in_order(targets))
    return replace(settings, models=models, artifact=None)
