"""Writes the script that exports a model again. The user's text goes in only as literals."""

import keyword
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from textwrap import indent
from typing import Any

import torch

from tslint.core import nests
from tslint.core.settings import DimBounds
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.files import binding
from tslint.dynamic.files.saving.example_text import (
    ExampleText,
    Variables,
    example_texts,
    variables_of,
)
from tslint.dynamic.files.saving.machine_paths import is_local_path
from tslint.dynamic.files.saving.names import axis_names, output_names
from tslint.dynamic.files.saving.provenance import building_lines, relative
from tslint.dynamic.probes.dims import Dim, axis_sizes
from tslint.dynamic.records.artifact import Exported, Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import Provenance
from tslint.dynamic.records.workarounds import Workarounds
from tslint.dynamic.runtime import inputs
from tslint.dynamic.runtime.device import has_gpu
from tslint.dynamic.runtime.placing import has_own_cuda
from tslint.dynamic.targets.program.capture import GuardedExport
from tslint.dynamic.targets.recipes import ExportPlan, Recipe, Snippet, quoted

_HIDING_GPU = '# It was checked on the CPU.\nos.environ["CUDA_VISIBLE_DEVICES"] = ""'


@dataclass(frozen=True)
class Script:
    """An export script with its path left open, so that it can be tried in another folder."""

    origin: Provenance
    code: Snippet
    example: ExampleText = field(default_factory=ExampleText)
    hides_gpu: bool = False

    @property
    def is_function(self) -> bool:
        return not (self.origin.is_importable or self.origin.command)

    def text(self, path: Path) -> str:
        place, imports = relative(path, self.origin.start), self.code.imports
        if not path.is_relative_to(self.origin.start):  # The way there names private folders.
            place = f"os.path.join(os.path.dirname(__file__), {quoted(path.name)})"
            imports = imports | {"import os"}
        body = "\n".join(self.code.lines)
        if self.is_function:
            given = list(self.example.parameters)
            summary = "Exports the model again: call `export` with it"
            summary += ", and with the values of your example." if given else "."
            parameters = ", ".join(["model", f"path={place}", *["*"] * bool(given), *given])
            main = f"\ndef export({parameters}):\n{indent(body, '    ')}"
        else:
            summary = "Makes the file at `path` again. Run this from where that path starts."
            main = f"path = {place}\n\n{body}"
        hiding = _HIDING_GPU * self.hides_gpu
        imports = imports | ({"import os"} if hiding else set())
        ordered = sorted(imports, key=lambda each: (each.startswith("from"), each))
        standard = [each for each in ordered if _package(each) in sys.stdlib_module_names]
        others = [each for each in ordered if each not in standard]
        blocks = (f'"""{summary}"""', "\n".join(standard), hiding, "\n".join(others), main)
        return "\n\n".join(filter(None, blocks)) + "\n"


def _package(statement: str) -> str:
    return statement.split()[1].partition(".")[0]


def copying_script(
    origin: Provenance, recipe: Recipe, source: Path, companions: Sequence[Path]
) -> Script:
    """The script that runs the user's own, with no argument spelt, and copies what it makes."""
    start, (first, *arguments), lines = origin.start, origin.command, []
    words = [relative(start / first, start)]
    if first == "-m":
        words = [quoted(first), quoted(arguments.pop(0))]
    if arguments:
        lines.append("# Give this script the arguments that yours had. They may be secret.")
        words.append("*sys.argv[1:]")
    made = _place_of(source, start, arguments)
    lines.append(f"subprocess.run([sys.executable, {', '.join(words)}], check=True)")
    lines += [f"made = {made}", "shutil.copyfile(made, path)"]
    for each in companions:
        name = relative(each, source.parent)
        ends = (f"os.path.join(os.path.dirname({end}), {name})" for end in ("made", "path"))
        lines += ["shutil.copyfile(", *(f"    {end}," for end in ends), ")"]
    modules = ("shutil", "subprocess", "sys", *["os"] * bool(companions or made.startswith("os.")))
    copying = Snippet(lines, {f"import {name}" for name in modules})
    return Script(origin, copying + recipe.stripping(with_example=True))


def _place_of(file: Path, start: Path, arguments: Sequence[str]) -> str:
    """An expression for a file's path, by way of the argument that gave it or its folder."""
    real = Path(os.path.realpath(file))
    for number, argument in enumerate(arguments, 1):
        text, (option, _, value) = f"sys.argv[{number}]", argument.partition("=")
        if value and option.startswith("-"):
            text, argument = f'{text}.partition("=")[2]', value
        place = Path(os.path.realpath(start / argument))
        if place == real:
            return text
        if real.is_relative_to(place) and not start.is_relative_to(place):
            return f"os.path.join({text}, {relative(real, place)})"
    return relative(file, start)


