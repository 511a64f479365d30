"""Turns a subject into one whose existing file is judged."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from tslint import locate
from tslint.audit.ports import Port
from tslint.core.errors import UsageError
from tslint.core.files import display_path
from tslint.core.settings import Settings
from tslint.dynamic.files import binding, varying
from tslint.dynamic.files.formats import named_target
from tslint.dynamic.files.loading import opened
from tslint.dynamic.probes import declared
from tslint.dynamic.probes.dims import Axis
from tslint.dynamic.records.shipped_file import ShippedFile
from tslint.dynamic.records.specs import parse_inputs
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.runtime.device import serving
from tslint.dynamic.subjects.building.cloning import clone
from tslint.dynamic.subjects.inference import Rehearsal
from tslint.dynamic.subjects.preparing import Given, has_method


def named_file(path: Path, start: Path) -> ShippedFile:
    target = named_target(path).name
    return opened(ShippedFile(path, display_path(path, start), target, locate.whole_file(path)))


def with_file_inputs(given: Given, file: ShippedFile | None, model: Any, seed: int) -> Given:
    """Adds the file's own inputs where the user gave none, to be tried before any guess."""
    ports = file.interface.inputs if file and file.interface else ()
    if given.examples or given.specs or not ports or any(port.axes is None for port in ports):
        return given
    parameters = list(binding.signature_of(model, given.method).parameters)
    names = [port.name for port in ports]
    by_keyword = set(names) <= set(parameters) and names != parameters[: len(names)]
    texts = [f"{f'{port.name}=' * by_keyword}{_notation(port, n)}" for n, port in enumerate(ports)]
    if not has_method(model, given.method):
        return given
    try:
        specs = declared.with_masks(parse_inputs(texts), getattr(model, given.method, model))
    except UsageError:  # A type that the notation lacks.
        return given
    accepts = Rehearsal(clone(model), given.method, given.constants).accepts
    example = declared.first_accepted(specs, given.bounds, seed, accepts)
    return replace(given, specs=specs) if accepts(example) else given


def _notation(port: Port, number: int) -> str:
    axes = (
        str(axis) if isinstance(axis, int) else re.sub(r"^(?=\d)|\W", "_", axis or f"s{number}{n}")
        for n, axis in enumerate(port.axes or ())
    )
    # A halved file is compared with the model in full precision.
    return f"{'float32' if port.dtype.endswith('float16') else port.dtype}[{','.join(axes)}]"


def with_file(
    subject: Subject,
    model: Any,
    settings: Settings,
    file: ShippedFile | None,
    free: Mapping[Axis, varying.FreeAxis] | None = None,
) -> Subject:
    """The subject with its file, and the axes in `free` varying, or else the file's own.

    `model` is only looked at.
    """
    if file is None and free is None:
        return subject
    interface = file.interface if file else None
    signature = binding.signature_of(model, subject.method)
    arguments = binding.arguments_of(signature, subject.examples[0], subject.constants)
    guesses = binding.bindings(interface.inputs, arguments, model) if interface else []
    names_all = all(spec.dims is not None for spec in subject.specs)
    is_declared = bool(subject.specs) and not subject.guessed and names_all
    if free is not None or (guesses and not is_declared):
        rehearsal = cache(lambda: Rehearsal(subject.build(), subject.method, subject.constants))
        in_file = varying.file_axes(interface, guesses[0]) if guesses else {}
        if free is not None and interface and not interface.marks_fixed_axes:
            in_file = {}
        with serving(settings):
            subject = varying.with_varying_axes(
                subject, free or {}, in_file, lambda each: rehearsal().accepts(each)
            )
        rehearsal.cache_clear()
    if file is None:
        return subject
    has_weights = isinstance(model, torch.nn.Module) and next(model.parameters(), None) is not None
    return replace(
        subject,
        file=replace(file, is_untrained=subject.may_reinitialise and has_weights),
        targets=(file.target,),
        may_reinitialise=False,  # The file has the weights as they are.
        options={**(interface.options if interface else {}), **subject.options},
    )
