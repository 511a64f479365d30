"""What a model's layers, source and annotations suggest about its arguments."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from torch import nn

from tslint.dynamic.subjects.inference.guess import Shape
from tslint.dynamic.subjects.inference.words import SEQUENCES, shape_from_names, words

_SIDE_NAMES = ("img_size", "image_size", "input_size", "resolution", "input_resolution", "img_dim")
_WIDTH_NAMES = (
    "in_channels",
    "in_chans",
    "channels",
    "num_channels",
    "dim",
    "d_model",
    "embed_dim",
)
_LENGTH_NAMES = ("seq_len", "seq_length", "num_tokens", "num_patches", "num_frames", "block_size")
_SEQUENCE_SHAPE = re.compile(r"[(\[](batch\w*|b|n), *(time|length|steps|t|l),", re.IGNORECASE)
_DEEP = 40
_CONVOLUTIONS = (
    nn.Conv1d,
    nn.Conv2d,
    nn.Conv3d,
    nn.ConvTranspose1d,
    nn.ConvTranspose2d,
    nn.ConvTranspose3d,
)
_NORMS = (
    nn.BatchNorm1d,
    nn.BatchNorm2d,
    nn.BatchNorm3d,
    nn.InstanceNorm1d,
    nn.InstanceNorm2d,
    nn.InstanceNorm3d,
)


@dataclass(frozen=True)
class Layer:
    """What a layer with weights takes."""

    width: int
    spatial: int | None = None
    """How many axes follow the channels. None where the features come last."""
    is_sequential: bool = False


class Hints:
    def __init__(self, model: nn.Module, method: Callable[..., Any]) -> None:
        modules = list(_modules(model))
        self.layers = [layer for layer in map(_layer, modules) if layer]
        tables = [each for each in modules if isinstance(each, nn.Embedding | nn.EmbeddingBag)]
        self.vocabularies = [table.num_embeddings for table in tables]
        weighted = (each for each in modules if each in tables or _layer(each))
        self.starts_with_table = next(weighted, None) in tables
        self.sides = list(_numbers(modules, _SIDE_NAMES))
        self.lengths = list(_numbers(modules, _LENGTH_NAMES))
        self.recurrent: list[Any] = [
            each for each in modules if isinstance(each, nn.RNNBase | nn.RNNCellBase)
        ]
        tensors = (*model.parameters(), *model.buffers())
        own = [each.shape for each in tensors if not nn.parameter.is_lazy(each)][:8]
        self.layers = self.layers or [_taken_by_weight(shape) for shape in own if shape]
        widths = [layer.width for layer in self.layers] + list(_numbers(modules[:1], _WIDTH_NAMES))
        widths += [size for shape in own for size in reversed(shape) if size > 1]
        self.widths = list(dict.fromkeys(widths))[:6]
        self.level_widths = _level_widths(modules)
        self.is_deep = len(modules) > _DEEP
        self._source = source_of(method)
        prose = f"{type(model).__name__} {type(model).__doc__ if _has_doc(model) else ''}"
        said = words(prose)
        self.is_sequential = bool(
            (said | words(self._source)) & SEQUENCES - {"hidden", "state", "value", "k", "key"}
            or re.search(r"\b(length|T|L|seq_len)\b", self._source)
            or _SEQUENCE_SHAPE.search(prose + self._source)
            or any(layer.is_sequential for layer in self.layers[:3])
        )

    def written_shapes(self, name: str, annotation: str, width: int) -> Iterator[Shape]:
        """The shapes that the author wrote down: in an annotation, a comment, or by unpacking."""
        if typed := re.search(r"Tensor, ['\"]([\w ]+)['\"]", annotation):
            yield shape_from_names(typed[1].split(), width)
        for names in _unpacked(self._source, name):
            yield shape_from_names(names, width)
        prose = "\n".join(re.findall(r'#.*|"""[\s\S]*?"""', self._source))
        pattern = rf"\b{name}\b(?:\s*\([\w. ]+\))?[^\n(\[]{{0,30}}[(\[]([\w ]+(?:,[\w ]+)+)[)\]]"
        for listed in re.findall(pattern, prose)[:1]:
            yield shape_from_names(listed.split(","), width)


def _modules(model: nn.Module) -> Iterator[nn.Module]:
    """The model's modules, with those that a plain object or list hides from `modules()`."""
    yield from model.modules()
    for value in vars(model).values():
        held = value if isinstance(value, list | tuple) else getattr(value, "__dict__", {}).values()
        for item in held:
            if isinstance(item, nn.Module):
                yield from item.modules()


