"""An operator that fails, as the code that catalogue/operators/cures.toml gives for it."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from textwrap import indent

from tslint.analysis.values import Foreign, Tensor
from tslint.catalogue.operators.cures import Cure
from tslint.rules.ast_calls import called_name
from tslint.rules.file_facts import identifiers
from tslint.rules.rewrites.additions import helper, helpers, module_name, unused_name
from tslint.rules.rewrites.draft import ATOM, SUM, Draft, Unsuitable, enclosed, require, required
from tslint.rules.rewrites.operands import Operands, operands_of
from tslint.rules.rewrites.syntax_tree import Located, Splice, end, is_pure, number, removal, start

_LONGEST_INLINE = 80
_REWORKED = "its speed, memory and last digits may change"
_PLACES = {"values": 0, "solution": 0, "logabsdet": 1}


def replacement(draft: Draft) -> str:
    for cure in draft.cures:
        with suppress(Unsuitable):
            return with_cure(draft, cure)
    raise Unsuitable


def with_cure(draft: Draft, cure: Cure) -> str:
    """Makes no edit before it is sure of all."""
    code, node = required(cure.code), _whole_chain(draft)
    operands = operands_of(draft, node, cure)
    is_reworked = "\n" in code or cure.varies or "onnx" in cure.only
    if cure.assuming or is_reworked:
        draft.not_for("script")  # The code is written without annotations.
    if cure.varies:
        draft.only_for("export", "onnx")  # A trace would freeze its arithmetic on sizes.
    replaced, prefix = _extent(draft, node, cure, operands)
    if code.startswith("same("):
        require(not operands.in_place and not _is_container(draft, node))
        # A step after the call needs one tensor, and not the values and indices of a pooling.
        is_one_tensor = isinstance(node, ast.Call) and draft.gives_nothing_but(node, Tensor)
        require(is_one_tensor or called_name(ast.parse(code, mode="eval").body) == "same")
        text = _filled(draft, code, operands, node)
    elif cure.repeats_the_call:
        require(not operands.in_place)
        text = _repeated_call(draft, cure, code, operands, node)
    elif "\n" in code or not _fits_inline(draft, cure, operands):
        require(cure.gives != "pair")
        text = _helper_call(draft, cure, code, operands)
    else:
        text = _filled(draft, code, operands, node)
    draft.replace(replaced, prefix + text)
    if cure.assuming:
        draft.assume(cure.assuming)
    elif is_reworked:
        draft.assume(_REWORKED)
    if operands.in_place:
        draft.assume("no other name shares the tensor that it wrote to")
    return cure.advice.partition(":")[0]


def with_helpers(draft: Draft, cures: Mapping[ast.Call, Cure]) -> None:
    """Changes only the names that are called, so one of these calls may lie within another."""
    templates = {}
    for call, cure in cures.items():
        name = _helper_name(cure)
        require(draft.function.name != name)
        templates[name] = _template(cure.takes.split(", "), required(cure.code))
        draft.replace(call.func, name)
    draft.not_for("script")
    helpers(draft, templates)
    draft.assume(_REWORKED)


def _whole_chain(draft: Draft) -> ast.expr | ast.stmt:
    """Curing one sign of `a + b + c` would cure nothing."""
    node = draft.node
    while isinstance(parent := draft.syntax.parent(node), ast.BinOp) and _is_link(draft, parent):
        node = parent
    return node


def _is_link(draft: Draft, node: ast.AST) -> bool:
    if not isinstance(node, ast.BinOp) or not isinstance(draft.node, ast.BinOp):
        return False
    dtypes = {getattr(value, "dtype", None) for value in draft.values(node)}
    return type(node.op) is type(draft.node.op) and dtypes == {"bool"}


def _is_container(draft: Draft, node: ast.expr | ast.stmt) -> bool:
    """The layer at fault is then somewhere inside it."""
    seen = draft.values(node.func) if isinstance(node, ast.Call) else ()
    return any(isinstance(each, Foreign) and each.children is not None for each in seen)


def _extent(
    draft: Draft, node: ast.expr | ast.stmt, cure: Cure, operands: Operands
) -> tuple[ast.expr | ast.stmt, str]:
    """What the new code takes the place of, and the assignment to put before it."""
    parent = draft.syntax.parent(node)
    if isinstance(node, ast.AugAssign) or (operands.in_place and isinstance(parent, ast.Expr)):
        written = next(iter(operands.written.values()))
        require(isinstance(written, ast.Name) and not draft.syntax.parameter(written))
        return draft.syntax.statement_of(node), f"{draft.code(written)} = "
    place = _PLACES.get(cure.gives or "")
    match parent:
        case _ if cure.gives is None:
            return node, ""
        case ast.Assign(targets=[ast.Tuple(elts=[_, _])]) if cure.gives == "pair":
            return node, ""
        case ast.Attribute(attr=field) if field == cure.gives:
            return parent, ""
        case ast.Subscript(slice=index) if place is not None and number(index) == place:
            return parent, ""
        case ast.Assign(targets=[ast.Tuple(elts=[_, _] as names)]) if place is not None:
            other = names[1 - place]
            require(isinstance(other, ast.Name) and not draft.syntax.reads(other))
            return parent, f"{draft.code(names[place])} = "
    raise Unsuitable


def _fits_inline(draft: Draft, cure: Cure, operands: Operands) -> bool:
    reads = cure.reads
    repeated = [node for name, node in operands.written.items() if reads.count(name) > 1]
    if not repeated:
        return True
    added = sum(len(draft.code(node)) - len(n) for n in reads if (node := operands.written.get(n)))
    is_cheap = all(is_pure(node) and not isinstance(node, ast.BinOp) for node in repeated)
    return is_cheap and len(required(cure.code)) + added <= _LONGEST_INLINE


def _repeated_call(
    draft: Draft, cure: Cure, code: str, operands: Operands, node: ast.expr | ast.stmt
) -> str:
    """For code that makes the call more than once, each time on another tensor."""
    tensor = operands.written["input"]
    if isinstance(tensor, ast.Name) and all(map(is_pure, operands.written.values())):
        return _filled(draft, code, operands, node)
    part = unused_name("part", set(identifiers(node)))
    call = _same_call(draft, node, operands, [part], {})
    name = _define(draft, cure, ["same", "input"], code)
    return f"{name}(lambda {part}: {call}, {draft.code(tensor)})"


def _helper_call(draft: Draft, cure: Cure, code: str, operands: Operands) -> str:
    names = [name for name in operands.defaults if name in cure.reads]
    optional = len(names)
    while optional and operands.defaults[names[optional - 1]] is not None:
        optional -= 1
    header = [*names[:optional], *(f"{n}={operands.defaults[n]}" for n in names[optional:])]
    arguments: list[tuple[str, str]] = []
    for place, name in enumerate(names):
        if name in operands.written or place < optional:
            by_name = name in operands.by_keyword or any("=" in each for each, _ in arguments)
            keyword = f"{name}=" if by_name or len(arguments) < place else ""
            arguments.append((keyword, operands.text(draft, name)))
    return f"{_define(draft, cure, header, code)}({', '.join(map(''.join, arguments))})"


def _define(draft: Draft, cure: Cure, header: list[str], code: str) -> str:
    name = _helper_name(cure)
    require(draft.function.name != name)  # It makes the call itself, for the forms that work.
    return helper(draft, name, _template(header, code))


def _helper_name(cure: Cure) -> str:
    return f"_{cure.name or cure.operators[0]}"


def _template(header: list[str], code: str) -> str:
    body = code if "\n" in code else f"return {code}\n"
    text = f"def {{name}}({', '.join(header)}):\n{indent(body, '    ')}"
    return text.replace("torch.", "{torch}.")


def _filled(draft: Draft, code: str, operands: Operands, node: ast.expr | ast.stmt) -> str:
    """The code, with the call's own arguments for its parameters."""
    tree = ast.parse(code, mode="eval").body

    def render(part: ast.expr, binding: int = 0) -> str:
        match part:
            case ast.Name(id="torch"):
                return module_name(draft, "torch")
            case ast.Name(id="self"):
                require([each.arg for each in draft.function.args.args[:1]] == ["self"])
            case ast.Name(id=name) if name in operands.defaults:
                given = operands.written.get(name)
                if isinstance(given, ast.BinOp) and _is_link(draft, given):
                    links = {"input": given.left, "other": given.right}
                    return _filled(draft, code, Operands(operands.defaults, links), given)
                return enclosed(operands.text(draft, name), binding)
            case ast.Call(func=ast.Name(id="same"), args=firsts, keywords=keywords):
                texts = [render(each) if is_written(each) else None for each in firsts]
                named = {each.arg or "": render(each.value) for each in keywords}
                return _same_call(draft, node, operands, texts, named)
        pieces, at = [], part.col_offset
        for child, bound in _parts(part):
            if isinstance(child, ast.keyword) and not is_written(child.value):
                pieces.append(code[at : child.col_offset].rstrip(", "))  # It keeps its default.
            else:
                inner = child.value if isinstance(child, ast.keyword) else child
                pieces += [code[at : inner.col_offset], render(inner, bound)]
            at = end(child)[1]
        return "".join(pieces) + code[at : end(part)[1]]

    def is_written(part: ast.expr) -> bool:
        names = (each.id for each in ast.walk(part) if isinstance(each, ast.Name))
        return all(name in operands.written for name in names if name in operands.defaults)

    return render(tree)


