"""The walk over nested tensors: its order, its paths, and the containers that it rebuilds."""

from collections import OrderedDict
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

import torch
from torch.nn.utils.rnn import pack_sequence

from tslint.core import nests


class Pair(NamedTuple):
    low: int
    high: int


@dataclass(frozen=True)
class Batch:
    ids: int
    extra: object


NEST = [1, Pair(2, 3), OrderedDict(a=Batch(4, (5, None))), slice(6, None, 7)]


def test_the_three_walks_have_one_order():
    seen = []
    nests.mapped(NEST, seen.append, int)
    with_paths = [leaf for _, leaf in nests.with_paths(NEST, int)]
    assert seen == with_paths == nests.leaves(NEST, int) == [1, 2, 3, 4, 5, 6, 7]


def test_a_path_is_the_python_that_reads_its_leaf():
    paths = list(nests.with_paths(NEST[:3], int))
    for path, leaf in paths:
        assert eval("nest" + "".join(step.access for step in path), {"nest": NEST}) == leaf
    names = ["_".join(step.name for step in path) for path, _ in paths]
    assert names == ["0", "1_low", "1_high", "2_a_0", "2_a_1_0"]


def test_a_changed_nest_keeps_its_types_and_leaves_the_first_alone():
    before = repr(NEST)
    changed = nests.mapped(NEST, lambda n: -n, int)
    wanted = [-1, Pair(-2, -3), OrderedDict(a=Batch(-4, (-5, None))), slice(-6, None, -7)]
    assert (repr(changed), repr(NEST)) == (repr(wanted), before)


def test_containers_that_check_or_protect_their_items_are_rebuilt_too():
    assert nests.mapped(torch.Size([2, 3]), str) == ("2", "3")
    assert nests.mapped(MappingProxyType({"a": 1}), str) == {"a": "1"}
    assert nests.mapped(pack_sequence([torch.ones(2)]), len, torch.Tensor).batch_sizes == 2
    assert nests.mapped(torch.ones(2, 3).max(0), len).indices == 3


def test_only_the_containers_that_are_asked_for_are_opened():
    assert nests.leaves(NEST, int, within=nests.SEQUENCES) == [1, 2, 3, 6, 7]


def test_a_strict_export_follows_the_rebuilding_of_arguments():
    nest = [Pair(0, 0), {"a": Batch(0, (0, None))}, OrderedDict(b=0)]

    class Rebuilding(torch.nn.Module):
        def forward(self, x):
            pair, plain, ordered = nests.mapped(nest, lambda _: x, int)
            return pair.high + plain["a"].extra[0] + ordered["b"]

    program = torch.export.export(Rebuilding(), (torch.ones(2),), strict=True)
    assert program.module()(torch.ones(2)).tolist() == [3, 3]
