"""An exporter that converts export's program for a runtime which keeps none of its guards."""

import copy
import re
import time
import traceback
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import torch
from torch import Tensor

from tslint.catalogue.export import EXPORT_FAILURE, TRANSLATION_MISMATCH
from tslint.core.patching import quiet
from tslint.core.rule import Rule
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.judging import judge
from tslint.dynamic.records.artifact import Mismatch, Refusal, Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.raised import chain_of
from tslint.dynamic.records.results import Cause, Fault
from tslint.dynamic.runtime import compare, inputs, machine
from tslint.dynamic.runtime.precision import exact_arithmetic
from tslint.dynamic.targets.guarded import STEP, GuardedExporter, exported_program
from tslint.dynamic.targets.lowered import nodes
from tslint.dynamic.targets.lowered.worker import Crash
from tslint.dynamic.targets.program import capture, dropped_guards, enlarging
from tslint.dynamic.targets.program.capture import GuardedExport, Packed
from tslint.dynamic.targets.program.errors import DeadEnd, NodeRefusal, remembered_stack
from tslint.dynamic.targets.program.guard_faults import (
    guard_faults,
    refuses_what_is_served,
    size_one_note,
)
from tslint.dynamic.targets.program.guards import Guard
from tslint.dynamic.targets.program.messages import first_sentence
from tslint.dynamic.targets.program.sources import node_source, operator_of
from tslint.dynamic.targets.refused.detour import Detour

_SHARE_OF_TIMEOUT = 0.4
"""The time for all targets' searches together. A timeout would lose the fault itself."""


@dataclass
class Lowered(GuardedExport):
    seconds: float = field(default=0.0, kw_only=True)
    """How long converting and loading the program took."""


class LoweringExporter(GuardedExporter):
    title: str
    """What messages call the runtime."""
    file_name: str
    missing_operators: re.Pattern[str]
    """Matches the part of an error that lists operators which the runtime lacks."""
    runs_on_gpu = False
    freezes_sizes = False
    """Whether converting an operator may tie the whole file to the example's sizes."""

    @abstractmethod
    def convert(self, program: Any, path: Path, options: Mapping[str, Any]) -> None:
        """Write the file. Raises what the converter raises."""

    def plan(self, bench: Bench, exported: Lowered) -> None:
        """Sets the export's `largest` and `options`, once the guards are known."""

    def attempt(self, bench: Bench, detour: Detour | None) -> Lowered:
        captured = partial(_captured, bench, detour)
        example, program, guards = enlarging.captured(bench, partial(captured, {}))
        artifact = self.artifact(bench, bench.folder / self.file_name)
        exported = Lowered(artifact, example, guards=guards, program=program)
        exported.remarks += enlarging.remarks(bench, example)
        self.plan(bench, exported)
        if exported.largest:
            exported.program, exported.guards = captured(exported.largest, example)
        if detour and detour.has_guessed:
            nodes.drop_checks(exported.program)
        start, verb = time.monotonic(), "convert"
        try:
            self._write(bench, exported.program, artifact.path, exported.options)
            verb = "load"
            artifact.load()
        except Exception as error:
            if reason := machine.fault_in(error):
                raise Unchecked(f"in {self.title}, {reason}") from error
            exported.seconds = time.monotonic() - start
            artifact.close()
            raise self._refusal(bench, exported, verb, error) from error
        exported.seconds = time.monotonic() - start
        return exported

    def _write(self, bench: Bench, program: Any, path: Path, options: Mapping[str, Any]) -> None:
        # A compiler may build the switches for precision into its kernels.
        with quiet(), torch.no_grad(), exact_arithmetic(on_gpu=False):
            if bench.on_real_gpu and not self.runs_on_gpu:
                from torch.export.passes import move_to_device_pass

                # The pass works in place, and blame runs the program on the bench's inputs.
                program = move_to_device_pass(copy.deepcopy(program), "cpu")
            self.convert(program, path, options)

    def _refusal(self, bench: Bench, exported: Lowered, verb: str, error: Exception) -> Refusal:
        names = self.missing(error)
        with quiet():
            users = list(nodes.using(exported.program, names)) if names else []
        said = first_sentence(self.reason(error)) or type(error).__name__
        proof = f"{self.title} cannot {verb} the exported program: {said}"
        if not users:
            node = self._first_failing(bench, exported, None)
            message = f"{self.title} cannot {verb} {_called(node)}: {said}"
            return DeadEnd(_node_fault(bench, EXPORT_FAILURE, node, message, proof))
        lacks = f"{self.title} lacks the operator"
        faults = [
            _node_fault(bench, EXPORT_FAILURE, node, f"{lacks} `{name}`", proof, name)
            for name, node in users
        ]
        return NodeRefusal(faults, [remembered_stack(node) for _, node in users])

    def missing(self, error: Exception) -> set[str]:
        """The operators that the runtime lacks, as far as its error says."""
        listed = " ".join(self.missing_operators.findall(f"{error}\n{getattr(error, 'log', '')}"))
        return set(re.findall(r"(?:aten(?:\.|::)|function |method )(\w+)", listed))

    def reason(self, error: BaseException) -> str:
        """What the converter's error says, from the sentence that matters."""
        error = chain_of(error)[0]
        places = traceback.extract_tb(error.__traceback__)
        if str(error).strip() or not places:
            return str(error)
        return f"a bare {type(error).__name__} in its `{places[-1].name}`"

    def blamed(
        self, bench: Bench, exported: GuardedExport, mismatches: Sequence[Mismatch]
    ) -> tuple[list[Fault], list[Mismatch]]:
        faults, left = super().blamed(bench, exported, mismatches)
        # A fault that shows within all the guards may be behind the other mismatches too.
        if within := [each for each in left if not _broken(bench, exported, each)]:
            return faults, within
        faults += [fault for each in left if each.error for fault in _guard(bench, exported, each)]
        left = [each for each in left if not each.error]
        return faults, left if all(fault.is_note for fault in faults) else []

    def search(self, bench: Bench, exported: GuardedExport, mismatch: Mismatch) -> list[Fault]:
        assert isinstance(exported, Lowered)
        if faults := super().search(bench, exported, mismatch):
            return faults
        if bench.writes_state or dropped_guards.Unguarded(exported).is_right(
            bench, mismatch.example
        ):
            if mismatch.error:
                node = self._first_failing(bench, exported, mismatch.example)
                verb = "crashes in" if isinstance(mismatch.error, Crash) else "cannot run"
                rule, message = EXPORT_FAILURE, f"{self.title} {verb} {_called(node)}"
            else:
                node, rule = self._first_wrong(bench, exported, mismatch), TRANSLATION_MISMATCH
                message = f"{self.title} computes {_called(node)} differently from torch"
            if node or (mismatch.error and not _broken(bench, exported, mismatch)):
                return [_node_fault(bench, rule, node, message, mismatch)]
        return _guard(bench, exported, mismatch)

    def _first_failing(self, bench: Bench, exported: Lowered, example: Example | None) -> Any:
        with suppress(Exception):  # The fault is then reported without its line.
            trial = partial(self._trial, bench, exported, example)
            return nodes.first_failing(nodes.Steps(exported.program), trial)
        return None

    def _first_wrong(self, bench: Bench, exported: Lowered, mismatch: Mismatch) -> Any:
        example = mismatch.example
        got = judge.result(bench, exported.artifact, example)
        if not isinstance(got, Exception):
            with suppress(Exception), exact_arithmetic(on_gpu=bench.on_real_gpu):
                trial = partial(self._trial, bench, exported, example)
                steps, slack = nodes.Steps(exported.program), judge.slack_for(self.target, got)
                is_resized = inputs.shapes(example) != inputs.shapes(exported.example)
                tensors, node = bench.arguments(example), None
                if not (self.freezes_sizes and is_resized):
                    node = nodes.first_wrong(steps, trial, tensors, got, slack)
                return node or nodes.first_spoiling(steps, trial, tensors, slack)
        return None

    def _trial(
        self, bench: Bench, exported: Lowered, example: Example | None, part: torch.nn.Module
    ) -> list[Tensor] | Exception:
        if bench.search_seconds + exported.seconds > _SHARE_OF_TIMEOUT * bench.settings.timeout:
            raise TimeoutError
        call = Packed.call(bench.arguments(exported.example))
        with bench.searching():
            program, _ = capture.exported_with_guards(
                bench, STEP, Packed(part), call, torch.export.export, exported.largest
            )
        path = Path(mkdtemp(dir=bench.folder), self.file_name)
        try:
            with bench.searching(), closing(self.artifact(bench, path)) as artifact:
                self._write(bench, program, path, exported.options)
                if example or exported.artifact.path.exists():
                    artifact.load()
                return compare.leaves(artifact.run(example)) if example else []
        except Exception as error:
            return error


