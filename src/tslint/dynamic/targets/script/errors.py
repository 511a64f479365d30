"""Turns what `torch.jit.script` raises into one fault at the line to change."""

import ast
import dataclasses
import inspect
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import torch

from tslint.catalogue import script as rules
from tslint.catalogue.trace import PYTHON_AUTOGRAD_FUNCTION
from tslint.core.finding import Span
from tslint.core.patching import patched
from tslint.core.rule import Rule
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.executed import executed_lines
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.records.results import Fault
from tslint.internals import torchscript
from tslint.locate import (
    all_nodes,
    current_sites,
    is_user_file,
    last_name,
    resolved,
    source_line,
    span_at,
    span_of,
    text_stack,
)

_FRAME = re.compile(r'^ *File "', re.MULTILINE)
_ATTRIBUTE = re.compile(r"in attribute '\w+\.(\w+)'|Could not cast attribute '(\w+)'")
_FOREIGN = re.compile(r'(?s).*?File "(?P<path>[^"]+)".*?\'(?P<name>[\w.]+)\' is being compiled')
_CLUTTER = re.compile(
    r" \(of Python compilation unit at: \w+\)| at 0x\w+|__torch__\.|: Unable to cast.*"
)
_SIGNATURE = re.compile(r"[\w:.]+\(.*\) -> ")
_BOILERPLATE = ("The following variants", "The original call", "Traceback of", "Here are some")

_UNTYPED = re.compile(r"(\w+)\([^\n]*\) -> [^\n]*\n[^\n]*\n\s*Inferred '(\w+)' to be of type")

_RULES = {
    r"\(inferred\)": rules.UNTYPED_PARAMETER,
    r"Python builtin|Unknown builtin op": rules.UNSCRIPTABLE_CALL,
    r"python value of type|^Module '\w+' has no(?!.*type: 'numpy)": rules.UNSCRIPTABLE_VALUE,
    r"statically infer the expected size|cannot be used as a tuple": rules.UNKNOWN_LENGTH,
    r"Wrong type for attribute|previously had type|^Type mismatch": rules.CONFLICTING_TYPE,
}
_UNCONVERTED = re.compile(r".* attribute '(\w+)' \(This .* Python type: '([\w.]+)'")
_USE_TORCH = "use torch operators and `NamedTuple`s, or compute the value in `__init__`"
_HELP = {
    r"numpy\.\w+' object in attribute": "pass Python numbers to the layer: `int(n)`, `math.prod`",
    r"Inferred '(\w+)' to be of type 'Tensor'": r"annotate `\1`, or it is taken for a tensor",
    r"Tensor \(inferred\)": "annotate the parameter, or it is taken for a tensor",
    r"closed over global": "pass the value as an argument, or keep it in an attribute",
    r"failed to convert Python type": "keep tensors, numbers, strings or modules in attributes",
    r"Module '\w+' has no attribute '(\w+)' *:": r"set `self.\1` in `__init__`, not in the class",
    r"Could not export Python function": "use plain operators in place of the Python call",
    r"Unsupported value kind: Tensor": "annotate a default of `None` as `Optional[Tensor]`",
    r"Could not cast attribute": "annotate the parameters of the attribute's `__init__`",
    r"'scale_factor' but instead found type 'int'": "write the factor as a float, such as `2.0`",
}


class _Reading(NamedTuple):
    """Where a compiler's error belongs. Without a message or a rule, its own text decides."""

    stack: Sequence[Span] = ()
    message: str | None = None
    rule: Rule | None = None


def compile_fault(bench: Bench, error: BaseException) -> Fault:
    text = str(error)
    said, found = _short_cause(text) or type(error).__name__, _read(bench, error)
    fitting = (rule for pattern, rule in _RULES.items() if re.search(pattern, _cause(text)))
    rule = found.rule or next(fitting, rules.SCRIPT_FAILURE)
    advice = _help(text) or (_USE_TORCH if found.rule is rules.UNSCRIPTABLE_CALL else None)
    if rule is PYTHON_AUTOGRAD_FUNCTION:
        advice = None
    elif isinstance(error, torch.jit.frontend.NotSupportedError):
        rule = rules.UNSCRIPTABLE_SYNTAX
    message = f"TorchScript refuses this: {found.message or said}"
    proof = f"the TorchScript compiler raises {type(error).__name__}: {said}"
    return fault_at(bench, rule, found.stack, message, proof, help=advice)


def _read(bench: Bench, error: BaseException) -> _Reading:
    text = str(error)
    if not (stack := text_stack(text)):
        return _placed(bench, error)
    if _is_autograd_function(text):
        message = "an autograd function runs Python code, which a saved model cannot hold"
        return _Reading(stack, message, PYTHON_AUTOGRAD_FUNCTION)
    if (foreign := _FOREIGN.match(text)) and not is_user_file(foreign["path"]):
        message = f"it cannot compile `{foreign['name']}` ({_short_cause(text)})"
        return _Reading(stack, message, rules.UNSCRIPTABLE_CALL)
    untyped = _UNTYPED.search(text)
    return _Reading((*_parameter(bench, untyped[1], untyped[2]), *stack) if untyped else stack)


