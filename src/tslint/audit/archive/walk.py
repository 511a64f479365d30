"""Follows devices through the code of a TorchScript archive, from its entry points."""

import ast
from dataclasses import dataclass, field
from time import monotonic

from tslint.audit.archive.code import Code, CodeFile, Definition, usable_name
from tslint.audit.archive.container import beyond_limits
from tslint.audit.archive.flow import Flow, GraphDevice, GraphTensor
from tslint.audit.archive.values import (
    DEVICE_TEST,
    ArchivedModule,
    DictLiteral,
    element,
    join,
    join_checked,
)

_MAX_STEPS = 3_000_000
_MAX_SECONDS = 60
"""The time limit of a walk, for steps that crafted code makes costly with huge lists."""
_DEVICE_TESTS = frozenset({"is_cuda", "is_cpu", "is_mps", "is_xpu", "is_meta", "get_device"})
_ADDS_TO_CONTAINER = frozenset({"append", "insert", "_set_item"})
_CASTS = frozenset({"annotate", "unchecked_cast"})


@dataclass(frozen=True)
class CallSite:
    """A call in the generated code, and the calls that lead to it."""

    file: CodeFile
    node: ast.Call
    caller: "CallSite | None" = field(compare=False)


@dataclass
class _Scope:
    file: CodeFile
    caller: CallSite | None
    names: dict[str, object]
    result: object = None


