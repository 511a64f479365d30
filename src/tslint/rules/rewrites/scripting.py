"""A helper whose loops and branches follow its input, scripted whenever it is traced."""

import ast
import re

from tslint.analysis.values import Const, Plain, Seq, Size, Tensor, Value
from tslint.rules.ast_calls import argument, called_name, is_open_ended
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.additions import module_name
from tslint.rules.rewrites.draft import Draft, Unsuitable, require
from tslint.rules.rewrites.facts import callers, numbers
from tslint.rules.rewrites.facts.reaching import always_assigns
from tslint.rules.rewrites.facts.tensor_kinds import seen_tensors
from tslint.rules.rewrites.syntax_tree import Function, Syntax, end, is_store, number

_REFUSED = (
    *(ast.Lambda, ast.FunctionDef, ast.ClassDef, ast.Try, ast.With, ast.Global, ast.Nonlocal),
    *(ast.Import, ast.ImportFrom, ast.Starred, ast.GeneratorExp, ast.Set, ast.SetComp, ast.Dict),
    *(ast.DictComp, ast.Yield, ast.YieldFrom, ast.NamedExpr, ast.Match, ast.JoinedStr),
)
_BUILTINS = frozenset("range len int float bool min max abs enumerate zip".split())
_UNCOMPILED = "TorchScript may not compile {} in a helper"
_IF_TRACING = "script_if_tracing"
_MODULES = frozenset(("torch", "torch.nn.functional", "math"))
_NOT_COMPILED = re.compile(
    r"numpy|tolist|new|new_tensor|data|nelement|prod|[fi]info|Size|\w*Tensor"
)


def script_if_tracing(draft: Draft) -> str:
    function, syntax = draft.function, draft.syntax
    draft.only_for("trace", "script")  # The others run it as Python all the same.
    require(syntax.parent(function) is syntax.tree and not function.decorator_list)
    signature = function.args
    require(
        not (signature.vararg or signature.kwarg or signature.posonlyargs or signature.kwonlyargs)
    )
    for parameter in signature.args:
        _declare(draft, parameter)
    for node in nodes_in(function.body, ast.AST):
        require_compiles(draft, node)
    require(isinstance(function.body[-1], ast.Return | ast.If))
    draft.insert_lines(function.lineno, f"@{module_name(draft, 'torch')}.jit.script_if_tracing\n")
    draft.assume(f"TorchScript can compile `{function.name}`")
    return "script the helper whenever it is traced"


def _declare(draft: Draft, parameter: ast.arg) -> None:
    """TorchScript takes a parameter for a tensor, and a size that is passed to it is frozen."""
    mentions = draft.syntax.mentions(draft.function, parameter.arg)
    reads = [each for each in mentions if draft.values(each)]
    require(reads)
    first, defaults = reads[0], draft.function.args.defaults
    has_default = parameter in draft.function.args.args[-len(defaults) :] and bool(defaults)
    if draft.gives(first, Tensor):
        require(not has_default)
        return
    require(draft.gives(first, Const | Plain))
    require(not any(getattr(value, "frozen_by", None) for value in draft.values(first)))
    if parameter.annotation:
        require(ast.unparse(parameter.annotation) in ("int", "float", "bool", "str"))
        return
    kinds = {type(getattr(value, "value", None)) for value in draft.values(first)}
    if kinds != {float}:
        numbers.require_whole(draft, first)
    annotation = "float" if kinds == {float} else "int"
    is_tight = draft.syntax.rest_of_line(end(parameter)).startswith("=")
    line, column = end(parameter)
    draft.edit((line, column), (line, column + is_tight), f": {annotation}{' = ' * is_tight}")


def int_from_tensor(draft: Draft) -> str:
    """A traced size is a tensor, and stays one if the scripted helper takes it as such."""
    syntax, call = draft.syntax, draft.call
    functions = callers.callees(syntax, call)
    require(len(functions) == 1 and not is_open_ended(call))
    function = functions[0]
    require([ast.unparse(n).rpartition(".")[2] for n in function.decorator_list] == [_IF_TRACING])
    calls = [syntax.parent(each) for each in syntax.mentions(syntax.tree, function.name)]
    first = function.body[bool(ast.get_docstring(function))]
    require(calls == [call] and syntax.margin(first))
    lines = []
    for position, parameter in enumerate(function.args.args):
        given = argument(call, position, parameter.arg)
        if given and draft.gives(given, Size) and parameter.annotation:
            has_default = position >= len(function.args.args) - len(function.args.defaults)
            require(ast.unparse(parameter.annotation) == "int" and not has_default)
            draft.replace(parameter, parameter.arg)
            lines.append(f"{syntax.margin(first)}{parameter.arg} = int({parameter.arg})\n")
    require(lines)
    draft.not_for("script")
    draft.insert_lines(first.lineno, "".join(lines))
    draft.assume("every caller passes a size, and the model is not scripted as well")
    return f"let `{function.name}` take the traced size, and convert it there"


