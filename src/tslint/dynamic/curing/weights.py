"""Runs for real the calls that follow from the weights alone, whose values an exporter hides."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tslint.analysis.library.vocabulary import COUNTED_BY_DATA
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.curing.edits import is_edited
from tslint.dynamic.curing.plan import Intrusion, Plan, Way, wrapping
from tslint.dynamic.curing.uses import Use
from tslint.dynamic.records.results import Fault, Lack
from tslint.dynamic.records.workarounds import Workaround
from tslint.dynamic.targets.recipes import quoted
from tslint.dynamic.tracing.recorder import VALUE_READS

# It works in a thread of its own, which is the one public way out of the exporter's modes.
_MODE = '''\
class from_weights(torch.overrides.TorchFunctionMode, ContextDecorator):
    """Runs the named calls for real, wherever they follow from weights and constants alone."""

    def __init__(self, model, *names):
        self.model, self.names = model, names
        self.weights = self.stored()

    def stored(self):
        return dict([*self.model.named_parameters(), *self.model.named_buffers()])

    def __enter__(self):
        self.known = {}
        for name, placeholder in self.stored().items():
            self.note(placeholder, partial(self.weights.__getitem__, name))
        return super().__enter__()

    def note(self, value, real):
        if isinstance(value, torch.Tensor):
            self.known[id(value)] = value, value._version, cache(real)
        for n, item in enumerate(value) if isinstance(value, (tuple, list)) else ():
            self.note(item, lambda n=n: real()[n])

    def maker(self, value):
        """A function that gives a real copy. It is None for what an input has touched."""
        if isinstance(value, torch.Tensor):
            if type(value) in (torch.Tensor, torch.nn.Parameter) and id(value) not in self.known:
                self.note(value, lambda: value)
            _, version, real = self.known.get(id(value), (None, None, None))
            return (lambda: real().detach().clone()) if version == value._version else None
        if isinstance(value, (tuple, list, dict, slice)):
            if isinstance(value, slice):
                items, build = (value.start, value.stop, value.step), lambda new: slice(*new)
            else:
                items, build = value.items() if isinstance(value, dict) else value, type(value)
            makers = list(map(self.maker, items))
            return (lambda: build([each() for each in makers])) if all(makers) else None
        is_open = isinstance(value, (torch.SymInt, torch.SymFloat, torch.SymBool, torch.Generator))
        return None if is_open else lambda: value

    def __torch_function__(self, operator, types, args=(), kwargs=None):
        maker = torch.compiler.is_exporting() and self.maker((args, kwargs or {}))
        if not maker:
            return operator(*args, **kwargs or {})

        def real():
            (places, named), state = maker(), torch.get_rng_state()
            result = operator(*places, **named)
            if not torch.equal(state, torch.get_rng_state()):
                raise LookupError("it is random")
            return places[0] if operator.__name__ == "__setitem__" else result

        if operator.__name__ in self.names:
            with suppress(LookupError), ThreadPoolExecutor(1) as thread:
                return thread.submit(real).result()
        result = operator(*args, **kwargs or {})
        self.note(args[0] if operator.__name__ == "__setitem__" else result, real)
        return result'''
_IMPORTS = frozenset(
    {"from concurrent.futures import ThreadPoolExecutor", "from functools import cache, partial"}
    | {"from contextlib import ContextDecorator", "from contextlib import suppress"}
)
FROM_WEIGHTS = Workaround("", definitions=(_MODE,), imports=_IMPORTS)
_OF_VALUES = {*VALUE_READS, *COUNTED_BY_DATA}


def real_calls(
    bench: Bench, fault: Fault, behind: Sequence[Use], everywhere: Sequence[Use]
) -> Iterator[Way]:
    """`behind` are the calls in the fault's statement, and `everywhere` those of the model."""
    if fault.kind not in ("data", "export"):
        return
    is_lacked = Lack.TRANSLATION in fault.cause.lacks
    blamed = (use for use in behind if use.is_named_by(fault) or (is_lacked and use.is_at(fault)))
    named = (use.call.function for use in blamed if use.is_constant)
    refused = {each.__name__ for each in named if each.__name__ != "__get__"} - _OF_VALUES
    reads = {use.call.name for use in everywhere if use.is_constant} & _OF_VALUES
    is_counted = fault.kind == "export" and not reads.isdisjoint(COUNTED_BY_DATA)
    if refused or is_counted or any(use.is_constant and use.call.name in reads for use in behind):
        names = sorted(refused or reads)
        shown = ", ".join(f"`{name.strip('_')}`" for name in names)
        line = wrapping(bench, f"from_weights(model, {', '.join(map(quoted, names))})")
        summary = f"works out {shown} of weights and constants while it exports"
        yield Way.of(Intrusion.OPERATOR, replace(FROM_WEIGHTS, summary=summary, lines=(line,)))


def settles(plan: Plan, fault: Fault, behind: Sequence[Use]) -> bool:
    """Whether the weights alone decide a fault's test, so that it can have no other outcome."""
    reads = [use.is_constant for use in behind if use.call.name in VALUE_READS]
    is_chosen = any(_MODE in each.definitions for each in plan.chosen.values())
    is_followed = is_chosen and not is_edited(fault, Plan(), plan)
    return fault.kind == "data" and is_followed and bool(reads) and all(reads)
