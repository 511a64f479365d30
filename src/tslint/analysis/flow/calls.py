"""Follows calls into the project's functions, classes and submodules."""

from collections.abc import Hashable

import libcst as cst

from tslint.analysis.events import Activation, Enter, Output, Phase, Place
from tslint.analysis.flow import (
    attributes,
    expressions,
    names,
    operators,
    parameters,
    relevance,
    statements,
)
from tslint.analysis.flow.signatures import signature
from tslint.analysis.flow.state import Arguments, Frame, Run
from tslint.analysis.joining import join_all
from tslint.analysis.library import dispatch, layers
from tslint.analysis.limits import DEEPEST_CALL, MOST_VARIANTS, Limit
from tslint.analysis.source.fragment import Fragment
from tslint.analysis.values import (
    NONE,
    PLAIN,
    UNKNOWN,
    Class,
    External,
    Foreign,
    Function,
    Instance,
    Method,
    OneOf,
    Partial,
    Seq,
    Table,
    Tensor,
    Value,
    leaves,
    present,
    sizes_in,
)
from tslint.core.cancelling import stop_if_cancelled
from tslint.core.targets import Capture

ALWAYS_SCRIPTED = frozenset(("torch.jit.script", "torch.jit.script_method"))
SCRIPTED_IF_TRACED = frozenset(("torch.jit.script_if_tracing", "torch.jit._script_if_tracing"))
_NEVER_COMPILED = frozenset(("torch.jit.unused", "torch.jit.ignore"))

Definition = tuple[Fragment, cst.FunctionDef | cst.Lambda]


def evaluate_call(frame: Frame, node: cst.Call, *, discarded: bool = False) -> Value:
    callee = expressions.operand(frame, node.func)
    if discarded and frame.activation.phase == "init" and not relevance.may_build(frame, callee):
        return UNKNOWN
    given = Arguments([])
    for argument in node.args:
        value = expressions.evaluate(frame, argument.value)
        if argument.keyword:
            given.keywords[argument.keyword.value] = value
        elif argument.star:
            parameters.spread(frame, argument, present(value), given)
        else:
            given.args.append(value)
    return call(frame, node, callee, given)


def call(frame: Frame, node: cst.CSTNode, callee: Value, given: Arguments) -> Value:
    if type(callee) is External:
        return dispatch.call_external(frame, node, callee.name, given)
    if type(callee) is Method:
        return dispatch.call_method(frame, node, callee.receiver, callee.name, given)
    if type(callee) is Partial:
        return call(frame, node, callee.callee, given.after(callee.args, callee.keywords))
    if type(callee) is Function:
        return _call_function(frame, node, callee, given)
    if type(callee) is Foreign:
        return layers.call_layer(frame, node, callee, given)
    if type(callee) is Instance:
        return _call_instance(frame, node, callee, given)
    if type(callee) is Class:
        return instantiate(frame, node, callee, given)
    if type(callee) is OneOf:
        with frame.run.uncertain():
            options = relevance.worth_following(frame, callee.options)
            return join_all([call(frame, node, option, given) for option in options])
    return dispatch.call_unseen(frame, node, callee, given)


def _call_instance(frame: Frame, node: cst.CSTNode, instance: Instance, given: Arguments) -> Value:
    run, cls = frame.run, instance.cls
    if cls.is_module and not frame.in_forward:
        return dispatch.call_unseen(frame, node, UNKNOWN, given)  # A dry run is not the export.
    instance.called = True
    name = "forward" if cls.is_module else "__call__"
    if cls.is_module and not names.class_member(run, cls.lineage, name):
        name = "__call__"
    if not names.class_member(run, cls.lineage, name):
        return layers.call_base(frame, node, instance, given)
    if cls.is_module:
        scripted = instance.scripted or frame.activation.exporter != run.exporter
        run.submodules[cls] = run.submodules.get(cls, True) and scripted
    return call(frame, node, present(attributes.read(frame, node, instance, name)), given)


