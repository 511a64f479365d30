"""Torch's own layers and containers, and the methods that every module has."""

import re

import libcst as cst

from tslint.analysis.events import Call
from tslint.analysis.flow import attributes, calls, iteration
from tslint.analysis.flow.state import Arguments, Frame
from tslint.analysis.library import dispatch, dtypes, reshaping, tensors
from tslint.analysis.shapes import FIXED, Origin, Recurrent, Shape, Varies, shape_of, with_tail
from tslint.analysis.values import (
    FALSE,
    NONE,
    PLAIN,
    Const,
    External,
    Foreign,
    Instance,
    Object,
    OneOf,
    Seq,
    Table,
    Tensor,
    Value,
    constant_tensor,
    integer,
    is_none,
    leaves,
    opaque_tensor,
    present,
    string,
    truth,
)

MODULE_METHODS = frozenset(
    """add_module append apply buffers children cpu cuda double eval extend float forward
    half insert items load_state_dict modules named_children parameters
    register_backward_hook register_buffer register_full_backward_hook register_module
    register_parameter requires_grad_ to train update values""".split()
)
CONTAINERS = frozenset(("Sequential", "ModuleList", "ModuleDict", "ParameterList"))
RECURRENT = frozenset(("RNN", "LSTM", "GRU", "RNNCell", "LSTMCell", "GRUCell"))
_RETURN_SELF = frozenset("apply cpu cuda double eval float half requires_grad_ to train".split())
_SAME_SHAPE = re.compile(
    r"Identity|.*(ReLU6?|ELU|SiLU|Mish|Sigmoid|sigmoid|swish|Tanh|tanh|Soft\w+|Dropout(\dd)?)"
)
_WEIGHTED = re.compile(r"Conv|Linear|Embedding|Norm|RNN|LSTM|GRU|Attention|Transformer|PReLU")


def kind_of(layer: Foreign) -> str:
    """`Conv2d` for `torch.nn.Conv2d`; empty for anything that is not a torch layer."""
    return layer.name.removeprefix("torch.nn.") if layer.name.startswith("torch.nn.") else ""


def has_weights(layer: Foreign) -> bool:
    return bool(_WEIGHTED.search(kind_of(layer)))


def objects_within(model: Object) -> list[Object]:
    """The model, and every layer and object that it holds."""
    found, seen = [model], {model}
    for part in found:
        for value in (*part.attributes.values(), part.children):
            for leaf in leaves(value):
                for inner in leaf.options if isinstance(leaf, OneOf) else (leaf,):
                    if isinstance(inner, Object) and inner not in seen:
                        seen.add(inner)
                        found.append(inner)
    return found


def build_layer(frame: Frame, node: cst.CSTNode, name: str, given: Arguments) -> Foreign:
    layer = Foreign(name, given.args, given.keywords, branch=frame.run.branch)
    layer.open_ended = given.open_keywords or given.star_at is not None
    if kind_of(layer) in CONTAINERS:
        _fill(frame, node, layer, kind_of(layer), given)
    return layer


def _fill(frame: Frame, node: cst.CSTNode, owner: Object, kind: str, given: Arguments) -> None:
    owner.children = Seq([], exact=given.star_at is None, kind="list")
    first = present(given.args[0]) if given.args else NONE
    if kind == "Sequential" and not (isinstance(first, Table) and len(given.args) == 1):
        add(frame, node, owner, Seq(given.args))
    elif not is_none(first):
        add(frame, node, owner, first)


def add(frame: Frame, node: cst.CSTNode, owner: Object, layers: Value) -> None:
    certain = owner.branch is frame.run.branch
    if isinstance(layers, Table):
        for key, layer in layers.entries.items():
            attributes.adopt(owner, str(key), layer, certain=certain)
        if layers.other:
            attributes.adopt(owner, None, layers.other)
        return
    listed = iteration.elements(frame, node, layers)
    for layer in list(listed.items):
        attributes.register(layer)
        if owner.children is not None:
            owner.children.items.append(layer)
    if owner.children is not None:
        owner.children.exact &= certain and listed.exact


