"""The real rewrites, on made-up arithmetic and in made-up files."""

import codecs
import stat

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from rewrite_cases import Entry, assert_same, behaviour, entries

pytestmark = pytest.mark.filterwarnings("ignore")
FLAGS = ("--isolated", "--no-cache", "--jobs", "1", "--fix")
seeded = settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

SIZES = st.sampled_from(["h", "w", "x.size(3)", "len(x)", "h * w", "(9 - w)", "-h"])
DIVISORS = st.sampled_from(["2", "3", "-2", "2.0", "1.5", "0.7", "0.6", "self.k", "self.zoom", "b"])
ROUNDERS = st.sampled_from(["int", "math.ceil", "math.floor", "round", "float"])
ROUNDED = st.recursive(
    SIZES,
    lambda inner: st.one_of(
        st.builds("{}({})".format, ROUNDERS, inner),
        st.builds("{}({} {} {})".format, ROUNDERS, inner, st.sampled_from("/*"), DIVISORS),
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*"), inner),
    ),
    max_leaves=3,
)
CONTEXTS = st.sampled_from(["{}", "-{}", "{} ** 2", "7 * {}", "50 - {}", "{} / 3", "{} % 5"])
SHAPES = [(1 + n % 3, 4, 1 + n % 7, n) for n in (1, 5, 10, 12, 21, 90)]


@seeded
@given(st.lists(st.builds(str.format, CONTEXTS, ROUNDED), min_size=3, max_size=5), st.booleans())
def test_arithmetic_keeps_its_value_and_its_type(folder, expressions, unsafe):
    lines = [f"n{number} = {text}\n" for number, text in enumerate(expressions)]
    results = ", ".join(f"x.long() * 0 + n{number}" for number in range(len(lines)))
    source = Entry("", "", "".join(lines) + f"return {results}\n").source
    path = folder.write("net.py", source)
    before = behaviour(path, shapes=SHAPES)
    flags = [*FLAGS, *["--unsafe-fixes"] * unsafe]
    assume(folder.json(*flags)["summary"]["fixed"])
    assert_same(before, behaviour(path, shapes=SHAPES), exactly=True)
    assert folder.json(*flags)["fixes"] == []


@seeded
@given(
    st.sampled_from([entry for entry in entries() if entry.kind in ("safe", "unsafe")]),
    st.sampled_from(["utf-8", "utf-8-sig", "latin-1"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["    ", "\t", "  "]),
    st.booleans(),
    st.randoms(use_true_random=False),
)
def test_nothing_else_in_the_file_is_lost(folder, entry, encoding, line_end, step, last, random):
    lines = ["# coding: latin-1"] if encoding == "latin-1" else []
    comments = []
    for number, line in enumerate(entry.source.splitlines()):
        code = line.lstrip(" ")
        line = step * ((len(line) - len(code)) // 4) + code
        if code and "#" not in code and random.random() < 0.3:
            comments.append(f"# größe {number}.")
            line += f"  {comments[-1]}"
        lines.append(line)
    path = folder.write("net.py", (line_end.join(lines) + line_end * last).encode(encoding))
    path.chmod(0o751)
    before = behaviour(path)
    assume(folder.json(*FLAGS, "--unsafe-fixes")["summary"]["fixed"])
    data = path.read_bytes()
    text = data.decode(encoding)
    assert data.startswith(codecs.BOM_UTF8) == (encoding == "utf-8-sig")
    assert text.count("\n") == text.count(line_end) and text.endswith("\n") == last
    assert all(text.count(comment) == 1 for comment in comments)
    assert stat.S_IMODE(path.stat().st_mode) == 0o751
    assert text.count("def _move_like") <= 1 and text.count("import math") == 1
    assert_same(before, behaviour(path), exactly=False)
    folder.json(*FLAGS, "--unsafe-fixes")
    assert path.read_bytes() == data


def test_what_is_missing_is_imported_once(folder):
    path = folder.write(
        "net.py",
        '''\
        """A model."""
        from __future__ import annotations

        from torch import arange, nn, zeros
        class Net(nn.Module):
            def forward(self, x):
                größe = "é"; y = x / x.shape[1:].numel() + zeros(3, device=x.device)
                return(y).data.abs() / x.shape[2:].numel() + arange(3).to(x.device)
        ''',
    )
    assert folder.json(*FLAGS)["findings"] == []
    text = path.read_text()
    assert text.startswith('"""A model."""\nfrom __future__ import annotations\n')
    assert text.count("import math\n") == text.count("import torch\n") == 1
    zeros = "x.new_zeros(3, dtype=torch.float32, layout=torch.strided)"
    assert f'größe = "é"; y = x / math.prod(x.shape[1:]) + {zeros}' in text
    assert "return y.detach().abs()" in text
