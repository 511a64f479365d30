import json
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import tomli

from tslint.core.settings import ModelSettings, Settings
from tslint.dynamic import check_models
from tslint.static import lint_files


def test_only_outermost_classes_run_and_only_their_files_are_imported(lab):
    lab.file("pack/__init__.py")
    lab.file("pack/layers.py", "SOUND")
    lab.file("pack/train.py", "open('trained', 'w')")
    lab.file(
        "pack/net.py",
        """
        from . import layers

        def stem():
            return layers.Sound()

        class Base(nn.Module):
            def forward(self, x):
                return x[: int(x.shape[0])]

        class Head(nn.Linear):
            pass

        class Net(Base):
            def __init__(self, head):
                super().__init__()
                self.body = nn.Sequential(stem(), head(4, 2))

            def forward(self, x):
                return self.body(x)

        def small():
            return Net(Head)
        """,
    )
    lab.file("other.py", "SOUND")
    results = lab.results(probes=4)
    assert {name: each.verdict for name, each in results.items()} == {
        "other.py:Sound": "ready",
        "pack/net.py:Net": "ready",
    }
    assert "built as Net(Head)" in results["pack/net.py:Net"].remarks
    assert not results["other.py:Sound"].named
    assert not (lab.folder / "trained").exists()


def test_the_parts_of_an_unchecked_model_are_tried_and_its_entry_can_be_used(lab):
    lab.file(
        "net.py",
        """
        FROZEN
        class Outer(nn.Module):
            def __init__(self, kind):
                super().__init__()
                self.inner = dict(frozen=Frozen)[kind]()

            def forward(self, x):
                return self.inner(x)
        """,
    )
    report = lab.run(probes=6)
    outer, inner = report.models
    assert (outer.verdict, inner.name, inner.verdict) == ("unchecked", "net.py:Frozen", "faulty")
    assert report.exit_code == 1
    (entry,) = tomli.loads(outer.settings_entry)["tool"]["tslint"]["models"]
    assert entry["model"] == "net.py:Outer(kind=16)"
    filled = ModelSettings(
        entry["model"].replace("16", "'frozen'"), lab.folder, tuple(entry["inputs"])
    )
    assert lab.run(filled, probes=6).models[0].verdict == "faulty"


def test_constructor_arguments_are_made_up(lab):
    lab.file(
        "net.py",
        """
        from dataclasses import dataclass

        @dataclass
        class Shape:
            d_model: int
            heads: int

        class Typed(nn.Module):
            def __init__(self, shape: Shape, hidden_sizes: list[int], dropout: float):
                super().__init__()
                self.layer = nn.TransformerEncoderLayer(
                    shape.d_model, shape.heads, hidden_sizes[0], dropout, batch_first=True
                )

            def forward(self, x):
                return self.layer(x)

        class Configured(nn.Module):
            def __init__(self, config):
                super().__init__()
                self.table = nn.Embedding(config.vocab_size, config["hidden_size"])

            def forward(self, ids):
                return self.table(ids)

        class Passing(nn.Conv2d):
            def __init__(self, *args, **kwargs):
                super().__init__(*args, **kwargs)

        class Unannotated(nn.Sequential):
            def __init__(self, plan, mode, norm):
                assert mode in ("fast", "exact")
                super().__init__(*(nn.Linear(each, each) for each in plan), norm(plan[0]))

        class Grouped(nn.Module):
            def __init__(self, channels):
                super().__init__()
                self.norm = nn.GroupNorm(32, channels)

            def forward(self, x):
                return self.norm(x)
        """,
    )
    results = lab.results(probes=2)
    assert [(each.verdict, each.reason) for each in results.values()] == [("ready", None)] * 5
    assert "with made-up arguments, as Grouped(channels=64)" in results["net.py:Grouped"].remarks[0]


def test_channels_of_a_model_with_no_layers_are_not_varied(lab):
    lab.file(
        "net.py",
        """
        class Scale(nn.Module):
            def forward(self, x):
                batch, steps, features = x.shape
                return x / int(features)
        """,
    )
    assert lab.results()["net.py:Scale"].verdict == "ready"


def test_entry_points_are_run_too(lab):
    lab.file(
        "net.py", "SOUND\n    def encode(self, x):\n        return self.conv(x) * int(x.shape[2])"
    )
    results = lab.results(entry_points=("encode",), probes=6)
    assert {name: each.verdict for name, each in results.items()} == {
        "net.py:Sound": "ready",
        "net.py:Sound.encode": "faulty",
    }


def test_a_notebook_gives_its_classes_without_running_its_training(lab):
    code = lab.file("cells.txt", "FROZEN\nopen('trained', 'w')").read_text()
    cell = {"cell_type": "code", "source": code, "metadata": {}, "outputs": []}
    notebook = lab.folder / "net.ipynb"
    notebook.write_text(json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4}))
    settings = Settings(lab.folder, cache=False, probes=6)
    (result,) = check_models(lint_files([notebook], settings), settings).models
    assert result.verdict == "faulty"
    assert not (lab.folder / "trained").exists()