class Walk:
    def __init__(self, code: Code, constants: list[object]) -> None:
        self.flow: Flow[CallSite] = Flow()
        self._code = code
        self._constants = {f"c{index}": value for index, value in enumerate(constants)}
        self._steps = 0
        self._deadline = monotonic() + _MAX_SECONDS

    def enter(self, module: ArchivedModule, definition: Definition) -> None:
        """Run `forward`, then each public method that no method of the module calls."""
        helpers = {
            node.func.attr
            for node in (ast.walk(definition.node) if len(definition.methods) > 1 else ())
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
        }
        for name, method in definition.methods.items():
            if name == "forward" or not (name.startswith("_") or name in helpers):
                inputs = [_input(parameter.annotation) for parameter in method.args.args[1:]]
                self.flow.leave(self._run(definition.file, method, [module, *inputs], None))

    def _run(
        self, file: CodeFile, function: ast.FunctionDef, args: list[object], caller: CallSite | None
    ) -> object:
        names = dict(zip((parameter.arg for parameter in function.args.args), args, strict=False))
        scope = _Scope(file, caller, names)
        self._block(function.body, scope)
        return scope.result

    def _block(self, statements: list[ast.stmt], scope: _Scope) -> None:
        for statement in statements:
            self._spend(1)
            match statement:
                case ast.Assign(targets=[target]) | ast.AnnAssign(target=target) if statement.value:
                    self._bind(target, self._value(statement.value, scope), scope)
                case ast.Expr(value=value):
                    self._value(value, scope)
                case ast.Return(value=ast.expr() as value):
                    scope.result = self._value(value, scope)
                case ast.FunctionDef(name=name, body=body):  # What `fork` is about to run.
                    forked = _Scope(scope.file, scope.caller, dict(scope.names))
                    self._block(body, forked)
                    scope.names[name] = forked.result
                case ast.With(body=body):
                    self._block(body, scope)
                case ast.If(test=test, body=body, orelse=orelse):
                    self._branch(self._value(test, scope), body, orelse, scope)
                case ast.For(body=body) | ast.While(body=body):
                    # The second round sees what the first one left in loop-carried names.
                    for _ in range(2):
                        self._branch(None, body, [], scope)

    def _branch(
        self, test: object, body: list[ast.stmt], orelse: list[ast.stmt], scope: _Scope
    ) -> None:
        if isinstance(test, bool):
            self._block(body if test else orelse, scope)
            return
        self._spend(1 + len(scope.names) // 16)
        was_checked = self.flow.device_checked
        self.flow.device_checked |= test is DEVICE_TEST
        other = _Scope(scope.file, scope.caller, dict(scope.names))
        self._block(body, scope)
        self._block(orelse, other)
        self.flow.device_checked = was_checked
        for name, value in other.names.items():
            either = join_checked if test is DEVICE_TEST else join
            scope.names[name] = either(scope.names.get(name, value), value)

    def _bind(self, target: ast.expr, value: object, scope: _Scope) -> None:
        match target:
            case ast.Name(id=name):
                scope.names[name] = value
            case ast.Tuple(elts=targets):
                matched = isinstance(value, list) and len(value) == len(targets)
                for index, inner in enumerate(targets):
                    self._bind(inner, element(value, index if matched else None), scope)
            case ast.Attribute(value=owner, attr=name):
                if isinstance(instance := self._value(owner, scope), ArchivedModule):
                    instance.known[name] = join(instance.get(name), value)

    def _value(self, node: ast.expr, scope: _Scope) -> object:
        self._spend(1)
        match node:
            case ast.Name(id=name):
                return scope.names.get(name)
            case ast.Constant(value=value):
                return value
            case ast.Call():
                return self._call(node, scope)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self._value(item, scope) for item in items]
            case ast.Dict(keys=keys, values=items):
                table = DictLiteral(self._value(item, scope) for item in items)
                table.keys = [key.value if isinstance(key, ast.Constant) else None for key in keys]
                return table
            case ast.Attribute(value=ast.Name(id="CONSTANTS"), attr=name):
                return self._constants.get(name)
            case ast.Attribute() if (dotted := _dotted(node)).startswith("__torch__."):
                return self._code.find(dotted)
            case ast.Attribute(value=owner, attr=name):
                return _attribute(self._value(owner, scope), name)
            case ast.Subscript(value=container, slice=index):
                return element(self._value(container, scope), self._value(index, scope))
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number))):
                return -number
        return None

    def _call(self, node: ast.Call, scope: _Scope) -> object:
        name = _dotted(node.func)
        if name in _CASTS and node.args:
            return self._value(node.args[-1], scope)
        args = [self._value(arg, scope) for arg in node.args]
        call = CallSite(scope.file, node, scope.caller)
        if name.startswith(("torch.", "ops.")):
            kwargs = {item.arg or "": self._value(item.value, scope) for item in node.keywords}
            return self._operator(name, args, kwargs, call)
        if name.startswith("__torch__."):
            return self._global(name, args, call)
        if isinstance(node.func, ast.Attribute):
            return self._method(self._value(node.func.value, scope), node.func.attr, args, call)
        if isinstance(function := scope.names.get(name), Definition):
            return self._function(function, args, call)
        if name == "getattr" and len(args) == 2 and isinstance(args[1], str):
            return _attribute(args[0], usable_name(args[1]))
        if name == "fork" and args:
            return args[0]
        return DEVICE_TEST if any(arg is DEVICE_TEST for arg in args) else None

    def _global(self, name: str, args: list[object], call: CallSite) -> object:
        if name.endswith(".__new__"):
            return ArchivedModule(name.removesuffix(".__new__"))
        return self._function(self._code.find(name), args, call)

    def _function(
        self, definition: Definition | None, args: list[object], call: CallSite
    ) -> object:
        match definition:
            case Definition(file=file, node=ast.FunctionDef() as function):
                return self._run(file, function, args, call)
        return args  # The fields of a named tuple.

    def _method(self, owner: object, name: str, args: list[object], call: CallSite) -> object:
        definition = (
            self._code.find(owner.class_name) if isinstance(owner, ArchivedModule) else None
        )
        if definition and name in definition.methods:
            return self._run(definition.file, definition.methods[name], [owner, *args], call)
        return None

    def _operator(
        self, dotted: str, args: list[object], kwargs: dict[str, object], call: CallSite
    ) -> object:
        name, first = dotted.rpartition(".")[2], args[0] if args else None
        if name == "device":
            if isinstance(first, GraphTensor):
                return GraphDevice(of=first)
            return GraphDevice(first if isinstance(first, str) else None)
        if name in _DEVICE_TESTS or isinstance(first, GraphDevice):
            return DEVICE_TEST
        if name == "NumToTensor":
            return GraphTensor(rank=0)
        if name == "__not__" and isinstance(first, bool):
            return not first
        if isinstance(first, list) and name in _ADDS_TO_CONTAINER:
            first[:] = [join(element(first), args[-1])] * max(len(first), 2)
            return first
        if kwargs.get("device", False) is None and not _is_none(call.node, "device"):
            kwargs["device"] = GraphDevice()
        return self.flow.apply(name, args, kwargs, call)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS or monotonic() > self._deadline:
            raise beyond_limits("its code takes too many steps to follow")


def _dotted(node: ast.expr) -> str:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    parts.append(node.id if isinstance(node, ast.Name) else "")
    return ".".join(reversed(parts))


def _attribute(owner: object, name: str) -> object:
    return owner.get(name) if isinstance(owner, ArchivedModule) else element(owner)


def _input(annotation: ast.expr | None) -> object:
    names = {node.id for node in ast.walk(annotation or ast.Pass()) if isinstance(node, ast.Name)}
    if "Device" in names:
        return GraphDevice()
    return GraphTensor(follows=True) if names & {"Tensor", "__torch__"} else None


def _is_none(call: ast.Call, keyword: str) -> bool:
    return any(
        item.arg == keyword and isinstance(item.value, ast.Constant) for item in call.keywords
    )
