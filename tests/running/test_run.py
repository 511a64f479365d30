import sys
import warnings

import pytest

from tslint.core.errors import UsageError

X = "x = torch.randn(2, 3, 8, 8)"


def verdicts(report):
    assert not report.errors
    return {(each.name, each.target): each.verdict for each in report.models}


def test_traces_and_scripts_are_taken_with_their_inputs(lab):
    lab.file(
        "tools/export.py",
        f"""
        import sys
        from torch.jit import trace
        SOUND
        FROZEN
        LIMIT = 2
        @torch.jit.script
        class Box:
            def __init__(self, x: torch.Tensor):
                self.x = x
        @torch.jit.script
        def unbox(x):
            return Box(x).x
        def double(x):
            return x * 2
        if __name__ == "__main__":
            assert sys.argv[1:] == ["--size", "a b"]
            {X}
            trace(Frozen().eval(), x)
            torch.jit.trace(Frozen().eval(), example_kwarg_inputs={{"x": x[..., :5]}})
            torch.jit.trace_module(Sound().eval(), {{"forward": x}})
            torch.jit.script(Sound().eval())(torch.ones(1, 3, 11, 13))
            trace(double, (x,))
        """,
    )
    report = lab.run(run="python tools/export.py --size 'a b'", probes=6)
    assert verdicts(report) == {
        ("tools/export.py:Frozen", "trace"): "faulty",
        ("tools/export.py:Frozen#2", "trace"): "faulty",
        ("tools/export.py:Sound", "trace"): "ready",
        ("tools/export.py:Sound#2", "script"): "ready",
        ("tools/export.py:double", "trace"): "ready",
    }
    assert report.models[1].inputs[0] == ("x=float32[2,3,8,5]",)
    assert report.models[3].inputs[0] == ("float32[1,3,11,13]",)
    (finding,) = (each for each in report.findings if each.status == "confirmed")
    assert "int(x.shape[3])" in finding.span.path.read_text().splitlines()[finding.span.line - 1]


@pytest.mark.parametrize("has_fork", [True, False])
def test_a_model_is_checked_in_the_state_it_was_in(lab, has_fork):
    lab.file(
        "export.py",
        f"""
        EXPORTING = False
        class Net(nn.Module):
            fast = False
            def forward(self, x):
                return x / int(x.shape[3]) if self.fast or self.training or EXPORTING else x + 1
        {"" if has_fork else "import os; del os.fork"}
        {X}
        net = Net()
        torch.jit.trace(net, x)
        torch.jit.trace(net.eval(), x)
        EXPORTING = True
        torch.jit.trace(net, x)
        EXPORTING, net.fast = False, True
        torch.jit.trace(net, x)
        net.fast = False
        """,
    )
    report = lab.run(run="export.py", probes=6)
    assert list(verdicts(report).values()) == ["faulty", "ready", "faulty", "faulty"]


def test_a_forgotten_eval_is_one_finding_at_the_export(lab):
    path = lab.file(
        "export.py",
        f"""
        SOUND
        class Net(Sound):
            def __init__(self):
                super().__init__()
                self.norm, self.drop = nn.BatchNorm2d(3), nn.Dropout()
            def forward(self, x):
                return self.drop(self.norm(x))
        {X}
        torch.jit.trace(Sound(), x)
        torch.jit.trace(Net(), x, check_trace=False)
        """,
    )
    report = lab.run(run="export.py", probes=4)
    assert list(verdicts(report).values()) == ["ready", "faulty"]
    (finding,) = (each for each in report.findings if each.fails_run)
    assert (finding.code, finding.status) == ("TSL504", "confirmed")
    assert finding.span.line == len(path.read_text().splitlines())


