"""A file that is no model, or that means harm, gets a message and does nothing."""

import os
import pickle
import struct
import subprocess
import sys
import zipfile

import pytest
import torch
from archives import export, rewritten, write_model
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tslint.audit import is_runnable
from tslint.audit.archive import walk
from tslint.audit.findings import audit

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    body = "t = torch.ones(4)\nreturn self.fc(x + t)"
    targets = ("trace", "script", "export")
    return {t: export(write_model(tmp_path_factory.mktemp(t), body), t) for t in targets}


def refusal(path):
    (finding,) = audit(path).findings
    assert (finding.code, finding.severity, finding.span.path) == ("TSL900", "error", path)
    assert not is_runnable(path)
    return f"{finding.message}: {finding.help}"


def with_member(path, suffix, data):
    return rewritten(path, lambda name, old: data if name.endswith(suffix) else old)


@pytest.mark.parametrize("zipped", [True, False])
def test_weights_only(zipped, tmp_path):
    weights = torch.nn.Linear(2, 2).state_dict()
    torch.save(weights, tmp_path / "w.pt", _use_new_zipfile_serialization=zipped)
    assert "checkpoint of weights" in refusal(tmp_path / "w.pt")


@pytest.mark.parametrize("target", ["trace", "export"])
def test_truncated(target, archives, tmp_path):
    data = archives[target].read_bytes()
    (tmp_path / "cut.pt").write_bytes(data[: len(data) // 2])
    assert "is truncated" in refusal(tmp_path / "cut.pt")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"hello", "not a PyTorch archive"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"PK\x05\x06" + bytes(18), "zip file, but not a PyTorch archive"),
    ],
)
def test_other_files(data, words, tmp_path):
    (tmp_path / "model.pt").write_bytes(data)
    assert words in refusal(tmp_path / "model.pt")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "model.pt")
    assert "not a regular file" in refusal(tmp_path / "model.pt")


def test_zip_bomb(archives):
    bomb = with_member(archives["trace"], "data.pkl", bytes(80 << 20))
    assert "zip bomb" in refusal(bomb)


def test_a_member_that_lies_about_its_size_is_not_inflated(archives):
    path = with_member(archives["trace"], "data.pkl", bytes(8 << 20))
    path.write_bytes(path.read_bytes().replace(struct.pack("<I", 8 << 20), struct.pack("<I", 9)))
    assert "is damaged" in refusal(path)


def test_compression_with_no_bound_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.pt2", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("model/models/model.json", "{}")
    assert "compression" in refusal(tmp_path / "model.pt2")


def test_a_missing_tensor(archives):
    assert "'data/0' is missing" in refusal(with_member(archives["trace"], "data/0", None))


@pytest.mark.parametrize("member", ["data.pkl", "constants.pkl", "debug_pkl"])
def test_a_pickle_calls_nothing(member, archives, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    audit(with_member(archives["trace"], member, pickle.dumps(Payload(), protocol=2)))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "data",
    [
        b"\x80\x02Nr\xff\xff\xff\xff.",  # A memo index that `pickle` would allocate up to.
        b"\x80\x02})" + b"\x85" * 150_000 + b"Ns.",  # A key that overflows the stack if hashed.
    ],
    ids=["memo", "nesting"],
)
def test_pickle_bombs(data, archives):
    assert "is damaged" in refusal(with_member(archives["trace"], "data.pkl", data))


def with_forward(path, statement):
    def change(name, data):
        if name.endswith(".py") and b"class Model" in data:
            return data[: data.rindex(b"    return")] + statement
        return data

    return rewritten(path, change)


def test_code_that_calls_itself(archives):
    path = with_forward(archives["trace"], b"    return (self).forward(x, )\n")
    assert "nested too deeply" in refusal(path)


def test_code_that_takes_for_ever_to_follow(archives, monkeypatch):
    monkeypatch.setattr(walk, "_MAX_STEPS", 10_000)
    loops = b"".join(b" " * (4 + depth) + b"while x:\n" for depth in range(60))
    path = with_forward(archives["trace"], loops + b" " * 64 + b"pass\n")
    assert "steps to follow" in refusal(path)


def test_an_archive_cannot_point_at_files_that_are_not_source(archives):
    def change(name, data):
        return data.replace(b".py(", b".ab(") if name.endswith("debug_pkl") else data

    path = rewritten(archives["trace"], change)
    assert [finding.span.path for finding in audit(path).findings] == [path]


def test_an_archive_cannot_steer_the_terminal(archives):
    path = rewritten(archives["export"], lambda _, data: data.replace(b".aten.", b".\\u001b[2J."))
    messages = [finding.message + finding.help for finding in audit(path).findings]
    assert messages
    assert all(message.isprintable() for message in messages)


@settings(
    max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
@given(st.data())
def test_damage_never_raises(archives, data):
    path = archives[data.draw(st.sampled_from(sorted(archives)))]
    with zipfile.ZipFile(path) as archive:
        read = [name for name in archive.namelist() if name.endswith(("pkl", ".py", "model.json"))]
        member = data.draw(st.sampled_from(read))
        content = bytearray(archive.read(member))
    start = data.draw(st.integers(0, len(content) - 1))
    content[start : start + data.draw(st.integers(0, 8))] = data.draw(st.binary(max_size=2))
    findings = audit(with_member(path, member, bytes(content))).findings
    assert all(finding.span.line >= 1 and finding.help for finding in findings)


def test_the_audit_imports_no_torch(archives):
    program = (
        "import sys, tslint; report = tslint.lint(sys.argv[1:]); "
        "print(*sorted(each.code for each in report.findings), 'torch' in sys.modules)"
    )
    command = [sys.executable, "-c", program, *map(str, archives.values())]
    said = subprocess.check_output(command, text=True).split()
    assert said == [*["TSL402"] * 3, *["TSL926"] * 3, "False"]
