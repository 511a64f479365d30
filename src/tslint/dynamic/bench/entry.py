"""The model's entry point: a module that calls it, and the line that defines it."""

import inspect
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from tslint import locate
from tslint.core.finding import Span
from tslint.dynamic.bench.model_state import modules_of
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.runtime import inputs


class Entry(nn.Module):
    """Calls the model's method on the tensors of an example, with everything else bound."""

    def __init__(self, model: Any, subject: Subject, example: Example) -> None:
        super().__init__()
        self.model = model
        self.training = getattr(model, "training", False)
        self.example = example
        self.method, self.constants = subject.method, dict(subject.constants)

    def forward(self, *tensors: Tensor) -> Any:
        example = inputs.with_tensors(self.example, tensors)
        return method_of(self.model, self.method)(*example.args, **example.kwargs, **self.constants)


def method_of(model: Any, name: str) -> Any:
    return model if name == "forward" else getattr(model, name)


def entry_span(model: Any, subject: Subject, root: Path) -> Span:
    """The definition of the method, or failing that of anything of the user's nearby."""
    method = getattr(model, subject.method, model)
    inner = (module.forward for module in modules_of(model))
    functions = (method, *inner, type(model).__call__, subject.build)
    codes = [code for f in functions if (code := getattr(inspect.unwrap(f), "__code__", None))]
    own = [code for code in codes if locate.is_user_file(code.co_filename)]
    if not own and (place := subject.origin or locate.definition_of(subject.name, root)):
        return place
    code = (own or codes)[0]
    return locate.span_at(code.co_filename, code.co_firstlineno)
