"""Finds a plausible input for a model that came with none."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.example import Example, ExampleSource
from tslint.dynamic.records.subject import TensorSpec
from tslint.dynamic.runtime import device, machine, placing, simulation
from tslint.dynamic.runtime.inputs import changed, describe, tensors_in
from tslint.dynamic.subjects.building.loading import explain
from tslint.dynamic.subjects.inference.conventions import conventional_examples
from tslint.dynamic.subjects.inference.guess import Guess, fixed_axes
from tslint.dynamic.subjects.inference.hints import Hints
from tslint.dynamic.subjects.inference.search import FoundInput, search
from tslint.dynamic.subjects.inference.signature import arguments_of, assembled
from tslint.dynamic.subjects.inference.templates import templates
from tslint.dynamic.subjects.inference.trial import InputTrial, attempt


@dataclass(frozen=True)
class Inferred:
    example: Example
    specs: tuple[TensorSpec, ...]
    remark: str
    guessed: bool = False
    source: ExampleSource | None = None


class NoInput(Unchecked):
    def __init__(self, reason: str, inputs: tuple[str, ...] = (), crash: str | None = None) -> None:
        super().__init__(reason)
        self.inputs = inputs
        """The closest guess, in the language of the settings."""
        self.crash = crash
        """What the model raised on that guess."""


class Rehearsal:
    """Eager calls of one instance, which is of no other use afterwards."""

    def __init__(self, model: torch.nn.Module, method: str, constants: Mapping[str, Any]) -> None:
        self.model = model
        self.method = getattr(model, method)
        self.constants = constants
        model.eval()
        self._gpu, self._is_simulated = device.gpu_in_use(), False
        device.place_model(model, self._gpu)
        weights = [each for each in model.parameters() if each.is_floating_point()]
        self.dtype = weights[0].dtype if weights else torch.float32
        self._device = self._gpu or (weights[0].device if weights else "cpu")

    def attempt(self, example: Example) -> InputTrial:
        if self._is_simulated:
            with simulation.running(claims_gpu=True):
                return self._attempt(example)
        trial = self._attempt(example)
        if not (self._gpu and placing.is_clash(trial.error)):
            return trial
        # The clash is the examination's to report. Here it hides whether the input fits.
        device.place_model(self.model, None, simulated=True)
        self._is_simulated = True
        return self.attempt(example)

    def _attempt(self, example: Example) -> InputTrial:
        call = partial(
            self.model if self.method == self.model.forward else self.method, **self.constants
        )
        return attempt(
            self.model, call, changed(example, lambda each: each.to(self._device, copy=True))
        )

    def accepts(self, example: Example) -> bool:
        return self.attempt(example).is_done


def infer(rehearsal: Rehearsal, seed: int) -> Inferred:
    if rehearsal.method == rehearsal.model.forward:
        for name, example, source in conventional_examples(rehearsal.model, seed):
            if rehearsal.accepts(example):
                images = tensors_in((example.args, example.kwargs))
                specs = tuple(TensorSpec(fixed=(1,) if each.dim() > 3 else ()) for each in images)
                return Inferred(example, specs, f"its input comes from `{name}`", source=source)
    arguments = arguments_of(rehearsal.method, rehearsal.constants)
    if not arguments:
        raise NoInput("it takes no input; name the `method` that does")
    parts = [part for argument in arguments for part in argument.parts]
    hints = Hints(rehearsal.model, rehearsal.method)

    def example_of(guess: Guess) -> Example:
        return assembled(arguments, guess.values(seed, rehearsal.dtype))

    def run(guess: Guess) -> InputTrial:
        return rehearsal.attempt(example_of(guess))

    choices = [templates(*part, position, hints) for position, part in enumerate(parts)]
    found = search(choices, hints, run)
    if not found.trial.is_done:
        raise _no_input(found, example_of(found.guess))
    guess = found.guess
    if _has_nan(found.trial):  # It takes a logarithm or a root.
        slots = (
            replace(each, kind="unit") if each.kind == "real" else each for each in guess.slots
        )
        positive = replace(guess, slots=tuple(slots))
        guess = positive if run(positive).is_done else guess
    example = example_of(guess)
    remark = f"its input was inferred: {', '.join(describe(example))}"
    return Inferred(example, _specs(guess), remark, guessed=True)


def _as_specs(example: Example, guess: Guess) -> tuple[str, ...]:
    """A start for the `inputs` setting, in which the axes that are likely to vary have names."""
    slots = [each for each in guess.slots if each.kind != "constant"]
    texts = describe(example)
    if len(slots) != len(texts):
        return texts
    return tuple(
        f"{text.partition('[')[0]}[{guess.named_axes(slot)}]"
        for text, slot in zip(texts, slots, strict=True)
    )


def _has_nan(trial: InputTrial) -> bool:
    return any(tensor.isnan().any() for tensor in tensors_in(trial.output) if not tensor.is_sparse)


def _specs(guess: Guess) -> tuple[TensorSpec, ...]:
    return tuple(
        TensorSpec(fixed=fixed_axes(slot), values=(0, slot.value) if slot.kind == "index" else None)
        for slot in guess.slots
        if slot.kind != "constant"
        for _ in slot.levels or (0,)
    )


def _no_input(found: FoundInput, example: Example) -> Unchecked:
    closest = describe(example)
    error = found.trial.error
    if error and (removal := machine.removal_in(error)):
        return Unchecked(removal)
    flaw = "reached none of its layers" if found.trial.is_idle else "ran only without a batch"
    crash = explain(error) if error else None
    outcome = f"ended in {crash}" if crash else flaw
    return NoInput(
        f"no input could be inferred: the closest guess, {', '.join(closest)}, {outcome}; "
        "give its `inputs` or `examples`",
        _as_specs(example, found.guess),
        crash,
    )