def _parameter(bench: Bench, function: str, name: str) -> list[Span]:
    """The parameter that lacks an annotation. The compiler points only at the call."""
    ran = executed_lines(bench)
    return [
        span_of(path, parameter)
        for path in dict.fromkeys(path for path, _ in ran)
        for node in all_nodes(path)
        if isinstance(node, ast.FunctionDef) and node.name == function
        if any((path, statement.lineno) in ran for statement in node.body)
        for parameter in node.args.args
        if parameter.arg == name and parameter.annotation is None
    ][:1]


def _is_autograd_function(text: str) -> bool:
    stack = text_stack(text)
    # Since torch 2.16 the compiler stops earlier, within the class that the function derives from.
    is_within = "autograd/function.py" in text.replace("\\", "/")
    unsaved = is_within or "Python function call" in text or "apply" in _short_cause(text)
    return unsaved and bool(stack) and ".apply(" in source_line(stack[0].path, stack[0].line)


def _cause(text: str) -> str:
    """The cause, out of a message that may list every overload and quote the source."""
    lines = (line.strip(" :") for line in _FRAME.split(text)[0].splitlines())
    said = [
        line
        for line in lines
        if line and not _SIGNATURE.match(line) and not line.startswith(_BOILERPLATE)
    ]
    if len(said) > 1 and said[0].startswith("Arguments for call are not valid"):
        return f"no overload takes these arguments. {said[1].rstrip('.')}"
    return _CLUTTER.sub("", "".join(said[:1]))


def _short_cause(text: str) -> str:
    cause = _cause(text)
    if held := _UNCONVERTED.match(cause):
        return f"attribute `{held[1]}` holds a `{held[2]}`, which has no TorchScript type"
    later_sentence = r"(?<=[\w')])(?<!these arguments)\. (?=[A-Z])(?!Expected)"
    return re.split(later_sentence, cause)[0].rstrip(". :")


def _help(text: str) -> str | None:
    found = ((re.search(pattern, text), advice) for pattern, advice in _HELP.items())
    return next((match.expand(advice) for match, advice in found if match), None)


def _placed(bench: Bench, error: BaseException) -> _Reading:
    """Place an error that names no line, by what the compiler was working on."""
    attribute, foreign = _ATTRIBUTE.search(str(error)), None
    for subject in torchscript.being_compiled(error):
        is_module = isinstance(subject, torch.nn.Module)
        if is_module and attribute:
            stack = _assignment(bench, type(subject), attribute[1] or attribute[2], subject)
            if stack:
                return _Reading(stack)
        if "Unsupported value kind" in str(error) and (found := _untyped_default(subject)):
            return found
        nodes = _source_nodes(type(subject) if is_module else subject)
        if not nodes or dataclasses.is_dataclass(subject):
            foreign = getattr(subject, "__name__", foreign)
            continue
        if use := next((span for node, span in nodes if last_name(node) == foreign), None):
            return _Reading([use], f"it cannot compile `{foreign}`", rules.UNSCRIPTABLE_CALL)
        return _Reading([span_at(nodes[0][1].path, nodes[0][1].line)])
    return _Reading()


def _untyped_default(subject: Any) -> _Reading | None:
    """A `None` default with no annotation, which the compiler trips over in a call without it."""
    is_module = isinstance(subject, torch.nn.Module)
    for definition in dict.fromkeys(map(type, subject.modules())) if is_module else [subject]:
        for node, span in _source_nodes(definition):
            compiled = isinstance(node, ast.FunctionDef) and node.name != "__init__"
            if compiled and (name := _bare_none_default(node)):
                message = f"`{name}` defaults to `None` but has no annotation"
                return _Reading([span_at(span.path, span.line)], message, rules.UNTYPED_PARAMETER)
    return None


def _bare_none_default(function: Any) -> str | None:
    pairs = zip(reversed(function.args.args), reversed(function.args.defaults), strict=False)
    for argument, default in pairs:
        if argument.annotation is None and getattr(default, "value", ...) is None:
            return str(argument.arg)
    return None


def _source_nodes(definition: Any) -> list[tuple[ast.AST, Span]]:
    """Every node of a function or class of the user's, with those of its base classes."""
    nodes: list[tuple[ast.AST, Span]] = []
    for part in getattr(definition, "__mro__", (definition,)):
        with suppress(OSError, TypeError):
            path = resolved(inspect.getfile(part))
            lines, first = inspect.getsourcelines(part)
            if is_user_file(path):
                inside = (n for n in all_nodes(path) if first <= n.lineno < first + len(lines))
                nodes += [(node, span_of(path, node)) for node in inside]
    return nodes


def _assignment(bench: Bench, owner: type, name: str, module: Any) -> tuple[Span, ...]:
    """Build the model again, to see which line gave a module this attribute."""
    wanted = _types(getattr(module, name, None))
    stacks = []
    assign = torch.nn.Module.__setattr__

    def watch(self: torch.nn.Module, key: str, value: Any) -> None:
        if type(self) is owner and key == name and _types(value) == wanted:
            stacks.append(tuple(site.span for site in current_sites()))
        assign(self, key, value)

    with patched(torch.nn.Module, "__setattr__", watch), bench.running():
        bench.subject.build()
    return next(iter(stacks), ())


def _types(value: Any) -> object:
    return [*map(_types, value)] if isinstance(value, tuple | list) else type(value).__name__
