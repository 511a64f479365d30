"""Torch's operators, grouped by what they do to a shape."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _with_ranks(text: str) -> frozenset[str]:
    return frozenset(f"{name}{rank}d" for name in text.split() for rank in (1, 2, 3))


CASTS = words("float double half bfloat16 long int short byte char bool")
PREDICATES = words(
    """isnan isinf isfinite isclose eq ne lt le gt ge logical_and logical_or logical_not
    logical_xor bool isin"""
)
ACTIVATIONS = words(
    """relu relu6 gelu silu elu selu celu leaky_relu prelu hardtanh hardswish hardsigmoid mish
    softplus softsign softmax log_softmax softmin logsigmoid sigmoid tanh threshold dropout
    dropout1d dropout2d dropout3d alpha_dropout normalize layer_norm rms_norm batch_norm
    group_norm instance_norm local_response_norm gumbel_softmax"""
)
SAME_SHAPE = (
    CASTS
    | ACTIVATIONS
    | words(
        """abs neg sign sgn exp expm1 exp2 log log1p log2 log10 sqrt rsqrt square reciprocal sin
        cos tan asin acos atan sinh cosh erf erfinv round floor ceil trunc frac clamp clip
        clamp_min clamp_max contiguous clone detach cumsum cumprod logcumsumexp flip roll triu
        tril masked_fill masked_scatter fill zero copy nan_to_num isnan isinf isfinite
        logical_not bitwise_not scatter scatter_add index_add index_copy index_fill index_put
        requires_grad bernoulli uniform normal argsort fft ifft fft2 ifft2 fftn ifftn fftshift
        ifftshift conj angle logit inverse to type type_as cuda cpu pin_memory isin"""
    )
)
BROADCASTING = words(
    """add sub mul div divide multiply subtract true_divide floor_divide remainder fmod pow atan2
    maximum minimum where lerp addcmul addcdiv eq ne lt le gt ge logical_and logical_or
    logical_xor isclose hypot complex polar"""
)
REDUCTIONS = words(
    """sum mean std var prod amax amin max min median norm vector_norm logsumexp any all argmax
    argmin count_nonzero nansum nanmean"""
)
COUNTED_BY_DATA = words("nonzero masked_select unique unique_consecutive argwhere")
SPLITS = words("unbind split chunk tensor_split split_with_sizes")
CONVOLUTIONS = _with_ranks("conv conv_transpose")
POOLS = _with_ranks("avg_pool max_pool lp_pool max_unpool")
ADAPTIVE_POOLS = _with_ranks("adaptive_avg_pool adaptive_max_pool")
RESIZES = words("interpolate upsample upsample_bilinear upsample_nearest")

SIZED_FACTORIES = words("zeros ones empty full rand randn")
LITERAL_FACTORIES = words("tensor as_tensor asarray scalar_tensor")
FACTORIES = (
    SIZED_FACTORIES
    | LITERAL_FACTORIES
    | words(
        """arange range linspace logspace eye randint randperm hann_window hamming_window
        blackman_window bartlett_window kaiser_window tril_indices triu_indices fftfreq
        rfftfreq"""
    )
)
LIKE_FACTORIES = words(
    "zeros_like ones_like empty_like full_like rand_like randn_like randint_like"
)
NEW_FACTORIES = words("new_zeros new_ones new_empty new_full")

FUNCTIONAL = (
    ACTIVATIONS
    | CONVOLUTIONS
    | POOLS
    | ADAPTIVE_POOLS
    | RESIZES
    | words(
        """pad linear embedding one_hot grid_sample affine_grid unfold fold pixel_shuffle
        pixel_unshuffle scaled_dot_product_attention glu"""
    )
)
TORCH_FUNCTIONS = (
    FACTORIES
    | LIKE_FACTORIES
    | words("cat concat concatenate stack meshgrid einsum from_numpy is_tensor")
)
TENSOR_METHODS = (
    SAME_SHAPE
    | BROADCASTING
    | REDUCTIONS
    | COUNTED_BY_DATA
    | SPLITS
    | NEW_FACTORIES
    | words(
        """size dim ndimension numel nelement stride item tolist numpy view reshape view_as
        reshape_as expand expand_as repeat tile repeat_interleave permute transpose swapaxes t
        movedim moveaxis flatten unflatten squeeze unsqueeze narrow select index_select gather
        topk sort matmul mm bmm unfold new new_tensor equal allclose diag diagonal get_device
        is_floating_point is_contiguous"""
    )
) - {"zero", "copy", "fill", "normalize"}
RARE_METHODS = words(
    """kthvalue nanmedian quantile nanquantile cummax cummin aminmax scatter_reduce index_reduce
    bincount histc hypot copysign nextafter heaviside logaddexp xlogy lgamma digamma erfc ldexp
    fmax fmin gcd lcm bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift
    pinverse logdet slogdet matrix_exp cholesky_solve cholesky_inverse take_along_dim diag_embed
    msort renorm rot90 fliplr flipud sinc asinh acosh atanh corrcoef diagflat kron signbit
    deg2rad rad2deg float_power"""
)
AMBIGUOUS_METHODS = words("mode det svd qr cholesky trace take put diff cov dist histogram")
"""Other objects have these too, so they count only for what is sure to be a tensor."""
PYTHON_RESULTS = words(
    """dim ndimension is_floating_point is_complex is_contiguous element_size data_ptr stride
    equal allclose item tolist numpy finfo iinfo promote_types result_type
    get_default_dtype is_tensor
    is_grad_enabled is_autocast_enabled no_grad enable_grad inference_mode set_grad_enabled
    autocast manual_seed sym_int sym_float sym_min sym_max _assert _check register_hook"""
)
NUMPY_OF_NUMBERS = frozenset(
    f"numpy.{name}"
    for name in """sqrt log log2 log10 exp round maximum minimum float32 float64 int32 int64 zeros
    ones empty full eye identity linspace tile repeat hanning""".split()
)
"""These make a plain number of a size, or refuse it, even in the ONNX exporter."""
