"""What becomes of a model that eager mode cannot run on the real GPU. It is never ready."""

from collections.abc import Callable, Iterator, Sequence

from tslint.core.settings import Settings
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.clashes import Clash, FirstCallClashes
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import inputs, placing
from tslint.locate import statement_key


def bench_despite(build: Callable[[bool, Sequence[Clash]], Bench], settings: Settings) -> Bench:
    """A bench on the real device, or after a clash on the simulated GPU.

    A real GPU stops at the first clash. The simulated one goes on, and finds what lies behind it.
    """
    try:
        real = build(False, ())
    except FirstCallClashes as first:
        if simulated := _simulated(build, settings, [first.clash]):
            return simulated
        raise
    # Planning the probes tries each of them.
    if real.on_real_gpu and real.probes and (clashes := _relevant(real)):
        return _simulated(build, settings, clashes) or real
    return real


def _simulated(
    build: Callable[[bool, Sequence[Clash]], Bench], settings: Settings, clashes: Sequence[Clash]
) -> Bench | None:
    try:
        return build(True, clashes) if settings.simulate else None
    except Unchecked as reason:
        if placing.is_clash(reason):  # A global of the model's is on the real GPU.
            return None
        raise


def faults(bench: Bench, known: Sequence[Fault]) -> list[Fault]:
    """The clashes that the `known` faults do not account for."""
    errors = [fault for fault in known if not fault.is_note]
    if any(fault.mixes_devices for fault in errors):
        return []
    blamed = {statement_key(fault.span) for fault in errors if not bench.settings.fixed_device}
    left = [each for each in _relevant(bench) if statement_key(each.fault.span) not in blamed]
    return [clash.fault for clash in _otherwise_valid(bench, left)] if left else []


def remarks(bench: Bench) -> Iterator[str]:
    if bench.simulated and bench.clashes:
        given = ", ".join(inputs.describe(bench.clashes[0].example))
        yield f"the GPU was simulated, because on the real one eager mode mixes devices for {given}"
    if on_host := sorted(bench.placement.on_host):
        names = (f"`{bench.planner.facts.tensors[number]}`" for number in on_host)
        yield f"{', '.join(names)} stayed on the CPU"


def _relevant(bench: Bench) -> list[Clash]:
    shapes = set(map(inputs.shapes, bench.planner.examples))
    is_any_size = not bench.settings.fixed_shapes
    return [each for each in bench.clashes if is_any_size or inputs.shapes(each.example) in shapes]


def _otherwise_valid(bench: Bench, clashes: list[Clash]) -> list[Clash]:
    """Without the inputs that the model refuses anyway, further on, as the simulation shows."""
    if not bench.simulated:
        try:
            bench = Bench(bench.subject, bench.settings, bench.folder, simulated=True)
        except Unchecked:
            return clashes
    refusals = ((each, bench.refusal(bench.placement.example(each.example))) for each in clashes)
    return [each for each, why in refusals if why is None or placing.is_clash(why)]
