"""The helpers that run a step as one loop of an exported graph."""

# `torch.while_loop` exports as well, but copies all the results so far in each round.
SCAN = '''def {name}(step, indices, state):
    """Runs `state, results = step(index, *state)` for each index, as one loop of a graph.

    Returns the last state, and each result stacked over the rounds.
    """
    from unittest.mock import patch

    from torch._higher_order_ops import scan
    from torch.utils import _pytree as pytree

    exporting = {torch}.compiler.is_exporting()

    def copy(tensor):  # `scan` refuses shared memory, and often fails to work out its gradients.
        tensor = {torch}.as_tensor(tensor).clone(memory_format={torch}.contiguous_format)
        return tensor.detach() if exporting else tensor

    def copied(parts):
        return pytree.tree_map_only({torch}.Tensor, copy, parts)

    # The state must start with the shape and dtype that it settles at. `None` counts as 0.
    carried, shaped = [{torch}.zeros((), device=indices.device)], state
    for _ in range(2):
        shaped = step(indices[0], *copied(shaped))[0]
    for first, later in zip(state, shaped):
        later = list(map({torch}.as_tensor, pytree.tree_leaves(later)))
        first = [0] * len(later) if first is None else pytree.tree_leaves(first)
        for value, like in zip(first, later):
            value = {torch}.as_tensor(value, dtype=like.dtype, device=like.device)
            carried.append(copy(value.expand(like.shape)))
    layout = pytree.tree_structure(shaped)

    def one_round(carried, index):
        state, results = step(index, *pytree.tree_unflatten(copied(carried[1:]), layout))
        state = [carried[0], *pytree.tree_leaves(state)]
        return [copy(each) for each in state], [copy(each) for each in results]

    if exporting:
        # `scan` fails to copy a tensor that is a plain attribute, and needs no copy.
        uncopied = patch("torch._dynamo.utils.clone_input", lambda each, **_: each, create=True)
        with {torch}.no_grad(), uncopied:
            carried, results = scan(one_round, carried, indices)
    else:
        rounds = []
        for index in indices:
            carried, results = one_round(carried, index)
            rounds.append(results)
        results = [{torch}.stack(each) for each in zip(*rounds)]
    return pytree.tree_unflatten(carried[1:], layout), results
'''
AFTER_FIRST = '''def {name}(step, indices, state):
    """As `_scan`, for a `step(is_first, index, *state)` whose first round is another."""
    from torch.utils import _pytree as pytree

    def copy(value):
        return value.clone() if {torch}.is_tensor(value) else value

    first = pytree.tree_map(copy, step(True, indices[0], *state))
    start = indices[0].clone()

    # A loop over the other rounds alone could be empty, which ONNX refuses.
    def any_round(index, *state):
        later = step(False, index, *state)
        return pytree.tree_map(lambda a, b: {torch}.where(index == start, a, b), first, later)

    return _scan(any_round, indices, first[0])
'''