def exporting_scripts(
    bench: Bench,
    origin: Provenance,
    recipe: Recipe,
    exported: Exported,
    dims: Sequence[Dim],
    workarounds: Workarounds,
) -> Iterator[Script]:
    """A script for each way to get an example, the best first. Raises `Unchecked` for none."""
    example = exported.example
    variables = variables_of(bench, example, recipe)
    opening = building_lines(origin, bench.settings) if origin.is_importable else Snippet()
    setup = ["model.eval()"]
    if bench.on_real_gpu and ":" in bench.settings.device:  # Which GPU a bare "cuda" means.
        opening = Snippet([f"torch.cuda.set_device({quoted(bench.settings.device)})"]) + opening
    if bench.on_real_gpu and has_own_cuda(bench.model):
        setup.append("model.cuda()")
    elif has_gpu():
        setup.append(f"model.to({quoted(bench.settings.device)})")
    if recipe.keeps_attributes:
        setup += _ignoring_private(bench.model)
    setup += workarounds.lines
    plan = _plan(bench, recipe, exported, dims, variables.tensors)
    plan = replace(plan, options={**plan.options, **workarounds.options})
    texts = iter([ExampleText()])
    if recipe.takes_example:
        setup += _wrapper(bench, example, variables, fills_defaults=recipe.fills_defaults(plan))
        texts = example_texts(bench, origin, example, variables)
    opening = Snippet(
        [*opening.lines, *setup], {*opening.imports, *workarounds.imports, "import torch"}
    )
    export = Snippet(workarounds.around(list(recipe.lines(plan))), recipe.imports(plan))
    for text in texts:
        code = opening + text.code + export + recipe.stripping(with_example=text.is_real)
        if has_gpu() and origin.is_importable and not bench.on_real_gpu:
            yield Script(origin, code, text, hides_gpu=True)
        yield Script(origin, code, text)  # A checkpoint from a GPU may need one to load.


def _plan(
    bench: Bench, recipe: Recipe, exported: Exported, dims: Sequence[Dim], names: Mapping[int, str]
) -> ExportPlan:
    axes = axis_names(dims, names)
    tops = {axis: d.max for d in dims for axis, formula in d.terms if formula.is_name}
    tops |= axis_sizes(dims, exported.largest) if exported.largest else {}
    guards = exported.guards if isinstance(exported, GuardedExport) else ()
    held = {name for guard in guards if guard.specialises for name in guard.dims}
    return ExportPlan(
        {name: axes[index] for index, name in names.items()},
        output_names(bench, recipe),
        {axes[t][n]: DimBounds(max=top) for (t, n), top in tops.items()},
        bench.subject.method,
        sum(each.numel() * each.element_size() for each in bench.model.parameters()),
        bench.settings,
        exported.options,
        {axes[tensor][axis] for dim in dims if dim.name in held for tensor, axis in dim.axes},
    )


def _ignoring_private(model: torch.nn.Module) -> Iterator[str]:
    """The lines that keep the compiler from saving an attribute with a path or an example."""
    for name, module in model.named_modules():
        if private := [key for key, value in vars(module).items() if _is_private(key, value)]:
            holder = f"model.get_submodule({quoted(name)})" if name else "model"
            ignored = (*getattr(module, "__jit_ignored_attributes__", ()), *private)
            yield f"{holder}.__jit_ignored_attributes__ = [{', '.join(map(quoted, ignored))}]"


def _is_private(name: str, value: Any) -> bool:
    is_example = re.match(r"_?(example|dummy)_input", name) and inputs.tensors_in(value)
    return bool(is_example) or any(map(is_local_path, nests.leaves(value, str)))


def _wrapper(
    bench: Bench, example: Example, variables: Variables, *, fills_defaults: bool
) -> Iterator[str]:
    """The lines of a wrapper module, unless `forward` takes these very names in a row."""
    subject, names = bench.subject, variables.tensors
    parameters = binding.signature_of(bench.model, subject.method).parameters.values()
    leading = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    values = (*example.args, *example.kwargs.values())
    is_plain = all(map(torch.is_tensor, values)) and not subject.constants
    passed = leading if fills_defaults else leading[: len(names)]
    if is_plain and subject.method == "forward" and passed == [*names.values()]:
        return
    by_id = {id(tensor): names[n] for n, tensor in enumerate(inputs.tensors_of(example))}
    by_id |= {id(value): name for name, value in variables.values.items()}
    arguments = [_source(value, by_id) for value in example.args]
    for key, value in {**example.kwargs, **subject.constants}.items():
        text = _source(value, by_id)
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
    if id(value) in variables:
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