def _captured(
    bench: Bench, detour: Detour | None, largest: Mapping[str, int], example: Example
) -> tuple[Any, list[Guard]]:
    """Exports a model that takes tensors alone, with a wrapper if it takes anything else."""
    model, tensors = bench.fresh(), bench.arguments(example)
    subject = bench.subject
    is_plain = isinstance(model, torch.nn.Module) and subject.method == "forward"
    is_flat = all(map(torch.is_tensor, example.args)) and not (example.kwargs or subject.constants)
    row = tuple(each.contiguous() for each in tensors)  # A compiler builds the strides in.
    module, call = model, Example(row)
    if not (is_plain and is_flat):
        module, call = Packed(bench.entry(model)), Packed.call(row)
    return exported_program(bench, module, call, detour, largest)


def _broken(bench: Bench, exported: GuardedExport, mismatch: Mismatch) -> list[Guard]:
    sizes = bench.sizes(mismatch.example)
    broken = (g for g in exported.guards if (g.enforced or g.steers) and g.fails(sizes))
    return sorted(broken, key=lambda guard: guard.fails_only_at_one(sizes))


def _guard(bench: Bench, exported: GuardedExport, mismatch: Mismatch) -> list[Fault]:
    """Blames a broken guard. One against size 1 is a note if the runtime rejects the input."""
    sizes, broken = bench.sizes(mismatch.example), _broken(bench, exported, mismatch)
    is_rejected = mismatch.error is not None and not isinstance(mismatch.error, Crash)
    is_served = any(refuses_what_is_served(bench, guard, sizes) for guard in broken)
    if broken and broken[0].fails_only_at_one(sizes) and is_rejected and not is_served:
        return [replace(size_one_note(bench, broken[0]), proof=mismatch.description)]
    return guard_faults(bench, broken[:1], mismatch)


def _called(node: torch.fx.Node | None) -> str:
    return f"`{operator_of(node)}`" if node else "this model"


def _node_fault(
    bench: Bench,
    rule: Rule,
    node: torch.fx.Node | None,
    message: str,
    proof: Mismatch | str,
    operator: str = "",
) -> Fault:
    cause = Cause(operator or (operator_of(node) if node else ""))
    return fault_at(bench, rule, node_source(bench, node), message, proof, cause=cause)
