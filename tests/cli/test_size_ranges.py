"""A range of sizes is read as people mean it, or refused with the cause."""

import pytest

import tslint
from tslint.cli.arguments import options_from, parse_arguments
from tslint.core.errors import UsageError

RANGE = {"min": 64, "max": 1088}


@pytest.mark.parametrize(
    ("text", "bounds"),
    [
        *((f"64{sign}1088", RANGE) for sign in ("..", ":", "-", "...", "..=", " .. ", " - ")),
        *((text, {**RANGE, "step": 32}) for text in ("64..1088:32", "64:1088:32", "64-1088:32")),
        *((text, {"min": 64}) for text in ("64..", "64:")),
        ("..1088", {"max": 1088}),
        ("..:32", {"step": 32}),
        ("64..:32", {"min": 64, "step": 32}),
        ("64", {"min": 64, "max": 64}),
    ],
)
def test_a_range_is_read(text, bounds):
    assert options_from(parse_arguments(["--dynamic", f"--dim=h={text}"]))["dims"] == {"h": bounds}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["h=1088..64"], "smaller first, as in 64..1088"),
        (["h=64:32"], "could be an end or a step; write `64..:32`"),
        (["h=:1088"], "could be an end or a step"),
        (["h=64:32:1088"], "smaller first"),
        (["h=32:64:1088"], "the order is MIN..MAX:STEP"),
        (["h=-1"], "cannot read"),
        (["h=64,1088"], "cannot read"),
        (["h<=1088"], "cannot read"),
        (["h=..64,w=..64"], "one NAME=MIN..MAX:STEP to a flag"),
        (["h=64..", "h=..1088"], "twice"),
    ],
)
def test_a_doubtful_range_is_refused(folder, flags, words):
    outcome = folder.run("--dynamic", *(f"--dim={flag}" for flag in flags))
    assert outcome.code == 2 and words in outcome.err


def test_a_settings_file_takes_a_range_as_text(folder):
    folder.model(body="return x.sum(1) / int(x.shape[1])")
    entry = '[[models]]\nmodel = "net.py:Net"\ninputs = ["fp32[None,n]"]\ndims = { n = "8:64" }\n'
    folder.write("tslint.toml", entry)

    (model,) = folder.json("--dynamic", "--probes=4")["models"]

    assert model["verdict"] == "faulty"


def test_the_api_refuses_reversed_ends():
    import torch

    with pytest.raises(UsageError, match="smaller first"):
        tslint.check(torch.nn.ReLU(), inputs="float32[n]", dims={"n": {"min": 9, "max": 3}})
