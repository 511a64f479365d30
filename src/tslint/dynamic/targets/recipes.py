"""What a target's folder says of its files: their suffix, and the lines that make one.

Each exporter module may have a module `recipe` beside it, which defines `RECIPE`. Those import no
torch, since the target of a named file is chosen before anything runs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tslint.core.settings import DimBounds, Settings
from tslint.core.targets import Target
from tslint.core.torchscript_names import HOMES


@dataclass(frozen=True)
class ExportPlan:
    """What a recipe's lines may use: the variables `model` and `path`, and one for each input."""

    inputs: Mapping[str, Mapping[int, str]]
    """For each input's variable, in order, the name of each axis that varies."""
    outputs: tuple[str, ...]
    bounds: Mapping[str, DimBounds]
    method: str
    weight_bytes: int
    settings: Settings
    options: Mapping[str, Any]
    """What tslint chose in making the file, as in `Exported.options`."""
    held: Set[str] = frozenset()
    """The axes that the exporter takes for one number, though the file has no need of that."""

    @property
    def arguments(self) -> str:
        return f"({', '.join(self.inputs)}{',' * (len(self.inputs) == 1)})"


@dataclass(frozen=True)
class Snippet:
    """Lines of a saved script, with the import statements that they need."""

    lines: Sequence[str] = ()
    imports: Set[str] = field(default_factory=frozenset)

    def __add__(self, other: "Snippet") -> "Snippet":
        """Both, as two paragraphs."""
        gap = [""] * bool(self.lines and other.lines)
        return Snippet([*self.lines, *gap, *other.lines], self.imports | other.imports)


@dataclass(frozen=True)
class Step:
    """A call on the way to such a file, which `--run` watches. Its first argument leads there."""

    module: str
    name: str
    converts: bool = False
    """Whether the call takes a model or its graph, and not what an earlier step gave."""
    example: str = ""
    """The name of its parameter for an example, if it can capture a model by itself."""
    wrote: Callable[[Sequence[Any], Any], Any] | None = None
    """Gives the path or buffer that the call filled, from its arguments and its result."""


class Recipe(ABC):
    suffix: str
    """The suffix of the files that `--save` writes."""
    other_suffixes: tuple[str, ...] = ()
    """What else users call such files."""
    packages: tuple[str, ...] = ()
    """The packages beside torch whose versions go into the record."""
    takes_example: bool = True
    """Whether the export needs an example. If so, `model.forward` takes the inputs in a row."""
    takes_any_letters: bool = False
    """Whether an input's name may go beyond ASCII, which TorchScript saves and cannot load."""
    keeps_attributes: bool = False
    """Whether the file holds even those attributes of the model that are no tensors."""
    steps: tuple[Step, ...] = ()

    def imports(self, plan: ExportPlan) -> set[str]:
        """The import statements that its lines need, beside that of torch."""
        return set()

    def fills_defaults(self, plan: ExportPlan) -> bool:
        """Whether the exporter passes `forward`'s defaults too, by place and as tensors."""
        return False

    @abstractmethod
    def recognises(self, path: Path) -> bool:
        """Whether this target made the file. Raises `UnreadableArchiveError` if it is broken."""

    @abstractmethod
    def lines(self, plan: ExportPlan) -> Iterator[str]:
        """The statements that export `model` to `path`."""

    def stripping(self, *, with_example: bool) -> Snippet:
        """The statements that take absolute paths and source text out of the file at `path`.

        They work on the file, and not on the graph, so that they serve for a user's own as well.
        `with_example` says that it was exported with real data, which must go too.
        """
        return Snippet()


def rewriting(comment: str, body: Iterable[str], *imports: str) -> Snippet:
    """The statements that copy the archive at `path`, with `body` writing each `member`."""
    lines = (
        f"# {comment}",
        'with ZipFile(path) as old, ZipFile(f"{path}.part", "w") as new:',
        "    for member in old.infolist():",
        *(f"        {line}" for line in body),
        'os.replace(f"{path}.part", path)',
    )
    return Snippet(lines, {"import os", "from zipfile import ZipFile", *imports})


WITHOUT_DEBUG_INFO = rewriting(
    "The debug information holds absolute paths and the source text.",
    [
        'if not member.filename.endswith(".debug_pkl"):',
        "    new.writestr(member, old.read(member))",
    ],
)
"""How a TorchScript archive is stripped. Its traced inputs have shapes, but no values."""


def recipe_for(target: Target) -> Recipe | None:
    folder = target.exporter.rpartition(".")[0]
    if not folder or not find_spec(f"{folder}.recipe"):
        return None
    recipe: Recipe = import_module(f"{folder}.recipe").RECIPE
    return recipe


def head_of(path: Path) -> bytes:
    """Enough of a file to tell its format by."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(256)
    return b""


def quoted(text: str) -> str:
    """A string literal, in double quotes where that needs no further escape."""
    literal = repr(text)
    return literal if '"' in literal else f'"{literal[1:-1]}"'


def torchscript_function(name: str) -> tuple[str, str]:
    """How a script names this function on every release of torch, and the comment that says why."""
    return f"{HOMES[name]}.{name}", "# Since torch 2.16, TorchScript has no public functions."
