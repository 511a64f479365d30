"""What a saved file and its script call the inputs, the outputs and the axes."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence

from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.files import binding
from tslint.dynamic.probes.dims import Dim
from tslint.dynamic.records.example import Example
from tslint.dynamic.targets.recipes import Recipe

_IN_EVERY_SCRIPT = ("model", "path", "torch", "self", "program", "traced", "dynamic_shapes")
_TAKEN = frozenset({*_IN_EVERY_SCRIPT, "Entry", "example"})
_SIDES = {-1: "width", -2: "height", -3: "depth"}


def input_names(bench: Bench, example: Example, recipe: Recipe) -> dict[int, str]:
    """The name for each tensor's index, in the order of the model's parameters."""
    signature = binding.signature_of(bench.model, bench.subject.method)
    tensors = [each for each in binding.arguments_of(signature, example) if each.index is not None]
    texts = [each.name for each in tensors]
    if not recipe.takes_any_letters:
        texts = [text.encode("ascii", "replace").decode() for text in texts]
    names = identifiers(texts, "input", imported_by(recipe))
    return {each.index or 0: name for each, name in zip(tensors, names, strict=True)}


def imported_by(recipe: Recipe) -> list[str]:
    """The names that the last lines of a script need, and so no variable may take."""
    return [each.split()[-1] for each in recipe.stripping(with_example=True).imports]


def output_names(bench: Bench, recipe: Recipe) -> tuple[str, ...]:
    count = len(bench.eager(bench.example))
    with bench.afresh():
        leaves = binding.named_leaves("output", bench.call(bench.model, bench.example))
    names = [re.sub(r"^output_(?=\D)", "", name) for name, leaf in leaves if leaf is not None]
    if len(names) != count or names == ["output_0"]:
        names = [f"output_{number}" for number in range(count)] if count > 1 else ["output"]
    return tuple(_distinct(names, "output", input_names(bench, bench.example, recipe).values()))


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


def identifiers(texts: Iterable[str], kind: str, taken: Collection[str] = ()) -> list[str]:
    """A variable for each text, which neither the script nor `taken` has yet."""
    as_python_reads = (unicodedata.normalize("NFKC", text) for text in texts)
    return _distinct(as_python_reads, kind, {*_TAKEN, *taken})


def _distinct(texts: Iterable[str], kind: str, taken: Collection[str]) -> list[str]:
    """Names that keep the letters of any script. A text with none is named by its place."""
    names: list[str] = []
    for number, text in enumerate(texts):
        spaced = "".join(each if f"_{each}".isidentifier() else " " for each in text)
        name = re.sub(" +", "_", spaced)
        if not name.strip("_"):
            name = f"{kind}_{number}"
        name = name if name.isidentifier() else f"_{name}"
        while name in taken or name in names or keyword.iskeyword(name):
            name += "_"
        names.append(name)
    return names
