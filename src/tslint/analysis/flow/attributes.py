"""Reads and writes of attributes, and the record of state that they leave."""

import dataclasses
from functools import lru_cache

import libcst as cst

from tslint.analysis.events import AttributeWrite, DataAccess
from tslint.analysis.flow import calls, expressions, names
from tslint.analysis.flow.state import Arguments, Frame
from tslint.analysis.joining import join, join_all
from tslint.analysis.library import layers, tensors
from tslint.analysis.library.naming import canonical
from tslint.analysis.library.vocabulary import TENSOR_METHODS
from tslint.analysis.values import (
    FALSE,
    PLAIN,
    UNKNOWN,
    Class,
    Const,
    Device,
    External,
    Foreign,
    Function,
    Instance,
    Maybe,
    Method,
    Namespace,
    Object,
    OneOf,
    Partial,
    Plain,
    Seq,
    Super,
    Tensor,
    Value,
    constant_tensor,
    present,
)

_PROPERTIES = frozenset(("property", "functools.cached_property"))
_WEIGHTS = frozenset(("weight", "bias", "running_mean", "running_var"))
_UNSEEN_LAYERS = "*"


def evaluate_attribute(frame: Frame, node: cst.Attribute) -> Value:
    owner = expressions.operand(frame, node.value)
    if type(owner) is Tensor and frame.run.events:
        last = frame.run.events[-1]
        if type(last) is DataAccess and last.place.node is node.value:
            last.then = node.attr.value
    return read(frame, node, owner, node.attr.value)


def read(frame: Frame, node: cst.CSTNode, owner: Value, name: str) -> Value:
    if type(owner) is External:
        return _external_member(owner.name, name)
    if type(owner) is Tensor:
        return tensors.attribute(frame, node, owner, name)
    if name == "training" and frame.in_forward:
        return FALSE
    if isinstance(owner, Object):
        return _of_object(frame, node, owner, name)
    if isinstance(owner, Namespace):
        return names.member_of(frame.run, owner.module, name)
    if isinstance(owner, Super):
        return _of_super(frame, node, owner, name)
    if isinstance(owner, Class):
        return _of_class(frame, owner, name)
    if isinstance(owner, OneOf):
        return join_all(read(frame, node, option, name) for option in owner.options)
    if isinstance(owner, Plain):
        stand_in = _only_definer(frame, node, name) if _is_own_attribute(frame, node) else None
        if stand_in is not None:
            return _of_object(frame, node, stand_in, name)
        return _unseen(frame, node, name, owner)
    if owner is UNKNOWN:
        return Device("captured", frame.place(node)) if name == "device" else UNKNOWN
    return PLAIN if isinstance(owner, Device | Function | Partial) else Method(owner, name)


@lru_cache(maxsize=4096)
def _external_member(owner: str, name: str) -> External:
    return External(canonical(f"{owner}.{name}"))


def _is_own_attribute(frame: Frame, node: cst.CSTNode) -> bool:
    """Whether this is `self.part.name`."""
    part = node.value if type(node) is cst.Attribute and frame.in_forward else None
    if type(part) is not cst.Attribute or type(part.value) is not cst.Name:
        return False
    return isinstance(frame.variables.get(part.value.value), Instance)


def _only_definer(frame: Frame, node: cst.CSTNode, name: str) -> Instance | None:
    """For a part that was passed in, the one class in the file that has such a method."""
    run, module = frame.run, frame.module
    definers = [outline for outline in module.outline.classes if name in outline.members]
    if len(definers) != 1 or name in layers.MODULE_METHODS or name in TENSOR_METHODS:
        return None
    cls, current = names.class_of(run, module, definers[0]), frame.activation.owner
    if (current and cls in current.lineage) or not cls.is_module:
        return None
    if cls not in run.stand_ins:
        builder = dataclasses.replace(frame.activation, phase="init")
        outside = Frame(run, module, builder, {})
        given = Arguments([], open_keywords=True)
        run.stand_ins[cls] = calls.instantiate(outside, node, cls, given)
    return run.stand_ins[cls]


def _unseen(frame: Frame, node: cst.CSTNode, name: str, otherwise: Value = PLAIN) -> Value:
    """An attribute of an object whose source is not at hand."""
    if name == "device":
        return Device("chosen", frame.place(node))
    if name in _WEIGHTS:
        return Maybe(constant_tensor()) if name == "bias" else constant_tensor()
    return otherwise


def _of_object(frame: Frame, node: cst.CSTNode, owner: Object, name: str) -> Value:
    value = owner.attributes.get(name)
    if value is None and isinstance(owner, Instance):
        value = names.class_member(frame.run, owner.cls.lineage, name)
        if isinstance(value, Function):
            return _bind(frame, node, value, owner)
    if value is None:
        if name in layers.MODULE_METHODS or isinstance(owner, Foreign):
            return _unseen(frame, node, name, Method(owner, name))
        value = _unseen(frame, node, name)
    elif value is PLAIN and name == "device":
        value = Device("chosen", frame.place(node))
    if frame.in_forward and isinstance(owner, Instance):
        return _track_read(frame, node, owner, name, value)
    return value


