import pytest
import torch
from torch import nn

from tslint.dynamic.runtime.inputs import describe
from tslint.dynamic.subjects.inference import NoInput, Rehearsal, infer


def inferred(model):
    return infer(Rehearsal(model, "forward", {}), seed=0).example


class Padded(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.rnn = nn.Embedding(9, 6), nn.GRU(6, 5, batch_first=True)

    def forward(self, tokens, lengths):
        return self.rnn(nn.utils.rnn.pack_padded_sequence(self.table(tokens), lengths, True))[1]


class Masked(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, x, padding_mask):
        return self.attention(x, x, x, key_padding_mask=padding_mask)[0]


class Joined(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.mix = nn.Conv2d(3, 8, 1), nn.Conv2d(13, 2, 1)

    def forward(self, a, b):
        return self.mix(torch.cat([self.stem(a), b], 1))


class Pyramid(nn.Module):
    def __init__(self):
        super().__init__()
        self.lateral = nn.ModuleList(nn.Conv2d(width, 2, 1) for width in (4, 8))

    def forward(self, features: list[torch.Tensor]):
        fine, coarse = (conv(x) for conv, x in zip(self.lateral, features, strict=True))
        return fine + nn.functional.interpolate(coarse, scale_factor=2)


class Scores(nn.Module):
    """Would run on a matrix too, by attending across the batch."""

    def __init__(self):
        super().__init__()
        self.q = nn.Linear(8, 8)

    def forward(self, x):
        return (self.q(x) @ x.transpose(-2, -1)).softmax(-1) @ x


class Caching(nn.Module):
    def __init__(self):
        super().__init__()
        self.out, self.first = nn.Linear(16, 2), None

    def forward(self, x):
        self.first = x if self.first is None else self.first
        return self.out(torch.cat([x, self.first], -1))


class Keyed(nn.Conv2d):
    def forward(self, batch):
        batch["out"] = super().forward(batch["image"]) * batch["mask"]
        return batch["out"]


class Paired(nn.Embedding):
    def forward(self, inputs):
        ids, mask = inputs
        return super().forward(ids) * mask.unsqueeze(-1)


class Broadcasting(nn.Module):
    """Would run on a cube too, by adding the steps along the wrong axis."""

    def forward(self, x):
        return x + torch.arange(x.shape[1]).view(1, -1, 1)


class Stateful(nn.LSTM):
    def forward(self, x, state):
        return super().forward(x, state)[0]


class Cloud(nn.Conv1d):
    def forward(self, points):
        return super().forward(points.transpose(1, 2))


class Switched(nn.Linear):
    def forward(self, x, use_bias, temperature):
        return super().forward(x) / temperature if use_bias else x


LENET = (
    nn.Conv2d(1, 4, 5),
    nn.MaxPool2d(2),
    nn.Conv2d(4, 6, 5),
    nn.Flatten(),
    nn.Linear(6 * 19**2, 2),
)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (nn.Conv3d(2, 2, 3), ["float32[2,2,16,16,16]"]),
        (nn.Conv1d(5, 2, 40).double(), ["float64[2,5,48]"]),
        (nn.Sequential(*LENET), ["float32[2,1,50,50]"]),
        (nn.Sequential(nn.PixelUnshuffle(2), nn.Conv2d(12, 2, 1)), ["float32[2,3,32,32]"]),
        (Padded(), ["int64[2,12]", "int64[2]"]),
        (Masked(), ["float32[2,12,8]", "bool[2,12]"]),
        (Joined(), ["float32[2,3,32,32]", "float32[2,5,32,32]"]),
        (Pyramid(), ["float32[2,4,32,32]", "float32[2,8,16,16]"]),
        (Scores(), ["float32[2,12,8]"]),
        (Keyed(3, 2, 1), ["float32[2,3,32,32]", "bool[2,1,32,32]"]),
        (Paired(9, 4), ["int64[2,12]", "bool[2,12]"]),
        (Broadcasting(), ["float32[2,12,8]"]),
        (Stateful(6, 5, 3, batch_first=True), ["float32[2,12,6]", *["float32[3,2,5]"] * 2]),
        (Cloud(3, 4, 1), ["float32[2,12,3]"]),
        (nn.LazyConv2d(4, 3), ["float32[2,3,32,32]"]),
        (Caching(), ["float32[2,8]"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_input_is_inferred(model, expected):
    assert list(describe(inferred(model))) == expected


def test_plain_arguments_do_not_become_tensors():
    assert inferred(Switched(4, 2)).args[1:] == (False, 0.5)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("example_input_array", torch.zeros(1, 3, 17, 19)),
        ("dummy_inputs", {"input": torch.zeros(1, 3, 17, 19)}),
        ("pretrained_cfg", {"input_size": (3, 17, 19)}),
        ("get_inputs", lambda: [torch.zeros(1, 3, 17, 19)]),
    ],
)
def test_conventions_come_first(name, value):
    model = nn.Conv2d(3, 2, 1)
    setattr(model, name, value)
    assert describe(inferred(model))[0].endswith("float32[1,3,17,19]")


def test_a_convention_that_does_not_run_is_passed_over():
    model = nn.Conv2d(3, 2, 1)
    model.dummy_inputs = {"input_ids": torch.zeros(1, 4)}
    assert describe(inferred(model)) == ("float32[2,3,32,32]",)


def test_no_input_reports_the_closest_guess():
    class Stubborn(nn.Conv2d):
        def forward(self, x):
            return super().forward(x).no_such_method()

    with pytest.raises(NoInput, match="no_such_method") as caught:
        inferred(Stubborn(5, 2, 1))
    assert caught.value.inputs == ("float32[batch=2,5,height=32,width=32]",)


def test_a_guess_that_goes_past_every_layer_is_no_input():
    class Observer(nn.Module):
        def __init__(self):
            super().__init__()
            self.heads = nn.ModuleDict({"speed": nn.Linear(3, 2)})

        def forward(self, seen):
            return sum(self.heads[key](seen[key]) for key in seen if key in self.heads)

    with pytest.raises(NoInput, match="reached none of its layers"):
        inferred(Observer())


def test_lengths_come_with_a_sequence():
    class Trim(nn.Module):
        def forward(self, x, lengths):
            return x[:, : lengths.max()]

    x, lengths = inferred(Trim()).args
    assert x.shape[1] == lengths.max()
