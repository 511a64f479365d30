"""The audit names the pins that do harm, and a run on another device agrees with it."""

import pytest
import torch
from archives import as_if_traced_on_cuda, export, marked, rewritten, write_model

from tslint.audit.findings import audit
from tslint.dynamic.files.serving.other_device import run_elsewhere
from tslint.dynamic.files.serving.saved import Saved
from tslint.dynamic.records.example import Example
from tslint.locate import whole_file

pytestmark = pytest.mark.filterwarnings("ignore")

LAYERS = """
self.fc = nn.Linear(4, 4)
self.rnn = nn.GRU(4, 4)
self.register_buffer("table", torch.ones(4))
self.plain = torch.ones(4)
self.where = torch.device("cpu")
"""
EVERY_TARGET = {
    "factory": "ones = torch.ones(4)  # TSL402\nreturn x + ones",
    "literal": "scale = torch.tensor([1.0, 2.0, 3.0, 4.0])  # TSL402\nreturn x * scale",
    "named": "y = x.to('cpu')  # TSL401\nreturn self.fc(y)",
    "output": "out = torch.zeros(3, 4)  # TSL402\nout[:] = x\nreturn out",
    "two": "a = torch.ones(4)  # TSL402\nb = torch.eye(4)  # TSL402\nreturn x @ (a * b)",
    "list": "pad = torch.zeros(1, 4)  # TSL402\nreturn torch.cat([x, pad])",
    "index_select": "at = torch.arange(2)  # TSL402\nreturn x.index_select(0, at)",
    "indexed": "t = torch.ones(4)  # TSL402\nreturn t[x.argmax(1)].type_as(x)",
    "widened": "one = torch.ones(())  # TSL402\nreturn x + one.expand(4)",
    "type_as": "return x + torch.ones(4).type_as(x)",
    "like": "return x + torch.ones_like(x) + x.new_ones(4) + self.table + self.plain",
    "like_attribute": "return x + torch.ones(4).type_as(self.plain)",
    "scalar": "return x * torch.ones(()) * torch.arange(4).sum() * torch.ones(4)[0]",
    "index": "return x[torch.arange(2)]",
    "write": "y = x.clone()\ny[torch.arange(2)] = x[:2]\ny[0].copy_(torch.ones(4))\nreturn y",
    "shape_only": "return x.view_as(torch.empty(4, 3))",
    "dtype": "return self.fc(x.double().float())",
    "size": "return x.reshape(x.shape[0] * 2, -1) / x.shape[1]",
}
CASES = [
    *(
        (target, name, body)
        for name, body in EVERY_TARGET.items()
        for target in ("trace", "script", "export")
        # An exported program keeps a literal as a constant, which is moved with it.
        if (target, name) != ("export", "literal")
    ),
    ("trace", "captured", "t = torch.ones(4, device=x.device)  # TSL403\nreturn x + t"),
    ("trace", "last_move", "t = torch.ones(4)\nt = t.to(x.device)  # TSL403\nreturn x + t"),
    ("trace", "lines", "t = torch.ones(  # TSL403\n  4,\n  device=x.device)\nreturn x + t"),
    ("trace", "state", "return self.rnn(x)[0]  # TSL404"),
    ("trace", "given_state", "return self.rnn(x, x.new_zeros(1, 4))[0]"),
    ("trace", "accents", "é = 'é'; t = torch.ones(4)  # TSL402\nreturn x + t"),
    (
        "trace",
        "packed",
        "lengths = torch.tensor([3])\n"
        "packed = nn.utils.rnn.pack_padded_sequence(x[:, None], lengths)\n"
        "return packed.data + 1",
    ),
    ("script", "read", "return x + torch.ones(4, device=x.device) + torch.ones(4).to(x)"),
    ("script", "dict", "d = {'a': x, 'b': torch.ones(4)}\nreturn d['a'] + d['b'].type_as(x)"),
    (
        "script",
        "fork",
        "t = torch.ones(4)  # TSL402\nreturn torch.jit.wait(torch.jit.fork(self.fc, t)) + x",
    ),
    ("script", "state", "return self.rnn(x)[0]"),
    ("script", "attribute", "y = x.to(self.where)  # TSL401\nreturn self.fc(y)"),
    ("script", "training", "if self.training:\n    x = x + torch.ones(4)\nreturn x"),
    ("script", "guarded", "t = x.new_ones(4)\nif x.is_cuda:\n    t = t.cuda()\nreturn x + t"),
    (
        "script",
        "moved_if_needed",
        "t = torch.ones(4)\nif t.device != x.device:\n    t = t.to(x.device)\nreturn x + t",
    ),
    (
        "script",
        "loop",
        "t = x\nfor _ in range(x.shape[0]):\n    x = x + t\n    t = torch.ones(4)  # TSL402\n"
        "return x",
    ),
    (
        "script",
        "append",
        "rows = [x]\nif x.shape[0] > 1:\n    rows.append(torch.ones(1, 4))  # TSL402\n"
        "return torch.cat(rows)",
    ),
    (
        "export",
        "nested_graph",
        "t = torch.ones(4)  # TSL402\nwith torch.no_grad():\n    y = x + t\nreturn self.fc(y)",
    ),
]


