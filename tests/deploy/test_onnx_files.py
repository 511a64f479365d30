"""`tslint model.onnx`, on graphs written in ONNX's own text form and checked in ONNX Runtime."""

import os
import subprocess
import sys

import pytest

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

import numpy as np  # noqa: E402

from tslint.audit.onnx.findings import audit_here  # noqa: E402
from tslint.core.settings import DimBounds, Settings  # noqa: E402
from tslint.dynamic.files.alone.onnx import run_onnx_file  # noqa: E402

RANGES = "pkg.torch.export.ExportedProgram.range_constraints"
HEAD = '<ir_version: 10, opset_import: ["": 20, "local": 1, "acme": 1]>\n'


def graph(body, inputs="float[n, 4] x", output="float[?, ?] y", after=""):
    model = onnx.parser.parse_model(f"{HEAD}g ({inputs}) => ({output}) {{ {body} }}\n{after}")
    for number, node in enumerate(model.graph.node):
        node.name = f"node_{number}"
    return model


def ints(*values):
    return f"Constant<value = int64[{len(values)}] {{{', '.join(map(str, values))}}}>()"


def save(folder, model, name="model.onnx"):
    return folder.write(name, model.SerializeToString())


def codes(path):
    return [each.code for each in audit_here(path).findings if each.fails_run]


def takes(path, *shape):
    try:
        onnxruntime.InferenceSession(path).run(None, {"x": np.ones(shape, "float32")})
    except Exception:
        return False
    return True


FIXED = "s = " + ints(3, 4) + " y = Reshape(x, s)"
ROWS = "c = Constant<value = float[3, 1] {1, 2, 3}>() "
FUNCTION = f'<domain: "local", opset_import: ["": 20]> f (x) => (y) {{ {FIXED} }}'
BRANCHES = (
    f"y = If<then_branch = t () => (float[?, ?] a) {{ {FIXED.replace('y =', 'a =')} }}, "
    "else_branch = e () => (float[?, ?] b) { b = Relu(x) }>(go)"
)
TIED = {
    "reshape": graph(FIXED),
    "leading": graph(f"s = {ints(3, -1)} y = Reshape(x, s)"),
    "broadcast": graph(ROWS + "r = Relu(x) y = Mul(c, r)"),
    "concat": graph(ROWS + "y = Concat<axis = 1>(x, c)"),
    "split": graph(f"s = {ints(1, 2)} y, z = Split(x, s)"),
    "function": graph("y = local.f(x)", after=FUNCTION),
    "branch": graph("m = ReduceMax<keepdims = 0>(x) go = Cast<to = 9>(m) " + BRANCHES),
}
FREE = {
    "rest": graph(f"s = {ints(-1, 2)} y = Reshape(x, s)"),
    "copied": graph(f"s = {ints(0, 4)} y = Reshape(x, s)"),
    "moved": graph(f"s = {ints(4, -1)} y = Reshape(x, s)"),
    "appended": graph("c = Constant<value = float[1, 4] {1, 2, 3, 4}>() y = Concat<axis=0>(x, c)"),
    "sliced": graph(f"{ROWS} a = {ints(0)} b = {ints(3)} h = Slice(x, a, b) y = Add(h, c)"),
    "tested": graph(
        f"n = Size(x) k = Constant<value = int64 {{12}}>() go = Equal(n, k) {BRANCHES}"
    ),
}


@pytest.mark.parametrize("name", [*TIED, *FREE])
def test_a_constant_is_reported_where_the_runtime_refuses_another_size(folder, name):
    path = save(folder, (TIED | FREE)[name])
    assert takes(path, 3, 4)
    assert takes(path, 5, 4) == (name in FREE)
    assert codes(path) == ["TSL923"] * (name in TIED)


