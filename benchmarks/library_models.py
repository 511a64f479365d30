"""Give tslint 40 library classifiers by name alone, and reproduce what it confirms.

Usage: python -m benchmarks.library_models [--jobs N] [NAME...]

Needs the environment of zoo/requirements.txt.
Exits 1 unless every model gets a verdict and plain PyTorch shows every confirmed finding again,
from nothing but its evidence.
"""

import argparse
import importlib
import io
import re
import sys
import tempfile
import warnings
from pathlib import Path

import torch

from benchmarks.command import DYNAMIC, run

TORCHVISION = """
    alexnet convnext_tiny densenet121 efficientnet_b0 efficientnet_v2_s googlenet inception_v3
    maxvit_t mnasnet0_5 mobilenet_v2 mobilenet_v3_small regnet_x_400mf regnet_y_400mf resnet18
    resnext50_32x4d shufflenet_v2_x0_5 squeezenet1_1 swin_t swin_v2_t vit_b_32
"""
TIMM = """
    coat_lite_tiny convit_tiny convnextv2_atto crossvit_tiny_240 deit_tiny_patch16_224 dla46_c
    edgenext_xx_small efficientformerv2_s0 ghostnet_050 lcnet_035 levit_128s mixer_s32_224
    mobilevit_xxs pit_ti_224 poolformer_s12 pvt_v2_b0 repvit_m0_9 tiny_vit_5m_224 tinynet_e
    xcit_nano_12_p16_224
"""
MODELS = [
    *(f"torchvision.models:{name}" for name in TORCHVISION.split()),
    *(f"timm.models:{name}" for name in TIMM.split()),
]


def run_tslint(models, jobs):
    flags = [flag for model in models for flag in ("--model", model)]
    with tempfile.TemporaryDirectory() as empty:
        return run(empty, *DYNAMIC, *flags, "--timeout", "900", "--jobs", str(jobs))


def tensors(described):
    shapes = (re.fullmatch(r"float32\[(.*)\]", text)[1].split(",") for text in described)
    return tuple(torch.randn([int(size) for size in shape]) for shape in shapes)


def build(evidence):
    torch.manual_seed(evidence["seed"])
    module, name = evidence["model"].split(":")
    return getattr(importlib.import_module(module), name)().eval()


def wake(model, example):
    """Fresh weights can hide a fault: fill the zeros, and let batch norm see some data."""
    for name, weight in model.named_parameters():
        if weight.abs().max() < 1e-3 and not name.endswith("bias"):
            weight.normal_(0, weight[0].numel() ** -0.5)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.train()
    model(*(torch.randn(4, *tensor.shape[1:]) for tensor in example))
    model.eval()


def exported(model, example):
    buffer = io.BytesIO()
    torch.jit._serialization.save(torch.jit._trace.trace(model, example, check_trace=False), buffer)
    return torch.jit._serialization.load(io.BytesIO(buffer.getvalue()))


def pins_a_device(finding, evidence):
    """Whether an operator on the finding's lines got a constant device."""
    traced = torch.jit._trace.trace(
        build(evidence), tensors(evidence["traced_with"]), check_trace=False
    )
    lines = range(finding["line"], finding["end_line"] + 1)
    places = [f"{Path(finding['path']).name}({line})" for line in lines]
    # Equal constants are merged into the first, so the line is taken from their users.
    return any(
        place in use.user.sourceRange()
        for node in traced.inlined_graph.nodes()
        if node.kind() == "prim::Constant" and str(node.output().type()) == "Device"
        for use in node.output().uses()
        for place in places
    )


def goes_wrong(finding, evidence):
    model, example = build(evidence), tensors(evidence["traced_with"])
    if "woken" in evidence["message"]:
        wake(model, example)
    try:
        artifact = exported(model, example)
    except Exception:
        return finding["kind"] == "export"
    other = tensors(evidence["failed_with"])
    wanted = model(*other)
    try:
        got = artifact(*other)
    except RuntimeError:
        return True
    return got.shape != wanted.shape or bool((got - wanted).abs().max() > 1e-4 * wanted.abs().max())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="only the models whose names end so")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    models = [each for each in MODELS if each.endswith(tuple(options.names or [""]))]
    report = run_tslint(models, options.jobs)
    for model in report["models"]:
        first = ", ".join(model["inputs"][0]) if model["inputs"] else model["reason"]
        print(f"{model['verdict']:9} {model['name']}  {first}", flush=True)
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    outcomes = []
    for finding in report["findings"]:
        for evidence in finding["evidence"] if finding["status"] == "confirmed" else ():
            reproduce = pins_a_device if finding["kind"] == "device" else goes_wrong
            outcomes.append(reproduce(finding, evidence))
            place = f"{Path(finding['path']).name}:{finding['line']}"
            word = "reproduced" if outcomes[-1] else f"NOT REPRODUCED ({evidence})"
            print(f"{word} {finding['code']} {place} in {evidence['model']}", flush=True)
    verdicts = sum(model["verdict"] != "unchecked" for model in report["models"])
    print(f"verdicts {verdicts}/{len(models)}, reproduced {sum(outcomes)}/{len(outcomes)}")
    return verdicts < len(models) or not all(outcomes)


if __name__ == "__main__":
    sys.exit(main())
