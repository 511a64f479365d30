"""Which rewrites each rule has."""

from collections.abc import Callable

from tslint.rules.rewrites import (
    aliases,
    autograd_functions,
    batched_loops,
    constant_buffers,
    conversions,
    counted_data,
    early_stops,
    even_splits,
    exported_numbers,
    factories,
    graph_arrays,
    graph_loops,
    index_lists,
    legacy_idioms,
    moves,
    numpy_arrays,
    outputs,
    padded_chunks,
    passed_devices,
    pooling,
    python_indices,
    recurrent,
    replacements,
    rounding,
    scalars,
    scripted_blocks,
    scripted_calls,
    scripting,
    selected_sides,
    shortcuts,
    size_arguments,
    size_branches,
    size_caches,
    size_choices,
    size_round_trips,
    size_sides,
    tensor_extremes,
    value_branches,
    value_checks,
)
from tslint.rules.rewrites.draft import Draft

Rewrite = Callable[[Draft], str]

_PLACING: tuple[Rewrite, ...] = (
    moves.needless_device,
    moves.plain_follow,
    moves.conditional_move,
    moves.type_as,
    moves.legacy_cast,
    passed_devices.device_from_a_branch,
    factories.new_from_tensor,
    factories.legacy_new_from_tensor,
    factories.made_then_moved,
    constant_buffers.constant_buffer,
    moves.needless_move,
    moves.move_like,
    passed_devices.made_on_cpu_for_callers,
)
_SCRIPTED = scripting.script_if_tracing
_BLOCKS = (scripted_blocks.scripted_block, scripted_blocks.scripted_block_with_layers)
_BRANCHES = (value_branches.both_sides, _BLOCKS[0], value_branches.both_blocks, _BLOCKS[1])
_LOOPS = (_SCRIPTED, _BLOCKS[0], batched_loops.one_call, _BLOCKS[1], graph_loops.graph_loop)

REWRITES: dict[str, tuple[Rewrite, ...]] = {
    "TSL101": (
        conversions.length,
        conversions.whole_shape,
        conversions.needless_int,
        rounding.integer_division,
        conversions.needless_float,
        conversions.square_root,
        conversions.power,
        rounding.symbolic_conversion,
        rounding.traceable_rounding,
        rounding.traceable_logarithm,
        rounding.division_of_unknown_sign,
        _SCRIPTED,
        scripted_calls.scripted_resize,
        *_BLOCKS,
        exported_numbers.followed_numbers,
    ),
    "TSL102": (
        conversions.product,
        conversions.square_root,
        rounding.integer_division,
        rounding.traceable_rounding,
        rounding.traceable_logarithm,
        numpy_arrays.with_torch,
        exported_numbers.followed_numbers,
    ),
    "TSL103": (scalars.stacked, legacy_idioms.followed_data),
    "TSL104": (
        size_arguments.kernel_tuple,
        size_arguments.layer_kernel_tuple,
        size_arguments.shift_tuple,
        size_arguments.new_empty,
        _SCRIPTED,
        scripted_calls.scripted_operator,
        replacements.replacement,
    ),
    "TSL105": (scripted_calls.scripted_resize, replacements.replacement),
    "TSL107": (conversions.product,),
    "TSL108": (size_arguments.fresh_size,),
    "TSL109": (scripting.int_from_tensor,),
    "TSL110": (size_arguments.explicit_broadcast,),
    "TSL111": (size_arguments.repeated_tensor,),
    "TSL201": (
        size_branches.unconditional_step,
        size_choices.unconditional_slice,
        _SCRIPTED,
        size_choices.chosen_number,
        size_sides.shortcut_at_one_size,
        shortcuts.general_side,
        size_sides.idle_step,
        *_BLOCKS,
    ),
    "TSL202": (scalars.counted, *_LOOPS),
    "TSL203": (rounding.traceable_choice, _SCRIPTED, *_BLOCKS),
    "TSL204": _LOOPS,
    "TSL301": (
        scalars.tensor_as_size,
        scalars.tensor_as_number,
        scalars.tensor_as_items,
        value_branches.where,
        _SCRIPTED,
        *_BRANCHES,
    ),
    "TSL302": (numpy_arrays.with_torch,),
    "TSL303": (
        value_branches.where,
        scalars.tensor_extreme,
        _SCRIPTED,
        shortcuts.general_side,
        *_BRANCHES,
    ),
    "TSL304": (
        aliases.detach,
        aliases.clone,
        aliases.straight_through,
        legacy_idioms.followed_data,
    ),
    "TSL305": (scalars.stacked,),
    "TSL401": _PLACING,
    "TSL402": _PLACING,
    "TSL403": _PLACING,
    "TSL404": (recurrent.initial_state,),
    "TSL405": (
        size_arguments.new_empty,
        aliases.clone,
        aliases.needless_as_tensor,
        factories.literal_like,
    ),
    "TSL406": (python_indices.tensor_index,),
    "TSL502": (size_caches.recompute_while_tracing,),
    "TSL601": (outputs.named_tuple, outputs.numbers_as_tensors),
    "TSL602": (autograd_functions.traced_forward, autograd_functions.plain_call),
    "TSL603": (
        conversions.needless_int,
        rounding.quotient_and_remainder,
        rounding.traceable_rounding,
        size_arguments.kernel_tuple,
        size_arguments.fresh_size,
        factories.legacy_new_from_tensor,
    ),
    "TSL802": (pooling.whole_axes, replacements.replacement),
    "TSL806": (value_checks.skipped_check, value_checks.unvalidated_distribution),
    **dict.fromkeys(("TSL808", "TSL821", "TSL822", "TSL823"), (replacements.replacement,)),
}
"""For each rule, in order of preference. A safe fix wins over an earlier unsafe one."""