def test_a_size_is_followed_through_pooling_and_reported_once(folder):
    body = f"p = MaxPool<kernel_shape = [2]>(x) s = {ints(1, 7)} y = Reshape(p, s)"
    assert codes(save(folder, graph(body, "float[1, 1, t] x"))) == ["TSL923"]
    twice = f"{ROWS} a = Add(x, c) b = Concat<axis = 1>(a, x) y = Relu(b)"
    assert codes(save(folder, graph(twice))) == ["TSL923"]
    assert codes(save(folder, graph(f"{ROWS} unused = Add(x, c) y = Relu(x)"))) == []


@pytest.mark.parametrize(
    ("axes", "recorded", "severity", "words"),
    [
        ("s1, s2", "{s1: VR[0, int_oo], s2: VR[2, int_oo], u0: VR[3, 3]}", None, ""),
        ("s1, s2", "{s1: VR[0, int_oo], s2: VR[6, 6]}", "warning", "axis 1 of `x`"),
        ("b, t", "{s9: VR[0, int_oo], s2: VR[6, 6]}", "warning", "(`t`)"),
        ("s1, 4", "{s1: VR[0, 7]}", "note", "from 1 to 7"),
        ("s1, 4", "{s1: VR[8, int_oo]}", "note", "from 8 up"),
        ("b, 4", "{s1: VR[0, 64]}", "note", "from 1 to 64"),
        ("3, 4", "{s1: VR[3, 3]}", None, ""),
    ],
)
def test_recorded_ranges(folder, axes, recorded, severity, words):
    model = graph("y = Relu(x)", f"float[{axes}] x")
    model.graph.metadata_props.add(key=RANGES, value=recorded)
    found = audit_here(save(folder, model)).findings
    assert [(f.code, f.severity) for f in found] == [("TSL922", severity)] * bool(severity)
    assert all(words in each.message for each in found)


@pytest.mark.parametrize(
    ("lines", "recorded", "is_branch"),
    [
        ("if x.shape[0] > 7: x = x * 2", "0, 7", True),
        ("n, _ = x.size(); x = x * 2 if n < self.least else x", "8, int_oo", True),
        ("if x.shape[1] > 3: x = x * 2", "0, 7", False),
        ("if x.shape[0] > 7: raise ValueError", "0, 7", False),
        ("if self.depth > 7: x = x * 2", "0, 7", False),
    ],
)
def test_a_bound_is_a_warning_only_where_the_source_branches(folder, lines, recorded, is_branch):
    source = folder.write("net.py", f"def forward(self, x):\n    {lines}\n    return x.relu()\n")
    model = graph("y = Relu(x)", "float[s1, 4] x")
    model.graph.metadata_props.add(key=RANGES, value=f"{{s1: VR[{recorded}]}}")
    stack = f'File "{source}", line 3, in forward\n    return x.relu()'
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.stack_trace", value=stack)
    (found,) = (f for f in audit_here(save(folder, model)).findings if f.code == "TSL922")
    wanted = ("warning", "net.py", 2) if is_branch else ("note", "model.onnx", 1)
    assert (found.severity, found.span.path.name, found.span.line) == wanted


def with_external(location, **more):
    model = graph("y = MatMul(x, w)")
    weight = model.graph.initializer.add(name="w", data_type=1, dims=[4, 4], data_location=1)
    for key, value in {"location": location, **more}.items():
        weight.external_data.add(key=key, value=str(value))
    return model


@pytest.mark.parametrize(
    ("location", "more", "words"),
    [
        ("w.bin", {}, None),
        ("inner.bin", {"offset": 0, "length": 64}, None),
        ("gone.bin", {}, "is missing"),
        ("w.bin", {"offset": 8}, "64 of 72 bytes"),
        ("w.bin", {"length": "many"}, "does not fit"),
        ("long.bin", {"length": 128}, "does not fit"),
        (".", {}, "not a regular file"),
        ("../out.bin", {}, "outside"),
        ("C:\\out.bin", {}, "outside"),
        ("/out.bin", {}, "outside"),
        ("outer.bin", {}, "link out of"),
        ("up/out.bin", {}, "link out of"),
    ],
)
def test_external_data(folder, location, more, words):
    folder.write("out.bin", bytes(64))
    folder.write("ship/long.bin", bytes(128))
    home = folder.write("ship/w.bin", bytes(64)).parent
    for name, target in {"inner.bin": "w.bin", "outer.bin": "../out.bin", "up": ".."}.items():
        (home / name).symlink_to(target)
    path = save(folder, with_external(location, **more), "ship/model.onnx")
    found = audit_here(path).findings
    assert [(f.code, words in f.message) for f in found] == [("TSL924", True)] * bool(words)
    if words:
        (result,) = run_onnx_file(path, Settings(folder.path)).models
        assert (result.verdict, result.inputs) == ("faulty", ())


