"""Sound models, as source with two places for a fault.

`{hidden}` may change `h`, of the shape (batch, places, width), and `{output}` may change `y`, whose
last axis holds the channels. Both may read the first input, `x`.
"""

from dataclasses import dataclass, field
from random import Random

SOURCE = """\
import torch
from torch import nn


def size_of(x, axis):
    return torch.ones_like(x).sum(axis).max().float()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        {layers}
        self.head = nn.Linear({width}, {channels})
        self.register_buffer("units", torch.tensor({units}))

    def forward(self, {parameters}):
        {features}
        {hidden}
        y = {head}
        {output}
        return {result}


def build():
    torch.manual_seed({seed})
    model = Net().eval()
    with torch.no_grad():
        {weights}
    return model
"""
HEADS = {
    "places": "self.head(h) * self.units",
    "pooled": "self.head(h.mean(1)) * self.units",
    "scores": "self.head(h).sigmoid() * self.units",
}
RESULTS = {
    "tensor": "y",
    "dict": '{"centre": y[..., :3], "spread": y[..., 3:]}',
}


@dataclass(frozen=True)
class Range:
    axis: int
    """Of the first input."""
    low: int
    example: int
    high: int


@dataclass
class Family:
    name: str
    inputs: dict[str, tuple[str | int, ...]]
    ranges: dict[str, Range]
    layers: list[str]
    features: list[str]
    width: int
    vocabulary: int = 0
    """If set, the first input holds ids. Otherwise it holds floats from 0 to 1."""
    is_range_declared: bool = True
    head: str = "places"
    result: str = "tensor"
    units: list[float] = field(default_factory=lambda: [1.0] * 6)

    def source(self, seed, hidden="pass", output="pass", weights="pass", result=None):
        return SOURCE.format(
            layers="\n        ".join(self.layers),
            features="\n        ".join(self.features),
            parameters=", ".join(self.inputs),
            width=self.width,
            channels=len(self.units),
            units=self.units,
            head=HEADS[self.head],
            result=result or RESULTS[self.result],
            seed=seed,
            hidden=hidden,
            output=output,
            weights=weights,
        )

    def specs(self):
        """The inputs in the notation of `--input`."""
        for number, (name, axes) in enumerate(self.inputs.items()):
            sizes = (f"{n}={self.ranges[n].example}" if n in self.ranges else n for n in axes)
            shape = ",".join(map(str, sizes))
            if name == "mask":
                yield f"int64[{shape}] as mask"
            elif self.vocabulary and not number:
                yield f"int64[{shape}]" + f" in 0..{self.vocabulary}" * self.is_range_declared
            else:
                yield f"float32[{shape}] in 0..1"


def _batch(random):
    return Range(0, 1, random.choice((2, 3)), random.choice((8, 16, 24, 64)))


def image(random):
    width, top = random.choice((8, 12)), random.choice((160, 256, 384, 600))
    ranges = {
        "batch": Range(0, 1, 2, random.choice((4, 8, 12))),
        "height": Range(2, 16, random.choice((28, 36, 44)), top),
        "width": Range(3, 16, random.choice((26, 34, 42)), random.choice((top, 200))),
    }
    layers = [
        f"self.stem = nn.Conv2d(3, {width}, 3, stride=2, padding=1)",
        f"self.body = nn.Conv2d({width}, {width}, 3, stride=2, padding=1)",
    ]
    activation = random.choice(("relu", "silu", "gelu"))
    features = [
        f"h = self.body(nn.functional.{activation}(self.stem(4 * x - 2)))",
        "h = h.tanh().flatten(2).transpose(1, 2)",
    ]
    return Family("image", {"x": ("batch", 3, "height", "width")}, ranges, layers, features, width)


def text(random):
    width, vocabulary = random.choice((8, 16)), random.choice((100, 1004, 5003, 30522))
    attends = random.random() < 0.4
    top = random.choice((128, 300, 512) if attends else (512, 2048, 5000, 8192))
    ranges = {"batch": _batch(random), "length": Range(1, 2, random.choice((7, 11, 18)), top)}
    layers = [f"self.words = nn.Embedding({vocabulary}, {width})"]
    layers += [f"self.body = nn.Linear({width}, {width})"]
    features = ["h = self.words(x)"]
    features += ["h = h + (self.body(h) @ h.transpose(1, 2) / 4).softmax(-1) @ h"] * attends
    features += ["h = self.body(h).tanh()"]
    inputs = {"x": ("batch", "length")}
    if random.random() < 0.5:
        inputs["mask"] = inputs["x"]
        features += ["h = h * mask[..., None] + 0.1"]
    return Family(
        "text", inputs, ranges, layers, features, width, vocabulary, random.random() < 0.5
    )


def signal(random):
    top = random.choice((1000, 4096, 16000, 48000))
    ranges = {"batch": _batch(random), "length": Range(2, 16, random.choice((50, 90)), top)}
    layers = ["self.body = nn.Conv1d(2, 8, 5, stride=2, padding=2)", "self.norm = nn.LayerNorm(8)"]
    features = ["h = self.norm(self.body(2 * x - 1).transpose(1, 2))"]
    return Family("signal", {"x": ("batch", 2, "length")}, ranges, layers, features, 8)


def table(random):
    ranges = {"batch": Range(0, 1, random.choice((3, 5)), random.choice((100, 1024, 10000)))}
    layers = ["self.body = nn.Linear(12, 16)", "self.other = nn.Linear(12, 16)"]
    features = ["h = (self.body(2 * x - 1) + self.other(context)).tanh()[:, None]"]
    inputs = {"x": ("batch", 12), "context": ("batch", 12)}
    return Family("table", inputs, ranges, layers, features, 16)


def cache(random):
    top = random.choice((255, 1023, 2047))
    ranges = {"batch": Range(0, 1, 2, 8), "past": Range(2, 2, random.choice((5, 9)), top)}
    layers = ["self.body = nn.Linear(16, 16)"]
    features = [
        "keys = 4 * x - 2",
        "weights = (self.body(query)[:, None, None] * keys).sum(-1, keepdim=True).softmax(2)",
        "h = (weights * keys).sum(2) + query[:, None]",
    ]
    inputs = {"x": ("batch", 6, "past", 16), "query": ("batch", 16)}
    return Family("cache", inputs, ranges, layers, features, 16)


def drawn(random: Random) -> Family:
    family = random.choice((image, image, text, text, signal, table, cache))(random)
    family.head, family.result = random.choice(list(HEADS)), random.choice(list(RESULTS))
    if random.random() < 0.4:  # As a detector's boxes and scores, or quantities in several units.
        small = 10 ** random.uniform(-4.5, -2)
        large = random.choice((1.0, 640.0, 50000.0))
        family.units = [large] * 6
        family.units[random.randrange(6)] = float(f"{large * small:.2g}")
    return family
