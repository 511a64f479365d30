"""Writes the script that exports a model again. The user's text goes in only as literals."""

import keyword
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import indent
from typing import Any

import torch
from torch import Tensor

from tslint.core.settings import DimBounds
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.files import binding
from tslint.dynamic.files.saving.provenance import building_lines, relative
from tslint.dynamic.probes.dims import Dim, axis_sizes
from tslint.dynamic.records.artifact import Exported, Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import Provenance
from tslint.dynamic.runtime import inputs
from tslint.dynamic.runtime.device import has_gpu
from tslint.dynamic.targets.recipes import ExportPlan, Recipe, quoted

_TAKEN = frozenset(
    {"model", "path", "torch", "self", "program", "traced", "dynamic_shapes", "Entry", "example"}
)
_MOST_LISTED = 16
_SIDES = {-1: "width", -2: "height", -3: "depth"}


@dataclass
class Script:
    """An export script with its paths left open, so that it can be tried in another folder."""

    origin: Provenance
    imports: set[str]
    body: list[str]
    names: dict[int, str] = field(default_factory=dict)
    """What it calls each tensor of the example."""
    outputs: tuple[str, ...] = ()
    stored: list[Tensor] | None = None
    """An example that cannot be made up, and is kept beside the file."""

    @property
    def is_function(self) -> bool:
        return not (self.origin.is_importable or self.origin.command)

    def text(self, path: Path) -> str:
        literal, body = relative(path, self.origin.start), "\n".join(self.body)
        if self.is_function:
            summary = "Exports the model again: call `export` with it."
            main = f"\ndef export(model, path={literal}):\n{indent(body, '    ')}"
        else:
            summary = "Makes the file at `path` again. Run this from where that path starts."
            main = f"path = {literal}\n\n{body}"
        standard = sorted(
            each for each in self.imports if _package(each) in sys.stdlib_module_names
        )
        others = sorted(self.imports - set(standard), reverse=True)
        blocks = (f'"""{summary}"""', "\n".join(standard), "\n".join(others), main)
        return "\n\n".join(filter(None, blocks)) + "\n"


def _package(statement: str) -> str:
    return statement.split()[1].partition(".")[0]


def copying_script(origin: Provenance, source: Path, companions: Sequence[Path]) -> Script:
    """The script that runs the user's own script, and copies the file that it makes."""
    command = ", ".join(map(quoted, origin.command))
    body = [f"subprocess.run([sys.executable, {command}], check=True)"]
    body.append(f"shutil.copyfile({relative(source, origin.start)}, path)")
    for each in companions:
        beside = f"os.path.join(os.path.dirname(path), {relative(each, source.parent)})"
        body.append(f"shutil.copyfile({relative(each, origin.start)}, {beside})")
    modules = ("shutil", "subprocess", "sys", *["os"] * bool(companions))
    return Script(origin, {f"import {name}" for name in modules}, body)


def exporting_script(
    bench: Bench, origin: Provenance, recipe: Recipe, exported: Exported, dims: Sequence[Dim]
) -> Script:
    """The script that exports the model. Raises `Unchecked` if its call cannot be written."""
    example = exported.example
    script = Script(origin, {"import torch"}, [], input_names(bench, example), output_names(bench))
    if origin.is_importable:
        imports, script.body = building_lines(origin, bench.settings)
        script.imports |= imports
    script.body.append("model.eval()")
    if bench.on_real_gpu or has_gpu():
        script.body.append(f"model.to({quoted(bench.settings.device)})")
    if recipe.takes_example:
        script.body += [*_wrapper(bench, example, script.names), ""]
        script.body += _example_lines(bench, example, script)
    axes = axis_names(dims, script.names)
    tops = {axis: d.max for d in dims for axis, formula in d.terms if formula.is_name}
    tops |= axis_sizes(dims, exported.largest) if exported.largest else {}
    plan = ExportPlan(
        {name: axes[index] for index, name in script.names.items()},
        script.outputs,
        {axes[t][n]: DimBounds(max=top) for (t, n), top in tops.items()},
        bench.subject.method,
        sum(each.numel() * each.element_size() for each in bench.model.parameters()),
        bench.settings,
        exported.options,
    )
    script.imports |= recipe.imports(plan)
    script.body += ["", *recipe.lines(plan)]
    return script


def input_names(bench: Bench, example: Example) -> dict[int, str]:
    """The name for each tensor's index, in the order of the model's parameters."""
    signature = binding.signature_of(bench.model, bench.subject.method)
    tensors = [each for each in binding.arguments_of(signature, example) if each.index is not None]
    names = _identifiers([each.name for each in tensors], _TAKEN)
    return {each.index or 0: name for each, name in zip(tensors, names, strict=True)}


def output_names(bench: Bench) -> tuple[str, ...]:
    count = len(bench.eager(bench.example))
    with bench.afresh():
        leaves = binding.named_leaves("output", bench.call(bench.model, bench.example))
    names = [re.sub(r"^output_(?=\D)", "", name) for name, leaf in leaves if leaf is not None]
    if len(names) != count or names == ["output_0"]:
        names = [f"output_{number}" for number in range(count)] if count > 1 else ["output"]
    return tuple(_identifiers(names, frozenset(input_names(bench, bench.example).values())))


