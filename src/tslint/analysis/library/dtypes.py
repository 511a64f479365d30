"""The dtype of a tensor, where the source shows it. None means that it does not."""

from collections.abc import Iterable

from tslint.analysis.events import Call
from tslint.analysis.library import vocabulary
from tslint.analysis.library.vocabulary import words
from tslint.analysis.values import (
    FLOAT,
    Const,
    Device,
    External,
    Plain,
    Seq,
    Size,
    Tensor,
    Value,
    integer,
    is_none,
    leaves,
    string,
)

INTEGERS = ("bool", "uint8", "int8", "int16", "int32", "int64")
"""In the order of promotion."""
_FLOATS = ("float16", "bfloat16", "float32", "float64", "complex64")
_BY_CAST = {
    "float": "float32",
    "double": "float64",
    "half": "float16",
    "bfloat16": "bfloat16",
    "long": "int64",
    "int": "int32",
    "short": "int16",
    "char": "int8",
    "byte": "uint8",
    "bool": "bool",
    "cfloat": "complex64",
}
_BY_NAME = {**_BY_CAST, **{name: name for name in (*INTEGERS, *_FLOATS)}}
_RESULTS = {
    **_BY_CAST,
    **dict.fromkeys(vocabulary.PREDICATES | {"any", "all"}, "bool"),
    **dict.fromkeys(
        words("argmax argmin argsort nonzero one_hot randint randperm count_nonzero multinomial"),
        "int64",
    ),
    **dict.fromkeys(
        words("complex polar view_as_complex fft ifft fft2 ifft2 fftn ifftn rfft rfft2 rfftn"),
        "complex64",
    ),
}
_KEEPING = (
    vocabulary.SPLITS
    | vocabulary.LIKE_FACTORIES
    | vocabulary.NEW_FACTORIES
    | words(
        """reshape view_as reshape_as expand expand_as repeat tile repeat_interleave permute
        transpose swapaxes t movedim flatten unflatten squeeze unsqueeze narrow select index_select
        gather unfold contiguous clone detach cpu cuda flip roll triu tril masked_fill scatter
        scatter_add index_add pad rearrange neg bitwise_not amax amin max min topk sort relu conj
        fftshift ifftshift round floor ceil as_tensor"""
    )
)
_KEEPING_FLOATS = (
    vocabulary.ACTIVATIONS
    | vocabulary.CONVOLUTIONS
    | vocabulary.POOLS
    | vocabulary.ADAPTIVE_POOLS
    | vocabulary.RESIZES
    | words("exp log log1p sqrt rsqrt square reciprocal sin cos tan atan erf mean linear")
)
_MAKING_FLOATS = words(
    """softmax log_softmax sigmoid tanh exp log sqrt rsqrt sin cos mean rand randn linspace
    logspace"""
)
_ACCUMULATING = words("sum cumsum prod cumprod")
_MIXING = vocabulary.BROADCASTING | words(
    """cat concat concatenate stack matmul mm bmm einsum clamp clip bitwise_and bitwise_or
    bitwise_xor"""
)
_DIVIDING = words("div divide true_divide atan2")
_OF_INTEGERS = words("& | ^ << >>")


def named(value: Value | None) -> str | None:
    """For `torch.long`, or `torch.LongTensor`."""
    if not isinstance(value, External) or not value.name.startswith("torch."):
        return None
    return _BY_NAME.get(value.name.rpartition(".")[2].removesuffix("Tensor").lower())


def of(value: Value | None) -> str | None:
    return value.dtype if isinstance(value, Tensor) else None


def is_float(value: Value | None) -> bool:
    """Whether it is a tensor or a number that makes a sum or a product a float."""
    if isinstance(value, Tensor):
        return value.dtype in _FLOATS if value.dtype else value.floating
    if isinstance(value, Size):
        return value.form == "fraction"
    return value is FLOAT or (isinstance(value, Const) and type(value.value) is float)


def promoted(name: str, operands: Iterable[Value]) -> str | None:
    """The dtype in which this operator or sign computes."""
    given = [each for each in operands if not is_none(each) and string(each) is None]
    tensors = [each for each in given if isinstance(each, Tensor)]
    known = {each.dtype for each in tensors}
    if "complex64" in known:
        return "complex64"
    # A tensor with no axes gives way to one that has some.
    if any(each.dtype == "float64" and each.shape.rank != 0 for each in tensors):
        return "float64"
    numbers = [each for each in given if not isinstance(each, Tensor)]
    if None in known or not known or not all(type(n) in (Const, Size, Plain) for n in numbers):
        return None
    if len(known) > 1 and any(each.shape.rank == 0 for each in tensors):
        return None
    if floats := [each for each in _FLOATS if each in known]:
        return floats[0] if len(floats) == 1 else "float32"
    widest = [each for each in INTEGERS if each in known][-1]
    if not numbers or (name in _OF_INTEGERS and widest != "bool"):
        return widest
    if not all(map(is_whole, numbers)):
        return None
    return "int64" if widest == "bool" else widest


