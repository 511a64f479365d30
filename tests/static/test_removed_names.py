"""TSL004 finds each name that torch 2.16 removed, and nothing leads back to one."""

import ast
import pkgutil
import re
from pathlib import Path

import pytest
import torchscript

from tslint.catalogue import RULES
from tslint.catalogue.removed import ADVICE

ROOT = Path(__file__).parents[2]
NEWEST = ("--torch-version", "2.16", "--select", "TSL004")
REMOVED = re.compile(rf"(?:{'|'.join(re.escape(name[6:]) for name in ADVICE)})\b")


def lines_found(folder, source, *flags):
    folder.write("code.py", source)
    return [each["line"] for each in folder.json(*(flags or NEWEST), "code.py")["findings"]]


def is_there(name):
    try:
        return pkgutil.resolve_name(name) is not None
    except (ImportError, AttributeError):
        return False


@pytest.mark.filterwarnings("ignore")
def test_the_names_are_those_that_this_torch_has_or_lacks():
    assert {is_there(name) for name in ADVICE} == {not torchscript.IS_REMOVED}


def test_every_name_is_found_with_its_own_advice(folder):
    folder.write("code.py", "import torch\n" + "\n".join(f"{name}(x)" for name in ADVICE))
    findings = folder.json(*NEWEST)["findings"]
    assert [each["help"] for each in findings] == list(ADVICE.values())
    assert all(f"`{name}`" in f["message"] for name, f in zip(ADVICE, findings, strict=True))


@pytest.mark.parametrize(
    "source",
    [
        "import torch as th\nth.jit.trace(m)  # here",
        "import torch.jit\ntorch.jit.load(p)  # here",
        "import torch.jit as j\nclass A:\n    @j.script_method  # here\n    def f(self): pass",
        "from torch import jit\ndef f():\n    return lambda: jit.fork(g)  # here",
        "from torch.jit import script as s  # here\n@s  # here\ndef f(s): return s",
        "from torch.jit import (\n    Final,\n    save,  # here\n    load,  # here\n)",
        "from torch.jit import *\ntrace(m)  # here\nignore(m)",
        "def f():\n    from torch import jit\n    jit.freeze(m)  # here\ndef g(jit): jit.freeze(m)",
        "import torch\nj = torch.jit\nk = j\nk.wait(f)  # here",
        "import torch\ncompiled = torch.jit.script  # here",
        "import torch\ngetattr(torch.jit, 'trace')(m)  # here",
        "import torch\n(torch  # here\n  .jit.\n  trace)(m)",
        "from compat import jit\njit.trace(m)  # here",
        "import compat\ncompat.jit.trace(m)  # here",
        "from compat import *\ntorch.jit.trace(m)  # here",
        "from torch.ao.quantization.quantize_jit import prepare_jit  # here",
        "import torch.jit.supported_ops  # here",
        "import torch\ntry:\n    torch.jit.trace(m)  # here\nexcept Exception:\n    log()",
        "import torch\nif torch.__version__ >= '1.7':\n    torch.jit.trace(m)  # here",
        "import torch\ntype X[T] = int\ntorch.jit.trace(m)  # here",
        "try:\n    import torch\nexcept ImportError:\n    torch = None\ntorch.jit.load(p)  # here",
        "try:\n    import torch\nexcept ImportError:\n    torch = M()\ntorch.jit.load(p)  # here",
        "import pytest\ntorch = pytest.importorskip('torch')\ntorch.jit.load(p)  # here",
        "import importlib\nj = importlib.import_module('torch.jit')\nj.load(p)  # here",
        # The side of a test that torch 2.16 takes.
        "import torch\nif not hasattr(torch.jit, 'load'):\n    torch.jit.load(p)  # here",
        "import torch\nf = id if hasattr(torch.jit, 'load') else torch.jit.load  # here",
        "import torch\nif torch.__version__ >= '2.16':\n    torch.jit.load(p)  # here",
        "import torch\nif V(torch.__version__) < V('2.0'): pass\nelse: torch.jit.load(p)  # here",
        "import torch\nif sys.version_info < (2, 0) or args.jit:\n    torch.jit.load(p)  # here",
        "import torch\nM, m = map(int, torch.__version__.split('.')[:2])\n"
        "if M > 1 or (M == 1 and m >= 10):\n    torch.jit.load(p)  # here",
        "import torch\nold = torch.jit.script  # here\ntorch.jit.script = id\ntorch.jit.script(f)",
        # Names that stay, and other things of the same name.
        "import torch\ntorch.trace(x); torch.load(p); torch.jit.script_if_tracing(f)",
        "import torch\ntorch.jit._trace.trace(m)  # torch.jit.trace\n'torch.jit.script'",
        "from paddle import jit\njit.save(m)",
        "import torch\ndef f(self):\n    self.jit.load(p)",
        "from torch import jit\nclass A:\n    jit = 1\n    jit.load(p)",
        "from torch.jit import *\nfrom json import load\nload(p)",
        # Code that allows for the removal.
        "import torch\nif hasattr(torch.jit, 'script'):\n    f = torch.jit.script(f)",
        "import torch\nHAS = hasattr(torch.jit, 'script')\nf = HAS and torch.jit.script(f)",
        "import torch\ndef ok(): return hasattr(torch.jit, 'load')\nif ok(): torch.jit.load(p)",
        "import torch\nfrom flags import HAS_TORCHSCRIPT\nif HAS_TORCHSCRIPT: torch.jit.load(p)",
        "import torch\nif torch.__version__ < '2.0' and wanted:\n    torch.jit.load(p)",
        "import torch\nif TORCH_VERSION <= (2, 15):\n    torch.jit.load(p)",
        "import torch\nwith contextlib.suppress(AttributeError):\n    torch.jit.load(p)",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from torch.jit import script",
        "import torch\ntry:\n    from torch.jit import script\n    OK = True\n"
        "except ImportError:\n    OK = False\nif OK:\n    torch.jit.script(f)",
        "import torch\ntry: torch.jit.load\nexcept AttributeError: pass\nelse: torch.jit.load(p)",
        "import torch\ndef g(f):\n    try: return torch.jit.script(f)\n    except: return f",
        "import torch\nM, m = map(int, torch.__version__.split('.')[:2])\n"
        "if M == 2 and m < 16:\n    torch.jit.load(p)",
        "import torch\nM = int(torch.__version__.split('.')[0])\nif M < 2: torch.jit.load(p)",
        "import torch\nif torch.__version__.startswith('1.'): torch.jit.load(p)",
        "import torch\nif 'load' in dir(torch.jit): torch.jit.load(p)",
        "import torch\ndef f(self):\n    self.ok = hasattr(torch.jit, 'load')\n"
        "    return self.ok and torch.jit.load(p)",
        "import torch\nscript = getattr(torch.jit, 'script', None)",
        "import torch\ndef f():\n    if v >= (2, 16):\n        return\n    torch.jit.trace(m)",
        "import torch\n@skipif(torch.__version__ >= '2.16')\ndef test():\n    torch.jit.trace(m)",
        "try:\n    from torch.jit import script\nexcept ImportError:\n    script = id\nscript(f)",
        "import torch\ntry:\n    f = torch.jit.script(f)\nexcept AttributeError:\n    pass",
        "import torch\ntorch.jit.script = lambda f: f\n@torch.jit.script\ndef f(): pass",
    ],
)
def test_exactly_the_marked_lines_are_found(folder, source):
    folder.write("compat.py", "import torch\nfrom torch import jit")
    marked = [n for n, line in enumerate(source.splitlines(), 1) if line.endswith("# here")]
    assert lines_found(folder, source) == marked


