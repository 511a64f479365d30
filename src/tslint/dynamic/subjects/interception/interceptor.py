"""Stands between the script and torch's exporters, and notes what passes."""

import functools
import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from tslint.core.finding import Span
from tslint.core.patching import patched
from tslint.core.settings import Settings
from tslint.core.targets import TARGETS
from tslint.dynamic.files.formats import recipes
from tslint.dynamic.records import raised
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime.device import serving_script
from tslint.dynamic.runtime.inputs import copied, tensors_of
from tslint.dynamic.sandbox import Channel
from tslint.dynamic.subjects.building.cloning import clone
from tslint.dynamic.subjects.interception.axes import free_axes, further_examples
from tslint.dynamic.subjects.interception.call_site import caller, is_within_constructor
from tslint.dynamic.subjects.interception.export_call import ExportCall, Flags
from tslint.dynamic.subjects.interception.imports import on_import
from tslint.dynamic.subjects.interception.written import FileWatch
from tslint.dynamic.subjects.jobs import ExpectedModel
from tslint.dynamic.targets.recipes import Step
from tslint.internals import torchscript

Arguments = Mapping[str, Any]
Call = Callable[[], Any]
Handler = Callable[[Arguments, Call], Any]


class Interceptor:
    def __init__(self, script: str, settings: Settings, channel: Channel) -> None:
        self.exports: list[ExportCall] = []
        self.files = FileWatch(channel.folder)
        self.optimised: list[Span] = []
        self._script = script
        self._channel = channel
        self._is_listening = False
        self._names: dict[int, tuple[Any, str]] = {}
        self._origins: dict[object, tuple[Any, ExportCall | None, Span | None]] = {}
        """For each artifact or saved file: itself, its model, and where it was optimised."""
        self._hooks = ExitStack()
        self._settings = settings
        self._device = ExitStack()

    @contextmanager
    def listening(self) -> Iterator[None]:
        import torch.onnx

        scripting: dict[str, Handler] = {
            "trace": self._trace,
            "trace_module": self._trace_module,
            "script": self._scripted,
            "freeze": self._derive,
            "optimize_for_inference": self._optimise,
            "load": self._derive,
            "save": self._save,
        }
        entries: list[tuple[Any, str, Handler]] = [
            *((torch.jit, name, handler) for name, handler in scripting.items()),
            *((torchscript.home_of(name), name, handler) for name, handler in scripting.items()),
            (torch.export, "export", self._export),
            (torch.onnx, "export", self._onnx),
            (torch.jit.RecursiveScriptModule, "save", self._save),  # type: ignore[attr-defined]
            (torch.jit.ScriptModule, "save", self._save),
            (torch.jit.ScriptFunction, "save", self._save),
            (torch.export, "save", self._save),
            (torch.export.ExportedProgram, "run_decompositions", self._derive),
            (getattr(torch.onnx, "ONNXProgram", None), "save", self._save_onnx),
        ]
        with ExitStack() as stack, self._hooks, self._device, self.files.watching():
            self._device.enter_context(serving_script(self._settings))
            for holder, name, handler in (each for each in entries if hasattr(*each[:2])):
                stack.enter_context(self._intercepted(holder, name, handler))
            steps = [(target.name, step) for target, recipe in recipes() for step in recipe.steps]
            watch = functools.partial(self._watch, steps, stack.enter_context(ExitStack()))
            stack.enter_context(on_import({step.module for _, step in steps}, watch))
            stack.enter_context(patched(self, "_is_listening", True))
            yield

    def _watch(self, steps: list[tuple[str, Step]], stack: ExitStack, module: ModuleType) -> None:
        for target, step in (each for each in steps if each[1].module == module.__name__):
            *owners, name = step.name.split(".")
            with suppress(AttributeError):  # Another release has other functions.
                holder = functools.reduce(getattr, owners, module)
                handler = functools.partial(self._converting, target, step)
                stack.enter_context(self._intercepted(holder, name, handler))

    @contextmanager
    def _without_simulation(self) -> Iterator[None]:
        """Suspends the simulated GPU: `torch.export` fails under it, and a save records it."""
        self._device.close()
        try:
            yield
        finally:
            self._device.enter_context(serving_script(self._settings))

    def _intercepted(
        self, holder: Any, name: str, handler: Handler
    ) -> AbstractContextManager[None]:
        original = getattr(holder, name)
        try:
            signature = inspect.signature(original)
        except ValueError:  # A scripted function's `save`, which is written in C++.
            signature = inspect.signature(lambda function, f, *more, **options: None)

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            try:
                bound = signature.bind(*args, **kwargs)
            except TypeError:
                return original(*args, **kwargs)
            bound.apply_defaults()
            arguments = dict(bound.arguments)
            if passed_on := torchscript.for_wrapped_compiler(arguments):  # It is no model.
                return original(**passed_on)
            if not self._is_listening:  # One exporter calls another.
                return original(*args, **kwargs)
            with patched(self, "_is_listening", False):
                # A decorator may have left `(*args, **kwargs)` as the signature.
                first = {"first": next(iter((*bound.args, *bound.kwargs.values())), None)}
                return handler(arguments | first, lambda: original(*args, **kwargs))

        return patched(holder, name, wrapper)

    def _trace(self, given: Arguments, call: Call) -> Any:
        inputs = given.get("example_inputs")
        args = () if inputs is None else _as_arguments(inputs)
        example = Example(args, given.get("example_kwarg_inputs") or {})
        model, method = given["first"], "forward"
        if isinstance(getattr(model, "__self__", None), torch.nn.Module):
            model, method = model.__self__, model.__name__
        return self._exporting(self._take("trace", model, method, example, given), call)

    def _trace_module(self, given: Arguments, call: Call) -> Any:
        taken = []
        for method, inputs in given["inputs"].items() if isinstance(given["inputs"], dict) else ():
            by_keyword = given.get("example_inputs_is_kwarg")
            example = Example((), inputs) if by_keyword else Example(_as_arguments(inputs))
            taken += self._take("trace", given["first"], method, example, given)
        return self._exporting(taken, call)

    def _scripted(self, given: Arguments, call: Call) -> Any:
        if is_within_constructor():  # It is a part of a model.
            return call()
        listed = given.get("example_inputs")
        example = Example(tuple(listed[0])) if isinstance(listed, list) and listed else None
        taken = self._take("script", given["first"], "forward", example, given)
        scripted = self._exporting(taken, call)
        if taken and not example:
            self._await_input(scripted, taken[0])
        return scripted

    def _export(self, given: Arguments, call: Call) -> Any:
        args = given.get("args")
        example = Example(args if isinstance(args, tuple) else (args,), given.get("kwargs") or {})
        taken = self._take("export", given["first"], "forward", example, given)
        with self._without_simulation():
            return self._exporting(taken, call)

    def _onnx(self, given: Arguments, call: Call) -> Any:
        args, kwargs = _as_arguments(given.get("args", ())), given.get("kwargs") or {}
        model = given["first"]
        is_legacy = not (given.get("dynamo") or isinstance(model, torch.export.ExportedProgram))
        if args and isinstance(args[-1], dict) and is_legacy:
            args, kwargs = args[:-1], {**args[-1], **kwargs}
        example, earlier = Example(args, kwargs), self._origin(model)[0]
        is_program = earlier is not None and TARGETS[earlier.target].format == "pt2"
        if earlier:
            model = earlier.model
            if earlier.example and (is_program or not (args or kwargs)):
                example = earlier.example
        taken = self._take("onnx", model, "forward", example, {**given, "dynamo": not is_legacy})
        if earlier and taken and not earlier.example:  # A scripted model had no input so far.
            earlier.example = taken[0].example
        if earlier and taken and is_program:  # Its shapes were settled when it was captured.
            taken[0].free, taken[0].repeated = earlier.free, earlier.repeated
        sets_eval_mode = is_legacy and "EVAL" in str(given.get("training"))
        if taken and sets_eval_mode and hasattr(taken[0].model, "eval"):
            taken[0].model.eval()  # As that exporter does by itself.
        with self._without_simulation():
            result = self._exporting(taken, call)
        if taken and given.get("f") is not None:
            self.files.add(given["f"], "onnx", taken[0])
            self._note(given["f"], taken[0], None)
        return result

    def _converting(self, target: str, step: Step, given: Arguments, call: Call) -> Any:
        source = given["first"]
        source = source.get("forward") if isinstance(source, dict) else source
        if step.converts:
            taken = self._take_converted(target, source, given.get(step.example))
            with self._without_simulation():
                result, export = self._exporting(taken, call), next(iter(taken), None)
        else:
            export = self._origin(source)[0] or self._only_export(target)
            with self._without_simulation():
                result = self._derive(given, call)
        if step.wrote:
            self.files.add(step.wrote([*given.values()], result), target, export)
        return result

    def _take_converted(self, target: str, source: Any, inputs: Any) -> list[ExportCall]:
        if earlier := self._origin(source)[0]:
            taken = self._take(target, earlier.model, earlier.method, earlier.example, {})
            for each in taken:  # Its shapes were settled when it was captured.
                each.free, each.repeated, each.call = earlier.free, earlier.repeated, earlier.call
            return taken
        if inputs is None:
            return []
        example = (
            Example((), inputs) if isinstance(inputs, dict) else Example(_as_arguments(inputs))
        )
        taken = self._take(target, source, "forward", example, {})
        for each in taken:
            each.free = None
        return taken

    def _derive(self, given: Arguments, call: Call) -> Any:
        return self._note(call(), *self._origin(given["first"]))

    def _optimise(self, given: Arguments, call: Call) -> Any:
        export, span = self._origin(given["first"])[0], caller()
        self.optimised.append(span)
        if export:
            export.optimised_at = span
        return self._note(call(), export, span)

    def _save(self, given: Arguments, call: Call) -> Any:
        with self._without_simulation():
            result, place = call(), given.get("f")
        model, target = given["first"], "export" if "ep" in given else "trace"
        export, optimised_at = self._origin(model)
        if _identity(model) not in self._origins:
            export = self._only_export(target)
        self.files.add(place, export.target if export else target, export, optimised_at)
        self._note(place, export, optimised_at)
        return result

    def _only_export(self, target: str) -> ExportCall | None:
        """The only export of this format, taken as the source of what a quantiser has made."""
        alike = [e for e in self.exports if TARGETS[e.target].format == TARGETS[target].format]
        return alike[0] if len(alike) == 1 and alike[0].result is not None else None

    def _save_onnx(self, given: Arguments, call: Call) -> Any:
        result = call()
        if export := self._origin(given["first"])[0]:
            self.files.add(given["destination"], export.target, export)
            self._note(given["destination"], export, None)
        return result

    def _take(
        self, target: str, model: Any, method: str, example: Example | None, given: Arguments
    ) -> list[ExportCall]:
        self._hooks.close()
        is_compiled = isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction)
        if is_compiled or not callable(model):
            return []
        options = {key: value for key, value in given.items() if value is not None}
        name = self._name(model, method, target)
        export = ExportCall(name, target, None, method, None, Flags(model), caller(), options)
        try:
            export.model, export.example = clone(model), example and copied(example)
            # A converter that is handed the result goes on with this copy, under the same name.
            self._names[id(export.model)] = export.model, self._names[id(model)][1]
            export.further = list(map(copied, further_examples(given)))
        except Exception as error:
            export.problem = f"it cannot be copied ({raised.summary(error)}); name it with --model"
        export.repeated = _repeated(example) if example else {}
        if example and TARGETS[target].format != "torchscript":
            export.free = {}
            with suppress(Exception):  # The exporter is about to say what is wrong with them.
                export.free = free_axes(model, example, given)
        self.exports.append(export)
        self._channel.send(ExpectedModel(name, (target,)))
        return [export]

    def _name(self, model: Any, method: str, target: str) -> str:
        """One name for one object, whatever it is exported with."""
        if id(model) not in self._names:
            plain = f"{self._script}:{getattr(model, '__name__', type(model).__name__)}"
            used = {name for _, name in self._names.values()}
            self._names[id(model)] = model, _unique(plain, used)
        name = self._names[id(model)][1] + ("" if method == "forward" else f".{method}")
        return _unique(name, {each.name for each in self.exports if each.target == target})

    def _exporting(self, taken: list[ExportCall], call: Call) -> Any:
        try:
            result = call()
        except Exception as error:
            for export in taken:
                export.error = error
            raise
        finally:
            self._channel.restart_clock()
        for export in taken:
            export.result = result
        return self._note(result, taken[0] if taken else None, None)

    def _await_input(self, scripted: Any, export: ExportCall) -> None:
        def remember(_: Any, args: Any, kwargs: Any) -> None:
            export.example = export.example or copied(Example(args, kwargs))

        # Through the base class, since a scripted module refuses hooks of its own.
        hook = torch.nn.Module.register_forward_pre_hook(scripted, remember, with_kwargs=True)
        self._hooks.callback(hook.remove)

    def _note(self, artifact: Any, export: ExportCall | None, optimised_at: Span | None) -> Any:
        self._origins[_identity(artifact)] = artifact, export, optimised_at
        return artifact

    def _origin(self, artifact: Any) -> tuple[ExportCall | None, Span | None]:
        return self._origins.get(_identity(artifact), (None, None, None))[1:]


def _as_arguments(inputs: Any) -> tuple[Any, ...]:
    return tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)


def _identity(artifact: Any) -> object:
    if isinstance(artifact, str | os.PathLike):
        return Path(artifact).resolve()
    # A traced module passes `save` on to an inner one, which is what a save is seen to get.
    is_script = isinstance(artifact, torch.jit.ScriptModule)
    return id(artifact.save.__self__ if is_script else artifact)


def _repeated(example: Example) -> dict[int, int]:
    objects = list(map(id, tensors_of(example)))
    firsts = enumerate(map(objects.index, objects))
    return {index: first for index, first in firsts if first != index}


def _unique(name: str, used: set[str]) -> str:
    numbered = (name, *(f"{name}#{number}" for number in range(2, len(used) + 2)))
    return next(each for each in numbered if each not in used)
