"""Resolves module-level names, imports and class hierarchies."""

import builtins

import libcst as cst

from tslint.analysis.flow import expressions, relevance
from tslint.analysis.flow.state import Run
from tslint.analysis.joining import join_all
from tslint.analysis.library.naming import canonical, is_module_base, star_import
from tslint.analysis.source.outline import (
    Assigned,
    Binding,
    ClassOutline,
    FunctionOutline,
    Imported,
    Literal,
)
from tslint.analysis.source.project import Module
from tslint.analysis.values import (
    PLAIN,
    UNKNOWN,
    Class,
    Const,
    External,
    Function,
    Namespace,
    Seq,
    Table,
    Value,
)

_MOST_STARS = 200
_BUILTINS = {name: External(name) for name in dir(builtins)}


def lookup(run: Run, module: Module, name: str) -> Value:
    return module_attribute(run, module, name) or _BUILTINS.get(name, UNKNOWN)


def module_attribute(run: Run, module: Module, name: str) -> Value | None:
    key = (module, name)
    if key not in run.globals:
        run.globals[key] = None  # Ends import cycles.
        run.globals[key] = _resolve(run, module, name)
    return run.globals[key]


def _resolve(run: Run, module: Module, name: str) -> Value | None:
    outline = module.outline
    if name not in outline.bindings:
        return _from_stars(run, module, name)
    value = bound_value(run, module, outline.bindings[name])
    changes = name in outline.rebound_globals
    if changes and (isinstance(value, Const) or _is_empty_container(value)):
        return PLAIN
    if isinstance(value, Table) and not value.entries:
        value.other = PLAIN  # A registry that other code fills.
    return value


def _is_empty_container(value: Value) -> bool:
    return isinstance(value, Seq) and not value.items


def _from_stars(run: Run, module: Module, name: str) -> Value | None:
    guess = None
    for star in _likely_stars(module.outline.stars, name):
        source = _find(run, module, star.module, star.level)
        if source is None:
            external = None if star.level else star_import(star.module, name)
            guess = guess or (External(external) if external else None)
        elif _star_may_provide(source, name) and (value := module_attribute(run, source, name)):
            return guess or value
    return guess


def _likely_stars(stars: list[Imported], name: str) -> list[Imported]:
    """Last first. Of an index over hundreds of modules, only those named like `name`."""
    if len(stars) <= _MOST_STARS:
        return stars[::-1]
    plain = name.lower().replace("_", "")
    return [star for star in stars[::-1] if star.module.replace("_", "")[:4] in plain]


def _star_may_provide(module: Module, name: str) -> bool:
    if not module.may_bind(name):
        return False
    public = module.outline.public
    return not name.startswith("_") if public is None else name in public


def bound_value(
    run: Run, module: Module, bindings: list[Binding], owner: Class | None = None
) -> Value:
    """Of several definitions or imports, the likeliest; of several assignments, any."""
    imports = [binding for binding in bindings if isinstance(binding, Imported)]
    defined = [item for item in bindings if isinstance(item, FunctionOutline | ClassOutline)]
    if imports and not (defined and bindings[-1] is defined[-1] and imports[0].level):
        return imported_value(run, module, imports[0])
    if not defined:
        return join_all(_assigned_value(run, module, binding) for binding in bindings)
    if isinstance(defined[-1], ClassOutline):
        return class_of(run, module, defined[-1])
    function = function_of(run, module, defined[-1], owner)
    if isinstance(last := bindings[-1], Assigned) and last.region:
        # As in `helper = torch.jit.script(helper)`.
        run.globals[module, function.name] = function if owner is None else None
        wrapped = _assigned_value(run, module, last)
        return wrapped if isinstance(wrapped, Function) else function
    return function


def _assigned_value(run: Run, module: Module, binding: Binding) -> Value:
    if isinstance(binding, Literal):
        return Const(binding.value)
    region = binding.region if isinstance(binding, Assigned) else None
    if region is None or relevance.is_large_table(module, region):
        return PLAIN
    fragment = run.fragment(module, region, statement=False)
    if not fragment or not isinstance(line := fragment.root, cst.SimpleStatementLine):
        return PLAIN
    statement = cst.ensure_type(line.body[0], cst.Expr)
    before, run.conditional = run.conditional, False
    value = expressions.evaluate(run.at_top_level(module, fragment, "global"), statement.value)
    run.conditional = before
    if isinstance(value, Seq | Table):
        value.branch = None
    return value