def instantiate(frame: Frame, node: cst.CSTNode, cls: Class, given: Arguments) -> Instance:
    run = frame.run
    key = (cls, signature(given)) if cls.is_module and frame.activation.phase == "init" else None
    if key in run.instances:
        return run.instances[key]
    instance = Instance(cls, branch=run.branch)
    if key is not None:
        run.instances[key] = instance
    initialiser = names.class_member(run, cls.lineage, "__init__")
    if isinstance(initialiser, Function):
        phase: Phase | None = "init" if cls.is_module and not frame.in_forward else None
        _call_function(frame, node, initialiser, given.after([instance]), phase)
    elif cls.is_module:
        layers.initialise_base(frame, instance, given)
    else:
        fields = [name for base in reversed(cls.lineage) for name in base.outline.fields]
        instance.attributes.update(zip(fields, given.args, strict=False), **given.keywords)
        if given.open_keywords or given.star_at is not None:
            instance.attributes.update(dict.fromkeys(fields, PLAIN) | instance.attributes)
    return instance


def definition(run: Run, function: Function) -> Definition | None:
    if function.local:
        return function.local[:2]
    outline = function.outline
    fragment = outline and run.fragment(function.module, outline.region, statement=True)
    if fragment and isinstance(fragment.root, cst.FunctionDef):
        return fragment, fragment.root
    return None


def exporter_for(run: Run, function: Function, given: Arguments, current: Capture) -> Capture:
    first = given.args[0] if given.args else None
    scripted = isinstance(first, Instance) and first.scripted and function.owner is not None
    if scripted or function.decorators & (ALWAYS_SCRIPTED | SCRIPTED_IF_TRACED):
        return "script" if run.exporter in ("trace", "script") else current
    return current


def _call_function(
    frame: Frame,
    node: cst.CSTNode,
    function: Function,
    given: Arguments,
    phase: Phase | None = None,
) -> Value:
    run, caller = frame.run, frame.activation
    phase = phase or caller.phase
    exporter = exporter_for(run, function, given, caller.exporter)
    if function.decorators & _NEVER_COMPILED and exporter == "script":
        return dispatch.call_unseen(frame, node, UNKNOWN, given)
    if relevance.is_bookkeeping(frame, function, given):
        return relevance.stand_in(function)
    identity: Hashable = function.outline or (function.local and function.local[1])
    # An object under construction changes from call to call, and a closure sees its variables.
    repeatable = not function.local and (
        phase == "forward" or (phase == "init" and function.owner is None)
    )
    key = (identity, phase, exporter, run.dormant, signature(given)) if repeatable else None
    place = frame.place(node)
    if key in run.results:
        activation, result = run.results[key]
        activation.callers.append(place)
        if exporter != caller.exporter:
            _record_entry(frame, place, activation, given)
        return result
    counter = (identity, phase)
    spent = run.activations[counter] >= MOST_VARIANTS and not _is_base_init(function, caller)
    too_deep, recursive = len(run.stack) >= DEEPEST_CALL, identity in run.stack
    # A model that is built once too often is still analysed alone.
    if not recursive and (too_deep or (spent and phase == "forward")):
        limit: Limit = "depth" if too_deep else "variants"
        run.not_followed.setdefault((limit, identity), (place, function.module.path))
    found = None if spent or too_deep or recursive else definition(run, function)
    if found is None:
        return _give_up(frame, node, given, phase)
    run.activations[counter] += 1
    if phase == "init":
        run.builders[function] = None
    owner = _model_class(given) or caller.owner
    activation = Activation(
        run.project.settings, function.name, found[0], phase, exporter, function, found[1], owner
    )
    activation.callers.append(place)
    result, _ = _run_body(run, activation, given, place)
    if type(result) is Tensor and result.shape.rank == 0:
        result = _as_number(function, given) or result
    if key is not None and (phase == "forward" or not _is_mutable(result)):
        run.results[key] = activation, result
    return result


