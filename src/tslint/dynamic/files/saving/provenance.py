"""Writes the statements with which a saved script imports and calls the user's code."""

import ast
import keyword
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from tslint.core.settings import Settings
from tslint.dynamic.files.saving.machine_paths import relative_path, with_relative_paths
from tslint.dynamic.records.example import ExampleSource
from tslint.dynamic.records.subject import Provenance
from tslint.dynamic.targets.recipes import Snippet, quoted
from tslint.locate import is_installed, is_user_file


def relative(path: Path, start: Path) -> str:
    """The path from `start`, as a literal."""
    return quoted(relative_path(path, start))


def building_lines(origin: Provenance, settings: Settings) -> Snippet:
    """The statements that leave the model in `model`.

    The working directory is the model's own, as it has been since the model was imported.
    """
    assert origin.module
    here, tree = Path.cwd(), _parsed(origin.expression)
    imports, seeding = _seeding(settings.seed)
    lines = []
    if here != origin.start:
        imports.add("import os")
        lines += ["path = os.path.abspath(path)", f"os.chdir({relative(here, origin.start)})"]
    search = _searching(_import_folders(origin.module, settings))
    names = _importing(origin.module, tree)
    call = ast.unparse(ast.Call(tree, [], []) if origin.is_factory else tree)
    lines += [*search.lines, *seeding, *names.lines, "", *seeding, f"model = {call}"]
    return Snippet(lines, imports | search.imports | names.imports)


def fetching_lines(
    origin: Provenance, source: ExampleSource, settings: Settings, variable: str
) -> Snippet:
    """The statements after `building_lines` that leave the user's examples in `variable`."""
    assert origin.module
    tree, (imports, seeding) = _parsed(source.expression), _seeding(settings.seed)
    search = names = Snippet()
    if source.module:
        known = _import_folders(origin.module, settings)
        search = _searching([f for f in _import_folders(source.module, settings) if f not in known])
        names = _importing(source.module, tree)
    lines = [*search.lines, *names.lines, *seeding, f"{variable} = {ast.unparse(tree)}"]
    return Snippet(lines, imports | search.imports | names.imports)


def _parsed(expression: str) -> ast.expr:
    return ast.parse(with_relative_paths(expression, Path.cwd()), mode="eval").body


def _searching(folders: Sequence[Path]) -> Snippet:
    listed = ", ".join(relative(folder, Path.cwd()) for folder in folders)
    return Snippet([f"sys.path[:0] = [{listed}]"], {"import sys"}) if folders else Snippet()


def _importing(module: ModuleType, expression: ast.expr) -> Snippet:
    """The statements that bind the names which an expression takes from its module."""
    used = sorted({node.id for node in ast.walk(expression) if isinstance(node, ast.Name)})
    own = [name for name in used if hasattr(module, name)]
    imports = {"from torch import nn"} if "nn" in used and "nn" not in own else set()
    name, file = module.__name__, getattr(module, "__file__", None)
    if file is None or _root_of(module):
        line = f"from {name} import {', '.join(own)}" if own else f"import {name}"
        return Snippet([line], imports)
    # No import statement can name this file. TorchScript writes the module's name into its code,
    # and runpy's own is no identifier.
    lines = [f'names = runpy.run_path({relative(Path(file), Path.cwd())}, run_name="source")']
    lines += [f"{each} = names[{quoted(each)}]" for each in own]
    return Snippet(lines, imports | {"import runpy"})


def _seeding(seed: int) -> tuple[set[str], list[str]]:
    """The imports and statements that draw random weights as they were drawn for the check."""
    held = (value for module in _users_modules() for value in vars(module).values())
    used = {value.__name__.partition(".")[0] for value in held if isinstance(value, ModuleType)}
    calls = {"random": "random.seed", "numpy": "numpy.random.seed"}
    calls = {name: call for name, call in calls.items() if name in used}
    lines = [f"{call}({seed})" for call in (*calls.values(), "torch.manual_seed")]
    return {f"import {name}" for name in calls}, lines


def is_users_module(module: object) -> bool:
    """Whether the module is a file of the user's project, and not of an installed library."""
    file = getattr(module, "__dict__", {}).get("__file__")
    return isinstance(file, str) and is_user_file(file) and not is_installed(file)


def _users_modules() -> list[ModuleType]:
    return list(filter(is_users_module, list(sys.modules.values())))


def _import_folders(module: ModuleType, settings: Settings) -> list[Path]:
    """The folders on the search path that the project's modules really came from."""
    file = getattr(module, "__file__", None)
    above = Path(file).resolve().parents if file and not is_installed(file) else ()
    roots = {_root_of(each) for each in _users_modules()}
    searched = dict.fromkeys(Path(entry).resolve() for entry in sys.path)
    added = {Path.cwd(), *(each.resolve() for each in settings.python_path), *above}
    return [folder for folder in searched if folder in roots and folder in added]


def _root_of(module: ModuleType) -> Path | None:
    """The folder from which a module's name leads to its file."""
    names = module.__name__.split(".")
    path = Path(module.__file__ or "").resolve()
    path = path.parent if path.stem == "__init__" else path.with_suffix("")
    is_plain = all(name.isidentifier() and not keyword.iskeyword(name) for name in names)
    is_named = is_plain and list(path.parts[-len(names) :]) == names
    return path.parents[len(names) - 1] if is_named else None
