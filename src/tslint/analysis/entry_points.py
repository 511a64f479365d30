"""Finds what a file offers for export, and interprets each such model or function."""

import re
import string
from collections import defaultdict

from tslint.analysis.events import Phase
from tslint.analysis.flow import calls, names, statements
from tslint.analysis.flow.state import Arguments, Frame, Run
from tslint.analysis.shapes import Origin, Shape
from tslint.analysis.source.fragment import Fragment
from tslint.analysis.source.outline import FunctionOutline, Region
from tslint.analysis.source.project import Module
from tslint.analysis.source.prose import code_in, lines_naming
from tslint.analysis.values import Class, Function, Instance, Object, Tensor, Value, present

_EXPORTS = re.compile(
    r"\b(trace|trace_module|script|export|dynamo_export|optimize_for_inference)\("
    r"|jit\.(load|save)\(|torch_tensorrt"
)
_CALLED = re.compile(r"\b(\w+)\(")
_APART = str.maketrans(dict.fromkeys(string.punctuation.replace("_", ""), " "))
"""Splitting on these is several times quicker than a pattern for words."""
_EXPORT_MODULES = ("jit", "onnx", "torch.export", "torch_tensorrt")
_EXPORT_HINTS = (
    *(name + end for name in ("trace", "trace_module", "script", "export") for end in ("(", " as")),
    *("optimize_for_inference(", "jit.load(", "jit.save(", "torch_tensorrt"),
)
"""A text with none of these cannot match `_EXPORTS`, or an alias of an exporter."""


def model_classes(run: Run, module: Module) -> list[Class]:
    classes = (names.class_of(run, module, outline) for outline in module.outline.classes)
    return [cls for cls in classes if cls.is_module]


def _has_word(text: str, word: str) -> bool:
    """Many times quicker than a pattern that starts at a word's edge."""
    at = text.find(word)
    while at >= 0:
        around = text[max(at - 1, 0) : at] + text[at + len(word) : at + len(word) + 1]
        if not any(char.isalnum() or char == "_" for char in around):
            return True
        at = text.find(word, at + 1)
    return False


def _add_after_users(
    cls: Class, users: dict[str, list[Class]], seen: set[Class], ordered: list[Class]
) -> None:
    if cls not in seen:
        seen.add(cls)
        for user in users[cls.outline.name]:
            _add_after_users(user, users, seen, ordered)
        ordered.append(cls)


