"""The source files that an archive's debug information names."""

import re
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from tslint.audit.archive.container import MIB, UnreadableArchiveError, open_container
from tslint.audit.archive.exported import programs_in
from tslint.audit.archive.torchscript import is_traced
from tslint.audit.leaks import leaks
from tslint.core.finding import Finding

_SOURCE_FILE = re.compile(rb'(?:[\0\n]|File \\")((?:/|[A-Z]:\\)[^\0\n"]{1,400}?\.py)')
"""An absolute path in a pickled string, or in a stack trace within JSON."""
_MOST_SEARCHED = 64 * MIB


def archive_leaks(path: Path) -> list[Finding]:
    with suppress(UnreadableArchiveError), open_container(path) as container:  # `audit` says why.
        programs = programs_in(container)
        members = programs or container.names("code/", ".debug_pkl")
        totals = zip(members, accumulate(map(container.size, members)), strict=True)
        texts = (container.read(member) for member, total in totals if total <= _MOST_SEARCHED)
        files = {e.decode(errors="replace") for text in texts for e in _SOURCE_FILE.findall(text)}
        target = "export" if programs else "trace" if is_traced(container) else "script"
        return leaks(path, target, files, has_text=bool(files) and target != "trace")
    return []
