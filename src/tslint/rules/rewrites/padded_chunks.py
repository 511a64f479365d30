"""A loop over the chunks of an axis that is first padded to a whole number of them."""

import ast
from collections.abc import Iterator

from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.additions import helper
from tslint.rules.rewrites.draft import Draft, Unsuitable
from tslint.rules.rewrites.graph_loops import write_loop
from tslint.rules.rewrites.syntax_tree import end, same, start

_PADDING = '''def {name}(size, chunk):
    """What `size` lacks to whole chunks."""
    # An export would fix a count of one chunk, and whether there is any padding.
    if isinstance(size, {torch}.SymInt):
        return {torch}.sym_max(size // chunk + 1, 2) * chunk - size
    return -size % chunk
'''


def loop_over_chunks(draft: Draft) -> str:
    """A run may place the fault at the loop, or where the padded axis is cut into chunks."""
    line = draft.node.lineno
    for loop in nodes_in(draft.function.body, ast.For):
        for padding in _arithmetic_behind(draft, loop.iter):
            parts = _size_and_chunk(padding)
            if parts and padding.lineno <= line <= loop.lineno and _is_cut(draft, loop, parts[0]):
                name = helper(draft, "_chunk_padding", _PADDING, is_last=False)
                draft.replace(padding, f"{name}({', '.join(map(draft.code, parts))})")
                draft.assume("one more chunk of padding changes no result")
                return f"pad to two chunks or more, and {write_loop(draft, loop)}"
    raise Unsuitable


def _arithmetic_behind(draft: Draft, code: ast.expr, depth: int = 4) -> Iterator[ast.BinOp]:
    yield from nodes_in([code], ast.BinOp)
    for name in nodes_in([code], ast.Name) if depth else ():
        if (value := draft.syntax.definition(name)) is not name:
            yield from _arithmetic_behind(draft, value, depth - 1)


def _size_and_chunk(padding: ast.BinOp) -> tuple[ast.expr, ast.expr] | None:
    """Of `(k - n % k) % k` or `-n % k`."""
    match padding:
        case ast.BinOp(ast.UnaryOp(ast.USub(), size), ast.Mod(), chunk):
            return size, chunk
        case ast.BinOp(
            ast.BinOp(whole, ast.Sub(), ast.BinOp(size, ast.Mod(), part)), ast.Mod(), chunk
        ) if same(whole, chunk) and same(part, chunk):
            return size, chunk
    return None


def _is_cut(draft: Draft, loop: ast.For, size: ast.expr) -> bool:
    """Whether `[:size]` drops the padding afterwards, however much there is."""
    stops = (each.upper for each in nodes_in(draft.function.body, ast.Slice))
    return any(stop and same(stop, size) and start(stop) > end(loop) for stop in stops)
