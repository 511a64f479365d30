"""Interprets one model that the user named, with the shapes that they declared."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import libcst as cst

from tslint.analysis.entry_points import FileInterpreter
from tslint.analysis.flow import calls, expressions, names
from tslint.analysis.flow.state import Arguments, Run
from tslint.analysis.shapes import FIXED, Dim, Origin, Shape, Varies
from tslint.analysis.source.fragment import Fragment
from tslint.analysis.source.outline import FunctionOutline, Region
from tslint.analysis.source.project import Module
from tslint.analysis.values import (
    PLAIN,
    Class,
    Const,
    Function,
    Instance,
    Object,
    OneOf,
    Tensor,
    Value,
    present,
)
from tslint.core.source import Source


@dataclass(frozen=True)
class DeclaredInput:
    keyword: str | None
    axes: tuple[str | None, ...]
    """A name for each axis that varies."""
    is_boolean: bool


@dataclass(frozen=True)
class NamedModel:
    expression: str
    method: str = "forward"
    inputs: tuple[DeclaredInput, ...] = ()
    constants: Mapping[str, object] = field(default_factory=dict)


class UnknownModelError(Exception):
    """The source does not show what the expression gives."""


class ModelInterpreter(FileInterpreter):
    def __init__(self, run: Run, module: Module, model: NamedModel) -> None:
        super().__init__(run, module, ())
        self._model = model

    def interpret(self) -> None:
        self._run_built()
        for cls in self._perhaps_built() if self.run.unseen_layers else ():
            if cls not in self.run.submodules:
                self._run_model(self._build(cls))

    def _run_built(self) -> None:
        self.run.whole_model = True
        built = self._built()
        for model in built.options if isinstance(built, OneOf) else (built,):
            if not isinstance(model, Object):
                raise UnknownModelError
            self._run(model)
        self.run.whole_model = False

    def _evaluated(self, module: Module, code: str) -> Value:
        source = Source(module.path, code)
        region = Region(1, 0, len(source.lines), len(source.lines[-1].encode()))
        fragment = Fragment.of_expression(source, region)
        line = cst.ensure_type(fragment.root, cst.SimpleStatementLine)
        expression = cst.ensure_type(line.body[0], cst.Expr).value
        frame = self.run.at_top_level(module, fragment, "init")
        return present(expressions.evaluate(frame, expression))

    def _built(self) -> Value:
        value = self._evaluated(self.module, self._model.expression)
        if isinstance(value, Class | Function):
            value = self._call(value, "init", Arguments([], open_keywords=self._needs_more(value)))
        return present(value)

    def _needs_more(self, maker: Class | Function) -> bool:
        """With no required argument, the defaults are the model's configuration."""
        start: Value | None = maker
        if isinstance(maker, Class):
            start = names.class_member(self.run, maker.lineage, "__init__")
        found = calls.definition(self.run, start) if isinstance(start, Function) else None
        required = [each for each in found[1].params.params if not each.default] if found else []
        return len(required) > isinstance(maker, Class)

    def _run(self, model: Object) -> None:
        named = self._model
        lineage = model.cls.lineage if isinstance(model, Instance) else []
        method = names.class_member(self.run, lineage, named.method)
        given = self._arguments()
        if isinstance(method, Function):
            bound: list[Value] = [] if "staticmethod" in method.decorators else [model]
            calls.run_entry_point(self.run, method, bound, exported=True, given=given)
        elif model.children is not None and named.method == "forward":
            self._call(model, "forward", given or Arguments([Tensor(Shape(Origin.INPUT))]))
        else:
            raise UnknownModelError

    def _constants(self) -> Arguments:
        given = Arguments([])
        for name, value in self._model.constants.items():
            given.keywords[name] = PLAIN if isinstance(value, list | dict) else Const(value)
        return given

    def _arguments(self) -> Arguments | None:
        if not self._model.inputs:
            return None
        given = self._constants()
        varying: dict[str, Dim] = {}
        for each in self._model.inputs:
            axes = [varying.setdefault(n, Dim(Varies.YES)) if n else FIXED for n in each.axes]
            tensor = Tensor(Shape(Origin.INPUT, axes), boolean=each.is_boolean)
            if each.keyword:
                given.keywords[each.keyword] = tensor
            else:
                given.args.append(tensor)
        return given

    def _perhaps_built(self) -> list[Class]:
        """The classes that the building code names, as one that reads a YAML file does."""
        found: dict[Class, None] = {}
        for function in list(self.run.builders):
            outline, module = function.outline, function.module
            text = module.code_of(outline.region) if isinstance(outline, FunctionOutline) else ""
            for name in dict.fromkeys(re.findall(r"(?<![\w.])[A-Za-z_]\w*(?![\w(])", text)):
                value = names.module_attribute(self.run, module, name)
                if isinstance(value, Class) and value.is_module and value is not function.owner:
                    found[value] = None
        return list(found)