def test_a_model_and_its_data_may_both_be_links_into_a_cache(folder):
    folder.write("snapshot/notes")
    save(folder, with_external("w.bin"), "blobs/1")
    folder.write("blobs/2", bytes(64))
    (folder.path / "snapshot/model.onnx").symlink_to("../blobs/1")
    (folder.path / "snapshot/w.bin").symlink_to("../blobs/2")
    assert folder.found("snapshot/model.onnx") == []


def test_external_data_in_a_subgraph_is_found(folder):
    branches = "then_branch = t () => (a) {a = Relu(w)}, else_branch = e () => (b) {b = Relu(x)}"
    model = graph(f"y = If<{branches}>(go)", "float[4, 4] x, bool go")
    model.graph.node[0].attribute[0].g.initializer.extend(with_external("w.bin").graph.initializer)
    assert codes(save(folder, model)) == ["TSL924"]


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (graph("y = Erf(x)", "double[2, 2] x", "double[2, 2] y"), "`Erf` on float64"),
        (graph("y = acme.Gain(x)"), "`acme::Gain`"),
        (graph("y = Add(x, z)"), "'z'"),
        (graph("y = Mish(x)"), None),
        (graph("y = Erf(x)", "float16[2, 2] x", "float16[2, 2] y"), None),
    ],
)
def test_what_the_runtime_cannot_load(folder, model, words):
    found = audit_here(save(folder, model)).findings
    assert [(f.code, words in f.message) for f in found] == [("TSL925", True)] * bool(words)


def in_opset(opset, body, inputs):
    head = f'<ir_version: 10, opset_import: ["": {opset}]>'
    model = onnx.parser.parse_model(f"{head} g ({inputs}) => (y) {{ {body} }}")
    return onnx.shape_inference.infer_shapes(model)


@pytest.mark.parametrize(
    ("opset", "body", "dtype", "cured_opset", "cured_dtype"),
    [
        (6, "y = Add<broadcast = 1>(x, x)", "float", 7, "float"),
        (6, "y = Mul(x, x)", "double", 7, "double"),
        (6, "a = Add(x, x) y = Add(a, x)", "float", 7, "float"),
        (13, "y = Relu(x)", "bfloat16", 13, "float"),
        (20, "y = Erf(x)", "double", 20, "float"),
        (22, "y = GlobalLpPool(x)", "float", 21, "float"),
        (22, "y = GlobalLpPool(x)", "double", 21, "float"),
    ],
)
def test_the_advice_for_a_missing_kernel_is_what_loads(
    folder, opset, body, dtype, cured_opset, cured_dtype
):
    faulty = save(folder, in_opset(opset, body, f"{dtype}[1, 2, 3] x"))
    (found,) = audit_here(faulty).findings
    assert ("float32" in found.help) == (cured_dtype != dtype)
    assert (f"with opset {cured_opset}" in found.help) == (cured_opset != opset)
    assert (f"in opset {opset}" in found.message) == (cured_opset != opset)
    cast = in_opset(opset, body, f"{cured_dtype}[1, 2, 3] x")
    cured = onnx.version_converter.convert_version(cast, cured_opset)
    onnxruntime.InferenceSession(save(folder, cured))


