"""Findings follow what code means, not how it is written."""

import ast
import keyword
import tempfile
from pathlib import Path

import libcst as cst
from hypothesis import given, settings
from hypothesis import strategies as st

import corpus.files
import tslint

CASES = corpus.files.find(corpus.files.CASES)
quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
cases = st.sampled_from(CASES).map(Path.read_text)


def codes(**files):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "tslint.toml").write_text("")
        for name, text in files.items():
            (Path(folder) / f"{name}.py").write_text(text)
        report = tslint.lint([folder])
    assert not report.errors
    return sorted(finding.code for finding in report.findings)


def test_the_cases_have_findings_to_keep():
    assert sum(bool(codes(net=case.read_text())) for case in CASES[:10]) == 10


@quick
@given(cases, st.randoms())
def test_renaming_variables(source, random):
    tree = ast.parse(source)
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        parameters = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
        local = sorted({name.id for name in names if isinstance(name.ctx, ast.Store)} - parameters)
        # Misleading names on purpose: a batch called `channels` is still a batch.
        pool = [f"{word}_{n}" for word in ("channels", "batch", "device") for n in range(20)]
        fresh = dict(zip(local, random.sample(pool, len(local)), strict=True))
        for name in names:
            name.id = fresh.get(name.id, name.id)
    assert codes(net=ast.unparse(tree)) == codes(net=source)


@quick
@given(
    cases, st.from_regex(r"[a-z]{2,6}_", fullmatch=True).filter(lambda s: not keyword.iskeyword(s))
)
def test_aliasing_imports(source, prefix):
    tree, renamed = ast.parse(source), {}
    for node in tree.body:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            old = alias.asname or alias.name
            alias.asname = renamed[old] = prefix + old
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = renamed.get(node.id, node.id)
    assert codes(net=ast.unparse(tree)) == codes(net=source)


class Reformat(cst.CSTTransformer):
    def __init__(self, random):
        self.random = random

    def leave_Arg(self, original, updated):
        comment = cst.TrailingWhitespace(comment=cst.Comment("# größe"))
        broken = cst.ParenthesizedWhitespace(first_line=comment)
        return updated.with_changes(whitespace_after_arg=broken) if self.coin() else updated

    def leave_Call(self, original, updated):
        wrapped = updated.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        return wrapped if self.coin() else updated

    def coin(self):
        return self.random.random() < 0.4


@quick
@given(cases, st.randoms(use_true_random=False), st.sampled_from(["\t", " ", "  "]))
def test_reformatting(source, random, indent):
    module = cst.parse_module(source).visit(Reformat(random)).with_changes(default_indent=indent)
    assert codes(net=module.code) == codes(net=source)


def movable(tree):
    """Each assignment or return inside a method, with the local names that its value reads."""
    for cls in (node for node in tree.body if isinstance(node, ast.ClassDef)):
        for method in (node for node in cls.body if isinstance(node, ast.FunctionDef)):
            inner = list(ast.walk(method))
            local = {node.arg for node in inner if isinstance(node, ast.arg)}
            for statement in inner:
                for target in getattr(statement, "targets", [getattr(statement, "target", None)]):
                    if isinstance(statement, ast.stmt) and target is not None:
                        local |= {n.id for n in ast.walk(target) if isinstance(n, ast.Name)}
            for statement in inner:
                if isinstance(statement, ast.Assign | ast.Return) and method.name != "__init__":
                    read = {n.id for n in ast.walk(statement.value) if isinstance(n, ast.Name)}
                    if "super" not in read:
                        yield statement, sorted(read & local)


@quick
@given(cases, st.randoms(), st.booleans())
def test_moving_an_expression_into_a_helper(source, random, other_file):
    tree = ast.parse(source)
    statement, names = random.choice(list(movable(tree)))
    listed = ", ".join(names)
    helper = f"\ndef moved({listed}):\n    return {ast.unparse(statement.value)}\n"
    statement.value = ast.parse(f"moved({listed})", mode="eval").body
    if other_file:
        net = ast.unparse(tree) + "\nfrom helper import moved\n"
        after = codes(net=net, helper="from net import *\n" + helper)
    else:
        after = codes(net=ast.unparse(tree) + helper)
    assert after == codes(net=source)