@pytest.mark.parametrize("handling", ["print('skipped')", "raise"])
def test_an_exporters_error_is_a_finding(lab, handling):
    lab.file(
        "export.py",
        f"""
        class Net(nn.Module):
            def forward(self, x):
                return x + 1, None
        try:
            torch.jit.trace(Net().eval(), torch.ones(2))
        except Exception:
            {handling}
        """,
    )
    report = lab.run(run="export.py", probes=2)
    assert verdicts(report) == {("export.py:Net", "trace"): "faulty"}
    assert any("stopped early" in remark for remark in report.remarks) == (handling == "raise")


def test_export_and_onnx_keep_the_scripts_dynamic_axes(lab):
    pytest.importorskip("onnxruntime")
    lab.file(
        "export.py",
        f"""
        FROZEN
        {X}
        net = Frozen().eval()
        shapes = {{"x": {{0: torch.export.Dim("n")}}}}
        program = torch.export.export(net, (x,), dynamic_shapes=shapes)
        torch.export.save(program, "net.pt2")
        axes = {{"image": {{3: "width"}}}}
        torch.onnx.export(net, x, "n.onnx", dynamo=False, input_names=["image"], dynamic_axes=axes)
        """,
    )
    assert verdicts(lab.run(run="export.py", probes=4, device="cuda")) == {
        ("export.py:Frozen", "export"): "ready",
        ("export.py:Frozen", "onnx"): "faulty",
    }


def test_a_save_after_optimising_is_confirmed_at_the_save(lab):
    lab.file(
        "pack/export.py",
        f"""
        SOUND
        {X}
        frozen = torch.jit.freeze(torch.jit.trace(Sound().eval(), x))
        torch.jit.optimize_for_inference(frozen).save("net.pt")
        """,
    )
    report = lab.run(run="-m pack.export", probes=2)
    assert verdicts(report) == {("pack.export:Sound", "trace"): "faulty"}
    (finding,) = (each for each in report.findings if each.fails_run)
    assert (finding.kind, finding.status) == ("deploy", "confirmed")
    assert ".save(" in finding.span.path.read_text().splitlines()[finding.span.line - 1]
    assert (lab.folder / "net.pt").exists()


@pytest.mark.parametrize(
    ("ending", "words", "models"),
    [
        ("pass", "gave no model", []),
        ("raise SystemExit(2)", "sys.exit(2)", []),
        ("torch.jit.trace(Sound(), x); 1 / 0", "ZeroDivisionError", ["ready"]),
        ("torch.jit.trace(Sound(), x); import os; os.abort()", "SIGABRT", ["unchecked"]),
    ],
)
def test_a_script_that_fails_is_no_pass(lab, ending, words, models):
    lab.file("export.py", f"SOUND\n{X}\n{ending}")
    report = lab.run(run="export.py", probes=2)
    assert report.exit_code == 2
    assert words in report.errors[0]
    assert [each.verdict for each in report.models] == models


@pytest.mark.parametrize(
    ("command", "words"),
    [("gone.py", "no script"), ("a.py 'b", "quot"), ("python", "needs a script")],
)
def test_bad_commands(lab, command, words):
    with pytest.raises(UsageError, match=words):
        lab.run(run=command)


def test_warnings_and_bare_layers_point_at_the_script(lab, capfd, monkeypatch):
    def show(message, category, filename, line, *_):
        print(f"{filename}:{line}: {category.__name__}", file=sys.stderr)

    monkeypatch.setattr(warnings, "showwarning", show)  # pytest's own would keep them in the child.
    source = """
        import warnings
        warnings.simplefilter("default")
        torch.jit.trace(nn.GRU(4, 4).eval(), torch.ones(3, 2, 4))
        torch.jit.trace(lambda x: x + x.sum().item() * 0, torch.ones(2))
    """
    lab.file("export.py", source)
    report = lab.run(run="export.py", probes=0)
    pins = [(f.span.path.name, f.span.line) for f in report.findings if f.code == "TSL404"]
    assert pins == [("export.py", 6)]
    assert "export.py:7: TracerWarning" in capfd.readouterr().err
