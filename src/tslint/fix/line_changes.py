"""Which lines an edit kept. `difflib` alone takes quadratic time on a file of like classes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from itertools import pairwise


class LineChanges(SequenceMatcher[str]):
    """Compares each top-level definition only with itself."""

    def __init__(self, old: Sequence[str], new: Sequence[str], *, strip: bool = False) -> None:
        self._starts = [(0, 0), *_definitions_in_both(old, new), (len(old), len(new))]
        self._old, self._new = ([x.strip() if strip else x for x in each] for each in (old, new))
        super().__init__()

    def get_matching_blocks(self) -> list[Match]:
        blocks = [Match(0, 0, 0)]
        for old, new, size in self._kept():
            last = blocks[-1]
            if (last.a + last.size, last.b + last.size) == (old, new):
                blocks[-1] = Match(last.a, last.b, last.size + size)
            else:
                blocks.append(Match(old, new, size))
        return [*blocks, Match(len(self._old), len(self._new), 0)]

    def _kept(self) -> Iterator[tuple[int, int, int]]:
        for (old, new), (old_end, new_end) in pairwise(self._starts):
            before, after = self._old[old:old_end], self._new[new:new_end]
            if before == after:
                yield old, new, len(before)
                continue
            matches = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
            yield from ((old + each.a, new + each.b, each.size) for each in matches[:-1])


def _definitions_in_both(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    later, last = _definitions(new), 0
    for line, at in _definitions(old).items():
        if later.get(line, 0) > last:
            last = later[line]
            yield at, last


def _definitions(lines: Sequence[str]) -> dict[str, int]:
    counts = Counter(line for line in lines if line.startswith(("class ", "def ")))
    return {line: at for at, line in enumerate(lines) if counts[line] == 1}
