"""The state of the interpreter: one `Run` for a file, one `Frame` for each call."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import libcst as cst

from tslint.analysis.events import Activation, AttributeWrite, Call, Event, Phase, Place
from tslint.analysis.flow.caches import Attribute, CacheGuard
from tslint.analysis.limits import Limit
from tslint.analysis.source.fragment import Fragment
from tslint.analysis.source.outline import ClassOutline, Region
from tslint.analysis.source.project import Module, Project
from tslint.analysis.values import UNKNOWN, Class, Function, Instance, Value
from tslint.core.targets import Capture, recorder_of


@dataclass(eq=False)
class Run:
    """Interprets the models of one file for one capture."""

    project: Project
    capture: Capture
    events: list[Event] = field(default_factory=list)
    evaluated: defaultdict[Fragment, list[tuple[cst.CSTNode, Value]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """Every value that an expression gave: a fix must suit them all."""

    files_read: set[Path] = field(default_factory=set)
    files_missed: set[str] = field(default_factory=set)
    not_analysed: set[tuple[Path, int]] = field(default_factory=set)
    not_followed: dict[tuple[Limit, Hashable], tuple[Place, Path]] = field(default_factory=dict)
    """For each function that a limit kept out: its first such call, and its own file."""
    builders: dict[Function, None] = field(default_factory=dict)
    """The functions that ran while models were built."""
    unseen_layers: list[Place] = field(default_factory=list)
    """The calls of parts of a model whose class the source does not show."""
    exported: list[Instance] = field(default_factory=list)
    """The models that a script handed to an exporter."""
    submodules: dict[Class, bool] = field(default_factory=dict)
    """The classes called from another model, and whether always as a scripted module."""

    globals: dict[tuple[Module, str], Value | None] = field(default_factory=dict)
    classes: dict[ClassOutline, Class] = field(default_factory=dict)
    results: dict[Hashable, tuple[Activation, Value]] = field(default_factory=dict)
    instances: dict[Hashable, Instance] = field(default_factory=dict)
    stand_ins: dict[Class, Instance] = field(default_factory=dict)
    activations: Counter[Hashable] = field(default_factory=Counter)
    stack: list[Hashable] = field(default_factory=list)
    closed_over: list[Frame] = field(default_factory=list)

    branch: object = field(default_factory=object)
    whole_model: bool = False
    """Whether the entry point is known to get its arguments from an exporter."""
    conditional: bool = False
    dormant: bool = False
    unrolled: int = 0
    mode_queries: int = 0
    """Counts the tests that TorchScript decides at compile time."""

    attribute_log: list[Attribute] = field(default_factory=list)
    attribute_reads: dict[Attribute, list[Place]] = field(default_factory=dict)
    read_stale: set[Attribute] = field(default_factory=set)
    written: set[Attribute] = field(default_factory=set)
    writes: list[AttributeWrite] = field(default_factory=list)

    @property
    def exporter(self) -> Capture:
        """The `exporter` of every activation that is not scripted."""
        return recorder_of(self.capture)

    def at_top_level(self, module: Module, fragment: Fragment, phase: Phase) -> Frame:
        """A frame for code that stands outside any function."""
        activation = Activation(self.project.settings, "the module", fragment, phase, self.exporter)
        return Frame(self, module, activation, {})

    def load(self, path: Path) -> Module:
        self.files_read.add(path)
        return self.project.module(path)

    def fragment(self, module: Module, region: Region, *, statement: bool) -> Fragment | None:
        fragment = module.fragment(region, statement=statement)
        if fragment is None:
            self.not_analysed.add((module.path, region.line))
        return fragment

    def release(self) -> None:
        """Break the run's cycles. Collecting them would walk every cached tree as well."""
        for event in self.events:
            if type(event) is Call:
                event.result, event.receiver, event.args, event.keywords = UNKNOWN, None, [], {}
        for cls in self.classes.values():
            cls.lineage, cls.heirs, cls.members = [], [], {}
        for frame in self.closed_over:
            frame.variables, frame.returns = {}, []
        vars(self).clear()

    @contextmanager
    def uncertain(self, *, conditional: bool = True, dormant: bool = False) -> Iterator[None]:
        """Code in this block may or may not run, or may run many times."""
        before = self.branch, self.conditional, self.dormant
        self.branch = object()
        self.conditional |= conditional
        self.dormant |= dormant
        try:
            yield
        finally:
            self.branch, self.conditional, self.dormant = before


@dataclass(slots=True, eq=False)
class Frame:
    run: Run
    module: Module
    activation: Activation
    variables: dict[str, Value]
    outer: Frame | None = None
    statement: cst.CSTNode | None = None
    returns: list[tuple[Value, Place]] = field(default_factory=list)
    yields: list[Value] = field(default_factory=list)
    loop_exits: list[dict[str, Value]] = field(default_factory=list)
    first_read: int = 0
    """Where this call's part of the run's `attribute_log` starts."""
    early_returns: list[tuple[CacheGuard, int]] = field(default_factory=list)
    """Tests that may have ended the call, each with the number of writes made before it."""

    @property
    def in_forward(self) -> bool:
        return self.activation.phase == "forward"

    def place(self, node: cst.CSTNode) -> Place:
        run = self.run
        return Place(self.activation, self.statement, node, run.conditional, run.dormant)

    def record(self, event: Event) -> None:
        self.run.events.append(event)

    def inner(self) -> Frame:
        """A scope for the variables of a comprehension."""
        return Frame(self.run, self.module, self.activation, {}, self, self.statement)


@dataclass(slots=True)
class Arguments:
    args: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)
    star_at: int | None = None
    """From this position on, `*` passed an unknown number of values."""
    open_keywords: bool = False

    def after(self, args: list[Value], keywords: dict[str, Value] | None = None) -> Arguments:
        star_at = None if self.star_at is None else self.star_at + len(args)
        merged = {**keywords, **self.keywords} if keywords else self.keywords
        return Arguments([*args, *self.args], merged, star_at, self.open_keywords)