def require_compiles(draft: Draft, node: ast.AST) -> None:
    syntax = draft.syntax
    _require_known_syntax(syntax, node)
    match node:
        case ast.Return(value=result):
            results = result.elts if isinstance(result, ast.Tuple) else [result]
            are_tensors = all(each and seen_tensors(draft, each) for each in results)
            require(are_tensors, "a scripted helper must give tensors, and {} may not", node)
        case ast.For(_, source) if isinstance(syntax.definition(source), ast.Tuple):
            # It is unrolled, and so cannot be left early.
            require(not any(isinstance(each, ast.Break | ast.Continue) for each in ast.walk(node)))
        case ast.BinOp(base, ast.Pow(), power) if not seen_tensors(draft, node):
            is_float = float in (type(number(base)), type(number(power)))
            require(is_float, "a scripted helper would make a `float` of {}", node)
        case ast.Call(func=ast.Attribute(attr="append"), args=[item]):
            require(seen_tensors(draft, item))
        case ast.Name() if not is_store(node):
            call = syntax.parent(node)
            if syntax.is_local(node):
                _require_one_type(draft, node)
            elif isinstance(call, ast.Call) and call.func is node and callers.callees(syntax, call):
                require(all(seen_tensors(draft, each) for each in call.args) and not call.keywords)
                _require_formula(syntax, callers.callees(syntax, call))
            else:
                names = {getattr(value, "name", "") for value in draft.values(node)}
                require(names and all(map(_is_compiled, names)), _UNCOMPILED, node)


def _is_compiled(name: str) -> bool:
    is_operator = name.rpartition(".")[0] in _MODULES and not _NOT_COMPILED.search(name)
    return name in _BUILTINS | _MODULES or is_operator


def _require_known_syntax(syntax: Syntax, node: ast.AST) -> None:
    require(not isinstance(node, _REFUSED), _UNCOMPILED, node)
    match node:
        case ast.comprehension(ifs=[_, *_]) | ast.keyword(arg=None):
            raise Unsuitable(_UNCOMPILED, node)
        case ast.For(orelse=[_, *_]) | ast.While(orelse=[_, *_]):
            raise Unsuitable(_UNCOMPILED, node)
        case ast.keyword(arg="axis" | "keepdims" | "requires_grad"):
            raise Unsuitable(_UNCOMPILED, node)
        case ast.Compare(left, _, others):
            require(not any(isinstance(each, ast.Tuple) for each in (left, *others)))
        case ast.Call(ast.Name("min" | "max"), [_, _, _, *_]):
            raise Unsuitable(_UNCOMPILED, node)
        case ast.keyword():
            require(not is_int_for_a_float(syntax, node))
        case ast.Attribute(attr=name):
            require(not _NOT_COMPILED.fullmatch(name), _UNCOMPILED, node)


def is_int_for_a_float(syntax: Syntax, keyword: ast.keyword) -> bool:
    """TorchScript takes no `int` for an optional `float`."""
    is_fill = keyword.arg == "value" and called_name(syntax.parent(keyword)) == "pad"
    return (is_fill or keyword.arg == "scale_factor") and isinstance(number(keyword.value), int)


def _require_formula(syntax: Syntax, functions: list[Function]) -> None:
    """What a scripted function calls is compiled too, and its values are out of sight."""
    require(len(functions) == 1 and syntax.parent(functions[0]) is syntax.tree)
    signature, body = functions[0].args, functions[0].body
    require(not (signature.defaults or signature.vararg or signature.kwarg or signature.kwonlyargs))
    require(all(isinstance(each, ast.Assign | ast.Return | ast.Expr) for each in body))
    for node in nodes_in(body, ast.AST):
        _require_known_syntax(syntax, node)
        if isinstance(node, ast.Name) and not syntax.is_local(node):
            require(_is_compiled(syntax.facts.full_name(node)))


def _require_one_type(draft: Draft, name: ast.Name) -> None:
    syntax = draft.syntax
    stores = syntax.stores(name)
    given = [value for store in stores if (value := syntax.assigned(store))]
    seen = [value for each in (*given, *syntax.reads(name)) for value in draft.values(each)]
    require(len(set(map(_script_type, seen))) <= 1, "TorchScript needs one type for {}", name)
    in_header = any(isinstance(syntax.statement_of(each), ast.For) for each in stores)
    in_comprehension = any(
        syntax.statement_of(each) is syntax.statement_of(name) for each in stores
    )
    around = (each for each in (name, *syntax.ancestors(name)) if isinstance(each, ast.stmt))
    earlier = [n for each in around for n in syntax.block_of(each) if n.lineno < each.lineno]
    is_bound = syntax.parameter(name) or any(syntax.dominates(each, name) for each in stores)
    is_bound = is_bound or always_assigns(earlier, name.id)
    require(is_bound or in_header or in_comprehension, "TorchScript needs {} always set", name)


def _script_type(value: Value) -> type:
    if isinstance(value, Const) and value.value is not None:
        return int
    return (
        int if isinstance(value, Size | Plain) else Seq if isinstance(value, Seq) else type(value)
    )
