"""Whether an operator recorded where its scalar arguments came from, or only their values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from torch import Tensor

from tslint import internals
from tslint.core import nests
from tslint.dynamic.runtime import inputs
from tslint.dynamic.runtime.inputs import operands
from tslint.internals import Node

LITERALS = frozenset({"tensor", "as_tensor", "asarray", "new_tensor", "new"})
_TAKE_ONLY_THE_TYPE = frozenset({"to", "type_as"})


def numbers(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Tensor]:
    """The tensors that the operator might read as Python numbers."""
    if name in _TAKE_ONLY_THE_TYPE:
        return []
    rest = args[1:] if args and isinstance(args[0], Tensor) else args
    candidates = operands((*rest, *kwargs.values()))
    if not candidates:
        return []
    with internals.unobserved():
        return [t for t in candidates if not t.dim() or (name in LITERALS and t.numel() == 1)]


def are_scalars(values: Sequence[Any]) -> bool:
    with internals.without_modes():
        return len(values) == 2 and all(
            isinstance(v, (int, float))
            or (isinstance(v, Tensor) and not v.dim() and not v.is_complex())
            for v in values
        )


def swapped(
    args: tuple[Any, ...], kwargs: Mapping[str, Any], by_identity: Mapping[int, Any]
) -> Any:
    """The arguments and keywords, with other values in place of the tensors that have these ids."""
    return inputs.mapped((args, dict(kwargs)), lambda each: by_identity.get(id(each), each))


def as_plain_numbers(
    args: tuple[Any, ...], kwargs: Mapping[str, Any], sizes: Iterable[Tensor]
) -> Any:
    with internals.unobserved():
        return swapped(args, kwargs, {id(size): size.item() for size in sizes})


def shapes(result: Any) -> str:
    return ", ".join(str(tuple(tensor.shape)) for tensor in operands((result,)))


class Watch:
    """Follows what is made of a tensor in the graph from now on."""

    def __init__(self, tensor: Tensor) -> None:
        self._value = internals.traced_value(tensor)
        self._known = len(self._value.uses()) if self._value else 0

    def is_constant(self) -> bool:
        return self._value is None

    def users(self) -> Iterator[Node]:
        pending = [use.user for use in self._value.uses()[self._known :]] if self._value else []
        seen = set()
        while pending:
            node = pending.pop()
            yield node
            for output in node.outputs():
                if output.unique() not in seen:
                    seen.add(output.unique())
                    pending += [use.user for use in output.uses()]

    def constant_reshapes(self) -> tuple[tuple[str, tuple[int, ...]], ...]:
        return tuple(
            (node.kind().removeprefix("aten::"), tuple(node.output().type().sizes()))
            for node in self.users()
            if node.kind() in ("aten::view", "aten::expand")
        )


def unrecorded(watches: Sequence[Watch], name: str, result: Any) -> list[int]:
    """Which of the watched arguments the result does not depend on, as far as the graph knows."""
    values = (internals.traced_value(tensor) for tensor in operands((result,)))
    results = {value.unique() for value in values if value is not None}
    if not results and name != "__setitem__":
        return []

    def reaches_result(watch: Watch) -> bool:
        return watch.is_constant() or any(
            node.kind().endswith("_") or any(out.unique() in results for out in node.outputs())
            for node in watch.users()
        )

    return [number for number, watch in enumerate(watches) if not reaches_result(watch)]


def constants(values: Sequence[Any]) -> Iterator[str]:
    """The Python numbers among a call's arguments, which a trace would keep."""
    return map(repr, nests.leaves(values, int | float, within=nests.SEQUENCES))
