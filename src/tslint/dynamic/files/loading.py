"""Loads the user's file, and works out how to call it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tslint.audit.archive.container import UnreadableArchiveError
from tslint.catalogue.export_call import MISORDERED_INPUT_NAMES
from tslint.catalogue.shipped import UNLOADABLE_FILE
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.files import binding, outputs, precision
from tslint.dynamic.files.binding import Binding
from tslint.dynamic.judging import judge
from tslint.dynamic.records import raised
from tslint.dynamic.records.artifact import Artifact, Refusal, Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.records.shipped_file import ShippedFile
from tslint.dynamic.runtime import inputs
from tslint.dynamic.runtime.machine import lacks_cuda
from tslint.dynamic.targets.base import Exporter, exporter_for
from tslint.dynamic.targets.recipes import recipe_for

_MOST_PORTS = 4
_NOT_IN_NUMPY = frozenset({"bfloat16"})


def opened(file: ShippedFile) -> ShippedFile:
    """The file with its interface, or with the error that reading this raises."""
    try:
        exporter = exporter_for(file.target)
        interface = None if exporter.unavailable() else exporter.runtime.interface(file.path)
        return replace(file, interface=interface)
    except Exception as error:
        return replace(file, error=error)


def load(bench: Bench, exporter: Exporter[Any], file: ShippedFile) -> Artifact:
    """The file as a loaded artifact. Raises `Refusal` if it does not load."""
    artifact = exporter.artifact(bench, file.path)
    artifact.device = None if bench.simulated else bench.settings.device
    try:
        if file.error:
            raise file.error
        artifact.method = "forward"
        artifact.load()
    except Exception as error:
        if lacks_cuda(error) or isinstance(error, MemoryError):
            said = raised.summary(error)
            raise Unchecked(f"this machine cannot load {file.shown}: {said}") from error
        raise Refusal(_load_fault(exporter, file, error)) from error
    if file.interface is None and hasattr(artifact.loaded, bench.subject.method):
        artifact.method = bench.subject.method
    names = [port.name for port in file.interface.outputs] if file.interface else []
    if file.outputs and set(file.outputs) <= set(names):
        artifact.outputs = [names.index(name) for name in file.outputs]
    return artifact


def _load_fault(exporter: Exporter[Any], file: ShippedFile, error: Exception) -> Fault:
    proof, cause = f"loading it raises {raised.summary(error)}", error
    try:
        if recipe := recipe_for(exporter.target):
            recipe.recognises(file.path)
    except UnreadableArchiveError as clearer:
        cause = clearer
    message, advice = f"{file.shown} does not load: {raised.summary(error)}", None
    if isinstance(cause, UnreadableArchiveError):
        message, advice = f"{file.shown} {cause}", cause.cure
    if file.is_rewritten:
        message, advice = f"when the script ends, {message}", None
    elif advice is None:
        advice = "change what the error names, and export again"
    proof = "the file was read as it lies on disk" if cause is error is file.error else proof
    return Fault(UNLOADABLE_FILE.code, file.span, message, proof, help=advice, subject=file.shown)


def allow_for_precision(bench: Bench, artifact: Artifact) -> None:
    """Widens the tolerance of a file of lower precision than its model."""
    artifact.precision = precision.precision_of(bench, artifact)


def connect(bench: Bench, artifact: Artifact, file: ShippedFile) -> tuple[Binding, list[Fault]]:
    """Matches the file's inputs and outputs with the model's. Gives the names that are wrong."""
    chosen, faults = _bind(bench, artifact, file)
    return chosen, [*faults, *outputs.order_by_name(bench, artifact, file)]


def _bind(bench: Bench, artifact: Artifact, file: ShippedFile) -> tuple[Binding, list[Fault]]:
    """Sets `arrange` to the first way of calling the file that agrees with eager mode."""
    subject, interface = bench.subject, file.interface
    signature = binding.signature_of(bench.model, subject.method)
    if interface is None:
        ways = binding.native_arrangements(signature, subject.constants)
        _choose(bench, artifact, ways)
        return (), []
    types = {port.dtype for port in (*interface.inputs, *interface.outputs)}
    if artifact.target.own_kernels and (odd := sorted(types & _NOT_IN_NUMPY)):
        raise Unchecked(f"{file.shown} takes or gives {odd[0]}, which its runtime cannot be handed")
    arguments = binding.arguments_of(signature, bench.example, subject.constants)
    guesses = binding.bindings(interface.inputs, arguments, bench.model)
    if not guesses:
        ports = ", ".join(map(str, interface.inputs[:_MOST_PORTS]))
        ports += ", ..." * (len(interface.inputs) > _MOST_PORTS)
        raise Unchecked(
            f"{file.shown} takes {ports}, and the model is given "
            f"{', '.join(inputs.describe(bench.example))}; "
            "compare it with a model, and inputs, that have the same form"
        )
    ways = [binding.arrangement(interface, guess) for guess in guesses]
    chosen = guesses[_choose(bench, artifact, ways)]
    named = binding.by_name(interface.inputs, arguments)
    pairs = zip(interface.inputs, chosen, named or chosen, strict=True)
    wrong = [f"`{port.name}` is `{got.name}`" for port, got, meant in pairs if got is not meant]
    # Names that the user chose may happen to be those of other parameters.
    if not wrong or set(named or ()) != set(chosen):
        return chosen, []
    message = f"`input_names` are out of order: in {file.shown}, {' and '.join(wrong)}"
    proof = "the file agrees with eager mode only when it is not fed by these names"
    given = inputs.describe(bench.example)
    return chosen, [
        Fault(MISORDERED_INPUT_NAMES.code, file.call or file.span, message, proof, given)
    ]


def _choose(bench: Bench, artifact: Artifact, ways: list[Callable[[Example], Example]]) -> int:
    """The number of the first way to call the file that agrees, or else that runs."""
    running = None
    for number, way in enumerate(ways if len(ways) > 1 else ()):
        artifact.arrange = way
        found = next(filter(None, _mismatches(bench, artifact)), None)
        if found is None:
            running = number
            break
        if found.error is None and running is None:
            running = number
    if bench.writes_state:
        artifact.load()  # Those calls have moved its state on.
    artifact.arrange = ways[running or 0]
    return running or 0


def _mismatches(bench: Bench, artifact: Artifact) -> Iterator[Any]:
    """The mismatch on the example, and on new values: its own tensors may be equal."""
    for example in (bench.example, bench.planner.resized({})):
        with suppress(Exception):  # Eager mode may reject the new values.
            if bench.writes_state:
                artifact.load()
            yield judge.mismatch(bench, artifact, example)
