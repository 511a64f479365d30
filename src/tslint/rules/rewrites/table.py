"""Which rewrites each rule has."""

from collections.abc import Callable

from tslint.rules.rewrites import (
    aliases,
    constant_buffers,
    conversions,
    factories,
    moves,
    recurrent,
    rounding,
    scalars,
    scripting,
    size_arguments,
    size_branches,
    size_caches,
    value_branches,
)
from tslint.rules.rewrites.draft import Draft

Rewrite = Callable[[Draft], str]

_PLACING: tuple[Rewrite, ...] = (
    moves.needless_device,
    moves.conditional_move,
    moves.type_as,
    moves.legacy_cast,
    factories.new_from_tensor,
    constant_buffers.constant_buffer,
    factories.legacy_new_from_tensor,
    factories.made_then_moved,
    moves.needless_move,
    moves.move_like,
)
_SCRIPTED = scripting.script_if_tracing

REWRITES: dict[str, tuple[Rewrite, ...]] = {
    "TSL101": (
        conversions.length,
        conversions.whole_shape,
        conversions.needless_int,
        rounding.integer_division,
        conversions.needless_float,
        conversions.square_root,
        conversions.power,
        rounding.traceable_rounding,
        rounding.division_of_unknown_sign,
        _SCRIPTED,
    ),
    "TSL102": (
        conversions.product,
        conversions.square_root,
        rounding.integer_division,
        rounding.traceable_rounding,
    ),
    "TSL103": (scalars.stacked,),
    "TSL104": (
        size_arguments.kernel_tuple,
        size_arguments.layer_kernel_tuple,
        size_arguments.shift_tuple,
        size_arguments.new_empty,
        _SCRIPTED,
    ),
    "TSL107": (conversions.product,),
    "TSL108": (size_arguments.fresh_size,),
    "TSL110": (size_arguments.explicit_broadcast,),
    "TSL201": (size_branches.unconditional_step, _SCRIPTED),
    "TSL202": (_SCRIPTED,),
    "TSL203": (rounding.traceable_choice, _SCRIPTED),
    "TSL204": (_SCRIPTED,),
    "TSL301": (scalars.tensor_as_size, scalars.tensor_as_number, _SCRIPTED),
    "TSL303": (value_branches.where, scalars.tensor_extreme, _SCRIPTED),
    "TSL304": (aliases.detach, aliases.clone),
    "TSL305": (scalars.stacked,),
    "TSL401": _PLACING,
    "TSL402": _PLACING,
    "TSL403": _PLACING,
    "TSL404": (recurrent.initial_state,),
    "TSL405": (
        size_arguments.new_empty,
        aliases.clone,
        aliases.needless_as_tensor,
        constant_buffers.constant_buffer,
    ),
    "TSL502": (size_caches.recompute,),
    "TSL603": (
        conversions.needless_int,
        rounding.quotient_and_remainder,
        rounding.traceable_rounding,
        size_arguments.kernel_tuple,
        size_arguments.fresh_size,
        factories.legacy_new_from_tensor,
    ),
}
"""For each rule, in order of preference. A safe fix wins over an earlier unsafe one."""


WHILE_BUILDING: tuple[Rewrite, ...] = (constant_buffers.attribute_buffer,)
"""For a problem in a constructor."""
