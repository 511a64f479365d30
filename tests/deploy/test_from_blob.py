"""The C++ rule. `// BAD` marks a line that must be reported; nothing else may be."""

import pytest

from tslint.audit import cpp, lint_files
from tslint.core.report import Report
from tslint.core.settings import Settings

pytest.importorskip("tree_sitter_cpp")

V = "std::vector<float> v(8);\n"
BLOB = "torch::from_blob(v.data(), {8})"
BODIES = [
    # Returned
    f"{V}return {BLOB};  // BAD",
    f"{V}auto t = {BLOB};  // BAD\nreturn t;",
    f"{V}torch::Tensor t({BLOB});  // BAD\nauto u = t.view({{2, 4}});\nreturn std::move(u);",
    f"{V}return {BLOB}.to(device);  // BAD",
    f"{V}return {BLOB}.permute({{0}}).contiguous().div_(2);  // BAD",
    f"{V}auto t = {BLOB};  // BAD\nt = t.to(device);\nreturn t;",
    f"{V}auto t = {BLOB};  // BAD\nif (n) t = t.clone();\nreturn t;",
    f"{V}auto t = {BLOB};  // BAD\nt.clone();\nreturn {{t, n}};",
    f"{V}std::vector<c10::IValue> all;\nall.push_back({BLOB});  // BAD\nreturn all;",
    f"{V}float* p = v.data();\nreturn at::from_blob((void*)p, {{8}});  // BAD",
    f"{V}return torch::from_blob(static_cast<void*>(&v[0]), {{8}}, torch::kFloat);  // BAD",
    "std::vector<float> v(n);\nreturn torch::from_blob(v.data(), {n});  // BAD",
    "float a[4] = {};\nreturn torch::from_blob(a, {4});  // BAD",
    "float one = 1;\nreturn torch::from_blob(&one, {1});  // BAD",
    "std::array<float, 4> a;\nreturn torch::from_blob(a.data(), {4});  // BAD",
    "auto p = std::make_unique<float[]>(4);\nreturn torch::from_blob(p.get(), {4});  // BAD",
    "return torch::from_blob(copy.data(), {4});  // BAD",
    "cv::Mat m = cv::imread(name);\nreturn torch::from_blob(m.data, {4});  // BAD",
    "cv::Mat m;\ncv::resize(frame, m, {});\nreturn torch::from_blob(m.ptr<float>(), {4});  // BAD",
    "cv::Mat m(2, 2, CV_32F);\nreturn torch::from_blob(m.data, {4});  // BAD",
    # Stored, or used after the block
    f"{V}cache_ = {BLOB};  // BAD",
    f"{V}this->cache = {BLOB};  // BAD",
    f"{V}out = {BLOB};  // BAD",
    f"{V}batch.push_back({BLOB});  // BAD",
    f"{V}static auto t = {BLOB};  // BAD",
    f"torch::Tensor t;\n{{\n{V}t = {BLOB};  // BAD\n}}\nuse(t);",
    f"std::vector<at::Tensor> all;\nfor (;;) {{\n{V}all.push_back({BLOB});  // BAD\n}}\nuse(all);",
    f"auto make = [] {{\n{V}return {BLOB};  // BAD\n}};",
    # Copied, owned, or used in time
    f"{V}return {BLOB}.clone();",
    f"{V}return {BLOB}.to(device).clone();",
    f"{V}return {BLOB}.to(torch::kCUDA);",
    f"{V}return {BLOB}.to(device, /*non_blocking=*/false, /*copy=*/true);",
    f"{V}return torch::from_blob(v.data(), {{8}}, torch::kByte).to(torch::kFloat);",
    f"{V}return {BLOB} * 2;",
    f"{V}return {BLOB}.div(255);",
    f"{V}auto t = {BLOB};\nt = t.clone();\nreturn t;",
    f"{V}auto t = {BLOB};\nreturn module.forward({{t}}).toTensor();",
    f"{V}std::vector<c10::IValue> all;\nall.push_back({BLOB});\nreturn module.forward(all);",
    f"{V}auto t = {BLOB};\nreturn t.size(0);",
    f"{V}cache_ = {BLOB};\ncache_ = cache_.clone();",
    f"{V}out[0] = {BLOB};",
    f"{V}out.copy_({BLOB});",
    f"{V}auto wrap = [&] {{ return {BLOB}; }};\nuse(wrap());",
    f"{V}auto t = {BLOB};\n{{ auto t = other();\nreturn t; }}",
    f"torch::Tensor t;\n{{\n{V}t = {BLOB};\nuse(t);\n}}",
    f"torch::Tensor t;\n{V}{{\nt = {BLOB};\n}}\nuse(t);",
    f"std::vector<at::Tensor> all;\n{{\n{V}all.push_back({BLOB});\nall.clear();\n}}\nuse(all);",
    f"{V}return torch::from_blob(v.data(), {{8}}, [keep = std::move(v)](void*) {{}});",
    f"{V}auto drop = [](void*) {{}};\nreturn torch::from_blob(v.data(), {{8}}, drop, options);",
    f"static {V}return {BLOB};",
    "return torch::from_blob(shared.data(), {4});",
    "return torch::from_blob(member_.data(), {4});",
    "return torch::from_blob(raw, {4});",
    "return torch::from_blob(frame.data, {4});",
    "float* p = new float[4];\nreturn torch::from_blob(p, {4});",
    "float* p = p + 1;\nreturn torch::from_blob(p, {4});",
    f"{V}float* p = v.data();\np = raw;\nreturn torch::from_blob(p, {{4}});",
    f"{V}auto t = {BLOB};\nkept_ = std::move(v);\nreturn t;",
    "std::vector<float*> rows = get();\nreturn torch::from_blob(rows.at(0), {4});",
    "auto& v = shared;\nreturn torch::from_blob(v.data(), {4});",
    "std::span<float> v = shared;\nreturn torch::from_blob(v.data(), {4});",
    "cv::Mat m = frame;\nreturn torch::from_blob(m.data, {4});",
    "cv::Mat m(2, 2, CV_32F, raw);\nreturn torch::from_blob(m.data, {4});",
    f"{V}return other::from_blob(v.data(), {{8}});",
    f'{V}// return {BLOB};\nreturn "{BLOB}";',
]
SIGNATURE = (
    "auto Server::prepare(int n, std::vector<float> copy, std::vector<float>& shared, float raw[],"
    " cv::Mat frame, torch::Tensor& out, std::vector<torch::Tensor>& batch)"
)


