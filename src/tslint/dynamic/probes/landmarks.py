"""The sizes that a model's tables and settings name."""

import inspect
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from traceback import extract_tb

from torch import Tensor, nn
from torch.nn.parameter import is_lazy

RESERVED_ROWS = (0, 1, 2)
"""How many rows a table of ids or positions may keep for padding or special tokens."""
_NAMES_A_LIMIT = re.compile(r"max|limit|block_size|ctx|context|n_positions|seq_len")
_NAMES_A_SIDE = re.compile(r"(img|image|input)_(size|res)|resolution")
_SPECIAL_TOKENS = (0, 1, 2, 5)
_SHORTEST_TABLE = 4
_LONGEST_GUESS = 1100
"""The length past which a table counts as a vocabulary, unless its name suggests positions."""
_NAMES_POSITIONS = re.compile(r"pos|pe$|cos|sin|freq|mask|bias|time")
_LISTS = (nn.ModuleList, nn.ParameterList, nn.Sequential)


@dataclass(frozen=True)
class Landmarks:
    lengths: tuple[int, ...] = ()
    """The lengths at which a sequence may outgrow a table or a setting, in rising order."""
    sides: tuple[int, ...] = ()
    """The image sides that a table of positions was made for."""
    most_layers: int = 0
    """The length of the longest list of layers or parameters."""
    rows: tuple[int, ...] = ()
    """The rows of each table that ids may index, in rising order."""

    @classmethod
    def of(cls, modules: Sequence[nn.Module]) -> "Landmarks":
        named = list(_tables(modules))
        tables = [shape for _, shape in named]
        lengths = {
            length
            for name, shape in named
            for length in shape
            if length >= _SHORTEST_TABLE
            and (length <= _LONGEST_GUESS or _NAMES_POSITIONS.search(name))
        }
        lengths.update(_settings(modules, _NAMES_A_LIMIT))
        sides = [cells * patch for patch in _patches(modules) for cells in _grids(tables)]
        sides = [*_settings(modules, _NAMES_A_SIDE), *sorted(sides, reverse=True)]
        most_layers = max((len(each) for each in modules if isinstance(each, _LISTS)), default=0)
        rows = tuple(sorted({shape[0] for shape in tables if shape}))
        return cls(tuple(sorted(lengths)), tuple(dict.fromkeys(sides)), most_layers, rows)


def is_past_the_layers(error: Exception) -> bool:
    """Whether an index ran past the end of one of the model's lists of layers."""
    raised_in = extract_tb(error.__traceback__)[-1:]
    is_by_list = any(each.filename == inspect.getfile(nn.ModuleList) for each in raised_in)
    return isinstance(error, IndexError) and is_by_list


def _tables(modules: Sequence[nn.Module]) -> Iterator[tuple[str, tuple[int, ...]]]:
    """The names and shapes of embeddings, and of the tensors of the model's own classes."""
    for module in modules:
        if module is modules[0] and isinstance(module, nn.Embedding | nn.EmbeddingBag):
            yield "", (module.num_embeddings, 1)
        for name, child in module.named_children():
            if isinstance(child, nn.Embedding | nn.EmbeddingBag):
                yield name, (child.num_embeddings, 1)
        if not type(module).__module__.startswith("torch."):
            own = (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False))
            for name, held in (*own, *vars(module).items()):
                if isinstance(held, Tensor) and not held.is_nested and not is_lazy(held):
                    yield name, tuple(held.shape)


def _settings(modules: Iterable[nn.Module], names: re.Pattern[str]) -> Iterator[int]:
    for module in modules:
        for holder in (module, vars(module).get("config")):
            for name, value in getattr(holder, "__dict__", {}).items():
                if names.search(name):
                    items = value if isinstance(value, tuple | list) else (value,)
                    yield from (n for n in items if type(n) is int and n >= _SHORTEST_TABLE)


def _patches(modules: Iterable[nn.Module]) -> list[int]:
    """The stride of the first convolution, which cuts an image into patches."""
    first = next((module for module in modules if isinstance(module, nn.Conv2d)), None)
    return [first.stride[0]] if first else []


def _grids(tables: Iterable[tuple[int, ...]]) -> Iterator[int]:
    """The side of each table that is square, or that lists the cells of a square."""
    for shape in tables:
        if len(shape) == 4 and shape[0] == 1 and shape[2] >= _SHORTEST_TABLE:
            yield from (shape[2],) if shape[2] in (shape[1], shape[3]) else ()
        elif len(shape) == 2 or (len(shape) == 3 and shape[0] == 1):
            yield from (side for side in grid_sides(shape[-2]) if side >= _SHORTEST_TABLE)


def grid_sides(tokens: int) -> Iterator[int]:
    """The sides of the square grids of patches that give this many tokens, with special ones."""
    for special in _SPECIAL_TOKENS:
        side = math.isqrt(max(tokens - special, 0))
        if side > 1 and side * side + special == tokens:
            yield side