def axis_names(dims: Sequence[Dim], names: Mapping[int, str]) -> dict[int, dict[int, str]]:
    labels: dict[str, str] = {}
    for dim in dims:
        tensor, axis = dim.axes[0]
        side = _SIDES.get(axis - dim.rank) if dim.is_spatial else None
        usual = dim.label if dim.label.isidentifier() else "batch" if dim.is_batch else side
        is_free = usual and usual not in labels.values()
        labels[dim.name] = usual if usual and is_free else f"{names[tensor]}_dim{axis}"
    axes: dict[int, dict[int, str]] = {index: {} for index in names}
    for (tensor, axis), formula in sorted({t[0]: t[1] for d in dims for t in d.terms}.items()):
        axes[tensor][axis] = formula.spelt(labels)
    return axes


def _identifiers(texts: Sequence[str], taken: frozenset[str]) -> list[str]:
    names: list[str] = []
    for text in texts:
        name = re.sub(r"\W+|^(?=\d)", "_", text, flags=re.ASCII) or "_"
        while name in taken or name in names or keyword.iskeyword(name):
            name += "_"
        names.append(name)
    return names


def _wrapper(bench: Bench, example: Example, names: Mapping[int, str]) -> Iterator[str]:
    """The lines of a wrapper module, unless `forward` takes these very names in a row."""
    subject = bench.subject
    parameters = binding.signature_of(bench.model, subject.method).parameters.values()
    leading = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    values = (*example.args, *example.kwargs.values())
    is_plain = all(map(torch.is_tensor, values)) and not subject.constants
    if is_plain and subject.method == "forward" and leading[: len(names)] == [*names.values()]:
        return
    variables = {id(tensor): names[n] for n, tensor in enumerate(inputs.tensors_of(example))}
    arguments = [_source(value, variables) for value in example.args]
    for key, value in {**example.kwargs, **subject.constants}.items():
        text = _source(value, variables)
        arguments.append(f"{key}={text}" if _is_name(key) else f"**{{{quoted(key)}: {text}}}")
    method = "self.model" if subject.method == "forward" else f"self.model.{subject.method}"
    if not _is_name(subject.method):
        method = f"getattr(self.model, {quoted(subject.method)})"
    yield from ("", "", "class Entry(torch.nn.Module):", "    def __init__(self, model):")
    yield from ("        super().__init__()", "        self.model = model", "")
    yield f"    def forward({', '.join(('self', *names.values()))}):"
    yield f"        return {method}({', '.join(arguments)})"
    yield from ("", "", "model = Entry(model).eval()")


def _is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def _source(value: Any, variables: Mapping[int, str]) -> str:
    if isinstance(value, Tensor) and id(value) in variables:
        return variables[id(value)]
    if type(value) in (list, tuple):
        items = ", ".join(_source(item, variables) for item in value)
        return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        pairs = (f"{_source(k, variables)}: {_source(v, variables)}" for k, v in value.items())
        return f"{{{', '.join(pairs)}}}"
    if type(value) is str:
        return quoted(value)
    if type(value) is float:
        return repr(value) if abs(value) < float("inf") else f'float("{value}")'
    if value is None or type(value) in (bool, int, torch.dtype):
        return repr(value)
    raise Unchecked(
        f"a script cannot spell its argument of type `{type(value).__name__}`; "
        "name a module that takes tensors, and builds that argument itself"
    )


def _example_lines(bench: Bench, example: Example, script: Script) -> list[str]:
    tensors = inputs.tensors_of(example)
    moved = f".to({quoted(bench.settings.device)})" if bench.on_real_gpu else ""
    texts = [_drawn(tensor) + moved for tensor in tensors]
    torch.manual_seed(bench.settings.seed)
    drawn = [eval(text, {"torch": torch}) for text in texts]
    if all(map(_is_dense, tensors)) and bench.accepts(inputs.with_tensors(example, drawn)):
        return [f"{name} = {texts[index]}" for index, name in script.names.items()]
    script.stored = [tensors[index].detach().clone() for index in script.names]
    return [f'{", ".join(script.names.values())}, = torch.load(f"{{path}}.example")']


def _is_dense(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_quantized


def _drawn(tensor: Tensor) -> str:
    """An expression for a tensor like this one."""
    shape = repr(tuple(tensor.shape))
    dtype = "" if tensor.dtype == torch.float32 else f", dtype={tensor.dtype}"
    if not _is_dense(tensor) or not tensor.numel():
        return f"torch.zeros({shape}{dtype})"
    if tensor.is_complex():
        return f"torch.randn({shape}{dtype})"
    low, high = tensor.min().item(), tensor.max().item()
    if tensor.is_floating_point():
        is_mask = not tensor.isfinite().all() or (high == 0 and low < -1e3)
        if is_mask or low == high:
            return f"torch.{'zeros' if is_mask or not low else 'ones'}({shape}{dtype})"
        return f"torch.{'rand' if low >= 0 else 'randn'}({shape}{dtype})"
    if low == high:
        return f"torch.full({shape}, {low}{dtype})"
    if tensor.numel() <= _MOST_LISTED:
        return f"torch.tensor({tensor.tolist()}{dtype})"
    return f"torch.randint({int(low)}, {int(high) + 1}, {shape}{dtype})"