def initialise_base(frame: Frame, instance: Instance, given: Arguments) -> None:
    """What `super().__init__(...)` does when it reaches a class outside the project."""
    bases = [name for name in instance.cls.external_bases if name.startswith("torch.nn.")]
    name = next((name for name in bases if name != "torch.nn.Module"), None)
    if name is not None:
        instance.base = Foreign(name, given.args, given.keywords, registered=True)
        if kind_of(instance.base) in CONTAINERS:
            _fill(frame, frame.activation.fragment.root, instance, kind_of(instance.base), given)


def call_base(frame: Frame, node: cst.CSTNode, instance: Instance, given: Arguments) -> Value:
    if instance.children is not None:
        return _chain(frame, node, instance.children, given)
    if instance.base is not None:
        return call_layer(frame, node, instance.base, given)
    return dispatch.call_unseen(frame, node, PLAIN, given)


def _chain(frame: Frame, node: cst.CSTNode, children: Seq, given: Arguments) -> Value:
    value = given.args[0] if given.args else PLAIN
    for layer in list(children.items):
        value = calls.call(frame, node, present(layer), Arguments([value]))
    return value


def call_layer(frame: Frame, node: cst.CSTNode, layer: Foreign, given: Arguments) -> Value:
    layer.called = True
    if layer.children is not None:
        return _chain(frame, node, layer.children, given)
    call = dispatch.record_call(frame, node, f"{layer.name}()", given, layer)
    source, kind = call.argument(0, "input", "query", "src"), kind_of(layer)
    if not kind or not isinstance(source, Tensor):
        return dispatch.call_unseen(frame, node, PLAIN, given)
    source.sure |= kind != "Identity" and kind not in RECURRENT
    result = tensors.consume(call.place, list(call.arguments()))
    if has_weights(layer):
        tensors.meet_the_model(call.place, list(call.arguments()))
        result.on_cpu_since = ()
    if "Embedding" not in kind:
        result.dtype = dtypes.computed_in(call)
    result.signed = "Linear" in kind or "Conv" in kind
    result.floating = has_weights(layer) or "Softmax" in kind
    call.result = _layer_result(layer, kind, source, result)
    if kind in ("LSTM", "GRU") and frame.activation.exporter == "onnx":
        result.shape = _sequence_shape(call, layer, source.shape) or result.shape
    return call.result


def time_axis(layer: Foreign) -> int | None:
    """The axis along which a recurrent layer steps."""
    batch_first = truth(layer.argument(4 + (kind_of(layer) == "RNN"), "batch_first") or FALSE)
    return None if batch_first is None or layer.open_ended else int(batch_first)


def _sequence_shape(call: Call, layer: Foreign, source: Shape) -> Shape | None:
    if time_axis(layer) != 1 or source.rank not in (None, 3) or not source.at(1).roots:
        return None
    return shape_of([source.at(0), Recurrent(source.at(1), call.place), FIXED])


def _layer_result(layer: Foreign, kind: str, source: Tensor, result: Tensor) -> Value:
    if kind == "Identity":
        return source
    shape = _layer_shape(layer, kind, source.shape)
    result.shape, result.sure = shape or result.shape, shape is not None
    if kind == "MultiheadAttention":
        return Seq([result, opaque_tensor()])
    if kind in RECURRENT:
        result.sure = source.sure
        state = Tensor(Shape(Origin.OPAQUE))
        state.shape.place_axis(0, FIXED)
        if kind.endswith("Cell"):
            return Seq([result, result]) if kind == "LSTMCell" else result
        return Seq([result, Seq([state, state]) if kind == "LSTM" else state])
    return Seq([result, result]) if truth(layer.keywords.get("return_indices")) else result


