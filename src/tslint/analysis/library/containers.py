"""The methods of lists, tuples, dicts and sizes."""

import libcst as cst

from tslint.analysis.events import Call
from tslint.analysis.flow import attributes, indexing, iteration
from tslint.analysis.flow.state import Frame
from tslint.analysis.joining import join, join_all
from tslint.analysis.values import NONE, PLAIN, Const, Plain, Seq, Table, Value, contents

_LONGEST = 32


def sequence_method(frame: Frame, call: Call, sequence: Seq) -> Value:
    name, node = call.short_name, call.place.node
    certain = sequence.branch is frame.run.branch
    if name in ("append", "insert", "extend") and call.args:
        last = call.args[-1]
        more = iteration.elements(frame, node, last) if name == "extend" else Seq([last])
        sequence.items += more.items[: _LONGEST - len(sequence.items)]
        sequence.exact &= certain and more.exact and name != "insert"
        sequence.exact &= len(sequence.items) < _LONGEST
        if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute):
            attributes.note_mutation(frame, node.func.value, sequence)
        return NONE
    if name == "copy":
        return Seq(list(sequence.items), sequence.exact, sequence.kind, frame.run.branch)
    if name == "numel":
        return Plain(call)
    sequence.exact &= name in ("index", "count")
    return iteration.any_element(sequence) if name == "pop" else PLAIN


def table_method(frame: Frame, call: Call, table: Table) -> Value:
    name, key = call.short_name, call.argument(0)
    certain = table.branch is frame.run.branch
    if name in ("get", "pop", "setdefault") and key is not None:
        default = call.argument(1) or NONE
        if not isinstance(key, Const):
            return join_all([*contents(table), default])
        found = table.entries.get(key.value) or join(table.other or default, default)
        if name == "pop" and certain:
            table.entries.pop(key.value, None)
        elif name == "setdefault":
            indexing.put(table, key, found, certain=certain)
        return found
    if name == "update":
        more = key if isinstance(key, Table) else Table({}, key and PLAIN)
        for entry, value in [*more.entries.items(), *call.keywords.items()]:
            indexing.put(table, Const(entry), value, certain=certain)
        table.other = table.other or more.other
        return NONE
    if name == "copy":
        return Table(dict(table.entries), table.other, frame.run.branch)
    keys = iteration.elements(frame, call.place.node, table)
    pairs: list[Value] = [Seq(list(pair)) for pair in zip(keys.items, contents(table), strict=True)]
    views = {"keys": keys.items, "values": contents(table), "items": pairs}
    return Seq(views[name], keys.exact, "list") if name in views else PLAIN
