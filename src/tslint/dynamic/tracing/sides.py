"""Inputs aimed at both sides of a model's tests, and the ways that each test went."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from types import FrameType

from tslint import locate
from tslint.core import nests
from tslint.dynamic.bench.lines import watching_user_code
from tslint.dynamic.probes.sweeps import Sweep
from tslint.dynamic.records.example import Example
from tslint.dynamic.tracing.flips import inputs_at_tests, is_within_reach
from tslint.dynamic.tracing.tracer import Tracer, tracer_failure

Line = tuple[Path, int]
_MOST_AIMED = 24
_MOST_LITERALS = 3
_MOST_SWEPT = 8
_RETURNED = 0


class Jumps:
    """The steps from line to line that calls took in the user's code."""

    def __init__(self) -> None:
        self.taken: set[tuple[str, int, int]] = set()

    def watching(self) -> AbstractContextManager[None]:
        last: dict[int, int] = {}

        def note(frame: FrameType, event: str, _: object) -> None:
            # A comprehension returns on the line of the test that holds it.
            if event in ("line", "return") and not frame.f_code.co_name.startswith("<"):
                line = frame.f_lineno if event == "line" else _RETURNED
                self.taken.add((frame.f_code.co_filename, last.get(id(frame), _RETURNED), line))
                last[id(frame)] = line

        return watching_user_code(note)

    @property
    def lines(self) -> frozenset[Line]:
        return frozenset((locate.resolved(file), line) for file, _, line in self.taken if line)


def aimed_inputs(tracer: Tracer) -> list[Example]:
    """Valid inputs beyond the probes: at each threshold, and from all over each range."""
    bench = tracer.bench
    with bench.afresh():
        candidates = () if tracer_failure() else inputs_at_tests(tracer)
        aimed = bench.planner.taken(candidates, bench.probes, _MOST_AIMED)
        known = [*bench.probes, *aimed]
        aimed += bench.planner.taken(_past_literals(tracer), known, _MOST_LITERALS)
        return [*aimed, *islice(Sweep(bench.planner).examples(), _MOST_SWEPT)]


def _past_literals(tracer: Tracer) -> Iterator[Example]:
    """Sizes just past the largest numbers in the code: `x[:, :600]` has no branch to aim at."""
    bench = tracer.bench
    own = (each for each in bench.coverage.functions if not locate.is_installed(each.co_filename))
    literals = {abs(n) for code in own for n in nests.leaves(code.co_consts, int)}
    sides = [dim for dim in bench.dims if not dim.is_batch] or bench.dims
    for literal in sorted(literals, reverse=True):
        plan = {dim: dim.nearest(literal + dim.step) for dim in sides if literal >= dim.size}
        if plan and is_within_reach(tracer, plan):
            yield bench.planner.resized(plan)


def outcomes(tracer: Tracer, examples: Sequence[Example], jumps: Jumps) -> dict[Line, set[bool]]:
    """For the first line of each statement with a test, the ways that the test went."""
    of_blocks = dict(_outcomes_of_blocks(jumps))
    # Within one line, as in `a if test else b`, only a trace hears the outcome.
    heard: defaultdict[tuple[Line, int], set[bool]] = defaultdict(set)
    inline: dict[Line, set[bool]] = {}
    with tracer.bench.afresh():
        for example in examples:
            for route, escapes in tracer.record(example).escapes.items():
                if route.kind == "branch" and route.steers(escapes[0]):
                    statement = locate.statement_key(route.site.span)
                    seen = heard[statement, route.site.offset]
                    seen.update(bool(each.value) for each in escapes)
                    inline[statement] = max(seen, inline.get(statement, seen), key=len)
            if all(len(seen) == 2 or at in of_blocks for at, seen in inline.items()):
                break
    return inline | of_blocks


def _outcomes_of_blocks(jumps: Jumps) -> Iterator[tuple[Line, set[bool]]]:
    """For each `if` with its block on later lines, whether the block was entered, or skipped."""
    targets: defaultdict[Line, set[int]] = defaultdict(set)
    for file, line, target in jumps.taken:
        targets[locate.resolved(file), line].add(target)
    for path in {path for path, _ in targets}:
        for node in locate.all_nodes(path):
            if isinstance(node, ast.If):
                test = range(node.lineno, (node.test.end_lineno or 0) + 1)
                block = range(test.stop, (node.body[-1].end_lineno or 0) + 1)
                exits = {n for line in test for n in targets.get((path, line), ()) if n not in test}
                if node.body[0].lineno in block:
                    yield (path, node.lineno), {line in block for line in exits}
