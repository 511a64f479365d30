"""How each line came by the device that the trace records, and the faults that follow."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from tslint import internals, locate
from tslint.catalogue import device as rules
from tslint.core.finding import Related, Span
from tslint.core.rule import Rule
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime.inputs import operands
from tslint.dynamic.runtime.labels import Labels
from tslint.dynamic.runtime.pins import Pin
from tslint.dynamic.runtime.simulation import has_python_index
from tslint.dynamic.tracing.arguments import Call
from tslint.dynamic.tracing.recording import DeviceSource, Recording
from tslint.locate import Site

_CAUSES: dict[DeviceSource, tuple[Rule, str]] = {
    "hardcoded": (rules.HARDCODED_DEVICE, "the device named here is fixed in the trace"),
    "host": (rules.HARDCODED_DEVICE, "the device named here is fixed in the trace"),
    "captured": (rules.CAPTURED_DEVICE, "the trace keeps the device that it was made on"),
    "recurrent": (rules.DEFAULT_RECURRENT_STATE, "the default initial state has a fixed device"),
    "missing": (rules.TENSOR_WITHOUT_DEVICE, "this tensor is always made on the CPU"),
    "index": (rules.PYTHON_INDEX, "this index becomes a tensor on the device that it is traced on"),
    "implicit": (rules.IMPLICIT_DEVICE, "this operation records the device that it ran on"),
    "cast": (rules.IMPLICIT_DEVICE, "this release of torch records a device with `.type(dtype)`"),
}
"""The sources of a device, the likeliest first, for a line that has several."""
_INNOCENT = {"cuda": ("host", "missing"), "cpu": ("index",)}
"""For each device, the sources on a line that cannot be what named it."""
_SORTING_HELP = (
    "`enforce_sorted=False` moves its indices to a fixed device: sort the batch by length yourself"
)
_HELP: dict[DeviceSource, str] = {"cast": "use `.to(dtype)`"}
_NOWHERE = "", 0
"""The place of an operator that none of the user's code leads to."""


class DeviceLog:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._read: dict[int, object] = {}
        """The devices and type names that were read from tensors, kept so that ids stay unique."""
        self._of_host: set[int] = set()
        """The ids of those that were read from a tensor that is always on the CPU."""
        self._on_host: Labels[bool] = Labels()

    def note(self, call: Call, result: object) -> None:
        name = call.name
        if name in ("device", "type") and not isinstance(result, Tensor):
            self._read[id(result)] = result
            if name == "device" and self._on_host.get(call.args[0]):
                self._of_host.add(id(result))
            return
        why = self._why(call, result)
        self._follow_host(why, call, result)
        if why:
            why = "recurrent" if call.inside.endswith("rnn.py") and name == "zeros" else why
            site = Site.of(call.frames[0])
            file = site.file
            place = (
                (str(locate.resolved(file)), site.line) if locate.is_user_file(file) else _NOWHERE
            )
            self._recording.devices.setdefault(place, {}).setdefault(why, site)

    def _follow_host(self, why: DeviceSource | None, call: Call, result: object) -> None:
        """Marks the results that stay on the CPU: those made with no device, or from such."""
        given, frame = call.given, call.frames[0]
        sources = [bool(self._on_host.get(tensor)) for tensor in operands(given)]
        sources += [id(each) in self._of_host for each in given if id(each) in self._read]
        stays = why == "missing" or (why != "hardcoded" and bool(sources) and all(sources))
        for tensor in operands((result,)):
            if stays:
                self._on_host.set(tensor, True)
            else:  # On the CPU, `type_as` returns the very tensor that it was given.
                self._on_host.discard(tensor)
        if why == "captured":
            line, reads = (frame.f_code.co_filename, frame.f_lineno), self._recording.reads_host
            reads[line] = stays and reads.get(line, True)

    def _why(self, call: Call, result: object) -> DeviceSource | None:
        name, args, named = call.name, call.args, call.kwargs.get("device")
        if name in ("to", "type") and named is None and len(args) > 1:
            named = None if isinstance(args[1], torch.dtype) else args[1]
        if name == "type" and named is None and internals.CAST_RECORDS_DEVICE:
            return "cast"
        if has_python_index(name, args):
            return "index"
        if name in ("cuda", "cpu"):
            return "host" if name == "cpu" else "hardcoded"
        if isinstance(named, Tensor) or (named is not None and id(named) in self._read):
            return "captured"
        if named is not None:
            return "host" if str(named) == "cpu" else "hardcoded"
        if call.function in internals.factories():
            copies_tensor = args and isinstance(args[0], Tensor) and "tensor" in name
            return "implicit" if copies_tensor else "missing"
        if isinstance(result, Tensor) and not operands(call.given):
            return "missing"
        return "implicit" if name in ("new", "new_tensor", "repeat_interleave") else None


def pin_faults(
    pins: Sequence[Pin], recording: Recording, home: Span, *, on_gpu: bool, given: tuple[str, ...]
) -> Iterator[Fault]:
    for pin in pins:
        span, *callers = pin.stack or (home,)
        causes = recording.devices.get((str(span.path), span.line) if pin.stack else _NOWHERE, {})
        causes = {why: site for why, site in causes.items() if why not in _INNOCENT[pin.device]}
        why = next((why for why in _CAUSES if why in causes), None)
        if why is None:
            why = "missing" if "Tensor(" in locate.source_line(span.path, span.line) else "implicit"
        rule, message = _CAUSES[why]
        meeting = [other for other in (pin.meets or ())[:1] if other != span]
        # A traced size is on the CPU as surely as if that were named.
        is_named = why in ("hardcoded", "host", "missing") or "repeat_interleave" in pin.operator
        named_otherwise = (pin.device == "cpu") == on_gpu and is_named
        sorts = "enforce_sorted" in locate.source_line(span.path, span.line)
        yield Fault(
            rule.code,
            causes[why].span if why in causes and pin.stack else span,
            message,
            _proof(pin),
            given,
            related=tuple(Related(other, "meets the model's tensors here") for other in meeting),
            help=_SORTING_HELP if sorts and why == "captured" else _HELP.get(why),
            callers=tuple(callers),
            mixes_devices=named_otherwise and (pin.device == "cuda" or pin.meets is not None),
        )


def _proof(pin: Pin) -> str:
    where = f"`{pin.operator}` in the graph names {pin.device}"
    if pin.device == "cuda":
        return f"{where}, so the trace cannot be served on a CPU or on another GPU"
    if pin.meets is None:
        return f"{where}, so the output stays there when the trace is served on a GPU"
    return f"{where}, so its result meets GPU tensors when the trace is served on a GPU"
