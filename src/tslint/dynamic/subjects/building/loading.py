"""From a model reference to a function that builds the model, with plain words for each failure."""

import ast
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from tslint import locate
from tslint.core.errors import suggestion
from tslint.core.files import display_path
from tslint.dynamic.records import raised
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.specs import Reference
from tslint.dynamic.runtime import machine
from tslint.dynamic.runtime.machine import lacks_cuda
from tslint.dynamic.subjects.building.cloning import clone
from tslint.dynamic.subjects.building.importing import import_file, is_plain_name

Builder = Callable[[], Any]
VARIADIC = frozenset({inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD})


@contextmanager
def step(action: str, cure: str = "") -> Iterator[None]:
    """Turn whatever the project's code raises into the reason why its model is unchecked."""
    try:
        yield
    except (Unchecked, KeyboardInterrupt):
        raise
    except BaseException as error:
        advice = cure_for(error) or cure
        raise Unchecked(f"{action} failed: {explain(error)}{advice and '; '}{advice}") from error


def explain(error: BaseException) -> str:
    what = f"sys.exit({error.code!r})" if isinstance(error, SystemExit) else raised.summary(error)
    stack = [span for span in locate.error_stack(error) if span.path.is_file()]
    return f"{what} ({display_path(stack[0].path)}:{stack[0].line})" if stack else what


def cure_for(error: BaseException) -> str:
    if machine.removed_name_in(error):
        return machine.cure_for_removal(error)
    if isinstance(error, ModuleNotFoundError):
        return f"install `{error.name}`, or add its folder to the `python-path` setting"
    if isinstance(error, SystemExit):
        return "move argument parsing and other script code under `if __name__ == '__main__':`"
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
        return "it ran out of memory, so name a smaller configuration"
    if lacks_cuda(error):
        return "it needs CUDA, so pass `--device cuda`, which is simulated where there is no GPU"
    return ""


def load_module(reference: Reference, root: Path) -> ModuleType:
    path = (root / reference.place).resolve()
    if reference.is_file and not path.is_file():
        raise Unchecked(f"there is no file {path}; give its path from {root}")
    with step(f"importing {reference.place}", "make it importable, or name a file that is"):
        if reference.is_file:
            return import_file(path, root)
        sys.argv = [reference.place]
        if not all(map(is_plain_name, reference.place.split("."))):
            spec = importlib.util.find_spec(reference.place)
            if spec and spec.origin:
                return import_file(Path(spec.origin).resolve(), root)
        return importlib.import_module(reference.place)


def evaluate(expression: str, module: ModuleType) -> Any:
    tree = ast.parse(expression, mode="eval")
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    # Through `getattr`, since a lazy module has nothing in its `__dict__`.
    scope = {name: getattr(module, name) for name in names if hasattr(module, name)}
    try:
        return eval(compile(tree, "<settings>", "eval"), {"torch": torch, "nn": torch.nn, **scope})
    except NameError as error:
        if error.name not in names or error.name in scope:
            raise
        advice = suggestion(error.name, dir(module), "name something that it defines")
        raise Unchecked(f"`{module.__name__}` has no `{error.name}`; {advice}") from None


def is_factory(expression: str, module: ModuleType) -> bool:
    """Whether the expression names a class or function, and not a model or a call."""
    is_call = isinstance(ast.parse(expression, mode="eval").body, ast.Call)
    return not (is_call or isinstance(evaluate(expression, module), torch.nn.Module))


def builder(expression: str, module: ModuleType) -> Builder:
    """A function that gives, on each call, a model that nothing has run yet."""

    def build() -> Any:
        model = evaluate(expression, module)
        is_shared = not isinstance(ast.parse(expression, mode="eval").body, ast.Call)
        if callable(model) and not isinstance(model, torch.nn.Module | torch.jit.ScriptFunction):
            if missing := required_parameters(model):
                call = ", ".join(f"{parameter.name}=..." for parameter in missing)
                raise Unchecked(f"it needs arguments; name the model as `{expression}({call})`")
            model, is_shared = model(), hasattr(model, "cache_info")
        if not isinstance(model, torch.nn.Module):
            raise Unchecked(
                f"`{expression}` gives a {type(model).__name__}, not an nn.Module; "
                "name a module class, an instance, or a function that returns one"
            )
        is_shared = is_shared or any(value is model for value in vars(module).values())
        return clone(model) if is_shared else model

    return build


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return []


def required_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    named = (each for each in parameters_of(function) if each.kind not in VARIADIC)
    return [each for each in named if each.default is each.empty]


def has_own_weights(model: Any) -> bool:
    """Whether the model itself shows that it was trained or loaded."""
    if not isinstance(model, torch.nn.Module):
        return False
    counters = (each for name, each in model.named_buffers() if name.endswith("batches_tracked"))
    is_pretrained = any(vars(module).get("name_or_path") for module in model.modules())
    return is_pretrained or any(not counter.is_meta and bool(counter > 0) for counter in counters)
