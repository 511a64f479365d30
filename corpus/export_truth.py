"""Export each case with script, export and ONNX, and compare the result with eager mode.

Usage: python -m corpus.export_truth CASE_OR_FOLDER... --output truth.json [--target ...]

It uses no part of tslint, which the tests and benchmarks hold to its verdicts. A case is `faulty`
if it cannot be exported, saved or loaded, or if the loaded artifact raises or differs on one of the
case's inputs, which are given in order to one instance. The choices behind that:

- Dimensions that differ between the inputs are `Dim.AUTO`.
- `torch.export` fixes a dimension whose example size is 0 or 1, so there the first input is tiled
  along it, or else replaced by a later one. The ONNX exporter takes the first input as it is.
- An input that is rejected by a guard against a size of 1 is skipped, and the reason says so.
- Eager mode has its requests for CUDA served from the CPU. A scripted model is `pinned`, and so
  faulty, if it names CUDA or stays behind when loaded on another device. Exported programs and ONNX
  graphs have no pins, but are made on the CPU, where a model that asks for CUDA does not export.
- ONNX Runtime has its own random numbers: if eager mode draws any, only shapes are compared.
"""

import argparse
import contextlib
import io
import json
import logging
import os
import random
import re
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from torch._subclasses import FakeTensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from corpus import files

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# `n % 2 != 1` is about parity, not about a size of 1.
SIZE_ONE_GUARD = re.compile(
    r"Guard failed: ((?!.*% \d+ != ).* (!= [01]|> 1|>= 2)$|1 != |1 < |2 <= )"
)


