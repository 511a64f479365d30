"""Runs rows of device_idioms.txt, or of the table in docs/devices.md, and writes rows.json.

It is a script because the stand-in GPU is there from the start of a process, or not at all.
"""

import contextlib
import copy
import importlib
import io
import json
import logging
import re
import sys
import traceback
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path

HERE = Path(__file__).parent
HEAD = """\
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Categorical, Normal
from torch.nn.utils.rnn import pack_padded_sequence as pack, pad_packed_sequence as unpack
from tslint.internals import torchscript

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
CONSTANT = torch.ones(6)

def move(tensor, other):
    return tensor.to(other.device)

class Net(nn.Module):
    def __init__(self):
        super().__init__()
{held}
    def forward(self, x, ids):
        x = self.linear(x)
"""
HELD = {
    "linear": "nn.Linear(6, 6)",
    "embed": "nn.Embedding(4, 6)",
    "lstm": "nn.LSTM(6, 6, batch_first=True)",
    "gru": "nn.GRU(6, 6, batch_first=True)",
    "cell": "nn.GRUCell(6, 6)",
    "attend": "nn.MultiheadAttention(6, 2, batch_first=True)",
    "table": "nn.Buffer(torch.randn(4, 6))",
    "index": "nn.Buffer(torch.tensor([2, 1, 0]))",
    "order": "[2, 1, 0]",
    "plain": "torch.randn(4, 6)",
    "plain_index": "torch.tensor([2, 1, 0])",
    "plain_scalar": "torch.tensor(2.0)",
    "plains": "[torch.ones(6)]",
    "by_name": "{'shift': torch.ones(6)}",
    "literal": "torch.Tensor([1, 2, 3, 4, 5, 6])",
    "derived": "nn.Linear(6, 6).bias.detach() * 2",
    "from_array": "torch.from_numpy(np.ones(6, 'float32'))",
    "moved": "torch.ones(6).to(DEVICE)",
    "variable": "torch.autograd.Variable(torch.ones(6).cuda())",
    "layers": "[each.requires_grad_(False) for each in (nn.Linear(6, 6), nn.Conv1d(4, 4, 1))]",
    "activations": "[nn.ReLU()]",
    "moved_layers": "[nn.Linear(6, 6, device=DEVICE).requires_grad_(False)]",
    "scripted_move": "torchscript.script(move)",
}


@dataclass
class Idiom:
    body: str
    outcome: str = ""
    finding: str = ""
    stand_in_differs: bool = False

    @property
    def head(self):
        used = (name for name in HELD if re.search(rf"self\.{name}\b", f"{self.body} self.linear"))
        return HEAD.format(held="".join(f"        self.{name} = {HELD[name]}\n" for name in used))

    @property
    def source(self):
        return self.head + "".join(f"        {line}\n" for line in self.body.split("; "))

    def statement(self, line):
        """The number in the body, from 1, of a line of the file."""
        return line - self.head.count("\n")


def idioms():
    found = []
    for line in (HERE / "device_idioms.txt").read_text().partition("\n== ")[2].splitlines()[1:]:
        if line.startswith("~"):
            found[-1].stand_in_differs = True
        elif line and not line.startswith("=="):
            outcome, finding, body = line.split(None, 2)
            found.append(Idiom(body, outcome, finding))
    return found


def documented():
    """The table of exported programs: each spelling, with its cells by their headings."""
    section = (HERE.parent / "docs/devices.md").read_text().partition("## Exported programs")[2]
    table = re.search(r"(?m)(^\|.*\n)+", section)[0].splitlines()
    (_, *headings), _, *rows = ([cell.strip() for cell in row[1:-1].split("|")] for row in table)
    return {first.strip("`"): dict(zip(headings, rest, strict=True)) for first, *rest in rows}


def write(folder, bodies):
    for number, body in enumerate(bodies):
        (folder / f"idiom_{number}.py").write_text(Idiom(body).source)


def example(device="cpu"):
    import torch

    torch.manual_seed(0)
    return torch.randn(2, 4, 6).to(device), torch.randint(0, 4, (2, 4)).to(device)


def imported(name):
    sys.modules.pop(name, None)  # `DEVICE` is chosen anew.
    return importlib.import_module(name)