def _as_number(function: Function, given: Arguments) -> Value | None:
    """A helper that works on sizes as tensors while tracing gives a number at any other time."""
    if not given.args or any(type(leaf) is Tensor for arg in given.args for leaf in leaves(arg)):
        return None
    if not function.outline or "is_tracing" not in function.module.code_of(function.outline.region):
        return None
    sizes = [size for value in given.args for size in sizes_in(value)]
    return operators.size_from(*sizes) if sizes else PLAIN


def _is_base_init(function: Function, caller: Activation) -> bool:
    return (
        function.name == caller.name == "__init__"
        and function.owner is not caller.owner
        and (caller.owner is not None and function.owner in caller.owner.lineage)
    )


def _is_mutable(value: Value) -> bool:
    return isinstance(value, Table) or (isinstance(value, Seq) and value.kind == "list")


def _give_up(frame: Frame, node: cst.CSTNode, given: Arguments, phase: Phase) -> Value:
    return dispatch.call_unseen(frame, node, UNKNOWN if phase == "forward" else PLAIN, given)


def _model_class(given: Arguments) -> Class | None:
    first = given.args[0] if given.args else None
    return first.cls if isinstance(first, Instance) and first.cls.is_module else None


def _record_entry(frame: Frame, place: Place, activation: Activation, given: Arguments) -> None:
    if activation.node and activation.function:
        inner = Frame(frame.run, activation.function.module, activation, {})
        parameters.bind(inner, activation.node.params, given)
        frame.record(Enter(place, activation, inner.variables))


def _run_body(
    run: Run, activation: Activation, given: Arguments, place: Place
) -> tuple[Value, Frame]:
    stop_if_cancelled()
    function, node = activation.function, activation.node
    assert function is not None and node is not None
    frame = Frame(run, function.module, activation, {}, function.local and function.local[2])
    frame.first_read = len(run.attribute_log)
    parameters.bind(frame, node.params, given)
    if frame.in_forward:
        frame.record(Enter(place, activation, dict(frame.variables)))
    run.stack.append(function.outline or node)
    try:
        if isinstance(node, cst.Lambda):
            frame.returns.append((expressions.evaluate(frame, node.body), frame.place(node.body)))
            return frame.returns[0][0], frame
        falls_off = statements.execute(frame, node.body.body)
    finally:
        run.stack.pop()
    for guard, written in frame.early_returns:
        guard.cover(run.writes[written:])
    if frame.yields:
        return Seq(frame.yields, exact=False), frame
    results = [value for value, _ in frame.returns]
    if falls_off:
        results.append(NONE)
    if not results and frame.in_forward:
        # An abstract method: the subclass will compute something from its arguments.
        return dispatch.call_unseen(frame, node, UNKNOWN, given), frame
    return parameters.narrowed(join_all(results), node.returns), frame


def run_entry_point(
    run: Run,
    function: Function,
    bound: list[Value],
    *,
    exported: bool = False,
    given: Arguments | None = None,
) -> None:
    """Interpret a method or function as an exporter would call it."""
    found = definition(run, function)
    if found is None:
        return
    fragment, node = found
    exporter = exporter_for(run, function, Arguments(bound), run.exporter)
    owner = _model_class(Arguments(bound))
    activation = Activation(
        run.project.settings, function.name, fragment, "forward", exporter, function, node, owner
    )
    activation.exported = exported
    outside = Frame(run, function.module, activation, {})
    given = given.after(bound) if given else parameters.model_inputs(outside, node.params, bound)
    for argument in (*given.args, *given.keywords.values()):
        if isinstance(argument, Tensor):
            argument.is_input = True
    before = run.conditional, run.stack
    run.conditional, run.stack = False, []
    name = node.name if isinstance(node, cst.FunctionDef) else node
    _, frame = _run_body(run, activation, given, outside.place(name))
    run.conditional, run.stack = before
    for value, place in frame.returns:
        dispatch.note_output(place, value)
        frame.record(Output(place, value))
