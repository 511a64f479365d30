"""Which rewrites each rule has."""

from collections.abc import Callable

from tslint.rules.rewrites import (
    aliases,
    arguments,
    branches,
    buffers,
    caches,
    choices,
    conversions,
    factories,
    moves,
    recurrent,
    rounding,
    scalars,
    scripting,
)
from tslint.rules.rewrites.draft import Draft

Rewrite = Callable[[Draft], str]

_PLACING: tuple[Rewrite, ...] = (
    moves.needless_device,
    moves.conditional_move,
    moves.type_as,
    moves.legacy_cast,
    factories.beside,
    buffers.constant_buffer,
    factories.legacy_beside,
    factories.made_then_moved,
    moves.stay,
    moves.follow,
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
        arguments.kernel_tuple,
        arguments.layer_kernel_tuple,
        arguments.shift_tuple,
        arguments.new_empty,
        _SCRIPTED,
    ),
    "TSL107": (conversions.product,),
    "TSL108": (arguments.fresh_size,),
    "TSL110": (arguments.explicit_broadcast,),
    "TSL201": (branches.always, _SCRIPTED),
    "TSL202": (_SCRIPTED,),
    "TSL203": (rounding.traceable_choice, _SCRIPTED),
    "TSL204": (_SCRIPTED,),
    "TSL301": (scalars.tensor_as_size, scalars.tensor_as_number, _SCRIPTED),
    "TSL303": (choices.where, scalars.tensor_extreme, _SCRIPTED),
    "TSL304": (aliases.detach, aliases.clone),
    "TSL305": (scalars.stacked,),
    "TSL401": _PLACING,
    "TSL402": _PLACING,
    "TSL403": _PLACING,
    "TSL404": (recurrent.initial_state,),
    "TSL405": (
        arguments.new_empty,
        aliases.clone,
        aliases.needless_as_tensor,
        buffers.constant_buffer,
    ),
    "TSL502": (caches.recompute,),
    "TSL603": (
        conversions.needless_int,
        rounding.quotient_and_remainder,
        rounding.traceable_rounding,
        arguments.kernel_tuple,
        arguments.fresh_size,
        factories.legacy_beside,
    ),
}
"""For each rule, in order of preference. A safe fix wins over an earlier unsafe one."""


WHILE_BUILDING: tuple[Rewrite, ...] = (buffers.attribute_buffer,)
"""For a problem in a constructor."""
