"""The kinds of fault. Each gives a change to a sound model, and an input that should show it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import torch


@dataclass
class Fault:
    change: dict[str, str]
    """Arguments for `Family.source`. The file is exported from the changed model."""
    sizes: dict[str, int] = field(default_factory=dict)
    values: Callable[[torch.Tensor], object] = lambda x: None
    """Changes an input in place."""
    changed_input: int = 0
    is_in_the_model: bool = False
    """The model has the change, which is a branch that an export freezes."""
    swaps_inputs: bool = False


def _between(random, low, high):
    """Half are spread evenly, and half evenly by magnitude."""
    if random.random() < 0.5:
        return random.randint(low, high)
    return min(max(round(math.exp(random.uniform(math.log(low), math.log(high)))), low), high)


def _harm(random):
    return round(random.choice((-1, 1)) * 10 ** random.uniform(-1.5, -0.2), 3)


def _when(random, family, test, sizes):
    """A fault under a test of the sizes, in which `{height}` stands for that size."""
    harm = _harm(random)
    if random.random() < 0.3:
        test = test.format(**{n: f"x.shape[{r.axis}]" for n, r in family.ranges.items()})
        line = f"if {test.replace('&', 'and')}:\n            h = h * {1 + harm:.3f}"
        return Fault({"hidden": line}, sizes, is_in_the_model=True)
    test = test.format(**{n: f"size_of(x, {r.axis})" for n, r in family.ranges.items()})
    return Fault({"hidden": f"h = h * (1 + {harm} * ({test}).float())"}, sizes)


def _one(random, family):
    return random.choice(list(family.ranges.items()))


def _two(random, family):
    return random.sample(list(family.ranges.items()), 2) if len(family.ranges) > 1 else None


def past_a_size(random, family):
    name, sizes = _one(random, family)
    last = _between(random, sizes.example, sizes.high - 1)
    return _when(random, family, f"{{{name}}} > {last}", {name: last + 1})


def below_a_size(random, family):
    name, sizes = _one(random, family)
    first = random.randint(sizes.low + 1, sizes.example)
    return _when(random, family, f"{{{name}}} < {first}", {name: first - 1})


def at_the_end(random, family):
    name, sizes = _one(random, family)
    return _when(random, family, f"{{{name}}} >= {sizes.high}", {name: sizes.high})


def at_one_size(random, family):
    name, sizes = _one(random, family)
    size = _between(random, sizes.low, sizes.high)
    return _when(random, family, f"{{{name}}} == {size}", {name: size})


def part_of_the_way(random, family):
    name, sizes = _one(random, family)
    start = _between(random, sizes.example, max(sizes.high // 3, sizes.example))
    end = math.ceil(start * random.uniform(2.2, 3))
    return _when(
        random, family, f"({{{name}}} > {start}) & ({{{name}}} <= {end})", {name: start + 1}
    )


def at_round_sizes(random, family):
    name, sizes = _one(random, family)
    step = random.choice([n for n in (4, 8, 16, 32, 64, 128) if n <= sizes.high])
    if sizes.example % step:
        return _when(
            random, family, f"{{{name}}} % {step} == 0", {name: max(step, 16 * (sizes.low > 2))}
        )
    return None


def at_a_remainder(random, family):
    name, sizes = _one(random, family)
    step = random.choice((2, 3, 4))
    size = sizes.example + random.randrange(1, step)
    test = f"{{{name}}} % {step} == {size % step}"
    return _when(random, family, test, {name: size}) if size <= sizes.high else None


def at_large_odd_sizes(random, family):
    name, sizes = _one(random, family)
    last = _between(random, sizes.example, sizes.high - 2)
    parity = random.randrange(2)
    size = last + 1 + (last + 1 - parity) % 2
    test = f"({{{name}}} > {last}) & ({{{name}}} % 2 == {parity})"
    return _when(random, family, test, {name: size})


def at_a_corner(random, family):
    if not (pair := _two(random, family)):
        return None
    lasts = {name: _between(random, sizes.example, sizes.high - 1) for name, sizes in pair}
    test = " & ".join(f"({{{name}}} > {last})" for name, last in lasts.items())
    return _when(random, family, test, {name: last + 1 for name, last in lasts.items()})


def past_an_area(random, family):
    if not (pair := _two(random, family)):
        return None
    (one, first), (other, second) = pair
    area = _between(random, first.example * second.example, first.high * second.high - 1)
    test = f"{{{one}}} * {{{other}}} > {area}"
    return _when(random, family, test, {one: first.high, other: second.high})


def at_a_lopsided_corner(random, family):
    if not (pair := _two(random, family)):
        return None
    (one, first), (other, second) = pair
    last = _between(random, first.example, first.high - 1)
    test = f"({{{one}}} > {last}) & ({{{other}}} <= {second.low})"
    return _when(random, family, test, {one: last + 1, other: second.low})


def at_equal_sizes(random, family):
    if not {"height", "width"} <= family.ranges.keys():
        return None
    return _when(random, family, "{height} == {width}", {"height": 40, "width": 40})


def at_the_last_place(random, family):
    axis = random.randrange(2)
    place = f"(torch.ones_like(h).flip({axis}).cumsum({axis}).flip({axis}) == 1)"
    return Fault({"hidden": f"h = h + {_harm(random)} * {place}"})


def at_late_places(random, family):
    if family.name not in ("text", "signal"):
        return None
    sizes = family.ranges["length"]
    last = _between(random, sizes.example, sizes.high // (1 + (family.name == "signal")) - 1)
    line = f"h = h + {_harm(random)} * (torch.ones_like(h).cumsum(1) > {last})"
    return Fault({"hidden": line}, {"length": sizes.high})


def in_a_small_channel(random, family):
    if len(set(family.units)) == 1:
        return None
    factors = [1 + _harm(random) if unit == min(family.units) else 1.0 for unit in family.units]
    return Fault({"output": f"y = y * torch.tensor({factors})"})


def in_a_small_channel_past_a_size(random, family):
    if len(set(family.units)) == 1:
        return None
    name, sizes = _one(random, family)
    last = _between(random, sizes.example, sizes.high - 1)
    halved = [0.5 if unit == min(family.units) else 1.0 for unit in family.units]
    line = f"if x.shape[{sizes.axis}] > {last}:\n            y = y * y.new_tensor({halved})"
    return Fault({"output": line}, {name: last + 1}, is_in_the_model=True)


def _in_rows(random, test):
    return {"hidden": f"h = h + {_harm(random)} * ({test}).flatten(1).any(1)[:, None, None]"}


def _put(value):
    return lambda x: x.view(-1)[:1].fill_(value)


def for_one_id(random, family):
    if not family.vocabulary:
        return None
    token = random.choice((random.randrange(family.vocabulary), family.vocabulary - 1, 0))
    line = f"h = h + {_harm(random)} * (x == {token})[..., None]"
    return Fault({"hidden": line}, values=_put(token))


def without_added_ids(random, family):
    if not family.vocabulary:
        return None
    kept = family.vocabulary - random.randint(1, 8)
    line = f"model.words = nn.Embedding.from_pretrained(model.words.weight[:{kept}].clone())"
    return Fault({"weights": line}, values=_put(family.vocabulary - 1))


def for_rare_floats(random, family):
    if family.vocabulary:
        return None
    low = round(random.uniform(0, 0.99), 4)
    test, value = random.choice(
        ((f"(x > {low}) & (x < {low + 0.0005:.4f})", low + 0.00025), ("x > 0.99999", 1 - 1e-6))
    )
    return Fault(_in_rows(random, test), values=_put(value))


def for_one_float(random, family):
    value = random.randrange(1, 256) / 256
    return (
        None if family.vocabulary else Fault(_in_rows(random, f"x == {value}"), values=_put(value))
    )


def for_zeros(random, family):
    return None if family.vocabulary else Fault(_in_rows(random, "x == 0"), values=_put(0))


def for_bright_inputs(random, family):
    if family.vocabulary or family.name == "table":
        return None
    level = round(random.uniform(0.62, 0.85), 2)
    test = random.choice((f"> {level}", f"< {1 - level:.2f}"))
    shift = 0.9 if test[0] == ">" else 0.0
    change = _in_rows(random, f"x.flatten(1).mean(1, keepdim=True) {test}")
    return Fault(change, values=lambda x: x.mul_(0.1).add_(shift))


def _ramp(axis):
    def put(x):
        along = torch.linspace(0, 0.9, x.shape[axis]).view(-1, *[1] * (x.dim() - axis - 1))
        x.mul_(0.1).add_(along)

    return put


def in_local_statistics(random, family):
    """Past a size, a mean is taken over the first half of the input, and not all of it."""
    if family.name not in ("image", "signal"):
        return None
    name = "height" if family.name == "image" else "length"
    sizes = family.ranges[name]
    last = _between(random, 2 * sizes.example, sizes.high - 1)
    half = "(torch.ones_like(x).cumsum(2) * 2 <= size_of(x, 2))"
    shift = f"(x * (2 * {half} - 1)).flatten(1).mean(1)[:, None, None]"
    line = f"h = h + (size_of(x, 2) > {last}) * 4 * {shift}.square()"
    return Fault({"hidden": line}, {name: last + 1}, _ramp(2))


def _past(random, family, name):
    """A test that a size is past some threshold, and a size that is."""
    sizes = family.ranges[name]
    last = _between(random, sizes.example, sizes.high - 1)
    return f"(size_of(x, {sizes.axis}) > {last})", {name: last + 1}


def for_zeros_past_a_size(random, family):
    if family.vocabulary:
        return None
    test, sizes = _past(random, family, random.choice(list(family.ranges)))
    return Fault(_in_rows(random, f"(x == 0) & {test}"), sizes, _put(0))


def in_a_clamp_past_a_size(random, family):
    """The model limits bright inputs past a size, which does nothing to noise."""
    if family.vocabulary:
        return None
    name, sizes = _one(random, family)
    last = _between(random, sizes.example, sizes.high - 1)
    excess = "(x.flatten(1).mean(1)[:, None, None] - 0.8).clamp(min=0)"
    line = f"if x.shape[{sizes.axis}] > {last}:\n            h = h - {excess}"
    return Fault({"hidden": line}, {name: last + 1}, lambda x: x.fill_(1), is_in_the_model=True)


def with_padding(random, family):
    if "mask" not in family.inputs:
        return None
    end = random.choice((0, -1))
    test, sizes = random.choice((("(mask[:, :1] >= 0)", {}), _past(random, family, "length")))
    change = _in_rows(random, f"(mask[:, {end}, None] == 0) & {test}")
    return Fault(change, sizes, lambda mask: mask[:, end].zero_(), changed_input=1)


def for_repeated_ids(random, family):
    if not family.vocabulary:
        return None
    change = _in_rows(random, "(x == x.roll(1, 1)) & (x == x.roll(2, 1)) & (size_of(x, 1) > 2)")
    return Fault(change, values=lambda x: x.fill_(5))


def for_equal_rows(random, family):
    change = _in_rows(random, "(x == x.roll(1, 0)).flatten(1).all(1, True) & (size_of(x, 0) > 1)")
    return Fault(change, values=lambda x: x.copy_(x[:1].clone()))


def across_rows(random, family):
    return Fault({"hidden": f"h = h + {abs(_harm(random))} * (h.mean(0, keepdim=True) - h)"})


def in_output_names(random, family):
    if family.result != "dict":
        return None
    return Fault({"result": '{"spread": y[..., :3], "centre": y[..., 3:]}'})


def in_input_names(random, family):
    return Fault({}, swaps_inputs=True) if family.name == "table" else None


def in_one_weight(random, family):
    layer = random.choice(("head.weight", "head.bias", "body.weight", "body.bias"))
    line = f"model.{layer}.view(-1)[{random.randrange(6)}] += {_harm(random)}"
    return Fault({"weights": line})


def in_one_row_of_a_table(random, family):
    if not family.vocabulary:
        return None
    token = random.randrange(family.vocabulary)
    return Fault({"weights": f"model.words.weight[{token}].neg_()"}, values=_put(token))


def in_all_weights(random, family):
    share = round(10 ** random.uniform(-2.2, -1), 4)
    line = f"model.body.weight.mul_(1 + {share} * torch.randn_like(model.body.weight))"
    return Fault({"weights": line})


KINDS = (
    *(past_a_size, below_a_size, at_the_end, at_one_size, part_of_the_way),
    *(at_round_sizes, at_a_remainder, at_large_odd_sizes, at_equal_sizes),
    *(at_a_corner, past_an_area, at_a_lopsided_corner),
    *(at_the_last_place, at_late_places, in_a_small_channel, in_a_small_channel_past_a_size),
    *(for_one_id, without_added_ids, for_rare_floats, for_one_float, for_zeros, for_bright_inputs),
    *(in_local_statistics, across_rows, in_output_names, in_input_names),
    *(
        for_zeros_past_a_size,
        in_a_clamp_past_a_size,
        with_padding,
        for_repeated_ids,
        for_equal_rows,
    ),
    *(in_one_weight, in_one_row_of_a_table, in_all_weights),
)
