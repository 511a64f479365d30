"""All targets share the bench, so only its own methods may change it."""

import ast
from pathlib import Path

import pytest

import tslint.dynamic

PASS = Path(tslint.dynamic.__file__).parent
CHANGING = {"add", "append", "clear", "extend", "pop", "remove", "restore", "setdefault", "update"}


def is_bench(node):
    return getattr(node, "id", getattr(node, "attr", "")).endswith("bench")


def is_part_of_bench(node):
    has_owner = isinstance(node, ast.Attribute | ast.Subscript)
    return has_owner and (is_bench(node.value) or is_part_of_bench(node.value))


def writes(text):
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store()):
                is_write = is_part_of_bench(node)
            case ast.Attribute(value=owner, attr=name):
                is_write = name in CHANGING and is_part_of_bench(owner)
            case ast.Call(func=ast.Name(id="setattr" | "patched"), args=[owner, *_]):
                is_write = is_bench(owner) or is_part_of_bench(owner)
            case _:
                is_write = False
        if is_write:
            yield ast.unparse(node)


def test_no_other_module_writes_to_the_bench():
    found = {path: list(writes(path.read_text("utf-8"))) for path in PASS.rglob("*.py")}
    assert len(found) > 100
    assert {name: lines for name, lines in found.items() if lines} == {}


@pytest.mark.parametrize(
    "code",
    [
        "bench.state = None",
        "tracer.bench.search_seconds += 1",
        "self._bench.selections[example] = found",
        "bench.remarks.append(remark)",
        "patched(bench.planner, 'budget', 0)",
    ],
)
def test_each_kind_of_write_is_seen(code):
    assert list(writes(code))
