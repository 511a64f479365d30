"""Measures the memory of a run on distilgpt2 with a long cache, beside plain exports of it.

python -m benchmarks.decoder_memory

Each figure is the peak of the proportional set size, summed over a command's processes.
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.artifact_memory import peak_of

NEEDED_RATIO = 1.5
LONGEST = 1023
LAYERS = 6

MODEL = """
from torch import nn
from transformers import AutoModelForCausalLM, DynamicCache


class Step(nn.Module):
    def __init__(self):
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")

    def forward(self, input_ids, attention_mask, past):
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2])):
            cache.update(keys, values, layer)
        logits = self.model(input_ids, attention_mask=attention_mask, past_key_values=cache).logits
        return logits, [each for layer in cache.layers for each in (layer.keys, layer.values)]
"""
EXPORT = f"""
import sys

import torch
from step import Step

auto, past = torch.export.Dim.AUTO, [torch.randn(2, 12, 5, 64) for _ in range({2 * LAYERS})]
example = torch.randint(50257, (2, 3)), torch.ones(2, 8, dtype=torch.long), past
shapes = {{0: auto, 1: auto}}, {{0: auto, 1: auto}}, [{{0: auto, 2: auto}}] * len(past)
options = {{"dynamic_shapes": shapes, "verify": "verify" in sys.argv, "verbose": False}}
with torch.no_grad():
    torch.onnx.export(Step().eval(), example, "step.onnx", **options)
"""
INPUTS = [
    "int64[batch=2,cur=3] in 0..50257",
    "int64[batch,past+cur] as mask padded right",
    *(f"past[{number}]=float32[batch,12,past=5,64]" for number in range(2 * LAYERS)),
]
TSLINT = [
    *f"-m tslint --dynamic --target onnx --model step.py:Step --dim past=1..{LONGEST}".split(),
    *(f"--input={each}" for each in INPUTS),
    *"--output-format json --output-file report.json step.py".split(),
]


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "step.py").write_text(MODEL)
        (folder / "export.py").write_text(EXPORT)
        unverified, verified = peak_of(folder, "export.py"), peak_of(folder, "export.py", "verify")
        linted = peak_of(folder, *TSLINT)
        (model,) = json.loads((folder / "report.json").read_text())["models"]
    reached = model["valid_for"]["dims"]["past"]["largest_tried"]
    print(f"{model['verdict']}, tried to {reached} past tokens, in {linted:.0f} MB")
    print(f"a plain export takes {unverified:.0f} MB, and {verified:.0f} MB with `verify=True`")
    print(f"ratio to the latter {linted / verified:.2f}, where at most {NEEDED_RATIO} is needed")
    return int(reached < LONGEST or linted > NEEDED_RATIO * verified)


if __name__ == "__main__":
    sys.exit(main())