@pytest.mark.parametrize(
    ("data", "fits"),
    [
        ({"raw_data": bytes(4 * 8192)}, True),
        ({"raw_data": bytes(100)}, False),
        ({"raw_data": bytes(4 * 8193)}, False),
        ({"float_data": [0] * 8192}, True),
        ({"float_data": [0] * 100}, False),
    ],
)
def test_a_weights_data_must_fit_its_shape(folder, data, fits):
    model = graph("y = MatMul(x, w)")
    model.graph.initializer.add(name="w", data_type=1, dims=[4, 2048], **data)
    path = save(folder, model)
    assert takes(path, 3, 4) == fits
    assert codes(path) == ["TSL925"] * (not fits)


def test_a_sparse_weight_that_is_listed_as_an_input_is_not_asked_for(folder):
    model = graph("y = MatMul(x, w)", "float[n, 4] x, float[4, 4] w")
    values = onnx.numpy_helper.from_array(np.float32([1]), "w")
    places = onnx.numpy_helper.from_array(np.int64([5]))
    model.graph.sparse_initializer.add(values=values, indices=places, dims=[4, 4])
    path = save(folder, model)
    assert takes(path, 3, 4)
    assert audit_here(path).remarks == ("model.onnx takes `x=float32[n,4]`",)


def test_the_fields_of_a_file_may_come_in_any_order(folder):
    model = graph("y = Relu(x)")
    model.ClearField("ir_version")
    data = model.SerializeToString() + onnx.ModelProto(ir_version=10).SerializeToString()
    path = folder.write("model.onnx", data)
    assert takes(path, 3, 4) and codes(path) == []
    (found,) = audit_here(folder.write("model.onnx", ": a text")).findings
    assert found.message == "model.onnx is not an ONNX model"


def test_a_file_in_the_runtimes_own_format_is_not_taken_for_a_script(folder):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = "mobile.ort"
    onnxruntime.InferenceSession(save(folder, FREE["rest"]), options)
    outcome = folder.run("mobile.ort")
    assert outcome.code == 2 and "name the .onnx file" in outcome.err


@pytest.mark.parametrize("body", ["y = Reshape(x, s)", "c = Cast<to = 1>(s) y = Add(x, c)"])
def test_a_shape_cannot_be_external_data(folder, body):
    model, path = graph(body), folder.path / "model.onnx"
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.int64([-1]), "s"))
    model.graph.output[0].type.tensor_type.ClearField("shape")
    onnx.save(model, path, save_as_external_data=True, size_threshold=0)
    assert takes(path, 3, 4) == ("Add" in body)
    assert codes(path) == ["TSL925"] * ("Reshape" in body)


def test_a_node_is_reported_at_its_original_line(folder):
    source = folder.model("net.py", "return x.reshape(3, 4)")
    model = graph(FIXED)
    stack = f'File "{source}", line 7, in forward\n    return x.reshape(3, 4)'
    model.graph.node[1].metadata_props.add(key="pkg.torch.onnx.stack_trace", value=stack)
    save(folder, model)
    report = folder.json("model.onnx")
    found = [(f["path"], f["line"], f["code"]) for f in report["findings"]]
    assert found == [("model.onnx", 1, "TSL926"), ("net.py", 7, "TSL923")]


def test_every_cut_and_foreign_files_are_refused(folder):
    whole = graph(FIXED).SerializeToString()
    opsets = len(onnx.ModelProto(opset_import=graph(FIXED).opset_import).SerializeToString())
    cuts = [whole[:end] for end in range(len(whole) - opsets + 1)]
    for data in (*cuts, b"PK\3\4", b"<html>", b"version https://git-lfs", b"\x08" * 999, b"text"):
        assert codes(folder.write("model.onnx", data)) == ["TSL900"], data


def test_a_name_that_is_not_text_is_no_internal_error(folder):
    data = graph(FIXED.replace("s", "shape", 1).replace(", s)", ", shape)")).SerializeToString()
    assert "TSL923" in codes(folder.write("model.onnx", data.replace(b"\5shape", b"\5sh\xffpe")))


