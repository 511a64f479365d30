"""Routes a call that leaves the project to what is known about its target, and records it."""

import libcst as cst

from tslint.analysis.events import Call, Place
from tslint.analysis.flow import attributes, calls, conditions, names
from tslint.analysis.flow.state import Arguments, Frame
from tslint.analysis.library import (
    containers,
    dtypes,
    exporters,
    layers,
    operations,
    placement,
    python,
    tensors,
)
from tslint.analysis.library.modes import TRUE_UNDER
from tslint.analysis.shapes import Origin, Shape
from tslint.analysis.values import (
    NONE,
    PLAIN,
    UNKNOWN,
    Class,
    Const,
    Device,
    Foreign,
    Function,
    Instance,
    Object,
    Plain,
    Seq,
    Size,
    Sizes,
    Super,
    Table,
    Tensor,
    Value,
    constant_tensor,
    leaves,
    opaque_tensor,
    present,
)

_OPERATOR_HOMES = frozenset(
    """torch torch.nn.functional torch.Tensor torch.fft torch.linalg torch.special
    torch._C._nn torch.onnx.operators torch.cuda einops""".split()
)
GENERATORS = ("numpy.random.default_rng", "numpy.random.RandomState", "random.Random")
_NOT_OPERATORS = frozenset("torch.load torch.save torch.compile torch.Generator".split())
_ACCUMULATING = frozenset(
    """add_ sub_ mul_ div_ lerp_ addcmul_ index_add_ index_copy_ index_put_ scatter_
    scatter_add_""".split()
)
_OVERWRITING = frozenset("copy_ fill_ zero_ normal_ uniform_ bernoulli_ masked_fill_".split())
_WRAPPERS = frozenset(
    """torch.autograd.Variable torch.compile torch.nn.DataParallel
    torch.nn.utils.weight_norm torch.nn.utils.spectral_norm
    torch.nn.utils.parametrizations.weight_norm
    torch.nn.utils.parametrizations.spectral_norm torch.fx.wrap torch.jit.unused
    torch.jit.ignore torch.jit.export""".split()
)
_AS_OPERATORS = {
    home + name: f"torch.{name}" for name in ("abs", "pow") for home in ("", "operator.")
}
"""Python's functions that a tensor answers with an operator of its own."""


def record_call(
    frame: Frame, node: cst.CSTNode, name: str, given: Arguments, receiver: Value | None = None
) -> Call:
    args = [present(value) for value in given.args]
    open_ended = given.open_keywords or given.star_at is not None
    call = Call(frame.place(node), name, args, given.keywords, receiver, open_ended)
    frame.record(call)
    return call


def call_external(frame: Frame, node: cst.CSTNode, name: str, given: Arguments) -> Value:
    if name in TRUE_UNDER:
        frame.run.mode_queries += name.endswith("is_scripting")
        capture = "script" if frame.activation.exporter == "script" else frame.run.capture
        return Const(capture in TRUE_UNDER[name]) if frame.in_forward else PLAIN
    if name in _AS_OPERATORS and given.args and _is_tensor(given.args[0]):
        name = _AS_OPERATORS[name]
    home, _, short = name.rpartition(".")
    operator = home in _OPERATOR_HOMES and _is_operator(name, home, short)
    renamed = operator and not short.endswith("Tensor")
    call = record_call(frame, node, f"torch.{short}" if renamed else name, given)
    if operator:
        if short in ("_assert", "_check") and isinstance(node, cst.Call) and node.args:
            conditions.assume(frame, node.args[0].value, holds=True)
        call.result = operations.result_of(call, frame.in_forward)
        dtypes.settle(call)
    else:
        call.result = _external_result(frame, call, given)
    return call.result


def _is_tensor(value: Value) -> bool:
    return isinstance(value := present(value), Tensor) and bool(value.certain or value.dtype)


def _is_operator(name: str, home: str, short: str) -> bool:
    if short.endswith("Tensor"):
        return True
    special = name in python.BUILTINS or name in _NOT_OPERATORS or name == "torch.device"
    return not special and home != "torch.cuda" and not short[:1].isupper()