@pytest.mark.parametrize(
    ("version", "severity", "code"),
    [(None, "note", 0), ("2.15", "note", 0), ("2.16.0", "error", 1), ("3.0", "error", 1)],
)
def test_it_is_an_error_from_the_release_that_removed_it(folder, version, severity, code):
    folder.write("code.py", "import torch\ntorch.jit.save(torch.jit.trace(m, x), p)")
    flags = ("--torch-version", version) if version else ()
    assert [each["severity"] for each in folder.json(*flags)["findings"]] == [severity] * 2
    assert folder.run(*flags).code == code


def test_under_dynamic_the_installed_torch_decides_too(folder):
    folder.write("code.py", "import torch\ndef ship(m): torch.jit.save(m, 'a.pt')")
    for flags in (("--dynamic",), ("--dynamic", "--torch-version", "2.4")):
        [finding] = folder.json(*flags)["findings"]
        assert finding["severity"] == ("error" if torchscript.IS_REMOVED else "note")
    assert [each["severity"] for each in folder.json()["findings"]] == ["note"]


@pytest.mark.parametrize("comment", ["# tslint: ignore", "# tslint: ignore[removed-torchscript]"])
def test_a_comment_hides_it(folder, comment):
    source = f"import torch\ntorch.jit.trace(m)  {comment}"
    assert lines_found(folder, source, "--torch-version", "2.16") == []


def test_no_advice_and_no_fix_leads_to_a_removed_name():
    source = ROOT / "src/tslint"
    texts = [text for rule in RULES.values() for text in (rule.help, *rule.capture_help.values())]
    texts += [*ADVICE.values(), (source / "catalogue/operators/cures.toml").read_text("utf-8")]
    for path in source.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        strings = (n for n in nodes if isinstance(n, ast.Constant) and n not in docstrings)
        # A bare name is one that is looked for. Words or a call around it make it advice.
        texts += [n.value for n in strings if isinstance(n.value, str) and " " in n.value]
    assert len(texts) > 1000 and not list(filter(REMOVED.search, texts))


def test_a_page_whose_examples_need_torchscript_says_so():
    for page in (ROOT / "rules").glob("TSL*.md"):
        text = page.read_text("utf-8")
        if any(map(REMOVED.search, re.findall(r"(?s)```python.*?```", text))):
            assert "TSL004" in text, page.name