def traced_on_gpu(name, idiom):
    """What plain torch does: `raises@N` at a statement, or a trace that is `free` or `pinned`."""
    from tslint.internals import torchscript

    model, archive = imported(name).Net().eval().cuda(), io.BytesIO()
    try:
        model(*example("cuda"))
        traced = torchscript.trace(model, example("cuda"), check_trace=False)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = next(frame.lineno for frame in frames if frame.name == "forward")
        return f"raises@{idiom.statement(line)}"
    torchscript.save(traced, archive)
    try:
        for device in ("cpu", "cuda"):
            archive.seek(0)
            output = torchscript.load(archive, map_location=device)(*example(device))
            outputs = output if isinstance(output, tuple) else (output,)
            if any(each.dim() and each.device.type != device for each in outputs):
                return "pinned"
    except RuntimeError:
        return "pinned"
    return "free"


def exported_on(name, device, is_legacy):
    """Whether plain torch can export the model there, and then serve the program elsewhere."""
    import onnxruntime
    import torch
    from torch.export.passes import move_to_device_pass

    other = "cpu" if device == "cuda" else "cuda"
    model, given = imported(name).Net().eval().to(device), example(device)

    def as_onnx():
        torch.onnx.export(model, given, "model.onnx", dynamo=not is_legacy, verbose=False)
        session = onnxruntime.InferenceSession("model.onnx")
        feeds = zip(session.get_inputs(), example(), strict=False)
        [got] = session.run(None, {port.name: tensor.numpy() for port, tensor in feeds})
        torch.testing.assert_close(torch.tensor(got), model(*given).cpu())

    def serve(move):
        got = move(torch.export.export(copy.deepcopy(model), given))(*example(other))
        torch.testing.assert_close(got.cpu(), model(*given).cpu())

    steps = {"export": lambda: torch.export.export(model, given), "onnx": as_onnx}
    if torch.cuda.is_available():
        steps["to"] = lambda: serve(lambda program: program.module().to(other))
        steps["pass"] = lambda: serve(lambda program: move_to_device_pass(program, other).module())
    results = dict.fromkeys(steps, "fails")
    for step, run in steps.items():
        with contextlib.suppress(Exception):
            run()
            results[step] = "works"
    return results


def examined(name, idiom, device, targets=("trace",), is_legacy=False):
    """For each target, tslint's verdict and its faults."""
    from tslint.core.settings import Settings
    from tslint.dynamic.examining.examine import examine
    from tslint.dynamic.records.example import Example
    from tslint.dynamic.records.subject import Subject
    from tslint.dynamic.runtime.device import serving

    settings = Settings(Path.cwd(), targets=targets, device=device, probes=0, onnx_legacy=is_legacy)
    with serving(settings):
        build = imported(name).Net

    def described(fault):
        lines = [idiom.statement(each.line) for each in (fault.span, *fault.callers)]
        return {
            "finding": f"{fault.code}@{next((n for n in lines if n > 0), 0)}",
            "lines": lines + [idiom.statement(each.span.line) for each in fault.related],
            "raises": fault.mixes_devices,
        }

    outcomes = examine(Subject(name, build, (Example(example()),)), settings).outcomes
    return [
        {"verdict": each.verdict, "faults": [described(f) for f in each.faults if not f.is_note]}
        for each in outcomes
    ]


def trace_row(name, idiom, has_gpu):
    [outcome] = examined(name, idiom, "cuda")
    return {"tslint": outcome, "torch": traced_on_gpu(name, idiom) if has_gpu else None}


def export_row(name, idiom, has_gpu, is_legacy):
    row = {"torch": {}, "tslint": {}}
    for device in ("cpu", "cuda"):
        if has_gpu or device == "cpu":
            row["torch"][device] = exported_on(name, device, is_legacy)
        row["tslint"][device] = examined(name, idiom, device, ("export", "onnx"), is_legacy)
    return row


def main(kind, *bodies):
    """The models are those that `write` has put in the working directory."""
    import torch

    warnings.simplefilter("ignore")
    logging.disable()
    sys.path.insert(0, str(Path.cwd()))
    row = trace_row if kind == "trace" else partial(export_row, is_legacy=kind == "legacy")
    has_gpu = torch.cuda.is_available()
    with torch.no_grad(), contextlib.redirect_stdout(io.StringIO()):
        rows = [row(f"idiom_{n}", Idiom(body), has_gpu) for n, body in enumerate(bodies)]
    Path("rows.json").write_text(json.dumps(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
