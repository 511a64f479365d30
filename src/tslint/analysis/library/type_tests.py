"""What `isinstance` answers, where the source decides it."""

from tslint.analysis.events import Call
from tslint.analysis.flow.state import Frame
from tslint.analysis.values import (
    PLAIN,
    Class,
    Const,
    External,
    Instance,
    Seq,
    Size,
    Sizes,
    Table,
    Tensor,
    Value,
    leaves,
)

_SEQUENCES = frozenset(("Sequence", "Iterable", "Collection", "Sized"))
_NEVER_EXPORTED = frozenset(("ndarray", "Image", "Proxy", "str", "Path"))
_DECIDABLE = _SEQUENCES.union(
    ("Tensor", "Proxy", "int", "float", "bool", "str", "list", "tuple", "dict", "Size", "Mapping")
)


def class_names(classes: Value | None) -> set[str]:
    """The last part of each name; `?` for a class that is not a library's."""
    return {
        leaf.name.rpartition(".")[2] if isinstance(leaf, External) else "?"
        for leaf in leaves(classes)
    }


def isinstance_result(frame: Frame, call: Call) -> Value:
    value, classes = call.argument(0), call.argument(1)
    frame.run.mode_queries += 1
    if isinstance(value, Instance):
        own = [leaf for leaf in leaves(classes) if isinstance(leaf, Class)]
        if any(cls in value.cls.lineage for cls in own):
            return Const(True)
        return Const(False) if own and len(own) == len(list(leaves(classes))) else PLAIN
    return _answer(frame, value, class_names(classes))


def is_tensor_result(frame: Frame, call: Call) -> Value:
    frame.run.mode_queries += 1
    return _answer(frame, call.argument(0), {"Tensor"})


def _answer(frame: Frame, value: Value | None, asked: set[str]) -> Value:
    if isinstance(value, Tensor) and asked <= _NEVER_EXPORTED:
        return Const(False)
    if isinstance(value, Tensor) and not value.certain:
        value.polymorphic = True
        return PLAIN
    own = _own_names(frame, value)
    if own and own & asked:
        return Const(True)
    return Const(False) if own and asked <= _DECIDABLE | _NEVER_EXPORTED else PLAIN


def _own_names(frame: Frame, value: Value | None) -> set[str] | None:
    if isinstance(value, Size):
        return {"trace": {"Tensor"}, "script": {"int"}}.get(frame.activation.exporter, {"SymInt"})
    if isinstance(value, Tensor):
        return {"Tensor"}
    if isinstance(value, Const):
        names = {cls.__name__ for cls in type(value.value).__mro__}
        return names | _SEQUENCES if isinstance(value.value, str) else names
    if isinstance(value, Seq | Sizes):
        return {"list", "tuple", "Size", *_SEQUENCES}
    return {"dict", "Mapping", "Iterable"} if isinstance(value, Table) else None
