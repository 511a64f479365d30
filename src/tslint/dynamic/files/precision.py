"""Files that were quantised or halved on purpose."""

from collections.abc import Iterable
from typing import Any

import torch

from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.judging import judge, lossy
from tslint.dynamic.records.artifact import Artifact
from tslint.dynamic.records.example import Example

DEFAULT_TOLERANCES = {"int8": 0.05, "bfloat16": 0.05, "float16": 0.01}
"""The error allowed for the file's lowest number type, as a share of the largest output."""


def lower_type(artifact: Artifact, model: Any) -> str | None:
    """The file's lowest number type, if the model itself does not use that."""
    is_module = isinstance(model, torch.nn.Module)
    tensors = (*model.parameters(), *model.buffers()) if is_module else ()
    own = {str(tensor.dtype).removeprefix("torch.") for tensor in tensors}
    if is_module and any("quantiz" in type(part).__module__ for part in model.modules()):
        own.add("int8")
    lower = artifact.number_types() - own
    return next((name for name in DEFAULT_TOLERANCES if name in lower), None)


def largest_error(bench: Bench, artifact: Artifact, examples: Iterable[Example]) -> lossy.Error:
    """The file's largest error, over the examples that it takes."""
    results = ((example, judge.result(bench, artifact, example)) for example in examples)
    return lossy.largest(
        lossy.error_of(bench.eager(example), got)
        for example, got in results
        if not isinstance(got, Exception)
    )
