"""`--list-rules` and `--explain`."""

from collections.abc import Iterator
from pathlib import Path

from tslint.catalogue import RULES
from tslint.core.errors import UsageError
from tslint.core.rule import Rule
from tslint.core.selection import expand
from tslint.core.targets import TARGETS
from tslint.output.json import dumps
from tslint.output.text import Line, prose
from tslint.output.view import View

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the pages; an editable install finds them in the checkout.
_PAGE_FOLDERS = (_PACKAGE / "pages", _PACKAGE.parents[1] / "rules")


def rule_lines(view: View) -> Iterator[Line]:
    longest = max(len(rule.name) for rule in RULES.values())
    for code, rule in sorted(RULES.items()):
        targets = "all" if set(rule.targets) == set(TARGETS) else ", ".join(rule.targets)
        lead = [(code, "bold"), (f"  {rule.name:<{longest}}  ", "")]
        yield from prose(lead, f"{rule.summary} [{targets}]", view.width)


def rules_json() -> str:
    keys = ("code", "name", "kind", "severity", "targets", "summary", "help")
    return dumps([{key: getattr(rule, key) for key in keys} for _, rule in sorted(RULES.items())])


def page(selector: str) -> str:
    """A rule's page in Markdown; for a prefix, all of its rules' pages."""
    return "\n".join(_page(RULES[code]) for code in sorted(expand([selector], RULES)))


def _page(rule: Rule) -> str:
    for folder in _PAGE_FOLDERS:
        if (file := folder / f"{rule.code}-{rule.name}.md").is_file():
            return file.read_text("utf-8")
    raise UsageError(
        f"the page for {rule.code} is missing from this installation; reinstall tslint"
    )
