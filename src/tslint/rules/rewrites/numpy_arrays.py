"""NumPy code whose result becomes a tensor in the same function, written with torch instead."""

import ast
from dataclasses import dataclass, field

from tslint.analysis.values import Const, Plain, Seq, Size, Sizes
from tslint.rules.ast_calls import called_name, is_open_ended
from tslint.rules.rewrites.additions import module_name
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, enclosed, require, required
from tslint.rules.rewrites.facts import numbers, uses
from tslint.rules.rewrites.facts.origins import expressions_behind
from tslint.rules.rewrites.facts.reaching import reaching, readers
from tslint.rules.rewrites.facts.tensor_kinds import seen_tensors
from tslint.rules.rewrites.syntax_tree import Located, end, number, start

_SINKS = {
    **dict.fromkeys(("torch.from_numpy", "torch.tensor", "torch.as_tensor"), ""),
    **dict.fromkeys(("torch.Tensor", "torch.FloatTensor"), ".float()"),
    "torch.LongTensor": ".long()",
}
_DTYPES = {
    **{name: name for name in ("float32", "float64", "int32", "int64", "uint8", "bool")},
    **{"float": "float64", "int": "int64", "bool_": "bool"},
}
_GIVE_FLOATS = frozenset("exp expm1 log log1p log2 log10 sqrt sin cos tanh mean std var".split())
_FOR_ANY_DTYPE = frozenset("copy astype triu tril expand_dims reshape sum cumsum".split())
_ELEMENTWISE = _GIVE_FLOATS | {"abs", "sign", "square", "round", "floor", "ceil"}
_REDUCTIONS = {
    **{name: name for name in ("sum", "mean", "std", "var", "argmax", "argmin")},
    **{"max": "amax", "min": "amin", "amax": "amax", "amin": "amin"},
}
_PARAMETERS = {
    "astype": ("dtype",),
    "clip": ("a_min", "a_max"),
    "reshape": tuple(f"size {axis}" for axis in range(8)),
    **dict.fromkeys(("triu", "tril"), ("k",)),
    **dict.fromkeys(("expand_dims", "cumsum", "argsort", "sort"), ("axis",)),
}


@dataclass(frozen=True)
class _Array:
    text: str
    is_float: bool

    @property
    def as_float(self) -> str:
        """NumPy computes with integers in float64, where torch would take float32."""
        return self.text if self.is_float else f"{enclosed(self.text, ATOM)}.double()"

    def method(self, call: str, *, is_float: bool | None = None) -> "_Array":
        kind = self.is_float if is_float is None else is_float
        return _Array(f"{enclosed(self.text, ATOM)}.{call}", kind)


