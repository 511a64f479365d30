"""A loop over a varying size, as one loop in the exported graph. Its rounds may carry state."""

import ast
from collections.abc import Sequence
from functools import partial
from textwrap import indent

from tslint.rules.ast_calls import called_name
from tslint.rules.ast_walks import children, nodes_in
from tslint.rules.rewrites.additions import helper, module_name, unused_name
from tslint.rules.rewrites.choices import branched
from tslint.rules.rewrites.draft import Draft, require, required
from tslint.rules.rewrites.export_mode import one_level, while_exporting
from tslint.rules.rewrites.facts import uses
from tslint.rules.rewrites.facts.reaching import reaching, readers
from tslint.rules.rewrites.first_rounds import Growth, first_side, first_tests, growths
from tslint.rules.rewrites.loop_lists import FilledList, filled_lists, join_of, joined, take_tensor
from tslint.rules.rewrites.loop_rounds import (
    CUTS,
    Indexing,
    Rounds,
    as_rows,
    earlier_cuts,
    paired_rounds,
    rounds_of,
)
from tslint.rules.rewrites.round_branches import Branches, skips
from tslint.rules.rewrites.scan_helpers import AFTER_FIRST, SCAN
from tslint.rules.rewrites.syntax_tree import Located, end, is_store, same, start

_Comprehension = ast.ListComp | ast.GeneratorExp
_LEAVES = (ast.Return, ast.Break, ast.Continue, ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal)
_SAME_FOR_EACH_ROUND = ("dtype", "device", "shape", "size")


def graph_loop(draft: Draft) -> str:
    loop = _loop_of(draft)
    message = write_loop(draft, loop)
    if draft.on_trial and isinstance(loop, ast.For):
        # A run blames the first loop that fixes a size, and the next would fix it again.
        for other in draft.syntax.block_of(loop):
            if isinstance(other, ast.For) and other is not loop and same(other.iter, loop.iter):
                draft.attempt(partial(write_loop, loop=other))
    return message


def write_loop(draft: Draft, loop: ast.For | _Comprehension) -> str:
    draft.for_export_alone()
    for cut in earlier_cuts(draft, loop):
        rows = as_rows(draft, cut)
        draft.replace(cut, f"{rows} if {while_exporting(draft)} else {draft.code(cut)}")
    if isinstance(loop, ast.For):
        outer = draft.syntax.parent(loop)
        is_inner = isinstance(outer, ast.For) and paired_rounds(draft, outer)
        _Loop(draft, outer if isinstance(outer, ast.For) and is_inner else loop).write()
    else:
        _write_comprehension(draft, loop)
    draft.assume("each round gives the same shapes, and changes nothing but local names")
    draft.assume("nobody takes gradients of the exported model")
    return "run the rounds as one loop of the graph while exporting"


def _loop_of(draft: Draft) -> ast.For | _Comprehension:
    """The one whose source the finding is in, or that takes the pieces which it cuts."""
    syntax, node = draft.syntax, draft.node
    later = list(uses.uses(syntax, node)) if isinstance(node, ast.Call) else []
    for use in (node, *later):
        child: ast.AST = use
        for parent in syntax.ancestors(use):
            is_piece = called_name(node) in CUTS and use is not node
            if is_piece and parent in syntax.ancestors(node):
                break  # This one cuts anew in each round.
            if isinstance(parent, ast.For) and (child is parent.iter or is_piece):
                return parent
            if isinstance(parent, _Comprehension) and (child in parent.generators or is_piece):
                return parent
            if isinstance(parent, ast.stmt) and not is_piece:
                break
            child = parent
    return required(next((n for n in ast.walk(node) if isinstance(n, _Comprehension)), None))


