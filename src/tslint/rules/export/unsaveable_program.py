from tslint.analysis.events import Call, Output
from tslint.analysis.values import Instance, Size, leaves
from tslint.catalogue.export import UNSAVEABLE_PROGRAM
from tslint.rules.check import Problem, check
from tslint.rules.file_facts import facts_of
from tslint.rules.phrases import a_size, origin


@check(Call, "abs")
def absolute_size(call: Call) -> Problem | None:
    size = call.argument(0)
    if not isinstance(size, Size) or not size.varies:
        return None
    message = f"a program with `abs()` of {a_size(size)} cannot be saved"
    notes, cure = (origin(size),), "write `max(n, -n)`"
    return Problem(UNSAVEABLE_PROGRAM, call.place, message, ("export",), notes, cure, fallback=True)


@check(Output)
def named_tuple(output: Output) -> Problem | None:
    for value in leaves(output.value):
        if isinstance(value, Instance) and "typing.NamedTuple" in value.cls.external_bases:
            if "_register_namedtuple" in facts_of(value.cls.module.source).identifiers:
                continue
            message = (
                f"a program that returns the named tuple `{value.cls.outline.name}` cannot be saved"
            )
            return Problem(
                UNSAVEABLE_PROGRAM,
                output.place,
                message,
                ("export",),
                help="return a plain tuple",
                outermost_only=True,
            )
    return None