def is_whole(value: Value) -> bool:
    if isinstance(value, Size):
        return value.form not in ("fraction", "test", "match")
    return isinstance(value, Const) and type(value.value) is int


def computed_in(call: Call) -> str | None:
    """The dtype of a call's operands, once they are promoted."""
    name = call.short_name.removesuffix("_")
    if not is_none(call.keywords.get("dtype")):
        return named(call.keywords["dtype"])
    if name in ("max", "min") and isinstance(call.argument(1), Tensor):
        name = "maximum"
    if name not in _MIXING or call.short_name.endswith("_"):
        own = call.layer and (call.layer.dtype or named(call.layer.keywords.get("dtype")))
        return of(call.argument(0, "input")) or own or None
    operands = [*call.args, *(value for key, value in call.keywords.items() if key != "dim")]
    if name in ("cat", "concat", "concatenate", "stack"):
        operands = operands[:1]
    return promoted(name, leaves(Seq(operands[name == "where" :])))


def settle(call: Call) -> None:
    """Gives the result of an operator its dtype."""
    name, result = call.short_name.removesuffix("_"), call.result
    if isinstance(result, Tensor):
        result.dtype, result.signed = _of_result(call, name), _is_signed(call, name)
        result.floating, result.joins_parts = _is_floating(call, name), name in ("complex", "polar")
    elif isinstance(result, Seq) and name not in vocabulary.SPLITS:
        for number, item in enumerate(result.items):
            if isinstance(item, Tensor):
                is_pair = name in ("max", "min", "topk", "sort")
                item.dtype = ("int64" if number else computed_in(call)) if is_pair else None


def _is_floating(call: Call, name: str) -> bool:
    if call.open_ended or "dtype" in call.keywords:
        return False
    keeps = name in _KEEPING or name in _KEEPING_FLOATS or name in _ACCUMULATING
    return name in _MAKING_FLOATS or (keeps and is_float(call.argument(0, "input")))


def _is_signed(call: Call, name: str) -> bool:
    first = call.argument(0, "input")
    if name == "randint":
        return (integer(first) or 0) < 0
    keeps = name in _KEEPING or name in _BY_CAST or name in ("to", "sum", "mean")
    is_new = name in vocabulary.LIKE_FACTORIES or name in vocabulary.NEW_FACTORIES
    return keeps and not is_new and name != "relu" and isinstance(first, Tensor) and first.signed


def is_signed(sign: str, left: Value, right: Value) -> bool:
    """Code that subtracts a number, as in `(length - 1) // stride`, seldom goes below zero."""
    operands = [each for each in (left, right) if isinstance(each, Tensor)]
    if sign == "-" and len(operands) == 2:
        return True
    return sign in ("+", "-", "*", "/", "//") and any(each.signed for each in operands)


def _of_result(call: Call, name: str) -> str | None:
    if not is_none(call.keywords.get("dtype")):
        return named(call.keywords["dtype"])
    if call.open_ended:
        return None
    if name in ("to", "type", "type_as"):
        return _after_move(call)
    if name in _RESULTS or name.endswith("Tensor"):
        return _RESULTS.get(name) or named(External(call.name))
    if name == "arange":
        return "int64" if call.args and all(map(is_whole, call.args)) else None
    if name == "stft":
        flag = call.keywords.get("return_complex")
        return "complex64" if isinstance(flag, Const) and flag.value else None
    dtype = computed_in(call)
    if name == "view":
        return None if any(isinstance(each, External) for each in call.args) else dtype
    if name in _ACCUMULATING:
        return "int64" if dtype in INTEGERS else dtype
    if name == "abs":
        return None if dtype == "complex64" else dtype
    if name in _KEEPING_FLOATS or name in _DIVIDING:
        return dtype if dtype in _FLOATS or "rounding_mode" in call.keywords else None
    return dtype if name in _KEEPING or name in _MIXING else None


def _after_move(call: Call) -> str | None:
    source, *given = call.args or [Plain()]
    given += (value for key, value in call.keywords.items() if key == "other")
    for value in given:
        if isinstance(value, External | Tensor):
            return named(value) or of(value)
    moves_only = all(isinstance(value, Device | Const) for value in given)
    return of(source) if moves_only and call.short_name == "to" else None
