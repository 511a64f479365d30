"""Why a file differs from its model, where no line of the model is to blame."""

from collections.abc import Sequence

import torch

from tslint.catalogue import shipped as rules
from tslint.catalogue.export_call import REPEATED_EXAMPLE_TENSOR
from tslint.core.listing import first_few
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.files import binding, precision, weights
from tslint.dynamic.judging import judge, lossy
from tslint.dynamic.records.artifact import Artifact, Mismatch, Precision
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.records.shipped_file import ShippedFile
from tslint.dynamic.runtime import inputs

_MOST_NAMES = 3


def repeated_tensor(
    bench: Bench, artifact: Artifact, file: ShippedFile, mismatch: Mismatch
) -> Fault | None:
    """The fault of a file that is right only when two inputs are equal, as in its example."""
    tensors = inputs.tensors_of(mismatch.example)
    tied = [tensors[file.repeated.get(index, index)] for index in range(len(tensors))]
    if mismatch.error or all(map(torch.equal, tensors, tied)):
        return None
    example = inputs.with_tensors(mismatch.example, tied)
    if not bench.accepts(example) or judge.mismatch(bench, artifact, example):
        return None
    signature = binding.signature_of(bench.model, bench.subject.method)
    names = {each.index: each.name for each in binding.arguments_of(signature, bench.example)}
    later, first = next(iter(file.repeated.items()))
    message = (
        f"the same tensor is the example of `{names[first]}` and `{names[later]}`, "
        f"so {file.shown} reads one of them for both"
    )
    proof = f"{mismatch.description}; it is right where the two inputs are equal"
    given = inputs.describe(mismatch.example)
    return Fault(REPEATED_EXAMPLE_TENSOR.code, file.call or file.span, message, proof, given)


def other_weights(
    bench: Bench, artifact: Artifact, file: ShippedFile, fresh: Artifact | None, witness: Mismatch
) -> Fault | None:
    names = weights.differing(bench.model, artifact, fresh)
    if names is None:
        return None
    listed = first_few((f"`{name}`" for name in names), _MOST_NAMES)
    message = f"{file.shown} holds other weights than the model"
    message += f": {listed} differ" if len(names) > 1 else f": {listed} differs" * len(names)
    advice = None
    if file.is_untrained and file.call is None:
        advice = "the model loads no checkpoint: name one that loads the weights of this file"
    return _fault(rules.OTHER_WEIGHTS.code, file, message, witness, advice)


def precision_loss(
    bench: Bench, artifact: Artifact, file: ShippedFile, found: Sequence[Mismatch]
) -> Fault | None:
    """The fault of a file in lower precision whose results all have the right shapes."""
    if (held_to := artifact.precision) is None:
        return None
    if not all(errors := [precision.errors_on(bench, artifact, each.example) for each in found]):
        return None
    # One other label among a few is no error of 100%.
    worst = [
        max(each, key=lambda e: (not e.count and e.share > held_to.tolerance, e)) for each in errors
    ]
    error, witness = max(zip(worst, found, strict=True), key=lambda pair: pair[0])
    return _past_tolerance(file, held_to, error, witness)


def too_many_labels(
    bench: Bench, file: ShippedFile, held_to: Precision, labels: lossy.Error
) -> Fault:
    proof = f"over all inputs, the file and eager mode differ in {lossy.counted(labels)}"
    return _past_tolerance(file, held_to, labels, Mismatch(bench.example, proof))


def _past_tolerance(
    file: ShippedFile, held_to: Precision, error: lossy.Error, witness: Mismatch
) -> Fault:
    whole = "integers" if error.count else "largest value" if error.place else "largest output"
    whole = "scale of the values" if error.is_of_spread else whole
    message = (
        f"{file.shown} is in {held_to.number_type}, and its error of {error.share:.2g} of the "
        f"{whole}{error.place} is past the tolerance of {held_to.tolerance:g}"
    )
    return _fault(rules.PRECISION_LOSS.code, file, message, witness)


def frozen_size(
    bench: Bench, file: ShippedFile, found: Sequence[Mismatch], matches: Sequence[Example]
) -> Fault | None:
    """The fault for dimensions that had one size in each match, and another in each mismatch."""
    right = [bench.sizes(example) for example in matches]
    wrong = [bench.sizes(mismatch.example) for mismatch in found]
    held = {d.name: right[0][d.name] for d in bench.dims if len({s[d.name] for s in right}) == 1}
    moved = [{name for name, size in held.items() if sizes[name] != size} for sizes in wrong]
    if not all(moved):
        return None
    alone = {name for names in moved if len(names) == 1 for name in names} or set().union(*moved)
    sizes = " and ".join(f"`{d.label}` is {held[d.name]}" for d in bench.dims if d.name in alone)
    message = f"a size is frozen in {file.shown}: it is right only where {sizes}"
    advice = "export it again from this model, with nothing pinned to the example's size"
    return _fault(rules.FIXED_AXIS.code, file, message, found[0], advice)


def plain_mismatch(file: ShippedFile, witness: Mismatch, *, fresh_is_right: bool) -> Fault:
    message = f"{file.shown} does not compute what the model does"
    if file.is_rewritten:
        message = f"as the script leaves it, {message}"
    if fresh_is_right:
        message += ", though a new export does"
    return _fault(rules.FILE_MISMATCH.code, file, message, witness)


def _fault(
    code: str, file: ShippedFile, message: str, witness: Mismatch, advice: str | None = None
) -> Fault:
    given = inputs.describe(witness.example)
    return Fault(
        code, file.span, message, witness.description, given, help=advice, subject=file.shown
    )
