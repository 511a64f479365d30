"""All private API of torch and its runtimes is used in `tslint.internals`, and nowhere else."""

import ast

import pytest
from private_names import FENCE, SOURCE, private_uses

from tslint.catalogue.removed import ADVICE

OUTSIDE = sorted((SOURCE / "dynamic").rglob("*.py"))  # import-linter keeps torch out of the rest.


def parsed(path):
    return ast.parse(path.read_text(encoding="utf-8"))


def test_no_private_name_is_used_outside_the_fence():
    found = [
        f"{path.relative_to(SOURCE)}:{node.lineno} {name}"
        for path in OUTSIDE
        for node, name in private_uses(parsed(path))
    ]
    assert len(OUTSIDE) > 100 and not found


def test_no_removed_name_is_used_anywhere():
    found = [
        f"{path.relative_to(SOURCE)}:{node.lineno}"
        for path in (*OUTSIDE, *FENCE.glob("*.py"))
        for node in ast.walk(parsed(path))
        if isinstance(node, ast.Attribute) and ast.unparse(node) in ADVICE
    ]
    assert not found


@pytest.mark.parametrize(
    "code",
    [
        "torch._C.Graph",
        "module._buffers",
        "import torch._dynamo",
        "from torch.utils import _pytree",
        "from torch.fx.experimental.symbolic_shapes import ShapeEnv",
        "getattr(env, '_log_guard', None)",
        "patched(env, '_log_guard', hook)",
        "importlib.import_module(f'{home}._core')",
        "frame.f_locals.get('node')",
        "frame.f_locals['node']",
    ],
)
def test_each_way_to_a_private_name_is_seen(code):
    assert list(private_uses(ast.parse(code)))
