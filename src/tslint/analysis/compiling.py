"""What TorchScript decides while it compiles, leaving the other side of a branch unread."""

import re
from functools import lru_cache

import libcst as cst

from tslint.analysis.events import Activation
from tslint.analysis.source.fragment import walk
from tslint.analysis.source.prose import lines_naming
from tslint.analysis.values import Class

_STATIC_QUESTIONS = frozenset(("is_scripting", "isinstance", "hasattr"))
_OVERLOADS = ("_overload", "_overload_method")
_TYPE_COMMENT = re.compile(r"#\s*type:\s*(?!ignore|\s)")
_FINAL = re.compile(r"(\w+)\s*:\s*[\w.]*Final\b")
_LISTED = re.compile(r"__constants__\s*\+?=([^\])]*)")


def may_be_static(activation: Activation, test: cst.CSTNode) -> bool:
    """False only where both sides of the test are sure to be compiled."""
    words = _STATIC_QUESTIONS | constants_of(activation.owner)
    for node in walk(test):
        if isinstance(node, cst.Name) and node.value in words:
            return True
        if isinstance(node, cst.ComparisonTarget) and isinstance(node.operator, cst.Is | cst.IsNot):
            return True
    return False


def is_typed_elsewhere(activation: Activation) -> bool:
    """By a type comment, or by overloads, which bind the name more than once."""
    function = activation.function
    if function is None or function.outline is None:
        return True
    scope = function.owner.outline.members if function.owner else function.module.outline.bindings
    text = function.module.text_of(function.outline.region)
    overloaded = len(scope.get(function.name, ())) > 1 and any(
        lines_naming(function.module.source.text, name) for name in _OVERLOADS
    )
    return overloaded or bool(_TYPE_COMMENT.search(text))


def constants_of(cls: Class | None) -> set[str]:
    """The attributes that are `Final`, or listed in `__constants__`."""
    lineage = cls.lineage if cls else []
    texts = (base.module.code_of(base.outline.region) for base in lineage)
    return {name for text in texts for name in _declared_constants(text)}


@lru_cache(maxsize=64)
def _declared_constants(text: str) -> frozenset[str]:
    final = _FINAL.findall(text) if "Final" in text else []
    return frozenset(final + re.findall(r"\w+", " ".join(_LISTED.findall(text))))
