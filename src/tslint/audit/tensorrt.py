"""Settles the Torch-TensorRT findings that depend on more than one file's source.

The static pass caches by source, so it reports every save of a compiled module and every load
of a named file, with the name as its subject. Versions and other files decide which of them stand.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path, PurePosixPath

from tslint.audit.archive.container import UnreadableArchiveError
from tslint.audit.archive.reader import read_archive
from tslint.catalogue.deploy import (
    TENSORRT_LOAD_WITHOUT_IMPORT,
    TENSORRT_NEGATIVE_PADDING,
    TENSORRT_UNLOADABLE_SAVE,
)
from tslint.core.files import display_path
from tslint.core.finding import Finding, Related
from tslint.core.settings import Settings

_DECLARATIONS = (
    *("pyproject.toml", "requirements*.txt", "requirements/*.txt", "constraints*.txt"),
    *("setup.py", "setup.cfg", "environment.y*ml", "Pipfile", "*.lock", "Dockerfile*"),
)
_PIN = re.compile(
    r"""^(?:[^#\n]*?|\#\ (?:dependencies\ =\ \[.*?|\ *["']))  # No comment but a script's metadata.
    \btorch[-_]tensorrt
    (?:(?:\[\w+\])?\ *(?:={1,3}|~=(?=\ *\d+\.\d+\.))\ *(?:["'](?:==)?)?  # A requirement,
      |"\nversion\ =\ "  # a lock file,
      |-)  # or a wheel.
    (\d+\.\d+(?:\.\d+)?)""",
    re.MULTILINE | re.IGNORECASE | re.VERBOSE,
)
_REGISTERS = re.compile(
    r"^[^#\n]*(\b(import|from)\b[^#\n]*\b(torch_tensorrt|trtorch)\b|libtorchtrt)", re.MULTILINE
)
_NAMED_AS_ENGINE = re.compile(r"(?<![a-z])(trt|tensorrt)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class _Version:
    number: str
    source: str


def settle(
    findings: Sequence[Finding], python_files: Sequence[Path], settings: Settings
) -> tuple[Finding, ...]:
    root = settings.root
    saves = [finding for finding in findings if finding.code == TENSORRT_UNLOADABLE_SAVE.code]

    def settled(finding: Finding) -> Finding | None:
        if finding.code == TENSORRT_UNLOADABLE_SAVE.code:
            return _save(finding, root)
        if finding.code == TENSORRT_LOAD_WITHOUT_IMPORT.code:
            return _load(finding, saves, python_files, root)
        if finding.code == TENSORRT_NEGATIVE_PADDING.code and finding.subject == "default":
            return finding if _defaults_to_torchscript(finding, settings) else None
        return finding

    return tuple(filter(None, map(settled, findings)))


def _save(finding: Finding, root: Path) -> Finding | None:
    version = _version_for(finding.span.path, root)
    if version is None or version.number not in ("1.3", "1.3.0"):
        return None
    cause = f"with Torch-TensorRT 1.3.0, which {version.source}"
    return replace(finding, message=f"{cause}, {finding.message}")


def _defaults_to_torchscript(finding: Finding, settings: Settings) -> bool:
    """Whether Torch-TensorRT is older than 2, from which a module goes through Dynamo."""
    if version := _version_for(finding.span.path, settings.root):
        return version.number.startswith(("0.", "1."))
    return settings.torch_version is not None and settings.torch_version < (2, 1)


def _version_for(script: Path, root: Path) -> _Version | None:
    """The version of Torch-TensorRT: the nearest pin, or else what is installed."""
    for file in (script, *_declarations(script, root)):
        text = _text(file)
        if "tensorrt" in text.lower() and (pin := _PIN.search(text)):
            return _Version(pin[1], f"{display_path(file)} pins")
    with suppress(metadata.PackageNotFoundError):
        return _Version(metadata.version("torch-tensorrt").partition("+")[0], "is installed")
    return None


def _declarations(script: Path, root: Path) -> Iterator[Path]:
    for folder in script.parents:
        for pattern in _DECLARATIONS:
            yield from sorted(folder.glob(pattern))
        if folder == root or (folder / ".git").exists():
            return


def _load(
    finding: Finding, saves: Sequence[Finding], python_files: Sequence[Path], root: Path
) -> Finding | None:
    name, loader = _file_in(finding), finding.span.path
    saved = [save for save in saves if _file_in(save).name == name.name]
    on_disk = _holds_engine(loader.parent / name, root / name)
    is_engine = bool(saved or _NAMED_AS_ENGINE.search(name.name)) if on_disk is None else on_disk
    if not is_engine or _is_registered(loader, python_files):
        return None
    return replace(finding, related=tuple(Related(save.span, "saved here") for save in saved))


def _file_in(finding: Finding) -> PurePosixPath:
    return PurePosixPath((finding.subject or "").replace("\\", "/"))


def _holds_engine(*candidates: Path) -> bool | None:
    for path in candidates:
        with suppress(UnreadableArchiveError, ValueError):
            needs = read_archive(path, needs_only=True).dependencies
            return any(item.namespace == "tensorrt" for item in needs)
    return None


def _is_registered(loader: Path, python_files: Sequence[Path]) -> bool:
    """Whether the file, its package, or a module on either side of an import registers it."""
    own = _text(loader)
    for file in dict.fromkeys([loader, *loader.parent.glob("*.py"), *python_files]):
        text = _text(file)
        if not _REGISTERS.search(text):
            continue
        in_package = file.name == "__init__.py" and file.parent in loader.parents
        if file == loader or in_package or _imports(own, file) or _imports(text, loader):
            return True
    return False


def _imports(text: str, module: Path) -> bool:
    name = module.parent.name if module.stem == "__init__" else module.stem
    return bool(re.search(rf"^\s*(import|from)\b[^#\n]*\b{re.escape(name)}\b", text, re.MULTILINE))


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
    except OSError:
        return ""
