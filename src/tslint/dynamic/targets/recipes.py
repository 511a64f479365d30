"""What a target's folder says of its files: their suffix, and the lines that make one.

Each exporter module may have a module `recipe` beside it, which defines `RECIPE`. Those import no
torch, since the target of a named file is chosen before anything runs.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from tslint.core.settings import DimBounds, Settings
from tslint.core.targets import Target


@dataclass(frozen=True)
class ExportPlan:
    """The script has the variables `model` and `path`, and one for each input."""

    inputs: Mapping[str, Mapping[int, str]]
    """For each input's variable, in order, the name of each axis that varies."""
    outputs: tuple[str, ...]
    bounds: Mapping[str, DimBounds]
    method: str
    weight_bytes: int
    settings: Settings

    @property
    def arguments(self) -> str:
        return f"({', '.join(self.inputs)}{',' * (len(self.inputs) == 1)})"


class Recipe(ABC):
    suffix: str
    """Of the files that `--save` writes."""
    other_suffixes: tuple[str, ...] = ()
    """What else users call such files."""
    packages: tuple[str, ...] = ()
    """Beside torch, those whose versions go into the record."""
    takes_example: bool = True
    """Then `model` is a module whose `forward` takes the inputs in a row."""

    @abstractmethod
    def recognises(self, path: Path) -> bool:
        """Whether this target made the file. Raises `UnreadableArchiveError` if it is broken."""

    @abstractmethod
    def lines(self, plan: ExportPlan) -> Iterator[str]:
        """The statements that export `model` to `path`."""


def recipe_for(target: Target) -> Recipe | None:
    folder = target.exporter.rpartition(".")[0]
    if not folder or not find_spec(f"{folder}.recipe"):
        return None
    recipe: Recipe = import_module(f"{folder}.recipe").RECIPE
    return recipe


def quoted(text: str) -> str:
    """A string literal, in double quotes where that needs no further escape."""
    literal = repr(text)
    return literal if '"' in literal else f'"{literal[1:-1]}"'