SILENT: tuple[Rewrite, ...] = (conversions.needless_int, _SCRIPTED, _BLOCKS[0])
"""A later rewrite takes on the code that these turn down, and so knows better why it has no fix."""

FIRST_FOR_AN_EXPORT: tuple[Rewrite, ...] = (
    value_checks.skipped_check,
    value_checks.unvalidated_distribution,
    size_caches.private_cache,
    size_caches.uncached_call,
    size_sides.shortcut_at_one_size,
    size_sides.idle_step,
    batched_loops.one_call,
    padded_chunks.loop_over_chunks,
    index_lists.listed_positions,
    graph_loops.graph_loop,
    early_stops.every_round,
    even_splits.counted_pieces,
    legacy_idioms.followed_data,
    counted_data.torch_factories,
    size_round_trips.plain_sizes,
    tensor_extremes.selected_extremes,
    exported_numbers.followed_numbers,
    numpy_arrays.with_torch,
    graph_arrays.arrays_in_the_graph,
    selected_sides.selected_side,
    shortcuts.general_side,
)
"""On trial, before a rule's own. Each knows its cause by the code, whatever the run called it."""

LAST_FOR_AN_EXPORT: tuple[Rewrite, ...] = (
    exported_numbers.followed_numbers_nearby,
    legacy_idioms.followed_data_nearby,
    outputs.numbers_as_tensors,
)

ABOVE_AN_EXPORT: tuple[Rewrite, ...] = (
    value_checks.skipped_check,
    value_checks.unvalidated_distribution,
    size_caches.uncached_call,
)
"""For a call that a run came through on its way to an exporter's fault."""

WHILE_BUILDING: tuple[Rewrite, ...] = (constant_buffers.attribute_buffer,)
"""For a problem in a constructor."""

AT_A_CALLER: tuple[Rewrite, ...] = (passed_devices.wrapped_move, passed_devices.call_on_cpu)
"""For a call that a run came through on its way to a device fault."""
