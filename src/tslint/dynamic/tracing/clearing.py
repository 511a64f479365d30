"""Which static findings a trace refutes. A match at some other size is not enough."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tslint import locate
from tslint.catalogue import RULES
from tslint.catalogue.device import CAPTURED_DEVICE, PYTHON_INDEX, TENSOR_WITHOUT_DEVICE
from tslint.core.finding import Finding
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Clearance
from tslint.dynamic.runtime import device, inputs
from tslint.dynamic.tracing import decisions, flips, influence
from tslint.dynamic.tracing.recording import EscapeRoute, Recording
from tslint.dynamic.tracing.tracer import Tracer

ENOUGH_FLIPS = 3


def statements_run(recording: Recording, suspects: Sequence[Finding]) -> set[tuple[Path, int]]:
    """The statements that the recording ran, in the files that have a suspect."""
    files = {locate.resolved(finding.span.path) for finding in suspects}
    return {
        locate.statement_key(locate.span_at(name, line))
        for name, line in recording.lines
        if locate.resolved(name) in files
    }


def fixed_throughout(bench: Bench, suspects: Sequence[Finding]) -> Iterator[Clearance]:
    if bench.subject.is_declared and not bench.dims:
        for finding in suspects:
            if RULES[finding.code].needs_other_size:
                yield Clearance(finding.code, finding.span, "every dimension is fixed", True)


def cleared(
    tracer: Tracer,
    finding: Finding,
    matches: Sequence[Example],
    witnesses: Sequence[Example],
    *,
    saved: bool,
) -> Iterator[Clearance]:
    """The clearance of a finding whose statement ran. A confirmed fault there outweighs it."""
    bench, code, span = tracer.bench, finding.code, finding.span
    rule, frozen = RULES[code], tracer.record(bench.example)
    others = [example for example in matches if example is not bench.example]
    if finding.kind == "device":
        # Off the GPU, a captured device looks like any harmless CPU tensor.
        if device.wants_gpu(bench.settings) or rule in (TENSOR_WITHOUT_DEVICE, PYTHON_INDEX):
            yield Clearance(code, span, "the graph is not tied to a device here")
        elif rule is CAPTURED_DEVICE and _follows_the_host(frozen, finding):
            yield Clearance(code, span, "the tensor that it follows is always on the CPU")
    elif "trace" in rule.refused_by and saved:
        yield Clearance(code, span, "the line was traced and saved")
    elif rule.escapes != "never":
        routes = _routes_at(frozen, finding)
        tried = (*others, *witnesses)
        resized = any(inputs.shapes(example) != inputs.shapes(bench.example) for example in tried)
        if not routes:
            if rule.escapes == "always" and (resized or (tried and finding.kind == "data")):
                yield Clearance(code, span, "nothing left the graph here")
        elif changing := _changed_recordings(tracer, frozen, routes, others):
            if _is_harmless(tracer, finding, routes, changing):
                yield Clearance(code, span, "the value changed, and no harm followed")
        elif _only_fixed_sizes(tracer, frozen, routes):
            yield Clearance(code, span, "it depends only on dimensions declared fixed", True)


def _follows_the_host(recording: Recording, finding: Finding) -> bool:
    statement = locate.statement_key(finding.span)
    reads = [
        is_host
        for line, is_host in recording.reads_host.items()
        if locate.statement_key(locate.span_at(*line)) == statement
    ]
    return bool(reads) and all(reads)


def _routes_at(recording: Recording, finding: Finding) -> list[EscapeRoute]:
    """The escapes in the finding's statement, or in anything that it calls."""
    statement = locate.statement_key(finding.span)
    return [
        route
        for route in recording.escapes
        if any(
            locate.resolved(site.file) == statement[0]
            and locate.statement_key(site.span) == statement
            for site in route.stack
        )
    ]


def _changed_recordings(
    tracer: Tracer, frozen: Recording, routes: list[EscapeRoute], matches: Sequence[Example]
) -> list[Recording]:
    """The recordings in which one of the values is another; none, unless each value is in some."""
    sites = {route.site for route in routes}
    unchanged, found = set(sites), []
    for example in flips.worth_recording(matches):
        recording = tracer.record(example)
        if changed := sites.intersection(frozen.changed_sites(recording)):
            unchanged -= changed
            found.append(recording)
        if not unchanged and len(found) >= ENOUGH_FLIPS:
            break
    return [] if unchanged else found


def _is_harmless(
    tracer: Tracer, finding: Finding, routes: list[EscapeRoute], changing: list[Recording]
) -> bool:
    """Whether a trace that was right where these values changed is right for any change."""
    frozen = tracer.record(tracer.bench.example)
    sites = {route.site for route in routes}
    if any(r.site not in sites for other in changing for r in _routes_at(other, finding)):
        return False  # The second half of an `and`, which the example never came to.
    if any(other.calls > frozen.calls for other in changing):
        # Work that the trace lacks, such as a clamp or a crop, often bites only further on.
        by_values = any(frozen.escapes[route][0].sizes is None for route in routes)
        if by_values or len(changing) < ENOUGH_FLIPS:
            return False
    plain = [route for route in routes if route.kind in ("number", "numpy")]
    return not any(decisions.may_decide(r.stack) or influence.matters(tracer, r) for r in plain)


def _only_fixed_sizes(tracer: Tracer, frozen: Recording, routes: list[EscapeRoute]) -> bool:
    """Whether the sizes behind the escapes stay as they are when every free dimension doubles."""
    bench = tracer.bench
    if not bench.subject.is_declared or any(frozen.escapes[r][0].sizes is None for r in routes):
        return False
    shapes = zip(bench.subject.specs, inputs.shapes(bench.example), strict=False)
    fixed = {
        n
        for spec, shape in shapes
        for n, name in zip(shape, spec.dims or (), strict=False)
        if not name
    }
    if 1 not in fixed and any(1 in (frozen.escapes[r][0].sizes or ()) for r in routes):
        return False  # After a long stride, an axis stays at 1 for every size that was tried.
    for dim in bench.dims:
        far = (
            e for e in bench.probes if not dim.size / 2 < bench.sizes(e)[dim.name] < 2 * dim.size
        )
        if (example := next(far, None)) is None:
            return False
        moved = tracer.record(example)
        for route in routes:
            before, after = frozen.escapes[route], moved.escapes.get(route, [])
            if [escape.sizes for escape in before] != [escape.sizes for escape in after]:
                return False
    return True
