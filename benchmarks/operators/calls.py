"""Reads calls.txt, and makes one model out of any number of its calls."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves

DTYPES = {
    "f32": "float32",
    "f64": "float64",
    "f16": "float16",
    "bf16": "bfloat16",
    "i64": "int64",
    "i32": "int32",
    "u8": "uint8",
    "bool": "bool",
    "c64": "complex64",
}
ANY = "*"
"""Stands for every value of an argument but None."""
OF_TENSORS = {"rank": torch.Tensor.dim, "negative": lambda tensor: bool((tensor < 0).any())}
"""The facts about a call's first tensor."""
LARGE = {"big": 2**33 + 5, "far": 33}
_LINE = re.compile(r"([^(]+?)(\(.*?\))?: (.+?)(?: in ([a-z0-9 ]+))?")


def _tensors() -> dict[str, torch.Tensor]:
    torch.manual_seed(0)
    root = torch.randn(2, 3, 3)
    return {
        "x": torch.randn(4, 6),
        "y": torch.randn(4, 6),
        "p": torch.rand(4, 6) + 1,
        "u": torch.rand(4, 6) * 0.9 + 0.05,
        "v": torch.randn(6),
        "tall": torch.randn(6, 4),
        "edges": torch.tensor([-1.0, 0.0, 0.5]),
        "square": root @ root.mT + torch.eye(3),
        "signal": torch.randn(2, 4, 8),
        "plane": torch.randn(4, 8, 8),
        "image": torch.randn(2, 4, 8, 8),
        "volume": torch.randn(2, 4, 4, 4, 4),
        "kernel": torch.randn(4, 4, 3, 3),
        "grid": torch.rand(2, 3, 3, 2) * 2 - 1,
        "wave": torch.randn(2, 24),
        "bins": torch.randn(2, 5, 7),
        "window": torch.hann_window(8),
        "causal": torch.full((2, 2), -torch.inf).triu(1),
        "mask": torch.randn(4, 6) > 0,
        "idx": torch.randint(0, 4, (4, 6)),
        "order": torch.randn(4, 6).argsort(0),
        "pick": torch.tensor([2, 0, 0, 3]),
    }


TENSORS = _tensors()
_WEIGHTS = ("kernel", "window")
"""Models hold these, and some runtimes do not take them as inputs."""


def _under(mode, function, *tensors):
    with mode:
        return function(*tensors)


def _cleared(tensor, mask):
    tensor = tensor.clone()
    tensor[mask] = 0
    return tensor


class Tally(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("total", torch.zeros(4, 6))

    def forward(self, x):
        return self.total.add_(x) * 2


_NAMES = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "under": _under, "Tally": Tally}
_NAMES |= {"cleared": _cleared, "d": 1, "k": 2, **LARGE}


@dataclass(frozen=True)
class Call:
    operator: str
    parameters: str
    code: str
    dtype: str

    @property
    def key(self) -> str:
        return f"{self.operator}: {self.code} in {self.dtype}"

    @property
    def tensors(self) -> list[str]:
        words = re.findall(r"(?<![.\w])\w+", self.code)
        return [word for word in dict.fromkeys(words) if word in TENSORS]

    def facts(self) -> dict[str, object]:
        """What the static pass must know of a call to take it for this one."""
        facts: dict[str, object] = {"dtype": self.dtype}
        for name, parameter in places(self.parameters).items():
            if name in OF_TENSORS:
                facts[name] = OF_TENSORS[name](_input(self.tensors[0], self.dtype))
            elif name == "large":
                facts[name] = not LARGE.keys().isdisjoint(self.code.split())
            else:
                facts[name] = _literal(self._argument(name, parameter), parameter["default"])
        return facts

    def _argument(self, name: str, parameter: dict) -> ast.expr | None:
        calls = [node for node in ast.walk(ast.parse(self.code)) if isinstance(node, ast.Call)]
        call = next(node for node in calls if getattr(node.func, "attr", "") == self.operator)
        if self.operator[0].isupper() and not parameter["of_layer"]:
            call = next(node for node in calls if node.func is call)
        owner = getattr(call.func, "value", None)
        is_method = owner and ast.unparse(owner).partition(".")[0] not in _NAMES
        args, position = [owner, *call.args] if is_method else call.args, parameter["position"]
        if position is not None and position < len(args):
            return args[position]
        return next((each.value for each in call.keywords if each.arg == name), None)


