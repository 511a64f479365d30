"""What the formats for CI services share."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from tslint.core.escaping import inert
from tslint.core.files import display_path
from tslint.core.finding import Finding
from tslint.core.identity import identify
from tslint.core.source import Sources
from tslint.output.full import evidence_text


def github_checkout(findings: Sequence[Finding], here: Path) -> Path:
    """GitHub wants paths from the top of the repository, wherever the job has gone since."""
    named = os.environ.get("GITHUB_WORKSPACE")
    spellings = (Path(named).resolve(), here / named) if named else ()
    paths = [here / finding.span.path for finding in findings]
    for workspace in spellings:
        if path := next((each for each in paths if each.is_relative_to(workspace)), None):
            # `actions/checkout` may have been given a folder. A submodule lies deeper.
            inside = (each for each in reversed(path.parents) if each.is_relative_to(workspace))
            return next((each for each in inside if (each / ".git").exists()), workspace)
    return here


def headline(finding: Finding) -> str:
    """A service points at lines of the file, so a notebook's cell has to go in the text."""
    span = finding.span
    cell = "" if span.cell is None else f"cell {span.cell}, line {span.line}: "
    status = "" if finding.status == "suspected" else f" ({finding.status})"
    return inert(f"{cell}{finding.message}{status}")


def story(finding: Finding) -> list[str]:
    proof = [evidence_text(evidence) for evidence in finding.evidence]
    return [headline(finding), *map(inert, proof), inert(f"help: {finding.help}")]


def fingerprints(findings: Sequence[Finding], base: Path) -> Iterator[str]:
    """One for each finding. They differ from each other, and stay the same when lines move."""
    sources = Sources()
    seen: Counter[tuple[str, ...]] = Counter()
    for finding in findings:
        key = (display_path(finding.span.path, base), *identify(finding, sources))
        seen[key] += 1
        yield sha256(ascii((*key, seen[key])).encode()).hexdigest()[:32]
