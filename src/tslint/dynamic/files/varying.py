"""Which axes to vary for an existing file: those that it or its export call leaves free."""

import keyword
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch

from tslint.audit.ports import AxisSize
from tslint.core.formulas import parse_formula
from tslint.core.settings import DimBounds
from tslint.dynamic.files.binding import Binding
from tslint.dynamic.probes.dims import Axis, name_for
from tslint.dynamic.records.artifact import Interface
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import Subject, TensorSpec
from tslint.dynamic.runtime import inputs

_SYMBOL = re.compile(r"[su]\d+|unk__\d+|.*_dynamic_axes_\d+|.*\W.*")
"""Names that an exporter made up, and expressions."""


@dataclass(frozen=True)
class FreeAxis:
    """What the export call says of an axis."""

    name: str | None = None
    bounds: DimBounds = field(default_factory=DimBounds)
    is_optional: bool = False
    """Whether it is meant to vary only if the model lets it, as with `Dim.AUTO`."""
    formula: str | None = None
    """The formula of a size that is derived from the named one, such as `2*half`."""


@dataclass
class _Group:
    axes: list[Axis]
    size: int
    free: FreeAxis


def file_axes(interface: Interface | None, binding: Binding) -> dict[Axis, AxisSize]:
    ports = interface.inputs if interface else ()
    return {
        (argument.index, number): axis
        for port, argument in zip(ports, binding, strict=False)
        if argument.index is not None
        for number, axis in enumerate(port.axes or (None,) * argument.value.dim())
    }


def with_varying_axes(
    subject: Subject,
    declared: Mapping[Axis, FreeAxis],
    in_file: Mapping[Axis, AxisSize],
    accepts: Callable[[Example], bool],
) -> Subject:
    """Declares every axis of the subject, as fixed or as a named dimension."""
    example = subject.examples[0]
    shapes = inputs.shapes(example)
    groups = _tied(_groups(subject, declared, in_file), example, accepts)
    names: dict[Axis, str] = {}
    bounds = dict(subject.bounds)
    sizes = {g.free.name: g.size for g in reversed(groups) if g.free.name and not g.free.formula}
    for group in groups:
        free = group.free
        text = free.formula or _as_dimension(free.name or "", group.size, sizes)
        if not text or text in names.values():
            text = name_for(group.axes[0])
        names |= dict.fromkeys(group.axes, text)
        if free.bounds != DimBounds():
            bounds.setdefault(free.name if free.formula and free.name else text, free.bounds)
    specs = subject.specs or (TensorSpec(),) * len(shapes)
    return replace(
        subject,
        specs=tuple(
            replace(spec, dims=tuple(names.get((tensor, n)) for n in range(len(shape))), fixed=())
            for tensor, (shape, spec) in enumerate(zip(shapes, specs, strict=True))
        ),
        bounds=bounds,
    )


def _as_dimension(name: str, size: int, sizes: Mapping[str, int]) -> str:
    """An ONNX axis name as a dimension. One such as `past + cur` is a formula, if it holds."""
    formula = parse_formula(name)
    if formula and sizes.keys() >= set(formula.names) and formula.at(sizes) == size:
        return formula.text
    return re.sub(r"\W+|^(?=\d)", "_", name) + "_" * keyword.iskeyword(name)


def _groups(
    subject: Subject, declared: Mapping[Axis, FreeAxis], in_file: Mapping[Axis, AxisSize]
) -> list[_Group]:
    shapes = inputs.shapes(subject.examples[0])
    others = [inputs.shapes(example) for example in subject.examples[1:]]
    others = [each for each in others if list(map(len, each)) == list(map(len, shapes))]
    groups: dict[object, _Group] = {}
    for tensor, shape in enumerate(shapes):
        for number, size in enumerate(shape):
            axis = tensor, number
            free, symbol = declared.get(axis), in_file.get(axis, size)
            history = tuple(each[tensor][number] for each in others)
            if free is None and set(history) - {size}:
                free = FreeAxis()
            if free is None and isinstance(symbol, int):
                continue
            free = free or FreeAxis(is_optional=True)
            label = symbol if isinstance(symbol, str) else None
            if not free.name and label and not _SYMBOL.fullmatch(label):
                free = replace(free, name=label)
            # A size of 1 broadcasts, so eager mode cannot show which of those belong together.
            key = free.formula or free.name or label or (number if size == 1 else axis)
            groups.setdefault((key, size), _Group([], size, free)).axes.append(axis)
    # An input that the file dropped must still keep in step with the others.
    bound = {tensor for tensor, _ in in_file}
    for tensor, shape in enumerate(shapes):
        for number, size in enumerate(shape if bound and tensor not in bound else ()):
            alike = (g for g in groups.values() if g.size == size and g.axes[0][1] == number)
            if (tensor, number) not in declared and (group := next(alike, None)):
                group.axes.append((tensor, number))
    return list(groups.values())


def _tied(
    groups: Sequence[_Group], example: Example, accepts: Callable[[Example], bool]
) -> list[_Group]:
    """Joins the groups that eager mode takes only together, and drops optional ones it fixes."""

    def varies(*parts: _Group) -> bool:
        axes, size = [axis for part in parts for axis in part.axes], parts[0].size
        sizes = (n for n in (2 * size, size + 1, size // 2, 4 * size) if n > 1)
        return any(accepts(_resized(example, axes, n)) for n in sizes)

    kept: list[_Group] = []
    left = list(groups)
    while left:
        group = left.pop(0)
        alike = [other for other in left if other.size == group.size]
        is_plain = not (alike or group.free.is_optional)
        if not group.size or is_plain or group.free.formula or varies(group):
            kept.append(group)
            continue
        same_place = [other for other in alike if other.axes[0][1] == group.axes[0][1]]
        choices = filter(None, (*([other] for other in alike), same_place, alike))
        partners = next((each for each in choices if varies(group, *each)), [])
        for other in partners:
            left.remove(other)
            group.axes += other.axes
            group.free = group.free if group.free.name else other.free
        if partners or not group.free.is_optional:
            kept.append(group)
    return kept


def _resized(example: Example, axes: Sequence[Axis], size: int) -> Example:
    """The example at another size, with its values repeated or cut so that they stay valid."""
    tensors = inputs.tensors_of(example)
    for index, axis in axes:
        tensor = tensors[index]
        rows = torch.arange(size, device=tensor.device) % tensor.shape[axis]
        tensors[index] = tensor.index_select(axis, rows)
    return inputs.with_tensors(example, tensors)
