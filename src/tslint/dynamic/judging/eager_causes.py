"""Differences whose cause lies in eager mode: an overflow, or a fast path of attention."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from tslint import locate
from tslint.catalogue.data import OUTPUT_MISMATCH
from tslint.core.patching import patched
from tslint.core.targets import Target
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.judging import rounding, state
from tslint.dynamic.records.artifact import Mismatch
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import compare
from tslint.internals import fast_paths
from tslint.locate import Site

Agrees = Callable[[list[Tensor]], bool]
"""Tells whether a result is the one that the file gave."""

_MOST_OVERFLOWS = 6
_NO_NESTING = "build the encoder with `enable_nested_tensor=False`, or mask out the padded places"
_NO_FAST_PATH = "call `torch.backends.mha.set_fastpath_enabled(False)` before you run the model"


def overflow_faults(
    bench: Bench, target: Target, mismatch: Mismatch, run: rounding.Rerun, agrees: Agrees
) -> list[Fault]:
    """The lines that overflow, if the file gives what eager mode would give without that."""

    def without(overflows: Sequence[rounding.Overflow]) -> list[Tensor]:
        sites = [overflow.sites[0] for overflow in overflows]
        other = rounding.rerun(bench, mismatch.example, widened=sites) or run
        return [
            wide.to(each.dtype) for wide, each in zip(other.precise, other.outputs, strict=True)
        ]

    if not run.overflows or not agrees(without(run.overflows)):
        return []
    suspects, usual = run.overflows[:_MOST_OVERFLOWS], without(())
    guilty = [each for each in suspects if compare.difference(usual, without([each]))]
    faults = []
    for overflow in guilty or suspects[:1]:
        dtype, limit = str(overflow.dtype).removeprefix("torch."), torch.finfo(overflow.dtype).max
        message = (
            f"this overflows {dtype} in eager mode and not in {target.noun}: "
            f"it reaches {overflow.largest:.3g}, and {dtype} ends at {limit:.5g}"
        )
        cure = "scale the values down first"
        if overflow.dtype == torch.float16:
            cure = "compute it in float32, as in `x.float()`, and cast back once it is small again"
        faults.append(
            fault_at(bench, OUTPUT_MISMATCH, overflow.sites, message, mismatch, help=cure)
        )
    return faults


def fast_paths_matter(bench: Bench) -> bool:
    """Whether attention's fast paths change the result for any probe."""
    if not has_fast_paths(bench):
        return False
    slow = ((each, bench.rerun(each, fast_paths.off())) for each in bench.probes)
    return any(bench.accepts(each) and state.differ(bench.eager(each), got) for each, got in slow)


def fast_path_faults(
    bench: Bench, target: Target, mismatch: Mismatch, agrees: Agrees
) -> list[Fault] | None:
    """The layers that take another path in the file, or None if that is not all that differs.

    There are none where the paths differ only by rounding, which a near-tie may then magnify.
    """
    example = mismatch.example
    ways = [fast_paths.off, *([fast_paths.unchecked] if target.capture == "trace" else [])]
    for way in ways if has_fast_paths(bench) else ():
        other = bench.rerun(example, way())
        if other is None or not agrees(other) or not state.differ(bench.eager(example), other):
            continue
        with _calls_that_differ(way) as calls:
            bench.rerun(example)
        faults = [
            fault_at(bench, OUTPUT_MISMATCH, sites, message, mismatch, help=cure)
            for layer, sites in calls
            for message, cure in [_fast_path_words(layer, target, way is fast_paths.off)]
        ]
        return list({fault.span: fault for fault in faults}.values())
    return None


def _fast_path_words(layer: nn.Module, target: Target, is_off: bool) -> tuple[str, str]:
    name = type(layer).__name__
    if not is_off:
        kept = (
            f"{target.noun} keeps the fast path of `{name}`, which needs all padding on the right"
        )
        return kept, "build the encoder with `enable_nested_tensor=False`"
    taken = f"under `no_grad`, `{name}` takes a fast path that {target.noun} lacks"
    if getattr(layer, "use_nested_tensor", False):
        return f"{taken}: it skips the padded places, where eager mode returns zeros", _NO_NESTING
    return f"{taken}, and which treats masks and layers in its own way", _NO_FAST_PATH


def has_fast_paths(bench: Bench) -> bool:
    return any(isinstance(module, fast_paths.LAYERS) for module in bench.state.modules)


@contextmanager
def _calls_that_differ(
    way: Callable[[], Any],
) -> Iterator[list[tuple[nn.Module, tuple[Site, ...]]]]:
    """Collects the outermost layers that give another result inside the context `way`."""
    found: list[tuple[nn.Module, tuple[Site, ...]]] = []
    running: list[nn.Module] = []

    def watched(forward: Callable[..., Any]) -> Callable[..., Any]:
        def both_ways(layer: nn.Module, *args: Any, **kwargs: Any) -> Any:
            if running:
                return forward(layer, *args, **kwargs)
            running.append(layer)
            try:
                result = forward(layer, *args, **kwargs)
                with way():
                    other = forward(layer, *args, **kwargs)
            finally:
                running.pop()
            if compare.difference(compare.leaves(result), compare.leaves(other)):
                found.append((layer, locate.current_sites()))
            return result

        return both_ways

    with ExitStack() as stack:
        for kind in fast_paths.LAYERS:  # A hook would turn the fast path off.
            stack.enter_context(patched(kind, "forward", watched(kind.forward)))
        yield found
