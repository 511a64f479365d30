"""Decides when a suppression that hid nothing in this run can hide nothing in any."""

import re

from tslint.catalogue import RULES
from tslint.catalogue.data import OUTPUT_MISMATCH
from tslint.catalogue.source import UNUSED_SUPPRESSION
from tslint.core.files import CPP_SUFFIXES
from tslint.core.finding import Finding
from tslint.core.lexing import python_statement
from tslint.core.rule import Kind, Rule
from tslint.core.selection import codes_of, unknown_rule
from tslint.core.settings import Settings
from tslint.core.source import Source
from tslint.core.suppression import Suppression

_FORM = "write `# tslint: ignore[TSL101]`, with a rule's code or name, on the faulty line"
_STEERS = r"\b(?:if|elif|while|for|and|or|not|in|assert|match|bool|any|all|min|max|sorted)\b"
_LEAVES = r"\b(?:int|float|round|range|item|tolist|math|np|numpy|\w*[tT]ensor)\b"

# The static pass is silent where it is unsure, and a run may still blame such a line. But a run
# can only blame code that does something of the rule's kind: these are generous tests for that.
_COULD_BE_BLAMED: dict[Kind, str] = {
    "source": "(?!)",
    "shape": rf"{_LEAVES}|\b(?:len|ceil|floor|sqrt|log2?|prod|numel|stride|tuple|list|format)\b"
    r"|(?i:pool|interpolate|upsample|resize|fold|norm|roll|fft)|[-+*/%]=|\bF\.|functional",
    "branch": rf"{_STEERS}|\b(?:range|zip|map|sum|list|tuple|\w*split|chunk|unbind)\b"
    r"|^[^=(]*,.*=|[(,]\s*\*|[<>]|[=!]=",
    "data": rf"{_STEERS}|{_LEAVES}|\b(?:data|deepcopy|equal|allclose|is_nonzero|array|cv2)\b",
    "device": r"(?i:device|cuda|cpu|tensor|rnn|lstm|gru)|\.(?:to|type)\("
    r"|\b(?:zeros|ones|empty|full|eye|a?range|linspace|logspace|rand\w*|from_numpy|one_hot"
    r"|\w+_window|\w+_indices|\w*fftfreq|pack\w+|pad_packed\w+)\b",
    "state": r"\b(?:self|cls)\.[\w.\[\]]+\s*[-+*/|&]?=|\.(?:append|update|\w+_)\(|\bif\b|\]\s*="
    r"|rand|choice|shuffle|uniform|time|trace|export|global|setattr|register_buffer|next\(",
    "export": "",
    "deploy": "",
}


def unused_finding(
    suppression: Suppression, source: Source, settings: Settings, off: set[str], *, ran: bool
) -> Finding | None:
    """`off` holds the codes turned off for this file; `ran` says that every model was run."""
    selector = suppression.selector
    rules = [RULES[code] for code in codes_of(selector, RULES)]
    if not rules:
        message = (
            unknown_rule(selector, RULES)
            if selector
            else "this comment names no rule in a form that tslint reads"
        )
        return _finding(suppression, settings, message, _FORM)
    if selector == "ALL":
        rules = [rule for rule in rules if rule.kind not in ("source", "export", "deploy")]
    code = _code_of(suppression, source)
    if not code.strip():
        message = "this comment is not on a line of any statement"
        return _finding(suppression, settings, message, "move it to the end of the faulty line")
    if len(rules) > 1:
        rules = [rule for rule in rules if rule is not OUTPUT_MISMATCH]
    targeted = [rule for rule in rules if set(rule.targets) & set(settings.targets)]
    if not targeted or any(rule.code in off for rule in targeted):
        return None
    in_cpp = source.path.suffix.lower() in CPP_SUFFIXES
    if not in_cpp and any(_could_be_used(rule, code, ran=ran) for rule in targeted):
        return None
    what = "nothing" if selector == "ALL" else f"no `{selector}` finding"
    where = "file" if suppression.lines is None else "statement"
    advice = "remove it; if only `--dynamic` finds the fault, add TSL003 to its list"
    return _finding(suppression, settings, f"this comment hides {what} in its {where}", advice)


def _could_be_used(rule: Rule, code: str, *, ran: bool) -> bool:
    if rule.kind == "deploy":
        return True  # These also depend on flags, scripts and archives that a run may lack.
    return not ran and (
        rule is OUTPUT_MISMATCH or bool(re.search(_COULD_BE_BLAMED[rule.kind], code))
    )


def _code_of(suppression: Suppression, source: Source) -> str:
    """The code that the comment covers, without comments."""
    if suppression.lines is None:
        return source.text.replace(source.lines[suppression.span.line - 1], "") or "pass"
    text = "\n".join(source.lines[suppression.lines.start - 1 : suppression.lines.stop - 1])
    for comment in reversed(python_statement(text, 0)[1]):
        text = text[: comment.start()] + text[comment.end() :]
    return text


def _finding(suppression: Suppression, settings: Settings, message: str, advice: str) -> Finding:
    return Finding.of(UNUSED_SUPPRESSION, suppression.span, message, settings.targets, help=advice)
