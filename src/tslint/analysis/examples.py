"""Interprets a model once more, on inputs like the examples that it is exported with."""

import re
from pathlib import Path

from tslint.analysis.flow.state import Arguments, Run
from tslint.analysis.named_model import ModelInterpreter, NamedModel, UnknownModelError
from tslint.analysis.shapes import Dim, Origin, Shape, Varies
from tslint.analysis.source.project import Module
from tslint.analysis.values import Function, Seq, Tensor, Value
from tslint.core.settings import ModelSettings, Settings

_REFERENCE = re.compile(r"\s*(?:(.+?\.(?:py|ipynb))|([\w.]+))\s*:(.+)", re.DOTALL)


def _located(reference: str, root: Path) -> tuple[Path | None, str]:
    """The file and the expression of `net.py:build` or `net:build`."""
    found = _REFERENCE.fullmatch(reference)
    if found is None:
        return None, ""
    path = root / (found[1] or f"{found[2].replace('.', '/')}.py")
    return (path.resolve() if path.is_file() else None), found[3].strip()


def models_with_examples(settings: Settings) -> dict[Path | None, list[ModelSettings]]:
    """By the model's file. Under `--dynamic` there are none, as the examples are run."""
    found: dict[Path | None, list[ModelSettings]] = {}
    for model in settings.models:
        if model.examples and not settings.dynamic:
            found.setdefault(_located(model.model, model.root)[0], []).append(model)
    return found


class ExampleInterpreter(ModelInterpreter):
    """Reads the first example's ranks and dtypes, if the source shows them.

    As in the dynamic pass, an axis varies unless the model fixes it.
    """

    def __init__(self, run: Run, module: Module, model: ModelSettings) -> None:
        expression = _located(model.model, model.root)[1]
        super().__init__(run, module, NamedModel(expression, model.method, (), model.constants))
        self._settings = model
        self._free: list[Dim] = []

    def interpret(self) -> None:
        try:
            self._run_built()
        except (UnknownModelError, SyntaxError):
            return  # The first pass has read the file, and `--dynamic` reports a wrong name.
        for axis in self._free if self.run.unseen_layers else ():
            if axis.settled is Varies.YES:
                axis.settled = None  # Weights that are out of sight may fix it.

    def _arguments(self) -> Arguments:
        path, expression = _located(self._settings.examples or "", self._settings.root)
        if path is None:
            raise UnknownModelError
        examples = self._evaluated(self.run.load(path), expression)
        if isinstance(examples, Function):
            examples = self._call(examples, "init", Arguments([]))
        first = examples.items[0] if isinstance(examples, Seq) and examples.items else None
        if not isinstance(first, Seq) or not first.exact:
            raise UnknownModelError
        given = self._constants()
        inputs = [_input_like(example) for example in first.items]
        given.args += inputs
        if not self._settings.dims:
            self._free += (axis for x in inputs for axis in x.shape.dims or () if axis.is_long)
        for axis in self._free:
            axis.settled = Varies.YES
        return given


def _input_like(example: Value) -> Tensor:
    dims = example.shape.dims if isinstance(example, Tensor) and example.certain else None
    if not isinstance(example, Tensor) or not dims:
        raise UnknownModelError
    shape = Shape(Origin.INPUT).with_rank(len(dims))
    for index, dim in enumerate(dims):
        shape.at(index).is_long = dim.is_long
    return Tensor(shape, boolean=example.boolean, dtype=example.dtype, floating=example.floating)