def _write_comprehension(draft: Draft, loop: _Comprehension) -> None:
    source, *more = loop.generators
    require(not more and not source.ifs)
    rounds = rounds_of(draft, source.target, source.iter)
    indexing = Indexing(draft, rounds, [loop.elt])
    indexing.fixed = {
        n: rounds.items[n.id] for n in nodes_in([loop.elt], ast.Name) if n.id in rounds.items
    }
    step = f"lambda {rounds.index}: ([], [{indexing.text(loop.elt)}])"
    stacked = f"{helper(draft, '_scan', SCAN)}({step}, {rounds.indices(draft)}, [])[1][0]"
    exporting = while_exporting(draft)
    if join := join_of(draft, loop):
        draft.replace(
            join, f"{joined(draft, join, stacked)} if {exporting} else {draft.code(join)}"
        )
        return
    for read in uses.uses(draft.syntax, loop):
        require(read is not loop, "{} is not only joined into a tensor", loop)
        take_tensor(draft, read)
    draft.replace(loop, f"{stacked} if {exporting} else {draft.code(loop)}")


class _Loop:
    """The body stays as it is written, but for the places where it indexes by the round."""

    def __init__(self, draft: Draft, loop: ast.For) -> None:
        self._draft, self._syntax, self._loop = draft, draft.syntax, loop
        paired = paired_rounds(draft, loop)
        self._rounds: Rounds = paired or rounds_of(draft, loop.target, loop.iter)
        self._body: list[ast.stmt] = getattr(loop.body[0], "body", []) if paired else loop.body
        self._first_tests = first_tests(draft.syntax, loop, self._rounds)
        self._indexing = Indexing(draft, self._rounds, self._body)
        self._inside = set(ast.walk(loop))
        self._taken = set(draft.syntax.facts.identifiers)
        self._opening = [f"{name} = {item}" for name, item in self._rounds.items.items()]
        self._state: dict[str, tuple[str, str, str]] = {}
        """For each name: its first value, its value after a round, and where the last one goes."""
        self._results: dict[str, str] = {}
        """Where each stacked result goes, and its value in one round."""
        self._closing: list[str] = []

    def write(self) -> None:
        draft, syntax, loop = self._draft, self._syntax, self._loop
        self._require_plain_rounds()
        margin = required(syntax.margin(loop) or None)
        lists = list(filled_lists(syntax, loop))
        for each in lists:
            self._collect(each)
        flags = [self._fresh("is_first")] if self._first_tests else []
        for test, outcome in self._first_tests.items():
            self._indexing.fixed[test] = "not " * (not outcome) + flags[0]
        grown = list(growths(draft, loop, self._first_tests))
        body = self._step(grown)
        self._carry_names({each.name for each in lists} | {each.name for each in grown})
        require(self._state or self._results)
        firsts, afters, lasts = (", ".join(n[at] for n in self._state.values()) for at in range(3))
        given = f"return [{afters}], [{', '.join(self._results.values())}]"
        later = flags and helper(draft, "_scan_after_first", AFTER_FIRST, is_last=False)
        step, scan = self._fresh("step"), helper(draft, "_scan", SCAN)
        scan = later or scan
        lines = [
            f"def {step}({', '.join([*flags, self._rounds.index, *self._state])}):",
            indent("\n".join([*self._opening, body, given]), one_level(margin)) + "\n",
            f"{(indices := self._fresh('indices'))} = {self._rounds.indices(draft)}",
            f"[{lasts}], [{', '.join(self._results)}] = {scan}({step}, {indices}, [{firsts}])",
            *(each.replace("{indices}", indices) for each in self._closing),
        ]
        new, old = indent("\n".join(lines), margin), syntax.between((loop.lineno, 0), end(loop))
        text = branched(margin, while_exporting(draft), new, old, loop)
        draft.edit((loop.lineno, 0), end(loop), text)

    def _step(self, grown: list[Growth]) -> str:
        """The body of one round, at the left margin."""
        branches = Branches(self._draft, self._indexing, self._fresh, self._statement)
        branches.settle_expressions(self._body)
        for each in grown:
            self._grow(each)
        if self._rounds.guard:
            require(not grown and not self._first_tests)
            return branches.guarded(self._rounds.guard, self._body)
        if branches.are_in(self._body):
            return branches.text(self._body)
        first, changes = (self._body[0].lineno, 0), self._changes(self._body)
        text = self._syntax.text_with(first, end(self._loop), changes)
        return self._draft.unindented(text, self._body)

    def _statement(self, statement: ast.stmt) -> str:
        changes = self._changes([statement])
        text = self._syntax.text_with(start(statement), end(statement), changes)
        is_alone = self._syntax.margin(statement)
        return self._draft.unindented(text, [statement]) if is_alone else text

    def _grow(self, growth: Growth) -> None:
        """In a round, the name holds only its piece. The pieces are joined at the end."""
        require(not any(skips(self._body)))
        name, join, pieces = growth.name, growth.join, self._fresh(f"{growth.name}_pieces")
        self._indexing.fixed[join] = f"({self._indexing.text(growth.piece)})"
        self._results[pieces] = name
        whole = joined(self._draft, join, pieces + ".flip(0)" * growth.is_at_front)
        if not growth.starts_within:
            parts = f"[{whole}, {name}]" if growth.is_at_front else f"[{name}, {whole}]"
            whole = self._syntax.text_with(start(join), end(join), {join.args[0]: parts})
        self._closing.append(f"{name} = {whole}")

    def _fresh(self, wanted: str) -> str:
        self._taken.add(name := unused_name(wanted, self._taken))
        return name

    def _require_plain_rounds(self) -> None:
        require(not self._loop.orelse)
        skipping = set(skips(self._body))
        for node in nodes_in(self._body, ast.AST):
            leaves = isinstance(node, _LEAVES) and node not in skipping
            require(not leaves, "a loop in a graph cannot hold {}", node)
            is_kept = isinstance(node, ast.Attribute) and is_store(node)
            require(not is_kept, "a loop in a graph cannot assign {}", node)
            if isinstance(node, ast.While) or called_name(node) == "range":
                asked = getattr(node, "test", node)
                reason = "the rounds differ by {}, and a loop in a graph has one body"
                require(not self._indexing.counts(asked), reason, asked)
        stores = [each for each in nodes_in([self._loop], ast.Name) if is_store(each)]
        stores = [each for each in stores if start(each) < start(self._body[0])]
        for store in filter(self._is_read_later, stores):
            require(store.id == self._rounds.index)
            self._closing.append(f"{store.id} = {{indices}}[-1]")

    def _is_read_later(self, store: ast.Name) -> bool:
        later = (each for each in readers(self._syntax, store) if each not in self._inside)
        return any(start(each) >= end(self._loop) for each in later)

    def _changes(self, code: Sequence[ast.AST]) -> dict[Located, str]:
        found: dict[Located, str] = {}
        for node in code:
            match node:
                case ast.Assign([ast.Subscript() as part]) | ast.AugAssign(
                    ast.Subscript() as part
                ) if self._indexing.positions(part):
                    found[node] = self._written(node, part)
                case ast.Assign([ast.Subscript(ast.Subscript() as part, inner)]) if (
                    self._indexing.positions(part) and not self._indexing.counts(inner)
                ):
                    found[node] = self._written(node, part)
                case ast.stmt():
                    found |= self._changes(children(node))
                case _:
                    found |= self._indexing.changes([node])
        return found

    def _written(self, statement: ast.Assign | ast.AugAssign, part: ast.Subscript) -> str:
        """`out[:, t] = y` fills a piece. Unless the rounds read `out`, all go there at the end."""
        syntax, indexing, whole = self._syntax, self._indexing, part.value
        positions = indexing.positions(part)
        if isinstance(whole, ast.Attribute) and whole.attr == "data":
            whole = whole if ast.unparse(whole.value) == "self" else whole.value
        [(axis, position), *more], name = positions.items(), ast.unparse(whole)
        require(all(map(str.isidentifier, name.split("."))))
        piece = self._fresh(f"{name.rpartition('.')[2]}_piece")
        changes: dict[Located, str] = {part: f"{piece}[{indexing.within_piece(part)}]"}
        changes |= indexing.changes([statement.value])
        lines = [
            f"{piece} = {indexing.piece(whole, positions)}",
            syntax.text_with(start(statement), end(statement), changes),
        ]
        others = (
            n for n in nodes_in([self._loop], type(whole)) if n is not whole and same(n, whole)
        )
        is_read = any(
            getattr(syntax.parent(n), "attr", "") not in _SAME_FOR_EACH_ROUND for n in others
        )
        index = indexing.from_the_start(name, axis, position)
        is_always_run = statement in self._body and not any(skips(self._body))
        if is_read or more or index != self._rounds.index or not is_always_run:
            require(name.isidentifier(), "a loop in a graph cannot carry {}", whole)
            lines.append(f"{name} = {indexing.filled(name, positions, piece)}")
            self._state[name] = name, name, name
        else:
            self._results[piece] = f"{piece}.squeeze({axis})"
            self._closing.append(
                f"{name}.index_copy_({axis}, {{indices}}, {piece}.movedim(0, {axis}))"
            )
        return f"\n{required(syntax.margin(statement))}".join(lines)

    def _collect(self, items: FilledList) -> None:
        """In a round, the list holds only its latest items. Afterwards it is a tensor of all."""
        name, torch = items.name, module_name(self._draft, "torch")
        for skip in skips(self._body):
            require(not self._indexing.counts(getattr(self._syntax.parent(skip), "test", skip)))
        if items.first_items == 0:
            require(not items.read_within, "a round reads the items of `{}`", name)
            self._opening.append(f"{name} = []")
            self._results[name] = f"{name}[-1]" if items.grows_once else f"{torch}.stack({name})"
            self._closing += [f"{name} = {name}.flip(0)"] * items.grows_at_front
            self._closing += [f"{name} = {name}.flatten(0, 1)"] * (not items.grows_once)
        else:
            require(items.grows_once and not items.grows_at_front)
            for read in items.read_within:
                self._read_last(items, self._syntax.parent(read))
            stacked = self._fresh(f"new_{name}")
            self._state[name] = f"{name}[-1:]", f"{name}[-1:]", "_"
            self._results[stacked] = f"{name}[-1]"
            self._closing.append(f"{name} = {torch}.cat([{torch}.stack({name}), {stacked}])")
        for read in items.read_later:
            take_tensor(self._draft, read)

    def _read_last(self, items: FilledList, read: ast.AST) -> None:
        """Of a list that starts with one item, `states[t]` is the last before the round."""
        counts_rounds = items.first_items == 1 and self._rounds.starts_at_zero
        if counts_rounds and ast.unparse(read) == f"{items.name}[{self._rounds.index}]":
            self._indexing.fixed[read] = f"{items.name}[0]"
        else:
            is_last = ast.unparse(read) == f"{items.name}[-1]"
            require(is_last, "a round reads more of `{}` than its last item", items.name)

    def _is_begun(self, name: ast.Name) -> bool:
        """Whether the first round gives it a value that the rest of the loop may read."""
        reads = readers(self._syntax, name) if is_store(name) else []
        return any(not self._syntax.dominates(name, each) for each in reads)

    def _carry_names(self, lists: set[str]) -> None:
        """Those that a later round, or the code after the loop, reads."""
        syntax, body = self._syntax, self._body
        settled = {*lists, *self._state, *self._rounds.items, self._rounds.index}
        changed = [each for each in nodes_in(body, ast.Name) if is_store(each)]
        for part in nodes_in(body, ast.Subscript):
            if is_store(part) and isinstance(part.value, ast.Name):
                changed += [] if self._indexing.positions(part) else [part.value]
        sides = (n for pair in self._first_tests.items() for n in first_side(syntax, *pair))
        begun = {each.id for each in nodes_in(list(sides), ast.Name) if self._is_begun(each)}
        for name in dict.fromkeys(each.id for each in changed if each.id not in settled):
            mentions = [n for n in nodes_in(body, ast.Name) if n.id == name and syntax.is_read(n)]
            if any(each not in self._inside for n in mentions for each in reaching(syntax, n)):
                self._state[name] = name, name, name
            elif name in begun or any(self._is_read_later(n) for n in changed if n.id == name):
                self._state[name] = "None", name, name
        for call in nodes_in(body, ast.Call):
            if called_name(call) == "cat" and call.args:
                parts = {ast.unparse(each) for each in getattr(call.args[0], "elts", ())}
                target = getattr(syntax.parent(call), "targets", [call])[0]
                grows = ast.unparse(target) in parts.intersection(self._state)
                require(not grows or self._draft.on_trial, "{} grows in each round", target)
