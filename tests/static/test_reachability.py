"""Which code an exported model reaches, within a file and across a project."""

import pytest

HELPER = "def halve(n):\n    return int(n / 2)  # TSL101\n"
QUIET_HELPER = HELPER.partition("  #")[0] + "\n"


def model(imports, call="halve"):
    return f"""
{imports}

class Net(nn.Module):
    def forward(self, x):
        return x[: {call}(x.size(0))]
"""


LAYOUTS = {
    "absolute": {"pkg/util.py": HELPER, "net.py": model("from pkg.util import halve")},
    "alias": {"util.py": HELPER, "net.py": model("from util import halve as cut", "cut")},
    "module": {"pkg/util.py": HELPER, "net.py": model("import pkg.util", "pkg.util.halve")},
    "module alias": {"pkg/util.py": HELPER, "net.py": model("import pkg.util as u", "u.halve")},
    "submodule": {"pkg/util.py": HELPER, "net.py": model("from pkg import util", "util.halve")},
    "relative": {"pkg/util.py": HELPER, "pkg/a/net.py": model("from ..util import halve")},
    "sibling": {"models/util.py": HELPER, "models/net.py": model("from util import halve")},
    "star": {"util.py": HELPER, "net.py": model("from util import *")},
    "src": {"src/pkg/util.py": HELPER, "tools/net.py": model("from pkg.util import halve")},
    "re-export": {
        "pkg/__init__.py": "from .inner import *\n",
        "pkg/inner/__init__.py": "from .util import (\n    halve as cut,  # for all\n)\n",
        "pkg/inner/util.py": HELPER,
        "net.py": model("from pkg import cut", "cut"),
    },
    "through another helper": {
        "util.py": HELPER,
        "middle.py": "import util\ndef cut(n):\n    return util.halve(n)\n",
        "net.py": model("from middle import cut", "cut"),
    },
    "cycle": {
        "util.py": "from net import *\n" + HELPER,
        "net.py": model("from util import *"),
    },
    "optional": {
        "util.py": HELPER,
        "net.py": model("try:\n    from util import halve\nexcept ImportError:\n    halve = None"),
    },
}


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_helpers_are_followed_and_reported_in_the_given_files_only(marked, folder, files):
    marked(files)
    helper = next(name for name in files if name.endswith("util.py"))
    whole = folder.json("--no-cache")["findings"]
    assert folder.json("--no-cache", helper)["findings"] == whole
    assert folder.found("--no-cache", *(name for name in files if name != helper)) == []


def test_a_helper_shows_its_callers_and_the_origin_of_the_size(marked, folder):
    marked(LAYOUTS["through another helper"])
    (finding,) = folder.json()["findings"]
    story = [(item["path"], item["message"]) for item in finding["related"]]
    assert ("net.py", "the size is read here") in story
    assert story[-2:] == [
        ("net.py", "called from `Net.forward`"),
        ("middle.py", "called from `cut`"),
    ]


def test_a_helper_that_only_sees_constants_is_quiet(marked):
    marked({"util.py": QUIET_HELPER, "net.py": model("from util import halve", "halve(8) + abs")})


