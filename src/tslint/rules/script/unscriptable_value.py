import re

import libcst as cst

from tslint.analysis.compiling import constants_of
from tslint.analysis.events import AttributeWrite, Call, Compile
from tslint.analysis.source.fragment import walk
from tslint.analysis.source.outline import Assigned, Literal
from tslint.analysis.values import (
    Class,
    Const,
    Device,
    External,
    Function,
    Instance,
    Partial,
    Plain,
    Seq,
    Table,
    Tensor,
    Value,
    is_none,
)
from tslint.catalogue.script import UNSCRIPTABLE_VALUE
from tslint.rules.check import Problem, check
from tslint.rules.file_facts import facts_of
from tslint.rules.script.compiler import is_tensor, locals_of, refusal

_CONSTANTS = frozenset(
    f"{home}.{name}" for home in ("math", "numpy", "torch") for name in ("pi", "e", "inf", "nan")
)
_DTYPE = re.compile(r"torch\.(b?float\d*|u?int\d*|half|double|long|bool)")
_TEST_FOR_NONE = "set it to `None` where it is not wanted, and test it with `is not None`"
# An assignment that the analysis does not follow, but which makes a number or a logger.
_MAKES_DATA = re.compile(r"=\s*(-?\d|(math|np|numpy)\.|[\w.]*get_?[lL]ogger\()")


@check(Compile, dormant=True)
def global_value(event: Compile) -> Problem | None:
    node, activation = event.place.node, event.place.activation
    if not isinstance(node, cst.Name) or activation.function is None:
        return None
    if node.value in ("None", "True", "False") or node.value in locals_of(activation).assigned:
        return None
    if not _is_data(activation.function, node.value, event.value_of(node)):
        return None
    if activation.node and node in walk(activation.node.params):
        return None  # Python works out a default before the compiler sees it.
    return refusal(
        UNSCRIPTABLE_VALUE, event.place, f"a script cannot read the global `{node.value}`"
    )


def _is_data(reader: Function, name: str, value: Value) -> bool:
    """Functions, classes and modules are the globals that a script can use."""
    if isinstance(value, External):
        return value.name in _CONSTANTS or bool(_DTYPE.fullmatch(value.name))
    if isinstance(value, Seq):
        return not any(
            isinstance(item, External | Class) for item in value.items
        )  # For isinstance.
    if isinstance(value, Plain):
        last = reader.module.outline.bindings.get(name, [None])[-1]
        text = (
            reader.module.text_of(last.region) if isinstance(last, Assigned) and last.region else ""
        )
        return isinstance(last, Literal) or bool(_MAKES_DATA.search(text))
    return isinstance(value, Const | Tensor | Table | Device)


@check(Compile, dormant=True)
def attribute_value(event: Compile) -> Problem | None:
    node = event.place.node
    if not isinstance(node, cst.Attribute):
        return None
    owner, name = event.value_of(node.value), node.attr.value
    if (
        not isinstance(owner, Instance)
        or not owner.cls.is_module
        or name in constants_of(owner.cls)
    ):
        return None
    held = owner.attributes.get(name)
    if held is None and _is_class_constant(owner, name):
        message = f"`{name}` belongs to the class, and a script sees only the instance's attributes"
        return refusal(UNSCRIPTABLE_VALUE, event.place, message, "mark it `Final`")
    if held is None and event.place.dormant and _is_set_in_other_configurations(owner, name):
        message = f"this model has no `{name}`, and the branch is compiled though it never runs"
        return refusal(UNSCRIPTABLE_VALUE, event.place, message, _TEST_FOR_NONE)
    kind = held and _untypable(held)
    if not kind:
        return None
    return refusal(UNSCRIPTABLE_VALUE, event.place, f"a script cannot hold `{name}`, {kind}")


def _is_class_constant(owner: Instance, name: str) -> bool:
    defined = next((cls for cls in owner.cls.lineage if name in cls.outline.members), None)
    if defined is None or not _is_all_visible(owner):
        return False
    value = defined.members.get(name)
    set_somewhere = any(
        name in facts_of(cls.module.source).assigned_attributes for cls in owner.cls.lineage
    )
    return isinstance(value, Const | Seq | Table) and not set_somewhere


def _is_set_in_other_configurations(owner: Instance, name: str) -> bool:
    classes = ((facts_of(cls.module.source), cls.outline.name) for cls in owner.cls.lineage)
    return _is_all_visible(owner) and any(name in facts.set_by_class[cls] for facts, cls in classes)


@check(Compile, dormant=True)
def absent_layer(event: Compile) -> Problem | None:
    node = event.place.node
    if not isinstance(node, cst.Call) or not isinstance(node.func, cst.Attribute):
        return None
    if not event.place.dormant or not is_none(event.value_of(node.func)):
        return None
    message = f"`{node.func.attr.value}` is `None`, and the branch is compiled though it never runs"
    return refusal(UNSCRIPTABLE_VALUE, event.place, message, _TEST_FOR_NONE)


def _is_all_visible(owner: Instance) -> bool:
    """Whether the analysis saw every attribute that building the model set."""
    return set(owner.cls.external_bases) == {"torch.nn.Module"} and "*" not in owner.attributes


def _untypable(value: Value) -> str | None:
    if isinstance(value, Function) and value.name == "lambda":
        return "a lambda"
    if isinstance(value, Partial) and (value.keywords or isinstance(value.callee, External)):
        return "a `functools.partial`"
    if isinstance(value, Table):
        kinds = {type(item.value) for item in value.entries.values() if isinstance(item, Const)}
        return "a dict whose values differ in type" if len(kinds - {type(None)}) > 1 else None
    return None


@check(AttributeWrite, dormant=True)
def undeclared_attribute(write: AttributeWrite) -> Problem | None:
    owner, name = write.owner, write.name
    if not isinstance(owner, Instance) or not _is_all_visible(owner) or write.in_place:
        return None
    declared = any(name in cls.outline.fields for cls in owner.cls.lineage)
    if declared or name == "*" or not is_none(write.previous):
        return None
    if write.previous is None:
        message = f"a script cannot add the attribute `{name}`, which `__init__` does not set"
    elif is_tensor(write.value):
        message = f"`{name}` is `None` when the model is scripted, and cannot become a tensor"
    else:
        return None
    cure = f"set it in `__init__`; if to `None`, declare `{name}: Optional[Tensor]` in the class"
    return refusal(UNSCRIPTABLE_VALUE, write.place, message, cure)


@check(Call, "torch.nn.utils.weight_norm", "torch.nn.utils.spectral_norm", phases=("init",))
def normalising_hook(call: Call) -> Problem | None:
    if f"remove_{call.short_name}" in facts_of(call.place.activation.fragment.source).identifiers:
        return None
    message = f"`{call.short_name}` adds a hook that TorchScript cannot compile"
    cure = f"call `torch.nn.utils.remove_{call.short_name}` before scripting"
    return refusal(UNSCRIPTABLE_VALUE, call.place, message, cure)


@check(Call, ".register_forward_hook", ".register_forward_pre_hook", phases=("init",))
def lambda_hook(call: Call) -> Problem | None:
    hook = call.argument(0, "hook")
    if not isinstance(hook, Function) or hook.name != "lambda":
        return None
    message = "TorchScript cannot compile a lambda as a hook"
    return refusal(UNSCRIPTABLE_VALUE, call.place, message, "do the hook's work in `forward`")
