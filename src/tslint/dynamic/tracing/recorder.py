"""A function mode that notes each value as it leaves the graph, and can replay earlier ones."""

import copy
import sys
from collections.abc import Callable, Collection
from types import FrameType
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tslint import internals, locate
from tslint.dynamic.records import raised
from tslint.dynamic.runtime import seeds
from tslint.dynamic.runtime.inputs import operands
from tslint.dynamic.runtime.labels import Labels, operator_name
from tslint.dynamic.tracing import arguments
from tslint.dynamic.tracing.arguments import Call
from tslint.dynamic.tracing.devices import DeviceLog
from tslint.dynamic.tracing.recording import Escape, EscapeKind, EscapeRoute, Recording, Workaround
from tslint.locate import Site

_ESCAPE_KINDS: dict[str, EscapeKind] = {
    **dict.fromkeys(("__int__", "__float__", "__index__", "__complex__", "__format__"), "number"),
    **dict.fromkeys(("item", "tolist", "stride", "storage_offset", "nbytes"), "number"),
    **dict.fromkeys(("sym_int", "sym_float"), "number"),
    **dict.fromkeys(("__bool__", "__contains__", "is_nonzero", "is_same_size"), "branch"),
    **dict.fromkeys(("equal", "allclose"), "branch"),
    **dict.fromkeys(("numpy", "__array__"), "numpy"),
    **dict.fromkeys(("data", "__deepcopy__"), "alias"),
}
_SIZE_QUERIES = frozenset({"shape", "size", "numel", "nelement", "__len__", "_shape_as_tensor"})
_LAYOUT_QUERIES = frozenset({"stride", "storage_offset", "nbytes", "is_same_size"})
VALUE_READS = {name for name, kind in _ESCAPE_KINDS.items() if kind != "alias"} - _LAYOUT_QUERIES
_SPLITS = frozenset(
    {"unbind", "split", "chunk", "tensor_split", "unsafe_split", "unsafe_chunk", "hsplit", "vsplit"}
)
_COMPARISONS = frozenset({"lt", "le", "gt", "ge", "eq", "ne"})
_ARITHMETIC = frozenset(
    {
        "add",
        "sub",
        "rsub",
        "mul",
        "div",
        "rdiv",
        "floordiv",
        "rfloordiv",
        "remainder",
        "rmod",
        "pow",
    }
)
_UPDATES: dict[str, Callable[..., Tensor]] = {
    "add_": torch.add,
    "sub_": torch.sub,
    "mul_": torch.mul,
    "div_": torch.div,
    "floor_divide_": torch.floor_divide,
    "__ifloordiv__": torch.floor_divide,
    "remainder_": torch.remainder,
    "pow_": torch.pow,
    "__ipow__": torch.pow,
}
_MOST_SIZES = 16


