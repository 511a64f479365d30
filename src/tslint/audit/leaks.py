"""What an exporter left in a file of the machine and the source that it was made from."""

from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from tslint.audit.quoting import quoted
from tslint.catalogue.deploy import SOURCE_IN_FILE
from tslint.core.finding import Finding
from tslint.locate import Site, whole_file


def leaks(path: Path, target: str, files: Iterable[str], *, has_text: bool) -> list[Finding]:
    """A note on a file whose stack traces name these `files`, and may quote them."""
    # On any system, this kind of path knows both drives and a leading slash.
    paths = sorted({each for each in files if PureWindowsPath(each).root})
    held = ["source text"] * has_text
    if paths:
        example = max(paths, key=lambda each: Site(each, 1).is_users)
        counted = f"{len(paths)} absolute path{'s' * (len(paths) != 1)}"
        held.append(f"{counted}, such as {quoted(example)}")
    message = f"{path.name} holds {' and '.join(held)}"
    finding = Finding.of(SOURCE_IN_FILE, whole_file(path), message, (target,), subject=path.name)
    return [finding] if held else []
