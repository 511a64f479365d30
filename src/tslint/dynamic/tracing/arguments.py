"""One traced call of an operator, and whether it recorded where its scalar arguments came from."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any

from torch import Tensor

from tslint import internals
from tslint.core import nests
from tslint.dynamic.runtime import inputs
from tslint.dynamic.runtime.inputs import operands
from tslint.dynamic.tracing.recording import EscapeKind, EscapeRoute
from tslint.internals import Node
from tslint.locate import Site

LITERALS = frozenset({"tensor", "as_tensor", "asarray", "new_tensor", "new"})
_TAKE_ONLY_THE_TYPE = frozenset({"to", "type_as"})


@dataclass
class Call:
    function: Callable[..., Any]
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    frames: list[FrameType]
    inside: str
    error: Exception | None = None
    """What the operator itself raised."""

    def run(self) -> Any:
        try:
            return self.function(*self.args, **self.kwargs)
        except Exception as error:
            self.error = error
            raise

    @property
    def given(self) -> tuple[Any, ...]:
        return *self.args, *self.kwargs.values()

    @property
    def stack(self) -> tuple[Site, ...]:
        return tuple(map(Site.of, self.frames))

    def route(self, kind: EscapeKind) -> EscapeRoute:
        return EscapeRoute(self.stack, kind, self.name)

    def swapped(self, by_id: Mapping[int, Any]) -> Any:
        """The arguments and keywords, with other values in place of the tensors with these ids."""
        return inputs.mapped((self.args, self.kwargs), lambda each: by_id.get(id(each), each))

    def with_plain_numbers(self, sizes: Iterable[Tensor]) -> "Call":
        with internals.unobserved():
            args, kwargs = self.swapped({id(size): size.item() for size in sizes})
        return replace(self, args=args, kwargs=kwargs)


def numbers(call: Call) -> list[Tensor]:
    """The tensors that the operator might read as Python numbers."""
    if call.name in _TAKE_ONLY_THE_TYPE:
        return []
    is_method = call.args and isinstance(call.args[0], Tensor)
    candidates = operands(call.given[1:] if is_method else call.given)
    if not candidates:
        return []
    with internals.unobserved():
        return [t for t in candidates if not t.dim() or (call.name in LITERALS and t.numel() == 1)]


def are_scalars(values: Sequence[Any]) -> bool:
    with internals.without_modes():
        return len(values) == 2 and all(
            isinstance(v, (int, float))
            or (isinstance(v, Tensor) and not v.dim() and not v.is_complex())
            for v in values
        )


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