@dataclass
class _Translation:
    """Of all that goes into some calls which make a tensor of an array."""

    draft: Draft
    texts: dict[ast.expr, str] = field(default_factory=dict)
    """For those calls, and for the value of each name on the way."""
    reads: set[ast.Name] = field(default_factory=set)
    stores: dict[ast.Name, bool] = field(default_factory=dict)
    """With whether each holds floats."""
    assumptions: list[str] = field(default_factory=list)

    def add(self, sink: ast.Call) -> None:
        require(len(sink.args) == 1 and {n.arg for n in sink.keywords} <= {"dtype", "device"})
        text = self.array(sink.args[0]).text
        options = ", ".join(map(self.draft.syntax.text, sink.keywords))
        ending = f".to({options})" if options else _SINKS[self._callee(sink)]
        if called_name(sink) == "tensor" and uses.changes(self.draft, sink) != "no":
            ending += ".clone()"
        self.texts[sink] = enclosed(text, ATOM) + ending if ending else text

    def covers(self, node: ast.AST) -> bool:
        return any(node in ast.walk(each) for each in self.texts)

    def array(self, node: ast.expr) -> _Array:
        match node:
            case ast.Name():
                return self._named(node)
            case ast.UnaryOp(ast.USub(), inner):
                found = self.array(inner)
                return _Array(f"-{enclosed(found.text, ATOM)}", found.is_float)
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow(), right):
                return self._arithmetic(node, left, right)
            case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [right]):
                return _Array(self._arithmetic(node, left, right).text, is_float=False)
            case ast.Subscript(whole, index):
                require(all(map(self._is_plain_index, getattr(index, "elts", [index]))))
                found = self.array(whole)
                return _Array(self._with(node, {whole: found.text}), found.is_float)
            case ast.Call(ast.Attribute(tensor, "numpy"), [], []):
                return self._of_tensor(tensor)
            case ast.Call(ast.Attribute(owner, name), given) if not is_open_ended(node):
                if self._callee(node) != f"numpy.{name}":
                    return self._step(name, self.array(owner), given, node)
                if name in ("stack", "concatenate"):
                    return self._joined(node)
                if name in ("zeros", "ones", "arange", "linspace"):
                    return self._made(node)
                require(given)
                return self._step(name, self.array(given[0]), given[1:], node)
        raise Unsuitable

    def _callee(self, call: ast.Call) -> str:
        return self.draft.syntax.facts.full_name(call.func)

    def _with(self, node: ast.expr, changes: dict[Located, str]) -> str:
        return self.draft.syntax.text_with(start(node), end(node), changes)

    def _named(self, name: ast.Name) -> _Array:
        syntax = self.draft.syntax
        match reaching(syntax, name):
            case [ast.Name() as store] if not syntax.in_loop(store) or syntax.dominates(
                store, name
            ):
                if store not in self.stores:
                    self._assign(store)
                self.reads.add(name)
                return _Array(name.id, self.stores[store])
        raise Unsuitable

    def _assign(self, store: ast.Name) -> None:
        match self.draft.syntax.parent(store), self.draft.syntax.statement_of(store):
            case ast.Tuple(names), ast.Assign([_], ast.Call(_, [_, _]) as grid) if (
                self._callee(grid) == "numpy.meshgrid"
            ):
                order = _options(grid, [], "indexing").get("indexing", ast.Constant("xy"))
                axes = [self.array(each) for each in grid.args]
                require(len(names) == 2 and axes[0].is_float == axes[1].is_float)
                given = f'{axes[0].text}, {axes[1].text}, indexing="{getattr(order, "value", "")}"'
                require(isinstance(order, ast.Constant))
                self.texts[grid] = f"{module_name(self.draft, 'torch')}.meshgrid({given})"
                self.stores |= dict.fromkeys(map(_name, names), axes[0].is_float)
            case _, ast.Assign([_]):
                value = required(self.draft.syntax.assigned(store))
                found = self.array(value)
                self.texts[value], self.stores[store] = found.text, found.is_float
            case _:
                raise Unsuitable

    def _of_tensor(self, tensor: ast.expr) -> _Array:
        """`.numpy()` takes no tensor that needs a gradient, so the result needs none either."""
        is_detached = False
        while True:
            match tensor:
                case ast.Call(ast.Attribute(inner, "cpu"), []):
                    tensor = inner
                case ast.Call(ast.Attribute(inner, "detach"), []) | ast.Attribute(inner, "data"):
                    tensor, is_detached = inner, True
                case _:
                    break
        require(seen_tensors(self.draft, tensor))
        self.assumptions.append(
            f"{self.draft.quote(tensor)} holds floats, and the result belongs on its device"
        )
        return _Array(self.draft.code(tensor, ATOM) + ".detach()" * is_detached, is_float=True)

    def _arithmetic(self, node: ast.BinOp | ast.Compare, *sides: ast.expr) -> _Array:
        scalars = [each for each in sides if self._is_number(each)]
        arrays = {each: self.array(each) for each in sides if each not in scalars}
        require(arrays)
        sign, has_floats = getattr(node, "op", None), any(n.is_float for n in arrays.values())
        is_float = has_floats or isinstance(sign, ast.Div) or not self._are_whole(scalars)
        texts: dict[Located, str] = {
            side: found.as_float if is_float else found.text for side, found in arrays.items()
        }
        return _Array(self._with(node, texts), is_float)

    def _is_number(self, node: ast.expr) -> bool:
        if isinstance(node, ast.BinOp):
            return self._is_number(node.left) and self._is_number(node.right)
        if self.draft.syntax.facts.full_name(node) in ("math.pi", "numpy.pi"):
            return True
        if self.draft.gives(node, Size):
            return True
        is_set = self.draft.gives(node, Const | Plain)
        behind = list(expressions_behind(self.draft.syntax, node))
        is_written = any(number(each) is not None for each in behind)
        is_written &= not any(isinstance(each, ast.Call) for each in behind)
        return number(node) is not None or (is_set and is_written)

    def _are_whole(self, nodes: list[ast.expr]) -> bool:
        return all(numbers.seems_whole(self.draft, each) for each in nodes)

    def _is_plain_index(self, index: ast.expr) -> bool:
        if isinstance(index, ast.Slice):
            bounds = filter(None, (index.lower, index.upper))
            is_forward = not index.step or (number(index.step) or 0) > 0
            return is_forward and all(map(self._is_count, bounds))
        is_new_axis = self.draft.syntax.facts.full_name(index) == "numpy.newaxis"
        return is_new_axis or isinstance(index, ast.Constant) or self._is_count(index)

    def _is_count(self, node: ast.expr) -> bool:
        """Where only an integer or a shape can stand, a setting must be one."""
        if isinstance(node, ast.Tuple | ast.List):
            return all(map(self._is_count, node.elts))
        is_member = isinstance(node, ast.Attribute) and self.draft.gives_nothing_but(node, Plain)
        return is_member or self.draft.gives(node, Sizes | Seq) or self._is_number(node)

    def _dtype(self, node: ast.expr) -> str:
        name = getattr(node, "value", None) if isinstance(node, ast.Constant) else None
        name = name or self.draft.syntax.facts.full_name(node).removeprefix("numpy.")
        return f"{module_name(self.draft, 'torch')}.{required(_DTYPES.get(str(name)))}"

    def _made(self, call: ast.Call) -> _Array:
        name, torch = called_name(call), module_name(self.draft, "torch")
        dtype = _options(call, [], "dtype").get("dtype")
        counts = {"arange": (1, 2, 3), "linspace": (3,)}.get(name, (1,))
        require(len(call.args) in counts and all(map(self._is_count, call.args)))
        require(name != "arange" or self._are_whole(call.args))
        kind = self._dtype(dtype) if dtype else "" if name == "arange" else f"{torch}.float64"
        require(name != "linspace" or "float" in kind)
        given = [*map(self.draft.code, call.args), *([f"dtype={kind}"] if kind else [])]
        return _Array(f"{torch}.{name}({', '.join(given)})", "float" in kind)

    def _joined(self, call: ast.Call) -> _Array:
        parts = (
            [self.array(each) for each in getattr(call.args[0], "elts", ())] if call.args else []
        )
        require(len({each.is_float for each in parts}) == 1)
        axis = self._axis(_options(call, call.args[1:], "axis").get("axis", ast.Constant(0)))
        name = "stack" if called_name(call) == "stack" else "cat"
        listed = ", ".join(each.text for each in parts)
        text = f"{module_name(self.draft, 'torch')}.{name}([{listed}], dim={axis})"
        return _Array(text, parts[0].is_float)

    def _axis(self, node: ast.expr) -> str:
        require(all(isinstance(number(each), int) for each in getattr(node, "elts", [node])))
        return ast.unparse(node)

    def _step(self, name: str, array: _Array, given: list[ast.expr], call: ast.Call) -> _Array:
        """A function of one array, or its method of that name."""
        if name in _GIVE_FLOATS:
            array = _Array(array.as_float, is_float=True)
        require(array.is_float or name in _FOR_ANY_DTYPE)
        if name in _REDUCTIONS:
            return self._reduced(name, array, _options(call, given, "axis", "keepdims"), given)
        match name, list(_options(call, given, *_PARAMETERS.get(name, ())).values()):
            case _, [] if name in _ELEMENTWISE:
                return array.method(f"{name}()")
            case "copy", []:
                return array.method("clone()")
            case "astype", [dtype]:
                kind = self._dtype(dtype)
                return array.method(f"to({kind})", is_float="float" in kind)
            case "clip", [low, high] if self._is_number(low) and self._is_number(high):
                return array.method(f"clamp({self.draft.code(low)}, {self.draft.code(high)})")
            case "triu" | "tril", offset if all(map(self._is_number, offset)):
                return array.method(f"{name}({', '.join(map(self.draft.code, offset))})")
            case "expand_dims", [axis] if number(axis) is not None:
                return array.method(f"unsqueeze({self._axis(axis)})")
            case "reshape", [_, *_] as sizes if all(map(self._is_count, sizes)):
                return array.method(f"reshape({', '.join(map(self.draft.code, sizes))})")
            case "cumsum", [axis]:
                return array.method(f"cumsum({self._axis(axis)})")
            case "argsort" | "sort", axes if name == "argsort" or self._callee(call):
                self.assumptions.append("the order of equal values does not matter")
                ending = ".values" * (name == "sort")
                text = f"{name}({', '.join(map(self._axis, axes))}){ending}"
                return array.method(text, is_float=array.is_float and name == "sort")
        raise Unsuitable

    def _reduced(
        self, name: str, array: _Array, options: dict[str, ast.expr], given: list[ast.expr]
    ) -> _Array:
        require(len(given) <= 1 and ("axis" in options or not options))
        parts = [f"dim={self._axis(options['axis'])}"] if options else []
        if "keepdims" in options:
            parts.append(f"keepdim={self.draft.code(options['keepdims'])}")
        parts += ["unbiased=False"] * (name in ("std", "var"))
        is_float = array.is_float and not name.startswith("arg")
        return array.method(f"{_REDUCTIONS[name]}({', '.join(parts)})", is_float=is_float)