class CudaOnCpu(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func is torch.Tensor.cuda:
            return args[0]
        if func is torch.Tensor.type and len(args) == 2 and "cuda" in str(args[1]):
            name = args[1] if isinstance(args[1], str) else args[1].__name__
            return args[0].to(getattr(torch, name.rsplit(".", 1)[-1]).dtype)

        def swap(value):
            named = isinstance(value, (str, torch.device))
            return "cpu" if named and str(value).startswith("cuda") else value

        return func(*map(swap, args), **{k: swap(v) for k, v in (kwargs or {}).items()})


class DeviceMix(TorchDispatchMode):
    """Notes an operator that is given both meta and CPU tensors, or that moves one to the CPU."""

    MAY_MIX = ("copy_", "index", "index_put", "index_put_")
    seen = False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        tensors = [t for t in tree_leaves((args, kwargs)) if torch.is_tensor(t) and t.dim()]
        if len({t.device for t in tensors}) > 1:
            self.seen |= not (func.overloadpacket.__name__ in self.MAY_MIX and args[0].is_meta)
        if func.overloadpacket.__name__ == "_to_copy" and args[0].is_meta:
            self.seen |= str((kwargs or {}).get("device")) == "cpu"
        return func(*args, **(kwargs or {}))


def seeded(call, *args, seed=0):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
    return call(*map_tensors(torch.clone, args))


def map_tensors(change, tree):
    return tree_map(lambda leaf: change(leaf) if torch.is_tensor(leaf) else leaf, tree)


def built(case):
    with case.serving():
        return built_unaided(case)


def built_unaided(case):
    model = seeded(case.build)
    model.eval()  # Not chained: a model that overrides `train` may return None.
    return model


def eager_outputs(case, batches, first_seed=1):
    model = built(case)
    with case.serving():
        return [
            map_tensors(torch.clone, seeded(model, *args, seed=seed))
            for seed, args in enumerate(batches, first_seed)
        ]


def draws_from_torch(case, args):
    model = built(case)
    before = torch.manual_seed(0).get_state()
    with case.serving():
        seeded(model, *args)
    return not torch.equal(before, torch.get_rng_state())


def values(output):
    if hasattr(output, "__dataclass_fields__"):
        output = list(vars(output).values())
    return [torch.as_tensor(leaf) for leaf in tree_leaves(output) if leaf is not None]


def same(want, got, shapes_only):
    want, got = values(want), values(got)
    if [t.shape for t in want] != [t.shape for t in got]:
        return False
    return shapes_only or all(
        torch.allclose(a.double(), b.double(), rtol=1e-3, atol=slack(a), equal_nan=True)
        for a, b in zip(want, got, strict=True)
    )


def slack(want):
    """Rounding grows with the largest value, in a deep model's small elements too."""
    sizes = want[want.isfinite()].abs() if want.is_floating_point() else torch.zeros(0)
    return max(1e-4, 1e-5 * float(sizes.max())) if sizes.numel() else 1e-4


def varying_axes(batches):
    """For each leaf of the arguments, the axes whose size differs between the inputs."""
    columns = zip(*map(tree_leaves, batches), strict=True)
    return [
        [axis for axis in range(column[0].dim()) if len({t.shape[axis] for t in column}) > 1]
        if torch.is_tensor(column[0])
        else []
        for column in columns
    ]


def dynamic_shapes(example, batches):
    axes = iter(varying_axes(batches))
    return tree_map(lambda _: dict.fromkeys(next(axes), torch.export.Dim.AUTO) or None, example)


def enlarged(case, batches):
    """The first input with no varying size below 2, if eager mode takes one."""
    axes = iter(varying_axes(batches))

    def tile(leaf):
        for axis in next(axes):
            if leaf.shape[axis] == 1:
                leaf = torch.cat([leaf, leaf], axis)
            elif leaf.shape[axis] == 0:
                leaf = leaf.new_ones([2 if i == axis else n for i, n in enumerate(leaf.shape)])
        return leaf

    for args in (tree_map(tile, batches[0]), *batches[1:]):
        with contextlib.suppress(Exception):
            eager_outputs(case, [args])
            return args
    return batches[0]


def saved(save, artifact):
    archive = io.BytesIO()
    save(artifact, archive)
    archive.seek(0)
    return archive


def with_script(case, batches):
    return torch.jit._serialization.load(
        saved(torch.jit._serialization.save, torch.jit._script.script(built(case)))
    )


def with_export(case, batches):
    example, model = map_tensors(torch.clone, enlarged(case, batches)), built_unaided(case)
    program = torch.export.export(model, example, dynamic_shapes=dynamic_shapes(example, batches))
    return torch.export.load(saved(torch.export.save, program)).module()


def with_onnx(case, batches):
    example, model = map_tensors(torch.clone, batches[0]), built_unaided(case)
    with tempfile.TemporaryDirectory() as folder:
        path, shapes = f"{folder}/model.onnx", dynamic_shapes(example, batches)
        torch.onnx.export(model, example, path, dynamic_shapes=shapes, dynamo=True, verbose=False)
        return in_onnx_runtime(path)


def in_onnx_runtime(path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options)

    def run(*args):
        given = [leaf.numpy() for leaf in tree_leaves(args) if torch.is_tensor(leaf)]
        names = [item.name for item in session.get_inputs()]
        return session.run(None, dict(zip(names, given, strict=True)))

    return run


def pinned(scripted, args):
    if re.search(r"aten::cuda\(|value=\"cuda", str(scripted.inlined_graph)):
        return True
    moved = torch.jit._serialization.load(
        saved(torch.jit._serialization.save, scripted), map_location="meta"
    )
    given, mix = map_tensors(lambda t: t.to("meta"), args), DeviceMix()
    try:
        with torch.jit.optimized_execution(False), mix:
            output = moved(*given)
    except (RuntimeError, NotImplementedError):
        return mix.seen  # Meta tensors hold no values, so the run may stop early.
    return mix.seen or any(
        torch.is_tensor(leaf) and leaf.dim() and not leaf.is_meta for leaf in tree_leaves(output)
    )


EXPORTERS = {"script": with_script, "export": with_export, "onnx": with_onnx}


def gist(error, line=0):
    while error.__cause__:
        error = error.__cause__
    lines = str(error).strip().splitlines() or [""]
    return f"{type(error).__name__}: {lines[line][:200]}"


def judge(case, target, export=None):
    """The verdict, and the reason for it. `export` stands in for the target's plain exporter."""
    with case.serving():
        batches = seeded(case.inputs)
    wanted = eager_outputs(case, batches)
    # The exporters have different kernels for these, and torch keeps the first that it meets.
    for layer in (torch.ops.aten.lstm, torch.ops.aten.gru):
        layer.input._dispatch_cache.clear()
    try:
        artifact = seeded(lambda: (export or EXPORTERS[target])(case, batches))
    except Exception as error:
        return "faulty", f"does not export: {gist(error)}"
    if target == "script" and pinned(artifact, batches[0]):
        return "faulty", "pinned"
    shapes_only = target == "onnx" and draws_from_torch(case, batches[0])
    reason = "matches eager"
    for number, (args, want) in enumerate(zip(batches, wanted, strict=True)):
        try:
            got = seeded(artifact, *args, seed=number + 1)
        except Exception as error:
            if not SIZE_ONE_GUARD.match(str(error)):
                return "faulty", f"raises on input {number}: {gist(error, -1)}"
            reason += f"; input {number} has a size of 1: {error}"
        else:
            if any(isinstance(leaf, FakeTensor) for leaf in tree_leaves(got)):
                return "faulty", f"returns a tensor with no values on input {number}"
            if not same(want, got, shapes_only):
                return "faulty", f"differs on input {number}"
    return "ready", reason


def load(path):
    serving = CudaOnCpu if "cuda" in path.read_text() else contextlib.nullcontext
    with serving():
        case = seeded(lambda: files.load(path))
    case.serving = serving
    return case


def prepare_process():
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    warnings.simplefilter("ignore")
    logging.disable()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--output", required=True, type=Path)
    parser.add_argument("--target", default=",".join(EXPORTERS))
    options = parser.parse_args()
    prepare_process()
    truth = {}
    for target in options.target.split(","):
        for path in files.find(*options.cases):
            with contextlib.redirect_stderr(io.StringIO()):
                verdict, reason = judge(load(path), target)
            truth.setdefault(path.name, {})[target] = {"verdict": verdict, "reason": reason}
            print(f"{verdict:6} {target:6} {path.name}: {reason}", flush=True)
    options.output.write_text(json.dumps(truth, indent=1) + "\n")


if __name__ == "__main__":
    main()
