"""Whether a file holds the model's weights, whatever it calls them and however it lays them out."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import torch

from tslint.dynamic.records.artifact import Artifact

_Print = tuple[int, float, float]
"""A weight's fingerprint: its element count and two norms, which no transposition changes."""
_CLOSE = 1e-5
_TABLES = (torch.nn.Embedding, torch.nn.EmbeddingBag)


def differing(model: Any, file: Artifact, fresh: Artifact | None) -> list[str] | None:
    """None if the weights are the same. Else the names of those that are known to differ.

    Exporters fold weights together, so a `fresh` export shows best what the file should hold.
    """
    named = model.state_dict() if isinstance(model, torch.nn.Module) else {}
    held = _prints(file.weights())
    wanted = _prints(fresh.weights() if fresh else named.values())
    strangers = {each[0] for each in held if not _is_among(each, wanted)}
    lost = [each for each in wanted if each[0] in strangers and not _is_among(each, held)]
    if not lost:
        return None
    return [name for name, own in named.items() if any(_is_among(p, lost) for p in _prints([own]))]


def other_rows(model: Any, file: Artifact) -> list[int]:
    """The rows in which a table of the file differs from an embedding that it mostly equals."""
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    tables = [each.weight for each in modules if isinstance(each, _TABLES)]
    rows: list[int] = []
    with suppress(Exception):  # A runtime may not show its weights.
        for held in file.weights() if tables else ():
            for table in (each for each in tables if each.shape == getattr(held, "shape", None)):
                if held.dtype == table.dtype:
                    differs = (held.to(table.device) != table).any(1)
                    rows += differs.nonzero()[:, 0].tolist() if differs.float().mean() < 0.5 else []
    return rows


def _prints(tensors: Iterable[Any]) -> list[_Print]:
    found = []
    for tensor in tensors:
        # A lone number is as likely a frozen size as a weight.
        if isinstance(tensor, torch.Tensor) and tensor.is_floating_point() and tensor.numel() > 1:
            with suppress(RuntimeError, NotImplementedError):  # A layout such as MKLDNN's.
                flat = tensor.detach().to_dense().flatten().double()
                found.append((flat.numel(), float(flat.norm(1)), float(flat.norm(2))))
    return found


def _is_among(one: _Print, others: Iterable[_Print]) -> bool:
    return any(
        other[0] == one[0] and all(math.isclose(one[n], other[n], rel_tol=_CLOSE) for n in (1, 2))
        for other in others
    )
