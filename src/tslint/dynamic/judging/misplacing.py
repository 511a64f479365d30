"""The device faults that stop a model before any exporter, which the simulation has let pass."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from torch import Tensor

from tslint.catalogue import RULES
from tslint.catalogue import device as rules
from tslint.catalogue.trace import UNREGISTERED_MODULE
from tslint.core.finding import Related
from tslint.core.targets import Target
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import device, inputs, mixing, places, seeds, simulation
from tslint.dynamic.runtime.mixing import Mix
from tslint.locate import Site, source_line, statement_key

_ORIGINS = {
    "named": (rules.HARDCODED_DEVICE, "the device named here is not the model's"),
    "default": (rules.TENSOR_WITHOUT_DEVICE, "this tensor is always made on the CPU"),
    "operator": (rules.TENSOR_WITHOUT_DEVICE, "this gives a tensor that is always on the CPU"),
}


def with_misplacings(
    bench: Bench, target: Target, known: Sequence[Fault], tried: Sequence[Example]
) -> list[Fault]:
    """The exporter's faults, and those for which the model cannot run on the chosen device."""
    faults = list(known)
    if bench.simulated:
        for example in _with_new_lines(bench, tried):
            for mix in _mixes(bench, example):
                _add(bench, faults, mix, _mix_fault(bench, mix, example))
    elif target.format != "torchscript" and _is_exported_without_gpu(bench):
        faults += (_request_fault(bench, *each) for each in _requests(bench, tried))
    return faults


def _with_new_lines(bench: Bench, tried: Sequence[Example]) -> Iterator[Example]:
    """The first example, and each that ran a line which none before it did."""
    yield bench.example
    seen = set(bench.coverage.lines([bench.example]))
    for example in tried:
        if new := set(bench.coverage.lines([example])) - seen:
            seen |= new
            yield example


def _mixes(bench: Bench, example: Example) -> list[Mix]:
    """Inputs are on the GPU, but for those that the user or torch keeps on the host."""
    given = [places.place_of(each) for each in inputs.tensors_of(bench.subject.examples[0])]
    on_host = {number for number, place in enumerate(given) if place == "host" and "gpu" in given}
    seen = _watched(bench, example, on_host)
    tensors = bench.arguments(example)
    if not seen.host_inputs or len(seen.host_inputs) == len(tensors):
        return seen.mixes
    left = _watched(bench, example, on_host | seen.host_inputs).mixes
    wanted = [tensors[number] for number in seen.host_inputs]
    are_lengths = all(each.dim() == 1 and not each.is_floating_point() for each in wanted)
    return left if are_lengths or not left else seen.mixes


def _watched(bench: Bench, example: Example, on_host: set[int]) -> mixing.Seen:
    given = bench.arguments(inputs.copied(example))
    for number, tensor in enumerate(given):
        places.put([tensor], "host" if number in on_host else "gpu")
    held, entry = [tensor for tensor, _ in bench.state.held], bench.entry(bench.model)
    seeds.seed_all(bench.settings.seed)
    with bench.afresh(), bench.running(), mixing.watched(given, held) as seen, suppress(Exception):
        entry(*given)
    return seen


def _mix_fault(bench: Bench, mix: Mix, example: Example) -> Fault:
    called = f"`{mix.function.strip('_')}`"
    proof = f"on a GPU eager mode raises, as {called} is given tensors on two devices"
    stack, related, cure = mix.sites, list[Related](), None
    if mix.cause is None:
        rule, message = rules.IMPLICIT_DEVICE, f"{called} needs a tensor on the CPU"
        proof = f"on a GPU eager mode raises, as {called} cannot read a tensor from there"
        cure = "call `.cpu()` on that tensor first"
    elif isinstance(mix.cause, Tensor):
        name = f"`{attribute}`" if (attribute := _attribute(bench, mix)) else "a tensor"
        message = f"{name} stays on the CPU when the model moves"
        rule, cure = rules.TENSOR_WITHOUT_DEVICE, rules.REGISTER
    else:
        rule, message = _ORIGINS[mix.cause.how]
        stack = mix.cause.sites
        meeting = [site for site in mix.sites[:1] if site not in stack]
        related += (Related(site.span, "meets the model's tensors here") for site in meeting)
    details = {"related": tuple(related), "help": cure, "failed_with": inputs.describe(example)}
    return fault_at(bench, rule, stack, message, proof, mixes_devices=True, **details)


def _attribute(bench: Bench, mix: Mix) -> str | None:
    """The attribute of a module that leads to the tensor which stayed behind."""
    return next((path[1] for each, path in bench.state.held if each is mix.cause and path), None)


def _add(bench: Bench, faults: list[Fault], mix: Mix, new: Fault) -> None:
    """Adds a fault, or where the exporter has already blamed its cause, adds to that one."""
    for number, old in enumerate(faults):
        if not old.is_note and _has_same_cause(bench, old, mix, new):
            is_told = old.mixes_devices or RULES[old.code].kind == "device"
            proof = old.proof if is_told else f"{old.proof}; {new.message}, so {new.proof}"
            faults[number] = replace(old, proof=proof, mixes_devices=True)
            return
    faults.append(new)


def _has_same_cause(bench: Bench, old: Fault, mix: Mix, new: Fault) -> bool:
    rule = RULES[old.code]
    if rule.needs_other_size and bench.settings.fixed_shapes:
        return False  # That one will be ruled out.
    if not isinstance(mix.cause, Tensor):
        is_here = statement_key(old.span) == statement_key(new.span)
        return is_here and (rule.kind == "device" or (mix.cause is None and rule.kind == "data"))
    # A cache, a state or an unregistered layer: what cures it replaces the attribute.
    name, line = _attribute(bench, mix), source_line(old.span.path, old.span.line)
    is_replaced = rule.kind in ("branch", "state") or rule is UNREGISTERED_MODULE
    return bool(name and is_replaced and re.search(rf"\.{name}\b", line))


def _is_exported_without_gpu(bench: Bench) -> bool:
    """A file that the user has made, or that a script made on a real GPU, came from elsewhere."""
    file = bench.subject.file
    if file and (file.call is None or device.has_gpu()):
        return False
    return not device.wants_gpu(bench.settings) and simulation.was_asked_for_cuda()


def _requests(bench: Bench, tried: Sequence[Example]) -> Iterator[tuple[Sequence[Site], str]]:
    with simulation.requests_noted() as stacks, suppress(Exception):
        bench.fresh()
    for stack in stacks:
        # A function that builds the model and then moves it is the caller, who may choose.
        if any(site.function == "__init__" for site in stack):
            yield stack, "built"
    with simulation.requests_noted() as stacks:
        for example in _with_new_lines(bench, tried):
            bench.rerun(example)
    yield from ((stack, "run") for stack in stacks)


def _request_fault(bench: Bench, stack: Sequence[Site], verb: str) -> Fault:
    return fault_at(
        bench,
        rules.HARDCODED_DEVICE,
        stack,
        "this needs CUDA, so the model cannot be exported on the CPU",
        f"it asks for CUDA when the model is {verb}, which raises on a machine without a GPU",
        failed_with=inputs.describe(bench.example),
        help=rules.EXPORT_ON_GPU,
        mixes_devices=True,
    )
