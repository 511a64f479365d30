import libcst as cst

from tslint.analysis.events import Compile
from tslint.analysis.values import Class, External, Method, Seq, Super, Tensor, Value
from tslint.catalogue.script import UNSCRIPTABLE_CALL
from tslint.rules.check import Problem, check
from tslint.rules.phrases import quote
from tslint.rules.script.compiler import is_layer, is_tensor, refusal

_IN_INIT = "compute it in `__init__`, and keep it in an attribute"
_IN_LOOP = "write the loop out"


def _each(names: str, cure: str | None, prefix: str = "") -> dict[str, str | None]:
    return {prefix + name: cure for name in names.split()}


_FUNCTIONS = {
    **_each("map filter math.prod functools.reduce", _IN_LOOP),
    **_each("next iter", "name the layer or weight that is meant"),
    **_each("reversed", "slice with `[::-1]`"),
    **_each("callable eval frozenset issubclass repr set setattr vars", None),
    **_each("cbrt comb dist exp2 fsum hypot isclose isqrt lcm log2 perm trunc", None, "math."),
    **_each("finfo iinfo from_numpy get_default_dtype Tensor", _IN_INIT, "torch."),
    **_each("is_tensor", "write `isinstance(x, torch.Tensor)`", "torch."),
    **_each("inference_mode set_grad_enabled", "use `torch.no_grad()`", "torch."),
    **_each(
        "asarray vmap sym_float sym_int sym_max sym_min onnx.is_in_onnx_export", None, "torch."
    ),
    "torch.autograd.Variable": "use the tensor itself",
    "torch.compiler.is_exporting": "ask `torch.compiler.is_compiling()`",
    "torch.utils.checkpoint.checkpoint": None,
    "torch.utils.checkpoint.checkpoint_sequential": None,
}
_PACKAGES = (
    *(f"{name}." for name in ("numpy", "scipy", "cv2", "einops", "random", "time", "logging")),
    *(f"{name}." for name in ("copy", "functools", "itertools", "operator", "torch.distributions")),
)
_METHODS = {
    "bool": "write `.to(torch.bool)`",
    "bfloat16": "write `.to(torch.bfloat16)`",
    "nelement": "write `.numel()`",
    "ndimension": "write `.dim()`",
    "unique": "write `torch.unique(x)`",
    **_each("new new_tensor", "use `new_full` and the like, or a buffer"),
    **_each("apply_ as_subclass cfloat data_ptr numpy register_hook storage untyped_storage", None),
}
_FACTORIES = _each("zeros ones empty full rand randn arange eye", None, "torch.")
_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


@check(Compile, dormant=True)
def unscriptable_call(event: Compile) -> Problem | None:
    node = event.place.node
    if not isinstance(node, cst.Call):
        return None
    refused = _function(event, node) or _method(event, node) or _keyword(event, node)
    if refused is None:
        return None
    message = f"TorchScript cannot compile {refused[0]}"
    return refusal(UNSCRIPTABLE_CALL, event.place, message, refused[1])


def _function(event: Compile, node: cst.Call) -> tuple[str, str | None] | None:
    callee, written = event.value_of(node.func), quote(event.place, node.func)
    builds = isinstance(callee, Class) or (isinstance(callee, External) and "." in callee.name)
    if builds and is_layer(event.value_of(node)):
        return f"{written}, a layer that is built while the model runs", "build it in `__init__`"
    if not isinstance(callee, External):
        return None
    given = [argument.value for argument in node.args]
    if callee.name == "getattr" and given[1:] and not isinstance(given[1], cst.SimpleString):
        return "`getattr` with a computed name", "loop over an `nn.ModuleList`"
    if callee.name == "sum" and given and _holds_tensors(event.value_of(given[0])):
        return "`sum` of tensors", "write `torch.stack(tensors).sum(0)`"
    if callee.name in _FUNCTIONS or callee.name.startswith(_PACKAGES):
        return written, _FUNCTIONS.get(callee.name)
    return None


def _holds_tensors(value: Value) -> bool:
    return isinstance(value, Seq) and any(map(is_tensor, value.items))


def _method(event: Compile, node: cst.Call) -> tuple[str, str | None] | None:
    if not isinstance(node.func, cst.Attribute):
        return None
    receiver, name = event.value_of(node.func.value), node.func.attr.value
    if isinstance(receiver, Super) and receiver.instance.cls.is_module and name != "__init__":
        return "a call through `super()`", "give the base's code a method with a name of its own"
    if isinstance(receiver, Tensor) and name in _METHODS:
        return f"`.{name}()` of a tensor", _METHODS[name]
    return None


def _keyword(event: Compile, node: cst.Call) -> tuple[str, str | None] | None:
    callee = event.value_of(node.func)
    of_torch = isinstance(callee, External) and callee.name.startswith("torch.")
    of_tensor = isinstance(node.func, cst.Attribute) and is_tensor(event.value_of(node.func.value))
    keywords = [argument.keyword.value for argument in node.args if argument.keyword]
    for name in keywords if of_torch or of_tensor else ():
        if name in _NUMPY_KEYWORDS:
            return f"NumPy's keyword `{name}`", f"write `{_NUMPY_KEYWORDS[name]}`"
    if isinstance(callee, External) and callee.name in _FACTORIES and "requires_grad" in keywords:
        return "`requires_grad=` of a factory", "leave it out"
    is_norm = of_tensor and isinstance(callee, Method) and callee.name == "norm"
    if is_norm and "dim" in keywords and "p" not in keywords and node.args[0].keyword:
        return "`.norm()` with `dim` but no `p`", "add `p=2`"
    return None