def _external_result(frame: Frame, call: Call, given: Arguments) -> Value:
    name, node, first = call.name, call.place.node, call.argument(0, "data")
    if name in python.BUILTINS:
        if name in ("isinstance", "typing.cast"):
            call.args = given.args
        return python.BUILTINS[name](frame, call)
    if name in GENERATORS:
        # One that is seeded anew in each call always draws the same.
        return PLAIN if frame.in_forward and call.args else Foreign(name, call.args, call.keywords)
    if name.startswith(("math.", "numpy.")):
        return python.freeze(frame, call)
    if name.startswith(("random.", "time.")):
        return Plain(call)
    if name in ("torch.device", "torch.cuda.current_device"):
        numbered = first is None or (isinstance(first, Const) and isinstance(first.value, int))
        device = placement.as_device(first) or Device("cuda" if numbered else "chosen")
        return Device(device.kind, device.read or call.place)
    if name in ("torch.nn.Parameter", "torch.nn.Buffer"):
        shape = first.shape if isinstance(first, Tensor) else Shape(Origin.CONSTANT)
        return Tensor(shape, live=False, registered=True, stored=True, dtype=dtypes.of(first))
    if name == "torch.nn.Transformer.generate_square_subsequent_mask":
        return opaque_tensor(sure=True) if frame.in_forward else constant_tensor()
    if name in _WRAPPERS and first is not None:
        return first
    if name == "torch.export.dims":
        return Seq([Foreign("torch.export.Dim", [each], call.keywords) for each in call.args])
    if name in exporters.EXPORTERS:
        return exporters.export(frame, call)
    if name == "torch.utils.checkpoint.checkpoint" and first is not None:
        return calls.call(frame, node, first, Arguments(given.args[1:]))
    if name.endswith(".__init__") and isinstance(first, Instance):
        layers.initialise_base(frame, first, Arguments(given.args[1:], given.keywords))
        return NONE
    if name.startswith("torch.nn.") and name.count(".") == 2:
        return layers.build_layer(frame, node, name, given)
    computes = any(isinstance(leaf, Tensor) for leaf in leaves(Seq(call.args)))
    if frame.in_forward and computes and not call.short_name[:1].isupper():
        return call_unseen(frame, node, UNKNOWN, given)
    if frame.activation.phase == "script" or name.startswith(_MAKE_OBJECTS):
        _escape(call)
        return Foreign(name, call.args, call.keywords)
    return call_unseen(frame, node, PLAIN if not frame.in_forward else UNKNOWN, given)


_MAKE_OBJECTS = (
    "torch.distributions.",
    "torch.jit.",
    "torch.export.",
    "torchvision.models.",
    "timm.create_model",
)


def _escape(call: Call) -> None:
    """Code that cannot be seen may put a model in eval mode."""
    if "." in call.name and not call.name.startswith("torch."):
        for value in call.arguments():
            if isinstance(value, Object):
                value.training = None


def call_method(
    frame: Frame, node: cst.CSTNode, receiver: Value, name: str, given: Arguments
) -> Value:
    if isinstance(receiver, Tensor):
        if name in tensors.CONTAINER_METHODS or (name == "item" and given.args):
            receiver.polymorphic |= not receiver.sure
            element = Tensor(Shape(receiver.shape.origin), receiver.live, sure=False)
            return Seq([Seq([PLAIN, element])], exact=False) if name == "items" else element
        call = record_call(frame, node, f"torch.{name}", given.after([receiver]), receiver)
        call.result = operations.result_of(call, frame.in_forward)
        dtypes.settle(call)
        function, accumulates = getattr(node, "func", None), name in _ACCUMULATING
        if (accumulates or name in _OVERWRITING) and isinstance(function, cst.Attribute):
            attributes.note_mutation(frame, function.value, receiver, accumulates=accumulates)
        return call.result
    if isinstance(receiver, Size):
        # Under the tracer a size is a tensor, and code written for that uses it as one.
        record_call(frame, node, f"torch.{name}", given.after([receiver]), receiver)
        return PLAIN if name == "item" else receiver
    if isinstance(receiver, Class):
        record_call(frame, node, "torch.autograd.Function.apply", given, receiver)
        return _apply(frame, node, receiver, given)
    if isinstance(receiver, Super):
        if name == "__init__":
            layers.initialise_base(frame, receiver.instance, given)
            return NONE
        if name == "forward":
            return layers.call_base(frame, node, receiver.instance, given)
        receiver = receiver.instance
    if isinstance(receiver, Foreign) and receiver.name in GENERATORS:
        return Plain(record_call(frame, node, f"{receiver.name.rpartition('.')[0]}.{name}", given))
    call = record_call(frame, node, f".{name}", given, receiver)
    call.result = _method_result(frame, call, receiver, given)
    return call.result


