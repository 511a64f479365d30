"""A constant tensor that `forward` makes on every call, registered once as a buffer."""

import ast
import re

from tslint.rules.ast_calls import called_name
from tslint.rules.file_facts import has_identifier
from tslint.rules.rewrites import factories, moves
from tslint.rules.rewrites.additions import unused_name
from tslint.rules.rewrites.draft import Draft, Unsuitable, require, required
from tslint.rules.rewrites.facts import device_owners
from tslint.rules.rewrites.facts.tensor_kinds import seen_tensors
from tslint.rules.rewrites.syntax_tree import end, is_store

_OF_EVERY_MODULE = """training forward type float double half cpu cuda to train eval apply compile
children modules parameters buffers weight bias device dtype"""
_OF_THE_MODEL = re.compile(r"self(\.(?!register_)\w+)?")


def constant_buffer(draft: Draft) -> str:
    """The last resort, as a model that was pickled whole lacks the buffer."""
    syntax = draft.syntax
    made = factories.factory_call(draft)
    require(made.name in ("tensor", "as_tensor", "Tensor", "FloatTensor", "LongTensor"))
    require(len(made.call.args) == 1 and not made.others and "cuda" not in draft.callee(made.call))
    require(not made.device or "cpu" not in ast.unparse(made.device))
    whole, data = made.whole, made.call.args[0]
    dtype = made.dtype and draft.code(made.dtype)
    is_fixed = bool(dtype and re.fullmatch(r"\w+\.(b?float|u?int|long|bool|double|half)\d*", dtype))
    ending = f".to({dtype})" if dtype and not is_fixed else ""
    add = [f"dtype={dtype}"] if is_fixed else []
    value = draft.call_text(made.call, draft.code(made.call.func), drop=made.placing, add=add)
    if made.device and isinstance(syntax.definition(made.device), ast.Attribute):
        draft.drop_read(made.device)
    factories.require_constant(draft, whole, data)
    name = _name_for(draft, whole)
    _register(draft, f'self.register_buffer("{name}", {value}, persistent=False)')
    draft.replace(whole, f"self.{name}{ending}")
    draft.assume("it should follow the module's device and dtype")
    draft.assume("no model that `torch.save` pickled whole is loaded again")
    return "register the constant as a buffer that checkpoints leave out"


def attribute_buffer(draft: Draft) -> str:
    """`self.table = torch.ones(n).cuda()` in a constructor."""
    syntax, call = draft.syntax, draft.call
    match syntax.parent(call):
        case ast.Assign([ast.Attribute(ast.Name("self"), name)]) as statement:
            tensor, _, dtype = moves.destination(draft, call)
        case _:
            raise Unsuitable
    seen, owner = seen_tensors(draft, tensor), required(syntax.class_of(call))
    require(seen and not any(each.registered for each in seen) and dtype is None)
    require(any(ast.unparse(base).endswith("Module") for base in owner.bases))
    require(sum(map(is_store, syntax.mentions(syntax.tree, f".{name}"))) == 1)
    require(not any(map(is_store, syntax.mentions(owner, name))))
    require(not has_identifier(statement, "requires_grad|Parameter"))
    calls = (n for n in ast.walk(draft.function) if called_name(n) == "__init__")
    require(any(isinstance(n, ast.Call) and n.lineno < call.lineno for n in calls))
    text = f'self.register_buffer("{name}", {draft.code(tensor)}, persistent=False)'
    draft.replace(statement, text)
    draft.assume("the caller moves the model, and it should follow the module's dtype too")
    return "register it as a buffer that checkpoints leave out"


def _name_for(draft: Draft, whole: ast.expr) -> str:
    syntax = draft.syntax
    match syntax.statement_of(whole):
        case ast.Assign(targets=[ast.Name(id=wanted)], value=value):
            while (
                isinstance(value, ast.Call)
                and isinstance(value.func, ast.Attribute)
                and value is not whole
            ):
                value = value.func.value
            wanted = wanted if value is whole else "constant"
        case _:
            wanted = "constant"
    taken = {*_OF_EVERY_MODULE.split(), *syntax.facts.members}
    owner = syntax.class_of(whole)
    has_other_bases = not owner or any(not ast.unparse(b).endswith("Module") for b in owner.bases)
    return unused_name(f"_{wanted}" if has_other_bases else wanted, taken)


def _register(draft: Draft, line: str) -> None:
    syntax, initialiser = draft.syntax, device_owners.initialiser(draft)
    nodes = syntax.nodes(initialiser)
    starts = [n for n in initialiser.body if called_name(getattr(n, "value", n)) == "__init__"]
    owner = syntax.class_of(initialiser)
    require(starts and owner and any("Module" in ast.unparse(base) for base in owner.bases))
    # A constructor that runs, moves or leaves the model early needs the buffer before that.
    callees = (ast.unparse(call.func) for call in nodes[ast.Call])
    is_busy = nodes[ast.Return] or any(map(_OF_THE_MODEL.fullmatch, callees))
    after = starts[-1] if is_busy else initialiser.body[-1]
    margin = syntax.margin(after)
    require(margin)
    # Not a whole line: two constants must not be merged, or given one name, in the same round.
    position = syntax.end_of_line(end(after)[0])
    last = (position[0] + 1, 0)
    require(last[0] <= len(syntax.source.lines))
    draft.edit(position, last, f"\n{margin}{line}\n")
