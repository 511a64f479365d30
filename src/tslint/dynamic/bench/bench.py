"""One model on the bench: its copies, its inputs and its eager results, shared by all targets."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tslint import internals
from tslint.core.finding import Span
from tslint.core.patching import patched
from tslint.core.settings import Settings
from tslint.dynamic.bench import reinitialising, starting_example, validity
from tslint.dynamic.bench.building import built, located
from tslint.dynamic.bench.clashes import Clash, FirstCallClashes, clash_of
from tslint.dynamic.bench.entry import Entry, entry_span, method_of
from tslint.dynamic.bench.lines import Coverage
from tslint.dynamic.bench.model_state import ModelState, modules_of
from tslint.dynamic.bench.results import Results, Summary
from tslint.dynamic.bench.selections import Selections, open_thresholds
from tslint.dynamic.bench.writes import writes_of
from tslint.dynamic.probes.cost import Meter, Reading
from tslint.dynamic.probes.dims import Dim
from tslint.dynamic.probes.landmarks import Landmarks
from tslint.dynamic.probes.planner import ModelFacts, ProbePlanner
from tslint.dynamic.records import raised
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.records.workarounds import Workarounds
from tslint.dynamic.runtime import compare, device, inputs, machine, seeds
from tslint.dynamic.runtime.placing import Placement, is_clash, placement_on
from tslint.dynamic.runtime.precision import exact_arithmetic
from tslint.internals import fast_paths

_LEAST_RESPONSE = 1e-4
"""An output that other inputs change by less than this share does not respond to them."""


class Bench:
    """A model with its probes and eager results. Only its own methods change its attributes."""

    def __init__(
        self,
        subject: Subject,
        settings: Settings,
        folder: Path,
        simulated: bool,
        clashes: Sequence[Clash] = (),
    ) -> None:
        """Builds the model and runs its first example. Raises `Unchecked` if either fails."""
        self.subject, self.settings, self.folder = subject, settings, folder
        self.simulated = simulated
        self.on_real_gpu = device.is_real_gpu(settings, simulated=simulated)
        self.remarks: list[str] = []
        self.clashes = list(clashes)
        """The calls that failed on the real GPU, here or on the bench that this one replaces."""
        self.reached: set[tuple[Path, int]] = set()
        """The statements that a run is known to have reached."""
        self.search_seconds = 0.0
        """The time that all targets have spent in `searching`."""
        self._undo = ExitStack()
        self.workarounds = Workarounds()
        self.removal: str | None = None
        """The removed name on which an input failed. That limit is torch's, not the model's."""
        self.reinitialised = False
        self.responds = True
        self.writes_state = False
        """Whether a call leaves something behind in the model."""
        self.written: set[str] = set()
        """The names of the attributes and globals that a call writes."""
        self.coverage = Coverage()
        self._selections: dict[Example, Selections] = {}
        self.draws_python = False
        self._results = Results(self._eager)
        self._finiteness: validity.Finiteness | None = None
        """Which non-finite outputs are valid. None until the examples have been run."""
        with reinitialising.checkpoints_noticed() as loaded:
            self.model = self._build()
        """The working copy. `reset` returns it to the state it was built in."""
        self.placement = self._placement()
        self.example = self.placement.example(subject.examples[0])
        if any(
            nn.parameter.is_lazy(p) for m in modules_of(self.model) for p in m.parameters(False)
        ):
            self._first_call()
        self.state = ModelState(self.model)
        self._plan(subject)
        if moved := starting_example.better(subject, self.planner, self.eager):
            self.remarks.append(moved.remark)
            self._plan(replace(subject, examples=moved.examples))
        self._prepare(
            may_reinitialise=subject.may_reinitialise
            and not loaded
            and isinstance(self.model, nn.Module)
        )
        self._settle_validity()

    @contextmanager
    def running(self) -> Iterator[None]:
        with (
            torch.no_grad(),
            device.serving(self.settings, simulate=self.simulated),
            exact_arithmetic(on_gpu=self.on_real_gpu),
        ):
            yield

    def fresh(self) -> Any:
        """A new model with the working copy's weights."""
        self.reset()
        model = self._build()
        if isinstance(model, nn.Module):
            if any(nn.parameter.is_lazy(parameter) for parameter in model.parameters()):
                self.call(model, self.example)
            with torch.no_grad():
                own = dict((*self.model.named_parameters(), *self.model.named_buffers()))
                for name, tensor in (*model.named_parameters(), *model.named_buffers()):
                    is_sparse = tensor.layout != torch.strided  # `equal` does not take it.
                    if name in own and (is_sparse or not torch.equal(tensor, own[name])):
                        tensor.data = own[name].detach().clone()
        self.workarounds.apply_to(model)
        return model

    def working_round(self, workarounds: Workarounds) -> AbstractContextManager[None]:
        """Within this, exports use the workarounds. The working copy never does."""
        return patched(self, "workarounds", workarounds)

    def reset(self, history: Sequence[Example] = ()) -> None:
        """Returns the working copy to its first state, and then makes the calls of `history`."""
        self.state.restore()
        for example in history:
            with suppress(Exception):
                self.call(self.model, example)

    @contextmanager
    def afresh(self) -> Iterator[None]:
        """Reset the working copy before the block, and again after it."""
        self.reset()
        try:
            yield
        finally:
            self.reset()

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Lend the bench to one target. At the end, call all that was given to `defer`."""
        with self._undo, self.afresh():
            yield

    def defer(self, undo: Callable[..., object], *args: Any) -> None:
        self._undo.callback(undo, *args)

    @contextmanager
    def searching(self) -> Iterator[None]:
        """Times a search for a fault's line, as all targets share one time limit."""
        start = time.monotonic()
        try:
            yield
        finally:
            self.search_seconds += time.monotonic() - start

    def mark_reached(self, statements: Iterable[tuple[Path, int]]) -> None:
        self.reached.update(statements)

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        """Makes these weights part of the working copy's first state."""
        self.reset()
        self.model.load_state_dict(weights, strict=False)
        self.state = ModelState(self.model)
        self._results.clear()

    def entry(self, model: Any) -> Entry:
        return Entry(model, self.subject, self.example)

    def arguments(self, example: Example) -> tuple[Tensor, ...]:
        return tuple(inputs.tensors_of(example))

    def call(
        self,
        model: Any,
        example: Example,
        python_seed: int | None = None,
        torch_seed: int | None = None,
    ) -> Any:
        """One eager call, on a copy of the example."""
        with internals.without_modes():
            example = inputs.copied(example)
        seed = self.settings.seed
        seeds.seed_all(
            seed if torch_seed is None else torch_seed, seed if python_seed is None else python_seed
        )
        with self.running(), fast_paths.allowed():
            method = method_of(model, self.subject.method)
            return method(*example.args, **example.kwargs, **self.subject.constants)

    def next_result(self, example: Example) -> list[Tensor] | None:
        """What the working copy returns in its present state, or None if it raises."""
        with suppress(Exception):
            return compare.leaves(self.call(self.model, example))
        return None

    def rerun(
        self, example: Example, *changes: AbstractContextManager[object], **seeds: int
    ) -> list[Tensor] | None:
        """What a model in its first state returns under these changes, or None if it raises."""
        with self.afresh(), suppress(Exception):
            with ExitStack() as stack:
                for change in changes:
                    stack.enter_context(change)
                output = self.call(self.model, example, **seeds)
            return compare.leaves(output)
        return None

    def selections(self, example: Example) -> Selections:
        """The thresholds in a call, and whether anything passed each."""
        if example not in self._selections:
            self._selections[example] = Selections()
            self.rerun(example, self._selections[example])
        return self._selections[example]

    def eager(self, example: Example) -> list[Tensor]:
        """The leaves of what a model in its first state returns. Raises what it raises."""
        return self._results.outputs(example)

    def summary(self, example: Example) -> Summary:
        """The shapes and flaws of what `eager` gives, which are kept when its values are not."""
        return self._results.summary(example)

    def accepts(self, example: Example) -> bool:
        return self.refusal(example) is None

    def refusal(self, example: Example) -> Exception | None:
        """Why an input is not valid: eager mode's error, or that its result is not finite."""
        try:
            summary = self.summary(example)
        except Exception as error:
            return error
        return self._finiteness.objection(summary.flaws) if self._finiteness else None

    @property
    def dims(self) -> tuple[Dim, ...]:
        return self.planner.dims

    @property
    def probes(self) -> list[Example]:
        return self.planner.planned

    def resized(self, sizes: Mapping[str, int]) -> Example:
        return self.planner.resized(
            {dim: sizes[dim.name] for dim in self.dims if dim.name in sizes}
        )

    def sizes(self, example: Example) -> dict[str, int]:
        return self.planner.sizes(example)

    def fits(self, example: Example, largest: Mapping[str, int]) -> bool:
        return all(self.sizes(example)[name] <= bound for name, bound in largest.items())

    @cached_property
    def entry_span(self) -> Span:
        return entry_span(self.model, self.subject, self.settings.root)

    def _build(self) -> Any:
        return built(self.subject, self.settings, simulated=self.simulated)

    def _placement(self) -> Placement:
        if not self.on_real_gpu:
            return Placement()
        spare, example = cache(self._build), self.subject.examples[0]
        return placement_on(self.settings.device, example, lambda each: self.call(spare(), each))

    def _clash(self, example: Example, error: Exception) -> Clash:
        call = partial(self.call, self.model, example)
        return clash_of(example, error, self.model, call, self.entry_span)

    def _plan(self, subject: Subject) -> None:
        method = getattr(self.model, subject.method, self.model)
        names = inputs.tensor_names(method, subject.examples[0])
        facts = ModelFacts(names, Landmarks.of(self.state.modules))
        self.subject = subject
        self.planner = ProbePlanner(
            subject, self.settings, self.placement, self.refusal, self._reading, facts
        )
        self.example = self.planner.examples[0]
        self.reset()
        self._results.clear()
        self._results.keep(self.example, self._first_call())

    def _eager(self, example: Example) -> list[Tensor] | Exception:
        self.reset()
        try:
            is_large = not self.planner.is_small(inputs.shapes(example))
            with self.coverage.recording(example, is_large=is_large):
                output = self.call(self.model, example)
            return compare.leaves(output, may_change=self.writes_state)
        except Exception as error:
            removal = machine.removal_in(error)
            self.removal = self.removal or removal
            if self.on_real_gpu or removal:
                machine.note(error)
            if self.on_real_gpu and is_clash(error):
                self.reset()
                self.clashes.append(self._clash(example, error))
            raised.release_frames(error)
            return error
        except SystemExit as stop:  # Research code refuses an input this way too.
            return RuntimeError(f"sys.exit({stop.code!r})")

    def _reading(self, example: Example) -> Reading | None:
        """What a call costs, or None if it raises."""
        with self.afresh(), suppress(Exception, SystemExit):
            with Meter() as meter:
                output = self.call(self.model, example)
            passed = (*inputs.tensors_of(example), *compare.tensors_within(output))
            return {**meter.reading, "passed": sum(map(inputs.bytes_of, passed))}
        return None

    def _settle_validity(self) -> None:
        runs = [example for example in self.planner.examples if self.accepts(example)]
        masks = self.planner.masks
        self._finiteness = validity.Finiteness.of(map(self.eager, runs), masks=bool(masks))
        for number, example in enumerate(self.planner.examples, 1):
            if example in runs and (why := self.refusal(example)):
                self.remarks.append(f"example {number} was skipped: in eager mode {why}")
        for name, mask in masks.items():
            if len(mask.sides) == 1:
                self.remarks.append(f"`{name}` was padded only on the {mask.sides[0]}, as given")
        self.planner.forget_dims()

    def _first_call(self) -> list[Tensor]:
        try:
            with self.coverage.recording(self.example):
                output = self.call(self.model, self.example)
            return compare.leaves(output)
        except Exception as error:
            given = ", ".join(inputs.describe(self.example)) or "that holds no tensor"
            reason = f"eager mode rejects the input {given}: {located(error)}"
            if self.on_real_gpu and is_clash(error):
                raise FirstCallClashes(reason, self._clash(self.example, error)) from error
            raise Unchecked(reason, "give one that it takes with `inputs` or `examples`") from error

    def _prepare(self, may_reinitialise: bool) -> None:
        self._results.clear()
        other = self.planner.resized({})
        if may_reinitialise:
            with torch.no_grad():
                self.reinitialised = reinitialising.fill_dormant(self.model, self.settings.seed)
            self._adjust(reinitialising.calibrate_norms, other)
            self._adjust(open_thresholds, self.example)
        self._observe()
        if self._responds(other):
            return
        if may_reinitialise and self._adjust(reinitialising.amplify_layers, other):
            self._observe()
        self.responds = self._responds(other)

    def _adjust(self, change: Any, example: Example) -> bool:
        """Let `change` alter weights during one call, and undo whatever else the call writes."""
        self.reset()
        adjusted = False
        with suppress(Exception):  # The call that follows reports a model that cannot run.
            adjusted = change(self.model, lambda: self.call(self.model, example))
        norms = (m for m in modules_of(self.model) if internals.is_batch_norm(m))
        statistics = {id(norm.running_var) for norm in norms}
        for slot in self.state.changes():
            if id(slot.holder) not in statistics:
                slot.restore()
        self.state = ModelState(self.model)
        self._results.clear()
        self.reinitialised |= adjusted
        return adjusted

    def _observe(self) -> None:
        """Run the first example, and note what a call does besides returning."""
        self.reset()
        seeds.seed_all(self.settings.seed)
        python = seeds.python_states()
        self._results.keep(self.example, self._first_call())
        self.draws_python = seeds.python_states() != python
        self.written = {slot.name for slot in self.state.changes()}
        uses_data = any("data" in code.co_names for code in self.coverage.functions)
        unseen = writes_of(self).tensors if uses_data else []
        self.writes_state = bool(self.written or unseen)
        if self.state.weights_written() or any(isinstance(t, nn.Parameter) for t in unseen):
            self.reset()
            self.state = ModelState(self.model, weights=True)
            self._results.keep(self.example, self._first_call())
            self.writes_state = True

    def _responds(self, other: Example) -> bool:
        if not self.planner.has_free_values or not self.accepts(other):
            return True
        return (
            compare.relative_change(self.eager(self.example), self.eager(other)) > _LEAST_RESPONSE
        )