class FileInterpreter:
    """Starts from the outermost models, so that inner ones are seen as they are really used."""

    def __init__(self, run: Run, module: Module, entry_points: tuple[str, ...]) -> None:
        self.run, self.module, self.entry_points = run, module, entry_points
        self.classes = model_classes(run, module)
        self.built: dict[Class, Instance] = {}
        self.frame = self._outside("init")
        self._started: set[FunctionOutline | None] = set()
        self._shows_its_models = False

    def interpret(self) -> None:
        self.run.whole_model = True
        self._run_export_scripts()
        self._run_factories()
        self.run.whole_model = False
        self._shows_its_models = bool(self.built)
        for cls in self._outermost_first():
            if cls not in self.built and cls not in self.run.submodules and not self._is_base(cls):
                self._run_model(self._build(cls))
        for cls in self.classes:
            methods = self._further_entry_points(cls)
            if methods:
                self._run_methods(self.built.get(cls) or self._build(cls), methods)
        for outline in self._functions():
            if outline.name in self.entry_points:
                calls.run_entry_point(
                    self.run, names.function_of(self.run, self.module, outline), []
                )

    def _outside(self, phase: Phase, fragment: Fragment | None = None) -> Frame:
        fragment = fragment or Fragment(self.module.source, Region(1, 0, 1, 0), "\npass\n")
        return self.run.at_top_level(self.module, fragment, phase)

    def _functions(self) -> list[FunctionOutline]:
        last = (bindings[-1] for bindings in self.module.outline.bindings.values())
        return [binding for binding in last if isinstance(binding, FunctionOutline)]

    def _call(self, function: Value, phase: Phase, given: Arguments) -> Value:
        frame = self._outside(phase)
        return calls.call(frame, frame.activation.fragment.root, function, given)

    def _run_export_scripts(self) -> None:
        text = self.module.source.text
        if not any(_has_word(text, word) for word in _EXPORT_MODULES):
            return
        if not any(hint in text for hint in _EXPORT_HINTS):
            return
        text = code_in(text)
        aliases = re.findall(r"\b(?:trace|trace_module|script|export) as (\w+)", text)
        if "torch_tensorrt" in text:
            aliases += ["compile", *re.findall(r"\bcompile as (\w+)", text)]
        exports = re.compile("|".join([_EXPORTS.pattern, *(rf"\b{name}\(" for name in aliases)]))
        if not exports.search(text):
            return
        exporting = [f for f in self._functions() if exports.search(self.module.code_of(f.region))]
        called = "|".join([exports.pattern, *(rf"\b{f.name}\(" for f in exporting)])
        callers = [f for f in self._functions() if re.search(called, self.module.code_of(f.region))]
        regions = self.module.outline.script
        if any(re.search(called, self.module.code_of(region)) for region in regions):
            self._run_top_level(regions)
        for outline in sorted(callers, key=lambda outline: outline.takes_arguments):
            if not self.run.activations[outline, "script"]:
                function = names.function_of(self.run, self.module, outline)
                self._call(function, "script", Arguments([], open_keywords=True))
        self._run_exporting_methods(exports)
        self.built.update((model.cls, model) for model in self.run.exported)

    def _run_exporting_methods(self, exports: re.Pattern[str]) -> None:
        for outline in self.module.outline.classes:
            cls, code_of = names.class_of(self.run, self.module, outline), self.module.code_of
            if cls.is_module or not exports.search(code_of(outline.region)):
                continue
            instance = self._call(cls, "script", Arguments([], open_keywords=True))
            for name in outline.members:
                method = names.class_member(self.run, [cls], name)
                if not isinstance(method, Function) or not method.outline or name == "__init__":
                    continue
                if exports.search(code_of(method.outline.region)):
                    bound = [] if "staticmethod" in method.decorators else [instance]
                    self._call(method, "script", Arguments(bound, open_keywords=True))

    def _run_top_level(self, regions: list[Region]) -> None:
        variables: dict[str, Value] = {}
        for region in dict.fromkeys(regions):
            fragment = self.run.fragment(self.module, region, statement=True)
            if fragment is not None:
                frame = self._outside("script", fragment)
                frame.variables = variables
                statements.execute(frame, [fragment.root])
                variables = frame.variables

    def _run_factories(self) -> None:
        """A function with no parameters that returns a model shows how the model is set up."""
        if not self.classes:
            return
        own = {cls.outline.name for cls in self.classes}
        for outline in self._functions():
            text = "" if outline.takes_arguments else self.module.code_of(outline.region)
            if "return" in text and not own.isdisjoint(_CALLED.findall(text)):
                function = names.function_of(self.run, self.module, outline)
                model = present(self._call(function, "init", Arguments([])))
                if isinstance(model, Object):
                    self._run_model(model)

    def _outermost_first(self) -> list[Class]:
        users = defaultdict(list)
        for cls in self.classes:
            for word in set(self.module.code_of(cls.outline.region).translate(_APART).split()):
                users[word].append(cls)
        ordered: list[Class] = []
        seen: set[Class] = set()
        # A file mostly defines its parts before the whole.
        for cls in reversed(self.classes):
            _add_after_users(cls, users, seen, ordered)
        return ordered

    def _is_base(self, cls: Class) -> bool:
        """Whether the file uses this class only through subclasses that were already seen."""
        if not any(other in self.built or other in self.run.submodules for other in cls.heirs):
            return False
        own_forward = cls.outline.members.get("forward", [None])[-1]
        overridden = own_forward and not self.run.activations[own_forward, "forward"]
        if overridden and own_forward not in self._started and not self._shows_its_models:
            return False
        mentions = lines_naming(self.module.source.text, cls.outline.name)
        return all(line.lstrip().startswith(("class ", "super(")) for line in mentions)

    def _build(self, cls: Class) -> Instance:
        root = self.frame.activation.fragment.root
        return calls.instantiate(self.frame, root, cls, Arguments([], open_keywords=True))

    def _run_model(self, model: Object) -> None:
        if isinstance(model, Instance):
            self.built[model.cls] = model
            if names.class_member(self.run, model.cls.lineage, "forward"):
                self._run_methods(model, ["forward"])
                return
        if model.children is not None:
            self._call(model, "forward", Arguments([Tensor(Shape(Origin.INPUT))]))

    def _run_methods(self, model: Instance, methods: list[str]) -> None:
        for name in methods:
            method = names.class_member(self.run, model.cls.lineage, name)
            if isinstance(method, Function):
                self._started.add(method.outline)
                bound: list[Value] = [] if "staticmethod" in method.decorators else [model]
                calls.run_entry_point(self.run, method, bound)

    def _further_entry_points(self, cls: Class) -> list[str]:
        found = []
        for name, bindings in cls.outline.members.items():
            last = bindings[-1]
            if name != "forward" and isinstance(last, FunctionOutline):
                decorators = names.decorator_names(self.run, self.module, last.decorators)
                if name in self.entry_points or "torch.jit.export" in decorators:
                    found.append(name)
        return found
