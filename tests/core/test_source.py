import codecs
import json

import pytest

from tslint.core import source
from tslint.core.source import UnreadableSourceError, read_source

TEXT = "# größe\nx = 1\n"


def notebook(*cells, language="python"):
    listed = [
        {
            "cell_type": "markdown" if text.startswith("## ") else "code",
            "source": text.splitlines(True),
        }
        for text in cells
    ]
    return json.dumps({"cells": listed, "metadata": {"kernelspec": {"language": language}}})


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("head", "encoding"),
    [
        ("", "utf-8"),
        ("", "utf-8-sig"),
        ("# -*- coding: latin-1 -*-\n", "latin-1"),
        ("# é\n# vim: set fileencoding=cp1252 :\n", "cp1252"),
        ("# coding: utf-8-unix\n", "utf-8"),
        ("y = 2\n# coding: latin-1\n", "utf-8"),
        ("\n\n# coding: latin-1\n", "utf-8"),
    ],
)
def test_text_is_the_same_however_it_was_stored(folder, head, encoding, line_end):
    file = folder.write("a.py", (head + TEXT).replace("\n", line_end).encode(encoding))
    assert read_source(file).text == head + TEXT


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.py", b"\x7fELF\0\0", "binary"),
        ("a.py", TEXT.encode("utf-16"), "UTF-16"),
        ("a.py", b"x = 1\n# \xe9\n", "line 2 is not valid utf-8"),
        ("a.py", b"# coding: klingon\n", "unknown encoding"),
        ("a.py", codecs.BOM_UTF8 + b"# coding: latin-1\n", "Python refuses"),
        ("a.py", b"# coding: hex\n", "unknown encoding"),
        ("a.py", b"# coding: unicode_escape\n'\\ud800'", "not valid"),
        ("a.ipynb", b'{"cells": [', "not a valid notebook"),
        ("a.ipynb", b'{"cells": [3]}', "cell 1"),
        ("a.ipynb", b'{"cells": [{"cell_type": "code", "source": 3}]}', "not text"),
        ("a.ipynb", b'{"worksheets": []}', "no list of cells"),
        pytest.param("a.ipynb", b"[" * 100_000, "not a valid notebook", id="nested"),
    ],
)
def test_what_is_not_source_is_refused_with_the_cause(folder, name, data, message):
    with pytest.raises(UnreadableSourceError, match=message):
        read_source(folder.write(name, data))


def test_the_size_limit(folder):
    assert read_source(folder.write("a.py", b"#" * source.MAX_SOURCE_BYTES)).text
    with pytest.raises(UnreadableSourceError, match="over the limit of 5 MB"):
        read_source(folder.write("a.py", b"#" * (source.MAX_SOURCE_BYTES + 1)))


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        ("%matplotlib inline\nx = 1", "pass\nx = 1"),
        ("if x:\n    !echo 'it (\ny = 2", "if x:\n    pass\ny = 2"),
        ("!pip install \\\n  torch\nx = 1", "pass\n\nx = 1"),
        ("a, b = !ls\nt = %timeit -o f()", "a, b = ...\nt = ..."),
        ("torch.cat?\n??torch", "pass\npass"),
        ("pip install torch\ncd ..\nls -l", "pass\npass\npass"),
        ("%%bash\nfor f in *; do", "\n"),
        ("%%time\nx = 1", "pass\nx = 1"),
        ("x = (a\n  % b\n  != c)", None),
        ("s = '''\n%d\n!'''", None),
        ("run = 3\ntime += 1\ncat (a)\nenv if a else b\nx = a != b  # why?", None),
    ],
)
def test_magics_are_blanked_and_python_is_kept(folder, cell, code):
    expected = cell if code is None else code
    assert read_source(folder.write("a.ipynb", notebook(cell))).text == expected + "\n"


def test_a_notebook_in_another_language_is_empty(folder):
    assert read_source(folder.write("a.ipynb", notebook("x <- 1", language="R"))).text == ""


def test_a_notebooks_findings_have_cell_and_line(folder):
    head, _, model = folder.source().partition("\n\n\n")
    cells = notebook("## Title", f"!pip install torch\n{head}", f"%%time\n{model}")
    folder.write("a.ipynb", codecs.BOM_UTF8 + cells.encode())
    [finding] = folder.json()["findings"]
    assert (finding["cell"], finding["line"], finding["column"]) == (3, 4, 16)
    assert "--> a.ipynb:cell 3:4:16\n 4 |         return x.cuda()\n" in folder.run().out


def test_odd_files_give_the_findings_of_a_clean_one(folder):
    text = folder.source("größe = x.cuda()\nreturn größe")
    folder.write("bom.py", text.encode("utf-8-sig"))
    folder.write(
        "cookie.py", text.replace("import torch\n", "# coding: latin-1\n", 1).encode("latin-1")
    )
    folder.write("cr.py", text.replace("\n", "\r").encode())
    folder.write("crlf.py", text.replace("\n", "\r\n").encode())
    folder.write("feed.py", text.replace("\n\n\n", "\n\f\n\n").encode())
    folder.write("binary.py", b"\0\1")
    places = [(f["code"], f["line"], f["column"]) for f in folder.json()["findings"]]
    assert places == [("TSL002", 1, 1), *[("TSL401", 7, 17)] * 5]