def _apply(frame: Frame, node: cst.CSTNode, cls: Class, given: Arguments) -> Value:
    """An exported program holds what the `forward` of an `autograd.Function` does."""
    forward = names.class_member(frame.run, cls.lineage, "forward")
    if frame.activation.exporter not in ("export", "onnx") or not isinstance(forward, Function):
        return call_unseen(frame, node, UNKNOWN, given)
    takes_context = not names.class_member(frame.run, cls.lineage, "setup_context")
    return calls.call(frame, node, forward, given.after([UNKNOWN] * takes_context))


def _method_result(frame: Frame, call: Call, receiver: Value, given: Arguments) -> Value:
    node = call.place.node
    if isinstance(receiver, Seq):
        call.args = given.args
        return containers.sequence_method(frame, call, receiver)
    if isinstance(receiver, Table):
        return containers.table_method(frame, call, receiver)
    if isinstance(receiver, Sizes):
        return Plain(call) if call.name == ".numel" else PLAIN
    if isinstance(receiver, Object):
        if call.name == ".forward":
            return calls.call(frame, node, receiver, given)
        known = layers.call_module_method(frame, call, receiver, given)
        if known is not None:
            return known
        if isinstance(receiver, Foreign) and receiver.name.startswith("torch.distributions."):
            return opaque_tensor()
    return call_unseen(frame, node, PLAIN, given)


def call_unseen(frame: Frame, node: cst.CSTNode, callee: Value, given: Arguments) -> Value:
    """A call into code that is not at hand. `callee` is plain if that code is part of the model."""
    values = [*given.args, *given.keywords.values()]
    if isinstance(callee, Tensor):
        values.append(callee)
    held = [leaf for value in values for leaf in leaves(value)]
    if frame.activation.phase == "script":
        for leaf in held:
            if isinstance(leaf, Object):
                leaf.training = None
    operands = [leaf for leaf in held if isinstance(leaf, Tensor)]
    if not operands or not frame.in_forward:
        unknown = callee is UNKNOWN or any(isinstance(leaf, Size | Sizes) for leaf in held)
        if frame.in_forward and (unknown or UNKNOWN in held):
            return UNKNOWN
        return callee if isinstance(callee, Plain) else PLAIN
    place = frame.place(node)
    result = tensors.consume(place, [leaf for leaf in held if not isinstance(leaf, Tensor)])
    may_be_layer = isinstance(callee, Plain) and not callee.frozen_by
    may_be_layer = may_be_layer and not _is_of_a_global(frame, node)
    if may_be_layer:
        frame.run.unseen_layers.append(place)
    if may_be_layer and len(operands) == 1:
        tensors.meet_the_model(place, operands)
        operands[0].shape.met_unseen_layer = True
    if result.live or any(operand.live for operand in operands):
        return opaque_tensor()
    constant = constant_tensor()
    constant.sure = False
    return constant


def _is_of_a_global(frame: Frame, node: cst.CSTNode) -> bool:
    """As in `cp.asarray(x)`, where `cp` is an optional import, and so no part of the model."""
    match node:
        case cst.Call(func=cst.Attribute(value=cst.Name(value=name))):
            return name not in frame.variables and name in frame.module.outline.bindings
    return False


def note_output(place: Place, value: Value) -> None:
    held = [value]
    if isinstance(value, Instance):
        held = [value.attributes.get(name, PLAIN) for name in value.cls.outline.fields]
    tensors.meet_the_model(place, held, as_output=True)
