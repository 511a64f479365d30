"""Finds the exporters that a project's own code calls, for `--target auto` and for a hint."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tslint.core.settings import Settings
from tslint.core.source import try_source
from tslint.core.targets import NEW_ONNX_BY_DEFAULT, TARGETS, in_order
from tslint.static.importers import other_project_files

_TARGET_OF = {
    "torch.jit.trace": "trace",
    "torch.jit.trace_module": "trace",
    "torch.jit.script": "script",
    "torch.export.export": "export",
    "torch.export.export_for_training": "export",
    "torch.onnx.export": "onnx",
    "torch.onnx.dynamo_export": "onnx",
    **{call: target.name for target in TARGETS.values() for call in target.converters},
}
_CALLS = "|".join(dict.fromkeys(call.rpartition(".")[2] for call in _TARGET_OF))
_ANY_EXPORTER = re.compile(rf"(?:{_CALLS})(?:\(| as )")
_NOT_ONNX = re.compile(rf"(?<!onnx\.){_ANY_EXPORTER.pattern}")
_HINT = "this project only exports ONNX, but was checked for {}: pass `--target auto`"


class _Use(NamedTuple):
    target: str
    dynamo: bool | None
    """None where the call leaves it to the version of torch, or to a variable."""


def with_own_targets(settings: Settings, files: Sequence[Path]) -> tuple[Settings, tuple[str, ...]]:
    """The settings with `auto` worked out, and what the user should know about the choice."""
    has_file = settings.artifact or any(model.artifact for model in settings.models)
    is_chosen = settings.target_choice != "default" or settings.run is not None
    if not (is_chosen or (settings.dynamic and has_file)) and _only_onnx(settings, files):
        return settings, (_HINT.format(", ".join(settings.targets)),)
    if settings.target_choice != "auto":
        return settings, ()
    uses = set(_uses([*files, *other_project_files(files, settings)], "torch", _ANY_EXPORTER))
    if not uses:
        chosen = ", ".join(settings.targets)
        return settings, (f"target `auto` found no call to an exporter, and fell back on {chosen}",)
    is_new = (settings.torch_version or NEW_ONNX_BY_DEFAULT) >= NEW_ONNX_BY_DEFAULT
    onnx = [use for use in uses if TARGETS[use.target].capture == "onnx"]
    kinds = {is_new if use.dynamo is None else use.dynamo for use in onnx}
    legacy = settings.onnx_legacy or kinds == {False}
    settings = replace(settings, targets=in_order(use.target for use in uses), onnx_legacy=legacy)
    if len(kinds) > 1 and not legacy:
        return settings, ("not checked: the legacy ONNX exporter, also called; add --onnx-legacy",)
    return settings, ("ONNX was checked with the legacy exporter",) * (legacy and bool(onnx))


def _only_onnx(settings: Settings, files: Sequence[Path]) -> bool:
    """Most runs end at the first test, having parsed nothing."""

    def formats(paths: Iterable[Path], word: str, pattern: re.Pattern[str]) -> Iterator[str]:
        return (TARGETS[use.target].format for use in _uses(paths, word, pattern))

    if "onnx" not in formats(files, "onnx", _ANY_EXPORTER):
        return False
    project = [*files, *other_project_files(files, settings)]
    return all(each == "onnx" for each in formats(project, "torch", _NOT_ONNX))


def _uses(paths: Iterable[Path], word: str, pattern: re.Pattern[str]) -> Iterator[_Use]:
    """Only a file with both the word and the pattern is parsed."""
    for source in filter(None, map(try_source, paths)):
        if word in source.text and pattern.search(source.text):
            yield from _uses_in(source.text)


def _uses_in(text: str) -> Iterator[_Use]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of the user's escape sequences.
            nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return  # The static pass reports it.
    imported = dict(_imports(nodes))
    functions = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    constructors = (n for n in nodes if isinstance(n, ast.FunctionDef) and n.name == "__init__")
    building = {part for constructor in constructors for part in ast.walk(constructor)}
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        name = _dotted(call.func, imported)
        if name not in _TARGET_OF:
            continue
        # A scripted helper or layer is a part of the model, and no export.
        is_helper = bool(call.args) and getattr(call.args[0], "id", None) in functions
        if name == "torch.jit.script" and (is_helper or call in building):
            continue
        given = next((each.value for each in call.keywords if each.arg == "dynamo"), None)
        dynamo = bool(given.value) if isinstance(given, ast.Constant) else None
        yield _Use(_TARGET_OF[name], True if name.endswith("dynamo_export") else dynamo)


def _imports(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, str]]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((each.asname, each.name) for each in node.names if each.asname)
        elif isinstance(node, ast.ImportFrom):
            home = "." * node.level + (node.module or "")
            yield from ((each.asname or each.name, f"{home}.{each.name}") for each in node.names)


def _dotted(node: ast.expr, imported: dict[str, str]) -> str:
    parts: list[str] = []
    while isinstance(node, ast.Attribute):
        parts.insert(0, node.attr)
        node = node.value
    return ".".join([imported.get(node.id, node.id), *parts]) if isinstance(node, ast.Name) else ""
