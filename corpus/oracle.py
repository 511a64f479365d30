"""Check each case's labels against what the installed PyTorch really does.

Usage: python -m corpus.oracle CASE_OR_FOLDER...      Exits 1 where a label and PyTorch disagree.

It uses no part of tslint. It judges whole files (is the trace wrong? is it pinned?), not lines.
The GPU is simulated. The case format is in README.md.
"""

import io
import random
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from corpus import files

GPU = torch.device("cpu", 1)  # Computes on the CPU, yet stays recognisable in a graph.


class PretendGpu(TorchFunctionMode):
    """Answers `.device`, and serves every request for CUDA, with GPU."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if getattr(func, "__self__", None) is torch.Tensor.device:
            return GPU
        if func is torch.Tensor.cuda:
            return args[0].to(GPU)
        if func is torch.Tensor.type and len(args) == 2 and "cuda" in str(args[1]):
            name = args[1] if isinstance(args[1], str) else args[1].__name__
            return args[0].to(GPU, getattr(torch, name.rsplit(".", 1)[-1]).dtype)

        def swap(value):
            named = isinstance(value, (str, torch.device))
            return GPU if named and str(value).startswith("cuda") else value

        return func(*map(swap, args), **{k: swap(v) for k, v in (kwargs or {}).items()})


class Far(torch.Tensor):
    """Claims to be on another device while it holds real values."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        far = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, strides=values.stride(), dtype=values.dtype, device="meta"
        )
        far.held = values
        return far

    @classmethod
    def __torch_dispatch__(cls, *args, **kwargs):
        raise NotImplementedError("Far tensors compute only under FarDevice")


class FarDevice(TorchDispatchMode):
    """Computes with Far tensors, and notes a mix of devices that CUDA would refuse."""

    MAY_MIX = ("copy_", "index", "index_put", "index_put_", "_index_put_impl_")
    clashed = False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name, asked = func.overloadpacket.__name__, str(kwargs.get("device"))
        tensors = [t for t in tree_leaves((args, kwargs)) if torch.is_tensor(t)]
        far = any(isinstance(t, Far) for t in tensors)
        near = any(t.dim() and not isinstance(t, Far) for t in tensors)
        may_mix = name == "copy_" or (name in self.MAY_MIX and isinstance(args[0], Far))
        self.clashed |= far and near and not may_mix
        if asked == "meta":
            kwargs["device"] = torch.device("cpu")
        held, named = tree_map(lambda t: t.held if isinstance(t, Far) else t, (args, kwargs))
        result = func(*held, **named)
        in_place = name.endswith("_") and not name.endswith("__")
        if in_place and torch.is_tensor(result) and result.shape == args[0].shape:
            return args[0]
        if asked == "meta" or (far and not asked.startswith("cpu")):
            return tree_map(lambda t: Far(t) if torch.is_tensor(t) else t, result)
        return result


def seeded(call, seed=0):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
    with PretendGpu():
        return call()


def built(build):
    model = seeded(build)
    model.eval()  # Not chained: a model that overrides `train` may return None.
    return model


def copied(args):
    return tree_map(lambda t: t.clone() if torch.is_tensor(t) else t, args)


def same(left, right):
    left, right = tree_leaves(left), tree_leaves(right)
    return len(left) == len(right) and all(
        a.shape == b.shape and torch.allclose(a, b, rtol=1e-4, atol=1e-5, equal_nan=True)
        for a, b in zip(map(torch.as_tensor, left), map(torch.as_tensor, right), strict=True)
    )


def trace(build, args):
    model = built(build)
    return seeded(
        lambda: torch.jit._trace.trace(model, copied(args), check_trace=False, strict=False)
    )


def reloaded(traced):
    archive = io.BytesIO()
    torch.jit._serialization.save(traced, archive)
    archive.seek(0)
    return torch.jit._serialization.load(archive)


def difference(artifact, batches, wanted):
    """How the saved trace differs from eager mode, or None."""
    for number, (args, want) in enumerate(zip(batches, wanted, strict=True)):
        torch.manual_seed(number + 1)
        try:
            got = artifact(*copied(args))
        except Exception as error:
            return f"raises on input {number}: {str(error).strip().splitlines()[-1][:80]}"
        if not same(want, got):
            return f"differs on input {number}"
    return None


def needs_gpu(traced):
    """Traced on a GPU: does it name that GPU, so that a machine without one cannot run it?"""
    graph = traced.inlined_graph  # Its nodes are valid only while it is held.
    values = (node.output() for node in graph.findAllNodes("prim::Constant"))
    return any(v.type().kind() == "DeviceObjType" and v.toIValue() == GPU for v in values)


def needs_cpu(traced, args):
    """Traced on the CPU: does it break once weights, constants and inputs are on another device?"""
    graph, weights = torch._C._jit_pass_lower_graph(traced.inlined_graph, traced._c)
    constants = []
    for node in graph.findAllNodes("prim::Constant"):
        if node.output().type().kind() == "TensorType" and node.t("value").dim():
            constants.append(node.t("value"))
            node.output().replaceAllUsesWith(graph.addInput().setType(torch._C.TensorType.get()))
    torch._C._jit_pass_dce(graph)
    torch._C._jit_pass_erase_shape_information(graph)
    function = torch._C._create_function_from_graph("moved", graph)
    given = (*args, *weights, *constants)
    moved = tree_map(lambda t: Far(t.detach().clone()) if torch.is_tensor(t) else t, given)
    device = FarDevice()
    try:
        with torch.jit.optimized_execution(False), device:
            outputs = [t for t in tree_leaves(function(*moved)) if torch.is_tensor(t)]
    except RuntimeError as error:
        if device.clashed or "same device" in str(error):
            return True
        raise
    return device.clashed or any(t.dim() and not isinstance(t, Far) for t in outputs)


def observe(build, batches):
    """Return (how the trace is wrong or None, whether it is pinned, the TracerWarnings)."""
    eager = built(build)
    wanted = [copied(seeded(lambda a=a: eager(*copied(a)), n + 1)) for n, a in enumerate(batches)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            traced = trace(build, batches[0])
            artifact = reloaded(traced)
        except Exception as error:
            return f"does not export: {str(error).strip().splitlines()[0][:80]}", False, 0
    warned = sum(issubclass(w.category, torch.jit.TracerWarning) for w in caught)
    fault = difference(artifact, batches, wanted)
    return fault, needs_gpu(traced) or needs_cpu(traced, batches[0]), warned


def load(path):
    return seeded(lambda: files.load(path))


def main():
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    warnings.simplefilter("ignore")
    paths = files.find(*map(Path, sys.argv[1:]))
    wrong = 0
    for path in paths:
        kinds = {kind for _, kind in files.labels(path)}
        try:
            case = load(path)
            fault, pinned, warned = observe(case.build, seeded(case.inputs))
        except Exception as error:
            wrong += 1
            print(f"BROKEN {path.name}: {str(error).strip().splitlines()[-1]}"[:200])
            continue
        agrees = bool(fault) == bool(kinds - {"device"}) and pinned == ("device" in kinds)
        wrong += not agrees
        labels = ",".join(sorted(kinds)) or "clean"
        print(
            f"{'ok    ' if agrees else 'WRONG '} {path.name}: labels={labels}"
            f" pinned={pinned} tracer_warnings={warned} {fault or 'matches eager'}"
        )
    print(f"{len(paths) - wrong} of {len(paths)} labels agree with torch {torch.__version__}")
    return bool(wrong) or not paths


if __name__ == "__main__":
    sys.exit(main())