PROGRAMS = {
    "star imports of torch": """
        from torch import *
        from torch.nn import *
        from math import *
        class Net(Module):
            def forward(self, x):
                x = x[: ceil(x.size(0) / 2)]  # TSL101
                return x + ones(3)  # TSL402
    """,
    "library bases": """
        import lightning as L
        from transformers import PreTrainedModel
        class A(L.LightningModule):
            def forward(self, x):
                return x.cuda()  # TSL401
            def training_step(self, x):
                return x.cuda()
        class B(PreTrainedModel):
            def forward(self, x):
                return x.to(self.device)  # TSL401
        class C(nn.Sequential):
            def forward(self, x):
                return super().forward(x).cuda()  # TSL401
    """,
    "no module": """
        class Plain:
            def forward(self, x):
                return x.cuda()
        class Op(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                return x.cuda()
    """,
    "property, mixin and super": """
        class Mixin:
            @property
            def ones(self):
                return torch.ones(3, device="cuda")  # TSL401
        class Base(nn.Module):
            def forward(self, x, n):
                return x / float(n)  # TSL101
        class Net(Mixin, Base):
            def forward(self, x):
                return super().forward(x, x.size(0)) + self.ones
    """,
    "submodules built in many ways": """
        from collections import OrderedDict
        from functools import partial
        class Part(nn.Module):
            def forward(self, x, n: int, m: int, k: int):
                x = x / float(n)  # TSL101
                x = x / float(m)  # TSL101
                return x / float(k)  # TSL101
        class Net(nn.Module):
            def __init__(self, depth, make=partial(Part)):
                super().__init__()
                self.stack = nn.ModuleList([make() for _ in range(depth)])
                self.named = nn.ModuleDict(OrderedDict(a=Part()))
                for index in range(depth):
                    self.add_module(f"part{index}", Part())
            def forward(self, x):
                for part in self.stack:
                    x = part(x, x.size(0), 1, 1)
                x = self.named["a"](x, 1, x.size(0), 1)
                return getattr(self, f"part{0}")(x, 1, 1, x.size(0))
    """,
    "a part that is passed in": """
        class Pyramid(nn.Module):
            def sample(self, x):
                return x.cuda()  # TSL401
        class Net(nn.Module):
            def __init__(self, pyramid):
                super().__init__()
                self.pyramid = pyramid
            def forward(self, x):
                return self.pyramid.sample(x)
    """,
    "exported methods and functions": """
        def free(x):
            return x.cuda()  # TSL401
        class Net(nn.Module):
            @torch.jit.export
            def encode(self, x):
                return x.cuda()  # TSL401
            def decode(self, x):
                return x.cuda()  # TSL401
            def predict(self, x):
                return x.cuda()
        torch.jit.trace(free, torch.ones(1))
        torch.jit.trace_module(Net().eval(), {"decode": torch.ones(1)})
    """,
    "ignore does not protect": """
        class Net(nn.Module):
            @torch.jit.ignore
            def scale(self, x):
                return float(x.size(0))  # TSL101
            def forward(self, x):
                return x / self.scale(x)
    """,
    "scripted parts": """
        @torch.jit.script
        def first(x):
            return x[: int(x.size(0) / 2)]
        def second(x):
            return x[: int(x.size(0) / 2)]
        second = torch.jit.script(second)
        class Loop(nn.Module):
            def forward(self, x):
                for _ in range(x.size(0)):
                    x = x + torch.ones(1, device=x.device)
                return x
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.loop = torch.jit.script(Loop())
            def forward(self, x):
                return self.loop(second(first(x)))
    """,
    "flags that the caller sets": """
        class Part(nn.Module):
            legacy = False
            def __init__(self, on=False, off=True):
                super().__init__()
                self.on, self.off = on, off
            def forward(self, x, debug=False):
                if self.off or debug or self.legacy:
                    x = x.cuda()
                return x.cuda() if self.on else x  # TSL401
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.part = Part(on=True, off=False)
            def forward(self, x):
                return self.part(x)
    """,
    "flags that can change": """
        FAST = False
        def enable():
            global FAST
            FAST = True
        class Net(nn.Module):
            def __init__(self, moves=False):
                super().__init__()
                self.moves = moves
            def forward(self, x):
                x = x.cuda() if FAST else x  # TSL401
                return x.cuda() if self.moves else x  # TSL401
    """,
    "checking helpers": """
        def require(condition, message):
            if not condition:
                raise ValueError(message)
            return True
        class Net(nn.Module):
            def check(self, x):
                rows = int(x.size(2))
                require(rows > 4 and x.max() < 10, "bad input")
            def forward(self, x):
                self.check(x)
                require(len(x) < 64, "too many")
                return x.relu()
    """,
    "one helper for a log and for the result": """
        def rows(x):
            return int(x.size(0))  # TSL101
        class Net(nn.Module):
            def forward(self, x):
                print(rows(x))
                return x / rows(x)
    """,
    "devices outside forward": """
        MEAN = torch.ones(3).cuda()  # TSL401
        UNUSED = torch.ones(3).cuda()
        DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.fc = nn.Linear(3, 3).cuda()  # TSL401
                self.out = nn.Linear(3, 3).to(DEVICE)
                if torch.cuda.is_available():
                    self.out.cuda()
            def forward(self, x):
                return self.fc(x.to(DEVICE)) - MEAN  # TSL401
    """,
    "train mode": """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.layers = nn.Sequential(nn.Linear(3, 3), nn.Dropout())
            def forward(self, x):
                return self.layers(x)
        def careless():
            model = Net()
            traced = torch.jit.trace(model, torch.ones(3))  # TSL504
            model.eval()
            return traced
        def careful():
            model = Net()
            model.eval()
            return torch.jit.trace(model, torch.ones(3))
        def unknown(prepare):
            model = Net()
            prepare(model)
            return torch.jit.trace(model, torch.ones(3))
        def indifferent():
            return torch.jit.trace(nn.Linear(3, 3), torch.ones(3))
    """,
    "state in a deque": """
        from collections import deque
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.frames = deque(maxlen=3)
            def forward(self, x):
                self.frames.append(x)  # TSL501
                return torch.stack(list(self.frames)).mean(0)
    """,
    "one layer for each column": """
        class Net(nn.Module):
            def __init__(self, columns):
                super().__init__()
                self.tables = nn.ModuleList(nn.Embedding(5, 2) for _ in range(columns))
            def forward(self, x):
                return sum(self.tables[i](x[:, i]) for i in range(x.shape[1]))
    """,
    "arguments of a whole model are tensors": """
        class Whole(nn.Module):
            def forward(self, x, step):
                x = x / len(x)  # TSL101
                return x if step == 0 else -x  # TSL303
        class Part(nn.Module):
            def forward(self, x, step):
                return x if step == 0 else -x
        def make():
            return Whole()
    """,
    "a loss only with targets": """
        class Net(nn.Module):
            def forward(self, x, targets=None):
                loss = None if targets is None else F.mse_loss(x, targets)
                return x, loss  # TSL601
    """,
    "a base whose forward is overridden": """
        class Base(nn.Module):
            def forward(self, x):
                return x.cuda()  # TSL401
        class Net(Base):
            def forward(self, x):
                return x
    """,
    "recursion": """
        def shrink(x):
            return shrink(F.avg_pool2d(x, 2)) if x.size(2) > 4 else x  # TSL201
        class Net(nn.Module):
            def __init__(self, depth):
                super().__init__()
                self.inner = Net(depth - 1) if depth else nn.Identity()
            def forward(self, x):
                return self.inner(shrink(x))
    """,
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_what_a_model_reaches(marked, program):
    marked({"net.py": program})


def test_entry_points_setting(marked, folder):
    folder.write("tslint.toml", 'entry-points = ["encode"]')
    source = """
        class Net(nn.Module):
            def encode(self, x):
                return x.cuda()  # TSL401
            def decode(self, x):
                return x.cuda()
    """
    marked({"net.py": source})


@pytest.mark.parametrize(
    ("wrap", "body"),
    [("torch.jit.script(Part())", "x[: len(x.relu())], x"), ("Part()", "x, None")],
    ids=["scripted", "inner output"],
)
def test_a_use_in_another_file_clears_a_part(marked, folder, wrap, body):
    part = f"class Part(nn.Module):\n    def forward(self, x):\n        return {body}\n"
    net = f"""
        from part import Part
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.part = {wrap}
            def forward(self, x):
                return self.part(x)[0]
    """
    marked({"part.py": part, "net.py": net})
    assert folder.found("part.py") == []
    (folder.path / "net.py").unlink()
    assert len(folder.found("part.py")) == 1


def test_every_layer_of_a_registry_is_checked_as_a_part(marked):
    layer = "class {}(nn.Module):\n    def forward(self, x):\n"
    layer += "        return x.cuda(), None  # TSL401\n"
    net = """
        from parts import A, B, C, D, E, G
        KINDS = {"a": A, "b": B, "c": C, "d": D, "e": E, "g": G}
        class Net(nn.Module):
            def __init__(self, kind):
                super().__init__()
                self.part = KINDS[kind]()
            def forward(self, x):
                return self.part(x)[0]
    """
    marked({"parts.py": "".join(map(layer.format, "ABCDEG")), "net.py": net})


def test_an_optional_import_is_no_layer(marked):
    source = """
        plots, found = optional_import("plots")
        class Net(nn.Module):
            def __init__(self, layer):
                super().__init__()
                self.layer = layer
            def forward(self, x):
                drawn = plots.image(torch.eye(4, device="cpu"))
                return x + drawn + self.layer(torch.eye(4, device="cpu"))  # TSL401
    """
    marked({"net.py": source})
