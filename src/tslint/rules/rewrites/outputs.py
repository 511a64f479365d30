"""An output that an exporter refuses, in a container that it takes."""

import ast

from tslint.analysis.values import Const, leaves
from tslint.rules.ast_calls import called_name, given_to
from tslint.rules.rewrites.additions import helper, module_name
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, require, required
from tslint.rules.rewrites.facts.tensor_kinds import seen_tensors
from tslint.rules.rewrites.syntax_tree import end, is_store, start

_AS_TENSORS = '''def {name}(output):
    """With tensors for its Python numbers while exporting, as ONNX returns nothing else."""
    if not {torch}.compiler.is_exporting():
        return output
    from torch.utils._pytree import tree_map_only

    return tree_map_only((bool, int, float), {torch}.tensor, output)
'''


def named_tuple(draft: Draft) -> str:
    """For a dataclass of this file that holds tensors and nothing else."""
    syntax, node = draft.syntax, draft.node
    made = syntax.definition(required(getattr(syntax.statement_of(node), "value", None)))
    owner = required(syntax.class_named(called_name(made)))
    match made, owner:
        case ast.Call(), ast.ClassDef(bases=[], decorator_list=[decorator]):
            given = given_to(made)
        case _:
            raise Unsuitable
    require(syntax.facts.full_name(getattr(decorator, "func", decorator)).endswith(".dataclass"))
    draft.only_for("trace", "script", cure="a named tuple")  # A program saves with neither.
    fields = owner.body[bool(ast.get_docstring(owner)) :]
    names = [ast.unparse(n.target) for n in fields if isinstance(n, ast.AnnAssign) and not n.value]
    require(len(names) == len(fields) == len(given) and all(seen_tensors(draft, n) for n in given))
    for name in names:
        require(not name.startswith("_") and not hasattr(tuple, name))
        stores = filter(is_store, syntax.mentions(syntax.tree, f".{name}"))
        require(all(ast.unparse(each).startswith("self.") for each in stores))
    require(not syntax.facts.names("^(asdict|astuple|is_dataclass|fields|replace|vars)$"))
    bases = (n for each in syntax.tree.body for n in getattr(each, "bases", ()))
    require(all(ast.unparse(each) != owner.name for each in bases))
    header = f"class {owner.name}"
    require(syntax.rest_of_line(start(owner)).startswith(f"{header}:"))
    require(end(decorator)[0] + 1 == owner.lineno)
    base = f"{module_name(draft, 'typing')}.NamedTuple"
    draft.edit((decorator.lineno, 0), (owner.lineno, len(header.encode())), f"{header}({base})")
    draft.assume("no caller changes its fields, or needs it to be a dataclass")
    return f"make `{owner.name}` a named tuple"


def numbers_as_tensors(draft: Draft) -> str:
    statement = draft.syntax.statement_of(draft.node)
    value = required(statement.value if isinstance(statement, ast.Return) else None)
    held = (leaf for each in draft.values(value) for leaf in leaves(each))
    numbers = (each for each in held if isinstance(each, Const))
    require(draft.on_trial or any(isinstance(each.value, int | float) for each in numbers))
    require("onnx" in draft.captures and called_name(value) != "_numbers_as_tensors")
    draft.for_export_alone()
    name = helper(draft, "_numbers_as_tensors", _AS_TENSORS)
    draft.replace(value, f"{name}({draft.code(value, ATOM * isinstance(value, ast.Tuple))})")
    draft.assume("the caller of the exported model can take a tensor for the number")
    return "return each number as a tensor while exporting"