def _options(call: ast.Call, given: list[ast.expr], *names: str) -> dict[str, ast.expr]:
    """These positional arguments and the call's keywords, in the order of the names."""
    found = dict(zip(names, given, strict=False))
    found |= {str(each.arg): each.value for each in call.keywords}
    require(len(given) <= len(names) and set(found) <= set(names))
    return {name: found[name] for name in names if name in found}


def _name(node: ast.expr) -> ast.Name:
    if not isinstance(node, ast.Name):
        raise Unsuitable
    return node


def with_torch(draft: Draft) -> str:
    syntax, whole = draft.syntax, _Translation(draft)
    require(not syntax.facts.sets_torch_defaults)
    calls = syntax.nodes(draft.function)[ast.Call]
    sinks = [each for each in calls if syntax.facts.full_name(each.func) in _SINKS]
    parts = {sink: part for sink in sinks if (part := _translated(draft, sink))}
    chosen = [sink for sink, part in parts.items() if part.covers(draft.node)]
    for sink in chosen:  # It grows by the calls that share a name with one of them.
        whole.add(sink)
        sharing = (each for each, part in parts.items() if part.stores.keys() & whole.stores.keys())
        chosen += [each for each in sharing if each not in chosen]
    require(chosen, "no known steps in torch lead from here to a tensor within this function")
    for store in whole.stores:
        is_ours = whole.reads.issuperset(readers(syntax, store))
        require(is_ours, "other code uses the array {} too", store)
    for node, text in whole.texts.items():
        require("#" not in syntax.text(node))
        if text != syntax.text(node):
            draft.replace(node, text)
    for assumption in (*whole.assumptions, "the last bits of a float do not matter"):
        draft.assume(assumption)
    return "compute it with torch"


def _translated(draft: Draft, sink: ast.Call) -> _Translation | None:
    translation = _Translation(draft)
    try:
        translation.add(sink)
    except Unsuitable:
        return None
    return translation