def _track_read(frame: Frame, node: cst.CSTNode, owner: Instance, name: str, value: Value) -> Value:
    run, key = frame.run, (owner, name)
    rebound = any(name in cls.module.outline.rebound_attributes for cls in owner.cls.lineage)
    run.attribute_log.append(key)
    if rebound or not isinstance(value, Object | OneOf):
        run.attribute_reads.setdefault(key, []).append(frame.place(node))
        if key not in run.written:
            run.read_stale.add(key)
            if rebound and type(value) is Const and value.value not in ("cuda", "cpu"):
                return PLAIN
            if rebound and type(value) is Seq and not value.items:
                return Seq([PLAIN], exact=False, kind=value.kind)
    return value


def _bind(frame: Frame, node: cst.CSTNode, function: Function, owner: Instance) -> Value:
    if not function.decorators:
        return Partial(function, [owner], {})
    if function.decorators & _PROPERTIES:
        return calls.call(frame, node, function, Arguments([owner]))
    if "staticmethod" in function.decorators:
        return function
    return Partial(function, [owner.cls if "classmethod" in function.decorators else owner], {})


def _of_super(frame: Frame, node: cst.CSTNode, view: Super, name: str) -> Value:
    lineage = view.instance.cls.lineage
    later = lineage[lineage.index(view.after) + 1 :] if view.after in lineage else []
    member = names.class_member(frame.run, later, name)
    if isinstance(member, Function):
        return _bind(frame, node, member, view.instance)
    return member or Method(view, name)


def _of_class(frame: Frame, cls: Class, name: str) -> Value:
    member = names.class_member(frame.run, cls.lineage, name)
    if isinstance(member, Function) and "classmethod" in member.decorators:
        return Partial(member, [cls], {})
    if any(base.startswith("enum.") for base in cls.external_bases):
        return PLAIN
    if member is None and name == "apply" and "torch.autograd.Function" in cls.external_bases:
        return Method(cls, name)
    return member or PLAIN


def unseen_layer(owner: Object) -> Value:
    """Any of the attributes that were set under a computed name."""
    return join(owner.attributes.get(_UNSEEN_LAYERS, PLAIN), PLAIN)


def write(
    frame: Frame,
    node: cst.CSTNode,
    owner: Value,
    name: str | None,
    value: Value,
    *,
    in_place: bool = False,
) -> None:
    if isinstance(owner, Tensor) and name == "data" and frame.in_forward:
        frame.record(DataAccess(frame.place(node), owner, value))
    if not isinstance(owner, Object):
        return
    if isinstance(owner, Foreign) or (isinstance(owner, Instance) and owner.cls.is_module):
        register(value)
    name = name or _UNSEEN_LAYERS
    certain = owner.branch is frame.run.branch and name != _UNSEEN_LAYERS
    if frame.in_forward and not frame.run.conditional:
        certain = True
    stored = value if certain else join(owner.attributes.get(name, value), value)
    event = AttributeWrite(frame.place(node), owner, name, value, in_place, accumulates=in_place)
    _record_write(frame, event)
    owner.attributes[name] = stored
    if frame.in_forward:
        frame.run.written.add((owner, name))
    elif name == "training":
        owner.training = None


def _record_write(frame: Frame, event: AttributeWrite) -> None:
    """In `forward`, the event also gets what this call has done with the attribute so far."""
    run, key = frame.run, (event.owner, event.name)
    if frame.in_forward:
        event.stale, event.reads = key in run.read_stale, run.attribute_reads.setdefault(key, [])
        event.previous = event.owner.attributes.get(event.name)
        event.to_buffer = isinstance(event.previous, Tensor) and event.previous.registered
        run.writes.append(event)
    if frame.in_forward or not isinstance(event.value, Plain | Const):
        frame.record(event)


def note_mutation(
    frame: Frame, container: cst.CSTNode, value: Value, *, accumulates: bool = False
) -> None:
    """Record a change to the list, dict or tensor that an attribute holds."""
    match container:
        case cst.Attribute(value=cst.Name() as holder, attr=name) if frame.in_forward:
            owner = expressions.operand(frame, holder)
            if isinstance(owner, Instance):
                event = AttributeWrite(frame.place(container), owner, name.value, value)
                event.in_place, event.accumulates = True, accumulates
                _record_write(frame, event)


def register(value: Value) -> None:
    value = present(value)
    for option in value.options if isinstance(value, OneOf) else (value,):
        if isinstance(option, Object):
            option.registered = True


def adopt(container: Object, name: str | None, layer: Value, *, certain: bool = False) -> None:
    """Add a layer to a module or a container of modules."""
    register(layer)
    key = name or _UNSEEN_LAYERS
    container.attributes[key] = join(container.attributes.get(key, layer), layer)
    if container.children is not None:
        container.children.items.append(layer)
        container.children.exact &= certain
