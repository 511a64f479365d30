"""A `range` or a NumPy factory of a size, used as data or as an index, as a torch factory."""

import ast

from tslint.rules.ast_calls import called_name, is_open_ended
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.additions import module_name
from tslint.rules.rewrites.draft import ATOM, Draft, enclosed, require
from tslint.rules.rewrites.exported_numbers import NumberForms, header_of
from tslint.rules.rewrites.syntax_tree import number, same

_LEGACY = {
    "torch.Tensor": "get_default_dtype()",
    "torch.FloatTensor": "float32",
    "torch.DoubleTensor": "float64",
    "torch.LongTensor": "int64",
    "torch.IntTensor": "int32",
}
_CONVERTERS = ("torch.tensor", "torch.as_tensor", "torch.from_numpy", *_LEGACY)
_FILLED = {"eye": "eye", "identity": "eye", "zeros": "zeros", "ones": "ones"}
_DTYPES = {name: name for name in ("bool", "uint8", "int32", "int64", "float32", "float64")}
_DTYPES |= {"bool_": "bool", "int": "int64", "float": "float64"}


def torch_factories(draft: Draft) -> str:
    """All of the function's at once, with its other numbers: any left would fix the size again."""
    forms = _Factories(draft)
    require(any(map(forms.factory, nodes_in(header_of(draft), ast.expr))))
    _Factories(draft).write(draft.function.body)
    draft.assume("each range is of whole numbers, and is not empty")
    return "make the data with torch, which keeps its size in the graph"


class _Factories(NumberForms):
    def _form(self, call: ast.expr) -> str | None:
        return self.factory(call) or super()._form(call)

    def factory(self, node: ast.expr) -> str | None:
        """The data itself where a tensor may stand for it, or the call that converts it."""
        if self._converts(node) and isinstance(node, ast.Call):
            made = self._made(self._draft.syntax.definition(node.args[0]))
            return made and self._converted(node, made)
        made = None if isinstance(node, ast.Name) else self._made(node)
        return made if made and self._takes_tensor(node) else None

    def _converts(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Call) or len(node.args) != 1 or is_open_ended(node):
            return False
        is_known = self._draft.callee(node) in _CONVERTERS or called_name(node) == "new_tensor"
        return is_known and {each.arg for each in node.keywords} <= {"dtype", "device"}

    def _converted(self, call: ast.Call, made: str) -> str | None:
        draft, [data] = self._draft, call.args
        if isinstance(data, ast.Name):
            if not self._takes_tensor(draft.syntax.definition(data)):
                return None
            is_shared = len(draft.syntax.reads(data)) > 1
            made = data.id + ".clone()" * (is_shared and called_name(call) != "from_numpy")
        options = {}
        if dtype := _LEGACY.get(draft.callee(call)):
            options["dtype"] = f"{module_name(draft, 'torch')}.{dtype}"
        elif isinstance(call.func, ast.Attribute) and call.func.attr == "new_tensor":
            like = enclosed(self._text(call.func.value), ATOM)
            options = {"dtype": f"{like}.dtype", "device": f"{like}.device"}
        options |= {str(each.arg): self._text(each.value) for each in call.keywords}
        given = ", ".join(f"{name}={value}" for name, value in options.items())
        return f"{made}.to({given})" if given else made

    def _takes_tensor(self, data: ast.expr) -> bool:
        """Whether it is an index, or is named and then only converted or used as one."""
        syntax = self._draft.syntax
        match syntax.parent(data):
            case ast.Assign([ast.Name() as name]) if reads := syntax.reads(name):
                return all(
                    syntax.definition(each) is data
                    and (self._is_index(each) or self._is_converted(each))
                    for each in reads
                )
        return self._is_index(data)

    def _is_converted(self, data: ast.expr) -> bool:
        return self._converts(self._draft.syntax.parent(data))

    def _is_index(self, data: ast.expr) -> bool:
        syntax = self._draft.syntax
        if isinstance(holder := syntax.parent(data), ast.Tuple):
            data, holder = holder, syntax.parent(holder)
        if not isinstance(holder, ast.Subscript) or holder.slice is not data:
            return False
        # NumPy takes a tensor of one item for a number, and drops the axis.
        whole = syntax.definition(holder.value)
        return not self._draft.callee(whole).startswith("numpy.") and called_name(whole) != "numpy"

    def _made(self, node: ast.expr) -> str | None:
        """A tensor on the CPU, with the values and dtype that `torch.tensor(node)` would have."""
        match node:
            case ast.ListComp(item, [ast.comprehension(target, source, [])]) if same(item, target):
                return self._made(source) if called_name(source) == "range" else None
            case ast.List([ast.Starred(source)]) if called_name(source) == "range":
                return self._made(source)
            case ast.Call(ast.Attribute(array, "astype"), [dtype], []):
                return self._cast(self._made(array), dtype)
            case ast.Call(ast.Attribute(array, "reshape"), sizes, []) if made := self._made(array):
                return f"{made}.reshape({', '.join(map(self._text, sizes))})"
            case ast.Subscript(array, ast.Tuple() as index) if made := self._made(array):
                return f"{made}[{self._text(index)}]"
            case ast.Call(args=[_, *_]) if not is_open_ended(node):
                return self._called(node)
        return None

    def _called(self, call: ast.Call) -> str | None:
        draft, callee, name = self._draft, self._draft.callee(call), called_name(call)
        options = {each.arg: each.value for each in call.keywords}
        dtype, first, made = options.pop("dtype", None), call.args[0], None
        if callee in ("numpy.triu", "numpy.tril") and set(options) <= {"k"}:
            offset = "".join(map(self._text, [*call.args[1:], *options.values()]))
            return (made := self._made(first)) and f"{made}.{name}({offset})"
        if options or not any(map(self._may_vary, call.args)):
            return None
        if callee in ("list", "numpy.array", "numpy.asarray") and len(call.args) == 1:
            made = self._made(first) if callee != "list" or called_name(first) == "range" else None
        elif callee in ("range", "numpy.arange") and all(map(_is_whole, call.args)):
            made = f"{module_name(draft, 'torch')}.arange({', '.join(map(self._text, call.args))})"
        elif callee == f"numpy.{name}" and name in _FILLED and len(call.args) == 1:
            torch = module_name(draft, "torch")
            made = f"{torch}.{_FILLED[name]}({self._text(first)}, dtype={torch}.float64)"
        return self._cast(made, dtype) if dtype else made

    def _cast(self, made: str | None, dtype: ast.expr) -> str | None:
        known = _DTYPES.get(ast.unparse(dtype).strip("'").rpartition(".")[2])
        return made and known and f"{made}.to({module_name(self._draft, 'torch')}.{known})"


def _is_whole(bound: ast.expr) -> bool:
    """NumPy counts fractions in float64, and torch in float32."""
    return not any(isinstance(n, ast.Div) or type(number(n)) is float for n in ast.walk(bound))