def imported_value(run: Run, importer: Module, imported: Imported) -> Value:
    source = _find(run, importer, imported.module, imported.level)
    if source is None:
        if imported.level:
            return UNKNOWN
        return External(canonical(".".join(filter(None, (imported.module, imported.name)))))
    return member_of(run, source, imported.name) if imported.name else Namespace(source)


def member_of(run: Run, package: Module, name: str) -> Value:
    """What `from package import name` and `package.name` give."""
    is_package = package.path.name == "__init__.py" or not package.path.suffix
    if name in package.outline.bindings and (value := module_attribute(run, package, name)):
        return value
    if is_package and (submodule := _find(run, package, name, 1)):
        return Namespace(submodule)
    return module_attribute(run, package, name) or UNKNOWN


def _find(run: Run, importer: Module, name: str, level: int) -> Module | None:
    path, missed = run.project.imports.find(importer.path, name, level)
    run.files_missed.update(missed)
    return run.load(path) if path else None


def dotted_value(run: Run, module: Module, dotted: str) -> Value:
    first, *rest = dotted.split(".")
    value = lookup(run, module, first)
    for name in rest:
        if isinstance(value, Namespace):
            value = member_of(run, value.module, name)
        elif isinstance(value, External):
            value = External(canonical(f"{value.name}.{name}"))
        elif isinstance(value, Class):
            value = class_member(run, value.lineage, name) or UNKNOWN
        else:
            return UNKNOWN
    return value


def decorator_names(run: Run, module: Module, written: tuple[str, ...]) -> frozenset[str]:
    values = (dotted_value(run, module, dotted) for dotted in written)
    return frozenset(value.name for value in values if isinstance(value, External | Function))


def function_of(
    run: Run, module: Module, outline: FunctionOutline, owner: Class | None = None
) -> Function:
    decorators = decorator_names(run, module, outline.decorators)
    return Function(outline.name, module, outline, decorators, owner)


def class_of(run: Run, module: Module, outline: ClassOutline) -> Class:
    if outline in run.classes:
        return run.classes[outline]
    cls = run.classes[outline] = Class(outline, module)
    cls.lineage = [cls]
    bases = [_base(run, module, outline, dotted) for dotted in outline.bases]
    own = [base for base in bases if isinstance(base, Class) and base is not cls]
    inherited = [ancestor for base in own for ancestor in base.lineage if ancestor is not cls]
    # Keeping the last mention of each class gives Python's order for all usual hierarchies.
    cls.lineage = [cls, *reversed(dict.fromkeys(reversed(inherited)))]
    for ancestor in cls.lineage[1:]:
        ancestor.heirs.append(cls)
    external = [base.name for base in bases if isinstance(base, External)]
    cls.external_bases = (*external, *(name for base in own for name in base.external_bases))
    has_forward = any("forward" in ancestor.outline.members for ancestor in cls.lineage)
    cls.is_module = any(is_module_base(name, has_forward) for name in cls.external_bases)
    return cls


def _base(run: Run, module: Module, outline: ClassOutline, dotted: str) -> Value:
    """A class may extend the import whose name it takes over."""
    if dotted == outline.name:
        earlier = [item for item in module.outline.bindings.get(dotted, ()) if item is not outline]
        return bound_value(run, module, earlier[:1]) if earlier else UNKNOWN
    return dotted_value(run, module, dotted)


def class_member(run: Run, lineage: list[Class], name: str) -> Value | None:
    for cls in lineage:
        if name in cls.outline.members:
            if name not in cls.members:
                cls.members[name] = PLAIN
                cls.members[name] = _member_value(run, cls, name)
            return cls.members[name]
    return None


def _member_value(run: Run, cls: Class, name: str) -> Value:
    bindings = cls.outline.members[name]
    if isinstance(last := bindings[-1], Assigned) and last.region:
        alias = cls.module.text_of(last.region).rpartition("=")[2].strip()
        if alias != name and alias in cls.outline.members:
            return class_member(run, [cls], alias) or PLAIN
    value = bound_value(run, cls.module, bindings, cls)
    return PLAIN if value is UNKNOWN else value