class Recorder(TorchFunctionMode):
    """Records each escape. At the `forced` sites, hands the model the value from `earlier`."""

    def __init__(
        self, outermost: FrameType, earlier: Recording | None = None, forced: Collection[Site] = ()
    ) -> None:
        super().__init__()
        self.recording = Recording()
        self._outermost, self._earlier, self._forced = outermost, earlier, forced
        self._sizes: Labels[tuple[Tensor, ...]] = Labels()
        self._sides: Labels[tuple[Any, Any]] = Labels()
        self._devices = DeviceLog(self.recording)

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        caller = sys._getframe(1)
        frames = list(locate.user_frames(caller, self._outermost))
        self.recording.lines.update((f.f_code.co_filename, f.f_lineno) for f in frames)
        name = operator_name(func)
        call = Call(
            func, name, args, kwargs or {}, frames or [self._outermost], caller.f_code.co_filename
        )
        try:
            return self._record(call)
        except Exception as error:
            if error is not call.error:
                self.recording.own_error = error
            raise
        finally:
            call.error = None  # Its frames hold the call, and with it every operand.

    def _record(self, call: Call) -> Any:
        name = call.name
        if name not in _ESCAPE_KINDS and name not in _SIZE_QUERIES:
            given = arguments.constants(call.given)
            self.recording.steps = hash((self.recording.steps, name, *given))
            self.recording.calls[name] += 1
        result = self._dispatch(call)
        self._label(call, result)
        self._devices.note(call, result)
        return result

    def work_around(self, operator: str, error: str, caller: FrameType) -> None:
        frames = list(locate.user_frames(caller, self._outermost)) or [self._outermost]
        stack = tuple(map(Site.of, frames))
        self.recording.workarounds.append(Workaround(stack, operator, f"raises {error}"))

    def _dispatch(self, call: Call) -> Any:
        name = call.name
        if name in _ESCAPE_KINDS:
            return self._read(call, _ESCAPE_KINDS[name])
        if name == "data=":
            return self._write_data(call)
        if name in _UPDATES and self._sizes.get(call.args[0]):
            return self._update_size(call)
        if name in _SIZE_QUERIES or name.strip("_") in _ARITHMETIC | _COMPARISONS:
            return call.run()
        if name == "__setitem__" and isinstance(call.args[2], Tensor):
            return self._assign(call)
        result = self._operate(call)
        if name in _SPLITS and isinstance(result, (tuple, list)):
            count = self._count_pieces(call, len(result))
            return type(result)([*result, *result[-1:] * count][:count])
        return result

    def _count_pieces(self, call: Call, count: int) -> Any:
        """Notes how many pieces a split gave. That stays until the axis outgrows them."""
        route = call.route("pieces")
        rest = [value for key, value in call.kwargs.items() if key != "dim"]
        tensor, step, *_ = (*call.args, *rest, None)
        if call.name not in ("split", "unsafe_split") or type(step) is not int:
            return self._escape(call, route, count, (count,))
        with internals.unobserved():
            axis = call.args[2] if len(call.args) > 2 else call.kwargs.get("dim", 0)
            length = int(tensor.shape[axis])
        return self._escape(call, route, count, (length,), (length, count * step))

    def _replayed(self, route: EscapeRoute) -> Escape | None:
        if self._earlier is None or route.site not in self._forced:
            return None
        earlier = self._earlier.escapes.get(route, [])
        turn = len(self.recording.escapes.get(route, ()))
        return earlier[turn] if turn < len(earlier) else None

    def _escape(
        self,
        call: Call,
        route: EscapeRoute,
        value: Any,
        sizes: tuple[int, ...] | None,
        compared: tuple[float, float] | None = None,
    ) -> Any:
        """Notes a value, and gives the one that the model should go on with."""
        replayed = self._replayed(route)
        escape = Escape(_snapshot(value), sizes, compared, call.inside)
        self.recording.escapes.setdefault(route, []).append(escape)
        return value if replayed is None else _snapshot(replayed.value)

    def _read(self, call: Call, kind: EscapeKind) -> Any:
        result, source = call.run(), call.given[0]
        if kind == "alias" and isinstance(source, torch.nn.Parameter):
            return result
        with internals.unobserved():
            sizes = self._source_sizes(operands(call.given))
            if call.name in _LAYOUT_QUERIES:
                sizes = tuple(source.shape)
            sides = self._sides.get(source)
            compared = sides and (float(sides[0]), float(sides[1]))
        return self._escape(call, call.route(kind), result, sizes, compared)

    def _write_data(self, call: Call) -> None:
        route = call.route("alias")
        if self._replayed(route) is None:
            call.run()
        self._escape(call, route, None, None)

    def _update_size(self, call: Call) -> Tensor:
        """Runs `n += 1` on a traced size. A replay does what it does to an `int` instead."""
        route = call.route("update")
        with internals.unobserved():
            divides = call.name == "div_" and not call.args[0].is_floating_point()
        if divides and not call.kwargs.get("rounding_mode"):
            error = "RuntimeError: a traced size is an integer tensor, which cannot hold a quotient"
            self.recording.workarounds.append(Workaround(route.stack, "/=", f"raises {error}"))
        elif self._replayed(route) is None:
            self._escape(call, route, None, ())
            return call.run()  # type: ignore[no-any-return]
        else:
            self._escape(call, route, None, ())
        return _UPDATES[call.name](*call.args, **call.kwargs)

    def _assign(self, call: Call) -> None:
        """Runs `y[...] = value`, whose broadcast the tracer records with constant shapes."""
        target, index, value = call.args
        route = call.route("broadcast")
        if replayed := self._replayed(route):
            for method, shape in replayed.value:
                value = getattr(value, method)(shape)
            call.args = target, index, value
        watch = arguments.Watch(value)
        self._operate(call)
        if (steps := watch.constant_reshapes()) or replayed:
            self._escape(call, route, steps, tuple(n for _, shape in steps for n in shape))

    def _operate(self, call: Call) -> Any:
        """Runs an operator, and notes the numbers that it took without recording where from."""
        numbers = arguments.numbers(call)
        if not numbers:
            return call.run()
        route = call.route("argument")
        if replayed := self._replayed(route):
            frozen = {id(numbers[n]): v for n, v in replayed.value.items() if n < len(numbers)}
            self._escape(call, route, replayed.value, None)
            call.args, call.kwargs = call.swapped(frozen)
            return call.run()
        watches = [arguments.Watch(number) for number in numbers]
        try:
            with internals.trace_kept():
                result = call.run()
        except Exception as error:
            result = self._with_plain_numbers(call, numbers, error)
        else:
            lost = arguments.unrecorded(watches, call.name, result)
            with internals.unobserved():
                values = {n: numbers[n].detach().clone() for n in lost}
                sizes = self._source_sizes([numbers[n] for n in lost])
            if sizes and (meant := self._if_misread(call, [numbers[n] for n in lost], result)):
                return meant.run()
            if values:
                self._escape(call, route, values, sizes)
        return result

    def _if_misread(self, call: Call, sizes: list[Tensor], result: Any) -> Call | None:
        """The call that was meant, where the operator took an empty list for its default."""
        if not internals.DROPS_LONE_SIZES or call.name.endswith("_"):
            return None
        meant = call.with_plain_numbers(sizes)
        with internals.unobserved(), seeds.generators_kept():
            wanted, got = arguments.shapes(meant.run()), arguments.shapes(result)
        if wanted == got:
            return None
        effect = f"reads the size as an empty list, which gives {got} in place of {wanted}"
        self.recording.workarounds.append(Workaround(call.stack, call.name, effect))
        return meant

    def _with_plain_numbers(self, call: Call, numbers: list[Tensor], error: Exception) -> Any:
        sizes = [number for number in numbers if self._sizes.get(number)]
        if not sizes:
            raise error
        plain = call.with_plain_numbers(sizes)
        unfinished = internals.unfinished_operator()
        try:
            result = plain.function(*plain.args, **plain.kwargs)
        except Exception:
            raise error from None
        if unfinished:
            unfinished.destroy()
        effect = f"raises {raised.summary(error)}"
        self.recording.workarounds.append(Workaround(call.stack, call.name, effect))
        return result

    def _source_sizes(self, tensors: list[Tensor]) -> tuple[int, ...] | None:
        labels = [self._sizes.get(tensor) for tensor in tensors]
        if not all(labels):
            return None
        return tuple(int(n) for label in labels for size in label or () for n in size.flatten())

    def _label(self, call: Call, result: Any) -> None:
        if call.name in _SIZE_QUERIES:
            for size in operands((result,)):
                self._sizes.set(size, (size,))
            return
        if not isinstance(result, Tensor):
            return
        with internals.without_modes():
            if result.layout == torch.strided and not result.is_nested:
                self.recording.largest = max(self.recording.largest, result.nbytes)
        labels = [self._sizes.get(t) for t in operands(call.given)]
        if labels and all(labels):
            sizes = tuple(size for label in labels for size in label or ())
            self._sizes.set(result, sizes[:_MOST_SIZES])
        if call.name.strip("_") in _COMPARISONS and arguments.are_scalars(call.args):
            self._sides.set(result, (call.args[0], call.args[1]))


def _snapshot(value: Any) -> Any:
    """A copy that later writes cannot reach."""
    if isinstance(value, Tensor):
        with internals.unobserved():
            return value.detach().clone()
    return copy.deepcopy(value) if isinstance(value, list) or hasattr(value, "tobytes") else value