def _literal(node: ast.expr | None, default: object) -> object:
    match node:
        case None:
            return default
        case ast.Constant(value=value):
            return value
        case ast.Attribute(value=ast.Name(id="torch"), attr=dtype):
            return dtype
    return ANY


def places(parameters: str) -> dict[str, dict]:
    """Where each deciding parameter stands, and its default."""
    found = {}
    lists = re.findall(r"\((.*?)\)", parameters)
    for number, listed in enumerate(lists):
        words = listed.split(", ")
        for position, word in enumerate(words):
            name, _, default = word.partition("=")
            if name not in ("_", "*", ""):
                found[name] = {
                    "position": None if "*" in words[:position] else position,
                    "default": ast.literal_eval(default or "None"),
                    "of_layer": number == 0 and len(lists) == 2,
                }
    return found


def read_calls() -> Iterator[Call]:
    declared: dict[str, str] = {}
    for line in Path(__file__).with_name("calls.txt").read_text(encoding="utf-8").splitlines():
        if not line or line.startswith("#"):
            continue
        names, parameters, codes, dtypes = _LINE.fullmatch(line).groups("")
        for name in names.split():
            is_short = name[0].isupper() and parameters.count("(") == 1
            own = declared.setdefault(name, parameters + "()" * is_short)
            for code in codes.split(" ; "):
                for dtype in (dtypes or "f32").split():
                    yield Call(name, own, code.replace("{}", name), DTYPES[dtype])


@cache
def _input(name: str, dtype: str) -> torch.Tensor:
    """Types that NumPy or an exporter cannot pass are made inside the model, from float32."""
    tensor, wanted = TENSORS[name], getattr(torch, dtype)
    if not tensor.is_floating_point() or dtype in ("bfloat16", "complex64"):
        return tensor.clone()
    if dtype == "bool":
        return tensor > 0
    if wanted.is_floating_point:
        return tensor.to(wanted, copy=True)
    return (tensor * 4 if wanted.is_signed else tensor.abs() * 4).round().to(wanted)


class Batch(torch.nn.Module):
    """Returns the tensors of all its calls in one tuple, and keeps how many each gave."""

    def __init__(self, calls: list[Call]) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.calls, self.counts = calls, []
        self.layers = torch.nn.ModuleList()
        keys = dict.fromkeys((name, call.dtype) for call in calls for name in call.tensors)
        self.keys = [key for key in keys if key[0] not in _WEIGHTS]
        self.held = [key for key in keys if key[0] in _WEIGHTS]
        for key in self.held:
            self.register_buffer("_".join(key), _cast(_input(*key).clone(), key[1]))
        self.codes = [self._compiled(call) for call in calls]
        self.eval()

    def _compiled(self, call: Call):
        """Layers are built now, and not in `forward`."""
        code = call.code
        for node in ast.walk(ast.parse(code)):
            built = ast.get_source_segment(call.code, node.func) if type(node) is ast.Call else ""
            if built.startswith(("nn.", "Tally")) and isinstance(node.func, ast.Call):
                code = code.replace(built, f"layers[{len(self.layers)}]")
                self.layers.append(eval(built, _NAMES).to(getattr(torch, call.dtype)))
        return eval(f"lambda layers, {', '.join(call.tensors)}: {code}", _NAMES)

    def inputs(self) -> tuple[torch.Tensor, ...]:
        return tuple(_input(*key).clone() for key in self.keys)

    def forward(self, *inputs):
        given = {key: _cast(each, key[1]) for key, each in zip(self.keys, inputs, strict=True)}
        given |= {key: getattr(self, "_".join(key)) for key in self.held}
        results = [
            tree_leaves(code(self.layers, *(given[name, call.dtype] for name in call.tensors)))
            for call, code in zip(self.calls, self.codes, strict=True)
        ]
        if not self.counts:
            self.counts += map(len, results)
        return tuple(_passable(tensor) for result in results for tensor in result)


def _cast(tensor: torch.Tensor, dtype: str) -> torch.Tensor:
    if not tensor.is_floating_point():
        return tensor
    if dtype == "complex64":
        return torch.complex(tensor, tensor * 0.5)
    return tensor.bfloat16() if dtype == "bfloat16" else tensor


def _passable(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_complex():
        return torch.view_as_real(tensor.resolve_conj() if tensor.is_conj() else tensor)
    return tensor.float() if tensor.dtype == torch.bfloat16 else tensor
