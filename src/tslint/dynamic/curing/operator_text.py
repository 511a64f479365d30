"""Writes an entry of the catalogue of replacements as a function for a saved script."""

import ast
from collections.abc import Iterator
from textwrap import indent

import torch

from tslint.catalogue.operators.cures import Cure

REPLACING = '''\
class replacing(torch.overrides.TorchFunctionMode, ContextDecorator):
    """Hands each call of an operator to a replacement, which may decline with NotImplemented."""

    def __init__(self, name, replacement):
        self.name, self.replacement = name, replacement

    def __torch_function__(self, operator, types, args=(), kwargs=None):
        def same(*firsts, **named):
            named = {k: v for k, v in {**(kwargs or {}), **named}.items() if v is not ...}
            return operator(*firsts, *args[len(firsts) :], **named)

        if operator.__name__ != self.name:
            return same()
        try:
            inspect.signature(self.replacement).bind(same, *args, **kwargs or {})
        except TypeError:
            return same()
        result = self.replacement(same, *args, **kwargs or {})
        return same() if result is NotImplemented else result'''
VARIES = '''\
def varies(value):
    """Whether a number, or an axis of a tensor, is a size that the exporter has left open."""
    if isinstance(value, (tuple, list, torch.Tensor)):
        return any(map(varies, getattr(value, "shape", value)))
    return isinstance(value, (torch.SymInt, torch.SymFloat))'''
IMPORTS = frozenset({"import inspect", "from contextlib import ContextDecorator"})


def definition(cure: Cure, operator: str, name: str) -> str:
    """A function that declines each call which the entry is not for."""
    code = cure.code or ""
    lines = code.splitlines() if "\n" in code else [f"return {code}"]
    if cure.gives not in (None, "pair") and (kind := getattr(torch.return_types, operator, None)):
        result = lines.pop().removeprefix("return ")
        lines.append(f"{cure.gives} = {result}")
        fields = (each if each == cure.gives else "None" for each in kind.__match_args__)
        lines.append(f"return torch.return_types.{operator}([{', '.join(fields)}])")
    tests = list(conditions(cure))
    if cure.varies:
        tests.append(f"varies([{', '.join(cure.varies)}])")
    test = ast.unparse(ast.parse(f"not ({' and '.join(tests)})"))
    start = len((ast.get_docstring(ast.parse(code), clean=False) or "").splitlines())
    lines[start:start] = [f"if {test}:", "    return NotImplemented"] * bool(tests)
    body = indent("\n".join(lines), "    ")
    return f"def {name}(same, {parameters(cure)}):\n{body}"


def parameters(cure: Cure) -> str:
    texts: list[str] = []
    for name, default in cure.parameters.items():
        is_after_default = any("=" in each for each in texts)
        texts.append(f"{name}={default}" if default or is_after_default else name)
    return ", ".join([*texts, *["*rest", "**others"] * cure.repeats_the_call])


def conditions(cure: Cure) -> Iterator[str]:
    """Tests that a call is one which the entry is for, and that no argument would be lost."""
    defaults = cure.parameters
    first = "input" if "input" in defaults else next(iter(defaults))
    for name, values in cure.when.items():
        if name == "dtype" and None not in values:
            yield f"{first}.dtype in [{', '.join(f'torch.{each}' for each in values)}]"
        elif name == "rank":
            yield f"{first}.dim() in {list(values)}"
        elif name in defaults:
            yield f"{name} in {list(values)}"
    for name, default in defaults.items():
        if default and cure.would_lose(name):
            yield f"{name} {'is' if default in ('None', 'True', 'False') else '=='} {default}"