def _parts(node: ast.expr) -> list[tuple[ast.expr | ast.keyword, int]]:
    """Its children in the order of the text, each with how tightly it must bind."""
    match node:
        case ast.BinOp(op=ast.BitOr() | ast.BitAnd() | ast.BitXor()) | ast.Compare():
            binding = SUM
        case ast.BinOp() | ast.UnaryOp() | ast.Attribute():
            binding = ATOM
        case ast.Subscript(value=head, slice=index):
            return [(head, ATOM), (index, 0)]
        case _:
            binding = 0
    found = [n for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr | ast.keyword)]
    return [(child, binding) for child in sorted(found, key=start)]


def _same_call(
    draft: Draft,
    call: ast.expr | ast.stmt,
    operands: Operands,
    firsts: list[str | None],
    keywords: dict[str, str],
) -> str:
    """The call as it is laid out, with other first arguments. A keyword of `...` is left out."""
    changes: list[Splice] = []
    for name, text in zip(operands.defaults, firsts, strict=False):
        given = operands.written.get(name)
        if given and text and text != draft.code(given):
            changes.append((start(given), end(given), text))
    for name, text in keywords.items():
        assert isinstance(call, ast.Call)
        written: list[Located] = sorted([*call.args, *call.keywords], key=start)
        require(name in operands.by_keyword or name not in operands.written)
        old = next((each for each in call.keywords if each.arg == name), None)
        if text != "..." and old:
            changes.append((start(old.value), end(old.value), text))
        elif text != "...":
            changes.append((end(written[-1]), end(written[-1]), f", {name}={text}"))
        else:
            changes.append(removal(written, required(old)))
    return draft.syntax.spliced(start(call), end(call), changes)