@pytest.mark.parametrize(("target", "name", "body"), CASES, ids=[f"{c[0]}-{c[1]}" for c in CASES])
def test_the_marked_pins_are_found_and_do_harm(target, name, body, tmp_path):
    source = write_model(tmp_path, body, LAYERS)
    path = export(source, target)

    findings = audit(path).findings

    assert {(finding.span.line, finding.code) for finding in findings} == marked(source)
    assert all(f.span.path == source and f.targets == (target,) for f in findings)
    saved = Saved(path, path.name, target, whole_file(path), Example((torch.randn(3, 4),)))
    misplaced = run_elsewhere(saved, None)
    assert bool(misplaced) == bool(findings), misplaced


def test_a_pin_says_where_it_does_harm(tmp_path):
    source = write_model(tmp_path, EVERY_TARGET["factory"])
    (finding,) = audit(export(source)).findings
    assert "`ones` is pinned to cpu" in finding.message
    assert [related.span.line for related in finding.related] == [finding.span.line + 1]
    assert (finding.status, finding.severity) == ("suspected", "warning")


def test_the_original_file_is_not_needed(tmp_path):
    source = write_model(tmp_path, EVERY_TARGET["factory"])
    path, expected = export(source), marked(source)
    source.unlink()
    (finding,) = audit(path).findings
    assert finding.span.path == source
    assert {(finding.span.line, finding.code)} == expected


@pytest.mark.parametrize("name", ["type_as", "index"])
def test_a_pin_to_cuda_harms_even_where_one_to_the_cpu_does_not(name, tmp_path):
    path = as_if_traced_on_cuda(export(write_model(tmp_path, EVERY_TARGET[name])))
    (finding,) = audit(path).findings
    assert "pinned to cuda" in finding.message


@pytest.mark.parametrize("debug_info", [None, b"not a pickle", b"\x80\x02K\x01."])
def test_without_debug_information_the_archive_itself_is_named(debug_info, tmp_path):
    path = export(write_model(tmp_path, EVERY_TARGET["factory"]))
    path = rewritten(path, lambda name, data: debug_info if name.endswith("debug_pkl") else data)
    (finding,) = audit(path).findings
    assert (finding.span.path, finding.code) == (path, "TSL402")


def test_submodules_named_like_keywords_are_followed(tmp_path):
    layers = "self.parts = nn.ModuleDict({'from': nn.GRU(4, 4)})"
    source = write_model(tmp_path, "return self.parts['from'](x)[0]  # TSL404", layers)
    assert {(f.span.line, f.code) for f in audit(export(source)).findings} == marked(source)


def test_exported_methods_are_entry_points(tmp_path):
    source = write_model(tmp_path, "return x")
    method = "\n    @torch.jit.export\n    def encode(self, x):\n        return x.cpu()  # TSL401\n"
    source.write_text(source.read_text() + method)
    findings = audit(export(source, "script")).findings
    assert {(f.span.line, f.code) for f in findings} == marked(source)


@pytest.mark.parametrize("target", ["trace", "script"])
@pytest.mark.parametrize(
    ("layers", "shape", "noted"),
    [
        ("nn.Conv3d(1, 1, 1), nn.ReLU()", (1, 1, 2, 2, 2), True),
        ("nn.Conv3d(1, 1, 1), nn.BatchNorm3d(1), nn.ReLU(True)", (1, 1, 2, 2, 2), True),
        ("nn.Conv3d(1, 1, 1), nn.MaxPool3d(2), nn.ReLU()", (1, 1, 2, 2, 2), False),
        ("nn.ConvTranspose3d(1, 1, 1), nn.ReLU()", (1, 1, 2, 2, 2), False),
        ("nn.Conv2d(1, 1, 1), nn.ReLU()", (1, 1, 2, 2), False),
    ],
)
def test_conv3d_and_relu_get_a_note(target, layers, shape, noted, tmp_path):
    source = write_model(tmp_path, "return self.net(x)", f"self.net = nn.Sequential({layers})")
    findings = audit(export(source, target, shape)).findings
    assert [(f.code, f.severity) for f in findings] == [("TSL908", "note")] * noted


def test_source_and_archive_give_one_finding(folder):
    source = write_model(folder.path, EVERY_TARGET["factory"])
    assert len(folder.found(source.name, export(source).name)) == 1


def test_a_fixed_deployment_rules_out_pins_and_other_sizes(folder):
    body = "return (x + torch.ones(4)).reshape(3, 4)"
    command = (export(write_model(folder.path, body)).name, "--dynamic", "--input=float32[n=3,4]")
    assert [found[-6:] for found in folder.found(*command, "--fixed-device")] == ["TSL905"]
    assert [found[-6:] for found in folder.found(*command, "--fixed-shapes")] == ["TSL402"]
    assert folder.found(command[0], "--fixed-device") == []
