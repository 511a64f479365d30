"""What the flow of devices needs to know about ATen's operators."""

from collections.abc import Sequence


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SIZED_FACTORIES = _names("zeros ones empty full rand randn randint empty_strided")
_VECTOR_FACTORIES = _names(
    "arange range linspace logspace randperm fft_fftfreq fft_rfftfreq "
    "hann_window hamming_window bartlett_window blackman_window kaiser_window"
)
FACTORIES = (
    _SIZED_FACTORIES
    | _VECTOR_FACTORIES
    | _names("eye tensor as_tensor scalar_tensor tril_indices triu_indices")
)
MOVES = _names("to _to_copy cpu cuda")
TAKES_OTHERS_DEVICE = _names("type_as to")
ON_HOST = _names("_shape_as_tensor")
SECOND_RESULT_ON_HOST = _names("_pack_padded_sequence _pad_packed_sequence")

FUSED_RELUS = _names("relu relu_ cudnn_convolution_relu cudnn_convolution_add_relu")
CONVOLUTIONS = _names(
    "conv3d convolution _convolution _convolution_mode "
    "cudnn_convolution_relu cudnn_convolution_add_relu"
)
FOLDED = _names("batch_norm add add_ dropout dropout_")
"""What freezing folds into a convolution, or fuses with it, on the way to a ReLU."""

_QUERIES = _names(
    "size dim numel len stride item tolist dtype layout format warn str element_size "
    "Int Float Bool ScalarImplicit IntImplicit FloatImplicit requires_grad"
)
_OTHERS_ANYWHERE = _names(
    "copy_ copy index expand_as view_as reshape_as resize_as_ tensor_split "
    "_pack_padded_sequence _pad_packed_sequence"
)
_INDEXED_WRITES = _names("index_put index_put_ _index_put_impl_")
_REDUCTIONS = _names("sum mean prod max min std var median norm any all argmax argmin dot")
_RESHAPES = _names("view reshape expand repeat new_zeros new_ones new_empty new_full")
_ELEMENTWISE = _names(
    "add sub rsub mul div true_divide floor_divide remainder fmod pow neg abs sqrt rsqrt exp log "
    "log2 log10 log1p sin cos tanh sigmoid floor ceil round trunc reciprocal clamp clamp_min "
    "clamp_max maximum minimum max min where eq ne lt le gt ge and or logical_and logical_or "
    "logical_not bitwise_not detach clone contiguous slice cumsum lift_fresh lift_fresh_copy"
)


def is_query(name: str) -> bool:
    """Whether the operator gives a plain value, wherever its tensors are."""
    return name in _QUERIES or name.startswith(("is_", "sym_", "_assert_", "__is"))


def places_result(name: str) -> bool:
    """Whether a device among its arguments says where the result goes."""
    return (
        name in FACTORIES
        or name in MOVES
        or name.startswith("new_")
        or name.endswith(("_like", "_tensor"))
        or name == "normal"
    )


def sharing_a_device(name: str, operands: list[object]) -> list[object]:
    """The operands that must be on the device of the result."""
    if name == "index" or name in _INDEXED_WRITES:
        # Indices may stay on the CPU, but a CPU tensor cannot take indices from elsewhere.
        indices = operands[1] if len(operands) > 1 and isinstance(operands[1], list) else []
        elsewhere = [index for index in indices if getattr(index, "follows", False)]
        return [*operands[:1], elsewhere, *operands[2:]]
    if name in _OTHERS_ANYWHERE:
        return operands[:1]
    return operands[:2] if name == "ctc_loss" else operands


def result_rank(name: str, args: Sequence[object], ranks: Sequence[int | None]) -> int | None:
    """The number of dimensions of the result, where that is plain to see."""
    if name in _SIZED_FACTORIES or name in _RESHAPES:
        return next((len(arg) for arg in args if isinstance(arg, list)), None)
    if name in _VECTOR_FACTORIES:
        return 1
    if name == "scalar_tensor":
        return 0
    if name in ("tensor", "as_tensor") and not ranks:
        return None if args and isinstance(args[0], list) else 0
    if name == "dot" or (name in _REDUCTIONS and len(ranks) == 1 and not _has_axis(args)):
        return 0
    if not ranks or ranks[0] is None:
        return None
    if name in MOVES or name == "type_as" or name.endswith("_like"):
        return ranks[0]
    if name in ("select", "unsqueeze"):
        return ranks[0] + (1 if name == "unsqueeze" else -1)
    if name.strip("_") in _ELEMENTWISE and None not in ranks:
        return max(rank for rank in ranks if rank is not None)
    return None


def _has_axis(args: Sequence[object]) -> bool:
    return any(type(arg) in (int, list) for arg in args[1:])