def _layer_shape(layer: Foreign, kind: str, shape: Shape) -> Shape | None:
    if _SAME_SHAPE.fullmatch(kind):
        return shape
    if kind.startswith("Transformer") or kind in ("LayerNorm", "RMSNorm", "MultiheadAttention"):
        shape.at(-1).fix()
        return shape
    if kind == "Linear":
        return reshaping.projected(shape, tensors.fixed_axis(layer.argument(1, "out_features")))
    if kind == "LazyLinear" or kind in RECURRENT:
        return reshaping.projected(shape)
    if kind == "Embedding":
        if shape.rank in (None, 2) and shape.at(1).shape is not None:
            shape.at(1).settled = Varies.YES  # Tokens have no channels.
        return reshaping.embedded(shape)
    if kind == "Flatten":
        start, end = layer.argument(0, "start_dim"), layer.argument(1, "end_dim")
        return reshaping.flattened(shape, integer(start or Const(1)), integer(end or Const(-1)))
    if kind.startswith("Upsampl"):
        return reshaping.interpolated(shape, layer.argument(0, "size"))
    if kind.startswith("Pixel"):
        return reshaping.resized(shape, 2, None)
    if "Norm" in kind:
        ranked = shape.with_rank(int(kind[-2]) + 2) if kind[-2:] in ("2d", "3d") else shape
        ranked.at(1).fix()
        return ranked
    return _spatial_shape(layer, kind, shape) if kind[-2:] in ("1d", "2d", "3d") else None


def _spatial_shape(layer: Foreign, kind: str, shape: Shape) -> Shape:
    rank = reshaping.spatial_rank(kind)
    if "Conv" in kind:
        return reshaping.convolved(shape, rank)
    if "Pad" in kind:
        return with_tail(shape, 0, [])
    size = layer.argument(0, "output_size") if kind.startswith("Adaptive") else None
    return reshaping.resized(shape, rank, size)


def call_module_method(frame: Frame, call: Call, owner: Object, given: Arguments) -> Value | None:
    """None where the method is not one that every module has."""
    name, node = call.short_name, call.place.node
    first, second = call.argument(0, "name", "mode"), given.args[1:2] or [*given.keywords.values()]
    # A trace keeps the mode that it was made in.
    exported = isinstance(owner, Foreign) and owner.name.startswith(("torch.jit.", "torch.export."))
    if name in ("eval", "train") and not exported:
        mode = False if name == "eval" else truth(first or Const(True))
        owner.training = mode if not frame.run.conditional or mode is False else None
    if name in ("double", "float", "half", "to"):
        _recast(call, owner, certain=not frame.run.conditional)
    if name in _RETURN_SELF:
        return owner
    if name in ("register_buffer", "register_parameter"):
        value = second[0] if second else NONE
        if isinstance(tensor := present(value), Tensor):
            tensor.registered = tensor.stored = True
        elif not is_none(value):
            value = Tensor(Shape(Origin.CONSTANT), live=False, registered=True, stored=True)
        attributes.write(frame, node, owner, string(first), value)
    elif name in ("add_module", "register_module") and second:
        attributes.adopt(owner, string(first), second[0], certain=owner.branch is frame.run.branch)
    elif name in ("append", "insert", "extend", "update") and call.args:
        add(frame, node, owner, call.args[-1] if name[0] in "eu" else Seq(call.args[-1:]))
    elif name in ("parameters", "buffers"):
        return Seq([constant_tensor()], exact=False)
    elif name in ("children", "values", "items", "named_children"):
        held = submodules(owner)
        pairs: list[Value] = [Seq([PLAIN, layer]) for layer in held.items]
        return Seq(pairs, held.exact) if name in ("items", "named_children") else held
    else:
        return None
    return NONE


def _recast(call: Call, owner: Object, *, certain: bool) -> None:
    given = [External(f"torch.{call.short_name}"), *call.arguments()]
    if dtype := next(filter(None, map(dtypes.named, given)), None):
        for part in objects_within(owner):
            part.dtype = dtype if certain else None
            for value in part.attributes.values():
                if isinstance(value, Tensor) and value.dtype not in dtypes.INTEGERS:
                    value.dtype = None if value.registered else value.dtype


def submodules(owner: Object) -> Seq:
    if owner.children is not None:
        return owner.children
    values = map(present, owner.attributes.values())
    return Seq([*(value for value in values if isinstance(value, Object | OneOf)), PLAIN], False)