def _layer(module: nn.Module) -> Layer | None:
    if isinstance(module, _CONVOLUTIONS):
        return Layer(module.in_channels or 3, len(module.kernel_size))
    if isinstance(module, _NORMS):
        rank = re.search(r"([23])d", type(module).__name__)
        return Layer(module.num_features or 3, int(rank[1]) if rank else 0)
    if isinstance(module, nn.GroupNorm):
        return Layer(module.num_channels, 2)
    if isinstance(module, nn.Linear):
        return Layer(module.in_features or 8)
    if isinstance(module, nn.LayerNorm):
        return Layer(module.normalized_shape[-1])
    if isinstance(module, nn.RNNBase | nn.RNNCellBase):
        return Layer(module.input_size, is_sequential=isinstance(module, nn.RNNBase))
    if isinstance(module, nn.MultiheadAttention):
        return Layer(module.embed_dim, is_sequential=True)
    return None


def _taken_by_weight(shape: tuple[int, ...]) -> Layer:
    """The input that a weight's shape suggests, for a module that is no known layer."""
    if len(shape) == 4:
        return Layer(shape[1] if shape[1] > 1 else 3, 2)
    if len(shape) == 3 and shape[-1] == 1:
        return Layer(shape[0], 2) if shape[1] == 1 else Layer(shape[1], 1)
    return Layer(shape[-1], is_sequential=True)


def _numbers(modules: list[nn.Module], names: tuple[str, ...]) -> Iterator[int]:
    holders = [*modules[:4], getattr(modules[0], "config", None)]
    for holder in holders:
        for name in names:
            value = getattr(holder, "__dict__", {}).get(name)
            value = value[-1] if isinstance(value, tuple | list) and value else value
            if type(value) is int and value > 0 and not isinstance(holder, nn.RNNBase):
                yield value


def _level_widths(modules: list[nn.Module]) -> tuple[int, ...]:
    """The widths that the first list of branches takes, as in a feature pyramid."""
    for module in modules:
        if isinstance(module, nn.ModuleList):
            firsts = [next(filter(None, map(_layer, each.modules())), None) for each in module]
            if firsts and all(firsts):
                return tuple(layer.width for layer in firsts if layer)
    return ()


def _has_doc(model: nn.Module) -> bool:
    return not type(model).__module__.startswith("torch.")


def source_of(holder: Any) -> str:
    try:
        return textwrap.dedent(inspect.getsource(holder))
    except (OSError, TypeError):
        return ""


def tree_of(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except SyntaxError:
        return ast.Module([], [])


def assignments_before_rebinding(tree: ast.AST, name: str) -> Iterator[ast.Assign]:
    """The assignments in order of their lines, up to the first that gives `name` a new value."""
    nodes = (node for node in ast.walk(tree) if isinstance(node, ast.Assign))
    for node in sorted(nodes, key=lambda node: node.lineno):
        if ast.unparse(node.targets[0]) == name:
            return
        yield node


def _unpacked(source: str, name: str) -> Iterator[list[str]]:
    """The names in `b, c, h, w = x.shape`, while `x` is still the argument."""
    for node in assignments_before_rebinding(tree_of(source), name):
        read = re.fullmatch(rf"{name}\.(?:shape|size\(\))(?:\[(-?\d):\])?", ast.unparse(node.value))
        names = [ast.unparse(each) for each in getattr(node.targets[0], "elts", ())]
        if read and names and not any(each.startswith("*") for each in names):
            start = int(read[1] or 0)
            skipped = start if start >= 0 else 2 if len(names) == 2 else 1
            yield ["_"] * skipped + names
