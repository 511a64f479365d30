"""One name for each thing that libraries offer under several."""

import math
import random
from functools import cache

from tslint.analysis.library.vocabulary import FUNCTIONAL, TENSOR_METHODS, TORCH_FUNCTIONS
from tslint.core.torchscript_names import HOMES

_PREFIXES = (
    ("builtins.", ""),
    ("torch.nn.parameter.", "torch.nn."),
    ("torch.nn.functional.torch.", "torch."),
    ("torch.autograd.function.", "torch.autograd."),
    ("torch.autograd.variable.", "torch.autograd."),
    *((f"{home}.", "torch.jit.") for home in dict.fromkeys(HOMES.values())),
    ("torch.functional.F.", "torch.nn.functional."),
    ("typing_extensions.", "typing."),
)
_MODULE_BASES = ("PreTrainedModel", "LightningModule", "ModelMixin", "ScriptModule", "GraphModule")
_NOT_MODULES = ("torch.autograd.", "torch.nn.Parameter", "typing.", "abc.", "enum.", "collections.")
# The names under which "batteries included" packages pass these modules on.
_CONVENTIONS = {
    "torch": "torch",
    "nn": "torch.nn",
    "F": "torch.nn.functional",
    "np": "numpy",
    "math": "math",
}
_NUMPY_NAMES = frozenset("arange array asarray ceil floor indices linspace prod sqrt".split())
_STANDARD = {"math": math, "random": random}


@cache
def canonical(name: str) -> str:
    if name.startswith("torch.nn.modules.") and name.rpartition(".")[2].lstrip("_")[:1].isupper():
        return f"torch.nn.{name.rpartition('.')[2]}"
    for prefix, replacement in _PREFIXES:
        if name.startswith(prefix):
            return replacement + name.removeprefix(prefix)
    return name


def star_import(module: str, name: str) -> str | None:
    """What `name` means after `from module import *`, for a module outside the project."""
    if module == "torch":
        provides = name in TORCH_FUNCTIONS or (name in TENSOR_METHODS and name not in _SHADOWED)
        provides |= name.endswith("Tensor") or name in ("Size", "device", "no_grad")
    elif module in ("torch.nn", "torch.nn.modules"):
        provides = name[:1].isupper() and len(name) > 2 and name != "Tensor"
        provides &= not name.endswith(("Error", "Exception", "Tensor"))
    elif module == "torch.nn.functional":
        provides = name in FUNCTIONAL
    elif module == "numpy":
        provides = name in _NUMPY_NAMES
    elif module in _STANDARD:
        provides = hasattr(_STANDARD[module], name)
    else:
        provides = False
    return canonical(f"{module}.{name}") if provides else _CONVENTIONS.get(name)


# Tensor methods that `from torch import *` does not bring in over the builtins.
_SHADOWED = frozenset(("int", "float", "bool", "type", "size", "dim", "item"))


def is_module_base(name: str, has_forward: bool) -> bool:
    if name.startswith(_NOT_MODULES) or "." not in name:
        return False
    return name.startswith("torch.nn.") or name.endswith(_MODULE_BASES) or has_forward
