"""Convert each case for AOTInductor, ExecuTorch and OpenVINO, and compare it with eager mode.

Usage: python -m benchmarks.runtime_truth CASE_OR_FOLDER... --output truth.json [--target ...]

It uses no part of tslint; export_score.py holds tslint to its verdicts. Each case is exported as
corpus/export_truth.py does it, and is judged in the same way, with these further choices:

- Each case runs in a fork of its own, and a crash makes it `faulty`.
- AOTInductor's wrapper, which only calls the kernels, is compiled without optimisation.
- ExecuTorch uses its portable kernels, and each upper bound is the largest size among the inputs.
- OpenVINO keeps its weights, and computes, in float32.
- An input is skipped if the runtime raises on it and the program has a guard against its size of 1.
"""

import argparse
import contextlib
import gc
import json
import multiprocessing
import os
import tempfile
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path

os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")

import torch
from torch.utils._pytree import tree_leaves, tree_map

from corpus import export_truth as plain
from corpus import files


def tensors(args):
    return [leaf for leaf in tree_leaves(args) if torch.is_tensor(leaf)]


def with_aoti(program, folder):
    path, quickly = f"{folder}/model.pt2", {"aot_inductor.compile_wrapper_opt_level": "O0"}
    torch._inductor.aoti_compile_and_package(program, package_path=path, inductor_configs=quickly)
    return torch._inductor.aoti_load_package(path)


def with_executorch(program, folder):
    from executorch.exir import to_edge_transform_and_lower
    from executorch.runtime import Runtime

    path = Path(folder, "model.pte")
    path.write_bytes(to_edge_transform_and_lower(program).to_executorch().buffer)
    loaded = Runtime.get().load_program(path)
    loaded.load_method("forward")
    return lambda *args: loaded.load_method("forward").execute(tree_leaves(args))


def with_openvino(program, folder):
    import openvino

    path = f"{folder}/model.xml"
    openvino.save_model(openvino.convert_model(program), path, compress_to_fp16=False)
    model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda *args: model([each.numpy() for each in tensors(args)]).to_tuple()


RUNTIMES = {"aoti": with_aoti, "executorch": with_executorch, "openvino": with_openvino}


def exported(case, batches, bounded):
    example = plain.map_tensors(torch.clone, plain.enlarged(case, batches))
    axes = iter(plain.varying_axes(batches))
    columns = zip(*map(tree_leaves, (example, *batches)), strict=True)

    def dims(_):
        column = next(columns)
        largest = {axis: max(3, *(each.shape[axis] for each in column)) for axis in next(axes)}
        auto = torch.export.Dim.AUTO
        return {axis: auto(max=n) if bounded else auto for axis, n in largest.items()} or None

    model = plain.built_unaided(case)
    return torch.export.export(model, example, dynamic_shapes=tree_map(dims, example))


def has_size_of_one(program, args):
    try:
        plain.seeded(program.module(), *args)
    except Exception as error:
        return bool(plain.SIZE_ONE_GUARD.match(str(error)))
    return False


def judge(path, target, folder):
    """The verdict, and the reason for it."""
    case = plain.load(path)
    with case.serving():
        batches = plain.seeded(case.inputs)
    wanted = plain.eager_outputs(case, batches)
    try:
        program = plain.seeded(lambda: exported(case, batches, bounded=target == "executorch"))
        run = RUNTIMES[target](program, folder)
    except Exception as error:
        return "faulty", f"does not convert: {plain.gist(error)}"
    shapes_only, reason = plain.draws_from_torch(case, batches[0]), "matches eager"
    for number, (args, want) in enumerate(zip(batches, wanted, strict=True)):
        try:
            got = plain.seeded(run, *args, seed=number + 1)
        except Exception as error:
            if not has_size_of_one(program, args):
                return "faulty", f"raises on input {number}: {plain.gist(error, -1)}"
            reason += f"; input {number} has a size of 1"
        else:
            if not plain.same(want, got, shapes_only):
                return "faulty", f"differs on input {number}"
    return "ready", reason


def silence():
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def judge_in_fork(path, target):
    fork = multiprocessing.get_context("fork")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, fork, silence) as worker,
        contextlib.suppress(BrokenExecutor),
    ):
        return worker.submit(judge, path, target, folder).result()
    return "faulty", "crashes"


def warm_up(target):
    """Pays for the imports once. Nothing is run, as a runtime's threads do not survive a fork."""
    program = torch.export.export(torch.nn.ReLU(), (torch.ones(2),))
    if target == "aoti":
        from torch._inductor import compile_fx, cpu_vec_isa  # noqa: F401

        cpu_vec_isa.pick_vec_isa()
        program.run_decompositions()
    elif target == "executorch":
        from executorch.exir import to_edge_transform_and_lower

        to_edge_transform_and_lower(program).to_executorch()
    else:
        import openvino.frontend.pytorch.fx_decoder  # noqa: F401

        program.run_decompositions()
    gc.freeze()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--output", required=True, type=Path)
    parser.add_argument("--target", default=",".join(RUNTIMES))
    options = parser.parse_args()
    plain.prepare_process()
    truth = json.loads(options.output.read_text()) if options.output.exists() else {}
    for target in options.target.split(","):
        warm_up(target)
        for path in files.find(*options.cases):
            verdict, reason = judge_in_fork(path, target)
            truth.setdefault(path.name, {})[target] = {"verdict": verdict, "reason": reason}
            print(f"{verdict:6} {target:10} {path.name}: {reason}", flush=True)
            options.output.write_text(json.dumps(truth, indent=1) + "\n")


if __name__ == "__main__":
    main()
