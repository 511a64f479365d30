"""Turns modules from public repositories into cases, each with only the code that it needs.

The source is `generated/` in jansel/pytorch-jit-paritybench: a file for each repository, which
ends in a table of its modules with arguments that build and call them.
"""

import ast
import builtins
import random
import symtable
from pathlib import Path

LIBRARIES = {"torch", "numpy", "math", "typing", "collections", "functools", "itertools", "copy"}
# Code that names these may read or write files, or download.
AVOIDED = {"open", "eval", "exec", "__import__", "input", "load", "save", "hub", "model_zoo"}
CASE = """{code}


def build():
    args, kwargs = {arguments}
    return {name}(*args, **kwargs)


def first():
    return [tuple({example})]
"""


def bindings(tree):
    """The statement at the top of the file that last binds each name."""
    bound = {}
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                alone = type(node)(**{**vars(node), "names": [alias]})
                bound[(alias.asname or alias.name).partition(".")[0]] = alone
        elif isinstance(node, ast.ClassDef | ast.FunctionDef):
            bound[node.name] = node
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            bound[node.targets[0].id] = node
    return bound


def globals_read(table):
    symbols = (s for s in table.get_symbols() if s.is_global() and s.is_referenced())
    return {s.get_name() for s in symbols}.union(*map(globals_read, table.get_children()))


def allowed(node):
    if isinstance(node, ast.Import | ast.ImportFrom):
        path = f"{getattr(node, 'module', '')}.{node.names[0].name}".strip(".").split(".")
        return path[0] in LIBRARIES and not AVOIDED.intersection(path)
    return getattr(node, "id", getattr(node, "attr", "")) not in AVOIDED


def closure(source, bound):
    """The statements that the source needs, or None if they are not self-contained."""
    needed, waiting = {}, [source]
    while waiting:
        for name in globals_read(symtable.symtable(waiting.pop(), "", "exec")) - needed.keys():
            if name in bound:
                needed[name] = bound[name]
                waiting.append(ast.unparse(bound[name]))
            elif not hasattr(builtins, name):
                return None
    if not all(allowed(node) for statement in needed.values() for node in ast.walk(statement)):
        return None

    def place(node):
        return not isinstance(node, ast.Import | ast.ImportFrom), node.lineno, ast.unparse(node)

    return "\n\n\n".join(map(ast.unparse, sorted(needed.values(), key=place)))


def case_from(file, chance, is_largest):
    """The name and source of one of the repository's modules, or None."""
    bound = bindings(ast.parse(file.read_bytes()))
    rows = bound["TESTCASES"].value.elts if "TESTCASES" in bound else []
    usable = filter(None, (case_of(row, bound) for row in chance.sample(rows, len(rows))))
    if is_largest:
        return max(usable, key=lambda case: (len(case[1]), case[0]), default=None)
    return next(usable, None)


def case_of(row, bound):
    module, arguments, call, _ = row.elts
    example, keywords = call.body.elts
    code = None if keywords.keys else closure(ast.unparse(row), bound)
    if not (code and example.elts):
        return None
    parts = {"arguments": ast.unparse(arguments.body), "example": ast.unparse(example)}
    return module.id, CASE.format(code=code, name=module.id, **parts)


def cases(folder: Path, part: int, parts: int, is_largest=False):
    """Yields (repository, class, source). No repository is in two parts."""
    chance = random.Random(part)
    files = sorted(folder.glob("test_*.py"))[part::parts]
    for file in chance.sample(files, len(files)):
        try:
            case = case_from(file, chance, is_largest)
        except SyntaxError:
            continue
        if case:
            yield file.stem.removeprefix("test_"), *case
