"""Which tests the built model settles by itself, whatever the sizes and values of its input."""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import CodeType

from tslint.dynamic.bench.lines import A_TENSOR, CallGroup
from tslint.dynamic.coverage.passing import parameters_given, passed
from tslint.locate import Site, is_own_file, last_name

_PURE_BUILTINS = frozenset(
    "len range enumerate zip reversed min max abs any all bool int float str list tuple set sum "
    "sorted getattr hasattr callable".split()
)
_PURE_METHODS = frozenset("get keys values items lower upper startswith endswith".split())
_NEVER_VARY = frozenset({"ndim", "dtype", "dim", "ndimension", "is_floating_point", "is_complex"})
_SIZE_TYPES = frozenset({"int", "Tensor", "SymInt", "Integral", "Number", "Proxy"})
"""Types that a size may have, which differ between eager mode and an exporter."""
_REPEATED = (ast.For, ast.While, ast.Lambda)

_Store = tuple[ast.expr | None, tuple[ast.expr, ...]]
"""A value, None if unknown, with the tests that lead to its assignment."""


@dataclass
class Configuration:
    """What is fixed for every input in one function that ran, and which tests that settles."""

    function: ast.FunctionDef
    calls: Sequence[CallGroup]
    written: Collection[str]
    """The attributes and globals that calls write, and that are therefore state."""
    form_is_given: bool
    """Whether the user chose which arguments are passed, with their types and ranks."""
    others: Mapping[CodeType, "Configuration"]
    """The configuration of every function that ran."""
    _unsettled: set[str] = field(default_factory=set)
    """The parameters that a call which did not run may give another value."""
    _open_questions: set[str] = field(default_factory=set)

    def unsettle(self, calls: Sequence[ast.Call]) -> bool:
        """Mark the parameters that these unmade calls would set. Returns whether any is new."""
        given = {call: parameters_given(call, self.function) - self._unsettled for call in calls}
        if not any(given.values()):
            return False
        sites = {site for each in self.calls for site in each.callers.values() if site.is_users}
        made = {node for site in sites for node in site.nodes}
        new = {name for call, names in given.items() if call not in made for name in names}
        self._unsettled |= new
        return bool(new)

    def settles(self, test: ast.expr) -> bool:
        return self.is_fixed(test) or self.truth(test) is not None

    def truth(self, test: ast.expr) -> bool | None:
        """What a test gives in every call, where the configuration alone says so."""
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return None if (inner := self.truth(operand)) is None else not inner
            case ast.BoolOp(op=operator, values=parts):
                decisive, truths = isinstance(operator, ast.Or), set(map(self.truth, parts))
                if decisive in truths:
                    return decisive
                return None if None in truths else not decisive
        if not self.is_fixed(test) or any(map(self._stores, _names(test))):
            return None
        code = compile(ast.Expression(test), "<configuration>", "eval")
        try:
            truths = {bool(eval(code, call.names, dict(call.arguments))) for call in self.calls}
        except Exception:  # It reads an argument that was not kept.
            return None
        return truths.pop() if len(truths) == 1 else None

    def is_fixed(self, node: ast.AST) -> bool:
        match node:
            case ast.Constant():
                return True
            case ast.Name():
                return self._is_fixed_name(node)
            case ast.Compare(ops=[ast.Is() | ast.IsNot()], comparators=[ast.Constant()]):
                return self.is_fixed(node.left) or self._has_fixed_form(node.left)
            case ast.Compare(
                left=ast.Call(func=ast.Name(id="type"), args=[value]), comparators=[kinds]
            ):
                return self._has_fixed_type(value, kinds)
            case ast.Call(
                func=ast.Name(id="len"),
                args=[
                    ast.Attribute(attr="shape") | ast.Call(func=ast.Attribute(attr="size"), args=[])
                ],
            ):
                return self.form_is_given
            case ast.Call(func=ast.Name(id="hasattr"), args=[value, ast.Constant(value=name)]):
                is_settled = self.is_fixed(value) or self._has_fixed_form(value)
                return is_settled and name not in self.written
            case ast.Attribute(attr=name) | ast.Call(func=ast.Attribute(attr=name), args=[]) if (
                name in _NEVER_VARY
            ):
                return self.form_is_given
            case ast.Attribute(value=owner, attr=name):
                return name not in self.written and self.is_fixed(owner)
            case ast.Call(func=ast.Name(id="isinstance"), args=[value, kinds]):
                return self._has_fixed_type(value, kinds)
            case ast.Call(func=ast.Attribute(attr="is_tensor") as kinds, args=[value]):
                return self._has_fixed_type(value, ast.Name("Tensor"))
            case ast.Call(func=ast.Name(id=name), args=parts, keywords=[]):
                return name in _PURE_BUILTINS and all(map(self.is_fixed, parts))
            case ast.Call(func=ast.Attribute(value=owner, attr=name), args=parts, keywords=[]):
                return name in _PURE_METHODS and all(map(self.is_fixed, (owner, *parts)))
            case ast.BoolOp() | ast.UnaryOp() | ast.BinOp() | ast.Compare() | ast.IfExp():
                return all(map(self.is_fixed, _operands(node)))
            case ast.Tuple() | ast.List() | ast.Set() | ast.Subscript() | ast.Slice():
                return all(map(self.is_fixed, _operands(node)))
        return False

    def _has_fixed_form(self, value: ast.expr) -> bool:
        """Whether a value is None, or of one type, in the same calls for every input."""
        if isinstance(value, ast.Subscript) and isinstance(value.slice, ast.Constant):
            return last_name(value.value) not in self.written and self._has_fixed_form(value.value)
        if not isinstance(value, ast.Name) or not self.form_is_given:
            return False
        stores = self._stores(value)
        if value.id in self.written and value.id not in self._locals:
            return False
        return value.id not in self._unsettled and all(self._runs_alike(c) for _, c in stores)

    def _has_fixed_type(self, value: ast.expr, kinds: ast.expr) -> bool:
        if self.is_fixed(value):
            return True
        named = set(map(last_name, ast.walk(kinds)))
        if named.isdisjoint(_SIZE_TYPES):
            return self._has_fixed_form(value)
        name = getattr(value, "id", "")
        is_argument = name in self._parameters and bool(self.calls)
        may_be_size = any(type(call.arguments.get(name)) in (int, float) for call in self.calls)
        return is_argument and not may_be_size and self._has_fixed_form(value)

    def _is_fixed_name(self, read: ast.Name) -> bool:
        name = read.id
        if name in self._open_questions:
            return True  # As in `n = n + 1`: its other assignments decide.
        if name in self._parameters and not self._is_fixed_argument(name):
            return False
        stores = self._stores(read)
        if not stores and name not in self._parameters:
            is_global = all(name in call.names for call in self.calls)
            return bool(self.calls) and is_global and name not in self.written
        answers = (
            value is not None and self.is_fixed(value) and self._runs_alike(controls)
            for value, controls in stores
        )
        return self._all(name, answers) and not self._is_mutated(name)

    def _is_fixed_argument(self, name: str) -> bool:
        values = [call.arguments.get(name, A_TENSOR) for call in self.calls]
        if not values or name in self._unsettled or any(value is A_TENSOR for value in values):
            return False
        if any(value is None for value in values) and not self.form_is_given:
            return False
        if (key := f"argument {name}") in self._open_questions:
            return False  # The depth of a recursion may follow a size.
        answers = (
            self._is_fixed_number(name, value, caller)
            for call, value in zip(self.calls, values, strict=True)
            if isinstance(value, int | float)
            for caller in call.callers.values()
        )
        return self._all(key, answers)

    def _is_fixed_number(self, name: str, value: float, caller: Site) -> bool:
        """Whether a number argument is the same for every input, by what the caller wrote."""
        if is_own_file(caller.file) and self.form_is_given:
            return True  # The file has it baked in.
        nodes = caller.nodes if caller.is_users else ()
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        given = passed(calls[0], self.function).get(name) if len(calls) == 1 else None
        if given is None:
            default = self._parameters[name]
            return isinstance(default, ast.Constant) and default.value == value
        known = self.others.get(caller.code) if caller.code else None
        return known.is_fixed(given) if known else isinstance(given, ast.Constant)

    def _runs_alike(self, controls: Sequence[ast.expr]) -> bool:
        key = f"controls of {id(controls[-1])}" if controls else ""
        return key in self._open_questions or self._all(key, map(self.is_fixed, controls))

    def _all(self, question: str, answers: Iterable[bool]) -> bool:
        """`all`, with the question marked as open meanwhile, so that a cycle can be noticed."""
        self._open_questions.add(question)
        try:
            return all(answers)
        finally:
            self._open_questions.discard(question)

    def _is_mutated(self, name: str) -> bool:
        """Whether a local is changed in place, like a list that is filled as the call goes on."""
        return name not in self._parameters and name in written_names(self.function)

    @property
    def _parameters(self) -> dict[str, ast.expr | None]:
        """The function's parameters, with their defaults."""
        given = self.function.args
        plain = [*given.posonlyargs, *given.args]
        defaults = [*[None] * (len(plain) - len(given.defaults)), *given.defaults]
        pairs = zip((*plain, *given.kwonlyargs), (*defaults, *given.kw_defaults), strict=True)
        starred = {each.arg: None for each in (given.vararg, given.kwarg) if each}
        return {parameter.arg: default for parameter, default in pairs} | starred

    @property
    def _locals(self) -> set[str]:
        nodes = list(ast.walk(self.function))
        stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        shared = (node.names for node in nodes if isinstance(node, ast.Global | ast.Nonlocal))
        return stored.union(self._parameters).difference(*shared)

    def _stores(self, read: ast.Name) -> list[_Store]:
        """Each value that a local may have been given before this read."""
        return list(_stores(self.function, read.id, None, (), _last_line(self.function, read)))