def ran(folder, model, **settings):
    path = save(folder, model)
    report = run_onnx_file(path, Settings(folder.path, **settings))
    (result,) = report.models
    assert result.verdict != "ready"
    ran = result.only_ran and result.verdict == "unchecked"
    assert (report.exit_code == 0) == ran
    return "ran" if ran else result.verdict, [(f.code, f.severity) for f in report.findings]


def test_running_at_several_sizes(folder):
    assert ran(folder, FREE["rest"]) == ("ran", [])
    assert ran(folder, TIED["concat"]) == ("faulty", [("TSL923", "error")])
    halves = graph(f"s = {ints(-1, 8)} y = Reshape(x, s)")
    assert ran(folder, halves) == ("ran", [("TSL905", "note")])
    assert ran(folder, halves, dims={"n": DimBounds(step=2)}) == ("ran", [])
    assert ran(folder, halves, dims={"n": DimBounds(max=9)}) == ("faulty", [("TSL905", "error")])
    linked = graph("y = Concat<axis = 1>(x, z)", "float[n, 4] x, float[m, 4] z")
    assert ran(folder, linked) == ("ran", [("TSL905", "note")] * 2)
    assert ran(folder, graph("y = Relu(x)", "float[] x", "float[] y")) == ("unchecked", [])


def test_the_sizes_that_a_file_took_are_its_range(folder):
    def sizes(model):
        report = run_onnx_file(save(folder, model), Settings(folder.path))
        (dim,) = report.models[0].valid_for.dims
        return dim.min, dim.max, dim.step, dim.largest_tried

    bounded = graph("y = Relu(x)", "float[s1, 4] x")
    bounded.graph.metadata_props.add(key=RANGES, value="{s1: VR[0, 64]}")
    assert sizes(FREE["rest"]) == (1, None, 1, 4)
    assert sizes(bounded) == (1, 64, 1, 4)
    assert sizes(TIED["concat"]) == (3, 3, 1, 3)
    assert sizes(graph(f"s = {ints(-1, 8)} y = Reshape(x, s)")) == (2, None, 2, 4)


@pytest.mark.parametrize(
    ("axes", "names"),
    [
        (["?", "?", "?"], ["x[0]", "x[1]", "x[2]"]),
        (["batch-size", "dim-1", "dim-2"], ["batch_size", "dim_1", "dim_2"]),
        (["n", "t", "t-n"], ["n", "t"]),
        (["n", "n", "n"], ["n"]),
    ],
)
def test_axes_are_read_as_their_writer_meant_them(folder, axes, names):
    model = graph("y = Concat<axis = 2>(x, x)", "float[a, b, c] x", "float[?, ?, ?] y")
    if names == ["n"]:  # It takes no size that a batch would be tried at.
        body = f"i = {ints(4)} y = Gather<axis = 2>(x, i)"
        model = graph(body, "float[a, b, c] x", "float[?, ?, ?] y")
    for dim, axis in zip(model.graph.input[0].type.tensor_type.shape.dim, axes, strict=True):
        dim.dim_param = axis
    (result,) = run_onnx_file(save(folder, model), Settings(folder.path)).models
    assert [dim.name for dim in result.valid_for.dims] == names
    assert result.only_ran


def test_an_output_that_stops_following_its_axis_is_a_fault(folder):
    body = f"s = {ints(2, -1)} f = Flatten<axis = 0>(x) y = Reshape(f, s)"
    model = graph(body, output="float[n, ?] y")
    assert ran(folder, model) == ("faulty", [("TSL905", "error")])


def test_the_command_audits_and_runs_a_file_without_torch(folder):
    folder.write("blocked/torch.py", "raise SystemExit('torch was imported')")
    save(folder, TIED["reshape"])
    save(folder, FREE["rest"], "sound.onnx")
    flags = ["model.onnx", "sound.onnx", "--dynamic", "--input", "float32[rows=3,4]"]
    paths = os.pathsep.join([str(folder.path / "blocked"), *sys.path])
    done = subprocess.run(
        [sys.executable, "-m", "tslint", *flags],
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done
    assert "error[TSL923]" in done.stdout
    assert "1 faulty, 1 unchecked" in done.stdout
