"""NumPy code on sizes or values, which runs as it is on arrays that stand for a graph's tensors."""

import ast
import re

from tslint.rules.ast_calls import called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.draft import Draft, require
from tslint.rules.rewrites.exported_numbers import NumberForms
from tslint.rules.rewrites.syntax_tree import Function, Syntax, start

_MAKES = re.compile(r"numpy\.(array|asarray|arange|linspace|zeros|ones|empty|full|eye|identity)")
_TAKES = re.compile(r"torch\.(from_numpy|tensor|as_tensor|(Float|Double|Long|Int|Bool)?Tensor)")
# NumPy hands its other functions to `Array`, so only the calls at either end need this helper.
_NUMPY = '''def {name}(function, *args, **options):
    """Makes an array, or a tensor of one. While exporting, one that varies stays in the graph."""
    if not {torch}.compiler.is_exporting():
        return function(*args, **options)
    import numpy
    from torch import _numpy as twin

    symbols = {torch}.SymInt, {torch}.SymFloat

    def mapped(change, value):
        if isinstance(value, dict):
            return {{key: mapped(change, each) for key, each in value.items()}}
        if isinstance(value, (list, tuple)):
            return (list if isinstance(value, list) else tuple)(mapped(change, n) for n in value)
        return change(value)

    def varies(value):
        if isinstance(value, (list, tuple)):
            return any(map(varies, value))
        return isinstance(value, (*symbols, {torch}.Tensor)) or hasattr(value, "in_graph")

    def inner(value):
        if isinstance(value, numpy.ndarray | numpy.generic):
            return twin.asarray({torch}.from_numpy(numpy.array(value)))
        if isinstance(value, numpy.dtype) or numpy.generic in getattr(value, "__mro__", ()):
            return numpy.dtype(value).name
        return getattr(value, "in_graph", value)

    def number(value):
        is_single = hasattr(value, "in_graph") and not value.ndim
        return value.in_graph.item() if is_single else value

    def tensor(value):
        if isinstance(value, (list, tuple)) and varies(value):
            return twin.stack([twin.asarray(tensor(each)) for each in value]).tensor
        if isinstance(value, symbols):
            dtype = {torch}.int64 if isinstance(value, symbols[0]) else {torch}.float64
            return {torch}.scalar_tensor(value, dtype=dtype)
        return twin.asarray(inner(value)).tensor

    def weak(value, dtype):  # A Python number takes the array's dtype, if that can hold it.
        if type(value) not in (int, float, *symbols):
            return value
        made = tensor(value)
        return made.to(dtype) if {torch}.can_cast(made.dtype, dtype) else made

    def outer(value):
        return Array(value) if isinstance(value, twin.ndarray) else value

    def call(function, args, options):
        return mapped(outer, function(*mapped(inner, args), **mapped(inner, options)))

    class Array(numpy.lib.mixins.NDArrayOperatorsMixin):
        def __init__(self, in_graph):
            self.in_graph = in_graph

        def __array_ufunc__(self, function, method, *args, **options):
            assert method == "__call__", f"`{{function.__name__}}.{{method}}` cannot be exported"
            args = [weak(each, self.in_graph.tensor.dtype) for each in args]
            result = call(getattr(twin, function.__name__), args, options | dict(out=None))
            for target in options.get("out", ()):
                target.in_graph.tensor.copy_(result.in_graph.tensor)  # NumPy's own has no place.
                return target
            return result

        def __array_function__(self, function, types, args, options):
            return call(getattr(twin, function.__name__), args, options)

        def __getattr__(self, name):
            if name.startswith("__"):
                raise AttributeError(name)
            found = getattr(self.in_graph, name)
            return (lambda *a, **k: call(found, a, k)) if callable(found) else outer(found)

        def __getitem__(self, index):
            return call(self.in_graph.__getitem__, [index], {{}})

        def __setitem__(self, index, value):
            call(self.in_graph.__setitem__, [index, twin.asarray(tensor(value))], {{}})

        def __iter__(self):
            return map(Array, self.in_graph)

        def __len__(self):
            return len(self.in_graph)

        def __bool__(self):
            return bool(self.in_graph)

    name = function.__name__
    if name == "numpy":
        return Array(twin.asarray(function.__self__.detach()))
    if getattr(numpy, name, None) is not function:
        if not (args and hasattr(args[0], "in_graph")):
            return function(*args, **options)
        made = args[0].in_graph.tensor
        if name.endswith("Tensor"):
            return made.to(function().dtype)
        return made.to(**options, copy=name == "tensor")
    if not varies([*args, *options.values()]):
        return function(*args, **options)
    at = dict(arange=3, eye=3, full=2, linspace=5).get(name, 1)
    dtype = args[at] if args[at:] else options.pop("dtype", None)
    assert name == "linspace" or not options, f"`{{name}}` cannot be exported with {{[*options]}}"
    if name in ("array", "asarray"):
        made = tensor(args[0]).clone() if name == "array" else tensor(args[0])
    elif name == "linspace":
        def spaced(start, stop, num=50, endpoint=True):
            start, steps = tensor(start).double(), tensor(num - endpoint).clamp(min=1)
            return start + {torch}.arange(number(num)) * ((tensor(stop) - start) / steps)

        made = spaced(*args[:at], **options)
    else:
        given = mapped(number, args[:at])
        if name == "arange":
            first, last, step = [*[0] * (len(given) == 1), *given, 1][:3]
            if all(isinstance(each, (int, numpy.integer, symbols[0])) for each in given):
                made = {torch}.arange(first, last, step)
            else:
                count = ((tensor(last).double() - tensor(first)) / tensor(step)).ceil().long()
                made = tensor(first) + {torch}.arange(count.item()).double() * tensor(step)
        elif name in ("eye", "identity"):
            rows, columns = {torch}.arange(given[0]), {torch}.arange(given[min(1, len(given) - 1)])
            made = (rows[:, None] + sum(given[2:]) == columns).double()
        else:
            fill = args[1] if name == "full" else float(name == "ones")
            made = tensor(fill).expand(given[0]).clone()
    return Array(twin.asarray(made).astype(inner(dtype)) if dtype else twin.asarray(made))
'''