def lint(tmp_path, data):
    path = tmp_path / "serve.cpp"
    path.write_bytes(data)
    return lint_files([], [path], [], Settings(tmp_path), Report())


@pytest.mark.parametrize("body", BODIES, ids=range(len(BODIES)))
def test_exactly_the_marked_lines(body, tmp_path):
    text = f"namespace app {{\n{SIGNATURE} {{\n{body}\n}}\n}}\n"
    expected = [n for n, line in enumerate(text.splitlines(), start=1) if "// BAD" in line]
    assert [finding.span.line for finding in lint(tmp_path, text.encode()).findings] == expected


def test_the_finding_tells_the_story(tmp_path):
    text = f"auto f() {{\n{V}/* é */ auto t = {BLOB};\nreturn t;\n}}"
    report = lint(tmp_path, text.encode())
    (finding,) = report.findings
    assert (finding.code, finding.span.column, report.files) == ("TSL921", 18, 1)
    assert finding.message == "this tensor borrows the local `v`, and is returned"
    assert [related.span.line for related in finding.related] == [2, 4]


def test_other_encodings_and_unknown_macros_do_not_hide_it(tmp_path):
    text = f"// caf\xe9\nBEGIN_API(\n;\nauto f() {{\n{V}return {BLOB};\n}}"
    assert [finding.span.line for finding in lint(tmp_path, text.encode("latin-1")).findings] == [6]


def test_without_the_extra_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(cpp, "find_spec", lambda name: None)
    report = lint(tmp_path, b"int main() {}")
    assert "pip install tree-sitter tree-sitter-cpp" in report.errors[0]
    assert (report.exit_code, report.files) == (2, 0)
