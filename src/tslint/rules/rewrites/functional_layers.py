"""A call to one of torch's plain layers, as the operator that it runs. A script takes no layer."""

import ast
import re
from collections.abc import Callable

from tslint.rules.ast_calls import by_parameter
from tslint.rules.rewrites.additions import functional_name, module_name
from tslint.rules.rewrites.draft import Draft, Unsuitable, require
from tslint.rules.rewrites.facts import callers

_CELLS = {"GRUCell": "gru_cell", "LSTMCell": "lstm_cell", "RNNCell": "rnn_tanh_cell"}
_OF_A_CELL = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
_ACTIVATIONS = ("ReLU", "GELU", "SiLU", "ELU", "Softplus")
NO_PLAIN_LAYER = "a scripted helper cannot call {}, and no operator is known to stand in for it"


def functional_call(
    draft: Draft, member: ast.expr, given: list[str], passed: Callable[[str], str]
) -> str:
    """`passed` takes the path of a weight, and gives its name where the operator is called."""
    built = callers.built_as(draft.syntax, member)
    require(len(built) == 1)
    require(not draft.syntax.facts.names(r"_hook$|weight_norm|spectral_norm|quantize|parametrize"))
    draft.assume(f"{draft.quote(member)} has no hooks and is never replaced")
    try:
        return _applied(draft, built[0], draft.code(member), given, passed)
    except Unsuitable as blocker:
        raise Unsuitable(NO_PLAIN_LAYER, member) from blocker


def _applied(
    draft: Draft, built: ast.expr, path: str, given: list[str], passed: Callable[[str], str]
) -> str:
    if not isinstance(built, ast.Call):
        raise Unsuitable
    home, _, kind = draft.syntax.facts.full_name(built.func).rpartition(".")
    require(home == "torch.nn" and len(given) == 1 + (kind in _CELLS))
    if kind == "Sequential":
        for index, layer in enumerate(built.args):
            given = [_applied(draft, layer, f"{path}[{index}]", given, passed)]
        return given[0]
    operator, weights, options = _operator(draft, kind, built)
    arguments = [*given, *(passed(f"{path}.{each}") for each in weights), *options]
    return f"{operator}({', '.join(arguments)})"


def _operator(draft: Draft, kind: str, built: ast.Call) -> tuple[str, tuple[str, ...], list[str]]:
    """Its name, the weights that it takes, and its further arguments."""
    torch, functional = module_name(draft, "torch"), functional_name(draft)
    if kind in _CELLS:
        _options(built, ("input_size", "hidden_size"), ())
        draft.assume("each step has a batch axis")
        return f"{torch}.{_CELLS[kind]}", _OF_A_CELL, []
    if kind in ("Tanh", "Sigmoid"):
        return f"{torch}.{kind.lower()}", (), []
    if kind in _ACTIVATIONS:
        return f"{functional}.{kind.lower()}", (), _options(built, (), ())
    if kind == "Embedding":
        _options(built, ("num_embeddings", "embedding_dim"), ())
        return f"{functional}.embedding", ("weight",), []
    if found := re.fullmatch(r"(Max|Avg)Pool(\dd)", kind):
        options = _options(built, (), ("kernel_size", "stride", "padding"))
        return f"{functional}.{found[1].lower()}_pool{found[2]}", (), options
    if kind == "Linear":
        options = _options(built, ("in_features", "out_features"), ("bias",))
    else:
        require(re.fullmatch(r"Conv\dd", kind))
        sizes = ("in_channels", "out_channels", "kernel_size")
        options = _options(built, sizes, ("stride", "padding", "dilation", "groups", "bias"))
    weights = ("weight",) if "bias=False" in options else ("weight", "bias")
    rest = [each for each in options if each not in ("bias=False", "bias=True")]
    return f"{functional}.{kind.lower()}", weights, rest


def _options(built: ast.Call, sizes: tuple[str, ...], known: tuple[str, ...]) -> list[str]:
    """Its literal arguments, less the sizes that its weights show."""
    names = (*sizes, *known)
    require(len(built.args) <= len(names))
    require(not any(isinstance(each, ast.Starred) for each in built.args))
    given = by_parameter(built, names)
    options = {name: value for name, value in given.items() if name not in sizes}
    for name, value in options.items():
        parts = getattr(value, "elts", [value])
        require(name in known and all(isinstance(each, ast.Constant) for each in parts))
    return [f"{name}={ast.unparse(value)}" for name, value in options.items()]