def arrays_in_the_graph(draft: Draft) -> str:
    """Arrays pass between functions, so it edits all that call one another in this file."""
    functions = _connected(draft.syntax, draft.function)
    calls = nodes_in(functions, ast.Call)
    require(any(map(_Arrays(draft).makes_one, nodes_in([draft.function], ast.Call))))
    require(any(_TAKES.fullmatch(draft.callee(each)) for each in calls))
    _Arrays(draft).write([statement for each in functions for statement in each.body])
    draft.assume("`torch._numpy` computes as NumPy does, and each array ends in a tensor")
    return "run the NumPy code on tensors of the graph while exporting"


def _connected(syntax: Syntax, function: Function) -> list[Function]:
    """It, its callers, and what any of them calls. No constructor runs during an export."""
    holders = [syntax.tree, syntax.class_of(function) or syntax.tree]
    known = {n for each in holders for n in each.body if isinstance(n, ast.FunctionDef)}
    calls: dict[Function, set[str]] = {
        each: set(map(called_name, nodes_in([each], ast.Call)))
        for each in sorted(known, key=start)
        if each.name != "__init__"
    }
    found = [function]
    for each in found:
        found += [n for n, called in calls.items() if each.name in called and n not in found]
    for each in found:
        found += [n for n in calls if n.name in calls.get(each, ()) and n not in found]
    return [each for each in found if each in calls]


class _Arrays(NumberForms):
    templates = NumberForms.templates | {"_numpy": _NUMPY}

    def makes_one(self, call: ast.Call) -> bool:
        is_of_tensor = called_name(call) == "numpy" and isinstance(call.func, ast.Attribute)
        is_maker = is_of_tensor or _MAKES.fullmatch(self._draft.callee(call))
        return bool(is_maker) and self._may_vary(call)

    def _form(self, call: ast.expr) -> str | None:
        if not isinstance(call, ast.Call):
            return None
        takes_one = _TAKES.fullmatch(self._draft.callee(call)) and self._may_vary(call)
        if not (takes_one or self.makes_one(call)):
            return super()._form(call)
        given: list[ast.expr | ast.keyword] = [call.func, *call.args, *call.keywords]
        return self._helped("_numpy", *map(self._text, given))