def test_a_part_that_the_defaults_leave_out_is_named(lab):
    lab.file(
        "net.py",
        """
        FROZEN
        class Net(nn.Sequential):
            def __init__(self, fancy=False):
                super().__init__(Frozen() if fancy else nn.Linear(3, 2))
        """,
    )
    report = lab.run(probes=2)
    assert [each.name for each in report.models] == ["net.py:Net"]
    assert "in no model that ran: Frozen;" in report.remarks[-1]


@pytest.mark.parametrize(("body", "named"), [("x * 2", True), ("super().forward(x) * 2", False)])
def test_a_base_whose_forward_never_ran_is_named(lab, body, named):
    heir = f"class Net(Frozen):\n    def forward(self, x):\n        return {body}"
    lab.file("net.py", f"FROZEN\n{heir}")
    remarks = lab.run(probes=0).remarks
    assert any("in no model that ran: Frozen;" in remark for remark in remarks) == named


def test_a_given_input_goes_to_the_classes_that_take_it(lab):
    lab.file("net.py", "SOUND\nclass Flat(nn.Linear):\n    pass")
    results = lab.results(inputs=("float32[1,3,9,11]",), probes=0)
    assert results["net.py:Sound"].inputs == (("float32[1,3,9,11]",),)
    assert results["net.py:Flat"].inputs == (("float32[2,16]",),)


def test_finding_no_model_is_said(lab):
    lab.file("util.py", "def helper(): pass")
    assert "no model was run" in lab.run().remarks[-1]


@pytest.fixture
def server():
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}", requests
        running.shutdown()


def test_only_a_named_model_may_download(lab, server):
    url, requests = server
    lab.file(
        "net.py",
        f"""
        import subprocess, sys, urllib.request

        class Fetching(nn.Linear):
            def __init__(self):
                super().__init__(4, 2)
                urllib.request.build_opener(urllib.request.ProxyHandler({{}})).open("{url}/weights")

        class Shelling(nn.Linear):
            def __init__(self):
                super().__init__(4, 2)
                subprocess.run(["curl", "--noproxy", "*", "{url}/curl"])

        class Optional(nn.Linear):
            def __init__(self, pretrained=True):
                super().__init__(4, 2)
                assert not pretrained
        """,
    )
    results = lab.results(probes=2)
    assert "tried to download (127.0.0.1)" in results["net.py:Fetching"].reason
    assert "tried to download (curl" in results["net.py:Shelling"].reason
    assert results["net.py:Optional"].verdict == "ready"
    assert not requests
    assert lab.run(lab.model("net.py:Fetching"), probes=2).models[0].verdict == "ready"
    assert set(requests) == {"/weights"}


def test_a_config_is_known_by_its_use_and_an_unpassed_argument_is_named(lab):
    source = """
        class Net(nn.Module):
            def __init__(self, h):
                super().__init__()
                self.fc = nn.Linear(h.dim, h.classes)

            def forward(self, x, mask=None, top: int | None = None):
                return self.fc(x if mask is None else x * mask)[:, :top]
    """
    lab.file("net.py", source)
    (result,) = lab.results(probes=0).values()
    assert result.verdict == "ready"
    assert any(remark.startswith("`mask` stayed None") for remark in result.remarks)


def test_a_base_is_tried_where_its_subclass_cannot_be_built(lab):
    subclass = """
class Trained(Frozen):
    def __init__(self):
        super().__init__()
        self.load_state_dict(torch.load("missing.pt"))
"""
    lab.file("net.py", "FROZEN" + subclass)
    verdicts = {name: each.verdict for name, each in lab.results(probes=4).items()}
    assert verdicts == {"net.py:Trained": "unchecked", "net.py:Frozen": "faulty"}


def test_verdicts_are_shown_as_they_come_and_kept_after_ctrl_c(lab):
    loss = """
import time

class AHangingLoss(nn.Module):
    def forward(self, x):
        time.sleep(600)
"""
    lab.file("a.py", loss)
    lab.file("b.py", "FROZEN")
    command = [sys.executable, "-m", "tslint", "--dynamic", "-nj1", "--output-format=json"]
    with subprocess.Popen(
        [*command, "--probes=4"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as run:
        first = run.stderr.readline()
        run.send_signal(signal.SIGINT)
        report = json.loads(run.communicate()[0])

    assert first == "tslint: b.py:Frozen: faulty (trace)\n"
    assert run.returncode == 130
    verdicts = [(each["name"], each["verdict"], each["reason"]) for each in report["models"]]
    assert verdicts == [
        ("a.py:AHangingLoss", "unchecked", "the run was interrupted"),
        ("b.py:Frozen", "faulty", None),
    ]
    assert [each["status"] for each in report["findings"]] == ["confirmed"]