def _last_line(function: ast.FunctionDef, read: ast.Name) -> int:
    """The last line that can run before a name is read, allowing for loops and lambdas."""
    line = read.lineno
    for node in ast.walk(function):
        if isinstance(node, _REPEATED) and node.lineno <= line <= (end := node.end_lineno or line):
            return (function.end_lineno or end) if isinstance(node, ast.Lambda) else end
    return line


def _stores(
    node: ast.AST, name: str, value: ast.expr | None, controls: tuple[ast.expr, ...], last_line: int
) -> Iterator[_Store]:
    if isinstance(node, ast.stmt) and node.lineno > last_line:
        return
    if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store):
        yield value, controls
    if isinstance(node, ast.For | ast.comprehension):
        value, controls = node.iter, (*controls, node.iter)
    elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.NamedExpr):
        value = node.value
    elif isinstance(node, ast.stmt):
        value = None
        controls = (*controls, node.test) if isinstance(node, ast.If | ast.While) else controls
    for child in ast.iter_child_nodes(node):
        yield from _stores(child, name, value, controls, last_line)


def written_names(function: ast.FunctionDef, skipped: Collection[ast.AST] = ()) -> set[str]:
    """The attributes and globals that a function assigns, and all that it changes in place."""
    written: set[str] = set()
    nodes = [node for node in ast.walk(function) if node not in skipped]
    shared = {
        n for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for n in node.names
    }
    moved = {node.targets[0] for node in nodes if isinstance(node, ast.Assign) and _moves(node)}
    for node in nodes:
        match node:
            case ast.Attribute(attr=name, ctx=ast.Store() | ast.Del()) if node not in moved:
                written.add(name)
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()) if name in shared:
                written.add(name)
            case ast.Subscript(value=owner, ctx=ast.Store() | ast.Del()):
                written.add(last_name(owner))
            case ast.Call(func=ast.Attribute(value=owner, attr=method)) if _mutates(method):
                written.add(last_name(owner))
    return written


def _moves(node: ast.Assign) -> bool:
    """Whether it only puts a tensor on another device, as in `self.grid = self.grid.to(x)`."""
    match node.value:
        case ast.Call(func=ast.Attribute(value=owner, attr="to" | "cuda" | "cpu")):
            return list(map(ast.unparse, node.targets)) == [ast.unparse(owner)]
    return False


def _mutates(method: str) -> bool:
    return method.endswith("_") or method in ("append", "extend", "insert", "add", "pop", "update")


def _names(node: ast.AST) -> Iterator[ast.Name]:
    return (part for part in ast.walk(node) if isinstance(part, ast.Name))


def _operands(node: ast.AST) -> Iterator[ast.expr]:
    return (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
