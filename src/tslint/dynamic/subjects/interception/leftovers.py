"""Chooses the files by which each of a script's exports is judged."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from tslint.audit.archive.container import UnreadableArchiveError
from tslint.audit.archive.reader import read_archive
from tslint.core.files import display_path
from tslint.core.patching import quiet
from tslint.core.settings import Settings
from tslint.core.targets import TARGETS
from tslint.dynamic.files.formats import is_readable
from tslint.dynamic.files.serving.saved import Saved
from tslint.dynamic.records.artifact import Interface
from tslint.dynamic.records.shipped_file import ShippedFile
from tslint.dynamic.runtime.device import real_device
from tslint.dynamic.subjects.interception.export_call import ExportCall
from tslint.dynamic.subjects.interception.written import Written, interface_of, suffix_of


@dataclass(frozen=True)
class Case:
    """One verdict to be given."""

    name: str
    export: ExportCall
    file: ShippedFile | None = None
    """The file to judge. With none, tslint exports the model itself."""
    remarks: tuple[str, ...] = ()


def cases_of(export: ExportCall, written: Sequence[Written], folder: Path) -> list[Case]:
    own = [each for each in written if each.export and each.export.result is export.result]
    own = [each for each in own if each.export is export or export.result is not None]
    files = [file for each in own for file in _files_left(export, each)]
    remarks = tuple(
        f"{display_path(path)} has other inputs or outputs than the model, and was not compared"
        for each in own
        for path in each.left
        if all(file.path != path for file in files)
    )
    if not files and own:
        files = [_file(export, own[-1], own[-1].copy, is_on_disk=False)]
        if own[-1].name:
            remarks += (f"{own[-1].shown} is gone when the script ends; it was judged as written",)
    if not files:
        return [Case(export.name, export, _unsaved(export, folder))]
    names = (export.name, *(f"{export.name} ({file.shown})" for file in files[1:]))
    cases = [Case(name, export, file) for name, file in zip(names, files, strict=True)]
    return [replace(cases[0], remarks=remarks), *cases[1:]]


def _files_left(export: ExportCall, written: Written) -> Iterator[ShippedFile]:
    original = interface_of(written.target, written.copy) if written.left else None
    for number, (path, span) in enumerate(written.left.items()):
        is_same = written.is_same(path)
        # A part of the graph, or several graphs in one, beside the model's own file.
        if number and not is_same and not _is_alike(original, interface_of(written.target, path)):
            continue
        yield replace(
            _file(export, written, path, is_on_disk=True),
            shown=display_path(path),
            span=span,
            is_rewritten=not is_same,
            outputs=tuple(port.name for port in original.outputs) if original else (),
        )


def _file(export: ExportCall, written: Written, path: Path, *, is_on_disk: bool) -> ShippedFile:
    return ShippedFile(
        path,
        written.shown,
        export.target,
        written.span,
        export.call,
        is_on_disk,
        repeated=export.repeated,
    )


def _is_alike(original: Interface | None, other: Interface | None) -> bool:
    if original is None or other is None:
        return True
    forms = [
        [(len(port.axes or ()), "float" in port.dtype) for port in each.inputs]
        for each in (original, other)
    ]
    names = [[port.name for port in each.outputs] for each in (original, other)]
    is_cut = len(names[1]) < len(names[0]) or not set(names[0]) & set(names[1])
    is_renamed = [p.axes for p in original.outputs] == [p.axes for p in other.outputs]
    return forms[0] == forms[1] and (is_renamed or not is_cut)


def _unsaved(export: ExportCall, folder: Path) -> ShippedFile | None:
    """What the script's call returned, saved, since that shows the effect of its arguments.

    TorchScript's calls have few, and tslint's own export of it can give dormant weights values.
    """
    target = TARGETS[export.target]
    if export.result is None or (target.format == "torchscript" and not export.repeated):
        return None
    path = folder / f"unsaved-{id(export)}{suffix_of(target.name)}"
    with suppress(Exception), quiet():  # tslint's own export says why it cannot be saved.
        if target.format == "pt2":
            torch.export.save(export.result, path)
        else:
            export.result.save(str(path))
        place = export.call
        return ShippedFile(
            path, target.noun, target.name, place, place, False, repeated=export.repeated
        )
    return None


def saves_of(
    written: Sequence[Written], cases: Sequence[Case], settings: Settings
) -> Iterator[tuple[Saved, str]]:
    """What is to be loaded in a new interpreter, each with its model's name.

    Of a save in a loop, the last file of each name counts.
    """
    names = {case.file.path: case.name for case in cases if case.file}
    for each in {(one.span, one.shown): one for one in written}.values():
        export, target = each.export, each.target
        for path, span in (each.left or {each.copy: each.span}).items():
            # A file that the script broke is reported with its model.
            if TARGETS[target].own_kernels or (path in names and not is_readable(path)):
                continue
            with suppress(UnreadableArchiveError):
                target = read_archive(path, needs_only=True).capture
            shown, example = (
                display_path(path) if each.left else each.shown,
                export.example if export else None,
            )
            saved = Saved(
                path,
                shown,
                target,
                span,
                example,
                "forward",
                real_device(settings),
                settings.seed,
                each.optimised_at,
            )
            yield saved, names.get(path, export.name if export else shown)


def strays_in(written: Sequence[Written]) -> Iterator[str]:
    for each in written:
        if each.export is None and TARGETS[each.target].own_kernels:
            yield (
                f"{each.shown} was not checked, as tslint did not see which model it came from; "
                "give it to `--artifact`"
            )
